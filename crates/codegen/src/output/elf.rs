//! The ELF container: sections, symbols and relocations in, a relocatable file out.

use std::io::Write;

use object::elf::{self as abi, FileHeader64, Ident, Rela64, SectionHeader64, Sym64};
use object::pod::{bytes_of, bytes_of_slice};
use object::{I64, LittleEndian as Le, U16, U32, U64};

use super::Section;

/// An index into [`File::sections`].
pub(super) type SectionId = u32;
/// An index into [`File::symbols`], before they are put in ELF's order.
pub(super) type SymbolId = u32;

pub(super) struct OutputSection {
    pub section: Section,
    pub align: u64,
    pub size: u64,
    /// Empty if the section is all zeros.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// Its position in [`File::groups`].
    pub group: Option<usize>,
}

pub(super) struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: SymbolId,
    pub addend: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    Undefined,
    Absolute,
    Common,
    Section(SectionId),
}

pub(super) struct Symbol {
    /// An offset in [`File::strings`].
    pub name: u32,
    pub binding: u8,
    pub kind: u8,
    pub visibility: u8,
    pub home: Home,
    pub value: u64,
    pub size: u64,
}

pub(super) struct Group {
    pub signature: SymbolId,
    pub is_comdat: bool,
}

pub(super) struct File {
    pub sections: Vec<OutputSection>,
    pub groups: Vec<Group>,
    pub symbols: Vec<Symbol>,
    /// The names of symbols and of sections.
    pub strings: Vec<u8>,
}

/// The section headers so far, and the contents that they describe.
struct Layout<'a> {
    headers: Vec<SectionHeader64<Le>>,
    contents: Vec<(u64, &'a [u8])>,
    end: u64,
}

#[derive(Default)]
struct Header {
    name: u32,
    kind: u32,
    flags: u32,
    align: u64,
    entry_size: u32,
    link: u32,
    info: u32,
}

impl<'a> Layout<'a> {
    fn add(&mut self, header: Header, size: u64, bytes: &'a [u8]) {
        // An object is never mapped, so its contents need no more alignment than its readers' own structures.
        let offset = self.end.next_multiple_of(header.align.clamp(1, 16));
        self.headers.push(SectionHeader64 {
            sh_name: U32::new(Le, header.name),
            sh_type: U32::new(Le, header.kind),
            sh_flags: U64::new(Le, header.flags.into()),
            sh_addr: U64::new(Le, 0),
            sh_offset: U64::new(Le, if header.kind == abi::SHT_NULL { 0 } else { offset }),
            sh_size: U64::new(Le, size),
            sh_link: U32::new(Le, header.link),
            sh_info: U32::new(Le, header.info),
            sh_addralign: U64::new(Le, header.align),
            sh_entsize: U64::new(Le, header.entry_size.into()),
        });
        self.contents.push((offset, bytes));
        self.end = offset + bytes.len() as u64;
    }

    fn add_table(&mut self, header: Header, bytes: &'a [u8]) {
        self.add(header, bytes.len() as u64, bytes);
    }
}

const STRINGS_INDEX: u32 = 1;
const SYMBOLS_INDEX: u32 = 2;
/// After those two come the symbols' extended section indices, and then the groups.
const FIRST_GROUP_INDEX: u32 = 4;

