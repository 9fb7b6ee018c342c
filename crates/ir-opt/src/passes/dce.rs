//! Removes every instruction that nothing with an effect depends on, cycles of `phi`s included.

use crate::function::Func;
use ir_core::Inst;

pub fn run(f: &mut Func) {
    f.flow();
    let mut is_live = vec![false; f.inst_limit()];
    let mut pending: Vec<Inst> = f.insts().filter(|&inst| !f.is_removable(inst)).collect();
    pending.iter().for_each(|inst| is_live[inst.index()] = true);
    while let Some(inst) = pending.pop() {
        let operands = f.operands(inst).iter().filter_map(|operand| operand.as_inst());
        pending.extend(operands.filter(|operand| !std::mem::replace(&mut is_live[operand.index()], true)));
    }
    let dead: Vec<Inst> = f.insts().filter(|inst| !is_live[inst.index()]).collect();
    dead.into_iter().rev().for_each(|inst| f.erase(inst));
}
