//! Chooses the register in which each web lives, if any.
//!
//! Webs that span blocks go first, those that gain most before the others. Each takes the free register that costs
//! least, where a call that overwrites it is no bar but costs a reload, and only if that is less than living in
//! memory would. So is crowding out the values within a block, which are placed last.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use regalloc2::RegClass;
use smallvec::SmallVec;
use x86::{Reg, RegSet};

use super::occupancy::Occupancy;
use super::room::Room;
use super::webs::{Access, Segments, Webs, Wish};
use super::{AFTER, POINTS, Point, READS, Segment, WRITES, block_points};
use crate::abi::CALLER_SAVED;
use crate::optimise::machine::Code;

pub(super) const VACANT: u32 = u32::MAX;

/// Costs, in loads: saving and restoring a register for the caller, a move, a reload after a call, and having too few
/// registers in a block.
const SAVED_REGISTER_COST: f32 = 1.5;
const MOVE_COST: f32 = 0.4;
const RELOAD_COST: f32 = 0.9;
const CROWDING_COST: f32 = 2.0;
/// The most obstacles in one segment that are looked at one by one.
const MAX_OBSTACLES: usize = 64;
/// How far from an instruction that wants a web in some register others avoid that one.
const WANTED_REACH: Point = 16 * POINTS;

/// The stretches in which a web has a register: all of the function, or some of its loops.
#[derive(Clone, Default)]
pub(super) struct Home {
    stays: SmallVec<[(Segment, Reg); 1]>,
    /// Whether its slot has its value wherever paths join.
    pub is_backed: bool,
}

impl Home {
    #[inline]
    pub fn at(&self, point: Point) -> Option<Reg> {
        self.stays.iter().find(|((start, end), _)| (*start..*end).contains(&point)).map(|&(_, reg)| reg)
    }
}

/// A loop, whose blocks lie together.
struct Loop {
    points: Segment,
    /// The index after those of the loops in it.
    inner_end: usize,
    entry_frequency: f32,
}

#[derive(Default)]
pub(super) struct Homes {
    /// By web.
    pub all: Vec<Home>,
    pub occupancy: Occupancy,
    /// The registers in which some web arrives or leaves, while it lives.
    wanted: Occupancy,
    /// For each block where paths join: the web that each register must hold on entry.
    entries: Vec<[u32; 32]>,
    entry_of: Vec<u32>,
    /// By class.
    room: [Room; 2],
    block_of: Vec<u32>,
    loops: Vec<Loop>,
    /// The registers that need no saving any more.
    paid_for: RegSet,
}

/// A web, within a loop or everywhere, by how much it gains from a register there.
type Candidate = (u32, Reverse<usize>, Option<usize>);

fn registers_of(class: RegClass) -> RegSet {
    if class == RegClass::Int { RegSet::GPRS } else { RegSet::XMMS }
}

impl Homes {
    pub fn entry(&self, block: usize) -> Option<&[u32; 32]> {
        self.entries.get(self.entry_of[block] as usize)
    }

    pub fn is_paid_for(&self, reg: Reg) -> bool {
        self.paid_for.contains(reg)
    }

    pub fn choose(&mut self, code: &Code, webs: &Webs, usable: RegSet) {
        self.prepare(code, webs, usable);
        let is_global = |&web: &usize| !webs.all[web].is_local && !webs.all[web].segments.is_empty();
        let mut queue: BinaryHeap<_> =
            (0..webs.all.len()).filter(is_global).filter_map(|web| self.candidate(webs, web, None)).collect();
        while let Some((gain, Reverse(web), within)) = queue.pop() {
            if self.place(code, webs, usable, web, within, f32::from_bits(gain)) {
                continue;
            }
            let (segments, (mut inner, end)) = (
                &webs.all[web].segments,
                within.map_or((0, self.loops.len()), |own| (own + 1, self.loops[own].inner_end)),
            );
            while inner < end {
                // Only what enters a loop is worth a register for all of it.
                let is_entered = super::webs::is_live_at(segments, self.loops[inner].points.0);
                queue.extend(is_entered.then(|| self.candidate(webs, web, Some(inner))).flatten());
                inner = if is_entered { self.loops[inner].inner_end } else { inner + 1 };
            }
        }
        // Registers are numbered from the end of the function, where the results of a block have their wishes.
        for web in (0..webs.all.len()).filter(|&web| webs.all[web].is_local && !webs.all[web].segments.is_empty()) {
            self.place(code, webs, usable, web, None, webs.accesses(web).map(|access| access.cost).sum());
        }
    }

