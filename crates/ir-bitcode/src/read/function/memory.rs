//! Instructions that make, find, read and write memory.
//!
//! Where an old record has no type, it is the pointee of the address; where it has no alignment, the layout's.

use super::Decoder;
use crate::codes::function as code;
use crate::flags::{FlagBits, alloca};
use crate::read::Slot;
use crate::read::error::{Result, damaged, require};
use crate::read::operands::{Operands, align, decode, entry};
use crate::read::types::{TypeId, pointer_in};
use ir_core::{Access, Align, Layout, Op, Ordering, RmwOp, SyncScope, Type};

fn ordering(code: u64) -> Result<Ordering> {
    decode(Ordering::from_code, code, "atomic ordering")
}

impl Decoder<'_> {
    #[cold]
    fn pointee(&self, address: Slot) -> Result<(Type, TypeId)> {
        self.tables.types.pointee(self.module, address.recorded)
    }

    /// The alignment `encoded`, or else the one that `default` picks for `ty`.
    #[inline(always)]
    fn align_or(&self, encoded: u64, ty: Type, default: fn(&Layout) -> Option<Align>) -> Result<Align> {
        let from_layout =
            || self.module.layout(ty).and_then(default).ok_or_else(|| damaged("an access has no alignment"));
        align(encoded)?.map_or_else(from_layout, Ok)
    }

    fn scope(&self, number: u64) -> Result<SyncScope> {
        match number {
            0 => Ok(SyncScope::SINGLE_THREAD),
            1 => Ok(SyncScope::SYSTEM),
            _ => entry(&self.tables.sync_scopes, number, "synchronisation scope"),
        }
    }

    #[inline]
    pub(super) fn alloca(&mut self, operands: &mut Operands) -> Result<()> {
        let [ty, count_type, count, bits] = operands.array()?;
        let (mut allocated, mut recorded) = self.tables.types.with_id(ty)?;
        if bits & alloca::EXPLICIT_TYPE == 0 {
            (allocated, recorded) = self.tables.types.pointee(self.module, recorded)?;
        }
        let count = self.of_type(count as u32, self.tables.types.get(count_type)?)?;
        let align =
            self.align_or(bits & 31 | (bits >> 8 & 7) << 5, allocated, |layout| Some(layout.preferred_align))?;
        let space = operands.optional().unwrap_or(self.module.data_layout().alloca_address_space.into());
        let (inalloca, swifterror) = (bits & alloca::INALLOCA != 0, bits & alloca::SWIFTERROR != 0);
        let op = Op::Alloca { allocated, count, align, inalloca, swifterror };
        self.emit(pointer_in(self.module, space)?, recorded.pointer_to(), op)
    }

    /// Takes the options of a load or store of `ty`.
    #[inline(always)]
    fn access(&self, operands: &mut Operands, ty: Type, is_atomic: bool) -> Result<Access> {
        let [align, volatile] = operands.array()?;
        let align = self.align_or(align, ty, |layout| Some(layout.align))?;
        let mut access = Access { align, volatile: volatile != 0, ..Access::default() };
        if is_atomic {
            (access.ordering, access.scope) = (ordering(operands.next()?)?, self.scope(operands.next()?)?);
        }
        Ok(access)
    }

    #[inline]
    pub(super) fn load(&mut self, code: u32, operands: &mut Operands) -> Result<()> {
        let (address, is_atomic) = (self.typed(operands)?, code == code::ATOMIC_LOAD);
        let has_type = operands.len() > if is_atomic { 4 } else { 2 };
        let (ty, recorded) =
            if has_type { self.tables.types.with_id(operands.next()?)? } else { self.pointee(address)? };
        let access = self.access(operands, ty, is_atomic)?;
        self.emit(ty, recorded, Op::Load { address: address.value, access })
    }

    /// Takes the value that an instruction writes to `address`.
    #[inline(always)]
    fn written(&mut self, operands: &mut Operands, address: Slot, has_type: bool) -> Result<Slot> {
        if has_type {
            return self.typed(operands);
        }
        let (ty, recorded) = self.pointee(address)?;
        Ok(Slot { value: self.value(operands, ty)?, ty, recorded })
    }

    #[inline]
    pub(super) fn store(&mut self, code: u32, operands: &mut Operands) -> Result<()> {
        let address = self.typed(operands)?;
        let value = self.written(operands, address, matches!(code, code::STORE | code::ATOMIC_STORE))?;
        let access = self.access(operands, value.ty, matches!(code, code::ATOMIC_STORE | code::OLD_ATOMIC_STORE))?;
        self.emit_void(Op::Store { value: value.value, address: address.value, access })
    }

    #[inline]
    pub(super) fn gep(&mut self, code: u32, operands: &mut Operands) -> Result<()> {
        let (module, table) = (self.module, &self.tables.types);
        let (bits, source) = match code {
            code::GEP => (operands.next()?, Some(table.with_id(operands.next()?)?)),
            _ => ((code == code::OLD_INBOUNDS_GEP).into(), None),
        };
        let base = self.typed(operands)?;
        let (source, mut reached) = source.map_or_else(|| self.pointee(base), Ok)?;
        require(base.ty == Type::PTR || module.types.is_pointer_like(base.ty), "'getelementptr' has no pointer")?;
        let mut ty = base.ty;
        self.buffers.list.clear();
        while !operands.is_empty() {
            let index = self.typed(operands)?;
            if index.ty != Type::I64 && index.ty != Type::I32 {
                ty = module.types.gep_result(ty, [index.ty].into_iter());
            }
            if table.has_typed_pointers && !self.buffers.list.is_empty() {
                reached = table.part(reached, module.field_index(index.value).unwrap_or(0) as usize);
            }
            self.buffers.list.push(index.value);
        }
        let op = Op::Gep { flags: FlagBits::GEP.decode(bits), source, base: base.value, indices: &self.buffers.list };
        let inst = self.body.push(ty, op);
        self.buffers.define(inst, ty, reached.pointer_to());
        Ok(())
    }

    /// The options of `cmpxchg` or `atomicrmw`, which were aligned to their size before they said so.
    fn atomic_access(&self, ty: Type, [volatile, order, scope]: [u64; 3], align: u64) -> Result<Access> {
        let align = self.align_or(align, ty, |layout| Align::from_bytes(layout.bits.div_ceil(8)))?;
        Ok(Access { align, volatile: volatile != 0, ordering: ordering(order)?, scope: self.scope(scope)? })
    }

    pub(super) fn cmpxchg(&mut self, code: u32, operands: &mut Operands) -> Result<()> {
        let address = self.typed(operands)?;
        let expected = self.written(operands, address, code == code::CMPXCHG)?;
        require(self.module.types.is_valid_field(expected.ty), "'cmpxchg' has a type that memory cannot hold")?;
        let (new, options) = (self.value(operands, expected.ty)?, operands.array()?);
        let (failure, weak) = (operands.optional(), operands.optional());
        let access = self.atomic_access(expected.ty, options, operands.or_zero())?;
        let failure = match (failure, access.ordering) {
            (Some(code), _) => ordering(code)?,
            (None, Ordering::Release) => Ordering::Monotonic,
            (None, Ordering::AcqRel) => Ordering::Acquire,
            (None, success) => success,
        };
        let ty = self.module.types.literal_struct(&[expected.ty, Type::I1], false);
        let op = Op::CmpXchg {
            address: address.value,
            expected: expected.value,
            new,
            access,
            failure,
            weak: weak > Some(0),
        };
        if weak.is_some() {
            return self.emit(ty, expected.recorded.paired(), op);
        }
        // Before it could be weak, it gave only the old value.
        let pair = self.body.push(ty, op);
        self.buffers.inserted.push(pair);
        self.emit(expected.ty, expected.recorded, Op::ExtractValue { aggregate: pair.into(), indices: &[0] })
    }

    pub(super) fn atomic_rmw(&mut self, code: u32, operands: &mut Operands) -> Result<()> {
        let address = self.typed(operands)?;
        let value = self.written(operands, address, code == code::ATOMIC_RMW)?;
        let op = decode(RmwOp::from_code, operands.next()?, "atomic operation")?;
        let access = self.atomic_access(value.ty, operands.array()?, operands.or_zero())?;
        self.emit(value.ty, value.recorded, Op::AtomicRmw { op, address: address.value, value: value.value, access })
    }

    pub(super) fn fence(&mut self, operands: &mut Operands) -> Result<()> {
        let [order, scope] = operands.array()?;
        self.emit_void(Op::Fence { ordering: ordering(order)?, scope: self.scope(scope)? })
    }

    pub(super) fn va_arg(&mut self, operands: &mut Operands) -> Result<()> {
        let list_type = self.tables.types.get(operands.next()?)?;
        let list = self.value(operands, list_type)?;
        let (ty, recorded) = self.tables.types.with_id(operands.next()?)?;
        self.emit(ty, recorded, Op::VaArg(list))
    }
}
