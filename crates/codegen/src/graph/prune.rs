//! Removes the instructions and parameters that nothing needs, and counts the uses of the rest.

use super::Graph;
use crate::lir::{Def, Inst, Val};

impl Graph {
    pub(super) fn prune(&mut self) {
        self.count_uses();
        let Self { function, nodes, all_params, uses, layout, .. } = self;
        for &label in layout.iter() {
            let code = &mut nodes[label.0 as usize].code;
            let mut end = code.start as usize;
            for position in code.range() {
                if function.insts[position].pure_result().is_none_or(|dst| uses[dst.index()] != 0) {
                    if end != position {
                        function.insts[end] = function.insts[position];
                        function.claim_results(end);
                    }
                    end += 1;
                }
            }
            code.len = end as u32 - code.start;
            if let Inst::Jump { target, args } = &mut function.insts[end - 1] {
                let params = &all_params[nodes[target.0 as usize].params.range()];
                args.len = keep(&mut function.jump_args[args.range()], |index, _| uses[params[index].index()] != 0);
            }
        }
        for &label in layout.iter() {
            let params = &mut nodes[label.0 as usize].params;
            params.len = keep(&mut all_params[params.range()], |_, param| uses[param.index()] != 0);
        }
    }

    fn count_uses(&mut self) {
        let (function, mut uses) = (&self.function, std::mem::take(&mut self.uses));
        uses.clear();
        uses.resize(function.values.len(), 0);
        // The values whose own operands have yet to be counted, and each parameter's place in its block.
        let (mut pending, mut places) = (Vec::new(), vec![0; uses.len()]);
        let mut count = |val: Val, pending: &mut Vec<Val>| {
            if let Some(uses) = uses.get_mut(val.index()) {
                *uses += 1;
                pending.extend((*uses == 1).then_some(val));
            }
        };
        for &label in &self.layout {
            self.params(label).iter().zip(0u32..).for_each(|(param, place)| places[param.index()] = place);
            for inst in self
                .code(label)
                .iter()
                .filter(|inst| inst.pure_result().is_none() && !matches!(inst, Inst::Jump { .. }))
            {
                function.each_operand(inst, |val| count(val, &mut pending));
            }
        }
        while let Some(val) = pending.pop() {
            match function.def(val) {
                Def::Result(_, position) if function.insts[position as usize].pure_result().is_some() => {
                    function.each_operand(&function.insts[position as usize], |val| count(val, &mut pending));
                }
                Def::Param(_, label) => {
                    self.before(label)
                        .iter()
                        .for_each(|&from| count(self.arguments(from)[places[val.index()] as usize], &mut pending));
                }
                _ => {}
            }
        }
        self.uses = uses;
    }
}

/// Moves the wanted values to the front, and gives their number.
fn keep(vals: &mut [Val], is_wanted: impl Fn(usize, Val) -> bool) -> u32 {
    let mut kept = 0;
    for index in 0..vals.len() {
        if is_wanted(index, vals[index]) {
            vals[kept] = vals[index];
            kept += 1;
        }
    }
    kept as u32
}
