//! Peephole rules, applied until none is left to apply: LLVM's `instcombine`.
//!
//! A rule returns what the instruction becomes, or the instruction itself if it was changed in place. It never makes
//! the code longer, and moves toward one canonical form: constants on the right, strict comparisons, shifts for
//! powers of two, one index for each `getelementptr`. A rule may make a result less poisonous, never more.

mod arithmetic;
mod bitwise;
mod calls;
mod casts;
mod choices;
mod compare;
mod memory;

use crate::function::Func;
use ir_core::{BinaryOp, Block, CastOp, Flags, Inst, IntPredicate, Op, Type, Value};

/// How many rules may be applied for each instruction. It only ends a cycle of rules, should there be one.
const FUEL: usize = 64;

struct Combiner<'f, 'a> {
    f: &'f mut Func<'a>,
    pending: Vec<Inst>,
    is_pending: Vec<bool>,
    /// The instruction being looked at, and its type.
    inst: Inst,
    ty: Type,
}

impl<'a> std::ops::Deref for Combiner<'_, 'a> {
    type Target = Func<'a>;

    #[inline]
    fn deref(&self) -> &Func<'a> {
        self.f
    }
}

pub fn run(f: &mut Func) {
    let flow = f.flow();
    let mut pending: Vec<Inst> = flow.order().iter().flat_map(|&block| f.block_insts(block)).collect();
    pending.reverse();
    let (mut fuel, is_pending) = (FUEL * (pending.len() + 64), vec![true; f.inst_limit()]);
    let mut combiner = Combiner { f, pending, is_pending, inst: Inst::new(0), ty: Type::VOID };
    while let Some(inst) = combiner.pending.pop().filter(|_| fuel > 0) {
        combiner.is_pending[inst.index()] = false;
        fuel -= usize::from(!combiner.is_erased(inst) && combiner.visit(inst));
    }
    debug_assert!(fuel > 0, "rules undo each other");
}

impl Combiner<'_, '_> {
    fn push(&mut self, inst: Inst) {
        if !std::mem::replace(&mut self.is_pending[inst.index()], true) {
            self.pending.push(inst);
        }
    }

    fn visit(&mut self, inst: Inst) -> bool {
        let known = self.inst_limit();
        let mut operands = [None; 3];
        operands.iter_mut().zip(self.operands(inst)).for_each(|(slot, operand)| *slot = operand.as_inst());
        (self.inst, self.ty) = (inst, self.f.ty(inst));
        let is_dead = !self.is_used(inst) && self.is_removable(inst);
        let Some(result) = (if is_dead { self.remove() } else { self.simplify() }) else { return false };
        self.is_pending.resize(self.f.inst_limit(), false);
        let users: smallvec::SmallVec<[Inst; 8]> = self.users(inst).collect();
        users.into_iter().for_each(|user| self.push(user));
        if result != inst.into() {
            if let Some(new) = result.as_inst().filter(|new| new.index() >= known) {
                self.f.copy_name(new, inst);
            }
            self.f.replace(inst, result);
        }
        // An operand may now be dead, or have one use left.
        let rest = if self.is_erased(inst) { self.operands(inst).len() } else { 0 };
        (3..rest).for_each(|at| self.operands(inst)[at].as_inst().into_iter().for_each(|operand| self.push(operand)));
        for operand in operands.into_iter().flatten() {
            self.only_user(operand).into_iter().chain([operand]).for_each(|next| self.push(next));
        }
        self.push(inst);
        (known..self.inst_limit()).rev().for_each(|new| self.push(Inst::new(new)));
        true
    }

    fn simplify(&mut self) -> Option<Value> {
        if let Some(constant) = self.fold_inst(self.inst, Value::as_const) {
            return Some(constant.into());
        }
        match self.op(self.inst) {
            Op::Binary { op, flags, lhs, rhs } => self.binary_operator(op, flags, lhs, rhs),
            Op::Cast { op, flags, value } => self.conversion(op, flags, value),
            Op::ICmp { predicate, lhs, rhs, .. } => self.comparison(predicate, lhs, rhs),
            Op::FNeg { value, .. } => self.inst_of(value, ir_core::Opcode::FNeg).map(|inner| self.operands(inner)[0]),
            Op::Select { condition, if_true, if_false, .. } => self.selection(condition, if_true, if_false),
            Op::Phi { .. } => self.phi(),
            Op::Gep { .. } => self.offset(),
            Op::Load { address, access } => self.load(address, access),
            Op::Store { value, access, .. } => self.store(value, access),
            Op::ExtractValue { .. } => self.extract_value(),
            Op::InsertValue { .. } => self.insert_value(),
            Op::ExtractElement { vector, index } => self.extract_element(vector, index),
            Op::Freeze(value) if self.is_undefined(value) => Some(self.module.const_zero(self.ty).into()),
            Op::Freeze(value) => Some(value).filter(|&value| self.is_defined(value)),
            Op::Call(_) => self.call(),
            Op::CondBr { condition, .. } => {
                let plain = self.as_not(condition)?;
                self.f.swap_destinations(self.inst);
                self.with_operand(0, plain)
            }
            _ => None,
        }
    }

