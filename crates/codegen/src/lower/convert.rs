//! Conversions to, from and between floating-point types, and `bitcast`.

use ir_core::{BinaryOp, CastOp, FloatKind, FloatPredicate, IntPredicate, Type};

use super::float::is_short;
use super::shape::{Shape, VectorForm, float_part};
use super::{Lower, Operand};
use crate::lir::{Address, Inst, Ty, Val};

/// The letters by which the compiler's runtime library names a format.
fn mode(kind: FloatKind) -> &'static str {
    ["hf", "bf", "sf", "df", "xf", "tf", "tf"][kind as usize]
}

const TWO_TO_THE_63: f64 = (1u64 << 63) as f64;

/// The kind of register that a value's parts are in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Storage {
    Integer,
    Vector,
    X87,
}

impl Lower<'_> {
    fn convert(&self, from: Ty, to: Ty, a: Val) -> Val {
        self.emit(to, |dst| Inst::Convert { from, to, dst, a })
    }

    fn storage(&self, ty: Type) -> Storage {
        match self.shape(ty) {
            Shape::Float(FloatKind::X86Fp80) => Storage::X87,
            Shape::Float(kind) if !is_short(kind) => Storage::Vector,
            Shape::Vector(vector) if vector.form == VectorForm::Chunks => Storage::Vector,
            _ => Storage::Integer,
        }
    }

    pub(super) fn bitcast(&self, a: Operand, to: Type) -> Operand {
        let bits = self.width(to);
        match (self.storage(a.ty), self.storage(to)) {
            _ if self.has_failed.get() => self.zero(to),
            (from, into) if from == into => a.as_type(to),
            (Storage::Integer, Storage::Vector) if bits <= 64 => {
                Operand::one(to, self.reinterpret(if bits <= 32 { Ty::F32 } else { Ty::F64 }, a.val))
            }
            (Storage::Vector, Storage::Integer) if bits <= 64 => {
                Operand::one(to, self.wrap(bits, self.reinterpret(Ty::holding(bits).max(Ty::I32), a.val)))
            }
            _ => {
                let memory = Address::at(self.scratch(bits.div_ceil(8)), 0);
                self.store(a, memory, false);
                self.load(to, memory, false)
            }
        }
    }

    pub(super) fn float_to_float(&self, a: Operand, from: FloatKind, to: FloatKind) -> Operand {
        match (from, to) {
            _ if from == to => a,
            (FloatKind::BFloat, FloatKind::Float) => self
                .bitcast(self.binary_imm(BinaryOp::Shl, self.with_width(self.bits_of(a), 32, false), 16), Type::FLOAT),
            (FloatKind::Half | FloatKind::BFloat, _) if to != FloatKind::Float => {
                self.with_format(self.with_format(a, Type::FLOAT), to.ty())
            }
            (FloatKind::Float, FloatKind::BFloat) => {
                let bits = self.bits_of(a);
                let high = self.binary_imm(BinaryOp::LShr, bits, 16);
                let to_even = self.binary_imm(BinaryOp::Add, self.binary_imm(BinaryOp::And, high, 1), 0x7fff);
                let rounded = self.binary_imm(BinaryOp::LShr, self.add(bits, to_even), 16);
                self.select(self.is_nan(a), self.binary_imm(BinaryOp::Or, high, 0x40), rounded).as_type(Type::BFLOAT)
            }
            (_, FloatKind::BFloat) => self.with_format(self.round_to_odd_float(a), Type::BFLOAT),
            (FloatKind::Half | FloatKind::Fp128, _) | (_, FloatKind::Half | FloatKind::Fp128) => {
                let verb = if from.bits() < to.bits() { "extend" } else { "trunc" };
                self.library_call(&format!("__{verb}{}{}2", mode(from), mode(to)), to.ty(), &[a])
            }
            _ => Operand::one(to.ty(), self.convert(float_part(from), float_part(to), a.val)),
        }
    }

    /// Narrows to `float` with an inexact result made odd, so that rounding it again gives the right answer.
    fn round_to_odd_float(&self, a: Operand) -> Operand {
        let narrow = self.with_format(a, Type::FLOAT);
        let (bits, wanted, got) = (self.bits_of(narrow), self.fabs(a), self.fabs(self.with_format(narrow, a.ty)));
        let overshot = self.with_width(self.fcmp(FloatPredicate::Ogt, got, wanted), 32, false);
        let inexact = self.with_width(self.fcmp(FloatPredicate::One, got, wanted), 32, false);
        self.bitcast(self.or(self.sub(bits, overshot), inexact), Type::FLOAT)
    }

    pub(super) fn int_to_float(&self, a: Operand, bits: u32, kind: FloatKind, signed: bool) -> Operand {
        let (to, part) = (kind.ty(), float_part(kind));
        if is_short(kind) {
            // The detour must be exact, or overflow exactly when the result does.
            let exact = match bits {
                _ if kind == FloatKind::Half => FloatKind::Float,
                ..=53 => FloatKind::Double,
                _ => FloatKind::Fp128,
            };
            let a =
                if bits > 113 && kind == FloatKind::BFloat { self.round_to_odd_integer(a, bits, signed) } else { a };
            return self.with_format(self.int_to_float(a, bits, exact, signed), to);
        }
        if bits > 128 {
            return self.huge_int_to_float(a, bits, kind, signed);
        } else if bits > 64 || kind == FloatKind::Fp128 {
            let name = format!("__float{}ti{}", if signed { "" } else { "un" }, mode(kind));
            return self.library_call(&name, to, &[self.with_width(a, 128, signed)]);
        } else if signed && bits == 32 {
            return Operand::one(to, self.convert(Ty::I32, part, a.val));
        }
        let convert = |word: Operand| Operand::one(to, self.convert(Ty::I64, part, word.val));
        let word = self.with_width(a, 64, signed);
        if signed || bits < 64 {
            return convert(word);
        }
        let small = convert(word);
        let large = if kind == FloatKind::X86Fp80 {
            self.binary(BinaryOp::FAdd, small, self.real(to, 2.0 * TWO_TO_THE_63))
        } else {
            let half =
                convert(self.or(self.binary_imm(BinaryOp::LShr, word, 1), self.binary_imm(BinaryOp::And, word, 1)));
            self.binary(BinaryOp::FAdd, half, half)
        };
        self.select(self.is_negative(word), large, small)
    }

    /// Folds the low 64 bits of a large integer into one sticky bit, so that it converts exactly to `fp128` up to
    /// the largest `bfloat`.
    fn round_to_odd_integer(&self, a: Operand, bits: u32, signed: bool) -> Operand {
        let low = self.with_width(self.number(Type::I64, -1), bits, false);
        let sticky = self.and(self.or(a, self.add(self.and(a, low), low)), self.not(low));
        let magnitude = if signed { self.abs(a) } else { a };
        let is_large = self.icmp_imm(IntPredicate::Ne, self.binary_imm(BinaryOp::LShr, magnitude, 100), 0);
        self.select(is_large, sticky, a)
    }

    /// Converts the top 128 significant bits, with the rest as a sticky bit, and scales the result.
    fn huge_int_to_float(&self, a: Operand, bits: u32, kind: FloatKind, signed: bool) -> Operand {
        let magnitude = if signed { self.abs(a) } else { a };
        let excess = self.sub(
            self.number(Type::I32, i64::from(bits) - 128),
            self.with_width(self.leading_zeros(magnitude), 32, false),
        );
        let excess = self.extreme(IntPredicate::Sgt, excess, self.zero(Type::I32));
        let shift = self.with_width(excess, bits, false);
        let top = self.lshr(magnitude, shift);
        let sticky = self.with_width(self.icmp(IntPredicate::Ne, self.shl(top, shift), magnitude), 128, false);
        let rounded = self.int_to_float(self.or(self.with_width(top, 128, false), sticky), 128, kind, false);
        let result = self.math_call("ldexp", kind.ty(), &[rounded, excess]);
        if signed { self.select(self.is_negative(a), self.fneg(result), result) } else { result }
    }

    pub(super) fn float_to_int(&self, a: Operand, kind: FloatKind, to: Type, bits: u32, signed: bool) -> Operand {
        let truncate = |a: Operand| Operand::one(Type::I64, self.convert(float_part(kind), Ty::I64, a.val));
        let wide = if is_short(kind) {
            return self.float_to_int(self.with_format(a, Type::FLOAT), FloatKind::Float, to, bits, signed);
        } else if bits > 128 {
            self.float_to_huge_int(self.with_format(a, Type::FP128), bits)
        } else if bits > 64 || kind == FloatKind::Fp128 {
            self.library_call(&format!("__fix{}{}ti", if signed { "" } else { "uns" }, mode(kind)), Type::I128, &[a])
        } else if signed && bits <= 32 {
            Operand::one(Type::I32, self.convert(float_part(kind), Ty::I32, a.val))
        } else if signed || bits < 64 {
            truncate(a)
        } else {
            // A value too large for a signed conversion gives the sign bit alone.
            let (small, rest) = (truncate(a), truncate(self.binary(BinaryOp::FSub, a, self.real(a.ty, TWO_TO_THE_63))));
            self.or(small, self.and(rest, self.binary_imm(BinaryOp::AShr, small, 63)))
        };
        self.cast(CastOp::Trunc, wide, to)
    }

    fn float_to_huge_int(&self, a: Operand, bits: u32) -> Operand {
        const FRACTION_BITS: i64 = 112;
        const BIAS: i64 = 16383;
        let raw = self.bits_of(a);
        let exponent = self.binary_imm(
            BinaryOp::And,
            self.with_width(self.binary_imm(BinaryOp::LShr, raw, FRACTION_BITS), 32, false),
            0x7fff,
        );
        let one = self.binary_imm(BinaryOp::Shl, self.number(Type::I128, 1), FRACTION_BITS);
        let significand =
            self.with_width(self.or(self.and(raw, self.binary_imm(BinaryOp::Sub, one, 1)), one), bits, false);
        let left = self.binary_imm(BinaryOp::Sub, exponent, BIAS + FRACTION_BITS);
        let right = self.extreme(IntPredicate::Slt, self.sub(self.zero(Type::I32), left), self.number(Type::I32, 127));
        let shifted = |op, count| self.binary(op, significand, self.with_width(count, bits, false));
        let magnitude =
            self.select(self.is_negative(left), shifted(BinaryOp::LShr, right), shifted(BinaryOp::Shl, left));
        self.select(self.is_negative(raw), self.sub(self.zero(magnitude.ty), magnitude), magnitude)
    }

    /// `fptosi` or `fptoui` of a scalar, with values out of range clamped and NaN as zero.
    pub(super) fn float_to_int_saturating(&self, a: Operand, to: Type, signed: bool) -> Operand {
        let a = if a.ty.as_float().is_some_and(is_short) { self.with_format(a, Type::FLOAT) } else { a };
        let least = if signed { self.sign_bit(to) } else { self.zero(to) };
        let magnitude_bits = self.width(to) - u32::from(signed);
        let limit = match magnitude_bits {
            ..1024 => self.real(a.ty, 2f64.powi(magnitude_bits as i32)),
            _ => self.math_call("ldexp", a.ty, &[self.real(a.ty, 1.0), self.number(Type::I32, magnitude_bits.into())]),
        };
        let lowest = if signed { self.fneg(limit) } else { self.zero(a.ty) };
        let plain = self.cast(if signed { CastOp::FpToSi } else { CastOp::FpToUi }, a, to);
        let clamped = self.select(self.fcmp(FloatPredicate::Ole, a, lowest), least, plain);
        let clamped = self.select(self.fcmp(FloatPredicate::Oge, a, limit), self.not(least), clamped);
        self.select(self.is_nan(a), self.zero(to), clamped)
    }
}
