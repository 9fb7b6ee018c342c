//! The typing rules that both readers and the verifier apply.

use crate::{CastOp, Const, Constant, ExprOp, Module, Type, TypeKind, Types, Value};
use smallvec::SmallVec;

impl Types {
    /// Whether a value can have this type.
    pub fn is_first_class(&self, ty: Type) -> bool {
        match self.kind(ty) {
            TypeKind::Void | TypeKind::Function(_) => false,
            TypeKind::Struct(structure) => !structure.opaque,
            _ => true,
        }
    }

    /// Whether a struct may have a field of this type.
    pub fn is_valid_field(&self, ty: Type) -> bool {
        !matches!(ty, Type::VOID | Type::LABEL | Type::METADATA | Type::TOKEN) && self.as_function(ty).is_none()
    }

    /// Whether there are arrays of this type.
    pub fn is_valid_array_element(&self, ty: Type) -> bool {
        self.is_valid_field(ty) && ty != Type::X86_AMX
    }

    /// Whether a function may return this type.
    pub fn is_valid_result(&self, ty: Type) -> bool {
        !matches!(ty, Type::LABEL | Type::METADATA) && self.as_function(ty).is_none()
    }

    /// Whether a function may take this type.
    pub fn is_valid_parameter(&self, ty: Type) -> bool {
        ty != Type::LABEL && self.is_first_class(ty)
    }

    /// The width of an integer, a float or a vector of them, and whether it is scalable.
    pub fn primitive_bits(&self, ty: Type) -> Option<(u64, bool)> {
        match self.kind(ty) {
            TypeKind::Int(bits) => Some((bits.into(), false)),
            TypeKind::Float(kind) => Some((kind.bits().into(), false)),
            TypeKind::X86Amx => Some((8192, false)),
            TypeKind::Vector { element, len, scalable } => {
                Some((self.primitive_bits(element)?.0 * u64::from(len), scalable))
            }
            _ => None,
        }
    }

    /// Whether `op` converts `from` to `to`.
    pub fn is_valid_cast(&self, op: CastOp, from: Type, to: Type) -> bool {
        use TypeKind::{Float, Int, Pointer};
        let split = |ty| match self.kind(ty) {
            TypeKind::Vector { element, len, scalable } => (Some((len, scalable)), self.kind(element)),
            scalar => (None, scalar),
        };
        let (source, result) = (split(from), split(to));
        let (shapes, scalars) = ((source.0, result.0), (source.1, result.1));
        if op == CastOp::BitCast {
            let single = (1, false);
            return match scalars {
                (Pointer(a), Pointer(b)) => a == b && shapes.0.unwrap_or(single) == shapes.1.unwrap_or(single),
                (TypeKind::Target { .. }, TypeKind::Target { .. }) => from == to,
                _ => self.primitive_bits(from).is_some_and(|bits| self.primitive_bits(to) == Some(bits)),
            };
        }
        shapes.0 == shapes.1
            && match (op, scalars) {
                (CastOp::Trunc, (Int(a), Int(b))) => a > b,
                (CastOp::ZExt | CastOp::SExt, (Int(a), Int(b))) => a < b,
                (CastOp::FpTrunc, (Float(a), Float(b))) => a.bits() > b.bits(),
                (CastOp::FpExt, (Float(a), Float(b))) => a.bits() < b.bits(),
                (CastOp::UiToFp | CastOp::SiToFp, (Int(_), Float(_)))
                | (CastOp::FpToUi | CastOp::FpToSi, (Float(_), Int(_)))
                | (CastOp::PtrToInt | CastOp::PtrToAddr, (Pointer(_), Int(_)))
                | (CastOp::IntToPtr, (Int(_), Pointer(_))) => true,
                (CastOp::AddrSpaceCast, (Pointer(a), Pointer(b))) => a != b,
                _ => false,
            }
    }

    /// The type that `extractvalue` with these indices takes out of `aggregate`.
    pub fn extracted(&self, aggregate: Type, indices: &[u32]) -> Option<Type> {
        indices.iter().try_fold(aggregate, |ty, &index| {
            let inside = self.is_aggregate(ty) && u64::from(index) < self.element_count(ty)?;
            self.element(ty, index.into()).filter(|_| inside)
        })
    }

    /// The result type of a `getelementptr` whose operands, base first, have these types.
    #[inline]
    pub fn gep_result(&self, base: Type, mut indices: impl Iterator<Item = Type>) -> Type {
        if self.vector_shape(base).is_some() {
            return base;
        }
        indices.find(|&index| self.vector_shape(index).is_some()).map_or(base, |index| self.shaped_like(base, index))
    }

    /// Whether a `phi`, `select` or `call` of this type may carry fast-math flags.
    pub fn takes_fast_math(&self, ty: Type) -> bool {
        match self.kind(ty) {
            TypeKind::Array { element, .. } => self.as_struct(element).is_none() && self.takes_fast_math(element),
            TypeKind::Struct(structure) => {
                structure.name.is_none()
                    && structure.fields.first().is_some_and(|&first| {
                        self.is_float_like(first) && structure.fields.iter().all(|&field| field == first)
                    })
            }
            _ => self.is_float_like(ty),
        }
    }
}

impl Module {
    /// Whether there are vectors of this type.
    pub fn is_valid_vector_element(&self, ty: Type) -> bool {
        match self.types.kind(ty) {
            TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Pointer(_) => true,
            TypeKind::Target { name, .. } => &self.symbols[name] == b"llvm.test.vectorelement",
            _ => false,
        }
    }

