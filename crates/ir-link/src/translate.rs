//! Gives the constants, attributes and metadata of one source their handles in the result.

use crate::symbols::Fate;
use ir_core::{
    AttachmentKind, AttrList, AttrSet, AttrShape, Attribute, CastOp, Const, Constant, Expr, ExprOp, GlobalId,
    InlineAsm, Md, MdKind, Module, NodeBatch, NodeDraft, Symbol, SyncScope, Target, Translate, Type,
};

/// Its tables are by the index of the source's handle.
pub struct Translator<'a> {
    pub from: &'a Module,
    pub into: &'a Module,
    types: &'a [Type],
    fates: &'a [Option<Fate>],
    symbols: Vec<Symbol>,
    constants: Vec<Option<Const>>,
    lists: Vec<AttrList>,
    nodes: Vec<Md>,
    kinds: Vec<Option<AttachmentKind>>,
}

impl<'a> Translator<'a> {
    pub fn new(from: &'a Module, into: &'a Module, types: &'a [Type], fates: &'a [Option<Fate>]) -> Self {
        let (symbols, lists) =
            (vec![Symbol::EMPTY; from.symbols.id_limit()], vec![AttrList::EMPTY; from.attrs.id_limit()]);
        let (constants, kinds) = (vec![None; from.constant_limit()], vec![None; from.attachment_kinds.count()]);
        let mut translator = Self { from, into, types, fates, symbols, constants, lists, nodes: Vec::new(), kinds };
        translator.bring_nodes();
        translator
    }

    /// Nodes refer to each other in cycles, so they go over together.
    fn bring_nodes(&mut self) {
        let (from, mut batch) = (self.from, NodeBatch::default());
        let push = |node| {
            let mut draft = NodeDraft::from(node);
            for operand in draft.operands_mut() {
                *operand =
                    operand.node_index().map_or_else(|| self.metadata(*operand), |index| Md::forward(index as u32));
            }
            Target::Pushed { batch: 0, node: batch.push(&draft) }
        };
        let nodes = from.metadata.all_nodes().filter_map(|md| from.metadata.get(md));
        let targets: Vec<Target> = [Target::Known(Md::NULL)].into_iter().chain(nodes.map(push)).collect();
        let committed = self
            .into
            .metadata
            .commit(batch, |index| targets.get(index as usize).copied())
            .expect("every node is in the batch");
        self.nodes = targets.into_iter().map(|target| committed.get(target)).collect();
    }

    pub fn attr_set(&mut self, set: AttrSet) -> AttrSet {
        let (from, into) = (self.from, self.into);
        let translate = |&attribute: &Attribute| match attribute.kind().shape() {
            AttrShape::Flag | AttrShape::Int => attribute,
            AttrShape::Type => Attribute::with_type(attribute.kind(), self.ty(attribute.ty())),
            AttrShape::Range => {
                Attribute::with_range(self.constant(attribute.range().0), self.constant(attribute.range().1))
            }
            AttrShape::RangeList => Attribute::with_offsets(into, &attribute.offsets(from).collect::<Vec<_>>()),
            AttrShape::String => {
                Attribute::string(self.symbol(attribute.key_value().0), self.symbol(attribute.key_value().1))
            }
        };
        into.attr_set(&from.attrs.iter(set).iter().map(translate).collect::<Vec<_>>())
    }

    /// The address of a global, in the address space that the source expects. One that is no longer part of the
    /// source can only be named by unused metadata.
    fn address(&self, old: GlobalId, choose: impl Fn(Fate) -> GlobalId) -> Const {
        let ty = self.types[self.from[old].ty.index()];
        match self.fates[old.index()].map(choose) {
            Some(new) if self.into[new].ty == ty => new.into(),
            Some(new) => self.into.const_cast(CastOp::AddrSpaceCast, new.into(), ty),
            None => self.into.const_poison(ty),
        }
    }

    /// The target of an alias, which names the definitions of its own module.
    pub fn alias_target(&mut self, target: Const) -> Const {
        if let Some(id) = target.as_global() {
            return self.address(id, |fate| fate.home.unwrap_or(fate.id));
        }
        let operands: Vec<Const> =
            self.from.const_operands(target).iter().map(|&operand| self.alias_target(operand)).collect();
        self.rebuild(target, &operands)
    }

