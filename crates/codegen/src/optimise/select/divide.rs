//! Division and wide multiplication. One instruction serves a quotient and its remainder, or both halves of a
//! product; a constant divisor becomes a multiplication, as in Granlund and Montgomery's "Division by Invariant
//! Integers using Multiplication".

use regalloc2::{Operand, VReg};
use x86::{Form, Inst, Reg, Size, table};

use super::integer::scaled;
use super::{Selector, Source, fixed_def, fixed_use};
use crate::lir::{self, IntOp, Ty, Val};
use crate::optimise::machine::{Anchor, Kind, Role};
use crate::sequences::{extend_form, load_integer, quad};

/// How far back to look for the other half of an operation.
const PARTNER_DISTANCE: usize = 24;

/// A multiplier `m` and a shift `s` with `n / divisor == n * m >> (64 + s)` for every `n` below `2^bits`. Only the
/// low 64 bits of `m` are given, with whether it has one more.
fn reciprocal(divisor: u64, bits: u32) -> (u64, u32, bool) {
    let divisor = u128::from(divisor);
    let exact_enough = |shift: u32| {
        let all_ones = u128::MAX >> (64 - shift);
        let excess = divisor - 1 - all_ones % divisor;
        (excess <= all_ones >> bits).then_some((all_ones / divisor + 1, shift))
    };
    let (multiplier, shift) = (0..=64).find_map(exact_enough).expect("the divisor's logarithm is always enough");
    (multiplier as u64, shift, multiplier >> 64 != 0)
}

impl Selector<'_, '_> {
    /// Leaves `dst` to an earlier `other` of the same operands, if there is one.
    fn defer(&mut self, other: IntOp, ty: Ty, dst: Val, a: Val, b: Val) -> bool {
        let is_partner = |&position: &usize| {
            let is_free =
                self.notes[position - self.start].partner == Val::NONE && !self.notes[position - self.start].is_done;
            matches!(self.function.insts[position], lir::Inst::Int { op, ty: own, dst, a: x, b: y }
                if (op, own, x) == (other, ty, a) && self.function.is_same_value(y, b) && is_free && self.uses[dst.index()] != 0)
        };
        let mut earlier = self.position.saturating_sub(PARTNER_DISTANCE).max(self.start)..self.position;
        let found = earlier.rfind(is_partner).filter(|_| self.homes.is_empty() && self.partner().is_none());
        found.inspect(|position| self.notes[position - self.start].partner = dst).is_some()
    }

    fn partner(&self) -> Option<Val> {
        Some(self.notes[self.position - self.start].partner).filter(|&val| val != Val::NONE)
    }

    /// The registers for the current instruction's result and its partner's, the former first if `is_first`.
    fn both_results(&mut self, dst: Val, is_first: bool) -> [Option<VReg>; 2] {
        let (own, other) = (Some(self.result(dst)), self.partner().map(|val| self.result(val)));
        if is_first { [own, other] } else { [other, own] }
    }

    pub(super) fn multiply_wide(&mut self, inst: Inst, [low, high]: [VReg; 2], a: VReg, b: VReg) {
        self.emit(inst, Source::Any(b), &[fixed_use(a, Reg::RAX), fixed_def(low, Reg::RAX), fixed_def(high, Reg::RDX)]);
    }

    fn product(&mut self, ty: Ty, results: [Option<VReg>; 2], a: Val, b: Val) {
        let (results, (a, b)) =
            (results.map(|reg| reg.unwrap_or_else(|| self.fresh_int())), self.commuted(Ty::F80, a, b));
        let (a, b) = (self.reg(a, ty), self.reg(b, ty));
        self.multiply_wide(Inst::new(table::MUL, ty.size()), results, a, b);
    }

    pub(super) fn multiply_high(&mut self, ty: Ty, dst: Val, a: Val, b: Val) {
        if !self.defer(IntOp::Mul, ty, dst, a, b) {
            let results = self.both_results(dst, false);
            self.product(ty, results, a, b);
        }
    }

    /// Whether this multiplication is the low half of a wide one, and so has been dealt with.
    pub(super) fn shares_product(&mut self, ty: Ty, dst: Val, a: Val, b: Val) -> bool {
        if self.partner().is_some() {
            let results = self.both_results(dst, true);
            self.product(ty, results, a, b);
            return true;
        }
        ty == Ty::I64 && self.defer(IntOp::UMulHigh, ty, dst, a, b)
    }

