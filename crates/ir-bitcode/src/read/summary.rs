//! Reading a module summary, or the combined index of many modules.
//!
//! Records that add to a function (type tests, parameters, allocations) come before it.

use bitstream::Block;
use ir_core::HashMap;
use ir_core::summary::{
    self, Access, Allocation, ByArguments, Call, CallSite, Devirtualization, Function, Guid, Index, Kind, ModulePath,
    Offsets, ParameterAccess, Summary, TypeId, Variable, VirtualCall,
};

use super::error::{Result, damaged, unknown};
use super::file::Stream;
use super::operands::{Operands, bytes, entry, missing};
use crate::codes::{self, SUMMARY_VERSION, decode_signed, summary as code};

/// Collects an index from the blocks that describe it.
#[derive(Default)]
pub struct SummaryReader<'a> {
    index: Index,
    strings: &'a [u8],
    version: u64,
    /// For each value id, its global's id, and the one that it would have if it were not local.
    guids: HashMap<u64, (Guid, Guid)>,
    modules: HashMap<u64, usize>,
    pending: Function,
    last: Option<Guid>,
    stack_ids: Vec<u64>,
    stack_tree: Vec<u64>,
}

impl<'a> SummaryReader<'a> {
    pub fn new(strings: &'a [u8]) -> Self {
        Self { strings, ..Self::default() }
    }

    /// Says that the index is of one module, with these globals (a name and whether it is local) by value id.
    pub fn describe_module<'n>(
        &mut self,
        module: ModulePath,
        source_filename: &[u8],
        globals: impl Iterator<Item = (&'n [u8], bool)>,
    ) {
        self.index.modules.push(module);
        for (id, (name, is_local)) in (0..).zip(globals) {
            let guid = summary::global_guid(name, is_local, source_filename);
            self.guids.insert(id, (guid, if is_local { summary::guid(name) } else { guid }));
            self.index.globals.entry(guid).or_default().name = name.to_vec();
        }
    }

    /// Reads the list of modules of a combined index.
    pub fn read_module_paths(&mut self, stream: &Stream, block: Block) -> Result<()> {
        stream.records(block, |code, mut operands| {
            let modules = &mut self.index.modules;
            match (code, modules.last_mut()) {
                (codes::module_path::PATH, _) => {
                    self.modules.insert(operands.next()?, modules.len());
                    modules.push(ModulePath { path: bytes(operands.rest()), hash: [0; 5] });
                }
                (codes::module_path::HASH, Some(module)) => module.hash = operands.array()?.map(|word| word as u32),
                _ => {}
            }
            Ok(())
        })
    }

    /// Reads the ids that combined indexes kept in the table of names before LLVM 5.
    pub fn read_old_guids(&mut self, stream: &Stream, block: Block) -> Result<()> {
        stream.records(block, |code, mut operands| {
            if code == codes::name::GUID {
                let [id, guid] = operands.array()?;
                self.add_guid(id, guid);
            }
            Ok(())
        })
    }

    /// Reads the summaries themselves.
    pub fn finish(mut self, stream: &Stream, block: Block) -> Result<Index> {
        stream.records(block, |code, operands| self.record(code, operands))?;
        Ok(self.index)
    }

    fn add_guid(&mut self, id: u64, guid: Guid) {
        self.guids.insert(id, (guid, guid));
        self.index.globals.entry(guid).or_default();
    }

    fn guid(&self, id: u64) -> Result<Guid> {
        self.guids.get(&id).map(|guids| guids.0).ok_or_else(|| missing("summarised global", id))
    }

