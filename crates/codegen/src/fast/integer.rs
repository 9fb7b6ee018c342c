//! Integer arithmetic, comparisons and selects. Narrow types are computed in 32 bits wherever the upper bits cannot
//! matter.

use x86::{Cond, Form, Inst, Reg, RegSet, Rm, Size, table};

use super::Emitter;
use crate::lir::{BitOp, CheckedOp, IntOp, Test, Ty, Val};
use crate::sequences::{
    ADD, AND, CMP, Forms, IMUL, OR, SCRATCH, SUB, XOR, checked_forms, extend_form, load_integer, with_immediate,
};

const RAX_AND_RDX: RegSet = RegSet::of(&[Reg::RAX, Reg::RDX]);

impl Emitter<'_, '_> {
    #[inline]
    pub(super) fn integer(&mut self, op: IntOp, ty: Ty, dst: Val, a: Val, b: Val) {
        let forms = match op {
            IntOp::Add => ADD,
            IntOp::Sub => SUB,
            IntOp::And => AND,
            IntOp::Or => OR,
            IntOp::Xor => XOR,
            IntOp::Mul => IMUL,
            IntOp::Shl => return self.shift([table::SHL_I, table::SHL_CL], ty, dst, a, b),
            IntOp::LShr => return self.shift([table::SHR_I, table::SHR_CL], ty, dst, a, b),
            IntOp::AShr => return self.shift([table::SAR_I, table::SAR_CL], ty, dst, a, b),
            IntOp::RotateLeft => return self.shift([table::ROL_I, table::ROL_CL], ty, dst, a, b),
            IntOp::RotateRight => return self.shift([table::ROR_I, table::ROR_CL], ty, dst, a, b),
            IntOp::UDiv => return self.accumulate(table::DIV, ty, (dst, Reg::RAX), a, b),
            IntOp::URem => return self.accumulate(table::DIV, ty, (dst, Reg::RDX), a, b),
            IntOp::SDiv => return self.accumulate(table::IDIV, ty, (dst, Reg::RAX), a, b),
            IntOp::SRem => return self.accumulate(table::IDIV, ty, (dst, Reg::RDX), a, b),
            IntOp::UMulHigh => return self.accumulate(table::MUL, ty, (dst, Reg::RDX), a, b),
        };
        let reg = self.two_address(forms, ty, ty.size().max(Size::D), a, b);
        self.define(dst, reg);
    }

    #[inline]
    fn two_address(&mut self, forms: Forms, ty: Ty, size: Size, a: Val, b: Val) -> Reg {
        if let Some(value) = self.function.immediate(b, ty) {
            let reg = self.take(a, ty);
            let inst = with_immediate(forms, size, value).rm(reg);
            self.out.inst(inst.reg(reg));
            return reg;
        }
        // A narrow value's home is narrow too, and reading more of it would stall on the store.
        let b = if ty < Ty::I32 { self.use_reg(b, ty).into() } else { self.use_rm(b, ty) };
        let reg = self.take(a, ty);
        self.out.inst(Inst::new(forms[0], size).reg(reg).rm(b));
        reg
    }

