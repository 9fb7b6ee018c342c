//! Rewrites a module so that an older LLVM reads it.
//!
//! ```
//! let text = b"define i64 @widen(i32 %x) { %y = zext nneg i32 %x to i64 ret i64 %y }";
//! let mut module = ir_load::Input::from_bytes("example.ll", text.to_vec()).load(&Default::default())?;
//! ir_downgrade::downgrade(&mut module, 15)?;
//! assert_eq!(module.llvm_version, 15);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What has an older form is translated, a pure hint is dropped, and the rest is refused. Spellings and record
//! layouts are left to the printer and the bitcode writer, which go by [`Module::llvm_version`].

mod attributes;
mod bodies;
mod constants;
mod debug_info;
mod globals;
mod intrinsics;
mod layout;

use ir_core::{BodySource, Const, Diagnostic, GlobalId, HashMap, InMemory, LLVM_VERSION, Module, Table, parallel};
use std::sync::OnceLock;

/// The oldest LLVM that can be written for: the first whose pointers are opaque by default.
pub const OLDEST_VERSION: u8 = 15;

type Result<T> = std::result::Result<T, Diagnostic>;

/// The downgrade of one module, shared by all threads.
struct Downgrader<'m> {
    module: &'m Module,
    version: u8,
    layouts: &'m layout::Layouts,
    /// The declarations of intrinsics that the older LLVM lacks in this form. They have left the module.
    replaced: &'m HashMap<GlobalId, intrinsics::Plan>,
    constants: Table<OnceLock<Result<Const>>>,
    attribute_lists: Table<OnceLock<Result<ir_core::AttrList>>>,
}

impl Downgrader<'_> {
    /// Refuses `what`, which came with LLVM `since`, if the target is older.
    fn require(&self, since: u8, what: impl std::fmt::Display) -> Result<()> {
        if self.version >= since {
            return Ok(());
        }
        Err(Diagnostic::new(format!("{what} cannot be written for LLVM {}", self.version))
            .with_help(format!("it needs LLVM {since} or later")))
    }
}

/// Makes a valid `module`, whose bodies are loaded, one that LLVM `version` reads. Afterwards it is fit only to be
/// printed or written, and after an error only to be quoted.
pub fn downgrade(module: &mut Module, version: u8) -> Result<()> {
    if !(OLDEST_VERSION..=LLVM_VERSION).contains(&version) {
        return Err(Diagnostic::new(format!("only LLVM {OLDEST_VERSION} to {LLVM_VERSION} can be written for")));
    } else if version == LLVM_VERSION {
        return Ok(());
    }
    // A summary only repeats what the rest of a module says, and its format changes with each release.
    if module.summary.take().is_some() && module.in_numbering_order().next().is_none() {
        return Err(Diagnostic::new(format!("a summary of other modules cannot be written for LLVM {version}")));
    }
    let (weight, layouts) = (InMemory.weight(module), layout::Layouts::change(module, version)?);
    let replaced = intrinsics::withdraw(module, version);
    let functions = module.definitions();
    let bodies: Vec<_> = functions.iter().filter_map(|&id| Some((id, module.take_body(id)?))).collect();

    let (constants, attribute_lists) = Default::default();
    let downgrader = Downgrader { module, version, layouts: &layouts, replaced: &replaced, constants, attribute_lists };
    let globals: Result<Vec<_>> =
        module.in_numbering_order().map(|id| Ok((id, downgrader.global(id).map_err(|e| e.in_global(id))?))).collect();
    let bodies = parallel::map_owned(bodies, weight, |_, (id, mut body)| {
        let outcome = downgrader.body(&mut body).map_err(|problem| problem.in_global(id));
        (id, body, outcome)
    });
    let rest = downgrader.types().and_then(|()| downgrader.nodes());

    let mut outcome = Ok(());
    for (id, body, own_outcome) in bodies {
        module.set_body(id, body);
        outcome = outcome.and(own_outcome);
    }
    let globals = globals?;
    outcome.and(rest)?;
    for (id, mut global) in globals {
        global.as_function_mut().into_iter().for_each(|function| function.body = module.take_body(id).map(Box::new));
        module[id] = global;
    }
    module.adopt_late_declarations();
    module.llvm_version = version;
    Ok(())
}
