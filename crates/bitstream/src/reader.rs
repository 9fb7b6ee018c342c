//! Reading the entries of one block.

use std::borrow::Cow;

use crate::abbrev::{Abbrev, Field, Tail, encoding};
use crate::bits::Bits;
use crate::groups::Group;
use crate::{FIRST_ABBREV, SET_BLOCK_ID, TOP_LEVEL_WIDTH, builtin};

/// No real layout comes near this. Without a limit, a record of a few bits could stand for any
/// number of literals.
const MAX_ABBREV_FIELDS: u64 = 256;

/// Damage to the container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Something reaches past the end of its block or of the input.
    #[error("the data is cut short")]
    Truncated,
    /// A record names an abbreviation that its block does not have.
    #[error("a record uses an abbreviation that was never defined")]
    UnknownAbbrev,
    /// An abbreviation describes no possible record.
    #[error("an abbreviation is malformed")]
    BadAbbrev,
    /// A block's abbreviation ids have an impossible width.
    #[error("a block's header is malformed")]
    BadBlock,
}

/// Where a block is. Open it with [`Reader::open`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// What kind of block it is.
    pub id: u32,
    width: u32,
    start: usize,
    end: usize,
}

impl Block {
    /// The bytes of the stream that its contents take.
    pub fn byte_range(&self) -> std::ops::Range<usize> {
        self.start / 8..self.end / 8
    }
}

/// What comes next in a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A record with this code.
    Record(u32),
    /// A nested block, which the reader has stepped over.
    Block(Block),
    /// The block is over.
    End,
}

/// The operands of a record. One is meant to be filled again and again.
#[derive(Clone, Debug, Default)]
pub struct Record<'a> {
    /// Its numbers.
    pub operands: Vec<u64>,
    /// Its bytes, if its abbreviation ends in a blob.
    pub blob: &'a [u8],
}

/// An abbreviation, ready for reading.
#[derive(Clone, Debug)]
struct Layout {
    abbrev: Abbrev,
    groups: Option<Box<[Group]>>,
}

/// The abbreviations that blocks inherit, by their id.
#[derive(Clone, Debug, Default)]
pub struct BlockInfo {
    /// Blocks with higher ids than any format uses inherit nothing.
    abbrevs: Vec<Vec<Layout>>,
}

impl BlockInfo {
    const MAX_BLOCK_ID: u64 = 255;

    /// For blocks that inherit nothing.
    pub const NONE: &'static Self = &Self { abbrevs: Vec::new() };

    /// Reads a [`BLOCK_INFO`](crate::BLOCK_INFO) block of `stream`.
    pub fn read(stream: &[u8], block: Block) -> Result<Self, Error> {
        let mut reader = Reader::open(stream, block, Self::NONE);
        let (mut info, mut record, mut target) = (Self::default(), Record::default(), None);
        loop {
            let entry = reader.next(&mut record)?;
            let defined = std::mem::take(&mut reader.abbrevs).into_owned();
            match target {
                None if !defined.is_empty() => return Err(Error::BadAbbrev),
                Some(id @ ..=Self::MAX_BLOCK_ID) => {
                    let id = id as usize;
                    info.abbrevs.resize_with(info.abbrevs.len().max(id + 1), Vec::new);
                    info.abbrevs[id].extend(defined);
                }
                _ => {}
            }
            match entry {
                Entry::Record(SET_BLOCK_ID) => target = record.operands.first().copied(),
                Entry::End => return Ok(info),
                _ => {}
            }
        }
    }
}

/// A position in a block. A clone reads on independently.
#[derive(Clone)]
pub struct Reader<'a> {
    bits: Bits<'a>,
    end: usize,
    width: u32,
    inherited: &'a [Layout],
    abbrevs: Cow<'a, [Layout]>,
}

