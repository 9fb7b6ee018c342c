//! Integer arithmetic, comparisons and selects. Narrow types are computed in 32 bits wherever the upper bits cannot
//! matter.

use regalloc2::{Operand, RegClass, VReg};
use x86::{Cond, Form, Inst, Mem, Reg, Size, table};

use super::{Place, Selector, Source, fixed_use};
use crate::Features;
use crate::graph::swapped;
use crate::lir::{self, Address, BitOp, CheckedOp, IntOp, Test, Ty, Val};
use crate::optimise::machine::{Anchor, Kind, Role};
use crate::sequences::{
    ADC, ADD, AND, CMP, Forms, IMUL, OR, SBB, SUB, XOR, checked_forms, extend_form, with_immediate,
};

/// An operation's forms, and the one that changes memory.
fn forms_of(op: IntOp) -> Option<(Forms, &'static Form)> {
    Some(match op {
        IntOp::Add => (ADD, table::ADD_MR),
        IntOp::Sub => (SUB, table::SUB_MR),
        IntOp::And => (AND, table::AND_MR),
        IntOp::Or => (OR, table::OR_MR),
        IntOp::Xor => (XOR, table::XOR_MR),
        _ => return None,
    })
}

pub(super) fn scaled(base: Option<VReg>, index: VReg, shift: u8, disp: i32) -> Place {
    Place { mem: Mem::indexed(Reg::NONE, Reg::NONE, shift, disp), anchor: Anchor::None, base, index: Some(index) }
}

impl Selector<'_, '_> {
    pub(super) fn integer(&mut self, op: IntOp, ty: Ty, dst: Val, a: Val, b: Val) {
        let (size, constant) =
            (ty.size().max(Size::D), self.function.constant(b).map(|bits| bits as u64 & u64::MAX >> (64 - ty.bits())));
        let result = self.result(dst);
        match (op, constant) {
            (IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem, _) => self.divide(op, ty, dst, a, b),
            (IntOp::UMulHigh, _) => self.multiply_high(ty, dst, a, b),
            (IntOp::Mul, _) if self.shares_product(ty, dst, a, b) => {}
            (IntOp::Add | IntOp::Sub, None) if ty >= Ty::I32 && self.with_carry(op, ty, result, a, b) => {}
            (IntOp::Add, None) if ty >= Ty::I32 && self.with_carry(op, ty, result, b, a) => {}
            (IntOp::Or, None) if ty >= Ty::I32 && (self.funnel(ty, result, a, b) || self.funnel(ty, result, b, a)) => {}
            (IntOp::Add, _) => self.add(ty, result, a, b),
            (IntOp::Sub, _) if a == Val::ZERO => {
                let b = self.reg(b, ty);
                self.update_rm(Inst::new(table::NEG, size), result, b);
            }
            (IntOp::Xor, _) if self.function.immediate(b, ty) == Some(-1) => {
                let a = self.reg(a, ty);
                self.update_rm(Inst::new(table::NOT, size), result, a);
            }
            (IntOp::And, Some(mask @ (0xff | 0xffff | 0xffff_ffff))) => {
                self.extend(false, Ty::holding(mask.count_ones()), dst, a)
            }
            (IntOp::And, Some(mask @ ..=0xffff_ffff)) => {
                let a = self.reg(a, ty);
                self.update_rm(with_immediate(AND, Size::D, mask as i32), result, a);
            }
            (IntOp::Mul, Some(_)) if let Some(factor) = self.function.immediate(b, ty) => {
                let a = self.reg(a, ty);
                self.multiply_by(size, result, a, factor);
            }
            (IntOp::Mul, _) => self.two_address(IMUL, true, ty, size, result, [a, b]),
            _ if let Some((forms, _)) = forms_of(op) => {
                self.two_address(forms, op != IntOp::Sub, ty, size, result, [a, b])
            }
            _ => self.shift(op, ty, result, a, b),
        }
    }