    fn rebuild(&mut self, constant: Const, operands: &[Const]) -> Const {
        let (from, into) = (self.from, self.into);
        let ty = self.ty(from.const_type(constant));
        let of_function = |id: GlobalId, make: &dyn Fn(GlobalId) -> Const| {
            self.fates[id.index()].map_or(into.const_poison(ty), |fate| make(fate.id))
        };
        match from.constant(constant) {
            Constant::Global(id) => self.address(id, |fate| fate.id),
            Constant::Int { bits, .. } => into.const_int(ty, bits as i64),
            Constant::WideInt { .. } => {
                into.const_big_int(ty, &from.const_as_big_int(constant, false).unwrap_or_default())
            }
            Constant::Float { bits, .. } => into.const_float(ty, bits),
            Constant::Zero(_) => into.const_zero(ty),
            Constant::Undef(_) => into.const_undef(ty),
            Constant::Poison(_) => into.const_poison(ty),
            Constant::Data { bytes, .. } => into.const_data(ty, bytes),
            Constant::Aggregate { .. } => into.const_aggregate(ty, operands),
            Constant::PtrAuth(_) => into.const_ptr_auth(std::array::from_fn(|index| operands[index])),
            Constant::BlockAddress { function, block } => match self.fates[function.index()].and_then(|fate| fate.home)
            {
                Some(home) => into.const_block_address(home, block),
                None => into.const_poison(ty),
            },
            Constant::DsoLocalEquivalent(id) => of_function(id, &|id| into.const_dso_local_equivalent(id)),
            Constant::NoCfi(id) => of_function(id, &|id| into.const_no_cfi(id)),
            Constant::InlineAsm(asm) => {
                let (signature, text, constraints) =
                    (self.ty(asm.signature), self.symbol(asm.text), self.symbol(asm.constraints));
                into.const_inline_asm(InlineAsm { signature, text, constraints, ..asm })
            }
            Constant::Expr(expr) => {
                let op = match expr.op {
                    ExprOp::Gep { source, in_range } => ExprOp::Gep {
                        source: self.ty(source),
                        in_range: in_range.map(|(low, high)| (self.constant(low), self.constant(high))),
                    },
                    other => other,
                };
                into.const_expr(Expr { ty, op, flags: expr.flags, operands })
            }
        }
    }
}

impl Translate for Translator<'_> {
    #[inline]
    fn ty(&mut self, ty: Type) -> Type {
        self.types[ty.index()]
    }

    #[inline]
    fn constant(&mut self, constant: Const) -> Const {
        let Some(index) = constant.interned_index() else {
            return constant.as_global().map_or(constant, |id| self.address(id, |fate| fate.id));
        };
        if let Some(&Some(known)) = self.constants.get(index) {
            return known;
        }
        let operands: Vec<Const> =
            self.from.const_operands(constant).iter().map(|&operand| self.constant(operand)).collect();
        let new = self.rebuild(constant, &operands);
        // Taking an aggregate apart makes new constants, which have no place in the table.
        self.constants.get_mut(index).into_iter().for_each(|slot| *slot = Some(new));
        new
    }

    fn attrs(&mut self, list: AttrList) -> AttrList {
        if !list.is_empty() && self.lists[list.index()].is_empty() {
            let attrs = &self.from.attrs;
            let params: Vec<AttrSet> = attrs.params(list).iter().map(|&set| self.attr_set(set)).collect();
            self.lists[list.index()] =
                self.into.attrs.list(self.attr_set(attrs.function(list)), self.attr_set(attrs.result(list)), &params);
        }
        self.lists[list.index()]
    }

    fn symbol(&mut self, symbol: Symbol) -> Symbol {
        if self.symbols[symbol.index()].is_empty() {
            self.symbols[symbol.index()] = self.into.symbols.intern(&self.from.symbols[symbol]);
        }
        self.symbols[symbol.index()]
    }

    fn scope(&mut self, scope: SyncScope) -> SyncScope {
        // If there is no room for another, the widest scope is always right.
        self.into.sync_scope(self.from.sync_scope_name(scope)).unwrap_or(SyncScope::SYSTEM)
    }

    fn attachment_kind(&mut self, kind: AttachmentKind) -> AttachmentKind {
        *self.kinds[kind.index()]
            .get_or_insert_with(|| self.into.attachment_kinds.intern(self.from.attachment_kinds.name(kind), u32::MAX))
    }

    #[inline]
    fn metadata(&mut self, md: Md) -> Md {
        match md.kind() {
            MdKind::String(text) => Md::string(self.symbol(text)),
            MdKind::Const(constant) => self.constant(constant).into(),
            _ => md.node_index().map_or(md, |index| self.nodes[index]),
        }
    }
}