    /// Whether `call` passes and expects what a function of type `callee` takes and gives, even if the two types differ.
    pub fn call_fits(&self, body: &crate::Body, call: &crate::Call<'_>, callee: Type) -> bool {
        let (result, own) = (self.types.signature(call.signature).result, self.types.signature(callee));
        (result == own.result || result == Type::VOID)
            && (call.args.len() == own.params.len() || (own.variadic && call.args.len() > own.params.len()))
            && call.args.iter().zip(own.params).all(|(&argument, &ty)| body.value_type(self, argument) == ty)
    }

    /// The field that `index`, an operand of `getelementptr`, selects in a struct: an `i32`, or a splat of one.
    #[inline]
    pub fn field_index(&self, index: Value) -> Option<u64> {
        let index = index.as_const()?;
        if let Some((Type::I32, field)) = index.as_immediate() {
            return Some(u64::from(field as u32));
        }
        self.types.element_count(self.const_type(index))?;
        self.splat_value(index).and_then(|element| self.field_index(element.into()))
    }

    /// The type that `getelementptr` reaches from `source`, if the indices fit it. Their own types are not checked.
    #[inline]
    pub fn gep_target(&self, source: Type, indices: &[Value]) -> Option<Type> {
        indices.iter().skip(1).try_fold(source, |ty, &index| match self.types.kind(ty) {
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => Some(element),
            TypeKind::Struct(structure) => structure.fields.get(self.field_index(index)? as usize).copied(),
            _ => None,
        })
    }

    /// The result type of a `getelementptr`, or what is wrong with it. `types` are its operands', base first.
    pub fn check_gep(&self, source: Type, types: &[Type], indices: &[Value]) -> Result<Type, String> {
        let (&base, index_types) = types.split_first().ok_or("`getelementptr` needs a pointer")?;
        let result = self.types.gep_result(base, index_types.iter().copied());
        let shape = self.types.vector_shape(result);
        if !self.types.is_pointer_like(base) {
            Err(format!("`getelementptr` needs a pointer or a vector of them, not `{}`", self.type_text(base)))
        } else if !index_types.iter().all(|&ty| self.types.is_int_like(ty)) {
            Err("the indices of `getelementptr` must be integers".into())
        } else if index_types.iter().any(|&ty| self.types.vector_shape(ty).is_some_and(|own| Some(own) != shape)) {
            Err("the vector operands of `getelementptr` must have the same length".into())
        } else if !indices.is_empty() && !self.is_sized(source) {
            Err(format!("`getelementptr` cannot step over `{}`, which has no size", self.type_text(source)))
        } else if self.gep_target(source, indices).is_none() {
            let source = self.type_text(source);
            Err(format!(
                "these indices do not lead into `{source}`; a struct's must be an `i32` constant that names a field"
            ))
        } else {
            Ok(result)
        }
    }

    /// The type of a constant expression other than a cast or `getelementptr`, if its operands suit it.
    /// A shuffle's mask is made canonical.
    pub fn expr_type(&self, op: ExprOp, operands: &mut [Const]) -> Option<Type> {
        let types = &self.types;
        let of: SmallVec<[Type; 3]> = operands.iter().map(|&operand| self.const_type(operand)).collect();
        let lane = |vector, index| types.vector_shape(vector).and(types.int_bits(index)).map(|_| types.scalar(vector));
        match (op, &of[..]) {
            (ExprOp::Binary(op), &[a, b]) => {
                (a == b && if op.is_float() { types.is_float_like(a) } else { types.is_int_like(a) }).then_some(a)
            }
            (ExprOp::ICmp(_), &[a, b]) => {
                (a == b && (types.is_int_like(a) || types.is_pointer_like(a))).then(|| types.shaped_like(Type::I1, a))
            }
            (ExprOp::FCmp(_), &[a, b]) => (a == b && types.is_float_like(a)).then(|| types.shaped_like(Type::I1, a)),
            (ExprOp::FNeg, &[a]) => types.is_float_like(a).then_some(a),
            (ExprOp::Select, &[condition, a, b]) => {
                (a == b && [Type::I1, types.shaped_like(Type::I1, a)].contains(&condition)).then_some(a)
            }
            (ExprOp::ExtractElement, &[vector, index]) => lane(vector, index),
            (ExprOp::InsertElement, &[vector, element, index]) => (lane(vector, index)? == element).then_some(vector),
            (ExprOp::ShuffleVector, &[a, b, _]) if a == b => {
                let ty;
                (ty, operands[2]) = self.shuffle_result(a, operands[2])?;
                Some(ty)
            }
            _ => None,
        }
    }

    /// The result type of `shufflevector` on two `operand`s, and the mask as LLVM stores it, with `poison` for
    /// `undef`; none if the mask does not fit.
    pub fn shuffle_result(&self, operand: Type, mask: Const) -> Option<(Type, Const)> {
        let (len, scalable) = self.types.vector_shape(operand)?;
        let mask_type = self.const_type(mask);
        let (mask_len, mask_scalable) = self.types.vector_shape(mask_type)?;
        if scalable != mask_scalable || self.types.scalar(mask_type) != Type::I32 {
            return None;
        }
        let mask = match self.constant(mask) {
            Constant::Zero(_) => mask,
            Constant::Undef(_) | Constant::Poison(_) => self.const_poison(mask_type),
            Constant::Data { .. } | Constant::Aggregate { .. } => {
                let lane = |lane: Const| match self.constant(lane) {
                    Constant::Int { bits, .. } if bits < 2 * u64::from(len) => Some(lane),
                    Constant::Undef(_) | Constant::Poison(_) => Some(self.const_poison(Type::I32)),
                    _ => None,
                };
                let lanes: Option<Vec<_>> = self.const_elements(mask)?.into_iter().map(lane).collect();
                self.const_aggregate(mask_type, &lanes?)
            }
            _ => return None,
        };
        Some((self.types.vector(self.types.scalar(operand), mask_len, scalable), mask))
    }
}
