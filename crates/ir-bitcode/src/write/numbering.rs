//! The numbers by which records refer to what the whole module shares.
//!
//! All nodes belong to the module, even those that one function uses. A function's constants are its own.

use super::survey::{Survey, constant_types};
use crate::flags::FUNCTION_ATTRIBUTES;
use ir_core::di::{enumerator, fixed_point_type};
use ir_core::{
    AttachmentKind, AttrList, AttrSet, AttrShape, Block, Const, Constant, GlobalId, GlobalKind, HashMap, HashSet, Md,
    MdKind, Module, NodeKind, Symbol, SyncScope, Type,
};
use std::hash::Hash;

/// Things numbered in order of first mention.
pub struct Sequence<T> {
    pub items: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T> Default for Sequence<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: HashMap::default() }
    }
}

impl<T: Copy + Eq + Hash> Sequence<T> {
    pub fn add(&mut self, item: T) -> u64 {
        let number = self.numbers.entry(item).or_insert_with(|| {
            self.items.push(item);
            self.items.len() as u32 - 1
        });
        (*number).into()
    }

    #[inline]
    pub fn number(&self, item: T) -> u64 {
        self.numbers[&item].into()
    }
}

/// Side tables hold one more than a number, so that fresh memory means none.
const UNNUMBERED: u32 = 0;
const BEING_NUMBERED: u32 = u32::MAX;

pub struct Numbering<'a> {
    pub module: &'a Module,
    /// Every type after its parts.
    pub types: Vec<Type>,
    type_numbers: Vec<u32>,
    pub attribute_lists: Vec<AttrList>,
    list_numbers: Vec<u32>,
    /// A place, as records number it, and its attributes.
    pub attribute_groups: Sequence<(u64, AttrSet)>,
    /// The first values.
    pub globals: Vec<GlobalId>,
    global_numbers: Vec<u32>,
    /// The values after the globals.
    pub constants: Sequence<Const>,
    pub bundle_tags: Sequence<Symbol>,
    pub scopes: Sequence<SyncScope>,
    kind_numbers: Vec<u32>,
    /// Metadata is numbered strings first, then constants, then nodes.
    pub strings: Vec<Symbol>,
    string_numbers: Vec<u32>,
    pub metadata_constants: Sequence<Const>,
    pub nodes: Vec<Md>,
    node_numbers: Vec<u32>,
    first_node: u32,
    pub blocks_with_addresses: HashSet<(GlobalId, Block)>,
    /// For a function, the others that take the addresses of its blocks.
    pub address_takers: HashMap<GlobalId, Sequence<GlobalId>>,
}

/// The places of a list that have attributes, as records number them, each with its set.
pub fn places(module: &Module, list: AttrList) -> impl Iterator<Item = (u64, AttrSet)> {
    let numbers = [FUNCTION_ATTRIBUTES].into_iter().chain(0..);
    numbers.zip(module.attrs.sets(list).iter().copied()).filter(|(_, set)| !set.is_empty())
}

/// A variable's attributes are stored as if they were a function's.
pub fn variable_attributes(module: &Module, set: AttrSet) -> AttrList {
    module.attrs.list(set, AttrSet::EMPTY, &[])
}

impl<'a> Numbering<'a> {
    pub fn new(module: &'a Module, surveys: &[Survey]) -> Self {
        let lists = [&module.variables, &module.functions, &module.aliases, &module.ifuncs];
        let mut numbering = Self {
            module,
            types: Vec::new(),
            type_numbers: vec![UNNUMBERED; module.types.id_limit()],
            attribute_lists: Vec::new(),
            list_numbers: Vec::new(),
            attribute_groups: Sequence::default(),
            globals: lists.into_iter().flatten().copied().collect(),
            global_numbers: vec![UNNUMBERED; module.global_limit()],
            constants: Sequence::default(),
            bundle_tags: Sequence::default(),
            scopes: Sequence::default(),
            kind_numbers: Vec::new(),
            strings: Vec::new(),
            string_numbers: vec![UNNUMBERED; module.symbols.id_limit()],
            metadata_constants: Sequence::default(),
            nodes: Vec::new(),
            node_numbers: vec![UNNUMBERED; module.metadata.node_limit()],
            first_node: 0,
            blocks_with_addresses: HashSet::default(),
            address_takers: HashMap::default(),
        };
        let kinds = module.attachment_kinds.in_order();
        numbering.kind_numbers.resize(kinds.len(), 0);
        (0..).zip(kinds).for_each(|(number, kind)| numbering.kind_numbers[kind.index()] = number);
        // The commonest types get the shortest numbers.
        [Type::PTR, Type::I32, Type::I64, Type::I8, Type::I1].into_iter().for_each(|ty| numbering.add_type(ty));
        numbering.scopes.add(SyncScope::SINGLE_THREAD);
        numbering.scopes.add(SyncScope::SYSTEM);
        surveys.iter().for_each(|survey| numbering.add_survey(survey));
        numbering.add_globals();

        let named = module.named_metadata.iter().flat_map(|named| named.nodes.iter().copied());
        let attached =
            lists.into_iter().flatten().flat_map(|&id| &module[id].attachments).map(|attachment| attachment.node);
        numbering.add_metadata(
            named.chain(attached).chain(surveys.iter().flat_map(|survey| survey.metadata.iter().copied())),
        );
        numbering
    }

