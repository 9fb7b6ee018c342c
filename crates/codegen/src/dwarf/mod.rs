//! Debug information, as DWARF 4 or 5.
//!
//! Each function is described right after it is compiled, and then the types and other nodes that those descriptions
//! reach, all in parallel. A description is a [`Piece`]: bytes with holes for whatever depends on its neighbours. Each
//! compile unit then joins the pieces that it reaches. What is left for an assembler or linker is a [`Field`] of fixed
//! size, so objects and assembly share every byte and every offset.

mod expression;
mod function;
mod line;
mod nodes;
mod unit;
mod writer;

use ir_core::{AttachmentKind, GlobalId, HashMap, Md, Module, Node, NodeKind, Symbol, di, dwarf::NoDebug, parallel};
use object::elf as abi;

pub(crate) use function::{Code, FunctionDescription, Storage, VariableHome};
pub(crate) use writer::Writer;

use crate::{RelocKind, Section, Sym, is_emitted};

/// Roughly the bytes of IR text that one node corresponds to.
const NODE_WEIGHT: usize = 200;

/// One of the `.debug_` sections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Table {
    Strings,
    Abbreviations,
    Lines,
    Ranges,
    Locations,
    Info,
}

impl Table {
    /// Each refers only to those before it.
    pub const ALL: [Self; 6] =
        [Self::Strings, Self::Abbreviations, Self::Lines, Self::Ranges, Self::Locations, Self::Info];

    pub fn section(self, version: u8) -> Section {
        let section = Section::standard(match (self, version) {
            (Self::Strings, _) => ".debug_str",
            (Self::Abbreviations, _) => ".debug_abbrev",
            (Self::Lines, _) => ".debug_line",
            (Self::Ranges, 4) => ".debug_ranges",
            (Self::Ranges, _) => ".debug_rnglists",
            (Self::Locations, 4) => ".debug_loc",
            (Self::Locations, _) => ".debug_loclists",
            (Self::Info, _) => ".debug_info",
        });
        match self {
            Self::Strings => Section { flags: abi::SHF_MERGE | abi::SHF_STRINGS, entry_size: 1, ..section },
            _ => section,
        }
    }
}

/// A place in a function: the distance from its entry in machine code, and the number of a label in assembly.
type Point = u32;

/// A value that the assembler or linker fills in. Its bytes are zeros until then.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Field {
    /// A position in a table.
    Offset(Table, u32),
    /// A string's position. It becomes an offset once all units are known.
    String(Symbol),
    /// An address in a function.
    Code(GlobalId, Point),
    /// The distance between two of a function's labels, in this many bytes. Only assembly has these.
    Length(GlobalId, [Point; 2], u8),
    /// The address of a variable.
    Variable(GlobalId),
    /// The offset of a thread-local variable in its module's block.
    ThreadLocal(GlobalId),
}

impl Field {
    /// The symbol that it refers to and how, if it does.
    pub fn symbol(self) -> Option<(Sym, RelocKind)> {
        match self {
            Self::Variable(id) => Some((Sym::Global(id), RelocKind::Absolute(8))),
            Self::ThreadLocal(id) => Some((Sym::Global(id), RelocKind::TlsBlockOffset(8))),
            _ => None,
        }
    }

    pub fn width(self) -> u8 {
        match self {
            Self::Offset(..) | Self::String(_) => 4,
            Self::Length(.., width) => width,
            Self::Code(..) | Self::Variable(_) | Self::ThreadLocal(_) => 8,
        }
    }
}

/// Something that a unit puts into a piece, where it takes no room until then.
#[derive(Clone, Copy, Debug)]
enum Hole {
    /// The abbreviation code that starts an entry. `shape` is the tag, then the attributes with their forms.
    Start { shape: Symbol, has_children: bool },
    /// The position of a node's entry.
    Reference(Md),
    /// The position just after this hole.
    Next,
    /// Nothing; but the unit must have the node's entry.
    Wanted(Md),
    /// Nothing; but the entry that follows is the node's.
    Anchor(Md),
    /// The number of a `DIFile` in the line table.
    File(Md),
    /// An offset in it counts from the start of the same function's piece of that table.
    Field(Field),
}

/// Part of a table, which can go anywhere in it.
#[derive(Clone, Debug, Default)]
struct Piece {
    bytes: Vec<u8>,
    holes: Vec<(u32, Hole)>,
}

impl Piece {
    fn hole(&mut self, hole: Hole) {
        self.holes.push((self.bytes.len() as u32, hole));
    }

    /// A copy with no room to spare. This one is left empty.
    fn take(&mut self) -> Self {
        let copy = self.clone();
        self.bytes.clear();
        self.holes.clear();
        copy
    }

    /// The nodes whose entries it needs.
    fn needs(&self) -> impl Iterator<Item = Md> {
        self.holes.iter().filter_map(|&(_, hole)| match hole {
            Hole::Reference(node) | Hole::Wanted(node) => Some(node),
            _ => None,
        })
    }
}

/// An entry that may be the child of another and have others among its children. It lacks the byte that ends them.
#[derive(Debug)]
struct Entity {
    piece: Piece,
    /// The node of its parent; null for the unit.
    parent: Md,
}

/// One unit's share of a table.
#[derive(Default)]
pub(crate) struct Contents {
    pub bytes: Vec<u8>,
    /// In order, with their offsets in `bytes`.
    pub fields: Vec<(u32, Field)>,
}

/// The version of DWARF that a module asks for, or the nearest that we write.
pub(crate) fn version(module: &Module) -> u8 {
    module.int_flag("Dwarf Version").unwrap_or(4).clamp(4, 5) as u8
}

