//! How undefined bits pass through computations, and which computations make poison.

use super::{Checker, Shadow};
use crate::runtime::Fault;
use ir_core::BinaryOp::{self, *};
use ir_core::IntPredicate::{self, Eq, Ne, Slt, Ugt, Ult};
use ir_core::{CastOp, Flags, FloatKind, FloatPredicate, Op, Type, Value, float};

impl Checker<'_, '_> {
    /// The origin of the first of `shadows` that has an undefined bit. Only the last may be of an aggregate.
    fn blame(&mut self, shadows: &[Shadow]) -> Value {
        let suspects: Vec<Shadow> = shadows.iter().rev().copied().filter(|shadow| !self.is_zero(shadow.mask)).collect();
        let last = suspects.first().map_or(self.zero(Type::I32), |last| last.origin);
        suspects.into_iter().skip(1).fold(last, |later, shadow| {
            let is_undefined = self.any(shadow.mask);
            self.select(is_undefined, shadow.origin, later)
        })
    }

    /// A mask of type `ty` whose lanes are all set where `mask` has any bit.
    fn spread(&mut self, mask: Value, ty: Type) -> Value {
        let lanes = self.is_set(mask);
        self.cast(CastOp::SExt, lanes, ty)
    }

    /// Makes each lane of the result undefined if any operand's is.
    pub(super) fn mix(&mut self, operands: &[Value], ty: Type) {
        let shadows: Vec<Shadow> = operands.iter().map(|&operand| self.shadow(operand)).collect();
        let mask = shadows.iter().fold(self.zero(ty), |mask, shadow| {
            let own = self.spread(shadow.mask, ty);
            self.or(mask, own)
        });
        let origin = self.blame(&shadows);
        self.set_shadow(Shadow { mask, origin });
    }

    /// Sets the shadow, with poison from this instruction in the lanes where `is_poison` holds of defined operands.
    fn set_with_poison(&mut self, mask: Value, operands: &[Shadow], is_poison: Value) {
        let (ty, inherited) = (self.type_of(mask), self.blame(operands));
        let is_fresh = operands.iter().fold(is_poison, |is_fresh, operand| {
            if self.is_zero(is_fresh) || self.is_zero(operand.mask) {
                return is_fresh;
            }
            let is_defined = self.code.compare(Eq, operand.mask, self.zero(self.type_of(operand.mask)));
            self.and(is_fresh, is_defined)
        });
        let (poison, is_any, here) = (self.spread(is_fresh, ty), self.any(is_fresh), self.here());
        let origin = if self.is_zero(mask) { here } else { self.select(is_any, here, inherited) };
        let mask = self.or(mask, poison);
        self.set_shadow(Shadow { mask, origin });
    }

    pub(super) fn compute(&mut self) {
        let inst = self.inst;
        let Some(ty) = self.mask_type(self.body.ty(inst)).filter(|_| !self.body.opcode(inst).is_terminator()) else {
            return;
        };
        if let Op::Binary { op: op @ (UDiv | SDiv | URem | SRem), lhs, rhs, .. } = self.body.op(inst) {
            self.check_division(op, lhs, rhs);
        }
        self.go_after(inst);
        match self.body.op(inst) {
            Op::Binary { op, flags, lhs, rhs } if !op.is_float() => self.integer_operator(op, flags, lhs, rhs),
            Op::Cast { op, flags, value } => self.conversion(op, flags, value, ty),
            Op::ICmp { predicate, lhs, rhs, .. } if self.module.types.is_int_like(self.type_of(lhs)) => {
                self.comparison(predicate, lhs, rhs)
            }
            Op::Gep { .. } if ty != Type::I64 => {}
            Op::Binary { .. } | Op::ICmp { .. } | Op::FCmp { .. } | Op::FNeg { .. } | Op::Gep { .. } => {
                let operands = self.body.operands(inst).to_vec();
                self.mix(&operands, ty);
            }
            Op::Select { condition, if_true, if_false, .. } => self.choice(condition, if_true, if_false, ty),
            Op::ExtractValue { .. } | Op::InsertValue { .. } | Op::ShuffleVector { .. } => self.rearrangement(ty),
            Op::ExtractElement { .. } | Op::InsertElement { .. } => self.rearrangement(ty),
            _ => {}
        }
        // The code generator must not rely on promises that are being checked.
        self.body.set_flags(inst, Flags::empty());
    }

    fn check_division(&mut self, op: BinaryOp, lhs: Value, rhs: Value) {
        let (ty, none) = (self.type_of(rhs), self.zero(Type::I32));
        if rhs.as_const().and_then(|by| self.module.const_as_i64(by)).is_some_and(|by| by > 0) {
            return;
        }
        self.require_defined(rhs, Fault::Divisor);
        let is_zero = self.code.compare(Eq, rhs, self.zero(ty));
        let is_zero = self.any(is_zero);
        self.guard(is_zero, Fault::DivisionByZero, none);
        if matches!(op, SDiv | SRem) {
            let (is_least, is_minus_one) =
                (self.code.compare(Eq, lhs, self.sign_bit(ty)), self.code.compare(Eq, rhs, self.int(ty, -1)));
            let both = self.and(is_least, is_minus_one);
            let overflows = self.any(both);
            self.guard(overflows, Fault::DivisionOverflow, none);
        }
    }

