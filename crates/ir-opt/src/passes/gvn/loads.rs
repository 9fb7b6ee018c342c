//! Finds what a load would read, by walking back through the [states of memory](State) to a store, a transfer or an
//! earlier load. Each walk has a budget, which keeps the pass linear.

use crate::analysis::address::Address;
use crate::analysis::alias::{Alias, Moment, Place};
use crate::analysis::effects::{READ, WRITE};
use crate::analysis::memory::{Memory, State};
use crate::function::{Func, is_simple};
use crate::intrinsics::{LIFETIME_START, MEMCPY, MEMSET};
use ir_analysis::Flow;
use ir_core::{Block, HashMap, Inst, Op, Opcode, Type, Value};
use smallvec::SmallVec;

/// How many writes one load may look at.
const BUDGET: u32 = 200;
/// How many of the latest loads from one address are candidates.
const MAX_CANDIDATES: usize = 12;
const MAX_PREDECESSORS: usize = 12;

type Candidates = SmallVec<[(State, Inst); 3]>;

/// Where the contents of a place are to be had.
#[derive(Clone, Copy)]
enum Source {
    Value(Value),
    Load(Inst),
    /// In a stored value of another type, at an offset.
    Part(Value, u64),
}

/// What a load asks for, and where.
#[derive(Clone, Copy)]
struct Query {
    place: Place,
    ty: Type,
    block: Block,
}

pub struct Loads<'f> {
    flow: &'f Flow,
    memory: Memory,
    alias: Alias,
    /// The loads that remain, with the state that each finds.
    loads: HashMap<(Address, Type), Candidates>,
    /// Calls that only read, by their operands and the state that they find.
    calls: HashMap<(State, SmallVec<[Value; 4]>), Inst>,
    /// Loads whose walk ended where paths join, with that block.
    stopped: Vec<(Inst, Block)>,
    /// Stores that change nothing. They stay until the end, as states of memory are named after them.
    idle_stores: Vec<Inst>,
    budget: u32,
}

impl<'f> Loads<'f> {
    pub fn new(f: &Func, flow: &'f Flow) -> Self {
        let (alias, loads, calls, stopped, idle_stores) = Default::default();
        Self { flow, memory: Memory::new(f, flow), alias, loads, calls, stopped, idle_stores, budget: 0 }
    }

    fn query(&mut self, f: &Func, inst: Inst, ty: Type) -> Option<Query> {
        let (Op::Load { access, .. } | Op::Store { access, .. }) = f.op(inst) else { return None };
        self.budget = BUDGET;
        let place = self.alias.accessed(f, inst).filter(|place| is_simple(access) && place.size.is_some())?;
        Some(Query { place, ty, block: f.block_of(inst) })
    }

    pub fn load(&mut self, f: &mut Func, inst: Inst) {
        if let Some(constant) = f.fold_inst(inst, Value::as_const) {
            return f.replace(inst, constant.into());
        }
        let Some(query) = self.query(f, inst, f.ty(inst)) else { return };
        let state = self.memory.before(inst);
        match self.find(f, &query, state) {
            Ok(source) => {
                let value = realise(f, source, inst);
                f.replace(inst, value);
            }
            Err(stop) => {
                self.loads.entry((query.place.address, query.ty)).or_default().push((state, inst));
                if let State::Join(block) = stop {
                    self.stopped.push((inst, block));
                }
            }
        }
    }

    pub fn finish(self, f: &mut Func) {
        self.idle_stores.into_iter().for_each(|store| f.erase(store));
    }

    /// Finds out whether a store writes what the place holds already.
    pub fn store(&mut self, f: &Func, inst: Inst) {
        let value = f.operands(inst)[0];
        let Some(query) = self.query(f, inst, f.type_of(value)) else { return };
        self.budget /= 8;
        // Without its type, as the store may be what changes the type of the memory.
        let query = Query { place: Place { tag: None, ..query.place }, ..query };
        match self.find(f, &query, self.memory.before(inst)) {
            Ok(Source::Load(load)) if value == load.into() => {}
            Ok(Source::Value(old)) if value == old => {}
            _ => return,
        }
        self.idle_stores.push(inst);
    }

