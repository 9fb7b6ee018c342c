//! Writing a module summary, or the combined index of many modules.

use bitstream::Writer;
use ir_core::summary::{self, Access, Function, Guid, Index, Kind, Offsets, Summary, TypeId};
use ir_core::{HashMap, HashSet};

use super::StringTable;
use crate::codes::{self, SUMMARY_VERSION, block, encode_signed, summary as code};

struct SummaryWriter<'a> {
    out: &'a mut Writer,
    strings: &'a mut StringTable,
    is_combined: bool,
    ids: HashMap<Guid, u64>,
    frames: HashMap<u64, u64>,
}

/// Writes the summary of a module whose globals have these `guids`, by value id.
pub fn write_for_module(out: &mut Writer, strings: &mut StringTable, index: &Index, guids: &[Guid], is_thin: bool) {
    /// Of an index's flags, the two that describe a module: a split unit, and unified LTO.
    const MODULE_FLAGS: u64 = 0x208;
    out.enter(if is_thin { block::SUMMARY } else { block::FULL_LTO_SUMMARY }, 4);
    let ids: HashMap<_, _> = guids.iter().copied().zip(0..).collect();
    let own: Vec<_> =
        guids.iter().filter_map(|guid| Some((*guid, index.globals.get(guid)?.summaries.first()?))).collect();
    let foreign = own.iter().flat_map(|(_, summary)| mentioned(summary));
    let mut writer = SummaryWriter { out, strings, is_combined: false, ids, frames: HashMap::default() };
    writer.header(index.flags & MODULE_FLAGS, foreign, guids.len() as u64);
    writer.definitions(&own);
    for (name, tables) in &index.compatible_vtables {
        let mut record = writer.strings.add(name).to_vec();
        record.extend(tables.iter().filter_map(|(offset, table)| Some([*offset, *writer.ids.get(table)?])).flatten());
        writer.out.record(code::COMPATIBLE_VTABLES, &record);
    }
    writer.finish(index);
}

/// Writes an index that stands alone. Edges to globals that it has no summary of are left out.
pub fn write_combined(out: &mut Writer, strings: &mut StringTable, index: &Index) {
    out.enter(block::MODULE_PATHS, 3);
    for (id, module) in (0..).zip(&index.modules) {
        let record: Vec<_> = [id].into_iter().chain(module.path.iter().map(|&byte| byte.into())).collect();
        out.record(codes::module_path::PATH, &record);
        if module.hash != [0; 5] {
            out.record(codes::module_path::HASH, &module.hash.map(u64::from));
        }
    }
    out.exit();

    out.enter(block::SUMMARY, 4);
    let all: Vec<_> = index.summaries().collect();
    let mut writer =
        SummaryWriter { out, strings, is_combined: true, ids: HashMap::default(), frames: HashMap::default() };
    // Id 0 stands for a global that the index lacks.
    writer.header(index.flags, all.iter().map(|(guid, _)| *guid), 1);
    writer.definitions(&all);
    let tested = functions(&all).flat_map(|function| {
        function.virtual_calls.iter().flatten().map(|call| call.type_id).chain(function.type_tests.iter().copied())
    });
    let tested: HashSet<_> = tested.collect();
    for (name, type_id) in index.type_ids.iter().filter(|(name, _)| tested.contains(&summary::guid(name))) {
        writer.type_id(name, type_id);
    }
    writer.finish(index);
}

fn as_function(summary: &Summary) -> Option<&Function> {
    if let Kind::Function(function) = &summary.kind { Some(function) } else { None }
}

fn functions<'a>(summaries: &'a [(Guid, &Summary)]) -> impl Iterator<Item = &'a Function> {
    summaries.iter().filter_map(|(_, summary)| as_function(summary))
}

