//! Instructions that compute a value from others.

use super::{Builder, Operand, Result};
use crate::{BinaryOp, CastOp, Diagnostic, Flags, FloatPredicate, IntPredicate, Op, Type, Value};

impl Builder {
    /// Two operands of one type, for which `is_allowed` holds.
    fn pair(&self, name: &str, kind: &str, lhs: Operand, rhs: Operand, is_allowed: bool) -> Result<(Value, Value)> {
        ensure!(
            lhs.ty == rhs.ty,
            "the operands of `{name}` must have one type, not `{}` and `{}`",
            self.text(lhs.ty),
            self.text(rhs.ty)
        );
        ensure!(is_allowed, "`{name}` needs {kind}, not `{}`", self.text(lhs.ty));
        Ok((self.value(lhs)?, self.value(rhs)?))
    }

    /// `add`, `fmul` or any other operator with two operands. Integers wrap around.
    pub fn binary(&mut self, op: BinaryOp, lhs: Operand, rhs: Operand) -> Result<Operand> {
        self.binary_with(op, Flags::empty(), lhs, rhs)
    }

    /// The same with promises, such as [`Flags::NSW`].
    pub fn binary_with(&mut self, op: BinaryOp, flags: Flags, lhs: Operand, rhs: Operand) -> Result<Operand> {
        let (ty, types) = (lhs.ty, &self.module.types);
        let (kind, is_allowed) = if op.is_float() {
            ("floating point", types.is_float_like(ty))
        } else {
            ("integers", types.is_int_like(ty))
        };
        let (lhs, rhs) = self.pair(op.keyword(), kind, lhs, rhs, is_allowed)?;
        ensure!(op.allowed_flags().contains(flags), "`{op}` cannot have these flags");
        self.insert(ty, Op::Binary { op, flags, lhs, rhs })
    }

    /// The negation of an integer or a float.
    pub fn neg(&mut self, operand: Operand) -> Result<Operand> {
        if self.module.types.is_float_like(operand.ty) {
            return self.insert(operand.ty, Op::FNeg { flags: Flags::empty(), value: self.value(operand)? });
        }
        self.binary(BinaryOp::Sub, self.int(operand.ty, 0)?, operand)
    }

    /// An integer with every bit flipped.
    pub fn not(&mut self, operand: Operand) -> Result<Operand> {
        self.binary(BinaryOp::Xor, operand, self.int(operand.ty, -1)?)
    }

    /// Compares integers or pointers.
    pub fn icmp(&mut self, predicate: IntPredicate, lhs: Operand, rhs: Operand) -> Result<Operand> {
        let (ty, types) = (lhs.ty, &self.module.types);
        let (lhs, rhs) =
            self.pair("icmp", "integers or pointers", lhs, rhs, types.is_int_like(ty) || types.is_pointer_like(ty))?;
        self.insert(types.shaped_like(Type::I1, ty), Op::ICmp { predicate, flags: Flags::empty(), lhs, rhs })
    }

    /// Compares floats.
    pub fn fcmp(&mut self, predicate: FloatPredicate, lhs: Operand, rhs: Operand) -> Result<Operand> {
        let (ty, types) = (lhs.ty, &self.module.types);
        let (lhs, rhs) = self.pair("fcmp", "floating point", lhs, rhs, types.is_float_like(ty))?;
        self.insert(types.shaped_like(Type::I1, ty), Op::FCmp { predicate, flags: Flags::empty(), lhs, rhs })
    }

    /// Converts to another type.
    pub fn cast(&mut self, op: CastOp, operand: Operand, ty: Type) -> Result<Operand> {
        ensure!(
            self.module.types.is_valid_cast(op, operand.ty, ty),
            "`{op}` cannot convert `{}` to `{}`",
            self.text(operand.ty),
            self.text(ty)
        );
        self.insert(ty, Op::Cast { op, flags: Flags::empty(), value: self.value(operand)? })
    }