impl<'a> Reader<'a> {
    /// A reader of the outermost entries of `stream`, from byte `start` on.
    pub fn top_level(stream: &'a [u8], start: usize) -> Self {
        let block = Block { id: 0, width: TOP_LEVEL_WIDTH, start: start * 8, end: stream.len() * 8 };
        Self::with_abbrevs(stream, block, &[])
    }

    /// A reader of the entries of `block`, which was found in `stream`.
    #[inline]
    pub fn open(stream: &'a [u8], block: Block, info: &'a BlockInfo) -> Self {
        Self::with_abbrevs(stream, block, info.abbrevs.get(block.id as usize).map_or(&[], Vec::as_slice))
    }

    #[inline]
    fn with_abbrevs(stream: &'a [u8], block: Block, inherited: &'a [Layout]) -> Self {
        Self {
            bits: Bits { bytes: stream, position: block.start },
            end: block.end,
            width: block.width,
            inherited,
            abbrevs: Cow::Borrowed(&[]),
        }
    }

    /// A reader that goes on from `position`, which an earlier [`position`](Self::position) of this
    /// one gave. It shares the abbreviations defined so far, so it costs nothing to make.
    pub fn rewound(&self, position: usize) -> Reader<'_> {
        let bits = Bits { position, ..self.bits };
        Reader { bits, abbrevs: Cow::Borrowed(&self.abbrevs), ..*self }
    }

    /// Goes back to `position`, which an earlier [`position`](Self::position) gave. Abbreviations stay defined.
    pub fn rewind(&mut self, position: usize) {
        self.bits.position = position;
    }

    /// The offset of the next entry in the stream, in bits.
    pub fn position(&self) -> usize {
        self.bits.position
    }

    /// How many whole bytes of the block are still to be read.
    pub fn bytes_left(&self) -> usize {
        self.end.saturating_sub(self.bits.position) / 8
    }

    /// Reads the next entry; the operands of a record go to `record`.
    #[inline]
    pub fn next(&mut self, record: &mut Record<'a>) -> Result<Entry, Error> {
        self.advance::<true>(record)
    }

    /// Reads the next entry into `text` if it is a record that is all one array of bytes, with a code that `is_text`,
    /// and gives that code. As operands, a long one would take eight times the memory.
    #[inline]
    pub fn next_text(&mut self, is_text: impl Fn(u32) -> bool, text: &mut Vec<u8>) -> Result<Option<u32>, Error> {
        let mut bits = self.bits;
        let layout = (bits.fixed(self.width) as u32).checked_sub(FIRST_ABBREV).and_then(|index| self.layout(index));
        let abbrev = layout.map(|layout| &layout.abbrev);
        let Some(&Abbrev { code: Field::Literal(code), ref fields, tail: Tail::Array(element) }) = abbrev else {
            return Ok(None);
        };
        let Some(code) = u32::try_from(code).ok().filter(|&code| is_text(code) && fields.is_empty()) else {
            return Ok(None);
        };
        let count = length(&mut bits, self.end)?;
        text.clear();
        match element {
            Field::Fixed(width @ ..=8) => text.extend((0..count).map(|_| bits.fixed(width.into()) as u8)),
            Field::Char6 => text.extend((0..count).map(|_| bits.char6() as u8)),
            _ => return Ok(None),
        }
        self.bits.position = bits.position;
        if bits.position > self.end { Err(Error::Truncated) } else { Ok(Some(code)) }
    }

    #[inline(always)]
    fn layout(&self, index: u32) -> Option<&Layout> {
        self.inherited.get(index as usize).or_else(|| self.abbrevs.get(index as usize - self.inherited.len()))
    }

    /// Steps over the next entry, which is several times quicker than reading it.
    #[inline]
    pub fn skip(&mut self) -> Result<Entry, Error> {
        self.advance::<false>(&mut Record::default())
    }

    #[inline(always)]
    fn advance<const KEEP: bool>(&mut self, record: &mut Record<'a>) -> Result<Entry, Error> {
        loop {
            // A copy stays in registers while operands are stored.
            let mut bits = self.bits;
            let code = match bits.fixed(self.width) as u32 {
                builtin::UNABBREVIATED => {
                    let code = bits.vbr6();
                    record.operands.clear();
                    record.blob = &[];
                    array::<KEEP>(&mut bits, self.end, Field::Vbr(6), &mut record.operands)?;
                    code
                }
                id @ FIRST_ABBREV.. => {
                    let layout = self.layout(id - FIRST_ABBREV).ok_or(Error::UnknownAbbrev)?;
                    abbreviated::<KEEP>(&mut bits, self.end, layout, record)?
                }
                id => {
                    self.bits.position = bits.position;
                    match self.structure(id)? {
                        Some(entry) => return Ok(entry),
                        None => continue,
                    }
                }
            };
            self.bits.position = bits.position;
            if bits.position > self.end {
                return Err(Error::Truncated);
            }
            return Ok(Entry::Record(u32::try_from(code).unwrap_or(u32::MAX)));
        }
    }

    /// Handles what is not a record.
    #[inline(never)]
    fn structure(&mut self, id: u32) -> Result<Option<Entry>, Error> {
        let entry = match id {
            builtin::END_BLOCK => Some(Entry::End),
            builtin::ENTER_BLOCK => Some(Entry::Block(self.step_over_block()?)),
            _ => {
                let abbrev = self.abbrev_definition()?;
                self.abbrevs.to_mut().push(Layout { groups: Group::split(&abbrev.fields), abbrev });
                None
            }
        };
        if self.bits.position > self.end { Err(Error::Truncated) } else { Ok(entry) }
    }

    fn step_over_block(&mut self) -> Result<Block, Error> {
        let id = u32::try_from(self.bits.vbr(8)).map_err(|_| Error::BadBlock)?;
        let width = self.bits.vbr(4);
        self.bits.align();
        let words = self.bits.fixed(32) as usize;
        let start = self.bits.position;
        if start > self.end || words > (self.end - start) / 32 {
            return Err(Error::Truncated);
        }
        if !(1..=32).contains(&width) {
            return Err(Error::BadBlock);
        }
        self.bits.position += words * 32;
        Ok(Block { id, width: width as u32, start, end: self.bits.position })
    }

    fn abbrev_definition(&mut self) -> Result<Abbrev, Error> {
        let count = self.bits.vbr(5);
        if !(1..=MAX_ABBREV_FIELDS).contains(&count) {
            return Err(Error::BadAbbrev);
        }
        let code = self.abbrev_operand()?.map_err(|_| Error::BadAbbrev)?;
        let (mut fields, mut tail) = (Vec::with_capacity(count as usize - 1), Tail::None);
        for left in (1..count).rev() {
            match self.abbrev_operand()? {
                Ok(field) => fields.push(field),
                Err(encoding::BLOB) if left == 1 => tail = Tail::Blob,
                Err(encoding::ARRAY) if left == 2 => {
                    tail = Tail::Array(self.abbrev_operand()?.map_err(|_| Error::BadAbbrev)?);
                    break;
                }
                Err(_) => return Err(Error::BadAbbrev),
            }
        }
        Ok(Abbrev { code, fields: fields.into(), tail })
    }

    /// A field, or else the number of an encoding that is not one.
    fn abbrev_operand(&mut self) -> Result<Result<Field, u64>, Error> {
        if self.bits.fixed(1) == 1 {
            return Ok(Ok(Field::Literal(self.bits.vbr(8))));
        }
        Ok(match self.bits.fixed(3) {
            kind @ (encoding::FIXED | encoding::VBR) => Ok(match (kind, self.bits.vbr(5)) {
                (_, 0) => Field::Literal(0),
                (encoding::FIXED, width @ ..=32) => Field::Fixed(width as u8),
                (encoding::VBR, width @ 2..=32) => Field::Vbr(width as u8),
                _ => return Err(Error::BadAbbrev),
            }),
            encoding::CHAR6 => Ok(Field::Char6),
            other => Err(other),
        })
    }
}

