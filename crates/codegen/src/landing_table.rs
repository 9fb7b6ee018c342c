//! The table of a function's landing pads (the LSDA), which its personality routine reads.

use ir_core::Diagnostic;

use crate::leb128::{push_sleb, push_uleb};
use crate::lir::{Clause, Function, Label};
use crate::unwind::ENCODING_INDIRECT;
use crate::{RelocKind, Stream, data};

const ENCODING_UDATA4: u8 = 0x03;
const ENCODING_OMITTED: u8 = 0xff;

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
