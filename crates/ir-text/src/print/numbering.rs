//! Numbers what the text refers to by number (nodes, attribute groups, unnamed globals and structs), and finds
//! the comdats to define, all in the orders in which LLVM meets them.
//!
//! Bodies are scanned in parallel. A thread meets functions in increasing order, so it reports only what it has
//! not seen before, and little is left for the sequential merge.

use super::node_numbers::{NodeNumbers, in_order};
use super::structs::{Structs, TypeUse};
use ir_core::{
    AttrSet, Body, ComdatId, Const, GlobalId, HashMap, Inst, Md, MdKind, Module, Op, Opcode, Type, parallel,
};
use std::sync::OnceLock;

/// A set of small numbers.
#[derive(Default)]
pub struct Seen(Vec<u64>);

impl Seen {
    /// Whether `index` is new.
    #[inline]
    pub fn insert(&mut self, index: usize) -> bool {
        if index / 64 >= self.0.len() {
            self.0.resize(index / 32 + 1, 0);
        }
        let (word, bit) = (&mut self.0[index / 64], 1 << (index % 64));
        let is_new = *word & bit == 0;
        *word |= bit;
        is_new
    }
}

/// What one function mentions first.
#[derive(Default)]
pub struct Mentions {
    pub types: Vec<TypeUse>,
    groups: Vec<AttrSet>,
}

#[derive(Default)]
struct Scanner {
    types: Seen,
    constants: Seen,
    lists: Seen,
    typed_nodes: Seen,
    found: Mentions,
}

impl Scanner {
    #[inline(always)]
    fn ty(&mut self, ty: Type) {
        if ty > Type::X86_AMX && self.types.insert(ty.index()) {
            self.found.types.push(TypeUse::Type(ty));
        }
    }

    #[inline]
    fn constant(&mut self, constant: Const) {
        if constant.interned_index().is_some_and(|index| self.constants.insert(index)) {
            self.found.types.push(TypeUse::Const(constant));
        }
    }

    /// Metadata in which LLVM looks for types.
    #[inline]
    fn typed_metadata(&mut self, body: &Body, md: Md) {
        match md.kind() {
            MdKind::Const(constant) => self.constant(constant),
            MdKind::ArgList(list) => body.arg_list(list).iter().for_each(|&value| self.typed_metadata(body, value)),
            _ if md.node_index().is_some_and(|index| self.typed_nodes.insert(index)) => {
                self.found.types.push(TypeUse::Node(md))
            }
            _ => {}
        }
    }

    fn body(&mut self, module: &Module, body: &Body) {
        for (inst, records, attachments) in body.annotated_insts() {
            self.ty(body.ty(inst));
            if !body.is_plain(inst) {
                self.instruction(module, body, inst);
            }
            if !attachments.is_empty() {
                in_order(module, attachments, |attachment| self.typed_metadata(body, attachment.node));
            }
            for record in records {
                self.typed_metadata(body, record.value);
                self.typed_metadata(body, record.address);
            }
        }
    }

    #[inline(always)]
    fn instruction(&mut self, module: &Module, body: &Body, inst: Inst) {
        for &operand in body.operands(inst).iter().filter(|operand| !operand.is_plain()) {
            if let Some(constant) = operand.as_const() {
                self.constant(constant);
            } else if let Some(md) = body.metadata_operand(operand) {
                self.typed_metadata(body, md);
            }
        }
        if matches!(body.opcode(inst), Opcode::Gep | Opcode::Alloca)
            && let Op::Gep { source: ty, .. } | Op::Alloca { allocated: ty, .. } = body.op(inst)
        {
            self.ty(ty);
        } else if body.opcode(inst).is_call()
            && let Some(call) = body.op(inst).as_call()
        {
            if self.lists.insert(call.attrs.index()) {
                self.found.types.push(TypeUse::Attributes(call.attrs));
                self.found.groups.push(module.attrs.function(call.attrs));
            }
            // LLVM overlooks these, and then cannot read what it printed.
            self.ty(call.signature);
        }
    }
}

#[derive(Default)]
pub struct Numbering {
    pub nodes: NodeNumbers,
    pub groups: Vec<AttrSet>,
    group_numbers: HashMap<AttrSet, u32>,
    pub mentions: Vec<Mentions>,
    /// Found on demand, since other threads can print meanwhile unless they meet one without a name.
    structs: OnceLock<Structs>,
    global_numbers: HashMap<GlobalId, u32>,
    pub comdats: Vec<ComdatId>,
}

impl Numbering {
    pub fn new(module: &Module, weight: usize) -> Self {
        let nodes = OnceLock::new();
        let mentions = parallel::map_range(module.functions.len(), weight, Scanner::default, |scanner, index| {
            // This is serial work, which the other threads can scan beside.
            if index == 0 {
                nodes.get_or_init(|| NodeNumbers::new(module));
            }
            module[module.functions[index]].body().into_iter().for_each(|body| scanner.body(module, body));
            std::mem::take(&mut scanner.found)
        });
        let nodes = nodes.into_inner().unwrap_or_else(|| NodeNumbers::new(module));
        let mut numbering = Self { nodes, ..Self::default() };
        let own_groups = module.in_numbering_order().map(|id| match &module[id].kind {
            ir_core::GlobalKind::Variable(variable) => variable.attrs,
            ir_core::GlobalKind::Function(function) => module.attrs.function(function.attrs),
            _ => AttrSet::EMPTY,
        });
        for set in own_groups.chain(mentions.iter().flat_map(|found| found.groups.iter().copied())) {
            if !set.is_empty() && numbering.group_numbers.try_insert(set, numbering.groups.len() as u32).is_ok() {
                numbering.groups.push(set);
            }
        }
        numbering.global_numbers =
            module.in_numbering_order().filter(|&id| module[id].name.is_empty()).zip(0..).collect();
        let mut seen = Seen::default();
        let comdats = module.functions.iter().chain(&module.variables).filter_map(|&id| module[id].comdat);
        numbering.comdats = comdats.filter(|comdat| seen.insert(comdat.0 as usize)).collect();
        Self { mentions, ..numbering }
    }

    /// Identified structs: those without names, then the others.
    pub fn structs(&self, module: &Module) -> &[Type] {
        &self.structs.get_or_init(|| self.find_structs(module)).all
    }

    pub fn group_number(&self, set: AttrSet) -> Option<u32> {
        self.group_numbers.get(&set).copied()
    }

    pub fn type_number(&self, module: &Module, ty: Type) -> usize {
        let numbers = &self.structs.get_or_init(|| self.find_structs(module)).numbers;
        numbers.get(&ty).copied().unwrap_or(numbers.len())
    }

    pub fn global_number(&self, id: GlobalId) -> u32 {
        self.global_numbers.get(&id).copied().unwrap_or(self.global_numbers.len() as u32)
    }
}
