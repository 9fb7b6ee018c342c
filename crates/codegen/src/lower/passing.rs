//! How a value crosses a call, for the caller and the callee alike: what its attributes ask for, and the pieces that
//! it is cut into for a calling convention to place.

use ir_core::{AttrKind, AttrSet, CallingConv, CastOp, FloatKind, Type};
use smallvec::SmallVec;
use x86::Reg;

use super::float::is_short;
use super::shape::{Shape, Vector, VectorForm, float_part};
use super::{Lower, Operand, Vals};
use crate::Features;
use crate::abi::{Convention, Piece, Results, Role};
use crate::lir::{Address, Loc, Ty, Val};

/// The most pieces that one argument may have.
const MAX_PIECES: u64 = 1 << 17;

pub(super) type Pieces = SmallVec<[Piece; 4]>;
pub(super) type Registers = SmallVec<[(Loc, Ty); 8]>;

/// How a parameter or result is passed, according to the attributes of the call and of the callee.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Passing {
    /// Whether a narrow integer is extended, and if so whether by its sign.
    pub extension: Option<bool>,
    /// The size and alignment of the copy that a `byval` pointer stands for.
    pub copy: Option<(u32, u32)>,
    pub is_chain: bool,
    pub is_result_pointer: bool,
}

/// How a vector crosses a call.
enum VectorPassing {
    Chunks,
    /// As a vector of these wider lanes.
    Widened(Type),
    Lanes,
}

fn pair(ty: Ty) -> [Piece; 2] {
    [Role::Low, Role::High].map(|role| Piece { ty, role })
}

