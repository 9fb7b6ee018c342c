//! The rules of well-formed IR: what LLVM's verifier refuses, and the typing rules that LLVM's readers enforce.
//!
//! A [`Verifier`] checks the module's top level, then each body, on any thread and in any order, and last the
//! rules that span functions. It assumes only what the readers promise: that handles are in range and that every
//! block has its terminator. Shared things, such as metadata nodes, are checked by whichever thread meets them first.

/// Fails with an invalid module unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(crate::out_of_line(|| crate::invalid(format_args!($($message)+))));
        }
    };
}

/// Fails with broken debug info unless the condition holds.
macro_rules! ensure_debug {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(crate::out_of_line(|| crate::broken_debug_info(format_args!($($message)+))));
        }
    };
}

mod attachments;
mod attributes;
mod body;
mod bundles;
mod calls;
mod constants;
mod convergence;
mod debug_nodes;
mod debug_uses;
mod exceptions;
mod functions;
mod globals;
mod instructions;
mod intrinsics;
mod module_flags;
mod nodes;
mod statepoints;
mod suspicions;
mod target_intrinsics;
mod tbaa;
mod vector_intrinsics;

pub use suspicions::find_suspicious;

use ir_core::{Body, Diagnostic, GlobalId, Intrinsic, Md, Module, Table, Type, parallel};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// A broken rule.
#[derive(Clone, Debug)]
pub enum Fault {
    /// The module must not be used.
    Invalid(Diagnostic),
    /// The module may be used once its debug info is stripped.
    DebugInfo(Diagnostic),
}

impl Fault {
    /// What is wrong, whichever kind of fault it is.
    pub fn into_diagnostic(self) -> Diagnostic {
        let (Self::Invalid(problem) | Self::DebugInfo(problem)) = self;
        problem
    }

    fn locate(self, add_place: impl FnOnce(Diagnostic) -> Diagnostic) -> Self {
        match self {
            Self::Invalid(problem) => Self::Invalid(add_place(problem)),
            Self::DebugInfo(problem) => Self::DebugInfo(add_place(problem)),
        }
    }
}

type Check<T = ()> = Result<T, Fault>;

#[cold]
fn invalid(message: impl std::fmt::Display) -> Fault {
    Fault::Invalid(Diagnostic::new(message.to_string()))
}

#[cold]
fn broken_debug_info(message: impl std::fmt::Display) -> Fault {
    Fault::DebugInfo(Diagnostic::new(message.to_string()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What the name of a function makes it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Ordinary,
    /// Its name starts with `llvm.`. It is none if LLVM has no such intrinsic.
    Intrinsic(Option<Intrinsic>),
}

/// What the rules that span functions need to know of a body.
struct CheckedBody {
    block_count: usize,
    has_debug_info: bool,
}

/// Verifies one module.
#[derive(Default)]
pub struct Verifier {
    /// Which of [`nodes::Mark`]'s checks each node has passed.
    node_marks: Table<AtomicU8>,
    /// The `DISubprogram` that each local scope or location belongs to, as the bits of an [`Md`].
    subprograms: Table<AtomicU32>,
    /// One more than the index of the function that each `DISubprogram` or `DIAssignID` is used by.
    users: Table<AtomicU32>,
    checked_constants: Table<AtomicBool>,
    checked_function_sets: Table<AtomicBool>,
    /// By attribute set: the type and place in which it last passed.
    checked_value_sets: Table<AtomicU32>,
    roles: Table<OnceLock<Role>>,
    /// The compile units met so far.
    units: Mutex<Vec<Md>>,
    frame_escapes: Mutex<intrinsics::FrameEscapes>,
    /// The highest block that a `blockaddress` names in each function.
    taken_blocks: Mutex<ir_core::HashMap<GlobalId, usize>>,
    /// The caller, instruction and callee of each call that lacks a location.
    unlocated_calls: Mutex<Vec<(GlobalId, ir_core::Inst, GlobalId)>>,
    /// By function.
    bodies: Table<OnceLock<CheckedBody>>,
    /// By [`parallel::thread_number`]. Boxes keep the threads off each other's cache lines.
    scratch: Table<OnceLock<Box<Mutex<body::Scratch>>>>,
}

/// What every rule needs.
#[derive(Clone, Copy)]
struct Context<'a> {
    module: &'a Module,
    verifier: &'a Verifier,
}

impl Context<'_> {
    /// A type in backticks, for a message.
    fn shown(self, ty: Type) -> String {
        format!("`{}`", self.module.type_text(ty))
    }

    #[inline]
    fn role(self, id: GlobalId) -> Role {
        *self.verifier.roles.get(id.index() as u32).get_or_init(|| match self.module.name(id) {
            name if name.starts_with(b"llvm.") && self.module[id].as_function().is_some() => {
                Role::Intrinsic(Intrinsic::lookup(name))
            }
            _ => Role::Ordinary,
        })
    }

    /// Whether it is an old intrinsic of AMDGPU. LLVM replaces calls of those before it checks their arguments.
    fn is_retired(self, id: GlobalId) -> bool {
        self.role(id) == Role::Intrinsic(None) && self.module.name(id).starts_with(b"llvm.amdgcn.")
    }

    /// An integer constant that is wrapped as metadata.
    fn int_of(self, md: Md) -> Option<u64> {
        self.module.const_as_u64(md.as_const()?)
    }
}

/// Checks the whole of a module whose bodies are loaded, such as one that was built or edited.
pub fn verify(module: &Module) -> Result<(), Diagnostic> {
    let (verifier, functions) = (Verifier::default(), module.definitions());
    let check =
        |(): &mut (), &id: &GlobalId| module[id].body().map_or(Ok(()), |body| verifier.check_body(module, id, body));
    let weight = ir_core::BodySource::weight(&ir_core::InMemory, module);
    let bodies = || parallel::map(&functions, weight, || (), check).into_iter().collect::<Check>();
    verifier
        .check_module(module)
        .and_then(|()| bodies())
        .and_then(|()| verifier.finish(module))
        .map_err(Fault::into_diagnostic)
}

impl Verifier {
    /// Checks everything but the function bodies.
    pub fn check_module(&self, module: &Module) -> Result<(), Fault> {
        let context = Context { module, verifier: self };
        let globals: Vec<GlobalId> = module.in_numbering_order().collect();
        let check = |(): &mut (), &id: &GlobalId| {
            context.global(id).map_err(|fault| fault.locate(|problem| problem.in_global(id)))
        };
        parallel::map(&globals, globals.len() * 128, || (), check).into_iter().collect::<Check>()?;
        context.named_metadata()
    }

    /// Checks the body of `function`.
    pub fn check_body(&self, module: &Module, function: GlobalId, body: &Body) -> Result<(), Fault> {
        let mut scratch = lock(self.scratch.get(parallel::thread_number() as u32).get_or_init(Box::default));
        let result = body::check(Context { module, verifier: self }, function, body, &mut scratch);
        result.map_err(|fault| fault.locate(|problem| problem.in_global(function)))
    }

    /// Checks the rules that span functions, once every body has been checked.
    pub fn finish(&self, module: &Module) -> Result<(), Fault> {
        let context = Context { module, verifier: self };
        context.taken_blocks()?;
        context.frame_escapes()?;
        context.unlocated_calls()?;
        context.units_are_listed()
    }
}

/// Keeps the making of a message out of the check, which is then small enough to inline.
#[cold]
#[inline(never)]
fn out_of_line(make: impl FnOnce() -> Fault) -> Fault {
    make()
}
