//! A module as an ELF object. Globals are compiled in parallel, then laid out in the module's order, and last their
//! references are resolved or turned into relocations.

mod resolve;

use std::io::Write;

use ir_core::{BodySource, Diagnostic, GlobalId, HashMap, Linkage, Module, TlsModel, parallel};
use object::elf as abi;

use super::elf::{File, Home, OutputSection, Relocation, SectionId, Symbol, SymbolId};
use super::{Placement, Section, emitted_objects, variable_layout};
use crate::assembly::SymbolNote;
use crate::dwarf::{self, Field, FunctionDescription, Table};
use crate::unwind::{CommonEntry, EhFrame};
use crate::{Assembled, Compiled, Compiler, Context, Reloc, RelocKind, Stream, Sym, assemble_module, data};

/// A section and an offset in it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Location {
    home: Home,
    offset: u64,
}

/// What is known about a symbol.
#[derive(Clone, Copy, Default)]
struct Entry {
    location: Option<Location>,
    size: u64,
    /// Its place in the symbol table, once it has one.
    symbol: Option<SymbolId>,
    /// What assembly has said about it.
    binding: Option<u8>,
    kind: Option<u8>,
    visibility: Option<u8>,
}

/// Relocations whose offsets are counted from `base`.
struct Pending {
    section: SectionId,
    base: u64,
    relocs: Vec<Reloc>,
    owner: Option<GlobalId>,
}

struct Builder<'a> {
    module: &'a Module,
    file: File,
    section_ids: HashMap<Section, SectionId>,
    /// The last section that was asked for, which is nearly always the next too.
    last_section: SectionId,
    section_symbols: Vec<Option<SymbolId>>,
    /// Each group's name, with its first section.
    groups: Vec<(ir_core::Symbol, SectionId)>,
    group_ids: HashMap<ir_core::Symbol, usize>,
    globals: Vec<Entry>,
    others: HashMap<Sym, Entry>,
    /// The symbols that assembly defines or describes, in order.
    from_assembly: Vec<Sym>,
    /// Each `.set` of one symbol to another, with its offset.
    assembly_aliases: Vec<(Sym, Sym, i64)>,
    /// What each name that has been looked up stands for.
    meanings: HashMap<ir_core::Symbol, Sym>,
    pending: Vec<Pending>,
    eh_frame: EhFrame,
    common_entries: Vec<(Option<Sym>, CommonEntry)>,
    /// The fields of `.eh_frame`, and what each is the distance to.
    eh_references: Vec<(u32, Location)>,
}

enum Output {
    Function(Compiled),
    Variable(Vec<u8>, Vec<Reloc>),
}

/// Compiles a module and writes it to `out` as an ELF object. The outer error is about the module, and nothing has
/// been written; the inner one is about writing.
pub fn write_object(
    context: &Context,
    bodies: &dyn BodySource,
    out: &mut (dyn Write + Send),
) -> Result<std::io::Result<()>, Diagnostic> {
    let module = context.module;
    let placement = Placement::new(context)?;
    let globals = emitted_objects(module);
    let compile = |compiler: &mut Compiler, &id: &GlobalId| {
        let section = placement.section_of(id);
        let Some(value) = module[id].as_variable().and_then(|variable| variable.initializer) else {
            return Ok((section, Output::Function(compiler.compile(bodies, id)?)));
        };
        let stream = &mut compiler.stream;
        stream.reset(id, 0);
        if !section.is_zeros() {
            data::write_constant(stream, value).map_err(|error| error.in_global(id))?;
        }
        Ok((section, Output::Variable(stream.bytes.clone(), stream.relocs.clone())))
    };
    let outputs: Vec<Result<_, Diagnostic>> =
        parallel::map_uneven(&globals, |&id| bodies.weight_of(module, id), || Compiler::new(context), compile);

    let mut builder = Builder::new(module);
    if !module.inline_asm.is_empty() {
        builder.add_assembled(assemble_module(module)?, None)?;
    }
    let mut descriptions = Vec::new();
    for (&id, output) in globals.iter().zip(outputs) {
        match output? {
            (section, Output::Function(mut compiled)) => {
                descriptions.extend(compiled.description.take());
                builder.add_function(id, section, compiled)?;
            }
            (section, Output::Variable(bytes, relocs)) => builder.add_variable(id, section, &bytes, relocs)?,
        }
    }
    let mut stream = Stream::new(module, false);
    for (section, function) in placement.structor_entries() {
        data::write_constant(&mut stream, function)?;
        builder.append(section, 8, &std::mem::take(&mut stream.bytes), std::mem::take(&mut stream.relocs), None);
    }
    if context.has_debug_info {
        builder.add_debug_info(&descriptions);
    }
    Ok(builder.finish(&globals)?.write(out))
}

