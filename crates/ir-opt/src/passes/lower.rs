//! Answers the questions that intrinsics ask of the optimiser, once it has found out all that it will.

use crate::analysis::conditions::truth;
use crate::function::Func;
use crate::intrinsics::{IS_CONSTANT, OBJECT_SIZE};

/// LLVM's `lower-constant-intrinsics`.
pub fn run(f: &mut Func) {
    let questions: Vec<_> =
        f.insts().filter(|&inst| matches!(f.intrinsic(inst), Some(IS_CONSTANT | OBJECT_SIZE))).collect();
    for inst in questions {
        let answer = match *f.operands(inst) {
            [_, value] => truth(f.int(value).is_some()),
            [_, _, is_minimum, ..] if f.bits(f.ty(inst)).is_some() => {
                f.number(f.ty(inst), if is_minimum == truth(true) { 0 } else { u64::MAX })
            }
            _ => continue,
        };
        f.replace(inst, answer);
    }
}
