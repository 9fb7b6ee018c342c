//! The stack frame. From `rbp` down it holds the saved registers, the local area, the homes of values, spills, what
//! `alloca` has taken at run time, and the arguments of calls. Only the last is addressed from `rsp`, so aligning or
//! growing the stack moves nothing else.

use ir_core::Diagnostic;
use x86::{Cond, Inst, Mem, Reg, RegSet, Size, table};

use super::Emitter;
use super::registers::{SCRATCH, VECTOR_SCRATCH, load_form, store_form};
use crate::abi::CALLER_SAVED;
use crate::lir::{Call, Frame, Ty, Val};
use crate::unwind::Cfi;

const PAGE: i64 = 4096;

pub(super) fn saved_registers(frame: &Frame, homes: RegSet) -> RegSet {
    if frame.naked {
        RegSet::EMPTY
    } else {
        CALLER_SAVED.union(frame.clobbered).union(homes).intersection(frame.preserved)
    }
}

/// Each saved register with its type and its distance below `rbp`.
fn save_slots(saved: RegSet) -> impl Iterator<Item = (Reg, Ty, u32)> {
    saved.iter().scan(0, |depth, reg| {
        let ty = if reg.is_gpr() { Ty::I64 } else { Ty::V128 };
        *depth += ty.bytes();
        Some((reg, ty, *depth))
    })
}

pub(super) fn save_area_bytes(saved: RegSet) -> u32 {
    save_slots(saved).last().map_or(0, |(.., depth)| depth.next_multiple_of(16))
}

fn quad(form: &'static x86::Form) -> Inst {
    Inst::new(form, Size::Q)
}

impl Emitter<'_, '_> {
    fn outgoing_bytes(&self) -> u32 {
        let frame = &self.function.frame;
        frame.outgoing_bytes.next_multiple_of(frame.realign.unwrap_or(16))
    }

    pub(super) fn prologue(&mut self) -> Result<(), Diagnostic> {
        let frame = &self.function.frame;
        if frame.naked {
            return Ok(());
        }
        let size = i64::from(self.locals_bottom)
            + i64::from(self.registers.deepest_spill.next_multiple_of(16))
            + i64::from(self.outgoing_bytes());
        if size > i64::from(i32::MAX) {
            return Err(Diagnostic::new("the function's stack frame is larger than 2 GiB"));
        }
        self.out.common_inst(|| quad(table::PUSH).reg(Reg::RBP));
        self.out.cfi(Cfi::Frame(Reg::RSP, 16));
        self.out.cfi(Cfi::Saved(Reg::RBP, 16));
        self.copy(Reg::RBP, Reg::RSP);
        self.out.cfi(Cfi::Frame(Reg::RBP, 16));
        if frame.probes && size >= PAGE {
            self.out.inst(quad(table::LEA).reg(SCRATCH).rm(Mem::at(Reg::RSP, -size as i32)));
            self.lower_stack_to_scratch();
        } else if size != 0 {
            self.out.inst(quad(if size < 128 { table::SUB_S8 } else { table::SUB_I }).rm(Reg::RSP).imm(size));
        }
        self.realign(Reg::RSP);
        for (reg, ty, depth) in save_slots(self.saved) {
            self.out.inst(store_form(ty).reg(reg).rm(Mem::at(Reg::RBP, -(depth as i32))));
            if reg.is_gpr() {
                self.out.cfi(Cfi::Saved(reg, depth + 16));
            }
        }
        Ok(())
    }

    fn realign(&mut self, reg: Reg) {
        if let Some(align) = self.function.frame.realign {
            self.out.inst(quad(table::AND_I).rm(reg).imm(-i64::from(align)));
        }
    }

