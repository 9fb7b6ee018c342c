//! Merges modules into one, as `llvm-link` does.
//!
//! ```
//! use ir_link::{Source, link};
//!
//! let source = |name: &str, text: &str| {
//!     let module = ir_load::Input::from_bytes(name, text.into()).load(&Default::default())?;
//!     Ok::<_, ir_load::Report>(Source::new(name, module))
//! };
//! let mut sources = [
//!     source("main.ll", "declare i32 @f() define i32 @main() { %r = call i32 @f() ret i32 %r }")?,
//!     source("f.ll", "define i32 @f() { ret i32 7 }")?,
//! ];
//! let linked = link(&mut sources)?;
//! assert_eq!(linked.module.definitions().len(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! All modules are resolved at once, on one thread: first types, then comdats and symbols. Each module's constants,
//! metadata and bodies are then moved over in parallel, and last what nothing uses is dropped.

mod archive;
mod flags;
mod globals;
mod symbols;
mod translate;
mod types;

pub use archive::{Member, archive_members};

use ir_core::{Diagnostic, Global, GlobalId, Md, Module, NamedMetadata, Translate, module_flags, parallel};
use symbols::Resolution;
use translate::Translator;

/// One module to link.
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// A valid module with its bodies loaded.
    pub module: Module,
    /// Take only the definitions that something else needs, and none that another module has.
    pub only_needed: bool,
    /// Give the definitions that are taken from it internal linkage.
    pub internalize: bool,
    /// Let its definitions replace those of earlier modules.
    pub overrides: bool,
}

impl Source {
    /// A module to be linked whole.
    pub fn new(name: impl Into<String>, module: Module) -> Self {
        Self { name: name.into(), module, only_needed: false, internalize: false, overrides: false }
    }
}

/// The result of linking.
pub struct Linked {
    /// The merged module.
    pub module: Module,
    /// Differences between the modules that did not stop the link.
    pub warnings: Vec<Diagnostic>,
}

/// What one source brings, in the handles of the result.
struct Contribution<'s> {
    globals: Vec<(GlobalId, Global)>,
    named_metadata: Vec<(&'s [u8], Vec<Md>)>,
}

/// Links `sources`, which lose their bodies to the result. The result does not depend on the number of threads.
pub fn link(sources: &mut [Source]) -> Result<Linked, Diagnostic> {
    let (mut module, mut warnings) = (Module::default(), Vec::new());
    merge_targets(&mut module, sources, &mut warnings);
    let types = types::merge(&module, sources);
    let resolution = Resolution::new(&mut module, sources, &types)?;
    let weight = sources.iter().map(|source| ir_core::BodySource::weight(&ir_core::InMemory, &source.module)).sum();
    // Bodies are changed in place, so they are taken out of the modules that are read meanwhile.
    let take_bodies = |source: &mut Source| {
        source
            .module
            .definitions()
            .into_iter()
            .filter_map(|id| Some((id, source.module.take_body(id)?)))
            .collect::<Vec<_>>()
    };
    let bodies = sources.iter_mut().map(take_bodies).collect();
    let contributions = parallel::map_owned(bodies, weight, |index, bodies| {
        let (from, fates) = (&sources[index].module, &resolution.fates[index]);
        let mut translator = Translator::new(from, &module, &types[index], fates);
        let named = |named: &NamedMetadata| {
            (&from.symbols[named.name], named.nodes.iter().map(|&md| translator.metadata(md)).collect())
        };
        let named_metadata = from.named_metadata.iter().map(named).collect();
        Contribution { named_metadata, globals: globals::bring(&mut translator, fates, bodies) }
    });
    let mut flags = flags::Flags::default();
    for (source, contribution) in sources.iter().zip(contributions) {
        for (id, global) in contribution.globals {
            globals::install(&mut module, id, global, &source.name)?;
        }
        let mut own_flags = Vec::new();
        for (name, nodes) in contribution.named_metadata {
            // The list of flags keeps its place, but is filled last.
            let list = module.named_nodes_mut(name);
            if name == module_flags::NAME.as_bytes() { own_flags = nodes } else { list.extend(nodes) }
        }
        flags.merge(&module, &source.name, &own_flags, &mut warnings)?;
    }
    let flags = flags.finish(&module)?;
    if !flags.is_empty() {
        *module.named_nodes_mut(module_flags::NAME) = flags;
    }
    resolution.finish(&mut module);
    Ok(Linked { module, warnings })
}

/// Takes the first triple and data layout that are given, and all module-level assembly.
fn merge_targets(module: &mut Module, sources: &[Source], warnings: &mut Vec<Diagnostic>) {
    let mut first_with = |what: &str, text: fn(&Module) -> &[u8]| {
        let mut stated = sources.iter().filter(|source| !text(&source.module).is_empty());
        let first = stated.next()?;
        for other in stated.filter(|other| text(&other.module) != text(&first.module)) {
            let [ours, theirs] = [first, other].map(|source| String::from_utf8_lossy(text(&source.module)));
            warnings.push(Diagnostic::new(format!(
                "{} has the {what} `{theirs}`, but `{ours}` from {} is used",
                other.name, first.name
            )));
        }
        Some(&first.module)
    };
    module.triple = first_with("triple", |module| &module.triple).map(|first| first.triple.clone()).unwrap_or_default();
    if let Some(first) = first_with("data layout", |module| module.data_layout().text().as_bytes()) {
        module.set_data_layout(first.data_layout().clone());
    }
    for source in sources {
        module.inline_asm.extend(&source.module.inline_asm);
        // The kinds that a module makes up print in the order in which they were first seen.
        for kind in source.module.attachment_kinds.in_order() {
            module
                .attachment_kinds
                .intern(source.module.attachment_kinds.name(kind), module.attachment_kinds.count() as u32);
        }
    }
}
