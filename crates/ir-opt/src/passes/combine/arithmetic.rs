//! Rules for sums, products and quotients.

use super::Combiner;
use crate::function::mask;
use ir_core::BinaryOp::{self, *};
use ir_core::{CastOp, Constant, Flags, Type, Value, sign_extend};

impl Combiner<'_, '_> {
    pub(super) fn binary_operator(&mut self, op: BinaryOp, flags: Flags, lhs: Value, rhs: Value) -> Option<Value> {
        if matches!(op, Add | Mul | And | Or | Xor | FAdd | FMul)
            && lhs.as_const().is_some()
            && rhs.as_const().is_none()
        {
            self.with_operand(0, rhs);
            return self.with_operand(1, lhs);
        } else if self.is_poison(lhs) || self.is_poison(rhs) {
            return Some(self.poison(self.ty));
        } else if op.is_float() {
            return self.float_operator(op, flags, lhs, rhs);
        } else if rhs.as_const().is_some_and(|rhs| self.module.is_zero(rhs)) {
            return match op {
                Mul | And => Some(rhs),
                UDiv | SDiv | URem | SRem => Some(self.poison(self.ty)),
                _ => Some(lhs),
            };
        }
        let width = self.bits(self.ty)?;
        // Any value may be chosen for `undef`.
        if let Some(index) = [lhs, rhs].iter().position(|&operand| self.is_undefined(operand)) {
            return self.with_operand(index, self.own(0));
        }
        let result = match op {
            // A constant stays on the left if the right is one too, such as an address.
            Add | Or | Xor if self.int(lhs) == Some(0) => Some(rhs),
            _ if self.int(lhs) == Some(0) && op != Sub => Some(lhs),
            Add | Sub if width == 1 => Some(self.binary(Xor, lhs, rhs)),
            Add => self.sum(flags, lhs, rhs, width),
            Sub => self.difference(flags, lhs, rhs, width),
            Mul => self.product(flags, lhs, rhs, width),
            UDiv | SDiv | URem | SRem => self.quotient(op, flags, lhs, rhs, width),
            Shl | LShr | AShr => self.shift(op, flags, lhs, rhs, width),
            _ => self.logic(op, lhs, rhs, width),
        };
        result.or_else(|| self.over_choice())
    }

    fn sum(&mut self, flags: Flags, lhs: Value, rhs: Value, width: u32) -> Option<Value> {
        if let Some(outer) = self.int(rhs) {
            if let Some((value, inner, inner_flags)) = self.as_binary_with_int(lhs, Add) {
                let total = inner.wrapping_add(outer) & mask(width);
                let exact = i128::from(sign_extend(inner, width)) + i128::from(sign_extend(outer, width));
                let mut flags = flags & inner_flags;
                flags.set(Flags::NSW, flags.contains(Flags::NSW) && exact == sign_extend(total, width).into());
                return Some(self.flagged(Add, flags, value, self.own(total)));
            } else if let Some(value) = self.as_not(lhs) {
                return Some(self.binary(Sub, self.own(outer.wrapping_sub(1)), value));
            }
            let (from, value, _) = self.as_binary(lhs, Sub)?;
            return Some(self.binary(Sub, self.own(self.int(from)?.wrapping_add(outer)), value));
        } else if lhs == rhs {
            return Some(self.flagged(Shl, flags, lhs, self.own(1)));
        }
        for (a, b) in [(lhs, rhs), (rhs, lhs)] {
            if let Some(negated) = self.as_negation(b) {
                return Some(self.binary(Sub, a, negated));
            } else if let Some((whole, _, _)) = self.as_binary(a, Sub).filter(|&(_, part, _)| part == b) {
                return Some(whole);
            }
        }
        None
    }

    fn difference(&mut self, flags: Flags, lhs: Value, rhs: Value, width: u32) -> Option<Value> {
        if lhs == rhs {
            return Some(self.own(0));
        } else if let Some(amount) = self.int(rhs) {
            let flags = if amount == 1 << (width - 1) { Flags::empty() } else { flags & Flags::NSW };
            return Some(self.flagged(Add, flags, lhs, self.own(amount.wrapping_neg())));
        } else if let Some(negated) = self.as_negation(rhs) {
            return Some(self.binary(Add, lhs, negated));
        }
        let other = |sum: Value, term: Value| {
            self.as_binary(sum, Add).and_then(|(a, b, _)| if a == term { Some(b) } else { (b == term).then_some(a) })
        };
        if let Some(rest) = other(lhs, rhs) {
            return Some(rest);
        } else if let Some(rest) = other(rhs, lhs) {
            return Some(self.binary(Sub, self.own(0), rest));
        } else if let Some((_, part, _)) = self.as_binary(rhs, Sub).filter(|&(whole, ..)| whole == lhs) {
            return Some(part);
        } else if let Some((from, (value, amount, _))) = self.int(lhs).zip(self.as_binary_with_int(rhs, Add)) {
            return Some(self.binary(Sub, self.own(from.wrapping_sub(amount)), value));
        }
        self.pointer_difference(self.as_cast(lhs, CastOp::PtrToInt)?, self.as_cast(rhs, CastOp::PtrToInt)?)
    }