    /// Adds or subtracts with the carry flag, if `b` is 1 or 0 for an unsigned comparison.
    fn with_carry(&mut self, op: IntOp, ty: Ty, dst: VReg, mut a: Val, b: Val) -> bool {
        let Some(lir::Inst::Compare { test: test @ Test { cond: Cond::B, ty: Ty::I32 | Ty::I64, .. }, .. }) =
            self.foldable(b)
        else {
            return false;
        };
        self.absorb(b);

        let mut other = Val::ZERO;
        if let Some(lir::Inst::Int { op: own_op, ty: own, a: x, b: y, .. }) = self.foldable(a)
            && (own_op, own) == (op, ty)
        {
            self.absorb(a);
            (a, other) = if op == IntOp::Add { self.commuted(ty, x, y) } else { (x, y) };
        }
        let (a, less, forms) = (self.reg(a, ty), self.reg(test.a, test.ty), if op == IntOp::Add { ADC } else { SBB });
        let immediate = self.function.immediate(other, ty);
        let other = if immediate.is_some() { Source::None } else { self.source(other, ty) };
        let more = self.source(test.b, test.ty);
        self.emit(Inst::new(table::CMP, test.ty.size()), more, &[(Role::Reg, Operand::reg_use(less))]);
        match immediate {
            Some(value) => self.update_rm(with_immediate(forms, ty.size(), value), dst, a),
            None => self.update(Inst::new(forms[0], ty.size()), dst, a, other),
        }
        true
    }

    /// Makes one instruction of two shifts that meet, if `upper` and `lower` are those.
    fn funnel(&mut self, ty: Ty, dst: VReg, upper: Val, lower: Val) -> bool {
        let shift = |val, wanted| match self.foldable(val)? {
            lir::Inst::Int { op, ty: own, a, b, .. } if (op, own) == (wanted, ty) => {
                Some((a, self.function.constant(b).filter(|count| (1..64).contains(count))?))
            }
            _ => None,
        };
        let Some(((high, up), (low, down))) = shift(upper, IntOp::Shl).zip(shift(lower, IntOp::LShr)) else {
            return false;
        };
        if up + down != ty.bits().into() {
            return false;
        }
        self.absorb(upper);
        self.absorb(lower);
        let (high, low) = (self.reg(high, ty), self.reg(low, ty));
        self.update_rm(Inst::new(table::SHLD_I, ty.size()).imm(up), dst, high);
        self.add_operand(Role::Reg, Operand::reg_use(low));
        true
    }

    pub(super) fn multiply_by(&mut self, size: Size, dst: VReg, a: VReg, factor: i32) {
        let (odd, shift) = (factor >> (factor.trailing_zeros() & 31), factor.trailing_zeros());
        let shifted =
            |selector: &mut Self, a| selector.update_rm(Inst::new(table::SHL_I, size).imm(shift.into()), dst, a);
        match odd {
            1 if shift != 0 => shifted(self, a),
            3 | 5 | 9 => {
                let times_odd = if shift == 0 { dst } else { self.fresh_int() };
                self.sum(size, times_odd, scaled(Some(a), a, (odd - 1).ilog2() as u8, 0));
                (shift != 0).then(|| shifted(self, times_odd));
            }
            _ => self.define(with_immediate(IMUL, size, factor), dst, Source::Any(a)),
        }
    }

    fn two_address(&mut self, forms: Forms, commutes: bool, ty: Ty, size: Size, dst: VReg, [a, b]: [Val; 2]) {
        if let Some(value) = self.function.immediate(b, ty) {
            let (inst, a) = (with_immediate(forms, size, value), self.reg(a, ty));
            return if forms[0].name() == "imul" {
                self.define(inst, dst, Source::Any(a))
            } else {
                self.update_rm(inst, dst, a)
            };
        }
        // A narrow operand in memory makes the operation narrow.
        let (a, b) = if commutes { self.commuted(ty, a, b) } else { (a, b) };
        let size =
            if self.is_in_memory(b, ty) && (ty != Ty::I8 || forms[0].has_size(Size::B)) { ty.size() } else { size };
        let (a, b) = (self.reg(a, ty), self.source(b, Ty::holding(8 * size.bytes())));
        self.update(Inst::new(forms[0], size), dst, a, b);
    }

    /// `dst` is the address of `place`.
    pub(super) fn sum(&mut self, size: Size, dst: VReg, place: Place) {
        match place {
            Place { anchor: Anchor::None, base: Some(base), index, mem }
                if mem.shift == 0 && (index.is_none() || mem.disp == 0) =>
            {
                self.push(
                    Kind::Add(size, mem.disp),
                    &[(Role::Reg, Operand::reg_def(dst)), (Role::Base, Operand::reg_use(base))],
                );
                index.into_iter().for_each(|index| self.add_operand(Role::Index, Operand::any_use(index)));
            }
            _ => self.define(Inst::new(table::LEA, size), dst, Source::Memory(place)),
        }
    }

