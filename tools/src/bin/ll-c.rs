//! `ll-c`: IR to x86-64 assembly, an ELF object or an executable.

use codegen::{Context, Destination};
use ir_core::{BodySource, Diagnostic, InMemory, Module};
use ir_load::{Input, Report};
use ll_tools::{Output, Processor, Threads};
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum FileType {
    /// Assembly
    Asm,
    /// An ELF object
    Obj,
    /// An executable, linked by `cc`
    Exe,
    /// Nothing: only compile
    Null,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum RelocationModel {
    /// For executables and shared libraries
    Pic,
    /// For executables only
    Static,
}

/// Compiles LLVM IR for x86-64 Linux, as llc does.
#[derive(clap::Parser)]
#[command(
    name = "ll-c",
    after_help = "Examples:\n  ll-c hello.ll                  writes hello.s\n  ll-c -filetype=obj hello.bc    writes hello.o\n  \
                  ll-c -filetype=exe hello.ll    writes hello"
)]
struct Arguments {
    /// Text or bitcode; `-` is standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write; `-` is standard output [default: the input with `.s`, `.o` or no extension]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value = "asm")]
    filetype: FileType,
    /// Optimisation level: 0 compiles soonest, 1 is the same as 2, and 3 runs ll-opt's pipeline first
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,
    /// The architecture
    #[arg(long, value_parser = ["x86-64", "x86_64"])]
    march: Option<String>,
    /// A triple for x86-64 Linux, to use in place of the module's
    #[arg(long, value_name = "TRIPLE", value_parser = parse_triple)]
    mtriple: Option<String>,
    #[command(flatten)]
    processor: Processor,
    /// What the code may be linked into
    #[arg(long, value_enum, default_value = "pic")]
    relocation_model: RelocationModel,
    /// Put each function in a section of its own
    #[arg(long)]
    function_sections: bool,
    /// Put each variable in a section of its own
    #[arg(long)]
    data_sections: bool,
    /// Which functions keep a frame pointer; at -O0 all do
    #[arg(long, value_parser = ["all", "non-leaf", "none"])]
    frame_pointer: Option<String>,
    /// The syntax of the instructions in assembly
    #[arg(long, value_parser = ["att", "intel"], default_value = "att")]
    x86_asm_syntax: String,
    /// Make every `tail` call between `fastcc` functions a jump, which changes that convention
    #[arg(long)]
    tailcallopt: bool,
    /// Stop the program where it reaches `unreachable`
    #[arg(long)]
    trap_unreachable: bool,
    /// How far apart code and data may be: only within 2 GiB
    #[arg(long, value_parser = ["small", "default"])]
    code_model: Option<String>,
    /// A library to link an executable with
    #[arg(short = 'l', value_name = "LIBRARY")]
    libraries: Vec<String>,
    /// A folder to find libraries in
    #[arg(short = 'L', value_name = "FOLDER")]
    library_folders: Vec<PathBuf>,
    #[command(flatten)]
    threads: Threads,
}

fn is_our_triple(triple: &str) -> bool {
    let mut words = triple.split('-');
    matches!(words.next(), Some("x86_64" | "amd64"))
        && words.all(|word| {
            matches!(word, "" | "unknown" | "pc" | "none" | "elf" | "gnu" | "musl" | "linux")
                || (triple.contains("-linux") && !word.ends_with("x32"))
        })
}

fn parse_triple(triple: &str) -> Result<String, &'static str> {
    if is_our_triple(triple) { Ok(triple.into()) } else { Err("only x86-64 Linux is supported") }
}

impl Arguments {
    fn check_target(&self, module: &Module) -> Result<(), Diagnostic> {
        let triple = String::from_utf8_lossy(&module.triple);
        if triple.is_empty() || is_our_triple(&triple) || self.mtriple.is_some() || self.march.is_some() {
            return Ok(());
        }
        Err(Diagnostic::new(format!("the module is for `{triple}`, and only x86-64 Linux is supported"))
            .with_help("pass -mtriple=x86_64-linux-gnu to compile it for that anyway"))
    }

    fn options(&self) -> codegen::Options {
        let is_executable = self.relocation_model == RelocationModel::Static;
        codegen::Options {
            optimises: self.level != 0,
            keeps_frame_pointer: self.frame_pointer.as_ref().is_some_and(|which| which != "none"),
            processor: self.processor.mcpu,
            feature_changes: self.processor.mattr.join(","),
            destination: if is_executable { Destination::Executable } else { Destination::PositionIndependent },
            function_sections: self.function_sections,
            data_sections: self.data_sections,
            guarantees_tail_calls: self.tailcallopt,
            traps_unreachable: self.trap_unreachable,
            intel_syntax: self.x86_asm_syntax == "intel",
        }
    }

