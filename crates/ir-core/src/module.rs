//! A module: its interners, its globals and their order, and where function bodies come from.
//!
//! A [`GlobalId`] stays valid for ever. The four lists say which globals are part of the module, and in what
//! order; to remove one, take it off its list.

use crate::intern::Interner;
use crate::layout::Layout;
use crate::{
    AttachmentKinds, AttrList, Attributes, Body, Comdat, Const, DataLayout, Diagnostic, Function, Global, GlobalId,
    GlobalKind, HashMap, Md, Metadata, Symbol, Symbols, SyncScope, Table, Type, Types,
};
use std::sync::{Mutex, OnceLock, PoisonError};

/// A top-level `!name = !{...}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedMetadata {
    /// Its name, without the `!`.
    pub name: Symbol,
    /// Its nodes.
    pub nodes: Vec<Md>,
}

/// Where a [late declaration](Module::declare_late) goes among the others. Fields are compared in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rank {
    /// The step of reading or upgrading that needs it.
    pub step: u64,
    /// The name by which it was asked for, compared as text.
    pub written: Symbol,
    /// Its place within the step.
    pub place: u64,
}

/// Finds globals by name. Whoever is lent a global may rename it, which is noticed afterwards.
#[derive(Default)]
struct NameTable {
    /// The global that was lent last, with the name that it had.
    lent: Option<(GlobalId, Symbol)>,
    /// Each is made on demand: the first holds while that global has that name, and the second if it has another.
    tables: [OnceLock<HashMap<Symbol, GlobalId>>; 2],
}

impl NameTable {
    fn is_renamed(&self, globals: &[Global]) -> bool {
        self.lent.is_some_and(|(id, name)| globals[id.index()].name != name)
    }

    /// Ends the loan, and gives the table if there is one.
    fn settle(&mut self, globals: &[Global]) -> Option<&mut HashMap<Symbol, GlobalId>> {
        if self.is_renamed(globals) {
            self.tables[0] = std::mem::take(&mut self.tables[1]);
        }
        self.lent = None;
        self.tables[0].get_mut()
    }
}

/// One translation unit. Index it with a [`GlobalId`].
pub struct Module {
    /// The `source_filename`.
    pub source_filename: Vec<u8>,
    /// The `target triple`, or nothing.
    pub triple: Vec<u8>,
    /// Module-level assembly, each line with its newline.
    pub inline_asm: Vec<u8>,
    /// Strings.
    pub symbols: Symbols,
    /// Types.
    pub types: Types,
    /// Attribute sets and lists.
    pub attrs: Attributes,
    /// Metadata nodes.
    pub metadata: Metadata,
    /// The names of metadata attachments.
    pub attachment_kinds: AttachmentKinds,
    /// Named metadata, in order.
    pub named_metadata: Vec<NamedMetadata>,
    /// Comdats. Only those that a global uses are written.
    pub comdats: Vec<Comdat>,
    /// The variables, in order.
    pub variables: Vec<GlobalId>,
    /// The functions, in order.
    pub functions: Vec<GlobalId>,
    /// The aliases, in order.
    pub aliases: Vec<GlobalId>,
    /// The ifuncs, in order.
    pub ifuncs: Vec<GlobalId>,
    /// What ThinLTO knows about the module, or about others.
    pub summary: Option<Box<crate::summary::Index>>,
    /// The release of LLVM that it is to be written for. Only `ir-downgrade` lowers it.
    pub llvm_version: u8,
    pub(crate) data_layout: DataLayout,
    pub(crate) layouts: Table<OnceLock<Option<Layout>>>,
    pub(crate) constants: Interner,
    pub(crate) has_removed_exprs: std::sync::atomic::AtomicBool,
    pub(crate) has_block_addresses: std::sync::atomic::AtomicBool,
    globals: Vec<Global>,
    /// Declarations made through `&self`; their ids follow those of `globals`.
    late_globals: boxcar::Vec<Global>,
    /// The id and lowest rank of each late declaration.
    late_by_name: Mutex<HashMap<Symbol, (GlobalId, Rank)>>,
    by_name: NameTable,
    custom_scopes: Mutex<Vec<Symbol>>,
}

impl Default for Module {
    fn default() -> Self {
        let (source_filename, triple, inline_asm, symbols, types, attrs, metadata) = Default::default();
        let (attachment_kinds, named_metadata, comdats, variables, functions, aliases, ifuncs) = Default::default();
        let (data_layout, layouts, globals, late_globals, late_by_name, by_name, custom_scopes) = Default::default();
        Self {
            source_filename,
            triple,
            inline_asm,
            symbols,
            types,
            attrs,
            metadata,
            attachment_kinds,
            named_metadata,
            comdats,
            variables,
            functions,
            aliases,
            ifuncs,
            summary: None,
            llvm_version: crate::LLVM_VERSION,
            data_layout,
            layouts,
            constants: Interner::new(1),
            has_removed_exprs: false.into(),
            has_block_addresses: false.into(),
            globals,
            late_globals,
            late_by_name,
            by_name,
            custom_scopes,
        }
    }
}

