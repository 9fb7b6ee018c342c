//! Rules for addresses, loads and stores.

use super::Combiner;
use crate::function::is_simple;
use ir_core::{Access, BinaryOp, CastOp, Flags, Op, Type, Value};

impl Combiner<'_, '_> {
    fn indexed(&mut self, flags: Flags, source: Type, base: Value, index: Value) -> Value {
        self.emit(Type::PTR, Op::Gep { flags, source, base, indices: &[index] })
    }

    /// `index` in the type of offsets.
    fn as_offset(&mut self, index: Value) -> Value {
        let ty = self.index_type();
        self.f.emit_resize(self.inst, CastOp::SExt, index, ty)
    }

    /// Brings a `getelementptr` to one of two forms: a constant number of bytes, or one full-width index.
    pub(super) fn offset(&mut self) -> Option<Value> {
        let (base, step, flags) = self.as_step(self.inst.into())?;
        let Op::Gep { source, indices, .. } = self.op(self.inst) else { return None };
        match step.indices[..] {
            _ if self.is_poison(base) => Some(base),
            [] if step.offset == 0 => Some(base),
            [] => match self.as_step(base).filter(|(_, inner, _)| inner.indices.is_empty()) {
                Some((root, inner, inner_flags)) => {
                    let total = inner.offset.checked_add(step.offset)?;
                    let is_inside = (flags & inner_flags).contains(Flags::INBOUNDS);
                    Some(self.f.emit_offset(
                        self.inst,
                        if is_inside { flags & inner_flags } else { Flags::empty() },
                        root,
                        total,
                    ))
                }
                None if source == Type::I8 && self.type_of(indices[0]) == self.index_type() => None,
                None => Some(self.f.emit_offset(self.inst, flags, base, step.offset)),
            },
            [(index, _)] if indices.len() == 1 && self.type_of(index) == self.index_type() => {
                self.constant_out_of_index(source, base, index)
            }
            _ => {
                // If the parts are added in another order, the steps between them may leave the object.
                let is_in_order =
                    step.offset == 0 || (step.indices.len() == 1 && indices.last() == Some(&step.indices[0].0));
                let flags = if is_in_order { flags } else { Flags::empty() };
                let mut pointer =
                    if is_in_order { self.f.emit_offset(self.inst, flags, base, step.offset) } else { base };
                for (index, element) in step.indices {
                    let index = self.as_offset(index);
                    pointer = self.indexed(flags, element, pointer, index);
                }
                Some(if is_in_order { pointer } else { self.f.emit_offset(self.inst, flags, pointer, step.offset) })
            }
        }
    }

    /// `base[i + c]` as `base[i]` and a constant offset, which neighbouring accesses can share.
    fn constant_out_of_index(&mut self, source: Type, base: Value, index: Value) -> Option<Value> {
        let (extension, sum) = match self.def(index) {
            Op::Cast { op: op @ (CastOp::SExt | CastOp::ZExt), flags, value } => {
                (Some(if flags.contains(Flags::NNEG) { CastOp::SExt } else { op }), value)
            }
            _ => (None, index),
        };
        let (value, amount, flags) =
            self.as_binary(sum, BinaryOp::Add).filter(|_| self.has_one_use(sum) && self.has_one_use(index))?;
        let amount = match extension {
            Some(CastOp::ZExt) => self.int(amount).filter(|_| flags.contains(Flags::NUW))? as i64,
            _ => self.signed(amount).filter(|_| extension.is_none() || flags.contains(Flags::NSW))?,
        };
        let offset = i32::try_from(amount.checked_mul(self.stride(source)?.try_into().ok()?)?).ok()?;
        let index = self.cast(extension.unwrap_or(CastOp::SExt), value, self.index_type());
        let element = self.indexed(Flags::empty(), source, base, index);
        Some(self.f.emit_offset(self.inst, Flags::empty(), element, offset.into()))
    }

    pub(super) fn load(&mut self, address: Value, access: Access) -> Option<Value> {
        let Op::Select { condition, if_true, if_false, .. } = self.def(address) else { return None };
        let size = self.store_size(self.ty).filter(|_| is_simple(access))?;
        let arms = [if_true, if_false];
        let is_on_stack = |&arm: &Value| self.inst_of(self.root(arm), ir_core::Opcode::Alloca).is_some();
        if !arms.iter().any(is_on_stack) || !arms.iter().all(|&arm| self.is_readable(arm, size, access.align)) {
            return None;
        }
        let [if_true, if_false] = arms.map(|address| self.emit(self.ty, Op::Load { address, access }));
        Some(self.select(condition, if_true, if_false))
    }

    pub(super) fn store(&mut self, value: Value, access: Access) -> Option<Value> {
        match self.def(value) {
            _ if !is_simple(access) => None,
            _ if self.is_poison(value) => self.remove(),
            Op::Cast { op: CastOp::BitCast | CastOp::PtrToInt, value: source, .. } => {
                let [from, to] = [source, value].map(|value| self.type_of(value));
                let is_same =
                    self.is_plain_type(from) && self.is_plain_type(to) && self.store_size(from) == self.store_size(to);
                if is_same { self.with_operand(0, source) } else { None }
            }
            _ => None,
        }
    }
}
