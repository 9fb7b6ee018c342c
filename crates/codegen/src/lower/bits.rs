//! Intrinsics on integers of any width, and on vectors of them.

use ir_core::IntPredicate::{Eq, Ne, Sgt, Slt, Ugt, Ult};
use ir_core::{BinaryOp, Type};
use x86::{Cond, table};

use super::{Lower, Operand};
use crate::Features;
use crate::lir::{BitOp, CheckedOp, Inst, IntOp, Test, Ty, Val};

impl Lower<'_> {
    pub(super) fn integer_intrinsic(&self, name: &str, ty: Type, args: &[Operand]) -> Option<Operand> {
        let each = |apply: &dyn Fn(Operand) -> Operand| self.map_lanes(ty, &args[..1], |lane| apply(lane[0]));
        let checked = |op| {
            let (result, overflowed) = self.with_overflow(op, args[0], args[1]);
            self.aggregate(ty, &[result, overflowed])
        };
        let order = |greater, less| {
            let is = |predicate| self.with_width(self.icmp(predicate, args[0], args[1]), self.lane_width(ty), false);
            self.sub(is(greater), is(less))
        };
        Some(match name {
            "sadd.with.overflow" => checked(CheckedOp::SAdd),
            "uadd.with.overflow" => checked(CheckedOp::UAdd),
            "ssub.with.overflow" => checked(CheckedOp::SSub),
            "usub.with.overflow" => checked(CheckedOp::USub),
            "smul.with.overflow" => checked(CheckedOp::SMul),
            "umul.with.overflow" => checked(CheckedOp::UMul),
            "smax" => self.extreme(Sgt, args[0], args[1]),
            "smin" => self.extreme(Slt, args[0], args[1]),
            "umax" => self.extreme(Ugt, args[0], args[1]),
            "umin" => self.extreme(Ult, args[0], args[1]),
            "abs" => self.abs(args[0]),
            "scmp" => order(Sgt, Slt),
            "ucmp" => order(Ugt, Ult),
            "ctlz" | "cttz" | "ctpop" if let Some(counts) = self.lane_count(name, args[0]) => counts,
            "bswap" if let Some(swapped) = self.lane_byte_swap(args[0]) => swapped,
            "ctlz" => each(&|a| self.leading_zeros(a)),
            "cttz" => each(&|a| self.trailing_zeros(a)),
            "ctpop" => each(&|a| self.population(a)),
            "bswap" => each(&|a| self.reverse(a, false)),
            "bitreverse" => each(&|a| self.reverse(a, true)),
            "fshl" | "fshr" => self.funnel_shift(name == "fshl", args[0], args[1], args[2]),
            "sadd.sat" => self.saturating(CheckedOp::SAdd, args[0], args[1]),
            "uadd.sat" => self.saturating(CheckedOp::UAdd, args[0], args[1]),
            "ssub.sat" => self.saturating(CheckedOp::SSub, args[0], args[1]),
            "usub.sat" => self.saturating(CheckedOp::USub, args[0], args[1]),
            "sshl.sat" | "ushl.sat" => {
                let (shifted, signed) = (self.shl(args[0], args[1]), name == "sshl.sat");
                let back = self.binary(if signed { BinaryOp::AShr } else { BinaryOp::LShr }, shifted, args[1]);
                self.select(
                    self.icmp(Eq, back, args[0]),
                    shifted,
                    if signed { self.signed_limit(args[0]) } else { self.number(ty, -1) },
                )
            }
            "smul.fix" | "umul.fix" | "sdiv.fix" | "udiv.fix" | "smul.fix.sat" | "umul.fix.sat" | "sdiv.fix.sat"
            | "udiv.fix.sat" => self.fixed_point(name, args[0], args[1], self.known(args[2].val)?),
            "clmul" => (0..self.lane_width(ty)).fold(self.zero(ty), |sum, bit| {
                let only = self.binary_imm(BinaryOp::Shl, self.number(ty, 1), bit.into());
                self.xor(sum, self.mul(args[0], self.and(args[1], only)))
            }),
            _ => return None,
        })
    }

    pub(super) fn abs(&self, a: Operand) -> Operand {
        self.lane_abs(a).unwrap_or_else(|| self.select(self.is_negative(a), self.sub(self.zero(a.ty), a), a))
    }

    pub(super) fn with_overflow(&self, op: CheckedOp, a: Operand, b: Operand) -> (Operand, Operand) {
        let is_product = matches!(op, CheckedOp::SMul | CheckedOp::UMul);
        if let Some(part) = Self::plain_part(a.ty).filter(|&part| part != Ty::I8 || !is_product) {
            let (result, overflowed) = self.checked(op, part, a.val, b.val);
            return (Operand::one(a.ty, result), Operand::one(Type::I1, overflowed));
        }
        if is_product {
            let (bits, signed) = (self.lane_width(a.ty), op == CheckedOp::SMul);
            let widen = |x| self.with_width(x, 2 * bits, signed);
            let exact = self.mul(widen(a), widen(b));
            let result = self.with_width(exact, bits, false);
            return (result, self.icmp(Ne, widen(result), exact));
        }
        let result = if matches!(op, CheckedOp::SAdd | CheckedOp::UAdd) { self.add(a, b) } else { self.sub(a, b) };
        let overflowed = match op {
            CheckedOp::UAdd => self.icmp(Ult, result, a),
            CheckedOp::USub => self.icmp(Ult, a, b),
            CheckedOp::SAdd => self.is_negative(self.and(self.xor(result, a), self.xor(result, b))),
            _ => self.is_negative(self.and(self.xor(result, a), self.xor(a, b))),
        };
        (result, overflowed)
    }

    /// The least signed value where `like` is negative, and the greatest elsewhere.
    fn signed_limit(&self, like: Operand) -> Operand {
        let least = self.sign_bit(like.ty);
        self.select(self.is_negative(like), least, self.not(least))
    }

    fn saturating(&self, op: CheckedOp, a: Operand, b: Operand) -> Operand {
        if let Some(result) = self.lane_saturating(op, a, b) {
            return result;
        }
        let (result, overflowed) = self.with_overflow(op, a, b);
        let limit = match op {
            CheckedOp::UAdd => self.number(a.ty, -1),
            CheckedOp::USub => self.zero(a.ty),
            _ => self.signed_limit(a),
        };
        self.select(overflowed, limit, result)
    }

    /// Rounds towards negative infinity.
    fn fixed_point(&self, name: &str, a: Operand, b: Operand, scale: i64) -> Operand {
        let (bits, signed) = (self.lane_width(a.ty), name.starts_with('s'));
        let widen = |x| self.with_width(x, 2 * bits + 1, signed);
        let (x, y) = (widen(a), widen(b));
        let exact = if name.contains("mul") {
            self.binary_imm(BinaryOp::AShr, self.mul(x, y), scale)
        } else {
            let x = self.binary_imm(BinaryOp::Shl, x, scale);
            let quotient = self.binary(BinaryOp::SDiv, x, y);
            let was_rounded_up = self.and(self.icmp(Ne, self.mul(quotient, y), x), self.is_negative(self.xor(x, y)));
            self.add(quotient, self.with_width(was_rounded_up, 2 * bits + 1, true))
        };
        let least = if signed { self.sign_bit(a.ty) } else { self.zero(a.ty) };
        let clamped = || self.extreme(Sgt, self.extreme(Slt, exact, widen(self.not(least))), widen(least));
        self.with_width(if name.ends_with(".sat") { clamped() } else { exact }, bits, false)
    }

    fn funnel_shift(&self, leftwards: bool, high: Operand, low: Operand, count: Operand) -> Operand {
        let bits = i64::from(self.lane_width(high.ty));
        if let Some(ty) = Self::plain_part(high.ty).filter(|_| high == low) {
            let op = if leftwards { IntOp::RotateLeft } else { IntOp::RotateRight };
            return Operand::one(high.ty, self.int(op, ty, high.val, count.val));
        } else if bits == 1 {
            return if leftwards { high } else { low };
        }
        if let Some(count @ 1..) = self.known_count(count).map(|count| (count % bits as u64) as i64) {
            let up = if leftwards { count } else { bits - count };
            return self.or(self.binary_imm(BinaryOp::Shl, high, up), self.binary_imm(BinaryOp::LShr, low, bits - up));
        }
        let count = match (bits as u64).is_power_of_two() {
            true => self.binary_imm(BinaryOp::And, count, bits - 1),
            false => self.binary_imm(BinaryOp::URem, count, bits),
        };
        let rest = self.sub(self.number(count.ty, bits - 1), count);
        if leftwards {
            self.or(self.shl(high, count), self.lshr(self.binary_imm(BinaryOp::LShr, low, 1), rest))
        } else {
            self.or(self.lshr(low, count), self.shl(self.binary_imm(BinaryOp::Shl, high, 1), rest))
        }
    }

    fn known_count(&self, count: Operand) -> Option<u64> {
        if self.vector_of(count.ty).is_some() { self.known_splat(count) } else { self.known_unsigned(count) }
    }

    fn bit_op(&self, op: BitOp, a: Val) -> Val {
        self.emit(Ty::I64, |dst| Inst::Bits { op, ty: Ty::I64, dst, a })
    }

    /// Counts zeros from the last of `limbs` towards the first.
    fn count_zeros(&self, op: BitOp, limbs: impl Iterator<Item = Val>) -> Operand {
        let count = limbs.fold(None, |further, limb| {
            let here = self.bit_op(op, limb);
            let is_zero = Test { cond: Cond::E, ty: Ty::I64, a: limb, b: Val::ZERO };
            Some(further.map_or(here, |further| {
                self.choose(is_zero, Ty::I64, self.int_imm(IntOp::Add, Ty::I64, further, 64), here)
            }))
        });
        Operand::one(Type::I64, count.unwrap_or(Val::ZERO))
    }

    pub(super) fn leading_zeros(&self, a: Operand) -> Operand {
        let bits = self.width(a.ty);
        let count = self.count_zeros(BitOp::LeadingZeros, self.limbs(a, bits, false).into_iter());
        self.with_width(self.binary_imm(BinaryOp::Sub, count, (bits.wrapping_neg() % 64).into()), bits, false)
    }

    pub(super) fn trailing_zeros(&self, a: Operand) -> Operand {
        let bits = self.width(a.ty);
        let mut limbs = self.limbs(a, bits, false);
        if let Some(top) = limbs.last_mut().filter(|_| !bits.is_multiple_of(64)) {
            *top = self.int_imm(IntOp::Or, Ty::I64, *top, 1 << (bits % 64));
        }
        self.with_width(self.count_zeros(BitOp::TrailingZeros, limbs.into_iter().rev()), bits, false)
    }

    fn population(&self, a: Operand) -> Operand {
        let bits = self.width(a.ty);
        let count = |limb: Val| {
            if self.features.contains(Features::POPCNT) {
                return Operand::one(
                    Type::I64,
                    self.machine(Ty::I64, table::POPCNT, x86::Size::Q, [Val::NONE, limb, Val::NONE], 0),
                );
            }
            let sum_neighbours = |x, (width, mask)| {
                let masked = |x| self.binary_imm(BinaryOp::And, x, mask);
                self.add(masked(x), masked(self.binary_imm(BinaryOp::LShr, x, width)))
            };
            let per_byte = NEIGHBOURS.into_iter().fold(Operand::one(Type::I64, limb), sum_neighbours);
            self.binary_imm(BinaryOp::LShr, self.binary_imm(BinaryOp::Mul, per_byte, 0x0101_0101_0101_0101), 56)
        };
        let total = self
            .limbs(a, bits, false)
            .into_iter()
            .map(count)
            .fold(self.zero(Type::I64), |sum, count| self.add(sum, count));
        self.with_width(total, bits, false)
    }

    /// Reverses the bytes of `a`, and if `bits_too` the bits within each.
    fn reverse(&self, a: Operand, bits_too: bool) -> Operand {
        let bits = self.width(a.ty);
        let swap_neighbours = |x, &(width, mask): &(i64, i64)| {
            let low = self.binary_imm(BinaryOp::Shl, self.binary_imm(BinaryOp::And, x, mask), width);
            self.or(low, self.binary_imm(BinaryOp::And, self.binary_imm(BinaryOp::LShr, x, width), mask))
        };
        let reverse = |limb| {
            let swapped = Operand::one(Type::I64, self.bit_op(BitOp::ByteSwap, limb));
            NEIGHBOURS.iter().filter(|_| bits_too).fold(swapped, swap_neighbours).val
        };
        let padded =
            self.collect(self.int_type(bits.next_multiple_of(64)), self.vals(a).into_iter().rev().map(reverse));
        self.bit_field(padded, bits.wrapping_neg() % 64, a.ty, bits)
    }
}

/// Groups of 1, 2 and 4 bits, each with the mask of every other group.
const NEIGHBOURS: [(i64, i64); 3] =
    [(1, 0x5555_5555_5555_5555), (2, 0x3333_3333_3333_3333), (4, 0x0f0f_0f0f_0f0f_0f0f)];
