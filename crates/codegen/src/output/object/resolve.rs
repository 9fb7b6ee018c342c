//! The last step: symbols get their entries, and references are resolved or turned into relocations.

use super::{Builder, Entry, Location, Pending};
use crate::output::elf::{File, Group, Home, Relocation, SectionId, Symbol, SymbolId};
use crate::output::{Section, alias_target, is_emitted, symbol_binding, symbol_type};
use crate::{Reloc, RelocKind, Sym};
use ir_core::{Diagnostic, GlobalId, Linkage, Visibility};
use object::elf as abi;

impl Builder<'_> {
    /// Defines `sym` at `target + addend`, first defining any aliases on the way.
    fn define_alias(&mut self, sym: Sym, mut target: Option<Sym>, mut addend: i64) -> Result<(), Diagnostic> {
        let module = self.module;
        let mut base = Entry { location: Some(Location { home: Home::Absolute, offset: 0 }), ..Entry::default() };
        while let Some(next) = target.take() {
            base = *self.entry(next);
            if let (None, Sym::Global(id)) = (base.location, next)
                && matches!(module[id].kind, ir_core::GlobalKind::Alias(_) | ir_core::GlobalKind::IFunc(_))
            {
                let further = alias_target(module, id)?;
                (target, addend) = (further.plus, addend.wrapping_add(further.addend));
                base.location = Some(Location { home: Home::Absolute, offset: 0 });
            }
        }
        let Some(location) = base.location.filter(|location| location.home != Home::Common) else {
            let name = String::from_utf8_lossy(&sym.name(module)).into_owned();
            return Err(Diagnostic::new(format!(
                "the alias `{name}` must stand for something that this module defines"
            )));
        };
        self.define(
            sym,
            Location { offset: location.offset.wrapping_add(addend as u64), ..location },
            0,
            if addend == 0 { base.size } else { 0 },
        )
    }

    pub(super) fn binding(&mut self, sym: Sym) -> u8 {
        let (module, entry) = (self.module, *self.entry(sym));
        entry.binding.unwrap_or(match sym {
            Sym::Global(id) if !module[id].is_declaration() || entry.location.is_none() => symbol_binding(&module[id]),
            _ if entry.location.is_some() => abi::STB_LOCAL,
            _ => abi::STB_GLOBAL,
        })
    }

    pub(super) fn symbol(&mut self, sym: Sym) -> SymbolId {
        let (module, entry) = (self.module, *self.entry(sym));
        if let Some(id) = entry.symbol {
            return id;
        }
        let (kind, visibility) = match sym {
            Sym::Global(id) => (symbol_type(module, id), module[id].visibility),
            _ => (abi::STT_NOTYPE, Visibility::Default),
        };
        let Location { home, offset } = entry.location.unwrap_or(Location { home: Home::Undefined, offset: 0 });
        let symbol = Symbol {
            name: self.file.add_string(|out| sym.push_name(module, out)),
            binding: self.binding(sym),
            kind: entry.kind.unwrap_or(kind),
            visibility: entry
                .visibility
                .unwrap_or([abi::STV_DEFAULT, abi::STV_HIDDEN, abi::STV_PROTECTED][visibility as usize]),
            home,
            value: offset,
            size: entry.size,
        };
        self.file.symbols.push(symbol);
        let id = self.file.symbols.len() as SymbolId - 1;
        *self.entry(sym).symbol.insert(id)
    }

    pub(super) fn section_symbol(&mut self, section: SectionId) -> SymbolId {
        let known = self.section_symbols[section as usize];
        let id = known.unwrap_or_else(|| self.add_local_symbol(0, abi::STT_SECTION, Home::Section(section)));
        *self.section_symbols[section as usize].insert(id)
    }

    /// The symbol that a relocation means. A block that nothing can jump to only needs an address other than null.
    fn meaning(&mut self, sym: Sym) -> Sym {
        match sym {
            Sym::Global(_) => sym,
            Sym::Block(function, _) if self.entry(sym).location.is_none() => Sym::Global(function),
            Sym::Block(..) => sym,
            Sym::Named(name) => *self.meanings.entry(name).or_insert_with(|| sym.resolved(self.module)),
        }
    }

    fn patch(&mut self, section: SectionId, offset: u64, width: u8, value: i64) -> Result<(), Diagnostic> {
        let fits = width == 8 || matches!(value >> (8 * width - 1), -1..=1);
        match self.file.sections[section as usize].bytes.get_mut(offset as usize..offset as usize + usize::from(width))
        {
            Some(field) if fits => {
                field.copy_from_slice(&value.to_le_bytes()[..width.into()]);
                Ok(())
            }
            _ => Err(Diagnostic::new(format!("the value {value} does not fit its field of {width} bytes"))),
        }
    }

    fn relocate(
        &mut self,
        section: SectionId,
        offset: u64,
        reloc: &Reloc,
        minus: Option<Sym>,
    ) -> Result<(), Diagnostic> {
        let (sym, mut kind, mut addend) = (self.meaning(reloc.sym), reloc.kind, reloc.addend);
        let target = self.entry(sym).location;
        if let Some(minus) = minus {
            let minus = self.meaning(minus);
            match (self.entry(minus).location, target) {
                (Some(from), Some(to)) if from.home == to.home => {
                    return self.patch(
                        section,
                        offset,
                        kind.width(),
                        (to.offset.wrapping_sub(from.offset) as i64).wrapping_add(addend),
                    );
                }
                (Some(from), _) if from.home == Home::Section(section) => {
                    (kind, addend) = (
                        RelocKind::Relative(kind.width()),
                        addend.wrapping_add(offset.wrapping_sub(from.offset) as i64),
                    );
                }
                _ => {
                    return Err(Diagnostic::new(
                        "a difference between addresses in two other sections cannot be computed at link time",
                    ));
                }
            }
        }
        let is_plain = matches!(
            kind,
            RelocKind::Absolute(_) | RelocKind::Absolute32Signed | RelocKind::Relative(_) | RelocKind::Call
        );
        let is_ifunc = matches!(sym, Sym::Global(id) if !self.module.ifuncs.is_empty() && symbol_type(self.module, id) == abi::STT_GNU_IFUNC);
        let symbol = match target.filter(|_| is_plain && !is_ifunc && self.binding(sym) == abi::STB_LOCAL) {
            Some(Location { home: Home::Section(home), offset: to }) => {
                addend = addend.wrapping_add(to as i64);
                if home == section && kind.is_relative() {
                    return self.patch(section, offset, kind.width(), addend.wrapping_sub(offset as i64));
                }
                kind = if kind == RelocKind::Call { RelocKind::Relative(4) } else { kind };
                self.section_symbol(home)
            }
            _ => self.symbol(sym),
        };
        if matches!(
            kind,
            RelocKind::TlsDescriptor | RelocKind::TlsGotOffset | RelocKind::TlsOffset | RelocKind::TlsBlockOffset(_)
        ) {
            self.file.symbols[symbol as usize].kind = abi::STT_TLS;
        }
        self.file.sections[section as usize].relocations.push(Relocation {
            offset,
            kind: relocation_type(kind),
            symbol,
            addend,
        });
        Ok(())
    }

    pub(super) fn finish(mut self, globals: &[GlobalId]) -> Result<File, Diagnostic> {
        let module = self.module;
        let aliases: Vec<_> =
            module.aliases.iter().chain(&module.ifuncs).copied().filter(|&id| is_emitted(module, id)).collect();
        for &id in &aliases {
            let target = alias_target(module, id)?;
            self.define_alias(Sym::Global(id), target.plus, target.addend).map_err(|error| error.in_global(id))?;
        }
        for (sym, target, addend) in std::mem::take(&mut self.assembly_aliases) {
            self.define_alias(sym, Some(target), addend)?;
        }
        for &id in globals.iter().chain(&aliases).filter(|&&id| module[id].linkage != Linkage::Private) {
            self.symbol(Sym::Global(id));
        }
        for sym in
            std::mem::take(&mut self.from_assembly).into_iter().filter(|sym| !sym.name(module).starts_with(b".L"))
        {
            self.symbol(sym);
        }
        for Pending { section, base, relocs, owner } in std::mem::take(&mut self.pending) {
            let mut minus = None;
            for reloc in &relocs {
                if reloc.kind == RelocKind::Subtract {
                    minus = Some(reloc.sym);
                    continue;
                }
                let result = self.relocate(section, base + u64::from(reloc.offset), reloc, minus.take());
                result.map_err(|error| owner.into_iter().fold(error, Diagnostic::in_global))?;
            }
        }
        if !self.eh_references.is_empty() {
            let bytes = std::mem::take(&mut self.eh_frame.bytes);
            let (section, base) = self.reserve(Section::standard(".eh_frame"), 8, bytes.len() as u64, &bytes);
            for (field, target) in std::mem::take(&mut self.eh_references) {
                self.refer_to(section, base + u64::from(field), abi::R_X86_64_PC32, target);
            }
        }
        if !self.file.sections.iter().any(|output| *output.section.name == *b".note.GNU-stack") {
            self.section(Section::standard(".note.GNU-stack"));
        }
        for (name, first) in std::mem::take(&mut self.groups) {
            let sym = Sym::Named(name).resolved(module);
            let signature = self.entry(sym).symbol.unwrap_or_else(|| {
                let name = self.file.add_string(|out| out.extend_from_slice(&module.symbols[name]));
                self.add_local_symbol(name, abi::STT_NOTYPE, Home::Section(first))
            });
            let is_comdat = self.file.sections[first as usize].section.group.is_some_and(|(_, is_comdat)| is_comdat);
            self.file.groups.push(Group { signature, is_comdat });
        }
        Ok(self.file)
    }
}

