//! The dominator tree, by the Semi-NCA algorithm, with constant-time queries. Nothing recurses.

use crate::{Edges, Predecessors};
use ir_core::{Block, Body};

const NONE: u32 = u32::MAX;

/// A reachable block. Vertices refer to each other by their depth-first numbers.
#[derive(Clone, Copy, Debug)]
struct Vertex {
    block: Block,
    /// The parent in the search, and then the immediate dominator.
    dominator: u32,
    semi: u32,
    /// The compressed path toward the root, and the least semidominator along it.
    ancestor: u32,
    least: u32,
    /// The vertices that it dominates are numbered `enter..enter + size` in the tree.
    enter: u32,
    size: u32,
}

/// Which blocks of one body lie on every path from the entry to which others.
#[derive(Clone, Debug, Default)]
pub struct Dominators {
    /// Each block's depth-first number; `NONE` if it is unreachable.
    numbers: Vec<u32>,
    vertices: Vec<Vertex>,
    stack: Vec<(Block, u32)>,
    path: Vec<u32>,
}

impl Dominators {
    /// Finds those of `body`.
    pub fn compute(&mut self, body: &Body, predecessors: &Predecessors) {
        self.search(body.block_count(), |block| body.successors(block));
        self.solve(|block| predecessors.of(block).iter().copied());
    }

    /// Finds those of a body that is being edited. They say nothing of blocks added later.
    pub fn compute_open(&mut self, body: &impl Edges) {
        self.search(body.block_limit(), |block| body.successors(block));
        self.solve(|block| body.predecessors(block));
    }

    fn solve<I: Iterator<Item = Block>>(&mut self, predecessors: impl Fn(Block) -> I) {
        for number in (1..self.vertices.len() as u32).rev() {
            let mut semi = self.vertices[number as usize].dominator;
            for from in predecessors(self.vertices[number as usize].block) {
                match self.numbers[from.index()] {
                    NONE => {}
                    earlier if earlier <= number => semi = semi.min(earlier),
                    later => semi = semi.min(self.least_semi(later, number)),
                }
            }
            let vertex = &mut self.vertices[number as usize];
            (vertex.semi, vertex.least) = (semi, semi);
        }
        let vertices = &mut self.vertices;
        for number in 1..vertices.len() {
            while vertices[number].dominator > vertices[number].semi {
                vertices[number].dominator = vertices[vertices[number].dominator as usize].dominator;
            }
        }
        // A dominator has a lower number than what it dominates, so two sweeps lay the tree out. Until a vertex
        // is placed, `enter` is its offset within its dominator.
        for number in (1..vertices.len()).rev() {
            let Vertex { dominator, size, .. } = vertices[number];
            vertices[number].enter = vertices[dominator as usize].size;
            vertices[dominator as usize].size += size;
        }
        for number in 1..vertices.len() {
            vertices[number].enter += vertices[vertices[number].dominator as usize].enter;
        }
    }

    fn search<I: DoubleEndedIterator<Item = Block>>(&mut self, block_limit: usize, successors: impl Fn(Block) -> I) {
        self.numbers.clear();
        self.numbers.resize(block_limit, NONE);
        self.vertices.clear();
        self.stack.push((Block::ENTRY, 0));
        while let Some((block, parent)) = self.stack.pop() {
            if self.numbers[block.index()] == NONE {
                let number = self.vertices.len() as u32;
                self.numbers[block.index()] = number;
                self.vertices.push(Vertex {
                    block,
                    dominator: parent,
                    semi: 0,
                    ancestor: parent,
                    least: 0,
                    enter: 0,
                    size: 1,
                });
                for next in successors(block).rev().filter(|next| self.numbers[next.index()] == NONE) {
                    self.stack.push((next, number));
                }
            }
        }
    }

    /// The least semidominator on the path from `start` up through the vertices numbered above `current`.
    fn least_semi(&mut self, start: u32, current: u32) -> u32 {
        let mut top = start;
        while self.vertices[top as usize].ancestor > current {
            self.path.push(top);
            top = self.vertices[top as usize].ancestor;
        }
        let Vertex { ancestor, mut least, .. } = self.vertices[top as usize];
        while let Some(number) = self.path.pop() {
            let vertex = &mut self.vertices[number as usize];
            least = least.min(vertex.least);
            (vertex.ancestor, vertex.least) = (ancestor, least);
        }
        least
    }

    #[inline]
    fn vertex(&self, block: Block) -> Option<&Vertex> {
        self.vertices.get(self.numbers[block.index()] as usize)
    }

    /// Whether there is a path from the entry to `block`.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.numbers[block.index()] != NONE
    }

    /// The nearest other block that dominates `block`; none for the entry and for unreachable blocks.
    pub fn immediate(&self, block: Block) -> Option<Block> {
        self.vertex(block)
            .filter(|_| block != Block::ENTRY)
            .map(|vertex| self.vertices[vertex.dominator as usize].block)
    }

    /// The places of the blocks that `block` dominates in a walk of the tree, its own first; none if it is unreachable.
    #[inline]
    pub fn span(&self, block: Block) -> std::ops::Range<u32> {
        self.vertex(block).map_or(0..0, |vertex| vertex.enter..vertex.enter + vertex.size)
    }

    /// Whether every path from the entry to `later` passes through `earlier`. That holds if there is no path.
    #[inline]
    pub fn dominates(&self, earlier: Block, later: Block) -> bool {
        self.vertex(later).is_none_or(|later| {
            self.vertex(earlier).is_some_and(|earlier| later.enter.wrapping_sub(earlier.enter) < earlier.size)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random_graphs::{body_with, random_edges};
    use proptest::prelude::*;

    /// The blocks that can be reached without entering `avoided`.
    fn reachable(edges: &[Vec<usize>], avoided: usize) -> Vec<bool> {
        let (mut seen, mut pending) = (vec![false; edges.len()], vec![0]);
        while let Some(block) = pending.pop() {
            if block != avoided && !std::mem::replace(&mut seen[block], true) {
                pending.extend(&edges[block]);
            }
        }
        seen
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn dominance_is_what_its_definition_says(edges in random_edges(24, 4)) {
            let body = body_with(&edges);
            let (mut predecessors, mut dominators) = <(Predecessors, Dominators)>::default();
            predecessors.compute(&body);
            dominators.compute(&body, &predecessors);
            for earlier in body.blocks() {
                let without = reachable(&edges, earlier.index());
                for later in body.blocks() {
                    prop_assert_eq!(dominators.dominates(earlier, later), !without[later.index()]);
                }
            }
        }
    }
}
