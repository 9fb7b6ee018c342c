//! Turns native frames into a list of IR functions and their lines.
//!
//! Only optimised code keeps a table for this. Any other function on the stack is simply compiled or translated
//! once more, this time noting which instruction each piece came from.

use crate::functions::{Callable, Placed};
use crate::linker::Linker;
use ir_core::{Body, Inst, Md, Module, NodeKind, di};
use std::ffi::CStr;
use std::fmt::Write;

/// How many lines are shown.
const MAX_LINES: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Frame {
    /// At this offset in the native code of a callable, and perhaps within the operation at this address.
    Own {
        index: usize,
        offset: u32,
        operation: Option<usize>,
    },
    /// In its optimised code. A continuation was called by the first code for the same call.
    Optimised {
        index: usize,
        inst: Option<Inst>,
        is_continuation: bool,
    },
    Foreign(usize),
}

/// A line for `location`, and one for each place that it was inlined at.
fn source_lines(module: &Module, mut location: Md) -> Vec<String> {
    let metadata = &module.metadata;
    let field = |node: ir_core::Node<'_>, name: &str| {
        node.kind().fields().iter().find(|field| field.name == name).map_or(Md::NULL, |&field| node.get(field))
    };
    let text = |md: Md| module.symbols.lossy(md.as_string().unwrap_or_default());
    let mut lines = Vec::new();
    while let Some(node) = metadata.get_as(location, NodeKind::Location).filter(|_| lines.len() < MAX_LINES) {
        let mut scopes = std::iter::successors(metadata.get(node.get(di::location::SCOPE)), |&scope| {
            metadata.get(field(scope, "scope"))
        })
        .take(1000)
        .peekable();
        let file = scopes
            .peek()
            .and_then(|&scope| metadata.get_as(field(scope, "file"), NodeKind::File))
            .map(|file| text(file.get(di::file::FILENAME)));
        let function = scopes
            .find(|scope| scope.kind() == NodeKind::Subprogram)
            .map(|subprogram| text(subprogram.get(di::subprogram::NAME)));
        let (line, column) = (node.int(di::location::LINE), node.int(di::location::COLUMN));
        location = node.get(di::location::INLINED_AT);
        let inlined = function.filter(|_| !location.is_null()).map(|function| format!("{function} (inlined)"));
        lines.push(format!("{} at {}:{line}:{column}", inlined.unwrap_or_default(), file.unwrap_or_default()));
    }
    lines
}

/// The name of the function or library that holds `ip`; none if it is this program itself.
fn foreign_name(ip: usize) -> Option<String> {
    let lookup = |address: usize| {
        // SAFETY: `dladdr` fills the structure, in which null is a valid value for each field.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address as _, &mut info) != 0).then_some(info)
        }
    };
    let info = lookup(ip)
        .filter(|info| lookup(foreign_name as *const () as usize).is_none_or(|own| own.dli_fbase != info.dli_fbase))?;
    // SAFETY: the names that `dladdr` gives are null or C strings.
    let text =
        |name: *const std::ffi::c_char| (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_string_lossy());
    let library = text(info.dli_fname)?.rsplit('/').next()?.to_owned();
    Some(text(info.dli_sname).map_or_else(|| format!("a function of {library}"), |name| format!("{name} in {library}")))
}

impl Linker<'_> {
    /// `operation` is where the interpreter was, if this is the innermost of the modules' frames.
    fn frame(&self, ip: usize, operation: Option<usize>) -> Frame {
        let holds = |code: &Placed| (code.entry..code.end).contains(&ip);
        let frame =
            |(index, callable): (usize, &Callable)| match callable.versions.iter().find(|(code, ..)| holds(code)) {
                Some((code, origins, is_continuation)) => Some(Frame::Optimised {
                    index,
                    inst: origins.at((ip - code.start) as u32),
                    is_continuation: *is_continuation,
                }),
                None => callable.code.filter(holds).map(|code| Frame::Own {
                    index,
                    offset: (ip - code.start) as u32,
                    operation,
                }),
            };
        self.callables.iter().enumerate().find_map(frame).unwrap_or(Frame::Foreign(ip))
    }

    fn instruction(&mut self, index: usize, offset: u32, operation: Option<usize>) -> Option<Inst> {
        let owner = self.callables[index].owner;
        self.units[owner.unit].compiler.set_records_origins(true);
        if self.is_interpreted(owner) {
            return self.interpreted_instruction(index, offset, operation);
        }
        self.first_code(owner).ok()?;
        self.units[owner.unit].compiler.origins().at(offset)
    }

    fn lines(&mut self, frame: Frame) -> Vec<String> {
        let (owner, inst) = match frame {
            Frame::Optimised { index, inst, .. } => (self.callables[index].owner, inst),
            Frame::Foreign(ip) => return foreign_name(ip).into_iter().collect(),
            Frame::Own { index, offset, operation } => {
                (self.callables[index].owner, self.instruction(index, offset, operation))
            }
        };
        let (source, mut scratch) = (self.units[owner.unit].source, Body::default());
        let describe = |(body, inst): (&Body, Inst)| match source_lines(source.module, body.location(inst)) {
            lines if lines.is_empty() => body
                .position(inst)
                .and_then(|offset| source.origin.place(offset))
                .map(|place| format!(" at {place}"))
                .into_iter()
                .collect(),
            lines => lines,
        };
        let mut lines =
            source.bodies.load(source.module, owner.id, &mut scratch).ok().zip(inst).map(describe).unwrap_or_default();
        let outermost = lines.pop().unwrap_or_default();
        lines.push(format!("{}{outermost}", source.module.global_text(owner.id)));
        lines
    }
}

/// The backtrace for frames at the addresses `ips`, innermost first. `registers` are those of the interrupted code.
pub fn describe(linker: &mut Linker<'_>, ips: &[usize], registers: &[usize], is_cut_short: bool) -> String {
    let (mut frames, mut is_continued) = (Vec::new(), false);
    let mut operation = ips.first().and_then(|&ip| linker.running_operation(ip, registers));
    for run in ips.chunk_by(|a, b| a == b) {
        let frame = linker.frame(run[0], operation);
        operation = operation.filter(|_| matches!(frame, Frame::Foreign(_)));
        frames.extend(std::iter::repeat_n(frame, run.len() - usize::from(is_continued)));
        is_continued = matches!(frame, Frame::Optimised { is_continuation: true, .. });
    }
    // What started the program is of no interest.
    frames.truncate(frames.iter().rposition(|frame| !matches!(frame, Frame::Foreign(_))).map_or(0, |last| last + 1));
    let (mut text, mut number) = (String::new(), 0);
    let mut runs = frames.chunk_by(|a, b| a == b).peekable();
    while let Some(run) = runs.next_if(|_| number < MAX_LINES) {
        for line in linker.lines(run[0]) {
            let _ = writeln!(text, "  {number}: {line}");
            number += 1;
        }
        if run.len() > 1 {
            let _ = writeln!(
                text,
                "     ... and {}{} more times",
                if is_cut_short && runs.peek().is_none() { "at least " } else { "" },
                run.len() - 1
            );
        }
    }
    text + if runs.peek().is_some() { "     ...\n" } else { "" }
}
