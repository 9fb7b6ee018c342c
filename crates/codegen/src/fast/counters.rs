//! For a JIT: counts the rounds of each loop, so that a hot one can go on in optimised code.
//!
//! At the head of a loop every value is in its home, and every variable in its slot or register. So the optimised
//! code needs only `rbp` and the callee-saved registers; it runs the rest of the function, and its result is ours.

use x86::{Cond, Inst, Mem, Reg, RegSet, Size, Target, table};

use super::registers::{Home, ValueState};
use super::{Emitter, FastTier, frame};
use crate::jit::{HOT_LOOP, LOOP_COUNTER_BYTES, LOOP_COUNTERS};
use crate::lir::{Def, Function, Label, Val};
use crate::sequences::{quad, return_form};
use crate::unwind::Cfi;
use crate::{RelocKind, Sym};

/// Where the fast tier keeps something at the head of a loop.
#[derive(Clone, Copy)]
pub(crate) enum Kept {
    /// At this offset from `rbp`.
    InFrame(i32),
    InRegister(Reg),
}

impl FastTier {
    /// The heads of the loops of `function` in the order of their counters, and a way to find a value or the
    /// contents of a slot there.
    pub fn survey<'a>(&'a mut self, function: &'a Function) -> (Vec<Label>, impl Fn(Val) -> Option<Kept> + 'a) {
        self.analysis.run(function, false);
        let analysis = &self.analysis;
        let head =
            |inst: &crate::lir::Inst| if let crate::lir::Inst::Block(label) = *inst { Some(label) } else { None };
        let heads =
            function.insts.iter().filter_map(head).filter(|label| analysis.last_jump[label.0 as usize] != 0).collect();
        let top = frame::save_area_bytes(frame::saved_registers(&function.frame, analysis.homes));
        let below = |depth: u32| Some(Kept::InFrame(depth.wrapping_neg() as i32));
        (heads, move |val: Val| match (function.def(val), *analysis.values.get(val.index())?) {
            (Def::Slot(_), state) if state.variable.is_some() => Some(Kept::InRegister(state.variable)),
            (Def::Slot(depth), _) => below(top + depth),
            (Def::Incoming, _) => Some(Kept::InFrame(16)),
            (_, ValueState { home: Home(depth @ 1..), .. }) => {
                below(top + function.frame.local_bytes.next_multiple_of(16) + depth)
            }
            _ => None,
        })
    }
}

impl Emitter<'_, '_> {
    fn at_counter(&mut self, inst: Inst, number: usize) {
        let inst =
            Inst { target: Target::Displacement, ..inst.rm(Mem::at(Reg::RIP, (number * LOOP_COUNTER_BYTES) as i32)) };
        self.out.inst_with_symbol(inst, Sym::named(self.out.module(), LOOP_COUNTERS), RelocKind::Relative(4));
    }

    #[cold]
    pub(super) fn count_round(&mut self) {
        let when_hot = self.out.new_label();
        self.at_counter(Inst::new(table::SUB_S8, Size::D).imm(1), self.emitted.loops.len());
        self.out.jump(Some(Cond::S), when_hot);
        self.emitted.loops.push((when_hot, self.out.here()));
    }

    pub(super) fn write_hot_paths(&mut self) {
        for number in 0..self.emitted.loops.len() {
            let (when_hot, back) = self.emitted.loops[number];
            self.out.cfi(Cfi::Frame(Reg::RBP, 16));
            self.out.bind(when_hot);
            self.at_counter(quad(table::LEA).reg(Reg::RDI), number);
            self.out.call(Sym::named(self.out.module(), HOT_LOOP));
            self.out.inst(quad(table::TEST).reg(Reg::RAX).rm(Reg::RAX));
            self.out.jump(Some(Cond::E), back);
            self.copy(Reg::RDI, Reg::RBP);
            self.out.inst(quad(table::CALL_INDIRECT).rm(Reg::RAX));
            self.restore_registers(RegSet::EMPTY);
            self.leave();
            self.out.inst(return_form(&self.function.frame));
        }
    }
}