    fn add_survey(&mut self, survey: &Survey) {
        survey.types.iter().for_each(|&ty| self.add_type(ty));
        survey.attribute_lists.iter().for_each(|&list| self.add_attributes(list));
        survey.bundle_tags.iter().for_each(|&tag| _ = self.bundle_tags.add(tag));
        survey.scopes.iter().for_each(|&scope| _ = self.scopes.add(scope));
        for &(function, block, taker) in &survey.block_addresses {
            self.blocks_with_addresses.insert((function, block));
            if taker != function {
                self.address_takers.entry(function).or_default().add(taker);
            }
        }
    }

    fn add_globals(&mut self) {
        let module = self.module;
        for number in 0..self.globals.len() {
            let id = self.globals[number];
            let global = &module[id];
            self.global_numbers[id.index()] = number as u32 + 1;
            self.add_type(global.ty);
            self.add_type(global.value_type);
            global.constants().for_each(|constant| self.add_constant(constant));
            match &global.kind {
                GlobalKind::Function(function) => self.add_attributes(function.attrs),
                GlobalKind::Variable(variable) => self.add_attributes(variable_attributes(module, variable.attrs)),
                _ => {}
            }
        }
        // Metadata may still name a global that has left the module, such as an old intrinsic.
        for id in (0..module.global_limit()).map(GlobalId::new) {
            if self.global_numbers[id.index()] == UNNUMBERED {
                let poison = module.const_poison(module[id].ty);
                self.add_constant(poison);
                self.global_numbers[id.index()] = self.constant(poison) as u32 + 1;
            }
        }
    }

    fn add_type(&mut self, ty: Type) {
        if self.type_numbers[ty.index()] == UNNUMBERED {
            self.module.types.parts(ty).for_each(|part| self.add_type(part));
            self.types.push(ty);
            self.type_numbers[ty.index()] = self.types.len() as u32;
        }
    }

    fn add_attributes(&mut self, list: AttrList) {
        self.list_numbers.resize(self.list_numbers.len().max(list.index() + 1), UNNUMBERED);
        if !list.is_empty() && self.list_numbers[list.index()] == UNNUMBERED {
            self.attribute_lists.push(list);
            self.list_numbers[list.index()] = self.attribute_lists.len() as u32;
            for group in places(self.module, list) {
                self.attribute_groups.add(group);
                let typed = self
                    .module
                    .attrs
                    .iter(group.1)
                    .iter()
                    .filter(|attribute| attribute.kind().shape() == AttrShape::Type);
                typed.for_each(|attribute| self.add_type(attribute.ty()));
            }
        }
    }

    fn add_constant(&mut self, constant: Const) {
        if constant.as_global().is_none() && !self.constants.numbers.contains_key(&constant) {
            self.module.const_operands(constant).iter().for_each(|&operand| self.add_constant(operand));
            constant_types(self.module, constant).into_iter().for_each(|ty| self.add_type(ty));
            self.constants.add(constant);
            if let Constant::BlockAddress { function, block } = self.module.constant(constant) {
                self.blocks_with_addresses.insert((function, block));
            }
        }
    }

