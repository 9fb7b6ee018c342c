//! Intrinsics that work across the lanes of a vector: reductions, permutations and masked memory access.

use ir_core::{BinaryOp, CastOp, IntPredicate, Type};

use super::shape::Vector;
use super::{Lower, Operand};
use crate::lir::{Address, Inst, Ty, Val};

impl Lower<'_> {
    pub(super) fn vector_intrinsic(&self, name: &str, ty: Type, args: &[Operand]) -> Option<Operand> {
        let types = &self.module.types;
        let len_of = |ty| self.vector_of(ty).map(|vector| vector.len);
        let pick = |a, b, lane: &dyn Fn(u32) -> u32| {
            Some(self.shuffle(ty, a, b, &(0..len_of(ty)?).map(|at| Some(lane(at))).collect::<Vec<_>>()))
        };
        let constant = |index: usize| self.known_unsigned(args[index]).map(|value| value as u32);
        let steps = |ty| {
            let lanes = (0..len_of(ty)?).map(|at| self.number(types.scalar(ty), at.into()));
            Some(self.build_vector(ty, &lanes.collect::<Vec<_>>()))
        };
        match name {
            "vector.reverse" => pick(args[0], args[0], &|at| len_of(ty).unwrap_or(1) - 1 - at),
            "vector.extract" => constant(1).and_then(|start| pick(args[0], args[0], &|at| start + at)),
            "vector.splice.left" => constant(2).and_then(|start| pick(args[0], args[1], &|at| start + at)),
            "vector.splice.right" => {
                len_of(ty)?.checked_sub(constant(2)?).and_then(|start| pick(args[0], args[1], &|at| start + at))
            }
            "vector.insert" => {
                let mut lanes = self.lanes(args[0]);
                lanes.iter_mut().skip(constant(2)? as usize).zip(self.lanes(args[1])).for_each(|(old, new)| *old = new);
                Some(self.build_vector(ty, &lanes))
            }
            "stepvector" => steps(ty),
            "get.active.lane.mask" => {
                let counters = types.shaped_like(args[0].ty, ty);
                let left = self.integer_intrinsic("usub.sat", args[0].ty, &[args[1], args[0]])?;
                Some(self.icmp(IntPredicate::Ult, steps(counters)?, self.splat_if_vector(counters, left)))
            }
            "experimental.cttz.elts" => {
                let mask = self.icmp_imm(IntPredicate::Ne, args[0], 0).as_type(self.int_type(len_of(args[0].ty)?));
                Some(self.with_width(self.trailing_zeros(mask), self.width(ty), false))
            }
            "vector.partial.reduce.add" | "vector.partial.reduce.fadd" => {
                let (mut sums, op) =
                    (self.lanes(args[0]), if name.ends_with("fadd") { BinaryOp::FAdd } else { BinaryOp::Add });
                for (lane, at) in self.lanes(args[1]).into_iter().zip((0..sums.len()).cycle()) {
                    sums[at] = self.binary(op, sums[at], lane);
                }
                Some(self.build_vector(ty, &sums))
            }
            "masked.load" | "masked.gather" | "masked.expandload" => {
                Some(self.masked(name, args[0], args[1], args[2], true))
            }
            "masked.store" | "masked.scatter" | "masked.compressstore" => {
                Some(self.masked(name, args[1], args[2], args[0], false))
            }
            "experimental.vector.compress" => {
                let start = (args[2], self.zero(Type::I32));
                let place = |(packed, next), (lane, is_on)| {
                    let packed = self.select(is_on, self.insert_element(packed, lane, next), packed);
                    (packed, self.add(next, self.with_width(is_on, 32, false)))
                };
                Some(self.lanes(args[0]).into_iter().zip(self.lanes(args[1])).fold(start, place).0)
            }
            "experimental.vector.extract.last.active" => {
                let lanes = self.lanes(args[0]).into_iter().zip(self.lanes(args[1]));
                Some(lanes.fold(args[2], |last, (lane, is_on)| self.select(is_on, lane, last)))
            }
            "experimental.vector.match" => {
                let is_found = |needle| self.icmp(IntPredicate::Eq, args[0], self.splat_if_vector(args[0].ty, needle));
                let any = self.lanes(args[1]).into_iter().map(is_found).fold(self.zero(ty), |a, b| self.or(a, b));
                Some(self.and(any, args[2]))
            }
            "matrix.transpose" => {
                let (rows, columns) = (constant(1)?, constant(2)?);
                pick(args[0], args[0], &|at| at % columns * rows + at / columns)
            }
            _ if name.starts_with("vector.interleave") => {
                let sources: Vec<_> = args.iter().map(|&arg| self.lanes(arg)).collect();
                let lanes = (0..sources[0].len()).flat_map(|at| sources.iter().map(move |source| source[at]));
                Some(self.build_vector(ty, &lanes.collect::<Vec<_>>()))
            }
            _ if name.starts_with("vector.deinterleave") => {
                let (lanes, ways, part) =
                    (self.lanes(args[0]), types.element_count(ty)? as usize, types.element(ty, 0)?);
                let way =
                    |start| self.build_vector(part, &lanes[start..].iter().step_by(ways).copied().collect::<Vec<_>>());
                Some(self.aggregate(ty, &(0..ways).map(way).collect::<Vec<_>>()))
            }
            _ => self.reduce(name.strip_prefix("vector.reduce.")?, ty, args),
        }
    }

    fn reduce(&self, operation: &str, ty: Type, args: &[Operand]) -> Option<Operand> {
        if ty == Type::I1 && matches!(operation, "and" | "or") {
            let mask = args[0].as_type(self.int_type(self.width(args[0].ty)));
            return Some(if operation == "and" {
                self.icmp_imm(IntPredicate::Eq, mask, -1)
            } else {
                self.icmp_imm(IntPredicate::Ne, mask, 0)
            });
        }
        let (mut vector, start) = args.split_last().map(|(&vector, start)| (vector, start))?;
        // Only a sum or product of floats has a start, and an order to keep.
        let may_reorder = start.is_empty() || self.fast_math().contains(ir_core::Flags::REASSOC);
        while let Some(shape) = self.chunked(vector.ty).filter(|shape| shape.len.is_multiple_of(2) && may_reorder) {
            let (len, half_type) = (shape.len / 2, self.module.types.vector(shape.element, shape.len / 2, false));
            let half =
                |first| self.shuffle(half_type, vector, vector, &(first..first + len).map(Some).collect::<Vec<_>>());
            vector = self.reduction_step(operation, half(0), half(len))?;
        }
        let mut lanes = start.iter().copied().chain(self.lanes(vector));
        let first = lanes.next()?;
        lanes.try_fold(first, |a, b| self.reduction_step(operation, a, b))
    }

    pub(super) fn reduction_step(&self, operation: &str, a: Operand, b: Operand) -> Option<Operand> {
        match (BinaryOp::from_keyword(operation.as_bytes()), operation.strip_prefix('f')) {
            (Some(op), _) => Some(self.binary(op, a, b)),
            (None, Some(extreme)) => {
                Some(self.float_extreme(extreme.starts_with("max"), extreme.ends_with("imum"), a, b))
            }
            (None, None) => self.integer_intrinsic(operation, a.ty, &[a, b]),
        }
    }

    /// A masked load or store of whole chunks, with AVX2.
    fn masked_natively(&self, pointer: Val, mask: Operand, values: Operand, is_load: bool) -> Operand {
        let lanes = self.cast(CastOp::SExt, mask, self.ints_like(self.lane_width(values.ty), values.ty));
        let is_paired = self.is_paired(values.ty);
        let (ty, parts) =
            (if is_paired { Ty::V256 } else { Ty::V128 }, |a| if is_paired { self.pairs(a) } else { self.vals(a) });
        let addresses = (0..).step_by(ty.bytes() as usize).map(|offset| Address::at(pointer, offset));
        let places = parts(lanes).into_iter().zip(addresses);
        if !is_load {
            places
                .zip(parts(values))
                .for_each(|((mask, address), a)| self.push(Inst::MaskedStore { ty, a, mask, address }));
            return Operand::VOID;
        }
        let loads = places.map(|(mask, address)| self.emit(ty, |dst| Inst::MaskedLoad { ty, dst, mask, address }));
        let loaded = if is_paired { self.unpair(values.ty, loads) } else { self.collect(values.ty, loads) };
        if self.known_splat(values) == Some(0) { loaded } else { self.blend(lanes, loaded, values) }
    }

    /// Loads or stores the lanes that `mask` selects. Each other lane accesses a harmless slot instead.
    pub(super) fn masked(
        &self,
        name: &str,
        pointers: Operand,
        mask: Operand,
        values: Operand,
        is_load: bool,
    ) -> Operand {
        let element = self.module.types.scalar(values.ty);
        let bits = self.width(element);
        if !bits.is_multiple_of(8) {
            return self.refuse(values.ty, "masked access to lanes that are not whole bytes");
        }
        let (harmless, stride) =
            (Operand::one(Type::PTR, self.slot_for(element)), self.number(Type::I64, i64::from(bits / 8)));
        let (is_packed, own_pointers) = (name.contains("expand") || name.contains("compress"), self.lanes(pointers));
        let is_whole = |vector: Vector| vector.bits >= 32 && vector.total_bits().is_multiple_of(128);
        if self.pairs_chunks && pointers.ty == Type::PTR && !is_packed && self.chunked(values.ty).is_some_and(is_whole)
        {
            return self.masked_natively(pointers.val, mask, values, is_load);
        }
        let mut next = own_pointers[0];
        let lane = |(at, (value, is_on)): (usize, (Operand, Operand))| {
            let pointer = if self.vector_of(pointers.ty).is_some() { own_pointers[at] } else { next };
            next = self.add(next, if is_packed { self.select(is_on, stride, self.zero(Type::I64)) } else { stride });
            let address = Address::at(self.select(is_on, pointer, harmless).val, 0);
            if is_load {
                return self.select(is_on, self.load(element, address, false), value);
            }
            self.store(value, address, false);
            value
        };
        let lanes: Vec<_> = self.lanes(values).into_iter().zip(self.lanes(mask)).enumerate().map(lane).collect();
        if is_load { self.build_vector(values.ty, &lanes) } else { Operand::VOID }
    }
}
