//! What a function says about its instructions: names, locations, debug records, attachments and use-list orders.

use super::Decoder;
use crate::codes::{self, function as code};
use crate::read::error::{Result, damaged, require};
use crate::read::metadata::Location;
use crate::read::operands::{Operands, check_name, missing};
use bitstream::{Entry, Reader, Record};
use ir_core::{Attachment, AttachmentKind, Constant, DebugRecord, HashSet, Inst, Md, MdKind, Opcode, RecordKind};
use smallvec::SmallVec;

impl Decoder<'_> {
    #[inline(always)]
    fn last_inst(&self) -> Result<Inst> {
        self.body.insts().next_back().ok_or_else(|| damaged("debug info comes before any instruction"))
    }

    #[inline(always)]
    fn node(&self, id: u64) -> Result<Md> {
        self.buffers.metadata.node(self.tables, id)
    }

    pub(super) fn location(&mut self, operands: &mut Operands) -> Result<()> {
        let [line, column, scope, inlined_at] = operands.array()?;
        let Some(scope) = scope.checked_sub(1) else {
            self.last_location = Md::NULL;
            return Ok(());
        };
        let location = Location {
            scope: self.node(scope)?,
            inlined_at: inlined_at.checked_sub(1).map_or(Ok(Md::NULL), |id| self.node(id))?,
            line: line as u32,
            column: column.try_into().unwrap_or(0),
            is_implicit: operands.or_zero() != 0,
            atom_group: operands.or_zero(),
            atom_rank: operands.or_zero() as u8,
        };
        self.last_location = self.buffers.metadata.location(self.module, self.tables, location);
        self.same_location()
    }

    #[inline]
    pub(super) fn same_location(&mut self) -> Result<()> {
        self.body.set_location(self.last_inst()?, self.last_location);
        Ok(())
    }

    /// A debug record follows the instruction that it stands before.
    pub(super) fn debug_record(&mut self, code: u32, operands: &mut Operands) -> Result<()> {
        let kind = match code {
            code::DEBUG_DECLARE => RecordKind::Declare,
            code::DEBUG_ASSIGN => RecordKind::Assign,
            code::DEBUG_LABEL => RecordKind::Label,
            code::DEBUG_DECLARE_VALUE => RecordKind::DeclareValue,
            _ => RecordKind::Value,
        };
        let mut record = DebugRecord::new(self.last_inst()?, kind);
        let [location, variable] = operands.array()?;
        (record.location, record.variable) = (self.node(location)?, self.node(variable)?);
        if kind != RecordKind::Label {
            let [expression, value] = operands.array()?;
            record.expression = self.node(expression)?;
            record.value = if code == code::DEBUG_SIMPLE_VALUE {
                let id = self.id(value);
                self.find(id).and_then(|slot| Md::from_value(slot.value)).ok_or_else(|| missing("value", id.into()))?
            } else {
                self.buffers.metadata.get(self.tables, value)?
            };
        }
        if kind == RecordKind::Assign {
            let [assign_id, expression, address] = operands.array()?;
            (record.assign_id, record.address_expression) = (self.node(assign_id)?, self.node(expression)?);
            record.address = self.buffers.metadata.get(self.tables, address)?;
        }
        self.body.records.push(record);
        Ok(())
    }

    /// Pairs of a kind and a node: for the instruction whose number comes first, or else for the function.
    #[inline]
    pub(super) fn attachments(&mut self, mut operands: Operands) -> Result<()> {
        let number = if operands.len() % 2 == 1 { operands.optional() } else { None };
        let inst = number.map(|number| self.numbered_inst(number)).transpose()?;
        for &[kind, id] in operands.rest().as_chunks().0 {
            let node = self.buffers.metadata.get(self.tables, id)?;
            // Old files attached locals, which mean nothing there now.
            if node.node_index().is_none() {
                return require(
                    matches!(node.kind(), MdKind::Local(_) | MdKind::Pending),
                    "an attachment is not a node",
                );
            }
            let kind = self.tables.attachment_kind(kind)?;
            match inst {
                Some(inst) if kind == AttachmentKind::PROF && self.has_stray_weights(inst, node) => {}
                Some(inst) => self.body.attach(inst, kind, node),
                None => self.body.function_attachments.push(Attachment { kind, node }),
            }
        }
        Ok(())
    }

    /// The instruction that the file's record `number` became.
    #[inline]
    fn numbered_inst(&self, number: u64) -> Result<Inst> {
        let unshifted = (number as usize).saturating_add(self.body.argument_count());
        let shift = |index: usize, inserted: &Inst| index.saturating_add(usize::from(inserted.index() <= index));
        let index = self.buffers.inserted.iter().fold(unshifted, shift);
        if index < self.body.inst_count() { Ok(Inst::new(index)) } else { Err(missing("instruction", number)) }
    }

    #[inline]
    pub(super) fn name(&mut self, code: u32, mut operands: Operands) -> Result<()> {
        let id = operands.next()?;
        self.buffers.name.clear();
        self.buffers.name.extend(operands.rest().iter().map(|&character| character as u8));
        check_name(&self.buffers.name)?;
        if code == codes::name::BLOCK {
            self.body.set_block_name(self.block(id)?, &self.buffers.name);
        } else {
            let inst =
                self.find(id as u32).and_then(|slot| slot.value.as_inst()).ok_or_else(|| missing("local value", id))?;
            self.body.set_name(inst, &self.buffers.name);
        }
        Ok(())
    }

    /// Keeps the orders of blocks' uses, which show in text. Those of other values do not.
    pub(super) fn use_lists<'s>(&mut self, mut reader: Reader<'s>, record: &mut Record<'s>) -> Result<()> {
        loop {
            let position = reader.position();
            match reader.skip()? {
                Entry::Record(codes::use_list::BLOCK) => {
                    reader.rewind(position);
                    reader.next(record)?;
                    let block = self.block(record.operands.pop().unwrap_or(u64::MAX))?;
                    let mut is_taken: SmallVec<[bool; 16]> = smallvec::smallvec![false; record.operands.len()];
                    let take = |&index: &u64| {
                        is_taken.get_mut(index as usize).is_some_and(|taken| !std::mem::replace(taken, true))
                    };
                    require(record.operands.iter().all(take), "a use-list order is not a permutation")?;
                    self.body
                        .predecessor_orders
                        .push((block, record.operands.iter().map(|&index| index as u32).collect()));
                }
                Entry::End => break,
                _ => {}
            }
        }
        self.body.predecessor_orders.sort_by_key(|(block, _)| *block);
        self.body.predecessor_orders.dedup_by_key(|(block, _)| *block);
        if self.tables.has_block_addresses || self.buffers.constants.had_block_address() {
            self.keep_orders_of_branches();
        }
        Ok(())
    }

    /// An order also has an entry for its block's `blockaddress`, if there is one. That use arises where the
    /// function first has it as an operand, or else before the function.
    fn keep_orders_of_branches(&mut self) {
        let body = &mut *self.body;
        let own_constants: HashSet<_> =
            self.buffers.values.iter().map(|slot| slot.value).filter(|value| value.as_const().is_some()).collect();
        // For each block, its branches, and how many of those come before its address is taken.
        let mut branches = vec![(0, None); body.block_count()];
        for &operand in body.insts().flat_map(|inst| {
            body.operands(inst).iter().take(if body.opcode(inst) == Opcode::Phi { 0 } else { usize::MAX })
        }) {
            if let Some((count, _)) = operand.as_block().and_then(|block| branches.get_mut(block.index())) {
                *count += 1;
            } else if let Some(constant) = operand.as_const()
                && let Constant::BlockAddress { function, block } = self.module.constant(constant)
                && function == self.function
                && own_constants.contains(&operand)
                && let Some((count, earlier)) = branches.get_mut(block.index())
            {
                earlier.get_or_insert(*count);
            }
        }
        body.predecessor_orders.retain_mut(|(block, order)| {
            let (count, earlier) = branches.get(block.index()).copied().unwrap_or_default();
            if order.len() == count + 1 {
                let address = order.remove(count - earlier.unwrap_or(0));
                order.iter_mut().for_each(|position| *position -= u32::from(*position > address));
            }
            order.len() == count
        });
    }

    /// Whether `node` has more or fewer branch weights than `inst` has outcomes, as old files were allowed to.
    fn has_stray_weights(&self, inst: Inst, node: Md) -> bool {
        let Some((&label, weights)) = self.module.metadata.elements(node).split_first() else { return false };
        let outcomes = match self.body.opcode(inst) {
            Opcode::Call => 1,
            Opcode::Select => 2,
            Opcode::Br | Opcode::CondBr | Opcode::Switch | Opcode::IndirectBr => {
                self.body.operands(inst).iter().filter_map(|operand| operand.as_block()).count()
            }
            _ => return false,
        };
        label.as_string().is_some_and(|label| &self.module.symbols[label] == b"branch_weights")
            && weights.iter().filter(|weight| weight.as_string().is_none()).count() != outcomes
    }
}
