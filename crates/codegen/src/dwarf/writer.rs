//! Entries and their attributes, as bytes in a piece.

use gimli::constants::*;
use ir_core::{HashMap, Md, Module, Symbol};
use ir_core::{Node, NodeKind, di};

use super::{Field, Hole, Piece};
use crate::leb128::{push_sleb, push_uleb};

/// A shorter string is written in place, where it takes less room than a relocation would.
const SHARED_STRING_BYTES: usize = 24;

/// Writes descriptions one after another, reusing its memory. Each thread has its own.
pub(crate) struct Writer<'a> {
    pub(super) module: &'a Module,
    pub(super) version: u8,
    pub(super) piece: Piece,
    /// The tag, attributes and forms of the entry being written.
    shape: Vec<u8>,
    /// Keeps threads from meeting in the module's table of strings.
    known_shapes: HashMap<Box<[u8]>, Symbol>,
    /// Where the last entry's first hole is.
    last_start: usize,
}

/// An entry whose children may follow.
#[must_use]
pub(super) struct Open(usize);

/// Appends as much of `text` as a C string can hold.
pub(super) fn push_string(out: &mut Vec<u8>, text: &[u8]) {
    out.extend_from_slice(&text[..memchr::memchr(0, text).unwrap_or(text.len())]);
    out.push(0);
}

impl<'a> Writer<'a> {
    pub fn new(module: &'a Module) -> Self {
        let (piece, shape, known_shapes, last_start) = Default::default();
        Self { module, version: super::version(module), piece, shape, known_shapes, last_start }
    }

    #[inline(always)]
    pub(super) fn node(&self, md: Md, kind: NodeKind) -> Option<Node<'a>> {
        self.module.metadata.get_as(md, kind)
    }

    pub(super) fn elements(&self, tuple: Md) -> &'a [Md] {
        self.module.metadata.elements(tuple)
    }

    /// Writes an entry with the attributes that `attributes` adds.
    #[inline]
    pub(super) fn open(&mut self, tag: DwTag, attributes: impl FnOnce(&mut Self)) -> Open {
        self.last_start = self.piece.holes.len();
        self.piece.hole(Hole::Next);
        self.shape.clear();
        self.shape.extend(tag.0.to_le_bytes());
        attributes(self);
        self.end_attributes()
    }

    fn end_attributes(&mut self) -> Open {
        let shape = self.known_shapes.get(&self.shape[..]).copied().unwrap_or_else(|| {
            let shape = self.module.symbols.intern(&self.shape);
            self.known_shapes.insert(self.shape[..].into(), shape);
            shape
        });
        self.piece.holes[self.last_start].1 = Hole::Start { shape, has_children: false };
        Open(self.last_start)
    }

    /// Records whether any entries have followed `open`, without ending the list of them.
    pub(super) fn leave_open(&mut self, open: Open) -> bool {
        if let Hole::Start { has_children, .. } = &mut self.piece.holes[open.0].1 {
            *has_children = self.last_start != open.0;
        }
        self.last_start != open.0
    }

    pub(super) fn close(&mut self, open: Open) {
        if self.leave_open(open) {
            self.piece.bytes.push(0);
        }
    }

    /// Writes an entry that has no children.
    #[inline]
    pub(super) fn leaf(&mut self, tag: DwTag, attributes: impl FnOnce(&mut Self)) {
        _ = self.open(tag, attributes);
    }

    #[inline]
    pub(super) fn attribute(&mut self, attribute: DwAt, form: DwForm) {
        push_uleb(&mut self.shape, attribute.0.into());
        self.shape.push(form.0 as u8);
    }

    #[inline]
    pub(super) fn hole(&mut self, attribute: DwAt, form: DwForm, hole: Hole) {
        self.attribute(attribute, form);
        self.piece.hole(hole);
    }

    #[inline]
    pub(super) fn flag(&mut self, attribute: DwAt, is_set: bool) {
        if is_set {
            self.attribute(attribute, DW_FORM_flag_present);
        }
    }

    #[inline]
    pub(super) fn unsigned(&mut self, attribute: DwAt, value: u64) {
        self.attribute(attribute, DW_FORM_udata);
        push_uleb(&mut self.piece.bytes, value);
    }

    /// A number for which zero means that nothing is said.
    #[inline]
    pub(super) fn nonzero(&mut self, attribute: DwAt, value: u64) {
        if value != 0 {
            self.unsigned(attribute, value);
        }
    }

    pub(super) fn signed(&mut self, attribute: DwAt, value: i64) {
        self.attribute(attribute, DW_FORM_sdata);
        push_sleb(&mut self.piece.bytes, value);
    }

    pub(super) fn block(&mut self, attribute: DwAt, form: DwForm, bytes: &[u8]) {
        self.attribute(attribute, form);
        push_uleb(&mut self.piece.bytes, bytes.len() as u64);
        self.piece.bytes.extend_from_slice(bytes);
    }

    pub(super) fn string(&mut self, attribute: DwAt, string: Md) {
        let Some(symbol) = string.as_string() else { return };
        let text = &self.module.symbols[symbol];
        if text.len() < SHARED_STRING_BYTES {
            self.attribute(attribute, DW_FORM_string);
            push_string(&mut self.piece.bytes, text);
        } else {
            self.hole(attribute, DW_FORM_strp, Hole::Field(Field::String(symbol)));
        }
    }

    /// Refers to the entry of `node`, unless that is no node.
    #[inline]
    pub(super) fn reference(&mut self, attribute: DwAt, node: Md) {
        if node.node_index().is_some() {
            self.hole(attribute, DW_FORM_ref4, Hole::Reference(node));
        }
    }

    /// Where something is declared.
    #[inline]
    pub(super) fn source(&mut self, node: Node, file: di::Field, line: di::Field) {
        if node.int(line) != 0 && !node.get(file).is_null() {
            self.hole(DW_AT_decl_file, DW_FORM_udata, Hole::File(node.get(file)));
            self.unsigned(DW_AT_decl_line, node.int(line));
        }
    }
}
