//! One walk down the dominator tree that replaces variables by their values, and then applies what that reveals:
//! extensions that change nothing, comparisons of comparisons, and arithmetic that an address can do.

use ir_analysis::Flow;
use ir_core::HashMap;
use x86::Cond;

use super::promote::Variables;
use super::{Graph, block_of, label_of};
use crate::lir::{Address, Function, Inst, IntOp, Label, Span, Test, Ty, Val};

/// The condition that holds for `b, a` when `cond` holds for `a, b`.
pub(crate) fn swapped(cond: Cond) -> Option<Cond> {
    use Cond::*;
    let pairs = [(E, E), (Ne, Ne), (A, B), (Ae, Be), (G, L), (Ge, Le)];
    pairs.into_iter().flat_map(|(x, y)| [(x, y), (y, x)]).find(|&(own, _)| own == cond).map(|(_, other)| other)
}

impl Function {
    /// How many low bits of `val` can be set, all 64 counted.
    pub(crate) fn significant_bits(&self, val: Val) -> u32 {
        let of_constant = |bits: i64, ty: Ty| 64 - (bits as u64 & u64::MAX >> (64 - ty.bits())).leading_zeros();
        match self.definition(val) {
            Some(&(Inst::Load { ty, .. } | Inst::Extend { signed: false, from: ty, .. })) => ty.bits(),
            Some(Inst::Compare { .. }) => 1,
            Some(&Inst::Int { op, ty: ty @ (Ty::I32 | Ty::I64), b, .. }) => match (op, self.constant(b)) {
                (IntOp::And, Some(mask)) => of_constant(mask, ty),
                (IntOp::LShr, Some(count)) => ty.bits() - count as u32 % ty.bits(),
                _ => ty.bits(),
            },
            _ => self.constant(val).map_or(64, |bits| of_constant(bits, Ty::I64)),
        }
    }
}

/// What an instruction comes to.
enum Outcome {
    Keep(Inst),
    Same { dst: Val, val: Val },
}

/// The sums of a base and an index that have been computed, with their displacements and where. The legaliser computes
/// one afresh for each use.
#[derive(Default)]
struct Sums(HashMap<(Val, Val, u8), (Val, i32, Label)>);

impl Sums {
    #[inline]
    fn reuse(&mut self, mut outcome: Outcome, label: Label, flow: &Flow) -> Outcome {
        let (address, result) = match &mut outcome {
            Outcome::Keep(Inst::Lea { dst, address }) => (address, Some(*dst)),
            // A stride that an address cannot scale by.
            &mut Outcome::Keep(Inst::Int { op: IntOp::Shl, ty: Ty::I64, dst, a, b })
                if let Some(count @ 0..64) = b.as_small() =>
            {
                let known = self.0.entry((Val::NONE, a, count as u8)).or_insert((dst, 0, label));
                *known = if known.2 == label { *known } else { (dst, 0, label) };
                return if known.0 == dst { outcome } else { Outcome::Same { dst, val: known.0 } };
            }
            Outcome::Keep(Inst::Load { address, .. } | Inst::Store { address, .. }) if !self.0.is_empty() => {
                (address, None)
            }
            _ => return outcome,
        };
        let key = (address.base, address.index, address.shift);
        let known = self.0.get(&key).filter(|&&(.., home)| flow.dominates(block_of(home), block_of(label)));
        match (known.and_then(|&(sum, disp, _)| Some((sum, address.disp.checked_sub(disp)?))), result) {
            (Some((val, 0)), Some(dst)) => return Outcome::Same { dst, val },
            (Some((sum, disp)), _) => *address = Address { segment: address.segment, ..Address::at(sum, disp) },
            (None, Some(dst)) if address.index != Val::NONE => _ = self.0.insert(key, (dst, address.disp, label)),
            _ => {}
        }
        outcome
    }
}

