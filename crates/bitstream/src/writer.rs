//! Writing blocks and records.
//!
//! The writer does not remember abbreviations: callers pass each one with its id. When the layout
//! is a constant, the compiler then turns a record into a few shifts.

use byteorder::{ByteOrder, LittleEndian};

use crate::abbrev::{Abbrev, CHAR6_CODES, Field, Tail, encoding};
use crate::bits::{VBR6_QUICK_LIMIT, spread_vbr6};
use crate::{SET_BLOCK_ID, TOP_LEVEL_WIDTH, builtin};

/// The most bits that one [`Cursor::put`] takes.
const MAX_PUT: u32 = 56;

/// The most bytes that any value takes: 64 chunks of two bits.
const MAX_VALUE_BYTES: usize = 16;

/// A stream, or a part of one, being written.
pub struct Writer {
    /// What came before `bytes`, in pieces that were spliced in without copying.
    pieces: Vec<Vec<u8>>,
    pieces_length: usize,
    /// Whole bytes.
    bytes: Vec<u8>,
    /// The bits that do not fill a byte yet, and how many they are.
    pending: u64,
    pending_count: u32,
    width: u32,
    open: Vec<OpenBlock>,
}

struct OpenBlock {
    outer_width: u32,
    /// The piece that has the length field, and where in it.
    length_at: (usize, usize),
    start: usize,
}

/// The end of a stream while a record is added, small enough to live in registers.
struct Cursor<'a> {
    room: &'a mut [std::mem::MaybeUninit<u8>],
    written: usize,
    pending: u64,
    pending_count: u32,
}

impl Cursor<'_> {
    /// Stores a whole word every time, and advances by the bytes that are complete, with no branch.
    #[inline(always)]
    fn put(&mut self, value: u64, width: u32) {
        debug_assert!(width <= MAX_PUT && value >> width == 0, "{value} does not fit in {width} bits");
        self.pending |= value << self.pending_count;
        self.pending_count += width;
        self.room[self.written..self.written + 8].write_copy_of_slice(&self.pending.to_le_bytes());
        self.written += self.pending_count as usize / 8;
        self.pending >>= self.pending_count & MAX_PUT;
        self.pending_count %= 8;
    }

    #[inline(always)]
    fn vbr(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.put(value & (more - 1) | more, width);
            value >>= width - 1;
        }
        self.put(value, width);
    }

    #[inline(always)]
    fn vbr6(&mut self, value: u64) {
        if value < VBR6_QUICK_LIMIT {
            let (chunks, width) = spread_vbr6(value as u32);
            self.put(chunks.into(), width);
        } else {
            std::hint::cold_path();
            self.vbr(value, 6);
        }
    }

    #[inline(always)]
    fn field(&mut self, field: Field, value: u64) {
        debug_assert!(field.holds(value), "{field:?} cannot store {value}");
        match field {
            Field::Literal(_) => {}
            Field::Fixed(width) => self.put(value, width.into()),
            Field::Vbr(6) => self.vbr6(value),
            Field::Vbr(width) => self.vbr(value, width.into()),
            Field::Char6 => self.put(CHAR6_CODES[value as u8 as usize].into(), 6),
        }
    }

    fn field_definition(&mut self, field: Field) {
        let (kind, width) = match field {
            Field::Literal(value) => {
                self.put(1, 1);
                return self.vbr(value, 8);
            }
            Field::Fixed(width) => (encoding::FIXED, Some(width)),
            Field::Vbr(width) => (encoding::VBR, Some(width)),
            Field::Char6 => (encoding::CHAR6, None),
        };
        self.put(kind << 1, 4);
        if let Some(width) = width {
            self.vbr(width.into(), 5);
        }
    }
}

impl Default for Writer {
    /// An empty stream.
    fn default() -> Self {
        Self::inside_block(TOP_LEVEL_WIDTH)
    }
}

impl Writer {
    /// An empty part of a block whose abbreviation ids have `width` bits, to [`splice`](Self::splice) in later.
    pub fn inside_block(width: u32) -> Self {
        let (pieces, bytes, open) = Default::default();
        Self { pieces, pieces_length: 0, bytes, pending: 0, pending_count: 0, width, open }
    }