impl File {
    /// Adds the string that `write` appends, and gives its offset.
    pub fn add_string(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> u32 {
        let start = self.strings.len() as u32;
        write(&mut self.strings);
        self.strings.push(0);
        start
    }

    pub fn write(mut self, out: &mut dyn Write) -> std::io::Result<()> {
        // Each section is followed by its relocations, whose name ends with its own.
        let mut next_index = FIRST_GROUP_INDEX + self.groups.len() as u32;
        let mut members: Vec<_> = self
            .groups
            .iter()
            .map(|group| vec![U32::new(Le, if group.is_comdat { abi::GRP_COMDAT } else { 0 })])
            .collect();
        let mut places = Vec::with_capacity(self.sections.len());
        for section in &self.sections {
            let count = 1 + u32::from(!section.relocations.is_empty());
            places.push((next_index, self.strings.len() as u32));
            self.strings.extend(b".rela".iter().chain(&*section.section.name).chain(&[0]));
            section.group.into_iter().for_each(|group| {
                members[group].extend((next_index..next_index + count).map(|index| U32::new(Le, index)))
            });
            next_index += count;
        }
        let [strings_name, symbols_name, indices_name, group_name] = [".strtab", ".symtab", ".symtab_shndx", ".group"]
            .map(|name| self.add_string(|out| out.extend(name.bytes())));

        let (mut order, globals): (Vec<_>, Vec<_>) =
            (0..self.symbols.len()).partition(|&id| self.symbols[id].binding == abi::STB_LOCAL);
        let first_global = order.len() as u32 + 1;
        order.extend(globals);
        let (mut numbers, mut table, mut indices) =
            (vec![0; order.len()], vec![Sym64::<Le>::default()], vec![U32::new(Le, 0)]);
        for id in order {
            let symbol = &self.symbols[id];
            let (short, long) = match symbol.home {
                Home::Undefined => (abi::SHN_UNDEF, 0),
                Home::Absolute => (abi::SHN_ABS, 0),
                Home::Common => (abi::SHN_COMMON, 0),
                Home::Section(section) => match places[section as usize].0 {
                    index if index < abi::SHN_LORESERVE.into() => (index as u16, 0),
                    index => (abi::SHN_XINDEX, index),
                },
            };
            numbers[id] = table.len() as u32;
            indices.push(U32::new(Le, long));
            table.push(Sym64 {
                st_name: U32::new(Le, symbol.name),
                st_info: symbol.binding << 4 | symbol.kind,
                st_other: symbol.visibility,
                st_shndx: U16::new(Le, short),
                st_value: U64::new(Le, symbol.value),
                st_size: U64::new(Le, symbol.size),
            });
        }
        let relocation = |relocation: &Relocation| Rela64 {
            r_offset: U64::new(Le, relocation.offset),
            r_info: Rela64::r_info(Le, false, numbers[relocation.symbol as usize], relocation.kind),
            r_addend: I64::new(Le, relocation.addend),
        };
        let relocations: Vec<Vec<_>> =
            self.sections.iter().map(|section| section.relocations.iter().map(relocation).collect()).collect();

        let has_many = next_index >= abi::SHN_LORESERVE.into();
        let mut layout =
            Layout { headers: Vec::new(), contents: Vec::new(), end: size_of::<FileHeader64<Le>>() as u64 };
        let linked = |name, kind, align, entry_size| Header {
            name,
            kind,
            align,
            entry_size,
            link: SYMBOLS_INDEX,
            ..Header::default()
        };
        layout.add(Header::default(), if has_many { next_index.into() } else { 0 }, &[]);
        layout.add_table(
            Header { name: strings_name, kind: abi::SHT_STRTAB, align: 1, ..Header::default() },
            &self.strings,
        );
        layout.add_table(
            Header { link: STRINGS_INDEX, info: first_global, ..linked(symbols_name, abi::SHT_SYMTAB, 8, 24) },
            bytes_of_slice(&table),
        );
        match has_many {
            true => layout.add_table(linked(indices_name, abi::SHT_SYMTAB_SHNDX, 4, 4), bytes_of_slice(&indices)),
            false => layout.add_table(Header::default(), &[]),
        }
        for (group, members) in self.groups.iter().zip(&members) {
            layout.add_table(
                Header { info: numbers[group.signature as usize], ..linked(group_name, abi::SHT_GROUP, 4, 4) },
                bytes_of_slice(members),
            );
        }
        for ((output, &(index, name)), relocations) in self.sections.iter().zip(&places).zip(&relocations) {
            let Section { kind, flags, entry_size, .. } = output.section;
            let in_group = if output.group.is_some() { abi::SHF_GROUP } else { 0 };
            let header = Header {
                name: name + 5,
                kind,
                flags: flags | in_group,
                align: output.align,
                entry_size,
                ..Header::default()
            };
            layout.add(header, output.size, &output.bytes);
            if !relocations.is_empty() {
                let header =
                    Header { flags: abi::SHF_INFO_LINK | in_group, info: index, ..linked(name, abi::SHT_RELA, 8, 24) };
                layout.add_table(header, bytes_of_slice(relocations));
            }
        }

        let headers_offset = layout.end.next_multiple_of(8);
        let header = self.file_header(headers_offset, if has_many { 0 } else { next_index as u16 });
        let mut out = std::io::BufWriter::with_capacity(1 << 16, out);
        let mut position = 0;
        for (offset, bytes) in [(0, bytes_of(&header))]
            .into_iter()
            .chain(layout.contents)
            .chain([(headers_offset, bytes_of_slice(&layout.headers))])
        {
            out.write_all(&[0; 16][..(offset - position) as usize])?;
            out.write_all(bytes)?;
            position = offset + bytes.len() as u64;
        }
        out.flush()
    }

    fn file_header(&self, headers_offset: u64, section_count: u16) -> FileHeader64<Le> {
        let uses_extensions = self.symbols.iter().any(|symbol| symbol.kind == abi::STT_GNU_IFUNC)
            || self.sections.iter().any(|output| output.section.flags & abi::SHF_GNU_RETAIN != 0);
        FileHeader64 {
            e_ident: Ident {
                magic: abi::ELFMAG,
                class: abi::ELFCLASS64,
                data: abi::ELFDATA2LSB,
                version: abi::EV_CURRENT,
                os_abi: if uses_extensions { abi::ELFOSABI_GNU } else { abi::ELFOSABI_NONE },
                abi_version: 0,
                padding: [0; 7],
            },
            e_type: U16::new(Le, abi::ET_REL),
            e_machine: U16::new(Le, abi::EM_X86_64),
            e_version: U32::new(Le, abi::EV_CURRENT.into()),
            e_entry: U64::new(Le, 0),
            e_phoff: U64::new(Le, 0),
            e_shoff: U64::new(Le, headers_offset),
            e_flags: U32::new(Le, 0),
            e_ehsize: U16::new(Le, size_of::<FileHeader64<Le>>() as u16),
            e_phentsize: U16::new(Le, 0),
            e_phnum: U16::new(Le, 0),
            e_shentsize: U16::new(Le, size_of::<SectionHeader64<Le>>() as u16),
            e_shnum: U16::new(Le, section_count),
            e_shstrndx: U16::new(Le, STRINGS_INDEX as u16),
        }
    }
}
