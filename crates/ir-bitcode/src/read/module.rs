//! The module block.
//!
//! One pass reads the records and the small blocks that they depend on, and notes where the other blocks are.
//! Names, constants, metadata and the summary follow in that order, whatever theirs is in the file.

use super::error::{Result, damaged, require, unknown};
use super::file::{Stream, Unread};
use super::globals::GlobalReader;
use super::operands::{Operands, bytes, missing};
use super::summary::SummaryReader;
use super::{Bodies, Definition, Tables, constants, function, metadata};
use crate::codes::{self, block, module as code};
use bitstream::{BLOCK_INFO, Block, BlockInfo, Entry, Reader, Record};
use ir_core::summary::ModulePath;
use ir_core::{Body, ChooseLayout, DataLayout, Diagnostic, GlobalId, Module};

impl<'a> Unread<'a> {
    /// Reads the module but for its function bodies. `name` is the file's, which stands in for a
    /// `source_filename` that it lacks and is the path in its summary.
    pub fn read(
        self,
        name: &[u8],
        choose_layout: Option<ChooseLayout>,
    ) -> std::result::Result<(Module, Bodies<'a>), Diagnostic> {
        let mut reader = ModuleReader {
            stream: Stream { bytes: self.stream, info: BlockInfo::default() },
            strings: self.strings,
            module: Module::default(),
            tables: Tables { is_current: is_current(&self.producer), ..Tables::default() },
            globals: GlobalReader::default(),
            later: Vec::new(),
            layout: Some(Vec::new()),
            choose_layout,
            hash: [0; 5],
        };
        reader.module.source_filename = name.to_vec();
        reader.read(self.block, name).map_err(|error| error.written_by(&self.producer))?;
        Ok((reader.module, Bodies { stream: reader.stream, tables: reader.tables, producer: self.producer }))
    }
}

fn is_current(producer: &[u8]) -> bool {
    String::from_utf8_lossy(producer).contains("LLVM22")
}

struct ModuleReader<'a> {
    stream: Stream<'a>,
    strings: &'a [u8],
    module: Module,
    tables: Tables,
    globals: GlobalReader<'a>,
    later: Vec<Block>,
    /// The data layout's text, until it is settled.
    layout: Option<Vec<u8>>,
    choose_layout: Option<ChooseLayout>,
    hash: [u32; 5],
}

