//! Integers of up to 64 bits, changes of width, and shorthands for expansions.

use ir_core::{BinaryOp, CastOp, IntPredicate, Type};
use x86::Cond;

use super::{Lower, Operand};
use crate::lir::{IntOp, Ty, Val};

pub(super) fn is_signed(predicate: IntPredicate) -> bool {
    predicate >= IntPredicate::Sgt
}

pub(super) fn condition(predicate: IntPredicate) -> Cond {
    use Cond::*;
    [E, Ne, A, Ae, B, Be, G, Ge, L, Le][predicate as usize - IntPredicate::Eq as usize]
}

macro_rules! shorthands {
    ($($name:ident $op:ident)*) => {$(
        pub(super) fn $name(&self, a: Operand, b: Operand) -> Operand {
            self.binary(BinaryOp::$op, a, b)
        }
    )*};
}

impl Lower<'_> {
    shorthands!(add Add sub Sub mul Mul and And or Or xor Xor shl Shl lshr LShr);

    /// `a` with the constant `b`.
    pub(super) fn binary_imm(&self, op: BinaryOp, a: Operand, b: i64) -> Operand {
        self.binary(op, a, self.number(a.ty, b))
    }

    pub(super) fn icmp_imm(&self, predicate: IntPredicate, a: Operand, b: i64) -> Operand {
        self.icmp(predicate, a, self.number(a.ty, b))
    }

    pub(super) fn not(&self, a: Operand) -> Operand {
        self.binary_imm(BinaryOp::Xor, a, -1)
    }

    pub(super) fn is_negative(&self, a: Operand) -> Operand {
        self.icmp_imm(IntPredicate::Slt, a, 0)
    }

    /// Whichever of `a` and `b` comes first under `predicate`.
    pub(super) fn extreme(&self, predicate: IntPredicate, a: Operand, b: Operand) -> Operand {
        self.lane_extreme(predicate, a, b).unwrap_or_else(|| self.select(self.icmp(predicate, a, b), a, b))
    }

    /// `a` with lanes of `bits`, truncated or extended.
    pub(super) fn with_width(&self, a: Operand, bits: u32, signed: bool) -> Operand {
        self.cast(if signed { CastOp::SExt } else { CastOp::ZExt }, a, self.ints_like(bits, a.ty))
    }

    /// The least signed value of `ty`.
    pub(super) fn sign_bit(&self, ty: Type) -> Operand {
        let element = self.module.types.scalar(ty);
        self.splat_if_vector(
            ty,
            self.binary_imm(BinaryOp::Shl, self.number(element, 1), i64::from(self.width(element)) - 1),
        )
    }

    /// Clears the bits of `val` between `bits` and the width of the type that holds them.
    #[inline]
    pub(super) fn wrap(&self, bits: u32, val: Val) -> Val {
        let ty = Ty::holding(bits);
        if bits == ty.bits() { val } else { self.int_imm(IntOp::And, ty, val, (u64::MAX >> (64 - bits)) as i64) }
    }

    /// Copies the sign of `val` into those bits instead.
    #[inline]
    fn spread_sign(&self, bits: u32, val: Val) -> Val {
        let ty = Ty::holding(bits);
        match i64::from(ty.bits() - bits) {
            0 => val,
            spare => self.int_imm(IntOp::AShr, ty, self.int_imm(IntOp::Shl, ty, val, spare), spare),
        }
    }

    /// An integer of `bits` as one of 64.
    #[inline]
    pub(super) fn to_word(&self, bits: u32, val: Val, signed: bool) -> Val {
        self.extend(signed, Ty::holding(bits), if signed { self.spread_sign(bits, val) } else { val })
    }

    /// Truncates or extends the integer `a` of `from` bits to the type `to` of `bits`.
    #[inline]
    pub(super) fn resize(&self, a: Operand, from: u32, to: Type, bits: u32, signed: bool) -> Operand {
        if from == bits {
            a.as_type(to)
        } else if bits > 64 {
            self.resize_wide(a, from, to, bits, signed)
        } else if bits < from {
            Operand::one(to, self.wrap(bits, self.part(a, 0)))
        } else if signed {
            Operand::one(to, self.wrap(bits, self.to_word(from, a.val, true)))
        } else if Ty::holding(from) == Ty::holding(bits) {
            a.as_type(to)
        } else {
            Operand::one(to, self.to_word(from, a.val, false))
        }
    }

    #[inline]
    pub(super) fn small_binary(&self, op: BinaryOp, bits: u32, a: Val, b: Val) -> Val {
        let ty = Ty::holding(bits);
        let divide = |op, signed| {
            let widen = |val| if bits == 32 { val } else { self.to_word(bits, val, signed) };
            self.int(op, ty.max(Ty::I32), widen(a), widen(b))
        };
        let result = match op {
            BinaryOp::And => return self.int(IntOp::And, ty, a, b),
            BinaryOp::Or => return self.int(IntOp::Or, ty, a, b),
            BinaryOp::Xor => return self.int(IntOp::Xor, ty, a, b),
            BinaryOp::LShr => return self.int(IntOp::LShr, ty, a, b),
            BinaryOp::UDiv => return divide(IntOp::UDiv, false),
            BinaryOp::URem => return divide(IntOp::URem, false),
            BinaryOp::Add => self.int(IntOp::Add, ty, a, b),
            BinaryOp::Sub => self.int(IntOp::Sub, ty, a, b),
            BinaryOp::Mul => self.int(IntOp::Mul, ty, a, b),
            BinaryOp::Shl => self.int(IntOp::Shl, ty, a, b),
            BinaryOp::AShr => self.int(IntOp::AShr, ty, self.spread_sign(bits, a), b),
            BinaryOp::SDiv => divide(IntOp::SDiv, true),
            BinaryOp::SRem => divide(IntOp::SRem, true),
            _ => unreachable!("not an operation on integers"),
        };
        self.wrap(bits, result)
    }

    /// `a / b` as a shift, if that is known to leave no remainder and `b` is a positive power of two.
    pub(super) fn exact_quotient(&self, a: Operand, b: Operand) -> Option<Operand> {
        let bits = self.module.types.int_bits(b.ty)?;
        let shift = self.known_unsigned(b).filter(|divisor| divisor.is_power_of_two())?.ilog2();
        (shift + 1 < bits).then(|| self.binary_imm(BinaryOp::AShr, a, shift.into()))
    }

    #[inline]
    pub(super) fn small_compare(&self, predicate: IntPredicate, bits: u32, a: Val, b: Val) -> Val {
        let prepare = |val| if is_signed(predicate) { self.spread_sign(bits, val) } else { val };
        self.compare(condition(predicate), Ty::holding(bits), prepare(a), prepare(b))
    }
}
