//! The writer.
//!
//! Records refer to things by number, and numbers must not depend on handles, which differ from run to run. So the
//! bodies are first surveyed in parallel, the findings are numbered in the module's order, and then the parts of the
//! file are encoded in parallel and spliced. Parts are cut by size alone, so any number of threads gives the same bytes.

mod abbreviations;
mod attributes;
mod constants;
mod function;
mod globals;
mod instructions;
mod metadata;
mod numbering;
mod summary;
mod survey;
mod types;

use crate::codes::{self, MAGIC, block, identification};
use abbreviations::{BLOB, MODULE_WIDTH};
use bitstream::{FIRST_ABBREV, Writer};
use ir_core::summary::{Index, global_guid};
use ir_core::{BodySource, InMemory, Module, parallel};
use numbering::Numbering;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

const PRODUCER: &str = concat!("ir-bitcode ", env!("CARGO_PKG_VERSION"), " for LLVM");
const MODULE_VERSION: u64 = 2;
const NODES_PER_PART: usize = 4096;

/// The names of globals, which follow the module.
#[derive(Default)]
struct StringTable(Vec<u8>);

impl StringTable {
    /// The offset and length of `text`.
    fn add(&mut self, text: &[u8]) -> [u64; 2] {
        self.0.extend_from_slice(text);
        [self.0.len() - text.len(), text.len()].map(|number| number as u64)
    }
}

/// Writes `module`, which has been verified and holds all of its bodies, as bitcode for its [`Module::llvm_version`].
pub fn write(module: &Module, out: &mut dyn Write) -> io::Result<()> {
    let (mut writer, mut strings) = (Writer::default(), StringTable::default());
    writer.raw(MAGIC);
    writer.enter(block::IDENTIFICATION, 3);
    text_record(&mut writer, identification::PRODUCER, &[], format!("{PRODUCER}{}", module.llvm_version).as_bytes());
    writer.record(identification::EPOCH, &[0]);
    writer.exit();

    writer.enter(block::MODULE, MODULE_WIDTH);
    writer.record(codes::module::VERSION, &[MODULE_VERSION]);
    match module.summary.as_deref().filter(|index| !index.is_empty()) {
        Some(index) if module.functions.is_empty() && module.variables.is_empty() => {
            summary::write_combined(&mut writer, &mut strings, index);
        }
        index => contents(module, index, &mut writer, &mut strings),
    }
    writer.exit();

    writer.enter(block::STRING_TABLE, 3);
    writer.define(&BLOB);
    writer.blob(FIRST_ABBREV, &BLOB, &[], vec![strings.0]);
    writer.exit();
    writer.finish().iter().try_for_each(|piece| out.write_all(piece))
}

fn contents(module: &Module, index: Option<&Index>, writer: &mut Writer, strings: &mut StringTable) {
    abbreviations::write_block_info(writer);
    let weight = InMemory.weight(module) + 64 * (module.metadata.node_limit() + module.global_limit());
    let surveys = survey::survey(module, weight);
    let numbering = Numbering::new(module, &surveys);

    let node_runs: Vec<_> = numbering.nodes.chunks(NODES_PER_PART).collect();
    let shared_strings = Mutex::new(&mut *strings);
    let encode = |scratch: &mut function::Scratch, part: usize| match part.checked_sub(2) {
        None if part == 0 => {
            declarations(&numbering, &mut shared_strings.lock().unwrap_or_else(PoisonError::into_inner))
        }
        None => metadata::leaves(&numbering),
        Some(run) if run < node_runs.len() => metadata::nodes(&numbering, node_runs[run]),
        Some(run) => function::write_all(&numbering, &surveys[run - node_runs.len()], scratch),
    };
    let mut parts =
        parallel::map_range(2 + node_runs.len() + surveys.len(), weight, Default::default, encode).into_iter();

    parts.by_ref().take(1).for_each(|part| writer.splice(part));
    writer.enter(block::METADATA, abbreviations::METADATA_WIDTH);
    parts.by_ref().take(1 + node_runs.len()).for_each(|part| writer.splice(part));
    metadata::uses(&numbering, writer);
    writer.exit();
    parts.for_each(|part| writer.splice(part));

    if let Some(index) = index {
        let guid = |&id| global_guid(module.name(id), module[id].linkage.is_local(), &module.source_filename);
        let guids: Vec<_> = numbering.globals.iter().map(guid).collect();
        summary::write_for_module(writer, strings, index, &guids, module.int_flag("ThinLTO") != Some(0));
    }
}

/// Everything that comes before the metadata.
fn declarations(numbering: &Numbering, strings: &mut StringTable) -> Writer {
    let (module, mut writer) = (numbering.module, Writer::inside_block(MODULE_WIDTH));
    types::write(numbering, &mut writer);
    attributes::write(numbering, &mut writer);
    globals::write(numbering, &mut writer, strings);
    let id = |constant| numbering.constant(constant);
    constants::write(numbering, &numbering.constants.items, id, &mut writer, &mut Vec::new());

    writer.enter(block::METADATA_KINDS, 3);
    for (id, kind) in (0..).zip(module.attachment_kinds.in_order()) {
        text_record(&mut writer, codes::metadata::KIND, &[id], module.attachment_kinds.name(kind));
    }
    writer.exit();
    writer.enter(block::BUNDLE_TAGS, 3);
    numbering
        .bundle_tags
        .items
        .iter()
        .for_each(|&tag| text_record(&mut writer, codes::ENTRY, &[], &module.symbols[tag]));
    writer.exit();
    writer.enter(block::SYNC_SCOPES, 3);
    numbering
        .scopes
        .items
        .iter()
        .for_each(|&scope| text_record(&mut writer, codes::ENTRY, &[], module.sync_scope_name(scope)));
    writer.exit();
    writer
}

/// Adds a record of some numbers and then `text`, a character to an operand.
fn text_record(writer: &mut Writer, code: u32, numbers: &[u64], text: &[u8]) {
    writer.record(code, &numbers.iter().copied().chain(text.iter().map(|&byte| byte.into())).collect::<Vec<_>>());
}
