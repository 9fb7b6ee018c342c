//! Loads ELF objects beside the modules: those that the user names, and the members of archives that something needs.

use crate::linker::Linker;
use crate::{Error, Options};
use codegen::RelocKind;
use ir_core::HashMap;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionFlags, SymbolSection,
    elf,
};
use std::ops::Range;
use std::path::Path;

struct Loaded {
    name: String,
    bytes: Vec<u8>,
    /// The name and place of each section, by its index; empty for one that is not loaded.
    sections: Vec<(Vec<u8>, Range<usize>)>,
}

#[derive(Default)]
pub struct Objects {
    loaded: Vec<Loaded>,
    /// The address of each symbol that they export, and whether it is strong.
    symbols: HashMap<Vec<u8>, (usize, bool)>,
    /// The names that they use and do not define.
    wanted: Vec<Vec<u8>>,
    /// The sections of the modules' own assembly.
    pub assembly_sections: Vec<(Vec<u8>, Range<usize>)>,
}

impl Objects {
    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty()
    }

    pub fn find(&self, name: &[u8]) -> Option<(usize, bool)> {
        self.symbols.get(name).copied()
    }

    pub fn export(&mut self, name: &[u8], address: usize, is_strong: bool) {
        if self.find(name).is_none_or(|(_, was_strong)| is_strong && !was_strong) {
            self.symbols.insert(name.to_vec(), (address, is_strong));
        }
    }

    pub fn sections(&self) -> impl Iterator<Item = (&[u8], Range<usize>)> {
        self.loaded
            .iter()
            .flat_map(|object| &object.sections)
            .chain(&self.assembly_sections)
            .map(|(name, range)| (&name[..], range.clone()))
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|error| Error::about(path.display(), format!("cannot read it: {error}")))
}

fn parse<'a>(name: &str, bytes: &'a [u8]) -> Result<ElfFile64<'a, Endianness>, Error> {
    let file = ElfFile64::parse(bytes).ok().filter(|file| {
        file.architecture() == object::Architecture::X86_64 && file.kind() == object::ObjectKind::Relocatable
    });
    file.ok_or_else(|| Error::about(name, "it is not an ELF object for x86-64"))
}

