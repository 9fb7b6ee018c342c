//! A function's block: its own values and metadata, its instructions, and what it says about them.

use super::abbreviations::{self as short, FUNCTION_WIDTH, METADATA_WIDTH, MODULE_WIDTH, NAMES_WIDTH};
use super::numbering::Numbering;
use super::survey::{Survey, each_value_metadata};
use super::{constants, metadata};
use crate::codes::{self, block, function as code};
use bitstream::Writer;
use ir_core::di::location;
use ir_core::{Body, Const, DebugRecord, GlobalId, HashMap, Md, MdKind, RecordKind, Recycle, Type, Value, ValueKind};

/// Memory that a thread reuses from one function to the next.
#[derive(Default)]
pub struct Scratch {
    constant_ids: HashMap<Const, u32>,
    /// For each argument and instruction, its value id, or else the next one.
    inst_ids: Vec<u32>,
    /// The ids of values and argument lists as metadata.
    metadata_ids: HashMap<Md, u32>,
    record: Vec<u64>,
}

pub struct Encoder<'a> {
    pub numbering: &'a Numbering<'a>,
    pub body: &'a Body,
    pub writer: &'a mut Writer,
    /// The operands of the record in hand.
    pub record: Vec<u64>,
    /// The id of the next value, from which operands count back.
    pub next_id: u32,
    scratch: &'a mut Scratch,
}

/// The blocks of a run of functions.
pub fn write_all(numbering: &Numbering, survey: &Survey, scratch: &mut Scratch) -> Writer {
    let (mut writer, mut start) = (Writer::inside_block(MODULE_WIDTH), 0);
    for &(id, end) in &survey.functions {
        if let Some(body) = numbering.module[id].body() {
            let record = std::mem::take(&mut scratch.record);
            let mut encoder = Encoder { numbering, body, writer: &mut writer, record, next_id: 0, scratch };
            encoder.function(id, &survey.constants[start..end]);
            scratch.record = encoder.record;
        }
        start = end;
    }
    writer
}

impl Scratch {
    #[inline(always)]
    fn constant_id(&self, numbering: &Numbering, constant: Const) -> u32 {
        constant.as_global().map_or_else(|| self.constant_ids[&constant], |global| numbering.global(global) as u32)
    }
}

