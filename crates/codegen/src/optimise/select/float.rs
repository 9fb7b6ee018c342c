//! Floating point and vectors. An 80-bit value waits in a vector register, and reaches the x87 stack through the
//! scratch area; that stack is empty between sequences.

use regalloc2::{Operand, RegClass, VReg};
use smallvec::SmallVec;
use x86::{Cond, Inst, Reg, Size, Slot, Vex, table};

use super::{Place, Selector, Source};
use crate::Features;
use crate::lir::{FloatOp, Test, Ty, Val};
use crate::optimise::machine::{Anchor, Role};
use crate::sequences::{
    ST0, ST1, TOWARDS_ZERO, convert_form, float_form, load_form, plain, pop_x87_form, push_x87_form, reinterpret_form,
    slot_type, store_form,
};

/// The type as which a `ty` moves between a register and the scratch area.
fn carrier(ty: Ty) -> Ty {
    ty.min(Ty::V128)
}

fn commutes(form: &x86::Form) -> bool {
    let families = ["padd", "pmul", "pcmpeq", "pmin", "pmax", "pavg", "addp", "mulp", "andp", "orp", "xorp"];
    matches!(form.name(), "pand" | "por" | "pxor") || families.iter().any(|family| form.name().starts_with(family))
}

impl Selector<'_, '_> {
    /// Pushes a float or a signed integer onto the x87 stack.
    pub(super) fn push_x87(&mut self, val: Val, ty: Ty) {
        let memory = match (self.function.wide_constant(val), self.foldable_load(val)) {
            (Some(bits), _) => Source::Memory(Place::at(Anchor::Label(self.pool.constant(self.out, bits)), 0)),
            (_, Some((own, _))) if own == ty => self.source(val, ty),
            _ => {
                let (reg, slot) = (self.reg(val, ty), self.scratch(0));
                self.emit(store_form(carrier(ty)), slot, &[(Role::Reg, Operand::reg_use(reg))]);
                slot
            }
        };
        self.emit(push_x87_form(ty), memory, &[]);
    }

    pub(super) fn pop_x87(&mut self, dst: VReg, ty: Ty) {
        let slot = self.scratch(0);
        self.emit(pop_x87_form(ty), slot, &[]);
        self.define(load_form(carrier(ty)), dst, slot);
    }

    pub(super) fn compare_floats(&mut self, ty: Ty, a: Val, b: Val) {
        if ty == Ty::F80 {
            self.push_x87(b, ty);
            self.push_x87(a, ty);
            self.emit(plain(table::FUCOMIP).rm(ST1), Source::None, &[]);
            self.emit(plain(table::FSTP).rm(ST0), Source::None, &[]);
        } else {
            let (a, b) = (self.reg(a, ty), self.source(b, ty));
            self.emit(
                plain(if ty == Ty::F32 { table::UCOMISS } else { table::UCOMISD }),
                b,
                &[(Role::Reg, Operand::reg_use(a))],
            );
        }
    }

    /// `dst = inst(a, b)`, with three operands where there is AVX.
    fn combine(&mut self, inst: Inst, dst: VReg, a: VReg, b: Source) {
        if self.features.contains(Features::AVX) {
            self.emit(
                inst.vex(Vex::X, Reg::RAX),
                b,
                &[(Role::Reg, Operand::reg_def(dst)), (Role::Vvvv, Operand::reg_use(a))],
            );
        } else {
            self.update(inst, dst, a, b);
        }
    }

    /// Selects `minss` and its kin, if that is what this select is.
    pub(super) fn extreme(&mut self, test: Test, ty: Ty, dst: Val, a: Val, b: Val) -> bool {
        let (a, b) = if test.cond == Cond::Be { (b, a) } else { (a, b) };
        let are = |x, y| self.function.is_same_value(test.a, x) && self.function.is_same_value(test.b, y);
        let forms = match () {
            () if test.ty != ty || !matches!(ty, Ty::F32 | Ty::F64) || !matches!(test.cond, Cond::A | Cond::Be) => {
                return false;
            }
            () if are(a, b) => [table::MAXSS, table::MAXSD],
            () if are(b, a) => [table::MINSS, table::MINSD],
            () => return false,
        };
        let (dst, a, b) = (self.result(dst), self.reg(a, ty), self.source(b, ty));
        self.combine(plain(forms[usize::from(ty == Ty::F64)]), dst, a, b);
        true
    }

    pub(super) fn float(&mut self, op: FloatOp, ty: Ty, dst: Val, a: Val, b: Val) {
        let (dst, inst) = (self.result(dst), float_form(op, ty));
        if ty == Ty::F80 {
            [a, b].into_iter().filter(|&val| val != Val::NONE).for_each(|val| self.push_x87(val, ty));
            self.emit(if b == Val::NONE { inst } else { inst.rm(ST1) }, Source::None, &[]);
            return self.pop_x87(dst, ty);
        }
        let (a, b) = if matches!(op, FloatOp::Add | FloatOp::Mul) { self.commuted(ty, a, b) } else { (a, b) };
        let a = self.reg(a, ty);
        let b = if b == Val::NONE { Source::Reg(a) } else { self.source(b, ty) };
        self.combine(inst, dst, a, b);
    }