impl Graph {
    pub(super) fn simplify(&mut self, flow: &Flow, variables: &Variables) {
        std::mem::swap(&mut self.function.insts, &mut self.old_insts);
        self.function.insts.clear();
        let mut aliases: Vec<Val> = (0..self.function.values.len() as u32).map(Val).collect();
        // Each variable's value here, and what to restore on leaving the blocks that changed it.
        let (mut current, mut undo) = (vec![Val::ZERO; variables.count()], Vec::<(Label, usize, Val)>::new());
        let mut sums = Sums::default();
        for label in flow.order().iter().copied().map(label_of) {
            while let Some((_, variable, old)) = undo.pop_if(|(by, ..)| !flow.dominates(block_of(*by), block_of(label)))
            {
                current[variable] = old;
            }
            let mut assign = |current: &mut [Val], variable: usize, val| {
                undo.push((label, variable, std::mem::replace(&mut current[variable], val)))
            };
            let (joined, params) = (variables.joined_at(label), self.params(label));
            for (&param, variable) in params[params.len() - joined.len()..].iter().zip(joined) {
                assign(&mut current, variable, param);
            }
            let start = self.function.insts.len();
            for position in self.positions(label) {
                let mut inst = self.old_insts[position];
                self.function.map_operands(&mut inst, |val| aliases.get(val.index()).copied().unwrap_or(val));
                match inst {
                    Inst::Load { dst, address, .. } if let Some(variable) = variables.at(address) => {
                        aliases[dst.index()] = current[variable]
                    }
                    Inst::Store { a, address, .. } if let Some(variable) = variables.at(address) => {
                        assign(&mut current, variable, a)
                    }
                    Inst::Jump { target, args } if self.before(target).len() == 1 => {
                        for (param, &arg) in self.params(target).iter().zip(&self.function.jump_args[args.range()]) {
                            aliases[param.index()] = arg;
                        }
                        self.nodes[target.0 as usize].params = Span::default();
                        self.function.push(Inst::Jump { target, args: Span::default() });
                    }
                    Inst::Jump { target, args } => {
                        let first = self.function.jump_args.len();
                        self.function.jump_args.extend_from_within(args.range());
                        self.function.jump_args.extend(variables.joined_at(target).map(|variable| current[variable]));
                        self.function.push(Inst::Jump { target, args: Span::since(first, &self.function.jump_args) });
                    }
                    _ => match sums.reuse(self.simplified(inst, start), label, flow) {
                        Outcome::Keep(inst) => self.function.push(inst),
                        Outcome::Same { dst, val } => {
                            aliases[dst.index()] = val;
                            let inherited = self.uses[dst.index()].saturating_sub(1);
                            self.uses.get_mut(val.index()).into_iter().for_each(|uses| *uses += inherited);
                        }
                    },
                }
            }
            self.nodes[label.0 as usize].code = Span::since(start, &self.function.insts);
        }
    }

    /// `start` is where the current block starts.
    #[inline]
    fn simplified(&self, mut inst: Inst, start: usize) -> Outcome {
        let function = &self.function;
        match &mut inst {
            &mut Inst::Copy { dst, a, .. } => return Outcome::Same { dst, val: a },
            &mut Inst::Extend { signed, from, dst, a } => {
                let is_extended = matches!(function.definition(a), Some(&Inst::Extend { signed: true, from: first, .. }) if first <= from);
                if (signed && is_extended) || function.significant_bits(a) + u32::from(signed) <= from.bits() {
                    return Outcome::Same { dst, val: a };
                }
            }
            Inst::Int { op, ty, dst, a, b } => {
                if matches!(op, IntOp::Add | IntOp::And | IntOp::Or | IntOp::Xor | IntOp::Mul)
                    && function.constant(*a).is_some()
                {
                    std::mem::swap(a, b);
                }
                match (*op, function.constant(*b), function.definition(*a)) {
                    (IntOp::And, Some(mask), _)
                        if function.significant_bits(*a) <= mask.trailing_ones().min(ty.bits()) =>
                    {
                        return Outcome::Same { dst: *dst, val: *a };
                    }
                    (IntOp::Xor, Some(1), Some(&Inst::Compare { test, .. })) => {
                        return Outcome::Keep(Inst::Compare {
                            test: Test { cond: test.cond.inverse(), ..test },
                            dst: *dst,
                        });
                    }
                    (IntOp::Sub, ..) if let Some(value) = b.as_small().filter(|&value| value > -0x4000_0000) => {
                        (*op, *b) = (IntOp::Add, Val::small(-value));
                    }
                    _ => {}
                }
            }
            Inst::Compare { test, .. } | Inst::Select { test, .. } | Inst::Branch { test, .. } => {
                *test = self.simplified_test(*test, start)
            }
            &mut Inst::Lea { dst, address } => {
                let address = std::iter::successors(Some(address), |&address| self.simplified_address(address, start))
                    .last()
                    .unwrap_or(address);
                let is_sum = address.index == Val::NONE
                    && function.type_of(address.base).is_some()
                    && address.disp.unsigned_abs() < 1 << 30;
                inst = if is_sum {
                    Inst::Int { op: IntOp::Add, ty: Ty::I64, dst, a: address.base, b: Val::small(address.disp) }
                } else {
                    Inst::Lea { dst, address }
                };
            }
            Inst::Load { address, .. }
            | Inst::Store { address, .. }
            | Inst::MaskedLoad { address, .. }
            | Inst::MaskedStore { address, .. } => {
                while let Some(simpler) = self.simplified_address(*address, start) {
                    *address = simpler;
                }
            }
            _ => {}
        }
        Outcome::Keep(inst)
    }

