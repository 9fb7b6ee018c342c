//! Floating-point arithmetic and comparisons. `half` and `bfloat` compute in `float`, and `fp128` calls the
//! compiler's runtime library.

use ir_core::{BinaryOp, CastOp, FloatKind, FloatPredicate, IntPredicate, Type};
use x86::{Cond, table};

use super::shape::{Shape, float_part};
use super::{Lower, Operand};
use crate::lir::{FloatOp, Inst, IntOp, Ty, Val};

pub(super) fn is_short(kind: FloatKind) -> bool {
    kind.bits() == 16
}

impl Lower<'_> {
    /// The float or vector `a`, converted to lanes of `to`.
    pub(super) fn with_format(&self, a: Operand, to: Type) -> Operand {
        self.cast(CastOp::FpExt, a, self.module.types.shaped_like(to, a.ty))
    }

    /// The representation of `a`, as integers.
    pub(super) fn bits_of(&self, a: Operand) -> Operand {
        self.bitcast(a, self.ints_like(self.lane_width(a.ty), a.ty))
    }

    pub(super) fn float_op(&self, op: FloatOp, ty: Ty, a: Val, b: Val) -> Val {
        self.emit(ty, |dst| Inst::Float { op, ty, dst, a, b })
    }

    pub(super) fn float_binary(&self, op: BinaryOp, kind: FloatKind, a: Operand, b: Operand) -> Operand {
        if is_short(kind) {
            return self.with_format(
                self.binary(op, self.with_format(a, Type::FLOAT), self.with_format(b, Type::FLOAT)),
                a.ty,
            );
        }
        let (op, soft) = match op {
            BinaryOp::FAdd => (FloatOp::Add, "__addtf3"),
            BinaryOp::FSub => (FloatOp::Sub, "__subtf3"),
            BinaryOp::FMul => (FloatOp::Mul, "__multf3"),
            BinaryOp::FDiv => (FloatOp::Div, "__divtf3"),
            _ => return self.math_call("fmod", a.ty, &[a, b]),
        };
        match float_part(kind) {
            Ty::V128 => self.library_call(soft, a.ty, &[a, b]),
            ty => Operand::one(a.ty, self.float_op(op, ty, a.val, b.val)),
        }
    }

    pub(super) fn fneg(&self, a: Operand) -> Operand {
        self.change_sign(a, FloatOp::Neg)
    }

    pub(super) fn fabs(&self, a: Operand) -> Operand {
        self.change_sign(a, FloatOp::Abs)
    }

    fn change_sign(&self, a: Operand, op: FloatOp) -> Operand {
        match a.ty.as_float().map(float_part) {
            Some(Ty::F80) => Operand::one(a.ty, self.float_op(op, Ty::F80, a.val, Val::NONE)),
            Some(ty @ (Ty::F32 | Ty::F64 | Ty::V128)) => {
                let sign = 1u128 << (ty.bits() - 1);
                let (form, mask) = if op == FloatOp::Neg { (table::XORPS, sign) } else { (table::ANDPS, sign - 1) };
                Operand::one(a.ty, self.machine(ty, form, x86::Size::D, [Val::NONE, a.val, self.wide_imm(mask)], 0))
            }
            _ => {
                let bits = self.bits_of(a);
                let sign = self.sign_bit(bits.ty);
                self.bitcast(
                    if op == FloatOp::Neg { self.xor(bits, sign) } else { self.and(bits, self.not(sign)) },
                    a.ty,
                )
            }
        }
    }

    pub(super) fn is_nan(&self, a: Operand) -> Operand {
        self.fcmp(FloatPredicate::Uno, a, a)
    }

    pub(super) fn fcmp(&self, predicate: FloatPredicate, a: Operand, b: Operand) -> Operand {
        use FloatPredicate::*;
        let kind = match self.shape(a.ty) {
            _ if matches!(predicate, False | True) => {
                return self.number(self.ints_like(1, a.ty), -i64::from(predicate == True));
            }
            Shape::Vector(vector) => return self.vector_fcmp(predicate, vector, a, b),
            Shape::Float(FloatKind::Fp128) => return self.soft_compare(predicate, a, b),
            Shape::Float(kind) => kind,
            _ => return self.zero(Type::I1),
        };
        if is_short(kind) {
            return self.fcmp(predicate, self.with_format(a, Type::FLOAT), self.with_format(b, Type::FLOAT));
        }
        let forward = |cond| self.compare(cond, float_part(kind), a.val, b.val);
        let backward = |cond| self.compare(cond, float_part(kind), b.val, a.val);
        let result = match predicate {
            Oeq => self.int(IntOp::And, Ty::I8, forward(Cond::E), forward(Cond::Np)),
            Une => self.int(IntOp::Or, Ty::I8, forward(Cond::Ne), forward(Cond::P)),
            Ogt => forward(Cond::A),
            Oge => forward(Cond::Ae),
            Olt => backward(Cond::A),
            Ole => backward(Cond::Ae),
            One => forward(Cond::Ne),
            Ord => forward(Cond::Np),
            Uno => forward(Cond::P),
            Ueq => forward(Cond::E),
            Ugt => backward(Cond::B),
            Uge => backward(Cond::Be),
            Ult => forward(Cond::B),
            Ule | False | True => forward(Cond::Be),
        };
        Operand::one(Type::I1, result)
    }

    fn soft_compare(&self, predicate: FloatPredicate, a: Operand, b: Operand) -> Operand {
        use FloatPredicate::*;
        let (name, test) = match predicate {
            Oeq => ("__eqtf2", IntPredicate::Eq),
            Ogt => ("__gttf2", IntPredicate::Sgt),
            Oge => ("__getf2", IntPredicate::Sge),
            Olt => ("__lttf2", IntPredicate::Slt),
            Ole => ("__letf2", IntPredicate::Sle),
            Ord => ("__unordtf2", IntPredicate::Eq),
            One => return self.or(self.soft_compare(Olt, a, b), self.soft_compare(Ogt, a, b)),
            _ => return self.not(self.fcmp(opposite(predicate), a, b)),
        };
        self.icmp_imm(test, self.library_call(name, Type::I32, &[a, b]), 0)
    }
}

/// The predicate that holds exactly when `predicate` does not.
pub(super) fn opposite(predicate: FloatPredicate) -> FloatPredicate {
    FloatPredicate::ALL[predicate as usize ^ 15]
}
