//! The description of a compiled function: its lines, its blocks and inlined calls, and where its variables are.
//!
//! An inlined call points to an entry that only names the function; its variables are described in full at each call.

use gimli::constants::*;
use ir_core::{Body, HashMap, Md, RecordKind};
use ir_core::{Node, NodeKind, di, dwarf as ir};
use smallvec::SmallVec;
use x86::Reg;

use super::expression::Start;
use super::{Entity, Field, Hole, Piece, Table, Writer, described_unit, line};
use crate::Stream;
use crate::leb128::push_uleb;
use crate::lir::Label;

/// Where the operand of a debug record is. Offsets count from the stack pointer before the call that entered the
/// function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]

pub(crate) enum Storage {
    Register(Reg),
    /// It is stored in the frame.
    InFrame(i32),
    /// It is this address in the frame.
    FrameAddress(i32),
    Constant(i64),
}

/// Where a tier has put a variable, or a fragment of one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VariableHome {
    /// An index into the body's records.
    pub record: u32,
    /// The code in which this holds, if that is not the whole function. Fragments that hold together have equal
    /// ranges, and are listed together.
    pub range: Option<(Label, Label)>,
    pub storage: Storage,
}

/// A function's code, with its labels bound.
pub(crate) struct Code<'a> {
    pub stream: &'a Stream<'a>,
    pub body: &'a Body,
    pub start: Label,
    pub end: Label,
    /// Where each source location starts, in the order of the code. Each covers at least one instruction.
    pub locations: &'a [(Label, ir_core::Inst)],
    pub variables: &'a [VariableHome],
    pub has_inline_assembly: bool,
}

impl Code<'_> {
    /// Each `DILocation`, with its start.
    pub(super) fn rows(&self) -> impl Iterator<Item = (Label, Md)> {
        self.locations.iter().map(|&(label, inst)| (label, self.body.location(inst)))
    }

    pub(super) fn address(&self, label: Label) -> Hole {
        let stream = self.stream;
        let point = if stream.is_text() { label.0 } else { stream.offset_of(label) - stream.offset_of(self.start) };
        Hole::Field(Field::Code(stream.owner(), point))
    }
}

/// One function's pieces of each table.
#[derive(Debug)]
pub(crate) struct FunctionDescription {
    pub(super) unit: Md,
    pub(super) subprogram: Md,
    /// Its first address, and the one after its last.
    pub(super) bounds: [Hole; 2],
    pub(super) entity: Entity,
    pub(super) lines: Piece,
    pub(super) ranges: Piece,
    pub(super) locations: Piece,
}

/// Appends a range to a list of them, or the start of an entry to a list of locations.
pub(super) fn push_range(list: &mut Piece, version: u8, kind: u8, bounds: [Hole; 2]) {
    list.bytes.extend((version != 4).then_some(kind));
    bounds.into_iter().for_each(|bound| list.hole(bound));
}

pub(super) fn end_list(list: &mut Piece, version: u8) {
    list.bytes.extend_from_slice(&[0; 16][..if version == 4 { 16 } else { 1 }]);
}

/// How large `list` will be. Each of its holes is for an address.
fn list_size(list: &Piece) -> u32 {
    (list.bytes.len() + 8 * list.holes.len()) as u32
}

/// The function, a block, or an inlined function, at one place of inlining.
#[derive(Default)]
struct Scope {
    node: Md,
    inlined_at: Md,
    parent: usize,
    children: SmallVec<[u32; 4]>,
    ranges: SmallVec<[(Label, Label); 2]>,
}

/// A function's scopes. The first is the function itself.
struct Scopes {
    list: Vec<Scope>,
    positions: HashMap<(Md, Md), usize>,
}

/// A variable's scope, its place among the parameters or after them, its node, and one of its homes.
type Listed = (usize, u64, Md, Option<VariableHome>);

