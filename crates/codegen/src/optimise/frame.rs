//! The stack frame. From the return address down it holds the caller's `rbp` if there is a frame pointer, the saved
//! registers, the slots that are still used, the scratch area, spills, and the arguments of calls.
//!
//! Distances are counted down from the stack pointer before the call that entered the function.

use ir_core::Diagnostic;
use x86::{Mem, Reg, RegSet, Size, table};

use crate::Stream;
use crate::lir::{Callee, Def, Function, Inst, Loc, Span, Val};
use crate::sequences::{self, ADD, load_form, quad, store_form, with_immediate};
use crate::unwind::Cfi;

/// Whether the function can do without a frame pointer, and whether it can do with one.
pub(super) fn frame_pointer_options(function: &Function, insts: impl Iterator<Item = Inst>) -> (bool, bool) {
    let (mut is_needed, mut uses_rbp) = (function.frame.realign.is_some(), false);
    for inst in insts {
        match inst {
            Inst::GrowStack { .. } | Inst::SetStackPointer { .. } | Inst::ReadRegister { reg: Reg::RBP, .. } => {
                is_needed = true
            }
            Inst::Call(index) | Inst::TailCall(index) => {
                let call = &function.calls[index as usize];
                let is_tail = matches!(inst, Inst::TailCall(_));
                is_needed |= call.stack_bytes != 0 && (call.callee_pops || is_tail);
                is_needed |= is_tail && call.callee_pops && function.frame.popped_bytes != 0;
                uses_rbp |= call.clobbers_rbp;
            }
            _ => {}
        }
    }
    (!is_needed, !uses_rbp && function.transfers.iter().all(|transfer| transfer.loc != Loc::Reg(Reg::RBP)))
}

pub(super) struct Layout {
    pub has_frame_pointer: bool,
    pub saved: RegSet,
    /// The distance of each frame slot that is used, by value.
    slots: Vec<u32>,
    /// The distances of the last pushed register, the scratch area, the spills and the stack pointer.
    pushed: u32,
    scratch: u32,
    spills: u32,
    size: u32,
}

/// What a frame must hold.
pub(super) struct Needs {
    pub has_frame_pointer: bool,
    pub written: RegSet,
    /// By value.
    pub used_slots: Vec<bool>,
    pub scratch_bytes: u32,
    pub spill_bytes: u64,
}

impl Layout {
    pub fn new(function: &Function, needs: &Needs) -> Result<Self, Diagnostic> {
        let frame = &function.frame;
        let preserved = if frame.preserved.is_empty() || needs.has_frame_pointer {
            frame.preserved
        } else {
            frame.preserved.with(Reg::RBP)
        };
        let saved = needs.written.intersection(preserved);
        let pushed = 8 * (1 + u32::from(needs.has_frame_pointer) + saved.intersection(RegSet::GPRS).len());
        let top = u64::from(pushed.next_multiple_of(16) + 16 * saved.intersection(RegSet::XMMS).len());
        // The slots that are left keep their alignment as they close up.
        let (mut slots, mut previous, mut bottom) = (vec![0; function.values.len()], 0, top);
        for (index, def) in function.values.iter().enumerate() {
            if let Def::Slot(depth) = *def {
                let size = depth - std::mem::replace(&mut previous, depth);
                if needs.used_slots[index] {
                    bottom += u64::from(size);
                    bottom += u64::from(depth).wrapping_sub(bottom) % 16;
                    slots[index] = bottom as u32;
                }
            }
        }
        let scratch = bottom.next_multiple_of(16) + u64::from(needs.scratch_bytes);
        let spills = scratch + needs.spill_bytes.next_multiple_of(16);
        let size = spills + u64::from(sequences::outgoing_bytes(frame));
        let calls = |call: &crate::lir::Call| !matches!(call.callee, Callee::Machine(_));
        let is_empty = size == u64::from(pushed.next_multiple_of(16))
            && !(needs.written.contains(Reg::R11) && function.calls.iter().any(calls));
        if size > i32::MAX as u64 - (1 << 24) {
            return Err(Diagnostic::new("the function's stack frame is larger than 2 GiB"));
        }
        let size = if is_empty && !needs.has_frame_pointer { pushed } else { size as u32 };
        Ok(Self {
            has_frame_pointer: needs.has_frame_pointer,
            saved,
            slots,
            pushed,
            scratch: scratch as u32,
            spills: spills as u32,
            size,
        })
    }

    /// Whether the prologue does nothing.
    pub fn is_empty(&self) -> bool {
        self.size == 8
    }

    fn at(&self, distance: i32) -> Mem {
        if self.has_frame_pointer {
            Mem::at(Reg::RBP, 16 - distance)
        } else {
            Mem::at(Reg::RSP, self.size as i32 - distance)
        }
    }

    /// The distance of a frame slot or of [`Val::INCOMING`].
    pub fn distance_of(&self, val: Val) -> i32 {
        self.slots[val.index()] as i32
    }

    pub fn address_of(&self, val: Val) -> Mem {
        if val == Val::OUTGOING { Mem::at(Reg::RSP, 0) } else { self.at(self.distance_of(val)) }
    }

