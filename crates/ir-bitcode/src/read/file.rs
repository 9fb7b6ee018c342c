//! The outside of a bitcode file: its wrapper, its modules and their string tables.

use bitstream::{Block, BlockInfo, Entry, Reader, Record};
use byteorder::{ByteOrder, LittleEndian};
use ir_core::Diagnostic;

use super::error::{Result, damaged, unknown};
use super::operands::{Operands, bytes};
use crate::codes::{self, MAGIC, WRAPPER_MAGIC, block, identification};

/// Whether `bytes` start as bitcode does.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// One module of a bitcode file, found but not read yet.
#[derive(Clone)]
pub struct Unread<'a> {
    pub(super) stream: &'a [u8],
    pub(super) block: Block,
    pub(super) strings: &'a [u8],
    pub(super) producer: Vec<u8>,
}

/// Finds the modules of a bitcode file. There is at least one.
pub fn modules(file: &[u8]) -> std::result::Result<Vec<Unread<'_>>, Diagnostic> {
    let mut producer = Vec::new();
    unwrapped(file).and_then(|stream| find_modules(stream, &mut producer)).map_err(|error| error.written_by(&producer))
}

fn unwrapped(file: &[u8]) -> Result<&[u8]> {
    let mut stream = file;
    if file.starts_with(WRAPPER_MAGIC) {
        let word = |index: usize| file.get(4 * index..4 * index + 4).map(|word| LittleEndian::read_u32(word) as usize);
        let inner = word(2).zip(word(3)).and_then(|(offset, size)| file.get(offset..offset + size));
        stream = inner.ok_or_else(|| damaged("its wrapper promises more than the file holds"))?;
    }
    if stream.starts_with(MAGIC) { Ok(stream) } else { Err(damaged("it does not start with the bytes 'BC' C0 DE")) }
}

fn find_modules<'a>(stream: &'a [u8], producer: &mut Vec<u8>) -> Result<Vec<Unread<'a>>> {
    /// No block is this short, but archivers leave such padding.
    const PADDING: usize = 8;
    let top = Stream { bytes: stream, info: BlockInfo::default() };
    let mut reader = Reader::top_level(stream, MAGIC.len());
    let (mut modules, mut with_strings) = (Vec::new(), 0);
    while reader.bytes_left() > PADDING {
        let Entry::Block(found) = reader.skip()? else {
            return Err(damaged("it holds something other than blocks"));
        };
        match found.id {
            block::IDENTIFICATION => top.records(found, |code, mut operands| match code {
                identification::PRODUCER => {
                    *producer = bytes(operands.rest());
                    Ok(())
                }
                identification::EPOCH => match operands.next()? {
                    0 => Ok(()),
                    epoch => Err(unknown("bitcode epoch", epoch)),
                },
                _ => Ok(()),
            })?,
            block::MODULE => modules.push(Unread { stream, block: found, strings: &[], producer: producer.clone() }),
            block::STRING_TABLE => {
                let mut record = Record::default();
                if Reader::open(stream, found, BlockInfo::NONE).next(&mut record)? == Entry::Record(codes::ENTRY) {
                    modules[with_strings..].iter_mut().for_each(|module| module.strings = record.blob);
                    with_strings = modules.len();
                }
            }
            _ => {}
        }
    }
    if modules.is_empty() { Err(damaged("it holds no module")) } else { Ok(modules) }
}

/// A stream with the abbreviations that its blocks inherit.
pub(super) struct Stream<'a> {
    pub bytes: &'a [u8],
    pub info: BlockInfo,
}

impl Stream<'_> {
    #[inline]
    pub fn open(&self, block: Block) -> Reader<'_> {
        Reader::open(self.bytes, block, &self.info)
    }

    /// Gives `visit` the code and operands of each record of `block`.
    pub fn records(&self, block: Block, visit: impl FnMut(u32, Operands) -> Result<()>) -> Result<()> {
        self.records_in(block, &mut Record::default(), visit)
    }

    /// As [`records`](Self::records), with a buffer that outlives the block.
    #[inline]
    pub fn records_in<'s>(
        &'s self,
        block: Block,
        record: &mut Record<'s>,
        mut visit: impl FnMut(u32, Operands) -> Result<()>,
    ) -> Result<()> {
        let mut reader = self.open(block);
        loop {
            match reader.next(record)? {
                Entry::Record(code) => visit(code, Operands(&record.operands))?,
                Entry::Block(_) => {}
                Entry::End => return Ok(()),
            }
        }
    }
}
