//! Liveness, and webs: sets of values that are never live together and are copied into one another, so that one
//! register serves them all. A web is named by one of its virtual registers.

use regalloc2::{Operand, OperandConstraint, OperandKind, RegClass};
use smallvec::SmallVec;
use x86::{Reg, RegSet};

use super::{AFTER, POINTS, Point, READS, Segment, WRITES, block_points};
use crate::optimise::machine::{Code, Kind, from_preg};

const NONE: u32 = u32::MAX;
/// After this much work, the remaining values are taken to be live from their definitions to their last uses' loops.
const STEPS_PER_INSTRUCTION: usize = 64;

/// What reading a value straight from its slot costs, where a load costs 1.
const MEMORY_OPERAND_COST: f32 = 0.5;

pub(super) type Segments = SmallVec<[Segment; 2]>;

/// Something that an instruction does with a web.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub point: Point,
    /// What it would cost if the web had no register, with how often that happens.
    pub cost: f32,
    pub is_write: bool,
    pub wish: Wish,
    next: u32,
}

/// What would save an access a move.
#[derive(Clone, Copy)]
pub(super) enum Wish {
    None,
    Register(Reg),
    /// The register of this value.
    Beside(u32),
}

#[derive(Clone)]
pub(super) struct Web {
    /// In order, and apart from each other.
    pub segments: Segments,
    pub class: RegClass,
    /// Whether it is live in only one block.
    pub is_local: bool,
    leader: u32,
    block: u32,
    /// The ends of its list of accesses.
    first: u32,
    last: u32,
}

/// An instruction that needs certain registers for itself.
#[derive(Clone, Copy)]
pub(super) struct Obstacle {
    pub point: Point,
    pub frequency: f32,
    /// The frequencies of all those before it, added up.
    pub earlier: f64,
    /// The registers that it fills before it runs, and all that it overwrites.
    pub filled: RegSet,
    pub all: RegSet,
}

#[derive(Default)]
pub(super) struct Webs {
    /// By virtual register. Only a leader's entry is of use.
    pub all: Vec<Web>,
    accesses: Vec<Access>,
    pub obstacles: Vec<Obstacle>,
    /// For each value that a debugger watches, its own segments.
    pub watched: Vec<Segments>,
    /// The uses outside the defining block: the value, the block, and the point where the use ends.
    far_uses: Vec<(u32, u32, Point)>,
    /// The pairs of values that a move would join, with its frequency.
    moves: Vec<(f32, u32, u32)>,
}

pub(super) fn is_live_at(segments: &[Segment], point: Point) -> bool {
    segments.get(segments.partition_point(|&(_, end)| end <= point)).is_some_and(|&(start, _)| start <= point)
}

/// For each block: the last point from which it can be reached by going back, or zero.
fn ends_of_cycles(code: &Code) -> Vec<Point> {
    let (mut ends, mut first) = (vec![0; code.blocks.len()], usize::MAX);
    for block in (0..code.blocks.len()).rev() {
        let earliest = code.successors(block).iter().map(|next| next.index()).min().unwrap_or(usize::MAX);
        ends[block] = if first <= block {
            ends[block + 1]
        } else if earliest <= block {
            block_points(code, block).1
        } else {
            0
        };
        first = first.min(earliest);
    }
    ends
}

impl Webs {
    /// The web of a virtual register.
    #[inline]
    pub fn of(&self, vreg: usize) -> usize {
        self.all[vreg].leader as usize
    }

    pub fn accesses(&self, web: usize) -> impl Iterator<Item = &Access> {
        std::iter::successors(self.accesses.get(self.all[web].first as usize), |access| {
            self.accesses.get(access.next as usize)
        })
    }

    pub fn find(&mut self, code: &Code) {
        let web = |leader| Web {
            segments: Segments::new(),
            class: RegClass::Int,
            is_local: true,
            leader,
            block: NONE,
            first: NONE,
            last: NONE,
        };
        self.all.clear();
        self.all.extend((0..code.vreg_count as u32).map(web));
        self.accesses.clear();
        self.obstacles.clear();
        self.far_uses.clear();
        self.moves.clear();
        (0..code.blocks.len()).for_each(|block| self.scan(code, block));
        self.trace_lives(code);
        self.watched.clear();
        self.watched.extend(code.watched.iter().map(|(vreg, ..)| self.all[vreg.vreg()].segments.clone()));
        self.moves.sort_by(|a, b| b.0.total_cmp(&a.0));
        for index in 0..self.moves.len() {
            self.join(self.moves[index].1, self.moves[index].2);
        }
        for vreg in 0..self.all.len() {
            self.all[vreg].leader = self.leader(vreg as u32) as u32;
        }
        self.note_edge_moves(code);
    }

