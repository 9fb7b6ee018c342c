//! Moves a body to another module, by replacing in place every handle that belongs to the module.

use super::{Attachment, Body};
use crate::{AttachmentKind, AttrList, Const, Md, MdKind, Symbol, SyncScope, Type};

/// Gives the handle in another module for each of this one's.
#[allow(missing_docs, reason = "each method translates the handle that it takes")]
pub trait Translate {
    fn ty(&mut self, ty: Type) -> Type;
    fn constant(&mut self, constant: Const) -> Const;
    fn attrs(&mut self, list: AttrList) -> AttrList;
    fn symbol(&mut self, symbol: Symbol) -> Symbol;
    fn scope(&mut self, scope: SyncScope) -> SyncScope;
    fn attachment_kind(&mut self, kind: AttachmentKind) -> AttachmentKind;
    /// It is never given a local or an argument list.
    fn metadata(&mut self, md: Md) -> Md;

    fn attachment(&mut self, attachment: Attachment) -> Attachment {
        Attachment { kind: self.attachment_kind(attachment.kind), node: self.metadata(attachment.node) }
    }
}

impl Body {
    /// Makes the body one of the module that `to` translates into.
    pub fn translate(&mut self, to: &mut impl Translate) {
        self.insts.iter_mut().for_each(|inst| inst.translate(&mut self.pool, to));
        self.map_local_metadata(|md| if matches!(md.kind(), MdKind::Local(_)) { md } else { to.metadata(md) });
        let fields = self.records.iter_mut().flat_map(|record| {
            [
                &mut record.variable,
                &mut record.expression,
                &mut record.assign_id,
                &mut record.address_expression,
                &mut record.location,
            ]
        });
        self.locations.iter_mut().chain(fields).for_each(|md| *md = to.metadata(*md));
        for attachment in self.attachments.iter_mut().chain(&mut self.function_attachments) {
            *attachment = to.attachment(*attachment);
        }
    }
}