    fn width(&self, ty: Type) -> u32 {
        self.module.types.int_bits(self.module.types.scalar(ty)).unwrap_or(1)
    }

    fn sign_bit(&self, ty: Type) -> Value {
        let (module, scalar) = (self.module, self.module.types.scalar(ty));
        let one = module.const_as_big_int(module.const_int(scalar, 1), false).unwrap_or_default();
        module.const_splat(ty, module.const_big_int(scalar, &(one << (self.width(ty) - 1)))).into()
    }

    fn integer_operator(&mut self, op: BinaryOp, flags: Flags, lhs: Value, rhs: Value) {
        let (a, b, ty) = (self.shadow(lhs), self.shadow(rhs), self.type_of(lhs));
        let either = self.or(a.mask, b.mask);
        let mask = match op {
            _ if self.is_zero(either) => either,
            // A defined bit that decides the result hides an undefined one.
            And | Or => {
                let [open_a, open_b] = [(lhs, a), (rhs, b)].map(|(value, shadow)| {
                    let passes = if op == And { value } else { self.not(value) };
                    self.or(passes, shadow.mask)
                });
                let open = self.and(open_a, open_b);
                self.and(either, open)
            }
            Xor => either,
            // A carry moves only upward.
            Add | Sub | Mul => {
                let above = self.code.binary(Sub, self.zero(ty), either);
                self.or(either, above)
            }
            Shl | LShr | AShr => {
                let (moved, count) = (self.binary(op, a.mask, rhs), self.spread(b.mask, ty));
                self.or(moved, count)
            }
            _ => self.spread(either, ty),
        };
        let mut is_poison = self.zero(self.module.types.shaped_like(Type::I1, ty));
        let limit = i64::from(self.width(ty)) - 1;
        if matches!(op, Shl | LShr | AShr)
            && rhs.as_const().and_then(|by| self.module.const_as_u64(by)).is_none_or(|by| by > limit as u64)
        {
            is_poison = self.code.compare(Ugt, rhs, self.int(ty, limit));
        }
        for flag in
            [Flags::NSW, Flags::NUW, Flags::EXACT, Flags::DISJOINT].into_iter().filter(|&flag| flags.contains(flag))
        {
            let is_broken = self.breaks(op, flag, lhs, rhs);
            is_poison = self.or(is_poison, is_broken);
        }
        self.set_with_poison(mask, &[a, b], is_poison);
    }

    /// Whether the current instruction breaks the promise of `flag`.
    fn breaks(&mut self, op: BinaryOp, flag: Flags, lhs: Value, rhs: Value) -> Value {
        let (result, ty, is_signed) = (Value::from(self.inst), self.type_of(lhs), flag == Flags::NSW);
        let (undone, wanted) = match op {
            Add | Sub if is_signed => {
                let (first, second) = (self.xor(lhs, result), self.xor(rhs, if op == Add { result } else { lhs }));
                let both = self.and(first, second);
                return self.code.compare(Slt, both, self.zero(ty));
            }
            Add => return self.compare(Ult, result, lhs),
            Sub => return self.compare(Ult, lhs, rhs),
            Mul => {
                let wide = self.module.types.shaped_like(self.module.types.int(2 * self.width(ty)), ty);
                let [a, b, product] = [lhs, rhs, result]
                    .map(|value| self.cast(if is_signed { CastOp::SExt } else { CastOp::ZExt }, value, wide));
                (self.binary(Mul, a, b), product)
            }
            Shl => (self.binary(if is_signed { AShr } else { LShr }, result, rhs), lhs),
            LShr | AShr => (self.binary(Shl, result, rhs), lhs),
            UDiv | SDiv => (self.binary(Mul, result, rhs), lhs),
            _ => (self.and(lhs, rhs), self.zero(ty)),
        };
        self.compare(Ne, undone, wanted)
    }

    fn conversion(&mut self, op: CastOp, flags: Flags, value: Value, ty: Type) {
        use CastOp::*;
        let (own, from) = (self.shadow(value), self.type_of(value));
        let mask = match op {
            _ if self.is_zero(own.mask) => self.zero(ty),
            Trunc | ZExt | SExt | BitCast => self.cast(op, own.mask, ty),
            PtrToInt | PtrToAddr | IntToPtr => self.resize(own.mask, ty),
            _ => self.spread(own.mask, ty),
        };
        let mut is_poison = self.zero(self.module.types.shaped_like(Type::I1, ty));
        for (_, extend) in [(Flags::NSW, SExt), (Flags::NUW, ZExt)]
            .into_iter()
            .filter(|&(flag, _)| op == Trunc && flags.contains(flag))
        {
            let undone = self.code.cast(extend, self.inst.into(), from);
            let is_broken = self.compare(Ne, undone, value);
            is_poison = self.or(is_poison, is_broken);
        }
        if flags.contains(Flags::NNEG) {
            is_poison = self.code.compare(Slt, value, self.zero(from));
        } else if let (FpToSi | FpToUi, Some(kind @ (FloatKind::Float | FloatKind::Double)), ..=64) =
            (op, from.as_float(), self.width(ty))
        {
            let end = 1i128 << (self.width(ty) - u32::from(op == FpToSi));
            let least = if op == FpToSi { -end } else { 0 };
            let [too_high, below, far_below] =
                [(FloatPredicate::Uge, end), (FloatPredicate::Olt, least), (FloatPredicate::Ole, least - 1)].map(
                    |(predicate, bound)| {
                        let rhs =
                            self.module.const_float(from, float::from_int(kind, bound).unwrap_or_default()).into();
                        self.emit(Type::I1, Op::FCmp { predicate, flags: Flags::empty(), lhs: value, rhs })
                    },
                );
            // The bound below the least integer may have been rounded up to it.
            let too_low = self.and(below, far_below);
            is_poison = self.or(too_high, too_low);
        }
        self.set_with_poison(mask, &[own], is_poison);
    }

