//! Command lines as LLVM's tools take them: a long flag may have one dash or two.

use crate::{Report, finish, progress};
use clap::{Arg, ArgAction};
use std::collections::VecDeque;
use std::ffi::OsString;

/// The first number is the LLVM version that the tools stand in for, which is what compiler drivers look for.
/// GHC looks only at the second line.
const VERSION: &str =
    concat!("for LLVM version 22.1.0 (ll-tools ", env!("CARGO_PKG_VERSION"), ")\n  LLVM version 22.1.0");

/// Flags of LLVM's tools that cannot change what a program means. A tool that has no use for one skips it.
const HARMLESS: &[&str] = &[
    "asm-verbose",
    "disable-verify",
    "enable-new-pm",
    "enable-tbaa",
    "fast-isel",
    "global-isel",
    "opaque-pointers",
    "tbaa",
    "verify-machineinstrs",
];

/// More `@file` arguments than this must come from one that includes itself.
const MAX_RESPONSE_FILES: u32 = 1000;

/// The `-j` flag.
#[derive(clap::Args, Clone, Copy, Debug)]
pub struct Threads {
    /// Number of threads [default: one per core]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<std::num::NonZeroUsize>,
}

impl Threads {
    /// Makes it take effect.
    pub fn apply(self) {
        self.threads.into_iter().for_each(|count| ir_core::parallel::set_threads(count.get()));
    }
}

/// Parses the process's arguments. On a mistake it exits with status 1, and after `--help` with 0.
pub fn parse_arguments<T: clap::Parser>() -> T {
    parse_rewritten(|argument| argument)
}

/// The same, with each of the tool's own flags first passed through `rewrite`. If the last positional is marked
/// `trailing_var_arg`, the tool runs a program, and everything after the first positional is left as it is.
pub fn parse_rewritten<T: clap::Parser>(rewrite: fn(OsString) -> OsString) -> T {
    let mut command = T::command().version(VERSION).args_override_self(true);
    let passes_rest_on = command.get_positionals().any(Arg::is_trailing_var_arg_set);
    command = command.arg(Arg::new("describe").long("describe").hide(true));
    if !passes_rest_on {
        let help = "Print where the time went";
        command = command.arg(Arg::new("time-passes").long("time-passes").action(ArgAction::SetTrue).help(help));
    }
    let (mut arguments, mut response_files) = (std::env::args_os().collect::<VecDeque<_>>(), 0);
    let mut rewritten = Vec::from_iter(arguments.pop_front());
    while let Some(argument) = arguments.pop_front().map(rewrite) {
        let text = argument.to_string_lossy().into_owned();
        // As with LLVM, a word that names no file is an ordinary argument.
        if let Some(path) = text.strip_prefix('@')
            && let Ok(contents) = std::fs::read_to_string(path)
        {
            response_files += 1;
            match shlex::split(&contents) {
                _ if response_files > MAX_RESPONSE_FILES => finish(Err(Report::error(path, "it includes itself"))),
                Some(words) => words.into_iter().rev().for_each(|word| arguments.push_front(word.into())),
                None => finish(Err(Report::error(path, "a quotation is not closed"))),
            }
            continue;
        }
        let Some(flag) = text.strip_prefix('-').filter(|flag| !flag.is_empty()) else {
            rewritten.push(argument);
            if passes_rest_on {
                rewritten.push("--".into());
                break;
            }
            continue;
        };
        if flag == "-" {
            rewritten.push(argument);
            break;
        }
        let name = flag.trim_start_matches('-').split('=').next().unwrap_or_default();
        let is_named = |option: &&clap::Arg| {
            option.get_long() == Some(name) || option.get_all_aliases().is_some_and(|all| all.contains(&name))
        };
        let long = command.get_arguments().find(is_named);
        if long.is_none() && HARMLESS.contains(&name) {
            continue;
        }
        let short =
            command.get_arguments().find(|option| option.get_short().is_some_and(|letter| name.starts_with(letter)));
        // `-O2` and `-oout` are a letter and its value; any other word is a long flag, known or not.
        let is_long =
            long.is_some() || (name.len() > 1 && !short.is_some_and(|option| option.get_action().takes_values()));
        let mut dashed = OsString::from(if is_long && !flag.starts_with('-') { "-" } else { "" });
        dashed.push(&argument);
        rewritten.push(dashed);
        let option = if is_long { long } else { short.filter(|_| name.len() == 1) };
        if !flag.contains('=')
            && option.is_some_and(|option| option.get_action().takes_values() && !option.is_require_equals_set())
        {
            rewritten.extend(arguments.pop_front());
        }
    }
    if let [_, flag, what] = &rewritten[..]
        && flag == "--describe"
    {
        finish(describe(command, &what.to_string_lossy()));
    }
    let tool = command.get_name().to_owned();
    let parsed = command.try_get_matches_from(rewritten.into_iter().chain(arguments)).and_then(|mut matches| {
        if !passes_rest_on {
            progress::start(tool, matches.get_flag("time-passes"));
        }
        T::from_arg_matches_mut(&mut matches)
    });
    parsed.unwrap_or_else(|error| {
        let _ = error.print();
        std::process::exit(error.use_stderr().into())
    })
}

/// Prints the manual page, or a shell's completions.
fn describe(mut command: clap::Command, what: &str) -> Result<(), Report> {
    let (tool, mut text) = (command.get_name().to_owned(), Vec::new());
    match what.parse::<clap_complete::Shell>() {
        Ok(shell) => clap_complete::generate(shell, &mut command, tool, &mut text),
        _ if what == "man" => clap_mangen::Man::new(command).render(&mut text).expect("memory can be written"),
        _ => return Err(Report::error(tool, "-describe takes `man`, or a shell such as `bash`")),
    }
    crate::Output("-".as_ref()).write(|out| out.write_all(&text))
}
