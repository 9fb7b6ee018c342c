//! The low-level IR as a control-flow graph, tidied for the optimising tier and the interpreter.
//!
//! [`Graph::build`] cuts a function into blocks, turns frame slots into values, simplifies, removes what is not
//! needed, and hoists out of loops. The result differs from [`crate::lir`] in these ways:
//!
//! - Blocks lie in no particular order, have no [`Inst::Block`], and keep their parameters in [`Graph::params`]. A
//!   jump passes all of its arguments at the same instant.
//! - A branch, a table, or the only indirect jump leads only to blocks with no other predecessor.
//! - A call that can leave by another edge is followed by a plain jump, whose block has no other predecessor.
//! - Whoever runs it clears all 64 bits above the result of an integer load, of a 32-bit [`Inst::Int`], and of a
//!   comparison.

mod blocks;
mod hoist;
mod moves;
mod order;
mod promote;
mod prune;
mod simplify;

use ir_analysis::{Edges, Flow};
use ir_core::{Block, GlobalId};

pub use moves::order_moves;
pub(crate) use simplify::swapped;

use crate::lir::{Address, Call, Callee, Def, Function, Inst, Label, Span, Ty, Val};

/// A block.
#[derive(Clone, Copy, Debug, Default)]
struct Node {
    /// A span of [`Function::insts`]; empty if the block cannot be reached.
    code: Span,
    /// A span of [`Graph::all_params`].
    params: Span,
    /// Spans of [`Graph::edges`], with no block twice.
    successors: Span,
    predecessors: Span,
    /// Whether it is entered by edges that cannot have code of their own.
    has_shared_entry: bool,
}

/// What a graph is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// If it has several indirect jumps, they may share their targets with other edges.
    Interpreting,
    /// It is this function. Only its first indirect jump stays; any others compare their address with each of their
    /// targets'. Loops get their costly constants from an [`Inst::Copy`].
    Compiling(GlobalId),
}

/// What is known about a graph's control flow.
pub struct Survey {
    /// Its dominators and loops.
    pub flow: Flow,
    /// Every block, each after its predecessors except along back edges. Loops are unbroken, and a block's likelier
    /// successor follows it if it can.
    pub order: Vec<Label>,
    /// By label: whether the block seldom runs.
    pub is_cold: Vec<bool>,
    /// By label: how often the block is thought to run for each call.
    pub frequencies: Vec<f32>,
}

/// One function. Its arrays are reused for the next.
#[derive(Default)]
pub struct Graph {
    /// The instructions, values and side tables.
    pub function: Function,
    /// The reachable blocks, in the order of the source.
    pub layout: Vec<Label>,
    /// How many operands refer to each value.
    pub uses: Vec<u32>,
    nodes: Vec<Node>,
    all_params: Vec<Val>,
    edges: Vec<Label>,
    /// The instructions before the current pass, which writes new ones.
    old_insts: Vec<Inst>,
}

/// The name under which [`ir_analysis`] knows a label.
pub fn block_of(label: Label) -> Block {
    Block::new(label.0 as usize)
}

/// The reverse of [`block_of`].
pub fn label_of(block: Block) -> Label {
    Label(block.index() as u32)
}

impl Edges for Graph {
    fn block_limit(&self) -> usize {
        self.nodes.len()
    }

    fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.after(label_of(block)).iter().copied().map(block_of)
    }

    fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.before(label_of(block)).iter().copied().map(block_of)
    }
}

impl Graph {
    /// Takes over `function`, leaving it with arrays to reuse. Gives the analysis of the result's control flow.
    pub fn build(&mut self, function: &mut Function, purpose: Purpose) -> Survey {
        std::mem::swap(&mut self.function, function);
        self.cut_blocks(purpose);
        self.function.params.resize(self.nodes.len(), Span::default());
        let flow = Flow::new(self);
        self.drop_unreachable(&flow);
        let variables = self.promote_slots(&flow);
        self.simplify(&flow, &variables);
        self.prune();
        let is_cold = order::cold_blocks(self, &flow);
        let order = order::block_order(self, &flow, &is_cold);
        let frequencies = order::frequencies(self, &flow, &order, &is_cold);
        self.hoist(&flow, &frequencies, purpose);
        Survey { flow, order, is_cold, frequencies }
    }

