//! Addresses, loads, stores, `alloca`, and copying and filling memory.

use ir_core::{Align, BinaryOp, Block, CastOp, Constant, ExprOp, Type, TypeKind, Value, ValueKind};
use x86::{Prefix, Reg, Segment, Size, table};

use super::shape::{Shape, VectorForm, float_part};
use super::{Lower, Lowered, Operand, Vals};
use crate::lir::{Address, Callee, Inst, IntOp, Ty, Val};

/// Up to this many bytes are copied or filled without a call.
const INLINE_BYTES: i64 = 128;

impl Lower<'_> {
    /// Where the pointer `value` points.
    #[inline(always)]
    pub(super) fn address(&self, value: Value) -> Address {
        match self.lowered(value) {
            Some(Lowered::Operand(Operand { ty: Type::PTR, val, .. })) => Address::at(val, 0),
            Some(Lowered::Address(address)) if self.type_of(value) == Type::PTR => address,
            _ => self.other_address(value),
        }
    }

    fn other_address(&self, value: Value) -> Address {
        let address = self.pointer(value);
        match self.type_of(value) {
            Type::PTR => address,
            ty => match self.module.types.address_space(ty) {
                Some(256) => Address { segment: Segment::Gs, ..address },
                Some(257) => Address { segment: Segment::Fs, ..address },
                _ => address,
            },
        }
    }

    #[inline]
    fn pointer(&self, value: Value) -> Address {
        let lowered = match value.kind() {
            ValueKind::Inst(inst) => self.state.values[inst.index()].get(),
            ValueKind::Const(constant)
                if let Constant::Expr(expr) = self.module.constant(constant)
                    && let ExprOp::Gep { source, .. } = expr.op =>
            {
                self.constant_element_pointer(expr, source)
            }
            _ => Lowered::Operand(self.operand(value)),
        };
        match lowered {
            Lowered::Address(address) => address,
            Lowered::Operand(operand) => Address::at(operand.val, 0),
            Lowered::Stored(_) => Address::at(self.operand(value).val, 0),
        }
    }

    #[inline]
    pub(super) fn offset(&self, address: Address, bytes: i64) -> Address {
        match i32::try_from(bytes.wrapping_add(address.disp.into())) {
            Ok(disp) => Address { disp, ..address },
            Err(_) => Address { base: self.int_imm(IntOp::Add, Ty::I64, address.base, bytes), ..address },
        }
    }

    /// `address + index * stride`.
    pub(super) fn index(&self, address: Address, index: Val, stride: u64) -> Address {
        if let Some(index) = self.known(index) {
            return self.offset(address, index.wrapping_mul(stride as i64));
        }
        let address = if address.index == Val::NONE { address } else { Address::at(self.lea(address), 0) };
        match stride {
            0 => address,
            1 | 2 | 4 | 8 => Address { index, shift: stride.ilog2() as u8, ..address },
            _ => Address { index: self.int_imm(IntOp::Mul, Ty::I64, index, stride as i64), shift: 0, ..address },
        }
    }

    /// Walks the indices of a `getelementptr`, giving `step` each index with its stride. A field's offset comes as
    /// a stride with no index.
    #[inline]
    fn each_step(&self, source: Type, indices: impl Iterator<Item = Value>, mut step: impl FnMut(Option<Value>, u64)) {
        let mut ty = source;
        for (position, index) in indices.enumerate() {
            if position > 0 {
                match self.module.types.kind(ty) {
                    TypeKind::Struct(fields) => {
                        let field = self.module.field_index(index).unwrap_or(0) as usize;
                        step(None, self.layout(ty).offsets.get(field).copied().unwrap_or(0));
                        ty = fields.fields[field];
                        continue;
                    }
                    TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => ty = element,
                    _ => {}
                }
            }
            if !matches!(index.as_const().and_then(|index| index.as_immediate()), Some((_, 0))) {
                step(Some(index), if ty == Type::I8 { 1 } else { self.layout(ty).size });
            }
        }
    }

    #[inline]
    pub(super) fn element_pointer(
        &self,
        ty: Type,
        source: Type,
        base: Value,
        indices: impl Iterator<Item = Value>,
    ) -> Lowered {
        if !matches!(self.shape(ty), Shape::Int(_)) {
            return Lowered::Operand(self.element_pointers(ty, source, base, indices));
        }
        let mut address = self.pointer(base);
        self.each_step(source, indices, |index, stride| {
            address = match index {
                Some(index) => self.index(address, self.cast(CastOp::SExt, self.operand(index), Type::I64).val, stride),
                None => self.offset(address, stride as i64),
            };
        });
        Lowered::Address(address)
    }

    #[cold]
    fn element_pointers(&self, ty: Type, source: Type, base: Value, indices: impl Iterator<Item = Value>) -> Operand {
        let words = self.ints_like(64, ty);
        let widen = |operand: Operand| {
            let wide = self.cast(CastOp::SExt, operand, self.ints_like(64, operand.ty));
            if wide.ty == words { wide } else { self.splat_if_vector(words, wide) }
        };
        let mut sum = widen(self.operand(base));
        self.each_step(source, indices, |index, stride| {
            let stride = self.number(words, stride as i64);
            let term = index.map_or(stride, |index| self.binary(BinaryOp::Mul, widen(self.operand(index)), stride));
            sum = self.binary(BinaryOp::Add, sum, term);
        });
        sum.as_type(ty)
    }

    #[inline]
    pub(super) fn alloca(&self, ty: Type, allocated: Type, count: Value, align: Align) -> Operand {
        let (size, align) = (self.layout(allocated).size, align.bytes());
        let count = match count.as_const().and_then(|count| count.as_immediate()) {
            Some((_, 1)) => Val::small(1),
            _ => self.cast(CastOp::ZExt, self.operand(count), Type::I64).val,
        };
        let Some(count) = self.known(count).filter(|_| self.block.get() == Block::ENTRY) else {
            let bytes = self.int_imm(IntOp::Mul, Ty::I64, count, size as i64);
            let a = self.int_imm(IntOp::Add, Ty::I64, bytes, align.saturating_sub(16) as i64);
            return Operand::one(ty, self.align_up(self.emit(Ty::I64, |dst| Inst::GrowStack { dst, a }), align));
        };
        let slot = self.aligned_slot(size.saturating_mul(count as u64), align);
        if let (1, ..=16, Some(part)) = (count, align, Self::plain_part(allocated).filter(|part| part.is_int())) {
            self.out().scalar_slots.push((slot, part));
        }
        Operand::one(ty, slot)
    }

    /// The address of new memory in the frame, with any alignment.
    #[inline]
    pub(super) fn aligned_slot(&self, size: u64, align: u64) -> Val {
        let bytes = self.checked_frame_size(size.saturating_add(align.saturating_sub(16)));
        self.align_up(self.slot(bytes, align.min(16) as u32), align)
    }

    /// Rounds up an address that is aligned to `align` or to 16, whichever is less.
    #[inline]
    fn align_up(&self, start: Val, align: u64) -> Val {
        if align <= 16 {
            return start;
        }
        self.int_imm(IntOp::And, Ty::I64, self.int_imm(IntOp::Add, Ty::I64, start, align as i64 - 16), -(align as i64))
    }

    #[inline(always)]
    pub(super) fn load(&self, ty: Type, address: Address, volatile: bool) -> Operand {
        match Self::plain_part(ty) {
            Some(part) => Operand::one(ty, self.load_part(part, address, volatile)),
            None => self.load_uncommon(ty, address, volatile),
        }
    }

    fn load_uncommon(&self, ty: Type, address: Address, volatile: bool) -> Operand {
        let at = |offset: u32| self.offset(address, offset.into());
        match self.shape(ty) {
            Shape::Void => Operand::VOID.as_type(ty),
            Shape::Float(kind) => Operand::one(ty, self.load_part(float_part(kind), address, volatile)),
            Shape::Vector(vector) if self.is_paired(ty) => {
                let starts = (0..vector.total_bits() / 8).step_by(32);
                self.unpair(ty, starts.map(|start| self.load_part(Ty::V256, at(start), volatile)))
            }
            Shape::Vector(vector) if vector.form == VectorForm::Chunks => {
                let bytes = vector.total_bits() / 8;
                self.collect(
                    ty,
                    (0..bytes).step_by(16).map(|start| self.load_chunk(at(start), bytes - start, volatile)),
                )
            }
            Shape::Int(_) | Shape::Vector(_) => {
                let bits = self.width(ty);
                let limb = |start: u32| {
                    let width = (bits - start).min(64);
                    let val = self.wrap(width, self.load_bytes(at(start / 8), width.div_ceil(8), volatile));
                    if bits > 64 { self.to_word(width, val, false) } else { val }
                };
                self.collect(ty, (0..bits).step_by(64).map(limb))
            }
            Shape::Aggregate if self.is_in_memory(ty) => {
                let slot = self.slot_for(ty);
                self.copy_memory(Address::at(slot, 0), address, self.imm(self.frame_size(ty).into()), false, volatile);
                Operand::one(ty, slot)
            }
            Shape::Aggregate => {
                let mut vals = Vals::new();
                self.each_leaf(ty, 0, &mut |leaf, offset| {
                    vals.extend(self.vals(self.load(leaf, at(offset as u32), volatile)))
                });
                self.assemble(ty, &vals)
            }
        }
    }

    /// Loads 1 to 8 bytes as an integer, touching no others.
    fn load_bytes(&self, address: Address, bytes: u32, volatile: bool) -> Val {
        let (first, ty) = (1 << bytes.ilog2(), Ty::holding(8 << bytes.ilog2()));
        let low = self.load_part(ty, address, volatile);
        if first == bytes {
            return low;
        }
        let high = self.load_bytes(self.offset(address, first.into()), bytes - first, volatile);
        let high = self.extend(false, Ty::holding(8 * (bytes - first)), high);
        self.int(
            IntOp::Or,
            Ty::I64,
            self.extend(false, ty, low),
            self.int_imm(IntOp::Shl, Ty::I64, high, 8 * i64::from(first)),
        )
    }

    fn store_bytes(&self, val: Val, address: Address, bytes: u32, volatile: bool) {
        let first = 1 << bytes.ilog2();
        self.store_part(Ty::holding(8 * first), val, address, volatile);
        if first != bytes {
            let rest = self.int_imm(IntOp::LShr, Ty::holding(8 * bytes), val, 8 * i64::from(first));
            self.store_bytes(rest, self.offset(address, first.into()), bytes - first, volatile);
        }
    }

    /// Loads a vector register from at most `bytes` bytes.
    fn load_chunk(&self, address: Address, bytes: u32, volatile: bool) -> Val {
        match bytes {
            16.. => self.load_part(Ty::V128, address, volatile),
            9.. => {
                let high = self.load_chunk(self.offset(address, 8), bytes - 8, volatile);
                self.simd(table::PUNPCKLQDQ, self.load_chunk(address, 8, volatile), high, 0)
            }
            8 => self.load_part(Ty::F64, address, volatile),
            4 => self.load_part(Ty::F32, address, volatile),
            _ => self.reinterpret(if bytes < 4 { Ty::F32 } else { Ty::F64 }, self.load_bytes(address, bytes, volatile)),
        }
    }

    fn store_chunk(&self, val: Val, address: Address, bytes: u32, volatile: bool) {
        match bytes {
            16.. => self.store_part(Ty::V128, val, address, volatile),
            9.. => {
                self.store_chunk(val, address, 8, volatile);
                self.store_chunk(
                    self.simd(table::PUNPCKHQDQ, val, val, 0),
                    self.offset(address, 8),
                    bytes - 8,
                    volatile,
                );
            }
            8 => self.store_part(Ty::F64, val, address, volatile),
            4 => self.store_part(Ty::F32, val, address, volatile),
            _ => self.store_bytes(self.reinterpret(Ty::I64, val), address, bytes, volatile),
        }
    }

    #[inline(always)]
    pub(super) fn store(&self, value: Operand, address: Address, volatile: bool) {
        match Self::plain_part(value.ty) {
            Some(part) => self.store_part(part, value.val, address, volatile),
            None => self.store_uncommon(value, address, volatile),
        }
    }

    fn store_uncommon(&self, value: Operand, address: Address, volatile: bool) {
        let at = |offset: u32| self.offset(address, offset.into());
        match self.shape(value.ty) {
            Shape::Void => {}
            Shape::Float(kind) => self.store_part(float_part(kind), value.val, address, volatile),
            Shape::Vector(_) if self.is_paired(value.ty) => {
                for (halves, start) in self.vals(value).chunks(2).zip((0..).step_by(32)) {
                    self.out().has_wide_vectors = true;
                    self.store_part(Ty::V256, self.pair(halves[0], halves[1]), at(start), volatile);
                }
            }
            Shape::Vector(vector) if vector.form == VectorForm::Chunks => {
                for (val, start) in self.vals(value).into_iter().zip((0..).step_by(16)) {
                    self.store_chunk(val, at(start), vector.total_bits() / 8 - start, volatile);
                }
            }
            Shape::Int(_) | Shape::Vector(_) => {
                let bytes = self.width(value.ty).div_ceil(8);
                for (val, start) in self.vals(value).into_iter().zip((0..).step_by(8)) {
                    self.store_bytes(val, at(start), (bytes - start).min(8), volatile);
                }
            }
            Shape::Aggregate if self.is_in_memory(value.ty) => {
                let size = self.imm(self.frame_size(value.ty).into());
                self.copy_memory(address, Address::at(value.val, 0), size, false, volatile);
            }
            Shape::Aggregate => {
                let mut first_part = 0;
                self.each_leaf(value.ty, 0, &mut |leaf, offset| {
                    let member = self.slice(value, first_part, leaf);
                    first_part += member.len;
                    self.store(member, at(offset as u32), volatile);
                });
            }
        }
    }

    /// The widest accesses that cover a small constant `size`, with their offsets.
    fn inline_pieces(&self, size: Val) -> Option<impl Iterator<Item = (Ty, i64)> + Clone + use<>> {
        let size = self.known(size).filter(|size| (0..=INLINE_BYTES).contains(size))?;
        // A small object was often just written field by field, and a wider load would wait for those stores.
        let widest = if size > 32 && self.features.has_vector_registers() { 16 } else { 8 };
        let mut offset = 0;
        Some(std::iter::from_fn(move || {
            let bytes = 1 << (size - offset).min(widest).checked_ilog2()?;
            offset += bytes;
            Some((if bytes == 16 { Ty::V128 } else { Ty::holding(8 * bytes as u32) }, offset - bytes))
        }))
    }

    fn pointer_argument(&self, address: Address) -> Operand {
        if address.segment != Segment::None {
            return self.refuse(Type::PTR, "copying or filling a block of memory relative to `fs` or `gs`");
        }
        Operand::one(Type::PTR, self.lea(address))
    }

    pub(super) fn copy_memory(&self, to: Address, from: Address, size: Val, may_overlap: bool, volatile: bool) {
        let load = |(ty, offset)| self.load_part(ty, self.offset(from, offset), volatile);
        let store = |((ty, offset), val)| self.store_part(ty, val, self.offset(to, offset), volatile);
        match self.inline_pieces(size) {
            Some(pieces) if may_overlap => pieces.clone().zip(pieces.map(load).collect::<Vals>()).for_each(store),
            Some(pieces) => pieces.clone().zip(pieces.map(load)).for_each(store),
            None => {
                let args = [self.pointer_argument(to), self.pointer_argument(from), Operand::one(Type::I64, size)];
                self.library_call(if may_overlap { "memmove" } else { "memcpy" }, Type::VOID, &args);
            }
        }
    }

    pub(super) fn fill_memory(&self, to: Address, byte: Val, size: Val, volatile: bool) {
        let byte = self.extend(false, Ty::I8, byte);
        let Some(pieces) = self.inline_pieces(size) else {
            let args = [self.pointer_argument(to), Operand::one(Type::I32, byte), Operand::one(Type::I64, size)];
            self.library_call("memset", Type::VOID, &args);
            return;
        };
        let word = self.int_imm(IntOp::Mul, Ty::I64, byte, 0x0101_0101_0101_0101);
        let mut chunk = None;
        for (ty, offset) in pieces {
            let splat = || {
                self.splat_if_vector(self.module.types.vector(Type::I64, 2, false), Operand::one(Type::I64, word)).val
            };
            let val = if ty == Ty::V128 { *chunk.get_or_insert_with(splat) } else { word };
            self.store_part(ty, val, self.offset(to, offset), volatile);
        }
    }

    /// Copies from the address `source`, or fills with the byte `source`, without calling any function.
    pub(super) fn repeat_string(&self, is_copy: bool, to: Address, source: Val, size: Val) {
        let (form, source_reg) = if is_copy { (table::MOVS, Reg::RSI) } else { (table::STOS, Reg::RAX) };
        let inputs = [(Reg::RDI, self.pointer_argument(to).val), (source_reg, source), (Reg::RCX, size)];
        self.in_registers(Callee::Machine(x86::Inst::new(form, Size::B).prefix(Prefix::Rep)), &inputs, &[]);
    }
}