    fn simplified_test(&self, test: Test, start: usize) -> Test {
        let function = &self.function;
        match (test.cond, test.b, function.definition(test.a)) {
            _ if !test.ty.is_int() => test,
            (Cond::E | Cond::Ne, Val::ZERO, Some(&Inst::Compare { test: inner, .. }))
                // From another block, two operands would have to be kept where one result is now.
                if function.position_of(test.a) >= Some(start) || function.constant(inner.b).is_some() || self.uses[test.a.index()] == 1 =>
            {
                Test { cond: if test.cond == Cond::E { inner.cond.inverse() } else { inner.cond }, ..inner }
            }
            _ if function.constant(test.a).is_some() && let Some(cond) = swapped(test.cond) => Test { cond, a: test.b, b: test.a, ..test },
            _ => test,
        }
    }

    /// `address` with one more instruction folded into it.
    fn simplified_address(&self, address: Address, start: usize) -> Option<Address> {
        let function = &self.function;
        let foldable = |val: Val| {
            let position =
                function.position_of(val).filter(|&position| position >= start && self.uses[val.index()] == 1)?;
            Some(function.insts[position])
        };
        let moved = |address: Address, bytes: i64, shift: u8| {
            Some(Address {
                disp: address.disp.checked_add(i32::try_from(bytes.checked_mul(1 << shift)?).ok()?)?,
                ..address
            })
        };
        let has_index = address.index != Val::NONE;
        // Adding a constant costs an address nothing, so the sum may have other uses if they can do the same.
        let sum = |val: Val| {
            function.definition(val).copied().filter(|inst| function.position_of(val) >= Some(start) && matches!(*inst, Inst::Int { op: IntOp::Add, a, .. } if self.uses.get(a.index()).is_some_and(|&uses| uses > 2)))
        };
        let through_index = || match foldable(address.index).or_else(|| sum(address.index)) {
            _ if !has_index => None,
            Some(Inst::Int { op: IntOp::Add, ty: Ty::I64, a, b, .. }) => {
                moved(Address { index: a, ..address }, function.constant(b)?, address.shift)
            }
            Some(Inst::Int { op: IntOp::Shl, ty: Ty::I64, a, b, .. }) => {
                let more = function.constant(b).filter(|count| (0..=3 - i64::from(address.shift)).contains(count))?;
                Some(Address { index: a, shift: address.shift + more as u8, ..address })
            }
            _ => moved(
                Address { index: Val::NONE, shift: 0, ..address },
                function.constant(address.index)?,
                address.shift,
            ),
        };
        through_index().or_else(|| match foldable(address.base)? {
            Inst::Lea { address: inner, .. } if !has_index => {
                moved(Address { segment: address.segment, ..inner }, address.disp.into(), 0)
            }
            Inst::Lea { address: Address { base, index: Val::NONE, disp, .. }, .. } => {
                moved(Address { base, ..address }, disp.into(), 0)
            }
            Inst::Int { op: IntOp::Add, ty: Ty::I64, a, b, .. } => match function.constant(b) {
                Some(bytes) => moved(Address { base: a, ..address }, bytes, 0),
                None => (!has_index).then_some(Address { base: a, index: b, shift: 0, ..address }),
            },
            _ => None,
        })
    }
}
