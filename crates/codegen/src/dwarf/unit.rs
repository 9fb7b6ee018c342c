//! A compile unit: its own entry, and joining the pieces that it reaches into its share of each table.
//!
//! Units stand alone, so one that uses another's type has a copy of it.

use gimli::constants::*;
use ir_core::{HashMap, Md, Module, Symbol};
use ir_core::{Node, NodeKind, di, dwarf as ir};

use super::function::{end_list, push_range};
use super::line::Files;
use super::{Contents, Entities, Entity, Field, FunctionDescription, Hole, Piece, Table, Writer};
use crate::leb128::push_uleb;

/// The languages of DWARF 6 that DWARF 5 also has.
const LANGUAGES: [(u32, u32); 10] = [
    (ir::DW_LNAME_Ada, ir::DW_LANG_Ada95),
    (ir::DW_LNAME_C, ir::DW_LANG_C11),
    (ir::DW_LNAME_C_plus_plus, ir::DW_LANG_C_plus_plus_14),
    (ir::DW_LNAME_D, ir::DW_LANG_D),
    (ir::DW_LNAME_Fortran, ir::DW_LANG_Fortran08),
    (ir::DW_LNAME_Go, ir::DW_LANG_Go),
    (ir::DW_LNAME_ObjC, ir::DW_LANG_ObjC),
    (ir::DW_LNAME_ObjC_plus_plus, ir::DW_LANG_ObjC_plus_plus),
    (ir::DW_LNAME_Rust, ir::DW_LANG_Rust),
    (ir::DW_LNAME_Swift, ir::DW_LANG_Swift),
];

/// The size of the header before a unit's lists of ranges or of locations, in DWARF 5.
const LIST_HEADER_BYTES: usize = 12;

pub(super) struct Unit<'a> {
    file: Md,
    version: u8,
    own: Entity,
    ranges: Piece,
    functions: Vec<&'a FunctionDescription>,
}

impl Writer<'_> {
    pub(super) fn unit<'f>(&mut self, node: Node, functions: Vec<&'f FunctionDescription>) -> Unit<'f> {
        use di::compile_unit::*;
        let mut ranges = Piece::default();
        _ = self.open(DW_TAG_compile_unit, |this| {
            this.string(DW_AT_producer, node.get(PRODUCER));
            let renamed = LANGUAGES.into_iter().find(|&(name, _)| u64::from(name) == node.int(SOURCE_LANGUAGE_NAME));
            let language = Some(node.int(LANGUAGE)).filter(|&language| language != di::ABSENT);
            this.nonzero(DW_AT_language, language.or(renamed.map(|(_, language)| language.into())).unwrap_or(0));
            if let Some(file) = this.node(node.get(FILE), NodeKind::File) {
                this.string(DW_AT_name, file.get(di::file::FILENAME));
                this.string(DW_AT_comp_dir, file.get(di::file::DIRECTORY));
            }
            this.hole(DW_AT_stmt_list, DW_FORM_sec_offset, Hole::Field(Field::Offset(Table::Lines, 0)));
            if !functions.is_empty() {
                this.attribute(DW_AT_low_pc, DW_FORM_addr);
                this.piece.bytes.extend([0; 8]);
                this.hole(DW_AT_ranges, DW_FORM_sec_offset, Hole::Field(Field::Offset(Table::Ranges, 0)));
                for function in &functions {
                    push_range(&mut ranges, this.version, DW_RLE_start_end.0, function.bounds);
                }
                end_list(&mut ranges, this.version);
            }
        });
        if node.int(EMISSION_KIND) == ir::FullDebug.into() {
            for &md in [GLOBALS, ENUMS, RETAINED_TYPES, IMPORTS]
                .iter()
                .flat_map(|&list| self.module.metadata.elements(node.get(list)))
            {
                let both = self.node(md, NodeKind::GlobalVariableExpression);
                self.piece.hole(Hole::Wanted(both.map_or(md, |both| both.get(di::global_variable_expression::VAR))));
            }
        }
        let own = Entity { piece: self.piece.take(), parent: Md::NULL };
        Unit { file: node.get(FILE), version: self.version, own, ranges, functions }
    }
}

/// An entity's place in a unit's tree. The unit itself is the first, so zero also stands for none.
#[derive(Clone, Copy)]
struct Placed<'a> {
    entity: &'a Entity,
    /// The pieces of other tables that go with it.
    others: Option<[(Table, &'a Piece); 3]>,
    first_child: u32,
    next_sibling: u32,
    /// Where its entry starts; zero until it is written.
    offset: u32,
}

struct Joiner<'a> {
    module: &'a Module,
    entities: &'a Entities,
    /// For each entity, its position in the tree.
    places: &'a mut [u32],
    tree: Vec<Placed<'a>>,
    tables: [Contents; 6],
    /// Where the current function's piece of each table starts.
    starts: [u32; 6],
    files: Files<'a>,
    codes: HashMap<(Symbol, bool), u64>,
    /// The fields that refer to entries, and to which.
    references: Vec<(u32, u32)>,
}