impl<'a> Builder<'a> {
    fn new(module: &'a Module) -> Self {
        let (section_ids, section_symbols, groups, group_ids, others, from_assembly) = Default::default();
        let (assembly_aliases, meanings, pending, eh_frame, common_entries, eh_references) = Default::default();
        let mut builder = Self {
            module,
            file: File { sections: Vec::new(), groups: Vec::new(), symbols: Vec::new(), strings: vec![0] },
            section_ids,
            last_section: 0,
            section_symbols,
            groups,
            group_ids,
            globals: vec![Entry::default(); module.global_limit()],
            others,
            from_assembly,
            assembly_aliases,
            meanings,
            pending,
            eh_frame,
            common_entries,
            eh_references,
        };
        let name =
            builder.file.add_string(|out| out.extend(module.source_filename.iter().take_while(|&&byte| byte != 0)));
        builder.add_local_symbol(name, abi::STT_FILE, Home::Absolute);
        builder.section(Section::standard(".text"));
        builder
    }

    fn add_local_symbol(&mut self, name: u32, kind: u8, home: Home) -> SymbolId {
        self.file.symbols.push(Symbol { name, binding: abi::STB_LOCAL, kind, visibility: 0, home, value: 0, size: 0 });
        self.file.symbols.len() as SymbolId - 1
    }

    fn section(&mut self, section: Section) -> SectionId {
        let sections = &mut self.file.sections;
        if sections.get(self.last_section as usize).is_none_or(|last| last.section != section) {
            self.last_section = *self.section_ids.entry(section).or_insert_with_key(|section| {
                let id = sections.len() as SectionId;
                let group = section.group.map(|(name, _)| {
                    *self.group_ids.entry(name).or_insert_with(|| {
                        self.groups.push((name, id));
                        self.groups.len() - 1
                    })
                });
                sections.push(OutputSection {
                    section: section.clone(),
                    align: 1,
                    size: 0,
                    bytes: Vec::new(),
                    relocations: Vec::new(),
                    group,
                });
                self.section_symbols.push(None);
                id
            });
        }
        self.last_section
    }

    /// Takes `size` bytes at the end of a section, of which `bytes` are the first or none.
    fn reserve(&mut self, section: Section, align: u64, size: u64, bytes: &[u8]) -> (SectionId, u64) {
        let id = self.section(section);
        let output = &mut self.file.sections[id as usize];
        let offset = output.size.next_multiple_of(align);
        (output.align, output.size) = (output.align.max(align), offset.saturating_add(size));
        if !output.section.is_zeros() {
            output.bytes.resize(offset as usize, if output.section.is_code() { 0xcc } else { 0 });
            output.bytes.extend_from_slice(bytes);
        }
        (id, offset)
    }

    fn append(
        &mut self,
        section: Section,
        align: u64,
        bytes: &[u8],
        relocs: Vec<Reloc>,
        owner: Option<GlobalId>,
    ) -> Location {
        let (section, base) = self.reserve(section, align, bytes.len() as u64, bytes);
        self.pending.push(Pending { section, base, relocs, owner });
        Location { home: Home::Section(section), offset: base }
    }

    fn entry(&mut self, sym: Sym) -> &mut Entry {
        match sym {
            Sym::Global(id) => &mut self.globals[id.index()],
            _ => self.others.entry(sym).or_default(),
        }
    }

    fn define(&mut self, sym: Sym, location: Location, offset: u32, size: u64) -> Result<(), Diagnostic> {
        let entry = self.entry(sym);
        if entry.location.replace(Location { offset: location.offset + u64::from(offset), ..location }).is_some() {
            let error = Diagnostic::new(format!(
                "the symbol `{}` is defined twice",
                String::from_utf8_lossy(&sym.name(self.module))
            ));
            return Err(if let Sym::Global(id) = sym { error.in_global(id) } else { error });
        }
        entry.size = entry.size.max(size);
        Ok(())
    }

    fn add_variable(
        &mut self,
        id: GlobalId,
        section: Section,
        bytes: &[u8],
        relocs: Vec<Reloc>,
    ) -> Result<(), Diagnostic> {
        let (size, align) = variable_layout(self.module, id)?;
        let location = if self.module[id].linkage == Linkage::Common && self.module[id].tls == TlsModel::NotThreadLocal
        {
            Location { home: Home::Common, offset: align }
        } else if section.is_zeros() {
            let (section, offset) = self.reserve(section, align, size.max(1), &[]);
            Location { home: Home::Section(section), offset }
        } else {
            self.append(section, align, bytes, relocs, Some(id))
        };
        self.define(Sym::Global(id), location, 0, size.max((location.home == Home::Common).into()))
    }

