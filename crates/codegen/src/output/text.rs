//! A module as assembly for GNU as and LLVM.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use ir_core::{BodySource, Diagnostic, GlobalId, HashMap, HashSet, Linkage, Visibility, parallel};
use object::elf as abi;

use super::{
    Placement, Section, alias_target, emitted_objects, is_emitted, personality_word, symbol_binding, symbol_type,
    variable_layout,
};
use crate::compile::function_align;
use crate::dwarf::{self, Contents, Field, FunctionDescription, Table};
use crate::lir::Label;
use crate::stream::{push_label, push_string};
use crate::symbol::{check_spellings, push_number, quote_from};
use crate::unwind::{ENCODING_INDIRECT, ENCODING_RELATIVE};
use crate::{Compiler, Context, RelocKind, Stream, Sym, data};

/// How many globals one thread writes before handing their text over.
const BATCH: usize = 32;

impl Stream<'_> {
    /// Writes a line that is `before`, the symbol and `after`.
    fn about(&mut self, before: &str, sym: Sym, after: &str) {
        self.text(before);
        sym.push_spelling(self.module(), &mut self.bytes);
        self.text(after);
    }

    fn quoted_name(&mut self, name: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(name);
        quote_from(&mut self.bytes, start);
    }

    pub(crate) fn switch_to(&mut self, section: &Section) {
        if *section == Section::standard(".text") {
            return self.text("\t.text\n");
        }
        self.text("\t.section\t");
        self.quoted_name(&section.name);
        self.text(",\"");
        let flags = section.flags | if section.group.is_some() { abi::SHF_GROUP } else { 0 };
        self.bytes.extend(
            crate::assembly::SECTION_FLAGS.iter().filter(|&&(_, flag)| flags & flag != 0).map(|&(letter, _)| letter),
        );
        self.text("\",@");
        let kind = crate::assembly::SECTION_TYPES.iter().find(|&&(_, kind)| kind == section.kind);
        self.text(kind.map_or("progbits", |&(name, _)| name));
        if section.entry_size != 0 {
            self.text(",");
            push_number(&mut self.bytes, section.entry_size);
        }
        if let Some((name, is_comdat)) = section.group {
            self.text(",");
            self.quoted_name(&self.module().symbols[name]);
            self.text(if is_comdat { ",comdat" } else { "" });
        }
        self.text("\n");
    }

    fn declare(&mut self, id: GlobalId) {
        let (sym, global) = (Sym::Global(id), &self.module()[id]);
        match symbol_binding(global) {
            abi::STB_WEAK => self.about("\t.weak\t", sym, "\n"),
            abi::STB_GLOBAL => self.about("\t.globl\t", sym, "\n"),
            _ => {}
        }
        match global.visibility {
            Visibility::Hidden => self.about("\t.hidden\t", sym, "\n"),
            Visibility::Protected => self.about("\t.protected\t", sym, "\n"),
            Visibility::Default => {}
        }
        match symbol_type(self.module(), id) {
            abi::STT_FUNC => self.about("\t.type\t", sym, ",@function\n"),
            abi::STT_OBJECT => self.about("\t.type\t", sym, ",@object\n"),
            abi::STT_TLS => self.about("\t.type\t", sym, ",@tls_object\n"),
            abi::STT_GNU_IFUNC => self.about("\t.type\t", sym, ",@gnu_indirect_function\n"),
            _ => {}
        }
    }

    /// Writes part of a table of debug information, whose sections are `sections`.
    fn debug_contents(&mut self, contents: &Contents, sections: &[Section]) {
        let mut written = 0;
        for &(offset, field) in &contents.fields {
            self.data(&contents.bytes[written..offset as usize]);
            written = offset as usize + usize::from(field.width());
            if let Some((sym, kind)) = field.symbol() {
                self.reference(kind, sym, 0, None);
                continue;
            }
            self.data_directive(field.width());
            match field {
                Field::Offset(table, offset) => {
                    self.bytes.extend_from_slice(&sections[table as usize].name);
                    self.text("+");
                    push_number(&mut self.bytes, offset);
                }
                Field::Code(owner, label) => push_label(&mut self.bytes, owner, Label(label)),
                Field::Length(owner, [start, end], _) => {
                    push_label(&mut self.bytes, owner, Label(end));
                    self.text("-");
                    push_label(&mut self.bytes, owner, Label(start));
                }
                _ => unreachable!("strings have become offsets"),
            }
            self.text("\n");
        }
        self.data(&contents.bytes[written..]);
    }

    fn numbers(&mut self, numbers: &[u64]) {
        for &number in numbers {
            self.text(", ");
            push_number(&mut self.bytes, number);
        }
        self.text("\n");
    }
}

/// Writes what comes just before a function's first instruction, if the stream is text. `landing_table` is the
/// personality routine and the label of the table.
pub(crate) fn begin_function(stream: &mut Stream, landing_table: Option<(Sym, Label)>) {
    if !stream.is_text() {
        return;
    }
    let owner = stream.owner();
    stream.about("", Sym::Global(owner), ":\n\t.cfi_startproc\n");
    if let Some((routine, table)) = landing_table {
        stream.about(
            &format!("\t.cfi_personality {ENCODING_INDIRECT}, "),
            personality_word(stream.module(), routine),
            "\n",
        );
        stream.text(&format!("\t.cfi_lsda {ENCODING_RELATIVE}, "));
        push_label(&mut stream.bytes, owner, table);
        stream.text("\n");
    }
}

