//! Rules for `select` and `phi`, and for the parts of aggregates and vectors.

use super::Combiner;
use crate::analysis::conditions::{Comparison, truth};
use ir_core::{BinaryOp, CastOp, IntPredicate, Op, Opcode, Type, Value};
use smallvec::SmallVec;

impl Combiner<'_, '_> {
    pub(super) fn selection(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        let yields_to = |arm, other| self.is_poison(arm) || (self.is_undefined(arm) && self.is_defined(other));
        if condition == truth(true) || if_true == if_false || yields_to(if_false, if_true) {
            return Some(if_true);
        } else if condition == truth(false) || self.is_undefined(condition) || yields_to(if_true, if_false) {
            return Some(if_false);
        } else if self.type_of(condition) != Type::I1 {
            return None;
        } else if let Some(plain) = self.as_not(condition).filter(|_| self.ty != Type::I1) {
            return Some(self.select(plain, if_false, if_true));
        }
        for (index, arm) in [(1, if_true), (2, if_false)] {
            if let Some(inner) = self.inst_of(arm, Opcode::Select).filter(|&inner| self.operands(inner)[0] == condition)
            {
                return self.with_operand(index, self.operands(inner)[index]);
            } else if arm == condition {
                return self.with_operand(index, truth(index == 1));
            }
        }
        if let Some(Comparison { predicate, lhs, rhs }) = self.as_comparison(condition)
            && self.bits(self.ty).is_some()
            && [(lhs, rhs), (rhs, lhs)].contains(&(if_true, if_false))
            && matches!(predicate, IntPredicate::Eq | IntPredicate::Ne)
        {
            return Some(if predicate == IntPredicate::Eq { if_false } else { if_true });
        }
        match (self.int(if_true), self.int(if_false)) {
            (Some(1), Some(0)) => Some(self.cast(CastOp::ZExt, condition, self.ty)),
            (Some(0), Some(1)) => {
                let opposite = self.not(condition);
                Some(self.cast(CastOp::ZExt, opposite, self.ty))
            }
            (None, Some(0)) if self.ty == Type::I1 => self.short_circuit(BinaryOp::And, condition, if_true),
            (Some(1), None) if self.ty == Type::I1 => self.short_circuit(BinaryOp::Or, condition, if_false),
            (Some(0), None) | (None, Some(1))
                if self.ty == Type::I1 && self.has_one_use(condition) && self.as_comparison(condition).is_some() =>
            {
                let opposite = self.not(condition);
                Some(self.select(opposite, if_false, if_true))
            }
            _ => None,
        }
    }

    /// `first && second` or `first || second`, where poison in `second` counts only if it is reached.
    fn short_circuit(&mut self, op: BinaryOp, first: Value, second: Value) -> Option<Value> {
        self.merged_tests(op == BinaryOp::And, first, second)
            .or_else(|| self.is_defined(second).then(|| self.binary(op, first, second)))
    }

    pub(super) fn phi(&mut self) -> Option<Value> {
        let (mut only, mut has_undefined) = (None, false);
        for entry in self.incoming(self.inst).iter().filter(|entry| entry.value != self.inst.into()) {
            if self.is_undefined(entry.value) {
                has_undefined = true;
            } else if *only.get_or_insert(entry.value) != entry.value {
                return None;
            }
        }
        let Some(only) = only else { return Some(self.undef(self.ty)) };
        // Only a value from before every branch is sure to be there on the paths that gave nothing.
        let is_everywhere = only
            .as_inst()
            .is_none_or(|inst| matches!(self.opcode(inst), Opcode::Argument) || self.static_alloca(inst).is_some());
        (!has_undefined || (is_everywhere && self.is_defined(only))).then_some(only)
    }

    /// Field `indices` of `aggregate`, if it is at hand.
    fn field(&self, mut aggregate: Value, indices: &[u32]) -> Result<Value, Value> {
        for _ in 0..64 {
            match self.def(aggregate) {
                Op::InsertValue { element, indices: own, .. } if own == indices => return Ok(element),
                Op::InsertValue { aggregate: rest, indices: own, .. }
                    if own.iter().zip(indices).any(|(a, b)| a != b) =>
                {
                    aggregate = rest
                }
                _ => break,
            }
        }
        let constant = aggregate
            .as_const()
            .and_then(|whole| ir_upgrade::fold_aggregate_expression(self.module, whole, None, indices));
        constant.map(Value::from).ok_or(aggregate)
    }

    pub(super) fn extract_value(&mut self) -> Option<Value> {
        let Op::ExtractValue { aggregate, indices } = self.op(self.inst) else { return None };
        let indices: SmallVec<[u32; 4]> = SmallVec::from_slice(indices);
        match self.field(aggregate, &indices) {
            Ok(element) => return Some(element),
            Err(source) if source != aggregate => return self.with_operand(0, source),
            Err(_) => {}
        }
        let whole = aggregate.as_inst()?;
        match self.op(whole) {
            Op::Phi { incoming, .. } => {
                let entries = incoming.iter().map(|entry| Some((self.field(entry.value, &indices).ok()?, entry.block)));
                Some(self.phi_beside(whole, entries.collect::<Option<_>>()?))
            }
            Op::Select { condition, if_true, if_false, .. } => {
                let (if_true, if_false) = (self.field(if_true, &indices).ok()?, self.field(if_false, &indices).ok()?);
                Some(self.select(condition, if_true, if_false))
            }
            Op::Call(_) => self.checked_arithmetic(whole, indices[0]),
            _ => None,
        }
    }

    /// A pair that is put together from its own two halves.
    pub(super) fn insert_value(&mut self) -> Option<Value> {
        (self.module.types.element_count(self.ty) == Some(2)).then_some(())?;
        let [first, second] = [0, 1].map(|index| match self.def(self.field(self.inst.into(), &[index]).ok()?) {
            Op::ExtractValue { aggregate, indices } if indices == [index] => Some(aggregate),
            _ => None,
        });
        first.filter(|&source| first == second && self.type_of(source) == self.ty)
    }

    pub(super) fn extract_element(&mut self, vector: Value, index: Value) -> Option<Value> {
        let Op::InsertElement { vector: rest, element, index: at } = self.def(vector) else { return None };
        if self.int(at)? == self.int(index)? { Some(element) } else { self.with_operand(0, rest) }
    }
}
