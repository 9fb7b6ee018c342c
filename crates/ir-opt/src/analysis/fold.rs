//! Computes instructions whose operands are constants, and reads constant memory.

use super::conditions::{is_signed, outcomes};
use crate::function::Func;
use ir_core::{BinaryOp, CastOp, Const, Constant, Expr, ExprOp, Flags, Inst, Op, Type, TypeKind, Value, sign_extend};
use smallvec::SmallVec;

/// Aggregates and vectors with more elements are not rebuilt.
const MAX_ELEMENTS: u64 = 256;

/// An integer operator on zero-extended operands; none where the result is poison or the behaviour undefined.
fn integer_binary(op: BinaryOp, a: u64, b: u64, width: u32) -> Option<u64> {
    use BinaryOp::*;
    let (signed_a, signed_b) = (sign_extend(a, width), sign_extend(b, width));
    Some(match op {
        Shl | LShr | AShr if b >= width.into() => return None,
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        UDiv => a.checked_div(b)?,
        URem => a.checked_rem(b)?,
        SDiv => signed_a.checked_div(signed_b)? as u64,
        SRem => signed_a.checked_rem(signed_b)? as u64,
        Shl => a << b,
        LShr => a >> b,
        AShr => (signed_a >> b) as u64,
        And => a & b,
        Or => a | b,
        _ => a ^ b,
    })
}