/// The numbers that [`Writer::bare_vbr6`](crate::Writer::bare_vbr6) put in `bytes`, and then zeros for ever.
pub fn bare_vbr6(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let mut bits = Bits { bytes, position: 0 };
    std::iter::repeat_with(move || bits.vbr6())
}

#[inline(always)]
fn abbreviated<'a, const KEEP: bool>(
    bits: &mut Bits<'a>,
    end: usize,
    Layout { abbrev, groups }: &Layout,
    record: &mut Record<'a>,
) -> Result<u64, Error> {
    let code = if let Field::Literal(code) = abbrev.code { code } else { bits.field(abbrev.code) };
    record.blob = &[];
    if KEEP {
        if groups.as_ref().and_then(|groups| Group::read_all(groups, bits, &mut record.operands)).is_none() {
            bits.position = each_field(*bits, &abbrev.fields, &mut record.operands);
        }
    } else {
        for &field in abbrev.fields.iter() {
            bits.field(field);
        }
    }
    match abbrev.tail {
        Tail::None => {}
        Tail::Array(element) => array::<KEEP>(bits, end, element, &mut record.operands)?,
        Tail::Blob => {
            let length = length(bits, end)?;
            bits.align();
            let start = bits.position / 8;
            record.blob = bits.bytes.get(start..start + length).ok_or(Error::Truncated)?;
            bits.position += length * 8;
            bits.align();
        }
    }
    Ok(code)
}

