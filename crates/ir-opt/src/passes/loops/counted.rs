//! Induction variables, and loops whose latch tests one against a bound.

use super::Shape;
use crate::analysis::conditions::{Comparison, inverse};
use crate::function::Func;
use ir_core::IntPredicate::{Ne, Sge, Sgt, Sle, Slt, Ule, Ult};
use ir_core::{BinaryOp, Block, CastOp, Flags, Inst, IntPredicate, Op, Opcode, Type, Value};

/// An integer or pointer that changes by a constant each time round.
#[derive(Clone, Copy)]
pub struct Induction {
    pub phi: Inst,
    pub start: Value,
    pub next: Value,
    pub step: i64,
    pub flags: Flags,
}

impl Induction {
    pub fn new(f: &Func, shape: &Shape, value: Value) -> Option<Self> {
        let phi = f.inst_of(value, Opcode::Phi).filter(|&phi| f.block_of(phi) == shape.header)?;
        let (start, next) = (f.incoming_from(phi, shape.preheader), f.incoming_from(phi, shape.latch));
        let (base, step, flags) = match f.as_step(next) {
            Some((base, step, flags)) if step.indices.is_empty() => (base, step.offset, flags),
            _ => {
                f.as_binary(next, BinaryOp::Add).and_then(|(base, step, flags)| Some((base, f.signed(step)?, flags)))?
            }
        };
        (base == value && step != 0 && i32::try_from(step).is_ok()).then_some(Self { phi, start, next, step, flags })
    }
}

/// A loop that goes round again while `induction.next predicate bound`, and is known to end.
#[derive(Clone, Copy)]
pub struct Counted {
    pub induction: Induction,
    pub predicate: IntPredicate,
    pub bound: Value,
    /// Where the latch leaves to.
    pub exit: Block,
}

impl Counted {
    pub fn new(f: &Func, shape: &Shape) -> Option<Self> {
        let Op::CondBr { condition, if_true, if_false } = f.op(f.terminator(shape.latch)) else { return None };
        let (test, exit) = (f.as_comparison(condition)?, if if_true == shape.header { if_false } else { if_true });
        let test =
            Comparison { predicate: if exit == if_true { inverse(test.predicate) } else { test.predicate }, ..test };
        let Comparison { predicate, lhs, rhs: bound } =
            if shape.is_invariant(f, test.lhs) { test.swapped() } else { test };
        let induction = Induction::new(f, shape, *f.operands(lhs.as_inst()?).first()?).filter(|own| own.next == lhs)?;
        let Induction { step, flags, .. } = induction;
        let is_pointer = f.type_of(lhs) == Type::PTR;
        let ends = match predicate {
            _ if is_pointer => {
                flags.contains(Flags::INBOUNDS)
                    && f.is_plain_type(Type::PTR)
                    && (predicate == Ne || (predicate == Ult && step > 0))
            }
            Ne => step.abs() == 1 || flags.contains(Flags::NSW),
            Slt | Sle => step > 0 && flags.contains(Flags::NSW),
            Sgt | Sge => step < 0 && flags.contains(Flags::NSW),
            Ult | Ule => {
                step > 0
                    && (flags.contains(Flags::NUW)
                        || (step == 1 && predicate == Ult && f.int(induction.start) == Some(0)))
            }
            _ => false,
        };
        (ends && !shape.contains(exit) && shape.is_invariant(f, bound)).then_some(Self {
            induction,
            predicate,
            bound,
            exit,
        })
    }

    /// How many times the latch jumps back, if that is a constant of at most `limit`.
    pub fn constant_repeats(&self, f: &Func, limit: u32) -> Option<u32> {
        let Induction { start, next, .. } = self.induction;
        let (next, mut current) = (next.as_inst()?, start);
        if f.type_of(start) == Type::PTR {
            let (from, to) = (f.address(start), f.address(self.bound));
            let (distance, step) = (to.offset - from.offset, self.induction.step);
            let count = (from.base == to.base && distance % step == 0).then_some(distance / step)?;
            return u32::try_from(count - 1).ok().filter(|&repeats| repeats <= limit);
        }
        for repeats in 0..=limit {
            current =
                f.fold_with(f.ty(next), f.op(next), &[current.as_const()?, f.operands(next)[1].as_const()?])?.into();
            let test = Op::ICmp { predicate: self.predicate, flags: Flags::empty(), lhs: current, rhs: self.bound };
            if f.int(f.fold(Type::I1, test)?.into())? == 0 {
                return Some(repeats);
            }
        }
        None
    }

    /// Computes how many times the latch jumps back, as an unsigned number of the type of offsets. The induction
    /// variable must be no wider.
    pub fn emit_repeats(&self, f: &mut Func, anchor: Inst) -> Value {
        let Induction { start, step, .. } = self.induction;
        let (none, index) = (Flags::empty(), f.index_type());
        let [start, bound] =
            [start, self.bound].map(|end| if f.type_of(end) == Type::PTR { f.emit_bytes(anchor, end) } else { end });
        let ty = f.type_of(start);
        let (low, high) = if step > 0 { (start, bound) } else { (bound, start) };
        let mut distance = f.emit_binary(anchor, BinaryOp::Sub, none, high, low);
        if !matches!(self.predicate, Sle | Sge | Ule) {
            distance = f.emit_binary(anchor, BinaryOp::Add, none, distance, f.number(ty, u64::MAX));
        }
        let mut repeats = f.emit_binary(anchor, BinaryOp::UDiv, none, distance, f.number(ty, step.unsigned_abs()));
        if self.predicate != Ne {
            let is_entered =
                f.emit_compare(anchor, if matches!(self.predicate, Ult | Ule) { Ult } else { Slt }, low, high);
            repeats = f.emit_select(anchor, is_entered, repeats, f.number(ty, 0));
        }
        f.emit_cast(anchor, CastOp::ZExt, repeats, index)
    }
}
