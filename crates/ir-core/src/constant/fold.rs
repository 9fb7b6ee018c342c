//! Folds constant expressions exactly as far as LLVM does while reading, which is without the data layout.
//! Folding more, or less, would change what a module prints as. Removed operators are left to `ir-upgrade`.

use super::{Constant, Expr, ExprOp};
use crate::{BinaryOp, CastOp, Const, Flags, Module, Type, TypeKind};
use num_bigint::BigInt;
use smallvec::SmallVec;

impl Module {
    /// The constant expression `expr`, folded. Its operands must be of the types that its operator needs, and a
    /// shuffle's mask comes from [`Self::shuffle_result`].
    pub fn const_expr(&self, expr: Expr<'_>) -> Const {
        let folded = match (expr.op, expr.operands) {
            (op, _) if op.is_removed() || !self.can_fold_lanes(expr.ty) => None,
            (ExprOp::Cast(op), &[value]) => self.fold_cast(op, value, expr.ty),
            (ExprOp::Binary(op), &[lhs, rhs]) => self.fold_binary(op, lhs, rhs),
            (ExprOp::Gep { .. }, _) => Some(self.fold_gep(expr)),
            (ExprOp::ExtractElement, &[vector, index]) => self.fold_extract(expr.ty, vector, index),
            (ExprOp::InsertElement, &[vector, element, index]) => self.fold_insert(expr.ty, vector, element, index),
            (ExprOp::ShuffleVector, &[lhs, rhs, mask]) => self.fold_shuffle(expr.ty, lhs, rhs, mask),
            _ => None,
        };
        folded.unwrap_or_else(|| self.intern_expr(expr))
    }

    /// Whether a value of type `ty` may be written out lane by lane. A short text can name billions of them.
    pub fn can_fold_lanes(&self, ty: Type) -> bool {
        const MAX_LANES: u32 = 1 << 20;
        self.types.vector_shape(ty).is_none_or(|(len, scalable)| scalable || len <= MAX_LANES)
    }

    /// `value` converted to `ty`, folded.
    pub fn const_cast(&self, op: CastOp, value: Const, ty: Type) -> Const {
        self.const_expr(Expr { ty, op: ExprOp::Cast(op), flags: Flags::empty(), operands: &[value] })
    }

    /// `lhs op rhs`, folded.
    pub fn const_binary(&self, op: BinaryOp, lhs: Const, rhs: Const) -> Const {
        self.const_expr(Expr {
            ty: self.const_type(lhs),
            op: ExprOp::Binary(op),
            flags: Flags::empty(),
            operands: &[lhs, rhs],
        })
    }

    fn is_poison(&self, constant: Const) -> bool {
        matches!(self.constant(constant), Constant::Poison(_))
    }

    fn lane(&self, vector: Const, index: u64) -> Const {
        let (ty, operands) =
            (self.types.scalar(self.const_type(vector)), &[vector, self.const_int(Type::I32, index as i64)]);
        self.const_element(vector, index).unwrap_or_else(|| {
            self.const_expr(Expr { ty, op: ExprOp::ExtractElement, flags: Flags::empty(), operands })
        })
    }

    fn fold_cast(&self, op: CastOp, value: Const, to: Type) -> Option<Const> {
        let from = self.const_type(value);
        if from == to {
            return Some(value);
        }
        match self.constant(value) {
            Constant::Poison(_) => return Some(self.const_poison(to)),
            Constant::Undef(_) => return Some(self.const_undef(to)),
            _ if self.is_zero(value) && op != CastOp::AddrSpaceCast && to != Type::X86_AMX => {
                return Some(self.const_zero(to));
            }
            Constant::Expr(Expr { op: ExprOp::Cast(first), operands: &[inner], .. }) => {
                if let Some(both) = self.merged_cast(first, op, [self.const_type(inner), from, to]) {
                    return Some(self.const_cast(both, inner, to));
                }
            }
            Constant::Data { .. } | Constant::Aggregate { .. }
                if self.types.vector_shape(from) == self.types.vector_shape(to) =>
            {
                let lanes = self
                    .const_elements(value)?
                    .into_iter()
                    .map(|lane| self.const_cast(op, lane, self.types.scalar(to)));
                return Some(self.const_aggregate(to, &lanes.collect::<Vec<_>>()));
            }
            _ => {}
        }
        match op {
            CastOp::Trunc => Some(self.const_big_int(to, &self.const_as_big_int(value, false)?)),
            CastOp::BitCast => self.fold_bitcast(value, from, to),
            _ => None,
        }
    }

