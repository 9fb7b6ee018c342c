//! The line table: each function's sequence of rows, and a unit's header with its files.

use gimli::constants::*;
use ir_core::{HashMap, Md, Module};
use ir_core::{Node, NodeKind, di};

use super::function::Code;
use super::writer::push_string;
use super::{Field, Hole, Piece};
use crate::leb128::{push_sleb, push_uleb};
use crate::lir::Label;

const LINE_BASE: i64 = -5;
const LINE_RANGE: i64 = 14;
/// How many operands each standard opcode has. The special opcodes come after them.
const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
const OPCODE_BASE: i64 = OPERAND_COUNTS.len() as i64 + 1;
/// This much assembly that we wrote ourselves is surely less than 64 KiB of code.
const NEAR_TEXT_BYTES: u32 = 1 << 14;

/// The `DIFile` of a function or of a block within one.
pub(super) fn file_of(module: &Module, scope: Md) -> Md {
    module.metadata.get(scope).map_or(Md::NULL, |scope| match scope.kind() {
        NodeKind::Subprogram => scope.get(di::subprogram::FILE),
        NodeKind::LexicalBlock => scope.get(di::lexical_block::FILE),
        NodeKind::LexicalBlockFile => scope.get(di::lexical_block_file::FILE),
        _ => Md::NULL,
    })
}

/// The registers of the line program, as the rows so far have left them.
struct Sequence<'a> {
    code: &'a Code<'a>,
    out: Piece,
    address: Label,
    file: Option<Md>,
    line: i64,
    column: u64,
}

impl Sequence<'_> {
    fn set_address(&mut self, label: Label) {
        self.out.bytes.extend([0, 9, DW_LNE_set_address.0]);
        self.out.hole(self.code.address(label));
    }

    /// Moves to `label`, giving the distance that is left for the next opcode to advance by.
    fn advance(&mut self, label: Label, most_left: u32) -> u32 {
        let (stream, from) = (self.code.stream, std::mem::replace(&mut self.address, label));
        let distance = stream.offset_of(label) - stream.offset_of(from);
        if !stream.is_text() && distance <= most_left {
            return distance;
        } else if !stream.is_text() {
            self.out.bytes.push(DW_LNS_advance_pc.0);
            push_uleb(&mut self.out.bytes, distance.into());
        } else if distance > NEAR_TEXT_BYTES || self.code.has_inline_assembly {
            self.set_address(label);
        } else if from != label {
            self.out.bytes.push(DW_LNS_fixed_advance_pc.0);
            self.out.hole(Hole::Field(Field::Length(stream.owner(), [from.0, label.0], 2)));
        }
        0
    }

    fn row(&mut self, label: Label, file: Md, line: i64, column: u64) {
        if self.file.replace(file) != Some(file) {
            self.out.bytes.push(DW_LNS_set_file.0);
            self.out.hole(Hole::File(file));
        }
        if std::mem::replace(&mut self.column, column) != column {
            self.out.bytes.push(DW_LNS_set_column.0);
            push_uleb(&mut self.out.bytes, column);
        }
        let mut lines = line - std::mem::replace(&mut self.line, line);
        if !(LINE_BASE..LINE_BASE + LINE_RANGE).contains(&lines) {
            self.out.bytes.push(DW_LNS_advance_line.0);
            push_sleb(&mut self.out.bytes, std::mem::take(&mut lines));
        }
        let opcode = lines - LINE_BASE + OPCODE_BASE;
        let distance = self.advance(label, ((255 - opcode) / LINE_RANGE) as u32);
        self.out.bytes.push((opcode + LINE_RANGE * i64::from(distance)) as u8);
    }
}

