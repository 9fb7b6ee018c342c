//! Messages for the user. Each starts `file:line:col: error:` where the input is text, so that editors find it;
//! for bitcode it names the function and shows the instruction.

use crate::Input;
use crate::bodies::Reader;
use ir_core::{Body, Diagnostic, Module};
use std::fmt::Write as _;
use std::io::Write as _;

/// How many characters of a long line are shown on each side of the caret.
const CONTEXT: usize = 100;

/// Whether a message stops the tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// A finished message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report(String);

/// The line and column of `offset`, from 1, and that line with a caret under it.
fn excerpt(text: &[u8], offset: usize) -> (usize, usize, String) {
    let (before, after) = text.split_at(offset.min(text.len()));
    let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
    let before = String::from_utf8_lossy(before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default());
    let after =
        after[..after.len().min(4 * CONTEXT)].split(|&byte| byte == b'\n' || byte == b'\r').next().unwrap_or_default();
    let before = before.trim_start_matches('\u{FEFF}');
    let column = before.chars().count();
    let printable = |character: char| if character.is_control() && character != '\t' { ' ' } else { character };
    let lead: String = before.chars().skip(column.saturating_sub(CONTEXT)).map(printable).collect();
    let rest: String = String::from_utf8_lossy(after).chars().take(CONTEXT).map(printable).collect();
    let indent: String = lead.chars().map(|character| if character == '\t' { '\t' } else { ' ' }).collect();
    (line, column + 1, format!("\n{lead}{rest}\n{indent}^"))
}

impl Input {
    /// `file:line:col` for a byte offset in the text.
    pub fn place(&self, offset: u32) -> String {
        let (line, column, _) = excerpt(self.bytes(), offset as usize);
        format!("{}:{line}:{column}", String::from_utf8_lossy(self.name()))
    }
}

impl Report {
    /// An error about `subject`, a file or a tool, that has no place within the IR.
    pub fn error(subject: impl std::fmt::Display, message: impl std::fmt::Display) -> Self {
        Self(format!("{subject}: error: {message}"))
    }

    /// A message that is whole already.
    pub fn finished(message: impl std::fmt::Display) -> Self {
        Self(message.to_string())
    }

    /// A warning of the same kind.
    pub fn warning(subject: impl std::fmt::Display, message: impl std::fmt::Display) -> Self {
        Self(format!("{subject}: warning: {message}"))
    }

    pub(crate) fn new(
        input: &Input,
        severity: Severity,
        problem: &Diagnostic,
        context: Option<(&Module, Option<&Reader<'_>>, Option<&Body>)>,
    ) -> Self {
        let (place, mut offset, mut details) = (problem.place(), problem.place().offset, String::new());
        if let Some((module, reader, body)) = context {
            let inst = body.zip(place.inst).filter(|(body, inst)| inst.index() < body.inst_count());
            let of_node = || if let Some(Reader::Text(text)) = reader { text.node_offset(place.node?) } else { None };
            let of_inst = || inst.and_then(|(body, inst)| body.position(inst));
            offset = offset.or_else(of_node).or_else(of_inst).or_else(|| module[place.global?].position);
            if offset.is_none() {
                let parts = [
                    place.global.map(|global| format!("in {}", module.global_text(global))),
                    inst.map(|(body, inst)| format!("at: {}", ir_text::instruction_text(module, body, inst))),
                    place.node.map(|node| format!("node: {}", ir_text::node_text(module, node))),
                ];
                details = parts.into_iter().flatten().flat_map(|part| ["\n  ".into(), part]).collect();
            }
        }
        let mut text = String::from_utf8_lossy(input.name()).into_owned();
        if let Some(offset) = offset {
            let (line, column);
            (line, column, details) = excerpt(input.bytes(), offset as usize);
            let _ = write!(text, ":{line}:{column}");
        }
        let severity = if severity == Severity::Error { "error" } else { "warning" };
        let help = problem.help().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
        Self(format!("{text}: {severity}: {problem}{details}{help}"))
    }

    /// Writes it to standard error.
    pub fn print(&self) {
        // If that is closed, there is nobody to tell.
        let _ = writeln!(std::io::stderr(), "{self}");
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Report {}
