//! Variables, aliases, ifuncs and function headers, in two steps. The head is all that uses of the global depend
//! on; the tail is what may itself refer to other globals and to metadata.

use super::attributes::lookup;
use super::cursor::{Name, error_at};
use super::{Item, Names, Parser, Result, Stage, parse_each};
use ir_core::{
    Attachment, AttrKind, AttrPlaces, AttrSet, CodeModel, ComdatId, Const, DllStorage, Function, Global, GlobalId,
    GlobalKind, Linkage, Module, Sanitizers, Symbol, TlsModel, Type, UnnamedAddr, Variable, Visibility,
};
use smallvec::SmallVec;

/// Where the parts of a global are that are read after its head.
#[derive(Default)]
pub struct GlobalText {
    /// A declaration's attachments.
    attachments: Option<u32>,
    pub tail: u32,
    pub end: u32,
    /// The `{` that the outline took to open the body.
    guessed_body: Option<u32>,
    /// Each parameter's name; 0 if it has none.
    pub parameter_names: SmallVec<[u32; 4]>,
    /// A variable that has an initializer, or a function that has a body.
    is_definition: bool,
    is_function: bool,
}

impl GlobalText {
    pub fn body_length(&self) -> usize {
        if self.is_function { (self.end - self.tail) as usize } else { 0 }
    }
}

pub fn read_heads<'a>(module: &mut Module, names: &mut Names<'a>, items: &[Item]) -> Result<()> {
    let heads = parse_each((module, names, Stage::Heads), items, items.len() * 128, |p, item| {
        p.seek(item.start);
        let mut global = Global::new(Symbol::EMPTY, Type::VOID, GlobalKind::Alias(Const::NULL));
        let mut text = GlobalText { end: item.end, guessed_body: item.body, ..GlobalText::default() };
        let name = if p.peek() == b'@' {
            p.data_head(&mut global, &mut text)
        } else {
            p.function_head(&mut global, &mut text)
        }?;
        (global.name, global.position) = (p.module.symbols.intern(name.text()), Some(item.start));
        Ok((name, global, text))
    })?;
    names.globals.reserve(heads.len());
    names.global_texts.reserve(heads.len());
    module.reserve_globals(heads.len());
    let mut next_number = 0u64;
    for (name, global, text) in heads {
        let at = global.position.unwrap_or(0);
        let name = if name == Name::Text(b"".into()) { Name::Number(next_number as u32) } else { name };
        names.declares_debug_intrinsic |= name.text().starts_with(b"llvm.dbg.");
        if let Name::Number(number) = name {
            if u64::from(number) < next_number {
                return Err(error_at(at, format!("numbers must increase, so this must be `@{next_number}` or higher")));
            }
            next_number = u64::from(number) + 1;
        }
        if let Err(twice) = names.globals.try_insert(name, module.add_global(global)) {
            return Err(error_at(at, format!("`{}` is defined or declared twice", twice.entry.key().shown('@'))));
        }
        names.global_texts.push(text);
    }
    Ok(())
}

pub fn read_tails(module: &mut Module, names: &Names<'_>) -> Result<()> {
    let texts = &names.global_texts;
    // Most functions have no tail.
    let has_tail = |&id: &GlobalId| {
        let text = &texts[id.index()];
        let is_bare = text.attachments.is_none()
            && Some(text.tail) == if text.is_definition { text.guessed_body } else { Some(text.end) };
        !text.is_function || names.may_be_ancient || !is_bare
    };
    let ids: Vec<_> = (0..texts.len()).map(GlobalId::new).filter(has_tail).collect();
    let weight = ids
        .iter()
        .map(|id| &texts[id.index()])
        .map(|text| if text.is_function { 32 } else { (text.end - text.tail) as usize })
        .sum();
    let finished = parse_each((module, names, Stage::Complete), &ids, weight, |p, &id| {
        let (mut global, text) = (p.module[id].clone(), &texts[id.index()]);
        p.seek(text.tail);
        if text.is_function { p.finish_function(id, &mut global, text) } else { p.data_tail(&mut global, text) }?;
        Ok(global)
    })?;
    ids.into_iter().zip(finished).for_each(|(id, global)| module[id] = global);
    Ok(())
}