    /// Moves the stack pointer down to the address in the scratch register, touching each page on the way.
    fn lower_stack_to_scratch(&mut self) {
        let next_page = self.out.here();
        self.out.inst(quad(table::TEST).reg(Reg::RSP).rm(Mem::at(Reg::RSP, 0)));
        self.out.inst(quad(table::SUB_I).rm(Reg::RSP).imm(PAGE));
        self.out.inst(quad(table::CMP).reg(Reg::RSP).rm(SCRATCH));
        self.out.jump(Some(Cond::A), next_page);
        self.copy(Reg::RSP, SCRATCH);
        self.out.inst(quad(table::TEST).reg(Reg::RSP).rm(Mem::at(Reg::RSP, 0)));
    }

    pub(super) fn grow_stack(&mut self, dst: Val, bytes: Val) {
        let reg = self.take(bytes, Ty::I64);
        self.copy(SCRATCH, Reg::RSP);
        self.out.inst(quad(table::SUB).reg(SCRATCH).rm(reg));
        self.out.inst(quad(table::AND_S8).rm(SCRATCH).imm(-16));
        self.realign(SCRATCH);
        if self.function.frame.probes {
            self.lower_stack_to_scratch();
        } else {
            self.copy(Reg::RSP, SCRATCH);
        }
        self.out.inst(quad(table::LEA).reg(reg).rm(Mem::at(Reg::RSP, self.outgoing_bytes() as i32)));
        self.define(dst, reg);
    }

    /// Reloads the saved registers, except those that carry a result or an argument.
    pub(super) fn restore_registers(&mut self, except: RegSet) {
        for (reg, ty, depth) in save_slots(self.saved).filter(|&(reg, ..)| !except.contains(reg)) {
            self.out.inst(load_form(ty).reg(reg).rm(Mem::at(Reg::RBP, -(depth as i32))));
        }
    }

    pub(super) fn leave(&mut self) {
        if !self.function.frame.naked {
            self.out.common_inst(|| quad(table::LEAVE));
            self.out.cfi(Cfi::Frame(Reg::RSP, 8));
        }
    }

    /// Tells the unwinder that the code after a return still has its frame.
    pub(super) fn resume_frame(&mut self) {
        if !self.function.frame.naked && self.position as usize + 1 < self.function.insts.len() {
            self.out.cfi(Cfi::Frame(Reg::RBP, 16));
        }
    }

    /// Removes the frame, leaving the stack as if our caller had called the callee.
    pub(super) fn leave_for_tail_call(&mut self, call: &Call, passed: RegSet) {
        // How far the return address moves up, where each function removes its own arguments.
        let shift =
            if call.callee_pops { self.function.frame.popped_bytes as i32 - call.stack_bytes as i32 } else { 0 };
        let carrier = if self.saved.contains(VECTOR_SCRATCH) { None } else { Some(VECTOR_SCRATCH) };
        let copy_word = |this: &mut Self, to: Mem, from: Mem| match carrier {
            Some(carrier) => {
                this.out.inst(load_form(Ty::F64).reg(carrier).rm(from));
                this.out.inst(store_form(Ty::F64).reg(carrier).rm(to));
            }
            None => {
                this.out.inst(quad(table::PUSH_M).rm(from));
                this.out.inst(quad(table::POP_M).rm(to));
            }
        };
        self.restore_registers(passed);
        if shift != 0 {
            // The arguments may overwrite these two, so they wait below the outgoing area.
            self.out.inst(quad(table::PUSH_M).rm(Mem::at(Reg::RBP, 8)));
            self.out.inst(quad(table::PUSH_M).rm(Mem::at(Reg::RBP, 0)));
        }
        let source = Mem::at(Reg::RSP, if shift != 0 { 16 } else { 0 });
        for offset in (0..call.stack_bytes as i32).step_by(8).rev() {
            copy_word(self, Mem::at(Reg::RBP, 16 + shift + offset), source.offset(offset));
        }
        if shift != 0 {
            copy_word(self, Mem::at(Reg::RBP, 8 + shift), Mem::at(Reg::RSP, 8));
            copy_word(self, Mem::at(Reg::RBP, shift), Mem::at(Reg::RSP, 0));
            self.out.inst(quad(table::LEA).reg(Reg::RBP).rm(Mem::at(Reg::RBP, shift)));
        }
        self.leave();
    }
}
