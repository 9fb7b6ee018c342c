//! A function's code, as flat arrays.
//!
//! Invariants: arguments come first among the instructions. A block is a run of instructions ending in its only
//! terminator, and blocks are numbered in layout order. Side tables are sorted by instruction; those indexed by
//! instruction may be shorter than the body, or empty.

mod editor;
mod op;
mod open;
mod options;
mod packing;
mod translate;

pub use editor::BodyEditor;
pub use op::{Bundle, Call, Case, Incoming, Op, Opcode};
pub(crate) use open::Handles;
pub use open::{OpenBody, Use};
pub use options::{
    Access, Align, BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, Ordering, RmwOp, SyncScope, TailKind,
};
pub use translate::Translate;

use crate::{AttachmentKind, Block, Inst, Md, MdKind, Module, Type, Value, ValueKind};
use packing::Packed;

/// Metadata attached to an instruction or a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attachment {
    /// Its name.
    pub kind: AttachmentKind,
    /// The node.
    pub node: Md,
}

keyword_enum! {
    /// The kind of a debug record, spelt after `#dbg_`.
    RecordKind {
        Value = 0 "value", Declare = 1 "declare", Assign = 2 "assign", Label = 3 "label",
        DeclareValue = 4 "declare_value",
    }
}

/// A `#dbg_...` record. Fields that its kind lacks are null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugRecord {
    /// The instruction that it stands before.
    pub before: Inst,
    /// Which record it is.
    pub kind: RecordKind,
    /// The variable's value or address: a local, a constant, an argument list or an empty node.
    pub value: Md,
    /// The `DILocalVariable`, or the `DILabel`.
    pub variable: Md,
    /// The `DIExpression`.
    pub expression: Md,
    /// The `DIAssignID` of `#dbg_assign`.
    pub assign_id: Md,
    /// The address of `#dbg_assign`.
    pub address: Md,
    /// The address's `DIExpression`.
    pub address_expression: Md,
    /// The `DILocation`.
    pub location: Md,
}

impl DebugRecord {
    /// A record with every operand null.
    pub fn new(before: Inst, kind: RecordKind) -> Self {
        let [value, variable, expression, assign_id, address, address_expression, location] = [Md::NULL; 7];
        Self { before, kind, value, variable, expression, assign_id, address, address_expression, location }
    }

    /// The operands that its kind has, in the order in which they are written.
    pub fn operands(&self) -> smallvec::SmallVec<[Md; 7]> {
        let Self { value, variable, expression, assign_id, address, address_expression, location, .. } = *self;
        match self.kind {
            RecordKind::Label => smallvec::smallvec![variable, location],
            RecordKind::Assign => {
                [value, variable, expression, assign_id, address, address_expression, location].into()
            }
            _ => smallvec::smallvec![value, variable, expression, location],
        }
    }
}

/// A range in one of the body's arrays.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: u32,
    len: u32,
}

impl Span {
    fn new(start: usize, len: usize) -> Self {
        Self { start: start as u32, len: len as u32 }
    }

    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

#[inline]
fn set_sparse<T: Copy + Default>(table: &mut Vec<T>, index: usize, value: T) {
    if index == table.len() {
        return table.push(value);
    }
    if index > table.len() {
        table.resize(index + 1, T::default());
    }
    table[index] = value;
}

/// The code of one function. Readers fill one per thread and reuse it; cloning gives a compact copy.
#[derive(Clone, Debug, Default)]
pub struct Body {
    insts: Vec<Packed>,
    /// Operands that do not fit in their instruction, and argument lists.
    pool: Vec<u32>,
    argument_count: u32,
    block_ends: Vec<u32>,
    name_bytes: Vec<u8>,
    inst_names: Vec<Span>,
    block_names: Vec<Span>,
    positions: Vec<u32>,
    locations: Vec<Md>,
    /// The owner of each entry in `attachments`.
    attached_to: Vec<Inst>,
    attachments: Vec<Attachment>,
    metadata_operands: Vec<Md>,
    arg_lists: Vec<Span>,
    /// The debug records, sorted by the instruction that they stand before.
    pub records: Vec<DebugRecord>,
    /// The function's own attachments, such as its `DISubprogram`.
    pub function_attachments: Vec<Attachment>,
    /// Use-list orders of blocks, sorted by block. Take a block's uses by terminators from the last in the
    /// function to the first: entry `i` is the position of use `i` in the order that LLVM shows in `; preds =`.
    pub predecessor_orders: Vec<(Block, Vec<u32>)>,
}

impl Body {
    /// Empties the body, keeping its memory, and gives it arguments of these types.
    pub fn reset(&mut self, params: &[Type]) {
        macro_rules! clear { ($($field:ident)*) => { $(self.$field.clear();)* } }
        clear!(insts pool block_ends name_bytes inst_names block_names positions locations attached_to attachments);
        clear!(metadata_operands arg_lists records function_attachments predecessor_orders);
        self.argument_count = params.len() as u32;
        for &ty in params {
            self.push(ty, Op::Argument);
        }
    }

