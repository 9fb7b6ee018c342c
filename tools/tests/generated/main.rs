//! Random programs with no undefined behaviour must print the same however they are run.
//!
//! `LL_SEEDS=first..end` chooses the programs, and `LL_LLC` names an `llc` to compare with too. A program that
//! differs is left in Cargo's temporary folder, beside a version that prints every value as it is computed.

mod formats;
mod function;
mod operations;
mod types;

use std::path::Path;
use std::process::Command;

/// Programs share a module, since linking and starting take longer than compiling one.
const PROGRAMS_PER_MODULE: u64 = 25;

const SHARED: &str = r#"
@format = private constant [9 x i8] c"%ld %lx\0A\00"
@_ZTIi = external constant ptr
declare i32 @printf(ptr, ...)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare i32 @__gxx_personality_v0(...)
"#;

/// How to make the programs.
#[derive(Clone, Copy)]
struct Style {
    /// Whether to print each value.
    traces: bool,
    /// Whether to leave out what llc 22 gets wrong or cannot compile.
    suits_llc: bool,
}

fn module(seeds: std::ops::Range<u64>, style: Style) -> String {
    let programs: String = seeds.clone().map(|seed| function::program(seed, style)).collect();
    let calls: String = seeds.map(|seed| format!("  call void @run{seed}()\n")).collect();
    format!("{SHARED}{programs}define i32 @main() {{\n{calls}  ret i32 0\n}}\n")
}

/// Each way to run `module.ll`, as a shell command.
fn ways() -> Vec<String> {
    let (compiler, runner) = (env!("CARGO_BIN_EXE_ll-c"), env!("CARGO_BIN_EXE_ll-i"));
    let run = |file| format!("cc {file} -lm -l:libstdc++.so.6 && ./a.out");
    let compiled = |level| format!("'{compiler}' -O{level} -filetype=obj module.ll && {}", run("module.o"));
    let mut ways = [0, 2, 3].map(compiled).to_vec();
    ways.extend(["", "-force-interpreter"].map(|flag| format!("'{runner}' {flag} module.ll")));
    // llc stores 256-bit arguments as aligned, on a stack that it has not always aligned.
    let unalign = "sed -i 's/vmovap/vmovup/; s/vmovdqa/vmovdqu/' module.s";
    let through = |llc| format!("'{llc}' -O0 -relocation-model=pic module.ll && {unalign} && {}", run("module.s"));
    ways.extend(std::env::var("LL_LLC").map(through));
    ways
}

/// The first way that fails or disagrees with the first, and how.
fn difference(module: &str) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("module.ll"), module).unwrap();
    let mut expected = None;
    ways().into_iter().find_map(|way| {
        let output = Command::new("timeout").args(["300", "sh", "-c", &way]).current_dir(&folder).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        if !output.status.success() || printed.is_empty() {
            return Some(format!("`{way}`: {}: {:.600}", output.status, String::from_utf8_lossy(&output.stderr)));
        }
        let expected = expected.get_or_insert_with(|| printed.clone());
        let lines = expected.lines().zip(printed.lines()).find(|(a, b)| a != b);
        (printed != *expected).then(|| format!("`{way}` differs from -O0: {lines:?}"))
    })
}

fn explain(seed: u64, style: Style) -> Option<String> {
    let [plain, traced] = [false, true].map(|traces| module(seed..seed + 1, Style { traces, ..style }));
    let (problem, path) = (difference(&plain)?, Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("seed{seed}.ll")));
    std::fs::write(&path, plain).unwrap();
    std::fs::write(path.with_extension("traced.ll"), &traced).unwrap();
    Some(format!("{}: {problem}\n  traced: {:?}", path.display(), difference(&traced)))
}

#[test]
fn every_way_of_running_a_program_agrees() {
    let seeds = std::env::var("LL_SEEDS").unwrap_or("0..25".into());
    let [first, end] = <[&str; 2]>::from(seeds.split_once("..").unwrap()).map(|number| number.parse::<u64>().unwrap());
    let style = Style { traces: false, suits_llc: std::env::var_os("LL_LLC").is_some() };
    let mut failures = 0;
    for start in (first..end).step_by(PROGRAMS_PER_MODULE as usize) {
        let seeds = start..end.min(start + PROGRAMS_PER_MODULE);
        if let Some(problem) = difference(&module(seeds.clone(), style)) {
            let alone =
                seeds.clone().filter_map(|seed| explain(seed, style)).inspect(|told| println!("{told}")).count();
            if alone == 0 {
                println!("only together, {seeds:?}: {problem}");
            }
            failures += alone.max(1);
        }
    }
    assert_eq!(failures, 0, "programs differ");
}
