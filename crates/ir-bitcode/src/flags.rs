//! How the flags and operators of instructions are numbered, for reader and writer alike.

use ir_core::{Align, BinaryOp, CastOp, Flags};

/// The meaning of each bit of a record's flags, from the lowest.
#[derive(Clone, Copy)]
pub struct FlagBits(&'static [Flags]);

impl FlagBits {
    /// The lowest bit is how old writers said `fast`.
    pub const FAST_MATH: Self = Self(&[
        Flags::FAST,
        Flags::NNAN,
        Flags::NINF,
        Flags::NSZ,
        Flags::ARCP,
        Flags::CONTRACT,
        Flags::AFN,
        Flags::REASSOC,
    ]);
    pub const GEP: Self = Self(&[Flags::INBOUNDS, Flags::NUSW, Flags::NUW]);
    pub const ICMP: Self = Self(&[Flags::SAMESIGN]);
    const WRAPPING: Self = Self(&[Flags::NUW, Flags::NSW]);

    #[inline]
    pub fn of_binary(op: BinaryOp) -> Self {
        Self::allowing(op.allowed_flags())
    }

    #[inline]
    pub fn of_cast(op: CastOp) -> Self {
        Self::allowing(op.allowed_flags())
    }

    #[inline]
    fn allowing(allowed: Flags) -> Self {
        match allowed {
            Flags::FAST => Self::FAST_MATH,
            Flags::EXACT => Self(&[Flags::EXACT]),
            Flags::DISJOINT => Self(&[Flags::DISJOINT]),
            Flags::NNEG => Self(&[Flags::NNEG]),
            _ if allowed.is_empty() => Self(&[]),
            _ => Self::WRAPPING,
        }
    }

    #[inline]
    pub fn decode(self, bits: u64) -> Flags {
        if bits == 0 {
            return Flags::empty();
        }
        let chosen = |(bit, &flag): (usize, &Flags)| if bits >> bit & 1 != 0 { flag } else { Flags::empty() };
        self.0.iter().enumerate().map(chosen).collect()
    }

    #[inline]
    pub fn encode(self, flags: Flags) -> u64 {
        if flags.is_empty() {
            return 0;
        }
        let is_set = |flag: Flags| flags.contains(flag) && flag != Flags::FAST;
        self.0.iter().enumerate().map(|(bit, &flag)| u64::from(is_set(flag)) << bit).sum()
    }
}

/// Floating-point operators share their codes with these integer ones.
const FLOAT_TWINS: [(BinaryOp, BinaryOp); 5] = [
    (BinaryOp::FAdd, BinaryOp::Add),
    (BinaryOp::FSub, BinaryOp::Sub),
    (BinaryOp::FMul, BinaryOp::Mul),
    (BinaryOp::FDiv, BinaryOp::SDiv),
    (BinaryOp::FRem, BinaryOp::SRem),
];

#[inline]
pub fn decode_binary(code: u64, is_float: bool) -> Option<BinaryOp> {
    let op = BinaryOp::from_code(code).filter(|op| !op.is_float())?;
    if is_float { FLOAT_TWINS.iter().find(|twins| twins.1 == op).map(|twins| twins.0) } else { Some(op) }
}

#[inline]
pub fn encode_binary(op: BinaryOp) -> u64 {
    FLOAT_TWINS.iter().find(|twins| twins.0 == op).map_or(op, |twins| twins.1) as u64
}

/// An alignment is one more than its logarithm, so that zero can mean none.
#[inline]
pub fn encode_align(align: Option<Align>) -> u64 {
    align.map_or(0, |align| u64::from(align.log2()) + 1)
}

/// The bits of the word that follows a call's attributes.
pub mod call {
    pub const TAIL: u64 = 1;
    pub const CONVENTION_SHIFT: u32 = 1;
    pub const CONVENTION_MASK: u64 = 1023;
    pub const MUST_TAIL: u64 = 1 << 14;
    pub const EXPLICIT_TYPE: u64 = 1 << 15;
    pub const NO_TAIL: u64 = 1 << 16;
    pub const FAST_MATH: u64 = 1 << 17;
    /// An `invoke` has its convention in the lowest bits, and this instead of [`EXPLICIT_TYPE`].
    pub const INVOKE_EXPLICIT_TYPE: u64 = 1 << 13;
    /// Stands before an operand of a bundle that is metadata.
    pub const BUNDLE_METADATA: u64 = 1 << 31;
}

/// The bits of an `alloca`'s last word. Its alignment is in the five below them and the three above.
pub mod alloca {
    pub const INALLOCA: u64 = 1 << 5;
    pub const EXPLICIT_TYPE: u64 = 1 << 6;
    pub const SWIFTERROR: u64 = 1 << 7;
}

/// The number of the function itself among the places of an attribute list; the result is 0, parameters follow.
pub const FUNCTION_ATTRIBUTES: u64 = u32::MAX as u64;

/// `memory(...)` carries this in its top byte since `errno` became a location of its own.
pub const MEMORY_VERSION: u64 = 1 << 56;