    /// Appends an instruction whose result has type `ty`. A terminator ends the current block.
    #[inline(always)]
    pub fn push(&mut self, ty: Type, op: Op<'_>) -> Inst {
        let packed = Packed::new(ty, op, &mut self.pool);
        let inst = self.next_inst();
        self.insts.push(packed);
        if packed.opcode.is_terminator() {
            self.block_ends.push(inst.0 + 1);
        }
        inst
    }

    /// Overwrites an instruction, which stays a terminator or not one.
    pub fn set(&mut self, inst: Inst, ty: Type, op: Op<'_>) {
        self.insts[inst.index()] = Packed::new(ty, op, &mut self.pool);
    }

    /// The handle that the next [`Self::push`] returns.
    #[inline]
    pub fn next_inst(&self) -> Inst {
        Inst::new(self.insts.len())
    }

    /// The number of arguments and instructions: the size of a side table.
    #[inline]
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// The number of arguments. Argument `i` is `Inst::new(i)`.
    #[inline]
    pub fn argument_count(&self) -> usize {
        self.argument_count as usize
    }

    /// The arguments.
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Inst> + use<> {
        (0..self.argument_count).map(Inst)
    }

    /// Every instruction in layout order, without the arguments.
    #[inline]
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = Inst> + ExactSizeIterator + Clone + use<> {
        (self.argument_count..self.insts.len() as u32).map(Inst)
    }

    /// The number of blocks that have their terminator.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.block_ends.len()
    }

    /// Whether instructions have been pushed since the last terminator.
    pub fn has_open_block(&self) -> bool {
        self.block_ends.last().copied().unwrap_or(self.argument_count) != self.insts.len() as u32
    }

    /// Every block in layout order.
    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + Clone + use<> {
        (0..self.block_ends.len()).map(Block::new)
    }

    /// The first instruction of `block`.
    #[inline]
    pub fn first_inst(&self, block: Block) -> Inst {
        Inst(block.index().checked_sub(1).map_or(self.argument_count, |previous| self.block_ends[previous]))
    }

