//! Moves out of loops what legalising has put in them: address arithmetic that does not change, and constants that
//! take an instruction of their own. The IR's own invariants are the optimiser's business.

use ir_analysis::{Flow, Loop};
use ir_core::HashMap;

use super::{Graph, Purpose, block_of, label_of};
use crate::RelocKind;
use crate::lir::{Def, Inst, IntOp, Label, Span, Ty, Val};

/// Code moves only to a block that runs at most this share as often.
const WORTHWHILE_SHARE: f32 = 0.4;

impl Graph {
    /// The only block that enters a loop.
    fn preheader(&self, flow: &Flow, of: &Loop) -> Option<Label> {
        let mut outside =
            self.before(label_of(of.header)).iter().filter(|&&from| !flow.loops(self).contains(of, block_of(from)));
        outside.next().filter(|&&from| outside.next().is_none() && self.after(from).len() == 1).copied()
    }

    /// Whether using `val` in `inst` takes another instruction first.
    fn is_costly(&self, inst: &Inst, val: Val) -> bool {
        match (self.function.def(val), *inst) {
            (
                Def::Symbol(index),
                Inst::Load { address, .. } | Inst::Store { address, .. } | Inst::Lea { address, .. },
            ) if address.base == val => {
                address.index != Val::NONE || self.function.symbols[index as usize].1 != RelocKind::Relative(4)
            }
            (Def::Symbol(_), Inst::Int { .. } | Inst::Branch { .. }) => true,
            (Def::Bits(bits), Inst::Int { op, ty: Ty::I64, .. }) => {
                i32::try_from(bits).is_err()
                    && bits != 0xffff_ffff
                    && !matches!(op, IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem)
            }
            (Def::Bits(bits), Inst::Branch { test, .. }) => test.ty == Ty::I64 && i32::try_from(bits).is_err(),
            _ => false,
        }
    }

    /// `frequencies` are by label.
    pub(super) fn hoist(&mut self, flow: &Flow, frequencies: &[f32], purpose: Purpose) {
        let loops = flow.loops(self);
        if loops.all().is_empty() {
            return;
        }
        // For each loop's header: its preheader, and whether it makes calls, which would cost a constant its register.
        let mut entries = HashMap::default();
        for found in loops.all() {
            let often = frequencies[found.header.index()] / 8.0;
            let calls = |&block: &ir_core::Block| {
                frequencies[block.index()] > often
                    && self.code(label_of(block)).iter().any(|inst| matches!(inst, Inst::Call(_)))
            };
            let is_quiet =
                purpose != Purpose::Interpreting && found.is_innermost && !loops.blocks(found).iter().any(calls);
            entries.extend(self.preheader(flow, found).map(|preheader| (found.header, (preheader, is_quiet))));
        }
        let (mut homes, mut constants) =
            (vec![Label(0); self.function.values.len()], HashMap::<Label, Vec<(Val, Val)>>::default());
        let mut hoisted = HashMap::<Label, Vec<Inst>>::default();
        for label in flow.order().iter().copied().map(label_of) {
            self.params(label).iter().for_each(|param| homes[param.index()] = label);
            // The loop around a block, if its preheader is worth moving to.
            let around = |label: Label| {
                let found = loops.of(block_of(label))?;
                let &(preheader, is_quiet) = entries.get(&found.header)?;
                (frequencies[preheader.0 as usize] <= WORTHWHILE_SHARE * frequencies[label.0 as usize])
                    .then_some((found, preheader, is_quiet))
            };
            let (own_loop, mut end) = (around(label), self.positions(label).start);
            for position in self.positions(label) {
                let (mut inst, mut home) = (self.function.insts[position], label);
                let is_movable = matches!(
                    inst,
                    Inst::Lea { .. } | Inst::Extend { .. } | Inst::Int { op: IntOp::Add | IntOp::Mul | IntOp::Shl, .. }
                );
                while let Some((found, preheader, _)) = own_loop.filter(|_| is_movable).and_then(|_| around(home)) {
                    let mut changes = false;
                    self.function.each_operand(&inst, |val| {
                        changes |= homes.get(val.index()).is_some_and(|&home| loops.contains(found, block_of(home)))
                    });
                    if changes {
                        break;
                    }
                    home = preheader;
                }
                self.function.each_result(&inst, |val| homes[val.index()] = home);
                if home != label {
                    hoisted.entry(home).or_default().push(inst);
                    continue;
                }
                if let Some((_, preheader, true)) = own_loop {
                    let mut costly = None;
                    self.function
                        .each_operand(&inst, |val| costly = costly.or(self.is_costly(&inst, val).then_some(val)));
                    if let Some(a) = costly {
                        let known = constants.entry(preheader).or_default();
                        let dst = known
                            .iter()
                            .rev()
                            .take(16)
                            .find(|&&(other, _)| self.function.is_same_value(other, a))
                            .map(|&(_, dst)| dst)
                            .unwrap_or_else(|| {
                                let dst = self.function.add_value(Def::Result(Ty::I64, 0));
                                hoisted.entry(preheader).or_default().push(Inst::Copy { ty: Ty::I64, dst, a });
                                known.push_mut((a, dst)).1
                            });
                        self.function.map_operands(&mut inst, |val| if val == a { dst } else { val });
                        self.uses.resize(self.function.values.len(), 0);
                        self.uses[dst.index()] += 2;
                    }
                }
                self.function.insts[end] = inst;
                end += 1;
            }
            let code = &mut self.nodes[label.0 as usize].code;
            code.len = end as u32 - code.start;
        }
        if !hoisted.is_empty() {
            self.insert_before_terminators(flow, hoisted);
        }
    }

    fn insert_before_terminators(&mut self, flow: &Flow, mut added: HashMap<Label, Vec<Inst>>) {
        std::mem::swap(&mut self.function.insts, &mut self.old_insts);
        self.function.insts.clear();
        for label in flow.order().iter().copied().map(label_of) {
            let (start, old) = (self.function.insts.len(), &self.old_insts[self.positions(label)]);
            let (rest, last) = old.split_at(old.len() - 1);
            rest.iter()
                .chain(&added.remove(&label).unwrap_or_default())
                .chain(last)
                .for_each(|&inst| self.function.push(inst));
            self.nodes[label.0 as usize].code = Span::since(start, &self.function.insts);
        }
    }
}
