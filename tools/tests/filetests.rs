//! Runs every `.ll` file under `testdata/` through the real binaries. A file carries its own expectations in
//! comments, and lines of `; ---` divide it into cases that are run apart. Each case has one of these forms:
//!
//! - `; PROGRAM` on a line: it is run by both engines of `ll-i`, and compiled by both tiers of `ll-c` to assembly and
//!   to an object, linked by `cc` and run. Each run must print exactly the `; OUT: text` lines and end with
//!   `; EXIT: n`, by default 0. `; PROGRAM: obj asm` picks among `jit`, `interpret`, `asm` and `obj`, and
//!   `; LINK: flags` adds to the `cc` command.
//! - `; ROUNDTRIP` on a line: after that line, the case is what `ll-dis` prints for what `ll-as` makes of it.
//! - `; ERROR: text` at the end of a line: `ll-as` must refuse the case, at that line and with that text.
//! - `; RUN: command` lines: each is run by `sh` in an empty folder, with the tools on the path, `%s` standing for
//!   the case's file and `%S` for the folder of the original. It must end with `; EXIT: n`, by default 0. Each
//!   `; CHECK: text` after it must be found in its output, in order, and no `; CHECK-NOT: text` anywhere.

use libtest_mimic::{Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::Command;

struct Case {
    /// The file, with the lines of earlier cases made blank so that line numbers stay true.
    text: Vec<u8>,
    folder: PathBuf,
}

/// What a command printed, and its status.
struct Outcome {
    stdout: String,
    stderr: String,
    status: Option<i32>,
}

impl Outcome {
    fn require(&self, holds: bool, expectation: &str) -> Result<(), Failed> {
        let Self { stdout, stderr, status } = self;
        if holds {
            Ok(())
        } else {
            Err(format!("expected {expectation}\nstatus: {status:?}\nstdout:\n{stdout}\nstderr:\n{stderr}").into())
        }
    }
}

fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let rest = line.strip_prefix("; ")?.strip_prefix(name)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix(':').map(|rest| rest.strip_prefix(' ').unwrap_or(rest)) }
}

fn exit_status(lines: &[&str]) -> Result<i32, Failed> {
    Ok(lines.iter().find_map(|line| directive(line, "EXIT")).unwrap_or("0").parse()?)
}