    pub fn scratch(&self) -> Mem {
        self.at(self.scratch as i32)
    }

    pub fn spill_distance(&self, slot: regalloc2::SpillSlot) -> i32 {
        self.spills as i32 - 8 * slot.index() as i32
    }

    pub fn spill(&self, slot: regalloc2::SpillSlot) -> Mem {
        self.at(self.spill_distance(slot))
    }

    /// The saved registers with their distances: first those that are pushed, in that order.
    fn save_slots(&self) -> impl Iterator<Item = (Reg, u32)> + Clone + use<> {
        let (first, vectors) = (16 + 8 * u32::from(self.has_frame_pointer), self.pushed.next_multiple_of(16) + 16);
        let slots: smallvec::SmallVec<[_; 8]> = self
            .saved
            .intersection(RegSet::GPRS)
            .iter()
            .zip((first..).step_by(8))
            .chain(self.saved.intersection(RegSet::XMMS).iter().zip((vectors..).step_by(16)))
            .collect();
        slots.into_iter()
    }

    fn note_stack(&self, out: &mut Stream, distance: u32) {
        if !self.has_frame_pointer {
            out.cfi(Cfi::Frame(Reg::RSP, distance));
        }
    }

    pub fn prologue(&self, out: &mut Stream, function: &Function) {
        if self.has_frame_pointer {
            out.inst(quad(table::PUSH).reg(Reg::RBP));
            out.cfi(Cfi::Frame(Reg::RSP, 16));
            out.cfi(Cfi::Saved(Reg::RBP, 16));
            out.inst(quad(table::MOV).reg(Reg::RBP).rm(Reg::RSP));
            out.cfi(Cfi::Frame(Reg::RBP, 16));
        }
        for (reg, distance) in self.save_slots().filter(|(reg, _)| reg.is_gpr()) {
            out.inst(quad(table::PUSH).reg(reg));
            self.note_stack(out, distance);
            out.cfi(Cfi::Saved(reg, distance));
        }
        let rest = (self.size - self.pushed) as i32;
        if sequences::needs_probes(&function.frame, rest) && !self.has_frame_pointer {
            // A fault comes only once the scratch register says where the frame will end.
            out.cfi(Cfi::Frame(sequences::SCRATCH, self.size));
        }
        sequences::reserve_stack(out, &function.frame, rest);
        if rest != 0 {
            self.note_stack(out, self.size);
        }
        for (reg, distance) in self.save_slots().filter(|(reg, _)| reg.is_xmm()) {
            out.inst(store_form(crate::lir::Ty::V128).reg(reg).rm(self.at(distance as i32)));
        }
    }

    /// Removes the frame, leaving alone the registers of `transfers`. `between` runs while `rbp` still points to it.
    pub fn epilogue(&self, out: &mut Stream, function: &Function, transfers: Span, between: impl FnOnce(&mut Stream)) {
        let is_passed =
            |reg| function.transfers[transfers.range()].iter().any(|transfer| transfer.loc == Loc::Reg(reg));
        for (reg, distance) in
            self.save_slots().filter(|&(reg, _)| (reg.is_xmm() || self.has_frame_pointer) && !is_passed(reg))
        {
            let ty = if reg.is_gpr() { crate::lir::Ty::I64 } else { crate::lir::Ty::V128 };
            out.inst(load_form(ty).reg(reg).rm(self.at(distance as i32)));
        }
        if self.has_frame_pointer {
            between(out);
            out.inst(quad(table::LEAVE));
            return out.cfi(Cfi::Frame(Reg::RSP, 8));
        }
        let drop_bytes = |bytes: u32| with_immediate(ADD, Size::Q, bytes as i32).rm(Reg::RSP);
        if self.size != self.pushed {
            out.inst(drop_bytes(self.size - self.pushed));
            self.note_stack(out, self.pushed);
        }
        let pushed: smallvec::SmallVec<[_; 8]> = self.save_slots().filter(|(reg, _)| reg.is_gpr()).collect();
        for &(reg, distance) in pushed.iter().rev() {
            out.inst(if is_passed(reg) { drop_bytes(8) } else { quad(table::POP).reg(reg) });
            self.note_stack(out, distance - 8);
        }
    }

    /// Tells the unwinder where the stack pointer is in code that has the frame, or in code that has not.
    pub fn note_stack_pointer(&self, out: &mut Stream, is_framed: bool) {
        out.cfi(match is_framed {
            true if self.has_frame_pointer => Cfi::Frame(Reg::RBP, 16),
            true => Cfi::Frame(Reg::RSP, self.size),
            false => Cfi::Frame(Reg::RSP, 8),
        });
    }

    /// The same for the caller's registers.
    pub fn note_registers(&self, out: &mut Stream, is_framed: bool) {
        for (reg, distance) in
            self.save_slots().filter(|(reg, _)| reg.is_gpr()).chain(self.has_frame_pointer.then_some((Reg::RBP, 16)))
        {
            out.cfi(if is_framed { Cfi::Saved(reg, distance) } else { Cfi::Restored(reg) });
        }
    }
}