    /// Compiles the input to `output`, which is left alone unless the whole module is good.
    fn compile(&self, input: &Input, output: Output) -> Result<(), Report> {
        let options = ir_load::Options { choose_layout: Some(codegen::choose_layout), ..ir_load::Options::default() };
        if self.level != 3 {
            return input
                .stream(&options, |module, bodies| self.emit(module, bodies, || bodies.verify_all(module), output))?;
        }
        let mut module = std::mem::ManuallyDrop::new(input.load(&options)?);
        ll_tools::stage("optimising");
        ir_opt::Pipeline::standard(ir_opt::Level::O3).run(&mut module);
        self.emit(&module, &InMemory, || Ok(()), output).map_err(|problem| input.report(&module, &problem))?
    }

    /// Generates the code, and writes it if `verify` then finds nothing wrong.
    fn emit(
        &self,
        module: &Module,
        bodies: &dyn BodySource,
        verify: impl Fn() -> Result<(), Diagnostic>,
        output: Output,
    ) -> Result<Result<(), Report>, Diagnostic> {
        self.check_target(module)?;
        let context = Context::new(module, self.options())?;
        let write = if self.filetype == FileType::Asm { codegen::write_assembly } else { codegen::write_object };
        let mut fault = None;
        let mut fill = |out: &mut (dyn Write + Send)| {
            ll_tools::stage("reading and compiling functions");
            let result = write(&context, bodies, out).and_then(|written| verify().map(|()| written));
            result.unwrap_or_else(|error| Err(std::io::Error::other(fault.insert(error).to_string())))
        };
        let written = match self.filetype {
            FileType::Null => fill(&mut std::io::sink()).or(Ok(())),
            _ if output.is_replaced_whole() => output.write(&mut fill),
            _ => {
                let mut bytes = Vec::new();
                fill(&mut bytes).map_or(Ok(()), |()| output.write(|out| out.write_all(&bytes)))
            }
        };
        fault.map_or(Ok(written), Err)
    }

    fn link(&self, input: &Input, path: &Path) -> Result<(), Report> {
        let failure = |problem: String| Report::error(path.display(), problem);
        let folder =
            tempfile::tempdir().map_err(|error| failure(format!("cannot make a temporary folder: {error}")))?;
        // A linker that fails removes its output, so it is not given the user's.
        let [object, program] = ["module.o", "program"].map(|name| folder.path().join(name));
        self.compile(input, Output(&object))?;
        ll_tools::stage("linking");
        let mut linker = std::process::Command::new("cc");
        linker.arg(object).arg("-o").arg(&program);
        self.library_folders.iter().for_each(|folder| _ = linker.arg("-L").arg(Path::new(".").join(folder)));
        linker.args(self.libraries.iter().map(|library| format!("-l{library}"))).arg("-lm");
        linker.args((self.relocation_model == RelocationModel::Static).then_some("-no-pie"));
        let status = linker.status().map_err(|error| failure(format!("cannot run `cc` to link it: {error}")))?;
        if !status.success() {
            return Err(failure("`cc` could not link it".into()));
        }
        Output(path).copy_from(&program)
    }
}

fn run(arguments: &Arguments) -> Result<(), Report> {
    arguments.threads.apply();
    let input = std::mem::ManuallyDrop::new(Input::open(&arguments.input)?);
    let extension = match arguments.filetype {
        FileType::Asm => "s",
        FileType::Obj | FileType::Null => "o",
        FileType::Exe => "",
    };
    let path = ll_tools::output_path(arguments.output.as_deref(), &arguments.input, &["ll", "bc"], extension);
    match arguments.filetype {
        FileType::Exe if path == arguments.input || path == Path::new("-") => {
            Err(Report::error("ll-c", "name the executable with -o"))
        }
        FileType::Exe => arguments.link(&input, &path),
        FileType::Obj if Output(&path).is_terminal() => {
            Err(Report::error("ll-c", "an object is not for a terminal: name a file with -o"))
        }
        _ => arguments.compile(&input, Output(&path)),
    }
}

fn main() {
    ll_tools::finish(run(&ll_tools::parse_arguments()))
}
