//! The control flow of a body that is being edited, as it was at one moment.

use crate::frontiers::Frontiers;
use crate::{Dominators, Edges, Loops};
use ir_core::Block;
use std::cell::{OnceCell, RefCell};

/// Dominators and the order of blocks, with dominance frontiers and loops on demand. It dereferences to the
/// [`Dominators`]. Methods that take the body need its edges to be unchanged.
#[derive(Debug)]
pub struct Flow {
    dominators: Dominators,
    order: Vec<Block>,
    /// Each reachable block's place in `order`.
    places: Vec<u32>,
    frontiers: RefCell<Option<Frontiers>>,
    loops: OnceCell<Loops>,
}

impl std::ops::Deref for Flow {
    type Target = Dominators;

    fn deref(&self) -> &Dominators {
        &self.dominators
    }
}

/// The reachable blocks, each after all that it reaches by forward edges.
pub fn postorder<I: DoubleEndedIterator<Item = Block>>(
    block_limit: usize,
    successors_of: impl Fn(Block) -> I,
) -> Vec<Block> {
    let (mut order, mut seen) = (Vec::new(), vec![false; block_limit]);
    let mut stack = vec![(Block::ENTRY, successors_of(Block::ENTRY))];
    while let Some((block, successors)) = stack.last_mut() {
        match successors.rfind(|next| !seen[next.index()]) {
            Some(next) => {
                seen[next.index()] = true;
                stack.push((next, successors_of(next)));
            }
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order
}

impl Flow {
    /// Analyses a body whose blocks are all complete.
    pub fn new(body: &impl Edges) -> Self {
        let mut dominators = Dominators::default();
        dominators.compute_open(body);
        let forward = postorder(body.block_limit(), |block| body.successors(block));
        let (mut order, mut places) = (forward.clone(), vec![u32::MAX; body.block_limit()]);
        // The next free place under each block.
        let mut free = vec![0; body.block_limit()];
        for &block in forward.iter().rev() {
            let place = dominators.immediate(block).map_or(0, |parent| {
                let size = dominators.span(block).len() as u32;
                free[parent.index()] += size;
                free[parent.index()] - size
            });
            (order[place as usize], places[block.index()], free[block.index()]) = (block, place, place + 1);
        }
        Self { dominators, order, places, frontiers: RefCell::default(), loops: OnceCell::new() }
    }

    /// The reachable blocks. Each is directly followed by those that it dominates, and comes after its predecessors
    /// except along back edges.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// A reachable block's place in [`Self::order`].
    #[inline]
    pub fn place(&self, block: Block) -> u32 {
        self.places[block.index()]
    }

    /// Finds where a variable that is defined in `pending` needs a `phi`: the iterated dominance frontier. `mark` is
    /// called at least once for each such block, and the search goes on from there if it returns true, which it may
    /// do the first time only. `pending` is left empty.
    pub fn place_phis(&self, body: &impl Edges, pending: &mut Vec<Block>, mark: impl FnMut(Block) -> bool) {
        self.frontiers.borrow_mut().get_or_insert_with(|| Frontiers::new(body, self)).iterate(self, pending, mark);
    }

    /// The natural loops.
    pub fn loops(&self, body: &impl Edges) -> &Loops {
        self.loops.get_or_init(|| Loops::new(body, self))
    }
}