fn relocation_type(kind: RelocKind) -> u32 {
    let by_width = |width: u8, types: [u32; 4]| types[width.ilog2() as usize];
    match kind {
        RelocKind::Absolute(width) => {
            by_width(width, [abi::R_X86_64_8, abi::R_X86_64_16, abi::R_X86_64_32, abi::R_X86_64_64])
        }
        RelocKind::Relative(width) => {
            by_width(width, [abi::R_X86_64_PC8, abi::R_X86_64_PC16, abi::R_X86_64_PC32, abi::R_X86_64_PC64])
        }
        RelocKind::Absolute32Signed => abi::R_X86_64_32S,
        RelocKind::Call => abi::R_X86_64_PLT32,
        RelocKind::Got => abi::R_X86_64_GOTPCREL,
        RelocKind::GotLoad => abi::R_X86_64_REX_GOTPCRELX,
        RelocKind::TlsDescriptor => abi::R_X86_64_TLSGD,
        RelocKind::TlsGotOffset => abi::R_X86_64_GOTTPOFF,
        RelocKind::TlsOffset => abi::R_X86_64_TPOFF32,
        RelocKind::TlsBlockOffset(8) => abi::R_X86_64_DTPOFF64,
        RelocKind::TlsBlockOffset(_) => abi::R_X86_64_DTPOFF32,
        RelocKind::Subtract => unreachable!("it is merged with the relocation that follows"),
    }
}
