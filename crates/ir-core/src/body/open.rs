//! A body that is open for editing: order and use tables over the same arrays.
//!
//! Invariants: a handle keeps its meaning until [`OpenBody::close`] and is never reused, so numbers say nothing
//! about order. Every operand that is an instruction, and every destination of a terminator, is on the use list of
//! what it names. [`Block::ENTRY`] stays first. Debug records are not uses: they follow a value that is replaced,
//! and lose one that is erased.

mod blocks;
mod convert;
mod notes;
mod uses;

pub(crate) use convert::Handles;
pub use uses::Use;

use super::packing::Packed;
use super::{Attachment, Body, DebugRecord, Span};
use crate::{Block, Flags, HashMap, Inst, Module, Op, Opcode, Type, Value};
use std::collections::VecDeque;
use uses::UseNode;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct InstLinks {
    previous: u32,
    next: u32,
    /// `NONE` once it is erased.
    block: u32,
    first_use: u32,
    /// The use nodes of its own operands, with room to grow for a `phi`.
    slots: Span,
    attachments: Span,
}

#[derive(Clone, Copy, Debug)]
struct BlockLinks {
    previous: u32,
    next: u32,
    first: u32,
    last: u32,
    first_use: u32,
    is_erased: bool,
}

/// A function's code while instructions and blocks are being added, moved and removed, each in constant time.
///
/// It checks nothing: the builder is the checked interface.
#[derive(Clone, Debug)]
pub struct OpenBody {
    /// Instructions, names and locations. Its own order and attachments are not used.
    arrays: Body,
    insts: Vec<InstLinks>,
    blocks: Vec<BlockLinks>,
    last_block: u32,
    uses: Vec<UseNode>,
    attachments: Vec<Attachment>,
    /// The records before each instruction. Their own `before` is set on closing.
    records: HashMap<Inst, VecDeque<DebugRecord>>,
    /// What each replaced instruction became, for metadata that still names it.
    replacements: Vec<Option<Value>>,
    live_count: usize,
    edits: u64,
    flow_edits: u64,
}

#[inline]
fn as_inst(link: u32) -> Option<Inst> {
    (link != NONE).then_some(Inst(link))
}

#[inline]
fn as_block(link: u32) -> Option<Block> {
    (link != NONE).then(|| Block::new(link as usize))
}

impl OpenBody {
    /// A body with arguments of these types and an empty entry block.
    pub fn new(params: &[Type]) -> Self {
        let mut open = Self::from(Body::default());
        open.reset(params);
        open
    }

    /// Makes it what [`Self::new`] gives, keeping its memory.
    pub(crate) fn reset(&mut self, params: &[Type]) {
        macro_rules! clear { ($($field:ident)*) => { $(self.$field.clear();)* } }
        clear!(insts blocks uses attachments records replacements);
        self.arrays.reset(params);
        self.insts.resize(params.len(), InstLinks { block: 0, ..InstLinks::DETACHED });
        (self.last_block, self.live_count) = (NONE, 0);
        self.add_block(None);
    }

    /// One more than the largest [`Inst::index`]: the size of a side table.
    #[inline]
    pub fn inst_limit(&self) -> usize {
        self.insts.len()
    }

    /// How many instructions there are, without arguments and erased ones.
    pub fn size(&self) -> usize {
        self.live_count
    }

    /// A number that grows with every change.
    pub fn edits(&self) -> u64 {
        self.edits
    }

    /// A number that grows with every change to the blocks or the edges between them.
    pub fn flow_edits(&self) -> u64 {
        self.flow_edits
    }

    /// The arguments.
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Inst> + use<> {
        self.arrays.arguments()
    }

