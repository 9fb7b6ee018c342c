//! What a pass over one function may know of the others. It changes only between batches of functions, so nothing
//! depends on the order in which threads run.

use crate::analysis::effects::Effects;
use crate::intrinsics;
use ir_core::{
    AttachmentKind, AttrKind, AttrList, Block, Body, Const, GlobalId, Intrinsic, Linkage, Module, Op, Opcode, OpenBody,
    RecordKind, Type,
};

/// What is known of one global.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub intrinsic: Option<Intrinsic>,
    /// A function's attributes, with those inferred so far, and what they say a call does.
    pub attrs: AttrList,
    pub effects: Effects,
    /// Whether it is a variable whose address is only loaded from and stored to.
    pub is_unshared: bool,
    /// The function that holds its only call, if it can be removed once that has been inlined.
    pub only_caller: Option<GlobalId>,
}

impl Facts {
    fn new(module: &Module, id: GlobalId) -> Self {
        let attrs = module[id].as_function().map_or(AttrList::EMPTY, |function| function.attrs);
        let intrinsic = module[id].as_function().and_then(|_| Intrinsic::lookup(module.name(id)));
        let effects = Effects::of(module, module.attrs.function(attrs));
        Self { intrinsic, attrs, effects, is_unshared: false, only_caller: None }
    }
}

/// The parts of a function that passes change.
#[derive(Clone, Debug)]
pub struct Unit {
    pub body: OpenBody,
    pub attrs: AttrList,
    pub personality: Option<Const>,
    /// The blocks whose address is taken, sorted.
    pub pinned: Vec<Block>,
    /// Whether it can come to call itself.
    pub is_recursive: bool,
    /// What the inliner has found out, once no more passes will run on it.
    pub summary: Option<crate::passes::inline::Summary>,
}

impl Unit {
    /// Opens a function. Metadata that is only true of code that is neither copied nor moved is dropped.
    pub fn open(module: &Module, id: GlobalId, body: Body, pinned: Vec<Block>) -> Self {
        use AttachmentKind as Kind;
        let function = module[id].as_function().expect("only functions have bodies");
        let mut body = body;
        let fragile = [Kind::ALIAS_SCOPE, Kind::NOALIAS, Kind::DI_ASSIGN_ID, Kind::MEM_PARALLEL_LOOP_ACCESS];
        body.retain_attachments(|_, attachment| !fragile.contains(&attachment.kind));
        for record in body.records.iter_mut().filter(|record| record.kind == RecordKind::Assign) {
            let plain = ir_core::DebugRecord::new(record.before, RecordKind::Value);
            let ir_core::DebugRecord { value, variable, expression, location, .. } = *record;
            *record = ir_core::DebugRecord { value, variable, expression, location, ..plain };
        }
        let (attrs, personality) = (function.attrs, function.personality);
        Self { body: body.into(), attrs, personality, pinned, is_recursive: false, summary: None }
    }
}

/// The module, as far as passes over functions need it.
pub struct Program {
    facts: Vec<Facts>,
    /// By global: the functions that may be inlined.
    pub callees: Vec<Option<Unit>>,
    pub index_type: Type,
    pub is_for_size: bool,
    /// Whether a definition that is not `dso_local` may be replaced when the program is loaded.
    has_interposition: bool,
}

impl Program {
    pub fn new(module: &Module) -> Self {
        let facts = (0..module.global_limit()).map(|index| Facts::new(module, GlobalId::new(index))).collect();
        Self {
            facts,
            callees: vec![None; module.global_limit()],
            index_type: module.types.int(module.data_layout().index_bits(0)),
            is_for_size: false,
            has_interposition: module.int_flag("SemanticInterposition").is_some_and(|flag| flag != 0),
        }
    }

    #[inline]
    pub fn facts(&self, module: &Module, id: GlobalId) -> Facts {
        self.facts.get(id.index()).copied().unwrap_or_else(|| Facts::new(module, id))
    }

    pub fn facts_mut(&mut self, id: GlobalId) -> &mut Facts {
        &mut self.facts[id.index()]
    }

    /// Whether the definition that the program ends up with may behave differently from this one.
    pub fn is_interposable(&self, module: &Module, id: GlobalId) -> bool {
        module[id].linkage.is_interposable() || (self.has_interposition && !module[id].is_dso_local())
    }

    /// Whether the program ends up with this very definition. An equivalent one may have been optimised less, and
    /// so may read or throw where this one does not.
    pub fn is_exact(&self, module: &Module, id: GlobalId) -> bool {
        let is_equivalent =
            matches!(module[id].linkage, Linkage::LinkOnceOdr | Linkage::WeakOdr | Linkage::AvailableExternally);
        !is_equivalent && !self.is_interposable(module, id)
    }

    /// Whether a function holds something with rules that the passes do not know, and so must be left as it is.
    pub fn is_frozen(&self, module: &Module, id: GlobalId, body: &Body) -> bool {
        let attrs = module.attrs.function(self.facts[id.index()].attrs);
        let is_special = |inst| match body.opcode(inst) {
            Opcode::CallBr => true,
            Opcode::Argument => {
                module.attrs.has(module.attrs.param(self.facts[id.index()].attrs, inst.index()), AttrKind::SwiftError)
            }
            Opcode::Alloca => {
                matches!(body.op(inst), Op::Alloca { inalloca, swifterror, .. } if inalloca || swifterror)
            }
            Opcode::Call => {
                use intrinsics::{BRANCH_FUNNEL, DEOPTIMIZE, GC_ROOT, LOCAL_ESCAPE};
                let callee = body.operands(inst)[0].as_global().and_then(|id| self.facts(module, id).intrinsic);
                matches!(callee, Some(LOCAL_ESCAPE | GC_ROOT | DEOPTIMIZE | BRANCH_FUNNEL))
            }
            _ => false,
        };
        [AttrKind::Naked, AttrKind::PresplitCoroutine].iter().any(|&kind| module.attrs.has(attrs, kind))
            || body.arguments().chain(body.insts()).any(|inst| {
                let ty = body.ty(inst);
                is_special(inst)
                    || matches!(ty, Type::TOKEN | Type::X86_AMX)
                    || (ty.keyword().is_none() && matches!(module.types.kind(ty), ir_core::TypeKind::Target { .. }))
            })
    }
}