    /// Numbers all that `roots` reach. A uniqued node comes after its operands, so that a reader can unique it at
    /// once; a distinct one is numbered when it is met, which breaks cycles where that is cheap.
    fn add_metadata(&mut self, roots: impl Iterator<Item = Md>) {
        let metadata = &self.module.metadata;
        // The operands that are left of each open node, and the node itself if it is to be numbered after them.
        let (mut open, mut distinct) = (Vec::<(&[Md], Md)>::new(), Vec::new());
        for root in roots {
            let (mut next, mut rest, mut owner) = (Some(root), &[][..], Md::NULL);
            loop {
                let Some(md) = next.take().or_else(|| rest.split_off_first().copied()) else {
                    if !owner.is_null() {
                        self.number_node(owner);
                    }
                    let Some(resumed) = open.pop().or_else(|| distinct.pop()) else { break };
                    (rest, owner) = resumed;
                    continue;
                };
                let Some(index) = md.node_index() else {
                    self.add_leaf(md);
                    continue;
                };
                if self.node_numbers[index] != UNNUMBERED {
                    continue;
                }
                let Some(node) = metadata.get(md) else { continue };
                if node.is_distinct() {
                    self.number_node(md);
                    distinct.push((referenced(node), Md::NULL));
                } else {
                    self.node_numbers[index] = BEING_NUMBERED;
                    open.push((rest, owner));
                    (rest, owner) = (referenced(node), md);
                }
            }
        }
        self.first_node = (self.strings.len() + self.metadata_constants.items.len()) as u32;
    }

    #[inline(always)]
    fn number_node(&mut self, md: Md) {
        self.nodes.push(md);
        self.node_numbers[md.node_index().unwrap_or(0)] = self.nodes.len() as u32;
    }

    #[inline(always)]
    fn add_leaf(&mut self, md: Md) {
        match md.kind() {
            MdKind::String(text) if self.string_numbers[text.index()] == UNNUMBERED => {
                self.strings.push(text);
                self.string_numbers[text.index()] = self.strings.len() as u32;
            }
            MdKind::Const(constant) if !self.metadata_constants.numbers.contains_key(&constant) => {
                self.add_constant(constant);
                self.metadata_constants.add(constant);
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn ty(&self, ty: Type) -> u64 {
        u64::from(self.type_numbers[ty.index()]) - 1
    }

    /// Zero for the empty list.
    #[inline(always)]
    pub fn attributes(&self, list: AttrList) -> u64 {
        self.list_numbers[list.index()].into()
    }

    #[inline(always)]
    pub fn global(&self, id: GlobalId) -> u64 {
        u64::from(self.global_numbers[id.index()]) - 1
    }

    /// A global, or a constant that a global or a node uses.
    pub fn constant(&self, constant: Const) -> u64 {
        constant
            .as_global()
            .map_or_else(|| self.globals.len() as u64 + self.constants.number(constant), |id| self.global(id))
    }

    pub fn value_count(&self) -> u32 {
        (self.globals.len() + self.constants.items.len()) as u32
    }

    #[inline]
    pub fn attachment_kind(&self, kind: AttachmentKind) -> u64 {
        self.kind_numbers[kind.index()].into()
    }

    /// One more than the id of a string, a node or a node's constant; zero for null.
    #[inline(always)]
    pub fn nullable_metadata(&self, md: Md) -> u64 {
        match md.kind() {
            MdKind::Node => (self.first_node + self.node_numbers[md.node_index().unwrap_or(0)]).into(),
            MdKind::String(text) => self.string_numbers[text.index()].into(),
            MdKind::Const(constant) => self.strings.len() as u64 + self.metadata_constants.number(constant) + 1,
            _ => 0,
        }
    }

    #[inline(always)]
    pub fn metadata(&self, md: Md) -> u64 {
        self.nullable_metadata(md) - 1
    }

    pub fn metadata_count(&self) -> u32 {
        self.first_node + self.nodes.len() as u32
    }
}

/// The operands that a node's record names by id. Its big integers, which come last, are written in place.
#[inline(always)]
fn referenced(node: ir_core::Node<'_>) -> &[Md] {
    let in_place = match node.kind() {
        NodeKind::Enumerator => [enumerator::VALUE].len(),
        NodeKind::FixedPointType => [fixed_point_type::NUMERATOR, fixed_point_type::DENOMINATOR].len(),
        _ => 0,
    };
    &node.operands()[..node.operands().len() - in_place]
}
