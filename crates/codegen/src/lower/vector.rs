//! Vector instructions: with SSE where it has the operation, and otherwise lane by lane.

use ir_core::{BinaryOp, CastOp, Const, FloatPredicate, IntPredicate, Type};
use x86::{Form, Size, table};

use super::integer::is_signed;
use super::shape::{Shape, Vector, VectorForm};
use super::{Lower, Operand, Vals};
use crate::Features;
use crate::lir::{Address, IntOp, Ty, Val};

const UNPACK_LOW: [&Form; 4] = [table::PUNPCKLBW, table::PUNPCKLWD, table::PUNPCKLDQ, table::PUNPCKLQDQ];
const UNPACK_HIGH: [&Form; 4] = [table::PUNPCKHBW, table::PUNPCKHWD, table::PUNPCKHDQ, table::PUNPCKHQDQ];

/// 0 to 3 for lanes of 8 to 64 bits.
fn size_index(vector: Vector) -> usize {
    vector.bits.ilog2() as usize - 3
}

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
            None => self.simd(table::PSRLDQ, chunk, Val::NONE, (shift / 8) as u8),
        };
        self.bitcast(Operand::one(self.module.types.vector(as_int, 1, false), low), vector.element)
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
    fn build_chunk(&self, vector: Vector, lanes: &[Operand]) -> Val {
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
        let low = UNPACK_LOW[..2].iter().skip(size_index(vector)).fold(low, |low, form| self.simd(form, low, low, 0));
        let chunk = self.simd(table::PSHUFD, low, Val::NONE, if vector.bits == 64 { 0x44 } else { 0 });
        self.map_parts(ty, |_| chunk)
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

    pub(super) fn map_chunks(&self, form: &'static Form, a: Operand, b: Option<Operand>, imm: u8) -> Operand {
        let chunk = |index| self.simd(form, self.part(a, index), b.map_or(Val::NONE, |b| self.part(b, index)), imm);
        self.collect(a.ty, (0..a.len).map(chunk))
    }

    /// The value of every lane of `a`, if they are all the same constant.
    fn known_splat(&self, a: Operand, vector: Vector) -> Option<u64> {
        self.vals(a).iter().all(|&chunk| self.out().wide_constant(chunk).is_some()).then_some(())?;
        let lane = |index| self.known_unsigned(self.lane(a, vector, index));
        lane(0).filter(|&first| (1..vector.len).all(|index| lane(index) == Some(first)))
    }

    pub(super) fn vector_binary(&self, op: BinaryOp, vector: Vector, a: Operand, b: Operand) -> Operand {
        let native = match vector.form {
            VectorForm::Bits if matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => {
                let as_int = self.int_type(vector.total_bits());
                Some(self.binary(op, a.as_type(as_int), b.as_type(as_int)).as_type(a.ty))
            }
            VectorForm::Bits => None,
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
            BinaryOp::Mul if vector.bits == 16 => table::PMULLW,
            BinaryOp::Mul if vector.bits == 32 && self.features.contains(Features::SSE41) => table::PMULLD,
            BinaryOp::FAdd => float([table::ADDPS, table::ADDPD])?,
            BinaryOp::FSub => float([table::SUBPS, table::SUBPD])?,
            BinaryOp::FMul => float([table::MULPS, table::MULPD])?,
            BinaryOp::FDiv => float([table::DIVPS, table::DIVPD])?,
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => {
                let count = self.known_splat(b, vector)?.min(63) as u8;
                let form = match op {
                    BinaryOp::Shl => [table::PSLLW_I, table::PSLLW_I, table::PSLLD_I, table::PSLLQ_I][size],
                    BinaryOp::LShr => [table::PSRLW_I, table::PSRLW_I, table::PSRLD_I, table::PSRLQ_I][size],
                    _ => *[table::PSRAW_I, table::PSRAD_I].get(size.checked_sub(1)?)?,
                };
                let shifted = self.map_chunks(form, a, None, count);
                let kept = if op == BinaryOp::Shl { -1 << count } else { 0xff >> count };
                return Some(if size == 0 { self.binary_imm(BinaryOp::And, shifted, kept) } else { shifted });
            }
            _ => return None,
        };
        Some(self.map_chunks(form, a, Some(b), 0))
    }

    /// The mask of the top bits of the lanes of `a`.
    pub(super) fn sign_mask(&self, a: Operand, vector: Vector) -> Operand {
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

    /// The mask for `lanes`, each of which is all ones or zero. The lanes are remembered, since a mask is often
    /// widened again.
    fn mask_from_lanes(&self, lanes: Operand, vector: Vector) -> Operand {
        let mask = self.sign_mask(lanes, vector);
        if mask.len == 1 {
            self.state.mask_sources.borrow_mut().insert(mask.val, lanes);
        }
        mask
    }

    /// `mask` as lanes of all ones or zero, of the integer vector type `ty`, which is in chunks.
    fn widen_mask(&self, mask: Operand, ty: Type, vector: Vector) -> Operand {
        let source = self.state.mask_sources.borrow().get(&mask.val).copied().filter(|_| mask.len == 1);
        if let Some(source) = source.filter(|source| source.ty == ty) {
            return source;
        } else if vector.bits == 64 {
            return self.map_lanes(ty, &[mask], |lane| self.cast(CastOp::SExt, lane[0], vector.element));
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

    pub(super) fn vector_icmp(&self, predicate: IntPredicate, vector: Vector, a: Operand, b: Operand) -> Operand {
        use IntPredicate::*;
        let needs = if matches!(predicate, Eq | Ne) { Features::SSE41 } else { Features::SSE42 };
        if vector.form == VectorForm::Bits || (vector.bits == 64 && !self.features.contains(needs)) {
            return self.map_lanes(self.ints_like(1, a.ty), &[a, b], |lanes| self.icmp(predicate, lanes[0], lanes[1]));
        }
        let ty = self.ints_like(vector.bits, a.ty);
        let (a, b) = (a.as_type(ty), b.as_type(ty));
        let greater = |a, b| {
            let order = |x| if is_signed(predicate) { x } else { self.xor(x, self.sign_bit(ty)) };
            let form = [table::PCMPGTB, table::PCMPGTW, table::PCMPGTD, table::PCMPGTQ][size_index(vector)];
            self.map_chunks(form, order(a), Some(order(b)), 0)
        };
        let lanes = match predicate {
            Eq | Ne => self.map_chunks(
                [table::PCMPEQB, table::PCMPEQW, table::PCMPEQD, table::PCMPEQQ][size_index(vector)],
                a,
                Some(b),
                0,
            ),
            Sgt | Ugt | Sle | Ule => greater(a, b),
            Slt | Ult | Sge | Uge => greater(b, a),
        };
        self.mask_from_lanes(
            if matches!(predicate, Ne | Sle | Ule | Sge | Uge) { self.not(lanes) } else { lanes },
            vector,
        )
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
        let lanes = self.map_chunks(if vector.bits == 32 { table::CMPPS } else { table::CMPPD }, a, Some(b), code);
        self.mask_from_lanes(self.bits_of(lanes), vector)
    }

    pub(super) fn vector_select(&self, mask: Operand, vector: Vector, a: Operand, b: Operand) -> Operand {
        let ty = self.ints_like(vector.bits, a.ty);
        let lanes = self.cast(CastOp::SExt, mask, ty);
        let (x, y) = (a.as_type(ty), b.as_type(ty));
        self.xor(self.and(self.xor(x, y), lanes), y).as_type(a.ty)
    }

    pub(super) fn vector_cast(&self, op: CastOp, a: Operand, from: Vector, to: Type, vector: Vector) -> Operand {
        let is_int = |ty: Type| ty.as_float().is_none();
        let resizes = is_int(from.element) && is_int(vector.element);
        match (op, from.element, vector.element) {
            _ if a.ty == to || (resizes && from.bits == vector.bits) => a.as_type(to),
            (CastOp::SExt, Type::I1, _) if vector.form == VectorForm::Chunks => self.widen_mask(a, to, vector),
            (CastOp::ZExt, Type::I1, _) if vector.form == VectorForm::Chunks => {
                self.binary_imm(BinaryOp::And, self.widen_mask(a, to, vector), 1)
            }
            (CastOp::Trunc, _, Type::I1) if from.form == VectorForm::Chunks => {
                self.sign_mask(self.binary_imm(BinaryOp::Shl, a, i64::from(from.bits) - 1), from)
            }
            (CastOp::ZExt | CastOp::SExt, ..)
                if from.form == VectorForm::Chunks && vector.form == VectorForm::Chunks && from.bits < vector.bits =>
            {
                self.cast(op, self.double_lanes(a, from, op == CastOp::SExt), to)
            }
            (CastOp::SiToFp, Type::I32, Type::FLOAT) => self.map_chunks(table::CVTDQ2PS, a, None, 0).as_type(to),
            (CastOp::FpToSi, Type::FLOAT, Type::I32) => self.map_chunks(table::CVTTPS2DQ, a, None, 0).as_type(to),
            _ => self.map_lanes(to, &[a], |lane| self.cast(op, lane[0], vector.element)),
        }
    }

    /// Extends each lane to twice its width.
    fn double_lanes(&self, a: Operand, from: Vector, signed: bool) -> Operand {
        let size = size_index(from);
        let halves = |chunk| {
            let greater = [table::PCMPGTB, table::PCMPGTW, table::PCMPGTD][size];
            let upper = if signed { self.simd(greater, Val::ZERO, chunk, 0) } else { Val::ZERO };
            [UNPACK_LOW[size], UNPACK_HIGH[size]].map(|form| self.simd(form, chunk, upper, 0))
        };
        let chunks = self.vals(a).into_iter().flat_map(halves).take((2 * from.total_bits()).div_ceil(128) as usize);
        self.collect(self.ints_like(2 * from.bits, a.ty), chunks)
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
        let (bits, ones) = (self.bits_of(element), self.number(self.int_type(vector.bits), -1));
        if vector.form == VectorForm::Bits {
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
        let (chunk, shift) =
            (&mut chunks[(index / vector.lanes_per_chunk()) as usize], index % vector.lanes_per_chunk() * vector.bits);
        let low = self.reinterpret(Ty::F64, self.to_word(vector.bits, bits.val, false));
        let placed = self.simd(table::PSLLDQ, self.simd(table::MOVQ, low, Val::NONE, 0), Val::NONE, (shift / 8) as u8);
        let others = self.wide_imm(!(u128::MAX >> (128 - vector.bits) << shift));
        *chunk = if *chunk == Val::ZERO {
            placed
        } else {
            self.simd(table::POR, self.simd(table::PAND, *chunk, others, 0), placed, 0)
        };
        self.assemble(a.ty, &chunks)
    }

    pub(super) fn shuffle_instruction(&self, ty: Type, a: Operand, b: Operand, mask: Const) -> Operand {
        let Some(vector) = self.vector_of(ty) else { return self.zero(ty) };
        let pick = |lane| Some(self.module.const_as_u64(self.module.const_element(mask, lane)?)? as u32);
        self.shuffle(ty, a, b, &(0..vector.len.into()).map(pick).collect::<Vec<_>>())
    }

    /// The lanes `picks` of `a` followed by `b`; a lane with no pick may be anything.
    pub(super) fn shuffle(&self, ty: Type, a: Operand, b: Operand, picks: &[Option<u32>]) -> Operand {
        let Some(from) = self.vector_of(a.ty) else { return self.zero(ty) };
        let source = |pick: u32| if pick < from.len { (a, pick) } else { (b, (pick - from.len).min(from.len - 1)) };
        let lane = |pick: &Option<u32>| {
            pick.map(source).map_or(self.zero(from.element), |(vector, at)| self.lane(vector, from, at))
        };
        let mut chosen = picks.iter().filter(|pick| pick.is_some());
        let first = chosen.next().unwrap_or(&None);
        if chosen.all(|pick| pick == first) {
            return self.splat_if_vector(ty, lane(first));
        } else if from.form == VectorForm::Bits {
            return self.build_vector(ty, &picks.iter().map(lane).collect::<Vec<_>>());
        }
        let per_chunk = from.lanes_per_chunk();
        let chunk = |picks: &[Option<u32>]| {
            let locate = |(vector, at): (Operand, u32)| (self.part(vector, at / per_chunk), at % per_chunk);
            let sources: Vec<_> = picks.iter().map(|pick| pick.map(source).map(locate)).collect();
            self.native_shuffle(from, &sources)
                .unwrap_or_else(|| self.build_chunk(from, &picks.iter().map(lane).collect::<Vec<_>>()))
        };
        self.collect(ty, picks.chunks(per_chunk as usize).map(chunk))
    }

    /// One chunk of a shuffle, given each lane's source chunk and position there, if a few instructions can make it.
    fn native_shuffle(&self, vector: Vector, sources: &[Option<(Val, u32)>]) -> Option<Val> {
        let per_chunk = vector.lanes_per_chunk();
        let picked = || sources.iter().zip(0u32..).filter_map(|(source, lane)| Some((lane, (*source)?)));
        let Some((first_lane, (x, first_at))) = picked().next() else { return Some(Val::ZERO) };
        let y = picked().map(|(_, (chunk, _))| chunk).find(|&chunk| chunk != x).unwrap_or(x);
        let fits = |expected: &dyn Fn(u32) -> (Val, u32)| picked().all(|(lane, source)| source == expected(lane));
        let bytes = |lanes: u32| (lanes * vector.bits / 8) as u8;

        // A window onto two chunks side by side.
        let start = (first_at + per_chunk - first_lane) % per_chunk;
        let (low, high) = if first_at >= first_lane { (x, y) } else { (y, x) };
        if fits(&|lane| (if start + lane < per_chunk { low } else { high }, (start + lane) % per_chunk)) {
            let shifted = |form, chunk, lanes| self.simd(form, chunk, Val::NONE, bytes(lanes));
            let window = || {
                self.simd(
                    table::POR,
                    shifted(table::PSRLDQ, low, start),
                    shifted(table::PSLLDQ, high, per_chunk - start),
                    0,
                )
            };
            return Some(if start == 0 { low } else { window() });
        }
        for (forms, start) in [(UNPACK_LOW, 0), (UNPACK_HIGH, per_chunk / 2)] {
            if fits(&|lane| (if lane % 2 == 0 { x } else { y }, start + lane / 2)) {
                return Some(self.simd(forms[size_index(vector)], x, y, 0));
            }
        }
        if x == y && vector.bits >= 32 {
            let words = vector.bits / 32;
            let word_picks = picked().flat_map(|(lane, (_, at))| {
                (0..words).map(move |word| (at * words + word) << (2 * (lane * words + word)))
            });
            return Some(self.simd(table::PSHUFD, x, Val::NONE, word_picks.sum::<u32>() as u8));
        }
        if !self.features.contains(Features::SSSE3) || picked().any(|(_, (chunk, _))| chunk != x && chunk != y) {
            return None;
        }
        let gather = |wanted: Val| {
            let mut control = [0x80; 16];
            for (lane, (_, at)) in picked().filter(|(_, (chunk, _))| *chunk == wanted) {
                (0..bytes(1)).for_each(|byte| control[usize::from(bytes(lane) + byte)] = bytes(at) + byte);
            }
            self.simd(table::PSHUFB, wanted, self.wide_imm(u128::from_le_bytes(control)), 0)
        };
        Some(if x == y { gather(x) } else { self.simd(table::POR, gather(x), gather(y), 0) })
    }
}
