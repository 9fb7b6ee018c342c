//! The printer. Its output is that of `llvm-dis` 22, byte for byte.
//!
//! One scan numbers everything that is shared; then the module is cut into pieces that are printed in parallel
//! and written in order.

mod attributes;
mod constants;
mod function;
mod globals;
mod instructions;
mod listing;
mod metadata;
mod node_numbers;
mod numbering;
mod output;
mod relocations;
mod structs;
mod summary;

pub use listing::{Lister, Listing};

pub(crate) use constants::float_text;

use ir_core::{AttrSet, Body, GlobalId, InMemory, Inst, Md, Module, Table, Type, parallel, spelling};
use numbering::Numbering;
use output::{Output, Snippet};
use std::sync::OnceLock;

/// About how many bytes of text one piece has.
const PIECE_BYTES: usize = 128 << 10;

/// The types with the lowest indices, padded with spaces, and their lengths.
const COMMON_TYPES: [([u8; 4], u8); 6] =
    [(*b"i1  ", 2), (*b"i8  ", 2), (*b"i16 ", 3), (*b"i32 ", 3), (*b"i64 ", 3), (*b"ptr ", 3)];

/// What all threads share.
struct Shared<'m> {
    module: &'m Module,
    numbering: Numbering,
    types: Table<OnceLock<Snippet>>,
    attr_sets: Table<OnceLock<Snippet>>,
    attr_comments: Table<OnceLock<Snippet>>,
    attachment_kinds: Table<OnceLock<Snippet>>,
    /// The blocks of each function that a `blockaddress` names.
    block_references: Table<OnceLock<Vec<function::Reference>>>,
    has_relocations: bool,
}

impl<'m> Shared<'m> {
    fn new(module: &'m Module, numbering: Numbering) -> Self {
        let (types, attr_sets, attr_comments, attachment_kinds, block_references) = Default::default();
        let has_relocations = module.functions.iter().any(|&id| relocations::is_relocate(module, id));
        Self { module, numbering, types, attr_sets, attr_comments, attachment_kinds, block_references, has_relocations }
    }
}

struct Printer<'m> {
    out: Output,
    module: &'m Module,
    shared: &'m Shared<'m>,
    /// The body being printed.
    body: &'m Body,
    locals: function::Locals,
}

impl<'m> Printer<'m> {
    fn new(shared: &'m Shared<'m>) -> Self {
        static NO_BODY: OnceLock<Body> = OnceLock::new();
        let body = NO_BODY.get_or_init(Body::default);
        Self { out: Output::default(), module: shared.module, shared, body, locals: Default::default() }
    }

    /// Prints the text in `cache`, which `print` fills the first time.
    #[inline(always)]
    fn cached(&mut self, cache: &OnceLock<Snippet>, print: impl FnOnce(&mut Self)) {
        let snippet = cache.get_or_init(|| {
            let start = self.out.len();
            print(self);
            self.out.cut(start)
        });
        self.out.snippet(snippet);
    }

    #[inline(always)]
    fn ty(&mut self, ty: Type) {
        match COMMON_TYPES.get(ty.index()) {
            Some((text, length)) => self.out.padded(text, usize::from(*length)),
            None => self.uncommon_type(ty),
        }
    }

    /// A type and a space.
    #[inline(always)]
    fn spaced_type(&mut self, ty: Type) {
        match COMMON_TYPES.get(ty.index()) {
            Some((text, length)) => self.out.padded(text, usize::from(*length) + 1),
            None => {
                self.uncommon_type(ty);
                self.out.byte(b' ');
            }
        }
    }

    #[inline(never)]
    fn uncommon_type(&mut self, ty: Type) {
        self.cached(self.shared.types.get(ty.index() as u32), |p| {
            p.out.with_vec(|out| {
                spelling::push_type(out, p.module, ty, &|ty| p.shared.numbering.type_number(p.module, ty))
            });
        });
    }

    /// A space and the attributes, if there are any.
    #[inline]
    fn attr_set(&mut self, set: AttrSet) {
        if !set.is_empty() {
            self.cached(self.shared.attr_sets.get(set.index() as u32), |p| {
                p.attributes(set, attributes::Style::Inline)
            });
        }
    }

    #[inline]
    fn global_name(&mut self, id: GlobalId) {
        self.out.byte(b'@');
        match self.module.name(id) {
            [] => self.out.number(self.shared.numbering.global_number(id)),
            name => self.out.name(name),
        }
    }

