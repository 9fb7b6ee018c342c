//! Calling conventions: which register or stack slot each piece of an argument or result takes.
//!
//! The legaliser splits IR values into [`Piece`]s. Everything here agrees with LLVM, so that its code and ours can
//! call each other.

use ir_core::CallingConv;
use x86::{Reg, RegSet};

use crate::lir::{Loc, Ty};

/// The registers that a C function leaves as it found them, apart from `rbp` and `rsp`.
pub const CALLEE_SAVED: RegSet = RegSet::of(&[Reg::RBX, Reg::R12, Reg::R13, Reg::R14, Reg::R15]);
/// The registers that a C function may overwrite.
pub const CALLER_SAVED: RegSet =
    RegSet::GPRS.difference(CALLEE_SAVED).without(Reg::RBP).without(Reg::RSP).union(RegSet::XMMS);

/// The registers of a C function's integer arguments.
pub const INT_ARGS: [Reg; 6] = [Reg::RDI, Reg::RSI, Reg::RDX, Reg::RCX, Reg::R8, Reg::R9];
const WIN64_ARGS: [Reg; 4] = [Reg::RCX, Reg::RDX, Reg::R8, Reg::R9];
const GHC_ARGS: [Reg; 10] =
    [Reg::R13, Reg::RBP, Reg::R12, Reg::RBX, Reg::R14, Reg::RSI, Reg::RDI, Reg::R8, Reg::R9, Reg::R15];
const INT_RESULTS: [Reg; 3] = [Reg::RAX, Reg::RDX, Reg::RCX];

/// A calling convention that we implement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    /// System V.
    #[default]
    SystemV,
    /// System V, with a third register for floating-point results.
    Fast,
    /// The same, and the callee removes its stack arguments, so that any call can be a tail call.
    Tail,
    /// System V, with nearly all general-purpose registers preserved.
    PreserveMost,
    /// The same, and the vector registers too.
    PreserveAll,
    /// System V, with every register preserved but `rax`.
    Cold,
    /// The Glasgow Haskell Compiler's: everything in registers, none preserved.
    Ghc,
    /// Microsoft's.
    Win64,
}

impl Convention {
    /// The convention that `convention` means on x86-64 Linux, if we implement it.
    #[inline]
    pub fn of(convention: CallingConv) -> Option<Self> {
        Some(match convention {
            CallingConv::COLD => Self::Cold,
            CallingConv::C | CallingConv::X86_64_SYSV => Self::SystemV,
            CallingConv::FAST => Self::Fast,
            CallingConv::TAIL => Self::Tail,
            CallingConv::PRESERVE_MOST => Self::PreserveMost,
            CallingConv::PRESERVE_ALL => Self::PreserveAll,
            CallingConv::GHC => Self::Ghc,
            CallingConv::WIN64 => Self::Win64,
            _ => return None,
        })
    }

    /// The registers that a callee preserves unless it returns a value in them, apart from `rbp` and `rsp`.
    pub fn preserved(self) -> RegSet {
        let most = RegSet::GPRS.difference(RegSet::of(&[Reg::R11, Reg::RBP, Reg::RSP]));
        match self {
            Self::SystemV | Self::Fast | Self::Tail => CALLEE_SAVED,
            Self::PreserveMost => most,
            Self::PreserveAll => most.union(RegSet::XMMS),
            Self::Cold => most.union(RegSet::XMMS).with(Reg::R11).without(Reg::RAX),
            Self::Ghc => RegSet::EMPTY,
            Self::Win64 => (6..16).map(Reg::xmm).fold(CALLEE_SAVED.with(Reg::RSI).with(Reg::RDI), RegSet::with),
        }
    }
}

/// A register-sized part of an argument or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Its machine type.
    pub ty: Ty,
    /// How it is placed.
    pub role: Role,
}

/// How a piece relates to its neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is placed on its own.
    Alone,
    /// The low half of an `i128` or of a 256-bit vector, which is placed as a whole.
    Low,
    /// The half that follows.
    High,
    /// It is placed on its own, but as a result only in one of the first so many vector registers.
    Limited(u8),
    /// A static chain: the `nest` attribute.
    Chain,
}

/// Where an argument goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In a register.
    Loc(Loc),
    /// This far into the stack arguments.
    Stack(u32),
}

/// Hands out places to a call's arguments, in order.
#[derive(Clone, Copy, Debug)]
pub struct Arguments {
    convention: Convention,
    /// How many integer registers are taken.
    pub ints: u8,
    /// How many vector registers are taken.
    pub vectors: u8,
    /// How many bytes of stack are taken.
    pub stack_bytes: u32,
    /// The largest alignment of anything on the stack.
    pub stack_align: u32,
    high_half: Place,
}

