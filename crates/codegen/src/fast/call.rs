//! Calls and returns: moving values into and out of the registers that the ABI chose.

use ir_core::Diagnostic;
use smallvec::SmallVec;
use x86::{Inst, Mem, Reg, RegSet, Size, Vex, table};

use super::Emitter;
use crate::abi::CALLER_SAVED;
use crate::landing_table::CallSite;
use crate::lir::{Call, Callee, Loc, Span, Transfer, Ty, Val};
use crate::sequences::{self, SCRATCH, VECTOR_SCRATCH, store_form};

/// Where the caller's `rbp` is kept, and so where an argument in `rbp` arrives and leaves.
const SAVED_RBP: Mem = Mem::at(Reg::RBP, 0);

impl Emitter<'_, '_> {
    /// Defines the values that have just arrived in registers.
    pub(super) fn receive(&mut self, span: Span) {
        let transfers = &self.function.transfers[span.range()];
        let mut has_upper_halves = false;
        for &Transfer { val, ty, loc } in transfers {
            match loc {
                Loc::X87 => self.pop_x87(val, ty),
                Loc::Upper(_) => has_upper_halves = true,
                Loc::Reg(_) if self.state(val).last_use == 0 => {}
                Loc::Reg(Reg::RBP) => {
                    self.out.inst(Inst::new(table::MOV, Size::Q).reg(Reg::RAX).rm(SAVED_RBP));
                    self.define(val, Reg::RAX);
                }
                Loc::Reg(reg) => self.define(val, reg),
            }
        }
        if has_upper_halves {
            for &Transfer { val, loc, .. } in transfers {
                if let Loc::Upper(reg) = loc {
                    let inst = Inst::new(table::VEXTRACTF128, Size::D).vex(Vex::Y, Reg::RAX).reg(reg).imm(1);
                    let memory = self.result_memory(val, Ty::V128);
                    self.out.inst(inst.rm(memory));
                }
            }
            self.out.inst(Inst::new(table::VZEROUPPER, Size::D));
        }
        // Other conventions also deliver values in registers that are not ours to allocate.
        let ours = CALLER_SAVED.without(SCRATCH).without(VECTOR_SCRATCH);
        for reg in self.registers.occupied.difference(ours).iter() {
            self.save(reg);
        }
        self.registers.occupied = self.registers.occupied.intersection(ours);
    }

    /// Loads all of `transfers` at once. Afterwards no register holds any value that the allocator knows of.
    fn send(&mut self, transfers: &[Transfer]) {
        let mut moves = SmallVec::<[(Reg, Reg); 16]>::new();
        let mut loads = SmallVec::<[(Reg, Val, Ty); 16]>::new();
        let mut has_upper_halves = false;
        for &Transfer { val, ty, loc } in transfers.iter().rev() {
            match (loc, self.cached(val)) {
                (Loc::X87, _) => self.push_x87(val, ty),
                (Loc::Upper(_), cached) => {
                    has_upper_halves = true;
                    cached.into_iter().for_each(|reg| self.save(reg));
                }
                (Loc::Reg(Reg::RBP), _) => {}
                (Loc::Reg(to), Some(from)) if to == from => {}
                (Loc::Reg(to), Some(from)) => moves.push((to, from)),
                (Loc::Reg(to), None) => loads.push((to, val, ty)),
            }
        }
        self.shuffle(&mut moves);
        self.registers.occupied = RegSet::EMPTY;
        for &(to, val, ty) in &loads {
            self.load_into(to, val, ty);
        }
        if has_upper_halves {
            self.send_upper_halves(transfers);
        }
    }

    fn send_upper_halves(&mut self, transfers: &[Transfer]) {
        for &Transfer { val, ty, loc } in transfers {
            if let Loc::Upper(reg) = loc {
                self.load_into(VECTOR_SCRATCH, val, ty);
                self.out
                    .inst(Inst::new(table::VINSERTF128, Size::D).vex(Vex::Y, reg).reg(reg).rm(VECTOR_SCRATCH).imm(1));
            }
        }
    }

