//! `ll-link`: many modules into one.

use ir_core::parallel;
use ir_link::{Member, Source};
use ir_load::{Input, Options, Report};
use ll_tools::{IrOutput, LlvmVersion, Threads};
use std::path::{Path, PathBuf};

/// How much IR a byte of input is taken to stand for, in the units of [`parallel`].
const WEIGHT_PER_BYTE: usize = 4;

/// Merges modules of LLVM IR, as llvm-link does.
#[derive(clap::Parser)]
#[command(
    name = "ll-link",
    after_help = "Examples:\n  ll-link main.ll func.ll -o all.bc\n  ll-link -S --only-needed main.bc library.a"
)]
struct Arguments {
    /// Text, bitcode, or archives of either; `-` is standard input
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    output: IrOutput,
    /// From the inputs after the first, take only the definitions that are needed
    #[arg(long)]
    only_needed: bool,
    /// Give internal linkage to what comes from the inputs after the first
    #[arg(long)]
    internalize: bool,
    /// A further input, whose definitions replace those of the others
    #[arg(long = "override", value_name = "FILE", action = clap::ArgAction::Append)]
    overrides: Vec<PathBuf>,
    /// Print no warnings about differences between the modules
    #[arg(long)]
    suppress_warnings: bool,
    #[command(flatten)]
    version: LlvmVersion,
    #[command(flatten)]
    threads: Threads,
}

/// The file at `path`, or its members if it is an archive.
fn open(path: &Path) -> Result<Vec<Input>, Report> {
    let input = Input::open(path)?;
    let members = ir_link::archive_members(input.bytes()).map_err(|problem| Report::error(path.display(), problem))?;
    let open_member = |Member { name, bytes }| match bytes {
        Some(bytes) => Ok(Input::from_bytes([input.name(), b"(", name, b")"].concat(), bytes.to_vec())),
        None => Input::open(&path.with_file_name(&*String::from_utf8_lossy(name))),
    };
    match members {
        Some(members) => members.into_iter().map(open_member).collect(),
        None => Ok(vec![input]),
    }
}

fn run(arguments: &Arguments) -> Result<(), Report> {
    arguments.threads.apply();
    arguments.output.check("ll-link")?;
    let mut inputs = std::mem::ManuallyDrop::new(Vec::new());
    for (place, path) in arguments.inputs.iter().chain(&arguments.overrides).enumerate() {
        inputs.extend(open(path)?.into_iter().map(|input| (place, input)));
    }
    let load = |&(place, ref input): &(usize, Input)| {
        let source = Source::new(String::from_utf8_lossy(input.name()), input.load(&Options::default())?);
        let (only_needed, internalize) = (arguments.only_needed && place > 0, arguments.internalize && place > 0);
        Ok(Source { only_needed, internalize, overrides: place >= arguments.inputs.len(), ..source })
    };
    let weight_of = |(_, input): &(usize, Input)| input.bytes().len() * WEIGHT_PER_BYTE;
    let weight: usize = inputs.iter().map(weight_of).sum();
    parallel::prepare(weight);
    // Each input gets one thread, unless it is so much of the whole that it needs them all.
    let load_small =
        |(): &mut (), input: &_| (weight_of(input) < weight / (2 * parallel::threads())).then(|| load(input));
    let small = parallel::map(&inputs, weight, || (), load_small);
    let all = small.into_iter().zip(inputs.iter()).map(|(loaded, input)| loaded.unwrap_or_else(|| load(input)));
    let mut sources = std::mem::ManuallyDrop::new(all.collect::<Result<Vec<_>, Report>>()?);
    let mut linked =
        std::mem::ManuallyDrop::new(ir_link::link(&mut sources).map_err(|problem| Report::error("ll-link", problem))?);
    for warning in linked.warnings.iter().filter(|_| !arguments.suppress_warnings) {
        Report::warning("ll-link", warning).print();
    }
    linked.module.source_filename = "ll-link".into();
    arguments.version.apply(&mut linked.module).map_err(|problem| {
        let owner = problem.place().global.map(|id| format!(", in {}", linked.module.global_text(id)));
        Report::error("ll-link", format!("{problem}{}", owner.unwrap_or_default()))
    })?;
    arguments.output.write(&linked.module, b"ll-link")
}

fn main() {
    ll_tools::finish(run(&ll_tools::parse_arguments()))
}