    /// `val` as an index and a shift, absorbing that shift if there is one.
    fn scaled_index(&mut self, val: Val, ty: Ty) -> Option<(Val, u8)> {
        let lir::Inst::Int { op: IntOp::Shl, ty: own, a, b, .. } = self.foldable(val)? else { return None };
        let shift = self.function.constant(b).filter(|shift| own >= ty && (1..=3).contains(shift))?;
        self.absorb(val);
        Some((a, shift as u8))
    }

    fn add(&mut self, ty: Ty, dst: VReg, mut a: Val, mut b: Val) {
        let (size, disp) = (ty.size().max(Size::D), self.function.immediate(b, ty));
        if disp.is_some() {
            b = Val::NONE;
            if let Some(lir::Inst::Int { op: IntOp::Add, ty: own, a: x, b: y, .. }) = self.foldable(a)
                && own >= ty
                && [x, y].iter().all(|&val| self.function.type_of(val).is_some() && self.foldable_load(val).is_none())
            {
                self.absorb(a);
                (a, b) = (x, y);
            }
        } else if self.is_in_memory(a, ty) || self.is_in_memory(b, ty) {
            return self.two_address(ADD, true, ty, size, dst, [a, b]);
        }
        let (base, (index, shift)) = match self.scaled_index(b, ty) {
            Some(index) => (a, index),
            None => self.scaled_index(a, ty).map_or((a, (b, 0)), |index| (b, index)),
        };
        let [base, index] = [base, index].map(|val| (val != Val::NONE).then(|| self.reg(val, ty)));
        self.sum(
            size,
            dst,
            Place {
                mem: Mem::indexed(Reg::NONE, Reg::NONE, shift, disp.unwrap_or(0)),
                anchor: Anchor::None,
                base,
                index,
            },
        );
    }

    fn shift(&mut self, op: IntOp, ty: Ty, dst: VReg, a: Val, mut count: Val) {
        let (by_constant, by_register, by_any) = match op {
            IntOp::Shl => (table::SHL_I, table::SHL_CL, Some(table::SHLX)),
            IntOp::LShr => (table::SHR_I, table::SHR_CL, Some(table::SHRX)),
            IntOp::AShr => (table::SAR_I, table::SAR_CL, Some(table::SARX)),
            IntOp::RotateLeft => (table::ROL_I, table::ROL_CL, None),
            _ => (table::ROR_I, table::ROR_CL, None),
        };
        let size = if op == IntOp::Shl { ty.size().max(Size::D) } else { ty.size() };
        let (keeps_a, value) = (!self.dies(a), self.reg(a, ty));
        match self.function.constant(count).map(|count| count & if ty == Ty::I64 { 63 } else { 31 }) {
            Some(1) if op == IntOp::Shl => return self.sum(size, dst, scaled(Some(value), value, 0, 0)),
            Some(count @ (2 | 3)) if op == IntOp::Shl && keeps_a => {
                return self.sum(size, dst, scaled(None, value, count as u8, 0));
            }
            Some(count) => return self.update_rm(Inst::new(by_constant, size).imm(count), dst, value),
            None => {}
        }
        // The instruction masks its count anyway.
        if let Some(lir::Inst::Int { op: IntOp::And, a: unmasked, b, .. }) = self.foldable(count)
            && self.function.constant(b).is_some_and(|mask| mask.trailing_ones() >= ty.bits().max(32).ilog2())
        {
            self.absorb(count);
            count = unmasked;
        }
        let count = self.reg(count, Ty::I8);
        match by_any.filter(|_| size >= Size::D && self.features.contains(Features::BMI2)) {
            Some(form) => self.emit(
                Inst::new(form, size),
                Source::Any(value),
                &[(Role::Reg, Operand::reg_def(dst)), (Role::Vvvv, Operand::reg_use(count))],
            ),
            None => {
                let operands = [
                    (Role::Implicit, Operand::reg_use(value)),
                    (Role::Rm, Operand::reg_reuse_def(dst, 0)),
                    fixed_use(count, Reg::RCX),
                ];
                self.emit(Inst::new(by_register, size), Source::None, &operands);
            }
        }
    }