/// Reads `fields` one by one into `out`, and gives the position after them.
#[inline(never)]
fn each_field(mut bits: Bits, fields: &[Field], out: &mut Vec<u64>) -> usize {
    out.clear();
    fill(&mut bits, out, fields.iter().copied());
    bits.position
}

/// Reads a count of things that take at least a bit each.
#[inline(always)]
fn length(bits: &mut Bits, end: usize) -> Result<usize, Error> {
    let length = bits.vbr6();
    if length > end.saturating_sub(bits.position) as u64 { Err(Error::Truncated) } else { Ok(length as usize) }
}

#[inline(always)]
fn array<const KEEP: bool>(bits: &mut Bits, end: usize, element: Field, out: &mut Vec<u64>) -> Result<(), Error> {
    let count = length(bits, end)?;
    match element {
        // Elements of no width would let a short record be any size.
        Field::Literal(_) if count > MAX_ABBREV_FIELDS as usize => return Err(Error::BadAbbrev),
        // Each of these is compiled to a loop of its own.
        Field::Vbr(6) if KEEP => fill(bits, out, (0..count).map(|_| Field::Vbr(6))),
        Field::Fixed(width) if KEEP => fill(bits, out, (0..count).map(|_| Field::Fixed(width))),
        Field::Char6 if KEEP => fill(bits, out, (0..count).map(|_| Field::Char6)),
        _ if KEEP => fill(bits, out, (0..count).map(|_| element)),
        Field::Vbr(6) => bits.skip_vbr6(count),
        Field::Fixed(width) => bits.position += count * usize::from(width),
        _ => (0..count).for_each(|_| _ = bits.field(element)),
    }
    Ok(())
}

/// Appends a value for each field. Unlike `extend`, this is always inlined, so that the position stays in a register.
#[inline(always)]
fn fill(bits: &mut Bits, out: &mut Vec<u64>, fields: impl ExactSizeIterator<Item = Field>) {
    out.reserve(fields.len());
    let mut length = out.len();
    for (slot, field) in out.spare_capacity_mut().iter_mut().zip(fields) {
        slot.write(bits.field(field));
        length += 1;
    }
    // SAFETY: the loop initialised every element from the old length up to `length`.
    unsafe { out.set_len(length) };
}
