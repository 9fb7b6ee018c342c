//! The stack frame. From `rbp` down it holds the saved registers, the local area, the homes of values, spills, what
//! `alloca` has taken at run time, and the arguments of calls. Only the last is addressed from `rsp`, so aligning or
//! growing the stack moves nothing else.

use ir_core::Diagnostic;
use x86::{Mem, Reg, RegSet, table};

use super::Emitter;
use crate::abi::CALLER_SAVED;
use crate::lir::{Call, Frame, Ty, Val};
use crate::sequences::{self, VECTOR_SCRATCH, load_form, quad, store_form};
use crate::unwind::Cfi;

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

impl Emitter<'_, '_> {
    pub(super) fn prologue(&mut self) -> Result<(), Diagnostic> {
        let frame = &self.function.frame;
        if frame.naked {
            return Ok(());
        }
        let size = i64::from(self.locals_bottom)
            + i64::from(self.registers.deepest_spill.next_multiple_of(16))
            + i64::from(sequences::outgoing_bytes(frame));
        if size > i64::from(i32::MAX) {
            return Err(Diagnostic::new("the function's stack frame is larger than 2 GiB"));
        }
        self.out.common_inst(|| quad(table::PUSH).reg(Reg::RBP));
        self.out.cfi(Cfi::Frame(Reg::RSP, 16));
        self.out.cfi(Cfi::Saved(Reg::RBP, 16));
        self.copy(Reg::RBP, Reg::RSP);
        self.out.cfi(Cfi::Frame(Reg::RBP, 16));
        sequences::reserve_stack(self.out, frame, size as i32);
        for (reg, ty, depth) in save_slots(self.saved) {
            self.out.inst(store_form(ty).reg(reg).rm(Mem::at(Reg::RBP, -(depth as i32))));
            if reg.is_gpr() {
                self.out.cfi(Cfi::Saved(reg, depth + 16));
            }
        }
        Ok(())
    }

    pub(super) fn grow_stack(&mut self, dst: Val, bytes: Val) {
        let reg = self.take(bytes, Ty::I64);
        sequences::grow_stack(self.out, &self.function.frame, reg);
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
        self.restore_registers(passed);
        let carrier = Some(VECTOR_SCRATCH).filter(|&reg| !self.saved.contains(reg));
        sequences::replace_arguments(self.out, &self.function.frame, call, carrier);
        self.leave();
    }
}
