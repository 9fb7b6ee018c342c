//! Arithmetic on vectors: an instruction where SSE has one, a short sequence where it has not, and otherwise lane by
//! lane.

use ir_core::{BinaryOp, IntPredicate, Type, sign_extend};
use x86::{Form, table};

use super::shape::{Vector, VectorForm};
use super::vector_chunks::{Origin, size_index};
use super::{Lower, Operand};
use crate::Features;
use crate::lir::{CheckedOp, Ty, Val};

/// `shufps` takes the even or the odd lanes of two chunks, and `pshufd` then interleaves those.
pub(super) const EVEN_LANES: u8 = 0b10_00_10_00;
const ODD_LANES: u8 = 0b11_01_11_01;
pub(super) const INTERLEAVED: u8 = 0b11_01_10_00;

impl Lower<'_> {
    /// The shape of `ty`, if it is a vector in chunks.
    pub(super) fn chunked(&self, ty: Type) -> Option<Vector> {
        self.vector_of(ty).filter(|vector| vector.form == VectorForm::Chunks)
    }

    pub(super) fn vector_binary(&self, op: BinaryOp, vector: Vector, a: Operand, b: Operand) -> Operand {
        let native = match vector.form {
            VectorForm::Bits if matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => {
                Some(self.bitwise_on_bits(op, vector, a, b))
            }
            VectorForm::Bits => None,
            // Lane by lane, constants are folded.
            VectorForm::Chunks if !op.is_float() && self.is_constant(a) && self.is_constant(b) => None,
            VectorForm::Chunks => self.native_binary(op, vector, a, b),
        };
        native.unwrap_or_else(|| self.map_lanes(a.ty, &[a, b], |lanes| self.binary(op, lanes[0], lanes[1])))
    }

    fn native_binary(&self, op: BinaryOp, vector: Vector, a: Operand, b: Operand) -> Option<Operand> {
        let size = size_index(vector);
        let float = |forms: [&'static Form; 2]| size.checked_sub(2).map(|size| forms[size]);
        let form = match op {
            BinaryOp::And => table::PAND,
            BinaryOp::Or => table::POR,
            BinaryOp::Xor => table::PXOR,
            BinaryOp::Add => [table::PADDB, table::PADDW, table::PADDD, table::PADDQ][size],
            BinaryOp::Sub => [table::PSUBB, table::PSUBW, table::PSUBD, table::PSUBQ][size],
            BinaryOp::FAdd => float([table::ADDPS, table::ADDPD])?,
            BinaryOp::FSub => float([table::SUBPS, table::SUBPD])?,
            BinaryOp::FMul => float([table::MULPS, table::MULPD])?,
            BinaryOp::FDiv => float([table::DIVPS, table::DIVPD])?,
            BinaryOp::FRem => return None,
            BinaryOp::Mul => return Some(self.lane_product(vector, a, b)),
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => return Some(self.lane_shift(op, vector, a, b)),
            BinaryOp::UDiv | BinaryOp::SDiv => {
                return self.lane_quotient(vector, a, self.known_splat(b)?, op == BinaryOp::SDiv);
            }
            BinaryOp::URem if self.known_splat(b)?.is_power_of_two() => {
                return Some(self.and(a, self.binary_imm(BinaryOp::Sub, b, 1)));
            }
            BinaryOp::URem | BinaryOp::SRem => {
                let quotient = self.lane_quotient(vector, a, self.known_splat(b)?, op == BinaryOp::SRem)?;
                return Some(self.sub(a, self.mul(quotient, b)));
            }
        };
        Some(self.apply(form, a, b))
    }

    /// Whether each lane of `a` is known to be an extension of its low `bits`.
    fn lanes_fit(&self, a: Operand, bits: u32, signed: bool) -> bool {
        match (self.origin(a), self.known_splat(a)) {
            (Some(Origin::Extended(from, own)), _) => (from <= bits && own == signed) || (from < bits && signed),
            (_, Some(value)) if signed => sign_extend(value, bits) == sign_extend(value, self.lane_width(a.ty)),
            (_, value) => value.is_some_and(|value| value >> bits == 0),
        }
    }

    /// The lower or upper halves of the products of 32-bit lanes, which `form` gives for the even ones.
    fn half_products(&self, form: &'static Form, a: Operand, b: Operand, halves: u8) -> Operand {
        let odd = |x| match self.known_splat(x) {
            Some(_) => x,
            None => self.map_chunks(table::PSHUFD, &[x], 0b11_11_01_01),
        };
        let products = [self.apply(form, a, b), self.apply(form, odd(a), odd(b))];
        self.map_chunks(table::PSHUFD, &[self.map_chunks(table::SHUFPS, &products, halves)], INTERLEAVED)
    }

    fn lane_product(&self, vector: Vector, a: Operand, b: Operand) -> Operand {
        let both_fit = |bits, signed| self.lanes_fit(a, bits, signed) && self.lanes_fit(b, bits, signed);
        let has_sse41 = self.features.contains(Features::SSE41);
        match (vector.bits, self.known_splat(b)) {
            (_, Some(factor)) if factor.is_power_of_two() => self.binary_imm(BinaryOp::Shl, a, factor.ilog2().into()),
            (8 | 64, Some(factor)) if factor > 2 && (factor - 1).is_power_of_two() => {
                self.add(self.binary_imm(BinaryOp::Shl, a, factor.ilog2().into()), a)
            }
            (8, _) => self.in_lanes(a, 16, |a| {
                let b = b.as_type(a.ty);
                let odd = self.mul(self.binary_imm(BinaryOp::LShr, a, 8), self.binary_imm(BinaryOp::And, b, -256));
                self.or(self.binary_imm(BinaryOp::And, self.mul(a, b), 0xff), odd)
            }),
            (16, _) => self.apply(table::PMULLW, a, b),
            (32, _) if both_fit(16, true) => {
                let is_clear = self.lanes_fit(a, 15, false) || self.lanes_fit(b, 15, false);
                self.apply(table::PMADDWD, a, if is_clear { b } else { self.binary_imm(BinaryOp::And, b, 0xffff) })
            }
            (32, _) if has_sse41 => self.apply(table::PMULLD, a, b),
            (32, _) => self.half_products(table::PMULUDQ, a, b, EVEN_LANES),
            _ if has_sse41 && both_fit(32, true) => self.apply(table::PMULDQ, a, b),
            _ => {
                let crossed = |(x, y)| self.apply(table::PMULUDQ, self.binary_imm(BinaryOp::LShr, x, 32), y);
                let terms = [(a, b), (b, a)].into_iter().filter(|&(x, _)| !self.lanes_fit(x, 32, false)).map(crossed);
                let upper = terms.reduce(|x, y| self.add(x, y)).map(|sum| self.binary_imm(BinaryOp::Shl, sum, 32));
                upper.into_iter().fold(self.apply(table::PMULUDQ, a, b), |x, y| self.add(x, y))
            }
        }
    }

    /// The upper half of each lane's product with `factor`, for lanes of at most 32 bits.
    fn upper_product(&self, bits: u32, a: Operand, factor: i64, signed: bool) -> Operand {
        let b = self.number(a.ty, factor);
        match (bits, signed) {
            (8, _) => {
                let exact = self.mul(self.with_width(a, 16, signed), self.with_width(b, 16, signed));
                self.with_width(self.binary_imm(BinaryOp::LShr, exact, 8), 8, false)
            }
            (16, _) => self.apply(if signed { table::PMULHW } else { table::PMULHUW }, a, b),
            (_, false) => self.half_products(table::PMULUDQ, a, b, ODD_LANES),
            _ if self.features.contains(Features::SSE41) => self.half_products(table::PMULDQ, a, b, ODD_LANES),
            _ => {
                // Read as unsigned, a negative factor is too large by 2³², which adds the other to the upper half.
                let excess = self.and(self.binary_imm(BinaryOp::AShr, a, 31), b);
                let excess = if (factor as i32) < 0 { self.add(excess, a) } else { excess };
                self.sub(self.upper_product(bits, a, factor, false), excess)
            }
        }
    }

    /// Division by multiplication, after Granlund and Montgomery.
    fn lane_quotient(&self, vector: Vector, a: Operand, divisor: u64, signed: bool) -> Option<Operand> {
        let (bits, shift) = (vector.bits, |op, x, count: u32| self.binary_imm(op, x, count.into()));
        let is_negative = signed && sign_extend(divisor, bits) < 0;
        let magnitude = u128::from(if is_negative { sign_extend(divisor, bits).unsigned_abs() } else { divisor });
        let power = magnitude.next_power_of_two().ilog2();
        let quotient = match (signed, magnitude.is_power_of_two()) {
            _ if magnitude < 2 => return None,
            (false, true) => shift(BinaryOp::LShr, a, power),
            (true, true) => {
                let bias = shift(BinaryOp::LShr, shift(BinaryOp::AShr, a, bits - 1), bits - power);
                shift(BinaryOp::AShr, self.add(a, bias), power)
            }
            _ if bits == 64 => return None,
            (false, false) => {
                let upper = self.upper_product(bits, a, ((1 << (bits + power)) / magnitude + 1) as i64, false);
                shift(BinaryOp::LShr, self.add(shift(BinaryOp::LShr, self.sub(a, upper), 1), upper), power - 1)
            }
            (true, false) => {
                let upper = self.upper_product(bits, a, ((1 << (bits + power - 1)) / magnitude + 1) as i64, true);
                self.sub(shift(BinaryOp::AShr, self.add(a, upper), power - 1), shift(BinaryOp::AShr, a, bits - 1))
            }
        };
        Some(if is_negative { self.sub(self.zero(a.ty), quotient) } else { quotient })
    }

    fn lane_shift(&self, op: BinaryOp, vector: Vector, a: Operand, count: Operand) -> Operand {
        let (bits, constant, has_avx2) = (vector.bits, self.known_splat(count), self.features.contains(Features::AVX2));
        let choose =
            |forms: [&'static Form; 3]| forms[usize::from(op != BinaryOp::Shl) + usize::from(op == BinaryOp::AShr)];
        let [by_constant, by_register] = match bits {
            8 | 16 => [[table::PSLLW_I, table::PSRLW_I, table::PSRAW_I], [table::PSLLW, table::PSRLW, table::PSRAW]],
            32 => [[table::PSLLD_I, table::PSRLD_I, table::PSRAD_I], [table::PSLLD, table::PSRLD, table::PSRAD]],
            _ => [[table::PSLLQ_I, table::PSRLQ_I, table::PSRLQ_I], [table::PSLLQ, table::PSRLQ, table::PSRLQ]],
        }
        .map(choose);
        match (constant, self.origin(count)) {
            (Some(0), _) => a,
            (Some(1), _) if op == BinaryOp::Shl => self.add(a, a),
            (Some(7), _) if op == BinaryOp::AShr && bits == 8 => self.apply(table::PCMPGTB, self.zero(a.ty), a),
            _ if op == BinaryOp::AShr && matches!(bits, 8 | 64) => {
                let sign = self.lshr(self.sign_bit(a.ty), count);
                self.sub(self.xor(self.lshr(a, count), sign), sign)
            }
            (Some(count), _) => {
                let shifted = self.map_chunks(by_constant, &[a], count.min(63) as u8);
                let kept = if op == BinaryOp::Shl { -1 << count.min(8) } else { 0xff >> count.min(8) };
                if bits == 8 { self.binary_imm(BinaryOp::And, shifted, kept) } else { shifted }
            }
            (_, Some(Origin::Splat(lane))) if bits > 8 => {
                let count = self.reinterpret(Ty::F64, self.to_word(bits, lane.val, false));
                self.apply(by_register, a, Operand::one(Type::DOUBLE, count))
            }
            _ if has_avx2 && bits == 32 => {
                self.apply(choose([table::VPSLLVD, table::VPSRLVD, table::VPSRAVD]), a, count)
            }
            _ if has_avx2 && bits == 64 => {
                self.apply(choose([table::VPSLLVQ, table::VPSRLVQ, table::VPSRLVQ]), a, count)
            }
            _ if op == BinaryOp::Shl && self.is_constant(count) && bits < 64 => {
                self.mul(a, self.shl(self.number(a.ty, 1), count))
            }
            _ if op == BinaryOp::Shl && bits == 32 => {
                // The count becomes a float's exponent.
                let power = self.binary_imm(BinaryOp::Add, self.binary_imm(BinaryOp::Shl, count, 23), 127 << 23);
                self.mul(a, self.map_chunks(table::CVTTPS2DQ, &[power], 0))
            }
            _ if bits == 64 => {
                let chunk = |(a, count): (Val, Val)| {
                    let upper = self.simd(by_register, a, self.simd(table::PSHUFD, count, Val::NONE, 0xee), 0);
                    self.simd(table::MOVSD_MERGE, upper, self.simd(by_register, a, count, 0), 0)
                };
                self.collect(a.ty, self.vals(a).into_iter().zip(self.vals(count)).map(chunk))
            }
            _ => (0..bits.ilog2()).fold(a, |a, bit| {
                let has_bit = self.binary_imm(BinaryOp::Shl, count, (bits - 1 - bit).into());
                self.blend(
                    self.binary_imm(BinaryOp::AShr, has_bit, (bits - 1).into()),
                    self.binary_imm(op, a, 1 << bit),
                    a,
                )
            }),
        }
    }

    /// The minimum or maximum, if an instruction gives it.
    pub(super) fn lane_extreme(&self, predicate: IntPredicate, a: Operand, b: Operand) -> Option<Operand> {
        let (forms, in_sse2) = match predicate {
            IntPredicate::Sgt => ([table::PMAXSB, table::PMAXSW, table::PMAXSD], 1),
            IntPredicate::Slt => ([table::PMINSB, table::PMINSW, table::PMINSD], 1),
            IntPredicate::Ugt => ([table::PMAXUB, table::PMAXUW, table::PMAXUD], 0),
            IntPredicate::Ult => ([table::PMINUB, table::PMINUW, table::PMINUD], 0),
            _ => return None,
        };
        let size = size_index(self.chunked(a.ty)?);
        let form = forms.get(size).filter(|_| size == in_sse2 || self.features.contains(Features::SSE41))?;
        Some(self.apply(form, a, b))
    }

    pub(super) fn lane_abs(&self, a: Operand) -> Option<Operand> {
        let vector = self.chunked(a.ty)?;
        Some(match [table::PABSB, table::PABSW, table::PABSD].get(size_index(vector)) {
            Some(form) if self.features.contains(Features::SSSE3) => self.map_chunks(form, &[a], 0),
            _ => {
                let sign = self.binary_imm(BinaryOp::AShr, a, i64::from(vector.bits) - 1);
                self.sub(self.xor(a, sign), sign)
            }
        })
    }

    pub(super) fn lane_saturating(&self, op: CheckedOp, a: Operand, b: Operand) -> Option<Operand> {
        let forms = match op {
            CheckedOp::SAdd => [table::PADDSB, table::PADDSW],
            CheckedOp::UAdd => [table::PADDUSB, table::PADDUSW],
            CheckedOp::SSub => [table::PSUBSB, table::PSUBSW],
            _ => [table::PSUBUSB, table::PSUBUSW],
        };
        Some(self.apply(forms.get(size_index(self.chunked(a.ty)?))?, a, b))
    }

    /// `ctpop`, `cttz` or `ctlz`.
    pub(super) fn lane_count(&self, name: &str, a: Operand) -> Option<Operand> {
        let bits = self.chunked(a.ty)?.bits;
        let down = |x, count: u32| self.binary_imm(BinaryOp::LShr, x, count.into());
        let counted = match name {
            "cttz" => self.and(self.not(a), self.binary_imm(BinaryOp::Add, a, -1)),
            "ctlz" => self.not((0..bits.ilog2()).fold(a, |x, step| self.or(x, down(x, 1 << step)))),
            _ => a,
        };
        let per_byte = self.in_lanes(counted, 16, |x| {
            let masked = |x, mask| self.binary_imm(BinaryOp::And, x, mask);
            let x = self.sub(x, masked(down(x, 1), 0x5555));
            let x = self.add(masked(x, 0x3333), masked(down(x, 2), 0x3333));
            masked(self.add(x, down(x, 4)), 0x0f0f)
        });
        let total = (3..bits.ilog2()).fold(per_byte, |x, step| self.add(x, down(x, 1 << step)));
        Some(if bits == 8 { total } else { self.binary_imm(BinaryOp::And, total, 0xff) })
    }

    pub(super) fn lane_byte_swap(&self, a: Operand) -> Option<Operand> {
        let last = self.chunked(a.ty)?.bits / 8 - 1;
        let picks: Vec<_> = (0..16 * a.len).map(|byte| Some(byte ^ last)).collect();
        Some(self.in_lanes(a, 8, |bytes| self.shuffle(bytes.ty, bytes, bytes, &picks)))
    }

    /// Applies one of two forms, for `float` and for `double`, if `args` are vectors of those and the function has
    /// the feature.
    pub(super) fn on_floats(
        &self,
        feature: Features,
        forms: [&'static Form; 2],
        args: &[Operand],
        imm: u8,
    ) -> Option<Operand> {
        let element = self.chunked(args[0].ty).filter(|_| self.features.contains(feature))?.element;
        let position = [Type::FLOAT, Type::DOUBLE].into_iter().position(|ty| ty == element)?;
        Some(self.map_chunks(forms[position], args, imm))
    }
}