    pub(super) fn convert(&mut self, from: Ty, to: Ty, dst: Val, a: Val) {
        let dst = self.result(dst);
        if from == Ty::F80 || to == Ty::F80 {
            self.push_x87(a, from);
            return if to.is_int() { self.truncate_x87(dst) } else { self.pop_x87(dst, to) };
        }
        let a = self.source(a, from);
        if to.is_int() {
            return self.define(convert_form(from, to), dst, a);
        }
        // The conversion merges into the old contents, and so would wait for them.
        let zero = self.reg(Val::ZERO, to);
        self.update(convert_form(from, to), dst, zero, a);
    }

    /// Pops the x87 stack into an integer, rounding towards zero.
    fn truncate_x87(&mut self, dst: VReg) {
        let (result, old) = (self.scratch(0), Source::Memory(Place::at(Anchor::Scratch, 8)));
        let new = Source::Memory(Place::at(Anchor::Scratch, 10));
        [old, new].into_iter().for_each(|control| self.emit(plain(table::FNSTCW), control, &[]));
        self.emit(Inst::new(table::OR_I, Size::W).imm(TOWARDS_ZERO), new, &[]);
        self.emit(plain(table::FLDCW), new, &[]);
        self.emit(plain(table::FISTPLL), result, &[]);
        self.emit(plain(table::FLDCW), old, &[]);
        self.define(load_form(Ty::I64), dst, result);
    }

    pub(super) fn reinterpret(&mut self, to: Ty, dst: Val, a: Val) {
        let (from, inst) = reinterpret_form(to);
        let dst = self.result(dst);
        if self.foldable_load(a).is_some_and(|(own, _)| own == from) {
            let memory = self.source(a, from);
            return self.define(load_form(to), dst, memory);
        }
        let a = self.reg(a, from);
        if to.is_int() {
            self.emit(inst, Source::None, &[(Role::Rm, Operand::reg_def(dst)), (Role::Reg, Operand::reg_use(a))]);
        } else {
            self.define(inst, dst, Source::Reg(a));
        }
    }

    /// The halves of `val`, if it is two constants side by side.
    pub(super) fn constant_pair(&self, val: Val) -> Option<[u128; 2]> {
        let crate::lir::Inst::Machine { form, a, b, .. } = *self.function.definition(val)? else { return None };
        Some([self.function.wide_constant(a)?, self.function.wide_constant(b)?]).filter(|_| form == table::VINSERTI128)
    }

    /// Any form whose operands are registers: the first is the result, and the rest take the last of `inputs` that
    /// are present. If one input is left over, it is the result's old value.
    pub(super) fn machine(&mut self, mut inst: Inst, dst: Val, mut inputs: [Val; 3]) {
        let form = inst.form;

        if let Some(halves) = self.constant_pair(dst) {
            let (dst, label) = (self.result(dst), self.pool.pair(self.out, halves));
            return self.define(load_form(Ty::V256), dst, Source::Memory(Place::at(Anchor::Label(label), 0)));
        } else if self.function.type_of(dst) == Some(Ty::V256) || form == table::VEXTRACTI128 {
            inst.vex = Vex::Y;
        } else if self.features.contains(Features::AVX)
            && form.has_variant(Vex::X)
            && form.slots(Vex::X).any(|slot| slot == Slot::Xv)
        {
            inst.vex = Vex::X;
        }
        if inputs[0] == Val::NONE && commutes(form) {
            (inputs[1], inputs[2]) = match self.constant_pair(inputs[1]).or(self.constant_pair(inputs[2])) {
                Some(_) if self.constant_pair(inputs[1]).is_some() => (inputs[2], inputs[1]),
                Some(_) => (inputs[1], inputs[2]),
                None => self.commuted(
                    if self.function.has_wide_vectors { Ty::V128 } else { Ty::V256 },
                    inputs[1],
                    inputs[2],
                ),
            };
        }
        let role = |slot| match slot {
            Slot::R | Slot::Rd | Slot::X | Slot::XHalf => Role::Reg,
            Slot::V | Slot::Xv if inst.vex != Vex::None => Role::Vvvv,
            _ => Role::Rm,
        };

        let mut slots = form.slots(inst.vex).filter(|&slot| slot != Slot::I8);
        let result_slot = slots.next().expect("a pure instruction has a result");
        let (mut inputs, dst) = (inputs.into_iter().filter(|&input| input != Val::NONE), self.result(dst));
        let (mut operands, mut source) = (SmallVec::<[_; 4]>::new(), Source::None);
        for (slot, input) in slots.rev().zip(inputs.by_ref().rev()) {
            if slot == Slot::Xm && !form.has_variant(Vex::X) && inst.vex == Vex::None {
                source = Source::Any(self.reg(input, Ty::V128));
            } else if matches!(slot, Slot::Xm | Slot::XmHalf) {
                source = self.source(input, if slot == Slot::Xm && inst.vex == Vex::Y { Ty::V256 } else { Ty::V128 });
            } else {
                operands.push((role(slot), Operand::reg_use(self.reg(input, slot_type(slot)))));
            }
        }
        debug_assert_eq!(dst.class() == RegClass::Int, slot_type(result_slot).is_int());
        let old = inputs.next().map(|old| (Role::Implicit, Operand::reg_use(self.reg(old, slot_type(result_slot)))));
        let result = if old.is_some() { Operand::reg_reuse_def(dst, operands.len()) } else { Operand::reg_def(dst) };
        operands.extend(old.into_iter().chain([(role(result_slot), result)]));
        self.emit(inst, source, &operands);
    }
}
