//! Turns `while` loops into `do`-`while` loops behind a test, by copying the header for the first time round. The
//! body is then sure to run once the loop is entered, which lets code be hoisted from it.

use super::{Shape, prepare};
use crate::edit::duplicate::Copies;
use crate::function::Func;
use ir_core::Opcode;

const MAX_HEADER_COST: u32 = 16;

pub fn run(f: &mut Func) {
    let Some(flow) = prepare(f) else { return };
    let loops = flow.loops(f.body());
    let is_worthwhile = |shape: &Shape| {
        let mut cost = 0;
        f.opcode(f.terminator(shape.header)) == Opcode::CondBr
            && shape.is_exiting(f, shape.header)
            && !shape.is_exiting(f, shape.latch)
            && f.block_insts(shape.header).all(|inst| {
                cost += f.cost(inst);
                cost <= MAX_HEADER_COST && f.is_duplicable(inst)
            })
    };
    let chosen: Vec<Shape> =
        loops.all().iter().filter_map(|own| Shape::new(f, loops, own)).filter(is_worthwhile).collect();
    let mut copies = Copies::default();
    for shape in chosen {
        copies.peel(f, &[shape.header], &[shape.preheader], None);
        f.move_block_after(shape.header, shape.latch);
    }
    copies.repair(f);
}