impl Linker<'_> {
    pub fn load_objects(&mut self, options: &Options) -> Result<(), Error> {
        options.objects.iter().try_for_each(|path| self.load_object(path.display().to_string(), read(path)?))?;
        if options.archives.is_empty() {
            return Ok(());
        }
        for module in self.units.iter().map(|unit| unit.source.module) {
            let needed = module
                .in_numbering_order()
                .filter(|&id| module[id].is_declaration() && module[id].linkage == ir_core::Linkage::External);
            self.objects.wanted.extend(needed.map(|id| module.name(id).to_vec()));
        }
        let archives =
            options.archives.iter().map(|path| Ok((path, read(path)?))).collect::<Result<Vec<_>, Error>>()?;
        let mut providers = HashMap::default();
        for (path, bytes) in &archives {
            let damaged =
                |error: object::Error| Error::about(path.display(), format!("it is not a readable archive: {error}"));
            for member in ArchiveFile::parse(&bytes[..]).map_err(damaged)?.members() {
                let member = member.map_err(damaged)?;
                let (name, contents) = (
                    format!("{}({})", path.display(), String::from_utf8_lossy(member.name())),
                    member.data(&bytes[..]).map_err(damaged)?,
                );
                for symbol in parse(&name, contents)
                    .iter()
                    .flat_map(|file| file.symbols())
                    .filter(|symbol| symbol.is_global() && !symbol.is_undefined())
                {
                    providers
                        .entry(symbol.name_bytes().unwrap_or_default())
                        .or_insert_with(|| (name.clone(), contents));
                }
            }
        }
        while let Some(wanted) = self.objects.wanted.pop() {
            if let Some((name, contents)) =
                providers.remove(&wanted[..]).filter(|_| self.find_within(&wanted).is_none())
            {
                self.load_object(name, contents.to_vec())?;
            }
        }
        Ok(())
    }

    /// Places an object's sections and makes its symbols known.
    fn load_object(&mut self, name: String, bytes: Vec<u8>) -> Result<(), Error> {
        let (file, mut sections) = (parse(&name, &bytes)?, Vec::new());
        let damaged = |error: object::Error| Error::about(&name, format!("the object is damaged: {error}"));
        for section in file.sections() {
            let SectionFlags::Elf { sh_flags } = section.flags() else { continue };
            let (has, size) = (|flag: u32| sh_flags & u64::from(flag) != 0, section.size() as usize);
            let (contents, align) =
                (section.data().map_err(damaged)?, (section.align() as usize).clamp(1, 1 << 30).next_power_of_two());
            sections.resize(section.index().0 + 1, (Vec::new(), 0..0));
            let start = match () {
                () if !has(elf::SHF_ALLOC) => continue,
                () if has(elf::SHF_TLS) => {
                    return Err(Error::about(
                        &name,
                        "thread-local variables in an object are not supported; link it into a library and use -load",
                    ));
                }
                () if has(elf::SHF_EXECINSTR) && contents.len() == size => self.memory.code(contents, align, 0)?,
                // The zeros after `.eh_frame` end its list of records.
                () => self
                    .memory
                    .data(size.saturating_add(4), align)
                    .inspect(|&start| self.memory.write(start, contents))?,
            };
            sections[section.index().0] = (section.name_bytes().map_err(damaged)?.to_vec(), start..start + size);
        }
        for symbol in file.symbols() {
            let symbol_name = symbol.name_bytes().map_err(damaged)?;
            let address = match symbol.section() {
                SymbolSection::Undefined if !symbol.is_weak() => {
                    self.objects.wanted.push(symbol_name.to_vec());
                    continue;
                }
                SymbolSection::Common => self.memory.data(symbol.size() as usize, 64)?,
                SymbolSection::Absolute => symbol.address() as usize,
                SymbolSection::Section(index) if let Some((_, range)) = sections.get(index.0) => {
                    range.start.wrapping_add(symbol.address() as usize)
                }
                _ => continue,
            };
            if symbol.kind() == object::SymbolKind::Text {
                self.debuggers.add_function(symbol_name, address..address.saturating_add(symbol.size() as usize));
            }
            if symbol.is_global() {
                self.objects.export(symbol_name, address, !symbol.is_weak() && !symbol.is_common());
            }
        }
        self.objects.loaded.push(Loaded { name, bytes, sections });
        Ok(())
    }

    pub fn relocate_objects(&mut self) -> Result<(), Error> {
        for index in 0..self.objects.loaded.len() {
            let loaded = &mut self.objects.loaded[index];
            let object = Loaded {
                name: loaded.name.clone(),
                bytes: std::mem::take(&mut loaded.bytes),
                sections: loaded.sections.clone(),
            };
            self.relocate_object(&object)?;
        }
        Ok(())
    }

    fn relocate_object(&mut self, object: &Loaded) -> Result<(), Error> {
        let file = parse(&object.name, &object.bytes)?;
        let refuse = |message: String| Error::about(&object.name, message);
        for (section, (name, range)) in
            file.sections().filter_map(|section| object.sections.get(section.index().0).map(|place| (section, place)))
        {
            for (offset, relocation) in section.relocations().filter(|_| !range.is_empty()) {
                let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
                let kind = match r_type {
                    elf::R_X86_64_NONE => continue,
                    elf::R_X86_64_64 => RelocKind::Absolute(8),
                    elf::R_X86_64_32 => RelocKind::Absolute(4),
                    elf::R_X86_64_32S => RelocKind::Absolute32Signed,
                    elf::R_X86_64_PC32 => RelocKind::Relative(4),
                    elf::R_X86_64_PC64 => RelocKind::Relative(8),
                    elf::R_X86_64_PLT32 => RelocKind::Call,
                    elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => RelocKind::Got,
                    other => {
                        return Err(refuse(format!(
                            "relocations of type {other} are not supported; link it into a library and use -load"
                        )));
                    }
                };
                let symbol = if let RelocationTarget::Symbol(index) = relocation.target() {
                    file.symbol_by_index(index).ok()
                } else {
                    None
                };
                let symbol = symbol
                    .filter(|_| offset.saturating_add(kind.width().into()) <= range.len() as u64)
                    .ok_or_else(|| refuse("a relocation is damaged".into()))?;
                let wanted = symbol.name_bytes().unwrap_or_default();
                let address = match symbol.section_index().and_then(|index| object.sections.get(index.0)) {
                    Some((_, home)) if symbol.is_local() => Some(home.start.wrapping_add(symbol.address() as usize)),
                    _ => self.find(wanted)?.or(symbol.is_weak().then_some(0)),
                };
                let wanted = String::from_utf8_lossy(wanted);
                let address =
                    address.ok_or_else(|| refuse(format!("it uses `{wanted}`, which is not defined anywhere")))?;
                if !self.patch(range.start + offset as usize, kind, address, relocation.addend())? {
                    return Err(refuse(format!("it cannot reach `{wanted}`; compile it with -fPIC")));
                }
            }
            if name == b".eh_frame" && !range.is_empty() {
                self.debuggers.add_frames(range.start);
            }
        }
        Ok(())
    }
}
