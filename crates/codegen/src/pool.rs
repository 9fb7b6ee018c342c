//! The data that a function's code refers to, for both tiers.

use ir_core::HashMap;
use x86::{Inst, Mem, Reg, Size, Target, table};

use crate::lir::{Def, Function, Label, Span, Ty, Val};
use crate::sequences::{load_form, load_integer, quad};
use crate::{RelocKind, Stream};

/// Constants and jump tables, which follow the function's code.
#[derive(Default)]
pub(crate) struct Pool {
    constants: Vec<(u128, Label)>,
    known: HashMap<u128, Label>,
    known_pairs: HashMap<[u128; 2], Label>,
    tables: Vec<(Label, Span)>,
}

impl Pool {
    pub fn clear(&mut self) {
        self.constants.clear();
        self.known.clear();
        self.known_pairs.clear();
        self.tables.clear();
    }

    /// The label of 16 aligned bytes that hold `bits`.
    pub fn constant(&mut self, out: &mut Stream, bits: u128) -> Label {
        *self.known.entry(bits).or_insert_with(|| self.constants.push_mut((bits, out.new_label())).1)
    }

    /// The label of 32 bytes that hold `halves`, the lower first.
    pub fn pair(&mut self, out: &mut Stream, halves: [u128; 2]) -> Label {
        *self.known_pairs.entry(halves).or_insert_with(|| {
            self.constants.extend(halves.map(|bits| (bits, out.new_label())));
            self.constants[self.constants.len() - 2].1
        })
    }

    /// The label of a table of the distances from there to a span of [`Function::labels`].
    pub fn table(&mut self, out: &mut Stream, targets: Span) -> Label {
        self.tables.push_mut((out.new_label(), targets)).0
    }

    /// Puts a number or the address of a symbol in `reg`. Leaves the flags alone.
    #[inline]
    pub fn load_constant(&mut self, out: &mut Stream, function: &Function, reg: Reg, val: Val, ty: Ty) {
        match function.def(val) {
            Def::Bits(bits) if reg.is_gpr() && (ty != Ty::I64 || u32::try_from(bits).is_ok()) => {
                out.common_inst(|| Inst::new(table::MOV_RI, Size::D).reg(reg).imm(bits & 0xffff_ffff))
            }
            Def::Bits(bits) if reg.is_gpr() => out.inst(load_integer(reg, bits)),
            Def::Bits(0) => out.inst(Inst::new(table::XORPS, Size::D).reg(reg).rm(reg)),
            Def::Symbol(index) => {
                let (sym, kind) = function.symbols[index as usize];
                let from_memory =
                    |form| Inst { target: Target::Displacement, ..quad(form).reg(reg).rm(Mem::at(Reg::RIP, 0)) };
                let inst = match kind {
                    RelocKind::Relative(_) => from_memory(table::LEA),
                    RelocKind::TlsOffset => Inst { target: Target::Immediate, ..quad(table::MOV_I).rm(reg) },
                    _ => from_memory(table::MOV),
                };
                out.inst_with_symbol(inst, sym, kind);
            }
            _ => {
                let label = self.constant(out, function.wide_constant(val).expect("anything else is not a constant"));
                out.inst_at_label(load_form(ty.min(Ty::V128)).reg(reg), label);
            }
        }
    }

    /// `place` gives the label to use for each entry of a table.
    pub fn write(&self, out: &mut Stream, function: &Function, place: impl Fn(Label) -> Label) {
        if !self.constants.is_empty() || !self.tables.is_empty() {
            out.align(16);
        }
        for &(bits, label) in &self.constants {
            out.bind(label);
            out.int(bits as u64, 8);
            out.int((bits >> 64) as u64, 8);
        }
        for &(label, targets) in &self.tables {
            out.bind(label);
            function.labels[targets.range()].iter().for_each(|&target| out.distance(label, place(target)));
        }
    }
}
