//! The records of the module block: its target, and its comdats and globals.

use super::numbering::{Numbering, Sequence, variable_attributes};
use super::{StringTable, text_record};
use crate::codes::module as code;
use crate::flags::encode_align;
use bitstream::Writer;
use ir_core::{ComdatId, Const, Global, GlobalKind, Symbol};

pub fn write(numbering: &Numbering, writer: &mut Writer, strings: &mut StringTable) {
    let module = numbering.module;
    let layout = module.data_layout().text().as_bytes();
    for (code, text) in
        [(code::TRIPLE, &module.triple[..]), (code::DATA_LAYOUT, layout), (code::ASM, &module.inline_asm)]
    {
        if !text.is_empty() {
            text_record(writer, code, &[], text);
        }
    }
    text_record(writer, code::SOURCE_FILENAME, &[], &module.source_filename);
    let (sections, collectors, comdats, record) = Default::default();
    let mut global_writer = GlobalWriter { numbering, writer, strings, sections, collectors, comdats, record };
    numbering.globals.iter().for_each(|&id| global_writer.global(&module[id]));
}

/// Sections, collectors and comdats get their records just before the first global that has them.
struct GlobalWriter<'a> {
    numbering: &'a Numbering<'a>,
    writer: &'a mut Writer,
    strings: &'a mut StringTable,
    sections: Sequence<Symbol>,
    collectors: Sequence<Symbol>,
    comdats: Sequence<ComdatId>,
    record: Vec<u64>,
}

impl GlobalWriter<'_> {
    /// One more than the number of a section or collector; zero for none.
    fn listed(&mut self, code: u32, name: Symbol) -> u64 {
        if name.is_empty() {
            return 0;
        }
        let list = if code == code::SECTION { &mut self.sections } else { &mut self.collectors };
        let known = list.items.len() as u64;
        if list.add(name) == known {
            text_record(self.writer, code, &[], &self.numbering.module.symbols[name]);
        }
        list.number(name) + 1
    }

    /// One more than the number of a global's comdat; zero for none. `name` is the global's, in the string table.
    fn comdat(&mut self, global: &Global, name: [u64; 2]) -> u64 {
        let Some(id) = global.comdat else { return 0 };
        let (module, known) = (self.numbering.module, self.comdats.items.len() as u64);
        let (number, comdat) = (self.comdats.add(id), module.comdats[id.0 as usize]);
        if number == known {
            let [offset, length] =
                if comdat.name == global.name { name } else { self.strings.add(&module.symbols[comdat.name]) };
            self.writer.record(code::COMDAT, &[offset, length, comdat.selection as u64]);
        }
        number + 1
    }

    fn global(&mut self, global: &Global) {
        const EXPLICIT_TYPE: u64 = 2;
        let (numbering, module) = (self.numbering, self.numbering.module);
        let name = self.strings.add(&module.symbols[global.name]);
        let [partition, partition_length] =
            if global.partition.is_empty() { [0, 0] } else { self.strings.add(&module.symbols[global.partition]) };
        let (section, comdat) = (self.listed(code::SECTION, global.section), self.comdat(global, name));
        let space = u64::from(module.types.address_space(global.ty).unwrap_or(0));
        let optional = |constant: Option<Const>| constant.map_or(0, |constant| numbering.constant(constant) + 1);
        let (linkage, visibility, storage) =
            (global.linkage as u64, global.visibility as u64, global.dll_storage as u64);
        let (align, tls, unnamed) = (encode_align(global.align), global.tls as u64, global.unnamed_addr as u64);
        let dso_local = global.is_dso_local().into();
        let (code, rest): (u32, &[u64]) = match &global.kind {
            GlobalKind::Variable(variable) => (
                code::VARIABLE,
                &[
                    space << 2 | EXPLICIT_TYPE | u64::from(variable.is_constant),
                    optional(variable.initializer),
                    linkage,
                    align,
                    section,
                    visibility,
                    tls,
                    unnamed,
                    variable.externally_initialized.into(),
                    storage,
                    comdat,
                    numbering.attributes(variable_attributes(module, variable.attrs)),
                    dso_local,
                    partition,
                    partition_length,
                    variable.sanitizers.bits().into(),
                    variable.code_model.map_or(0, |model| model as u64),
                ],
            ),
            GlobalKind::Function(function) => (
                code::FUNCTION,
                &[
                    function.convention.0.into(),
                    (!function.is_definition).into(),
                    linkage,
                    numbering.attributes(function.attrs),
                    align,
                    section,
                    visibility,
                    self.listed(code::GC, function.gc),
                    unnamed,
                    optional(function.prologue),
                    storage,
                    comdat,
                    optional(function.prefix),
                    optional(function.personality),
                    dso_local,
                    space,
                    partition,
                    partition_length,
                ],
            ),
            &GlobalKind::Alias(target) => {
                let target = numbering.constant(target);
                (
                    code::ALIAS,
                    &[
                        space,
                        target,
                        linkage,
                        visibility,
                        storage,
                        tls,
                        unnamed,
                        dso_local,
                        partition,
                        partition_length,
                    ],
                )
            }
            &GlobalKind::IFunc(resolver) => (
                code::IFUNC,
                &[space, numbering.constant(resolver), linkage, visibility, dso_local, partition, partition_length],
            ),
        };
        self.record.clear();
        self.record.extend([name[0], name[1], numbering.ty(global.value_type)]);
        self.record.extend_from_slice(rest);
        self.writer.record(code, &self.record);
    }
}
