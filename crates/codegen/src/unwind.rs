//! What an unwinder reads: call-frame rules, `.eh_frame` records, and the table of landing pads (the LSDA).

use ir_core::Diagnostic;
use x86::Reg;

use crate::lir::{Clause, Function, Label};
use crate::{RelocKind, Stream, data};

const ENCODING_UDATA4: u8 = 0x03;
/// A signed 32-bit distance from the field.
pub(crate) const ENCODING_RELATIVE: u8 = 0x1b;
/// The same, to a word that holds the address.
pub(crate) const ENCODING_INDIRECT: u8 = 0x9b;
const ENCODING_OMITTED: u8 = 0xff;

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

pub(crate) fn push_uleb(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(crate) fn push_sleb(out: &mut Vec<u8>, mut value: i64) {
    while !(-64..64).contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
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

/// A call that has a landing pad.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallSite {
    pub start: Label,
    pub end: Label,
    pub landing: u32,
    /// Where the code for that starts.
    pub pad: Label,
}

/// The calls of a function that have landing pads, in the order of the code.
#[derive(Default)]
pub(crate) struct CallSites {
    /// Each with whether a call that has none comes between it and the one before.
    sites: Vec<(CallSite, bool)>,
    has_passed_call: bool,
}

impl CallSites {
    pub fn clear(&mut self) {
        self.sites.clear();
        self.has_passed_call = false;
    }

    /// Notes the next call. Neighbours with one pad become one site, since an unwinder reads them all in turn.
    #[inline]
    pub fn add(&mut self, site: Option<CallSite>) {
        let follows_call = std::mem::replace(&mut self.has_passed_call, site.is_none());
        match (site, self.sites.last_mut()) {
            (Some(site), Some((last, _))) if !follows_call && last.pad == site.pad => last.end = site.end,
            _ => self.sites.extend(site.map(|site| (site, follows_call))),
        }
    }
}

/// Encodes each landing pad's clauses, giving the action table, the filter table and each pad's first action.
fn action_table(function: &Function) -> (Vec<u8>, Vec<u8>, Vec<u64>) {
    let (mut actions, mut filters) = (Vec::new(), Vec::new());
    let mut previous: (&[Clause], u64) = (&[], 0);
    let first_actions = function.landings.iter().map(|landing| {
        if landing.clauses.is_empty() {
            return 0;
        } else if previous.0 == landing.clauses {
            return previous.1;
        }
        previous = (&landing.clauses, actions.len() as u64 + 1);
        for (position, clause) in landing.clauses.iter().enumerate() {
            let selector = match clause {
                Clause::Catch(number) => i64::from(*number),
                Clause::Cleanup => 0,
                Clause::Filter(numbers) => {
                    let selector = -1 - filters.len() as i64;
                    numbers.iter().chain(&[0]).for_each(|&number| push_uleb(&mut filters, number.into()));
                    selector
                }
            };
            push_sleb(&mut actions, selector);
            // The distance to the next action, which follows at once; zero ends the list.
            actions.push(u8::from(position + 1 < landing.clauses.len()));
        }
        previous.1
    });
    let first_actions = first_actions.collect();
    (actions, filters, first_actions)
}

/// Writes the table of landing pads for the code between `start` and `end`.
pub(crate) fn write_landing_table(
    stream: &mut Stream,
    function: &Function,
    CallSites { sites, .. }: &CallSites,
    (start, end): (Label, Label),
) -> Result<(), Diagnostic> {
    let (actions, filters, first_actions) = action_table(function);
    let encoded_actions = |site: &CallSite| first_actions[site.landing as usize];
    let uleb_size = |value: u64| (value | 1).ilog2() as usize / 7 + 1;
    // An exception from an address that no entry covers ends the program, so gaps with calls get entries too.
    let site_bytes = 13
        + sites
            .iter()
            .map(|(site, follows_call)| 13 * usize::from(*follows_call) + 12 + uleb_size(encoded_actions(site)))
            .sum::<usize>();

    let mut header = vec![ENCODING_OMITTED];
    if actions.is_empty() {
        header.push(ENCODING_OMITTED);
    } else {
        header.push(ENCODING_INDIRECT);
        let to_types_end =
            1 + uleb_size(site_bytes as u64) + site_bytes + actions.len() + 4 * function.caught_types.len();
        push_uleb(&mut header, to_types_end as u64);
    }
    header.push(ENCODING_UDATA4);
    push_uleb(&mut header, site_bytes as u64);
    stream.data(&header);

    let mut entry = |from, to, pad, action| {
        stream.distance(start, from);
        stream.distance(from, to);
        stream.distance(start, pad);
        header.clear();
        push_uleb(&mut header, action);
        header.iter().for_each(|&byte| stream.int(byte.into(), 1));
    };
    let mut covered = start;
    for (site, follows_call) in sites {
        follows_call.then(|| entry(covered, site.start, start, 0));
        entry(site.start, site.end, site.pad, encoded_actions(site));
        covered = site.end;
    }
    entry(covered, end, start, 0);

    if !actions.is_empty() {
        stream.data(&actions);
        for &description in function.caught_types.iter().rev() {
            match data::evaluate(stream.module(), description)? {
                data::Relocatable { plus: Some(sym), minus: None, addend: 0 } => {
                    stream.reference(RelocKind::Got, sym, 0, None)
                }
                data::Relocatable { plus: None, minus: None, addend: 0 } => stream.int(0, 4),
                _ => return Err(Diagnostic::new("a landing pad can only catch a global or null")),
            }
        }
        stream.data(&filters);
    }
    Ok(())
}
