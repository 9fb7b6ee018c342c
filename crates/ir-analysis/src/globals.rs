//! Which globals refer to which.

use ir_core::{Block, Const, Constant, GlobalId, HashSet, Module};

/// Calls `visit` for each global in `constant`, with the block if it is in a `blockaddress`. Parts that are in `seen`
/// are passed over.
pub fn visit_globals(
    module: &Module,
    constant: Const,
    seen: &mut HashSet<Const>,
    visit: &mut impl FnMut(GlobalId, Option<Block>),
) {
    match module.constant(constant) {
        Constant::Global(id) | Constant::DsoLocalEquivalent(id) | Constant::NoCfi(id) => visit(id, None),
        Constant::BlockAddress { function, block } => visit(function, Some(block)),
        Constant::Aggregate { .. } | Constant::Expr(_) | Constant::PtrAuth(_) if seen.insert(constant) => {
            module.const_operands(constant).iter().for_each(|&operand| visit_globals(module, operand, seen, visit));
        }
        _ => {}
    }
}

/// For each global, by index: whether it can be reached from a root. A comdat lives or dies as a whole, and whatever
/// metadata names is a root, as metadata has no way to lose it. Bodies must be loaded.
pub fn reachable_globals(module: &Module, is_root: impl Fn(GlobalId) -> bool) -> Vec<bool> {
    let mut groups = vec![Vec::new(); module.comdats.len()];
    for id in module.in_numbering_order() {
        module[id].comdat.into_iter().for_each(|comdat| groups[comdat.0 as usize].push(id));
    }
    let mut pending: Vec<Const> = module.in_numbering_order().filter(|&id| is_root(id)).map(Const::from).collect();
    let nodes = module.metadata.all_nodes().filter_map(|md| module.metadata.get(md));
    let may_refer = |constant: &Const| constant.as_immediate().is_none();
    pending.extend(nodes.flat_map(|node| node.operands()).filter_map(|md| md.as_const()).filter(may_refer));
    let (mut is_reached, mut seen, mut found) = (vec![false; module.global_limit()], HashSet::default(), Vec::new());
    while let Some(constant) = pending.pop() {
        visit_globals(module, constant, &mut seen, &mut |id, _| found.push(id));
        for id in found.drain(..).filter(|id| !std::mem::replace(&mut is_reached[id.index()], true)) {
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
            pending.extend(operands.filter_map(|operand| operand.as_const()).filter(may_refer));
            pending.extend(body.metadata_constants());
        }
    }
    is_reached
}