    /// One more than the highest label.
    pub fn label_count(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    fn node(&self, label: Label) -> &Node {
        &self.nodes[label.0 as usize]
    }

    /// Where a block's instructions are in [`Function::insts`].
    #[inline]
    pub fn positions(&self, label: Label) -> std::ops::Range<usize> {
        self.node(label).code.range()
    }

    /// A block's instructions.
    #[inline]
    pub fn code(&self, label: Label) -> &[Inst] {
        &self.function.insts[self.positions(label)]
    }

    /// A block's last instruction.
    #[inline]
    pub fn terminator(&self, label: Label) -> Inst {
        self.function.insts[self.positions(label).end - 1]
    }

    /// Whether a block has no code but a jump.
    pub fn only_jumps(&self, label: Label) -> bool {
        self.code(label)
            .iter()
            .all(|inst| matches!(inst, Inst::Jump { .. } | Inst::Location(_) | Inst::DebugValue { .. }))
    }

    /// A block's parameters.
    #[inline]
    pub fn params(&self, label: Label) -> &[Val] {
        &self.all_params[self.node(label).params.range()]
    }

    /// The blocks that a block can lead to. If it ends with a jump, that comes first.
    #[inline]
    pub fn after(&self, label: Label) -> &[Label] {
        &self.edges[self.node(label).successors.range()]
    }

    /// The blocks that can lead to a block.
    #[inline]
    pub fn before(&self, label: Label) -> &[Label] {
        &self.edges[self.node(label).predecessors.range()]
    }

    /// The call at the end of a block, if it has side exits. They are the block's successors after the first.
    #[inline]
    pub fn leaving_call(&self, label: Label) -> Option<&Call> {
        match *self.code(label) {
            [.., Inst::Call(index), Inst::Jump { .. }] if self.after(label).len() > 1 => {
                Some(&self.function.calls[index as usize])
            }
            _ => None,
        }
    }

    /// The arguments that a block passes on, if it ends with a jump.
    #[inline]
    pub fn arguments(&self, label: Label) -> &[Val] {
        match self.terminator(label) {
            Inst::Jump { args, .. } => &self.function.jump_args[args.range()],
            _ => &[],
        }
    }
}

impl Function {
    /// The type of a value that is computed at run time.
    #[inline]
    pub fn type_of(&self, val: Val) -> Option<Ty> {
        match self.values.get(val.index())? {
            Def::Result(ty, _) | Def::Param(ty, _) => Some(*ty),
            _ => None,
        }
    }

    /// Where the instruction that defines `val` is.
    #[inline]
    pub fn position_of(&self, val: Val) -> Option<usize> {
        if let Def::Result(_, position) = self.values.get(val.index())? { Some(*position as usize) } else { None }
    }

    /// The instruction that defines `val`.
    #[inline]
    pub fn definition(&self, val: Val) -> Option<&Inst> {
        Some(&self.insts[self.position_of(val)?])
    }

    /// Whether `a` and `b` are one value, or equal constants.
    pub fn is_same_value(&self, a: Val, b: Val) -> bool {
        match (self.def(a), self.def(b)) {
            (Def::Symbol(x), Def::Symbol(y)) => self.symbols[x as usize] == self.symbols[y as usize],
            (Def::Bits(x), Def::Bits(y)) => x == y,
            _ => a == b,
        }
    }

    /// The same for addresses.
    pub fn is_same_address(&self, a: Address, b: Address) -> bool {
        self.is_same_value(a.base, b.base) && a == Address { base: a.base, ..b }
    }

    /// The blocks that `inst`, if it is a call, can go to instead of returning.
    pub fn side_exits(&self, inst: &Inst) -> impl Iterator<Item = Label> + Clone {
        let call = if let Inst::Call(index) = *inst { Some(&self.calls[index as usize]) } else { None };
        let targets = match call.map(|call| &call.callee) {
            Some(Callee::Assembly { targets, .. }) => &self.labels[targets.range()],
            _ => &[],
        };
        let landing = call.and_then(|call| call.landing).map(|landing| self.landings[landing as usize].label);
        landing.into_iter().chain(targets.iter().copied())
    }

    /// Calls `visit` with each value that `inst` defines.
    #[inline(always)]
    pub fn each_result(&self, inst: &Inst, mut visit: impl FnMut(Val)) {
        let received = match *inst {
            Inst::Receive(transfers) => transfers,
            Inst::Call(index) => self.calls[index as usize].results,
            Inst::Checked { dst, .. } => return [dst, dst.next()].into_iter().for_each(visit),
            mut other => return other.result_mut().into_iter().for_each(|dst| visit(*dst)),
        };
        self.transfers[received.range()].iter().for_each(|transfer| visit(transfer.val));
    }

    /// Replaces each value that `inst` reads, in it or in the side tables. [`Val::NONE`] may be among them.
    #[inline(always)]
    pub fn map_operands(&mut self, inst: &mut Inst, mut map: impl FnMut(Val) -> Val) {
        crate::operands::operands!(self, inst, |val: &mut Val| *val = map(*val), mut);
    }

    /// Appends `inst`, and makes it the definition of its results.
    #[inline]
    pub fn push(&mut self, inst: Inst) {
        self.insts.push(inst);
        self.claim_results(self.insts.len() - 1);
    }

    #[inline]
    fn claim_results(&mut self, position: usize) {
        let mut values = std::mem::take(&mut self.values);
        self.each_result(&self.insts[position], |val| {
            if let Def::Result(_, own) = &mut values[val.index()] {
                *own = position as u32;
            }
        });
        self.values = values;
    }
}

impl Inst {
    /// The field that names the instruction's first result, unless that is in a side table.
    #[inline(always)]
    pub fn result_mut(&mut self) -> Option<&mut Val> {
        use Inst::*;
        match self {
            Copy { dst, .. } | Int { dst, .. } | Bits { dst, .. } | Checked { dst, .. } | Extend { dst, .. } => {
                Some(dst)
            }
            Compare { dst, .. } | Select { dst, .. } | Float { dst, .. } | Convert { dst, .. } => Some(dst),
            Reinterpret { dst, .. } | Machine { dst, .. } | Lea { dst, .. } | Load { dst, .. } => Some(dst),
            MaskedLoad { dst, .. }
            | Exchange { dst, .. }
            | CompareExchange { dst, .. }
            | GrowStack { dst, .. }
            | ReadRegister { dst, .. } => Some(dst),
            _ => None,
        }
    }
}
