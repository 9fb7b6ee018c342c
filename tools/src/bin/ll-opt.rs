//! `ll-opt`: the optimiser.

use ir_core::Diagnostic;
use ir_load::{Input, Options, Report};
use ir_opt::{Change, Level, PASSES, Pipeline};
use ll_tools::{IrOutput, LlvmVersion, Output, Threads};
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

/// Optimises LLVM IR, as opt does.
///
/// Passes run in the order in which they are given. One may also be given as a flag, as in `-mem2reg`.
#[derive(clap::Parser)]
#[command(
    name = "ll-opt",
    after_help = "Examples:\n  ll-opt -O2 in.ll -o out.bc                    the standard pipeline\n  \
                  ll-opt -S -passes=sroa,instcombine in.ll      two passes, to standard output\n  \
                  ll-opt -O2 -print-after-all -disable-output in.ll   what each pass does"
)]
struct Arguments {
    /// Text or bitcode; `-` is standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    #[command(flatten)]
    output: IrOutput,
    /// Run the standard pipeline of a level
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["0", "1", "2", "3", "s", "z"])]
    _level: Option<String>,
    /// Passes to run, such as `sroa,gvn`, `function(licm)` or `default<O2>`
    #[arg(short, long, value_name = "PIPELINE", action = clap::ArgAction::Append)]
    passes: Vec<String>,
    /// List the passes
    #[arg(long)]
    print_passes: bool,
    /// Print each function to standard error whenever a pass changes it
    #[arg(long, alias = "print-changed")]
    print_after_all: bool,
    /// Check the IR after each pass
    #[arg(long)]
    verify_each: bool,
    /// Write nothing
    #[arg(long)]
    disable_output: bool,
    /// A triple to put in place of the module's
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// Accepted for opt's sake, as are -mcpu, -mattr and -stack-alignment; no pass depends on the processor
    #[arg(long = "relocation-model", aliases = ["mcpu", "mattr", "stack-alignment"], value_name = "MODEL", allow_hyphen_values = true)]
    _target: Option<String>,
    #[command(flatten)]
    version: LlvmVersion,
    #[command(flatten)]
    threads: Threads,
}

/// Spells a level or a pass that is given as a flag as `--passes`, which keeps them all in order.
fn as_pipeline(argument: OsString) -> OsString {
    match argument.to_str().and_then(|text| text.strip_prefix("--").or(text.strip_prefix('-'))) {
        Some(name) if Pipeline::knows(name) => format!("--passes={name}").into(),
        Some(name) if name.strip_prefix('O').and_then(Level::from_name).is_some() => {
            format!("--passes=default<{name}>").into()
        }
        _ => argument,
    }
}

fn failure(problem: Diagnostic) -> Report {
    Report::error("ll-opt", problem.help().map_or(problem.to_string(), |help| format!("{problem}; {help}")))
}

fn observe(arguments: &Arguments, Change { pass, module, function }: Change<'_>) -> Result<(), Diagnostic> {
    let subject = function.map_or("the module".into(), |id| module.global_text(id));
    if arguments.print_after_all {
        let mut text = format!("; *** After {pass} on {subject} ***\n").into_bytes();
        match function {
            Some(id) => text.extend(ir_text::global_text(module, id).trim_start().bytes()),
            None => _ = ir_text::print(module, arguments.input.as_os_str().as_encoded_bytes(), &mut text),
        }
        // Nobody may be reading any more, which is no reason to stop.
        let _ = std::io::stderr().write_all(&[&text[..], b"\n"].concat());
    }
    let checked = match function.and_then(|id| Some((id, module[id].body()?))) {
        _ if !arguments.verify_each => Ok(()),
        Some((id, body)) => {
            ir_verify::Verifier::default().check_body(module, id, body).map_err(ir_verify::Fault::into_diagnostic)
        }
        None => ir_verify::verify(module),
    };
    checked.map_err(|problem| Diagnostic::new(format!("`{pass}` left {subject} invalid: {problem}")))
}

fn run(arguments: &Arguments) -> Result<(), Report> {
    arguments.threads.apply();
    if arguments.print_passes {
        let lines: String =
            PASSES.iter().map(|pass| format!("{}\n    {}\n", pass.names.join(", "), pass.summary)).collect();
        return Output("-".as_ref()).write(|out| out.write_all(lines.as_bytes()));
    }
    let pipeline = Pipeline::parse(&arguments.passes.join(",")).map_err(failure)?;
    if !arguments.disable_output {
        arguments.output.check("ll-opt")?;
    }
    let input = std::mem::ManuallyDrop::new(Input::open(&arguments.input)?);
    let mut module = std::mem::ManuallyDrop::new(input.load(&Options::default())?);
    arguments.mtriple.iter().for_each(|triple| module.triple = triple.clone().into_bytes());
    ll_tools::stage("optimising");
    if arguments.print_after_all || arguments.verify_each {
        pipeline.run_observed(&mut module, &mut |change| observe(arguments, change)).map_err(failure)?;
    } else {
        pipeline.run(&mut module);
    }
    arguments.version.apply(&mut module).map_err(|problem| input.report(&module, &problem))?;
    if arguments.disable_output { Ok(()) } else { arguments.output.write(&module, input.name()) }
}

fn main() {
    ll_tools::finish(run(&ll_tools::parse_rewritten(as_pipeline)))
}
