//! Abbreviations: the layouts that a stream declares for its records.

use std::borrow::Cow;

/// How one value is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// The value is always this, and takes no bits.
    Literal(u64),
    /// In this many bits, from 1 to 32.
    Fixed(u8),
    /// In chunks of this many bits, from 2 to 32, whose top bit says that another follows.
    Vbr(u8),
    /// One of `[a-zA-Z0-9._]`, in six bits.
    Char6,
}

/// What follows the single values of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    /// Nothing.
    None,
    /// Any number of values.
    Array(Field),
    /// Bytes, aligned so that they can be used in place.
    Blob,
}

/// The layout of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Abbrev {
    /// How the record's code is stored.
    pub code: Field,
    /// How its first operands are stored.
    pub fields: Cow<'static, [Field]>,
    /// How the rest are stored.
    pub tail: Tail,
}

impl Abbrev {
    /// A layout for records of one code.
    pub const fn new(code: u32, fields: &'static [Field], tail: Tail) -> Self {
        Self { code: Field::Literal(code as u64), fields: Cow::Borrowed(fields), tail }
    }
}

impl Field {
    /// Whether `value` can be stored this way.
    #[inline(always)]
    pub fn holds(self, value: u64) -> bool {
        match self {
            Field::Literal(only) => value == only,
            Field::Fixed(width) => value >> width == 0,
            Field::Vbr(_) => true,
            Field::Char6 => u8::try_from(value).is_ok_and(is_char6),
        }
    }
}

/// The numbers by which a stream names the encodings when it defines an abbreviation.
pub(crate) mod encoding {
    pub const FIXED: u64 = 1;
    pub const VBR: u64 = 2;
    pub const ARRAY: u64 = 3;
    pub const CHAR6: u64 = 4;
    pub const BLOB: u64 = 5;
}

pub(crate) const CHAR6_ALPHABET: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

const NOT_CHAR6: u8 = u8::MAX;

pub(crate) static CHAR6_CODES: [u8; 256] = {
    let mut codes = [NOT_CHAR6; 256];
    let mut code = 0;
    while code < CHAR6_ALPHABET.len() {
        codes[CHAR6_ALPHABET[code] as usize] = code as u8;
        code += 1;
    }
    codes
};

/// Whether [`Field::Char6`] can store `byte`.
#[inline]
pub fn is_char6(byte: u8) -> bool {
    CHAR6_CODES[usize::from(byte)] != NOT_CHAR6
}
