//! Metadata: strings, wrapped values and nodes.
//!
//! A node is a header word, then its numbers, then its operands in LLVM's order, which decides how nodes are
//! numbered in text. Uniqued nodes with equal contents have equal handles; a distinct node is only itself.
//! A node's operands are null, nodes, strings or constants, never anything local to a function.

mod attachment_kinds;
mod batch;
pub mod di;
pub mod dwarf;
mod expression;

pub use attachment_kinds::{AttachmentKind, AttachmentKinds};
pub use batch::{Committed, NodeBatch, Target};
pub use di::NodeKind;
pub use expression::ExpressionOp;

use crate::intern::Interner;
use crate::{Const, Inst, Symbol, Value, ValueKind};
use di::Field;
use smallvec::SmallVec;

handle! {
    /// A piece of metadata, or null.
    #[derive(Default)]
    Md
}

// A constant has its top bit set and is stored as it is. Otherwise the top four bits are one of these, or zero
// for a node.
const STRING: u32 = 1 << 28;
const LOCAL: u32 = 2 << 28;
const ARG_LIST: u32 = 3 << 28;
const FORWARD: u32 = 4 << 28;
const IN_BATCH: u32 = 5 << 28;
const INDEX_MASK: u32 = (1 << 28) - 1;

/// What an [`Md`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MdKind {
    /// `null`.
    Null,
    /// A node: see [`Metadata::get`].
    Node,
    /// `!"text"`.
    String(Symbol),
    /// A constant.
    Const(Const),
    /// An argument or instruction of the enclosing body.
    Local(Inst),
    /// A `!DIArgList`: see [`crate::Body::arg_list`].
    ArgList(u32),
    /// A placeholder, seen only by the reader that made it.
    Pending,
}

impl Md {
    /// `null`.
    pub const NULL: Self = Self(0);
    /// The largest number that [`Self::forward`] takes.
    pub const MAX_FORWARD: u32 = INDEX_MASK;

    /// `!"text"`.
    #[inline]
    pub const fn string(text: Symbol) -> Self {
        Self(STRING | text.0)
    }

    /// A constant or a local as metadata; none for a block or for metadata itself.
    #[inline]
    pub fn from_value(value: Value) -> Option<Self> {
        match value.kind() {
            ValueKind::Const(constant) => Some(constant.into()),
            ValueKind::Inst(inst) => Some(Self(LOCAL | inst.0)),
            ValueKind::Block(_) | ValueKind::Metadata => None,
        }
    }

    /// A placeholder for whatever the reader knows as `number`. See [`NodeBatch`].
    #[inline]
    pub const fn forward(number: u32) -> Self {
        Self(FORWARD | (number & INDEX_MASK))
    }

    pub(crate) fn arg_list(index: usize) -> Self {
        Self(ARG_LIST | index as u32)
    }

    /// What it is.
    #[inline]
    pub fn kind(self) -> MdKind {
        let index = self.0 & INDEX_MASK;
        match self.0 & !INDEX_MASK {
            0 if index == 0 => MdKind::Null,
            0 => MdKind::Node,
            STRING => MdKind::String(Symbol(index)),
            LOCAL => MdKind::Local(Inst(index)),
            ARG_LIST => MdKind::ArgList(index),
            FORWARD | IN_BATCH => MdKind::Pending,
            _ => MdKind::Const(Const(self.0)),
        }
    }

    /// Whether it is `null`.
    #[inline]
    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    /// For a node, a small number for side tables, below [`Metadata::node_limit`].
    #[inline]
    pub fn node_index(self) -> Option<usize> {
        (self.0.wrapping_sub(1) < INDEX_MASK).then_some(self.0 as usize)
    }

    /// The string, if it is one.
    #[inline]
    pub fn as_string(self) -> Option<Symbol> {
        (self.0 & !INDEX_MASK == STRING).then_some(Symbol(self.0 & INDEX_MASK))
    }

    /// The constant, if it is one.
    #[inline]
    pub fn as_const(self) -> Option<Const> {
        Value(self.0).as_const()
    }

    /// The constant or local, if it is one.
    #[inline]
    pub fn as_value(self) -> Option<Value> {
        match self.kind() {
            MdKind::Const(constant) => Some(constant.into()),
            MdKind::Local(inst) => Some(inst.into()),
            _ => None,
        }
    }

    /// The number given to [`Self::forward`], if this is such a placeholder.
    #[inline]
    pub fn as_forward(self) -> Option<u32> {
        (self.0 & !INDEX_MASK == FORWARD).then_some(self.0 & INDEX_MASK)
    }
}

impl From<Const> for Md {
    #[inline]
    fn from(constant: Const) -> Self {
        Self(constant.0)
    }
}

// A node's header: its kind, this bit, then how many words of numbers follow.
const DISTINCT: u32 = 1 << 8;
const NUMBERS_SHIFT: u32 = 9;

/// A view of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node<'a> {
    words: &'a [u32],
}

impl<'a> Node<'a> {
    /// Which kind of node it is.
    #[inline]
    pub fn kind(self) -> NodeKind {
        NodeKind::from_index(self.words[0] as u8)
    }

    /// Whether it is `distinct`.
    #[inline]
    pub fn is_distinct(self) -> bool {
        self.words[0] & DISTINCT != 0
    }

    #[inline]
    fn operands_start(self) -> usize {
        1 + (self.words[0] >> NUMBERS_SHIFT) as usize
    }

