//! Sparse conditional constant propagation: takes every block to be dead and every value to be constant until shown
//! otherwise, which finds constants that go round loops.

use crate::function::Func;
use ir_core::{Block, Const, HashSet, Inst, Op, Opcode, Value};

/// A `phi` with more entries is taken to vary, since each new edge would have all of them looked at again.
const MAX_ENTRIES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Knowledge {
    Unseen,
    Constant(Const),
    Varying,
}

struct Solver<'f, 'a> {
    f: &'f Func<'a>,
    values: Vec<Knowledge>,
    is_live: Vec<bool>,
    edges: HashSet<(Block, Block)>,
    pending: Vec<Inst>,
}

impl Func<'_> {
    /// Where a conditional branch or `switch` goes if its condition is `value`, an integer.
    pub fn destination(&self, terminator: Op<'_>, value: Const) -> Option<Block> {
        matches!(self.module.constant(value), ir_core::Constant::Int { .. } | ir_core::Constant::WideInt { .. })
            .then_some(())?;
        match terminator {
            Op::CondBr { if_true, if_false, .. } => Some(if value == Const::TRUE { if_true } else { if_false }),
            Op::Switch { default, cases, .. } => {
                Some(cases.iter().find(|case| case.value == value).map_or(default, |case| case.target))
            }
            _ => None,
        }
    }
}

impl Solver<'_, '_> {
    fn of(&self, value: Value) -> Knowledge {
        value
            .as_inst()
            .map_or(value.as_const().map_or(Knowledge::Varying, Knowledge::Constant), |inst| self.values[inst.index()])
    }

    fn enter(&mut self, from: Block, to: Block) {
        if !self.edges.insert((from, to)) {
        } else if std::mem::replace(&mut self.is_live[to.index()], true) {
            self.pending.extend(self.f.phis(to));
        } else {
            let start = self.pending.len();
            self.pending.extend(self.f.block_insts(to));
            self.pending[start..].reverse();
        }
    }

    fn evaluate(&self, inst: Inst) -> Knowledge {
        let (f, block) = (self.f, self.f.block_of(inst));
        let meet = |a, b| match (a, b) {
            (Knowledge::Unseen, other) | (other, Knowledge::Unseen) => other,
            _ => {
                if a == b {
                    a
                } else {
                    Knowledge::Varying
                }
            }
        };
        match f.op(inst) {
            Op::Phi { incoming, .. } if incoming.len() > MAX_ENTRIES => Knowledge::Varying,
            Op::Phi { incoming, .. } => {
                let live = incoming.iter().filter(|entry| self.edges.contains(&(entry.block, block)));
                live.map(|entry| self.of(entry.value)).fold(Knowledge::Unseen, meet)
            }
            _ if f.operands(inst).iter().any(|&operand| self.of(operand) == Knowledge::Unseen) => Knowledge::Unseen,
            Op::Select { condition, if_true, if_false, .. } => match self.of(condition) {
                Knowledge::Constant(Const::TRUE) => self.of(if_true),
                Knowledge::Constant(Const::FALSE) => self.of(if_false),
                _ => meet(self.of(if_true), self.of(if_false)),
            },
            _ => {
                let constant =
                    |operand| if let Knowledge::Constant(constant) = self.of(operand) { Some(constant) } else { None };
                f.fold_inst(inst, constant).map_or(Knowledge::Varying, Knowledge::Constant)
            }
        }
    }

    fn visit(&mut self, inst: Inst) {
        let (f, block) = (self.f, self.f.block_of(inst));
        if f.opcode(inst).is_terminator() {
            let is_choice = matches!(f.opcode(inst), Opcode::CondBr | Opcode::Switch);
            match if is_choice { self.of(f.operands(inst)[0]) } else { Knowledge::Varying } {
                Knowledge::Unseen => {}
                Knowledge::Constant(value) if let Some(to) = f.destination(f.op(inst), value) => self.enter(block, to),
                _ => f.successors(block).for_each(|to| self.enter(block, to)),
            }
        }
        let old = self.values[inst.index()];
        if old != Knowledge::Varying {
            let new = if f.opcode(inst).is_terminator() { Knowledge::Varying } else { self.evaluate(inst) };
            if new != old {
                self.values[inst.index()] = if old == Knowledge::Unseen { new } else { Knowledge::Varying };
                self.pending.extend(f.users(inst).filter(|&user| self.is_live[f.block_of(user).index()]));
            }
        }
    }
}

pub fn run(f: &mut Func) {
    f.flow();
    let (values, is_live) = (vec![Knowledge::Unseen; f.inst_limit()], vec![false; f.block_limit()]);
    let mut solver = Solver { f, values, is_live, edges: HashSet::default(), pending: Vec::new() };
    f.arguments().for_each(|argument| solver.values[argument.index()] = Knowledge::Varying);
    solver.enter(Block::ENTRY, Block::ENTRY);
    while let Some(inst) = solver.pending.pop() {
        solver.visit(inst);
    }
    for (index, knowledge) in solver.values.into_iter().enumerate() {
        if let Knowledge::Constant(constant) = knowledge {
            f.replace(Inst::new(index), constant.into());
        }
    }
    for block in f.blocks().collect::<Vec<_>>() {
        super::simplify_cfg::fold_terminator(f, block);
    }
    f.flow();
}