    /// Erases the instruction, which is unused.
    fn remove(&mut self) -> Option<Value> {
        self.f.erase(self.inst);
        Some(self.inst.into())
    }

    fn with_operand(&mut self, index: usize, value: Value) -> Option<Value> {
        self.f.set_operand(self.inst, index, value);
        Some(self.inst.into())
    }

    /// The constant `value` of the instruction's own type.
    fn own(&self, value: u64) -> Value {
        self.number(self.ty, value)
    }

    fn as_not(&self, value: Value) -> Option<Value> {
        self.as_binary(value, BinaryOp::Xor).filter(|&(_, rhs, _)| self.signed(rhs) == Some(-1)).map(|(lhs, ..)| lhs)
    }

    fn as_negation(&self, value: Value) -> Option<Value> {
        self.as_binary(value, BinaryOp::Sub).filter(|&(lhs, ..)| self.int(lhs) == Some(0)).map(|(_, rhs, _)| rhs)
    }

    fn emit(&mut self, ty: Type, op: Op<'_>) -> Value {
        self.f.emit_folded(self.inst, ty, op)
    }

    fn flagged(&mut self, op: BinaryOp, flags: Flags, lhs: Value, rhs: Value) -> Value {
        self.f.emit_binary(self.inst, op, flags & op.allowed_flags(), lhs, rhs)
    }

    fn binary(&mut self, op: BinaryOp, lhs: Value, rhs: Value) -> Value {
        self.flagged(op, Flags::empty(), lhs, rhs)
    }

    fn with_int(&mut self, op: BinaryOp, lhs: Value, rhs: u64) -> Value {
        self.binary(op, lhs, self.number(self.type_of(lhs), rhs))
    }

    fn not(&mut self, value: Value) -> Value {
        self.with_int(BinaryOp::Xor, value, u64::MAX)
    }

    fn cast(&mut self, op: CastOp, value: Value, ty: Type) -> Value {
        self.f.emit_cast(self.inst, op, value, ty)
    }

    fn compare(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
        self.f.emit_compare(self.inst, predicate, lhs, rhs)
    }

    fn compare_int(&mut self, predicate: IntPredicate, lhs: Value, rhs: u64) -> Value {
        self.compare(predicate, lhs, self.number(self.type_of(lhs), rhs))
    }

    fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.f.emit_select(self.inst, condition, if_true, if_false)
    }

    /// A `phi` of the instruction's own type, in the block of `other`.
    fn phi_beside(&mut self, other: Inst, entries: Vec<(Value, Block)>) -> Value {
        let block = self.block_of(other);
        let phi = self.f.add_phi(block, self.ty);
        entries.into_iter().for_each(|(value, from)| self.f.add_incoming(phi, value, from));
        phi.into()
    }

    /// Computes the instruction for each constant that its first operand, a `select` or `phi`, chooses between.
    fn over_choice(&mut self) -> Option<Value> {
        let (inst, choice) = (self.inst, self.operands(self.inst)[0]);
        let choice_inst = choice.as_inst().filter(|&choice| self.only_user(choice).is_some() || self.ty == Type::I1)?;
        let with = |value: Value| {
            self.fold_inst(inst, |operand| if operand == choice { value } else { operand }.as_const()).map(Value::from)
        };
        match self.op(choice_inst) {
            Op::Select { condition, if_true, if_false, .. } if self.type_of(condition) == Type::I1 => {
                let (if_true, if_false) = (with(if_true)?, with(if_false)?);
                Some(self.select(condition, if_true, if_false))
            }
            Op::Phi { incoming, .. } if self.only_user(choice_inst).is_some() => {
                let entries = incoming.iter().map(|entry| Some((with(entry.value)?, entry.block)));
                Some(self.phi_beside(choice_inst, entries.collect::<Option<_>>()?))
            }
            _ => None,
        }
    }
}
