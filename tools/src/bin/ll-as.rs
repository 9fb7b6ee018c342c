//! `ll-as`: text to bitcode.

use ir_load::{Input, Options, Report};
use ll_tools::{Output, Threads};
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
    threads: Threads,
}

fn run(arguments: &Arguments) -> Result<(), Report> {
    arguments.threads.apply();
    // The text is let go before the bitcode takes memory.
    let module = std::mem::ManuallyDrop::new(Input::open(&arguments.input)?.load(&Options::default())?);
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
