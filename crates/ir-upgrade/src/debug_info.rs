//! Removes debug info, for when it is of an old version or is broken.

use ir_core::{AttachmentKind, Body, HashMap, HashSet, Md, Module, NodeBatch, NodeDraft, NodeKind, Target};

/// The `Debug Info Version` module flag of the debug info that is understood.
pub const DEBUG_INFO_VERSION: u64 = 3;

/// Removes the debug info outside function bodies, and says whether there was any.
pub fn strip_module(module: &mut Module) -> bool {
    let (symbols, before) = (&module.symbols, module.named_metadata.len());
    module
        .named_metadata
        .retain(|named| !symbols[named.name].starts_with(b"llvm.dbg.") && &symbols[named.name] != b"llvm.gcov");
    let is_debug = |attachment: &ir_core::Attachment| attachment.kind == AttachmentKind::DBG;
    let described: Vec<_> =
        module.in_numbering_order().filter(|&id| module[id].attachments.iter().any(is_debug)).collect();
    described.iter().for_each(|&id| module[id].attachments.retain(|attachment| !is_debug(attachment)));
    before != module.named_metadata.len() || !described.is_empty()
}

/// Removes a body's debug info, and says whether there was any.
pub fn strip_body(module: &Module, body: &mut Body) -> bool {
    let had_any = !body.subprogram().is_null() || body.has_locations() || !body.records.is_empty();
    body.function_attachments.retain(|attachment| attachment.kind != AttachmentKind::DBG);
    body.clear_locations();
    body.records.clear();
    let mut loops = HashMap::default();
    body.retain_attachments(|_, attachment| match attachment.kind {
        AttachmentKind::LOOP => {
            attachment.node =
                *loops.entry(attachment.node).or_insert_with(|| loop_without_locations(module, attachment.node));
            !attachment.node.is_null()
        }
        kind => kind != AttachmentKind::DI_ASSIGN_ID && module.attachment_kinds.name(kind) != b"heapallocsite",
    });
    had_any
}

/// Whether a `DILocation` can be reached from `root`.
fn reaches_location(module: &Module, root: Md) -> bool {
    let (mut pending, mut seen) = (vec![root], HashSet::default());
    while let Some(md) = pending.pop() {
        match module.metadata.get(md) {
            Some(node) if node.kind() == NodeKind::Location => return true,
            Some(node) if seen.insert(md) => pending.extend(node.operands()),
            _ => {}
        }
    }
    false
}

/// A loop's node without the locations within it; null if nothing else is left.
fn loop_without_locations(module: &Module, root: Md) -> Md {
    fn strip(module: &Module, md: Md, room: u32, known: &mut HashMap<Md, Option<Md>>) -> Option<Md> {
        let Some(node) = module.metadata.get(md).filter(|_| reaches_location(module, md)) else { return Some(md) };
        if node.kind() != NodeKind::Tuple || room == 0 {
            return None;
        } else if let Err(known) = known.try_insert(md, None) {
            return *known.entry.get();
        }
        let keep =
            |&operand: &Md| if operand == md { Some(Md::forward(0)) } else { strip(module, operand, room - 1, known) };
        let operands: Vec<Md> = node.operands().iter().filter_map(keep).collect();
        operands.iter().find(|operand| operand.as_forward().is_none())?;
        let (mut draft, mut batch) = (NodeDraft::tuple(&operands), NodeBatch::default());
        draft.set_distinct(node.is_distinct());
        let itself = Target::Pushed { batch: 0, node: batch.push(&draft) };
        let result = module.metadata.commit(batch, |_| Some(itself)).ok().map(|committed| committed.get(itself));
        known.insert(md, result);
        result
    }
    strip(module, root, 64, &mut HashMap::default()).unwrap_or_default()
}
