//! Messages for the user. Each starts `file:line:col: error:` where the input is text, so that editors find it;
//! for bitcode it names the function and shows the instruction.

use crate::Input;
use ir_core::{Diagnostic, Place};
use std::fmt::{Display, Write as _};
use std::io::Write as _;
use unicode_width::UnicodeWidthChar;

/// How many characters of a long line are shown on each side of the caret.
const CONTEXT: usize = 100;

// Colours, which are taken out again unless standard error is a terminal that wants them.
const BOLD: &str = "\x1b[1m";
const RED: &str = "\x1b[1;31m";
const YELLOW: &str = "\x1b[1;33m";
const CYAN: &str = "\x1b[1;36m";
const RESET: &str = "\x1b[0m";

/// Whether a message stops the tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

impl Severity {
    fn label(self) -> (&'static str, &'static str) {
        if self == Self::Error { ("error", RED) } else { ("warning", YELLOW) }
    }
}

/// A finished message. It displays as plain text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report(String);

/// What can be shown of a place.
pub(crate) enum Location {
    /// A byte offset in the text.
    Offset(u32),
    /// Lines that describe it.
    Description(Vec<String>),
}

/// The user's own text must not steer the terminal.
fn printable(character: char) -> char {
    if character.is_control() && !matches!(character, '\t' | '\n') { ' ' } else { character }
}

/// A position in text.
struct Excerpt {
    line: usize,
    column: usize,
    /// The line up to the position, and from it on.
    lead: String,
    rest: String,
}

impl Excerpt {
    fn new(text: &[u8], offset: u32) -> Self {
        let (before, after) = text.split_at((offset as usize).min(text.len()));
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        let before = String::from_utf8_lossy(before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default());
        let after = after[..after.len().min(4 * CONTEXT)]
            .split(|&byte| byte == b'\n' || byte == b'\r')
            .next()
            .unwrap_or_default();
        let before = before.trim_start_matches('\u{FEFF}');
        let column = before.chars().count();
        let lead = before.chars().skip(column.saturating_sub(CONTEXT)).map(printable).collect();
        Self {
            line,
            column: column + 1,
            lead,
            rest: String::from_utf8_lossy(after).chars().take(CONTEXT).map(printable).collect(),
        }
    }

    /// The line, and under it carets for the word at the position.
    fn show(&self, colour: &str) -> String {
        let Self { line, lead, rest, .. } = self;
        let blank =
            |character: char| if character == '\t' { "\t".into() } else { " ".repeat(character.width().unwrap_or(0)) };
        let is_in_word = |character: &char| character.is_ascii_alphanumeric() || "%@!#$._-".contains(*character);
        let (indent, carets): (String, _) =
            (lead.chars().map(blank).collect(), "^".repeat(rest.chars().take_while(is_in_word).count().max(1)));
        format!(
            "\n{CYAN}{line:>5} |{RESET} {}\n{CYAN}{:>width$} |{RESET} {indent}{colour}{carets}{RESET}",
            format!("{lead}{rest}").trim_end(),
            "",
            width = line.to_string().len().max(5)
        )
    }
}

impl Input {
    /// `file:line:col` for a byte offset in the text.
    pub fn place(&self, offset: u32) -> String {
        let Excerpt { line, column, .. } = Excerpt::new(self.bytes(), offset);
        format!("{}:{line}:{column}", String::from_utf8_lossy(self.name()))
    }
}

fn headline(subject: impl Display, (label, colour): (&str, &str), message: impl Display) -> String {
    let [subject, message] =
        [subject.to_string(), message.to_string()].map(|text| text.chars().map(printable).collect::<String>());
    format!("{BOLD}{subject}:{RESET} {colour}{label}:{RESET} {BOLD}{message}{RESET}")
}

impl Report {
    /// An error about `subject`, a file or a tool, that has no place within the IR.
    pub fn error(subject: impl Display, message: impl Display) -> Self {
        Self(headline(subject, Severity::Error.label(), message))
    }

    /// A warning of the same kind.
    pub fn warning(subject: impl Display, message: impl Display) -> Self {
        Self(headline(subject, Severity::Warning.label(), message))
    }

    /// A message that is whole already.
    pub fn finished(message: impl Display) -> Self {
        Self(message.to_string())
    }

    /// The message with more lines after it.
    pub fn followed_by(self, more: impl Display) -> Self {
        Self(format!("{}\n{more}", self.0))
    }

    /// This message and then another.
    pub(crate) fn and(self, next: Self) -> Self {
        Self(format!("{}\n\n{}", self.0, next.0))
    }

    pub(crate) fn new(
        input: &Input,
        severity: Severity,
        problem: &Diagnostic,
        locate: impl Fn(Place) -> Location,
    ) -> Self {
        let part = |place, label: (&str, &str), message: &str| match locate(place) {
            Location::Offset(offset) => {
                headline(input.place(offset), label, message) + &Excerpt::new(input.bytes(), offset).show(label.1)
            }
            Location::Description(lines) => {
                lines.iter().fold(headline(String::from_utf8_lossy(input.name()), label, message), |text, line| {
                    text + "\n  " + &line.chars().map(printable).collect::<String>()
                })
            }
        };
        let mut text = part(problem.place(), severity.label(), problem.message());
        for (place, note) in problem.notes() {
            let _ = write!(text, "\n{}", part(*place, ("note", CYAN), note));
        }
        problem.help().into_iter().for_each(|help| _ = write!(text, "\n{CYAN}help:{RESET} {help}"));
        Self(text)
    }

    /// Writes it to standard error, in colour if that is a terminal and `NO_COLOR` is not set.
    pub fn print(&self) {
        // If that is closed, there is nobody to tell.
        let _ = writeln!(anstream::stderr(), "{}", self.0);
    }
}

impl Location {
    /// What is known of `place` without a module.
    pub(crate) fn bare(place: Place) -> Self {
        place.offset.map_or(Self::Description(Vec::new()), Self::Offset)
    }

    /// `body` is that of the place's function, and `node_offset` where its node is in the text.
    pub(crate) fn new(
        module: &ir_core::Module,
        place: Place,
        body: Option<&ir_core::Body>,
        node_offset: Option<u32>,
    ) -> Self {
        let inst = body.zip(place.inst).filter(|(body, inst)| inst.index() < body.inst_count());
        let of_inst = || inst.and_then(|(body, inst)| body.position(inst));
        place.offset.or(node_offset).or_else(of_inst).or_else(|| module[place.global?].position).map_or_else(
            || {
                let parts = [
                    place.global.map(|global| format!("in {}", module.global_text(global))),
                    inst.map(|(body, inst)| format!("at: {}", ir_text::instruction_text(module, body, inst))),
                    inst.and_then(|(body, inst)| module.source_place(body.location(inst)))
                        .map(|at| format!("from: {at}")),
                    place.node.map(|node| format!("node: {}", ir_text::node_text(module, node))),
                ];
                Self::Description(parts.into_iter().flatten().collect())
            },
            Self::Offset,
        )
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        anstream::adapter::strip_str(&self.0).fmt(f)
    }
}

impl std::error::Error for Report {}