impl Unit<'_> {
    /// The nodes whose entries the unit itself and its functions need.
    pub fn needs(&self) -> impl Iterator<Item = Md> {
        let entities = self.functions.iter().map(|function| &function.entity).chain([&self.own]);
        entities.flat_map(|entity| entity.piece.needs().chain([entity.parent]))
    }

    /// The unit's share of each table. `places` is all zeros before and after.
    pub fn join(&self, module: &Module, entities: &Entities, places: &mut Vec<u32>) -> [Contents; 6] {
        places.resize(entities.list.len(), 0);
        let (tree, tables, starts, codes, references) = Default::default();
        let files = Files::new(module, self.version, self.file);
        let mut joiner = Joiner { module, entities, places, tree, tables, starts, files, codes, references };
        let used = joiner.build_tree(self);
        if joiner.tree.len() > 1 {
            joiner.write(self);
        }
        used.into_iter().for_each(|position| joiner.places[position] = 0);
        joiner.tables
    }
}

impl<'a> Joiner<'a> {
    fn place(&mut self, entity: &'a Entity, others: Option<[(Table, &'a Piece); 3]>) -> u32 {
        self.tree.push(Placed { entity, others, first_child: 0, next_sibling: 0, offset: 0 });
        self.tree.len() as u32 - 1
    }

    fn place_of(&self, node: Md) -> u32 {
        self.entities.position(node).map_or(0, |position| self.places[position])
    }

    /// Gives the positions of the entities that it has placed.
    fn build_tree(&mut self, unit: &'a Unit) -> Vec<usize> {
        let (entities, mut used, mut definitions) = (self.entities, Vec::new(), HashMap::default());
        self.place(&unit.own, None);
        for &FunctionDescription { subprogram, entity, lines, ranges, locations, .. } in &unit.functions {
            let others = [(Table::Lines, lines), (Table::Ranges, ranges), (Table::Locations, locations)];
            definitions.insert(*subprogram, self.place(entity, Some(others)));
        }
        let mut reach = |this: &mut Self, node| {
            let position = entities.position(node).filter(|&position| this.places[position] == 0)?;
            used.push(position);
            this.places[position] = this.place(&entities.list[position], None);
            Some(this.places[position])
        };
        // A function writes these itself.
        for &(_, hole) in unit.functions.iter().flat_map(|function| &function.entity.piece.holes) {
            if let Hole::Anchor(node) = hole
                && let Some(place) = reach(self, node)
            {
                self.tree[place as usize].offset = u32::MAX;
            }
        }
        let mut parents = Vec::new();
        while let Some(&Placed { entity, .. }) = self.tree.get(parents.len()) {
            entity.piece.needs().for_each(|node| _ = reach(self, node));
            parents.push(definitions.get(&entity.parent).copied().unwrap_or_else(|| {
                reach(self, entity.parent);
                self.place_of(entity.parent)
            }));
        }
        for (child, &parent) in parents.iter().enumerate().skip(1).rev() {
            if self.tree[child].offset == 0 {
                let first = &mut self.tree[parent as usize].first_child;
                self.tree[child].next_sibling = std::mem::replace(first, child as u32);
            }
        }
        used
    }

    fn code(&mut self, shape: Symbol, has_children: bool) -> u64 {
        let next = self.codes.len() as u64 + 1;
        *self.codes.entry((shape, has_children)).or_insert_with(|| {
            let (out, shape) = (&mut self.tables[Table::Abbreviations as usize].bytes, &self.module.symbols[shape]);
            push_uleb(out, next);
            push_uleb(out, u16::from_le_bytes([shape[0], shape[1]]).into());
            out.push(has_children.into());
            out.extend(shape[2..].iter().chain(&[0, 0]));
            next
        })
    }

    /// Appends `piece` to a table. Gives whether its first entry has children, as it does if it `gains_children`.
    fn append(&mut self, table: Table, piece: &Piece, gains_children: bool) -> bool {
        let (mut out, mut copied, mut first) = (std::mem::take(&mut self.tables[table as usize]), 0, None);
        for &(offset, hole) in &piece.holes {
            if offset as usize != copied {
                out.bytes.extend_from_slice(&piece.bytes[copied..offset as usize]);
                copied = offset as usize;
            }
            let here = out.bytes.len() as u32;
            match hole {
                Hole::Start { shape, has_children } => {
                    let has_children = has_children || (first.is_none() && gains_children);
                    first.get_or_insert(has_children);
                    push_uleb(&mut out.bytes, self.code(shape, has_children));
                }
                Hole::Reference(node) => {
                    self.references.push((here, self.place_of(node)));
                    out.bytes.extend([0; 4]);
                }
                Hole::Next => out.bytes.extend((here + 4).to_le_bytes()),
                Hole::Wanted(_) => {}
                Hole::Anchor(node) => {
                    if let place @ 1.. = self.place_of(node) {
                        self.tree[place as usize].offset = here;
                    }
                }
                Hole::File(file) => push_uleb(&mut out.bytes, self.files.number(file)),
                Hole::Field(mut field) => {
                    if let Field::Offset(table, offset) = &mut field {
                        *offset += self.starts[*table as usize];
                    }
                    out.fields.push((here, field));
                    out.bytes.extend([0; 8]);
                    out.bytes.truncate((here + u32::from(field.width())) as usize);
                }
            }
        }
        out.bytes.extend_from_slice(&piece.bytes[copied..]);
        self.tables[table as usize] = out;
        first == Some(true)
    }

    fn len(&self, table: Table) -> u32 {
        self.tables[table as usize].bytes.len() as u32
    }

    /// Writes the entry at `place`, and gives whether it has children.
    fn write_entry(&mut self, place: u32, gains_children: bool) -> bool {
        let Placed { entity, others, .. } = self.tree[place as usize];
        self.tree[place as usize].offset = self.len(Table::Info);
        for (table, piece) in others.into_iter().flatten() {
            self.starts[table as usize] = self.len(table);
            self.append(table, piece, false);
        }
        self.append(Table::Info, &entity.piece, gains_children)
    }

    /// Writes `root` and what is within it.
    fn write_subtree(&mut self, root: u32) {
        // For each open entry, its next child.
        let mut open = Vec::new();
        let mut place = root;
        loop {
            let first_child = self.tree[place as usize].first_child;
            if self.write_entry(place, first_child != 0) {
                open.push(first_child);
            }
            place = loop {
                let Some(next) = open.last_mut() else { return };
                if *next == 0 {
                    open.pop();
                    self.tables[Table::Info as usize].bytes.push(0);
                } else if let child = std::mem::replace(next, self.tree[*next as usize].next_sibling)
                    && self.tree[child as usize].offset == 0
                {
                    break child;
                }
            };
        }
    }

    fn write(&mut self, unit: &Unit) {
        let lists = if unit.version == 4 { &[][..] } else { &[Table::Ranges, Table::Locations] };
        lists.iter().for_each(|&table| self.tables[table as usize].bytes.resize(LIST_HEADER_BYTES, 0));
        self.starts[Table::Ranges as usize] = self.len(Table::Ranges);
        self.append(Table::Ranges, &unit.ranges, false);
        let info = &mut self.tables[Table::Info as usize];
        let (header, abbreviations): (&[u8], _) = match unit.version {
            4 => (&[0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8], 6),
            _ => (&[0, 0, 0, 0, 5, 0, DW_UT_compile.0, 8, 0, 0, 0, 0], 8),
        };
        info.bytes.extend(header);
        info.fields.push((abbreviations, Field::Offset(Table::Abbreviations, 0)));

        self.write_entry(0, true);
        let mut child = self.tree[0].first_child;
        while child != 0 {
            self.write_subtree(child);
            child = self.tree[child as usize].next_sibling;
        }
        // Only scopes that contain each other are left.
        for place in 1..self.tree.len() {
            if self.tree[place].offset == 0 {
                self.write_subtree(place as u32);
            }
        }
        let info = &mut self.tables[Table::Info as usize].bytes;
        info.push(0);
        let length = (0, info.len() as u32 - 4);
        let references = self.references.iter().map(|&(field, place)| (field, self.tree[place as usize].offset));
        for (field, value) in references.chain([length]) {
            info[field as usize..][..4].copy_from_slice(&value.to_le_bytes());
        }

        self.tables[Table::Abbreviations as usize].bytes.push(0);
        for &table in lists {
            let bytes = &mut self.tables[table as usize].bytes;
            let header = [(bytes.len() as u32 - 4).to_le_bytes(), [5, 0, 8, 0]];
            bytes[..8].copy_from_slice(header.as_flattened());
            if bytes.len() == LIST_HEADER_BYTES {
                bytes.clear();
            }
        }
        let lines = &mut self.tables[Table::Lines as usize];
        let header = self.files.header(lines.bytes.len());
        lines.fields.iter_mut().for_each(|(offset, _)| *offset += header.len() as u32);
        lines.bytes.splice(..0, header);
    }
}
