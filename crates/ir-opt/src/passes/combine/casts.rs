//! Rules for conversions.

use super::Combiner;
use crate::function::{is_simple, mask};
use ir_core::CastOp::{self, *};
use ir_core::{BinaryOp, Flags, Op, Type, Value};

/// How deep an expression is computed again in a narrower type.
const MAX_NARROWING: u32 = 4;

impl Combiner<'_, '_> {
    pub(super) fn conversion(&mut self, op: CastOp, flags: Flags, value: Value) -> Option<Value> {
        let (ty, from) = (self.ty, self.type_of(value));
        if from == ty {
            return Some(value);
        } else if let Op::Cast { op: first, flags: first_flags, value: source } = self.def(value)
            && let Some(both) = self.two_conversions([first, op], first_flags, flags, source, from)
        {
            return Some(both);
        }
        match (op, self.def(value)) {
            // A copy of bytes that turn out to be a pointer or a float.
            (BitCast | IntToPtr, Op::Load { address, access })
                if is_simple(access)
                    && self.has_one_use(value)
                    && self.is_plain_type(ty)
                    && self.is_plain_type(from)
                    && self.store_size(ty) == self.store_size(from) =>
            {
                Some(self.f.emit(value.as_inst()?, ty, Op::Load { address, access }))
            }
            (SExt, _) if self.is_non_negative(value) => {
                Some(self.emit(ty, Op::Cast { op: ZExt, flags: Flags::NNEG, value }))
            }
            (UiToFp, _) if self.is_non_negative(value) => Some(self.cast(SiToFp, value, ty)),
            (Trunc, _) => self.truncation(value).or_else(|| self.over_choice()),
            _ => self.over_choice(),
        }
    }

    /// What `source` becomes by way of the type `middle`.
    fn two_conversions(
        &mut self,
        ops: [CastOp; 2],
        first: Flags,
        second: Flags,
        source: Value,
        middle: Type,
    ) -> Option<Value> {
        let (ty, from) = (self.ty, self.type_of(source));
        let holds_pointer = |int| int == self.index_type() && self.is_plain_type(Type::PTR);
        match ops {
            [BitCast, BitCast] | [Trunc, Trunc] | [SExt, SExt] => Some(self.cast(ops[0], source, ty)),
            [ZExt, ZExt | SExt] => Some(self.emit(ty, Op::Cast { op: ZExt, flags: first, value: source })),
            [FpExt, FpTrunc] => (from == ty).then_some(source),
            [PtrToInt, IntToPtr] => (from == ty && ty == Type::PTR && holds_pointer(middle)).then_some(source),
            [IntToPtr, PtrToInt] => (from == ty && middle == Type::PTR && holds_pointer(ty)).then_some(source),
            _ if self.module.types.vector_shape(ty).is_some() => None,
            [ZExt | SExt, Trunc] => Some(self.f.emit_resize(self.inst, ops[0], source, ty)),
            [Trunc, SExt] if first.contains(Flags::NSW) => Some(self.f.emit_resize(self.inst, SExt, source, ty)),
            [Trunc, ZExt]
                if first.contains(Flags::NUW) || (first.contains(Flags::NSW) && second.contains(Flags::NNEG)) =>
            {
                Some(self.f.emit_resize(self.inst, ZExt, source, ty))
            }
            [Trunc, ZExt] if from == ty && self.bits(ty).is_some() => {
                Some(self.with_int(BinaryOp::And, source, mask(self.bits(middle)?)))
            }
            _ => None,
        }
    }

    fn truncation(&mut self, value: Value) -> Option<Value> {
        let (ty, width) = (self.ty, self.bits(self.ty)?);
        if let Some(exact) = self.known(self.inst.into(), width).exact() {
            Some(self.own(exact))
        } else if let Some(simpler) = self.without_unwanted(value, mask(width)) {
            Some(self.cast(Trunc, simpler, ty))
        } else {
            (self.narrows(value, width, MAX_NARROWING) && self.inst_of(value, ir_core::Opcode::Binary).is_some())
                .then(|| self.narrowed(value))
        }
    }

    /// Whether `value` is arithmetic whose low bits follow from constants and from values that were widened.
    fn narrows(&self, value: Value, width: u32, depth: u32) -> bool {
        use BinaryOp::{Add, And, Mul, Or, Shl, Sub, Xor};
        match self.def(value) {
            Op::Cast { op: ZExt | SExt, value, .. } => self.type_of(value) == self.ty,
            Op::Binary { op, lhs, rhs, .. } if depth > 0 && self.has_one_use(value) => {
                (matches!(op, Add | Sub | Mul | And | Or | Xor)
                    || (op == Shl && self.int(rhs).is_some_and(|count| count < width.into())))
                    && [lhs, rhs].iter().all(|&operand| self.narrows(operand, width, depth - 1))
            }
            _ => self.int(value).is_some(),
        }
    }

    fn narrowed(&mut self, value: Value) -> Value {
        match self.def(value) {
            Op::Cast { value, .. } => value,
            Op::Binary { op, lhs, rhs, .. } => {
                let (lhs, rhs) = (self.narrowed(lhs), self.narrowed(rhs));
                self.binary(op, lhs, rhs)
            }
            _ => self.cast(Trunc, value, self.ty),
        }
    }
}