    /// The last instruction of `block`.
    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        Inst(self.block_ends[block.index()] - 1)
    }

    /// The instructions of `block`.
    #[inline]
    pub fn block_insts(
        &self,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = Inst> + ExactSizeIterator + Clone + use<> {
        (self.first_inst(block).0..self.block_ends[block.index()]).map(Inst)
    }

    /// The block that holds `inst`, by binary search. Arguments belong to the entry block.
    pub fn block_of(&self, inst: Inst) -> Block {
        Block::new(self.block_ends.partition_point(|&end| end <= inst.0))
    }

    /// The blocks that `block` can jump to, once for each edge.
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + Clone + '_ {
        self.operands(self.terminator(block)).iter().filter_map(|operand| operand.as_block())
    }

    /// Which instruction `inst` is.
    #[inline]
    pub fn opcode(&self, inst: Inst) -> Opcode {
        self.insts[inst.index()].opcode
    }

    /// The type of its result.
    #[inline]
    pub fn ty(&self, inst: Inst) -> Type {
        self.insts[inst.index()].ty
    }

    /// The flags of an operator, cast, comparison, `getelementptr`, `phi` or `select`; none for the rest.
    #[inline]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.insts[inst.index()].flags()
    }

    /// Changes the [flags](Self::flags) of an instruction that has them.
    pub fn set_flags(&mut self, inst: Inst, flags: Flags) {
        self.insts[inst.index()].set_flags(flags);
    }

    /// Changes the attributes and fast-math flags of a `call`, `invoke` or `callbr`.
    pub fn set_call_options(&mut self, inst: Inst, attrs: crate::AttrList, flags: Flags) {
        self.insts[inst.index()].set_call_options(&mut self.pool, attrs, flags);
    }

    /// The instruction with its operands and options.
    #[inline(always)]
    pub fn op(&self, inst: Inst) -> Op<'_> {
        self.insts[inst.index()].unpack(&self.pool)
    }

    /// Its operands, blocks included, in the order of its [`Op`]'s fields. A call's are the callee, the
    /// arguments, the bundles' operands and the destinations.
    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Value] {
        self.insts[inst.index()].operands(&self.pool)
    }

    /// True only if it has nothing but a type and [plain](Value::is_plain) operands. This takes no branch, and lets
    /// a scan for anything else pass over most instructions.
    #[inline(always)]
    pub fn is_plain(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_plain()
    }

    /// Its operands, to be replaced by others of the same kinds.
    #[inline]
    pub fn operands_mut(&mut self, inst: Inst) -> &mut [Value] {
        self.insts[inst.index()].operands_mut(&mut self.pool)
    }

    /// The type of any operand of this body.
    #[inline(always)]
    pub fn value_type(&self, module: &Module, value: Value) -> Type {
        if let Some(packed) = self.insts.get(value.0 as usize) {
            return packed.ty;
        }
        match value.kind() {
            ValueKind::Inst(inst) => self.ty(inst),
            ValueKind::Const(constant) => module.const_type(constant),
            ValueKind::Block(_) => Type::LABEL,
            ValueKind::Metadata => Type::METADATA,
        }
    }

    fn store_name(&mut self, name: &[u8]) -> Span {
        self.name_bytes.extend_from_slice(name);
        Span::new(self.name_bytes.len() - name.len(), name.len())
    }

    /// Names an argument or instruction. Names must differ within a body.
    #[inline]
    pub fn set_name(&mut self, inst: Inst, name: &[u8]) {
        let span = self.store_name(name);
        set_sparse(&mut self.inst_names, inst.index(), span);
    }

    /// Names a block.
    pub fn set_block_name(&mut self, block: Block, name: &[u8]) {
        let span = self.store_name(name);
        set_sparse(&mut self.block_names, block.index(), span);
    }

    /// Its name, or nothing.
    #[inline]
    pub fn name(&self, inst: Inst) -> &[u8] {
        self.inst_names.get(inst.index()).map_or(&[], |span| &self.name_bytes[span.range()])
    }

    /// A block's name, or nothing.
    #[inline]
    pub fn block_name(&self, block: Block) -> &[u8] {
        self.block_names.get(block.index()).map_or(&[], |span| &self.name_bytes[span.range()])
    }

    /// Whether anything in the body has a name.
    pub fn has_names(&self) -> bool {
        !self.name_bytes.is_empty()
    }

    /// Records where in the text an instruction starts.
    #[inline]
    pub fn set_position(&mut self, inst: Inst, offset: u32) {
        set_sparse(&mut self.positions, inst.index(), offset);
    }

    /// Where in the text it starts, if it came from text.
    pub fn position(&self, inst: Inst) -> Option<u32> {
        self.positions.get(inst.index()).copied().filter(|&offset| offset != 0)
    }

    /// Sets its `!dbg`.
    #[inline]
    pub fn set_location(&mut self, inst: Inst, location: Md) {
        set_sparse(&mut self.locations, inst.index(), location);
    }

    /// Its `!dbg`, or null.
    #[inline]
    pub fn location(&self, inst: Inst) -> Md {
        self.locations.get(inst.index()).copied().unwrap_or_default()
    }

    /// Whether any instruction may have a `!dbg`.
    pub fn has_locations(&self) -> bool {
        !self.locations.is_empty()
    }

    /// Removes every instruction's `!dbg`.
    pub fn clear_locations(&mut self) {
        self.locations.clear();
    }

    /// Attaches `node` to an instruction, replacing one of the same kind. Quickest in layout order.
    pub fn attach(&mut self, inst: Inst, kind: AttachmentKind, node: Md) {
        if kind == AttachmentKind::DBG {
            return self.set_location(inst, node);
        }
        if self.attached_to.last().is_none_or(|&last| last < inst) {
            self.attached_to.push(inst);
            return self.attachments.push(Attachment { kind, node });
        }
        let end = self.attached_to.iter().rposition(|&other| other <= inst).map_or(0, |last| last + 1);
        let mut own = (0..end).rev().take_while(|&index| self.attached_to[index] == inst);
        match own.find(|&index| self.attachments[index].kind == kind) {
            Some(index) => self.attachments[index].node = node,
            None => {
                self.attached_to.insert(end, inst);
                self.attachments.insert(end, Attachment { kind, node });
            }
        }
    }

    /// An instruction's attachments other than `!dbg`, by binary search. See [`crate::AttachmentKinds::order`].
    pub fn attachments(&self, inst: Inst) -> &[Attachment] {
        let start = self.attached_to.partition_point(|&other| other < inst);
        let len = self.attached_to[start..].iter().take_while(|&&other| other == inst).count();
        &self.attachments[start..start + len]
    }

    /// One attachment of an instruction, other than `!dbg`.
    pub fn attachment(&self, inst: Inst, kind: AttachmentKind) -> Option<Md> {
        self.attachments(inst).iter().find(|attachment| attachment.kind == kind).map(|attachment| attachment.node)
    }

    /// Each instruction that has attachments other than `!dbg`, with them, in layout order.
    pub fn attached(&self) -> impl Iterator<Item = (Inst, &[Attachment])> {
        let mut start = 0;
        self.attached_to.chunk_by(|a, b| a == b).map(move |run| {
            start += run.len();
            (run[0], &self.attachments[start - run.len()..start])
        })
    }

    /// Every instruction in layout order, with the debug records before it and its attachments other than `!dbg`.
    #[inline(always)]
    pub fn annotated_insts(&self) -> impl Iterator<Item = (Inst, &[DebugRecord], &[Attachment])> {
        let (mut records, mut owners, mut attachments) =
            (&self.records[..], &self.attached_to[..], &self.attachments[..]);
        let mut next_annotated = Inst(0);
        self.insts().map(move |inst| {
            if inst < next_annotated {
                return (inst, &[][..], &[][..]);
            }
            let (own_records, own_attachments);
            (own_records, records) = records.split_at(records.iter().take_while(|r| r.before == inst).count());
            let count = owners.iter().take_while(|&&owner| owner == inst).count();
            ((own_attachments, attachments), owners) = (attachments.split_at(count), &owners[count..]);
            let nowhere = Inst(u32::MAX);
            next_annotated = records.first().map_or(nowhere, |r| r.before).min(*owners.first().unwrap_or(&nowhere));
            (inst, own_records, own_attachments)
        })
    }

    /// Lets `keep` change each attachment other than `!dbg`, and drops those for which it returns false.
    pub fn retain_attachments(&mut self, mut keep: impl FnMut(Inst, &mut Attachment) -> bool) {
        let mut kept = 0;
        for index in 0..self.attachments.len() {
            if keep(self.attached_to[index], &mut self.attachments[index]) {
                self.attachments[kept] = self.attachments[index];
                self.attached_to[kept] = self.attached_to[index];
                kept += 1;
            }
        }
        self.attachments.truncate(kept);
        self.attached_to.truncate(kept);
    }

    /// The function's `!dbg`, or null.
    pub fn subprogram(&self) -> Md {
        self.function_attachments.iter().find(|a| a.kind == AttachmentKind::DBG).map_or(Md::NULL, |a| a.node)
    }

    /// Wraps metadata as an operand of type `metadata`.
    pub fn add_metadata_operand(&mut self, md: Md) -> Value {
        self.metadata_operands.push(md);
        Value::metadata(self.metadata_operands.len() - 1)
    }

    /// The metadata that `value` wraps, if it is of type `metadata`.
    #[inline]
    pub fn metadata_operand(&self, value: Value) -> Option<Md> {
        value.metadata_index().map(|index| self.metadata_operands[index])
    }

    /// Whether any operand may be of type `metadata`.
    pub fn has_metadata_operands(&self) -> bool {
        !self.metadata_operands.is_empty()
    }

    /// Makes a `!DIArgList` of locals and constants.
    pub fn add_arg_list(&mut self, values: &[Md]) -> Md {
        self.arg_lists.push(Span::new(self.pool.len(), values.len()));
        self.pool.extend_from_slice(bytemuck::cast_slice(values));
        Md::arg_list(self.arg_lists.len() - 1)
    }

    /// The contents of the list that [`MdKind::ArgList`] numbers.
    pub fn arg_list(&self, index: u32) -> &[Md] {
        bytemuck::cast_slice(&self.pool[self.arg_lists[index as usize].range()])
    }

    /// The constants in metadata operands, argument lists and debug records.
    pub fn metadata_constants(&self) -> impl Iterator<Item = crate::Const> + '_ {
        let lists = (0..self.arg_lists.len() as u32).flat_map(|list| self.arg_list(list));
        let records = self.records.iter().flat_map(|record| [&record.value, &record.address]);
        self.metadata_operands.iter().chain(lists).chain(records).filter_map(|md| md.as_const())
    }

    /// Replaces each piece of metadata that can be a local: in operands, argument lists and debug records.
    /// Readers resolve [`Md::forward`] placeholders for later instructions with it.
    pub fn map_local_metadata(&mut self, mut map: impl FnMut(Md) -> Md) {
        let mut update = |md: &mut Md| {
            if !matches!(md.kind(), MdKind::Null | MdKind::ArgList(_)) {
                *md = map(*md);
            }
        };
        self.metadata_operands.iter_mut().for_each(&mut update);
        for list in &self.arg_lists {
            bytemuck::cast_slice_mut(&mut self.pool[list.range()]).iter_mut().for_each(&mut update);
        }
        for record in &mut self.records {
            update(&mut record.value);
            update(&mut record.address);
        }
    }
}
