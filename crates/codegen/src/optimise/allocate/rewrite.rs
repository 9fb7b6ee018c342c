//! Gives every operand its place, and inserts the moves that this takes.
//!
//! A live web is in some register, or in its slot, or both. A block with one predecessor starts as that one ended. At
//! any other, each web is in its home, and also in its slot if it is backed.

use regalloc2::{
    Allocation, Edit, Function, Inst, Operand, OperandConstraint, OperandKind, Output, ProgPoint, RegClass, SpillSlot,
};
use smallvec::SmallVec;
use x86::{Reg, RegSet};

use super::homes::{Homes, VACANT};
use super::occupancy::Occupancy;
use super::webs::{Webs, is_live_at};
use super::{AFTER, POINTS, Point, READS, WRITES, block_points};
use crate::abi::CALLER_SAVED;
use crate::graph::order_moves;
use crate::optimise::machine::{Code, Kind, from_preg, to_preg};

/// Spill slots are shared in groups of 32, up to this many groups for each class.
const SHARED_SLOT_GROUPS: usize = 4;

/// What the registers hold. An entry may be left over from a web that is dead.
#[derive(Clone, Copy)]
struct State {
    webs: [u32; 32],
    filled: RegSet,
    /// Those whose value is not in its slot.
    dirty: RegSet,
}

type Moves = SmallVec<[(Allocation, Allocation); 16]>;

/// What must move before an instruction, all at the same instant.
#[derive(Default)]
struct Plan {
    loads: SmallVec<[(Reg, usize); 8]>,
    /// The registers that those change.
    changed: RegSet,
    stores: Moves,
}

impl Plan {
    #[inline]
    fn load(&mut self, state: &State, reg: Reg, web: usize) {
        let is_there = state.filled.contains(reg) && state.webs[reg.index()] == web as u32;
        if !is_there && !self.changed.contains(reg) {
            self.loads.push((reg, web));
            self.changed = self.changed.with(reg);
        }
    }
}

/// The rewriter's memory.
#[derive(Default)]
pub(super) struct Rewriter {
    output: Output,
    /// By web.
    slots: Vec<Option<SpillSlot>>,
    slot_groups: [Vec<(Occupancy, [Option<SpillSlot>; 32])>; 2],
    /// The state at the end of each block.
    ends: Vec<State>,
    /// For a debugger: a web, a register, and the instructions before which that holds it.
    runs: Vec<(u32, Reg, std::ops::Range<u32>)>,
}

struct Walk<'a> {
    code: &'a Code,
    webs: &'a Webs,
    homes: &'a Homes,
    usable: RegSet,
    memory: &'a mut Rewriter,
    state: State,
    /// The first point of the current instruction.
    point: Point,
    /// Registers that an instruction has just filled with values that live elsewhere.
    strays: RegSet,
    /// For each class: a slot for breaking cycles, and one for borrowing a register.
    spare_slots: [[Option<SpillSlot>; 2]; 2],
}

fn in_register(reg: Reg) -> Allocation {
    Allocation::reg(to_preg(reg))
}

impl State {
    const EMPTY: Self = Self { webs: [VACANT; 32], filled: RegSet::EMPTY, dirty: RegSet::EMPTY };

    #[inline]
    fn holders(&self, web: usize) -> RegSet {
        let matching =
            self.webs.iter().enumerate().fold(0, |found, (index, &own)| found | u32::from(own == web as u32) << index);
        RegSet::from_bits(matching).intersection(self.filled)
    }

    #[inline]
    fn set(&mut self, reg: Reg, web: usize, is_dirty: bool) {
        (self.webs[reg.index()], self.filled) = (web as u32, self.filled.with(reg));
        self.dirty = if is_dirty { self.dirty.with(reg) } else { self.dirty.without(reg) };
    }

    fn forget(&mut self, regs: RegSet) {
        (self.filled, self.dirty) = (self.filled.difference(regs), self.dirty.difference(regs));
    }
}

