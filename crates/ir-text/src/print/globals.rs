//! The top of the file, and the lines that define or declare globals.

use super::Printer;
use super::attributes::Style;
use ir_core::{
    AttrKind, CallingConv, Function, Global, GlobalId, GlobalKind, Inst, Linkage, Sanitizers, Symbol, TlsModel,
    Variable, Visibility, spelling,
};

impl Printer<'_> {
    pub(super) fn head(&mut self, identifier: &[u8]) {
        let (module, numbering) = (self.module, &self.shared.numbering);
        if !identifier.is_empty() && !identifier.contains(&b'\n') && !identifier.contains(&b'\r') {
            self.out.text([b"; ModuleID = '", identifier, b"'\n"].concat());
        }
        let settings = [
            ("source_filename = ", &module.source_filename[..]),
            ("target datalayout = ", module.data_layout().text().as_bytes()),
            ("target triple = ", &module.triple[..]),
        ];
        for (key, value) in settings.into_iter().filter(|(_, value)| !value.is_empty()) {
            self.out.text(key);
            self.out.quoted(value);
            self.out.byte(b'\n');
        }
        self.out.text_if(!module.inline_asm.is_empty(), "\n");
        for line in module.inline_asm.split_inclusive(|&byte| byte == b'\n') {
            self.out.text("module asm ");
            self.out.quoted(line.strip_suffix(b"\n").unwrap_or(line));
            self.out.byte(b'\n');
        }
        self.out.text_if(!numbering.structs(module).is_empty(), "\n");
        for &ty in numbering.structs(module) {
            self.ty(ty);
            self.out.text(" = type ");
            self.out
                .with_vec(|out| spelling::push_struct_body(out, module, ty, &|ty| numbering.type_number(module, ty)));
            self.out.byte(b'\n');
        }
        for comdat in numbering.comdats.iter().map(|id| module.comdats[id.0 as usize]) {
            self.out.text("\n$");
            self.out.name(&module.symbols[comdat.name]);
            self.out.text(" = comdat ");
            self.out.text(comdat.selection.keyword());
            self.out.byte(b'\n');
        }
    }

    pub(super) fn groups_and_named_metadata(&mut self) {
        let (module, groups) = (self.module, &self.shared.numbering.groups);
        self.out.text_if(!groups.is_empty(), "\n");
        for (number, &set) in groups.iter().enumerate() {
            self.out.display(format_args!("attributes #{number} = {{"));
            self.attributes(set, Style::Group);
            self.out.text(" }\n");
        }
        self.out.text_if(!module.named_metadata.is_empty(), "\n");
        for named in &module.named_metadata {
            self.out.metadata_name(&module.symbols[named.name]);
            self.out.text(" = !{");
            self.commas(&named.nodes, |p, &node| p.metadata(node));
            self.out.text("}\n");
        }
    }

    pub(super) fn global(&mut self, id: GlobalId) {
        let global = &self.module[id];
        if let GlobalKind::Function(function) = &global.kind {
            return self.function(id, global, function);
        }
        self.global_name(id);
        self.out.text(" =");
        self.out.text_if(global.linkage == Linkage::External && global.is_declaration(), " external");
        self.linkage_options(global);
        self.out.byte(b' ');
        match global.tls {
            TlsModel::NotThreadLocal => {}
            TlsModel::GeneralDynamic => self.out.text("thread_local "),
            model => self.out.display(format_args!("thread_local({model}) ")),
        }
        self.word(global.unnamed_addr.keyword());
        match global.kind {
            GlobalKind::Variable(ref variable) => self.variable(global, variable),
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => {
                self.out.text(if matches!(global.kind, GlobalKind::Alias(_)) { "alias " } else { "ifunc " });
                self.ty(global.value_type);
                self.out.text(", ");
                if matches!(self.module.constant(target), ir_core::Constant::Expr(_)) {
                    self.constant(target)
                } else {
                    self.typed_constant(target)
                }
                self.property(", partition ", global.partition);
                self.attachments(", ", &global.attachments);
            }
            GlobalKind::Function(_) => {}
        }
        self.out.byte(b'\n');
    }

    /// Each option that is not the default, after a space.
    fn linkage_options(&mut self, global: &Global) {
        let options = [
            (global.linkage != Linkage::External, global.linkage.keyword()),
            (global.dso_local && !global.is_implicitly_dso_local(), "dso_local"),
            (global.visibility != Visibility::Default, global.visibility.keyword()),
            (global.dll_storage != ir_core::DllStorage::Default, global.dll_storage.keyword()),
        ];
        for (_, word) in options.into_iter().filter(|&(is_set, _)| is_set) {
            self.out.byte(b' ');
            self.out.text(word);
        }
    }

    /// `key "value"`, unless the value is empty.
    fn property(&mut self, key: &str, value: Symbol) {
        if !value.is_empty() {
            self.out.text(key);
            self.out.quoted(&self.module.symbols[value]);
        }
    }

    fn comdat_and_alignment(&mut self, separator: &str, global: &Global) {
        if let Some(name) = global.comdat.map(|id| self.module.comdats[id.0 as usize].name) {
            self.out.text(separator);
            self.out.text("comdat");
            if name != global.name {
                self.out.text("($");
                self.out.name(&self.module.symbols[name]);
                self.out.byte(b')');
            }
        }
        if let Some(align) = global.align {
            self.out.text(separator);
            self.out.text("align ");
            self.out.number(align.bytes());
        }
    }

    fn variable(&mut self, global: &Global, variable: &Variable) {
        if let Some(space @ 1..) = self.module.types.address_space(global.ty) {
            self.out.display(format_args!("addrspace({space}) "));
        }
        self.out.text_if(variable.externally_initialized, "externally_initialized ");
        self.out.text(if variable.is_constant { "constant " } else { "global " });
        self.ty(global.value_type);
        if let Some(initializer) = variable.initializer {
            self.out.byte(b' ');
            self.constant(initializer);
        }
        self.property(", section ", global.section);
        self.property(", partition ", global.partition);
        if let Some(model) = variable.code_model {
            self.out.display(format_args!(", code_model \"{model}\""));
        }
        for (word, _) in Sanitizers::KEYWORDS.iter().filter(|(_, flag)| variable.sanitizers.contains(*flag)) {
            self.out.display(format_args!(", {word}"));
        }
        self.comdat_and_alignment(", ", global);
        self.attachments(", ", &global.attachments);
        self.group_reference(variable.attrs);
    }

    /// A space and the convention, unless it is C's.
    #[inline]
    pub(super) fn convention(&mut self, convention: CallingConv) {
        match convention {
            CallingConv::C => {}
            CallingConv::FAST => self.out.text(" fastcc"),
            // LLVM prints these two with an extra space.
            CallingConv::AVR_INTR | CallingConv::AVR_SIGNAL => self.out.display(format_args!(" {convention} ")),
            _ => self.out.display(format_args!(" {convention}")),
        }
    }

    /// The address space of a function or callee, unless it is the default that a reader would assume.
    #[inline]
    pub(super) fn code_address_space(&mut self, pointer: ir_core::Type) {
        let space = self.module.types.address_space(pointer).unwrap_or(0);
        if space != 0 || self.module.data_layout().program_address_space != 0 {
            self.out.display(format_args!(" addrspace({space})"));
        }
    }

    fn function(&mut self, id: GlobalId, global: &Global, function: &Function) {
        let (module, signature) = (self.module, self.module.types.signature(global.value_type));
        let (attrs, body) = (module.attrs.function(function.attrs), module[id].body());
        self.out.byte(b'\n');
        if module.attrs.iter(attrs).first().is_some_and(|first| first.kind() != AttrKind::String) {
            self.out.text("; Function Attrs:");
            self.cached(self.shared.attr_comments.get(attrs.index() as u32), |p| p.attributes(attrs, Style::Comment));
            self.out.byte(b'\n');
        }
        let is_unknown = module.name(id).starts_with(b"llvm.") && ir_core::Intrinsic::lookup(module.name(id)).is_none();
        self.out.text_if(is_unknown, "; Unknown intrinsic\n");
        self.out.text(if function.is_definition { "define" } else { "declare" });
        self.attachments(" ", &global.attachments);
        self.linkage_options(global);
        self.convention(function.convention);
        self.attr_set(module.attrs.result(function.attrs));
        self.out.byte(b' ');
        self.ty(signature.result);
        self.out.byte(b' ');
        self.global_name(id);
        self.out.byte(b'(');
        body.into_iter().for_each(|body| self.enter(body));
        self.commas(signature.params.iter().enumerate(), |p, (index, &ty)| {
            p.ty(ty);
            p.attr_set(module.attrs.param(function.attrs, index));
            if body.is_some() {
                p.out.byte(b' ');
                p.value(Inst::new(index).into());
            }
        });
        self.out.text_if(signature.variadic, if signature.params.is_empty() { "..." } else { ", ..." });
        self.out.byte(b')');
        self.out.text_if(!global.unnamed_addr.keyword().is_empty(), " ");
        self.out.text(global.unnamed_addr.keyword());
        self.code_address_space(global.ty);
        self.group_reference(attrs);
        self.property(" section ", global.section);
        self.property(" partition ", global.partition);
        self.comdat_and_alignment(" ", global);
        self.property(" gc ", function.gc);
        for (word, constant) in
            [(" prefix ", function.prefix), (" prologue ", function.prologue), (" personality ", function.personality)]
        {
            if let Some(constant) = constant {
                self.out.text(word);
                self.typed_constant(constant);
            }
        }
        if let Some(body) = body {
            self.attachments(" ", &body.function_attachments);
            self.blocks(signature.variadic);
        }
        self.out.byte(b'\n');
    }
}