    #[inline]
    fn note(&mut self, vreg: usize, point: Point, cost: f32, is_write: bool, wish: Wish) {
        let (web, index) = (&mut self.all[vreg], self.accesses.len() as u32);
        self.accesses.push(Access { point, cost, is_write, wish, next: std::mem::replace(&mut web.first, index) });
        web.last = if web.last == NONE { index } else { web.last };
    }

    #[inline]
    fn define(&mut self, vreg: regalloc2::VReg, block: usize, start: Point, end: Point) {
        let web = &mut self.all[vreg.vreg()];
        (web.class, web.block) = (vreg.class(), block as u32);
        web.segments.push((start, end));
    }

    #[inline]
    fn extend(&mut self, vreg: usize, block: usize, end: Point) {
        match &mut self.all[vreg] {
            Web { block: own, segments, .. } if *own == block as u32 => segments[0].1 = segments[0].1.max(end),
            _ => self.far_uses.push((vreg as u32, block as u32, end)),
        }
    }

    fn scan(&mut self, code: &Code, block: usize) {
        let (own, (start, end)) = (&code.blocks[block], block_points(code, block));
        let frequency = own.frequency;
        code.vregs[own.params.range()].iter().for_each(|&param| self.define(param, block, start, start + 1));
        for (inst, point) in code.insts[own.insts.range()].iter().zip((start..).step_by(POINTS as usize)) {
            let operands = &code.operands[inst.operands.range()];
            let reuse = |operand: &Operand| {
                if let OperandConstraint::Reuse(input) = operand.constraint() {
                    Some((input, operand.vreg().vreg()))
                } else {
                    None
                }
            };
            let (reused, mut filled, mut all) = (operands.iter().find_map(reuse), RegSet::EMPTY, inst.clobbers);
            // A copy, or a sum that is shorter in its operand's register.
            let related = |other: usize| match inst.kind {
                Kind::Copy | Kind::Add(..) if other < 2 => Wish::Beside(operands[other].vreg().vreg() as u32),
                _ => Wish::None,
            };
            for (index, operand) in operands.iter().enumerate() {
                let (vreg, is_write) = (operand.vreg().vreg(), operand.kind() == OperandKind::Def);
                let (time, cost, wish) = match (operand.constraint(), reused) {
                    (OperandConstraint::FixedReg(preg), _) => {
                        all = all.with(from_preg(preg));
                        filled = if is_write { filled } else { filled.with(from_preg(preg)) };
                        (if is_write { AFTER } else { READS }, 1.0, Wish::Register(from_preg(preg)))
                    }
                    (OperandConstraint::Reuse(input), _) => {
                        self.moves.push((frequency, vreg as u32, operands[input].vreg().vreg() as u32));
                        (READS, 1.0, Wish::Beside(operands[input].vreg().vreg() as u32))
                    }
                    (_, Some((input, result))) if input == index => (READS, 1.0, Wish::Beside(result as u32)),
                    (OperandConstraint::Any, _) => (WRITES, MEMORY_OPERAND_COST, related(index ^ 1)),
                    _ => (WRITES, 1.0, related(index ^ 1)),
                };
                self.note(vreg, point, cost * frequency, is_write, wish);
                if is_write {
                    self.define(operand.vreg(), block, point + time, point + time.max(WRITES) + 1)
                } else {
                    self.extend(vreg, block, point + time)
                }
            }
            if !all.is_empty() {
                let earlier = self.obstacles.last().map_or(0.0, |last| last.earlier + f64::from(last.frequency));
                self.obstacles.push(Obstacle { point, frequency, earlier, filled, all });
            }
        }
        let params = code
            .successors(block)
            .first()
            .map_or(&[][..], |next| &code.vregs[code.blocks[next.index()].params.range()]);
        for (arg, param) in
            code.vregs[own.args.range()].iter().zip(params).map(|(arg, param)| (arg.vreg(), param.vreg()))
        {
            self.extend(arg, block, end - POINTS + READS);
            self.moves.push((frequency, param as u32, arg as u32));
        }
    }

