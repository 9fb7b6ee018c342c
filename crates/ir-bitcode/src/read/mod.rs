//! The reader.
//!
//! Records refer to types, values and metadata by their place in lists that the file builds up as it goes. The
//! module's part of those lists is [`Tables`]; each function continues them privately, which is why bodies can be
//! decoded in any order. Every number from the file is checked before it is used, and nothing is allocated on the
//! word of a count alone.

mod attributes;
mod constants;
mod error;
mod file;
mod function;
mod globals;
mod metadata;
mod module;
mod operands;
mod summary;
mod types;

pub use file::{Unread, is_bitcode, modules};

use attributes::AttributeTable;
use bitstream::Block;
use error::Result;
use file::Stream;
use ir_core::{
    AttachmentKind, Body, BodySource, Diagnostic, GlobalId, HashSet, Md, Module, Symbol, SyncScope, Type, Value,
};
use types::{TypeId, TypeTable};

/// An entry in the list of values.
#[derive(Clone, Copy)]
struct Slot {
    value: Value,
    ty: Type,
    /// Its type as the file has it, which in old files knows what pointers point to.
    recorded: TypeId,
}

/// A function's block.
#[derive(Clone, Copy)]
struct Definition {
    block: Block,
    signature: TypeId,
}

/// What a module's records have defined, by the numbers that later records use.
#[derive(Default)]
struct Tables {
    /// Whether instructions count back to their operands, as they do since LLVM 3.3.
    relative_ids: bool,
    /// Whether the file is from LLVM 5 or later.
    names_in_string_table: bool,
    /// Whether LLVM 22's verifier has passed the file, so that nothing in it needs to be dropped.
    is_current: bool,
    types: TypeTable,
    attributes: AttributeTable,
    /// The globals, whose numbers are their ids, and then the constants.
    values: Vec<Slot>,
    metadata: Vec<Md>,
    /// The scopes of the uniqued locations among that metadata.
    scopes_with_locations: HashSet<Md>,
    attachment_kinds: Vec<Option<AttachmentKind>>,
    /// Whether any of the module's own constants is a `blockaddress`.
    has_block_addresses: bool,
    bundle_tags: Vec<Symbol>,
    sync_scopes: Vec<SyncScope>,
    /// By global.
    definitions: Vec<Option<Definition>>,
    old_debug_info: metadata::OldDebugInfo,
}

impl Tables {
    /// Whether different records of nodes are sure to give different nodes, as they do from LLVM 15 on.
    fn has_unique_nodes(&self) -> bool {
        !self.types.has_typed_pointers && self.names_in_string_table
    }

    fn definition(&self, function: GlobalId) -> Option<Definition> {
        *self.definitions.get(function.index())?
    }

    #[inline]
    fn attachment_kind(&self, id: u64) -> Result<AttachmentKind> {
        self.attachment_kinds
            .get(id as usize)
            .copied()
            .flatten()
            .ok_or_else(|| operands::missing("kind of attachment", id))
    }
}

/// The function bodies of a module that [`Unread::read`] returned, still in the file.
pub struct Bodies<'a> {
    stream: Stream<'a>,
    tables: Tables,
    producer: Vec<u8>,
}

impl Bodies<'_> {
    /// Decodes the body of the definition `function` into `body`.
    pub fn decode(&self, module: &Module, function: GlobalId, body: &mut Body) -> std::result::Result<(), Diagnostic> {
        let outcome = function::read(&self.stream, &self.tables, module, function, body);
        outcome.map(drop).map_err(|error| error.written_by(&self.producer).in_global(function))
    }
}

impl BodySource for Bodies<'_> {
    fn load<'a>(
        &'a self,
        module: &'a Module,
        function: GlobalId,
        scratch: &'a mut Body,
    ) -> std::result::Result<&'a Body, Diagnostic> {
        self.decode(module, function, scratch).map(|()| &*scratch)
    }

    fn weight_of(&self, _: &Module, global: GlobalId) -> usize {
        self.tables.definition(global).map_or(0, |definition| weight(definition.block))
    }
}

/// About how much text a block stands for.
fn weight(block: Block) -> usize {
    8 * block.byte_range().len()
}
