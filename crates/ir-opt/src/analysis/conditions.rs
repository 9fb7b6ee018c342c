//! Comparisons of integers and pointers, and what one says about another.

use crate::function::{Func, mask};
use ir_core::IntPredicate::{self, Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
use ir_core::{BinaryOp, Block, Const, Op, Type, Value};
use smallvec::SmallVec;

/// The predicate that holds when `predicate` does not.
pub fn inverse(predicate: IntPredicate) -> IntPredicate {
    [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][predicate as usize - Eq as usize]
}

/// The predicate for the same comparison with its operands exchanged.
pub fn swapped(predicate: IntPredicate) -> IntPredicate {
    [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][predicate as usize - Eq as usize]
}

/// The predicate for the same comparison of unsigned numbers.
pub fn unsigned(predicate: IntPredicate) -> IntPredicate {
    [Eq, Ne, Ugt, Uge, Ult, Ule, Ugt, Uge, Ult, Ule][predicate as usize - Eq as usize]
}

pub fn is_signed(predicate: IntPredicate) -> bool {
    predicate >= Sgt
}

pub fn is_equality(predicate: IntPredicate) -> bool {
    predicate <= Ne
}

/// The outcomes for which it holds: 1 for less, 2 for equal and 4 for greater.
pub fn outcomes(predicate: IntPredicate) -> u8 {
    [2, 5, 4, 6, 1, 3, 4, 6, 1, 3][predicate as usize - Eq as usize]
}

pub fn truth(holds: bool) -> Value {
    if holds { Const::TRUE } else { Const::FALSE }.into()
}

/// `count` numbers from `start` on, wrapping around at `width` bits.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub start: u64,
    pub count: u128,
    pub width: u32,
}

impl Range {
    /// The numbers that stand in this relation to `bound`.
    pub fn satisfying(predicate: IntPredicate, bound: u64, width: u32) -> Self {
        let least = if is_signed(predicate) { 1 << (width - 1) } else { 0 };
        let below = u128::from(bound.wrapping_sub(least) & mask(width));
        match predicate {
            Eq => Self { start: bound, count: 1, width },
            Ult | Slt => Self { start: least, count: below, width },
            Ule | Sle => Self { start: least, count: below + 1, width },
            _ => Self::satisfying(inverse(predicate), bound, width).complement(),
        }
    }

    pub fn complement(self) -> Self {
        let start = self.start.wrapping_add(self.count as u64) & mask(self.width);
        Self { start, count: (1 << self.width) - self.count, ..self }
    }

    /// Each number plus `offset`.
    pub fn shifted(self, offset: u64) -> Self {
        Self { start: self.start.wrapping_add(offset) & mask(self.width), ..self }
    }

    fn is_within(self, outer: Self) -> bool {
        let offset = u128::from(self.start.wrapping_sub(outer.start) & mask(self.width));
        self.count == 0 || outer.count == 1 << self.width || offset + self.count <= outer.count
    }

    /// Whether all of these numbers are in `wanted`, or none is.
    pub fn decides(self, wanted: Self) -> Option<bool> {
        if self.is_within(wanted) { Some(true) } else { self.is_within(wanted.complement()).then_some(false) }
    }

    /// The numbers in either, if they form one range.
    pub fn union(self, other: Self) -> Option<Self> {
        let extend = |first: Self, second: Self| {
            let offset = u128::from(second.start.wrapping_sub(first.start) & mask(self.width));
            let count = first.count.max(offset + second.count).min(1 << self.width);
            (offset <= first.count).then_some(Self { count, ..first })
        };
        extend(self, other).or_else(|| extend(other, self))
    }
}

/// `lhs predicate rhs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub predicate: IntPredicate,
    pub lhs: Value,
    pub rhs: Value,
}

impl Comparison {
    pub fn swapped(self) -> Self {
        Self { predicate: swapped(self.predicate), lhs: self.rhs, rhs: self.lhs }
    }
}