/// The globals that a summary has edges to.
fn mentioned(summary: &Summary) -> impl Iterator<Item = Guid> {
    let callees = as_function(summary).into_iter().flat_map(|function| {
        function.calls.iter().map(|call| call.callee).chain(function.call_sites.iter().filter_map(|site| site.callee))
    });
    callees.chain(summary.references.iter().map(|&(_, guid)| guid))
}

impl SummaryWriter<'_> {
    /// Starts the block, and numbers those of `guids` that have no id yet from `next_id` on.
    fn header(&mut self, flags: u64, guids: impl Iterator<Item = Guid>, mut next_id: u64) {
        self.out.record(code::VERSION, &[SUMMARY_VERSION]);
        self.out.record(code::FLAGS, &[flags]);
        for guid in guids {
            if self.ids.try_insert(guid, next_id).is_ok() {
                self.out.record(code::VALUE_GUID, &[next_id, guid >> 32, guid & 0xffff_ffff]);
                next_id += 1;
            }
        }
    }

    fn finish(self, index: &Index) {
        if index.block_count > 0 {
            self.out.record(code::BLOCK_COUNT, &[index.block_count]);
        }
        self.out.exit();
    }

    fn id_or_zero(&self, guid: Option<Guid>) -> u64 {
        guid.and_then(|guid| self.ids.get(&guid).copied()).unwrap_or(0)
    }

    fn definitions(&mut self, summaries: &[(Guid, &Summary)]) {
        let mut halves = Vec::new();
        for function in functions(summaries) {
            let contexts = function.allocations.iter().flat_map(|allocation| &allocation.contexts);
            let stacks = function.call_sites.iter().map(|site| &site.stack).chain(contexts.map(|(_, stack)| stack));
            for &frame in stacks.flatten() {
                if self.frames.try_insert(frame, halves.len() as u64 / 2).is_ok() {
                    halves.extend([frame >> 32, frame & 0xffff_ffff]);
                }
            }
        }
        if !halves.is_empty() {
            self.out.record(code::STACK_IDS, &halves);
        }
        // An alias must follow what it stands for.
        for aliases in [false, true] {
            for &(guid, summary) in
                summaries.iter().filter(|(_, summary)| matches!(summary.kind, Kind::Alias(_)) == aliases)
            {
                self.definition(guid, summary);
            }
        }
    }

    fn definition(&mut self, guid: Guid, summary: &Summary) {
        let mut record = vec![self.ids[&guid]];
        record.extend(self.is_combined.then_some(summary.module as u64));
        record.push(summary.flags);
        let references = summary.references.iter().filter_map(|(access, guid)| Some((*access, *self.ids.get(guid)?)));
        let (accesses, mut references): (Vec<_>, Vec<_>) = references.unzip();
        let (alone, combined) = match &summary.kind {
            Kind::Alias(aliasee) => {
                record.push(self.id_or_zero(*aliasee));
                (code::ALIAS, code::COMBINED_ALIAS)
            }
            Kind::Variable(variable) => {
                let is_vtable = !self.is_combined && !variable.virtual_functions.is_empty();
                record.push(variable.flags);
                record.extend(is_vtable.then_some(references.len() as u64));
                if !self.is_combined {
                    references.sort_unstable();
                }
                record.extend(references);
                let functions = variable.virtual_functions.iter().filter(|_| is_vtable);
                record.extend(functions.filter_map(|(guid, offset)| Some([*self.ids.get(guid)?, *offset])).flatten());
                (if is_vtable { code::VTABLE } else { code::VARIABLE }, code::COMBINED_VARIABLE)
            }
            Kind::Function(function) => {
                self.type_uses(function);
                self.parameters(function);
                self.memory_profile(function);
                let count = |wanted| accesses.iter().filter(|&&access| access == wanted).count() as u64;
                record.extend([function.instructions, function.flags]);
                record.extend(self.is_combined.then_some(0));
                record.extend([references.len() as u64, count(Access::ReadOnly), count(Access::WriteOnly)]);
                record.extend(references);
                for call in &function.calls {
                    let packed = call.hotness | u64::from(call.is_tail) << 3;
                    record.extend(self.ids.get(&call.callee).into_iter().flat_map(|&id| [id, packed]));
                }
                (code::FUNCTION, code::COMBINED_FUNCTION)
            }
        };
        self.out.record(if self.is_combined { combined } else { alone }, &record);
        if self.is_combined && summary::is_local(summary.flags) {
            self.out.record(code::ORIGINAL_NAME, &[summary.original_name]);
        }
    }

    fn type_uses(&mut self, function: &Function) {
        if !function.type_tests.is_empty() {
            self.out.record(code::TYPE_TESTS, &function.type_tests);
        }
        for (code, (list, calls)) in (code::FIRST_VIRTUAL_CALLS..).zip(function.virtual_calls.iter().enumerate()) {
            let per_record = if list >= 2 { 1 } else { usize::MAX };
            for calls in calls.chunks(per_record) {
                let operands =
                    calls.iter().flat_map(|call| [&[call.type_id, call.offset], &call.arguments[..]].concat());
                self.out.record(code, &operands.collect::<Vec<_>>());
            }
        }
    }

    fn parameters(&mut self, function: &Function) {
        let range = |offsets: &Offsets| [encode_signed(offsets.start), encode_signed(offsets.end)];
        let mut record = Vec::new();
        // Without one of its calls, a parameter would look safer than it is.
        let is_complete = |calls: &[(Guid, Offsets)]| calls.iter().all(|(callee, _)| self.ids.contains_key(callee));
        for access in function.parameters.iter().filter(|access| is_complete(&access.calls)) {
            record.push(access.used.parameter);
            record.extend(range(&access.used));
            record.push(access.calls.len() as u64);
            for (callee, offsets) in &access.calls {
                record.extend([offsets.parameter, self.ids[callee]]);
                record.extend(range(offsets));
            }
        }
        if !record.is_empty() {
            self.out.record(code::PARAMETERS, &record);
        }
    }

    fn memory_profile(&mut self, function: &Function) {
        for site in &function.call_sites {
            let mut record = vec![self.id_or_zero(site.callee)];
            let frames = site.stack.iter().map(|frame| self.frames[frame]);
            if self.is_combined {
                record.extend([site.stack.len() as u64, site.clones.len() as u64]);
                record.extend(frames.chain(site.clones.iter().copied()));
                self.out.record(code::COMBINED_CALL_SITE, &record);
            } else {
                record.extend(frames);
                self.out.record(code::CALL_SITE, &record);
            }
        }
        for allocation in &function.allocations {
            let mut record = vec![allocation.contexts.len() as u64];
            if self.is_combined {
                record.push(allocation.versions.len() as u64);
                record.extend(allocation.contexts.iter().map(|(kind, _)| kind).chain(&allocation.versions));
                self.out.record(code::COMBINED_BARE_ALLOCATION, &record);
            } else {
                for (kind, stack) in &allocation.contexts {
                    record.extend([*kind, stack.len() as u64]);
                    record.extend(stack.iter().map(|frame| self.frames[frame]));
                }
                self.out.record(code::ALLOCATION, &record);
            }
        }
    }

    fn type_id(&mut self, name: &[u8], type_id: &TypeId) {
        let mut record = self.strings.add(name).to_vec();
        record.push(type_id.test_kind);
        record.extend(type_id.test);
        for (&offset, devirtualization) in &type_id.devirtualizations {
            record.extend([offset, devirtualization.kind]);
            record.extend(self.strings.add(&devirtualization.implementation));
            record.push(devirtualization.by_arguments.len() as u64);
            for (arguments, by) in &devirtualization.by_arguments {
                record.push(arguments.len() as u64);
                record.extend(arguments.iter().chain(&[by.kind, by.info, by.byte, by.bit]));
            }
        }
        self.out.record(code::TYPE_ID, &record);
    }
}