impl<'a> Parser<'a, '_> {
    /// Linkage, preemption, visibility and DLL storage. Returns the linkage if it was written.
    fn linkage_options(&mut self, global: &mut Global) -> Result<Option<Linkage>> {
        let at = self.offset();
        let old = [("linker_private", Linkage::Private), ("linker_private_weak", Linkage::Private)];
        let linkage = self.keyword(|word| Linkage::from_keyword(word).or_else(|| lookup(&old, word)));
        global.linkage = linkage.unwrap_or_default();
        global.dso_local = self.eat_word("dso_local");
        let _ = global.dso_local || self.eat_word("dso_preemptable");
        global.visibility = self.keyword(Visibility::from_keyword).unwrap_or_default();
        global.dll_storage = self.keyword(DllStorage::from_keyword).unwrap_or_default();
        if global.linkage.is_local() && (global.visibility, global.dll_storage) != Default::default() {
            return Err(error_at(
                at,
                format!("a symbol that is `{}` cannot have a visibility or a DLL storage class", global.linkage),
            ));
        } else if global.dso_local && global.dll_storage == DllStorage::Import {
            return Err(error_at(at, "a `dllimport` symbol cannot be `dso_local`"));
        }
        Ok(linkage)
    }

    /// The head of a variable, alias or ifunc.
    fn data_head(&mut self, global: &mut Global, text: &mut GlobalText) -> Result<Name<'a>> {
        let name = self.name()?;
        self.expect(b'=')?;
        text.is_definition = !self.linkage_options(global)?.is_some_and(Linkage::suits_declaration);
        if self.eat_word("thread_local") {
            let model = |word: &[u8]| TlsModel::from_keyword(word).filter(|&model| model != TlsModel::GeneralDynamic);
            let model = |p: &mut Self| p.expect_keyword("`localdynamic`, `initialexec` or `localexec`", model);
            global.tls = if self.peek() == b'(' { self.parenthesized(model)? } else { TlsModel::GeneralDynamic };
        }
        global.unnamed_addr = self.keyword(UnnamedAddr::from_keyword).unwrap_or_default();
        if let Some(is_alias) = self.keyword(|word| lookup(&[("alias", true), ("ifunc", false)], word)) {
            self.alias_head(is_alias, global, text)?;
            return Ok(name);
        }
        global.ty = self.module.types.pointer(self.address_space()?.unwrap_or(0));
        let externally_initialized = self.eat_word("externally_initialized");
        let is_constant = self
            .expect_keyword("`global` or `constant`", |word| lookup(&[("global", false), ("constant", true)], word))?;
        let (at, ty) = (self.offset(), self.ty()?);
        if !self.module.types.is_valid_array_element(ty) {
            return Err(error_at(at, format!("a variable cannot have the type {}", self.shown(ty))));
        }
        global.kind = GlobalKind::Variable(Variable { is_constant, externally_initialized, ..Variable::default() });
        (global.value_type, text.tail) = (ty, self.offset());
        Ok(name)
    }

    fn alias_head(&mut self, is_alias: bool, global: &mut Global, text: &mut GlobalText) -> Result<()> {
        // Until LLVM 3.5 the linkage came here, and until 3.8 there was no type before the target.
        global.linkage = self.keyword(Linkage::from_keyword).unwrap_or(global.linkage);
        text.tail = self.offset();
        let mut value_type = if self.at_untyped_target() { None } else { Some(self.ty()?) };
        if value_type.is_some() && self.eat(b',') {
            text.tail = self.offset();
        } else {
            value_type = self.pointee;
        }
        let after_type = self.cursor;
        self.seek(text.tail);
        global.ty = self.module.const_type(self.alias_target()?);
        if self.module.types.address_space(global.ty).is_none() {
            return Err(error_at(text.tail, "the target of an alias or ifunc must be a pointer"));
        }
        global.value_type = value_type.ok_or_else(|| after_type.expected("a type and `,`"))?;
        global.kind = if is_alias { GlobalKind::Alias(Const::NULL) } else { GlobalKind::IFunc(Const::NULL) };
        Ok(())
    }

    fn at_untyped_target(&self) -> bool {
        ["bitcast", "getelementptr", "addrspacecast", "inttoptr"].iter().any(|word| self.at_word(word))
    }

    fn alias_target(&mut self) -> Result<Const> {
        if self.at_untyped_target() { self.expression() } else { self.typed_constant() }
    }

    fn data_tail(&mut self, global: &mut Global, text: &GlobalText) -> Result<()> {
        match &mut global.kind {
            GlobalKind::Variable(variable) if text.is_definition => {
                variable.initializer = Some(self.constant(global.value_type)?)
            }
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => *target = self.alias_target()?,
            _ => {}
        }
        while self.eat(b',') {
            match &mut global.kind {
                _ if self.eat_word("partition") => global.partition = self.symbol()?,
                GlobalKind::Variable(_) | GlobalKind::IFunc(_) if self.peek() == b'!' => {
                    global.attachments.push(self.attachment()?)
                }
                GlobalKind::Variable(_) if self.eat_word("section") => global.section = self.symbol()?,
                GlobalKind::Variable(_) if self.eat_word("align") => global.align = Some(self.alignment()?),
                GlobalKind::Variable(_) if self.at_word("comdat") => {
                    global.comdat = self.comdat(&self.module.symbols[global.name])?
                }
                GlobalKind::Variable(variable) if self.eat_word("code_model") => {
                    let unknown = self.expected("\"tiny\", \"small\", \"kernel\", \"medium\" or \"large\"");
                    variable.code_model = Some(CodeModel::from_keyword(&self.string()?).ok_or(unknown)?);
                }
                GlobalKind::Variable(variable) => {
                    variable.sanitizers |=
                        self.expect_keyword("a property, such as `align`", |word| lookup(&Sanitizers::KEYWORDS, word))?;
                }
                _ => return Err(self.expected("`partition`")),
            }
        }
        if let GlobalKind::Variable(variable) = &mut global.kind {
            variable.attrs = self.function_attributes()?;
        }
        self.expect_end(text.end)
    }

    /// `comdat` or `comdat($name)`, if that is next.
    fn comdat(&mut self, own_name: &[u8]) -> Result<Option<ComdatId>> {
        let at = self.offset();
        if !self.eat_word("comdat") {
            return Ok(None);
        }
        let name = match self.peek() {
            b'(' => self.parenthesized(|p| p.expect_name(b'$'))?,
            // As until LLVM 3.6. In a list of definitions, the name would be followed by `=`.
            b'$' if self.names.may_be_ancient && {
                let mut ahead = self.cursor;
                ahead.name().is_ok() && ahead.peek() != b'='
            } =>
            {
                self.name()?
            }
            _ if own_name.is_empty() => return Err(error_at(at, "a global without a name must name its comdat")),
            _ => Name::Text(own_name.into()),
        };
        let found = self.names.comdats.get(&name).copied();
        found.map(Some).ok_or_else(|| error_at(at, format!("the comdat `{}` is not defined", name.shown('$'))))
    }

    fn function_head(&mut self, global: &mut Global, text: &mut GlobalText) -> Result<Name<'a>> {
        let (module, is_definition) = (self.module, self.eat_word("define"));
        (text.is_function, text.is_definition) = (true, is_definition);
        if !is_definition {
            self.expect_word("declare")?;
            text.attachments = (self.peek() == b'!').then(|| self.offset());
            self.attachments()?;
        }
        let at = self.offset();
        self.linkage_options(global)?;
        let suits = match global.linkage {
            Linkage::External => true,
            Linkage::Appending | Linkage::Common => false,
            other => is_definition != other.suits_declaration(),
        };
        if !suits {
            let what = if is_definition { "definition" } else { "declaration" };
            return Err(error_at(at, format!("a function {what} cannot be `{}`", global.linkage)));
        }
        let convention = self.calling_convention()?;
        let result_attrs = self.value_attributes(AttrPlaces::RESULT)?;
        let (result_at, result) = (self.offset(), self.type_or_void()?);
        self.check_result_type(result_at, result)?;
        let name = self.expect_name(b'@')?;
        let param_attrs;
        (global.value_type, param_attrs) = self.parameters(result, text)?;

        global.unnamed_addr = self.keyword(UnnamedAddr::from_keyword).unwrap_or_default();
        global.ty = module.types.pointer(self.address_space()?.unwrap_or(module.data_layout().program_address_space));
        let mut attrs = self.function_attributes()?;
        if module.attrs.has(attrs, AttrKind::Align) {
            global.align = module.attrs.align(attrs);
            attrs = module.filter_attrs(attrs, |attribute| attribute.kind() != AttrKind::Align);
        }
        if self.eat_word("section") {
            global.section = self.symbol()?;
        }
        if self.eat_word("partition") {
            global.partition = self.symbol()?;
        }
        global.comdat = self.comdat(name.text())?;
        if self.eat_word("align") {
            global.align = Some(self.alignment()?);
        }
        let gc = if self.eat_word("gc") { self.symbol()? } else { Symbol::EMPTY };
        let attrs = module.attrs.list(attrs, result_attrs, &param_attrs);
        global.kind = GlobalKind::Function(Function { is_definition, convention, attrs, gc, ..Function::default() });
        text.tail = self.offset();
        Ok(name)
    }

    /// The parameter list. Returns the function's type and the parameters' attributes.
    fn parameters(&mut self, result: Type, text: &mut GlobalText) -> Result<(Type, SmallVec<[AttrSet; 8]>)> {
        let (mut types, mut attrs, mut variadic) = (SmallVec::<[Type; 8]>::new(), SmallVec::new(), false);
        self.expect(b'(')?;
        self.list(b')', |p| {
            variadic = p.eat_variadic()?;
            if !variadic {
                types.push(p.parameter_type()?);
                attrs.push(p.value_attributes(AttrPlaces::PARAM)?);
                let at = p.offset();
                text.parameter_names.push(if p.peek() == b'%' { p.name().map(|_| at)? } else { 0 });
            }
            Ok(())
        })?;
        if !text.is_definition && text.parameter_names.iter().any(|&at| at != 0) {
            // Only to check their names.
            self.begin_body(&types, &text.parameter_names)?;
        }
        Ok((self.module.types.function(result, &types, variadic), attrs))
    }

    pub(super) fn attachments(&mut self) -> Result<Vec<Attachment>> {
        let mut attachments = Vec::new();
        while self.peek() == b'!' {
            attachments.push(self.attachment()?);
        }
        Ok(attachments)
    }

    /// `prefix`, `prologue` and `personality`.
    pub(super) fn function_constants(&mut self) -> Result<[Option<Const>; 3]> {
        let mut optional = |word| if self.eat_word(word) { self.typed_constant().map(Some) } else { Ok(None) };
        Ok([optional("prefix")?, optional("prologue")?, optional("personality")?])
    }

    fn finish_function(&mut self, id: GlobalId, global: &mut Global, text: &GlobalText) -> Result<()> {
        let GlobalKind::Function(function) = &mut global.kind else { return Ok(()) };
        [function.prefix, function.prologue, function.personality] = self.function_constants()?;
        if !text.is_definition {
            self.expect_end(text.end)?;
            if let Some(at) = text.attachments {
                self.seek(at);
                global.attachments = self.attachments()?;
            }
            return Ok(());
        }
        self.attachments()?;
        if self.peek() != b'{' || text.guessed_body.is_some_and(|guess| guess != self.offset()) {
            return Err(self.expected("`{`"));
        }
        let code = &self.names.text[text.tail as usize..text.end as usize];
        if self.names.may_be_ancient
            && function.personality.is_none()
            && memchr::memmem::find(code, b"personality").is_some()
        {
            // Until LLVM 3.7 each landing pad named the personality.
            let mut trial = Parser::new(self.module, self.names, Stage::Labels);
            trial.function_body(id)?;
            function.personality = trial.scratch.locals.old_personality;
        }
        Ok(())
    }
}
