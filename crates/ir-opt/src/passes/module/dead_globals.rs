//! Removes the globals that nothing can reach: LLVM's `globaldce`.

use ir_analysis::{reachable_globals, visit_globals};
use ir_core::{GlobalKind, HashSet, Linkage, Module};

pub fn run(module: &mut Module) {
    let is_live = reachable_globals(module, |id| !module[id].is_declaration() && !module[id].linkage.is_discardable());
    module.retain_globals(|id| is_live[id.index()]);
}

/// Turns each `available_externally` function into a declaration, once it has had its chance to be inlined.
pub fn drop_available_definitions(module: &mut Module) {
    let (mut kept, mut seen) = (HashSet::default(), HashSet::default());
    for &id in module.aliases.iter().chain(&module.ifuncs) {
        module[id]
            .constants()
            .for_each(|target| visit_globals(module, target, &mut seen, &mut |id, _| _ = kept.insert(id)));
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
