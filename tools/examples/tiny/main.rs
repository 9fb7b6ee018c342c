//! A complete compiler for Tiny, a language of 64-bit numbers, arrays, functions, `if`, `while` and `printf`.
//!
//! ```text
//! cargo run --example tiny tools/examples/tiny/primes.tiny             runs the program
//! cargo run --example tiny tools/examples/tiny/primes.tiny -- -S       prints its optimised IR
//! cargo run --example tiny tools/examples/tiny/primes.tiny primes      writes an executable
//! ```

mod syntax;
mod translate;

use ir_core::{InMemory, Module};
use ir_opt::{Level, Pipeline};
use std::path::Path;
use std::process::{Command, ExitCode};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn compile(filename: &str, source: &str) -> Result<Module> {
    let translated = syntax::parse(source).and_then(|program| translate::translate(filename, &program));
    let mut module = translated.map_err(|problem| format!("{filename}:{problem}"))?;
    ir_verify::verify(&module)?;
    Pipeline::standard(Level::O2).run(&mut module);
    Ok(module)
}

/// Runs `main` in this process, and gives its result.
fn run(module: &Module) -> Result<i32> {
    let engine = exec::Engine::new(&[exec::Source::in_memory(module)], &exec::Options::default())?;
    let is_main = |id: &ir_core::GlobalId| module.types.signature(module[*id].value_type).params.is_empty();
    let address = module
        .find_global("main")
        .filter(is_main)
        .and_then(|_| engine.address_of("main"))
        .ok_or("there is no `fn main()`")?;
    // SAFETY: that is the signature of `main`, and the engine outlives the call. Like C, Tiny checks no bounds.
    let main: extern "C" fn() -> i32 = unsafe { std::mem::transmute(address) };
    Ok(main())
}

fn write_executable(module: &Module, path: &Path) -> Result<()> {
    let mut object = tempfile::Builder::new().suffix(".o").tempfile()?;
    codegen::write_object(
        &codegen::Context::new(module, codegen::Options::default())?,
        &InMemory,
        object.as_file_mut(),
    )??;
    let status = Command::new("cc").arg(object.path()).arg("-o").arg(Path::new(".").join(path)).status()?;
    if status.success() { Ok(()) } else { Err("`cc` could not link the program".into()) }
}

fn drive(arguments: &[String]) -> Result<i32> {
    let ([filename] | [filename, _]) = arguments else { return Err("usage: tiny PROGRAM [-S | EXECUTABLE]".into()) };
    let module =
        compile(filename, &std::fs::read_to_string(filename).map_err(|error| format!("{filename}: {error}"))?)?;
    match arguments.get(1).map(String::as_str) {
        None => return run(&module),
        Some("-S") => ir_text::print(&module, filename.as_bytes(), &mut std::io::stdout())?,
        Some(path) => write_executable(&module, path.as_ref())?,
    }
    Ok(0)
}

fn main() -> ExitCode {
    let status = drive(&std::env::args().skip(1).collect::<Vec<_>>()).inspect_err(|problem| eprintln!("{problem}"));
    ExitCode::from(status.unwrap_or(1) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_executable_prints_the_primes() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("primes");
        write_executable(&compile("primes.tiny", include_str!("primes.tiny"))?, &path)?;
        let output = Command::new(path).output()?;
        assert_eq!(String::from_utf8(output.stdout)?, "2 3 5 7 11 13 17 19 23 29 31 37 41 43 47\n");
        assert_eq!(output.status.code(), Some(15));
        Ok(())
    }

    #[test]
    fn a_program_runs_in_this_process() -> Result<()> {
        let source = "fn main() { return fib(20) % 1000 - -1; } fn fib(n) { if n < 2 { return n; } return fib(n - 1) + fib(n - 2); }";
        assert_eq!(run(&compile("fib.tiny", source)?)?, 766);
        Ok(())
    }

    #[test]
    fn a_mistake_is_reported_at_its_place() {
        let message = |source| compile("bad.tiny", source).err().map(|problem| problem.to_string());
        assert_eq!(message("fn main() {\n  return 1\n}").as_deref(), Some("bad.tiny:3:1: expected `;`"));
        assert_eq!(
            message("fn f(n) { }\nfn main() { let a[2];\n  f(a); }").as_deref(),
            Some("bad.tiny:3:3: argument 1 of @f must be `i64`, not `ptr`")
        );
    }
}