    /// Lets `write` add up to `values` values and an abbreviation id.
    #[inline(always)]
    fn append(&mut self, values: usize, write: impl FnOnce(&mut Cursor)) {
        self.bytes.reserve((values + 1) * MAX_VALUE_BYTES);
        let room = self.bytes.spare_capacity_mut();
        let mut cursor = Cursor { room, written: 0, pending: self.pending, pending_count: self.pending_count };
        write(&mut cursor);
        (self.pending, self.pending_count) = (cursor.pending, cursor.pending_count);
        let length = cursor.written + self.bytes.len();
        // SAFETY: `Cursor::put` only counts spare bytes that it has just stored to.
        unsafe { self.bytes.set_len(length) };
    }

    /// How many whole bytes have been written.
    pub fn byte_length(&self) -> usize {
        self.pieces_length + self.bytes.len()
    }

    fn align(&mut self) {
        if self.pending_count > 0 {
            self.bytes.push(self.pending as u8);
            (self.pending, self.pending_count) = (0, 0);
        }
        let padding = self.byte_length().wrapping_neg() % 4;
        self.bytes.resize(self.bytes.len() + padding, 0);
    }

    /// Adds bytes that are no part of any record, such as a magic number, padded to whole words.
    pub fn raw(&mut self, bytes: &[u8]) {
        self.align();
        self.bytes.extend_from_slice(bytes);
        self.align();
    }

    /// Starts a block whose abbreviation ids have `width` bits.
    pub fn enter(&mut self, id: u32, width: u32) {
        let outer_width = std::mem::replace(&mut self.width, width);
        self.append(2, |cursor| {
            cursor.put(builtin::ENTER_BLOCK.into(), outer_width);
            cursor.vbr(id.into(), 8);
            cursor.vbr(width.into(), 4);
        });
        self.raw(&[0; 4]);
        let length_at = (self.pieces.len(), self.bytes.len() - 4);
        self.open.push(OpenBlock { outer_width, length_at, start: self.byte_length() });
    }

    /// Ends the innermost block.
    ///
    /// # Panics
    /// If none is open, or if it is over the format's limit of 16 GiB.
    pub fn exit(&mut self) {
        let OpenBlock { outer_width, length_at: (piece, at), start } = self.open.pop().expect("a block is open");
        let width = std::mem::replace(&mut self.width, outer_width);
        self.append(0, |cursor| cursor.put(builtin::END_BLOCK.into(), width));
        self.align();
        let words = u32::try_from((self.byte_length() - start) / 4).expect("a block is under 16 GiB");
        LittleEndian::write_u32(&mut self.pieces.get_mut(piece).unwrap_or(&mut self.bytes)[at..], words);
    }

    /// Defines the next abbreviation of this block or, in a block-info block, of the one [described](Self::describe).
    pub fn define(&mut self, abbrev: &Abbrev) {
        let width = self.width;
        let tail_operands = match abbrev.tail {
            Tail::None => 0,
            Tail::Blob => 1,
            Tail::Array(_) => 2,
        };
        let count = 1 + abbrev.fields.len() + tail_operands;
        self.append(count + 1, |cursor| {
            cursor.put(builtin::DEFINE_ABBREV.into(), width);
            cursor.vbr(count as u64, 5);
            cursor.field_definition(abbrev.code);
            abbrev.fields.iter().for_each(|&field| cursor.field_definition(field));
            match abbrev.tail {
                Tail::None => {}
                Tail::Blob => cursor.put(encoding::BLOB << 1, 4),
                Tail::Array(element) => {
                    cursor.put(encoding::ARRAY << 1, 4);
                    cursor.field_definition(element);
                }
            }
        });
    }

    /// In a block-info block, says which kind of block inherits the abbreviations defined next.
    pub fn describe(&mut self, block_id: u32) {
        self.record(SET_BLOCK_ID, &[block_id.into()]);
    }