    /// Converts an integer to any width: it is truncated, extended or left as it is.
    pub fn resize(&mut self, operand: Operand, ty: Type, is_signed: bool) -> Result<Operand> {
        let bits = |ty| self.module.types.int_bits(self.module.types.scalar(ty));
        match bits(operand.ty).cmp(&bits(ty)) {
            _ if operand.ty == ty && bits(ty).is_some() => Ok(operand),
            std::cmp::Ordering::Greater => self.cast(CastOp::Trunc, operand, ty),
            _ => self.cast(if is_signed { CastOp::SExt } else { CastOp::ZExt }, operand, ty),
        }
    }

    /// One of two values.
    pub fn select(&mut self, condition: Operand, if_true: Operand, if_false: Operand) -> Result<Operand> {
        let ty = if_true.ty;
        let wanted = if condition.ty == Type::I1 { Type::I1 } else { self.module.types.shaped_like(Type::I1, ty) };
        let condition = self.typed("the condition", condition, wanted)?;
        let (if_true, if_false) = self.pair("select", "values", if_true, if_false, ty != Type::TOKEN)?;
        self.insert(ty, Op::Select { flags: Flags::empty(), condition, if_true, if_false })
    }

    /// The operand, or some fixed value if it is poison.
    pub fn freeze(&mut self, operand: Operand) -> Result<Operand> {
        self.insert(operand.ty, Op::Freeze(self.value(operand)?))
    }

    fn field_type(&self, aggregate: Type, indices: &[u32]) -> Result<Type> {
        let field = self.module.types.extracted(aggregate, indices).filter(|_| !indices.is_empty());
        field.ok_or_else(|| Diagnostic::new(format!("`{}` has no field {indices:?}", self.text(aggregate))))
    }

    /// A field of a struct or array that is a value.
    pub fn extract_value(&mut self, aggregate: Operand, indices: &[u32]) -> Result<Operand> {
        self.insert(
            self.field_type(aggregate.ty, indices)?,
            Op::ExtractValue { aggregate: self.value(aggregate)?, indices },
        )
    }

    /// A struct or array with one field changed.
    pub fn insert_value(&mut self, aggregate: Operand, element: Operand, indices: &[u32]) -> Result<Operand> {
        let element = self.typed("the field", element, self.field_type(aggregate.ty, indices)?)?;
        self.insert(aggregate.ty, Op::InsertValue { aggregate: self.value(aggregate)?, element, indices })
    }

    /// The type of a lane of `vector`, with the handles of the vector and the index.
    fn lane(&self, vector: Operand, index: Operand) -> Result<(Type, Value, Value)> {
        let types = &self.module.types;
        ensure!(types.vector_shape(vector.ty).is_some(), "`{}` is not a vector", self.text(vector.ty));
        ensure!(types.int_bits(index.ty).is_some(), "a lane is chosen by an integer, not by `{}`", self.text(index.ty));
        Ok((types.scalar(vector.ty), self.value(vector)?, self.value(index)?))
    }

    /// One lane of a vector.
    pub fn extract_element(&mut self, vector: Operand, index: Operand) -> Result<Operand> {
        let (ty, vector, index) = self.lane(vector, index)?;
        self.insert(ty, Op::ExtractElement { vector, index })
    }

    /// A vector with one lane changed.
    pub fn insert_element(&mut self, vector: Operand, element: Operand, index: Operand) -> Result<Operand> {
        let (whole, (ty, vector, index)) = (vector.ty, self.lane(vector, index)?);
        self.insert(whole, Op::InsertElement { vector, element: self.typed("the lane", element, ty)?, index })
    }

    /// A vector of the lanes that `mask` picks, counting through `lhs` and then `rhs`.
    pub fn shuffle_vector(&mut self, lhs: Operand, rhs: Operand, mask: &[u32]) -> Result<Operand> {
        let lanes: Vec<Operand> = mask.iter().map(|&lane| self.i32(lane as i32)).collect();
        let mask = Self::expect_constant(self.aggregate(self.vector_type(Type::I32, mask.len() as u32)?, &lanes)?)?;
        let result = self.module.shuffle_result(lhs.ty, mask);
        let (ty, mask) =
            result.ok_or_else(|| Diagnostic::new(format!("the mask does not fit two of `{}`", self.text(lhs.ty))))?;
        let (lhs, rhs) = self.pair("shufflevector", "vectors", lhs, rhs, true)?;
        self.insert(ty, Op::ShuffleVector { lhs, rhs, mask })
    }
}
