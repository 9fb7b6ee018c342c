//! Batched edits to a body: insert, remove and replace instructions, then renumber once.
//!
//! Until [`BodyEditor::finish`], every handle stays valid: new instructions wait at the end of the body's arrays,
//! outside any block. Blocks are neither added nor removed.

use super::packing::Packed;
use super::{Body, set_sparse};
use crate::{Block, Incoming, Inst, Md, MdKind, Op, Type, Value};

/// Collects edits to one body.
pub struct BodyEditor<'a> {
    /// The body, in which instructions may be read, overwritten and annotated meanwhile.
    pub body: &'a mut Body,
    original_count: usize,
    /// Pairs of an original instruction and a new one that goes before it.
    insertions: Vec<(Inst, Inst)>,
    /// For each removed instruction, what its uses become.
    removals: Vec<Option<Option<Value>>>,
}

impl<'a> BodyEditor<'a> {
    /// Starts editing.
    pub fn new(body: &'a mut Body) -> Self {
        Self { original_count: body.inst_count(), body, insertions: Vec::new(), removals: Vec::new() }
    }

    /// Adds an instruction, not a terminator, before the original instruction `anchor` and after any that were
    /// added there earlier. It takes the anchor's place in the source text.
    pub fn insert_before(&mut self, anchor: Inst, ty: Type, op: Op<'_>) -> Inst {
        let inst = self.body.next_inst();
        self.body.insts.push(Packed::new(ty, op, &mut self.body.pool));
        if let Some(offset) = self.body.position(anchor) {
            self.body.set_position(inst, offset);
        }
        self.insertions.push((anchor, inst));
        inst
    }

    /// The same, and it takes the anchor's `!dbg` too.
    pub fn insert_located(&mut self, anchor: Inst, ty: Type, op: Op<'_>) -> Inst {
        let (inst, location) = (self.insert_before(anchor, ty, op), self.body.location(anchor));
        if !location.is_null() {
            self.body.set_location(inst, location);
        }
        inst
    }

    /// Whether `inst` was added by this editor.
    pub fn is_new(&self, inst: Inst) -> bool {
        inst.index() >= self.original_count
    }

    /// Removes an instruction that is not a terminator. Its uses, if it has any, become `replacement`.
    pub fn remove(&mut self, inst: Inst, replacement: Option<Value>) {
        set_sparse(&mut self.removals, inst.index(), Some(replacement));
    }

    /// Applies the edits. Debug records stay where they were among the instructions that remain.
    pub fn finish(mut self) {
        if self.insertions.is_empty() && self.removals.is_empty() {
            return;
        }
        let body = self.body;
        self.removals.resize(body.inst_count(), None);
        self.insertions.sort_by_key(|&(anchor, _)| anchor);
        let mut insertions = self.insertions.iter().peekable();
        let mut order = Vec::with_capacity(body.inst_count());
        let mut renumbered = vec![Inst(0); body.inst_count()];
        let mut first_at = Vec::with_capacity(self.original_count);
        for original in (0..self.original_count).map(Inst::new) {
            first_at.push(Inst::new(order.len()));
            let added = std::iter::from_fn(|| insertions.next_if(|(anchor, _)| *anchor == original).map(|pair| pair.1));
            for inst in added.chain([original]) {
                renumbered[inst.index()] = Inst::new(order.len());
                if self.removals[inst.index()].is_none() {
                    order.push(inst);
                }
            }
        }
        let resolve = |mut value: Value| {
            // The bound ends a cycle of replacements, which unreachable code can have.
            for _ in 0..self.removals.len() {
                match value.as_inst().and_then(|inst| self.removals[inst.index()]) {
                    Some(Some(replacement)) => value = replacement,
                    _ => break,
                }
            }
            value.as_inst().map_or(value, |inst| renumbered[inst.index()].into())
        };

        fn permute<T: Copy + Default>(table: &mut Vec<T>, order: &[Inst]) {
            if !table.is_empty() {
                *table = order.iter().map(|inst| table.get(inst.index()).copied().unwrap_or_default()).collect();
            }
        }
        body.insts = order.iter().map(|inst| body.insts[inst.index()]).collect();
        permute(&mut body.inst_names, &order);
        permute(&mut body.positions, &order);
        permute(&mut body.locations, &order);
        body.block_ends.iter_mut().for_each(|end| *end = renumbered[*end as usize - 1].0 + 1);
        for inst in body.insts() {
            body.operands_mut(inst).iter_mut().for_each(|operand| *operand = resolve(*operand));
        }
        body.map_local_metadata(|md| match md.kind() {
            MdKind::Local(inst) => Md::from_value(resolve(inst.into())).unwrap_or(md),
            _ => md,
        });
        body.records.sort_by_key(|record| record.before);
        body.records.iter_mut().for_each(|record| record.before = first_at[record.before.index()]);

        body.retain_attachments(|inst, _| self.removals[inst.index()].is_none());
        let owners = body.attached_to.iter().map(|inst| renumbered[inst.index()]);
        let mut attached: Vec<_> = owners.zip(body.attachments.iter().copied()).collect();
        attached.sort_by_key(|&(inst, _)| inst);
        (body.attached_to, body.attachments) = attached.into_iter().unzip();
    }
}

impl Body {
    /// Sends the edges from `from` to `to` through a new block at the end of the function.
    pub fn split_edge(&mut self, from: Block, to: Block) {
        let middle = Block::new(self.block_count());
        self.push(Type::VOID, Op::Br(to));
        let targets = self.operands_mut(self.terminator(from)).iter_mut();
        targets.filter(|target| target.as_block() == Some(to)).for_each(|target| *target = middle.into());
        for inst in self.block_insts(to) {
            let Op::Phi { flags, incoming } = self.op(inst) else { break };
            // However many edges there were, there is now one.
            let first = incoming.iter().position(|entry| entry.block == from);
            let kept =
                incoming.iter().enumerate().filter(|&(index, entry)| entry.block != from || Some(index) == first);
            let incoming: Vec<_> = kept
                .map(|(_, &entry)| if entry.block == from { Incoming { block: middle, ..entry } } else { entry })
                .collect();
            self.set(inst, self.ty(inst), Op::Phi { flags, incoming: &incoming });
        }
        self.predecessor_orders.retain(|&(block, _)| block != to);
    }
}
