//! Rules for calls to intrinsics and to the C library.

use super::Combiner;
use crate::analysis::conditions::truth;
use crate::function::mask;
use crate::intrinsics::*;
use crate::library;
use ir_core::{AttachmentKind, BinaryOp, Inst, IntPredicate, Intrinsic, Md, Op, Type, Value};

/// The weight of the expected way out of a branch, against 1 for the other.
const LIKELY_WEIGHT: i64 = 2000;

impl Combiner<'_, '_> {
    pub(super) fn call(&mut self) -> Option<Value> {
        let Op::Call(call) = self.op(self.inst) else { return None };
        let argument = |index: usize| call.args[index];
        let Some(intrinsic) = self.intrinsic(self.inst).filter(|_| !self.is_must_tail(self.inst)) else {
            return self.library_call();
        };
        match intrinsic {
            // No pass reads these hints, and they would stand in the way of others.
            ASSUME | SCOPE_DECLARATION => self.remove(),
            LIFETIME_START | LIFETIME_END if self.is_undefined(argument(0)) => self.remove(),
            EXPECT | EXPECT_WITH_PROBABILITY => {
                let (value, expected) = (argument(0), argument(1));
                if intrinsic == EXPECT {
                    self.weigh_branch(expected);
                }
                Some(value)
            }
            IS_CONSTANT => {
                argument(0).as_const().filter(|constant| self.int((*constant).into()).is_some()).map(|_| truth(true))
            }
            MEMCPY | MEMMOVE | MEMSET if self.int(argument(3)) == Some(0) => self.transfer(intrinsic),
            _ => self.integer_intrinsic(intrinsic),
        }
    }

    /// Puts weights on the branch that tests the result of `llvm.expect`.
    fn weigh_branch(&mut self, expected: Value) -> Option<()> {
        let (mut current, mut outcome) = (self.inst, expected.as_const()?);
        let mut user = self.only_user(current)?;
        while self.opcode(user) != ir_core::Opcode::CondBr {
            outcome =
                self.fold_inst(
                    user,
                    |operand| if operand == current.into() { Some(outcome) } else { operand.as_const() },
                )?;
            (current, user) = (user, self.only_user(user)?);
        }
        let module = self.module;
        let weight = |way| {
            Md::from(module.const_int(Type::I32, if Value::from(outcome) == truth(way) { LIKELY_WEIGHT } else { 1 }))
        };
        let weights =
            module.metadata.tuple(&[Md::string(module.symbols.intern("branch_weights")), weight(true), weight(false)]);
        self.f.attach(user, AttachmentKind::PROF, weights);
        Some(())
    }

    /// A copy or fill of no bytes, or of as many as one register holds.
    fn transfer(&mut self, intrinsic: Intrinsic) -> Option<Value> {
        let Op::Call(call) = self.op(self.inst) else { return None };
        let (target, source, length) = (call.args[0], call.args[1], self.int(call.args[2])?);
        let [target_align, source_align] = [0, 1].map(|index| self.argument_align(&call, index));
        if length != 0 && target != source {
            let ty = matches!(length, 1 | 2 | 4 | 8).then(|| self.int_of_size(length))?;
            let value = if intrinsic == MEMSET {
                self.repeated_byte(source, ty)?
            } else {
                self.f.emit_load(self.inst, ty, source, source_align)
            };
            self.f.emit_store(self.inst, value, target, target_align);
        }
        self.remove()
    }

    fn integer_intrinsic(&mut self, intrinsic: Intrinsic) -> Option<Value> {
        let (width, operands) = (self.bits(self.ty)?, self.operands(self.inst));
        let (first, second) = (*operands.get(1)?, operands.get(2).copied());
        let (a, signed) = (self.int(first)?, self.signed(first)?);
        let result = match intrinsic {
            CTPOP => a.count_ones().into(),
            CTLZ => (a.leading_zeros() - (64 - width)).into(),
            CTTZ => a.trailing_zeros().min(width).into(),
            BSWAP => a.swap_bytes() >> (64 - width),
            ABS => signed.unsigned_abs(),
            UMIN => a.min(self.int(second?)?),
            UMAX => a.max(self.int(second?)?),
            SMIN => signed.min(self.signed(second?)?) as u64,
            SMAX => signed.max(self.signed(second?)?) as u64,
            FSHL => {
                let both = u128::from(a) << width | u128::from(self.int(second?)?);
                (both >> (width - (self.int(operands[3])? % u64::from(width)) as u32)) as u64
            }
            _ => return None,
        };
        Some(self.own(result))
    }

    /// Field `index` of the result of an intrinsic such as `llvm.sadd.with.overflow`, if it need not be checked.
    pub(super) fn checked_arithmetic(&mut self, call: Inst, index: u32) -> Option<Value> {
        let (op, is_signed) = match self.intrinsic(call)? {
            SADD_OVERFLOW => (BinaryOp::Add, true),
            UADD_OVERFLOW => (BinaryOp::Add, false),
            SSUB_OVERFLOW => (BinaryOp::Sub, true),
            USUB_OVERFLOW => (BinaryOp::Sub, false),
            SMUL_OVERFLOW => (BinaryOp::Mul, true),
            UMUL_OVERFLOW => (BinaryOp::Mul, false),
            _ => return None,
        };
        let &[_, lhs, rhs] = self.operands(call) else { return None };
        if index == 0 {
            let is_unchecked = self.only_user(call).is_some() || self.int(lhs).and(self.int(rhs)).is_some();
            return is_unchecked.then(|| self.binary(op, lhs, rhs));
        }
        let width = self.bits(self.type_of(lhs))?;
        let number =
            |value| if is_signed { self.signed(value).map(i128::from) } else { self.int(value).map(i128::from) };
        let (a, b) = (number(lhs)?, number(rhs)?);
        let exact = if op == BinaryOp::Add {
            Some(a + b)
        } else if op == BinaryOp::Sub {
            Some(a - b)
        } else {
            a.checked_mul(b)
        };
        let least = if is_signed { -(1 << (width - 1)) } else { 0 };
        Some(truth(exact.is_none_or(|exact| !(least..=least + i128::from(mask(width))).contains(&exact))))
    }

    fn library_call(&mut self) -> Option<Value> {
        let Op::Call(call) = self.op(self.inst) else { return None };
        let name = library::callee_name(self, &call).filter(|_| !self.is_must_tail(self.inst))?;
        match (name, call.args) {
            ("strlen", &[text]) => {
                let address = self.address(text);
                let (contents, start) = (self.constant_contents(address.base)?, u64::try_from(address.offset).ok()?);
                let mut bytes = (start..)
                    .map_while(|at| self.read_constant(contents, at, Type::I8))
                    .map_while(|byte| self.int(byte.into()));
                Some(self.own(bytes.position(|byte| byte == 0)? as u64))
            }
            ("abs" | "labs" | "llabs", &[value]) => {
                let (is_negative, negated) =
                    (self.compare_int(IntPredicate::Slt, value, 0), self.binary(BinaryOp::Sub, self.own(0), value));
                Some(self.select(is_negative, negated, value))
            }
            ("fabs" | "fabsf", &[value]) => Some(self.f.emit_intrinsic(self.inst, FABS, &[self.ty], &[value])),
            ("free", &[pointer]) if pointer == ir_core::Const::NULL.into() => self.remove(),
            _ => None,
        }
    }
}
