//! What either tier notes as it writes a function.

use crate::Stream;
use crate::dwarf::VariableHome;
use crate::landing_table::CallSites;
use crate::lir::Label;

/// What the unwinder's and the debugger's tables need to know about a function's code.
#[derive(Default)]
pub(crate) struct Emitted {
    pub call_sites: CallSites,
    /// Where each source location starts.
    pub locations: Vec<(Label, ir_core::Inst)>,
    /// Where the source variables are.
    pub variables: Vec<VariableHome>,
    /// For each loop that counts its rounds: where it goes when it is hot, and where it comes back.
    pub loops: Vec<(Label, Label)>,
    /// The offset just after the last location's label.
    location_end: Option<u32>,
}

impl Emitted {
    pub fn clear(&mut self) {
        self.call_sites.clear();
        self.locations.clear();
        self.variables.clear();
        self.loops.clear();
        self.location_end = None;
    }

    /// Whether no code has followed the last location.
    pub fn awaits_code(&self, out: &Stream) -> bool {
        self.location_end == Some(out.offset())
    }

    /// Notes that the code to come is from `inst`.
    pub fn note_location(&mut self, out: &mut Stream, inst: ir_core::Inst) {
        let reused = if self.awaits_code(out) { self.locations.pop() } else { None };
        self.locations.push((reused.map_or_else(|| out.here(), |(label, _)| label), inst));
        self.location_end = Some(out.offset());
    }
}
