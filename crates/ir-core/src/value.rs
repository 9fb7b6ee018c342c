//! Handles for operands. All are 32 bits, and a [`Block`] or [`Const`] has the same bits as its [`Value`].
//!
//! | top bits | meaning |
//! | --- | --- |
//! | `0000` | an argument or instruction of the enclosing body |
//! | `0001` | a block of the enclosing body |
//! | `0010` | metadata, as an index into the body's side table |
//! | `0011` | a forward reference, only while a reader is building the body |
//! | `100` | a global |
//! | `101` | an interned constant |
//! | `11` | a small integer or `ptr null`: three bits of type and 27 of value, which need no lookup |

use crate::Type;

const INDEX_MASK: u32 = (1 << 28) - 1;
const BLOCK: u32 = 1 << 28;
const METADATA: u32 = 2 << 28;
const FORWARD: u32 = 3 << 28;
const GLOBAL: u32 = 0b100 << 29;
const INTERNED: u32 = 0b101 << 29;
const IMMEDIATE: u32 = 0b11 << 30;

handle! {
    /// An operand. Only constants mean anything outside the body that they came from.
    Value
}
handle! {
    /// An argument or instruction of one body. Arguments come first, then instructions in layout order.
    Inst
}
handle! {
    /// A basic block of one body, numbered in layout order.
    Block
}
handle! {
    /// A constant, a global's address or inline assembly. See [`crate::Module::constant`].
    Const
}
handle! {
    /// A function, variable, alias or ifunc.
    GlobalId
}

/// What a [`Value`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// An argument, or an instruction's result.
    Inst(Inst),
    /// A label.
    Block(Block),
    /// A `metadata` argument: see [`crate::Body::metadata_operand`].
    Metadata,
    /// A constant.
    Const(Const),
}

impl Value {
    /// The largest number of instructions or blocks in a body, and of forward references.
    pub const MAX_INDEX: u32 = INDEX_MASK;

    /// What the value stands for. It must not be a forward reference.
    #[inline]
    pub fn kind(self) -> ValueKind {
        // Comparisons in order of likelihood are cheaper than a jump table.
        match self.0 {
            ..BLOCK => ValueKind::Inst(Inst(self.0)),
            GLOBAL.. => ValueKind::Const(Const(self.0)),
            BLOCK..METADATA => ValueKind::Block(Block(self.0)),
            _ => ValueKind::Metadata,
        }
    }

    /// The argument or instruction, if it is one.
    #[inline]
    pub fn as_inst(self) -> Option<Inst> {
        (self.0 <= INDEX_MASK).then_some(Inst(self.0))
    }

    /// The block, if it is one.
    #[inline]
    pub fn as_block(self) -> Option<Block> {
        (self.0 & !INDEX_MASK == BLOCK).then_some(Block(self.0))
    }

    /// The constant, if it is one.
    #[inline]
    pub fn as_const(self) -> Option<Const> {
        (self.0 >= GLOBAL).then_some(Const(self.0))
    }

    /// The global, if it is one's address.
    #[inline]
    pub fn as_global(self) -> Option<GlobalId> {
        Const(self.0).as_global()
    }

    /// Whether the handle says all there is to say: it is neither an interned constant nor metadata.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        const BY_TOP_BITS: u32 = 1 << (METADATA >> 28) | 0b11 << (INTERNED >> 28);
        BY_TOP_BITS >> (self.0 >> 28) & 1 == 0
    }

    /// A placeholder that the reader must replace, through [`crate::Body::operands_mut`].
    #[inline]
    pub fn forward(number: u32) -> Self {
        Self(FORWARD | (number & INDEX_MASK))
    }

    /// The number given to [`Self::forward`], if this is a placeholder.
    #[inline]
    pub fn as_forward(self) -> Option<u32> {
        (self.0 & !INDEX_MASK == FORWARD).then_some(self.0 & INDEX_MASK)
    }

    pub(crate) fn metadata(index: usize) -> Self {
        Self(METADATA | index as u32)
    }

    pub(crate) fn metadata_index(self) -> Option<usize> {
        (self.0 & !INDEX_MASK == METADATA).then_some((self.0 & INDEX_MASK) as usize)
    }
}

impl Inst {
    /// The argument or instruction at `index`.
    #[inline]
    pub const fn new(index: usize) -> Self {
        Self(index as u32)
    }

    /// Its position in the body, for side tables.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl Block {
    /// A body's first block.
    pub const ENTRY: Self = Self::new(0);

    /// A placeholder with the same bits as [`Value::forward`].
    #[inline]
    pub fn forward(number: u32) -> Self {
        Self(Value::forward(number).0)
    }

    /// The block at `index` in layout order.
    #[inline]
    pub const fn new(index: usize) -> Self {
        Self(BLOCK | (index as u32 & INDEX_MASK))
    }

    /// Its position in the body, for side tables.
    #[inline]
    pub const fn index(self) -> usize {
        (self.0 & INDEX_MASK) as usize
    }
}

impl GlobalId {
    /// The global at `index` in order of creation.
    #[inline]
    pub const fn new(index: usize) -> Self {
        Self(index as u32)
    }

    /// Its position in order of creation, for side tables.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl Const {
    /// `ptr null`.
    pub const NULL: Self = Self(IMMEDIATE | Type::PTR.0 << 27);
    /// `i1 false`.
    pub const FALSE: Self = Self(IMMEDIATE | Type::I1.0 << 27);
    /// `i1 true`.
    pub const TRUE: Self = Self(Self::FALSE.0 | ((1 << 27) - 1));

    /// The global, if this is one's address.
    #[inline]
    pub fn as_global(self) -> Option<GlobalId> {
        (self.0 >> 29 == GLOBAL >> 29).then_some(GlobalId(self.0 & !GLOBAL))
    }

    /// The type and sign-extended value, if the handle itself holds them: `ptr null`, and every `i1`, `i8`,
    /// `i16`, `i32` and `i64` that fits 27 bits. A shortcut past [`crate::Module::constant`].
    #[inline]
    pub fn as_immediate(self) -> Option<(Type, i32)> {
        (self.0 >= IMMEDIATE).then_some((Type(self.0 >> 27 & 7), (self.0 << 5) as i32 >> 5))
    }

    /// A small number for side tables, below [`crate::Module::constant_limit`]; none for globals and immediates.
    #[inline]
    pub fn interned_index(self) -> Option<usize> {
        (self.0 >> 29 == INTERNED >> 29).then_some((self.0 & !INTERNED) as usize)
    }

    #[inline]
    pub(crate) fn immediate(ty: Type, value: i64) -> Option<Self> {
        let fits = ty.0 <= Type::I64.0 && (-(1 << 26)..1 << 26).contains(&value);
        fits.then_some(Self(IMMEDIATE | ty.0 << 27 | (value as u32 & ((1 << 27) - 1))))
    }

    pub(crate) fn interned(id: u32) -> Self {
        Self(INTERNED | id)
    }
}

impl From<GlobalId> for Const {
    #[inline]
    fn from(global: GlobalId) -> Self {
        Self(GLOBAL | global.0)
    }
}

macro_rules! into_value {
    ($($from:ty),*) => {$(
        impl From<$from> for Value {
            #[inline]
            fn from(handle: $from) -> Self {
                Self(handle.0)
            }
        }
    )*};
}
into_value!(Inst, Block, Const);

impl From<GlobalId> for Value {
    #[inline]
    fn from(global: GlobalId) -> Self {
        Const::from(global).into()
    }
}
