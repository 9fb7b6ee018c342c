//! Rules for `icmp`.

use super::Combiner;
use crate::analysis::conditions::{Range, is_equality, is_signed, outcomes, swapped, truth, unsigned};
use crate::function::mask;
use ir_core::IntPredicate::{self, *};
use ir_core::{BinaryOp, CastOp, Const, Flags, Op, Type, Value, sign_extend};

impl Combiner<'_, '_> {
    pub(super) fn comparison(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Option<Value> {
        if self.ty != Type::I1 {
            return None;
        } else if lhs.as_const().is_some() && rhs.as_const().is_none() {
            return Some(self.compare(swapped(predicate), rhs, lhs));
        } else if lhs == rhs || self.is_undefined(rhs) {
            return Some(truth(outcomes(predicate) & 2 != 0));
        }
        let result = match self.int(rhs) {
            Some(bound) => self.against_constant(predicate, lhs, bound),
            None if self.type_of(lhs) == Type::PTR => self.of_pointers(predicate, lhs, rhs),
            None => self.of_variables(predicate, lhs, rhs),
        };
        result.or_else(|| self.over_choice())
    }

    fn of_pointers(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Option<Value> {
        is_equality(predicate).then_some(())?;
        let (a, b) = (self.address(lhs), self.address(rhs));
        if a.base == b.base {
            return Some(truth((a.offset == b.offset) == (predicate == Eq)));
        } else if rhs == Const::NULL.into() && self.is_non_null(lhs) {
            return Some(truth(predicate == Ne));
        }
        let int = self.as_cast(lhs, CastOp::IntToPtr).filter(|&int| self.type_of(int) == self.index_type())?;
        (rhs == Const::NULL.into() && self.is_plain_type(Type::PTR)).then(|| self.compare_int(predicate, int, 0))
    }

    fn of_variables(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Option<Value> {
        let no_wrap = if is_equality(predicate) {
            Flags::empty()
        } else if is_signed(predicate) {
            Flags::NSW
        } else {
            Flags::NUW
        };
        match (self.def(lhs), self.def(rhs)) {
            (Op::Cast { op, value: a, .. }, Op::Cast { op: other, value: b, .. })
                if op == other && self.type_of(a) == self.type_of(b) =>
            {
                match op {
                    CastOp::ZExt => Some(self.compare(unsigned(predicate), a, b)),
                    CastOp::SExt => Some(self.compare(predicate, a, b)),
                    CastOp::PtrToInt
                        if self.type_of(lhs) == self.index_type() && self.is_plain_type(self.type_of(a)) =>
                    {
                        Some(self.compare(predicate, a, b))
                    }
                    _ => None,
                }
            }
            (Op::Binary { op: BinaryOp::Add, flags, lhs: a, rhs: b }, _) if a == rhs && flags.contains(no_wrap) => {
                Some(self.compare_int(predicate, b, 0))
            }
            _ => None,
        }
    }

    fn against_constant(&mut self, predicate: IntPredicate, lhs: Value, bound: u64) -> Option<Value> {
        let width = self.bits(self.type_of(lhs))?;
        let (known, wanted) = (self.known(lhs, width), Range::satisfying(predicate, bound, width));
        let possible = Range { start: known.ones, count: u128::from(known.possible() - known.ones) + 1, width };
        if let Some(answer) = possible.decides(wanted) {
            return Some(truth(answer));
        } else if is_equality(predicate) && (bound & known.zeros != 0 || !bound & known.ones != 0) {
            return Some(truth(predicate == Ne));
        } else if width == 1 {
            return Some(if wanted.start == 1 { lhs } else { self.not(lhs) });
        }
        // The answer is open, so none of these bounds wraps around.
        let canonical = match predicate {
            Ule => Some((Ult, bound + 1)),
            Uge => Some((Ugt, bound - 1)),
            Sle => Some((Slt, bound.wrapping_add(1))),
            Sge => Some((Sgt, bound.wrapping_sub(1))),
            Ult if bound == 1 => Some((Eq, 0)),
            Ugt if bound == 0 => Some((Ne, 0)),
            _ => None,
        };
        if let Some((predicate, bound)) = canonical {
            return Some(self.compare_int(predicate, lhs, bound));
        }
        match self.def(lhs) {
            Op::Cast { op: op @ (CastOp::ZExt | CastOp::SExt), value, .. } => {
                let narrow = self.bits(self.type_of(value))?;
                if op == CastOp::ZExt {
                    (bound <= mask(narrow)).then(|| self.compare_int(unsigned(predicate), value, bound))
                } else {
                    (sign_extend(bound, narrow) == sign_extend(bound, width))
                        .then(|| self.compare_int(predicate, value, bound))
                }
            }
            Op::Cast { op: CastOp::PtrToInt, value, .. } => {
                let is_whole = self.type_of(lhs) == self.index_type() && self.is_plain_type(self.type_of(value));
                (is_whole && bound == 0 && is_equality(predicate))
                    .then(|| self.compare(predicate, value, Const::NULL.into()))
            }
            Op::Binary { op, flags, lhs: a, rhs: b } if is_equality(predicate) => {
                self.equation(predicate, lhs, (op, flags, a, b), bound)
            }
            Op::Binary { op: BinaryOp::Add, flags, lhs: a, rhs: b }
                if flags.contains(Flags::NSW) && is_signed(predicate) =>
            {
                let moved = sign_extend(bound, width).checked_sub(self.signed(b)?)?;
                (sign_extend(moved as u64, width) == moved && self.has_one_use(lhs))
                    .then(|| self.compare_int(predicate, a, moved as u64))
            }
            Op::Binary { op: BinaryOp::Sub, flags, lhs: a, rhs: b }
                if flags.contains(Flags::NSW) && is_signed(predicate) =>
            {
                (bound == 0 && self.has_one_use(lhs)).then(|| self.compare(predicate, a, b))
            }
            Op::Select { condition, if_true, if_false, .. }
                if self.has_one_use(lhs) && self.int(if_true).or(self.int(if_false)).is_some() =>
            {
                let (if_true, if_false) =
                    (self.compare_int(predicate, if_true, bound), self.compare_int(predicate, if_false, bound));
                Some(self.select(condition, if_true, if_false))
            }
            _ => None,
        }
    }

    /// Solves `whole`, which is `a op b`, against `bound` for equality.
    fn equation(
        &mut self,
        predicate: IntPredicate,
        whole: Value,
        parts: (BinaryOp, Flags, Value, Value),
        bound: u64,
    ) -> Option<Value> {
        use BinaryOp::*;
        let (op, flags, a, b) = parts;
        let is_only = self.has_one_use(whole);
        match (op, self.int(b)) {
            (Add, Some(amount)) if is_only => Some(self.compare_int(predicate, a, bound.wrapping_sub(amount))),
            (Xor, Some(bits)) if is_only => Some(self.compare_int(predicate, a, bound ^ bits)),
            (Sub | Xor, _) if bound == 0 && is_only => Some(self.compare(predicate, a, b)),
            (LShr | AShr | SDiv | UDiv, _) if bound == 0 && flags.contains(Flags::EXACT) => {
                Some(self.compare_int(predicate, a, 0))
            }
            (Shl, _) if bound == 0 && !flags.is_empty() => Some(self.compare_int(predicate, a, 0)),
            (SRem, Some(divisor)) if bound == 0 && divisor.is_power_of_two() && is_only => {
                let low = self.with_int(And, a, divisor - 1);
                Some(self.compare_int(predicate, low, 0))
            }
            (And, Some(bit)) if bit == bound && bit.is_power_of_two() => {
                Some(self.compare_int(crate::analysis::conditions::inverse(predicate), whole, 0))
            }
            _ => None,
        }
    }
}
