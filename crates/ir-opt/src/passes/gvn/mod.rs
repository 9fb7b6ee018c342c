//! Global value numbering: an instruction that repeats one that dominates it gives way to it, and one that the
//! branches leading to it have decided becomes a constant. Loads are in [`loads`].

mod loads;

use crate::analysis::conditions::{Comparison, truth};
use crate::function::Func;
use ir_analysis::Flow;
use ir_core::{BinaryOp, Block, Const, HashMap, Inst, IntPredicate, Op, Opcode, Use, Value};
use loads::Loads;
use smallvec::SmallVec;

/// How many uses of a value are looked at when a branch shows it to be a constant.
const MAX_USES: usize = 128;
/// How many of the latest conditions on a value are consulted.
const MAX_FACTS: usize = 8;

type Expression = ([u32; 3], SmallVec<[Value; 4]>);

struct Numbering<'f> {
    flow: &'f Flow,
    /// Blocks are visited in the order of the dominator tree, so an entry that does not dominate is finished with.
    expressions: HashMap<Expression, Inst>,
    /// The comparisons that hold of a value, each from a block on.
    facts: HashMap<Value, SmallVec<[(Block, Comparison); 2]>>,
}

pub fn run(f: &mut Func) {
    number(f, true);
}

/// Without loads that are known only on some paths: LLVM's `early-cse`.
pub fn run_early(f: &mut Func) {
    number(f, false);
}

fn number(f: &mut Func, is_thorough: bool) {
    let flow = f.flow();
    let mut loads = Loads::new(f, &flow);
    let mut numbering = Numbering { flow: &flow, expressions: HashMap::default(), facts: HashMap::default() };
    for &block in flow.order() {
        numbering.learn(f, block);
        let mut cursor = f.first(block);
        while let Some(inst) = cursor {
            cursor = f.next(inst);
            match f.opcode(inst) {
                Opcode::Load => loads.load(f, inst),
                Opcode::Store => loads.store(f, inst),
                Opcode::Call if f.touch(inst) != 0 => loads.call(f, inst),
                _ => numbering.visit(f, inst),
            }
        }
    }
    if is_thorough {
        loads.join_paths(f);
    }
    loads.finish(f);
}

impl Numbering<'_> {
    /// Takes note of what holds in `block` because of the edge into it.
    fn learn(&mut self, f: &mut Func, block: Block) {
        let Some(from) = f.only_predecessor(block) else { return };
        for fact in f.edge_facts(from, block) {
            // Equal pointers need not be interchangeable, unless they are null.
            let is_constant = f.int(fact.rhs).is_some() || fact.rhs == Const::NULL.into();
            if let Some(inst) = fact.lhs.as_inst().filter(|_| fact.predicate == IntPredicate::Eq && is_constant) {
                let is_after = |&site: &Use| self.flow.dominates(block, f.block_of_use(site));
                let sites: SmallVec<[Use; 4]> = f.uses(inst).take(MAX_USES).filter(is_after).collect();
                sites.into_iter().for_each(|site| f.set_operand(site.user, site.index, fact.rhs));
            }
            let subject = f.as_range_test(fact).map_or(fact.lhs, |(value, _)| value);
            for value in [subject, fact.rhs].into_iter().filter(|value| value.as_inst().is_some()) {
                let facts = self.facts.entry(value).or_default();
                while facts.last().is_some_and(|&(start, _)| !self.flow.dominates(start, block)) {
                    facts.pop();
                }
                facts.push((block, fact));
            }
        }
    }

    fn decide(&self, f: &Func, block: Block, question: Comparison) -> Option<bool> {
        let subject = f.as_range_test(question).map_or(question.lhs, |(value, _)| value);
        let facts = self.facts.get(&subject)?.iter().rev().take(MAX_FACTS);
        facts.filter(|&&(start, _)| self.flow.dominates(start, block)).find_map(|&(_, fact)| f.implies(fact, question))
    }

    fn visit(&mut self, f: &mut Func, inst: Inst) {
        let (block, is_phi) = (f.block_of(inst), f.opcode(inst) == Opcode::Phi);
        if !(f.is_pure(inst) || is_phi && f.operands(inst).len() <= 16) {
            return;
        } else if let Some(constant) = f.fold_inst(inst, Value::as_const) {
            return f.replace(inst, constant.into());
        } else if let Some(answer) = f.as_comparison(inst.into()).and_then(|question| self.decide(f, block, question)) {
            return f.replace(inst, truth(answer));
        }
        let (shape, mut operands) = (f.shape(inst), SmallVec::<[Value; 4]>::from_slice(f.operands(inst)));
        match f.op(inst) {
            Op::Binary { op: BinaryOp::Add | BinaryOp::Mul | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, .. }
            | Op::ICmp { predicate: IntPredicate::Eq | IntPredicate::Ne, .. } => operands.sort_unstable(),
            Op::ExtractValue { indices, .. } | Op::InsertValue { indices, .. } => {
                operands.extend(indices.iter().map(|&index| Value::forward(index)));
            }
            Op::Phi { incoming, .. } => {
                let mut entries: SmallVec<[_; 8]> =
                    incoming.iter().map(|entry| [entry.block.into(), entry.value]).collect();
                entries.sort_unstable();
                operands = entries.into_iter().flatten().chain([block.into()]).collect();
            }
            _ => {}
        }
        let earlier = self.expressions.entry((shape, operands)).or_insert(inst);
        let is_same_call = f.opcode(inst) != Opcode::Call || f.op(inst) == f.op(*earlier);
        if *earlier != inst && is_same_call && self.flow.dominates(f.block_of(*earlier), block) {
            f.merge_into(inst, *earlier);
        } else {
            *earlier = inst;
        }
    }
}
