//! Use lists, and the edits of operands that keep them exact.

use super::{NONE, OpenBody, Span};
use crate::body::set_sparse;
use crate::{Block, Incoming, Inst, Op, Opcode, Value, ValueKind};

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    /// The instruction.
    pub user: Inst,
    /// The place among its [operands](OpenBody::operands).
    pub index: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct UseNode {
    user: Inst,
    previous: u32,
    next: u32,
}

impl OpenBody {
    fn walk_uses(&self, first: u32) -> impl Iterator<Item = u32> + Clone + '_ {
        let node = |link: u32| (link != NONE).then_some(link);
        std::iter::successors(node(first), move |&current| node(self.uses[current as usize].next))
    }

    /// The operands that name `inst`.
    #[inline]
    pub fn uses(&self, inst: Inst) -> impl Iterator<Item = Use> + Clone + '_ {
        self.walk_uses(self.insts[inst.index()].first_use).map(|node| {
            let user = self.uses[node as usize].user;
            Use { user, index: (node - self.insts[user.index()].slots.start) as usize }
        })
    }

    /// The instructions that use `inst`, once for each use.
    #[inline]
    pub fn users(&self, inst: Inst) -> impl Iterator<Item = Inst> + Clone + '_ {
        self.walk_uses(self.insts[inst.index()].first_use).map(|node| self.uses[node as usize].user)
    }

    /// Whether anything uses `inst`.
    #[inline]
    pub fn is_used(&self, inst: Inst) -> bool {
        self.insts[inst.index()].first_use != NONE
    }

    /// The user of `inst`, if it has exactly one use.
    #[inline]
    pub fn only_user(&self, inst: Inst) -> Option<Inst> {
        let node = self.uses.get(self.insts[inst.index()].first_use as usize)?;
        (node.next == NONE).then_some(node.user)
    }

    /// The blocks that jump to `block`, once for each edge.
    #[inline]
    pub fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> + Clone + '_ {
        self.walk_uses(self.blocks[block.index()].first_use).map(|node| self.block_of(self.uses[node as usize].user))
    }

    /// The block that jumps to `block`, if there is exactly one edge.
    #[inline]
    pub fn only_predecessor(&self, block: Block) -> Option<Block> {
        let node = self.uses.get(self.blocks[block.index()].first_use as usize)?;
        (node.next == NONE).then(|| self.block_of(node.user))
    }

    /// The block in which an operand is needed: for a `phi`, the predecessor.
    #[inline]
    pub fn block_of_use(&self, Use { user, index }: Use) -> Block {
        match self.opcode(user) {
            Opcode::Phi => Block(self.operands(user)[index + 1].0),
            _ => self.block_of(user),
        }
    }

    /// The head of the list that an operand of `user` belongs on, if any.
    #[inline]
    fn head(&mut self, user: Inst, value: Value) -> Option<&mut u32> {
        match value.kind() {
            ValueKind::Inst(inst) => Some(&mut self.insts[inst.index()].first_use),
            ValueKind::Block(block) if self.opcode(user) != Opcode::Phi => {
                self.flow_edits += 1;
                Some(&mut self.blocks[block.index()].first_use)
            }
            _ => None,
        }
    }

    #[inline]
    fn link(&mut self, user: Inst, index: usize) {
        let node = self.insts[user.index()].slots.start + index as u32;
        if let Some(head) = self.head(user, self.operands(user)[index]) {
            let next = std::mem::replace(head, node);
            self.uses[node as usize] = UseNode { user, previous: NONE, next };
            if let Some(next) = self.uses.get_mut(next as usize) {
                next.previous = node;
            }
        }
    }

    #[inline]
    fn unlink(&mut self, user: Inst, index: usize) {
        let UseNode { previous, next, .. } = self.uses[self.insts[user.index()].slots.start as usize + index];
        let Some(head) = self.head(user, self.operands(user)[index]) else { return };
        match previous {
            NONE => *head = next,
            _ => self.uses[previous as usize].next = next,
        }
        if let Some(next) = self.uses.get_mut(next as usize) {
            next.previous = previous;
        }
    }

    fn reserve_slots(&mut self, inst: Inst, count: usize) {
        let slots = &mut self.insts[inst.index()].slots;
        if count > slots.len as usize {
            slots.start = self.uses.len() as u32;
            self.uses.resize(self.uses.len() + count, UseNode { user: inst, previous: NONE, next: NONE });
        }
        slots.len = count as u32;
    }

    pub(super) fn link_operands(&mut self, inst: Inst) {
        let count = self.operands(inst).len();
        self.reserve_slots(inst, count);
        (0..count).for_each(|index| self.link(inst, index));
        self.edits += 1;
    }

    pub(super) fn unlink_operands(&mut self, inst: Inst) {
        (0..self.operands(inst).len()).for_each(|index| self.unlink(inst, index));
    }

    /// Replaces one operand by another of the same kind and type.
    pub fn set_operand(&mut self, user: Inst, index: usize, value: Value) {
        if self.operands(user)[index] != value {
            self.unlink(user, index);
            self.arrays.operands_mut(user)[index] = value;
            self.link(user, index);
            self.edits += 1;
        }
    }

    /// Replaces each operand of `user` by what `map` gives for it.
    pub fn map_operands(&mut self, user: Inst, mut map: impl FnMut(Value) -> Value) {
        for index in 0..self.operands(user).len() {
            self.set_operand(user, index, map(self.operands(user)[index]));
        }
    }

    /// Makes everything that uses `inst`, debug records included, use `value` instead.
    pub fn replace_all_uses(&mut self, inst: Inst, value: Value) {
        if value == inst.into() {
            return;
        }
        loop {
            let Some(Use { user, index }) = self.uses(inst).next() else { break };
            self.set_operand(user, index, value);
        }
        set_sparse(&mut self.replacements, inst.index(), Some(value));
        // This keeps the chains of replacements free of cycles.
        if let Some(slot) = value.as_inst().and_then(|value| self.replacements.get_mut(value.index())) {
            *slot = None;
        }
    }

    /// What `value` has become through [`Self::replace_all_uses`].
    pub fn latest(&self, mut value: Value) -> Value {
        while let Some(&Some(next)) = value.as_inst().and_then(|inst| self.replacements.get(inst.index())) {
            value = next;
        }
        value
    }

    /// The entries of a `phi`; none for any other instruction.
    #[inline]
    pub fn incoming(&self, phi: Inst) -> &[Incoming] {
        if self.opcode(phi) == Opcode::Phi { bytemuck::cast_slice(self.operands(phi)) } else { &[] }
    }

    /// The value that a `phi` takes from `block`.
    ///
    /// # Panics
    /// If it has no entry for `block`.
    pub fn incoming_from(&self, phi: Inst, block: Block) -> Value {
        let entry = self.incoming(phi).iter().find(|entry| entry.block == block);
        entry.expect("a phi has an entry for each predecessor").value
    }

    /// Adds a `phi` with no entries at the start of `block`.
    pub fn add_phi(&mut self, block: Block, ty: crate::Type) -> Inst {
        let op = Op::Phi { flags: crate::Flags::empty(), incoming: &[] };
        match self.first(block) {
            Some(first) => self.insert_before(first, ty, op),
            None => self.append(block, ty, op),
        }
    }

    /// Adds an entry to a `phi`.
    pub fn add_incoming(&mut self, phi: Inst, value: Value, block: Block) {
        let [start, len] = self.arrays.insts[phi.index()].phi_range().map(|word| word as usize);
        if len == self.insts[phi.index()].slots.len as usize {
            self.unlink_operands(phi);
            let (pool, room) = (&mut self.arrays.pool, (2 * len).max(4));
            let moved = Span::new(pool.len(), room);
            pool.extend_from_within(start..start + len);
            pool.resize(moved.range().end, 0);
            self.arrays.insts[phi.index()].phi_range()[0] = moved.start;
            self.reserve_slots(phi, room);
            (0..len).for_each(|index| self.link(phi, index));
        }
        self.arrays.insts[phi.index()].phi_range()[1] += 2;
        self.arrays.operands_mut(phi)[len..].copy_from_slice(&[value, block.into()]);
        self.link(phi, len);
        self.edits += 1;
    }

    /// Removes entry `at` of a `phi`. The last entry takes its place.
    pub fn remove_incoming(&mut self, phi: Inst, at: usize) {
        let last = self.operands(phi).len() - 2;
        for offset in 0..2 {
            self.set_operand(phi, 2 * at + offset, self.operands(phi)[last + offset]);
        }
        self.unlink(phi, last);
        self.arrays.insts[phi.index()].phi_range()[1] -= 2;
        self.edits += 1;
    }
}