    /// Makes one instruction of a load, an operation and a store to the same address, if that is what this is.
    pub(super) fn modify_in_place(&mut self, ty: Ty, value: Val, address: Address) -> bool {
        let Some(lir::Inst::Int { op, ty: own, a, b, .. }) = self.foldable(value).filter(|_| ty.is_int()) else {
            return false;
        };
        let is_old = |val| {
            self.foldable_load(val)
                .is_some_and(|(loaded, from)| loaded == ty && self.function.is_same_address(from, address))
        };
        let (old, operand) = if op != IntOp::Sub && is_old(b) { (b, a) } else { (a, b) };
        let Some((forms, from_register)) = forms_of(op).filter(|_| own >= ty && is_old(old)) else { return false };
        self.absorb(value);
        self.absorb(old);
        let immediate = self.function.immediate(operand, ty);
        let operand = immediate.is_none().then(|| (Role::Reg, Operand::reg_use(self.reg(operand, ty))));
        let inst =
            immediate.map_or(Inst::new(from_register, ty.size()), |value| with_immediate(forms, ty.size(), value));
        let place = self.place(address);
        self.emit(inst, Source::Memory(place), operand.as_slice());
        true
    }

    /// Gives the condition under which it overflowed.
    pub(super) fn checked(&mut self, op: CheckedOp, ty: Ty, dst: Val, a: Val, b: Val) -> Cond {
        let (forms, cond) = checked_forms(op);
        let (result, is_flag_used) = (self.result(dst), self.uses[dst.next().index()] != 0);
        let zero = is_flag_used.then(|| self.reg(Val::ZERO, Ty::I32));
        if op == CheckedOp::UMul {
            let (a, b, high) = (self.reg(a, ty), self.reg(b, ty), self.fresh_int());
            self.multiply_wide(Inst::new(table::MUL, ty.size()), [result, high], a, b);
        } else {
            self.two_address(forms, !matches!(op, CheckedOp::SSub | CheckedOp::USub), ty, ty.size(), result, [a, b]);
        }
        zero.into_iter().for_each(|zero| self.set_flag(cond, dst.next(), zero));
        cond
    }

    /// If `test` is of an overflow just before it, does that operation here, and gives the condition.
    pub(super) fn overflow_test(&mut self, test: Test) -> Option<Cond> {
        let Some(lir::Inst::Checked { op, ty, dst, a, b }) = self.foldable(test.a) else { return None };
        let between = &self.function.insts[self.function.position_of(dst)? + 1..self.position];
        let is_plain = test.a == dst.next() && test.b == Val::ZERO && matches!(test.cond, Cond::E | Cond::Ne);
        (is_plain
            && self.homes.is_empty()
            && between.iter().all(|inst| matches!(inst, lir::Inst::Location(_) | lir::Inst::DebugValue { .. })))
        .then_some(())?;
        self.absorb(test.a);
        let cond = self.checked(op, ty, dst, a, b);
        Some(if test.cond == Cond::E { cond.inverse() } else { cond })
    }

    pub(super) fn bits(&mut self, op: BitOp, ty: Ty, dst: Val, a: Val) {
        let (dst, a, size, width) = (self.result(dst), self.reg(a, ty), ty.size(), ty.bits() as i32);
        match op {
            BitOp::ByteSwap => self.update(Inst::new(table::BSWAP, size), dst, a, Source::None),
            BitOp::LeadingZeros if self.features.contains(Features::LZCNT) => {
                self.define(Inst::new(table::LZCNT, size), dst, Source::Reg(a))
            }
            BitOp::TrailingZeros if self.features.contains(Features::BMI) => {
                self.define(Inst::new(table::TZCNT, size), dst, Source::Reg(a))
            }
            // An older processor runs this as `bsf`. Given zero, that and `bsr` leave their result as it was.
            BitOp::TrailingZeros => {
                let if_zero = self.reg(Val::small(width), ty);
                self.update(Inst::new(table::TZCNT, size), dst, if_zero, Source::Reg(a));
            }
            BitOp::LeadingZeros => {
                let (if_zero, highest) = (self.reg(Val::small(2 * width - 1), ty), self.fresh_int());
                self.update(Inst::new(table::BSR, size), highest, if_zero, Source::Reg(a));
                self.update_rm(with_immediate(XOR, Size::D, width - 1), dst, highest);
            }
        }
    }

    pub(super) fn extend(&mut self, signed: bool, from: Ty, dst: Val, a: Val) {
        let (dst, a) = (self.result(dst), self.source(a, from));
        self.define(extend_form(signed, from), dst, a);
    }

