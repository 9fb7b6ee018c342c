//! Finding what function bodies use, a run of functions at a time.

use ir_core::di::location;
use ir_core::{
    AttrList, Block, Body, Const, Constant, ExprOp, GlobalId, HashSet, Md, MdKind, Module, Op, Recycle, Symbol,
    SyncScope, Type, parallel,
};

/// About how many instructions a run has.
const RUN_LENGTH: usize = 8192;

/// What a run of functions uses, in order of first use. Lists other than the constants may repeat themselves.
#[derive(Default)]
pub struct Survey {
    /// Each function, and where its constants end.
    pub functions: Vec<(GlobalId, usize)>,
    /// Each function's constants other than globals, every one after its operands.
    pub constants: Vec<Const>,
    pub types: Vec<Type>,
    pub attribute_lists: Vec<AttrList>,
    pub bundle_tags: Vec<Symbol>,
    pub scopes: Vec<SyncScope>,
    /// Nodes and strings.
    pub metadata: Vec<Md>,
    /// A function, one of its blocks, and a function that takes that block's address.
    pub block_addresses: Vec<(GlobalId, Block, GlobalId)>,
}

pub fn survey(module: &Module, weight: usize) -> Vec<Survey> {
    let (mut runs, mut length) = (Vec::<Vec<(GlobalId, &Body)>>::new(), RUN_LENGTH);
    for (id, body) in module.functions.iter().filter_map(|&id| Some((id, module[id].body()?))) {
        if length >= RUN_LENGTH {
            runs.push(Vec::new());
            length = 0;
        }
        runs.last_mut().into_iter().for_each(|run| run.push((id, body)));
        length += body.inst_count();
    }
    let new = || Surveyor {
        module,
        found: Survey::default(),
        has_type: vec![false; module.types.id_limit()],
        has_list: vec![false; module.attrs.id_limit()],
        constants: HashSet::default(),
        recent_metadata: [Md::NULL; 256],
    };
    parallel::map(&runs, weight, new, |surveyor, run| surveyor.run(run))
}

/// The types that a constant's record names, apart from those of its operands.
pub fn constant_types(module: &Module, constant: Const) -> [Type; 2] {
    let ty = module.const_type(constant);
    match constant.interned_index().map(|_| module.constant(constant)) {
        Some(Constant::InlineAsm(asm)) => [ty, asm.signature],
        Some(Constant::Expr(ir_core::Expr { op: ExprOp::Gep { source, .. }, .. })) => [ty, source],
        _ => [ty, ty],
    }
}

/// Gives `visit` each piece of metadata that `body` passes to calls or holds as a debug record's value or address.
pub fn each_value_metadata(body: &Body, mut visit: impl FnMut(Md)) {
    if body.has_metadata_operands() {
        body.insts()
            .flat_map(|inst| body.operands(inst))
            .filter_map(|&value| body.metadata_operand(value))
            .for_each(&mut visit);
    }
    body.records.iter().flat_map(|record| [record.value, record.address]).filter(|md| !md.is_null()).for_each(visit);
}

struct Surveyor<'a> {
    module: &'a Module,
    found: Survey,
    has_type: Vec<bool>,
    has_list: Vec<bool>,
    /// Those of the function in hand.
    constants: HashSet<Const>,
    /// Filters out most repeats.
    recent_metadata: [Md; 256],
}

impl Surveyor<'_> {
    fn run(&mut self, functions: &[(GlobalId, &Body)]) -> Survey {
        for &(id, body) in functions {
            let start = self.found.constants.len();
            self.constants.recycle();
            self.instructions(body);
            self.annotations(body);
            for &constant in self.found.constants[start..].iter().filter(|constant| constant.interned_index().is_some())
            {
                if let Constant::BlockAddress { function, block } = self.module.constant(constant) {
                    self.found.block_addresses.push((function, block, id));
                }
            }
            self.found.functions.push((id, self.found.constants.len()));
        }
        self.found.types.iter().for_each(|ty| self.has_type[ty.index()] = false);
        self.found.attribute_lists.iter().for_each(|list| self.has_list[list.index()] = false);
        self.recent_metadata.fill(Md::NULL);
        std::mem::take(&mut self.found)
    }

    #[inline(always)]
    fn ty(&mut self, ty: Type) {
        if !std::mem::replace(&mut self.has_type[ty.index()], true) {
            self.found.types.push(ty);
        }
    }

    #[inline(always)]
    fn constant(&mut self, constant: Const) {
        if constant.as_global().is_none() && self.constants.insert(constant) {
            self.new_constant(constant);
        }
    }

    fn new_constant(&mut self, constant: Const) {
        self.module.const_operands(constant).iter().for_each(|&operand| self.constant(operand));
        constant_types(self.module, constant).into_iter().for_each(|ty| self.ty(ty));
        self.found.constants.push(constant);
    }

    #[inline(always)]
    fn shared_metadata(&mut self, md: Md) {
        let slot = &mut self.recent_metadata[md.node_index().unwrap_or(0) % 256];
        if !md.is_null() && std::mem::replace(slot, md) != md {
            self.found.metadata.push(md);
        }
    }

    fn instructions(&mut self, body: &Body) {
        for inst in body.insts() {
            self.ty(body.ty(inst));
            body.operands(inst)
                .iter()
                .filter_map(|operand| operand.as_const())
                .for_each(|constant| self.constant(constant));
            match body.op(inst) {
                Op::Alloca { allocated: ty, .. } | Op::Gep { source: ty, .. } => self.ty(ty),
                Op::Load { access, .. }
                | Op::Store { access, .. }
                | Op::AtomicRmw { access, .. }
                | Op::CmpXchg { access, .. } => {
                    self.found.scopes.extend(Some(access.scope).filter(|&scope| scope != SyncScope::SYSTEM));
                }
                Op::Fence { scope, .. } => self.found.scopes.push(scope),
                Op::Call(call) | Op::Invoke { call, .. } | Op::CallBr { call, .. } => {
                    self.ty(call.signature);
                    if !std::mem::replace(&mut self.has_list[call.attrs.index()], true) {
                        self.found.attribute_lists.push(call.attrs);
                    }
                    self.found.bundle_tags.extend(call.bundles.iter().map(|bundle| bundle.tag));
                }
                _ => {}
            }
        }
    }

    fn annotations(&mut self, body: &Body) {
        let attachments =
            body.function_attachments.iter().chain(body.attached().flat_map(|(_, attachments)| attachments));
        attachments.for_each(|attachment| self.shared_metadata(attachment.node));
        // An instruction's location is written out in its place, and needs no id.
        let mut last = Md::NULL;
        for inst in body.insts().filter(|_| body.has_locations()) {
            let md = body.location(inst);
            if std::mem::replace(&mut last, md) != md
                && let Some(node) = self.module.metadata.get(md)
            {
                self.shared_metadata(node.get(location::SCOPE));
                self.shared_metadata(node.get(location::INLINED_AT));
            }
        }
        for record in &body.records {
            let nodes =
                [record.location, record.variable, record.expression, record.assign_id, record.address_expression];
            nodes.into_iter().for_each(|node| self.shared_metadata(node));
        }
        each_value_metadata(body, |md| match md.kind() {
            MdKind::Const(constant) => self.constant(constant),
            MdKind::ArgList(list) => {
                body.arg_list(list).iter().filter_map(|md| md.as_const()).for_each(|constant| self.constant(constant))
            }
            MdKind::Node | MdKind::String(_) => self.shared_metadata(md),
            _ => {}
        });
    }
}