    /// The one cast that does the work of two.
    fn merged_cast(&self, first: CastOp, second: CastOp, [from, middle, to]: [Type; 3]) -> Option<CastOp> {
        use CastOp::{AddrSpaceCast, BitCast, IntToPtr, PtrToAddr, PtrToInt, Trunc};
        let reshapes = |a, b| self.types.vector_shape(a).is_some() != self.types.vector_shape(b).is_some();
        let is_int = |ty| self.types.int_bits(ty).is_some();
        match (first, second) {
            (BitCast, BitCast) => Some(BitCast),
            (BitCast, _) if reshapes(from, middle) => None,
            (_, BitCast) if reshapes(middle, to) => None,
            (Trunc, Trunc) | (PtrToInt, Trunc) => Some(first),
            (Trunc | PtrToInt | PtrToAddr, BitCast) if is_int(to) => Some(first),
            (BitCast, Trunc | IntToPtr) if is_int(from) => Some(second),
            (AddrSpaceCast, AddrSpaceCast) => Some(if from == to { BitCast } else { AddrSpaceCast }),
            _ => None,
        }
    }

    /// The representation of an integer or float, as a non-negative number.
    fn scalar_bits(&self, constant: Const) -> Option<BigInt> {
        match self.constant(constant) {
            Constant::Float { bits, .. } => Some(bits.into()),
            _ => self.const_as_big_int(constant, false),
        }
    }

    fn scalar_from_bits(&self, ty: Type, bits: &BigInt) -> Option<Const> {
        match self.types.kind(ty) {
            TypeKind::Int(_) => Some(self.const_big_int(ty, bits)),
            TypeKind::Float(_) => Some(self.const_float(ty, u128::try_from(bits & BigInt::from(u128::MAX)).ok()?)),
            _ => None,
        }
    }

    fn fold_bitcast(&self, value: Const, from: Type, to: Type) -> Option<Const> {
        let lane = self.splat_value(value).unwrap_or(value);
        let bits = self.scalar_bits(lane)?;
        if bits.magnitude().count_ones() == self.types.primitive_bits(self.const_type(lane))?.0 {
            return Some(self.const_splat(to, self.scalar_from_bits(self.types.scalar(to), &BigInt::from(-1))?));
        }
        if lane != value {
            return None;
        }
        if self.types.vector_shape(to).is_some() {
            let single = self.const_aggregate(self.types.vector(from, 1, false), &[value]);
            return Some(self.const_cast(CastOp::BitCast, single, to));
        }
        // Which half of a ppc_fp128 comes first depends on the byte order.
        self.scalar_from_bits(to, &bits).filter(|_| from != Type::PPC_FP128 && to != Type::PPC_FP128)
    }

    fn fold_binary(&self, op: BinaryOp, lhs: Const, rhs: Const) -> Option<Const> {
        let ty = self.const_type(lhs);
        let commutes = op != BinaryOp::Sub;
        if commutes && self.is_zero(lhs) {
            return Some(rhs);
        } else if self.is_zero(rhs) {
            return Some(lhs);
        } else if self.is_poison(lhs) || self.is_poison(rhs) {
            return Some(self.const_poison(ty));
        }
        let shape = self.types.vector_shape(ty);
        let undefined = (self.is_undefined(lhs), self.is_undefined(rhs));
        if shape.is_none_or(|(_, scalable)| scalable) && (undefined.0 || undefined.1) {
            return Some(if op == BinaryOp::Xor && undefined == (true, true) {
                self.const_zero(ty)
            } else {
                self.const_undef(ty)
            });
        }
        match (self.const_as_big_int(lhs, false), self.const_as_big_int(rhs, false)) {
            (Some(a), Some(b)) => {
                let result = match op {
                    BinaryOp::Add => a + b,
                    BinaryOp::Sub => a - b,
                    _ => a ^ b,
                };
                return Some(self.const_big_int(ty, &result));
            }
            (Some(_), None) if commutes => return Some(self.const_binary(op, rhs, lhs)),
            _ => {}
        }
        if let Some((len, scalable)) = shape {
            if let (Some(a), Some(b)) = (self.splat_value(lhs), self.splat_value(rhs)) {
                return Some(self.const_splat(ty, self.const_binary(op, a, b)));
            } else if !scalable {
                let lanes =
                    (0..len.into()).map(|index| self.const_binary(op, self.lane(lhs, index), self.lane(rhs, index)));
                return Some(self.const_aggregate(ty, &lanes.collect::<Vec<_>>()));
            }
        }
        let same_op = |constant| match self.constant(constant) {
            Constant::Expr(Expr { op: ExprOp::Binary(inner), operands: &[a, b], .. }) if inner == op => Some((a, b)),
            _ => None,
        };
        if let Some((a, b)) = same_op(lhs).filter(|_| commutes) {
            let tail = self.const_binary(op, b, rhs);
            if same_op(tail).is_none() {
                return Some(self.const_binary(op, a, tail));
            }
        }
        let is_expr = |constant| matches!(self.constant(constant), Constant::Expr(_));
        if commutes && !is_expr(lhs) && is_expr(rhs) {
            return self.fold_binary(op, rhs, lhs);
        }
        (ty == Type::I1 && op != BinaryOp::Xor).then(|| self.const_binary(BinaryOp::Xor, lhs, rhs))
    }