    /// Adds a record with no abbreviation.
    pub fn record(&mut self, code: u32, operands: &[u64]) {
        let width = self.width;
        self.append(operands.len() + 2, |cursor| {
            cursor.put(builtin::UNABBREVIATED.into(), width);
            cursor.vbr6(code.into());
            cursor.vbr6(operands.len() as u64);
            for &operand in operands {
                cursor.vbr6(operand);
            }
        });
    }

    /// Adds a record laid out by `abbrev`, which has a literal code and the given `id`. The
    /// `operands` are for its fields, which must [hold](Field::holds) them, and `array` is for its tail.
    #[inline(always)]
    pub fn abbreviated<T: Copy + Into<u64>>(&mut self, id: u32, abbrev: &Abbrev, operands: &[u64], array: &[T]) {
        debug_assert!(matches!(abbrev.code, Field::Literal(_)) && operands.len() == abbrev.fields.len());
        let width = self.width;
        self.append(
            operands.len() + 1 + array.len(),
            #[inline(always)]
            |cursor| {
                cursor.put(id.into(), width);
                // The compiler would not unroll a loop over the fields, and so would not see that they are constants.
                macro_rules! unrolled {
                    ($($index:literal)*) => {$(
                        if let Some(&field) = abbrev.fields.get($index) {
                            cursor.field(field, operands[$index]);
                        }
                    )*};
                }
                unrolled!(0 1 2 3 4 5 6 7);
                for (&field, &operand) in abbrev.fields.iter().zip(operands).skip(8) {
                    cursor.field(field, operand);
                }
                if let Tail::Array(element) = abbrev.tail {
                    cursor.vbr6(array.len() as u64);
                    for &value in array {
                        cursor.field(element, value.into());
                    }
                }
            },
        );
    }

    /// Adds a record whose abbreviation ends in a blob, which is the `parts` joined.
    pub fn blob(&mut self, id: u32, abbrev: &Abbrev, operands: &[u64], parts: Vec<Vec<u8>>) {
        debug_assert_eq!(abbrev.tail, Tail::Blob);
        self.abbreviated::<u8>(id, abbrev, operands, &[]);
        self.append(1, |cursor| cursor.vbr6(parts.iter().map(Vec::len).sum::<usize>() as u64));
        self.align();
        parts.into_iter().for_each(|part| self.add_bytes(part));
        self.align();
    }

    /// Adds a number that is no part of any record, for formats that put a stream inside a blob.
    pub fn bare_vbr6(&mut self, value: u64) {
        self.append(1, |cursor| cursor.vbr6(value));
    }

    fn add_bytes(&mut self, bytes: Vec<u8>) {
        const WORTH_A_PIECE: usize = 16 << 10;
        if self.pending_count > 0 {
            for batch in bytes.chunks(7 << 10) {
                self.append(batch.len() / MAX_VALUE_BYTES + 1, |cursor| {
                    for group in batch.chunks(7) {
                        cursor.put(LittleEndian::read_uint(group, group.len()), 8 * group.len() as u32);
                    }
                });
            }
        } else if bytes.len() < WORTH_A_PIECE {
            self.bytes.extend_from_slice(&bytes);
        } else {
            self.pieces_length += self.bytes.len() + bytes.len();
            self.pieces.extend([std::mem::take(&mut self.bytes), bytes]);
        }
    }

    /// Adds what `part` holds. If that includes a block or a blob, this writer must be at the start
    /// of a word, as it is after entering or leaving a block.
    pub fn splice(&mut self, part: Writer) {
        debug_assert!(part.open.is_empty() && part.width == self.width);
        part.pieces.into_iter().chain([part.bytes]).for_each(|piece| self.add_bytes(piece));
        self.append(1, |cursor| cursor.put(part.pending, part.pending_count));
    }

    /// The stream, padded to whole words, in pieces to be written one after another.
    pub fn finish(mut self) -> Vec<Vec<u8>> {
        debug_assert!(self.open.is_empty());
        self.align();
        self.pieces.push(self.bytes);
        self.pieces
    }
}
