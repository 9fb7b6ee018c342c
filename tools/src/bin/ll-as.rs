//! `ll-as`: text to bitcode.

use ir_load::{Input, Options, Report};
use ll_tools::{LlvmVersion, Output, Threads};
use std::path::PathBuf;

/// Checks LLVM IR and writes it as bitcode, as llvm-as does.
#[derive(clap::Parser)]
#[command(
    name = "ll-as",
    after_help = "Examples:\n  ll-as hello.ll                   writes hello.bc\n  ll-as hello.ll -disable-output   only checks it"
)]
struct Arguments {
    /// Text, new or old, or bitcode to bring up to date; `-` is standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write; `-` is standard output [default: the input with `.bc`]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write bitcode even to a terminal
    #[arg(short)]
    force: bool,
    /// Only check the input
    #[arg(long)]
    disable_output: bool,
    #[command(flatten)]
    version: LlvmVersion,
    #[command(flatten)]
    threads: Threads,
}

fn run(arguments: &Arguments) -> Result<(), Report> {
    arguments.threads.apply();
    let input = Input::open(&arguments.input)?;
    let mut module = std::mem::ManuallyDrop::new(input.load(&Options::default())?);
    arguments.version.apply(&mut module).map_err(|problem| input.report(&module, &problem))?;
    // The text is let go before the bitcode takes memory.
    drop(input);
    if arguments.disable_output {
        return Ok(());
    }
    let path = ll_tools::output_path(arguments.output.as_deref(), &arguments.input, &["ll"], "bc");
    Output(&path).check_binary("ll-as", arguments.force)?;
    Output(&path).write(|out| ir_bitcode::write(&module, out))
}

fn main() {
    ll_tools::finish(run(&ll_tools::parse_arguments()))
}