impl Rewriter {
    pub fn run(&mut self, code: &Code, webs: &Webs, homes: &Homes, usable: RegSet) -> &Output {
        let output = &mut self.output;
        macro_rules! clear { ($($array:expr),*) => { $($array.clear();)* } }
        clear!(
            output.edits,
            output.allocs,
            output.inst_alloc_offsets,
            output.debug_locations,
            self.slots,
            self.ends,
            self.runs
        );
        output.num_spillslots = 0;
        self.slots.resize(webs.all.len(), None);
        self.slot_groups.iter_mut().for_each(Vec::clear);
        let (state, spare_slots) = (State::EMPTY, Default::default());
        let mut walk =
            Walk { code, webs, homes, usable, memory: self, state, point: 0, strays: RegSet::EMPTY, spare_slots };
        (0..code.blocks.len()).for_each(|block| walk.block(block));
        self.report_watched(code, webs);
        &self.output
    }

    fn report_watched(&mut self, code: &Code, webs: &Webs) {
        self.runs.sort_unstable_by_key(|(web, _, insts)| (*web, insts.start));
        for (&(vreg, first, last, label), segments) in code.watched.iter().zip(&webs.watched) {
            let web = webs.of(vreg.vreg()) as u32;
            let mut report = |from: u32, to: u32, place: Option<Allocation>| {
                let [start, end] = [from, to].map(|inst| ProgPoint::before(Inst::new(inst as usize)));
                self.output.debug_locations.extend(place.filter(|_| from < to).map(|place| (label, start, end, place)));
            };
            let slot = self.slots[web as usize].map(Allocation::stack);
            let (first, last) = (first.index() as u32, last.index() as u32);
            let segments = &segments[segments.partition_point(|&(_, end)| end <= POINTS * first)..];
            for &(start, end) in segments.iter().take_while(|&&(start, _)| start < POINTS * last) {
                let (mut from, to) = (start.div_ceil(POINTS).max(first), end.div_ceil(POINTS).min(last));
                let runs = &self.runs[self.runs.partition_point(|(own, _, insts)| (*own, insts.end) <= (web, from))..];
                for (_, reg, insts) in runs.iter().take_while(|(own, _, insts)| *own == web && insts.start < to) {
                    report(from, insts.start, slot);
                    report(from.max(insts.start), to.min(insts.end), Some(in_register(*reg)));
                    from = insts.end;
                }
                report(from, to, slot);
            }
        }
    }
}