    /// Removes a call that only reads, if the same call has seen the same memory.
    pub fn call(&mut self, f: &mut Func, inst: Inst) {
        if f.touch(inst) != READ || !f.is_movable_call(inst) || f.is_must_tail(inst) || f.is_local_object(inst.into()) {
            return;
        }
        let earlier =
            self.calls.entry((self.memory.before(inst), SmallVec::from_slice(f.operands(inst)))).or_insert(inst);
        if *earlier != inst
            && f.op(*earlier) == f.op(inst)
            && self.flow.dominates(f.block_of(*earlier), f.block_of(inst))
        {
            f.merge_into(inst, *earlier);
        } else {
            *earlier = inst;
        }
    }

    /// The contents of the place, or else the state at which the walk back from `state` had to stop.
    fn find(&mut self, f: &Func, query: &Query, mut state: State) -> Result<Source, State> {
        let earlier = self.loads.get(&(query.place.address, query.ty)).into_iter().flatten().rev().take(MAX_CANDIDATES);
        let is_above =
            |&(_, load): &(State, Inst)| !f.is_erased(load) && self.flow.dominates(f.block_of(load), query.block);
        let candidates: Candidates = earlier.copied().filter(is_above).collect();
        let is_constant = f.constant_contents(query.place.object).is_some();
        loop {
            if let Some(&(_, load)) = candidates.iter().find(|&&(seen, _)| seen == state || is_constant) {
                return Ok(Source::Load(load));
            }
            self.budget = self.budget.checked_sub(1).ok_or(State::Entry)?;
            state = match state {
                State::Entry if f.inst_of(query.place.object, Opcode::Alloca).is_some() => {
                    return Ok(Source::Value(f.undef(query.ty)));
                }
                State::Entry => return Err(state),
                State::After(write) if self.alias.touches(f, write, &query.place, WRITE, Moment::Same) => {
                    return self.written(f, write, query).ok_or(state);
                }
                State::After(write) => self.memory.before(write),
                State::Join(block) => self.across(f, block, &query.place).ok_or(state)?,
            };
        }
    }

    /// Whether `value` is computed before `block` is entered.
    fn is_above(&self, f: &Func, value: Value, block: Block) -> bool {
        value.as_inst().is_none_or(|inst| f.block_of(inst) != block && self.flow.dominates(f.block_of(inst), block))
    }

    /// The state before the branches that join at `block`, if nothing on them writes to `place`.
    fn across(&mut self, f: &Func, block: Block, place: &Place) -> Option<State> {
        let above = self.memory.at_end(self.flow.immediate(block)?);
        let moment = if self.is_above(f, place.address.base, block) { Moment::Same } else { Moment::Any };
        let (mut seen, mut pending): (SmallVec<[State; 16]>, SmallVec<[State; 16]>) = Default::default();
        pending.push(State::Join(block));
        while let Some(state) = pending.pop() {
            if state == above || seen.contains(&state) {
                continue;
            }
            seen.push(state);
            self.budget = self.budget.checked_sub(1).filter(|_| seen.len() < 64)?;
            match state {
                State::After(write) if !self.alias.touches(f, write, place, WRITE, moment) => {
                    pending.push(self.memory.before(write))
                }
                State::Join(join) if f.predecessors(join).nth(64).is_none() => {
                    pending.extend(f.predecessors(join).map(|from| self.memory.at_end(from)));
                }
                _ => return None,
            }
        }
        Some(above)
    }

