//! Integers of more than 64 bits, as 64-bit limbs.

use ir_core::{BinaryOp, IntPredicate, Type};
use x86::Cond;

use super::integer::{condition, is_signed};
use super::{Lower, Operand, Vals};
use crate::lir::{Address, CheckedOp, Inst, IntOp, Test, Ty, Val};

/// Multiplication takes code that grows with the square of the width.
const MAX_MULTIPLIED_BITS: u32 = 16384;

impl Lower<'_> {
    fn word(&self, op: IntOp, a: Val, b: Val) -> Val {
        self.int(op, Ty::I64, a, b)
    }

    /// The limbs of an integer of any width, with the last extended to 64 bits.
    pub(super) fn limbs(&self, a: Operand, bits: u32, signed: bool) -> Vals {
        let mut limbs = self.vals(a);
        if let Some(top) = limbs.last_mut().filter(|_| signed || bits < 64) {
            *top = self.to_word((bits - 1) % 64 + 1, *top, signed);
        }
        limbs
    }

    /// The integer of type `ty` and more than 64 `bits` whose last limb may have stray upper bits.
    fn assemble_limbs(&self, ty: Type, bits: u32, mut limbs: Vals) -> Operand {
        if let Some(top) = limbs.last_mut() {
            *top = self.int_imm(IntOp::And, Ty::I64, *top, (u64::MAX >> (bits.wrapping_neg() % 64)) as i64);
        }
        self.assemble(ty, &limbs)
    }

    /// What follows the last limb.
    fn filling(&self, limbs: &[Val], signed: bool) -> Val {
        limbs.last().filter(|_| signed).map_or(Val::ZERO, |&top| self.int_imm(IntOp::AShr, Ty::I64, top, 63))
    }

    pub(super) fn resize_wide(&self, a: Operand, from: u32, to: Type, bits: u32, signed: bool) -> Operand {
        let signed = signed && from < bits;
        let mut limbs = self.limbs(a, from, signed);
        limbs.resize(bits.div_ceil(64) as usize, self.filling(&limbs, signed));
        if signed || bits < from { self.assemble_limbs(to, bits, limbs) } else { self.assemble(to, &limbs) }
    }

    pub(super) fn checked(&self, op: CheckedOp, ty: Ty, a: Val, b: Val) -> (Val, Val) {
        let (dst, overflowed) = (self.new_result(ty), self.new_result(Ty::I8));
        self.push(Inst::Checked { op, ty, dst, a, b });
        (dst, overflowed)
    }

    /// `a` plus or minus `b`, with the carry as a 64-bit 0 or 1.
    fn with_carry(&self, op: IntOp, a: Val, b: Val) -> (Val, Val) {
        if b == Val::ZERO || (a == Val::ZERO && op == IntOp::Add) {
            return (self.word(IntOp::Or, a, b), Val::ZERO);
        }
        let result = self.word(op, a, b);
        let (less, more) = if op == IntOp::Add { (result, b) } else { (a, b) };
        (result, self.extend(false, Ty::I8, self.compare(Cond::B, Ty::I64, less, more)))
    }

    fn carry_chain(&self, op: IntOp, a: &[Val], b: &[Val]) -> Vals {
        let mut carry = Val::ZERO;
        let limb = |(&a, &b)| {
            let (partial, first) = self.with_carry(op, a, b);
            let (result, second) = self.with_carry(op, partial, carry);
            carry = self.word(IntOp::Or, first, second);
            result
        };
        a.iter().zip(b).map(limb).collect()
    }

    fn product(&self, a: &[Val], b: &[Val]) -> Vals {
        let mut sum = Vals::from_elem(Val::ZERO, a.len());
        for (i, &x) in a.iter().enumerate() {
            let mut carry = Val::ZERO;
            for (limb, &y) in sum[i..].iter_mut().zip(b) {
                let (partial, first) = self.with_carry(IntOp::Add, self.word(IntOp::Mul, x, y), carry);
                let (total, second) = self.with_carry(IntOp::Add, partial, *limb);
                *limb = total;
                carry = self.word(IntOp::Add, self.word(IntOp::UMulHigh, x, y), self.word(IntOp::Add, first, second));
            }
        }
        sum
    }

    /// The 64 bits of `high:low` from bit `count` on, or those that end `count` bits below its top.
    fn funnel(&self, leftwards: bool, high: Val, low: Val, count: Val) -> Val {
        let (near, far, toward, away) =
            if leftwards { (high, low, IntOp::Shl, IntOp::LShr) } else { (low, high, IntOp::LShr, IntOp::Shl) };
        let rest = match self.known(count) {
            Some(0) => return near,
            Some(count) => self.int_imm(away, Ty::I64, far, 64 - count),
            None => self.word(away, self.int_imm(away, Ty::I64, far, 1), self.int_imm(IntOp::Xor, Ty::I64, count, 63)),
        };
        self.word(IntOp::Or, self.word(toward, near, count), rest)
    }

    fn shifted(&self, op: BinaryOp, limbs: &[Val], count: Val) -> Vals {
        let (len, leftwards) = (limbs.len(), op == BinaryOp::Shl);
        let filling = Vals::from_elem(self.filling(limbs, op == BinaryOp::AShr), len);
        let padded = if leftwards { [&filling, limbs].concat() } else { [limbs, &filling].concat() };
        let (words, bits) =
            (self.int_imm(IntOp::LShr, Ty::I64, count, 6), self.int_imm(IntOp::And, Ty::I64, count, 63));
        let last = self.imm(len as i64 - 1);
        // The result is made from one more limb than it has. Too large a count is poison, but must not fault.
        let window: Vals = match self.known(words) {
            Some(words) => {
                let words = (words as usize).min(len - 1);
                Vals::from_slice(&padded[if leftwards { len - 1 - words } else { words }..][..=len])
            }
            None if len == 2 => {
                let is_far = Test { cond: Cond::Ne, ty: Ty::I64, a: words, b: Val::ZERO };
                let (near, far) = if leftwards { (&padded[1..], &padded[..3]) } else { (&padded[..3], &padded[1..]) };
                let pick = |(&near, &far)| if near == far { near } else { self.choose(is_far, Ty::I64, far, near) };
                near.iter().zip(far).map(pick).collect()
            }
            None => {
                let words = self.choose(Test { cond: Cond::B, ty: Ty::I64, a: words, b: last }, Ty::I64, words, last);
                let memory = Address::at(self.scratch(16 * len as u32), 0);
                for (index, &limb) in padded.iter().enumerate() {
                    self.store_part(Ty::I64, limb, self.offset(memory, 8 * index as i64), false);
                }
                let start = self.index(memory, if leftwards { self.word(IntOp::Sub, last, words) } else { words }, 8);
                (0..=len).map(|index| self.load_part(Ty::I64, self.offset(start, 8 * index as i64), false)).collect()
            }
        };
        window.windows(2).map(|pair| self.funnel(leftwards, pair[1], pair[0], bits)).collect()
    }

    /// The `bits` bits of `whole` from `start` on, as an integer of type `ty`.
    pub(super) fn bit_field(&self, whole: Operand, start: u32, ty: Type, bits: u32) -> Operand {
        if whole.len == 1 {
            let field = self.int_imm(IntOp::LShr, Ty::holding(self.width(whole.ty)), whole.val, start.into());
            return Operand::one(ty, self.wrap(bits, field));
        }
        let limb = |index| {
            self.funnel(false, self.part(whole, index + 1), self.part(whole, index), self.imm((start % 64).into()))
        };
        let limbs: Vals = (start / 64..).take(bits.div_ceil(64) as usize).map(limb).collect();
        if bits <= 64 { Operand::one(ty, self.wrap(bits, limbs[0])) } else { self.assemble_limbs(ty, bits, limbs) }
    }

    /// The integers `fields`, each of `bits`, side by side from the lowest, as a `ty`.
    pub(super) fn concatenate(&self, ty: Type, fields: impl Iterator<Item = Operand>, bits: u32) -> Operand {
        let mut limbs = Vals::from_elem(Val::ZERO, self.width(ty).div_ceil(64) as usize);
        for (field, start) in fields.zip((0..).step_by(bits as usize)) {
            let (own, shift) = (self.limbs(field, bits, false), self.imm((start % 64) as i64));
            let at = |index: usize| own.get(index).copied().unwrap_or(Val::ZERO);
            for (index, limb) in limbs[start / 64..=(start + bits as usize - 1) / 64].iter_mut().enumerate() {
                *limb = self.word(IntOp::Or, *limb, self.funnel(true, at(index), at(index.wrapping_sub(1)), shift));
            }
        }
        self.assemble(ty, &limbs)
    }

    pub(super) fn wide_binary(&self, op: BinaryOp, bits: u32, a: Operand, b: Operand) -> Operand {
        let (x, y) = (self.limbs(a, bits, op == BinaryOp::AShr), self.vals(b));
        let bitwise = |op| self.collect(a.ty, x.iter().zip(&y).map(|(&x, &y)| self.word(op, x, y)));
        let limbs = match op {
            BinaryOp::And => return bitwise(IntOp::And),
            BinaryOp::Or => return bitwise(IntOp::Or),
            BinaryOp::Xor => return bitwise(IntOp::Xor),
            BinaryOp::Add => self.carry_chain(IntOp::Add, &x, &y),
            BinaryOp::Sub => self.carry_chain(IntOp::Sub, &x, &y),
            BinaryOp::Mul if bits > MAX_MULTIPLIED_BITS => {
                return self.refuse(a.ty, format_args!("multiplying integers of more than {MAX_MULTIPLIED_BITS} bits"));
            }
            BinaryOp::Mul => self.product(&x, &y),
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => self.shifted(op, &x, y[0]),
            _ => return self.wide_division(op, bits, a, b),
        };
        self.assemble_limbs(a.ty, bits, limbs)
    }

    fn wide_division(&self, op: BinaryOp, bits: u32, a: Operand, b: Operand) -> Operand {
        let (signed, is_quotient) =
            (matches!(op, BinaryOp::SDiv | BinaryOp::SRem), matches!(op, BinaryOp::UDiv | BinaryOp::SDiv));
        if bits <= 128 {
            let name =
                [["__umodti3", "__udivti3"], ["__modti3", "__divti3"]][usize::from(signed)][usize::from(is_quotient)];
            let result =
                self.library_call(name, Type::I128, &[a, b].map(|operand| self.with_width(operand, 128, signed)));
            return self.with_width(result, bits, false);
        }
        let negate_if = |condition, value: Operand| self.select(condition, self.sub(self.zero(value.ty), value), value);
        if signed {
            let (a_negative, b_negative) = (self.is_negative(a), self.is_negative(b));
            let unsigned = if is_quotient { BinaryOp::UDiv } else { BinaryOp::URem };
            let magnitude = self.wide_division(unsigned, bits, negate_if(a_negative, a), negate_if(b_negative, b));
            return negate_if(if is_quotient { self.xor(a_negative, b_negative) } else { a_negative }, magnitude);
        }
        // Long division, a bit at a time: the dividend leaves the top of `quotient` as the result enters its bottom.
        let first = [a, self.zero(a.ty), self.number(Type::I32, bits.into())];
        let [quotient, remainder, _] = self.repeat(first, |[quotient, remainder, left]| {
            let shift_in =
                |value, bit| self.or(self.binary_imm(BinaryOp::Shl, value, 1), self.with_width(bit, bits, false));
            let doubled = shift_in(remainder, self.is_negative(quotient));
            let fits = self.or(self.is_negative(remainder), self.icmp(IntPredicate::Uge, doubled, b));
            let next = [
                shift_in(quotient, fits),
                self.select(fits, self.sub(doubled, b), doubled),
                self.binary_imm(BinaryOp::Sub, left, 1),
            ];
            (next, self.icmp_imm(IntPredicate::Ne, next[2], 0))
        });
        if is_quotient { quotient } else { remainder }
    }

    pub(super) fn wide_compare(&self, predicate: IntPredicate, bits: u32, a: Operand, b: Operand) -> Val {
        let (cond, signed) = (condition(predicate), is_signed(predicate));
        let (x, y) = (self.limbs(a, bits, signed), self.limbs(b, bits, signed));
        let pairs = x.iter().copied().zip(y.iter().copied());
        if matches!(cond, Cond::E | Cond::Ne) {
            let difference =
                pairs.fold(Val::ZERO, |all, (x, y)| self.word(IntOp::Or, all, self.word(IntOp::Xor, x, y)));
            return self.compare(cond, Ty::I64, difference, Val::ZERO);
        }
        let unsigned = match cond {
            Cond::G => Cond::A,
            Cond::Ge => Cond::Ae,
            Cond::L => Cond::B,
            Cond::Le => Cond::Be,
            cond => cond,
        };
        pairs.enumerate().fold(Val::ZERO, |lower, (index, (a, b))| {
            let here = self.compare(if index + 1 == x.len() { cond } else { unsigned }, Ty::I64, a, b);
            if index == 0 { here } else { self.choose(Test { cond: Cond::E, ty: Ty::I64, a, b }, Ty::I8, lower, here) }
        })
    }
}