impl std::ops::Index<GlobalId> for Module {
    type Output = Global;

    #[inline]
    fn index(&self, id: GlobalId) -> &Global {
        self.globals.get(id.index()).unwrap_or_else(|| &self.late_globals[id.index() - self.globals.len()])
    }
}

impl std::ops::IndexMut<GlobalId> for Module {
    fn index_mut(&mut self, id: GlobalId) -> &mut Global {
        self.adopt_late_declarations();
        self.by_name.settle(&self.globals);
        self.by_name.lent = Some((id, self.globals[id.index()].name));
        &mut self.globals[id.index()]
    }
}

impl Module {
    /// Adds a global at the end of its list. Its name, if it has one, must be new.
    pub fn add_global(&mut self, global: Global) -> GlobalId {
        self.adopt_late_declarations();
        let id = GlobalId::new(self.globals.len());
        match global.kind {
            GlobalKind::Variable(_) => self.variables.push(id),
            GlobalKind::Function(_) => self.functions.push(id),
            GlobalKind::Alias(_) => self.aliases.push(id),
            GlobalKind::IFunc(_) => self.ifuncs.push(id),
        }
        if let Some(by_name) = self.by_name.settle(&self.globals) {
            by_name.insert(global.name, id);
        }
        self.globals.push(global);
        id
    }

    /// Makes room for `count` more globals.
    pub fn reserve_globals(&mut self, count: usize) {
        self.globals.reserve(count);
    }

    /// Takes the globals for which `keep` is false out of the module. Nothing may still use them.
    pub fn retain_globals(&mut self, mut keep: impl FnMut(GlobalId) -> bool) {
        self.adopt_late_declarations();
        self.by_name = NameTable::default();
        for list in [&mut self.variables, &mut self.functions, &mut self.aliases, &mut self.ifuncs] {
            list.retain(|&id| keep(id));
        }
    }

    /// The function `name`, declared now if there is no global of that name. This lets a body that is being read
    /// or upgraded on any thread use an intrinsic. The new declaration is on no list until
    /// [`Self::adopt_late_declarations`], which orders such declarations by the lowest `rank` given for each.
    pub fn declare_late(&self, name: &[u8], signature: Type, attrs: AttrList, rank: Rank) -> GlobalId {
        let name = self.symbols.intern(name);
        if let Some(&existing) = self.by_name().get(&name) {
            return existing;
        }
        let mut late = self.late_by_name.lock().unwrap_or_else(PoisonError::into_inner);
        let (id, lowest) = late.entry(name).or_insert_with(|| {
            let mut global =
                Global::new(name, signature, GlobalKind::Function(Function { attrs, ..Function::default() }));
            global.ty = self.types.pointer(self.data_layout.program_address_space);
            (GlobalId::new(self.globals.len() + self.late_globals.push(global)), rank)
        });
        *lowest = std::cmp::min_by_key(rank, *lowest, |&rank| self.rank_key(rank));
        *id
    }

    fn rank_key(&self, rank: Rank) -> impl Ord {
        (rank.step, &self.symbols[rank.written], rank.place)
    }

    /// Appends the declarations of [`Self::declare_late`] to the list of functions, by rank and then by name.
    pub fn adopt_late_declarations(&mut self) {
        if self.late_globals.is_empty() {
            return;
        }
        self.globals.extend(std::mem::take(&mut self.late_globals));
        let late = std::mem::take(self.late_by_name.get_mut().unwrap_or_else(PoisonError::into_inner));
        let mut late: Vec<_> = late.into_values().collect();
        late.sort_by_key(|&(id, rank)| (self.rank_key(rank), self.name(id)));
        self.functions.extend(late.into_iter().map(|(id, _)| id));
        self.by_name = NameTable::default();
    }

    /// One more than the largest [`GlobalId::index`] so far. While bodies are being loaded it can grow, by
    /// declarations of intrinsics only.
    pub fn global_limit(&self) -> usize {
        self.globals.len() + self.late_globals.count()
    }

