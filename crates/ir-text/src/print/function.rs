//! A function's blocks, and the names and numbers of its values.

use super::Printer;
use ir_core::{Block, Body, GlobalId, Inst, Type, Value, ValueKind};

/// The column at which `; preds =` starts.
const COMMENT_COLUMN: usize = 50;
/// Stands for the number of something that has a name.
const NAMED: u32 = u32::MAX;

/// What is known about the body being printed.
#[derive(Default)]
pub struct Locals {
    inst_numbers: Vec<u32>,
    block_numbers: Vec<u32>,
    predecessors: ir_analysis::Predecessors,
    pub is_variadic: bool,
}

impl Locals {
    fn number(&mut self, body: &Body) {
        let mut next = 0;
        let mut take = |is_numbered: bool| {
            next += u32::from(is_numbered);
            if is_numbered { next - 1 } else { NAMED }
        };
        let is_numbered = |inst: Inst| (body.ty(inst) != Type::VOID) & body.name(inst).is_empty();
        self.inst_numbers.clear();
        self.block_numbers.clear();
        self.inst_numbers.extend(body.arguments().map(|argument| take(is_numbered(argument))));
        for block in body.blocks() {
            self.block_numbers.push(take(body.block_name(block).is_empty()));
            self.inst_numbers.extend(body.block_insts(block).map(|inst| take(is_numbered(inst))));
        }
    }
}

impl<'m> Printer<'m> {
    pub(super) fn enter(&mut self, body: &'m Body) {
        self.body = body;
        self.locals.number(body);
    }

    #[inline(always)]
    pub(super) fn inst_name(&mut self, inst: Inst) {
        self.out.byte(b'%');
        match self.locals.inst_numbers[inst.index()] {
            NAMED => self.out.name(self.body.name(inst)),
            number => self.out.number(number),
        }
    }

    #[inline]
    fn block_label(&mut self, block: Block) {
        match self.locals.block_numbers[block.index()] {
            NAMED => self.out.name(self.body.block_name(block)),
            number => self.out.number(number),
        }
    }

    /// A block of any function.
    pub(super) fn foreign_block(&mut self, function: GlobalId, block: Block) {
        let Some(body) = self.module[function].body().filter(|body| block.index() < body.block_count()) else {
            return self.out.text("<badref>");
        };
        let numbers = self.shared.block_numbers.get(function.index() as u32).get_or_init(|| {
            let mut locals = Locals::default();
            locals.number(body);
            locals.block_numbers
        });
        self.out.byte(b'%');
        match numbers[block.index()] {
            NAMED => self.out.name(body.block_name(block)),
            number => self.out.number(number),
        }
    }

    #[inline]
    pub(super) fn value(&mut self, value: Value) {
        match value.kind() {
            ValueKind::Inst(inst) => self.inst_name(inst),
            ValueKind::Const(constant) => self.constant(constant),
            ValueKind::Block(block) => {
                self.out.byte(b'%');
                self.block_label(block);
            }
            ValueKind::Metadata => self.metadata(self.body.metadata_operand(value).unwrap_or_default()),
        }
    }

    pub(super) fn typed_value(&mut self, value: Value) {
        self.ty(self.body.value_type(self.module, value));
        self.out.byte(b' ');
        self.value(value);
    }

    pub(super) fn predecessors_of(&self, block: Block) -> &[Block] {
        self.locals.predecessors.of(block)
    }

    fn block_header(&mut self, block: Block) {
        self.out.byte(b'\n');
        let line_start = self.out.len();
        self.block_label(block);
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
        let mut uses: smallvec::SmallVec<[usize; 8]> = (0..count).collect();
        let orders = &self.body.predecessor_orders;
        if let Ok(found) = orders.binary_search_by_key(&block, |&(block, _)| block)
            && orders[found].1.len() == count
        {
            uses.sort_by_key(|&index| orders[found].1[index]);
        }
        self.commas(uses, |p, index| {
            p.out.byte(b'%');
            p.block_label(p.locals.predecessors.of(block)[index]);
        });
    }

    /// The body that was entered, in braces.
    pub(super) fn blocks(&mut self, is_variadic: bool) {
        let body = self.body;
        self.locals.is_variadic = is_variadic;
        self.locals.predecessors.compute(body);
        let (mut records, mut attached) = (body.records.iter().peekable(), body.attached().peekable());
        self.out.text(" {");
        for block in body.blocks() {
            if block != Block::ENTRY || !body.block_name(block).is_empty() {
                self.block_header(block);
            }
            self.out.byte(b'\n');
            for inst in body.block_insts(block) {
                while let Some(record) = records.next_if(|record| record.before == inst) {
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
                if let Some((_, attachments)) = attached.next_if(|&(owner, _)| owner == inst) {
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
