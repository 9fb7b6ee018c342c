//! The order in which functions have their turn: callees before callers, and in batches that can run in parallel.

use ir_core::{GlobalId, Module};

/// The functions with bodies, in batches.
pub struct Schedule {
    /// A function calls only functions of earlier batches, except round a cycle.
    pub batches: Vec<Vec<GlobalId>>,
    /// By global: whether it is called before its turn.
    pub is_called_early: Vec<bool>,
    /// By global: whether it may be on a cycle of direct calls.
    pub is_recursive: Vec<bool>,
}

fn callees(module: &Module, id: GlobalId) -> impl Iterator<Item = GlobalId> {
    let calls = module[id].body().into_iter().flat_map(|body| body.insts().flat_map(|inst| body.operands(inst)));
    // A function that is passed as an argument is likely to be called once that call is inlined.
    calls.filter_map(|operand| operand.as_global()).filter(|&callee| module[callee].body().is_some())
}

impl Schedule {
    /// Everything at once.
    pub fn unordered(module: &Module) -> Self {
        let none = vec![false; module.global_limit()];
        Self { batches: vec![module.definitions()], is_called_early: none.clone(), is_recursive: none }
    }

    pub fn callees_first(module: &Module) -> Self {
        const UNSEEN: u32 = u32::MAX;
        let mut schedule = Self { batches: Vec::new(), ..Self::unordered(module) };
        // Each function's batch once it is finished, and the lowest place on the stack that it leads back to.
        let (mut batch_of, mut places) =
            (vec![None::<usize>; module.global_limit()], vec![UNSEEN; module.global_limit()]);
        for root in module.definitions() {
            let mut stack = Vec::new();
            if places[root.index()] == UNSEEN {
                places[root.index()] = 0;
                stack.push((root, callees(module, root), 0, UNSEEN));
            }
            while let (height, Some((id, rest, batch, lowest))) = (stack.len() as u32, stack.last_mut()) {
                let Some(callee) = rest.next() else {
                    let (id, batch, lowest) = (*id, *batch, *lowest);
                    stack.pop();
                    batch_of[id.index()] = Some(batch);
                    schedule.is_recursive[id.index()] |= lowest < height;
                    schedule.batches.resize_with(schedule.batches.len().max(batch + 1), Vec::new);
                    schedule.batches[batch].push(id);
                    if let Some((_, _, outer_batch, outer_lowest)) = stack.last_mut() {
                        (*outer_batch, *outer_lowest) = ((*outer_batch).max(batch + 1), (*outer_lowest).min(lowest));
                    }
                    continue;
                };
                match (batch_of[callee.index()], places[callee.index()]) {
                    (Some(finished), _) => {
                        *batch = (*batch).max(finished + 1);
                        schedule.is_recursive[id.index()] |= schedule.is_recursive[callee.index()];
                    }
                    (None, UNSEEN) => {
                        places[callee.index()] = height;
                        stack.push((callee, callees(module, callee), 0, UNSEEN));
                    }
                    (None, place) => (*lowest, schedule.is_called_early[callee.index()]) = ((*lowest).min(place), true),
                }
            }
        }
        schedule
    }
}
