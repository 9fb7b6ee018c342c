//! The parser. Tokens are nom parsers; the grammar above them is recursive descent that builds the IR directly.
//!
//! The text is first split into items, which are parsed in an order that leaves no forward references to patch:
//! settings, types, comdats and attribute groups; the heads of all globals; numbered metadata; the globals' tails
//! (initializers and attachments); and last, on demand, function bodies. The large steps run in parallel.
//!
//! The parser checks what it needs to build the IR, such as that a value has the type written before it.
//! All other rules are the verifier's.

mod attributes;
mod calls;
mod constants;
mod cursor;
mod debug_info;
mod expressions;
mod function;
mod globals;
mod hints;
mod instructions;
mod locals;
mod metadata;
mod outline;
mod settings;
mod summary;
mod tokens;
mod types;
mod use_lists;

use cursor::{Cursor, Name, error_at};
use ir_core::{
    AttrSet, Block, Body, BodySource, ChooseLayout, ComdatId, Diagnostic, GlobalId, HashMap, Md, Module, NodeBatch,
    Table, Type, parallel,
};
use outline::{Item, ItemKind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

type Result<T> = std::result::Result<T, Diagnostic>;

/// What the names in the text stand for.
#[derive(Default)]
struct Names<'a> {
    text: &'a [u8],
    types: HashMap<Name<'a>, Type>,
    comdats: HashMap<Name<'a>, ComdatId>,
    attribute_groups: HashMap<u32, AttrSet>,
    globals: HashMap<Name<'a>, GlobalId>,
    /// By [`GlobalId`].
    global_texts: Vec<globals::GlobalText>,
    nodes: metadata::NumberedNodes,
    /// The labels of each function that a `blockaddress` names, by [`GlobalId`].
    labels: Table<OnceLock<Result<HashMap<Name<'a>, Block>>>>,
    /// The `uselistorder_bb` directives of each function.
    block_orders: HashMap<GlobalId, Vec<use_lists::BlockOrder>>,
    /// Whether the text has no `source_filename`, as none had before LLVM 3.9.
    may_be_ancient: bool,
    /// Whether nodes are written `!0 = metadata !{...}`, as until LLVM 3.6.
    has_typed_nodes: bool,
    /// Whether the text declares an `llvm.dbg` intrinsic, so that it might mix those with debug records.
    declares_debug_intrinsic: bool,
}

/// What a reference to something that may not be parsed yet gives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Only heads are being parsed: globals and nodes give stand-ins.
    Heads,
    /// A body is being parsed only for its labels: block addresses and nodes give stand-ins.
    Labels,
    /// Numbered nodes are being parsed: they give placeholders.
    Nodes,
    /// Everything is known.
    Complete,
}

/// Memory that one thread reuses from item to item.
#[derive(Default)]
struct Scratch<'a> {
    locals: locals::Locals<'a>,
    attributes: Vec<ir_core::Attribute>,
    values: Vec<ir_core::Value>,
    batch: NodeBatch,
}

struct Parser<'a, 'm> {
    cursor: Cursor<'a>,
    module: &'m Module,
    names: &'m Names<'a>,
    stage: Stage,
    depth: u32,
    /// If the last type was written `T*`, the `T`. Old syntax leaves out types that it implies.
    pointee: Option<Type>,
    /// The body being built, and its function.
    body: Body,
    function: Option<GlobalId>,
    scratch: Box<Scratch<'a>>,
}

impl<'a> std::ops::Deref for Parser<'a, '_> {
    type Target = Cursor<'a>;

    #[inline(always)]
    fn deref(&self) -> &Cursor<'a> {
        &self.cursor
    }
}

impl std::ops::DerefMut for Parser<'_, '_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cursor
    }
}

impl<'a, 'm> Parser<'a, 'm> {
    fn new(module: &'m Module, names: &'m Names<'a>, stage: Stage) -> Self {
        Self::with_scratch(module, names, stage, Box::default())
    }

    fn with_scratch(module: &'m Module, names: &'m Names<'a>, stage: Stage, scratch: Box<Scratch<'a>>) -> Self {
        let cursor = Cursor::new(names.text, names.text.len() as u32);
        Self { cursor, module, names, stage, depth: 0, pointee: None, body: Body::default(), function: None, scratch }
    }

    /// Runs a rule that may recurse.
    #[inline]
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == ir_core::MAX_NESTING {
            return Err(self.error(format!("this is nested more than {} deep", ir_core::MAX_NESTING)));
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    /// Elements separated by commas, up to and including `close`.
    #[inline(always)]
    fn list(&mut self, close: u8, mut element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            element(self)?;
            if !self.eat(b',') {
                let closed = self.eat(close);
                return if closed { Ok(()) } else { Err(self.expected(&format!("`,` or `{}`", char::from(close)))) };
            }
        }
    }