    /// Each item, with `, ` between them.
    #[inline(always)]
    fn commas<T>(&mut self, items: impl IntoIterator<Item = T>, mut print: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            if index != 0 {
                self.out.text(", ");
            }
            print(self, item);
        }
    }

    /// `word` and a space, unless `word` is empty.
    #[inline]
    fn word(&mut self, word: &str) {
        if !word.is_empty() {
            self.out.text(word);
            self.out.byte(b' ');
        }
    }
}

/// A part of the output.
enum Piece<'m> {
    /// Everything before the variables.
    Head,
    BlankLine,
    Globals(&'m [GlobalId]),
    /// Attribute groups and named metadata.
    Groups,
    /// A range of the numbered nodes.
    Nodes(std::ops::Range<usize>),
    Summary(&'m ir_core::summary::Index),
}

/// Cuts the module into pieces. The second result is a guess at the size of its text.
fn pieces(module: &Module, node_count: usize) -> (Vec<Piece<'_>>, usize) {
    const LINE_BYTES: usize = 128;
    let (mut pieces, mut total) = (vec![Piece::Head], node_count * LINE_BYTES);
    for (list, spaced) in
        [(&module.variables, true), (&module.aliases, true), (&module.ifuncs, true), (&module.functions, false)]
    {
        pieces.extend((spaced && !list.is_empty()).then_some(Piece::BlankLine));
        let (mut start, mut bytes) = (0, 0);
        for (index, &id) in list.iter().enumerate() {
            bytes += 2 * LINE_BYTES + module[id].body().map_or(0, |body| 48 * body.inst_count());
            if bytes >= PIECE_BYTES || index + 1 == list.len() {
                pieces.push(Piece::Globals(&list[start..=index]));
                (start, total, bytes) = (index + 1, total + bytes, 0);
            }
        }
    }
    pieces.push(Piece::Groups);
    pieces.extend((node_count != 0).then_some(Piece::BlankLine));
    let step = PIECE_BYTES / LINE_BYTES;
    pieces.extend((0..node_count).step_by(step).map(|start| Piece::Nodes(start..node_count.min(start + step))));
    pieces.extend(module.summary.as_deref().map(Piece::Summary));
    (pieces, total)
}

/// Writes `module`, whose bodies must be loaded, as text. `identifier` is the name in the first line's comment.
pub fn print(module: &Module, identifier: &[u8], out: &mut (dyn std::io::Write + Send)) -> std::io::Result<()> {
    let shared = Shared::new(module, Numbering::new(module, ir_core::BodySource::weight(&InMemory, module)));
    let (pieces, weight) = pieces(module, shared.numbering.nodes.all.len());
    let produce = |printer: &mut Printer<'_>, index: usize, buffer: &mut Vec<u8>| {
        printer.out = Output::reusing(std::mem::take(buffer));
        match &pieces[index] {
            Piece::Head => printer.head(identifier),
            Piece::BlankLine => printer.out.byte(b'\n'),
            Piece::Globals(ids) => ids.iter().for_each(|&id| printer.global(id)),
            Piece::Groups => printer.groups_and_named_metadata(),
            Piece::Nodes(range) => range.clone().for_each(|number| printer.node_definition(number)),
            Piece::Summary(index) => printer.out.with_vec(|out| summary::print_summary(index, out)),
        }
        *buffer = std::mem::take(&mut printer.out).finish();
    };
    parallel::write_in_order(pieces.len(), weight, || Printer::new(&shared), produce, out)
}

/// Prints one thing for a message, with the numbers that the loaded part of the module gives.
fn excerpt(module: &Module, print: impl FnOnce(&Shared<'_>) -> Output) -> String {
    String::from_utf8_lossy(&print(&Shared::new(module, Numbering::new(module, 0))).finish()).into_owned()
}

/// One instruction of `body` as text, without its attachments, for a message.
pub fn instruction_text(module: &Module, body: &Body, inst: Inst) -> String {
    excerpt(module, |shared| {
        let mut printer = Printer::new(shared);
        printer.enter(body);
        printer.instruction(inst);
        printer.out
    })
}

/// One function or other global as text.
pub fn global_text(module: &Module, id: GlobalId) -> String {
    excerpt(module, |shared| {
        let mut printer = Printer::new(shared);
        printer.global(id);
        printer.out
    })
}

/// One metadata node as text, for a message.
pub fn node_text(module: &Module, node: Md) -> String {
    excerpt(module, |shared| {
        let mut printer = Printer::new(shared);
        module.metadata.get(node).into_iter().for_each(|node| printer.node_contents(node));
        printer.out
    })
}
