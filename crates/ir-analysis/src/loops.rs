//! Natural loops: those with one entry, the header, which dominates the rest. Other cycles are not loops here.

use crate::{Edges, Flow};
use ir_core::Block;
use std::ops::Range;

const NONE: u32 = u32::MAX;

/// One loop.
#[derive(Clone, Debug)]
pub struct Loop {
    /// Its only entry.
    pub header: Block,
    /// How many loops it is in, itself included.
    pub depth: u32,
    /// Whether it holds no other loop.
    pub is_innermost: bool,
    parent: u32,
    /// Its blocks, with those of inner loops, in `Loops::blocks`.
    span: Range<u32>,
}

/// The loops of one body.
#[derive(Clone, Debug, Default)]
pub struct Loops {
    loops: Vec<Loop>,
    blocks: Vec<Block>,
    /// For each block, its innermost loop and its place in `blocks`.
    owners: Vec<(u32, u32)>,
}

impl Loops {
    pub(crate) fn new(body: &impl Edges, flow: &Flow) -> Self {
        let (mut loops, mut owners) = (Vec::<Loop>::new(), vec![(NONE, NONE); body.block_limit()]);
        // For each loop, one that holds it, leading to the outermost found so far.
        let (mut outer, mut pending) = (Vec::<u32>::new(), Vec::new());
        let reachable_before = |block| body.predecessors(block).filter(|&from| flow.is_reachable(from));
        for &header in flow.order().iter().rev() {
            pending.extend(reachable_before(header).filter(|&from| flow.dominates(header, from)));
            if pending.is_empty() {
                continue;
            }
            let own = loops.len() as u32;
            let mut found = Loop { header, depth: 1, is_innermost: true, parent: NONE, span: 0..1 };
            outer.push(own);
            owners[header.index()].0 = own;
            while let Some(block) = pending.pop() {
                let mut inner = owners[block.index()].0;
                if inner == NONE {
                    owners[block.index()].0 = own;
                    found.span.end += 1;
                    pending.extend(reachable_before(block));
                    continue;
                }
                while outer[inner as usize] != inner {
                    outer[inner as usize] = outer[outer[inner as usize] as usize];
                    inner = outer[inner as usize];
                }
                if inner != own {
                    (outer[inner as usize], loops[inner as usize].parent) = (own, own);
                    found.is_innermost = false;
                    found.span.end += loops[inner as usize].span.end;
                    pending.extend(reachable_before(loops[inner as usize].header));
                }
            }
            loops.push(found);
        }
        // So far each span is only a size. Blocks take their places in order, and a header brings its loop's room.
        let (mut blocks, mut free) = (Vec::new(), vec![0; loops.len()]);
        for &block in flow.order() {
            let own = owners[block.index()].0 as usize;
            let Some(&Loop { header, parent, span: Range { end: size, .. }, .. }) = loops.get(own) else { continue };
            if header == block {
                let start = free.get(parent as usize).copied().unwrap_or(blocks.len() as u32);
                match free.get_mut(parent as usize) {
                    Some(next) => (*next, loops[own].depth) = (*next + size, loops[parent as usize].depth + 1),
                    None => blocks.resize((start + size) as usize, block),
                }
                (free[own], loops[own].span) = (start, start..start + size);
            }
            (blocks[free[own] as usize], owners[block.index()].1) = (block, free[own]);
            free[own] += 1;
        }
        Self { loops, blocks, owners }
    }

    /// Every loop, each before those that hold it.
    pub fn all(&self) -> &[Loop] {
        &self.loops
    }

    /// The blocks of a loop and of the loops in it, each after its dominators.
    pub fn blocks(&self, of: &Loop) -> &[Block] {
        &self.blocks[of.span.start as usize..of.span.end as usize]
    }

    /// Whether `block` is in the loop, at any depth. Blocks added since the analysis are not.
    #[inline]
    pub fn contains(&self, of: &Loop, block: Block) -> bool {
        self.owners.get(block.index()).is_some_and(|(_, place)| of.span.contains(place))
    }

    /// The innermost loop that holds `block`.
    #[inline]
    pub fn of(&self, block: Block) -> Option<&Loop> {
        self.loops.get(self.owners.get(block.index())?.0 as usize)
    }

    /// Whether `block` is the header of a loop.
    pub fn is_header(&self, block: Block) -> bool {
        self.of(block).is_some_and(|found| found.header == block)
    }

    /// How many loops hold `block`.
    pub fn depth(&self, block: Block) -> u32 {
        self.of(block).map_or(0, |found| found.depth)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random_graphs::{body_with, random_edges};
    use ir_core::OpenBody;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_loop_is_what_reaches_its_back_edges(edges in random_edges(16, 3)) {
            let body = OpenBody::from(body_with(&edges));
            let flow = Flow::new(&body);
            let loops = flow.loops(&body);
            let before = |block| body.predecessors(block).filter(|&from| flow.is_reachable(from));
            for &header in flow.order() {
                let mut pending: Vec<_> = before(header).filter(|&from| flow.dominates(header, from)).collect();
                prop_assert_eq!(loops.is_header(header), !pending.is_empty());
                let Some(found) = loops.of(header).filter(|_| !pending.is_empty()) else { continue };
                let mut members = vec![header];
                while let Some(block) = pending.pop() {
                    if !members.contains(&block) {
                        members.push(block);
                        pending.extend(before(block));
                    }
                }
                prop_assert_eq!(loops.blocks(found).len(), members.len());
                prop_assert!(body.blocks().all(|block| loops.contains(found, block) == members.contains(&block)));
            }
        }
    }
}