    fn prepare(&mut self, code: &Code, webs: &Webs, usable: RegSet) {
        self.all.clear();
        self.all.resize(webs.all.len(), Home { stays: SmallVec::new(), is_backed: true });
        self.occupancy.reset(POINTS * code.insts.len() as Point);
        self.wanted.reset(POINTS * code.insts.len() as Point);
        for (web, own) in webs.all.iter().enumerate().filter(|(_, own)| !own.segments.is_empty()) {
            let wish =
                |access: &Access| if let Wish::Register(reg) = access.wish { Some((access.point, reg)) } else { None };
            for (point, reg) in webs.accesses(web).filter_map(wish).take(2) {
                let place = own.segments.partition_point(|&(_, end)| end <= point).min(own.segments.len() - 1);
                let (start, end) = own.segments[place];
                self.wanted
                    .take((start.max(point.saturating_sub(WANTED_REACH)), end.min(point + WANTED_REACH)), reg.index());
            }
        }
        self.paid_for = CALLER_SAVED;
        self.entries.clear();
        self.entry_of.clear();
        self.block_of.clear();
        self.loops.clear();
        let mut open = Vec::<usize>::new();
        for (index, block) in code.blocks.iter().enumerate() {
            self.entry_of.push(if block.predecessors.len > 1 { self.entries.len() as u32 } else { VACANT });
            self.entries.extend((block.predecessors.len > 1).then_some([VACANT; 32]));
            self.block_of.extend(std::iter::repeat_n(index as u32, block.insts.len as usize));
            let is_head = block.in_loop == Some(block.label);
            open.truncate((block.depth - u32::from(is_head)) as usize);
            if is_head {
                let earlier = code.edges[block.predecessors.range()].iter().filter(|from| from.index() < index);
                open.push(self.loops.len());
                self.loops.push(Loop {
                    points: block_points(code, index),
                    inner_end: 0,
                    entry_frequency: earlier.map(|from| code.blocks[from.index()].frequency).sum(),
                });
            }
            for &own in &open {
                (self.loops[own].points.1, self.loops[own].inner_end) = (block_points(code, index).1, self.loops.len());
            }
        }
        let mut changes = vec![[0; 2]; code.insts.len() + 1];
        for web in webs.all.iter().filter(|web| web.is_local) {
            for &(start, end) in &web.segments {
                changes[(start / POINTS) as usize][web.class as usize] += 1;
                changes[((end - 1) / POINTS).max(start / POINTS + 1) as usize][web.class as usize] -= 1;
            }
        }
        let (mut live, counts) =
            ([0; 2], [RegSet::GPRS, RegSet::XMMS].map(|class| class.intersection(usable).len() as i32));
        self.room.iter_mut().zip(counts).for_each(|(room, count)| room.reset(code.blocks.len(), count));
        for (change, &block) in changes.iter().zip(&self.block_of) {
            let frequency = code.blocks[block as usize].frequency;
            for class in 0..2 {
                live[class] += change[class];
                self.room[class].limit(block as usize, counts[class] - live[class].max(1), frequency);
            }
        }
    }

    fn points(&self, within: Option<usize>) -> Segment {
        within.map_or((0, Point::MAX), |own| self.loops[own].points)
    }

    /// Within a loop, it is still stored whenever it changes, and must be loaded first.
    fn candidate(&self, webs: &Webs, web: usize, within: Option<usize>) -> Option<Candidate> {
        let (start, end) = self.points(within);
        let counted = webs
            .accesses(web)
            .filter(|access| (start..end).contains(&access.point) && (within.is_none() || !access.is_write));
        let gain =
            counted.map(|access| access.cost).sum::<f32>() - within.map_or(0.0, |own| self.loops[own].entry_frequency);
        (gain > 0.0).then_some((gain.to_bits(), Reverse(web), within))
    }

    /// Adds how often each register would have to be reloaded, and gives those that cannot serve at all.
    fn obstruction(webs: &Webs, segments: &[Segment], costs: &mut [f32; 32]) -> RegSet {
        let (mut barred, mut of_calls, mut next) = (RegSet::EMPTY, 0.0, 0);
        for &(start, end) in segments {
            next += webs.obstacles[next..].partition_point(|obstacle| obstacle.point + WRITES < start);
            let met = &webs.obstacles[next..];
            let mut met = &met[..met.partition_point(|obstacle| obstacle.point + READS < end)];
            // So many in the middle of a long life are all taken for calls.
            let ends;
            if let [first, second, .., last] = *met
                && met.len() > MAX_OBSTACLES
            {
                of_calls += (last.earlier - second.earlier) as f32;
                ends = [first, last];
                met = &ends;
            }
            for obstacle in met {
                match (start <= obstacle.point, end > obstacle.point + AFTER) {
                    (true, true) if obstacle.all == CALLER_SAVED => of_calls += obstacle.frequency,
                    (true, true) => obstacle.all.iter().for_each(|reg| costs[reg.index()] += obstacle.frequency),
                    (true, false) if end <= obstacle.point + WRITES => barred = barred.union(obstacle.filled),
                    _ => barred = barred.union(obstacle.all),
                }
            }
        }
        if of_calls != 0.0 {
            CALLER_SAVED.iter().for_each(|reg| costs[reg.index()] += of_calls);
        }
        barred
    }