    /// The instruction with its operands and options.
    #[inline(always)]
    pub fn op(&self, inst: Inst) -> Op<'_> {
        self.arrays.op(inst)
    }

    /// Which instruction it is.
    #[inline]
    pub fn opcode(&self, inst: Inst) -> Opcode {
        self.arrays.opcode(inst)
    }

    /// The type of its result.
    #[inline]
    pub fn ty(&self, inst: Inst) -> Type {
        self.arrays.ty(inst)
    }

    /// Its operands, as [`Body::operands`] has them.
    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Value] {
        self.arrays.operands(inst)
    }

    /// The type of any operand.
    #[inline]
    pub fn value_type(&self, module: &Module, value: Value) -> Type {
        self.arrays.value_type(module, value)
    }

    /// The flags of an operator, cast, comparison, `getelementptr`, `phi` or `select`; none for the rest.
    #[inline]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.arrays.flags(inst)
    }

    /// Changes the [flags](Self::flags) of an instruction that has them.
    pub fn set_flags(&mut self, inst: Inst, flags: Flags) {
        self.edits += u64::from(self.flags(inst) != flags);
        self.arrays.set_flags(inst, flags);
    }

    /// Words that two instructions of one opcode share if they differ at most in operands and [flags](Self::flags).
    /// The indices of `extractvalue` and `insertvalue`, and a call's options, are not among them.
    #[inline]
    pub fn shape(&self, inst: Inst) -> [u32; 3] {
        self.arrays.insts[inst.index()].shape(&self.arrays.pool)
    }

    /// Whether it has been erased.
    #[inline]
    pub fn is_erased(&self, inst: Inst) -> bool {
        self.insts[inst.index()].block == NONE
    }

    /// The block that holds it. Arguments belong to the entry block.
    #[inline]
    pub fn block_of(&self, inst: Inst) -> Block {
        debug_assert!(!self.is_erased(inst));
        Block::new(self.insts[inst.index()].block as usize)
    }

    /// The next instruction of its block.
    #[inline]
    pub fn next(&self, inst: Inst) -> Option<Inst> {
        as_inst(self.insts[inst.index()].next)
    }

    /// The previous instruction of its block.
    #[inline]
    pub fn previous(&self, inst: Inst) -> Option<Inst> {
        as_inst(self.insts[inst.index()].previous)
    }

    /// Every instruction, in layout order.
    pub fn insts(&self) -> impl Iterator<Item = Inst> + '_ {
        self.blocks().flat_map(|block| self.block_insts(block))
    }

    fn create(&mut self, ty: Type, op: Op<'_>) -> Inst {
        let inst = self.arrays.next_inst();
        self.arrays.insts.push(Packed::new(ty, op, &mut self.arrays.pool));
        self.insts.push(InstLinks::DETACHED);
        self.live_count += 1;
        inst
    }

    /// Adds an instruction at the end of `block`.
    pub fn append(&mut self, block: Block, ty: Type, op: Op<'_>) -> Inst {
        let inst = self.create(ty, op);
        self.attach_to_block(inst, block, NONE);
        self.link_operands(inst);
        inst
    }

    /// Adds an instruction before `anchor`.
    pub fn insert_before(&mut self, anchor: Inst, ty: Type, op: Op<'_>) -> Inst {
        let inst = self.create(ty, op);
        self.attach_to_block(inst, self.block_of(anchor), anchor.0);
        self.link_operands(inst);
        inst
    }

    /// Overwrites an instruction. It keeps its uses, name and metadata.
    pub fn set(&mut self, inst: Inst, ty: Type, op: Op<'_>) {
        self.unlink_operands(inst);
        self.arrays.set(inst, ty, op);
        self.link_operands(inst);
    }

    /// Overwrites an instruction with what `change` makes of it, which may borrow its lists of operands.
    pub fn update(&mut self, inst: Inst, change: impl FnOnce(Op<'_>) -> Op<'_>) {
        let mut copy = Body::default();
        let only = copy.push(self.ty(inst), self.op(inst));
        self.set(inst, self.ty(inst), change(copy.op(only)));
    }

    /// Moves an instruction before `anchor`, leaving its debug records behind.
    pub fn move_before(&mut self, inst: Inst, anchor: Inst) {
        self.pass_records_on(inst);
        self.detach(inst);
        self.attach_to_block(inst, self.block_of(anchor), anchor.0);
    }

    /// Removes an instruction. Any uses that it still has must be removed before closing.
    pub fn erase(&mut self, inst: Inst) {
        self.pass_records_on(inst);
        self.unlink_operands(inst);
        self.detach(inst);
        self.insts[inst.index()].block = NONE;
        self.live_count -= 1;
    }

    /// Puts `inst` in `block` before `next`, or at the end.
    fn attach_to_block(&mut self, inst: Inst, block: Block, next: u32) {
        let ends = &mut self.blocks[block.index()];
        let after = as_inst(next).map_or(&mut ends.last, |next| &mut self.insts[next.index()].previous);
        let previous = std::mem::replace(after, inst.0);
        *as_inst(previous).map_or(&mut ends.first, |previous| &mut self.insts[previous.index()].next) = inst.0;
        let links = &mut self.insts[inst.index()];
        (links.previous, links.next, links.block) = (previous, next, block.index() as u32);
        self.edits += 1;
    }

    fn detach(&mut self, inst: Inst) {
        let InstLinks { previous, next, block, .. } = self.insts[inst.index()];
        let ends = &mut self.blocks[block as usize];
        *as_inst(previous).map_or(&mut ends.first, |previous| &mut self.insts[previous.index()].next) = next;
        *as_inst(next).map_or(&mut ends.last, |next| &mut self.insts[next.index()].previous) = previous;
        self.edits += 1;
    }
}

impl InstLinks {
    const DETACHED: Self = {
        let empty = Span { start: 0, len: 0 };
        Self { previous: NONE, next: NONE, block: NONE, first_use: NONE, slots: empty, attachments: empty }
    };
}

impl BlockLinks {
    const ERASED: Self = Self { previous: NONE, next: NONE, first: NONE, last: NONE, first_use: NONE, is_erased: true };
}