/// `unit` as a node, if it is a compile unit that asks for debug information.
fn described_unit(module: &Module, unit: Md) -> Option<Node<'_>> {
    let unit = module.metadata.get_as(unit, NodeKind::CompileUnit)?;
    (unit.int(di::compile_unit::EMISSION_KIND) != NoDebug.into()).then_some(unit)
}

/// Whether the module has any debug information to write.
pub(crate) fn is_wanted(module: &Module) -> bool {
    module.named_nodes("llvm.dbg.cu").iter().any(|&unit| described_unit(module, unit).is_some())
}

/// For each `DIGlobalVariable`, the expressions that describe it and the variables that they start from.
type GlobalHomes = HashMap<Md, Vec<(Option<GlobalId>, Md)>>;

fn global_homes(module: &Module) -> GlobalHomes {
    let mut homes = GlobalHomes::default();
    let parts = |both| {
        let both = module.metadata.get_as(both, NodeKind::GlobalVariableExpression)?;
        Some((both.get(di::global_variable_expression::VAR), both.get(di::global_variable_expression::EXPR)))
    };
    for &id in module.variables.iter().filter(|&&id| is_emitted(module, id)) {
        let described = module[id].attachments.iter().filter(|attachment| attachment.kind == AttachmentKind::DBG);
        for (variable, expression) in described.filter_map(|attachment| parts(attachment.node)) {
            homes.entry(variable).or_default().push((Some(id), expression));
        }
    }
    for unit in module.named_nodes("llvm.dbg.cu").iter().filter_map(|&unit| described_unit(module, unit)) {
        let listed = module.metadata.elements(unit.get(di::compile_unit::GLOBALS));
        for (variable, expression) in listed.iter().filter_map(|&both| parts(both)) {
            homes.entry(variable).or_insert_with(|| vec![(None, expression)]);
        }
    }
    homes
}

/// The entries of every node that some unit reaches.
struct Entities {
    list: Vec<Entity>,
    /// For each node, one more than its position in the list.
    positions: Vec<u32>,
}

impl Entities {
    /// Describes `roots`, then what they refer to, and so on.
    fn reached_from(module: &Module, roots: impl Iterator<Item = Md>) -> Self {
        let homes = global_homes(module);
        let (mut list, mut positions) = (Vec::new(), vec![0; module.metadata.node_limit()]);
        let mut count = 0;
        let mut is_new = |node: &Md| {
            let position = node.node_index().map(|index| &mut positions[index]).filter(|position| **position == 0);
            count += u32::from(position.is_some());
            position.map(|position| *position = count).is_some()
        };
        let mut wave: Vec<Md> = roots.filter(&mut is_new).collect();
        while !wave.is_empty() {
            let describe = |writer: &mut Writer, &node: &Md| writer.entity(node, &homes);
            let described = parallel::map(&wave, wave.len() * NODE_WEIGHT, || Writer::new(module), describe);
            wave.clear();
            let needed = described.iter().flat_map(|entity| entity.piece.needs().chain([entity.parent]));
            wave.extend(needed.filter(&mut is_new));
            list.extend(described);
        }
        Self { list, positions }
    }

    fn position(&self, node: Md) -> Option<usize> {
        (self.positions[node.node_index()?] as usize).checked_sub(1)
    }
}

/// The contents of each of [`Table::ALL`], in parts to be written one after another.
pub(crate) fn tables(module: &Module, functions: &[Box<FunctionDescription>]) -> [Vec<Contents>; 6] {
    let (mut writer, mut numbers, mut units) = (Writer::new(module), HashMap::default(), Vec::new());
    for &node in module.named_nodes("llvm.dbg.cu") {
        if let Some(unit) = described_unit(module, node) {
            numbers.entry(node).or_insert_with(|| {
                units.push((unit, Vec::new()));
                units.len() - 1
            });
        }
    }
    for function in functions {
        numbers.get(&function.unit).into_iter().for_each(|&number| units[number].1.push(&**function));
    }
    let units: Vec<_> = units.into_iter().map(|(node, functions)| writer.unit(node, functions)).collect();
    let entities = Entities::reached_from(module, units.iter().flat_map(unit::Unit::needs));
    let weight = entities.list.len() * NODE_WEIGHT;
    let joined = parallel::map(&units, weight, Vec::new, |scratch, unit| unit.join(module, &entities, scratch));

    let (mut tables, mut starts) = (<[Vec<Contents>; 6]>::default(), [0; 6]);
    let (mut strings, mut string_offsets) = (Vec::new(), vec![u32::MAX; module.symbols.id_limit()]);
    for mut unit in joined {
        for (_, field) in unit.iter_mut().flat_map(|contents| &mut contents.fields) {
            match *field {
                Field::Offset(table, offset) => *field = Field::Offset(table, starts[table as usize] + offset),
                Field::String(text) => {
                    let offset = &mut string_offsets[text.index()];
                    if *offset == u32::MAX {
                        *offset = strings.len() as u32;
                        writer::push_string(&mut strings, &module.symbols[text]);
                    }
                    *field = Field::Offset(Table::Strings, *offset);
                }
                _ => {}
            }
        }
        for (table, contents) in unit.into_iter().enumerate() {
            starts[table] += contents.bytes.len() as u32;
            tables[table].push(contents);
        }
    }
    tables[Table::Strings as usize].push(Contents { bytes: strings, fields: Vec::new() });
    tables.iter_mut().for_each(|parts| parts.retain(|contents| !contents.bytes.is_empty()));
    tables
}