    /// The blocks whose start `segments` cover.
    fn entered_blocks<'a>(
        block_of: &'a [u32],
        code: &'a Code,
        segments: &'a [Segment],
    ) -> impl Iterator<Item = RangeInclusive<usize>> + 'a {
        segments.iter().map(move |&(start, end)| {
            let [first, last] = [start, end - 1].map(|point| block_of[(point / POINTS) as usize] as usize);
            first + usize::from(block_points(code, first).0 != start)..=last
        })
    }

    fn place(
        &mut self,
        code: &Code,
        webs: &Webs,
        usable: RegSet,
        web: usize,
        within: Option<usize>,
        gain: f32,
    ) -> bool {
        let (own, (first, last)) = (&webs.all[web], self.points(within));
        let clipped: Option<Segments> = within.map(|_| {
            own.segments
                .iter()
                .map(|&(start, end)| (start.max(first), end.min(last)))
                .filter(|(start, end)| start < end)
                .collect()
        });
        let segments = clipped.as_ref().unwrap_or(&own.segments);
        let taken = segments.iter().fold(0, |taken, &segment| taken | self.occupancy.taken(segment));
        let free = registers_of(own.class).intersection(usable).difference(RegSet::from_bits(taken));
        if free.is_empty() {
            return false;
        }
        let (mut reloads, mut savings, mut stores) = ([0.0; 32], [0.0; 32], 0.0);
        let free = free.difference(Self::obstruction(webs, segments, &mut reloads));
        for access in webs.accesses(web).filter(|access| (first..last).contains(&access.point)) {
            stores += if access.is_write && within.is_none() { access.cost } else { 0.0 };
            let wanted = match access.wish {
                Wish::None => None,
                Wish::Register(reg) => Some(reg),
                Wish::Beside(other) => self.all[webs.of(other as usize)].at(access.point),
            };
            wanted.into_iter().for_each(|reg| savings[reg.index()] += MOVE_COST * access.cost);
        }
        let cost = |reg: Reg| {
            let saving = if self.paid_for.contains(reg) { 0.0 } else { SAVED_REGISTER_COST };
            saving + RELOAD_COST * reloads[reg.index()] + reloads[reg.index()].min(stores) - savings[reg.index()]
        };
        // Among equals, keep the registers that survive calls for those who need that, and the ones that instructions
        // ask for by name for short lives.
        let rank = |reg: Reg| if own.is_local { LOCAL_RANKS } else { GLOBAL_RANKS }[reg.number() as usize];
        let wanted = RegSet::from_bits(segments.iter().fold(0, |wanted, &segment| wanted | self.wanted.taken(segment)));
        let rank = |reg: Reg| (wanted.contains(reg), if reg.is_xmm() { reg.number() } else { rank(reg) });
        let choices = free.iter().map(|reg| (cost(reg), rank(reg), reg));
        let Some((cost, _, reg)) = choices.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))) else { return false };
        let room = &mut self.room[own.class as usize];
        let entered = Self::entered_blocks(&self.block_of, code, if own.is_local { &[] } else { segments });
        let crowding: f32 = entered.map(|blocks| room.crowding(blocks)).sum();
        if cost + CROWDING_COST * crowding >= gain {
            return false;
        }
        for block in Self::entered_blocks(&self.block_of, code, segments).flatten() {
            room.limit(block, room.left(block) - 1, code.blocks[block].frequency);
            self.entries
                .get_mut(self.entry_of[block] as usize)
                .into_iter()
                .for_each(|entry| entry[reg.index()] = web as u32);
        }
        segments.iter().for_each(|&segment| self.occupancy.take(segment, reg.index()));
        self.paid_for = self.paid_for.with(reg);
        self.all[web].stays.push(((first, last), reg));
        self.all[web].is_backed = within.is_some() || stores < reloads[reg.index()];
        true
    }
}

/// By register number: `rax`, `rcx`, `rdx`, `rbx`, `rsp`, `rbp`, `rsi`, `rdi`, then `r8` to `r15`.
const LOCAL_RANKS: [u8; 16] = [0, 1, 2, 9, 15, 10, 3, 4, 5, 6, 7, 8, 13, 14, 11, 12];
const GLOBAL_RANKS: [u8; 16] = [8, 7, 6, 9, 15, 10, 1, 0, 2, 3, 4, 5, 13, 14, 11, 12];
