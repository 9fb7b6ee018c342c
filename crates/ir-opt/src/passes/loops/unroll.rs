//! Replaces a small loop that runs a known, small number of times by that many copies of its body.

use super::counted::Counted;
use super::{Shape, prepare};
use crate::edit::duplicate::Copies;
use crate::function::Func;
use ir_core::{AttachmentKind, Block, Op};

/// The most code that a loop may become.
const MAX_COST: u32 = 160;
const MAX_ITERATIONS: u32 = 32;

/// Whether the source asked for the loop to stay as it is.
fn is_disabled(f: &Func, shape: &Shape) -> bool {
    let metadata = &f.module.metadata;
    let hints =
        f.attachment(f.terminator(shape.latch), AttachmentKind::LOOP).map_or(&[][..], |hints| metadata.elements(hints));
    let names = hints.iter().filter_map(|&hint| metadata.elements(hint).first()?.as_string());
    names.into_iter().any(|name| &f.module.symbols[name] == b"llvm.loop.unroll.disable")
}

pub fn run(f: &mut Func) {
    let Some(flow) = prepare(f).filter(|_| !f.is_for_size()) else { return };
    let loops = flow.loops(f.body());
    let plan = |own| {
        let shape = Shape::new(f, loops, own).filter(|shape| own.is_innermost && !is_disabled(f, shape))?;
        let counted = Counted::new(f, &shape)?;
        let mut cost = 0;
        for inst in shape.blocks().iter().flat_map(|&block| f.block_insts(block)) {
            cost += f.is_duplicable(inst).then(|| f.cost(inst))?;
        }
        // The increment, the test and the branch go.
        let iterations = (MAX_COST / cost.saturating_sub(3).max(1)).clamp(1, MAX_ITERATIONS);
        Some((shape, counted.exit, counted.constant_repeats(f, iterations - 1)?))
    };
    let plans: Vec<_> = loops.all().iter().filter_map(plan).collect();
    let mut copies = Copies::default();
    for (shape, exit, repeats) in plans {
        let others = shape.blocks().iter().copied().filter(|&block| block != shape.latch);
        let (blocks, mut source): (Vec<Block>, _) = (others.chain([shape.latch]).collect(), shape.preheader);
        for _ in 0..repeats {
            source = copies.peel(f, &blocks, &[source], Some(shape.header)).block(shape.latch);
        }
        f.set_terminator(shape.latch, Op::Br(exit));
        let jump = f.terminator(shape.latch);
        f.set_attachments(jump, &[]);
    }
    copies.repair(f);
}