    /// What `write` leaves in the place, if it covers it.
    fn written(&mut self, f: &Func, write: Inst, query: &Query) -> Option<Source> {
        let Query { place, ty, .. } = query;
        match (f.op(write), f.intrinsic(write)) {
            (Op::Store { value, access, .. }, _) if is_simple(access) => {
                let (offset, stored) = (self.alias.accessed(f, write)?.offset_of(place)?, f.type_of(value));
                if stored == *ty {
                    return Some(Source::Value(value));
                }
                let is_cheap = f.is_plain_type(stored) && f.is_plain_type(*ty) && f.store_size(stored)? <= 8;
                (is_cheap && !f.module.data_layout().big_endian).then_some(Source::Part(value, offset))
            }
            (Op::Call(call), Some(intrinsic @ (MEMSET | MEMCPY))) if f.int(call.args[3]) == Some(0) => {
                let offset = self.alias.transferred(f, write, 0).offset_of(place)?;
                if intrinsic == MEMSET {
                    return f.repeated_byte(call.args[1], *ty).map(Source::Value);
                }
                let from = f.address(call.args[1]);
                let offset = offset.checked_add_signed(from.offset)?;
                f.read_constant(f.constant_contents(from.base)?, offset, *ty)
                    .map(|constant| Source::Value(constant.into()))
            }
            (Op::Call(call), Some(LIFETIME_START)) if call.args[0] == place.object => Some(Source::Value(f.undef(*ty))),
            _ => None,
        }
    }

    /// Replaces each load whose value is known on the paths that join above it by a `phi`. If it is known on all but
    /// one, the load moves there.
    pub fn join_paths(&mut self, f: &mut Func) {
        for (load, block) in std::mem::take(&mut self.stopped) {
            self.join(f, load, block);
        }
    }

    fn join(&mut self, f: &mut Func, load: Inst, block: Block) -> Option<()> {
        let (query, sources) =
            (self.query(f, load, f.ty(load))?, f.predecessors(block).take(MAX_PREDECESSORS + 1).count());
        (sources <= MAX_PREDECESSORS && !f.is_landing_pad(block)).then_some(())?;
        let Address { base, offset } = query.place.address;
        let base_phi = f.inst_of(base, Opcode::Phi).filter(|&phi| f.block_of(phi) == block);
        (self.is_above(f, base, block) || base_phi.is_some()).then_some(())?;
        let (mut found, mut missing) = (SmallVec::<[(Block, Source); 4]>::new(), None);
        for from in f.distinct_predecessors(block) {
            let pointer = base_phi.map_or(base, |phi| f.incoming_from(phi, from));
            let mut place = self.alias.place(f, pointer, query.place.size, query.place.tag);
            place.address.offset += offset;
            match self.find(f, &Query { place, block: from, ..query }, self.memory.at_end(from)) {
                Ok(Source::Part(..)) => return None,
                Ok(source) => found.push((from, source)),
                Err(_) if missing.replace((from, pointer)).is_some() => return None,
                Err(_) => {}
            }
        }
        if let Some((from, pointer)) = missing {
            // The new load must run exactly when the old one would have.
            let last = f.terminator(from);
            let mut before = std::iter::successors(f.previous(load), |&inst| f.previous(inst)).enumerate();
            let is_sure = query.block == block && before.all(|(count, inst)| count < 64 && !f.may_stop(inst));
            let Op::Load { access, .. } = f.op(load) else { return None };
            (is_sure && f.opcode(last) == Opcode::Br && !found.is_empty() && !self.flow.dominates(block, from))
                .then_some(())?;
            let address = f.emit_offset(last, ir_core::Flags::empty(), pointer, offset);
            let copy = f.emit(last, query.ty, Op::Load { address, access }).as_inst()?;
            let attachments = f.attachments(load).to_vec();
            f.set_attachments(copy, &attachments);
            found.push((from, Source::Load(copy)));
        }
        let phi = f.add_phi(block, query.ty);
        for from in f.predecessors(block).collect::<SmallVec<[Block; 4]>>() {
            let &(_, source) = found.iter().find(|&&(own, _)| own == from)?;
            let value = realise(f, source, load);
            f.add_incoming(phi, value, from);
        }
        f.copy_name(phi, load);
        f.replace(load, phi.into());
        Some(())
    }
}

/// The value that `load` gets from `source`.
fn realise(f: &mut Func, source: Source, load: Inst) -> Value {
    match source {
        Source::Value(value) => value,
        Source::Load(earlier) => {
            f.keep_shared_attachments(earlier, load);
            earlier.into()
        }
        Source::Part(value, offset) => f.emit_part(load, value, offset, f.ty(load)),
    }
}
