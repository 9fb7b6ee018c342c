//! Removes the globals that nothing can reach: LLVM's `globaldce`.

use crate::analysis::survey::visit_constant;
use ir_core::{Const, GlobalId, GlobalKind, HashSet, Linkage, Module};

/// Whether the module may drop a definition that it does not use.
pub fn is_discardable(linkage: Linkage) -> bool {
    linkage.is_local() || matches!(linkage, Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::AvailableExternally)
}

pub fn run(module: &mut Module) {
    let mut groups = vec![Vec::new(); module.comdats.len()];
    let mut pending: Vec<Const> = Vec::new();
    for id in module.in_numbering_order() {
        module[id].comdat.into_iter().for_each(|comdat| groups[comdat.0 as usize].push(id));
        if !module[id].is_declaration() && !is_discardable(module[id].linkage) {
            pending.push(id.into());
        }
    }
    // Metadata has no way to lose a global that it names.
    let nodes = module.metadata.all_nodes().filter_map(|md| module.metadata.get(md));
    let is_compound = |constant: &Const| constant.as_immediate().is_none();
    pending.extend(nodes.flat_map(|node| node.operands()).filter_map(|md| md.as_const()).filter(is_compound));
    let (mut is_live, mut seen, mut found) =
        (vec![false; module.global_limit()], HashSet::default(), Vec::<GlobalId>::new());
    while let Some(constant) = pending.pop() {
        visit_constant(module, constant, &mut seen, &mut |id, _| found.push(id));
        for id in found.drain(..).filter(|id| !std::mem::replace(&mut is_live[id.index()], true)) {
            let global = &module[id];
            pending.extend(global.constants());
            pending.extend(
                global
                    .comdat
                    .into_iter()
                    .flat_map(|comdat| std::mem::take(&mut groups[comdat.0 as usize]))
                    .map(Const::from),
            );
            let Some(body) = global.body() else { continue };
            let operands = body.insts().flat_map(|inst| body.operands(inst));
            pending.extend(operands.filter_map(|operand| operand.as_const()).filter(is_compound));
            pending.extend(body.metadata_constants());
        }
    }
    module.retain_globals(|id| is_live[id.index()]);
}

/// Turns each `available_externally` function into a declaration, once it has had its chance to be inlined.
pub fn drop_available_definitions(module: &mut Module) {
    let (mut kept, mut seen) = (HashSet::default(), HashSet::default());
    for &id in module.aliases.iter().chain(&module.ifuncs) {
        module[id]
            .constants()
            .for_each(|target| visit_constant(module, target, &mut seen, &mut |id, _| _ = kept.insert(id)));
    }
    let survey = crate::analysis::survey::Survey::new(module);
    for id in module.definitions() {
        if module[id].linkage == Linkage::AvailableExternally && !kept.contains(&id) && survey[id].pinned.is_empty() {
            let global = &mut module[id];
            let GlobalKind::Function(old) = &global.kind else { continue };
            global.kind = GlobalKind::Function(ir_core::Function {
                convention: old.convention,
                attrs: old.attrs,
                ..Default::default()
            });
            global.linkage = Linkage::External;
        }
    }
}
