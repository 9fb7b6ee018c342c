//! A function's block of metadata: the nodes that only it uses, and its values as metadata.

use super::node::Scope;
use super::old_records::Note;
use super::{each_string, is_node};
use crate::codes::metadata as code;
use crate::read::error::{Result, damaged, require, unknown};
use crate::read::operands::{Operands, bytes, missing};
use crate::read::{Slot, Tables};
use bitstream::{Entry, Reader, Record};
use ir_core::{Body, Md, MdKind, Module, NodeBatch, Target, Type};
use smallvec::SmallVec;

/// The metadata that continues the module's.
#[derive(Default)]
pub struct LocalMetadata {
    /// An instruction that has not been read yet is [`Md::forward`] of its index among the function's values.
    own: Vec<Md>,
    notes: Vec<Note>,
    pub has_forward_values: bool,
}

/// Whether `md` is a node that waits in a batch.
fn is_batched(md: Md) -> bool {
    md.kind() == MdKind::Pending && md.as_forward().is_none()
}

/// Whether a node may have `md` as an operand.
#[inline(always)]
fn suits_node(md: &Md) -> bool {
    !matches!(md.kind(), MdKind::Local(_) | MdKind::ArgList(_)) && md.as_forward().is_none()
}

impl LocalMetadata {
    pub fn clear(&mut self) {
        self.own.clear();
        self.notes.clear();
        self.has_forward_values = false;
    }

    pub fn is_dereferencing(&self) -> bool {
        self.notes.iter().any(|note| matches!(note, Note::Dereferencing))
    }

    #[inline(always)]
    pub fn get(&self, tables: &Tables, id: u64) -> Result<Md> {
        let own = || self.own.get(id as usize - tables.metadata.len());
        tables.metadata.get(id as usize).or_else(own).copied().ok_or_else(|| missing("metadata", id))
    }

    #[inline(always)]
    pub fn node(&self, tables: &Tables, id: u64) -> Result<Md> {
        let md = self.get(tables, id)?;
        require(md.node_index().is_some(), "metadata that must be a node is not one").map(|()| md)
    }

    /// Reads a block. `values` are the function's so far.
    pub fn read<'s>(
        &mut self,
        mut reader: Reader<'s>,
        record: &mut Record<'s>,
        module: &Module,
        tables: &Tables,
        values: &[Slot],
        body: &mut Body,
    ) -> Result<()> {
        let (first, mut batch) = (self.own.len(), NodeBatch::default());
        loop {
            let code = match reader.next(record)? {
                Entry::Record(code) => code,
                Entry::Block(_) => continue,
                Entry::End => break,
            };
            let md = match (code, &record.operands[..]) {
                _ if is_node(code) => {
                    let find = |id: u64| match (id as usize).checked_sub(tables.metadata.len()) {
                        None => Some(tables.metadata[id as usize]),
                        Some(index) if index < self.own.len() => Some(self.own[index]).filter(suits_node),
                        Some(index) => (index < Md::MAX_FORWARD as usize).then_some(Md::forward(index as u32)),
                    };
                    let draft = Scope { module, tables, own_values: values, find }.node(
                        code,
                        &record.operands,
                        &mut self.notes,
                    )?;
                    let waits = draft.view().operands().iter().any(|operand| operand.kind() == MdKind::Pending);
                    if waits { batch.push(&draft) } else { module.metadata.add(&draft) }
                }
                (code::STRINGS, _) => {
                    each_string(record, |text| self.own.push(Md::string(module.symbols.intern(text))))?;
                    continue;
                }
                (code::OLD_STRING, text) => Md::string(module.symbols.intern(bytes(text))),
                (code::OLD_LOCAL, &[ty, id]) if !matches!(tables.types.get(ty)?, Type::VOID | Type::METADATA) => {
                    self.value(tables, values, id)?
                }
                // A tuple with a local in it can no longer be expressed, and LLVM empties it.
                (code::OLD_LOCAL, _) => module.metadata.tuple(&[]),
                (code::VALUE, operands) => self.value(tables, values, Operands(operands).array::<2>()?[1])?,
                (code::ARGUMENT_LIST, ids) => {
                    let items = ids.iter().map(|&id| self.get(tables, id)).collect::<Result<SmallVec<[_; 4]>>>()?;
                    let is_value = |md: &Md| md.as_value().is_some() || md.as_forward().is_some();
                    require(items.iter().all(is_value), "a DIArgList holds something other than values")?;
                    body.add_arg_list(&items)
                }
                _ => return Err(unknown("metadata record", code)),
            };
            self.own.push(md);
        }
        if !batch.is_empty() {
            let target =
                |node: Md| if is_batched(node) { Target::Pushed { batch: 0, node } } else { Target::Known(node) };
            let committed = module
                .metadata
                .commit(batch, |index| self.own.get(index as usize).copied().filter(suits_node).map(target));
            let committed =
                committed.map_err(|index| missing("metadata", u64::from(index) + tables.metadata.len() as u64))?;
            self.own[first..].iter_mut().for_each(|md| *md = committed.get(target(*md)));
        }
        Ok(())
    }

    /// The value with this id, as metadata.
    #[inline]
    fn value(&mut self, tables: &Tables, values: &[Slot], id: u64) -> Result<Md> {
        let index = (id as usize).wrapping_sub(tables.values.len());
        match tables.values.get(id as usize).or(values.get(index)) {
            Some(slot) => Md::from_value(slot.value).ok_or_else(|| damaged("metadata wraps metadata")),
            None if index < Md::MAX_FORWARD as usize => {
                self.has_forward_values = true;
                Ok(Md::forward(index as u32))
            }
            None => Err(missing("value", id)),
        }
    }
}
