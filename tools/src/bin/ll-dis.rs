//! `ll-dis`: bitcode to text.

use ir_load::{Input, Options, Report};
use ll_tools::{LlvmVersion, Output, Threads};
use std::path::PathBuf;

/// Prints LLVM bitcode as text, exactly as llvm-dis does.
#[derive(clap::Parser)]
#[command(
    name = "ll-dis",
    after_help = "Examples:\n  ll-dis hello.bc        writes hello.ll\n  ll-dis hello.bc -o -   prints it\n  ll-dis --cfg=main hello.ll -o main.svg   draws a function"
)]
struct Arguments {
    /// Bitcode of any LLVM from 3.0 to 22, or text; `-` is standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write; `-` is standard output [default: the input with `.ll`]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Accepted for llvm-dis's sake; text may always go to a terminal
    #[arg(short)]
    force: bool,
    /// Write the control flow of one function, or of all, for Graphviz; or as a picture if the output ends in `.svg`
    #[arg(long, value_name = "FUNCTION", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    cfg: Option<String>,
    /// Only read the input
    #[arg(long)]
    disable_output: bool,
    #[command(flatten)]
    version: LlvmVersion,
    #[command(flatten)]
    threads: Threads,
}

fn draw(arguments: &Arguments, input: &Input, name: &str) -> Result<(), Report> {
    let module = std::mem::ManuallyDrop::new(input.load(&Options { tolerate_invalid: true, ..Options::default() })?);
    let (name, mut functions) = (name.strip_prefix('@').unwrap_or(name), module.definitions());
    functions.retain(|&id| name.is_empty() || module.name(id) == name.as_bytes());
    if functions.is_empty() && !name.is_empty() {
        return Err(input.report(&module, &ir_core::Diagnostic::no_such_function(&module, name)));
    }
    let (graphs, path) = (
        ir_draw::Graph::of(&module, &functions),
        ll_tools::output_path(arguments.output.as_deref(), &arguments.input, &["bc", "ll"], "dot"),
    );
    let text = match path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")) {
        true => ir_draw::svg(&graphs).map_err(|problem| input.report(&module, &problem))?,
        false => ir_draw::dot(&graphs),
    };
    Output(&path).write(|out| out.write_all(text.as_bytes()))
}

fn run(arguments: &Arguments) -> Result<(), Report> {
    arguments.threads.apply();
    let input = std::mem::ManuallyDrop::new(Input::open(&arguments.input)?);
    if let Some(name) = &arguments.cfg {
        return draw(arguments, &input, name);
    }
    let count = input.module_count();
    // Seeing an invalid module is the first step in finding out what wrote it.
    let tolerate_invalid = arguments.version.is_current();
    let load = |index| {
        let mut module = input.load(&Options { tolerate_invalid, module_index: Some(index), ..Options::default() })?;
        arguments.version.apply(&mut module).map_err(|problem| input.report(&module, &problem))?;
        Ok(module)
    };
    let modules = std::mem::ManuallyDrop::new((0..count).map(load).collect::<Result<Vec<_>, Report>>()?);
    for (index, module) in modules.iter().enumerate().filter(|_| !arguments.disable_output) {
        // As with llvm-dis, several modules go to `input.0.ll` and so on, or to `output.0`.
        let extension = if count > 1 { format!("{index}.ll") } else { "ll".into() };
        let mut path = ll_tools::output_path(arguments.output.as_deref(), &arguments.input, &["bc"], &extension);
        if count > 1 && arguments.output.is_some() && path.as_os_str() != "-" {
            path.add_extension(index.to_string());
        }
        Output(&path).write(|out| ir_text::print(module, input.name(), out))?;
    }
    Ok(())
}

fn main() {
    ll_tools::finish(run(&ll_tools::parse_arguments()))
}
