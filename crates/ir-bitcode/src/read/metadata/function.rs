//! A function's own metadata: the nodes that only it uses, its values as metadata, and its instructions' locations.
//!
//! LLVM writes no node twice, so unless old layouts make two equal, a function's nodes are new and need not be looked
//! up. Locations are the exception, since instructions spell theirs out; they are uniqued within the function.

use super::node::Scope;
use super::old_records::Note;
use super::{each_string, is_node};
use crate::codes::metadata as code;
use crate::read::error::{Result, damaged, require, unknown};
use crate::read::operands::{Operands, bytes, missing};
use crate::read::{Slot, Tables};
use bitstream::{Entry, Reader, Record};
use ir_core::di::location;
use ir_core::{Body, HashMap, Md, MdKind, Module, Node, NodeBatch, NodeDraft, NodeKind, Recycle, Target, Type};
use smallvec::SmallVec;

/// The metadata that continues the module's.
#[derive(Default)]
pub struct LocalMetadata {
    /// An instruction that has not been read yet is [`Md::forward`] of its index among the function's values.
    own: Vec<Md>,
    notes: Vec<Note>,
    batch: NodeBatch,
    /// The locations that [`Self::location`] must not make again. Some still wait in the batch.
    locations: HashMap<Location, Md>,
    pub has_forward_values: bool,
}

/// The fields of a `DILocation`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Location {
    pub scope: Md,
    pub inlined_at: Md,
    pub line: u32,
    pub column: u16,
    pub is_implicit: bool,
    pub atom_rank: u8,
    pub atom_group: u64,
}

impl Location {
    fn of(node: Node) -> Self {
        Self {
            scope: node.get(location::SCOPE),
            inlined_at: node.get(location::INLINED_AT),
            line: node.int(location::LINE) as u32,
            column: node.int(location::COLUMN) as u16,
            is_implicit: node.int(location::IS_IMPLICIT_CODE) != 0,
            atom_rank: node.int(location::ATOM_RANK) as u8,
            atom_group: node.int(location::ATOM_GROUP),
        }
    }

    #[inline]
    fn draft(self) -> NodeDraft {
        let mut draft = NodeDraft::new(NodeKind::Location);
        draft.set(location::SCOPE, self.scope);
        draft.set(location::INLINED_AT, self.inlined_at);
        draft.set_int(location::LINE, self.line.into());
        draft.set_int(location::COLUMN, self.column.into());
        draft.set_int(location::IS_IMPLICIT_CODE, self.is_implicit.into());
        draft.set_int(location::ATOM_RANK, self.atom_rank.into());
        draft.set_int(location::ATOM_GROUP, self.atom_group);
        draft
    }
}

/// What `md` stands for, which may be a node that waits in the batch.
#[inline(always)]
fn target(md: Md) -> Target {
    let waits = md.kind() == MdKind::Pending && md.as_forward().is_none();
    if waits { Target::Pushed { batch: 0, node: md } } else { Target::Known(md) }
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
        self.batch.clear();
        self.locations.recycle();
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
        require(self.batch.is_empty(), "a function's metadata comes after its instructions")?;
        let first = self.own.len();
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
                    self.batch.push(&draft)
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
        if self.batch.is_empty() { Ok(()) } else { self.commit(module, tables, first) }
    }

    /// Commits the nodes of a block, whose metadata starts at `first`.
    fn commit(&mut self, module: &Module, tables: &Tables, first: usize) -> Result<()> {
        let resolve = |index: u32| self.own.get(index as usize).copied().filter(suits_node).map(target);
        let committed = match tables.has_unique_nodes() {
            true => module.metadata.commit_as_new(&mut self.batch, resolve),
            false => module.metadata.commit(std::mem::take(&mut self.batch), resolve),
        };
        let committed =
            committed.map_err(|index| missing("metadata", u64::from(index) + tables.metadata.len() as u64))?;
        for md in &mut self.own[first..] {
            *md = committed.get(target(*md));
            if let Some(node) = module.metadata.get_as(*md, NodeKind::Location).filter(|node| !node.is_distinct()) {
                self.locations.insert(Location::of(node), *md);
            }
        }
        Ok(())
    }

    /// The node for an instruction's location, or a placeholder for [`Self::commit_locations`].
    #[inline]
    pub fn location(&mut self, module: &Module, tables: &Tables, location: Location) -> Md {
        let may_be_shared = !tables.has_unique_nodes() || tables.scopes_with_locations.contains(&location.scope);
        let make =
            || if may_be_shared { module.metadata.add(&location.draft()) } else { self.batch.push(&location.draft()) };
        *self.locations.entry(location).or_insert_with(make)
    }

    /// Replaces the placeholders among the locations of `body`.
    pub fn commit_locations(&mut self, module: &Module, body: &mut Body) {
        if !self.batch.is_empty()
            && let Ok(committed) = module.metadata.commit_as_new(&mut self.batch, |_| None)
        {
            for inst in body.insts() {
                body.set_location(inst, committed.get(target(body.location(inst))));
            }
        }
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
