//! Taking vectors apart into lanes, and putting them together.

use ir_core::{BinaryOp, IntPredicate, Type};
use x86::{Form, Size, table};

use super::shape::{Shape, Vector, VectorForm};
use super::vector_chunks::{Origin, size_index};
use super::{Lower, Operand, Vals};
use crate::Features;
use crate::lir::{Address, Ty, Val};

pub(super) const UNPACK_LOW: [&Form; 4] = [table::PUNPCKLBW, table::PUNPCKLWD, table::PUNPCKLDQ, table::PUNPCKLQDQ];
pub(super) const UNPACK_HIGH: [&Form; 4] = [table::PUNPCKHBW, table::PUNPCKHWD, table::PUNPCKHDQ, table::PUNPCKHQDQ];

impl Lower<'_> {
    pub(super) fn vector_of(&self, ty: Type) -> Option<Vector> {
        if let Shape::Vector(vector) = self.shape(ty) { Some(vector) } else { None }
    }

    /// Stores whole chunks of `a` to scratch memory.
    fn spill_chunks(&self, a: Operand) -> Address {
        let memory = Address::at(self.scratch(16 * a.len), 0);
        for (chunk, offset) in self.vals(a).into_iter().zip((0..).step_by(16)) {
            self.store_part(Ty::V128, chunk, self.offset(memory, offset), false);
        }
        memory
    }

    fn load_chunks(&self, ty: Type, memory: Address) -> Operand {
        let mut offsets = (0..).step_by(16);
        self.map_parts(ty, |part| self.load_part(part, self.offset(memory, offsets.next().unwrap_or(0)), false))
    }

    pub(super) fn lane(&self, a: Operand, vector: Vector, index: u32) -> Operand {
        let as_int = self.int_type(vector.bits);
        if vector.form == VectorForm::Bits {
            return self.bitcast(self.bit_field(a, index * vector.bits, as_int, vector.bits), vector.element);
        }
        let (chunk, shift) =
            (self.part(a, index / vector.lanes_per_chunk()), index % vector.lanes_per_chunk() * vector.bits);
        let known = self.out().wide_constant(chunk);
        let low = match known {
            Some(bits) => {
                return Operand::one(
                    vector.element,
                    self.imm(((bits >> shift) as u64 & u64::MAX >> (64 - vector.bits)) as i64),
                );
            }
            None if shift == 0 => chunk,
            None if let Some(form) = self.extraction(vector) => {
                let word = self.machine(
                    Ty::holding(vector.bits),
                    form,
                    Size::D,
                    [Val::NONE, chunk, Val::NONE],
                    (shift / vector.bits) as u8,
                );
                return Operand::one(vector.element, word);
            }
            None if shift.is_multiple_of(32) => {
                self.simd(table::PSHUFD, chunk, Val::NONE, (0b11_10_01_00 >> (shift / 16)) as u8)
            }
            None => self.simd(table::PSRLDQ, chunk, Val::NONE, (shift / 8) as u8),
        };
        self.bitcast(Operand::one(self.module.types.vector(as_int, 1, false), low), vector.element)
    }

    /// Whether a lane of `vector` is held in a general-purpose register, and an instruction moves any to or from one.
    fn moves_lanes(&self, vector: Vector) -> bool {
        !matches!(vector.element, Type::FLOAT | Type::DOUBLE)
            && (vector.bits == 16 || self.features.contains(Features::SSE41))
    }

    fn extraction(&self, vector: Vector) -> Option<&'static Form> {
        self.moves_lanes(vector)
            .then(|| [table::PEXTRB, table::PEXTRW, table::PEXTRD, table::PEXTRQ][size_index(vector)])
    }

    /// `chunk` with `element` in lane `at`.
    fn insert_into_chunk(&self, vector: Vector, chunk: Val, element: Operand, at: u32) -> Val {
        let low = || self.bitcast(element, self.module.types.vector(vector.element, 1, false)).val;
        match (vector.bits, at) {
            _ if self.moves_lanes(vector) => {
                let form = [table::PINSRB, table::PINSRW, table::PINSRD, table::PINSRQ][size_index(vector)];
                self.simd(form, chunk, element.val, at as u8)
            }
            (64, 0) => self.simd(table::MOVSD_MERGE, chunk, low(), 0),
            (64, _) => self.simd(table::PUNPCKLQDQ, chunk, low(), 0),
            (32, 0) => self.simd(table::MOVSS_MERGE, chunk, low(), 0),
            (32, _) if self.features.contains(Features::SSE41) => {
                self.simd(table::INSERTPS, chunk, low(), (at << 4) as u8)
            }
            (32, _) => {
                let exchange =
                    |chunk| self.simd(table::PSHUFD, chunk, Val::NONE, (0b11_10_01_00 ^ at ^ at << (2 * at)) as u8);
                exchange(self.simd(table::MOVSS_MERGE, exchange(chunk), low(), 0))
            }
            _ => {
                let low = self.reinterpret(Ty::F64, self.to_word(8, element.val, false));
                let placed = self.simd(table::PSLLDQ, low, Val::NONE, at as u8);
                self.simd(table::POR, self.simd(table::PAND, chunk, self.wide_imm(!(0xff << (8 * at))), 0), placed, 0)
            }
        }
    }

    /// The lanes of a vector, or a scalar by itself.
    pub(super) fn lanes(&self, a: Operand) -> Vec<Operand> {
        match self.vector_of(a.ty) {
            Some(vector) => (0..vector.len).map(|index| self.lane(a, vector, index)).collect(),
            None => vec![a],
        }
    }

    pub(super) fn build_vector(&self, ty: Type, lanes: &[Operand]) -> Operand {
        let Some(vector) = self.vector_of(ty).filter(|_| !self.has_failed.get()) else { return self.zero(ty) };
        if vector.form == VectorForm::Bits {
            return self.concatenate(ty, lanes.iter().map(|&lane| self.bits_of(lane)), vector.bits);
        }
        self.collect(ty, lanes.chunks(vector.lanes_per_chunk() as usize).map(|lanes| self.build_chunk(vector, lanes)))
    }

    /// Merges neighbours, doubling the width of a lane each time.
    pub(super) fn build_chunk(&self, vector: Vector, lanes: &[Operand]) -> Val {
        let mask = u64::MAX >> (64 - vector.bits);
        let constant =
            |high: u128, lane: &Operand| Some(high << vector.bits | u128::from(self.known(lane.val)? as u64 & mask));
        if let Some(bits) = lanes.iter().rev().try_fold(0, constant) {
            return self.wide_imm(bits);
        }
        let single = self.module.types.vector(vector.element, 1, false);
        let mut merged: Vals = lanes.iter().map(|&lane| self.bitcast(lane, single).val).collect();
        for &form in &UNPACK_LOW[size_index(vector)..] {
            merged = merged
                .chunks(2)
                .map(|pair| if let [a, b] = *pair { self.simd(form, a, b, 0) } else { pair[0] })
                .collect();
        }
        merged[0]
    }

    /// `lane` in every lane of `ty`, or by itself if that is not a vector.
    pub(super) fn splat_if_vector(&self, ty: Type, lane: Operand) -> Operand {
        let Some(vector) = self.vector_of(ty) else { return lane };
        if vector.form == VectorForm::Bits || self.known(lane.val).is_some() {
            return self.build_vector(ty, &vec![lane; vector.len as usize]);
        }
        let low = self.bitcast(lane, self.module.types.vector(vector.element, 1, false)).val;
        self.remember(Origin::Splat(lane), || {
            if self.features.contains(Features::AVX2) {
                let form = [table::VPBROADCASTB, table::VPBROADCASTW, table::VPBROADCASTD, table::VPBROADCASTQ]
                    [size_index(vector)];
                if self.is_paired(ty) {
                    let pair = self.unpair(ty, [self.wide(form, [Val::NONE, low, Val::NONE], 0)]);
                    return self.collect(ty, self.vals(pair).into_iter().cycle().take(self.flat_count(ty) as usize));
                }
                let chunk = self.simd(form, low, Val::NONE, 0);
                return self.map_parts(ty, |_| chunk);
            }
            let low =
                UNPACK_LOW[..2].iter().skip(size_index(vector)).fold(low, |low, form| self.simd(form, low, low, 0));
            let chunk = self.simd(table::PSHUFD, low, Val::NONE, if vector.bits == 64 { 0x44 } else { 0 });
            self.map_parts(ty, |_| chunk)
        })
    }

    /// Applies `apply` to corresponding lanes of `args`, giving a `ty`. Scalar arguments go to every lane; if `ty`
    /// is not a vector there is just one.
    pub(super) fn map_lanes(&self, ty: Type, args: &[Operand], apply: impl Fn(&[Operand]) -> Operand) -> Operand {
        let Some(vector) = self.vector_of(ty) else { return apply(args) };
        let shapes: Vec<_> = args.iter().map(|arg| self.vector_of(arg.ty)).collect();
        let lane = |index| {
            let pick = |(&arg, shape): (_, &Option<Vector>)| shape.map_or(arg, |shape| self.lane(arg, shape, index));
            apply(&args.iter().zip(&shapes).map(pick).collect::<Vec<_>>())
        };
        self.build_vector(ty, &(0..vector.len).map(lane).collect::<Vec<_>>())
    }

    /// The address of lane `index` of a spilled vector. An index out of range is poison, but must not fault.
    fn lane_address(&self, memory: Address, vector: Vector, index: Operand) -> Address {
        let index = self.extreme(
            IntPredicate::Ult,
            self.with_width(index, 64, false),
            self.number(Type::I64, i64::from(vector.len) - 1),
        );
        self.index(memory, index.val, u64::from(vector.bits / 8))
    }

    fn is_index(&self, index: Operand, lane: usize) -> Operand {
        self.icmp_imm(IntPredicate::Eq, self.with_width(index, 64, false), lane as i64)
    }

    pub(super) fn extract_element(&self, a: Operand, index: Operand) -> Operand {
        let Some(vector) = self.vector_of(a.ty) else { return a };
        if let Some(index) = self.known_unsigned(index) {
            self.lane(a, vector, index.min(u64::from(vector.len) - 1) as u32)
        } else if vector.form == VectorForm::Chunks {
            self.load(vector.element, self.lane_address(self.spill_chunks(a), vector, index), false)
        } else {
            let lanes = self.lanes(a).into_iter().enumerate();
            lanes
                .fold(self.zero(vector.element), |found, (at, lane)| self.select(self.is_index(index, at), lane, found))
        }
    }

    pub(super) fn insert_element(&self, a: Operand, element: Operand, index: Operand) -> Operand {
        let Some(vector) = self.vector_of(a.ty) else { return a };
        let Some(index) = self.known_unsigned(index) else {
            if vector.form == VectorForm::Chunks {
                let memory = self.spill_chunks(a);
                self.store(element, self.lane_address(memory, vector, index), false);
                return self.load_chunks(a.ty, memory);
            }
            let replace = |(at, lane)| self.select(self.is_index(index, at), element, lane);
            return self.build_vector(a.ty, &self.lanes(a).into_iter().enumerate().map(replace).collect::<Vec<_>>());
        };
        let index = index.min(u64::from(vector.len) - 1) as u32;
        if vector.form == VectorForm::Bits {
            let (bits, ones) = (self.bits_of(element), self.number(self.int_type(vector.bits), -1));
            let whole = a.as_type(self.int_type(vector.total_bits()));
            let place = |field| {
                self.binary_imm(
                    BinaryOp::Shl,
                    self.with_width(field, vector.total_bits(), false),
                    (index * vector.bits).into(),
                )
            };
            return self.or(self.and(whole, self.not(place(ones))), place(bits)).as_type(a.ty);
        }
        let mut chunks = self.vals(a);
        let chunk = &mut chunks[(index / vector.lanes_per_chunk()) as usize];
        *chunk = self.insert_into_chunk(vector, *chunk, element, index % vector.lanes_per_chunk());
        self.assemble(a.ty, &chunks)
    }
}
