//! Types and constants.

use super::{Builder, Label, Operand, Result};
use crate::{Const, Diagnostic, FloatKind, GlobalId, Type, float};

impl Builder {
    /// `iN`. The common ones are constants of [`Type`].
    pub fn int_type(&self, bits: u32) -> Result<Type> {
        ensure!(
            (1..=Type::MAX_INT_BITS).contains(&bits),
            "an integer has 1 to {} bits, not {bits}",
            Type::MAX_INT_BITS
        );
        Ok(self.module.types.int(bits))
    }

    fn check_fields(&self, fields: &[Type]) -> Result<()> {
        for &field in fields {
            ensure!(
                self.module.types.is_valid_field(field) && self.module.is_sized(field),
                "`{}` has no size, so nothing can hold one",
                self.text(field)
            );
        }
        Ok(())
    }

    /// `[len x element]`.
    pub fn array_type(&self, element: Type, len: u64) -> Result<Type> {
        self.check_fields(&[element]).map(|()| self.module.types.array(element, len))
    }

    /// `<len x element>`.
    pub fn vector_type(&self, element: Type, len: u32) -> Result<Type> {
        ensure!(
            len > 0 && self.module.is_valid_vector_element(element),
            "there is no vector of {len} `{}`",
            self.text(element)
        );
        Ok(self.module.types.vector(element, len, false))
    }

    /// `{ fields }`.
    pub fn struct_type(&self, fields: &[Type]) -> Result<Type> {
        self.check_fields(fields).map(|()| self.module.types.literal_struct(fields, false))
    }

    /// `%name = type { fields }`. Pointers have no element type, so no struct needs to name itself.
    pub fn named_struct_type(&mut self, name: &str, fields: &[Type], packed: bool) -> Result<Type> {
        self.check_fields(fields)?;
        let symbol = self.module.symbols.intern(name);
        ensure!(name.is_empty() || self.struct_names.insert(symbol), "there is a type called %{name} already");
        let ty = self.module.types.new_struct(symbol);
        self.module.types.define_struct(ty, symbol, Some(fields), packed);
        Ok(ty)
    }

    /// `result (params)`.
    pub fn function_type(&self, result: Type, params: &[Type], variadic: bool) -> Result<Type> {
        let types = &self.module.types;
        ensure!(types.is_valid_result(result), "a function cannot return `{}`", self.text(result));
        for &param in params {
            ensure!(types.is_valid_parameter(param), "a function cannot take `{}`", self.text(param));
        }
        Ok(types.function(result, params, variadic))
    }

    /// A constant of the module as an operand.
    pub fn constant(&self, constant: Const) -> Operand {
        Operand { value: constant.into(), ty: self.module.const_type(constant), function: None }
    }

    /// An integer, which must fit `ty` as a signed or an unsigned number. For a vector type it fills every lane.
    pub fn int(&self, ty: Type, value: i128) -> Result<Operand> {
        let scalar = self.module.types.scalar(ty);
        let Some(bits) = self.module.types.int_bits(scalar) else {
            return Err(Diagnostic::new(format!("`{}` is not an integer type", self.text(ty))));
        };
        ensure!(
            bits >= 127 || (-(1 << (bits - 1))..1 << bits).contains(&value),
            "{value} does not fit `{}`",
            self.text(scalar)
        );
        Ok(self.constant(self.module.const_splat(ty, self.module.const_big_int(scalar, &value.into()))))
    }

    /// `i1 true` or `i1 false`.
    pub fn bool(&self, value: bool) -> Operand {
        self.constant(if value { Const::TRUE } else { Const::FALSE })
    }

    /// An `i32`.
    pub fn i32(&self, value: i32) -> Operand {
        self.constant(self.module.const_int(Type::I32, value.into()))
    }

    /// An `i64`.
    pub fn i64(&self, value: i64) -> Operand {
        self.constant(self.module.const_int(Type::I64, value))
    }

    /// The number of type `ty` that is nearest to `value`. For a vector type it fills every lane.
    pub fn float(&self, ty: Type, value: f64) -> Result<Operand> {
        let scalar = self.module.types.scalar(ty);
        let converted =
            scalar.as_float().and_then(|kind| float::convert(FloatKind::Double, value.to_bits().into(), kind));
        let (bits, _) =
            converted.ok_or_else(|| Diagnostic::new(format!("{value} cannot be made a `{}`", self.text(ty))))?;
        Ok(self.constant(self.module.const_splat(ty, self.module.const_float(scalar, bits))))
    }

    /// `ptr null`.
    pub fn null(&self) -> Operand {
        self.constant(Const::NULL)
    }

    /// The zero of any type.
    pub fn zero(&self, ty: Type) -> Result<Operand> {
        self.check_fields(&[ty]).map(|()| self.constant(self.module.const_zero(ty)))
    }

    /// `poison`, as for an aggregate that is about to be filled.
    pub fn poison(&self, ty: Type) -> Result<Operand> {
        self.check_fields(&[ty]).map(|()| self.constant(self.module.const_poison(ty)))
    }

    /// An array of `i8` that holds exactly these bytes. See [`Self::c_string`] for a pointer to a string.
    pub fn bytes(&self, bytes: &[u8]) -> Operand {
        self.constant(self.module.const_data(self.module.types.array(Type::I8, bytes.len() as u64), bytes))
    }

    /// The array, struct or vector of type `ty` with these constants in it.
    pub fn aggregate(&self, ty: Type, elements: &[Operand]) -> Result<Operand> {
        let (types, count) = (&self.module.types, elements.len() as u64);
        ensure!(types.element_count(ty) == Some(count), "`{}` is not an aggregate of {count} elements", self.text(ty));
        let element = |(index, &element): (u64, &Operand)| {
            self.expect_type(&format!("element {index}"), element.ty, types.element(ty, index).unwrap_or(Type::VOID))?;
            Self::expect_constant(element)
        };
        let elements = (0..).zip(elements).map(element).collect::<Result<Vec<_>>>()?;
        Ok(self.constant(self.module.const_aggregate(ty, &elements)))
    }

    pub(super) fn expect_constant(operand: Operand) -> Result<Const> {
        operand
            .as_const()
            .ok_or_else(|| Diagnostic::new("a constant is needed here, not an argument or an instruction"))
    }

    /// The address of a function or variable.
    pub fn address(&self, global: GlobalId) -> Operand {
        self.constant(global.into())
    }

    /// The address of a block, for [`Self::indirect_br`].
    pub fn block_address(&self, label: Label) -> Result<Operand> {
        self.body_of(label)?;
        ensure!(label.block != crate::Block::ENTRY, "the entry block has no address");
        Ok(self.constant(self.module.const_block_address(label.function, label.block)))
    }

    /// The distance in bytes between two of `ty` in an array: C's `sizeof`.
    pub fn size_of(&self, ty: Type) -> Result<u64> {
        Ok(self.layout_of(ty)?.size)
    }

    pub(super) fn layout_of(&self, ty: Type) -> Result<&crate::Layout> {
        self.module.layout(ty).ok_or_else(|| Diagnostic::new(format!("`{}` has no size", self.text(ty))))
    }
}
