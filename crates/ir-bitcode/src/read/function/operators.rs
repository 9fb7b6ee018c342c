//! Instructions that compute a value from values.

use super::Decoder;
use crate::codes::function as code;
use crate::flags::{FlagBits, decode_binary};
use crate::read::constants::through_integer;
use crate::read::error::{Result, damaged, require};
use crate::read::operands::{Operands, decode};
use crate::read::types::TypeId;
use ir_core::{CastOp, Flags, FloatPredicate, IntPredicate, Op, Type};
use smallvec::SmallVec;

impl Decoder<'_> {
    #[inline]
    pub(super) fn binary(&mut self, operands: &mut Operands) -> Result<()> {
        let lhs = self.typed(operands)?;
        let rhs = self.value(operands, lhs.ty)?;
        let is_float = !self.module.types.is_int_like(lhs.ty);
        require(!is_float || self.module.types.is_float_like(lhs.ty), "an operator's operands are not numbers")?;
        let op = decode(|code| decode_binary(code, is_float), operands.next()?, "operator")?;
        let flags = FlagBits::of_binary(op).decode(operands.or_zero());
        self.emit(lhs.ty, lhs.recorded, Op::Binary { op, flags, lhs: lhs.value, rhs })
    }

    pub(super) fn negation(&mut self, operands: &mut Operands) -> Result<()> {
        let value = self.typed(operands)?;
        decode(|code| (code == 0).then_some(()), operands.next()?, "unary operator")?;
        require(self.module.types.is_float_like(value.ty), "the operand of 'fneg' is not floating point")?;
        let flags = FlagBits::FAST_MATH.decode(operands.or_zero());
        self.emit(value.ty, value.recorded, Op::FNeg { flags, value: value.value })
    }

    #[inline]
    pub(super) fn cast(&mut self, operands: &mut Operands) -> Result<()> {
        let from = self.typed(operands)?;
        let (ty, recorded) = self.tables.types.with_id(operands.next()?)?;
        let (mut op, mut value) = (decode(CastOp::from_code, operands.next()?, "cast")?, from.value);
        if !self.module.types.is_valid_cast(op, from.ty, ty) {
            let integer = through_integer(self.module, op, from.ty, ty)?;
            let inst = self.body.push(integer, Op::Cast { op: CastOp::PtrToInt, flags: Flags::empty(), value });
            self.buffers.inserted.push(inst);
            (op, value) = (CastOp::IntToPtr, inst.into());
        }
        self.emit(ty, recorded, Op::Cast { op, flags: FlagBits::of_cast(op).decode(operands.or_zero()), value })
    }

    #[inline]
    pub(super) fn compare(&mut self, operands: &mut Operands) -> Result<()> {
        let first = self.typed(operands)?;
        let (lhs, rhs) = (first.value, self.value(operands, first.ty)?);
        let (predicate, flags, types) = (operands.next()?, operands.or_zero(), &self.module.types);
        let op = if types.is_float_like(first.ty) {
            let predicate = decode(FloatPredicate::from_code, predicate, "predicate")?;
            Op::FCmp { predicate, flags: FlagBits::FAST_MATH.decode(flags), lhs, rhs }
        } else {
            let predicate = decode(IntPredicate::from_code, predicate, "predicate")?;
            Op::ICmp { predicate, flags: FlagBits::ICMP.decode(flags), lhs, rhs }
        };
        self.emit(types.shaped_like(Type::I1, first.ty), TypeId::UNKNOWN, op)
    }

    /// The fast-math flags in `bits`, if a result of this type can have them.
    #[inline]
    pub(super) fn fast_math(&self, ty: Type, bits: u64) -> Flags {
        if bits != 0 && self.module.types.takes_fast_math(ty) {
            FlagBits::FAST_MATH.decode(bits)
        } else {
            Flags::empty()
        }
    }

    pub(super) fn select(&mut self, code: u32, operands: &mut Operands) -> Result<()> {
        let first = self.typed(operands)?;
        let if_false = self.value(operands, first.ty)?;
        let condition =
            if code == code::SELECT { self.typed(operands)?.value } else { self.value(operands, Type::I1)? };
        let flags = self.fast_math(first.ty, operands.or_zero());
        self.emit(first.ty, first.recorded, Op::Select { flags, condition, if_true: first.value, if_false })
    }

    pub(super) fn freeze(&mut self, operands: &mut Operands) -> Result<()> {
        let value = self.typed(operands)?;
        self.emit(value.ty, value.recorded, Op::Freeze(value.value))
    }

    pub(super) fn aggregate(&mut self, code: u32, operands: &mut Operands) -> Result<()> {
        let whole = self.typed(operands)?;
        let element = if code == code::INSERT_VALUE { Some(self.typed(operands)?) } else { None };
        let indices: SmallVec<[u32; 4]> =
            operands.0.iter().map(|&index| u32::try_from(index).unwrap_or(u32::MAX)).collect();
        let ty = self.module.types.extracted(whole.ty, &indices).filter(|_| !indices.is_empty());
        let ty =
            ty.ok_or_else(|| damaged("the indices of 'extractvalue' or 'insertvalue' do not fit its aggregate"))?;
        let (aggregate, indices) = (whole.value, &indices[..]);
        if let Some(element) = element {
            require(element.ty == ty, "the element of 'insertvalue' has the wrong type")?;
            return self.emit(whole.ty, whole.recorded, Op::InsertValue { aggregate, element: element.value, indices });
        }
        let recorded = indices.iter().fold(whole.recorded, |id, &index| self.tables.types.part(id, index as usize));
        self.emit(ty, recorded, Op::ExtractValue { aggregate, indices })
    }

    pub(super) fn vector(&mut self, code: u32, operands: &mut Operands) -> Result<()> {
        let first = self.typed(operands)?;
        require(self.module.types.vector_shape(first.ty).is_some(), "a vector instruction has no vector")?;
        let (vector, element_type) = (first.value, self.module.types.scalar(first.ty));
        match code {
            code::EXTRACT_ELEMENT => {
                let index = self.typed(operands)?.value;
                self.emit(element_type, self.tables.types.part(first.recorded, 0), Op::ExtractElement { vector, index })
            }
            code::INSERT_ELEMENT => {
                let (element, index) = (self.value(operands, element_type)?, self.typed(operands)?.value);
                self.emit(first.ty, first.recorded, Op::InsertElement { vector, element, index })
            }
            _ => {
                let (rhs, mask) = (self.value(operands, first.ty)?, self.typed(operands)?.value.as_const());
                let result = mask.and_then(|mask| self.module.shuffle_result(first.ty, mask));
                let (ty, mask) =
                    result.ok_or_else(|| damaged("the mask of 'shufflevector' does not fit its operands"))?;
                self.emit(ty, first.recorded, Op::ShuffleVector { lhs: vector, rhs, mask })
            }
        }
    }
}
