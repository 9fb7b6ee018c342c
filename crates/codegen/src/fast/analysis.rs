//! The one backward pass before code is emitted: which values are used, until when, and where each one lives
//! between blocks.

use x86::{Reg, RegSet};

use super::registers::{Home, ValueState};
use crate::abi::CALLEE_SAVED;
use crate::lir::{Address, Callee, Def, Function, Inst, Label, Ty, Val};

/// A variable is worth a register, which costs a save and a restore, from this weight on.
const WORTHWHILE_WEIGHT: u32 = 5;
/// The weight of a frame slot that must stay in memory.
const ESCAPED: u32 = u32::MAX;

/// What is known about a function before its code is emitted.
#[derive(Default)]
pub(super) struct Analysis {
    /// Indexed by value.
    pub values: Vec<ValueState>,
    /// How many jumps lead to each label.
    pub references: Vec<u32>,
    /// The callee-saved registers that are some value's home.
    pub homes: RegSet,
    /// How many bytes of frame the other homes take.
    pub home_bytes: u32,
    /// How much each frame slot or value would gain from a register.
    weights: Vec<u32>,
    /// The values that are used outside the block that defines them.
    shared: Vec<Val>,
    /// For each label, the position of the last jump back to it, or zero.
    pub last_jump: Vec<u32>,
    /// The starts of the loops around the current position.
    open_loops: Vec<u32>,
    positions: Vec<u32>,
}

impl Analysis {
    pub fn run(&mut self, function: &Function, keep_variables_in_memory: bool) {
        fn refill<T: Clone>(array: &mut Vec<T>, len: usize, value: T) {
            array.clear();
            array.resize(len, value);
        }
        refill(&mut self.values, function.values.len(), ValueState::UNUSED);
        refill(&mut self.weights, function.values.len(), 0);
        refill(&mut self.references, function.params.len(), 0);
        refill(&mut self.last_jump, function.params.len(), 0);
        self.shared.clear();
        self.open_loops.clear();
        self.positions.clear();
        self.positions.extend_from_slice(&function.block_positions);
        for landing in &function.landings {
            self.references[landing.label.0 as usize] = 2;
        }
        self.scan(function);
        self.homes = RegSet::EMPTY;
        if !keep_variables_in_memory && !function.frame.returns_twice && !function.frame.naked {
            self.assign_registers(function);
        }
        self.assign_slots(function);
    }

    #[inline]
    fn note_jump(&mut self, target: Label, position: u32) {
        let index = target.0 as usize;
        self.references[index] += 1;
        let start = self.positions[index];
        if start <= position && self.last_jump[index] == 0 {
            self.last_jump[index] = position;
            self.open_loops.push(start);
        }
    }

    #[inline(always)]
    fn note_use(&mut self, val: Val, position: u32, weight: u32) {
        if let Some(state) = self.values.get_mut(val.index()) {
            state.last_use = state.last_use.max(position);
            self.weights[val.index()] = self.weights[val.index()].saturating_add(weight);
        }
    }

    #[inline(always)]
    fn note_access(&mut self, address: Address, is_plain: bool, position: u32, weight: u32) {
        let is_whole = is_plain && address == Address::at(address.base, 0);
        self.note_use(address.base, position, if is_whole { weight } else { ESCAPED });
        self.note_use(address.index, position, ESCAPED);
    }

    fn scan(&mut self, function: &Function) {
        let mut weight = 1;
        for (position, inst) in function.insts.iter().enumerate().rev() {
            let position = position as u32;
            if inst.pure_result().is_some_and(|dst| self.values[dst.index()].last_use == 0) {
                continue;
            }
            match *inst {
                Inst::Load { ty, volatile, address, .. } => {
                    self.note_access(address, ty.is_int() && !volatile, position, weight);
                    continue;
                }
                Inst::Store { ty, volatile, a, address } => {
                    self.note_access(address, ty.is_int() && !volatile, position, weight);
                    self.note_use(a, position, ESCAPED);
                    // A store to a register replaces all of it.
                    if let Some(state) = self.values.get_mut(address.base.index()) {
                        state.narrowest_store = state.narrowest_store.min(ty);
                    }
                    continue;
                }
                Inst::Block(_) => {
                    self.open_loops.retain(|&start| start < position);
                    weight = 1 << (3 * self.open_loops.len().min(5));
                    continue;
                }
                Inst::Jump { target, .. } => self.note_jump(target, position),
                Inst::Branch { then, otherwise, .. } => {
                    self.note_jump(then, position);
                    self.note_jump(otherwise, position);
                }
                Inst::Table { targets, .. } | Inst::JumpIndirect { targets, .. } => {
                    for &target in &function.labels[targets.range()] {
                        self.references[target.0 as usize] += 2;
                    }
                }
                Inst::Call(index) => {
                    if let Callee::Assembly { targets, .. } = function.calls[index as usize].callee {
                        function.labels[targets.range()]
                            .iter()
                            .for_each(|label| self.references[label.0 as usize] += 2);
                    }
                }
                _ => {}
            }
            function.each_operand(inst, |val| self.note_use(val, position, ESCAPED));
            weight = 1 << (3 * self.open_loops.len().min(5));
        }
    }

    /// Gives the free callee-saved registers to the scalar variables that are used most.
    fn assign_registers(&mut self, function: &Function) {
        let worthwhile = |&&(slot, ty): &&(Val, Ty)| {
            (WORTHWHILE_WEIGHT..ESCAPED).contains(&self.weights[slot.index()])
                && self.values[slot.index()].narrowest_store >= ty
        };
        self.shared.extend(function.scalar_slots.iter().filter(worthwhile).map(|&(slot, _)| slot));
        self.shared.sort_unstable_by_key(|slot| (std::cmp::Reverse(self.weights[slot.index()]), slot.index()));
        let free: RegSet = CALLEE_SAVED.difference(function.frame.clobbered).intersection(function.frame.preserved);
        for (slot, reg) in self.shared.drain(..).zip(free.iter()) {
            self.values[slot.index()].variable = reg;
            self.homes = self.homes.with(reg);
        }
    }

    /// Gives a frame slot to each value that outlives its block.
    fn assign_slots(&mut self, function: &Function) {
        self.positions.retain(|&position| position != u32::MAX);
        self.positions.sort_unstable();
        let mut block_ends = self.positions.iter().copied();
        let (mut block_end, mut bytes) = (0, 0u32);
        for (state, def) in self.values.iter_mut().zip(&function.values) {
            let ty = match *def {
                Def::Result(ty, position) => {
                    while block_end <= position {
                        block_end = block_ends.next().unwrap_or(u32::MAX);
                    }
                    state.ty = Some(ty);
                    if state.last_use < block_end {
                        continue;
                    }
                    ty
                }
                Def::Param(ty, _) if state.last_use != 0 => ty,
                _ => continue,
            };
            let size = ty.bytes().next_multiple_of(8);
            bytes = (bytes + size).next_multiple_of(size);
            (state.ty, state.home, state.reg) = (Some(ty), Home(bytes), Reg::NONE);
        }
        self.home_bytes = bytes.next_multiple_of(16);
    }
}
