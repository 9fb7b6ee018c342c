//! The order of blocks and of the instructions in them, and edits of the edges that keep each `phi` in step.

use super::{BlockLinks, NONE, OpenBody, as_block, as_inst};
use crate::{Block, Inst, Op, Opcode, Type};

impl OpenBody {
    /// One more than the largest [`Block::index`]: the size of a side table.
    #[inline]
    pub fn block_limit(&self) -> usize {
        self.blocks.len()
    }

    /// Every block, in layout order.
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone + '_ {
        std::iter::successors(Some(Block::ENTRY), |&block| self.next_block(block))
    }

    /// The block laid out after `block`.
    #[inline]
    pub fn next_block(&self, block: Block) -> Option<Block> {
        as_block(self.blocks[block.index()].next)
    }

    /// The block laid out before `block`.
    pub fn previous_block(&self, block: Block) -> Option<Block> {
        as_block(self.blocks[block.index()].previous)
    }

    /// Whether it has been erased.
    #[inline]
    pub fn is_block_erased(&self, block: Block) -> bool {
        self.blocks[block.index()].is_erased
    }

    /// The first instruction of `block`.
    #[inline]
    pub fn first(&self, block: Block) -> Option<Inst> {
        as_inst(self.blocks[block.index()].first)
    }

    /// The last instruction of `block`.
    #[inline]
    pub fn last(&self, block: Block) -> Option<Inst> {
        as_inst(self.blocks[block.index()].last)
    }

    /// The last instruction of `block`, which must be complete.
    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        Inst(self.blocks[block.index()].last)
    }

    /// The instructions of `block`.
    #[inline]
    pub fn block_insts(&self, block: Block) -> impl Iterator<Item = Inst> + Clone + '_ {
        std::iter::successors(self.first(block), |&inst| self.next(inst))
    }

    /// The `phi`s of `block`.
    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + Clone + '_ {
        self.block_insts(block).take_while(|&inst| self.opcode(inst) == Opcode::Phi)
    }

    /// The first instruction of a complete block that code may be put before: past any `phi` and `landingpad`.
    pub fn insertion_point(&self, block: Block) -> Inst {
        let is_code = |&inst: &Inst| !matches!(self.opcode(inst), Opcode::Phi | Opcode::LandingPad);
        self.block_insts(block).find(is_code).unwrap_or(self.terminator(block))
    }

    /// The blocks that a complete block can jump to, once for each edge.
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + Clone + '_ {
        self.operands(self.terminator(block)).iter().filter_map(|operand| operand.as_block())
    }

    /// Adds an empty block after `previous`, or at the end.
    pub fn add_block(&mut self, previous: Option<Block>) -> Block {
        let block = Block::new(self.blocks.len());
        self.blocks.push(BlockLinks::ERASED);
        self.place_block(block, previous.map_or(self.last_block, |previous| previous.index() as u32));
        self.flow_edits += 1;
        block
    }

    pub(super) fn place_block(&mut self, block: Block, previous: u32) {
        let own = block.index() as u32;
        let next = self.blocks.get_mut(previous as usize).map_or(NONE, |links| std::mem::replace(&mut links.next, own));
        *self.blocks.get_mut(next as usize).map_or(&mut self.last_block, |links| &mut links.previous) = own;
        let links = &mut self.blocks[block.index()];
        (links.previous, links.next, links.is_erased) = (previous, next, false);
    }

    fn unplace_block(&mut self, block: Block) {
        let BlockLinks { previous, next, .. } = self.blocks[block.index()];
        self.blocks[previous as usize].next = next;
        *self.blocks.get_mut(next as usize).map_or(&mut self.last_block, |links| &mut links.previous) = previous;
    }

    /// Lays a block other than the entry out after another.
    pub fn move_block_after(&mut self, block: Block, previous: Block) {
        self.unplace_block(block);
        self.place_block(block, previous.index() as u32);
    }

    /// Removes a block other than the entry, with its instructions. What still names them must go before closing.
    pub fn erase_block(&mut self, block: Block) {
        while let Some(inst) = self.last(block) {
            self.erase(inst);
        }
        self.unplace_block(block);
        self.blocks[block.index()].is_erased = true;
        self.flow_edits += 1;
    }

    /// Calls `edit` for each `phi` of `block`.
    pub fn edit_phis(&mut self, block: Block, mut edit: impl FnMut(&mut Self, Inst)) {
        let mut cursor = self.first(block);
        while let Some(phi) = cursor.filter(|&inst| self.opcode(inst) == Opcode::Phi) {
            cursor = self.next(phi);
            edit(self, phi);
        }
    }

    /// Takes the entry for one edge from `from` out of each `phi` of `to`.
    pub fn remove_phi_entries(&mut self, from: Block, to: Block) {
        self.edit_phis(to, |body, phi| {
            if let Some(at) = body.incoming(phi).iter().rposition(|entry| entry.block == from) {
                body.remove_incoming(phi, at);
            }
        });
    }

    /// Makes the entries for `old` in each `phi` of `block` entries for `new`.
    pub fn rename_predecessor(&mut self, block: Block, old: Block, new: Block) {
        self.edit_phis(block, |body, phi| {
            let operands = body.arrays.operands_mut(phi).iter_mut();
            operands.filter(|operand| **operand == old.into()).for_each(|operand| *operand = new.into());
        });
    }

    /// Sends the edges from `from` to `old` to `new` instead, and counts them. No `phi` changes.
    pub fn retarget(&mut self, from: Block, old: Block, new: Block) -> usize {
        let mut count = 0;
        self.map_operands(self.terminator(from), |operand| {
            count += usize::from(operand == old.into());
            if operand == old.into() { new.into() } else { operand }
        });
        count
    }

    /// Moves `first` and the rest of its block, with their debug records, to the end of `to`.
    fn move_tail(&mut self, first: Inst, to: Block) {
        let (from, mut cursor) = (self.block_of(first), Some(first));
        while let Some(inst) = cursor {
            cursor = self.next(inst);
            self.detach(inst);
            self.attach_to_block(inst, to, NONE);
        }
        let last = self.terminator(to);
        for index in 0..self.operands(last).len() {
            if let Some(successor) = self.operands(last)[index].as_block()
                && self.opcode(last).is_terminator()
            {
                self.rename_predecessor(successor, from, to);
            }
        }
        self.flow_edits += 1;
    }

    /// Moves `inst`, which is no `phi`, and what follows it to a new block, and jumps there in their place.
    pub fn split_block(&mut self, inst: Inst) -> Block {
        let head = self.block_of(inst);
        let tail = self.add_block(Some(head));
        self.move_tail(inst, tail);
        let jump = self.append(head, Type::VOID, Op::Br(tail));
        self.set_location(jump, self.location(inst));
        tail
    }

    /// Moves the code of `block`, which has no `phi`, in place of the `br` of its only predecessor `into`.
    pub fn merge_block(&mut self, block: Block, into: Block) {
        let jump = self.terminator(into);
        if let Some(first) = self.first(block) {
            self.move_tail(first, into);
        }
        self.erase(jump);
        self.erase_block(block);
    }
}