    fn set_flag(&mut self, cond: Cond, dst: Val, zero: VReg) {
        let dst = self.result(dst);
        self.update_rm(Inst::new(table::SET, Size::D).cond(cond), dst, zero);
    }

    pub(super) fn compare(&mut self, test: Test, dst: Val) {
        let zero = self.reg(Val::ZERO, Ty::I32);
        let cond = self.test(test);
        self.set_flag(cond, dst, zero);
    }

    /// The type at which to compare `val` with `constant`: a narrower one if it is loaded as that.
    fn narrowed(&self, val: Val, ty: Ty, constant: Val) -> Option<Ty> {
        let (own, _) = self.foldable_load(val).filter(|&(own, _)| own < ty)?;
        (0..1 << own.bits()).contains(&self.function.constant(constant)?).then_some(own)
    }

    /// Sets the flags, and gives the condition under which `test` holds.
    pub(super) fn test(&mut self, test: Test) -> Cond {
        let Test { cond, ty, a, b } = test;
        if !ty.is_int() {
            self.compare_floats(ty, a, b);
            return cond;
        }
        let is_equality = matches!(cond, Cond::E | Cond::Ne);
        if let Some(lir::Inst::Int { op: IntOp::And, ty: own, a: x, b: y, .. }) = self.foldable(a)
            && b == Val::ZERO
            && is_equality
        {
            self.absorb(a);
            self.test_bits(own.min(ty), x, y);
            return cond;
        }
        let ty = self
            .narrowed(a, ty, b)
            .filter(|_| is_equality || matches!(cond, Cond::A | Cond::Ae | Cond::B | Cond::Be))
            .unwrap_or(ty);
        match (self.function.immediate(b, ty), swapped(cond)) {
            (Some(0), _) if !self.is_in_memory(a, ty) => {
                let a = self.reg(a, ty);
                self.emit(Inst::new(table::TEST, ty.size()), Source::Reg(a), &[(Role::Reg, Operand::reg_use(a))]);
            }
            (Some(value), _) => {
                let a = self.source(a, ty);
                self.emit(with_immediate(CMP, ty.size(), value), a, &[]);
            }
            (None, Some(cond)) if self.is_in_memory(a, ty) && !self.is_in_memory(b, ty) => {
                return self.test(Test { cond, ty, a: b, b: a });
            }
            (None, _) => {
                let (a, b) = (self.reg(a, ty), self.source(b, ty));
                self.emit(Inst::new(table::CMP, ty.size()), b, &[(Role::Reg, Operand::reg_use(a))]);
            }
        }
        cond
    }

    fn test_bits(&mut self, ty: Ty, a: Val, b: Val) {
        let ty = match self.function.constant(b) {
            Some(0..=0xff) => Ty::I8,
            Some(0..=0xffff_ffff) => self.narrowed(a, ty, b).unwrap_or(ty).min(Ty::I32),
            _ => ty,
        };
        if let Some(mask) = self.function.immediate(b, ty) {
            let a = self.source(a, ty);
            return self.emit(Inst::new(table::TEST_I, ty.size()).imm(mask.into()), a, &[]);
        }
        let (a, b) = self.commuted(ty, a, b);
        let (a, b) = (self.reg(a, ty), self.source(b, ty));
        self.emit(Inst::new(table::TEST, ty.size()), b, &[(Role::Reg, Operand::reg_use(a))]);
    }

    pub(super) fn select(&mut self, test: Test, ty: Ty, dst: Val, a: Val, b: Val) {
        if self.extreme(test, ty, dst, a, b) {
            return;
        }
        let is_inverted = self.commuted(Ty::F80, b, a).0 != b;
        let (kept, other) = if is_inverted { (a, b) } else { (b, a) };
        let (dst, kept, other) = (self.result(dst), self.reg(kept, ty), self.reg(other, ty));
        let cond = self.test(test);
        let cond = if is_inverted { cond.inverse() } else { cond };
        if dst.class() == RegClass::Int {
            self.update(Inst::new(table::CMOV, ty.size().max(Size::D)).cond(cond), dst, kept, Source::Any(other));
        } else {
            let operands = [
                (Role::Implicit, Operand::reg_use(kept)),
                (Role::Reg, Operand::reg_reuse_def(dst, 0)),
                (Role::Rm, Operand::any_use(other)),
            ];
            self.push(Kind::MoveIf(cond), &operands);
        }
    }
}