impl Func<'_> {
    /// What `condition` compares, if it is a scalar `icmp`.
    pub fn as_comparison(&self, condition: Value) -> Option<Comparison> {
        match self.def(condition) {
            Op::ICmp { predicate, lhs, rhs, .. } if self.type_of(condition) == Type::I1 => {
                Some(Comparison { predicate, lhs, rhs })
            }
            _ => None,
        }
    }

    /// A comparison with a constant as a value and the range that it is tested for, looking through an offset.
    pub fn as_range_test(&self, Comparison { predicate, lhs, rhs }: Comparison) -> Option<(Value, Range)> {
        let range = Range::satisfying(predicate, self.int(rhs)?, self.bits(self.type_of(rhs))?);
        Some(match self.as_binary_with_int(lhs, BinaryOp::Add) {
            Some((value, offset, _)) => (value, range.shifted(offset.wrapping_neg())),
            None => (lhs, range),
        })
    }

    /// The operands of `a && b`, or of `a || b` if `is_and` is false, as an operator or a `select`.
    pub fn as_logical(&self, condition: Value, is_and: bool) -> Option<(Value, Value)> {
        match self.def(condition) {
            _ if self.type_of(condition) != Type::I1 => None,
            Op::Binary { op, lhs, rhs, .. } if op == if is_and { BinaryOp::And } else { BinaryOp::Or } => {
                Some((lhs, rhs))
            }
            Op::Select { condition, if_true, if_false, .. } if is_and && if_false == truth(false) => {
                Some((condition, if_true))
            }
            Op::Select { condition, if_true, if_false, .. } if !is_and && if_true == truth(true) => {
                Some((condition, if_false))
            }
            _ => None,
        }
    }

    /// The comparisons that hold on the edge from `from` to `to`. A condition itself is compared with `true` or `false`.
    pub fn edge_facts(&self, from: Block, to: Block) -> SmallVec<[Comparison; 4]> {
        let mut facts = SmallVec::new();
        match self.op(self.terminator(from)) {
            Op::CondBr { condition, if_true, if_false } if if_true != if_false => {
                let holds = to == if_true;
                let mut pending: SmallVec<[Value; 4]> = smallvec::smallvec![condition];
                while let Some(condition) = pending.pop().filter(|_| facts.len() < 12) {
                    facts.push(Comparison { predicate: Eq, lhs: condition, rhs: truth(holds) });
                    facts.extend(self.as_comparison(condition).map(|own| Comparison {
                        predicate: if holds { own.predicate } else { inverse(own.predicate) },
                        ..own
                    }));
                    pending.extend(self.as_logical(condition, holds).into_iter().flat_map(<[Value; 2]>::from));
                }
            }
            Op::Switch { value, default, cases } if default != to && cases.len() <= 512 => {
                let mut own = cases.iter().filter(|case| case.target == to);
                if let (Some(case), None) = (own.next(), own.next()) {
                    facts.push(Comparison { predicate: Eq, lhs: value, rhs: case.value.into() });
                }
            }
            _ => {}
        }
        facts
    }

    /// The answer to `question`, if `fact` settles it.
    pub fn implies(&self, fact: Comparison, question: Comparison) -> Option<bool> {
        let fact = if fact.lhs == question.rhs { fact.swapped() } else { fact };
        if let Some((value, known)) = self.as_range_test(fact)
            && let Some((asked, wanted)) = self.as_range_test(question)
        {
            return known.decides(wanted).filter(|_| value == asked);
        }
        let agree = is_signed(fact.predicate) == is_signed(question.predicate)
            || is_equality(fact.predicate)
            || is_equality(question.predicate);
        let (known, wanted) = (outcomes(fact.predicate), outcomes(question.predicate));
        match () {
            _ if (fact.lhs, fact.rhs) != (question.lhs, question.rhs) || !agree => None,
            _ if known & !wanted == 0 => Some(true),
            _ => (known & wanted == 0).then_some(false),
        }
    }
}