impl ModuleReader<'_> {
    fn read(&mut self, module_block: Block, name: &[u8]) -> Result<()> {
        let (mut reader, mut record) =
            (Reader::open(self.stream.bytes, module_block, BlockInfo::NONE), Record::default());
        loop {
            match reader.next(&mut record)? {
                Entry::Record(code) => self.record(code, Operands(&record.operands))?,
                Entry::Block(found) => self.block(found)?,
                Entry::End => break,
            }
        }
        self.settle_layout()?;
        let later = std::mem::take(&mut self.later);
        let blocks = |id| later.iter().copied().filter(move |block| block.id == id);

        let global_count = self.tables.values.len();
        require(blocks(block::FUNCTION).count() == self.globals.definitions.len(), "not every function has one body")?;
        self.tables.definitions = vec![None; global_count];
        for (block, &(function, signature)) in blocks(block::FUNCTION).zip(&self.globals.definitions) {
            self.tables.definitions[function.index()] = Some(Definition { block, signature });
        }
        if self.globals.strings.is_none() {
            blocks(block::NAMES).try_for_each(|block| self.old_names(block))?;
        }
        for block in blocks(block::CONSTANTS) {
            let (mut own, mut record, mut buffers) = Default::default();
            constants::read(&self.stream, block, &mut record, &self.module, &self.tables, &mut own, &mut buffers)?;
            self.tables.values.append(&mut own);
            self.tables.has_block_addresses |= constants::Buffers::had_block_address(&buffers);
        }
        self.globals.finish(&mut self.module, &self.tables)?;
        for block in blocks(block::METADATA_KINDS).chain(blocks(block::METADATA)) {
            metadata::read_for_module(&self.stream, block, &mut self.module, &mut self.tables)?;
        }
        metadata::move_local_imports(&self.module);
        if self.globals.lacks_personalities {
            self.find_personalities()?;
        }

        if let Some(summaries) = blocks(block::SUMMARY).chain(blocks(block::FULL_LTO_SUMMARY)).next() {
            let (module, mut reader) = (&self.module, SummaryReader::new(self.strings));
            if let Some(paths) = blocks(block::MODULE_PATHS).next() {
                reader.read_module_paths(&self.stream, paths)?;
                blocks(block::NAMES).try_for_each(|block| reader.read_old_guids(&self.stream, block))?;
            } else {
                let globals =
                    (0..global_count).map(GlobalId::new).map(|id| (module.name(id), module[id].linkage.is_local()));
                reader.describe_module(
                    ModulePath { path: name.to_vec(), hash: self.hash },
                    &module.source_filename,
                    globals,
                );
            }
            self.module.summary = Some(Box::new(reader.finish(&self.stream, summaries)?));
        }
        Ok(())
    }

    fn record(&mut self, code: u32, mut operands: Operands) -> Result<()> {
        let module = &mut self.module;
        match code {
            code::VERSION => match operands.next()? {
                version @ 0..=2 => {
                    (self.tables.relative_ids, self.tables.names_in_string_table) = (version >= 1, version >= 2);
                    self.globals.strings = (version >= 2).then_some(self.strings);
                }
                version => return Err(unknown("module version", version)),
            },
            code::TRIPLE => module.triple = bytes(operands.rest()),
            code::DATA_LAYOUT => {
                *self.layout.as_mut().ok_or_else(|| damaged("the data layout comes too late"))? =
                    bytes(operands.rest());
            }
            code::ASM => {
                module.inline_asm = bytes(operands.rest());
                if module.inline_asm.last().is_some_and(|&last| last != b'\n') {
                    module.inline_asm.push(b'\n');
                }
            }
            code::SOURCE_FILENAME => module.source_filename = bytes(operands.rest()),
            code::SECTION => self.globals.sections.push(module.symbols.intern(bytes(operands.rest()))),
            code::GC => self.globals.collectors.push(module.symbols.intern(bytes(operands.rest()))),
            code::HASH => self.hash = operands.array()?.map(|word| word as u32),
            code::COMDAT => self.globals.comdat(module, operands)?,
            code::VARIABLE | code::FUNCTION | code::OLD_ALIAS | code::ALIAS | code::IFUNC => {
                if code == code::FUNCTION {
                    self.settle_layout()?;
                }
                self.globals.global(&mut self.module, &mut self.tables, code, operands)?;
            }
            // The rest are offsets that we do not need, or lists of libraries that nothing has used.
            ..=code::LAST => {}
            _ => return Err(unknown("module record", code)),
        }
        Ok(())
    }

    fn block(&mut self, found: Block) -> Result<()> {
        let (stream, module, tables) = (&self.stream, &self.module, &mut self.tables);
        match found.id {
            BLOCK_INFO => self.stream.info = BlockInfo::read(stream.bytes, found)?,
            block::TYPES => tables.types.read(stream, found, module)?,
            block::ATTRIBUTE_GROUPS | block::ATTRIBUTE_LISTS => {
                tables.attributes.read(stream, found, module, &tables.types)?
            }
            block::BUNDLE_TAGS => stream.records(found, |_, operands| {
                tables.bundle_tags.push(module.symbols.intern(bytes(operands.0)));
                Ok(())
            })?,
            block::SYNC_SCOPES => stream.records(found, |_, operands| {
                let scope = module.sync_scope(&bytes(operands.0));
                tables
                    .sync_scopes
                    .push(scope.ok_or_else(|| damaged("there are more than 256 synchronisation scopes"))?);
                Ok(())
            })?,
            _ => self.later.push(found),
        }
        Ok(())
    }

    /// Functions take their address space from the layout, which is upgraded by the triple.
    fn settle_layout(&mut self) -> Result<()> {
        if let Some(text) = self.layout.take() {
            let triple = String::from_utf8_lossy(&self.module.triple);
            let text = ir_upgrade::upgrade_data_layout(&String::from_utf8_lossy(&text), &triple);
            let text = self.choose_layout.and_then(|choose| choose(&triple, &text)).unwrap_or(text);
            self.module.set_data_layout(DataLayout::parse(&text).map_err(damaged)?);
        }
        Ok(())
    }

    fn old_names(&mut self, block: Block) -> Result<()> {
        self.stream.records(block, |code, mut operands| {
            if let codes::name::VALUE | codes::name::FUNCTION = code {
                let id = operands.next()?;
                let _offset = operands.take((code == codes::name::FUNCTION).into())?;
                let global = self.tables.values.get(id as usize).and_then(|slot| slot.value.as_global());
                let name = self.module.symbols.intern(bytes(operands.rest()));
                self.module[global.ok_or_else(|| missing("global", id))?].name = name;
            }
            Ok(())
        })
    }

    /// Before LLVM 3.7 a function's personality was in its landing pads, so only its body can tell.
    fn find_personalities(&mut self) -> Result<()> {
        let mut body = Body::default();
        for &(id, _) in &self.globals.definitions {
            let personality = function::read(&self.stream, &self.tables, &self.module, id, &mut body)?;
            if let Some(function) = self.module[id].as_function_mut() {
                function.personality = function.personality.or(personality);
            }
        }
        Ok(())
    }
}
