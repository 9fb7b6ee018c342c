//! A module's block of metadata, which can be most of the file.
//!
//! A quick pass steps over the nodes, numbers everything and cuts the block into runs. The strings are then
//! interned, and the runs decoded, in parallel.

use super::node::Scope;
use super::old_records::Note;
use super::{each_string, is_node};
use crate::codes::metadata as code;
use crate::read::error::{Result, damaged, require, unknown};
use crate::read::file::Stream;
use crate::read::operands::{Operands, bytes, entry, missing};
use crate::read::{Tables, weight};
use bitstream::{Block, Entry, Reader, Record};
use ir_core::{Attachment, Md, Module, NamedMetadata, NodeBatch, Symbol, Target, di, parallel};

const NODES_PER_RUN: usize = 1024;

/// What the first pass finds.
#[derive(Default)]
struct Outline {
    /// Where each run of nodes starts.
    runs: Vec<usize>,
    node_count: usize,
    /// The records that use nodes, with their codes.
    uses: Vec<(u32, Vec<u64>)>,
}

/// The nodes of one run.
struct Run {
    batch: NodeBatch,
    nodes: Vec<Md>,
    notes: Vec<(Md, Note)>,
    /// The scopes of its locations.
    scopes: Vec<Md>,
}

/// Reads a module-level block of metadata, or of attachment kinds.
pub fn read_for_module(stream: &Stream, block: Block, module: &mut Module, tables: &mut Tables) -> Result<()> {
    let first_id = tables.metadata.len();
    let mut reader = stream.open(block);
    let outline = outline(&mut reader, module, tables)?;

    let decode = |_: &mut (), run: usize| {
        let count = NODES_PER_RUN.min(outline.node_count - run * NODES_PER_RUN);
        decode_run(reader.rewound(outline.runs[run]), count, module, tables)
    };
    let mut scopes = Vec::new();
    let runs = parallel::map_range(outline.runs.len(), weight(block), || (), decode);
    let (mut batches, mut nodes, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for (batch, run) in (0..).zip(runs) {
        let run = run?;
        batches.push(run.batch);
        nodes.push(run.nodes);
        scopes.extend(run.scopes);
        notes.extend(run.notes.into_iter().map(|(node, note)| (Target::Pushed { batch, node }, note)));
    }
    let target = |number: u32| {
        let (batch, index) = (number as usize / NODES_PER_RUN, number as usize % NODES_PER_RUN);
        Target::Pushed { batch: batch as u32, node: nodes[batch][index] }
    };
    let committed = module.metadata.commit_all(batches, |number| Some(target(number)));
    let committed = committed.map_err(|number| missing("node", number.into()))?;
    let resolved = |md: Md| md.as_forward().map_or(md, |number| committed.get(target(number)));
    tables.metadata[first_id..].iter_mut().for_each(|md| *md = resolved(*md));
    scopes.dedup();
    tables.scopes_with_locations.extend(scopes.into_iter().map(resolved));

    attach(module, tables, &outline.uses)?;
    let notes: Vec<_> = notes.into_iter().map(|(target, note)| (committed.get(target), note)).collect();
    tables.old_debug_info.apply(module, &notes, &tables.metadata);
    Ok(())
}

/// Reads all but the nodes, for which it leaves [`Md::forward`] of their number among the block's nodes.
fn outline(reader: &mut Reader, module: &Module, tables: &mut Tables) -> Result<Outline> {
    let mut outline = Outline::default();
    loop {
        let position = reader.position();
        let code = match reader.skip()? {
            Entry::Record(code) => code,
            Entry::Block(_) => continue,
            Entry::End => return Ok(outline),
        };
        if is_node(code) {
            if outline.node_count % NODES_PER_RUN == 0 {
                require(outline.node_count + NODES_PER_RUN < Md::MAX_FORWARD as usize, "there is too much metadata")?;
                outline.runs.push(position);
            }
            tables.metadata.push(Md::forward(outline.node_count as u32));
            outline.node_count += 1;
        } else if !matches!(code, code::INDEX | code::INDEX_OFFSET) {
            let mut record = Record::default();
            reader.rewound(position).next(&mut record)?;
            other_record(code, record, module, tables, &mut outline)?;
        }
    }
}

fn other_record(code: u32, record: Record, module: &Module, tables: &mut Tables, outline: &mut Outline) -> Result<()> {
    let mut operands = Operands(&record.operands);
    match code {
        code::STRINGS => {
            let mut texts = Vec::new();
            each_string(&record, |text| texts.push(text))?;
            tables.metadata.extend(module.symbols.intern_all(&texts).into_iter().map(Md::string));
        }
        code::OLD_STRING => tables.metadata.push(Md::string(module.symbols.intern(bytes(operands.rest())))),
        code::VALUE => {
            let value = entry(&tables.values, operands.array::<2>()?[1], "constant")?.value;
            tables.metadata.extend(Md::from_value(value));
        }
        // Nothing local can be meant here, and LLVM reads what it cannot use as an empty node.
        code::OLD_LOCAL => tables.metadata.push(module.metadata.tuple(&[])),
        code::KIND => {
            // Kinds are numbered in order, but there is no harm in a gap.
            let (id, kinds) = (operands.next()? as usize, &mut tables.attachment_kinds);
            require(id < kinds.len() + 64, "a kind of attachment is numbered out of order")?;
            kinds.resize(kinds.len().max(id + 1), None);
            kinds[id] = Some(module.attachment_kinds.intern(&bytes(operands.rest()), id as u32));
        }
        code::NAME | code::NAMED | code::GLOBAL_ATTACHMENT => outline.uses.push((code, record.operands)),
        _ => return Err(unknown("metadata record", code)),
    }
    Ok(())
}

fn decode_run(mut reader: Reader, count: usize, module: &Module, tables: &Tables) -> Result<Run> {
    let find = |id: u64| tables.metadata.get(id as usize).copied();
    let scope = Scope { module, tables, own_values: &[], find };
    let mut run =
        Run { batch: NodeBatch::default(), nodes: Vec::with_capacity(count), notes: Vec::new(), scopes: Vec::new() };
    let (mut record, mut notes) = (Record::default(), Vec::new());
    run.batch.reserve(count * 64);
    while run.nodes.len() < count {
        if let Entry::Record(code) = reader.next(&mut record)?
            && is_node(code)
        {
            let draft = scope.node(code, &record.operands, &mut notes)?;
            if code == code::LOCATION {
                run.scopes.push(draft.view().get(di::location::SCOPE));
            }
            let node = run.batch.push(&draft);
            run.nodes.push(node);
            run.notes.extend(notes.drain(..).map(|note| (node, note)));
        }
    }
    Ok(run)
}

/// Makes the named metadata and the attachments of variables and declarations.
fn attach(module: &mut Module, tables: &Tables, uses: &[(u32, Vec<u64>)]) -> Result<()> {
    let node = |id: u64| match entry(&tables.metadata, id, "metadata")? {
        md if md.node_index().is_some() => Ok(md),
        _ => Err(damaged("metadata that is not a node is attached or named")),
    };
    let mut name = Symbol::EMPTY;
    for (code, operands) in uses {
        let mut operands = Operands(operands);
        match *code {
            code::NAME => name = module.symbols.intern(bytes(operands.rest())),
            code::NAMED => {
                require(!name.is_empty(), "named metadata has no name")?;
                let nodes = operands.rest().iter().map(|&id| node(id)).collect::<Result<_>>()?;
                module.named_metadata.push(NamedMetadata { name: std::mem::take(&mut name), nodes });
            }
            _ => {
                let id = operands.next()?;
                let global =
                    entry(&tables.values, id, "global")?.value.as_global().ok_or_else(|| missing("global", id))?;
                for &[kind, id] in operands.rest().as_chunks().0 {
                    module[global]
                        .attachments
                        .push(Attachment { kind: tables.attachment_kind(kind)?, node: node(id)? });
                }
            }
        }
    }
    Ok(())
}