    /// Performs the moves `(to, from)` as if at the same instant.
    #[inline]
    fn shuffle(&mut self, moves: &mut SmallVec<[(Reg, Reg); 16]>) {
        while let Some(&(to, from)) = moves.last() {
            let sources = moves.iter().fold(RegSet::EMPTY, |set, &(_, from)| set.with(from));
            if let Some(ready) = moves.iter().position(|&(to, _)| !sources.contains(to)) {
                let (to, from) = moves.swap_remove(ready);
                self.copy(to, from);
                continue;
            }
            // Only cycles are left: a swap completes one move and shortens its cycle.
            moves.pop();
            if to.is_gpr() {
                self.out.inst(Inst::new(table::XCHG, Size::Q).reg(to).rm(from));
            } else {
                [(to, from), (from, to), (to, from)]
                    .into_iter()
                    .for_each(|(a, b)| self.out.inst(Inst::new(table::XORPS, Size::D).reg(a).rm(b)));
            }
            moves.iter_mut().filter(|(_, source)| *source == to).for_each(|(_, source)| *source = from);
            moves.retain(|(to, from)| to != from);
        }
    }

    /// Loads the arguments, with an indirect callee in the scratch register and any argument for `rbp` at `rbp_slot`.
    fn send_arguments(&mut self, call: &Call, rbp_slot: impl FnOnce(&mut Self) -> Mem) -> Option<Mem> {
        let args = &self.function.transfers[call.args.range()];
        let in_rbp = args.get(1).filter(|arg| arg.loc == Loc::Reg(Reg::RBP)).map(|arg| {
            let slot = rbp_slot(self);
            self.load_into(SCRATCH, arg.val, Ty::I64);
            self.out.inst(store_form(Ty::I64).reg(SCRATCH).rm(slot));
            slot
        });
        if let Callee::Indirect(pointer) = call.callee {
            self.load_into(SCRATCH, pointer, Ty::I64);
        }
        self.send(args);
        in_rbp
    }

    pub(super) fn call(&mut self, call: &Call) -> Result<(), Diagnostic> {
        for reg in self.registers.occupied.iter() {
            if self.state(self.registers.occupant[reg.index()]).last_use > self.position {
                self.save(reg);
            }
        }
        let in_rbp = self.send_arguments(call, |this| {
            let home = this.temporary(Ty::I64);
            this.home_memory(home)
        });
        let (push_rbp, pop_rbp) =
            (Inst::new(table::PUSH, Size::Q).reg(Reg::RBP), Inst::new(table::POP, Size::Q).reg(Reg::RBP));
        if call.clobbers_rbp {
            // Twice, to keep the stack aligned.
            [push_rbp; 2].into_iter().for_each(|inst| self.out.inst(inst));
            in_rbp.into_iter().for_each(|slot| self.out.inst(Inst::new(table::MOV, Size::Q).reg(Reg::RBP).rm(slot)));
        }
        let start = call.landing.map(|_| self.out.here());
        sequences::call(self.out, self.function, &call.callee)?;
        let pad = |landing: u32| self.function.landings[landing as usize].label;
        self.emitted.call_sites.add(start.zip(call.landing).map(|(start, landing)| CallSite {
            start,
            end: self.out.here(),
            landing,
            pad: pad(landing),
        }));
        if call.clobbers_rbp {
            [pop_rbp; 2].into_iter().for_each(|inst| self.out.inst(inst));
        }
        if call.callee_pops {
            self.out.inst(Inst::new(table::SUB_I, Size::Q).rm(Reg::RSP).imm(call.stack_bytes.into()));
        }
        self.release_operands();
        self.receive(call.results);
        Ok(())
    }

    pub(super) fn tail_call(&mut self, call: &Call) {
        self.send_arguments(call, |_| SAVED_RBP);
        let passed = self.registers_of(call.args);
        self.leave_for_tail_call(call, passed);
        sequences::jump_to_callee(self.out, &call.callee);
        self.resume_frame();
    }

    fn registers_of(&self, span: Span) -> RegSet {
        self.function.transfers[span.range()].iter().fold(RegSet::EMPTY, |set, transfer| match transfer.loc {
            Loc::Reg(reg) => set.with(reg),
            _ => set,
        })
    }

    pub(super) fn return_(&mut self, results: Span) {
        self.send(&self.function.transfers[results.range()]);
        self.restore_registers(self.registers_of(results));
        self.leave();
        self.out.inst(sequences::return_form(&self.function.frame));
        self.resume_frame();
    }
}
