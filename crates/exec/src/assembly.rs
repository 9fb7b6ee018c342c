//! Places what module and inline assembly define: other sections, labels and symbols.

use crate::Error;
use crate::linker::{Linker, Owner};
use codegen::{Assembled, Reloc, Sym, SymbolNote};
use ir_core::Diagnostic;
use object::elf;

impl Linker<'_> {
    /// Places each module's top-level assembly, and gives what remains to be relocated.
    pub fn place_module_assembly(&mut self) -> Result<Vec<(Owner, usize, Vec<Reloc>)>, Error> {
        let mut unrelocated = Vec::new();
        for unit in 0..self.units.len() {
            let source = self.units[unit].source;
            if !source.module.inline_asm.is_empty() {
                let assembled = codegen::assemble_module(source.module).map_err(|problem| source.error(&problem))?;
                let fragments = self.place_assembly(unit, assembled, None)?;
                unrelocated.extend(fragments.into_iter().map(|(start, relocs)| (Owner::assembly(unit), start, relocs)));
            }
        }
        Ok(unrelocated)
    }

    /// Gives the address and relocations of each fragment. For inline assembly, the first is the code at `function`.
    pub fn place_assembly(
        &mut self,
        unit: usize,
        assembled: Assembled,
        mut function: Option<usize>,
    ) -> Result<Vec<(usize, Vec<Reloc>)>, Error> {
        let (user, module, mut unrelocated) = (Owner::assembly(unit), self.units[unit].source.module, Vec::new());
        for fragment in assembled.fragments.into_iter().filter(|fragment| fragment.section.flags & elf::SHF_ALLOC != 0)
        {
            let start = match function.take() {
                Some(code) => code,
                None if fragment.section.flags & elf::SHF_TLS != 0 => {
                    return Err(self.error(
                        user,
                        Diagnostic::new(
                            "assembly cannot define thread-local variables in a program that is run at once",
                        ),
                    ));
                }
                None if fragment.section.is_code() => self.memory.code(&fragment.bytes, fragment.align as usize, 0)?,
                None => self.memory.data_from(&fragment.bytes, fragment.align as usize)?,
            };
            self.objects
                .assembly_sections
                .push((fragment.section.name.into_owned(), start..start + fragment.bytes.len()));
            self.units[unit]
                .assembly_symbols
                .extend(fragment.definitions.iter().map(|&(name, offset)| (name, start + offset as usize)));
            unrelocated.push((start, fragment.relocs));
        }
        for &(name, note) in &assembled.notes {
            let address = match note {
                SymbolNote::Value(value) => value as usize,
                SymbolNote::Alias(target, addend) => {
                    self.address(user, Sym::Named(target))?.wrapping_add_signed(addend as isize)
                }
                _ => continue,
            };
            self.units[unit].assembly_symbols.insert(name, address);
        }
        for (name, note) in assembled.notes {
            if let (SymbolNote::Binding(binding @ (elf::STB_GLOBAL | elf::STB_WEAK)), Some(&address)) =
                (note, self.units[unit].assembly_symbols.get(&name))
            {
                self.objects.export(&module.symbols[name], address, binding == elf::STB_GLOBAL);
            }
        }
        Ok(unrelocated)
    }
}