impl Encoder<'_> {
    fn function(&mut self, id: GlobalId, own_constants: &[Const]) {
        let (numbering, body) = (self.numbering, self.body);
        self.number_values(own_constants);
        self.writer.enter(block::FUNCTION, FUNCTION_WIDTH);
        self.writer.record(code::BLOCK_COUNT, &[body.block_count() as u64]);
        let constant_id = |constant| self.scratch.constant_id(numbering, constant).into();
        constants::write(numbering, own_constants, constant_id, self.writer, &mut self.record);
        self.local_metadata();

        let (mut records, mut last_location) = (&body.records[..], Md::NULL);
        for inst in body.insts() {
            self.record.clear();
            self.instruction(inst);
            self.next_id += u32::from(body.ty(inst) != Type::VOID);
            match body.location(inst) {
                Md::NULL => {}
                md if std::mem::replace(&mut last_location, md) == md => short::SAME_LOCATION.write(self.writer, &[]),
                md => self.location(md),
            }
            while let Some((record, rest)) = records.split_first().filter(|(record, _)| record.before == inst) {
                self.debug_record(record);
                records = rest;
            }
        }

        if let Some(takers) = numbering.address_takers.get(&id) {
            let takers: Vec<_> = takers.items.iter().map(|&taker| numbering.global(taker)).collect();
            self.writer.record(code::BLOCK_ADDRESS_USERS, &takers);
        }
        self.names();
        self.attachments();
        self.use_lists(id);
        self.writer.exit();
    }

    /// Values are numbered after the module's: arguments, then constants, then results.
    fn number_values(&mut self, constants: &[Const]) {
        let Scratch { constant_ids, inst_ids, .. } = self.scratch;
        let first_constant = self.numbering.value_count() + self.body.argument_count() as u32;
        constant_ids.recycle();
        constant_ids.extend(constants.iter().copied().zip(first_constant..));
        self.next_id = first_constant + constants.len() as u32;
        let mut next = self.next_id;
        inst_ids.clear();
        inst_ids.extend(self.numbering.value_count()..first_constant);
        inst_ids.extend(self.body.insts().map(|inst| {
            let id = next;
            next += u32::from(self.body.ty(inst) != Type::VOID);
            id
        }));
    }

    /// A value's id, or that of the metadata that it wraps.
    #[inline(always)]
    pub fn id(&self, value: Value) -> u32 {
        match value.kind() {
            ValueKind::Inst(inst) => self.scratch.inst_ids[inst.index()],
            ValueKind::Const(constant) => self.scratch.constant_id(self.numbering, constant),
            ValueKind::Block(block) => block.index() as u32,
            ValueKind::Metadata => self.metadata_id(self.body.metadata_operand(value).unwrap_or_default()) as u32,
        }
    }

    #[inline]
    fn metadata_id(&self, md: Md) -> u64 {
        match md.kind() {
            MdKind::Node | MdKind::String(_) => self.numbering.metadata(md),
            _ => self.scratch.metadata_ids[&md].into(),
        }
    }

    /// Writes the values and argument lists that the function uses as metadata, if there are any.
    fn local_metadata(&mut self) {
        self.scratch.metadata_ids.recycle();
        each_value_metadata(self.body, |md| self.add_local_metadata(md));
        if !self.scratch.metadata_ids.is_empty() {
            self.writer.exit();
        }
    }

    fn add_local_metadata(&mut self, md: Md) {
        let (numbering, body) = (self.numbering, self.body);
        if matches!(md.kind(), MdKind::Node | MdKind::String(_)) || self.scratch.metadata_ids.contains_key(&md) {
            return;
        }
        let items = if let MdKind::ArgList(list) = md.kind() { body.arg_list(list) } else { &[] };
        items.iter().for_each(|&item| self.add_local_metadata(item));
        if self.scratch.metadata_ids.is_empty() {
            self.writer.enter(block::METADATA, METADATA_WIDTH);
        }
        if let Some(value) = md.as_value() {
            let operands = [numbering.ty(body.value_type(numbering.module, value)), self.id(value).into()];
            short::WRAPPED_VALUE.write(self.writer, &operands);
        } else {
            let ids: Vec<_> = items.iter().map(|&item| self.metadata_id(item)).collect();
            self.writer.record(codes::metadata::ARGUMENT_LIST, &ids);
        }
        let id = numbering.metadata_count() + self.scratch.metadata_ids.len() as u32;
        self.scratch.metadata_ids.insert(md, id);
    }

    fn location(&mut self, md: Md) {
        let Some(node) = self.numbering.module.metadata.get(md) else { return };
        let operands = [
            node.int(location::LINE),
            node.int(location::COLUMN),
            self.numbering.nullable_metadata(node.get(location::SCOPE)),
            self.numbering.nullable_metadata(node.get(location::INLINED_AT)),
            node.int(location::IS_IMPLICIT_CODE),
            node.int(location::ATOM_GROUP),
            node.int(location::ATOM_RANK),
        ];
        match operands {
            [ref usual @ .., 0, 0] => short::LOCATION.write(self.writer, usual),
            _ => self.writer.record(code::LOCATION, &operands),
        }
    }

    fn debug_record(&mut self, record: &DebugRecord) {
        let node = |md| self.numbering.metadata(md);
        let (location, variable) = (node(record.location), node(record.variable));
        if record.kind == RecordKind::Label {
            return self.writer.record(code::DEBUG_LABEL, &[location, variable]);
        }
        let usual = [location, variable, node(record.expression), self.metadata_id(record.value)];
        match record.kind {
            RecordKind::Declare => short::DEBUG_DECLARE.write(self.writer, &usual),
            RecordKind::DeclareValue => self.writer.record(code::DEBUG_DECLARE_VALUE, &usual),
            RecordKind::Assign => {
                let address =
                    [node(record.assign_id), node(record.address_expression), self.metadata_id(record.address)];
                self.writer.record(code::DEBUG_ASSIGN, [&usual[..], &address].concat().as_slice());
            }
            _ => short::DEBUG_VALUE.write(self.writer, &usual),
        }
    }

    fn names(&mut self) {
        let body = self.body;
        if !body.has_names() {
            return;
        }
        self.writer.enter(block::NAMES, NAMES_WIDTH);
        for inst in body.arguments().chain(body.insts()).filter(|&inst| !body.name(inst).is_empty()) {
            short::VALUE_NAME.write_with(self.writer, &[self.scratch.inst_ids[inst.index()].into()], body.name(inst));
        }
        for block in body.blocks().filter(|&block| !body.block_name(block).is_empty()) {
            short::BLOCK_NAME.write_with(self.writer, &[block.index() as u64], body.block_name(block));
        }
        self.writer.exit();
    }

    fn attachments(&mut self) {
        let body = self.body;
        let own = Some((None, &body.function_attachments[..])).filter(|(_, attachments)| !attachments.is_empty());
        let numbered = body
            .attached()
            .map(|(inst, attachments)| (Some((inst.index() - body.argument_count()) as u64), attachments));
        let mut owners = own.into_iter().chain(numbered).peekable();
        if owners.peek().is_none() {
            return;
        }
        self.writer.enter(block::ATTACHMENTS, short::ATTACHMENTS_WIDTH);
        for (owner, attachments) in owners {
            metadata::attachments(self.numbering, owner, attachments, &mut self.record);
            short::ONE_ATTACHMENT.write(self.writer, &self.record);
        }
        self.writer.exit();
    }

    fn use_lists(&mut self, function: GlobalId) {
        if self.body.predecessor_orders.is_empty() {
            return;
        }
        self.writer.enter(block::USE_LISTS, 2);
        for (block, order) in &self.body.predecessor_orders {
            self.record.clear();
            self.record.extend(order.iter().map(|&position| u64::from(position)));
            // A `blockaddress` is a use too, and the oldest.
            let has_address = self.numbering.blocks_with_addresses.contains(&(function, *block));
            self.record.extend(has_address.then_some(order.len() as u64));
            self.record.push(block.index() as u64);
            self.writer.record(codes::use_list::BLOCK, &self.record);
        }
        self.writer.exit();
    }
}
