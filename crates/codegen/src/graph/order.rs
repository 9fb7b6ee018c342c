//! How often blocks run, and an order in which loops are unbroken and the likelier way falls through.

use ir_analysis::Flow;
use x86::Cond;

use super::{Graph, block_of, label_of};
use crate::lir::{Inst, Label};

/// Guesses: how often a loop goes round, and the odds of an edge that leaves one, and of one to a cold block.
const ROUNDS: f32 = 10.0;
const EXIT_WEIGHT: f32 = 0.15;
const COLD_WEIGHT: f32 = 0.002;

/// By label.
pub(super) fn cold_blocks(graph: &Graph, flow: &Flow) -> Vec<bool> {
    let mut is_cold = vec![false; graph.label_count()];
    let landings = graph.function.landings.iter().map(|landing| &landing.label);
    graph.function.unlikely.iter().chain(landings).for_each(|label| is_cold[label.0 as usize] = true);
    // What must end in a trap, with no loop on the way.
    let mut is_doomed = vec![false; graph.label_count()];
    for label in flow.order().iter().rev().copied().map(label_of) {
        is_doomed[label.0 as usize] = match graph.terminator(label) {
            Inst::Trap => true,
            Inst::Return(_) | Inst::TailCall(_) => false,
            Inst::Jump { target, .. } => is_doomed[target.0 as usize],
            _ => graph.after(label).iter().all(|next| is_doomed[next.0 as usize]),
        };
    }
    for label in flow.order().iter().skip(1).copied().map(label_of) {
        let mut earlier =
            graph.before(label).iter().filter(|&&from| flow.place(block_of(from)) < flow.place(block_of(label)));
        let is_unreached = earlier.all(|from| is_cold[from.0 as usize]);
        is_cold[label.0 as usize] |= is_unreached || (is_doomed[label.0 as usize] && !is_doomed[0]);
    }
    is_cold
}

/// Every block, each after its predecessors except along back edges.
pub(super) fn block_order(graph: &Graph, flow: &Flow, is_cold: &[bool]) -> Vec<Label> {
    let loops = flow.loops(graph);
    let is_forward = |from: Label, to: Label| flow.place(block_of(from)) < flow.place(block_of(to));
    let mut waiting = vec![0; graph.label_count()];
    for &label in &graph.layout {
        waiting[label.0 as usize] = graph.before(label).iter().filter(|&&from| is_forward(from, label)).count();
    }
    // The blocks that can come next, by the depth of the loop that they wait in. The deepest goes first.
    let (mut ready, mut order, mut released) =
        (vec![vec![Label(0)]], Vec::with_capacity(graph.layout.len()), Vec::new());
    while let Some(deepest) = ready.last_mut() {
        let Some(label) = deepest.pop() else {
            ready.pop();
            continue;
        };
        order.push(label);
        for &next in graph.after(label).iter().filter(|&&next| is_forward(label, next)) {
            waiting[next.0 as usize] -= 1;
            released.extend((waiting[next.0 as usize] == 0).then_some(next));
        }
        // Two things are seldom equal.
        if !matches!(graph.terminator(label), Inst::Branch { test, .. } if test.cond == Cond::E) {
            released.reverse();
        }
        released.sort_by_key(|&next| (!is_cold[next.0 as usize], !graph.only_jumps(next)));
        for next in released.drain(..) {
            let depth = (loops.depth(block_of(next)) - u32::from(loops.is_header(block_of(next)))) as usize;
            ready.resize_with(ready.len().max(depth + 1), Vec::new);
            ready[depth].push(next);
        }
    }
    order
}

/// How often each block is thought to run for each call, by label.
pub(super) fn frequencies(graph: &Graph, flow: &Flow, order: &[Label], is_cold: &[bool]) -> Vec<f32> {
    let (loops, mut frequencies) = (flow.loops(graph), vec![0.0f32; graph.label_count()]);
    frequencies[0] = 1.0;
    for &label in order {
        let (block, mut frequency) = (block_of(label), frequencies[label.0 as usize]);
        // However many ways lead out of a loop, it is left no more often than it is entered.
        let mut before = flow.immediate(block);
        while let Some(left) = before.and_then(|before| loops.of(before)).filter(|left| !loops.contains(left, block)) {
            before = flow.immediate(left.header);
        }
        frequency = frequency.min(before.map_or(1.0, |before| frequencies[before.index()]));
        frequency = (frequency * if loops.is_header(block) { ROUNDS } else { 1.0 }).clamp(1e-6, 1e12);
        frequencies[label.0 as usize] = frequency;
        let weight = |next: Label| match () {
            () if is_cold[next.0 as usize] && !is_cold[label.0 as usize] => COLD_WEIGHT,
            () if loops.of(block).is_some_and(|own| !loops.contains(own, block_of(next))) => EXIT_WEIGHT,
            () => 1.0,
        };
        let total: f32 = graph.after(label).iter().map(|&next| weight(next)).sum();
        for &next in graph.after(label).iter().filter(|&&next| flow.place(block_of(next)) > flow.place(block)) {
            frequencies[next.0 as usize] += frequency * weight(next) / total;
        }
    }
    frequencies
}