    /// Walks back from each use to its definition.
    fn trace_lives(&mut self, code: &Code) {
        self.far_uses.sort_unstable_by_key(|&(vreg, block, end)| (vreg, block, std::cmp::Reverse(end)));
        // For each block: the last value that was live into it, and where that ends there.
        let (mut marks, mut pending, mut visited) = (vec![(NONE, 0); code.blocks.len()], Vec::new(), Vec::new());
        let (mut budget, mut cycle_ends) = (STEPS_PER_INSTRUCTION * code.insts.len(), None);
        for uses in self.far_uses.chunk_by(|a, b| a.0 == b.0) {
            let (vreg, web) = (uses[0].0, &mut self.all[uses[0].0 as usize]);
            web.is_local = false;
            if budget == 0 {
                let ends = cycle_ends.get_or_insert_with(|| ends_of_cycles(code));
                web.segments[0].1 =
                    uses.iter().fold(0, |last, &(_, block, end)| last.max(end).max(ends[block as usize]));
                continue;
            }
            pending.extend(uses.iter().map(|&(_, block, end)| (block as usize, end)));
            while let Some((block, end)) = pending.pop() {
                if block == web.block as usize {
                    web.segments[0].1 = end;
                } else if marks[block].0 == vreg {
                    marks[block].1 = marks[block].1.max(end);
                } else {
                    marks[block] = (vreg, end);
                    visited.push(block);
                    let predecessors = &code.edges[code.blocks[block].predecessors.range()];
                    pending.extend(predecessors.iter().map(|from| (from.index(), block_points(code, from.index()).1)));
                }
            }
            // A definition comes before all that it dominates.
            visited.sort_unstable();
            budget = budget.saturating_sub(visited.len());
            for block in visited.drain(..) {
                match (web.segments.last_mut(), block_points(code, block).0) {
                    (Some(last), start) if last.1 == start => last.1 = marks[block].1,
                    (_, start) => web.segments.push((start, marks[block].1)),
                }
            }
        }
    }

    fn leader(&mut self, mut vreg: u32) -> usize {
        while self.all[vreg as usize].leader != vreg {
            let next = self.all[self.all[vreg as usize].leader as usize].leader;
            (self.all[vreg as usize].leader, vreg) = (next, next);
        }
        vreg as usize
    }

    fn join(&mut self, a: u32, b: u32) {
        let pair = [self.leader(a), self.leader(b)];
        let Ok([mut small, mut large]) = self.all.get_disjoint_mut(pair) else { return };
        if small.segments.len() > large.segments.len() {
            std::mem::swap(&mut small, &mut large);
        }
        let place = |segments: &Segments, start: Point| segments.partition_point(|&(_, end)| end <= start);
        let overlaps = |&(start, end): &Segment| {
            large.segments.get(place(&large.segments, start)).is_some_and(|other| other.0 < end)
        };
        if small.segments.iter().any(overlaps) {
            return;
        }
        for segment in std::mem::take(&mut small.segments) {
            match place(&large.segments, segment.0) {
                index @ 1.. if large.segments[index - 1].1 == segment.0 => large.segments[index - 1].1 = segment.1,
                index if large.segments.get(index).is_some_and(|next| next.0 == segment.1) => {
                    large.segments[index].0 = segment.0
                }
                index => large.segments.insert(index, segment),
            }
        }
        large.is_local &= small.is_local && small.block == large.block;
        small.leader = large.leader;
        if let Some(last) = self.accesses.get_mut(small.last as usize) {
            last.next = std::mem::replace(&mut large.first, small.first);
            large.last = if large.last == NONE { small.last } else { large.last };
        }
    }

    /// Counts the moves on edges that no web has absorbed as accesses too.
    fn note_edge_moves(&mut self, code: &Code) {
        for (block, own) in code.blocks.iter().enumerate().filter(|(_, own)| own.args.len != 0) {
            let (params, point) =
                (code.blocks[code.successors(block)[0].index()].params, block_points(code, block).1 - POINTS);
            for (arg, param) in code.vregs[own.args.range()].iter().zip(&code.vregs[params.range()]) {
                let (arg, param) = (self.of(arg.vreg()), self.of(param.vreg()));
                if arg != param {
                    self.note(arg, point, own.frequency, false, Wish::Beside(param as u32));
                    self.note(param, point, own.frequency, true, Wish::Beside(arg as u32));
                }
            }
        }
    }
}