    pub(super) fn divide(&mut self, op: IntOp, ty: Ty, dst: Val, a: Val, b: Val) {
        let (signed, is_quotient) = (matches!(op, IntOp::SDiv | IntOp::SRem), matches!(op, IntOp::UDiv | IntOp::SDiv));
        let other =
            [[IntOp::UDiv, IntOp::URem], [IntOp::SDiv, IntOp::SRem]][usize::from(signed)][usize::from(is_quotient)];
        if self.defer(other, ty, dst, a, b) {
            return;
        }
        let ([quotient, remainder], size) = (self.both_results(dst, is_quotient), ty.size());
        let (quotient, dividend) = (quotient.unwrap_or_else(|| self.fresh_int()), self.reg(a, ty));
        let divisor = self.function.constant(b).map(|bits| ir_core::sign_extend(bits as u64, ty.bits()));
        if let Some(divisor) = divisor.filter(|divisor| !(-1..=1).contains(divisor)) {
            let bits = self.function.significant_bits(a).min(ty.bits());
            match signed && (bits == ty.bits() || divisor < 0) {
                true => self.signed_quotient(ty, quotient, dividend, divisor),
                false => self.unsigned_quotient(ty, quotient, a, divisor as u64 & u64::MAX >> (64 - ty.bits()), bits),
            }
            let Some(remainder) = remainder else { return };
            let multiple = self.fresh_int();
            match i32::try_from(divisor) {
                Ok(factor) => self.multiply_by(size, multiple, quotient, factor),
                Err(_) => {
                    let factor = self.number(divisor);
                    self.update(quad(table::IMUL), multiple, factor, Source::Reg(quotient));
                }
            }
            return self.update(Inst::new(table::SUB, size), remainder, dividend, Source::Reg(multiple));
        }
        let (divisor, remainder) = (self.reg(b, ty), remainder.unwrap_or_else(|| self.fresh_int()));
        let high = if signed { self.fresh_int() } else { self.reg(Val::ZERO, ty) };
        if signed {
            let spread = Inst::new(if ty == Ty::I64 { table::CQTO } else { table::CLTD }, Size::D);
            self.emit(spread, Source::None, &[fixed_use(dividend, Reg::RAX), fixed_def(high, Reg::RDX)]);
        }
        let operands = [
            fixed_use(dividend, Reg::RAX),
            fixed_use(high, Reg::RDX),
            fixed_def(quotient, Reg::RAX),
            fixed_def(remainder, Reg::RDX),
        ];
        self.emit(Inst::new(if signed { table::IDIV } else { table::DIV }, size), Source::Any(divisor), &operands);
    }

    fn number(&mut self, value: i64) -> VReg {
        let (reg, inst) = (self.fresh_int(), load_integer(Reg::RAX, value));
        let role = if inst.form == table::MOV_I { Role::Rm } else { Role::Reg };
        self.push(Kind::Plain(inst, Anchor::None), &[(role, Operand::reg_def(reg))]);
        reg
    }

    /// A new register with what `make` puts in it.
    fn computed(&mut self, make: impl FnOnce(&mut Self, VReg)) -> VReg {
        let reg = self.fresh_int();
        make(self, reg);
        reg
    }

    fn shift_into(&mut self, form: &'static Form, size: Size, dst: VReg, a: VReg, count: u32) {
        if count == 0 { self.copy(dst, a) } else { self.update_rm(Inst::new(form, size).imm(count.into()), dst, a) }
    }

    fn shifted(&mut self, form: &'static Form, size: Size, a: VReg, count: u32) -> VReg {
        if count == 0 { a } else { self.computed(|this, reg| this.shift_into(form, size, reg, a, count)) }
    }

    fn high_product(&mut self, form: &'static Form, a: VReg, multiplier: u64) -> VReg {
        let (multiplier, low) = (self.number(multiplier as i64), self.fresh_int());
        self.computed(|this, high| this.multiply_wide(quad(form), [low, high], multiplier, a))
    }

