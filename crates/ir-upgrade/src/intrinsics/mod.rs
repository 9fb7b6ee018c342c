//! Old intrinsics. Each declaration gets a [`Plan`], and each call of an old one is rewritten by it.
//!
//! An old declaration leaves the module's list of functions but keeps its id. Its replacements are declared late,
//! with ranks that put them in the order in which LLVM would have made them.

mod expander;
mod general;
mod records;
mod x86;

use crate::Format;
use expander::Expander;
use ir_core::{Body, BodyEditor, Diagnostic, GlobalId, Inst, Intrinsic, Module, Rank, Table, Type};
use std::sync::OnceLock;

/// Rewrites one call; none if its operands are not what the old intrinsic took.
type Rewrite = fn(&mut Expander<'_, '_>) -> Option<()>;

/// What becomes of an old intrinsic.
#[derive(Clone, Debug)]
struct Upgrade {
    /// The name and type of what replaces it. It is declared even if nothing calls it.
    replacement: Option<(Vec<u8>, Type)>,
    /// How calls change; none if only their callee does.
    rewrite: Option<Rewrite>,
}

impl Upgrade {
    /// Calls are replaced by other instructions.
    fn expand(rewrite: Rewrite) -> Option<Self> {
        Some(Self { replacement: None, rewrite: Some(rewrite) })
    }

    /// Calls go to the intrinsic `name`, with these overloads.
    fn to(module: &Module, name: &str, overloads: &[Type], rewrite: Option<Rewrite>) -> Option<Self> {
        let intrinsic = Intrinsic::lookup(name.as_bytes())?;
        let replacement = (intrinsic.mangled_name(module, overloads), intrinsic.function_type(module, overloads)?);
        Some(Self { replacement: Some(replacement), rewrite })
    }

    /// Calls go unchanged to the intrinsic `name`.
    fn renamed(module: &Module, name: &str, signature: Type) -> Option<Self> {
        Self::to(module, name, &Intrinsic::lookup(name.as_bytes())?.overloads(module, signature).ok()?, None)
    }

    /// The upgrade for a declaration, if it is of an old intrinsic.
    fn find(module: &Module, name: &[u8], signature: Type) -> Option<Self> {
        let name = std::str::from_utf8(name).ok()?;
        let stem = name.strip_prefix("llvm.")?;
        let special = match stem.strip_prefix("x86.") {
            Some(stem) => x86::find(module, stem, signature),
            None => records::find(stem).or_else(|| general::find(module, stem, signature)),
        };
        let remangled = || {
            Self::renamed(module, name, signature)
                .filter(|new| new.replacement.as_ref().is_some_and(|new| new.0 != name.as_bytes()))
        };
        special.or_else(|| general::named_struct_result(module, name, signature)).or_else(remangled)
    }
}

/// Declares the intrinsic `name`, or finds its declaration.
fn declare(module: &Module, name: &[u8], signature: Type, rank: Rank) -> GlobalId {
    let intrinsic = Intrinsic::lookup(name).filter(|intrinsic| intrinsic.overloads(module, signature).is_ok());
    module.declare_late(
        name,
        signature,
        intrinsic.map(|intrinsic| intrinsic.attributes(module, signature)).unwrap_or_default(),
        rank,
    )
}

/// For text that calls an intrinsic without declaring it: declares it, if it is an old one.
pub fn declare_old_intrinsic(module: &Module, name: &[u8], signature: Type) -> Option<GlobalId> {
    Upgrade::find(module, name, signature)?;
    // No name in IR has a zero byte, so this one cannot clash with its replacement or with another overload.
    let unique = [name, format!("\0{}", signature.index()).as_bytes()].concat();
    Some(module.declare_late(&unique, signature, Default::default(), Rank::default()))
}

struct Plan {
    rewrite: Option<Rewrite>,
    replacement: Option<GlobalId>,
    /// The rank of what its calls make declarations of.
    rank: Rank,
}

impl Plan {
    fn new(module: &Module, upgrade: Upgrade, rank: Rank) -> Self {
        let replacement = upgrade.replacement.map(|(name, signature)| declare(module, &name, signature, rank));
        Self { rewrite: upgrade.rewrite, replacement, rank: Rank { place: 1, ..rank } }
    }
}

/// The plans of one module's intrinsics.
pub struct Plans {
    plans: Table<OnceLock<Option<Plan>>>,
    has_old_declarations: bool,
    /// The first id of a global that was declared late.
    first_late: usize,
    format: Format,
}

/// Step 0 is for intrinsics that text calls without declaring them. Then each old declaration has a step, and
/// from this one on, each function.
const FIRST_FUNCTION_STEP: u64 = 1 << 32;