    /// A tuple's elements, or any other node's operands in LLVM's order.
    #[inline]
    pub fn operands(self) -> &'a [Md] {
        bytemuck::cast_slice(&self.words[self.operands_start()..])
    }

    /// An operand field, which must be one of this kind of node.
    #[inline(always)]
    pub fn get(self, field: Field) -> Md {
        debug_assert!(field.is_operand() && self.kind().fields().contains(&field));
        self.operands()[usize::from(field.slot)]
    }

    /// A number field, which must be one of this kind of node. A signed one is to be read as `i32`.
    #[inline(always)]
    pub fn int(self, field: Field) -> u64 {
        debug_assert!(!field.is_operand() && self.kind().fields().contains(&field));
        let at = 1 + usize::from(field.slot);
        u64::from(self.words[at]) | if field.is_wide() { u64::from(self.words[at + 1]) << 32 } else { 0 }
    }

    /// The elements of a `DIExpression`.
    pub fn elements(self) -> impl ExactSizeIterator<Item = u64> + Clone + 'a {
        self.words[1..self.operands_start()].chunks_exact(2).map(|pair| u64::from(pair[1]) << 32 | u64::from(pair[0]))
    }
}

/// A node being put together.
#[derive(Clone, Debug)]
pub struct NodeDraft {
    words: SmallVec<[u32; 32]>,
}

impl NodeDraft {
    /// The most elements that a `DIExpression` may have.
    pub const MAX_ELEMENTS: usize = (1 << 22) - 1;

    /// A uniqued node with every field at its default.
    #[inline]
    pub fn new(kind: NodeKind) -> Self {
        let (words, len) = kind.blank();
        Self { words: SmallVec::from_buf_and_len(*words, len) }
    }

    /// `!{operands}`.
    pub fn tuple(operands: &[Md]) -> Self {
        let mut draft = Self::new(NodeKind::Tuple);
        draft.words.extend_from_slice(bytemuck::cast_slice(operands));
        draft
    }

    /// `!DIExpression(elements)`.
    pub fn expression(elements: &[u64]) -> Self {
        let mut draft = Self::new(NodeKind::Expression);
        draft.words[0] |= (2 * elements.len() as u32) << NUMBERS_SHIFT;
        draft.words.extend(elements.iter().flat_map(|&element| [element as u32, (element >> 32) as u32]));
        draft
    }

    /// The node so far.
    #[inline]
    pub fn view(&self) -> Node<'_> {
        Node { words: &self.words }
    }

    /// Makes it distinct, or uniqued.
    #[inline]
    pub fn set_distinct(&mut self, distinct: bool) {
        self.words[0] = self.words[0] & !DISTINCT | if distinct { DISTINCT } else { 0 };
    }

    /// Sets an operand field. As in LLVM, an empty string is stored as null unless the field keeps it.
    #[inline(always)]
    pub fn set(&mut self, field: Field, md: Md) {
        debug_assert!(field.is_operand() && self.view().kind().fields().contains(&field));
        let dropped = field.ty == di::FieldType::String && md == Md::string(Symbol::EMPTY);
        self.operands_mut()[usize::from(field.slot)] = if dropped { Md::NULL } else { md };
    }

    /// Sets a number field.
    #[inline(always)]
    pub fn set_int(&mut self, field: Field, value: u64) {
        debug_assert!(!field.is_operand() && self.view().kind().fields().contains(&field));
        let at = 1 + usize::from(field.slot);
        self.words[at] = value as u32;
        if field.is_wide() {
            self.words[at + 1] = (value >> 32) as u32;
        }
    }

    /// Appends an operand to a tuple or a `GenericDINode`.
    #[inline]
    pub fn push(&mut self, md: Md) {
        self.words.push(md.0);
    }

    /// The operands, to be changed.
    #[inline]
    pub fn operands_mut(&mut self) -> &mut [Md] {
        let start = self.view().operands_start();
        bytemuck::cast_slice_mut(&mut self.words[start..])
    }
}

impl From<Node<'_>> for NodeDraft {
    fn from(node: Node<'_>) -> Self {
        Self { words: SmallVec::from_slice(node.words) }
    }
}

/// A module's metadata nodes.
pub struct Metadata(Interner);

impl Default for Metadata {
    fn default() -> Self {
        Self(Interner::new(1))
    }
}

impl Metadata {
    /// The node, if `md` is one.
    #[inline]
    pub fn get(&self, md: Md) -> Option<Node<'_>> {
        md.node_index().map(|_| Node { words: self.0.words(md.0) })
    }

    /// The node, if `md` is one of this kind.
    #[inline]
    pub fn get_as(&self, md: Md, kind: NodeKind) -> Option<Node<'_>> {
        self.get(md).filter(|node| node.kind() == kind)
    }

    /// The elements of `md` if it is a tuple, or else none.
    pub fn elements(&self, md: Md) -> &[Md] {
        self.get_as(md, NodeKind::Tuple).map_or(&[], Node::operands)
    }

    /// Adds a node that holds no placeholder, or finds the uniqued one like it.
    #[inline]
    pub fn add(&self, draft: &NodeDraft) -> Md {
        if !draft.view().is_distinct() {
            return Md(self.0.intern_words(&draft.words));
        }
        let id = self.0.reserve(1);
        self.0.define(id, &draft.words);
        Md(id)
    }

    /// `!{operands}`.
    pub fn tuple(&self, operands: &[Md]) -> Md {
        self.add(&NodeDraft::tuple(operands))
    }

    /// Changes what `node` holds, for all that refer to it. A uniqued node is not uniqued again.
    pub fn replace(&self, node: Md, draft: &NodeDraft) {
        self.0.define(node.0, &draft.words);
    }

    /// One more than the largest [`Md::node_index`] so far.
    pub fn node_limit(&self) -> usize {
        self.0.id_limit() as usize
    }

    /// Every node so far, used or not, in no meaningful order. No batch may be being committed.
    pub fn all_nodes(&self) -> impl Iterator<Item = Md> + use<> {
        (1..self.0.id_limit()).map(Md)
    }
}
