//! The edges into each block. The edges out of one are its terminator's operands.

use ir_core::{Block, Body, OpenBody};

/// A control-flow graph that knows its edges in both directions. Its entry is [`Block::ENTRY`].
pub trait Edges {
    /// One more than the highest block.
    fn block_limit(&self) -> usize;
    /// The blocks that `block` leads to.
    fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block>;
    /// The blocks that lead to `block`.
    fn predecessors(&self, block: Block) -> impl Iterator<Item = Block>;
}

impl Edges for OpenBody {
    fn block_limit(&self) -> usize {
        self.block_limit()
    }

    fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.successors(block)
    }

    fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.predecessors(block)
    }
}

/// The predecessors of every block of one body.
#[derive(Clone, Debug, Default)]
pub struct Predecessors {
    /// A block's predecessors are `blocks[starts[block]..starts[block + 1]]`.
    starts: Vec<u32>,
    blocks: Vec<Block>,
    /// Each edge's source and target.
    edges: Vec<(Block, Block)>,
}

impl Predecessors {
    /// Finds those of `body`.
    pub fn compute(&mut self, body: &Body) {
        self.starts.clear();
        self.starts.resize(body.block_count() + 1, 0);
        // Terminators vary too much for the branch predictor, so they are looked at only once.
        self.edges.clear();
        body.blocks().for_each(|block| body.successors(block).for_each(|target| self.edges.push((block, target))));
        self.edges.iter().for_each(|&(_, target)| self.starts[target.index()] += 1);
        let mut total = 0;
        for count in &mut self.starts {
            total += *count;
            *count = total;
        }
        self.blocks.resize(total as usize, Block::ENTRY);
        for &(source, target) in &self.edges {
            self.starts[target.index()] -= 1;
            self.blocks[self.starts[target.index()] as usize] = source;
        }
    }

    /// The blocks that jump to `block`, once for each edge, from the last in the function to the first.
    #[inline]
    pub fn of(&self, block: Block) -> &[Block] {
        &self.blocks[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }
}