impl Writer<'_> {
    /// Passes over the scopes that only change the file.
    fn proper_scope(&self, mut scope: Md) -> Md {
        for _ in 0..ir_core::MAX_NESTING {
            let Some(block) = self.node(scope, NodeKind::LexicalBlockFile) else { break };
            scope = block.get(di::lexical_block_file::SCOPE);
        }
        scope
    }

    fn scope_of(&self, location: Md) -> (Md, Md) {
        self.node(location, NodeKind::Location).map_or((Md::NULL, Md::NULL), |location| {
            (self.proper_scope(location.get(di::location::SCOPE)), location.get(di::location::INLINED_AT))
        })
    }

    /// Finds a scope, adding it and those around it if they are new.
    fn enter_scope(&self, scopes: &mut Scopes, mut key: (Md, Md)) -> usize {
        let first_new = scopes.list.len();
        let known = loop {
            match scopes.positions.get(&key) {
                Some(&known) if known < first_new => break known,
                None if !key.0.is_null() => {}
                _ => break 0,
            }
            let (node, inlined_at) = key;
            scopes.positions.insert(key, scopes.list.len());
            scopes.list.push(Scope { node, inlined_at, ..Scope::default() });
            key = match self.node(node, NodeKind::LexicalBlock) {
                Some(block) => (self.proper_scope(block.get(di::lexical_block::SCOPE)), inlined_at),
                None => self.scope_of(inlined_at),
            };
        };
        (first_new..scopes.list.len()).rev().fold(known, |parent, child| {
            scopes.list[child].parent = parent;
            scopes.list[parent].children.push(child as u32);
            child
        })
    }

    fn scopes(&self, code: &Code, subprogram: Md) -> Scopes {
        let own = Scope { node: subprogram, ..Scope::default() };
        let mut scopes = Scopes { list: vec![own], positions: [((subprogram, Md::NULL), 0)].into_iter().collect() };
        let mut starts = code.rows().map(|(label, location)| (label, self.scope_of(location))).peekable();
        while let Some((start, key)) = starts.next() {
            while starts.next_if(|&(_, next)| next == key).is_some() {}
            let end = starts.peek().map_or(code.end, |&(label, _)| label);
            let mut position = self.enter_scope(&mut scopes, key);
            while position != 0 {
                let scope = &mut scopes.list[position];
                match scope.ranges.last_mut() {
                    Some(last) if last.1 == start => last.1 = end,
                    _ => scope.ranges.push((start, end)),
                }
                position = scope.parent;
            }
        }
        scopes
    }

    /// The variables of the scopes that have code: by scope, parameters first, and each one's homes together.
    fn variables(&self, code: &Code, scopes: &Scopes, retained: &[Md]) -> Vec<Listed> {
        let body = code.body;
        let record_key = |index: usize| (body.records[index].variable, self.scope_of(body.records[index].location).1);
        let with_homes = code.variables.iter().map(|&home| (record_key(home.record as usize), Some(home)));
        let without = (0..body.records.len()).map(record_key).chain(retained.iter().map(|&node| (node, Md::NULL)));
        let mut ranks = HashMap::default();
        let list = |((node, inlined_at), home): ((Md, Md), Option<VariableHome>)| {
            let variable = self.node(node, NodeKind::LocalVariable)?;
            let key = (self.proper_scope(variable.get(di::local_variable::SCOPE)), inlined_at);
            let (scope, next_rank) = (*scopes.positions.get(&key)?, ranks.len() as u64);
            let rank = *ranks.entry((node, scope)).or_insert(next_rank);
            let argument = variable.int(di::local_variable::ARG).wrapping_sub(1) & 0xffff;
            (home.is_some() || rank == next_rank).then_some((scope, argument << 32 | rank, node, home))
        };
        let mut listed: Vec<_> = with_homes.chain(without.map(|key| (key, None))).filter_map(list).collect();
        listed.sort_by_key(|&(scope, order, ..)| (scope, order));
        listed
    }

    fn bounds(&mut self, code: &Code, (start, end): (Label, Label)) {
        self.hole(DW_AT_low_pc, DW_FORM_addr, code.address(start));
        if code.stream.is_text() {
            let length = Field::Length(code.stream.owner(), [start.0, end.0], 4);
            self.hole(DW_AT_high_pc, DW_FORM_data4, Hole::Field(length));
        } else {
            self.attribute(DW_AT_high_pc, DW_FORM_data4);
            self.piece.bytes.extend((code.stream.offset_of(end) - code.stream.offset_of(start)).to_le_bytes());
        }
    }

    fn extent(&mut self, code: &Code, ranges: &[(Label, Label)], list: &mut Piece) {
        if let [only] = *ranges {
            return self.bounds(code, only);
        }
        self.hole(DW_AT_ranges, DW_FORM_sec_offset, Hole::Field(Field::Offset(Table::Ranges, list_size(list))));
        for &(start, end) in ranges {
            push_range(list, self.version, DW_RLE_start_end.0, [start, end].map(|label| code.address(label)));
        }
        end_list(list, self.version);
    }

    fn local_location(&self, body: &Body, homes: &[Listed]) -> Piece {
        self.location(homes.iter().filter_map(|&(.., home)| home).map(|VariableHome { record, storage, .. }| {
            let record = &body.records[record as usize];
            match record.kind {
                RecordKind::Declare => (Start::Address(storage), record.expression),
                RecordKind::Assign => (Start::Address(storage), record.address_expression),
                _ => (Start::Value(storage), record.expression),
            }
        }))
    }

    fn local_variable(&mut self, code: &Code, homes: &[Listed], list: &mut Piece) {
        let (range_of, md) = (|&(.., home): &Listed| home.and_then(|home| home.range), homes[0].2);
        let Some(node) = self.node(md, NodeKind::LocalVariable) else { return };
        // The bounds of an array may be in such a variable.
        if node.int(di::local_variable::FLAGS) as u32 & ir::DIFlagArtificial != 0 {
            self.piece.hole(Hole::Anchor(md));
        }
        let is_parameter = node.int(di::local_variable::ARG) != 0;
        self.leaf(if is_parameter { DW_TAG_formal_parameter } else { DW_TAG_variable }, |this| {
            this.local_variable_attributes(node);
            if homes.iter().all(|home| range_of(home).is_none()) {
                return this.expression(DW_AT_location, &this.local_location(code.body, homes));
            }
            let position = Field::Offset(Table::Locations, list_size(list));
            this.hole(DW_AT_location, DW_FORM_sec_offset, Hole::Field(position));
            for together in homes.chunk_by(|a, b| range_of(a) == range_of(b)) {
                let (start, end) = range_of(&together[0]).unwrap_or((code.start, code.end));
                let bytes = this.local_location(code.body, together).bytes;
                let Ok(length @ 1..) = u16::try_from(bytes.len()) else { continue };
                push_range(list, this.version, DW_LLE_start_end.0, [start, end].map(|label| code.address(label)));
                match this.version {
                    4 => list.bytes.extend(length.to_le_bytes()),
                    _ => push_uleb(&mut list.bytes, length.into()),
                }
                list.bytes.extend(bytes);
            }
            end_list(list, this.version);
        });
    }

    fn call_site(&mut self, location: Node) {
        let file = line::file_of(self.module, location.get(di::location::SCOPE));
        self.hole(DW_AT_call_file, DW_FORM_udata, Hole::File(file));
        self.unsigned(DW_AT_call_line, location.int(di::location::LINE));
        self.nonzero(DW_AT_call_column, location.int(di::location::COLUMN));
    }

    /// Describes a function, if it has debug information.
    pub fn function(&mut self, code: &Code) -> Option<Box<FunctionDescription>> {
        let subprogram = code.body.subprogram();
        let node = self.node(subprogram, NodeKind::Subprogram)?;
        let unit = node.get(di::subprogram::UNIT);
        let is_full = described_unit(self.module, unit)?.int(di::compile_unit::EMISSION_KIND) == ir::FullDebug.into();
        let retained = if is_full { self.elements(node.get(di::subprogram::RETAINED_NODES)) } else { &[] };
        let scopes = self.scopes(code, subprogram);
        let variables = if is_full { self.variables(code, &scopes, retained) } else { Vec::new() };
        let (mut ranges, mut locations) = (Piece::default(), Piece::default());

        let own = self.open(DW_TAG_subprogram, |this| {
            this.bounds(code, (code.start, code.end));
            this.block(DW_AT_frame_base, DW_FORM_exprloc, &[DW_OP_call_frame_cfa.0]);
            this.subprogram_attributes(node);
        });
        if is_full {
            self.template_parameters(node.get(di::subprogram::TEMPLATE_PARAMS), 0);
        }
        for &md in retained.iter().filter(|&&md| self.module.metadata.get_as(md, NodeKind::ImportedEntity).is_some()) {
            self.piece.hole(Hole::Wanted(md));
        }
        // Each step enters a scope, or closes the entry of one.
        let mut steps = vec![Ok(0)];
        while let Some(step) = steps.pop() {
            let Ok(position) = step.map_err(|open| self.close(open)) else { continue };
            let scope = &scopes.list[position];
            let rest = &variables[variables.partition_point(|&(scope, ..)| scope < position)..];
            let own_variables = &rest[..rest.partition_point(|&(scope, ..)| scope == position)];
            let call = self.node(scope.node, NodeKind::Subprogram).and(self.node(scope.inlined_at, NodeKind::Location));
            if let Some(call) = call {
                steps.push(Err(self.open(DW_TAG_inlined_subroutine, |this| {
                    this.reference(DW_AT_abstract_origin, scope.node);
                    this.extent(code, &scope.ranges, &mut ranges);
                    this.call_site(call);
                })));
            } else if position != 0 && !own_variables.is_empty() {
                steps.push(Err(self.open(DW_TAG_lexical_block, |this| this.extent(code, &scope.ranges, &mut ranges))));
            }
            for homes in own_variables.chunk_by(|a, b| a.1 == b.1) {
                self.local_variable(code, homes, &mut locations);
            }
            if position == 0 && is_full && self.signature(node).get(1..).is_some_and(|rest| rest.ends_with(&[Md::NULL]))
            {
                self.leaf(DW_TAG_unspecified_parameters, |_| {});
            }
            steps.extend(scope.children.iter().rev().map(|&child| Ok(child as usize)));
        }
        self.leave_open(own);
        Some(Box::new(FunctionDescription {
            unit,
            subprogram,
            bounds: [code.start, code.end].map(|label| code.address(label)),
            entity: Entity { piece: self.piece.take(), parent: self.subprogram_parent(node) },
            lines: line::sequence(code, node),
            ranges,
            locations,
        }))
    }
}
