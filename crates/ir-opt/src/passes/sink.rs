//! Moves computations down to where they are needed, as the last step before code generation.

use crate::function::Func;
use ir_core::{Block, Inst, Op, Opcode, Use};
use smallvec::SmallVec;

/// Moves what only one arm of a branch uses into that arm.
pub fn run(f: &mut Func) {
    let flow = f.flow();
    let loops = flow.loops(f.body());
    for &block in flow.order().iter().rev() {
        let (mut cursor, mut has_written) = (f.last(block), false);
        while let Some(inst) = cursor {
            cursor = f.previous(inst);
            has_written |= f.touch(inst) & crate::analysis::effects::WRITE != 0;
            let is_load = f.opcode(inst) == Opcode::Load && !has_written;
            let Some(first) = f.uses(inst).next().filter(|_| is_load || f.is_pure(inst)) else { continue };
            let target = f.block_of_use(first);
            let is_arm = f.only_predecessor(target) == Some(block)
                || (!is_load && loops.of(target).map(|own| own.header) == loops.of(block).map(|own| own.header));
            let operands = f.operands(inst).iter().filter(|operand| operand.as_inst().is_some()).count();
            let is_cheap_to_keep = operands <= 1 || f.only_predecessor(target) == Some(block);
            if target != block && is_arm && is_cheap_to_keep && f.uses(inst).all(|site| f.block_of_use(site) == target)
            {
                let anchor = f.insertion_point(target);
                f.move_before(inst, anchor);
            }
        }
    }
}

/// Repeats constant offsets and comparisons in each block that uses them, where they cost nothing, rather than
/// keeping them in registers.
pub fn rematerialise(f: &mut Func) {
    f.flow();
    for inst in f.insts().filter(|&inst| matches!(f.opcode(inst), Opcode::Gep | Opcode::ICmp)).collect::<Vec<_>>() {
        if !f.operands(inst)[1..].iter().all(|operand| operand.as_const().is_some()) {
            continue;
        }
        let is_folded = |site: &Use| {
            f.block_of(site.user) != f.block_of(inst)
                && match f.op(site.user) {
                    Op::Load { .. } | Op::CondBr { .. } => true,
                    Op::Store { .. } => site.index == 1 && f.opcode(inst) == Opcode::Gep,
                    Op::Select { .. } => site.index == 0,
                    _ => false,
                }
        };
        let sites: SmallVec<[Use; 8]> = f.uses(inst).filter(is_folded).collect();
        for site in sites {
            let copy = copy_before(f, inst, f.block_of(site.user), site.user);
            f.set_operand(site.user, site.index, copy.into());
        }
        if !f.is_used(inst) {
            f.erase(inst);
        }
    }
}

fn copy_before(f: &mut Func, inst: Inst, block: Block, anchor: Inst) -> Inst {
    let (copy, location) = (f.duplicate(inst, block), f.location(anchor));
    f.move_before(copy, anchor);
    f.set_location(copy, location);
    copy
}