    /// A rule in parentheses.
    fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let value = rule(self)?;
        self.expect(b')')?;
        Ok(value)
    }

    /// Checks that an item's rule took all of it and no more.
    fn expect_end(&self, end: u32) -> Result<()> {
        if self.offset() == end { Ok(()) } else { Err(self.expected("a new definition or declaration")) }
    }

    /// Runs the rule for a whole item.
    fn item<T>(&mut self, item: &Item, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.seek(item.start);
        let value = rule(self)?;
        self.expect_end(item.end)?;
        Ok(value)
    }

    /// A string, interned.
    fn symbol(&mut self) -> Result<ir_core::Symbol> {
        Ok(self.module.symbols.intern(self.string()?))
    }

    /// A type in backticks, for a message.
    fn shown(&self, ty: Type) -> String {
        format!("`{}`", self.module.type_text(ty))
    }
}

/// The function bodies of a parsed text.
pub struct TextBodies<'a> {
    names: Names<'a>,
    #[allow(clippy::vec_box, reason = "a parser takes the box, which is cheap to move")]
    spare: Mutex<Vec<Box<Scratch<'a>>>>,
}

impl BodySource for TextBodies<'_> {
    fn load<'a>(&'a self, module: &'a Module, function: GlobalId, scratch: &'a mut Body) -> Result<&'a Body> {
        let spare = || self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = spare().pop().unwrap_or_default();
        let mut parser = Parser::with_scratch(module, &self.names, Stage::Complete, reused);
        std::mem::swap(&mut parser.body, scratch);
        let result = parser.function_body(function);
        std::mem::swap(&mut parser.body, scratch);
        spare().push(parser.scratch);
        result.map(|()| &*scratch).map_err(|error| error.in_global(function))
    }

    fn weight_of(&self, _: &Module, global: GlobalId) -> usize {
        self.names.global_texts.get(global.index()).map_or(0, globals::GlobalText::body_length)
    }
}

impl TextBodies<'_> {
    /// Where in the text a numbered metadata node is defined.
    pub fn node_offset(&self, node: Md) -> Option<u32> {
        self.names.nodes.offset_of(node)
    }
}

/// Parses all of `text` but the function bodies. The module is neither upgraded nor verified. `name` is the
/// file's, which stands in for a `source_filename` that it lacks.
pub fn parse<'a>(text: &'a [u8], name: &[u8], choose_layout: Option<ChooseLayout>) -> Result<(Module, TextBodies<'a>)> {
    if u32::try_from(text.len()).is_err() {
        return Err(Diagnostic::new("the input is 4 GiB or more, which is past the limit"));
    } else if text.starts_with(&[0xFF, 0xFE]) || text.starts_with(&[0xFE, 0xFF]) {
        return Err(error_at(0, "the file is saved as UTF-16").with_help("save it as UTF-8"));
    }
    let start = if text.starts_with("\u{FEFF}".as_bytes()) { 3 } else { 0 };
    let guessed = outline::by_lines(text, start).and_then(|items| parse_items(text, name, &items, choose_layout).ok());
    guessed.map_or_else(|| parse_items(text, name, &outline::by_tokens(text, start), choose_layout), Ok)
}

fn parse_items<'a>(
    text: &'a [u8],
    name: &[u8],
    items: &[Item],
    choose_layout: Option<ChooseLayout>,
) -> Result<(Module, TextBodies<'a>)> {
    let of_kind = |kind| items.iter().filter(|item| item.kind == kind).copied().collect::<Vec<_>>();
    let (mut module, mut names) = (Module::default(), Names { text, ..Names::default() });
    module.source_filename = name.to_vec();
    settings::read_settings(&mut module, &mut names, &of_kind(ItemKind::Setting), choose_layout)?;
    types::read_definitions(&module, &mut names, &of_kind(ItemKind::Type))?;
    settings::read_comdats(&mut module, &mut names, &of_kind(ItemKind::Comdat))?;
    attributes::read_groups(&module, &mut names, &of_kind(ItemKind::AttributeGroup))?;
    globals::read_heads(&mut module, &mut names, &of_kind(ItemKind::Global))?;
    metadata::read_numbered(&mut module, &mut names, &of_kind(ItemKind::Nodes))?;
    globals::read_tails(&mut module, &names)?;
    metadata::read_named(&mut module, &names, &of_kind(ItemKind::NamedMetadata))?;
    use_lists::read_directives(&module, &mut names, &of_kind(ItemKind::UseListOrder))?;
    summary::read(&mut module, text, &of_kind(ItemKind::Summary))?;
    Ok((module, TextBodies { names, spare: Mutex::default() }))
}

/// Runs `rule` on each of `items` in parallel, and returns the first error in their order if there is one.
fn parse_each<'a, I: Sync, T: Send>(
    (module, names, stage): (&Module, &Names<'a>, Stage),
    items: &[I],
    weight: usize,
    rule: impl Fn(&mut Parser<'a, '_>, &I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    // An error may search every name for a suggestion, so the items after one are left alone.
    let first_failure = AtomicUsize::new(usize::MAX);
    let parse = |parser: &mut Parser<'a, '_>, index: usize| {
        let is_wanted = index < first_failure.load(Relaxed);
        is_wanted.then(|| rule(parser, &items[index]).inspect_err(|_| _ = first_failure.fetch_min(index, Relaxed)))
    };
    parallel::map_range(items.len(), weight, || Parser::new(module, names, stage), parse)
        .into_iter()
        .map_while(|result| result)
        .collect()
}