impl Walk<'_> {
    fn block(&mut self, block: usize) {
        let (code, own) = (self.code, &self.code.blocks[block]);
        (self.state, self.strays, self.point) = (State::EMPTY, RegSet::EMPTY, block_points(code, block).0);
        if let Some(entry) = self.homes.entry(block) {
            for reg in self.usable.iter().filter(|reg| entry[reg.index()] != VACANT) {
                let web = entry[reg.index()] as usize;
                self.state.set(reg, web, !self.homes.all[web].is_backed);
            }
        } else if let Some(from) = code.edges[own.predecessors.range()].first() {
            self.state = self.memory.ends[from.index()];
            self.strays = if matches!(code.terminator(from.index()).kind, Kind::Call(_)) {
                self.state.filled
            } else {
                RegSet::EMPTY
            };
        }
        let mut open_runs = [usize::MAX; 32];
        for index in own.insts.range() {
            self.point = POINTS * index as Point;
            self.memory.output.inst_alloc_offsets.push(self.memory.output.allocs.len() as u32);
            if !self.strays.is_empty() {
                self.send_strays_home();
            }
            if !code.watched.is_empty() {
                self.note_runs(index as u32, &mut open_runs);
            }
            match code.insts[index].kind {
                Kind::Jump => self.join(block, code.successors(block)[0].index()),
                Kind::Branch(_) => self.prepare_edges(block),
                _ => self.instruction(index),
            }
        }
        self.memory.ends.push(self.state);
    }

    /// Where a web is twice, the register that has had it longer is reported.
    fn note_runs(&mut self, inst: u32, open_runs: &mut [usize; 32]) {
        let (runs, state) = (&mut self.memory.runs, &self.state);
        let (mut covered, mut fresh) = (RegSet::EMPTY, RegSet::EMPTY);
        for reg in state.filled.iter() {
            match runs
                .get_mut(open_runs[reg.index()])
                .filter(|run| run.0 == state.webs[reg.index()] && run.2.end == inst)
            {
                Some(run) => (run.2.end, covered) = (inst + 1, covered.union(state.holders(run.0 as usize))),
                None => fresh = fresh.with(reg),
            }
        }
        while let Some(reg) = fresh.difference(covered).first() {
            open_runs[reg.index()] = runs.len();
            runs.push((state.webs[reg.index()], reg, inst..inst + 1));
            covered = covered.union(state.holders(state.webs[reg.index()] as usize));
        }
    }

    fn web_in(&self, reg: Reg) -> usize {
        self.state.webs[reg.index()] as usize
    }

    /// Whether what `reg` holds is needed at `point`.
    fn is_live(&self, reg: Reg, point: Point) -> bool {
        self.state.filled.contains(reg) && is_live_at(&self.webs.all[self.web_in(reg)].segments, point)
    }

    fn new_slot(&mut self, class: RegClass) -> SpillSlot {
        let (size, output) = (self.code.spillslot_size(class), &mut self.memory.output);
        output.num_spillslots = output.num_spillslots.next_multiple_of(size) + size;
        SpillSlot::new(output.num_spillslots - size)
    }

    fn slot(&mut self, web: usize) -> Allocation {
        let slot = self.memory.slots[web].unwrap_or_else(|| self.shared_slot(web));
        Allocation::stack(*self.memory.slots[web].insert(slot))
    }

    fn shared_slot(&mut self, web: usize) -> SpillSlot {
        let (segments, class) = (&self.webs.all[web].segments, self.webs.all[web].class);
        for group in 0..SHARED_SLOT_GROUPS {
            let groups = &mut self.memory.slot_groups[class as usize];
            if groups.len() == group {
                groups.push_mut((Occupancy::default(), [None; 32])).0.reset(POINTS * self.code.insts.len() as Point);
            }
            let place =
                segments.iter().fold(0, |taken, &segment| taken | groups[group].0.taken(segment)).trailing_ones()
                    as usize;
            if let Some(&known) = groups[group].1.get(place) {
                segments.iter().for_each(|&segment| groups[group].0.take(segment, place));
                let slot = known.unwrap_or_else(|| self.new_slot(class));
                return *self.memory.slot_groups[class as usize][group].1[place].insert(slot);
            }
        }
        self.new_slot(class)
    }

    fn location(&mut self, web: usize) -> Allocation {
        self.state.holders(web).first().map_or_else(|| self.slot(web), in_register)
    }

    fn class_registers(&self, class: RegClass) -> RegSet {
        self.usable.intersection(if class == RegClass::Int { RegSet::GPRS } else { RegSet::XMMS })
    }

    /// The register, not one of `barred`, in which it is best to put `web` from `point` on.
    fn choose(&self, web: usize, barred: RegSet, point: Point) -> Reg {
        if let Some(home) = self.homes.all[web].at(self.point).filter(|&home| !barred.contains(home)) {
            return home;
        }
        // Better a register that is nobody's for a little longer.
        let end = POINTS * self.code.insts.len() as Point;
        let [now, soon] = [WRITES + 1, 4 * POINTS].map(|span| {
            RegSet::from_bits(self.homes.occupancy.taken((point, end.min((self.point + span).max(point + 1)))))
        });
        let badness = |&reg: &Reg| {
            let is_live = self.is_live(reg, point);
            let loses = is_live && self.state.dirty.contains(reg);
            (loses, !self.homes.is_paid_for(reg), is_live && now.contains(reg), soon.contains(reg), is_live)
        };
        self.class_registers(self.webs.all[web].class)
            .difference(barred)
            .iter()
            .min_by_key(badness)
            .expect("no instruction needs every register")
    }

    fn store(&mut self, web: usize, plan: &mut Plan) {
        let holders = self.state.holders(web);
        if let Some(from) = holders.intersection(self.state.dirty).first() {
            plan.stores.push((self.slot(web), in_register(from)));
            self.state.dirty = self.state.dirty.difference(holders);
        }
    }

    /// Carries out `plan`, after which the instruction overwrites `lost`. Whatever `is_needed` afterwards and would
    /// be gone goes to its home, unless that is one of `barred`, or else to its slot.
    fn perform(&mut self, mut plan: Plan, lost: RegSet, mut barred: RegSet, is_needed: impl Fn(&Self, Reg) -> bool) {
        let overwritten = plan.changed.union(lost);
        for reg in overwritten.intersection(self.state.dirty).iter() {
            let web = self.web_in(reg);
            let survives = |plan: &Plan| plan.loads.iter().any(|&(to, own)| own == web && !lost.contains(to));
            if !is_needed(self, reg) || !self.state.holders(web).difference(overwritten).is_empty() || survives(&plan) {
                continue;
            }
            match self.homes.all[web]
                .at(self.point)
                .filter(|&home| !barred.union(overwritten).contains(home) && !self.is_live(home, self.point))
            {
                Some(home) => {
                    barred = barred.with(home);
                    plan.load(&self.state, home, web);
                }
                None => self.store(web, &mut plan),
            }
        }
        if plan.loads.is_empty() && plan.stores.is_empty() {
            return;
        }
        let (before, mut moves) = (self.state, plan.stores);
        for (to, web) in plan.loads {
            let from = before.holders(web).first();
            moves.push((in_register(to), from.map_or_else(|| self.slot(web), in_register)));
            self.state.set(to, web, from.is_some_and(|from| before.dirty.contains(from)));
        }
        self.write_moves(&moves, self.state.filled);
    }

    fn spare_slot(&mut self, class: RegClass, which: usize) -> Allocation {
        let slot = self.spare_slots[class as usize][which].unwrap_or_else(|| self.new_slot(class));
        Allocation::stack(*self.spare_slots[class as usize][which].insert(slot))
    }

    fn push_move(&mut self, to: Allocation, from: Allocation) {
        self.memory
            .output
            .edits
            .push((ProgPoint::before(Inst::new((self.point / POINTS) as usize)), Edit::Move { from, to }));
    }

    /// Each move has a register at one end or both. Those of `busy` may not serve as temporaries.
    fn write_moves(&mut self, moves: &[(Allocation, Allocation)], busy: RegSet) {
        if let [] | [_] = moves {
            return moves.iter().for_each(|&(to, from)| self.push_move(to, from));
        }
        for class in [RegClass::Int, RegClass::Float] {
            let is_of_class = |&&(to, from): &&(Allocation, Allocation)| {
                to.as_reg().or(from.as_reg()).is_some_and(|preg| preg.class() == class)
            };
            self.write_moves_of(class, &moves.iter().filter(is_of_class).copied().collect::<Moves>(), busy);
        }
    }

    fn write_moves_of(&mut self, class: RegClass, moves: &[(Allocation, Allocation)], busy: RegSet) {
        let ends = || moves.iter().flat_map(|&(to, from)| [to, from]).filter_map(Allocation::as_reg).map(from_preg);
        let (mut spare, mut is_parked) = (None, false);
        order_moves(moves, |to, from| {
            let free = *spare.get_or_insert_with(|| {
                self.class_registers(class).intersection(CALLER_SAVED).difference(ends().fold(busy, RegSet::with))
            });
            let mut temporary = || free.first().map_or_else(|| self.spare_slot(class, 0), in_register);
            is_parked = to.is_none() || (is_parked && from.is_some());
            let [to, from] = [to, from].map(|end| end.unwrap_or_else(&mut temporary));
            if to.is_reg() || from.is_reg() {
                return self.push_move(to, from);
            }
            let carrier = free.iter().nth(is_parked.into()).map(in_register);
            let borrowed = in_register(if class == RegClass::Int { Reg::RAX } else { Reg::XMM0 });
            let kept = carrier.is_none().then(|| self.spare_slot(class, 1));
            kept.into_iter().for_each(|kept| self.push_move(kept, borrowed));
            self.push_move(carrier.unwrap_or(borrowed), from);
            self.push_move(to, carrier.unwrap_or(borrowed));
            kept.into_iter().for_each(|kept| self.push_move(borrowed, kept));
        });
    }

    /// An argument stays where it came for as long as it can, so that an early return needs no saved register.
    fn send_strays_home(&mut self) {
        let mut plan = Plan::default();
        for reg in std::mem::take(&mut self.strays).iter().filter(|&reg| self.is_live(reg, self.point)) {
            let home = self.homes.all[self.web_in(reg)].at(self.point).filter(|&home| !plan.changed.contains(home));
            let home = home.filter(|&home| self.point != POINTS || CALLER_SAVED.contains(home));
            home.into_iter().for_each(|home| plan.load(&self.state, home, self.web_in(reg)));
        }
        self.perform(plan, RegSet::EMPTY, RegSet::EMPTY, |walk, reg| walk.is_live(reg, walk.point));
    }

    fn instruction(&mut self, index: usize) {
        let inst = &self.code.insts[index];
        let (operands, first, webs) =
            (&self.code.operands[inst.operands.range()], self.memory.output.allocs.len(), self.webs);
        self.memory.output.allocs.resize(first + operands.len(), Allocation::none());
        let web_of = |operand: &Operand| webs.of(operand.vreg().vreg());
        // The registers that it reads, those that it overwrites, and the input whose register the result takes.
        let (mut plan, mut read, mut lost, mut reused) = (Plan::default(), RegSet::EMPTY, inst.clobbers, None);
        for (place, operand) in operands.iter().enumerate() {
            match (operand.constraint(), operand.kind()) {
                (OperandConstraint::FixedReg(preg), kind) => {
                    self.memory.output.allocs[first + place] = Allocation::reg(preg);
                    if kind == OperandKind::Def {
                        lost = lost.with(from_preg(preg));
                    } else {
                        read = read.with(from_preg(preg));
                        plan.load(&self.state, from_preg(preg), web_of(operand));
                    }
                }
                (OperandConstraint::Reuse(input), _) => reused = Some((input, place)),
                _ => {}
            }
        }
        let (fixed, result_home) =
            (read, reused.and_then(|(_, result)| self.homes.all[web_of(&operands[result])].at(self.point)));
        let is_free_use = |&(place, operand): &(usize, &Operand)| {
            operand.kind() == OperandKind::Use
                && !matches!(operand.constraint(), OperandConstraint::FixedReg(_))
                && reused.is_none_or(|(input, _)| input != place)
        };
        // Operands that are in place claim their registers before the others look for one.
        let mut missing = SmallVec::<[usize; 4]>::new();
        for (place, operand) in operands.iter().enumerate().filter(is_free_use) {
            let (web, holders) = (web_of(operand), self.state.holders(web_of(operand)).difference(plan.changed));
            match self.homes.all[web].at(self.point).filter(|&home| holders.contains(home)).or(holders.first()) {
                Some(reg) => (self.memory.output.allocs[first + place], read) = (in_register(reg), read.with(reg)),
                None => missing.push(place),
            }
        }
        for place in missing {
            let web = web_of(&operands[place]);
            let planned = plan.loads.iter().find(|&&(_, own)| own == web).map(|&(reg, _)| reg);
            let is_wanted_later =
                self.homes.all[web].at(self.point).is_some() && is_live_at(&webs.all[web].segments, self.point + AFTER);
            self.memory.output.allocs[first + place] =
                if planned.is_none() && operands[place].constraint() == OperandConstraint::Any && !is_wanted_later {
                    self.store(web, &mut plan);
                    self.slot(web)
                } else {
                    let input = reused.map_or(RegSet::EMPTY, |(input, _)| self.state.holders(web_of(&operands[input])));
                    let barred = result_home.into_iter().fold(read.union(input), RegSet::with);
                    let reg = planned.unwrap_or_else(|| self.choose(web, barred, self.point + READS));
                    read = read.with(reg);
                    plan.load(&self.state, reg, web);
                    in_register(reg)
                };
        }
        let mut results = SmallVec::<[(Reg, usize); 4]>::new();
        if let Some((input, result)) = reused {
            let (input_web, web) = (web_of(&operands[input]), web_of(&operands[result]));
            let dies = input_web == web || !is_live_at(&webs.all[input_web].segments, self.point + AFTER);
            let own = self
                .state
                .holders(input_web)
                .difference(read.union(lost))
                .first()
                .filter(|_| dies && result_home.is_none());
            let reg = own.unwrap_or_else(|| self.choose(web, read.union(lost), self.point + READS));
            plan.load(&self.state, reg, input_web);
            [input, result].into_iter().for_each(|place| self.memory.output.allocs[first + place] = in_register(reg));
            lost = lost.with(reg);
        }
        for (place, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.kind() == OperandKind::Def) {
            let chosen = self.memory.output.allocs[first + place].as_reg().map(from_preg);
            let reg = chosen.unwrap_or_else(|| self.choose(web_of(operand), lost.union(fixed), self.point + WRITES));
            (self.memory.output.allocs[first + place], lost) = (in_register(reg), lost.with(reg));
            results.push((reg, web_of(operand)));
        }
        let is_needed = |walk: &Self, reg| {
            results.iter().all(|&(_, web)| web != walk.web_in(reg)) && walk.is_live(reg, walk.point + AFTER)
        };
        self.perform(plan, lost, read, is_needed);
        self.state.forget(lost);
        for (reg, web) in results {
            self.state.forget(self.state.holders(web));
            self.state.set(reg, web, true);
            if self.homes.all[web].at(self.point).is_some_and(|home| home != reg) {
                self.strays = self.strays.with(reg);
            }
        }
    }

    /// Does before a branch what would otherwise need a block of its own on an edge that is often taken.
    fn prepare_edges(&mut self, block: usize) {
        let code = self.code;
        for edge in code.successors(block).iter().map(|edge| edge.index()) {
            let is_bare = code.blocks[edge].insts.len == 1 && matches!(code.terminator(edge).kind, Kind::Jump);
            let is_frequent = code.blocks[edge].frequency >= code.blocks[block].frequency / 4.0;
            let Some(entry) =
                (is_bare && is_frequent).then(|| self.homes.entry(code.successors(edge)[0].index())).flatten()
            else {
                continue;
            };
            let (mut plan, start) = (Plan::default(), block_points(code, edge).0);
            for reg in self.state.dirty.iter() {
                if self.homes.all[self.web_in(reg)].is_backed && self.is_live(reg, start + READS) {
                    self.store(self.web_in(reg), &mut plan);
                }
            }
            for (reg, web) in self
                .usable
                .iter()
                .map(|reg| (reg, entry[reg.index()] as usize))
                .filter(|&(_, web)| web != VACANT as usize)
            {
                // An argument that is still where it came may be on its way to an early return.
                let is_in_slot = self.state.holders(web).is_empty();
                if is_in_slot && is_live_at(&self.webs.all[web].segments, start) && !self.is_live(reg, self.point) {
                    plan.load(&self.state, reg, web);
                }
            }
            self.perform(plan, RegSet::EMPTY, RegSet::EMPTY, |_, _| false);
        }
    }

    /// Puts everything where `target` expects it, if other paths lead there too.
    fn join(&mut self, block: usize, target: usize) {
        let (code, Some(entry)) = (self.code, self.homes.entry(target)) else { return };
        let (params, args) =
            (&code.vregs[code.blocks[target].params.range()], &code.vregs[code.blocks[block].args.range()]);
        let (mut moves, mut sources, mut passed) = ([Moves::new(), Moves::new()], *entry, RegSet::EMPTY);
        let start = block_points(code, target).0;
        for (param, arg) in
            params.iter().zip(args).map(|(param, arg)| (self.webs.of(param.vreg()), self.webs.of(arg.vreg())))
        {
            let home = &self.homes.all[param];
            home.at(start).into_iter().for_each(|reg| sources[reg.index()] = arg as u32);
            passed = passed.union(self.state.holders(param));
            if home.is_backed && (param != arg || !self.state.holders(arg).intersection(self.state.dirty).is_empty()) {
                moves[self.webs.all[param].class as usize].push((self.slot(param), self.location(arg)));
            }
        }
        let mut stored = passed;
        for reg in self.state.dirty.iter() {
            let web = self.web_in(reg);
            if !stored.contains(reg) && self.homes.all[web].is_backed && self.is_live(reg, start) {
                stored = stored.union(self.state.holders(web));
                moves[usize::from(reg.is_xmm())].push((self.slot(web), in_register(reg)));
            }
        }
        let mut busy = RegSet::EMPTY;
        for reg in self.usable.iter().filter(|reg| sources[reg.index()] != VACANT) {
            let web = sources[reg.index()] as usize;
            busy = busy.with(reg);
            if !self.state.filled.contains(reg) || self.web_in(reg) != web {
                moves[usize::from(reg.is_xmm())].push((in_register(reg), self.location(web)));
            }
        }
        for (class, mut moves) in [RegClass::Int, RegClass::Float].into_iter().zip(moves) {
            moves.retain(|(to, from)| to != from);
            self.write_moves_of(class, &moves, busy);
        }
    }
}