/// Writes what comes after a function's code, if the stream is text.
pub(crate) fn end_function(stream: &mut Stream, has_landing_table: bool) {
    if stream.is_text() {
        let sym = Sym::Global(stream.owner());
        stream.mark_instructions(false);
        stream.about("\t.size\t", sym, "");
        stream.about(", .-", sym, "\n\t.cfi_endproc\n");
        if has_landing_table {
            stream.switch_to(&Section::standard(".gcc_except_table"));
        }
    }
}

/// What must be written at the end because of what came before.
#[derive(Default)]
struct Loose {
    /// Declarations that need a directive, and block addresses, that something refers to.
    referenced: HashSet<Sym>,
    defined_blocks: HashSet<Sym>,
    personalities: HashSet<Sym>,
    descriptions: Vec<(GlobalId, Box<FunctionDescription>)>,
    /// The first error, with the position of its global.
    error: Option<(usize, Diagnostic)>,
}

struct Writer<'a> {
    placement: Placement<'a>,
    bodies: &'a dyn BodySource,
    loose: Mutex<Loose>,
}

impl<'a> Writer<'a> {
    fn loose(&self) -> std::sync::MutexGuard<'_, Loose> {
        self.loose.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves the stream's text to `out`.
    fn flush(&self, stream: &mut Stream, out: &mut Vec<u8>) {
        let module = stream.module();
        let needs_mention = |&(sym, has_stand_in): &(Sym, bool)| match sym {
            Sym::Global(id) => {
                let global = &module[id];
                let is_plain = global.linkage != Linkage::ExternWeak && global.visibility == Visibility::Default;
                (!is_plain && !is_emitted(module, id)) || has_stand_in
            }
            Sym::Block(..) => true,
            Sym::Named(_) => false,
        };
        stream.mentions.drain(..).filter(needs_mention).for_each(|(sym, _)| _ = self.loose().referenced.insert(sym));
        out.append(&mut stream.bytes);
    }

    fn function(&self, compiler: &mut Compiler<'a>, id: GlobalId, out: &mut Vec<u8>) -> Result<(), Diagnostic> {
        let stream = &mut compiler.stream;
        let align = function_align(&stream.module()[id]);
        stream.text("\n");
        stream.switch_to(&self.placement.section_of(id));
        stream.declare(id);
        stream.directive(".p2align", &[align.ilog2().into()]);
        self.flush(stream, out);
        let written = compiler.write(self.bodies, id)?;
        let stream = &mut compiler.stream;
        for (block, label) in written.blocks {
            stream.about("\t.set\t", Sym::Block(id, block), ", ");
            push_label(&mut stream.bytes, id, label);
            stream.text("\n");
            self.loose().defined_blocks.insert(Sym::Block(id, block));
        }
        written.description.into_iter().for_each(|description| self.loose().descriptions.push((id, description)));
        written.personality.into_iter().for_each(|routine| _ = self.loose().personalities.insert(routine));
        Ok(())
    }

    fn variable(&self, stream: &mut Stream, id: GlobalId, value: ir_core::Const) -> Result<(), Diagnostic> {
        let (sym, (size, align)) = (Sym::Global(id), variable_layout(stream.module(), id)?);
        stream.text("\n");
        if stream.module()[id].linkage == Linkage::Common
            && stream.module()[id].tls == ir_core::TlsModel::NotThreadLocal
        {
            stream.declare(id);
            stream.about("\t.comm\t", sym, "");
            stream.numbers(&[size.max(1), align]);
            return Ok(());
        }
        let section = self.placement.section_of(id);
        stream.switch_to(&section);
        stream.declare(id);
        stream.directive(".p2align", &[align.ilog2().into()]);
        stream.about("", sym, ":\n");
        if section.is_zeros() {
            stream.zeros(size.max(1));
        } else {
            data::write_constant(stream, value).map_err(|error| error.in_global(id))?;
        }
        stream.about("\t.size\t", sym, "");
        stream.numbers(&[size]);
        Ok(())
    }

    fn global(&self, compiler: &mut Compiler<'a>, id: GlobalId, out: &mut Vec<u8>) -> Result<(), Diagnostic> {
        match compiler.stream.module()[id].as_variable().and_then(|variable| variable.initializer) {
            Some(value) => self.variable(&mut compiler.stream, id, value)?,
            None => self.function(compiler, id, out)?,
        }
        self.flush(&mut compiler.stream, out);
        Ok(())
    }

