//! Rules for `and`, `or`, `xor` and shifts.

use super::Combiner;
use crate::analysis::conditions::{Range, inverse, truth};
use crate::function::mask;
use crate::intrinsics::FSHL;
use ir_core::BinaryOp::{self, *};
use ir_core::{CastOp, Flags, FloatPredicate, IntPredicate, Op, Type, Value};

impl Combiner<'_, '_> {
    /// An operand of `value` that agrees with it on the `wanted` bits.
    pub(super) fn without_unwanted(&self, value: Value, wanted: u64) -> Option<Value> {
        let Op::Binary { op, lhs, rhs, .. } = self.def(value) else { return None };
        let width = self.bits(self.type_of(value))?;
        let misses = |operand, bits: u64| self.known(operand, width).possible() & bits == 0;
        // A carry moves only upward.
        let reach = if op == Add { mask(64 - wanted.leading_zeros()) } else { wanted };
        match op {
            And if self.int(rhs).is_some_and(|kept| wanted & !kept == 0) => Some(lhs),
            Or | Xor | Add if misses(rhs, reach) => Some(lhs),
            Or | Xor | Add if misses(lhs, reach) => Some(rhs),
            _ => None,
        }
    }

    pub(super) fn logic(&mut self, op: BinaryOp, lhs: Value, rhs: Value, width: u32) -> Option<Value> {
        if lhs == rhs {
            return Some(if op == Xor { self.own(0) } else { lhs });
        } else if let Some(constant) = self.int(rhs) {
            return self.logic_with_constant(op, lhs, constant, width);
        }
        for (a, b) in [(lhs, rhs), (rhs, lhs)] {
            match self.def(b) {
                Op::Binary { op: inner @ (And | Or | Xor), lhs, rhs, .. } if lhs == a || rhs == a => {
                    match (op, inner) {
                        (Xor, Xor) => return Some(if lhs == a { rhs } else { lhs }),
                        (And, Or) | (Or, And) => return Some(a),
                        (And, And) | (Or, Or) => return Some(b),
                        _ => {}
                    }
                }
                _ => {}
            }
            if let Some(((value, left, _), (other, right, _))) =
                self.as_binary_with_int(a, Shl).zip(self.as_binary_with_int(b, LShr))
                && (op, value) == (Or, other)
                && matches!(width, 32 | 64)
                && left.checked_add(right) == Some(width.into())
            {
                let count = self.own(left);
                return Some(self.f.emit_intrinsic(self.inst, FSHL, &[self.ty], &[value, value, count]));
            }
        }
        if let Some((a, b)) = self.as_cast(lhs, CastOp::ZExt).zip(self.as_cast(rhs, CastOp::ZExt))
            && (self.type_of(a), self.type_of(b)) == (Type::I1, Type::I1)
            && (self.has_one_use(lhs) || self.has_one_use(rhs))
        {
            let narrow = self.binary(op, a, b);
            return Some(self.cast(CastOp::ZExt, narrow, self.ty));
        }
        if op == Xor { None } else { self.merged_tests(op == And, lhs, rhs) }
    }

    /// One test for two tests of the same value against constants, joined by "and" or "or".
    pub(super) fn merged_tests(&mut self, is_and: bool, first: Value, second: Value) -> Option<Value> {
        let (value, a) = self.as_range_test(self.as_comparison(first)?)?;
        let (_, b) = self.as_range_test(self.as_comparison(second)?).filter(|&(other, _)| other == value)?;
        let Range { start, count, width } =
            if is_and { a.complement().union(b.complement())?.complement() } else { a.union(b)? };
        if count == 0 || count == 1 << width {
            return Some(truth(count != 0));
        }
        (self.has_one_use(first) && self.has_one_use(second)).then_some(())?;
        let offset = self.with_int(Add, value, start.wrapping_neg());
        Some(self.compare_int(IntPredicate::Ult, offset, count as u64))
    }

    fn logic_with_constant(&mut self, op: BinaryOp, lhs: Value, constant: u64, width: u32) -> Option<Value> {
        let (known, all) = (self.known(lhs, width), mask(width));
        if let Some((value, inner, _)) = self.as_binary_with_int(lhs, op) {
            let both = if op == And {
                inner & constant
            } else if op == Or {
                inner | constant
            } else {
                inner ^ constant
            };
            return Some(self.with_int(op, value, both));
        }
        match (op, self.def(lhs)) {
            (And, _) if known.possible() & !constant == 0 => Some(lhs),
            (And, _) if known.possible() & constant == known.ones & constant => Some(self.own(known.ones & constant)),
            (And, Op::Cast { op: CastOp::SExt, value, .. })
                if self.bits(self.type_of(value)).map(mask) == Some(constant) =>
            {
                Some(self.cast(CastOp::ZExt, value, self.ty))
            }
            (And, _) => self.with_operand(0, self.without_unwanted(lhs, constant)?),
            (Or, _) if constant & !known.ones == 0 => Some(lhs),
            (Or, _) if known.possible() & !constant == 0 => Some(self.own(constant)),
            (Xor, Op::ICmp { predicate, lhs: a, rhs: b, .. }) if self.has_one_use(lhs) => {
                Some(self.compare(inverse(predicate), a, b))
            }
            (Xor, Op::FCmp { predicate, flags, lhs: a, rhs: b }) if self.has_one_use(lhs) => {
                let predicate = FloatPredicate::from_code(predicate as u64 ^ 15)?;
                Some(self.emit(Type::I1, Op::FCmp { predicate, flags, lhs: a, rhs: b }))
            }
            (Xor, Op::Binary { op: Add, lhs: value, rhs, .. }) if constant == all && self.has_one_use(lhs) => {
                Some(self.binary(Sub, self.own(!self.int(rhs)?), value))
            }
            _ => None,
        }
    }

    pub(super) fn shift(&mut self, op: BinaryOp, flags: Flags, lhs: Value, rhs: Value, width: u32) -> Option<Value> {
        let known = self.known(lhs, width);
        if op == AShr && known.is_non_negative() {
            return Some(self.flagged(LShr, flags, lhs, rhs));
        }
        let (count, all) = (self.int(rhs)?, mask(width));
        if count >= width.into() {
            return Some(self.poison(self.ty));
        } else if let Some(exact) = self.known(self.inst.into(), width).exact() {
            return Some(self.own(exact));
        }
        if let Op::Binary { op: inner @ (Shl | LShr | AShr), flags: inner_flags, lhs: value, rhs: first } =
            self.def(lhs)
            && let Some(first) = self.int(first).filter(|&first| first < width.into())
        {
            let undoes = |flag| first == count && inner_flags.contains(flag);
            match (inner, op) {
                (AShr, AShr) => return Some(self.with_int(op, value, (first + count).min(u64::from(width) - 1))),
                _ if inner == op && first + count < width.into() => {
                    return Some(self.flagged(op, flags & inner_flags, value, self.own(first + count)));
                }
                (Shl, LShr) if undoes(Flags::NUW) => return Some(value),
                (Shl, AShr) if undoes(Flags::NSW) => return Some(value),
                (LShr | AShr, Shl) if undoes(Flags::EXACT) => return Some(value),
                (Shl, LShr) if first == count => return Some(self.with_int(And, value, all >> count)),
                (LShr | AShr, Shl) if first == count => return Some(self.with_int(And, value, all << count)),
                _ => {}
            }
        }
        let simpler = self.without_unwanted(lhs, if op == Shl { all >> count } else { all << count & all })?;
        Some(self.binary(op, simpler, rhs))
    }
}
