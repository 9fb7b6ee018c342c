//! Dominance frontiers, in memory proportional to the edges. Listed block by block, those of nested loops are quadratic.
//!
//! A block is followed in [`Flow::order`] by all that it dominates, so the edges that leave those form a range. Such an
//! edge leads to the block's frontier if the immediate dominator of its target comes before the block.

use crate::{Edges, Flow};
use ir_core::Block;
use std::ops::Range;

const TAKEN: u32 = u32::MAX;

#[derive(Debug)]
pub(crate) struct Frontiers {
    /// The targets of the edges that are not the dominator tree's, by the places of their sources.
    targets: Vec<Block>,
    /// For each place, where its edges start.
    starts: Vec<u32>,
    /// A binary tree of minima over the edges, with its root at 1. An edge counts for the blocks after this place: that
    /// of its target's dominator, or of the source of the previous edge to that target, so that each is found once.
    least: Vec<u32>,
    /// The nodes that a search has changed, with their values.
    changes: Vec<(usize, u32)>,
}

impl Frontiers {
    pub fn new(body: &impl Edges, flow: &Flow) -> Self {
        let (mut targets, mut starts, mut keys) = (Vec::new(), vec![0], Vec::new());
        let mut last_sources = vec![0; body.block_limit()];
        for &source in flow.order() {
            for target in body.successors(source) {
                if let Some(dominator) = flow.immediate(target).filter(|&dominator| dominator != source) {
                    let previous = std::mem::replace(&mut last_sources[target.index()], flow.place(source));
                    targets.push(target);
                    keys.push(flow.place(dominator).max(previous));
                }
            }
            starts.push(targets.len() as u32);
        }
        let leaves = keys.len().next_power_of_two();
        let mut least = vec![TAKEN; 2 * leaves];
        least[leaves..][..keys.len()].copy_from_slice(&keys);
        (1..leaves).rev().for_each(|node| least[node] = least[2 * node].min(least[2 * node + 1]));
        Self { targets, starts, least, changes: Vec::new() }
    }

    /// See [`Flow::place_phis`]. Each edge is followed at most once.
    pub fn iterate(&mut self, flow: &Flow, pending: &mut Vec<Block>, mut mark: impl FnMut(Block) -> bool) {
        while let Some(block) = pending.pop() {
            if flow.is_reachable(block) {
                let place = flow.place(block);
                let edges = self.starts[place as usize]..self.starts[place as usize + flow.span(block).len()];
                let all = 0..self.least.len() as u32 / 2;
                self.take(1, all, &edges, place, &mut |join| pending.extend(mark(join).then_some(join)));
            }
        }
        self.changes.drain(..).rev().for_each(|(node, value)| self.least[node] = value);
    }

    /// Takes from under `node`, which covers `own`, those of the `wanted` edges that count for the block at `place`.
    fn take(&mut self, node: usize, own: Range<u32>, wanted: &Range<u32>, place: u32, found: &mut impl FnMut(Block)) {
        if self.least[node] >= place || own.start.max(wanted.start) >= own.end.min(wanted.end) {
            return;
        }
        self.changes.push((node, self.least[node]));
        self.least[node] = if own.len() == 1 {
            found(self.targets[own.start as usize]);
            TAKEN
        } else {
            let middle = own.start.midpoint(own.end);
            self.take(2 * node, own.start..middle, wanted, place, found);
            self.take(2 * node + 1, middle..own.end, wanted, place, found);
            self.least[2 * node].min(self.least[2 * node + 1])
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random_graphs::{body_with, random_edges};
    use ir_core::OpenBody;
    use proptest::prelude::*;
    use std::collections::BTreeSet;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn phis_go_where_dominance_ends(edges in random_edges(24, 4)) {
            let body = OpenBody::from(body_with(&edges));
            let flow = Flow::new(&body);
            let ends_at = |block: Block, join: Block| {
                (block == join || !flow.dominates(block, join))
                    && body.predecessors(join).any(|from| flow.is_reachable(from) && flow.dominates(block, from))
            };
            for definitions in flow.order().chunks(2) {
                let (mut expected, mut pending) = (BTreeSet::new(), definitions.to_vec());
                while let Some(block) = pending.pop() {
                    pending.extend(flow.order().iter().filter(|&&join| ends_at(block, join) && expected.insert(join)));
                }
                let mut found = BTreeSet::new();
                flow.place_phis(&body, &mut definitions.to_vec(), |join| found.insert(join));
                prop_assert_eq!(found, expected);
            }
        }
    }
}
