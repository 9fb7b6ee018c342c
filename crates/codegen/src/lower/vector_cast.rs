//! Conversions between vectors of as many lanes.

use ir_core::{BinaryOp, CastOp, Type};
use x86::{Form, table};

use super::shape::{Vector, VectorForm};
use super::vector::{UNPACK_HIGH, UNPACK_LOW};
use super::vector_arithmetic::{EVEN_LANES, INTERLEAVED};
use super::vector_chunks::{Origin, size_index};
use super::{Lower, Operand};
use crate::Features;
use crate::lir::Val;

/// By the size of the source's lanes and then of the result's, the extension with zeros and with the sign.
const EXTENSIONS: [&[[&Form; 2]]; 3] = [
    &[[table::PMOVZXBW, table::PMOVSXBW], [table::PMOVZXBD, table::PMOVSXBD], [table::PMOVZXBQ, table::PMOVSXBQ]],
    &[[table::PMOVZXWD, table::PMOVSXWD], [table::PMOVZXWQ, table::PMOVSXWQ]],
    &[[table::PMOVZXDQ, table::PMOVSXDQ]],
];

impl Lower<'_> {
    pub(super) fn vector_cast(&self, op: CastOp, a: Operand, from: Vector, to: Type, vector: Vector) -> Operand {
        let (resizes, signed) =
            ([from, vector].iter().all(|side| side.element.as_float().is_none()), op == CastOp::SExt);
        let native = match (from.form, vector.form) {
            _ if a.ty == to || (resizes && from.bits == vector.bits) => Some(a.as_type(to)),
            (_, VectorForm::Chunks) if from.element == Type::I1 && resizes => {
                let lanes = self.widen_mask(a, to, vector);
                Some(if signed { lanes } else { self.binary_imm(BinaryOp::And, lanes, 1) })
            }
            (VectorForm::Chunks, _) if vector.element == Type::I1 && resizes => {
                let lowest = self.binary_imm(BinaryOp::And, a, 1);
                Some(self.icmp_imm(ir_core::IntPredicate::Eq, lowest, 1))
            }
            _ if resizes && self.is_constant(a) => None,
            (VectorForm::Chunks, VectorForm::Chunks) if resizes && from.bits > vector.bits => {
                Some(self.truncate_lanes(a, from.bits, vector.bits).as_type(to))
            }
            (VectorForm::Chunks, VectorForm::Chunks) if resizes => Some(
                self.remember(Origin::Extended(from.bits, signed), || self.extend_lanes(a, from, to, vector, signed)),
            ),
            _ => self.convert_lanes(op, a, from, to, vector),
        };
        native.unwrap_or_else(|| self.map_lanes(to, &[a], |lane| self.cast(op, lane[0], vector.element)))
    }

    /// A conversion to, from or between `float` and `double`, if a few instructions make it.
    fn convert_lanes(&self, op: CastOp, a: Operand, from: Vector, to: Type, vector: Vector) -> Option<Operand> {
        let (words, is_native) = (self.ints_like(32, a.ty), |ty| matches!(ty, Type::FLOAT | Type::DOUBLE));
        let from_signed = |x| self.cast(CastOp::SiToFp, x, to);
        Some(match (op, from.element, vector.element) {
            (_, Type::FLOAT, Type::DOUBLE) => self.spread(table::CVTPS2PD, a, to, 2),
            (_, Type::DOUBLE, Type::FLOAT) => self.narrow_doubles(table::CVTPD2PS, a, to),
            (CastOp::SiToFp, Type::I32, Type::FLOAT) => self.map_chunks(table::CVTDQ2PS, &[a], 0).as_type(to),
            (CastOp::SiToFp, Type::I32, Type::DOUBLE) => self.spread(table::CVTDQ2PD, a, to, 2),
            (CastOp::FpToSi, Type::FLOAT, Type::I32) => self.map_chunks(table::CVTTPS2DQ, &[a], 0).as_type(to),
            (CastOp::FpToSi, Type::DOUBLE, Type::I32) => self.narrow_doubles(table::CVTTPD2DQ, a, to),
            (CastOp::UiToFp, Type::I32, Type::FLOAT) => {
                // Both halves convert exactly, so only their sum is rounded.
                let upper = from_signed(self.binary_imm(BinaryOp::LShr, a, 16));
                let scaled = self.binary(BinaryOp::FMul, upper, self.real(to, 65536.0));
                self.binary(BinaryOp::FAdd, scaled, from_signed(self.binary_imm(BinaryOp::And, a, 0xffff)))
            }
            (CastOp::UiToFp, Type::I32, Type::DOUBLE) => {
                self.binary(BinaryOp::FAdd, from_signed(self.xor(a, self.sign_bit(a.ty))), self.real(to, 2f64.powi(31)))
            }
            (CastOp::FpToUi, source, Type::I32) if is_native(source) => {
                // A value too large for a signed conversion gives the sign bit alone.
                let rest = self.binary(BinaryOp::FSub, a, self.real(a.ty, 2f64.powi(31)));
                let [small, rest] = [a, rest].map(|x| self.cast(CastOp::FpToSi, x, to));
                self.or(small, self.and(rest, self.binary_imm(BinaryOp::AShr, small, 31)))
            }
            (CastOp::SiToFp | CastOp::UiToFp, Type::I1 | Type::I8 | Type::I16, result) if is_native(result) => {
                from_signed(self.with_width(a, 32, op == CastOp::SiToFp))
            }
            (CastOp::FpToSi | CastOp::FpToUi, source, Type::I8 | Type::I16) if is_native(source) => {
                self.cast(CastOp::Trunc, self.cast(CastOp::FpToSi, a, words), to)
            }
            _ => return None,
        })
    }

    /// Applies a form that makes each lane `ratio` times as wide, to as much of `a` at a time as fills a register.
    fn spread(&self, form: &'static Form, a: Operand, to: Type, ratio: u32) -> Operand {
        let source = |chunk: u32| match (self.part(a, chunk / ratio), chunk % ratio * 16 / ratio) {
            (whole, 0) => whole,
            (whole, 8) => self.simd(table::PSHUFD, whole, Val::NONE, 0b11_10_11_10),
            (whole, bytes) => self.simd(table::PSRLDQ, whole, Val::NONE, bytes as u8),
        };
        let chunks = 0..self.flat_count(to) as u32;
        if self.is_paired(to) {
            self.unpair(to, chunks.step_by(2).map(|at| self.wide(form, [Val::NONE, source(at), Val::NONE], 0)))
        } else {
            self.collect(to, chunks.map(|at| self.simd(form, source(at), Val::NONE, 0)))
        }
    }

    /// Makes each two chunks of `a` into one with `form`.
    fn merge_chunks(&self, form: &'static Form, a: Operand, to: Type, imm: u8) -> Operand {
        if self.is_paired(a.ty) && self.is_paired(to) {
            // The instruction works within each half, so its quarters come out interleaved.
            let merge = |both: &[Val]| {
                self.wide(
                    table::VPERMQ,
                    [Val::NONE, self.wide(form, [Val::NONE, both[0], both[1]], imm), Val::NONE],
                    INTERLEAVED,
                )
            };
            return self.unpair(to, self.pairs(a).chunks(2).map(merge));
        }
        self.collect(to, self.vals(a).chunks(2).map(|both| self.simd(form, both[0], both[both.len() - 1], imm)))
    }

    fn narrow_doubles(&self, form: &'static Form, a: Operand, to: Type) -> Operand {
        let halves = self.collect(to, self.vals(a).into_iter().map(|chunk| self.simd(form, chunk, Val::NONE, 0)));
        if a.len == 1 { halves } else { self.merge_chunks(table::PUNPCKLQDQ, halves, to, 0) }
    }

    /// Doubles the width of each lane, giving it the upper half that `upper` makes from its chunk.
    fn double_lanes(&self, a: Operand, bits: u32, upper: impl Fn(Val) -> Val) -> Operand {
        let (size, ty) = (bits.ilog2() as usize - 3, self.ints_like(2 * bits, a.ty));
        let halves = |chunk| {
            let upper = upper(chunk);
            [UNPACK_LOW[size], UNPACK_HIGH[size]].map(|form| self.simd(form, chunk, upper, 0))
        };
        self.collect(ty, self.vals(a).into_iter().flat_map(halves).take(self.flat_count(ty) as usize))
    }

    fn extend_lanes(&self, a: Operand, from: Vector, to: Type, vector: Vector, signed: bool) -> Operand {
        let (size, ratio) = (size_index(from), vector.bits / from.bits);
        if self.features.contains(Features::SSE41) {
            return self.spread(EXTENSIONS[size][ratio.ilog2() as usize - 1][usize::from(signed)], a, to, ratio);
        }
        let greater = [table::PCMPGTB, table::PCMPGTW, table::PCMPGTD][size];
        let upper = |chunk| if signed { self.simd(greater, Val::ZERO, chunk, 0) } else { Val::ZERO };
        self.cast(if signed { CastOp::SExt } else { CastOp::ZExt }, self.double_lanes(a, from.bits, upper), to)
    }

    /// Halves the width of lanes. Those of 16 or 32 bits saturate, to a signed range if `signed`.
    pub(super) fn pack_lanes(&self, a: Operand, bits: u32, signed: bool) -> Operand {
        let ty = self.ints_like(bits / 2, a.ty);
        match (bits, signed) {
            (64, _) => self.merge_chunks(table::SHUFPS, a, ty, EVEN_LANES),
            (32, _) => self.merge_chunks(if signed { table::PACKSSDW } else { table::PACKUSDW }, a, ty, 0),
            _ => self.merge_chunks(if signed { table::PACKSSWB } else { table::PACKUSWB }, a, ty, 0),
        }
    }

    pub(super) fn truncate_lanes(&self, a: Operand, from: u32, to: u32) -> Operand {
        let a = a.as_type(self.ints_like(from, a.ty));
        let low = || self.binary_imm(BinaryOp::And, a, (1 << to) - 1);
        match (from, to) {
            _ if from == to => a,
            (64, _) => self.truncate_lanes(self.pack_lanes(a, 64, false), 32, to),
            (32, 8) => self.pack_lanes(self.pack_lanes(low(), 32, true), 16, false),
            (32, _) if !self.features.contains(Features::SSE41) => {
                self.pack_lanes(self.binary_imm(BinaryOp::AShr, self.binary_imm(BinaryOp::Shl, a, 16), 16), 32, true)
            }
            _ => self.pack_lanes(low(), from, false),
        }
    }

    /// Lanes of all ones or zero, at another width.
    pub(super) fn resize_mask(&self, lanes: Operand, bits: u32) -> Operand {
        match self.lane_width(lanes.ty) {
            own if own > bits => self.resize_mask(self.pack_lanes(lanes, own, true), bits),
            own if own < bits && self.pairs_chunks => self.with_width(lanes, bits, true),
            own if own < bits => self.resize_mask(self.double_lanes(lanes, own, |chunk| chunk), bits),
            _ => lanes,
        }
    }
}