impl Case {
    fn shell(&self, scratch: &Path, command: &str) -> Result<Outcome, Failed> {
        let tools = Path::new(env!("CARGO_BIN_EXE_ll-dis")).parent().ok_or("the tools have no folder")?;
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths([tools.into()].into_iter().chain(std::env::split_paths(&inherited)))?;
        let command = command.replace("%s", "case.ll").replace("%S", "\"$CASE_FOLDER\"");
        let mut shell = Command::new("sh");
        let output = shell
            .args(["-c", &command])
            .current_dir(scratch)
            .env("PATH", path)
            .env("CASE_FOLDER", &self.folder)
            .output()?;
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Outcome { stdout, stderr, status: output.status.code() })
    }

    fn run(&self) -> Result<(), Failed> {
        let scratch = tempfile::tempdir()?;
        let scratch = scratch.path();
        std::fs::write(scratch.join("case.ll"), &self.text)?;
        let text = String::from_utf8_lossy(&self.text);
        let lines: Vec<&str> = text.lines().collect();
        let find =
            |name: &str| lines.iter().enumerate().find_map(|(index, line)| Some((index, directive(line, name)?)));
        if let Some((_, modes)) = find("PROGRAM") {
            self.program(scratch, &lines, modes, find("LINK").map_or("", |(_, flags)| flags))
        } else if let Some((index, _)) = find("ROUNDTRIP") {
            let outcome = self.shell(scratch, "ll-as %s && ll-dis case.bc -o -")?;
            let printed = outcome
                .stdout
                .lines()
                .filter(|line| !line.starts_with("; ModuleID") && *line != "source_filename = \"case.ll\"");
            let (printed, expected) = (printed.collect::<Vec<_>>().join("\n"), lines[index + 1..].join("\n"));
            let first_difference = expected.trim().lines().zip(printed.trim().lines()).find(|(a, b)| a != b);
            outcome.require(
                printed.trim() == expected.trim() && outcome.stderr.is_empty(),
                &format!("the case back: {first_difference:?}"),
            )
        } else if let Some((index, message)) =
            lines.iter().enumerate().find_map(|(index, line)| Some((index, line.split_once("; ERROR: ")?.1)))
        {
            let outcome = self.shell(scratch, "ll-as %s")?;
            // The excerpt would show the expectation itself.
            let told: String =
                outcome.stderr.lines().map(|line| line.split("; ERROR: ").next().unwrap_or_default()).collect();
            let is_refused = outcome.status == Some(1) && !scratch.join("case.bc").exists();
            let is_located = told.starts_with(&format!("case.ll:{}:", index + 1));
            outcome.require(
                is_refused && is_located && told.contains(message),
                &format!("an error at line {}: {message}", index + 1),
            )
        } else {
            let (first, _) = find("RUN").ok_or("the case has no expectations")?;
            lines[first..]
                .chunk_by(|_, next| directive(next, "RUN").is_none())
                .try_for_each(|lines| self.command(scratch, lines))
        }
    }

    fn program(&self, scratch: &Path, lines: &[&str], modes: &str, link: &str) -> Result<(), Failed> {
        let expected: String =
            lines.iter().filter_map(|line| directive(line, "OUT")).flat_map(|line| [line, "\n"]).collect();
        let status = exit_status(lines)?;
        let commands = |mode| match mode {
            "jit" => vec!["ll-i %s".to_owned()],
            "interpret" => vec!["ll-i -force-interpreter %s".to_owned()],
            _ => {
                let file = if mode == "asm" { "case.s" } else { "case.o" };
                let compiled = |level| format!("ll-c {level} -filetype={mode} %s && cc {file} -lm {link} && ./a.out");
                ["-O0", "-O2"].map(compiled).to_vec()
            }
        };
        for command in if modes.is_empty() { "jit interpret asm obj" } else { modes }.split(' ').flat_map(commands) {
            let outcome = self.shell(scratch, &command)?;
            let is_right = outcome.stdout == expected && outcome.status == Some(status) && outcome.stderr.is_empty();
            outcome.require(is_right, &format!("`{command}` to exit with {status} after printing:\n{expected}"))?;
        }
        Ok(())
    }

    /// A `RUN` line, and the lines up to the next.
    fn command(&self, scratch: &Path, lines: &[&str]) -> Result<(), Failed> {
        let command = directive(lines[0], "RUN").unwrap_or_default();
        let (outcome, status) = (self.shell(scratch, command)?, exit_status(lines)?);
        outcome.require(outcome.status == Some(status), &format!("`{command}` to exit with {status}"))?;
        let printed = format!("{}{}", outcome.stdout, outcome.stderr);
        let mut rest = printed.as_str();
        for line in lines {
            if let Some(wanted) = directive(line, "CHECK") {
                outcome.require(rest.contains(wanted), &format!("`{command}` to print next: {wanted}"))?;
                rest = rest.split_once(wanted).unwrap_or_default().1;
            } else if let Some(unwanted) = directive(line, "CHECK-NOT") {
                outcome.require(!printed.contains(unwanted), &format!("`{command}` not to print: {unwanted}"))?;
            }
        }
        Ok(())
    }
}

fn collect(root: &Path, path: &Path, trials: &mut Vec<Trial>) -> std::io::Result<()> {
    if path.is_dir() {
        let mut entries = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
        entries.sort();
        return entries.iter().try_for_each(|entry| collect(root, entry, trials));
    } else if path.extension().is_none_or(|extension| extension != "ll") {
        return Ok(());
    }
    let contents = std::fs::read(path)?;
    let lines: Vec<&[u8]> = contents.split_inclusive(|&byte| byte == b'\n').collect();
    let mut start = 0;
    for case in lines.split(|line| line.trim_ascii_end() == b"; ---") {
        let name = format!("{}:{}", path.strip_prefix(root).unwrap_or(path).display(), start + 1);
        let (text, folder) = ([b"\n".repeat(start), case.concat()].concat(), path.parent().unwrap_or(root).into());
        trials.push(Trial::test(name, move || Case { text, folder }.run()));
        start += case.len() + 1;
    }
    Ok(())
}

fn main() -> std::io::Result<std::process::ExitCode> {
    let (root, mut trials) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata"), Vec::new());
    collect(&root, &root, &mut trials)?;
    Ok(libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code())
}
