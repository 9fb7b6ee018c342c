//! Passes over loops, and the form that they share: one way in through a preheader, and one way round through a latch.

pub mod counted;
pub mod hoist;
pub mod idioms;
pub mod rotate;
pub mod unroll;
pub mod widen;

use crate::function::Func;
use ir_analysis::{Flow, Loop, Loops};
use ir_core::{AttachmentKind, Block, Opcode, Value};
use smallvec::SmallVec;
use std::rc::Rc;

/// A loop in the shared form.
#[derive(Clone, Copy)]
pub struct Shape<'l> {
    pub loops: &'l Loops,
    pub own: &'l Loop,
    pub header: Block,
    /// The only block outside that jumps to the header. It jumps nowhere else.
    pub preheader: Block,
    /// The only block inside that jumps to the header.
    pub latch: Block,
}

impl<'l> Shape<'l> {
    pub fn new(f: &Func, loops: &'l Loops, own: &'l Loop) -> Option<Self> {
        let mut sources = f.predecessors(own.header);
        let (first, second) = (sources.next()?, sources.next()?);
        let (latch, preheader) = if loops.contains(own, first) { (first, second) } else { (second, first) };
        let is_simple =
            sources.next().is_none() && loops.contains(own, latch) && f.opcode(f.terminator(preheader)) == Opcode::Br;
        is_simple.then_some(Self { loops, own, header: own.header, preheader, latch })
    }

    pub fn blocks(&self) -> &'l [Block] {
        self.loops.blocks(self.own)
    }

    pub fn contains(&self, block: Block) -> bool {
        self.loops.contains(self.own, block)
    }

    /// Whether `value` is computed outside the loop.
    pub fn is_invariant(&self, f: &Func, value: Value) -> bool {
        value.as_inst().is_none_or(|inst| !self.contains(f.block_of(inst)))
    }

    pub fn is_exiting(&self, f: &Func, block: Block) -> bool {
        f.successors(block).any(|to| !self.contains(to))
    }

    /// The blocks outside that the loop jumps to, each once.
    pub fn exits(&self, f: &Func) -> Vec<Block> {
        exits(f, self.loops, self.own)
    }
}

fn exits(f: &Func, loops: &Loops, own: &Loop) -> Vec<Block> {
    let mut exits: Vec<Block> = loops
        .blocks(own)
        .iter()
        .flat_map(|&block| f.successors(block))
        .filter(|&to| !loops.contains(own, to))
        .collect();
    exits.sort_unstable();
    exits.dedup();
    exits
}

/// Gives each loop a preheader and one latch, where its edges allow. Returns the flow if there is a loop at all.
pub fn prepare(f: &mut Func) -> Option<Rc<Flow>> {
    let flow = f.flow();
    let loops = flow.loops(f.body());
    for own in loops.all() {
        let (inside, outside): (SmallVec<[Block; 4]>, SmallVec<[Block; 4]>) =
            f.predecessors(own.header).partition(|&from| loops.contains(own, from));
        if outside.len() > 1 || f.opcode(f.terminator(outside[0])) != Opcode::Br {
            f.split_edges(&outside, own.header);
        }
        if inside.len() > 1
            && let Some(latch) = f.split_edges(&inside, own.header)
            && let Some(hints) = inside.iter().find_map(|&old| f.attachment(f.terminator(old), AttachmentKind::LOOP))
        {
            let jump = f.terminator(latch);
            f.attach(jump, AttachmentKind::LOOP, hints);
        }
    }
    (!loops.all().is_empty()).then(|| f.flow())
}

/// LLVM's `loop-simplify`.
pub fn simplify(f: &mut Func) {
    prepare(f);
}
