//! What an open body says about its instructions: names, locations, attachments and debug records.

use super::{OpenBody, Span};
use crate::{Attachment, AttachmentKind, Block, Body, DebugRecord, Inst, Md, MdKind, Module, Value};

impl OpenBody {
    /// Its name, or nothing.
    pub fn name(&self, inst: Inst) -> &[u8] {
        self.arrays.name(inst)
    }

    /// Names an argument or instruction. On closing, a name that is taken gets a number.
    pub fn set_name(&mut self, inst: Inst, name: &[u8]) {
        if !name.is_empty() {
            self.arrays.set_name(inst, name);
        }
    }

    /// Gives `inst` the name of `other`.
    pub fn copy_name(&mut self, inst: Inst, other: Inst) {
        if let Some(&name) = self.arrays.inst_names.get(other.index()).filter(|name| name.len > 0) {
            crate::body::set_sparse(&mut self.arrays.inst_names, inst.index(), name);
        }
    }

    /// A block's name, or nothing.
    pub fn block_name(&self, block: Block) -> &[u8] {
        self.arrays.block_name(block)
    }

    /// Names a block. On closing, a name that is taken gets a number.
    pub fn set_block_name(&mut self, block: Block, name: &[u8]) {
        if !name.is_empty() {
            self.arrays.set_block_name(block, name);
        }
    }

    /// Its `!dbg`, or null.
    #[inline]
    pub fn location(&self, inst: Inst) -> Md {
        self.arrays.location(inst)
    }

    /// Sets its `!dbg`.
    #[inline]
    pub fn set_location(&mut self, inst: Inst, location: Md) {
        if location != self.location(inst) {
            self.arrays.set_location(inst, location);
        }
    }

    /// The function's `!dbg`, or null.
    pub fn subprogram(&self) -> Md {
        self.arrays.subprogram()
    }

    /// The function's own attachments.
    pub fn function_attachments(&self) -> &[Attachment] {
        &self.arrays.function_attachments
    }

    /// The function's own attachments, to be changed.
    pub fn function_attachments_mut(&mut self) -> &mut Vec<Attachment> {
        &mut self.arrays.function_attachments
    }

    /// An instruction's attachments other than `!dbg`.
    #[inline]
    pub fn attachments(&self, inst: Inst) -> &[Attachment] {
        &self.attachments[self.insts[inst.index()].attachments.range()]
    }

    /// One attachment of an instruction, other than `!dbg`.
    #[inline]
    pub fn attachment(&self, inst: Inst, kind: AttachmentKind) -> Option<Md> {
        self.attachments(inst).iter().find(|attachment| attachment.kind == kind).map(|attachment| attachment.node)
    }

    /// Replaces all attachments other than `!dbg`.
    pub fn set_attachments(&mut self, inst: Inst, attachments: &[Attachment]) {
        self.insts[inst.index()].attachments = Span::new(self.attachments.len(), attachments.len());
        self.attachments.extend_from_slice(attachments);
    }

    /// Attaches `node`, replacing one of the same kind.
    pub fn attach(&mut self, inst: Inst, kind: AttachmentKind, node: Md) {
        if kind == AttachmentKind::DBG {
            return self.set_location(inst, node);
        }
        let others = self.attachments(inst).iter().copied().filter(|other| other.kind != kind);
        self.set_attachments(inst, &others.chain([Attachment { kind, node }]).collect::<Vec<_>>());
    }

    /// Drops the attachments of `inst` for which `keep` is false.
    pub fn retain_attachments(&mut self, inst: Inst, keep: impl Fn(Attachment) -> bool) {
        if !self.attachments(inst).iter().copied().all(&keep) {
            let kept: Vec<_> = self.attachments(inst).iter().copied().filter(|&other| keep(other)).collect();
            self.set_attachments(inst, &kept);
        }
    }

    /// Whether there is any debug record.
    #[inline]
    pub fn has_records(&self) -> bool {
        !self.records.is_empty()
    }

    /// The debug records before `inst`. Their locals may have been [replaced](Self::latest) or erased.
    pub fn records(&self, inst: Inst) -> impl Iterator<Item = &DebugRecord> {
        self.records.get(&inst).into_iter().flatten()
    }

    /// Removes the debug records before `inst`, and returns them.
    pub fn take_records(&mut self, inst: Inst) -> impl Iterator<Item = DebugRecord> + use<> {
        self.records.remove(&inst).into_iter().flatten()
    }

    /// Adds a debug record just before `record.before`.
    pub fn add_record(&mut self, record: DebugRecord) {
        self.records.entry(record.before).or_default().push_back(record);
    }

    /// Adds a debug record before those that `record.before` has.
    pub fn prepend_record(&mut self, record: DebugRecord) {
        self.records.entry(record.before).or_default().push_front(record);
    }

    /// Hands the records before `inst` to the next instruction, or drops them if there is none.
    #[inline]
    pub(super) fn pass_records_on(&mut self, inst: Inst) {
        if self.has_records()
            && let Some(mut earlier) = self.records.remove(&inst)
            && let Some(next) = self.next(inst)
        {
            let later = self.records.entry(next).or_default();
            if earlier.len() < later.len() {
                earlier.into_iter().rev().for_each(|record| later.push_front(record));
            } else {
                earlier.append(later);
                *later = earlier;
            }
        }
    }

    /// Wraps metadata as an operand of type `metadata`.
    pub fn add_metadata_operand(&mut self, md: Md) -> Value {
        self.arrays.add_metadata_operand(md)
    }

    /// The metadata that `value` wraps, if it is of type `metadata`.
    pub fn metadata_operand(&self, value: Value) -> Option<Md> {
        self.arrays.metadata_operand(value)
    }

    /// Makes a `!DIArgList` of locals and constants.
    pub fn add_arg_list(&mut self, values: &[Md]) -> Md {
        self.arrays.add_arg_list(values)
    }

    /// The contents of the list that [`MdKind::ArgList`] numbers.
    pub fn arg_list(&self, index: u32) -> &[Md] {
        self.arrays.arg_list(index)
    }

    /// `md` with `map` applied to the local that it is, as that is now. One that was erased becomes `poison`.
    pub fn map_local(&self, module: &Module, md: Md, map: impl Fn(Inst) -> Option<Value>) -> Md {
        let MdKind::Local(local) = md.kind() else { return md };
        // An instruction that was replaced may since have been overwritten with one of another type.
        let latest = self.latest(local.into());
        let value = latest.as_inst().map_or(Some(latest), |inst| map(inst).filter(|_| !self.is_erased(inst)));
        value.and_then(Md::from_value).unwrap_or_else(|| module.const_poison(self.value_type(module, latest)).into())
    }

    /// `md` as it is written in `closed`, where `numbers` gives each instruction's handle.
    pub(super) fn close_metadata(&self, module: &Module, md: Md, numbers: &[Inst], closed: &mut Body) -> Md {
        let map = |md| self.map_local(module, md, |inst| Some(numbers[inst.index()].into()));
        match md.kind() {
            MdKind::ArgList(list) => {
                closed.add_arg_list(&self.arg_list(list).iter().copied().map(map).collect::<Vec<_>>())
            }
            _ => map(md),
        }
    }
}
