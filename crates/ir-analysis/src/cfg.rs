//! The edges into each block. The edges out of one are its terminator's operands.

use ir_core::{Block, Body};

/// The predecessors of every block of one body.
#[derive(Clone, Debug, Default)]
pub struct Predecessors {
    /// A block's predecessors are `blocks[starts[block]..starts[block + 1]]`.
    starts: Vec<u32>,
    blocks: Vec<Block>,
}

impl Predecessors {
    /// Finds those of `body`.
    pub fn compute(&mut self, body: &Body) {
        self.starts.clear();
        self.starts.resize(body.block_count() + 1, 0);
        for block in body.blocks() {
            body.successors(block).for_each(|target| self.starts[target.index()] += 1);
        }
        let mut total = 0;
        for count in &mut self.starts {
            total += *count;
            *count = total;
        }
        self.blocks.resize(total as usize, Block::ENTRY);
        for block in body.blocks() {
            for target in body.successors(block) {
                self.starts[target.index()] -= 1;
                self.blocks[self.starts[target.index()] as usize] = block;
            }
        }
    }

    /// The blocks that jump to `block`, once for each edge, from the last in the function to the first.
    #[inline]
    pub fn of(&self, block: Block) -> &[Block] {
        &self.blocks[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }
}
