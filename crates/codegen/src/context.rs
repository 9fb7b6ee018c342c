//! The options of a compilation, and what follows from them for a module's globals.

use ir_core::{AttrSet, Diagnostic, Global, GlobalKind, Linkage, Module, TlsModel};

use crate::Features;

/// The data layout of x86-64 Linux.
pub const DATA_LAYOUT: &str = ir_core::DataLayout::X86_64_LINUX;

/// The layout to read a module with: ours, unless its own has another byte order or pointer size, for which
/// [`Context::new`] will refuse it.
pub fn choose_layout(_triple: &str, layout: &str) -> Option<String> {
    let is_compatible = |own: ir_core::DataLayout| !own.big_endian && own.pointer_bits(0) == 64;
    ir_core::DataLayout::parse(layout).map_or(true, is_compatible).then(|| DATA_LAYOUT.to_owned())
}

/// What the code will become part of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Destination {
    /// Anything, shared libraries included, unless the module says that it is for an executable.
    #[default]
    PositionIndependent,
    /// An executable.
    Executable,
    /// This process. The module's definitions are near each other, and everything else may be far away.
    Process,
}

/// How to compile.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to use the optimising tier, except for `optnone` functions.
    pub optimises: bool,
    /// Whether every function has a frame pointer. With the fast tier it does anyway.
    pub keeps_frame_pointer: bool,
    /// The features of the processor, for functions that name no processor of their own.
    pub processor: Features,
    /// Changes to them such as `+avx2,-bmi`, which a function's own changes follow.
    pub feature_changes: String,
    /// What the code will become part of.
    pub destination: Destination,
    /// Whether each function gets a section of its own.
    pub function_sections: bool,
    /// Whether each variable does.
    pub data_sections: bool,
    /// Whether `fastcc` is `tailcc`, so that each `tail` call between such functions replaces its caller's frame.
    pub guarantees_tail_calls: bool,
    /// Whether reaching `unreachable` must stop the program. Otherwise it may take no code at all.
    pub traps_unreachable: bool,
    /// Whether assembly has its instructions in Intel syntax rather than AT&T's.
    pub intel_syntax: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            optimises: false,
            keeps_frame_pointer: false,
            processor: Features::BASELINE,
            feature_changes: String::new(),
            destination: Destination::default(),
            function_sections: false,
            data_sections: false,
            guarantees_tail_calls: false,
            traps_unreachable: true,
            intel_syntax: false,
        }
    }
}

/// A module that is being compiled.
#[derive(Clone)]
pub struct Context<'a> {
    /// The module.
    pub module: &'a Module,
    /// The options, with the destination narrowed by the module's flags.
    pub options: Options,
    pub(crate) has_debug_info: bool,
}

impl<'a> Context<'a> {
    /// Checks that `module` can be compiled for x86-64, whatever its triple says.
    pub fn new(module: &'a Module, mut options: Options) -> Result<Self, Diagnostic> {
        let layout = module.data_layout();
        if layout.big_endian || layout.pointer_bits(0) != 64 {
            let what = if layout.big_endian {
                "is big-endian".to_owned()
            } else {
                format!("has {}-bit pointers", layout.pointer_bits(0))
            };
            return Err(Diagnostic::new(format!("the module's data layout {what}, which x86-64 does not support")));
        }
        if options.destination == Destination::PositionIndependent
            && module.int_flag("PIE Level").is_some_and(|level| level != 0)
        {
            options.destination = Destination::Executable;
        }
        let has_debug_info = options.destination != Destination::Process && crate::dwarf::is_wanted(module);
        Ok(Self { module, options, has_debug_info })
    }

    /// The features of a function with these attributes.
    pub(crate) fn features_with(&self, attrs: AttrSet) -> Features {
        let text = |key| self.module.string_attr(attrs, key).and_then(|text| str::from_utf8(text).ok());
        let processor = text("target-cpu").and_then(Features::of_processor).unwrap_or(self.options.processor);
        let mut features = processor
            .with_changes(&self.options.feature_changes)
            .with_changes(text("target-features").unwrap_or_default());
        if text("use-soft-float") == Some("true") {
            features |= Features::SOFT_FLOAT;
        }
        features
    }

    /// Whether code can reach `global` by its distance, rather than through the global offset table.
    #[inline]
    pub(crate) fn is_near(&self, global: &Global) -> bool {
        if matches!(global.kind, GlobalKind::IFunc(_)) || global.linkage == Linkage::ExternWeak {
            return false;
        }
        match self.options.destination {
            Destination::PositionIndependent => global.is_implicitly_dso_local(),
            Destination::Executable => global.is_dso_local(),
            Destination::Process => !global.is_declaration() && global.linkage != Linkage::AvailableExternally,
        }
    }

    /// How to reach the thread-local `global`; none if a JIT looks it up.
    pub(crate) fn tls_model(&self, global: &Global) -> Option<TlsModel> {
        let possible = match self.options.destination {
            Destination::Process => return None,
            Destination::PositionIndependent => TlsModel::GeneralDynamic,
            Destination::Executable if global.is_dso_local() && !global.is_declaration() => TlsModel::LocalExec,
            Destination::Executable => TlsModel::InitialExec,
        };
        Some(possible.max(global.tls))
    }
}