    fn pointer_difference(&mut self, end: Value, start: Value) -> Option<Value> {
        let (to, from) = (self.address(end), self.address(start));
        if self.ty != self.index_type() || !self.is_plain_type(self.type_of(end)) {
            return None;
        } else if to.base == from.base {
            return Some(self.own((to.offset - from.offset) as u64));
        }
        let (_, step, flags) = self.as_step(end).filter(|(base, step, _)| *base == start && step.offset == 0)?;
        let &[(index, element)] = &step.indices[..] else { return None };
        let stride = self.stride(element).filter(|_| self.type_of(index) == self.ty)?;
        let flags = if flags.contains(Flags::NUSW) { Flags::NSW } else { Flags::empty() };
        Some(self.flagged(Mul, flags, index, self.own(stride)))
    }

    fn product(&mut self, flags: Flags, lhs: Value, rhs: Value, width: u32) -> Option<Value> {
        let factor = self.int(rhs)?;
        if factor.is_power_of_two() {
            let count = factor.trailing_zeros();
            let flags = if count == width - 1 { flags - Flags::NSW } else { flags };
            return Some(self.flagged(Shl, flags, lhs, self.own(count.into())));
        } else if factor == mask(width) {
            return Some(self.flagged(Sub, flags & Flags::NSW, self.own(0), lhs));
        } else if let Some((value, by, _)) =
            self.as_binary_with_int(lhs, SDiv).filter(|own| own.2.contains(Flags::EXACT))
        {
            return (by == factor).then_some(value);
        }
        let (value, inner, _) = self.as_binary_with_int(lhs, Mul)?;
        Some(self.with_int(Mul, value, inner.wrapping_mul(factor)))
    }

    fn quotient(&mut self, op: BinaryOp, flags: Flags, lhs: Value, rhs: Value, width: u32) -> Option<Value> {
        let (is_division, is_signed) = (matches!(op, UDiv | SDiv), matches!(op, SDiv | SRem));
        if self.int(rhs) == Some(1) {
            return Some(if is_division { lhs } else { self.own(0) });
        } else if is_signed && self.is_non_negative(rhs) && self.is_non_negative(lhs) {
            return Some(self.flagged(if is_division { UDiv } else { URem }, flags, lhs, rhs));
        } else if !is_signed
            && let Some((a, b)) = self.as_cast(lhs, CastOp::ZExt).zip(self.as_cast(rhs, CastOp::ZExt))
            && (self.type_of(a), self.type_of(b)) == (Type::I32, Type::I32)
        {
            let narrow = self.flagged(op, flags, a, b);
            return Some(self.cast(CastOp::ZExt, narrow, self.ty));
        }
        let divisor = self.int(rhs)?;
        let no_wrap = if is_signed { Flags::NSW } else { Flags::NUW };
        if let Some((value, ..)) = self.as_binary(lhs, Mul).filter(|own| own.1 == rhs && own.2.contains(no_wrap)) {
            return Some(if is_division { value } else { self.own(0) });
        }
        let count = Some(divisor.trailing_zeros()).filter(|_| divisor.is_power_of_two())?;
        match op {
            UDiv => Some(self.flagged(LShr, flags, lhs, self.own(count.into()))),
            URem => Some(self.with_int(And, lhs, divisor - 1)),
            SDiv if count < width - 1
                && (flags.contains(Flags::EXACT) || self.known(lhs, width).possible() & (divisor - 1) == 0) =>
            {
                Some(self.flagged(AShr, Flags::EXACT, lhs, self.own(count.into())))
            }
            _ => None,
        }
    }

    fn float_operator(&mut self, op: BinaryOp, flags: Flags, lhs: Value, rhs: Value) -> Option<Value> {
        let number = match self.module.constant(rhs.as_const()?) {
            Constant::Float { ty: Type::DOUBLE, bits } => f64::from_bits(bits as u64),
            Constant::Float { ty: Type::FLOAT, bits } => f32::from_bits(bits as u32).into(),
            _ => return None,
        };
        let is_power_of_two = number.to_bits() << 12 == 0 && (1e-30..1e30).contains(&number.abs());
        match op {
            FMul | FDiv if number == 1.0 => Some(lhs),
            FAdd | FSub
                if number == 0.0 && (number.is_sign_negative() == (op == FAdd) || flags.contains(Flags::NSZ)) =>
            {
                Some(lhs)
            }
            FDiv if is_power_of_two => {
                let bits = if self.ty == Type::FLOAT {
                    (number.recip() as f32).to_bits().into()
                } else {
                    number.recip().to_bits()
                };
                Some(self.flagged(FMul, flags, lhs, self.module.const_float(self.ty, bits.into()).into()))
            }
            _ => None,
        }
    }
}
