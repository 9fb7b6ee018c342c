//! Changes to edges, and to where instructions stand.

use crate::function::Func;
use ir_analysis::Flow;
use ir_core::{AttachmentKind, Block, HashSet, Incoming, Inst, Md, Op, Opcode, Type};
use smallvec::SmallVec;

impl Func<'_> {
    /// Removes the blocks that `flow` does not reach.
    pub fn erase_unreachable(&mut self, flow: &Flow) {
        let dead: Vec<Block> = self.blocks().filter(|&block| !flow.is_reachable(block)).collect();
        let mut entered: Vec<Block> = dead.iter().flat_map(|&block| self.successors(block)).collect();
        entered.sort_unstable();
        entered.dedup();
        for block in entered.into_iter().filter(|&block| flow.is_reachable(block)) {
            self.take_entries(block, |from| !flow.is_reachable(from));
        }
        for &block in &dead {
            while let Some(inst) = self.last(block) {
                self.discard(inst);
            }
        }
        dead.into_iter().for_each(|block| self.erase_block(block));
    }

    /// Removes the entries for the chosen predecessors from each `phi` of `block`, and returns them.
    fn take_entries(&mut self, block: Block, is_chosen: impl Fn(Block) -> bool) -> Vec<(Inst, Vec<Incoming>)> {
        let mut taken = Vec::new();
        self.edit_phis(block, |body, phi| {
            let mut entries = Vec::new();
            for at in (0..body.incoming(phi).len()).rev() {
                if is_chosen(body.incoming(phi)[at].block) {
                    entries.push(body.incoming(phi)[at]);
                    body.remove_incoming(phi, at);
                }
            }
            taken.push((phi, entries));
        });
        taken
    }

    /// Replaces the terminator of `block`. Its edges must be among the old ones; the others are removed.
    pub fn set_terminator(&mut self, block: Block, op: Op<'_>) {
        let terminator = self.terminator(block);
        let mut old: SmallVec<[Block; 4]> = self.successors(block).collect();
        // Debug records may name the result of an `invoke` that nothing uses.
        if self.ty(terminator) != Type::VOID {
            let poison = self.poison(self.ty(terminator));
            self.replace_all_uses(terminator, poison);
        }
        self.set(terminator, Type::VOID, op);
        self.retain_attachments(terminator, |own| own.kind == AttachmentKind::LOOP && op != Op::Unreachable);
        let mut new: SmallVec<[Block; 4]> = self.successors(block).collect();
        old.sort_unstable();
        new.sort_unstable();
        let mut kept = new.into_iter().peekable();
        old.into_iter().filter(|to| kept.next_if_eq(to).is_none()).for_each(|to| self.remove_phi_entries(block, to));
    }

    /// Whether an edge out of `from` may be sent elsewhere.
    pub fn can_retarget(&self, from: Block) -> bool {
        self.opcode(self.terminator(from)) != Opcode::IndirectBr
    }

    pub fn is_landing_pad(&self, block: Block) -> bool {
        self.previous(self.insertion_point(block)).is_some_and(|inst| self.opcode(inst) == Opcode::LandingPad)
    }

    /// The predecessors of `block`, each once.
    pub fn distinct_predecessors(&self, block: Block) -> SmallVec<[Block; 4]> {
        let mut blocks: SmallVec<[Block; 4]> = self.predecessors(block).collect();
        blocks.sort_unstable();
        blocks.dedup();
        blocks
    }

    /// Sends the edges from `sources` to `to` through a new block, if they allow it.
    pub fn split_edges(&mut self, sources: &[Block], to: Block) -> Option<Block> {
        if self.is_landing_pad(to) || !sources.iter().all(|&from| self.can_retarget(from)) {
            return None;
        }
        let is_before = self.previous_block(to).is_some_and(|previous| sources.contains(&previous));
        let after = if is_before { self.previous_block(to) } else { sources.last().copied() };
        let middle = self.add_block(after);
        let chosen: HashSet<Block> = sources.iter().copied().collect();
        for (phi, entries) in self.take_entries(to, |from| chosen.contains(&from)) {
            let mut value = entries[0].value;
            if entries.iter().any(|entry| entry.value != value) {
                let (ty, flags) = (self.ty(phi), ir_core::Flags::empty());
                value = self.append(middle, ty, Op::Phi { flags, incoming: &entries }).into();
            }
            self.add_incoming(phi, value, middle);
        }
        sources.iter().for_each(|&from| _ = self.retarget(from, to, middle));
        self.append(middle, Type::VOID, Op::Br(to));
        Some(middle)
    }

    /// Moves `inst` before `anchor`, where it may run more often, and drops what was only true at its old place.
    pub fn hoist(&mut self, inst: Inst, anchor: Inst) {
        self.move_before(inst, anchor);
        self.retain_attachments(inst, |own| matches!(own.kind, AttachmentKind::TBAA | AttachmentKind::FPMATH));
        if self.opcode(inst) != Opcode::Call {
            self.set_location(inst, Md::NULL);
        }
    }

    /// Erases `inst`, which does what `kept` has done. `kept` then promises only what both did.
    pub fn merge_into(&mut self, inst: Inst, kept: Inst) {
        let flags = self.flags(inst) & self.flags(kept);
        self.set_flags(kept, flags);
        self.keep_shared_attachments(kept, inst);
        self.replace(inst, kept.into());
    }

    /// Drops what the attachments of `kept` promise about its result unless those of `other` do too.
    pub fn keep_shared_attachments(&mut self, kept: Inst, other: Inst) {
        if !self.attachments(kept).is_empty() {
            let theirs: SmallVec<[_; 4]> = SmallVec::from_slice(self.attachments(other));
            self.retain_attachments(kept, |own| own.kind == AttachmentKind::TBAA || theirs.contains(&own));
        }
    }

    /// Exchanges the destinations of a conditional branch, and their weights.
    pub fn swap_destinations(&mut self, branch: Inst) {
        let &[_, first, second] = self.operands(branch) else { return };
        self.set_operand(branch, 1, second);
        self.set_operand(branch, 2, first);
        if let Some(weights) = self.attachment(branch, AttachmentKind::PROF) {
            let mut operands = self.module.metadata.elements(weights).to_vec();
            if let [_, .., a, b] = &mut operands[..] {
                std::mem::swap(a, b);
            }
            let weights = self.module.metadata.tuple(&operands);
            self.attach(branch, AttachmentKind::PROF, weights);
        }
    }
}
