//! How a value of each IR type is held as machine values, which are called its parts.
//!
//! | type | parts |
//! | --- | --- |
//! | an integer or pointer of up to 64 bits | the smallest integer type that holds it; an odd width is zero-extended within that |
//! | a wider integer | 64-bit limbs from the lowest, the last zero-extended |
//! | `half`, `bfloat` | a 16-bit integer |
//! | `fp128` | a 128-bit vector |
//! | a vector | see [`VectorForm`] |
//! | a struct or array | the parts of its members, in order |
//! | one of more than [`MAX_AGGREGATE_PARTS`] parts | the address of a frame slot that only this value's definition writes |

use ir_core::{Diagnostic, FloatKind, Layout, Type, TypeKind};

use super::{Lower, Operand, Vals};
use crate::data::{fixed_layout, unsupported_type};
use crate::lir::{Address, Ty, Val};

const MAX_AGGREGATE_PARTS: u64 = 32;
const MAX_VECTOR_BITS: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Void,
    Int(u32),
    Float(FloatKind),
    Vector(Vector),
    Aggregate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Vector {
    pub element: Type,
    pub len: u32,
    /// The width of a lane.
    pub bits: u32,
    pub form: VectorForm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum VectorForm {
    /// Lanes of 8, 16, 32 or 64 bits, in 128-bit chunks. Whatever follows the last lane is undefined.
    Chunks,
    /// Other lanes, masks included, packed into one integer as they are in memory.
    Bits,
}

impl Vector {
    pub fn total_bits(self) -> u32 {
        self.len * self.bits
    }

    pub fn lanes_per_chunk(self) -> u32 {
        128 / self.bits
    }
}

pub(super) fn float_part(kind: FloatKind) -> Ty {
    match kind {
        FloatKind::Half | FloatKind::BFloat => Ty::I16,
        FloatKind::Float => Ty::F32,
        FloatKind::Double => Ty::F64,
        FloatKind::X86Fp80 => Ty::F80,
        FloatKind::Fp128 | FloatKind::PpcFp128 => Ty::V128,
    }
}

impl<'a> Lower<'a> {
    #[inline]
    pub(super) fn shape(&self, ty: Type) -> Shape {
        match [1, 8, 16, 32, 64, 64, 128].get(ty.index()) {
            Some(&bits) => Shape::Int(bits),
            None if ty == Type::VOID => Shape::Void,
            None => self.uncommon_shape(ty),
        }
    }

    fn uncommon_shape(&self, ty: Type) -> Shape {
        match self.module.types.kind(ty) {
            TypeKind::Void | TypeKind::Token | TypeKind::Metadata => Shape::Void,
            TypeKind::Int(bits) => Shape::Int(bits),
            TypeKind::Pointer(space) if self.module.data_layout().pointer_bits(space) == 64 => Shape::Int(64),
            TypeKind::Float(kind) if kind != FloatKind::PpcFp128 => Shape::Float(kind),
            TypeKind::Struct(_) | TypeKind::Array { .. } => Shape::Aggregate,
            TypeKind::Vector { element, len, scalable: false } => {
                let bits = self.width(element);
                if u64::from(bits) * u64::from(len) > MAX_VECTOR_BITS {
                    self.fail(Diagnostic::new("a vector of more than 128 KiB is not supported"));
                    return Shape::Void;
                }
                let form = if matches!(bits, 8 | 16 | 32 | 64) { VectorForm::Chunks } else { VectorForm::Bits };
                Shape::Vector(Vector { element, len, bits, form })
            }
            _ => {
                self.fail(unsupported_type(self.module, ty));
                Shape::Void
            }
        }
    }

    /// The machine type of the commonest types, whose one part needs no care about its upper bits.
    #[inline]
    pub(super) fn plain_part(ty: Type) -> Option<Ty> {
        match ty {
            Type::PTR | Type::I64 => Some(Ty::I64),
            Type::I32 => Some(Ty::I32),
            Type::I16 => Some(Ty::I16),
            Type::I8 => Some(Ty::I8),
            Type::FLOAT => Some(Ty::F32),
            Type::DOUBLE => Some(Ty::F64),
            _ => None,
        }
    }

    /// The number of bits in a scalar or vector.
    pub(super) fn width(&self, ty: Type) -> u32 {
        match self.shape(ty) {
            Shape::Int(bits) => bits,
            Shape::Float(kind) => kind.bits(),
            Shape::Vector(vector) => vector.total_bits(),
            Shape::Void | Shape::Aggregate => 64,
        }
    }

    /// The number of bits in a scalar, or in a lane of a vector.
    pub(super) fn lane_width(&self, ty: Type) -> u32 {
        self.width(self.module.types.scalar(ty))
    }

    pub(super) fn int_type(&self, bits: u32) -> Type {
        self.module.types.int(bits)
    }

    /// Integers of `bits`, as many as `like` has lanes.
    pub(super) fn ints_like(&self, bits: u32, like: Type) -> Type {
        self.module.types.shaped_like(self.int_type(bits), like)
    }

    #[inline]
    pub(super) fn layout(&self, ty: Type) -> &'a Layout {
        fixed_layout(self.module, ty).unwrap_or_else(|error| {
            self.fail(error);
            self.module.layout(Type::I8).expect("`i8` has a size")
        })
    }

    /// The size of `ty` as part of a stack frame.
    pub(super) fn frame_size(&self, ty: Type) -> u32 {
        self.checked_frame_size(self.layout(ty).size)
    }

    pub(super) fn checked_frame_size(&self, size: u64) -> u32 {
        if size < 0x7000_0000 {
            return size as u32;
        }
        self.fail(Diagnostic::new("a stack frame of more than 1.75 GiB is not supported"));
        0
    }

    /// How many parts `ty` would have if no aggregate were kept in memory.
    pub(super) fn flat_count(&self, ty: Type) -> u64 {
        match self.shape(ty) {
            Shape::Void => 0,
            Shape::Int(bits) => bits.div_ceil(64).into(),
            Shape::Float(_) => 1,
            Shape::Vector(vector) => {
                vector.total_bits().div_ceil(if vector.form == VectorForm::Chunks { 128 } else { 64 }).into()
            }
            Shape::Aggregate => {
                if let Some(&count) = self.state.part_counts.borrow().get(&ty) {
                    return count;
                }
                let count = match self.module.types.kind(ty) {
                    TypeKind::Array { element, len } => self.flat_count(element).saturating_mul(len),
                    _ => self.module.types.parts(ty).map(|field| self.flat_count(field)).fold(0, u64::saturating_add),
                };
                // A refusal must be met again by the next function that uses the type.
                if !self.has_failed.get() {
                    self.state.part_counts.borrow_mut().insert(ty, count);
                }
                count
            }
        }
    }

    #[inline]
    pub(super) fn is_in_memory(&self, ty: Type) -> bool {
        self.shape(ty) == Shape::Aggregate && self.flat_count(ty) > MAX_AGGREGATE_PARTS
    }

    /// Calls `visit` with the type and offset of each scalar or vector in `ty`, in order.
    pub(super) fn each_leaf(&self, ty: Type, offset: u64, visit: &mut dyn FnMut(Type, u64)) {
        match self.module.types.kind(ty) {
            TypeKind::Array { .. } if self.flat_count(ty) == 0 => {}
            TypeKind::Array { element, len } => {
                let stride = self.layout(element).size;
                (0..len).for_each(|index| self.each_leaf(element, offset + index * stride, visit));
            }
            TypeKind::Struct(fields) => {
                let offsets = self.module.layout(ty).map_or(&[][..], |layout| &layout.offsets);
                for (index, &field) in fields.fields.iter().enumerate() {
                    self.each_leaf(field, offset + offsets.get(index).unwrap_or(&0), visit);
                }
            }
            _ => visit(ty, offset),
        }
    }

    /// Calls `visit` with the machine type of each part of `ty`.
    pub(super) fn each_part(&self, ty: Type, visit: &mut dyn FnMut(Ty)) {
        let mut integer = |bits: u32| (0..bits.div_ceil(64)).for_each(|_| visit(Ty::holding(bits)));
        match self.shape(ty) {
            Shape::Void => {}
            Shape::Int(bits) => integer(bits),
            Shape::Vector(vector) if vector.form == VectorForm::Bits => integer(vector.total_bits()),
            Shape::Vector(vector) => (0..vector.total_bits().div_ceil(128)).for_each(|_| visit(Ty::V128)),
            Shape::Float(kind) => visit(float_part(kind)),
            Shape::Aggregate if self.is_in_memory(ty) => visit(Ty::I64),
            Shape::Aggregate => self.each_leaf(ty, 0, &mut |leaf, _| self.each_part(leaf, visit)),
        }
    }

    /// The operand of type `ty` whose parts `make` gives.
    #[inline]
    pub(super) fn map_parts(&self, ty: Type, mut make: impl FnMut(Ty) -> Val) -> Operand {
        if let Some(part) = Self::plain_part(ty) {
            return Operand::one(ty, make(part));
        }
        let mut vals = Vals::new();
        self.each_part(ty, &mut |part| vals.push(make(part)));
        self.assemble(ty, &vals)
    }

    pub(super) fn assemble(&self, ty: Type, vals: &[Val]) -> Operand {
        if let [val] = *vals {
            return Operand::one(ty, val);
        }
        let mut parts = self.state.parts.borrow_mut();
        parts.extend_from_slice(vals);
        Operand { ty, val: Val((parts.len() - vals.len()) as u32), len: vals.len() as u32 }
    }

    pub(super) fn collect(&self, ty: Type, vals: impl IntoIterator<Item = Val>) -> Operand {
        self.assemble(ty, &vals.into_iter().collect::<Vals>())
    }

    #[inline]
    pub(super) fn vals(&self, operand: Operand) -> Vals {
        match operand.len {
            0 => Vals::new(),
            1 => Vals::from_slice(&[operand.val]),
            len => Vals::from_slice(&self.state.parts.borrow()[operand.val.index()..][..len as usize]),
        }
    }

    /// Part `index`, or zero past the end.
    pub(super) fn part(&self, operand: Operand, index: u32) -> Val {
        match operand.len {
            len if index >= len => Val::ZERO,
            1 => operand.val,
            _ => self.state.parts.borrow()[operand.val.index() + index as usize],
        }
    }

    /// The operand of type `ty` that is made of the parts of `whole` from `start` on.
    pub(super) fn slice(&self, whole: Operand, start: u32, ty: Type) -> Operand {
        match self.flat_count(ty) as u32 {
            1 => Operand::one(ty, self.part(whole, start)),
            len if start + len <= whole.len => Operand { ty, val: Val(whole.val.0 + start), len },
            _ => self.zero(ty),
        }
    }

    /// The struct or array of type `ty` with these members.
    pub(super) fn aggregate(&self, ty: Type, members: &[Operand]) -> Operand {
        if !self.is_in_memory(ty) {
            return self.collect(ty, members.iter().flat_map(|&member| self.vals(member)));
        }
        let slot = self.slot_for(ty);
        for (index, &member) in members.iter().enumerate() {
            self.store(member, Address::at(slot, self.locate(ty, &[index as u32]).offset as i32), false);
        }
        Operand::one(ty, slot)
    }

    fn locate(&self, ty: Type, indices: &[u32]) -> Member {
        let is_in_memory = self.is_in_memory(ty);
        indices.iter().fold(Member { ty, first_part: 0, offset: 0 }, |outer, &index| {
            match self.module.types.kind(outer.ty) {
                TypeKind::Array { element, .. } => Member {
                    ty: element,
                    first_part: outer.first_part.wrapping_add((self.flat_count(element) as u32).wrapping_mul(index)),
                    offset: outer.offset + if is_in_memory { self.layout(element).size * u64::from(index) } else { 0 },
                },
                TypeKind::Struct(fields) if is_in_memory => Member {
                    ty: fields.fields[index as usize],
                    offset: outer.offset + self.layout(outer.ty).offsets.get(index as usize).unwrap_or(&0),
                    ..outer
                },
                TypeKind::Struct(fields) => Member {
                    ty: fields.fields[index as usize],
                    first_part: fields.fields[..index as usize]
                        .iter()
                        .fold(outer.first_part, |sum, &f| sum + self.flat_count(f) as u32),
                    ..outer
                },
                _ => outer,
            }
        })
    }

    pub(super) fn extract_value(&self, aggregate: Operand, indices: &[u32]) -> Operand {
        let member = self.locate(aggregate.ty, indices);
        if self.is_in_memory(aggregate.ty) {
            self.load(member.ty, Address::at(aggregate.val, member.offset as i32), false)
        } else {
            self.slice(aggregate, member.first_part, member.ty)
        }
    }

    pub(super) fn insert_value(&self, aggregate: Operand, element: Operand, indices: &[u32]) -> Operand {
        let member = self.locate(aggregate.ty, indices);
        if self.is_in_memory(aggregate.ty) {
            let copy = self.load(aggregate.ty, Address::at(aggregate.val, 0), false);
            self.store(element, Address::at(copy.val, member.offset as i32), false);
            return copy;
        }
        let mut vals = self.vals(aggregate);
        vals.iter_mut().skip(member.first_part as usize).zip(self.vals(element)).for_each(|(old, new)| *old = new);
        self.assemble(aggregate.ty, &vals)
    }
}

/// Where a member lies in an aggregate: among its parts, or in its memory.
#[derive(Clone, Copy)]
struct Member {
    ty: Type,
    first_part: u32,
    offset: u64,
}