impl Arguments {
    /// No arguments yet.
    #[inline]
    pub fn new(convention: Convention) -> Self {
        let stack_bytes = if convention == Convention::Win64 { 32 } else { 0 };
        Self { convention, ints: 0, vectors: 0, stack_bytes, stack_align: 16, high_half: Place::Stack(0) }
    }

    /// Takes `size` bytes of stack, giving their offset.
    pub fn stack(&mut self, size: u32, align: u32) -> u32 {
        let offset = self.stack_bytes.next_multiple_of(align.max(8));
        self.stack_bytes = offset.saturating_add(size.next_multiple_of(8)).min(1 << 30);
        self.stack_align = self.stack_align.max(align);
        offset
    }

    /// The place of the next piece.
    #[inline]
    pub fn place(&mut self, piece: Piece) -> Place {
        let Piece { ty, role } = piece;
        let in_register = |reg| Place::Loc(Loc::Reg(reg));
        let (ints, first_vector, vectors): (&[Reg], u8, u8) = match (self.convention, role) {
            (_, Role::Chain) => return in_register(Reg::R10),
            (Convention::Win64, _) => return self.place_by_position(ty),
            (_, Role::High) => return self.high_half,
            (Convention::Ghc, _) => (&GHC_ARGS, 1, 6),
            _ => (&INT_ARGS, 0, 8),
        };
        let is_pair = role == Role::Low;
        if ty.is_int() && usize::from(self.ints) + usize::from(is_pair) < ints.len() {
            let first = usize::from(self.ints);
            self.ints += 1 + u8::from(is_pair);
            self.high_half = in_register(ints[usize::from(self.ints) - 1]);
            return in_register(ints[first]);
        }
        if !ty.is_int() && ty != Ty::F80 && self.vectors < vectors {
            let reg = Reg::xmm(first_vector + self.vectors);
            self.vectors += 1;
            self.high_half = Place::Loc(Loc::Upper(reg));
            return in_register(reg);
        }
        let half = ty.bytes().next_multiple_of(8);
        let size = half << u32::from(is_pair);
        let offset = self.stack(size, size);
        self.high_half = Place::Stack(offset + half);
        Place::Stack(offset)
    }

    fn place_by_position(&mut self, ty: Ty) -> Place {
        let Some(&reg) = WIN64_ARGS.get(usize::from(self.ints)) else { return Place::Stack(self.stack(8, 8)) };
        self.ints += 1;
        Place::Loc(Loc::Reg(if ty.is_int() { reg } else { Reg::xmm(self.ints - 1) }))
    }

    /// The size of the stack arguments. Under [`Convention::Tail`] it keeps the stack aligned across tail calls.
    pub fn total_stack_bytes(&self) -> u32 {
        match self.convention {
            Convention::Tail => (self.stack_bytes + 8).next_multiple_of(16) - 8,
            _ => self.stack_bytes,
        }
    }
}

/// Hands out registers to the pieces of a result, in order.
#[derive(Clone, Copy, Debug)]
pub struct Results {
    /// How many vector registers can hold a `float` or `double`.
    float_limit: u8,
    ints: u8,
    vectors: u8,
    x87: u8,
}

impl Results {
    /// No pieces yet.
    pub fn new(convention: Convention) -> Self {
        let float_limit = if matches!(convention, Convention::Fast | Convention::Tail) { 3 } else { 2 };
        Self { float_limit, ints: 0, vectors: 0, x87: 0 }
    }

    /// The register of the next piece. If there is none, the whole result goes through a hidden pointer.
    #[inline]
    pub fn place(&mut self, piece: Piece) -> Option<Loc> {
        let take = |count: &mut u8, limit: u8| {
            (*count < limit).then(|| {
                *count += 1;
                *count - 1
            })
        };
        let vector = |number| Loc::Reg(Reg::xmm(number));
        match piece.ty {
            Ty::V128 if piece.role == Role::High => Some(Loc::Upper(Reg::xmm(self.vectors - 1))),
            _ if let Role::Limited(limit) = piece.role => take(&mut self.vectors, limit).map(vector),
            Ty::V128 => take(&mut self.vectors, 4).map(vector),
            Ty::F32 | Ty::F64 if self.vectors < self.float_limit => take(&mut self.vectors, 4).map(vector),
            Ty::F32 | Ty::F64 | Ty::F80 => take(&mut self.x87, 2).map(|_| Loc::X87),
            _ => take(&mut self.ints, 3).map(|index| Loc::Reg(INT_RESULTS[usize::from(index)])),
        }
    }
}