/// The rows of a function.
pub(super) fn sequence(code: &Code, subprogram: Node) -> Piece {
    let module = code.stream.module();
    let mut rows = Sequence { code, out: Piece::default(), address: code.start, file: None, line: 1, column: 0 };
    rows.out.bytes.reserve(32 + 4 * code.locations.len());
    rows.set_address(code.start);
    let first_line = [di::subprogram::SCOPE_LINE, di::subprogram::LINE].map(|field| subprogram.int(field));
    let first_line = first_line.into_iter().find(|&line| line != 0).unwrap_or(0);
    rows.row(code.start, subprogram.get(di::subprogram::FILE), first_line as i64, 0);
    let (mut is_in_prologue, mut scope, mut file) = (true, Md::NULL, Md::NULL);
    for (label, location) in code.rows() {
        let Some(location) = module.metadata.get_as(location, NodeKind::Location) else { continue };
        let line = location.int(di::location::LINE);
        if line == 0 && is_in_prologue {
            continue;
        } else if std::mem::take(&mut is_in_prologue) {
            rows.out.bytes.push(DW_LNS_set_prologue_end.0);
        }
        if std::mem::replace(&mut scope, location.get(di::location::SCOPE)) != scope {
            file = file_of(module, scope);
        }
        rows.row(label, file, line as i64, location.int(di::location::COLUMN));
    }
    rows.advance(code.end, 0);
    rows.out.bytes.extend([0, 1, DW_LNE_end_sequence.0]);
    rows.out
}

/// A unit's files, numbered as they are met. The first is its own.
pub(super) struct Files<'a> {
    module: &'a Module,
    version: u8,
    /// Each file's name and the number of its directory.
    files: Vec<(Md, usize)>,
    directories: Vec<Md>,
    directory_numbers: HashMap<Md, usize>,
    by_path: HashMap<Vec<u8>, usize>,
    by_node: HashMap<Md, usize>,
}

impl<'a> Files<'a> {
    pub fn new(module: &'a Module, version: u8, own: Md) -> Self {
        let (files, directories, directory_numbers, by_path, by_node) = Default::default();
        let mut files = Self { module, version, files, directories, directory_numbers, by_path, by_node };
        files.number(own);
        files
    }

    pub fn number(&mut self, file: Md) -> u64 {
        let index = *self.by_node.entry(file).or_insert_with(|| {
            let node = self.module.metadata.get_as(file, NodeKind::File);
            let [name, directory] =
                [di::file::FILENAME, di::file::DIRECTORY].map(|field| node.map_or(Md::NULL, |node| node.get(field)));
            let text = |md: Md| md.as_string().map_or(&[][..], |text| &self.module.symbols[text]);
            let is_absolute = text(name).starts_with(b"/");
            let path = if is_absolute { text(name).to_vec() } else { [text(directory), b"/", text(name)].concat() };
            *self.by_path.entry(path).or_insert_with(|| {
                let directory = match directory {
                    Md::NULL if !self.files.is_empty() => 0,
                    _ => *self.directory_numbers.entry(directory).or_insert_with(|| {
                        self.directories.push(directory);
                        self.directories.len() - 1
                    }),
                };
                self.files.push((name, directory));
                self.files.len() - 1
            })
        });
        index as u64 + u64::from(self.version == 4)
    }

    /// What comes before the sequences, which take `sequence_bytes`.
    pub fn header(&self, sequence_bytes: usize) -> Vec<u8> {
        // An empty name would end the list.
        let path = |path: Md, default: &'static [u8]| {
            let path = path.as_string().map(|path| &self.module.symbols[path]);
            path.filter(|path| !matches!(path, [] | [0, ..])).unwrap_or(default)
        };
        let mut rest = vec![1, 1, 1, LINE_BASE as u8, LINE_RANGE as u8, OPCODE_BASE as u8];
        rest.extend(OPERAND_COUNTS);
        let (as_path, is_old) = ([DW_LNCT_path.0 as u8, DW_FORM_string.0 as u8], self.version == 4);
        if !is_old {
            rest.extend([1, as_path[0], as_path[1]]);
            push_uleb(&mut rest, self.directories.len() as u64);
        }
        for &directory in &self.directories[usize::from(is_old)..] {
            push_string(&mut rest, path(directory, b"."));
        }
        if is_old {
            rest.push(0);
        } else {
            rest.extend([2, as_path[0], as_path[1], DW_LNCT_directory_index.0 as u8, DW_FORM_udata.0 as u8]);
            push_uleb(&mut rest, self.files.len() as u64);
        }
        for &(name, directory) in &self.files {
            push_string(&mut rest, path(name, b"<unknown>"));
            push_uleb(&mut rest, directory as u64);
            rest.extend(if is_old { &[0, 0][..] } else { &[] });
        }
        rest.extend(is_old.then_some(0));
        let version = if is_old { &[4, 0][..] } else { &[5, 0, 8, 0] };
        let length = (version.len() + 4 + rest.len() + sequence_bytes) as u32;
        [&length.to_le_bytes(), version, &(rest.len() as u32).to_le_bytes(), &rest].concat()
    }
}
