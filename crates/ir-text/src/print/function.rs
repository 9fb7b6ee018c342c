//! A function's blocks, and the names and numbers of its values.

use super::Printer;
use super::output::decimal;
use ir_core::{Block, Body, GlobalId, Inst, Type, Value, ValueKind};

/// The column at which `; preds =` starts.
const COMMENT_COLUMN: usize = 50;

/// `%` and a short number, ready to be copied, with the length in the top byte. Otherwise the top byte is zero, and
/// the rest is a longer number or [`NAMED`].
#[derive(Clone, Copy)]
pub struct Reference(u64);

const NAMED: u64 = u32::MAX as u64;

impl Reference {
    #[inline(always)]
    fn numbered(number: u32) -> Self {
        if number >= 1_000_000 {
            return Self(number.into());
        }
        let (digits, length) = decimal(number.into());
        Self(u64::from(b'%') | (digits << 8 & u64::MAX >> 8) | (length as u64 + 1) << 56)
    }
}

/// What is known about the body being printed.
#[derive(Default)]
pub struct Locals {
    insts: Vec<Reference>,
    blocks: Vec<Reference>,
    /// By number. All functions count from zero, so they share these.
    numbered: Vec<Reference>,
    predecessors: ir_analysis::Predecessors,
    pub is_variadic: bool,
}

impl Locals {
    fn number(&mut self, body: &Body) {
        let (numbered, has_names) = (&mut self.numbered, body.has_names());
        numbered
            .extend((numbered.len() as u32..(body.inst_count() + body.block_count()) as u32).map(Reference::numbered));
        let mut next = 0;
        let mut take = |is_used: bool, name: &dyn Fn() -> bool| {
            if has_names && name() {
                return Reference(NAMED);
            }
            next += usize::from(is_used);
            numbered[next - usize::from(is_used)]
        };
        self.insts.clear();
        self.blocks.clear();
        self.insts.extend(body.arguments().map(|argument| take(true, &|| !body.name(argument).is_empty())));
        for block in body.blocks() {
            self.blocks.push(take(true, &|| !body.block_name(block).is_empty()));
            let insts = body.block_insts(block);
            self.insts.extend(insts.map(|inst| take(body.ty(inst) != Type::VOID, &|| !body.name(inst).is_empty())));
        }
    }
}

impl<'m> Printer<'m> {
    pub(super) fn enter(&mut self, body: &'m Body) {
        self.body = body;
        self.locals.number(body);
    }

    #[inline(always)]
    fn reference(&mut self, Reference(text): Reference, name: impl FnOnce() -> &'m [u8]) {
        match text >> 56 {
            0 => self.long_reference(text, name()),
            length => self.out.padded(&text.to_le_bytes(), length as usize),
        }
    }

    fn long_reference(&mut self, number: u64, name: &[u8]) {
        self.out.byte(b'%');
        if number == NAMED { self.out.name(name) } else { self.out.number(number) }
    }

    #[inline(always)]
    pub(super) fn inst_name(&mut self, inst: Inst) {
        let body = self.body;
        self.reference(self.locals.insts[inst.index()], || body.name(inst));
    }

    #[inline(always)]
    pub(super) fn block_name(&mut self, block: Block) {
        let body = self.body;
        self.reference(self.locals.blocks[block.index()], || body.block_name(block));
    }

    /// A block of any function.
    pub(super) fn foreign_block(&mut self, function: GlobalId, block: Block) {
        let Some(body) = self.module[function].body().filter(|body| block.index() < body.block_count()) else {
            return self.out.text("<badref>");
        };
        let references = self.shared.block_references.get(function.index() as u32).get_or_init(|| {
            let mut locals = Locals::default();
            locals.number(body);
            locals.blocks
        });
        self.reference(references[block.index()], || body.block_name(block));
    }

    #[inline(always)]
    pub(super) fn value(&mut self, value: Value) {
        match value.as_inst() {
            Some(inst) => self.inst_name(inst),
            None => self.other_value(value),
        }
    }

    fn other_value(&mut self, value: Value) {
        match value.kind() {
            ValueKind::Const(constant) => self.constant(constant),
            ValueKind::Inst(inst) => self.inst_name(inst),
            ValueKind::Block(block) => self.block_name(block),
            ValueKind::Metadata => self.metadata(self.body.metadata_operand(value).unwrap_or_default()),
        }
    }

    #[inline(always)]
    pub(super) fn typed_value(&mut self, value: Value) {
        match value.as_inst() {
            Some(inst) => {
                self.spaced_type(self.body.ty(inst));
                self.inst_name(inst);
            }
            None => self.other_typed_value(value),
        }
    }

    fn other_typed_value(&mut self, value: Value) {
        self.spaced_type(self.body.value_type(self.module, value));
        match value.as_const() {
            Some(constant) => self.constant(constant),
            None => self.other_value(value),
        }
    }

    pub(super) fn predecessors_of(&self, block: Block) -> &[Block] {
        self.locals.predecessors.of(block)
    }

    fn block_header(&mut self, block: Block, order: Option<&[u32]>) {
        // The line break takes the place of the `%`.
        let line_start = self.out.len() + 1;
        self.block_name(block);
        self.out.with_vec(|out| out[line_start - 1] = b'\n');
        self.out.byte(b':');
        if block == Block::ENTRY {
            return;
        }
        self.out.padded(&[b' '; COMMENT_COLUMN], COMMENT_COLUMN.saturating_sub(self.out.len() - line_start).max(1));
        let count = self.locals.predecessors.of(block).len();
        if count == 0 {
            return self.out.text("; No predecessors!");
        }
        self.out.text("; preds = ");
        // LLVM's use lists have the last use first, unless an order is recorded.
        let Some(order) = order.filter(|order| order.len() == count) else {
            return self.commas(0..count, |p, index| p.block_name(p.locals.predecessors.of(block)[index]));
        };
        let mut uses: smallvec::SmallVec<[usize; 8]> = smallvec::smallvec![0; count];
        (0..count).for_each(|index| uses[(order[index] as usize).min(count - 1)] = index);
        self.commas(uses, |p, index| p.block_name(p.locals.predecessors.of(block)[index]));
    }

    /// The body that was entered, in braces.
    pub(super) fn blocks(&mut self, is_variadic: bool) {
        let body = self.body;
        self.locals.is_variadic = is_variadic;
        self.locals.predecessors.compute(body);
        let mut insts = body.annotated_insts();
        self.out.text(" {");
        let mut orders = body.predecessor_orders.iter().peekable();
        for block in body.blocks() {
            let order = orders.next_if(|(owner, _)| *owner == block).map(|(_, order)| &order[..]);
            if block != Block::ENTRY || !body.block_name(block).is_empty() {
                self.block_header(block, order);
            }
            self.out.byte(b'\n');
            for (inst, records, attachments) in insts.by_ref().take(body.block_insts(block).len()) {
                for record in records {
                    self.out.text("    #dbg_");
                    self.out.text(record.kind.keyword());
                    self.out.byte(b'(');
                    self.commas(record.operands(), Self::metadata);
                    self.out.text(")\n");
                }
                self.out.text("  ");
                self.instruction(inst);
                if !body.location(inst).is_null() {
                    self.out.text(", !dbg ");
                    self.metadata(body.location(inst));
                }
                if !attachments.is_empty() {
                    self.attachments(", ", attachments);
                }
                if self.shared.has_relocations {
                    self.relocation_comment(inst);
                }
                self.out.byte(b'\n');
            }
        }
        self.out.byte(b'}');
    }
}
