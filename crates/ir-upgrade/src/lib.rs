//! Turns old forms of IR into today's, for text and bitcode alike.
//!
//! Readers undo old *spellings* and record layouts themselves, and pass attributes through
//! [`upgrade_attributes`]. Everything that changes the IR is done by an [`Upgrader`]: first on the module, then on
//! each body as it is loaded, on any thread. Where LLVM 22 has the same upgrade, the result is the same as its.

mod attributes;
mod data_layout;
mod debug_info;
mod evaluate;
mod expressions;
mod functions;
mod intrinsics;
mod metadata;
mod module;

pub use attributes::upgrade_attributes;
pub use data_layout::upgrade_data_layout;
pub use debug_info::{DEBUG_INFO_VERSION, strip_body, strip_module};
pub use evaluate::{evaluate, fold_aggregate_expression};
pub use intrinsics::declare_old_intrinsic;

use ir_core::{Body, Diagnostic, GlobalId, Module};

/// Which form a module was read from. A few upgrades differ between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `.ll`
    Text,
    /// `.bc`
    Bitcode,
}

/// The upgrade of one module.
pub struct Upgrader {
    intrinsics: intrinsics::Plans,
    unsafe_atomics: functions::UnsafeAtomics,
}

impl Upgrader {
    /// Upgrades everything but the function bodies.
    pub fn new(module: &mut Module, format: Format) -> Result<Self, Diagnostic> {
        expressions::upgrade_globals(module)?;
        let had_arc_marker = module::upgrade(module, format);
        let unsafe_atomics = if format == Format::Bitcode { functions::upgrade(module) } else { Default::default() };
        Ok(Self { intrinsics: intrinsics::Plans::new(module, format, had_arc_marker), unsafe_atomics })
    }

    /// Upgrades the body of `function`.
    pub fn upgrade_body(&self, module: &Module, function: GlobalId, body: &mut Body) -> Result<(), Diagnostic> {
        expressions::upgrade_body(module, body).map_err(|error| error.in_global(function))?;
        self.intrinsics.upgrade_body(module, function, body).map_err(|error| error.in_global(function))?;
        metadata::upgrade_attachments(module, body);
        self.unsafe_atomics.upgrade_body(module, function, body);
        Ok(())
    }

    /// Once every body is upgraded, lists the declarations that they needed.
    pub fn finish(&self, module: &mut Module) {
        self.intrinsics.finish(module);
    }
}
