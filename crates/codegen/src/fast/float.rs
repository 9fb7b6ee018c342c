//! Floating point and vectors. An 80-bit value is never kept in a register: the x87 stack is empty between
//! instructions.

use x86::{Cond, Inst, Mem, Rm, Size, Slot, Vex, table};

use super::Emitter;
use super::registers::Home;
use crate::lir::{FloatOp, Ty, Val};
use crate::sequences::{
    SCRATCH, ST0, ST1, TOWARDS_ZERO, convert_form, float_form, plain, pop_x87_form, push_x87_form, reinterpret_form,
    slot_type, store_form,
};

impl Emitter<'_, '_> {
    /// Pushes a float or a signed integer onto the x87 stack.
    pub(super) fn push_x87(&mut self, val: Val, ty: Ty) {
        let inst = push_x87_form(ty);
        if let Some(bits) = self.function.wide_constant(val) {
            let label = self.pool.constant(self.out, bits);
            return self.out.inst_at_label(inst, label);
        }
        let mut home = self.state(val).home;
        if home == Home(0) {
            home = self.temporary(ty);
            let reg = self.use_reg(val, ty);
            self.out.inst(store_form(ty).reg(reg).rm(self.home_memory(home)));
        }
        self.out.inst(inst.rm(self.home_memory(home)));
    }

    /// The memory in which the result `dst` is to be left.
    pub(super) fn result_memory(&mut self, dst: Val, ty: Ty) -> Mem {
        if self.state(dst).home == Home(0) {
            self.values[dst.index()].home = self.temporary(ty);
        }
        self.home_memory(self.state(dst).home)
    }

    /// Pops the x87 stack into the float `dst`.
    pub(super) fn pop_x87(&mut self, dst: Val, ty: Ty) {
        let memory = self.result_memory(dst, ty);
        self.out.inst(pop_x87_form(ty).rm(memory));
    }

    pub(super) fn select_x87(&mut self, cond: Cond, dst: Val, a: Val, b: Val) {
        let done = self.out.new_label();
        self.push_x87(b, Ty::F80);
        self.out.jump(Some(cond.inverse()), done);
        self.out.inst(plain(table::FSTP).rm(ST0));
        self.push_x87(a, Ty::F80);
        self.out.bind(done);
        self.pop_x87(dst, Ty::F80);
    }

    pub(super) fn compare_floats(&mut self, ty: Ty, a: Val, b: Val) {
        if ty == Ty::F80 {
            self.push_x87(b, ty);
            self.push_x87(a, ty);
            self.out.inst(plain(table::FUCOMIP).rm(ST1));
            self.out.inst(plain(table::FSTP).rm(ST0));
        } else {
            let (a, b) = (self.use_reg(a, ty), self.use_rm(b, ty));
            self.out.inst(plain(if ty == Ty::F32 { table::UCOMISS } else { table::UCOMISD }).reg(a).rm(b));
        }
    }

    pub(super) fn float(&mut self, op: FloatOp, ty: Ty, dst: Val, a: Val, b: Val) {
        if ty == Ty::F80 {
            self.push_x87(a, ty);
            if b == Val::NONE {
                self.out.inst(float_form(op, ty));
            } else {
                self.push_x87(b, ty);
                self.out.inst(float_form(op, ty).rm(ST1));
            }
            return self.pop_x87(dst, ty);
        }
        let b = (b != Val::NONE).then(|| self.use_rm(b, ty));
        let reg = self.take(a, ty);
        self.out.inst(float_form(op, ty).reg(reg).rm(b.unwrap_or(Rm::Reg(reg))));
        self.define(dst, reg);
    }

    pub(super) fn convert(&mut self, from: Ty, to: Ty, dst: Val, a: Val) {
        if from == Ty::F80 || to == Ty::F80 {
            self.push_x87(a, from);
            return if to.is_int() { self.truncate_x87(dst) } else { self.pop_x87(dst, to) };
        }
        let (source, reg) = (self.use_rm(a, from), self.allocate(to));
        if !to.is_int() {
            // The conversion merges into the old contents, and so would wait for them.
            self.out.inst(plain(table::XORPS).reg(reg).rm(reg));
        }
        self.out.inst(convert_form(from, to).reg(reg).rm(source));
        self.define(dst, reg);
    }

    /// Pops the x87 stack into an integer, rounding towards zero.
    fn truncate_x87(&mut self, dst: Val) {
        let control = self.temporary(Ty::I64);
        let (old, result) = (self.home_memory(control), self.result_memory(dst, Ty::I64));
        self.out.inst(plain(table::FNSTCW).rm(old));
        self.out.inst(plain(table::MOVZW).reg(SCRATCH).rm(old));
        self.out.inst(plain(table::OR_I).rm(SCRATCH).imm(TOWARDS_ZERO));
        self.out.inst(Inst::new(table::MOV_MR, Size::W).reg(SCRATCH).rm(old.offset(2)));
        self.out.inst(plain(table::FLDCW).rm(old.offset(2)));
        self.out.inst(plain(table::FISTPLL).rm(result));
        self.out.inst(plain(table::FLDCW).rm(old));
    }

    pub(super) fn reinterpret(&mut self, to: Ty, dst: Val, a: Val) {
        let (from, inst) = reinterpret_form(to);
        let (source, reg) = (self.use_reg(a, from), self.allocate(to));
        self.out.inst(if to.is_int() { inst.reg(source).rm(reg) } else { inst.reg(reg).rm(source) });
        self.define(dst, reg);
    }

    /// Emits any form whose operands are registers: the first is the result, and the rest take the last of `inputs`
    /// that are present. If one input is left over, it is the result's old value.
    pub(super) fn machine(&mut self, mut inst: Inst, dst: Val, inputs: [Val; 3]) {
        let vex = inst.vex;
        let mut slots = inst.form.slots(vex).filter(|&slot| slot != Slot::I8);
        let result_slot = slots.next().expect("a pure instruction has a result");
        let mut inputs = inputs.into_iter().filter(|&input| input != Val::NONE);
        let mut fill = |slot, reg| match slot {
            Slot::R | Slot::Rd | Slot::X | Slot::XHalf => inst.reg = reg,
            Slot::V | Slot::Xv if vex != Vex::None => inst.vvvv = reg,
            _ => inst.rm = Rm::Reg(reg),
        };
        for (slot, input) in slots.rev().zip(inputs.by_ref().rev()) {
            fill(slot, self.use_reg(input, slot_type(slot)));
        }
        let reg = match inputs.next() {
            Some(old) => self.take(old, slot_type(result_slot)),
            None => self.allocate(slot_type(result_slot)),
        };
        fill(result_slot, reg);
        self.out.inst(inst);
        self.define(dst, reg);
    }
}
