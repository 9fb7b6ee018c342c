//! Command lines as LLVM's tools take them: a long flag may have one dash or two.

use std::ffi::OsString;

/// The first number is the LLVM version that the tools stand in for, which is what compiler drivers look for.
const VERSION: &str = concat!("for LLVM version 22.1.0 (ll-tools ", env!("CARGO_PKG_VERSION"), ")");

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
    parse_from(std::env::args_os())
}

/// Parses `arguments`, the first of which is the tool's name. If the last positional is marked
/// `trailing_var_arg`, everything after the first positional is left as it is.
pub fn parse_from<T: clap::Parser>(arguments: impl IntoIterator<Item = OsString>) -> T {
    let command = T::command().version(VERSION).args_override_self(true);
    let passes_rest_on = command.get_positionals().any(clap::Arg::is_trailing_var_arg_set);
    let (mut arguments, mut rewritten) = (arguments.into_iter(), Vec::new());
    rewritten.extend(arguments.next());
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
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
            rewritten.extend(arguments.next());
        }
    }
    let matches = command.try_get_matches_from(rewritten.into_iter().chain(arguments));
    matches.and_then(|mut matches| T::from_arg_matches_mut(&mut matches)).unwrap_or_else(|error| {
        let _ = error.print();
        std::process::exit(error.use_stderr().into())
    })
}