    /// Every global, in the order in which unnamed ones are numbered: variables, aliases, ifuncs, functions.
    pub fn in_numbering_order(&self) -> impl Iterator<Item = GlobalId> + Clone + '_ {
        [&self.variables, &self.aliases, &self.ifuncs, &self.functions].into_iter().flatten().copied()
    }

    /// The functions that have code, in order.
    pub fn definitions(&self) -> Vec<GlobalId> {
        self.functions.iter().copied().filter(|&id| !self[id].is_declaration()).collect()
    }

    /// A global's name, or nothing.
    #[inline]
    pub fn name(&self, id: GlobalId) -> &[u8] {
        &self.symbols[self[id].name]
    }

    fn by_name(&self) -> &HashMap<Symbol, GlobalId> {
        self.by_name.tables[usize::from(self.by_name.is_renamed(&self.globals))]
            .get_or_init(|| self.in_numbering_order().map(|id| (self[id].name, id)).collect())
    }

    /// The global called `name`.
    pub fn find_global(&self, name: impl AsRef<[u8]>) -> Option<GlobalId> {
        let name = self.symbols.find(name).filter(|name| !name.is_empty())?;
        self.by_name().get(&name).copied()
    }

    /// The nodes of the named metadata `name`; none if there is no such thing.
    pub fn named_nodes(&self, name: &str) -> &[Md] {
        let named = self.named_metadata.iter().find(|named| &self.symbols[named.name] == name.as_bytes());
        named.map_or(&[], |named| &named.nodes)
    }

    /// The same, to be changed. An empty list is added if there is none.
    pub fn named_nodes_mut(&mut self, name: impl AsRef<[u8]>) -> &mut Vec<Md> {
        let (name, lists) = (self.symbols.intern(name), &mut self.named_metadata);
        let index = lists.iter().position(|named| named.name == name).unwrap_or_else(|| {
            lists.push(NamedMetadata { name, nodes: Vec::new() });
            lists.len() - 1
        });
        &mut lists[index].nodes
    }

    /// The scope called `name`; none if the module has 256 already.
    pub fn sync_scope(&self, name: &[u8]) -> Option<SyncScope> {
        match name {
            b"" => return Some(SyncScope::SYSTEM),
            b"singlethread" => return Some(SyncScope::SINGLE_THREAD),
            _ => {}
        }
        let name = self.symbols.intern(name);
        let mut scopes = self.custom_scopes.lock().unwrap_or_else(PoisonError::into_inner);
        let index = scopes.iter().position(|&other| other == name).unwrap_or_else(|| {
            scopes.push(name);
            scopes.len() - 1
        });
        u8::try_from(index + 2).ok().map(SyncScope)
    }

    /// A scope's name; nothing for the default.
    pub fn sync_scope_name(&self, scope: SyncScope) -> &[u8] {
        match scope {
            SyncScope::SYSTEM => b"",
            SyncScope::SINGLE_THREAD => b"singlethread",
            _ => {
                &self.symbols
                    [self.custom_scopes.lock().unwrap_or_else(PoisonError::into_inner)[usize::from(scope.0) - 2]]
            }
        }
    }

    /// The function or variable that `address` points into, looking through aliases, casts and offsets.
    pub fn base_object(&self, mut address: Const) -> Option<GlobalId> {
        use crate::{BinaryOp, Constant, ExprOp};
        // The bound ends a cycle of aliases.
        for _ in 0..=self.aliases.len() + crate::MAX_NESTING as usize {
            address = match self.constant(address) {
                Constant::Global(id) => match self[id].kind {
                    GlobalKind::Alias(target) => target,
                    _ => return Some(id),
                },
                Constant::Expr(expr) => match expr.op {
                    ExprOp::Cast(_) | ExprOp::Gep { .. } | ExprOp::Binary(BinaryOp::Add | BinaryOp::Sub) => {
                        expr.operands[0]
                    }
                    _ => return None,
                },
                _ => return None,
            };
        }
        None
    }
}

/// Supplies function bodies, one at a time, to any thread.
pub trait BodySource: Sync {
    /// The body of the definition `function`. It may be built in `scratch`, which the caller reuses.
    fn load<'a>(
        &'a self,
        module: &'a Module,
        function: GlobalId,
        scratch: &'a mut Body,
    ) -> Result<&'a Body, Diagnostic>;

    /// The size of the body of `global`, if it has one, as a weight for [`crate::parallel`].
    fn weight_of(&self, module: &Module, global: GlobalId) -> usize;

    /// The weight of all bodies.
    fn weight(&self, module: &Module) -> usize {
        module.functions.iter().map(|&function| self.weight_of(module, function)).sum()
    }
}

/// The bodies that a module holds itself.
#[derive(Clone, Copy, Debug)]
pub struct InMemory;

impl BodySource for InMemory {
    fn load<'a>(&'a self, module: &'a Module, function: GlobalId, _: &'a mut Body) -> Result<&'a Body, Diagnostic> {
        module[function].body().ok_or_else(|| Diagnostic::new("the function's body is not loaded").in_global(function))
    }

    fn weight_of(&self, module: &Module, global: GlobalId) -> usize {
        module[global].body().map_or(0, |body| body.inst_count() * 48)
    }
}
