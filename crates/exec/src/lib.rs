//! Runs IR in this process, on x86-64 Linux.
//!
//! Guest memory is host memory, and guest functions are ordinary functions to the code around them: C can call
//! them, unwind through them and `longjmp` over them. Each function is compiled, or translated for the
//! interpreter, when it is first called.
//!
//! ```
//! use exec::{Engine, Options, Source};
//!
//! let text = b"define i64 @triple(i64 %n) { %r = mul i64 %n, 3 ret i64 %r }";
//! let module = ir_load::Input::from_bytes("triple.ll", text.to_vec()).load(&Default::default())?;
//! let engine = Engine::new(&[Source::in_memory(&module)], &Options::default())?;
//! let address = engine.address_of("triple").expect("the module defines it");
//! // SAFETY: that is the function's signature, and the engine outlives the call.
//! let triple: extern "C" fn(i64) -> i64 = unsafe { std::mem::transmute(address) };
//! assert_eq!(triple(14), 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod assembly;
mod backtrace;
mod crash;
mod debuggers;
mod functions;
mod host;
mod interpreter;
mod lazy;
mod lifecycle;
mod linker;
mod memory;
mod objects;
mod platform;
mod runtime;
mod thread_locals;
mod tiering;
mod units;

pub use platform::{check_platform, choose_layout};

use ir_core::{BodySource, Diagnostic, Module};
use linker::{Linker, Shared};
use std::ffi::c_char;
use std::path::PathBuf;

/// Turns places in a module into text for the user.
pub trait Origin: Sync {
    /// A whole error message.
    fn error(&self, module: &Module, problem: &Diagnostic) -> String;

    /// `file:line:col` for a byte offset in the module's text.
    fn place(&self, offset: u32) -> Option<String>;
}

/// For a module that came from no file.
struct Anonymous;

impl Origin for Anonymous {
    fn error(&self, module: &Module, problem: &Diagnostic) -> String {
        let within = problem.place().global.map(|global| format!(" in {}", module.global_text(global)));
        format!("error{}: {problem}", within.unwrap_or_default())
    }

    fn place(&self, _: u32) -> Option<String> {
        None
    }
}

/// A verified module to run.
#[derive(Clone, Copy)]
pub struct Source<'m> {
    /// The module.
    pub module: &'m Module,
    /// Its function bodies.
    pub bodies: &'m dyn BodySource,
    /// Where it came from.
    pub origin: &'m dyn Origin,
}

impl<'m> Source<'m> {
    /// A module that holds its own bodies.
    pub fn in_memory(module: &'m Module) -> Self {
        Self { module, bodies: &ir_core::InMemory, origin: &Anonymous }
    }

    fn error(&self, problem: &Diagnostic) -> Error {
        Error(self.origin.error(self.module, problem))
    }
}

/// How to run.
#[derive(Clone, Debug)]
pub struct Options {
    /// Interpret functions instead of compiling them.
    pub interpret: bool,
    /// Compile hot functions again, with the optimising tier, on another thread.
    pub optimise: bool,
    /// The features of the processor, for functions that name none of their own.
    pub processor: codegen::Features,
    /// Changes to them, such as `+avx2,-bmi`.
    pub feature_changes: String,
    /// Shared libraries to take symbols from, before the standard ones.
    pub libraries: Vec<PathBuf>,
    /// ELF objects to link in.
    pub objects: Vec<PathBuf>,
    /// Archives whose members are linked in if they are needed.
    pub archives: Vec<PathBuf>,
    /// Name compiled functions for `perf`, in `/tmp/perf-PID.map`.
    pub perf_map: bool,
}

impl Default for Options {
    fn default() -> Self {
        let (interpret, feature_changes, libraries, objects, archives, perf_map) = Default::default();
        Self {
            interpret,
            optimise: true,
            processor: codegen::Features::BASELINE,
            feature_changes,
            libraries,
            objects,
            archives,
            perf_map,
        }
    }
}

/// Why a program cannot be run: a finished message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    /// An error about a file, or about the run as a whole.
    fn about(subject: impl std::fmt::Display, message: impl std::fmt::Display) -> Self {
        Self(format!("{subject}: error: {message}"))
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Modules that are linked into this process. Dropping it runs their destructors and unmaps their code.
///
/// A function that turns out, at its first call, to use something unsupported or a missing symbol has no way to
/// report that to its caller: the message is printed and the process exits with status 1. [`Self::prepare_all`]
/// finds such faults beforehand.
pub struct Engine<'m> {
    /// Boxed, because generated code holds its address.
    shared: Box<Shared<'m>>,
}

impl<'m> Engine<'m> {
    /// Lays out and links `sources`. None of their code runs yet, except the resolvers of ifuncs.
    pub fn new(sources: &[Source<'m>], options: &Options) -> Result<Self, Error> {
        let shared = Shared::new(Linker::new(sources, options)?);
        let resolvers = shared.lock().link(&shared, options)?;
        resolvers.into_iter().for_each(lifecycle::Resolver::run);
        Ok(Self { shared })
    }

    /// The address of a function or variable that one of the modules defines, whatever its linkage.
    pub fn address_of(&self, name: &str) -> Option<*const ()> {
        self.shared.lock().defined_address(name.as_bytes()).map(|address| address as *const ())
    }

    /// Compiles or translates every function now.
    pub fn prepare_all(&self) -> Result<(), Error> {
        self.shared.lock().prepare_all()
    }

    /// Runs the constructors in order of priority, and arranges for the destructors to run at `exit`.
    ///
    /// # Safety
    /// The modules' code can do anything. `argv` and `envp` are as `main` receives them.
    pub unsafe fn construct(
        &self,
        argc: i32,
        argv: *const *const c_char,
        envp: *const *const c_char,
    ) -> Result<(), Error> {
        let lifecycle = self.shared.lock().lifecycle()?;
        // SAFETY: passed on to the caller.
        unsafe { lifecycle.start(argc, argv, envp) };
        Ok(())
    }

    /// From now on, a fatal signal prints a backtrace of the modules' functions before it ends the process.
    /// This is for a process that exists to run them.
    pub fn report_crashes(&self) {
        crash::install(&self.shared);
    }
}

impl Drop for Engine<'_> {
    fn drop(&mut self) {
        let handle = self.shared.lock().dso_handle;
        lifecycle::finalize(handle);
        tiering::stop(&self.shared);
        crash::uninstall(&self.shared);
    }
}