impl Func<'_> {
    /// The result of `op`, of type `ty`, if its operands are constants and it is known before linking.
    pub fn fold(&self, ty: Type, op: Op<'_>) -> Option<Const> {
        match op {
            Op::Binary { lhs, rhs, .. } | Op::ICmp { lhs, rhs, .. } => {
                self.fold_with(ty, op, &[lhs.as_const()?, rhs.as_const()?])
            }
            Op::Cast { value, .. } => self.fold_with(ty, op, &[value.as_const()?]),
            Op::Gep { base, indices, .. } => {
                let operands = [&base].into_iter().chain(indices).map(|operand| operand.as_const());
                self.fold_with(ty, op, &operands.collect::<Option<SmallVec<[Const; 4]>>>()?)
            }
            _ => None,
        }
    }

    /// The result of `inst` if `value_of` gives a constant for each of its operands.
    #[inline]
    pub fn fold_inst(&self, inst: Inst, mut value_of: impl FnMut(Value) -> Option<Const>) -> Option<Const> {
        let mut operands = SmallVec::<[Const; 4]>::new();
        for &operand in self.operands(inst) {
            operands.push(value_of(operand)?);
        }
        self.fold_with(self.ty(inst), self.op(inst), &operands)
    }

    /// The result of `op` with `operands` in place of its own.
    pub fn fold_with(&self, ty: Type, op: Op<'_>, operands: &[Const]) -> Option<Const> {
        let module = self.module;
        let int = |index: usize| self.int(operands[index].into());
        let is_small = |ty| module.types.element_count(ty).is_none_or(|count| count <= MAX_ELEMENTS);
        let expr = |op| Expr { ty, op, flags: Flags::empty(), operands };
        // An expression would hide from the passes, and is computed at run time all the same.
        let plain = |constant| (!matches!(module.constant(constant), Constant::Expr(_))).then_some(constant);
        let operator = match op {
            _ if !is_small(ty) => return None,
            Op::Binary { op, .. } => match (int(0), int(1), self.bits(ty)) {
                (Some(a), Some(b), Some(width)) => {
                    let result = integer_binary(op, a, b, width);
                    return Some(
                        result.map_or_else(|| module.const_poison(ty), |bits| module.const_int(ty, bits as i64)),
                    );
                }
                _ => ExprOp::Binary(op),
            },
            Op::ICmp { predicate, .. } => match (int(0), int(1)) {
                (Some(a), Some(b)) => {
                    let signed = |index: usize| self.signed(operands[index].into());
                    let order = if is_signed(predicate) { signed(0).cmp(&signed(1)) } else { a.cmp(&b) };
                    return Some(module.const_int(ty, (outcomes(predicate) >> (order as i8 + 1) & 1).into()));
                }
                _ => ExprOp::ICmp(predicate),
            },
            Op::Cast { op: CastOp::ZExt | CastOp::Trunc, .. } if int(0).is_some() && self.bits(ty).is_some() => {
                return Some(module.const_int(ty, int(0)? as i64));
            }
            Op::Cast { op: CastOp::SExt, .. } if int(0).is_some() => {
                return Some(module.const_int(ty, self.signed(operands[0].into())?));
            }
            Op::Cast { op: CastOp::IntToPtr, .. }
                if ty == Type::PTR && module.const_type(operands[0]) == self.index_type() =>
            {
                return int(0).map(|_| module.const_cast(CastOp::IntToPtr, operands[0], ty));
            }
            Op::Cast { op, .. } => ExprOp::Cast(op),
            Op::FNeg { .. } => ExprOp::FNeg,
            Op::FCmp { predicate, .. } => ExprOp::FCmp(predicate),
            Op::ExtractElement { .. } => ExprOp::ExtractElement,
            Op::InsertElement { .. } => ExprOp::InsertElement,
            Op::ShuffleVector { .. } => ExprOp::ShuffleVector,
            Op::Gep { source, flags, .. } => return self.fold_gep(ty, source, flags, operands),
            Op::ExtractValue { indices, .. } => {
                return ir_upgrade::fold_aggregate_expression(module, operands[0], None, indices);
            }
            Op::InsertValue { indices: indices @ [_], .. } => {
                return ir_upgrade::fold_aggregate_expression(module, operands[0], Some(operands[1]), indices);
            }
            Op::Load { access, .. } if crate::function::is_simple(access) => {
                let address = self.address(operands[0].into());
                return self.read_constant(self.constant_contents(address.base)?, address.offset.try_into().ok()?, ty);
            }
            _ => return None,
        };
        plain(if operator.is_removed() {
            ir_upgrade::evaluate(module, expr(operator))?
        } else {
            module.const_expr(expr(operator))
        })
    }

    fn fold_gep(&self, ty: Type, source: Type, mut flags: Flags, operands: &[Const]) -> Option<Const> {
        let step = self.step(source, operands[1..].iter().map(|&index| index.into()));
        let mut offset = step.filter(|step| ty == Type::PTR && step.indices.is_empty())?.offset;
        let mut base = operands[0];
        if let Some((inner, step, inner_flags)) = self.as_step(base.into()).filter(|found| found.1.indices.is_empty()) {
            (base, offset, flags) = (inner.as_const()?, offset.wrapping_add(step.offset), flags & inner_flags);
        }
        // The address of a thread-local variable is no constant to add to.
        if base.as_global().is_some_and(|id| self.module[id].tls != ir_core::TlsModel::NotThreadLocal) {
            return None;
        }
        let flags = if flags.contains(Flags::INBOUNDS) { Flags::INBOUNDS } else { Flags::empty() };
        let operands = &[base, self.module.const_int(self.index_type(), offset)];
        Some(self.module.const_expr(Expr { ty, op: ExprOp::Gep { source: Type::I8, in_range: None }, flags, operands }))
    }

    /// The element of an array or struct that holds byte `offset`, and the offset within it.
    fn element_at(&self, aggregate: Const, offset: u64) -> Option<(Const, u64)> {
        let ty = self.module.const_type(aggregate);
        let (index, start) = match self.module.types.kind(ty) {
            TypeKind::Array { element, .. } => {
                let stride = self.stride(element)?;
                (offset.checked_div(stride)?, offset - offset % stride)
            }
            TypeKind::Struct(_) => {
                let offsets = &self.module.layout(ty)?.offsets;
                let index = offsets.partition_point(|&start| start <= offset).checked_sub(1)?;
                (index as u64, offsets[index])
            }
            _ => return None,
        };
        Some((self.module.const_element(aggregate, index)?, offset - start))
    }

    /// What a load of `ty` finds at `offset` in memory that holds `contents`.
    pub fn read_constant(&self, contents: Const, offset: u64, ty: Type) -> Option<Const> {
        let (module, own, size) = (self.module, self.module.const_type(contents), self.store_size(ty)?);
        if offset.checked_add(size)? > self.store_size(own)? {
            return None;
        } else if own == ty {
            return Some(contents);
        } else if module.is_zero(contents) && self.is_plain_type(ty) {
            return Some(module.const_zero(ty));
        }
        let inner = self.element_at(contents, offset);
        inner.and_then(|(element, offset)| self.read_constant(element, offset, ty)).or_else(|| {
            (size <= 8 && self.is_plain_type(ty) && !module.data_layout().big_endian).then_some(())?;
            let bits =
                (0..size).rev().try_fold(0, |high, at| Some(high << 8 | self.constant_byte(contents, offset + at)?))?;
            self.constant_of_bits(ty, bits)
        })
    }

    fn constant_byte(&self, contents: Const, offset: u64) -> Option<u64> {
        match self.module.constant(contents) {
            Constant::Zero(_) | Constant::Undef(_) => Some(0),
            Constant::Data { bytes, .. } => bytes.get(offset as usize).map(|&byte| byte.into()),
            Constant::Int { ty, bits } if self.is_plain_type(ty) && offset < 8 => Some(bits >> (8 * offset) & 255),
            Constant::Float { bits, .. } if offset < 8 => Some((bits >> (8 * offset)) as u64 & 255),
            Constant::Aggregate { .. } => {
                self.element_at(contents, offset).and_then(|(element, offset)| self.constant_byte(element, offset))
            }
            _ => None,
        }
    }

    /// The constant of a [plain type](Self::is_plain_type) of at most 64 bits that these bits represent.
    pub fn constant_of_bits(&self, ty: Type, bits: u64) -> Option<Const> {
        match self.module.types.kind(ty) {
            TypeKind::Int(..=64) => Some(self.module.const_int(ty, bits as i64)),
            TypeKind::Float(kind) if kind.bits() <= 64 => Some(self.module.const_float(ty, bits.into())),
            _ => (bits == 0).then(|| self.module.const_zero(ty)),
        }
    }

    /// Whether `ty` is a scalar that fills whole bytes, and so can be converted to and from an integer of its size.
    pub fn is_plain_type(&self, ty: Type) -> bool {
        match self.module.types.kind(ty) {
            TypeKind::Int(bits) => bits % 8 == 0 && bits <= 128,
            TypeKind::Float(_) => ty != Type::PPC_FP128,
            TypeKind::Pointer(0) => {
                self.module.data_layout().pointer_bits(0) == self.module.data_layout().index_bits(0)
            }
            _ => false,
        }
    }
}