    /// A comparison is defined if it comes out the same whatever the undefined bits are.
    fn comparison(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) {
        let (a, b, ty) = (self.shadow(lhs), self.shadow(rhs), self.type_of(lhs));
        let either = self.or(a.mask, b.mask);
        let mask = if self.is_zero(either) {
            return;
        } else if matches!(predicate, Eq | Ne) {
            let (different, defined) = (self.xor(lhs, rhs), self.not(either));
            let decisive = self.and(different, defined);
            let (is_open, is_undefined) = (self.code.compare(Eq, decisive, self.zero(ty)), self.is_set(either));
            self.and(is_open, is_undefined)
        } else if self.is_zero(b.mask) {
            let sign = if predicate >= IntPredicate::Sgt { self.sign_bit(ty) } else { self.zero(ty) };
            let (ordered, defined) = (self.xor(lhs, sign), self.not(a.mask));
            let [least, most] = [self.and(ordered, defined), self.or(ordered, a.mask)].map(|end| {
                let end = self.xor(end, sign);
                self.compare(predicate, end, rhs)
            });
            self.xor(least, most)
        } else {
            self.is_set(either)
        };
        let origin = self.blame(&[a, b]);
        self.set_shadow(Shadow { mask, origin });
    }

    fn choice(&mut self, condition: Value, if_true: Value, if_false: Value, ty: Type) {
        let [own, a, b] = [condition, if_true, if_false].map(|operand| self.shadow(operand));
        let chosen = self.select(condition, a.mask, b.mask);
        let mask = self.code.select(own.mask, self.all_ones(ty).into(), chosen);
        let origin = if self.type_of(condition) == Type::I1 {
            self.select(condition, a.origin, b.origin)
        } else {
            self.blame(&[a, b])
        };
        let origin = self.blame(&[own, Shadow { mask: chosen, origin }]);
        self.set_shadow(Shadow { mask, origin });
    }

    /// Does to the masks what the instruction does to its operands.
    fn rearrangement(&mut self, ty: Type) {
        use ir_core::Opcode::{ExtractElement, ExtractValue};
        let count = if matches!(self.body.opcode(self.inst), ExtractValue | ExtractElement) { 1 } else { 2 };
        let operands = self.body.operands(self.inst)[..count].to_vec();
        let shadows: Vec<Shadow> = operands.iter().map(|&operand| self.shadow(operand)).collect();
        if shadows.iter().all(|shadow| self.is_zero(shadow.mask)) || self.mask_type(self.type_of(operands[0])).is_none()
        {
            return;
        }
        let (first, last) = (shadows[0].mask, shadows[count - 1].mask);
        let mask = match self.body.op(self.inst) {
            Op::ExtractValue { indices, .. } => {
                let indices = &indices.to_vec();
                self.emit(ty, Op::ExtractValue { aggregate: first, indices })
            }
            Op::InsertValue { indices, .. } => {
                let indices = &indices.to_vec();
                self.emit(ty, Op::InsertValue { aggregate: first, element: last, indices })
            }
            Op::ExtractElement { index, .. } => self.emit(ty, Op::ExtractElement { vector: first, index }),
            Op::InsertElement { index, .. } => self.emit(ty, Op::InsertElement { vector: first, element: last, index }),
            Op::ShuffleVector { mask, .. } => {
                // A lane that the mask leaves open is taken to be the first.
                let module = self.module;
                let lanes = module.const_elements(mask).unwrap_or_default().into_iter();
                let lanes: Vec<_> = lanes
                    .map(|lane| if module.is_undefined(lane) { module.const_zero(Type::I32) } else { lane })
                    .collect();
                self.emit(
                    ty,
                    Op::ShuffleVector {
                        lhs: first,
                        rhs: last,
                        mask: module.const_aggregate(module.const_type(mask), &lanes),
                    },
                )
            }
            _ => return,
        };
        let is_nested = self.module.types.is_aggregate(self.type_of(last));
        let origin = if is_nested {
            shadows[count - 1].origin
        } else {
            self.blame(&[shadows[count - 1], shadows[0]][2 - count..])
        };
        self.set_shadow(Shadow { mask, origin });
    }
}
