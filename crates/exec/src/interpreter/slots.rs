//! Gives each value a place in the frame, below `fp`.
//!
//! A parameter shares its slot with the values that are passed to it wherever their lives do not overlap, so that
//! most jumps copy nothing. A value that stays within its block borrows a slot until its last use.

use codegen::graph::{Graph, block_of};
use codegen::lir::{Label, Ty, Val};
use ir_analysis::Flow;
use std::collections::BTreeMap;

const UNASSIGNED: i32 = 0;

#[derive(Clone, Copy)]
struct Value {
    offset: i32,
    block: Label,
    /// How many uses are still to come, if they are all in its block.
    local_uses: Option<u32>,
    /// Its group, if it is a parameter or is passed to one.
    group: Option<u32>,
}

/// Values that share a slot.
struct Group {
    /// Itself, or the group that it has joined.
    leader: u32,
    /// The ends of the stretches in which one of them is live, by their starts. An instruction reads at twice its
    /// position, and writes one later.
    live: BTreeMap<u32, u32>,
    offset: i32,
}

#[derive(Default)]
pub struct Slots {
    values: Vec<Value>,
    groups: Vec<Group>,
    /// Free slots of 8 and of 16 bytes.
    free: [Vec<i32>; 2],
    /// How much of the frame they all take.
    pub bytes: u32,
}

pub fn is_wide(ty: Ty) -> bool {
    ty.bytes() > 8
}

impl Slots {
    pub fn prepare(&mut self, graph: &Graph, flow: &Flow) {
        let function = &graph.function;
        self.values.clear();
        self.values.resize(
            function.values.len(),
            Value { offset: UNASSIGNED, block: Label(0), local_uses: None, group: None },
        );
        self.groups.clear();
        self.free.iter_mut().for_each(Vec::clear);
        self.bytes = 0;
        for &block in &graph.layout {
            graph.params(block).iter().for_each(|param| self.values[param.index()].block = block);
            for inst in graph.code(block) {
                function.each_result(inst, |val| {
                    (self.values[val.index()].block, self.values[val.index()].local_uses) = (block, Some(0))
                });
            }
            // After a second return, a value must still be what it was at the first.
            for &val in
                graph.params(block).iter().chain(graph.arguments(block)).filter(|_| !function.frame.returns_twice)
            {
                if function.type_of(val).is_some() && self.values[val.index()].group.is_none() {
                    let leader = self.groups.len() as u32;
                    self.values[val.index()].group = Some(leader);
                    self.groups.push(Group { leader, live: BTreeMap::new(), offset: UNASSIGNED });
                }
            }
        }
        let mut grouped_uses = Vec::new();
        for &block in &graph.layout {
            for position in graph.positions(block) {
                function.each_operand(&function.insts[position], |val| {
                    let Some(value) = self.values.get_mut(val.index()) else { return };
                    value.local_uses = value.local_uses.filter(|_| value.block == block).map(|uses| uses + 1);
                    grouped_uses.extend(value.group.map(|_| (val, block, position as u32)));
                });
            }
        }
        grouped_uses.sort_unstable_by_key(|&(val, ..)| val.index());
        let mut last_live_in = vec![Val::NONE; graph.label_count()];
        grouped_uses.chunk_by(|a, b| a.0 == b.0).for_each(|uses| self.trace_life(graph, uses, &mut last_live_in));
        self.coalesce(graph, flow);
    }

    /// Walks back from each use of one value to its definition.
    fn trace_life(&mut self, graph: &Graph, uses: &[(Val, Label, u32)], last_live_in: &mut [Val]) {
        let val = uses[0].0;
        let Value { block: home, group: Some(group), .. } = self.values[val.index()] else { return };
        let live = &mut self.groups[group as usize].live;
        let mut pending: Vec<_> = uses.iter().map(|&(_, block, position)| (block, 2 * position + 1)).collect();
        while let Some((block, end)) = pending.pop() {
            let defined = graph.function.position_of(val).filter(|_| block == home).map(|position| 2 * position + 1);
            let known = live.entry(defined.unwrap_or(2 * graph.positions(block).start) as u32).or_default();
            *known = end.max(*known);
            if block != home && std::mem::replace(&mut last_live_in[block.0 as usize], val) != val {
                pending.extend(graph.before(block).iter().map(|&from| (from, 2 * graph.positions(from).end as u32)));
            }
        }
    }

    fn leader(&mut self, val: Val) -> Option<usize> {
        let mut group = self.values.get(val.index())?.group? as usize;
        while self.groups[group].leader as usize != group {
            group = self.groups[group].leader as usize;
        }
        Some(group)
    }

    fn coalesce(&mut self, graph: &Graph, flow: &Flow) {
        let mut jumps: Vec<_> =
            graph.layout.iter().copied().filter(|&block| !graph.arguments(block).is_empty()).collect();
        jumps.sort_by_cached_key(|&block| std::cmp::Reverse(flow.loops(graph).depth(block_of(block))));
        for block in jumps {
            for (&param, &arg) in graph.params(graph.after(block)[0]).iter().zip(graph.arguments(block)) {
                let [own, passed] =
                    [param, arg].map(|val| graph.function.type_of(val).map(|ty| (is_wide(ty), ty == Ty::F32)));
                let Some((first, second)) = self.leader(param).zip(self.leader(arg)).filter(|_| own == passed) else {
                    continue;
                };
                let Ok([mut small, mut large]) = self.groups.get_disjoint_mut([first, second]) else { continue };
                if small.live.len() > large.live.len() {
                    std::mem::swap(&mut small, &mut large);
                }
                let overlaps = |(start, end)| {
                    large.live.range::<u32, _>(..end).next_back().is_some_and(|(_, other)| other > start)
                };
                if !small.live.iter().any(overlaps) {
                    large.live.extend(std::mem::take(&mut small.live));
                    small.leader = large.leader;
                }
            }
        }
    }

    /// A slot that is nobody's.
    pub fn fresh(&mut self, ty: Ty) -> i32 {
        let size = if is_wide(ty) { 16 } else { 8 };
        self.bytes = (self.bytes + size).next_multiple_of(size);
        -(self.bytes as i32)
    }

    /// The slot of a value of type `ty`.
    pub fn of(&mut self, val: Val, ty: Ty) -> i32 {
        let value = self.values[val.index()];
        if value.offset == UNASSIGNED {
            self.values[val.index()].offset = match self.leader(val) {
                Some(group) if self.groups[group].offset != UNASSIGNED => self.groups[group].offset,
                Some(group) => {
                    self.groups[group].offset = self.fresh(ty);
                    self.groups[group].offset
                }
                None => value
                    .local_uses
                    .and_then(|_| self.free[usize::from(is_wide(ty))].pop())
                    .unwrap_or_else(|| self.fresh(ty)),
            };
        }
        self.values[val.index()].offset
    }

    /// Notes that one use of `val` is past.
    pub fn release(&mut self, val: Val, ty: Ty) {
        if let Value { offset, local_uses: Some(uses), group: None, .. } = &mut self.values[val.index()] {
            *uses -= 1;
            self.free[usize::from(is_wide(ty))].extend((*uses == 0).then_some(*offset));
        }
    }
}
