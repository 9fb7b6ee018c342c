//! Where a debugger finds source variables: in their frame slots, or wherever the allocator put the value that a
//! debug record last gave them.
//!
//! A record holds until the next one for its variable. It goes on holding in a later block if it holds at the end of
//! all that block's predecessors, and the block does not head a loop in which the variable changes.

use ir_analysis::Flow;
use ir_core::{Body, HashMap, Md, Module, NodeKind, di};
use regalloc2::{InstPosition, Output, VReg};

use super::frame::Layout;
use super::machine::{Code, from_preg};
use super::placement::Placement;
use super::select::DebugMark;
use crate::Stream;
use crate::dwarf::{Storage, VariableHome};
use crate::graph::{Graph, block_of};
use crate::lir::{Def, Function, Label, Val};

/// At most this many variables are followed from one block into the next, the latest ones.
const MAX_FOLLOWED: usize = 128;

/// A record that holds in some instructions of one block.
pub(super) struct Stretch {
    record: u32,
    val: Val,
    insts: std::ops::Range<usize>,
}

/// Numbers each record's variable, counting each place of inlining and each fragment apart.
fn variable_numbers(module: &Module, body: &Body) -> Vec<u32> {
    let mut numbers = HashMap::default();
    let number = |record: &ir_core::DebugRecord| {
        let inlined_at = module
            .metadata
            .get_as(record.location, NodeKind::Location)
            .map_or(Md::NULL, |location| location.get(di::location::INLINED_AT));
        let fragment = module
            .metadata
            .get_as(record.expression, NodeKind::Expression)
            .and_then(|expression| expression.fragment());
        let next = numbers.len() as u32;
        *numbers.entry((record.variable, inlined_at, fragment)).or_insert(next)
    };
    body.records.iter().map(number).collect()
}

/// Finds where each record holds, and asks the allocator to watch the registers involved.
pub(super) fn follow(
    module: &Module,
    body: &Body,
    (graph, flow): (&Graph, &Flow),
    code: &mut Code,
    marks: &[DebugMark],
    vregs: &[VReg],
) -> Vec<Stretch> {
    let (numbers, loops) = (variable_numbers(module, body), flow.loops(graph));
    let variable = |mark: usize| numbers[marks[mark].record as usize];
    let mut changes = vec![Vec::new(); body.records.len()];
    (0..marks.len()).for_each(|mark| changes[variable(mark) as usize].push(block_of(marks[mark].block)));
    let (mut stretches, mut at_ends, mut unread) = (Vec::new(), Vec::<Vec<usize>>::new(), marks.len());
    for (index, block) in code.blocks.iter().enumerate() {
        let predecessors = &code.edges[block.predecessors.range()];
        let mut earlier = predecessors.iter().filter_map(|from| at_ends.get(from.index()));
        let mut holding = earlier.next().cloned().unwrap_or_default();
        earlier.for_each(|other| holding.retain(|mark| other.contains(mark)));
        if predecessors.iter().any(|from| from.index() >= index) {
            let own_loop = loops.of(block_of(block.label)).filter(|_| loops.is_header(block_of(block.label)));
            holding.retain(|&mark| {
                own_loop.is_some_and(|own| !changes[variable(mark) as usize].iter().any(|&at| loops.contains(own, at)))
            });
        }
        let mut starts = vec![block.insts.range().start; holding.len()];
        let mut close =
            |mark: usize, insts| stretches.push(Stretch { record: marks[mark].record, val: marks[mark].val, insts });
        while unread != 0 && marks[unread - 1].block == block.label {
            unread -= 1;
            let at = (code.insts.len() - marks[unread].from_end).min(block.insts.range().end - 1);
            let ended = holding.iter().position(|&mark| variable(mark) == variable(unread));
            if let Some(place) = ended.or((holding.len() == MAX_FOLLOWED).then_some(0)) {
                close(holding.remove(place), starts.remove(place)..at);
            }
            holding.push(unread);
            starts.push(at);
        }
        holding.iter().zip(starts).for_each(|(&mark, start)| close(mark, start..block.insts.range().end));
        at_ends.push(holding);
    }
    stretches.retain(|stretch| !stretch.insts.is_empty() && stretch.val != Val::NONE);
    for (number, Stretch { val, insts, .. }) in stretches.iter().enumerate() {
        if let Some(&vreg) = vregs.get(val.index()).filter(|&&vreg| vreg != VReg::invalid()) {
            code.watched.push((
                vreg,
                regalloc2::Inst::new(insts.start),
                regalloc2::Inst::new(insts.end),
                number as u32,
            ));
        }
    }
    code.watched.sort_unstable();
    stretches
}

