//! Puts a variable with several definitions into SSA form, making only the `phi`s that are asked for.
//!
//! The cost is in the number of definitions and their iterated frontier, not in the size of the function.

use crate::function::Func;
use ir_analysis::Flow;
use ir_core::{Block, Inst, Type, Value};

/// A block that defines the variable, or where definitions meet, or both.
#[derive(Clone, Copy, Default)]
struct Mark {
    /// The variable that the rest is about.
    stamp: u32,
    at_end: Option<Value>,
    is_join: bool,
    phi: Option<Inst>,
}

/// Builds SSA form for one variable after another.
pub struct Ssa<'f> {
    flow: &'f Flow,
    ty: Type,
    stamp: u32,
    marks: Vec<Mark>,
    /// From each of these places in the order of blocks on, the nearest marked dominator.
    nearest: Vec<(u32, Option<Block>)>,
    /// The `phi`s made for the variable, and how many of them have their entries.
    phis: Vec<Inst>,
    filled: usize,
}

impl<'f> Ssa<'f> {
    pub fn new(f: &Func, flow: &'f Flow) -> Self {
        let marks = vec![Mark::default(); f.block_limit()];
        Self { flow, ty: Type::VOID, stamp: 0, marks, nearest: Vec::new(), phis: Vec::new(), filled: 0 }
    }

    /// Starts on a variable that holds these values at the end of these blocks. Of two for one block, the later counts.
    pub fn begin(&mut self, f: &Func, ty: Type, definitions: impl IntoIterator<Item = (Block, Value)>) {
        (self.ty, self.stamp, self.filled) = (ty, self.stamp + 1, 0);
        self.phis.clear();
        let (flow, stamp, mut marked) = (self.flow, self.stamp, Vec::new());
        fn mark<'m>(marks: &'m mut [Mark], marked: &mut Vec<Block>, block: Block, stamp: u32) -> &'m mut Mark {
            let mark = &mut marks[block.index()];
            if mark.stamp != stamp {
                *mark = Mark { stamp, ..Mark::default() };
                marked.push(block);
            }
            mark
        }
        for (block, value) in definitions.into_iter().filter(|&(block, _)| flow.is_reachable(block)) {
            mark(&mut self.marks, &mut marked, block, stamp).at_end = Some(value);
        }
        flow.place_phis(f.body(), &mut marked.clone(), |join| {
            !std::mem::replace(&mut mark(&mut self.marks, &mut marked, join, stamp).is_join, true)
        });
        marked.sort_unstable_by_key(|&block| flow.place(block));
        self.nearest.clear();
        let mut open: Vec<(u32, Block)> = Vec::new();
        for next in marked.into_iter().map(Some).chain([None]) {
            let place = next.map_or(u32::MAX, |block| flow.place(block));
            while let Some((end, _)) = open.pop_if(|(end, _)| *end <= place) {
                self.nearest.push((end, open.last().map(|&(_, block)| block)));
            }
            if let Some(block) = next {
                open.push((place + flow.span(block).len() as u32, block));
                self.nearest.push((place, next));
            }
        }
    }

    fn phi(&mut self, f: &mut Func, block: Block) -> Value {
        let make = || {
            self.phis.push(f.add_phi(block, self.ty));
            self.phis[self.phis.len() - 1]
        };
        (*self.marks[block.index()].phi.get_or_insert_with(make)).into()
    }

    /// The variable's value at the end of `block`; `undef` before any definition.
    pub fn at_end(&mut self, f: &mut Func, block: Block) -> Value {
        let place = self.flow.place(block);
        let after = self.nearest.partition_point(|&(start, _)| start <= place);
        match after.checked_sub(1).and_then(|at| self.nearest[at].1) {
            Some(block) => match self.marks[block.index()].at_end {
                Some(value) => f.latest(value),
                None => self.phi(f, block),
            },
            None => f.undef(self.ty),
        }
    }

    /// The variable's value at the start of `block`.
    pub fn at_start(&mut self, f: &mut Func, block: Block) -> Value {
        let mark = self.marks[block.index()];
        match self.flow.immediate(block) {
            _ if mark.stamp == self.stamp && mark.is_join => self.phi(f, block),
            Some(parent) => self.at_end(f, parent),
            None => f.undef(self.ty),
        }
    }

    /// Gives the new `phi`s their entries, and returns them.
    pub fn finish(&mut self, f: &mut Func) -> &[Inst] {
        let mut sources = Vec::new();
        while let Some(&phi) = self.phis.get(self.filled) {
            self.filled += 1;
            sources.extend(f.predecessors(f.block_of(phi)));
            for from in sources.drain(..) {
                let value = self.at_end(f, from);
                f.add_incoming(phi, value, from);
            }
        }
        &self.phis
    }
}
