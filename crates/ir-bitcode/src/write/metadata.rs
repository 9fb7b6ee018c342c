//! The module's block of metadata, in parts that are encoded separately.

use super::abbreviations::{self as short, METADATA_WIDTH};
use super::constants::words;
use super::numbering::Numbering;
use super::text_record;
use crate::codes::metadata as code;
use crate::node_layout::{self, LANGUAGE_IS_NAME};
use bitstream::Writer;
use ir_core::di::{ABSENT, Field, FieldType, compile_unit};
use ir_core::{Attachment, Md, Node, NodeKind};

/// The strings and the constants, which start the block.
pub fn leaves(numbering: &Numbering) -> Writer {
    let (module, mut writer) = (numbering.module, Writer::inside_block(METADATA_WIDTH));
    if !numbering.strings.is_empty() {
        let (mut lengths, mut texts) = (Writer::default(), Vec::new());
        // In pieces, so that nothing is copied as the text grows.
        for run in numbering.strings.chunks(4096) {
            let run: Vec<_> = run.iter().map(|&text| &module.symbols[text]).collect();
            run.iter().for_each(|text| lengths.bare_vbr6(text.len() as u64));
            texts.push(run.concat());
        }
        let lengths = lengths.finish().concat();
        let operands = [numbering.strings.len() as u64, lengths.len() as u64];
        texts.insert(0, lengths);
        writer.blob(short::STRINGS.id, &short::STRINGS.abbrev, &operands, texts);
    }
    for &constant in &numbering.metadata_constants.items {
        short::WRAPPED_VALUE
            .write(&mut writer, &[numbering.ty(module.const_type(constant)), numbering.constant(constant)]);
    }
    writer
}

/// A run of the nodes.
pub fn nodes(numbering: &Numbering, run: &[Md]) -> Writer {
    let (mut writer, mut record) = (Writer::inside_block(METADATA_WIDTH), Vec::new());
    for node in run.iter().filter_map(|&md| numbering.module.metadata.get(md)) {
        record.clear();
        node_layout::walk(node.kind(), &mut FieldWriter { numbering, node, record: &mut record });
        match node.kind() {
            NodeKind::Location => short::LOCATION_NODE.write(&mut writer, &record),
            NodeKind::Tuple => {
                record.extend(node.operands().iter().map(|&operand| numbering.nullable_metadata(operand)));
                writer.record(if node.is_distinct() { code::DISTINCT_TUPLE } else { code::TUPLE }, &record);
            }
            kind => writer.record(node_layout::code_of(kind), &record),
        }
    }
    writer
}

/// The named metadata and the attachments of variables and declarations, which end the block.
pub fn uses(numbering: &Numbering, writer: &mut Writer) {
    let (module, mut record) = (numbering.module, Vec::new());
    for named in &module.named_metadata {
        text_record(writer, code::NAME, &[], &module.symbols[named.name]);
        writer.record(code::NAMED, &named.nodes.iter().map(|&node| numbering.metadata(node)).collect::<Vec<_>>());
    }
    for &id in numbering.globals.iter().filter(|&&id| !module[id].attachments.is_empty()) {
        attachments(numbering, Some(numbering.global(id)), &module[id].attachments, &mut record);
        writer.record(code::GLOBAL_ATTACHMENT, &record);
    }
}

/// Fills a record with the number of an owner and then pairs of a kind and a node.
#[inline]
pub fn attachments(numbering: &Numbering, owner: Option<u64>, attachments: &[Attachment], record: &mut Vec<u64>) {
    record.clear();
    record.extend(owner);
    for attachment in attachments {
        record.extend([numbering.attachment_kind(attachment.kind), numbering.metadata(attachment.node)]);
    }
}

struct FieldWriter<'a> {
    numbering: &'a Numbering<'a>,
    node: Node<'a>,
    record: &'a mut Vec<u64>,
}

impl FieldWriter<'_> {
    /// The width and words of an integer field; one that is null is a zero of one bit.
    fn integer(&self, field: Field) -> (u64, Vec<u64>) {
        let module = self.numbering.module;
        let Some(int) = self.node.get(field).as_const() else { return (1, vec![0]) };
        (module.types.int_bits(module.const_type(int)).unwrap_or(1).into(), words(module, int))
    }
}

impl node_layout::Operands for FieldWriter<'_> {
    #[inline(always)]
    fn header(&mut self, version: u64) {
        self.record.push(version | u64::from(self.node.is_distinct()));
    }

    #[inline(always)]
    fn header_bit(&mut self, field: Field, bit: u32) {
        self.record[0] |= self.node.int(field) << bit;
    }

    #[inline(always)]
    fn field(&mut self, field: Field) {
        let module = self.numbering.module;
        // New fields come last in a record.
        if field.since > module.llvm_version {
            return;
        }
        let operand = match field.ty {
            FieldType::Size if module.llvm_version < 21 => {
                self.record[0] &= !node_layout::sizes_are_operands(self.node.kind());
                self.node.get(field).as_const().and_then(|size| module.const_as_u64(size)).unwrap_or(0)
            }
            _ if field.is_operand() => self.numbering.nullable_metadata(self.node.get(field)),
            FieldType::Signed => self.node.int(field) as i32 as u64,
            _ => self.node.int(field),
        };
        self.record.push(operand);
    }

    #[inline(always)]
    fn id(&mut self, field: Field) {
        self.record.push(self.numbering.metadata(self.node.get(field)));
    }

    #[inline(always)]
    fn optional(&mut self, field: Field, bias: u64, absent: u64) {
        let value = self.node.int(field);
        if field.since <= self.numbering.module.llvm_version {
            self.record.push(if value == ABSENT { absent } else { value + bias });
        }
    }

    #[inline(always)]
    fn packed(&mut self, fields: &[(Field, u32)]) {
        let has_key = self.node.int(fields[0].0) != 0;
        let pack = || fields.iter().rev().fold(0, |high, &(field, width)| high << width | self.node.int(field));
        if fields[0].0.since <= self.numbering.module.llvm_version {
            self.record.push(if has_key { pack() } else { 0 });
        }
    }

    fn language(&mut self) {
        self.record.push(match self.node.int(compile_unit::SOURCE_LANGUAGE_NAME) {
            ABSENT => self.node.int(compile_unit::LANGUAGE) & 0xffff,
            name => name | LANGUAGE_IS_NAME,
        });
    }

    #[inline(always)]
    fn unused(&mut self) {
        self.record.push(0);
    }

    fn trailing(&mut self, field: Field) {
        if !self.node.get(field).is_null() {
            self.field(field);
        }
    }

    fn enumerator(&mut self, name: Field, value: Field) {
        let (width, words) = self.integer(value);
        self.record.push(width);
        self.field(name);
        self.record.extend(words);
    }

    fn big_int(&mut self, field: Field) {
        let (width, words) = self.integer(field);
        self.record.push((words.len() as u64) << 32 | width);
        self.record.extend(words);
    }

    fn rest(&mut self) {
        match self.node.operands() {
            [] => self.record.extend(self.node.elements()),
            [_header, rest @ ..] => {
                self.record.extend(rest.iter().map(|&operand| self.numbering.nullable_metadata(operand)))
            }
        }
    }
}
