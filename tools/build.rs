//! Links the tools so that they start sooner, since loading is much of a short run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// `ll-i` must share its C library and unwinder with the programs that it runs.
const SELF_CONTAINED: [&str; 5] = ["ll-as", "ll-dis", "ll-c", "ll-link", "ll-opt"];

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=startup/order.ld");
    let variable = |name| env::var_os(name).unwrap_or_default();
    // What follows suits Rust's own linker and flags. Whoever chooses others gets an ordinary link.
    let is_default = variable("RUSTC_LINKER").is_empty() && variable("CARGO_ENCODED_RUSTFLAGS").is_empty();
    if variable("TARGET") != "x86_64-unknown-linux-gnu" || !is_default {
        return Ok(());
    }
    // At a fixed address there is nothing to relocate.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    if variable("PROFILE") == "release" {
        let order = Path::new(&variable("CARGO_MANIFEST_DIR")).join("startup/order.ld");
        println!("cargo::rustc-link-arg-bins=-T{}", order.display());
    }
    // Some distributions package the archive apart.
    let archive = Command::new("cc").arg("-print-file-name=libc.a").output()?.stdout;
    if archive.starts_with(b"/") {
        link_statically(&PathBuf::from(variable("OUT_DIR")))?;
    }
    Ok(())
}

/// Rust asks for the shared libraries by name, and `crt-static` cannot be set for some binaries only. So the linker
/// first finds, in `folder`, scripts of those names that lead to the archives.
fn link_statically(folder: &Path) -> std::io::Result<()> {
    for library in ["gcc_s", "util", "rt", "pthread", "m", "dl", "c"] {
        let archive = if library == "gcc_s" { "gcc_eh" } else { library };
        let script = format!("GROUP(-l:lib{archive}.a -l:libc.a -l:libgcc.a -l:libgcc_eh.a)\n");
        fs::write(folder.join(format!("lib{library}.so")), script)?;
    }
    for tool in SELF_CONTAINED {
        println!("cargo::rustc-link-arg-bin={tool}=-static");
        println!("cargo::rustc-link-arg-bin={tool}=-L{}", folder.display());
    }
    Ok(())
}
