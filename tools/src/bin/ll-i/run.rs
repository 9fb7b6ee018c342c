//! From the command line to the program's exit.

use exec::{Engine, Source};
use ir_core::{Diagnostic, Module, Type, TypeKind};
use ir_load::{Bodies, Input, Report, Severity};
use ll_tools::{Processor, Threads};
use std::ffi::{CString, OsString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum JitKind {
    /// Compile each function at its first call
    #[value(alias = "orc-lazy")]
    Orc,
    /// Compile every function before the program starts
    Mcjit,
}

/// Runs LLVM IR, as lli does. The exit status is the program's.
#[derive(clap::Parser)]
#[command(
    name = "ll-i",
    after_help = "Examples:\n  ll-i hello.ll\n  ll-i -force-interpreter program.bc first-argument\n  \
                  ll-i -load=libz.so -extra-module=helpers.ll main.ll"
)]
struct Arguments {
    /// Text or bitcode; `-` is standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// The program's own arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
    /// Interpret the program instead of compiling it
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", hide_possible_values = true, hide_default_value = true, action = clap::ArgAction::Set, value_name = "BOOL")]
    force_interpreter: bool,
    /// Stop at undefined behaviour, and say what it is
    #[arg(long, conflicts_with = "extra_module")]
    check: bool,
    /// Print each instruction that runs, in one function or in all, to standard error
    #[arg(long, value_name = "FUNCTION", num_args = 0..=1, require_equals = true, default_missing_value = "", conflicts_with = "extra_module")]
    trace: Option<String>,
    /// A shared library to take symbols from
    #[arg(long, visible_alias = "dlopen", value_name = "LIBRARY")]
    load: Vec<PathBuf>,
    /// More IR to link in
    #[arg(long, value_name = "FILE")]
    extra_module: Vec<PathBuf>,
    /// An ELF object to link in
    #[arg(long, value_name = "FILE")]
    extra_object: Vec<PathBuf>,
    /// An archive whose members are linked in as they are needed
    #[arg(long, value_name = "FILE")]
    extra_archive: Vec<PathBuf>,
    /// The function to start at
    #[arg(long, value_name = "NAME", default_value = "main")]
    entry_function: String,
    /// What the program sees as its own name [default: the input]
    #[arg(long, value_name = "NAME")]
    fake_argv0: Option<OsString>,
    /// Optimisation level: above 0, hot code is compiled again to run faster
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,
    /// When functions are compiled
    #[arg(long, value_enum, default_value = "orc")]
    jit_kind: JitKind,
    #[command(flatten)]
    processor: Processor,
    /// Name compiled functions for `perf`, in /tmp/perf-PID.map [default: when run by `perf`]
    #[arg(long)]
    perf_map: bool,
    #[command(flatten)]
    threads: Threads,
}

/// Places errors and backtraces in an input.
struct Origin<'a, 'i>(&'a Input, Option<&'a Bodies<'i>>);

impl exec::Origin for Origin<'_, '_> {
    fn error(&self, module: &Module, problem: &Diagnostic) -> String {
        self.1
            .map_or_else(|| self.0.report(module, problem), |bodies| bodies.report(module, Severity::Error, problem))
            .to_string()
    }

    fn place(&self, offset: u32) -> Option<String> {
        Some(self.0.place(offset))
    }
}

/// Verifies each of `inputs` and adds it to `sources`, and then runs them all. It returns only if that fails.
fn load(arguments: &Arguments, inputs: &[Input], sources: &[Source]) -> Result<(), Report> {
    let Some((input, rest)) = inputs.split_first() else { return start(arguments, sources) };
    let options = ir_load::Options { choose_layout: Some(exec::choose_layout), ..ir_load::Options::default() };
    input.stream(&options, |module, bodies| {
        bodies.verify_all(module)?;
        if let Some(warning) = exec::check_platform(module, bodies)? {
            bodies.report(module, Severity::Warning, &warning).print();
        }
        let origin = Origin(input, Some(bodies));
        Ok(load(arguments, rest, &[sources, &[Source { module, bodies, origin: &origin }]].concat()))
    })?
}

/// Runs the input rewritten to check or trace itself.
fn watch(arguments: &Arguments) -> Result<(), Report> {
    let input: &Input = Box::leak(Box::new(Input::open(&arguments.input)?));
    let options = ir_load::Options { choose_layout: Some(exec::choose_layout), ..ir_load::Options::default() };
    let trace = arguments.trace.as_deref().map(|name| name.strip_prefix('@').unwrap_or(name).into());
    let module = ir_check::instrument(
        input,
        &options,
        &ir_check::Watch { check: arguments.check, trace, entry: arguments.entry_function.clone() },
    )?;
    if cfg!(debug_assertions) {
        ir_verify::verify(&module).map_err(|problem| input.report(&module, &problem))?;
    }
    exec::check_platform(&module, &ir_core::InMemory).map_err(|problem| input.report(&module, &problem))?;
    start(arguments, &[Source { origin: &Origin(input, None), ..Source::in_memory(&module) }])
}

/// The type that the entry function returns.
fn entry_result(arguments: &Arguments, sources: &[Source]) -> Result<Type, Report> {
    let name = &arguments.entry_function;
    let definition = |source: &Source<'_>| {
        let id = source.module.find_global(name).filter(|&id| !source.module[id].is_declaration())?;
        let (types, ty) = (&source.module.types, source.module[id].value_type);
        Some(matches!(types.kind(ty), TypeKind::Function(_)).then(|| types.signature(ty).result))
    };
    let problem = match sources.iter().find_map(definition) {
        Some(Some(result)) => return Ok(result),
        Some(None) => format!("`@{name}` is not a function"),
        None if !arguments.extra_object.is_empty() => return Ok(Type::I32),
        None => format!("there is no `@{name}` to run\nhelp: define it, or name another function with -entry-function"),
    };
    Err(Report::error(arguments.input.display(), problem))
}