    fn fold_gep(&self, expr: Expr<'_>) -> Const {
        let (ExprOp::Gep { source, in_range }, [base, indices @ ..]) = (expr.op, expr.operands) else { unreachable!() };
        match self.constant(*base) {
            _ if indices.is_empty() => return *base,
            Constant::Poison(_) => return self.const_poison(expr.ty),
            Constant::Undef(_) => return self.const_undef(expr.ty),
            _ if in_range.is_none() && indices.iter().all(|&index| self.is_zero(index) || self.is_undefined(index)) => {
                return if self.const_type(*base) == expr.ty { *base } else { self.const_splat(expr.ty, *base) };
            }
            _ if self.types.vector_shape(expr.ty).is_none() => return self.intern_expr(expr),
            _ => {}
        }
        // In a vector expression, fields are selected by scalars and everything else by vectors.
        let mut operands: SmallVec<[Const; 8]> = smallvec::smallvec![*base];
        let mut within = None;
        for &index in indices {
            let index_type = self.const_type(index);
            let index = if within.is_some_and(|ty| self.types.as_struct(ty).is_some()) {
                self.splat_value(index).unwrap_or(index)
            } else if self.types.vector_shape(index_type).is_none() {
                self.const_splat(self.types.shaped_like(index_type, expr.ty), index)
            } else {
                index
            };
            within = within.map_or(Some(source), |ty| self.types.element(ty, self.const_as_u64(index).unwrap_or(0)));
            operands.push(index);
        }
        self.intern_expr(Expr { operands: &operands, ..expr })
    }

    fn fold_extract(&self, ty: Type, vector: Const, index: Const) -> Option<Const> {
        if self.is_poison(vector) || self.is_undefined(index) {
            return Some(self.const_poison(ty));
        } else if self.is_undefined(vector) {
            return Some(self.const_undef(ty));
        }
        let lane = u64::try_from(self.const_as_big_int(index, false)?).unwrap_or(u64::MAX);
        let (len, scalable) = self.types.vector_shape(self.const_type(vector))?;
        if lane >= len.into() {
            return (!scalable).then(|| self.const_poison(ty));
        }
        match self.constant(vector) {
            Constant::Expr(gep @ Expr { op: ExprOp::Gep { .. }, .. }) => {
                let scalar = |&operand: &Const| match self.types.vector_shape(self.const_type(operand)) {
                    Some(_) => self.lane(operand, lane),
                    None => operand,
                };
                Some(self.const_expr(Expr {
                    ty,
                    operands: &gep.operands.iter().map(scalar).collect::<Vec<_>>(),
                    ..gep
                }))
            }
            Constant::Expr(Expr { op: ExprOp::InsertElement, operands: &[base, element, at], .. }) => {
                Some(if self.const_as_u64(at)? == lane { element } else { self.lane(base, lane) })
            }
            _ => self.const_element(vector, lane).or_else(|| self.splat_value(vector)),
        }
    }

    fn fold_insert(&self, ty: Type, vector: Const, element: Const, index: Const) -> Option<Const> {
        if self.is_undefined(index) {
            return Some(self.const_poison(ty));
        } else if self.is_zero(vector) && self.is_zero(element) {
            return Some(vector);
        }
        let at = u64::try_from(self.const_as_big_int(index, false)?).unwrap_or(u64::MAX);
        let len = self.types.element_count(ty)?;
        if at >= len {
            return Some(self.const_poison(ty));
        }
        let lanes = (0..len).map(|lane| if lane == at { element } else { self.lane(vector, lane) });
        Some(self.const_aggregate(ty, &lanes.collect::<Vec<_>>()))
    }

    fn fold_shuffle(&self, ty: Type, lhs: Const, rhs: Const, mask: Const) -> Option<Const> {
        if self.is_undefined(mask) {
            return Some(self.const_poison(ty));
        }
        let (len, scalable) = self.types.vector_shape(self.const_type(lhs))?;
        if self.is_zero(mask) {
            let first = self.lane(lhs, 0);
            return (!scalable || self.is_zero(first) || self.is_undefined(first)).then(|| self.const_splat(ty, first));
        }
        let pick = |lane: Const| match self.const_as_u64(lane) {
            None => self.const_undef(self.types.scalar(ty)),
            Some(lane) if lane < len.into() => self.lane(lhs, lane),
            Some(lane) => self.lane(rhs, lane - u64::from(len)),
        };
        Some(self.const_aggregate(ty, &self.const_elements(mask)?.into_iter().map(pick).collect::<Vec<_>>()))
    }
}