    fn shift(&mut self, [by_constant, by_register]: [&'static Form; 2], ty: Ty, dst: Val, a: Val, count: Val) {
        let inst = if let Some(count) = self.function.constant(count) {
            Inst::new(by_constant, ty.size()).imm(count & 63)
        } else {
            if self.cached(count) == Some(Reg::RCX) && a != count {
                self.use_reg(count, Ty::I8);
            } else {
                self.reserve(RegSet::of(&[Reg::RCX]));
                self.use_in(Reg::RCX, count, Ty::I8);
            }
            Inst::new(by_register, ty.size())
        };
        let reg = self.take(a, ty);
        self.out.inst(inst.rm(reg));
        self.define(dst, reg);
    }

    /// A multiplication or division in `rdx:rax`, of at least 16 bits.
    fn accumulate(&mut self, form: &'static Form, ty: Ty, (dst, result): (Val, Reg), a: Val, b: Val) {
        self.reserve(RAX_AND_RDX);
        self.use_in(Reg::RAX, a, ty);
        let b = self.use_rm(b, ty);
        if form == table::DIV {
            self.out.inst(Inst::new(table::XOR, Size::D).reg(Reg::RDX).rm(Reg::RDX));
        } else if form == table::IDIV {
            self.out.inst(Inst::new([table::CBTW, table::CWTD, table::CLTD, table::CQTO][ty as usize], Size::D));
        }
        self.out.inst(Inst::new(form, ty.size()).rm(b));
        self.define(dst, result);
    }

    pub(super) fn checked(&mut self, op: CheckedOp, ty: Ty, dst: Val, a: Val, b: Val) {
        let (forms, cond) = checked_forms(op);
        if op == CheckedOp::UMul {
            self.accumulate(table::MUL, ty, (dst, Reg::RAX), a, b);
        } else {
            let reg = self.two_address(forms, ty, ty.size(), a, b);
            self.define(dst, reg);
        }
        if self.state(dst.next()).last_use != 0 {
            self.define_flag(dst.next(), cond);
        }
    }

    pub(super) fn bits(&mut self, op: BitOp, ty: Ty, dst: Val, a: Val) {
        let (reg, size, width) = (self.take(a, ty), ty.size(), i64::from(ty.bits()));
        let (scan, if_zero) = match op {
            BitOp::ByteSwap => {
                self.out.inst(Inst::new(table::BSWAP, size).reg(reg));
                return self.define(dst, reg);
            }
            BitOp::LeadingZeros => (table::BSR, 2 * width - 1),
            BitOp::TrailingZeros => (table::BSF, width),
        };
        self.out.inst(load_integer(SCRATCH, if_zero));
        self.out.inst(Inst::new(scan, size).reg(reg).rm(reg));
        self.out.inst(Inst::new(table::CMOV, size).cond(Cond::E).reg(reg).rm(SCRATCH));
        if op == BitOp::LeadingZeros {
            self.out.inst(Inst::new(table::XOR_S8, Size::D).rm(reg).imm(width - 1));
        }
        self.define(dst, reg);
    }

    pub(super) fn extend(&mut self, signed: bool, from: Ty, dst: Val, a: Val) {
        let source = self.use_rm(a, from);
        self.release_operands();
        let reg = self.allocate(Ty::I64);
        self.out.inst(extend_form(signed, from).reg(reg).rm(source));
        self.define(dst, reg);
    }

    /// Sets the flags, and gives the condition under which `test` holds.
    #[inline]
    pub(super) fn test(&mut self, test: Test) -> Cond {
        let Test { cond, ty, a, b } = test;
        if !ty.is_int() {
            self.compare_floats(ty, a, b);
        } else if let Some(value) = self.function.immediate(b, ty) {
            match self.use_rm(a, ty) {
                Rm::Reg(reg) if value == 0 => {
                    self.out.common_inst(|| Inst::new(table::TEST, ty.size()).reg(reg).rm(reg))
                }
                a => self.out.inst(with_immediate(CMP, ty.size(), value).rm(a)),
            }
        } else {
            let (a, b) = (self.use_reg(a, ty), self.use_rm(b, ty));
            self.out.inst(Inst::new(table::CMP, ty.size()).reg(a).rm(b));
        }
        cond
    }

    pub(super) fn select(&mut self, test: Test, ty: Ty, dst: Val, a: Val, b: Val) {
        let cond = self.test(test);
        if ty == Ty::F80 {
            return self.select_x87(cond, dst, a, b);
        }
        let (if_true, reg) = (self.use_reg(a, ty), self.take(b, ty));
        if ty.is_int() {
            self.out.inst(Inst::new(table::CMOV, ty.size().max(Size::D)).cond(cond).reg(reg).rm(if_true));
        } else {
            let done = self.out.new_label();
            self.out.jump(Some(cond.inverse()), done);
            self.copy(reg, if_true);
            self.out.bind(done);
        }
        self.define(dst, reg);
    }
}