fn start(arguments: &Arguments, sources: &[Source]) -> Result<(), Report> {
    type Main = extern "C-unwind" fn(i32, *const *const c_char, *const *const c_char) -> i32;
    unsafe extern "C" {
        static environ: *const *const c_char;
    }
    let options = exec::Options {
        interpret: arguments.force_interpreter,
        optimise: arguments.level != 0,
        processor: arguments.processor.mcpu,
        feature_changes: arguments.processor.mattr.join(","),
        libraries: arguments.load.clone(),
        objects: arguments.extra_object.clone(),
        archives: arguments.extra_archive.clone(),
        perf_map: arguments.perf_map || std::env::var_os("PERF_BUILDID_DIR").is_some(),
    };
    let result = entry_result(arguments, sources)?;
    let engine = Engine::new(sources, &options).map_err(Report::finished)?;
    if arguments.jit_kind == JitKind::Mcjit {
        engine.prepare_all().map_err(Report::finished)?;
    }
    let missing =
        || Report::error(arguments.input.display(), format!("there is no `@{}` to run", arguments.entry_function));
    let main = engine.address_of(&arguments.entry_function).ok_or_else(missing)?;

    let name = arguments.fake_argv0.clone().unwrap_or_else(|| arguments.input.clone().into());
    let words = [name].into_iter().chain(arguments.arguments.iter().cloned());
    let argv: Vec<_> = words
        .map(|word| CString::new(word.into_vec()).unwrap_or_default().into_raw().cast_const())
        .chain([std::ptr::null()])
        .collect();
    let argc = argv.len() as i32 - 1;
    ir_core::parallel::end_threads();
    engine.report_crashes();
    // SAFETY: running the program is what the user asked for, and it gets what the C library would give it.
    let status = unsafe {
        if let Some(start) = engine.address_of(ir_check::START).filter(|_| arguments.check) {
            std::mem::transmute::<*const (), extern "C" fn()>(start)();
        }
        engine.construct(argc, argv.as_ptr(), environ).map_err(Report::finished)?;
        std::mem::transmute::<*const (), Main>(main)(argc, argv.as_ptr(), environ)
    };
    // The engine outlives the exit handlers and any threads, since this never returns.
    std::process::exit(match sources[0].module.types.int_bits(result) {
        Some(bits @ ..8) => status & ((1 << bits) - 1),
        Some(_) => status,
        None => 0,
    })
}

fn run(arguments: &Arguments) -> Result<(), Report> {
    arguments.threads.apply();
    if arguments.check || arguments.trace.is_some() {
        return watch(arguments);
    }
    let paths = [&arguments.input].into_iter().chain(&arguments.extra_module);
    load(arguments, &paths.map(|path| Input::open(path)).collect::<Result<Vec<_>, _>>()?, &[])
}

pub fn main() -> ! {
    ll_tools::finish(run(&ll_tools::parse_arguments()))
}
