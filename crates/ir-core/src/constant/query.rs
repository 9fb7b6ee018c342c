//! The numbers and elements that constants hold, whichever form they have.

use super::{Constant, Expr, ExprOp, sign_extend};
use crate::{Const, Module};
use num_bigint::{BigInt, BigUint, Sign};

impl Module {
    /// Whether every bit of it is zero.
    pub fn is_zero(&self, constant: Const) -> bool {
        use Constant::{Float, Int, WideInt, Zero};
        matches!(
            self.constant(constant),
            Zero(_) | Int { bits: 0, .. } | Float { bits: 0, .. } | WideInt { digits: [], .. }
        )
    }

    /// An integer's value, zero-extended, if it fits.
    #[inline]
    pub fn const_as_u64(&self, constant: Const) -> Option<u64> {
        match self.constant(constant) {
            Constant::Int { bits, .. } => Some(bits),
            Constant::WideInt { digits, .. } => BigUint::from_slice(digits).try_into().ok(),
            _ => None,
        }
    }

    /// An integer's value, sign-extended, if it fits.
    #[inline]
    pub fn const_as_i64(&self, constant: Const) -> Option<i64> {
        match self.constant(constant) {
            Constant::Int { ty, bits } => Some(sign_extend(bits, self.int_width(ty))),
            _ => self.const_as_big_int(constant, true)?.try_into().ok(),
        }
    }

    /// An integer's value, read as signed or not.
    pub fn const_as_big_int(&self, constant: Const, signed: bool) -> Option<BigInt> {
        let (ty, value) = match self.constant(constant) {
            Constant::Int { ty, bits } => (ty, BigInt::from(bits)),
            Constant::WideInt { ty, digits } => (ty, BigInt::from_slice(Sign::Plus, digits)),
            _ => return None,
        };
        let width = self.int_width(ty);
        Some(if signed && value.bit(u64::from(width) - 1) { value - (BigInt::from(1) << width) } else { value })
    }

    /// Element `index` of an array, struct or vector, unless it is an expression or too short.
    pub fn const_element(&self, constant: Const, index: u64) -> Option<Const> {
        let ty = self.const_type(constant);
        let element = self.types.element(ty, index)?;
        if self.types.element_count(ty).is_some_and(|count| index >= count) {
            return None;
        }
        Some(match self.constant(constant) {
            Constant::Zero(_) => self.const_zero(element),
            Constant::Undef(_) => self.const_undef(element),
            Constant::Poison(_) => self.const_poison(element),
            Constant::Aggregate { elements, .. } => elements[index as usize],
            Constant::Data { bytes, .. } => {
                let size = element.data_element_size()?;
                let bits = bytes[index as usize * size..][..size]
                    .iter()
                    .rev()
                    .fold(0, |high, &byte| high << 8 | u64::from(byte));
                if element.as_float().is_some() {
                    self.const_float(element, bits.into())
                } else {
                    self.const_int(element, bits as i64)
                }
            }
            _ => return None,
        })
    }

    /// All elements of an array, struct or fixed vector, unless it is an expression.
    pub fn const_elements(&self, constant: Const) -> Option<Vec<Const>> {
        (0..self.types.element_count(self.const_type(constant))?)
            .map(|index| self.const_element(constant, index))
            .collect()
    }

    /// The value in every lane, if `constant` is such a vector.
    pub fn splat_value(&self, constant: Const) -> Option<Const> {
        self.types.vector_shape(self.const_type(constant))?;
        let uniform = match self.constant(constant) {
            Constant::Zero(_) | Constant::Poison(_) => true,
            Constant::Aggregate { elements, .. } => elements.iter().all(|element| *element == elements[0]),
            Constant::Data { ty, bytes } => {
                let size = self.types.scalar(ty).data_element_size()?;
                bytes[size..] == bytes[..bytes.len() - size]
            }
            Constant::Expr(Expr { op: ExprOp::ShuffleVector, operands: &[first, second, mask], .. }) => {
                let Constant::Expr(Expr { op: ExprOp::InsertElement, operands: &[base, element, lane], .. }) =
                    self.constant(first)
                else {
                    return None;
                };
                let is_splat =
                    self.is_undefined(base) && self.is_undefined(second) && self.is_zero(lane) && self.is_zero(mask);
                return is_splat.then_some(element);
            }
            _ => false,
        };
        self.const_element(constant, 0).filter(|_| uniform)
    }

    /// Whether it is `undef` or `poison`.
    pub fn is_undefined(&self, constant: Const) -> bool {
        matches!(self.constant(constant), Constant::Undef(_) | Constant::Poison(_))
    }
}
