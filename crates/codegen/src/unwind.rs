//! What an unwinder reads: call-frame rules, and the `.eh_frame` records that hold them.

use x86::Reg;

use crate::Stream;
use crate::leb128::push_uleb;

/// A signed 32-bit distance from the field.
pub(crate) const ENCODING_RELATIVE: u8 = 0x1b;
/// The same, to a word that holds the address.
pub(crate) const ENCODING_INDIRECT: u8 = 0x9b;

/// A change in how to find the caller's frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cfi {
    /// The stack pointer before the call that entered the function is now `reg + offset`.
    Frame(Reg, u32),
    /// The caller's value of `reg` is now kept this many bytes below that.
    Saved(Reg, u32),
    /// The caller's value of `reg` is in it.
    Restored(Reg),
}

impl Cfi {
    pub(crate) fn print(self, stream: &mut Stream) {
        match self {
            Self::Frame(reg, offset) => stream.directive(".cfi_def_cfa", &[reg.dwarf_number().into(), offset.into()]),
            Self::Restored(reg) => stream.directive(".cfi_restore", &[reg.dwarf_number().into()]),
            Self::Saved(reg, below) => stream.directive(".cfi_offset", &[reg.dwarf_number().into(), -i64::from(below)]),
        }
    }
}

/// Appends `rules` as DWARF call-frame instructions.
pub(crate) fn encode_rules(rules: &[(u32, Cfi)], out: &mut Vec<u8>) {
    let mut position = 0;
    for &(offset, rule) in rules {
        match offset - position {
            0 => {}
            step @ 1..64 => out.push(0x40 | step as u8),
            step @ 64..256 => out.extend([0x02, step as u8]),
            step => {
                out.push(0x04);
                out.extend(step.to_le_bytes());
            }
        }
        position = offset;
        match rule {
            Cfi::Frame(reg, offset) => {
                out.extend([0x0c, reg.dwarf_number()]);
                push_uleb(out, offset.into());
            }
            Cfi::Restored(reg) => out.push(0xc0 | reg.dwarf_number()),
            Cfi::Saved(reg, below) => {
                out.push(0x80 | reg.dwarf_number());
                push_uleb(out, u64::from(below / 8));
            }
        }
    }
}

/// Builds the contents of an `.eh_frame` section. Each address is a 32-bit distance that the caller fills in.
#[derive(Default)]
pub struct EhFrame {
    /// The records so far.
    pub bytes: Vec<u8>,
}

/// A record of what several functions have in common.
#[derive(Clone, Copy, Debug)]
pub struct CommonEntry {
    offset: u32,
    /// The field for the word that holds the personality routine's address, if there is one.
    pub personality_field: Option<u32>,
}

/// The fields of a function's record.
#[derive(Clone, Copy, Debug)]
pub struct FunctionEntry {
    /// The field for the function's start.
    pub start_field: u32,
    /// The field for its table of landing pads, if it has a personality.
    pub table_field: Option<u32>,
}

impl EhFrame {
    fn word(&mut self, value: u32) -> u32 {
        self.bytes.extend(value.to_le_bytes());
        self.bytes.len() as u32 - 4
    }

    fn end_record(&mut self, start: u32) {
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        let length = self.bytes.len() as u32 - start - 4;
        self.bytes[start as usize..][..4].copy_from_slice(&length.to_le_bytes());
    }

    /// Adds a common record, for functions with a personality routine or for those without.
    pub fn add_common(&mut self, has_personality: bool) -> CommonEntry {
        const RETURN_ADDRESS: u8 = 16;
        let offset = self.word(0);
        self.word(0);
        self.bytes.extend_from_slice(if has_personality { b"\x01zPLR\0" } else { b"\x01zR\0" });
        // Code is counted in bytes and the stack in steps of -8.
        self.bytes.extend([1, 0x78, RETURN_ADDRESS, if has_personality { 7 } else { 1 }]);
        let personality_field = has_personality.then(|| {
            self.bytes.push(ENCODING_INDIRECT);
            let field = self.word(0);
            self.bytes.push(ENCODING_RELATIVE);
            field
        });
        self.bytes.extend([ENCODING_RELATIVE, 0x0c, Reg::RSP.dwarf_number(), 8, 0x80 | RETURN_ADDRESS, 1]);
        self.end_record(offset);
        CommonEntry { offset, personality_field }
    }

    /// Adds the record of a function of `size` bytes with these encoded rules.
    pub fn add_function(&mut self, common: CommonEntry, size: u32, rules: &[u8]) -> FunctionEntry {
        let start = self.word(0);
        self.word(start + 4 - common.offset);
        let start_field = self.word(0);
        self.word(size);
        self.bytes.push(if common.personality_field.is_some() { 4 } else { 0 });
        let table_field = common.personality_field.map(|_| self.word(0));
        self.bytes.extend_from_slice(rules);
        self.end_record(start);
        FunctionEntry { start_field, table_field }
    }
}