    fn record(&mut self, code: u32, mut operands: Operands) -> Result<()> {
        match code {
            code::VERSION => match operands.next()? {
                version @ 1..=SUMMARY_VERSION => self.version = version,
                version => return Err(unknown("summary version", version)),
            },
            code::FLAGS => self.index.flags = operands.next()?,
            code::BLOCK_COUNT => self.index.block_count = operands.next()?,
            code::VALUE_GUID => {
                let [id, high] = operands.array()?;
                self.add_guid(id, operands.optional().map_or(high, |low| high << 32 | low));
            }
            code::PLAIN_FUNCTION..=code::COMBINED_ALIAS | code::FREQUENCY_FUNCTION | code::VTABLE => {
                self.definition(code, operands)?;
            }
            code::ORIGINAL_NAME => {
                let global = self.last.and_then(|guid| self.index.globals.get_mut(&guid));
                if let Some(summary) = global.and_then(|global| global.summaries.last_mut()) {
                    summary.original_name = operands.next()?;
                }
            }
            code::TYPE_TESTS => self.pending.type_tests.extend(operands.rest()),
            code::FIRST_VIRTUAL_CALLS..=code::LAST_VIRTUAL_CALLS => {
                let list = (code - code::FIRST_VIRTUAL_CALLS) as usize;
                while !operands.is_empty() {
                    let [type_id, offset] = operands.array()?;
                    let arguments = if list >= 2 { operands.rest().to_vec() } else { Vec::new() };
                    self.pending.virtual_calls[list].push(VirtualCall { type_id, offset, arguments });
                }
            }
            code::PARAMETERS => self.parameters(operands)?,
            code::TYPE_ID => self.type_id(operands)?,
            code::COMPATIBLE_VTABLES => {
                let name = operands.string(self.strings)?.to_vec();
                let pairs = operands.rest().as_chunks().0.iter();
                let tables = pairs.map(|&[offset, id]| Ok((offset, self.guid(id)?))).collect::<Result<_>>()?;
                self.index.compatible_vtables.insert(name, tables);
            }
            code::STACK_IDS if self.version <= 11 => self.stack_ids = operands.rest().to_vec(),
            code::STACK_IDS => {
                self.stack_ids = operands.rest().as_chunks().0.iter().map(|&[high, low]| high << 32 | low).collect();
            }
            code::STACK_TREE => self.stack_tree = operands.rest().to_vec(),
            code::CALL_SITE | code::COMBINED_CALL_SITE => {
                let callee = self.guid(operands.next()?).ok();
                let (frames, clones) = if code == code::CALL_SITE {
                    (operands.rest(), vec![0])
                } else {
                    let [frames, clones] = operands.array()?;
                    (operands.take(frames)?, operands.take(clones)?.to_vec())
                };
                let stack = self.stack(frames)?;
                self.pending.call_sites.push(CallSite { callee, clones, stack });
            }
            code::ALLOCATION | code::COMBINED_ALLOCATION | code::COMBINED_BARE_ALLOCATION => {
                self.allocation(code, operands)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// An operand that records have had since summary version `since`.
    fn since(&self, since: u64, operands: &mut Operands) -> Result<u64> {
        if self.version >= since { operands.next() } else { Ok(0) }
    }

    fn definition(&mut self, code: u32, mut operands: Operands) -> Result<()> {
        const NOT_IMPORTABLE_AND_LIVE: u64 = 0x30;
        let is_combined =
            matches!(code, code::COMBINED_PLAIN_FUNCTION..=code::COMBINED_VARIABLE | code::COMBINED_ALIAS);
        let id = operands.next()?;
        let guid = self.guid(id)?;
        let module = if is_combined { self.modules.get(&operands.next()?).copied() } else { Some(0) };
        let module = module.filter(|&module| module < self.index.modules.len());
        let module = module.ok_or_else(|| damaged("a summary belongs to no module"))?;
        let flags = operands.next()? | if self.version < 3 { NOT_IMPORTABLE_AND_LIVE } else { 0 };
        let (kind, references) = match code {
            code::ALIAS | code::COMBINED_ALIAS => (Kind::Alias(self.guid(operands.next()?).ok()), Vec::new()),
            code::VARIABLE | code::COMBINED_VARIABLE | code::VTABLE => {
                let flags = self.since(5, &mut operands)?;
                let ids = if code == code::VTABLE { operands.counted()? } else { operands.rest() };
                let pairs = operands.rest().as_chunks().0.iter();
                let virtual_functions =
                    pairs.map(|&[id, offset]| Ok((self.guid(id)?, offset))).collect::<Result<_>>()?;
                (Kind::Variable(Variable { flags, virtual_functions }), self.references(ids, 0, 0)?)
            }
            _ => self.function(code, is_combined, operands)?,
        };
        let original_name = if is_combined { 0 } else { self.guids[&id].1 };
        let summary = Summary { module, flags, original_name, references, kind };
        self.index.globals.entry(guid).or_default().summaries.push(summary);
        self.last = Some(guid);
        Ok(())
    }

    fn function(
        &mut self,
        code: u32,
        is_combined: bool,
        mut operands: Operands,
    ) -> Result<(Kind, Vec<(Access, Guid)>)> {
        let mut function = std::mem::take(&mut self.pending);
        function.instructions = operands.next()?;
        function.flags = self.since(4, &mut operands)?;
        if is_combined {
            let _entry_count = self.since(6, &mut operands)?;
        }
        let count = operands.next()?;
        let (read_only, write_only) = (self.since(5, &mut operands)?, self.since(7, &mut operands)?);
        let references = self.references(operands.take(count)?, read_only, write_only)?;
        while let Some(id) = operands.optional() {
            let mut call = Call { callee: self.guid(id)?, ..Call::default() };
            let has_profile = matches!(code, code::FUNCTION | code::COMBINED_FUNCTION);
            if self.version == 1 {
                operands.take(1 + u64::from(has_profile))?;
            } else if has_profile {
                let packed = operands.next()?;
                (call.hotness, call.is_tail) = (packed & 7, packed & 8 != 0);
            } else if code == code::FREQUENCY_FUNCTION {
                let packed = operands.next()?;
                (call.frequency, call.is_tail) = (packed & ((1 << 28) - 1), packed & 1 << 28 != 0);
            }
            function.calls.push(call);
        }
        Ok((Kind::Function(Box::new(function)), references))
    }

    /// The list ends with the read-only and then the write-only ones.
    fn references(&self, ids: &[u64], read_only: u64, write_only: u64) -> Result<Vec<(Access, Guid)>> {
        let access = |from_end: u64| match from_end.checked_sub(write_only) {
            None => Access::WriteOnly,
            Some(from_end) if from_end < read_only => Access::ReadOnly,
            Some(_) => Access::Any,
        };
        ids.iter()
            .zip((0..ids.len() as u64).rev())
            .map(|(&id, from_end)| Ok((access(from_end), self.guid(id)?)))
            .collect()
    }

    fn parameters(&mut self, mut operands: Operands) -> Result<()> {
        let offsets =
            |parameter, start, end| Offsets { parameter, start: decode_signed(start), end: decode_signed(end) };
        while !operands.is_empty() {
            let [parameter, start, end, count] = operands.array()?;
            let mut access = ParameterAccess { used: offsets(parameter, start, end), calls: Vec::new() };
            for _ in 0..count {
                let [parameter, callee, start, end] = operands.array()?;
                access.calls.push((self.guid(callee)?, offsets(parameter, start, end)));
            }
            self.pending.parameters.push(access);
        }
        Ok(())
    }

    fn type_id(&mut self, mut operands: Operands) -> Result<()> {
        let name = operands.string(self.strings)?.to_vec();
        let mut type_id = TypeId { test_kind: operands.next()?, test: operands.array()?, ..TypeId::default() };
        while !operands.is_empty() {
            let [offset, kind] = operands.array()?;
            let implementation = operands.string(self.strings)?.to_vec();
            let mut devirtualization = Devirtualization { kind, implementation, ..Devirtualization::default() };
            for _ in 0..operands.next()? {
                let (arguments, [kind, info, byte, bit]) = (operands.counted()?, operands.array()?);
                devirtualization.by_arguments.insert(arguments.to_vec(), ByArguments { kind, info, byte, bit });
            }
            type_id.devirtualizations.insert(offset, devirtualization);
        }
        self.index.type_ids.insert(name, type_id);
        Ok(())
    }

    fn allocation(&mut self, code: u32, mut operands: Operands) -> Result<()> {
        let is_combined = code != code::ALLOCATION;
        let count = if is_combined || self.version >= 10 { Some(operands.next()?) } else { None };
        let versions = if is_combined { Some(operands.next()?) } else { None };
        let mut contexts = Vec::new();
        while count.map_or(!operands.is_empty(), |count| count > contexts.len() as u64) {
            let kind = operands.next()?;
            let stack = match code {
                code::COMBINED_BARE_ALLOCATION => Vec::new(),
                _ if self.stack_tree.is_empty() => self.stack(operands.counted()?)?,
                _ => self.stack(&self.frames_in_tree(operands.next()?)?)?,
            };
            contexts.push((kind, stack));
        }
        let versions = versions.map_or(Ok(&[0][..]), |count| operands.take(count))?.to_vec();
        self.pending.allocations.push(Allocation { versions, contexts });
        Ok(())
    }

    fn stack(&self, frames: &[u64]) -> Result<Vec<u64>> {
        frames.iter().map(|&frame| entry(&self.stack_ids, frame, "stack frame")).collect()
    }

    /// A stack is a length and its frames; a negative entry jumps ahead to frames that stacks share.
    fn frames_in_tree(&self, mut at: u64) -> Result<Vec<u64>> {
        let node = |at| entry(&self.stack_tree, at, "stack entry");
        let frames = (0..node(at)?).map(|_| {
            at += 1;
            if let jump @ ..0 = node(at)? as i32 {
                at += u64::from(jump.unsigned_abs());
            }
            node(at)
        });
        frames.collect()
    }
}
