//! Numbers what the text refers to by number (nodes, attribute groups, unnamed globals and structs), and finds
//! the comdats to define, all in the orders in which LLVM meets them.
//!
//! Bodies are scanned in parallel. A thread meets functions in increasing order, so it reports only what it has
//! not seen before, and little is left for the sequential merge.

use super::structs::{Structs, TypeUse};
use ir_core::{
    Attachment, AttrSet, Body, ComdatId, Const, Constant, GlobalId, HashMap, Inst, Md, MdKind, Module, NodeKind, Op,
    Opcode, Type, parallel,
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
    nodes: Vec<Md>,
    groups: Vec<AttrSet>,
}

#[derive(Default)]
struct Scanner {
    types: Seen,
    constants: Seen,
    lists: Seen,
    nodes: Seen,
    typed_nodes: Seen,
    found: Mentions,
}

/// Visits attachments in printing order.
#[inline(always)]
pub fn in_order(module: &Module, attachments: &[Attachment], visit: impl FnMut(&Attachment)) {
    let order = |attachment: &Attachment| module.attachment_kinds.order(attachment.kind);
    let (mut sorted, mut attachments): (Vec<_>, _) = (Vec::new(), attachments);
    if !attachments.is_sorted_by_key(order) {
        sorted.extend_from_slice(attachments);
        sorted.sort_by_key(order);
        attachments = &sorted;
    }
    attachments.iter().for_each(visit);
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

    #[inline(always)]
    fn node(&mut self, md: Md) {
        if md.node_index().is_some_and(|index| self.nodes.insert(index)) {
            self.found.nodes.push(md);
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
        in_order(module, &body.function_attachments, |attachment| self.node(attachment.node));
        let (mut records, mut attached) = (&body.records[..], body.attached());
        let mut next_attached = attached.next();
        for inst in body.insts() {
            let mut own: &[_] = &[];
            if records.first().is_some_and(|record| record.before == inst) {
                (own, records) = records.split_at(records.iter().take_while(|record| record.before == inst).count());
                for record in own {
                    [record.value, record.variable, record.assign_id, record.address, record.location]
                        .into_iter()
                        .for_each(|md| self.node(md));
                }
            }
            self.ty(body.ty(inst));
            if !body.is_plain(inst) {
                self.instruction(module, body, inst);
            }
            self.node(body.location(inst));
            if let Some((owner, attachments)) = next_attached
                && owner == inst
            {
                next_attached = attached.next();
                in_order(module, attachments, |attachment| {
                    self.node(attachment.node);
                    self.typed_metadata(body, attachment.node);
                });
            }
            for record in own {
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
                self.node(md);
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
    /// The numbered nodes, in order.
    pub nodes: Vec<Md>,
    /// One more than each node's number, by its index; 0 if it has none.
    node_numbers: Vec<u32>,
    pub groups: Vec<AttrSet>,
    group_numbers: HashMap<AttrSet, u32>,
    pub mentions: Vec<Mentions>,
    /// Found on demand, since other threads can print meanwhile unless they meet one without a name.
    structs: OnceLock<Structs>,
    global_numbers: HashMap<GlobalId, u32>,
    pub comdats: Vec<ComdatId>,
    pub nodes_hold_types: bool,
}

impl Numbering {
    pub fn new(module: &Module, weight: usize) -> Self {
        let mentions = parallel::map(&module.functions, weight, Scanner::default, |scanner, &id| {
            module[id].body().into_iter().for_each(|body| scanner.body(module, body));
            std::mem::take(&mut scanner.found)
        });
        let of_nodes = || {
            let mut numbering = Self { node_numbers: vec![0; module.metadata.node_limit()], ..Self::default() };
            numbering.number_nodes(module, &mentions);
            numbering
        };
        let (Self { nodes, node_numbers, nodes_hold_types, .. }, rest) =
            parallel::join(weight, of_nodes, || Self::without_nodes(module, &mentions));
        Self { nodes, node_numbers, nodes_hold_types, mentions, ..rest }
    }

    fn without_nodes(module: &Module, mentions: &[Mentions]) -> Self {
        let mut numbering = Self::default();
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
        numbering
    }

    fn number_nodes(&mut self, module: &Module, mentions: &[Mentions]) {
        let attached = |id: &GlobalId| {
            let mut nodes = smallvec::SmallVec::<[Md; 4]>::new();
            in_order(module, &module[*id].attachments, |attachment| nodes.push(attachment.node));
            nodes
        };
        let of_data = module.variables.iter().chain(&module.ifuncs).flat_map(attached);
        let named = module.named_metadata.iter().flat_map(|named| named.nodes.iter().copied());
        let of_functions = module
            .functions
            .iter()
            .zip(mentions)
            .flat_map(|(id, found)| attached(id).into_iter().chain(found.nodes.iter().copied()));
        let mut pending = Vec::new();
        for root in of_data.chain(named).chain(of_functions) {
            pending.push(root);
            while let Some(md) = pending.pop() {
                let Some(number) =
                    md.node_index().map(|index| &mut self.node_numbers[index]).filter(|number| **number == 0)
                else {
                    continue;
                };
                let Some(node) = module.metadata.get(md).filter(|node| node.kind() != NodeKind::Expression) else {
                    continue;
                };
                self.nodes.push(md);
                *number = self.nodes.len() as u32;
                for &operand in node.operands().iter().rev() {
                    if operand.node_index().is_some_and(|index| self.node_numbers[index] == 0) {
                        pending.push(operand);
                    } else if let Some(constant) =
                        operand.as_const().filter(|constant| constant.interned_index().is_some())
                    {
                        self.nodes_hold_types |= !matches!(
                            module.constant(constant),
                            Constant::Int { .. } | Constant::WideInt { .. } | Constant::Float { .. }
                        );
                    }
                }
            }
        }
    }

    /// Identified structs: those without names, then the others.
    pub fn structs(&self, module: &Module) -> &[Type] {
        &self.structs.get_or_init(|| self.find_structs(module)).all
    }

    #[inline]
    pub fn node_number(&self, md: Md) -> Option<u32> {
        self.node_numbers.get(md.node_index()?)?.checked_sub(1)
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