/// What a debugger needs once the frame is laid out.
pub(super) struct Homes<'a> {
    pub function: &'a Function,
    pub code: &'a Code,
    pub output: &'a Output,
    pub placement: &'a Placement,
    pub layout: &'a Layout,
}

impl Homes<'_> {
    fn frame_address(&self, val: Val) -> Option<i32> {
        let is_used = val == Val::INCOMING
            || (matches!(self.function.def(val), Def::Slot(_)) && self.placement.needs.used_slots[val.index()]);
        is_used.then(|| -self.layout.distance_of(val))
    }

    /// Adds the variables' homes to `homes`, and gives the labels that must be bound for them.
    pub fn list(
        &self,
        stretches: &[Stretch],
        out: &mut Stream,
        homes: &mut Vec<VariableHome>,
    ) -> HashMap<usize, [Option<Label>; 2]> {
        for &(record, place) in &self.function.variables {
            let storage = self
                .frame_address(place.address.base)
                .map(|offset| Storage::FrameAddress(offset.wrapping_add(place.address.disp)));
            homes.extend(storage.map(|storage| VariableHome { record, range: None, storage }));
        }
        let fixed = stretches.iter().filter_map(|stretch| {
            let storage = self
                .function
                .constant(stretch.val)
                .map(Storage::Constant)
                .or_else(|| self.frame_address(stretch.val).map(Storage::FrameAddress));
            Some((stretch.record, stretch.insts.clone(), storage?))
        });
        let allocated = self.output.debug_locations.iter().filter_map(|&(number, from, to, allocation)| {
            let stretch = &stretches[number as usize];
            let start = from.inst().index() + usize::from(from.pos() == InstPosition::After);
            let end = to.inst().index() + usize::from(to.pos() == InstPosition::After);
            let storage = allocation.as_reg().map(|reg| Storage::Register(from_preg(reg)));
            let storage =
                storage.or(allocation.as_stack().map(|slot| Storage::InFrame(-self.layout.spill_distance(slot))));
            Some((stretch.record, start.max(stretch.insts.start)..end.min(stretch.insts.end), storage?))
        });
        let mut places = vec![None; self.code.blocks.len()];
        self.placement.order.iter().enumerate().for_each(|(place, &block)| places[block] = Some(place));
        let place_of = |inst: usize| places[self.code.blocks.partition_point(|block| block.insts.range().end <= inst)];
        let placed = fixed.chain(allocated).filter(|(_, insts, _)| !insts.is_empty());
        let mut placed: Vec<_> = placed
            .filter_map(|(record, insts, storage)| Some((record, place_of(insts.start)?, insts, storage)))
            .collect();
        placed.sort_unstable_by_key(|(record, place, insts, _)| (*record, *place, insts.start));

        // Stretches that meet in the code become one.
        let runs_on = |(_, place, insts, _): &(u32, usize, std::ops::Range<usize>, Storage),
                       (_, next_place, next, _): &(u32, usize, std::ops::Range<usize>, Storage)| {
            let block = |place: usize| self.code.blocks[self.placement.order[place]].insts.range();
            if place == next_place {
                insts.end == next.start
            } else {
                place + 1 == *next_place && insts.end == block(*place).end && next.start == block(*next_place).start
            }
        };
        let mut points = HashMap::<usize, [Option<Label>; 2]>::default();
        for run in placed.chunk_by(|a, b| (a.0, a.3) == (b.0, b.3) && runs_on(a, b)) {
            let mut label = |inst: usize, side: usize| {
                *points.entry(inst).or_default()[side].get_or_insert_with(|| out.new_label())
            };
            let range = (label(run[0].2.start, 0), label(run[run.len() - 1].2.end - 1, 1));
            homes.push(VariableHome { record: run[0].0, range: Some(range), storage: run[0].3 });
        }
        points
    }
}
