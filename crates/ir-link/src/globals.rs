//! Fills the outlines of the result's globals with the contents of those that won.

use crate::symbols::Fate;
use crate::translate::Translator;
use ir_core::{
    Body, Const, Constant, Diagnostic, Function, Global, GlobalId, GlobalKind, Linkage, Module, Translate, Variable,
};

/// The contents of each global of a source that has a home in the result.
pub fn bring(
    translator: &mut Translator,
    fates: &[Option<Fate>],
    bodies: Vec<(GlobalId, Body)>,
) -> Vec<(GlobalId, Global)> {
    let (from, mut bodies) = (translator.from, bodies.into_iter().peekable());
    let contents = |id: GlobalId| {
        let body = bodies.next_if(|&(owner, _)| owner == id).map(|(_, body)| body);
        let (old, home) = (&from[id], fates[id.index()]?.home?);
        let kind = match &old.kind {
            GlobalKind::Variable(variable) => GlobalKind::Variable(Variable {
                initializer: variable.initializer.map(|value| match old.linkage {
                    Linkage::Appending => entries(translator, fates, id, value),
                    _ => translator.constant(value),
                }),
                attrs: translator.attr_set(variable.attrs),
                ..*variable
            }),
            GlobalKind::Function(function) => {
                let [prefix, prologue, personality] = [function.prefix, function.prologue, function.personality]
                    .map(|constant| Some(translator.constant(constant?)));
                let body = body.map(|mut body| {
                    body.translate(translator);
                    Box::new(body)
                });
                let (attrs, gc) = (translator.attrs(function.attrs), translator.symbol(function.gc));
                GlobalKind::Function(Function { body, attrs, gc, prefix, prologue, personality, ..*function })
            }
            GlobalKind::Alias(target) => GlobalKind::Alias(translator.alias_target(*target)),
            GlobalKind::IFunc(resolver) => GlobalKind::IFunc(translator.alias_target(*resolver)),
        };
        let attachments = old.attachments.iter().map(|&attachment| translator.attachment(attachment)).collect();
        Some((home, Global { attachments, ..Global::new(ir_core::Symbol::EMPTY, translator.ty(old.value_type), kind) }))
    };
    from.in_numbering_order().filter_map(contents).collect()
}

/// The value of an appending variable, without the constructors and destructors of comdats that were not chosen.
fn entries(translator: &mut Translator, fates: &[Option<Fate>], id: GlobalId, value: Const) -> Const {
    let from = translator.from;
    let is_keyed = matches!(from.name(id), b"llvm.global_ctors" | b"llvm.global_dtors");
    let Some((elements, element)) =
        from.const_elements(value).zip(from.types.element(from[id].value_type, 0)).filter(|_| is_keyed)
    else {
        return translator.constant(value);
    };
    let is_wanted = |&entry: &Const| {
        let key = from
            .const_element(entry, 2)
            .and_then(|key| fates[from.base_object(key)?.index()].zip(from.base_object(key)));
        key.is_none_or(|(fate, key)| !fate.is_displaced && (fate.home.is_some() || from[key].is_declaration()))
    };
    let kept: Vec<Const> = elements.into_iter().filter(is_wanted).map(|entry| translator.constant(entry)).collect();
    let (element, into) = (translator.ty(element), translator.into);
    into.const_aggregate(into.types.array(element, kept.len() as u64), &kept)
}

/// Puts the contents that `source` brought into the outline `id`.
pub fn install(module: &mut Module, id: GlobalId, mut contents: Global, source: &str) -> Result<(), Diagnostic> {
    if let Some((own, outline)) = contents.as_variable_mut().zip(module[id].as_variable()) {
        own.is_constant = outline.is_constant;
        if let Some(added) = own.initializer.filter(|_| module[id].linkage == Linkage::Appending) {
            let joined = outline
                .initializer
                .map_or(Some(added), |earlier| concatenate(module, earlier, added))
                .ok_or_else(|| {
                    Diagnostic::new(format!(
                        "{} has another type of element in {source} than in the modules before it",
                        module.global_text(id)
                    ))
                })?;
            (own.initializer, module[id].value_type) = (Some(joined), module.const_type(joined));
        }
    }
    (module[id].kind, module[id].attachments) = (contents.kind, contents.attachments);
    Ok(())
}

fn concatenate(module: &Module, first: Const, second: Const) -> Option<Const> {
    let [element, other] = [first, second].map(|array| module.types.element(module.const_type(array), 0));
    let elements = [module.const_elements(first)?, module.const_elements(second)?].concat();
    Some(
        module.const_aggregate(
            module.types.array(element.filter(|_| element == other)?, elements.len() as u64),
            &elements,
        ),
    )
}

pub fn make_declaration(module: &Module, global: &mut Global) {
    global.linkage = Linkage::External;
    if matches!(global.kind, GlobalKind::Alias(_) | GlobalKind::IFunc(_)) {
        let is_function = module.types.as_function(global.value_type).is_some();
        global.kind = if is_function {
            GlobalKind::Function(Function::default())
        } else {
            GlobalKind::Variable(Variable::default())
        };
    }
}

pub fn make_local(global: &mut Global, linkage: Linkage) {
    (global.linkage, global.visibility, global.dll_storage, global.comdat) =
        (linkage, Default::default(), Default::default(), None);
}

/// A text that two variables share if they hold the same, whichever modules they are in.
pub fn fingerprint(module: &Module, id: GlobalId) -> String {
    fn describe(module: &Module, constant: Const) -> String {
        let parts: Vec<String> = module.const_operands(constant).iter().map(|&part| describe(module, part)).collect();
        match module.constant(constant) {
            Constant::Int { bits, .. } => bits.to_string(),
            Constant::Float { bits, .. } => bits.to_string(),
            Constant::WideInt { digits, .. } => format!("{digits:?}"),
            Constant::Data { bytes, .. } => format!("{bytes:?}"),
            Constant::Global(id) => module.global_text(id),
            _ => format!("({})", parts.join(",")),
        }
    }
    module[id].constants().map(|constant| describe(module, constant)).collect()
}
