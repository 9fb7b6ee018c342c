//! Comparisons and selects of vectors. A mask is an integer with a bit for each lane, but the lanes that it was made
//! from are remembered, so one that only selects or extends never leaves the vector registers.

use ir_core::{BinaryOp, CastOp, FloatPredicate, IntPredicate, Type};
use x86::{Size, table};

use super::integer::is_signed;
use super::shape::{Vector, VectorForm};
use super::vector_chunks::{Origin, size_index};
use super::{Lower, Operand};
use crate::Features;
use crate::lir::{IntOp, Ty, Val};

impl Lower<'_> {
    /// The lanes of all ones or zero that `mask` was made from.
    fn mask_source(&self, mask: Operand) -> Option<Operand> {
        if let Some(Origin::Mask(lanes)) = self.origin(mask) { Some(lanes) } else { None }
    }

    /// The type of the lanes that `masks` were made from, if each was made from some or is a constant.
    fn common_source(&self, masks: &[Operand]) -> Option<Type> {
        let are_known = masks.iter().all(|&mask| self.mask_source(mask).is_some() || self.is_constant(mask));
        masks.iter().find_map(|&mask| self.mask_source(mask)).filter(|_| are_known).map(|lanes| lanes.ty)
    }

    /// `and`, `or` or `xor` of vectors that are held as integers.
    pub(super) fn bitwise_on_bits(&self, op: BinaryOp, vector: Vector, a: Operand, b: Operand) -> Operand {
        if let Some(ty) = self.common_source(&[a, b]) {
            let [a, b] = [a, b].map(|mask| self.cast(CastOp::SExt, mask, ty));
            return self.mask_from_lanes(self.binary(op, a, b));
        }
        let as_int = self.int_type(vector.total_bits());
        self.binary(op, a.as_type(as_int), b.as_type(as_int)).as_type(a.ty)
    }

    /// The mask for `lanes`, each of which is all ones or zero.
    pub(super) fn mask_from_lanes(&self, lanes: Operand) -> Operand {
        let Some(vector) = self.vector_of(lanes.ty) else { return lanes };
        self.remember(Origin::Mask(lanes), || self.sign_mask(lanes, vector))
    }

    /// The mask of the top bits of the lanes of `a`.
    pub(super) fn sign_mask(&self, a: Operand, vector: Vector) -> Operand {
        if a.len > 1 && matches!(vector.bits, 16 | 32) {
            // Packing keeps the signs.
            let packed = self.pack_lanes(a, vector.bits, true);
            return self.chunked(packed.ty).map_or(a, |vector| self.sign_mask(packed, vector));
        }
        let per_chunk = vector.lanes_per_chunk().min(vector.len);
        let chunk_mask = |(chunk, start): (Val, u32)| {
            let chunk = if vector.bits == 16 { self.simd(table::PACKSSWB, chunk, Val::ZERO, 0) } else { chunk };
            let form = [table::PMOVMSKB, table::PMOVMSKB, table::MOVMSKPS, table::MOVMSKPD][size_index(vector)];
            let bits = self.machine(Ty::I32, form, Size::D, [Val::NONE, chunk, Val::NONE], 0);
            let lanes = (vector.len - start).min(per_chunk);
            if lanes < vector.lanes_per_chunk() {
                self.int_imm(IntOp::And, Ty::I32, bits, (1 << lanes) - 1)
            } else {
                bits
            }
        };
        let ty = self.ints_like(1, a.ty);
        let mut masks = self.vals(a).into_iter().zip((0..).step_by(per_chunk as usize)).map(chunk_mask);
        if a.len == 1 {
            return self.collect(ty, masks.next());
        }
        let padded = self.int_type(per_chunk * a.len);
        let whole = self.concatenate(padded, masks.map(|mask| Operand::one(self.int_type(per_chunk), mask)), per_chunk);
        self.with_width(whole, vector.len, false).as_type(ty)
    }

    /// `mask` as lanes of all ones or zero, of the integer vector type `ty`, which is in chunks.
    pub(super) fn widen_mask(&self, mask: Operand, ty: Type, vector: Vector) -> Operand {
        if let Some(source) = self.mask_source(mask) {
            return self.resize_mask(source, vector.bits).as_type(ty);
        } else if self.is_constant(mask) {
            return self.map_lanes(ty, &[mask], |lane| self.cast(CastOp::SExt, lane[0], vector.element));
        } else if vector.bits == 64 {
            return self.resize_mask(self.with_width(mask, 32, true), 64).as_type(ty);
        }
        // Each lane gets a copy of the bits that include its own, and tests that one.
        let (group, per_chunk) = (vector.lanes_per_chunk().min(8), vector.lanes_per_chunk());
        let chunk_type = self.module.types.vector(vector.element, per_chunk, false);
        let own_bits: Vec<_> = (0..per_chunk).map(|lane| self.number(vector.element, 1 << (lane % group))).collect();
        let own_bits = self.build_vector(chunk_type, &own_bits).val;
        let copies =
            |start| self.splat_if_vector(chunk_type, self.bit_field(mask, start, vector.element, vector.bits)).val;
        let chunk = |start| {
            let has_second_half = vector.bits == 8 && start + 8 < vector.len;
            let copies = if has_second_half {
                self.simd(table::PUNPCKLQDQ, copies(start), copies(start + 8), 0)
            } else {
                copies(start)
            };
            let equal = [table::PCMPEQB, table::PCMPEQW, table::PCMPEQD][size_index(vector)];
            self.simd(equal, self.simd(table::PAND, copies, own_bits, 0), own_bits, 0)
        };
        self.collect(ty, (0..vector.len).step_by(per_chunk as usize).map(chunk))
    }

    /// Whether each lane of `a` is greater than that of `b`, as all ones or zero.
    fn greater_lanes(&self, vector: Vector, a: Operand, b: Operand, signed: bool) -> Operand {
        let (sign, is_emulated) =
            (1u64 << (vector.bits - 1), vector.bits == 64 && !self.features.contains(Features::SSE42));
        let flipped = if signed { 0 } else { sign } | if is_emulated { 1 << 31 } else { 0 };
        let [a, b] = [a, b].map(|x| if flipped == 0 { x } else { self.binary_imm(BinaryOp::Xor, x, flipped as i64) });
        if !is_emulated {
            return self.apply(
                [table::PCMPGTB, table::PCMPGTW, table::PCMPGTD, table::PCMPGTQ][size_index(vector)],
                a,
                b,
            );
        }
        // The upper halves decide, unless they are equal.
        let (greater, equal) = (self.apply(table::PCMPGTD, a, b), self.apply(table::PCMPEQD, a, b));
        let by_lower = self.and(equal, self.binary_imm(BinaryOp::Shl, greater, 32));
        self.map_chunks(table::PSHUFD, &[self.or(greater, by_lower)], 0b11_11_01_01)
    }

    fn equal_lanes(&self, vector: Vector, a: Operand, b: Operand) -> Operand {
        if vector.bits == 64 && !self.features.contains(Features::SSE41) {
            let halves = self.apply(table::PCMPEQD, a, b);
            return self.and(halves, self.map_chunks(table::PSHUFD, &[halves], 0b10_11_00_01));
        }
        self.apply([table::PCMPEQB, table::PCMPEQW, table::PCMPEQD, table::PCMPEQQ][size_index(vector)], a, b)
    }

    pub(super) fn vector_icmp(&self, predicate: IntPredicate, vector: Vector, a: Operand, b: Operand) -> Operand {
        use IntPredicate::*;
        if vector.form == VectorForm::Bits {
            return self.map_lanes(self.ints_like(1, a.ty), &[a, b], |lanes| self.icmp(predicate, lanes[0], lanes[1]));
        }
        let ty = self.ints_like(vector.bits, a.ty);
        let (a, b) = (a.as_type(ty), b.as_type(ty));
        let lanes = match predicate {
            Eq | Ne => self.equal_lanes(vector, a, b),
            Sgt | Ugt | Sle | Ule => self.greater_lanes(vector, a, b, is_signed(predicate)),
            Slt | Ult | Sge | Uge => self.greater_lanes(vector, b, a, is_signed(predicate)),
        };
        self.mask_from_lanes(if matches!(predicate, Ne | Sle | Ule | Sge | Uge) { self.not(lanes) } else { lanes })
    }

    pub(super) fn vector_fcmp(&self, predicate: FloatPredicate, vector: Vector, a: Operand, b: Operand) -> Operand {
        use FloatPredicate::*;
        let (code, swapped) = match predicate {
            _ if !matches!(vector.element, Type::FLOAT | Type::DOUBLE) => {
                return self
                    .map_lanes(self.ints_like(1, a.ty), &[a, b], |lanes| self.fcmp(predicate, lanes[0], lanes[1]));
            }
            One => return self.and(self.fcmp(Ord, a, b), self.fcmp(Une, a, b)),
            Ueq => return self.or(self.fcmp(Uno, a, b), self.fcmp(Oeq, a, b)),
            Oeq => (0, false),
            Olt | Ogt => (1, predicate == Ogt),
            Ole | Oge => (2, predicate == Oge),
            Uno => (3, false),
            Une => (4, false),
            Uge | Ule => (5, predicate == Ule),
            Ugt | Ult => (6, predicate == Ult),
            Ord | False | True => (7, false),
        };
        let (a, b) = if swapped { (b, a) } else { (a, b) };
        let lanes = self.map_chunks(if vector.bits == 32 { table::CMPPS } else { table::CMPPD }, &[a, b], code);
        self.mask_from_lanes(self.bits_of(lanes))
    }

    /// The bits of `a` where those of `lanes` are set, and elsewhere those of `b`.
    pub(super) fn blend(&self, lanes: Operand, a: Operand, b: Operand) -> Operand {
        let [x, y] = [a, b].map(|operand| operand.as_type(lanes.ty));
        let blended = match [x, y].map(|operand| self.known_splat(operand) == Some(0)) {
            [_, true] => self.and(lanes, x),
            _ if self.known_splat(x) == Some(u64::MAX >> (64 - self.lane_width(x.ty).min(64))) => self.or(lanes, y),
            _ if self.chunked(lanes.ty).is_none() => self.xor(self.and(self.xor(x, y), lanes), y),
            [true, _] => self.apply(table::PANDN, lanes, y),
            _ => self.or(self.and(x, lanes), self.apply(table::PANDN, lanes, y)),
        };
        blended.as_type(a.ty)
    }

    pub(super) fn vector_select(&self, mask: Operand, vector: Vector, a: Operand, b: Operand) -> Operand {
        if let Some(ty) = self.common_source(&[mask, a, b]).filter(|_| vector.element == Type::I1) {
            let [mask, a, b] = [mask, a, b].map(|mask| self.cast(CastOp::SExt, mask, ty));
            return self.mask_from_lanes(self.blend(mask, a, b));
        }
        self.blend(self.cast(CastOp::SExt, mask, self.ints_like(vector.bits, a.ty)), a, b)
    }
}