    fn low_product(&mut self, a: VReg, multiplier: u64) -> VReg {
        self.computed(|this, product| match i32::try_from(multiplier) {
            Ok(factor) => this.multiply_by(Size::Q, product, a, factor),
            Err(_) => {
                let factor = this.number(multiplier as i64);
                this.update(quad(table::IMUL), product, factor, Source::Reg(a));
            }
        })
    }

    /// The dividend `a` is below `2^bits`.
    fn unsigned_quotient(&mut self, ty: Ty, dst: VReg, a: Val, divisor: u64, bits: u32) {
        let (is_clean, mut a) = (self.function.significant_bits(a) <= ty.bits(), self.reg(a, ty));
        if divisor.is_power_of_two() {
            return self.shift_into(table::SHR_I, ty.size(), dst, a, divisor.ilog2());
        } else if !is_clean {
            a = self.computed(|this, reg| this.define(extend_form(false, ty), reg, Source::Any(a)));
        }
        // Where the whole product fits a register, a plain multiplication will do.
        let fitting = |shift: u32| {
            let (multiplier, rest) = ((1 << shift) / divisor + 1, (1 << shift) % divisor);
            (u128::from(divisor - rest) << bits <= 1 << shift && multiplier.ilog2() + bits < 64)
                .then_some((multiplier, shift))
        };
        if let Some((multiplier, shift)) = (bits..64).find_map(fitting) {
            let product = self.low_product(a, multiplier);
            return self.shift_into(table::SHR_I, Size::Q, dst, product, shift);
        }
        let (multiplier, shift, is_wider) = reciprocal(divisor, bits);
        let high = self.high_product(table::MUL, a, multiplier);
        if !is_wider {
            return self.shift_into(table::SHR_I, Size::Q, dst, high, shift);
        }
        // `high + a` may not fit, but half of it does.
        let difference = self.computed(|this, reg| this.update(quad(table::SUB), reg, a, Source::Reg(high)));
        let half = self.shifted(table::SHR_I, Size::Q, difference, 1);
        let mean = self.computed(|this, reg| this.sum(Size::Q, reg, scaled(Some(half), high, 0, 0)));
        self.shift_into(table::SHR_I, Size::Q, dst, mean, shift - 1);
    }

    fn signed_quotient(&mut self, ty: Ty, dst: VReg, a: VReg, divisor: i64) {
        let (size, magnitude) = (ty.size(), divisor.unsigned_abs());
        let result = if divisor < 0 { self.fresh_int() } else { dst };
        if magnitude.is_power_of_two() {
            // A negative dividend is first rounded up.
            let sign = self.shifted(table::SAR_I, size, a, if magnitude == 2 { 0 } else { ty.bits() - 1 });
            let bias = self.shifted(table::SHR_I, size, sign, ty.bits() - magnitude.ilog2());
            let rounded = self.computed(|this, reg| this.sum(size, reg, scaled(Some(bias), a, 0, 0)));
            self.shift_into(table::SAR_I, size, result, rounded, magnitude.ilog2());
        } else {
            let floor = if ty == Ty::I64 {
                let (multiplier, shift, _) = reciprocal(magnitude, 63);
                let mut high = self.high_product(table::IMUL_WIDE, a, multiplier);
                if multiplier >> 63 != 0 {
                    high = self.computed(|this, reg| this.sum(size, reg, scaled(Some(high), a, 0, 0)));
                }
                self.shifted(table::SAR_I, size, high, shift)
            } else {
                let is_exact_enough = |&shift: &u32| (magnitude - (1 << shift) % magnitude) << 31 < 1 << shift;
                let shift = (32..64).find(is_exact_enough).expect("the divisor's logarithm is always enough");
                let wide = self.computed(|this, reg| this.define(extend_form(true, ty), reg, Source::Any(a)));
                let product = self.low_product(wide, (1 << shift) / magnitude + 1);
                self.shifted(table::SAR_I, Size::Q, product, shift)
            };
            let is_negative = self.shifted(table::SHR_I, size, a, ty.bits() - 1);
            self.sum(size, result, scaled(Some(floor), is_negative, 0, 0));
        }
        if divisor < 0 {
            self.update_rm(Inst::new(table::NEG, size), dst, result);
        }
    }
}