impl Plans {
    pub fn new(module: &mut Module, format: Format, upgrade_arc: bool) -> Self {
        let mut old = Vec::new();
        for index in 0..module.functions.len() {
            let id = module.functions[index];
            let (name, signature) = (module.name(id), module[id].value_type);
            if !name.starts_with(b"llvm.") {
                if format == Format::Bitcode && module[id].is_declaration() {
                    old.extend(general::arc_runtime(module, name, signature, upgrade_arc).map(|upgrade| (id, upgrade)));
                }
            } else if let Some(upgrade) = Upgrade::find(module, name, signature).filter(|_| module[id].is_declaration())
            {
                old.push((id, upgrade));
            } else if let Some(intrinsic) =
                Intrinsic::lookup(name).filter(|intrinsic| intrinsic.overloads(module, signature).is_ok())
            {
                let attrs = intrinsic.attributes(module, signature);
                module[id].as_function_mut().into_iter().for_each(|function| function.attrs = attrs);
            }
        }
        if !old.is_empty() {
            let removed: ir_core::HashSet<_> =
                old.iter().map(|&(id, _)| id).filter(|&id| module.name(id).starts_with(b"llvm.")).collect();
            module.retain_globals(|id| !removed.contains(&id));
        }
        let plans = Self {
            plans: Table::default(),
            has_old_declarations: !old.is_empty(),
            first_late: module.global_limit(),
            format,
        };
        for (index, (id, upgrade)) in old.into_iter().enumerate() {
            plans
                .plans
                .get(id.index() as u32)
                .get_or_init(|| Some(Plan::new(module, upgrade, Rank { step: 1 + index as u64, ..Rank::default() })));
        }
        plans
    }

    fn plan(&self, module: &Module, callee: GlobalId) -> Option<&Plan> {
        let slot = self.plans.get(callee.index() as u32);
        if callee.index() < self.first_late {
            return slot.get()?.as_ref();
        }
        let undeclared = || {
            let name = module.name(callee);
            let name = &name[..name.iter().position(|&byte| byte == 0)?];
            let rank = Rank { written: module.symbols.intern(name), ..Rank::default() };
            Some(Plan::new(module, Upgrade::find(module, name, module[callee].value_type)?, rank))
        };
        slot.get_or_init(undeclared).as_ref()
    }

    pub fn upgrade_body(&self, module: &Module, function: GlobalId, body: &mut Body) -> Result<(), Diagnostic> {
        if !self.has_old_declarations && module.global_limit() == self.first_late {
            return Ok(());
        }
        let old_call = |inst: Inst| {
            let callee = body.opcode(inst).is_call().then(|| body.operands(inst)[0].as_global())??;
            Some((inst, callee, self.plan(module, callee)?))
        };
        let calls: Vec<_> = body.insts().filter_map(old_call).collect();
        let (mut editor, mut namer) = (BodyEditor::new(body), None);
        for (inst, callee, plan) in calls {
            let Some(rewrite) = plan.rewrite else {
                editor.body.operands_mut(inst)[0] = plan.replacement.unwrap_or(callee).into();
                continue;
            };
            // From bitcode, LLVM rewrites calls only as it reaches them.
            let rank = if self.format == Format::Text {
                plan.rank
            } else {
                Rank {
                    step: FIRST_FUNCTION_STEP + function.index() as u64,
                    place: 4 * inst.index() as u64,
                    ..Rank::default()
                }
            };
            let expander = Expander::new(module, &mut editor, &mut namer, inst, plan.replacement, rank);
            if expander.and_then(|mut expander| rewrite(&mut expander)).is_none()
                && module.name(callee).starts_with(b"llvm.")
            {
                let name =
                    String::from_utf8_lossy(module.name(callee).split(|&byte| byte == 0).next().unwrap_or_default());
                return Err(Diagnostic::new(format!(
                    "this is not how the old intrinsic `@{name}` was called, so it cannot be upgraded"
                ))
                .at_inst(inst));
            }
        }
        editor.finish();
        Ok(())
    }

    pub fn finish(&self, module: &mut Module) {
        module.adopt_late_declarations();
        let is_old = |id: &GlobalId| self.plans.get(id.index() as u32).get().is_some_and(Option::is_some);
        let mut unused: ir_core::HashSet<GlobalId> = module.functions.iter().copied().filter(is_old).collect();
        if unused.is_empty() {
            return;
        }
        // What is left to remove was declared late, or is an ordinary function that may have other uses.
        let bodies = module.functions.iter().filter_map(|&id| module[id].body());
        let operands = bodies
            .flat_map(|body| body.insts().flat_map(|inst| body.operands(inst)))
            .filter_map(|operand| operand.as_const());
        let mut pending: Vec<_> =
            operands.chain(module.in_numbering_order().flat_map(|id| module[id].constants())).collect();
        pending.extend(
            module
                .metadata
                .all_nodes()
                .filter_map(|md| module.metadata.get(md))
                .flat_map(|node| node.operands())
                .filter_map(|md| md.as_const()),
        );
        let mut seen = ir_core::HashSet::default();
        while let Some(constant) = pending.pop() {
            if let Some(id) = constant.as_global() {
                unused.remove(&id);
            }
            pending.extend(module.const_operands(constant).iter().filter(|&&operand| seen.insert(operand)));
        }
        module.retain_globals(|id| !unused.contains(&id));
    }
}
