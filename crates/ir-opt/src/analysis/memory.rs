//! The states that memory goes through, as if all of it were one variable in SSA form.

use super::effects::WRITE;
use crate::function::Func;
use ir_analysis::Flow;
use ir_core::{Block, Inst};

/// Memory as it is at some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    /// As the function finds it.
    Entry,
    /// As this instruction leaves it.
    After(Inst),
    /// At the start of a block whose predecessors leave it in different states.
    Join(Block),
}

/// The state at each instruction and at the end of each block.
pub struct Memory {
    before: Vec<State>,
    at_end: Vec<State>,
}

impl Memory {
    pub fn new(f: &Func, flow: &Flow) -> Self {
        let (mut writes, mut joins, mut pending) =
            (vec![false; f.inst_limit()], vec![false; f.block_limit()], Vec::new());
        for &block in flow.order() {
            let mut any = false;
            for inst in f.block_insts(block) {
                writes[inst.index()] = f.touch(inst) & WRITE != 0;
                any |= writes[inst.index()];
            }
            pending.extend(any.then_some(block));
        }
        flow.place_phis(f.body(), &mut pending, |join| !std::mem::replace(&mut joins[join.index()], true));
        let mut memory =
            Self { before: vec![State::Entry; f.inst_limit()], at_end: vec![State::Entry; f.block_limit()] };
        for &block in flow.order() {
            let inherited = flow.immediate(block).map_or(State::Entry, |parent| memory.at_end(parent));
            let mut state = if joins[block.index()] { State::Join(block) } else { inherited };
            for inst in f.block_insts(block) {
                memory.before[inst.index()] = state;
                if writes[inst.index()] {
                    state = State::After(inst);
                }
            }
            memory.at_end[block.index()] = state;
        }
        memory
    }

    /// The state that `inst`, which existed at the time of the analysis, finds.
    pub fn before(&self, inst: Inst) -> State {
        self.before[inst.index()]
    }

    pub fn at_end(&self, block: Block) -> State {
        self.at_end[block.index()]
    }
}