    fn debug_info(&self, out: &mut (dyn Write + Send)) -> std::io::Result<()> {
        let module = self.placement.context.module;
        let mut by_function: HashMap<_, _> = self.loose().descriptions.drain(..).collect();
        let functions: Vec<_> = module.functions.iter().filter_map(|id| by_function.remove(id)).collect();
        let sections = Table::ALL.map(|table| table.section(dwarf::version(module)));
        let tables = dwarf::tables(module, &functions);
        let parts: Vec<_> = sections
            .iter()
            .zip(&tables)
            .flat_map(|(section, parts)| parts.iter().map(move |part| (section, part)))
            .collect();
        let produce = |stream: &mut Stream, index: usize, out: &mut Vec<u8>| {
            stream.switch_to(parts[index].0);
            stream.debug_contents(parts[index].1, &sections);
            self.flush(stream, out);
        };
        let weight = parts.iter().map(|(_, part)| part.bytes.len()).sum();
        parallel::write_in_order(parts.len(), weight, || Stream::new(module, true), produce, out)
    }

    fn ending(&self, stream: &mut Stream, out: &mut Vec<u8>) -> Result<(), Diagnostic> {
        let module = stream.module();
        let by_name = |set: &HashSet<Sym>| {
            let mut syms: Vec<_> = set.iter().copied().collect();
            syms.sort_by_cached_key(|sym| sym.name(module));
            syms
        };
        for &id in module.aliases.iter().chain(&module.ifuncs).filter(|&&id| is_emitted(module, id)) {
            let target = alias_target(module, id)?;
            stream.declare(id);
            stream.about("\t.set\t", Sym::Global(id), ", ");
            target.plus.into_iter().for_each(|sym| stream.about("", sym, if target.addend == 0 { "" } else { "+" }));
            if target.addend != 0 || target.plus.is_none() {
                push_number(&mut stream.bytes, target.addend);
            }
            stream.text("\n");
        }
        for (section, function) in self.placement.structor_entries() {
            stream.switch_to(&section);
            stream.align(8);
            data::write_constant(stream, function)?;
        }
        let personalities = by_name(&self.loose().personalities);
        for routine in personalities {
            stream.switch_to(&Section::standard(".data.rel.ro"));
            stream.align(8);
            stream.about("", personality_word(module, routine), ":\n");
            stream.reference(RelocKind::Absolute(8), routine, 0, None);
        }
        self.flush(stream, out);
        let mut loose = self.loose();
        // Inline assembly may be all that mentions one.
        let is_weak = |&id: &GlobalId| module[id].linkage == Linkage::ExternWeak;
        loose.referenced.extend(module.in_numbering_order().filter(is_weak).map(Sym::Global));
        for sym in by_name(&loose.referenced) {
            if sym.needs_stand_in(module) {
                stream.text("\t.weakref\t");
                sym.push_reference(module, &mut stream.bytes);
                stream.about(", ", sym, "\n");
            }
            match sym {
                Sym::Global(id) if !is_emitted(module, id) => stream.declare(id),
                // Nothing can jump there, so any address but null will do.
                Sym::Block(function, _) if !loose.defined_blocks.contains(&sym) => {
                    stream.about("\t.set\t", sym, ", ");
                    stream.about("", Sym::Global(function), "\n");
                }
                _ => {}
            }
        }
        stream.switch_to(&Section::standard(".note.GNU-stack"));
        out.append(&mut stream.bytes);
        Ok(())
    }
}

/// Compiles a module and writes it to `out` as assembly. The outer error is about the module, and leaves `out`
/// incomplete; the inner one is about writing.
pub fn write_assembly(
    context: &Context,
    bodies: &dyn BodySource,
    out: &mut (dyn Write + Send),
) -> Result<std::io::Result<()>, Diagnostic> {
    let module = context.module;
    check_spellings(module)?;
    let writer = Writer { placement: Placement::new(context)?, bodies, loose: Mutex::default() };
    let globals = emitted_objects(module);
    let batches: Vec<_> = globals.chunks(BATCH).collect();

    let mut text = b"\t.file\t".to_vec();
    push_string(&mut text, &module.source_filename);
    text.extend_from_slice(b"\n\t.text\n");
    text.extend_from_slice(&module.inline_asm);
    if !module.inline_asm.is_empty() {
        text.extend_from_slice(b"\t.att_syntax\n");
    }
    let new_compiler = || {
        let mut stream = Stream::new(module, true);
        stream.is_intel = context.options.intel_syntax;
        Compiler::with_stream(context, stream)
    };
    let produce = |compiler: &mut _, index: usize, out: &mut Vec<u8>| {
        if writer.loose().error.as_ref().is_some_and(|&(first, _)| first < index) {
            return;
        }
        if let Err(error) = batches[index].iter().try_for_each(|&id| writer.global(compiler, id, out)) {
            let first = &mut writer.loose().error;
            *first = first.take().filter(|&(first, _)| first < index).or(Some((index, error)));
        }
    };
    let written = out
        .write_all(&text)
        .and_then(|()| parallel::write_in_order(batches.len(), bodies.weight(module), new_compiler, produce, out));
    if let Some((_, error)) = writer.loose().error.take() {
        return Err(error);
    }
    text.clear();
    writer.ending(&mut Stream::new(module, true), &mut text)?;
    let written = written.and_then(|()| out.write_all(&text));
    Ok(written.and_then(|()| if context.has_debug_info { writer.debug_info(out) } else { Ok(()) }))
}