    fn add_function(&mut self, id: GlobalId, section: Section, mut compiled: Compiled) -> Result<(), Diagnostic> {
        let (extent, mut relocs) = (compiled.extent(), std::mem::take(&mut compiled.relocs));
        let mut table_relocs =
            relocs.split_off(relocs.iter().rposition(|reloc| reloc.offset < extent.end).map_or(0, |last| last + 1));
        let code = self.append(section, compiled.align, compiled.code(), relocs, Some(id));
        self.define(Sym::Global(id), code, extent.start, extent.len() as u64)?;
        for &(block, offset) in &compiled.blocks {
            self.define(Sym::Block(id, block), code, offset, 0)?;
        }
        if let Some(rules) = compiled.unwind_rules() {
            let common = self.common_entry(compiled.personality);
            let fields = self.eh_frame.add_function(common, extent.len() as u32, rules);
            self.eh_references
                .push((fields.start_field, Location { offset: code.offset + u64::from(extent.start), ..code }));
            if let Some(field) = fields.table_field {
                table_relocs.iter_mut().for_each(|reloc| reloc.offset -= extent.end);
                let table = self.append(
                    Section::standard(".gcc_except_table"),
                    4,
                    compiled.landing_table(),
                    table_relocs,
                    Some(id),
                );
                self.eh_references.push((field, table));
            }
        }
        compiled.assembled.map_or(Ok(()), |assembled| {
            self.add_assembled(*assembled, Some((id, code))).map_err(|error| error.in_global(id))
        })
    }

    fn common_entry(&mut self, personality: Option<Sym>) -> CommonEntry {
        if let Some(&(_, known)) = self.common_entries.iter().find(|(known, _)| *known == personality) {
            return known;
        }
        let common = self.eh_frame.add_common(personality.is_some());
        if let (Some(sym), Some(field)) = (personality, common.personality_field) {
            let reloc = Reloc { offset: 0, kind: RelocKind::Absolute(8), sym, addend: 0 };
            let word = self.append(Section::standard(".data.rel.ro"), 8, &[0; 8], vec![reloc], None);
            self.eh_references.push((field, word));
        }
        self.common_entries.push((personality, common));
        common
    }

    fn add_debug_info(&mut self, functions: &[Box<FunctionDescription>]) {
        let (version, mut starts) = (dwarf::version(self.module), [None; Table::ALL.len()]);
        for (table, parts) in Table::ALL.into_iter().zip(dwarf::tables(self.module, functions)) {
            for part in parts {
                let (section, base) = self.reserve(table.section(version), 1, part.bytes.len() as u64, &part.bytes);
                starts[table as usize].get_or_insert(Location { home: Home::Section(section), offset: base });
                let mut relocs = Vec::new();
                self.file.sections[section as usize].relocations.reserve(part.fields.len());
                for (offset, field) in part.fields {
                    let (kind, origin, addend) = match field {
                        Field::Offset(table, offset) => (abi::R_X86_64_32, starts[table as usize], offset),
                        Field::Code(id, offset) => (abi::R_X86_64_64, self.globals[id.index()].location, offset),
                        _ => {
                            relocs.extend(field.symbol().map(|(sym, kind)| Reloc { offset, kind, sym, addend: 0 }));
                            continue;
                        }
                    };
                    let origin = origin.expect("tables refer only to what is before them");
                    let target = Location { offset: origin.offset + u64::from(addend), ..origin };
                    self.refer_to(section, base + u64::from(offset), kind, target);
                }
                self.pending.push(Pending { section, base, relocs, owner: None });
            }
        }
    }

    /// Adds a relocation whose target is a place in one of our sections, whatever becomes of the symbols there.
    fn refer_to(&mut self, section: SectionId, offset: u64, kind: u32, target: Location) {
        let Home::Section(home) = target.home else { unreachable!("code and tables are in sections") };
        let relocation = Relocation { offset, kind, symbol: self.section_symbol(home), addend: target.offset as i64 };
        self.file.sections[section as usize].relocations.push(relocation);
    }

    /// Adds what assembly defined. If that was inline, its first fragment is the function's code.
    fn add_assembled(
        &mut self,
        assembled: Assembled,
        function: Option<(GlobalId, Location)>,
    ) -> Result<(), Diagnostic> {
        for (index, fragment) in assembled.fragments.into_iter().enumerate() {
            let location = match function {
                Some((_, code)) if index == 0 => code,
                _ => self.append(
                    fragment.section,
                    fragment.align,
                    &fragment.bytes,
                    fragment.relocs,
                    function.map(|(id, _)| id),
                ),
            };
            for (name, offset) in fragment.definitions {
                let sym = Sym::Named(name).resolved(self.module);
                self.from_assembly.push(sym);
                self.define(sym, location, offset, 0)?;
            }
        }
        for (name, note) in assembled.notes {
            let sym = Sym::Named(name).resolved(self.module);
            self.from_assembly.push(sym);
            let entry = self.entry(sym);
            match note {
                SymbolNote::Binding(binding) => entry.binding = Some(binding),
                SymbolNote::Type(kind) => entry.kind = Some(kind),
                SymbolNote::Visibility(visibility) => entry.visibility = Some(visibility),
                SymbolNote::Size(size) => entry.size = size,
                SymbolNote::Value(value) => {
                    entry.location = Some(Location { home: Home::Absolute, offset: value as u64 })
                }
                SymbolNote::Alias(target, addend) => {
                    self.assembly_aliases.push((sym, Sym::Named(target).resolved(self.module), addend))
                }
            }
        }
        Ok(())
    }
}
