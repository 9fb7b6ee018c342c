//! Numbers in a stream of bits, least significant bit first.
//!
//! Reading past the end gives zeros, so that no single read can fail: the caller compares the
//! position with its limit once a record.

use std::num::NonZero;

use byteorder::{ByteOrder, LittleEndian};

use crate::abbrev::{CHAR6_ALPHABET, Field};

/// The continuation bits of eight 6-bit chunks.
const VBR6_MORE: u64 = 0x8208_2082_0820;
const VBR6_WINDOW: usize = 48;

/// How many bits [`Bits::peek`] is sure to give.
pub(crate) const PEEK_BITS: u32 = 57;
/// Four 6-bit chunks.
pub(crate) const VBR6_QUICK_BITS: u32 = 24;
/// Values below this take at most four 6-bit chunks.
pub(crate) const VBR6_QUICK_LIMIT: u64 = 1 << 20;

/// The value that `word` starts with and how many bits it takes, if it is below [`VBR6_QUICK_LIMIT`].
#[inline(always)]
pub(crate) fn quick_vbr6(word: u64) -> Option<(u64, u32)> {
    let stops = NonZero::new(!word as u32 & (VBR6_MORE >> VBR6_QUICK_BITS) as u32)?;
    let chunks = word as u32 & (stops.get() ^ (stops.get() - 1));
    let pairs = (chunks & 0x1_f01f) | (chunks >> 1 & 0x3e_03e0);
    Some((((pairs & 0x3ff) | (pairs >> 2 & 0xf_fc00)).into(), stops.trailing_zeros() + 1))
}

/// The chunks of a value below [`VBR6_QUICK_LIMIT`], and how many bits they take.
#[inline(always)]
pub(crate) fn spread_vbr6(value: u32) -> (u32, u32) {
    /// By the value's highest bit: the continuation bits, and above them the width.
    static FRAMES: [u32; 32] = {
        let (mut frames, mut bit) = ([0; 32], 0);
        while bit < VBR6_QUICK_LIMIT.ilog2() {
            let last = bit / 5 * 6;
            frames[bit as usize] = VBR6_MORE as u32 & ((1 << last) - 1) | (last + 6) << 24;
            bit += 1;
        }
        frames
    };
    // Adding a part to itself moves it up a bit.
    let pairs = value + 3 * (value & 0xf_fc00);
    let frame = FRAMES[(value | 1).ilog2() as usize];
    ((pairs + (pairs & 0x3e_03e0)) | frame & 0xff_ffff, frame >> 24)
}

#[derive(Clone, Copy)]
pub(crate) struct Bits<'a> {
    pub bytes: &'a [u8],
    /// In bits.
    pub position: usize,
}

#[cold]
fn padded_word(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    if rest.is_empty() { 0 } else { LittleEndian::read_uint(rest, rest.len()) }
}

/// The value and the position after it. Bits beyond the 64th are dropped.
#[inline(never)]
fn long_vbr(bytes: &[u8], position: usize, width: u32) -> (u64, usize) {
    let mut bits = Bits { bytes, position };
    let more = 1 << (width - 1);
    let (mut value, mut shift) = (0, 0u32);
    loop {
        let chunk = bits.fixed(width);
        value |= (chunk & (more - 1)).unbounded_shl(shift);
        if chunk & more == 0 {
            return (value, bits.position);
        }
        shift = shift.saturating_add(width - 1);
    }
}

impl Bits<'_> {
    /// At least the next [`PEEK_BITS`].
    #[inline(always)]
    pub fn peek(&self) -> u64 {
        let at = self.position / 8;
        let word = match self.bytes.get(at..at + 8) {
            Some(word) => LittleEndian::read_u64(word),
            None => padded_word(self.bytes, at),
        };
        word >> (self.position % 8)
    }

    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    #[inline(always)]
    pub fn vbr(&mut self, width: u32) -> u64 {
        let word = self.peek();
        let more = 1 << (width - 1);
        if word & more == 0 {
            self.position += width as usize;
            return word & (more - 1);
        }
        let value;
        (value, self.position) = long_vbr(self.bytes, self.position, width);
        value
    }

    /// Most of a module is in this encoding, and its lengths are too varied to branch on.
    #[inline(always)]
    pub fn vbr6(&mut self) -> u64 {
        let value;
        (value, self.position) = match quick_vbr6(self.peek()) {
            Some((value, width)) => (value, self.position + width as usize),
            None => long_vbr(self.bytes, self.position, 6),
        };
        value
    }

    /// Steps over `count` values, several at a time.
    #[inline]
    pub fn skip_vbr6(&mut self, mut count: usize) {
        while count > 0 {
            let mut stops = !self.peek() & VBR6_MORE;
            let ended = ((stops >> 5).wrapping_mul(VBR6_MORE >> 5) >> (VBR6_WINDOW - 6) & 63) as usize;
            if ended >= count {
                for _ in 1..count {
                    stops &= stops - 1;
                }
                self.position += stops.trailing_zeros() as usize + 1;
                return;
            }
            count -= ended;
            self.position += VBR6_WINDOW;
        }
    }

    #[inline(always)]
    pub fn char6(&mut self) -> u64 {
        CHAR6_ALPHABET[self.fixed(6) as usize].into()
    }

    #[inline(always)]
    pub fn field(&mut self, field: Field) -> u64 {
        match field {
            Field::Literal(value) => value,
            Field::Fixed(width) => self.fixed(width.into()),
            Field::Vbr(6) => self.vbr6(),
            Field::Vbr(width) => self.vbr(width.into()),
            Field::Char6 => self.char6(),
        }
    }

    pub fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}