impl Lower<'_> {
    pub(super) fn convention(&self, convention: CallingConv) -> Convention {
        if convention == CallingConv::FAST && self.context.options.guarantees_tail_calls {
            return Convention::Tail;
        }
        Convention::of(convention).unwrap_or_else(|| {
            let name = convention.keyword().map_or_else(|| format!("cc {}", convention.0), str::to_owned);
            self.refuse(Type::VOID, format_args!("the calling convention `{name}`"));
            Convention::SystemV
        })
    }

    #[inline]
    pub(super) fn passing(&self, sets: [AttrSet; 2]) -> Passing {
        let mut inert = self.state.inert_attributes.borrow_mut();
        if sets.iter().all(|set| inert.get(set.index()) == Some(&true)) {
            return Passing::default();
        }
        let passing = self.passing_by_attributes(sets);
        for set in sets.into_iter().filter(|_| passing == Passing::default() && !self.has_failed.get()) {
            let len = inert.len().max(set.index() + 1);
            inert.resize(len, false);
            inert[set.index()] = true;
        }
        passing
    }

    fn passing_by_attributes(&self, sets: [AttrSet; 2]) -> Passing {
        let mut passing = Passing::default();
        let mut align = None;
        for attribute in sets.into_iter().filter(|set| !set.is_empty()).flat_map(|set| self.module.attrs.iter(set)) {
            match attribute.kind() {
                AttrKind::ZExt => passing.extension = Some(false),
                AttrKind::SExt => passing.extension = Some(true),
                AttrKind::Nest => passing.is_chain = true,
                AttrKind::SRet => passing.is_result_pointer = true,
                AttrKind::Align => align = align.or(Some(attribute.int())),
                AttrKind::ByVal if passing.copy.is_none() => {
                    passing.copy =
                        Some((self.frame_size(attribute.ty()), self.layout(attribute.ty()).align.bytes() as u32));
                }
                AttrKind::InAlloca
                | AttrKind::Preallocated
                | AttrKind::SwiftSelf
                | AttrKind::SwiftError
                | AttrKind::SwiftAsync => {
                    self.refuse(Type::VOID, format_args!("the attribute `{}`", attribute.kind().keyword()));
                }
                _ => {}
            }
        }
        passing.copy =
            passing.copy.map(|(size, natural)| (size, align.map_or(natural, |align| self.checked_frame_size(align))));
        passing
    }

    fn vector_passing(&self, ty: Type, vector: Vector) -> VectorPassing {
        let widest = if self.features.contains(Features::AVX) { 256 } else { 128 };
        if vector.total_bits() >= 512 && self.features.contains(Features::AVX512F) {
            self.refuse(Type::VOID, "passing a vector in an AVX-512 register");
        }
        let lane_bits = vector.bits.next_power_of_two().max(128 / vector.len).max(8);
        match vector.form {
            _ if vector.len == 1 && !vector.element.as_float().is_some_and(is_short) => VectorPassing::Lanes,
            VectorForm::Chunks if vector.len.is_power_of_two() => VectorPassing::Chunks,
            VectorForm::Chunks if vector.element.as_float().is_some_and(is_short) && vector.len < 8 => {
                VectorPassing::Chunks
            }
            // Lanes are added up to a power of two, and widened up to 128 bits, but only if that gives one register.
            VectorForm::Chunks if (128..=widest).contains(&(vector.len.next_power_of_two() * vector.bits)) => {
                VectorPassing::Chunks
            }
            VectorForm::Bits
                if vector.len.is_power_of_two() && vector.bits < 64 && lane_bits * vector.len <= widest =>
            {
                VectorPassing::Widened(self.ints_like(lane_bits, ty))
            }
            _ => VectorPassing::Lanes,
        }
    }

    /// Appends the pieces that a `ty` is passed as.
    pub(super) fn pieces(&self, ty: Type, pieces: &mut Pieces) {
        // Only on its own is it kept together.
        if ty == Type::I128 { pieces.extend(pair(Ty::I64)) } else { self.member_pieces(ty, pieces) }
    }

    fn member_pieces(&self, ty: Type, pieces: &mut Pieces) {
        let alone = |ty| Piece { ty, role: Role::Alone };
        match self.shape(ty) {
            Shape::Void => {}
            Shape::Int(bits) => pieces.extend((0..bits.div_ceil(64)).map(|_| alone(Ty::holding(bits).max(Ty::I32)))),
            Shape::Float(FloatKind::Half | FloatKind::BFloat) => {
                pieces.push(Piece { ty: Ty::F32, role: Role::Limited(3) })
            }
            Shape::Float(FloatKind::Fp128) => pieces.push(Piece { ty: Ty::V128, role: Role::Limited(2) }),
            Shape::Float(kind) => pieces.push(alone(float_part(kind))),
            Shape::Vector(vector) => match (self.vector_passing(ty, vector), vector.total_bits().div_ceil(128)) {
                (VectorPassing::Chunks, chunks @ 2..) if self.features.contains(Features::AVX) => {
                    (0..chunks / 2).for_each(|_| pieces.extend(pair(Ty::V128)));
                }
                (VectorPassing::Chunks, chunks) => pieces.extend((0..chunks).map(|_| alone(Ty::V128))),
                (VectorPassing::Widened(wider), _) => self.member_pieces(wider, pieces),
                (VectorPassing::Lanes, _) => (0..vector.len).for_each(|_| self.member_pieces(vector.element, pieces)),
            },
            Shape::Aggregate if self.flat_count(ty) > MAX_PIECES => {
                self.refuse(
                    Type::VOID,
                    format_args!("passing an aggregate of more than {MAX_PIECES} scalars by value"),
                );
            }
            Shape::Aggregate => self.each_leaf(ty, 0, &mut |leaf, _| self.member_pieces(leaf, pieces)),
        }
    }

    /// Appends the values of the pieces of `a`.
    pub(super) fn split(&self, a: Operand, passing: Passing, vals: &mut Vals) {
        match (self.shape(a.ty), passing.extension) {
            (Shape::Int(bits @ ..64), Some(signed)) => vals.push(self.to_word(bits, a.val, signed)),
            (Shape::Float(FloatKind::Half | FloatKind::BFloat), _) => vals.push(self.reinterpret(Ty::F32, a.val)),
            (Shape::Vector(vector), _) => match self.vector_passing(a.ty, vector) {
                VectorPassing::Chunks => vals.extend(self.vals(a)),
                VectorPassing::Widened(wider) => self.split(self.cast(CastOp::SExt, a, wider), passing, vals),
                VectorPassing::Lanes => self.lanes(a).into_iter().for_each(|lane| self.split(lane, passing, vals)),
            },
            (Shape::Aggregate, _) if !self.has_failed.get() => {
                let (is_in_memory, mut first_part) = (self.is_in_memory(a.ty), 0);
                self.each_leaf(a.ty, 0, &mut |leaf, offset| {
                    let member = if is_in_memory {
                        self.load(leaf, Address::at(a.val, offset as i32), false)
                    } else {
                        self.slice(a, first_part, leaf)
                    };
                    first_part += member.len;
                    self.split(member, Passing::default(), vals);
                });
            }
            _ => vals.extend(self.vals(a)),
        }
    }

    /// Makes a `ty` from the values of its pieces, which `next` gives in turn.
    pub(super) fn join(&self, ty: Type, passing: Passing, next: &mut dyn FnMut() -> Val) -> Operand {
        match self.shape(ty) {
            Shape::Int(..=64) if passing.extension == Some(false) => Operand::one(ty, next()),
            Shape::Int(bits @ ..=64) => Operand::one(ty, self.wrap(bits, next())),
            Shape::Int(bits) => {
                let padded = self.map_parts(self.int_type(bits.next_multiple_of(64)), |_| next());
                self.with_width(padded, bits, false)
            }
            Shape::Float(FloatKind::Half | FloatKind::BFloat) => Operand::one(ty, self.reinterpret(Ty::I32, next())),
            Shape::Vector(vector) => match self.vector_passing(ty, vector) {
                VectorPassing::Chunks => self.map_parts(ty, |_| next()),
                VectorPassing::Widened(wider) => self.cast(CastOp::Trunc, self.join(wider, passing, next), ty),
                VectorPassing::Lanes => {
                    let lanes: Vec<_> =
                        (0..vector.len).map(|_| self.join(vector.element, Passing::default(), next)).collect();
                    self.build_vector(ty, &lanes)
                }
            },
            Shape::Aggregate if self.has_failed.get() => self.zero(ty),
            Shape::Aggregate => {
                let (slot, mut vals) = (self.is_in_memory(ty).then(|| self.slot_for(ty)), Vals::new());
                self.each_leaf(ty, 0, &mut |leaf, offset| match (self.join(leaf, Passing::default(), next), slot) {
                    (member, Some(slot)) => self.store(member, Address::at(slot, offset as i32), false),
                    (member, None) => vals.extend(self.vals(member)),
                });
                slot.map_or_else(|| self.assemble(ty, &vals), |slot| Operand::one(ty, slot))
            }
            Shape::Void | Shape::Float(_) => self.map_parts(ty, |_| next()),
        }
    }

    /// The registers that return a `ty`; none if it goes through a hidden pointer.
    #[inline]
    pub(super) fn result_registers(&self, ty: Type, convention: Convention) -> Option<Registers> {
        let mut registers = Registers::new();
        match Self::plain_part(ty) {
            _ if ty == Type::VOID => {}
            Some(part) if part.is_int() => registers.push((Loc::Reg(Reg::RAX), part.max(Ty::I32))),
            _ if self.is_in_memory(ty) => return None,
            _ => {
                let (mut pieces, mut results) = (Pieces::new(), Results::new(convention));
                self.pieces(ty, &mut pieces);
                for piece in pieces {
                    registers.push((results.place(piece)?, piece.ty));
                }
            }
        }
        Some(registers)
    }

    /// Whether Microsoft's convention passes a pointer to a piece instead of the piece.
    pub(super) fn is_passed_by_address(convention: Convention, piece: Piece) -> bool {
        convention == Convention::Win64 && piece.ty.bytes() > 8
    }
}
