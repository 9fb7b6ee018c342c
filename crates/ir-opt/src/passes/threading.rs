//! Jump threading: where a predecessor already decides the branch at the end of a block, it gets a copy of the block
//! that jumps straight on.

use crate::analysis::conditions::{Comparison, is_equality, truth};
use crate::edit::duplicate::Copies;
use crate::function::Func;
use ir_core::{Block, Const, IntPredicate, Opcode, Value};
use smallvec::SmallVec;

const MAX_ROUNDS: usize = 4;
/// The most code that is copied for one destination.
const MAX_COST: u32 = 8;
const MAX_PREDECESSORS: usize = 256;
/// How many edges before the block are searched for conditions.
const MAX_EDGES: usize = 3;

pub fn run(f: &mut Func) {
    for _ in 0..MAX_ROUNDS {
        let (flow, edits) = (f.flow(), f.edits());
        // Blocks that were copied in this round have uses waiting for repair, so their conditions cannot be trusted.
        let (mut copies, mut is_stale) = (Copies::default(), vec![false; f.block_limit()]);
        for &block in flow.order() {
            if !flow.loops(f.body()).is_header(block) && is_candidate(f, block) {
                is_stale[block.index()] = thread(f, &mut copies, block, &is_stale);
            }
        }
        copies.repair(f);
        if f.edits() == edits {
            break;
        }
        super::simplify_cfg::run_early(f);
    }
}

fn is_candidate(f: &Func, block: Block) -> bool {
    let last = f.terminator(block);
    let mut cost = 0;
    matches!(f.opcode(last), Opcode::CondBr | Opcode::Switch)
        && (2..=MAX_PREDECESSORS).contains(&f.predecessors(block).take(MAX_PREDECESSORS + 1).count())
        && !f.is_landing_pad(block)
        && f.block_insts(block).take_while(|&inst| inst != last).enumerate().all(|(count, inst)| {
            cost += f.cost(inst);
            cost <= MAX_COST && count < 64 && f.is_duplicable(inst)
        })
}

fn thread(f: &mut Func, copies: &mut Copies, block: Block, is_stale: &[bool]) -> bool {
    let (last, mut decided) = (f.terminator(block), Vec::new());
    for from in f.distinct_predecessors(block).into_iter().filter(|&from| f.can_retarget(from)) {
        let mut edge = Edge { f, from, block, facts: SmallVec::new() };
        let (mut source, mut target) = (Some(from), block);
        for _ in 0..MAX_EDGES {
            let Some(at) = source.filter(|at| is_stale.get(at.index()) == Some(&false) && *at != block) else { break };
            edge.facts.extend(f.edge_facts(at, target));
            (source, target) = (f.only_predecessor(at), at);
        }
        let destination =
            edge.evaluate(f.operands(last)[0], 4).as_const().and_then(|value| f.destination(f.op(last), value));
        decided.extend(destination.filter(|&to| to != block).map(|to| (to, from)));
    }
    decided.sort_unstable();
    for group in decided.chunk_by(|a, b| a.0 == b.0) {
        let sources: Vec<Block> = group.iter().map(|&(_, from)| from).collect();
        copies.peel(f, &[block], &sources, Some(group[0].0));
    }
    !decided.is_empty()
}

/// A block as it is when it is entered from one predecessor.
struct Edge<'f, 'a> {
    f: &'f Func<'a>,
    from: Block,
    block: Block,
    facts: SmallVec<[Comparison; 8]>,
}

impl Edge<'_, '_> {
    /// `value` as a constant, or as a value from before the block. Otherwise it is the block itself.
    fn evaluate(&self, value: Value, depth: u32) -> Value {
        let (f, unknown) = (self.f, Value::from(self.block));
        let Some(inst) = value.as_inst().filter(|_| !f.is_outside(value, self.block)) else {
            return self.settle(value);
        };
        if f.opcode(inst) == Opcode::Phi {
            return self.settle(f.incoming_from(inst, self.from));
        } else if depth == 0 || f.operands(inst).len() > 3 {
            return unknown;
        }
        let operands: SmallVec<[Value; 3]> =
            f.operands(inst).iter().map(|&operand| self.evaluate(operand, depth - 1)).collect();
        let constants: Option<SmallVec<[Const; 3]>> = operands.iter().map(|operand| operand.as_const()).collect();
        if let Some(result) = constants.and_then(|constants| f.fold_with(f.ty(inst), f.op(inst), &constants)) {
            return result.into();
        } else if f.opcode(inst) == Opcode::Select && f.int(operands[0]).is_some() {
            return operands[if operands[0] == truth(true) { 1 } else { 2 }];
        }
        let question = f.as_comparison(value).filter(|_| !operands.contains(&unknown));
        question
            .and_then(|own| self.answer(Comparison { lhs: operands[0], rhs: operands[1], ..own }))
            .map_or(unknown, truth)
    }

    /// The constant that the edge shows `value` to be, or else `value`.
    fn settle(&self, value: Value) -> Value {
        let is_equation = |fact: &&Comparison| {
            (fact.predicate, fact.lhs) == (IntPredicate::Eq, value) && self.f.int(fact.rhs).is_some()
        };
        self.facts.iter().find(is_equation).map_or(value, |fact| fact.rhs)
    }

    fn answer(&self, question: Comparison) -> Option<bool> {
        if question.rhs == Const::NULL.into() && is_equality(question.predicate) && self.f.is_non_null(question.lhs) {
            return Some(question.predicate == IntPredicate::Ne);
        }
        self.facts.iter().find_map(|&fact| self.f.implies(fact, question))
    }
}
