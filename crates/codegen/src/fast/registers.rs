//! Register allocation, done while instructions are emitted.
//!
//! Only caller-saved registers hold values, and only as a cache: a value that outlives its block is stored to its
//! home when it is defined, and any other is spilled when its register is needed. `r11` and `xmm15` are never
//! allocated, so any sequence may use them for a moment. Registers that an instruction has asked for stay locked
//! until it ends.

use x86::{Inst, Mem, Reg, RegSet, Rm, Segment, Size, Target, table};

use super::Emitter;
use crate::abi::CALLER_SAVED;
use crate::lir::{Address, Def, Ty, Val};
use crate::sequences::{SCRATCH, VECTOR_SCRATCH, load_form, store_form};
use crate::{RelocKind, Sym};

const INT_REGS: RegSet = CALLER_SAVED.intersection(RegSet::GPRS).without(SCRATCH);
const VECTOR_REGS: RegSet = RegSet::XMMS.without(VECTOR_SCRATCH);

/// A value's place in the frame, as a distance below the local area; zero if it has none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Home(pub u32);

#[derive(Clone, Copy)]
pub(super) struct ValueState {
    /// The position of its last use; zero if it has none.
    pub last_use: u32,
    pub home: Home,
    /// Its type, if it is computed at run time.
    pub ty: Option<Ty>,
    /// The register that held it last. It still does if [`Registers::occupant`] agrees.
    pub reg: Reg,
    /// For a frame slot: the register that stands in for its memory, if any.
    pub variable: Reg,
    pub narrowest_store: Ty,
}

impl ValueState {
    pub const UNUSED: Self =
        Self { last_use: 0, home: Home(0), ty: None, reg: Reg::NONE, variable: Reg::NONE, narrowest_store: Ty::I64 };
}

pub(super) struct Registers {
    pub occupant: [Val; 32],
    pub occupied: RegSet,
    pub locked: RegSet,
    /// Those whose occupant is used for the last time by the current instruction.
    pub dying: RegSet,
    /// The depth of the homes that last, of the lowest spill so far in this block, and of that in any block.
    pub home_bytes: u32,
    pub spill_depth: u32,
    pub deepest_spill: u32,
}

impl Registers {
    pub fn new(home_bytes: u32) -> Self {
        let (occupied, locked, dying) = Default::default();
        Self {
            occupant: [Val::NONE; 32],
            occupied,
            locked,
            dying,
            home_bytes,
            spill_depth: home_bytes,
            deepest_spill: home_bytes,
        }
    }
}

/// A memory operand, perhaps relative to a symbol.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub mem: Mem,
    pub sym: Option<Sym>,
}

#[inline]
fn class(ty: Ty) -> RegSet {
    if ty.is_int() { INT_REGS } else { VECTOR_REGS }
}

/// The size of an operation on at least 32 bits.
#[inline(always)]
pub(super) fn word_size(ty: Ty) -> Size {
    if ty == Ty::I64 { Size::Q } else { Size::D }
}

impl Emitter<'_, '_> {
    /// Frees the registers of operands that are not needed again, and unlocks the rest. An instruction that reads
    /// all its operands before it writes may do this before choosing its result's register.
    #[inline]
    pub(super) fn release_operands(&mut self) {
        let registers = &mut self.registers;
        registers.occupied = registers.occupied.difference(registers.dying);
        (registers.dying, registers.locked) = (RegSet::EMPTY, RegSet::EMPTY);
    }

    #[inline]
    pub(super) fn state(&self, val: Val) -> &ValueState {
        self.values.get(val.index()).unwrap_or(&ValueState::UNUSED)
    }

    /// The register that holds `val` now, if any.
    #[inline]
    pub(super) fn cached(&self, val: Val) -> Option<Reg> {
        let reg = self.state(val).reg;
        (self.registers.occupant[reg.index()] == val && self.registers.occupied.contains(reg) && reg.is_some())
            .then_some(reg)
    }

    #[inline]
    pub(super) fn home_memory(&self, home: Home) -> Mem {
        Mem::at(Reg::RBP, (self.locals_bottom + home.0).wrapping_neg() as i32)
    }

    /// Room for a `ty` until the end of the block.
    pub(super) fn temporary(&mut self, ty: Ty) -> Home {
        let size = ty.bytes().next_multiple_of(8);
        let registers = &mut self.registers;
        registers.spill_depth = (registers.spill_depth + size).next_multiple_of(size);
        registers.deepest_spill = registers.deepest_spill.max(registers.spill_depth);
        Home(registers.spill_depth)
    }

    /// Makes sure that the occupant of `reg` is also in memory.
    pub(super) fn save(&mut self, reg: Reg) {
        let val = self.registers.occupant[reg.index()];
        if let ValueState { home: Home(0), ty: Some(ty), .. } = self.values[val.index()] {
            let home = self.temporary(ty);
            self.values[val.index()].home = home;
            self.store_register(ty, reg, self.home_memory(home));
        }
    }

    #[cold]
    fn evict(&mut self, candidates: RegSet) -> Reg {
        let last_use = |reg: &Reg| self.state(self.registers.occupant[reg.index()]).last_use;
        let expired = candidates.iter().find(|reg| last_use(reg) < self.position);
        let reg =
            expired.or_else(|| candidates.iter().max_by_key(last_use)).expect("no instruction locks every register");
        self.save(reg);
        self.registers.occupied = self.registers.occupied.without(reg);
        reg
    }

    /// A free register for a `ty`, locked.
    #[inline]
    pub(super) fn allocate(&mut self, ty: Ty) -> Reg {
        let candidates = class(ty).difference(self.registers.locked);
        let reg = candidates.difference(self.registers.occupied).first().unwrap_or_else(|| self.evict(candidates));
        self.registers.locked = self.registers.locked.with(reg);
        reg
    }

    /// Empties and locks `regs`. It must come before the instruction asks for any operand.
    pub(super) fn reserve(&mut self, regs: RegSet) {
        self.registers.locked = self.registers.locked.union(regs);
        for reg in regs.intersection(self.registers.occupied).iter() {
            let val = self.registers.occupant[reg.index()];
            match INT_REGS.difference(self.registers.occupied).difference(self.registers.locked).first() {
                Some(free) => {
                    self.copy(free, reg);
                    self.occupy(free, val);
                }
                None => self.save(reg),
            }
            self.registers.occupied = self.registers.occupied.without(reg);
        }
    }

    #[inline]
    pub(super) fn occupy(&mut self, reg: Reg, val: Val) {
        self.values[val.index()].reg = reg;
        self.registers.occupant[reg.index()] = val;
        self.registers.occupied = self.registers.occupied.with(reg);
    }

    /// Records that `reg` now holds the result `val`.
    #[inline(always)]
    pub(super) fn define(&mut self, val: Val, reg: Reg) {
        let state = self.values[val.index()];
        self.occupy(reg, val);
        let dying = self.registers.dying;
        self.registers.dying = if state.last_use == 0 { dying.with(reg) } else { dying.without(reg) };
        if let (Home(1..), Some(ty)) = (state.home, state.ty) {
            self.store_register(ty, reg, self.home_memory(state.home));
        }
    }

    pub(super) fn copy(&mut self, to: Reg, from: Reg) {
        match to.is_gpr() {
            _ if to == from => {}
            true => self.out.common_inst(|| Inst::new(table::MOV, Size::Q).reg(to).rm(from)),
            false => self.out.inst(Inst::new(table::MOVAPS, Size::D).reg(to).rm(from)),
        }
    }

    pub(super) fn load_register(&mut self, ty: Ty, reg: Reg, mem: Mem) {
        match ty {
            Ty::I32 | Ty::I64 => self.out.common_inst(|| Inst::new(table::MOV, word_size(ty)).reg(reg).rm(mem)),
            _ => self.out.inst(load_form(ty).reg(reg).rm(mem)),
        }
    }

    pub(super) fn store_register(&mut self, ty: Ty, reg: Reg, mem: Mem) {
        match ty {
            Ty::I32 | Ty::I64 => self.out.common_inst(|| Inst::new(table::MOV_MR, word_size(ty)).reg(reg).rm(mem)),
            _ => self.out.inst(store_form(ty).reg(reg).rm(mem)),
        }
    }

    /// The memory that a frame address points to.
    #[inline]
    pub(super) fn frame_memory(&self, def: Def) -> Option<Mem> {
        match def {
            Def::Slot(depth) => Some(Mem::at(Reg::RBP, (self.locals_top + depth).wrapping_neg() as i32)),
            Def::Incoming => Some(Mem::at(Reg::RBP, 16)),
            Def::Outgoing => Some(Mem::at(Reg::RSP, 0)),
            _ => None,
        }
    }

    /// Puts `val` in `reg` without recording that. Leaves the flags alone.
    pub(super) fn load_into(&mut self, reg: Reg, val: Val, ty: Ty) {
        if let Some(from) = self.cached(val) {
            return self.copy(reg, from);
        }
        match self.function.def(val) {
            Def::Result(own, _) | Def::Param(own, _) => {
                self.load_register(own, reg, self.home_memory(self.state(val).home));
            }
            def @ (Def::Slot(_) | Def::Incoming | Def::Outgoing) => {
                let mem = self.frame_memory(def).expect("these are the frame's addresses");
                self.out.common_inst(|| Inst::new(table::LEA, Size::Q).reg(reg).rm(mem));
            }
            _ => self.pool.load_constant(self.out, self.function, reg, val, ty),
        }
    }

    /// Loads a fixed register that the instruction has reserved.
    pub(super) fn use_in(&mut self, reg: Reg, val: Val, ty: Ty) {
        self.load_into(reg, val, ty);
        if let Some(from) = self.cached(val) {
            self.note_read(from, val);
        }
    }

    #[inline]
    fn note_read(&mut self, reg: Reg, val: Val) {
        self.registers.locked = self.registers.locked.with(reg);
        if self.values[val.index()].last_use == self.position {
            self.registers.dying = self.registers.dying.with(reg);
        }
    }

    /// A register that holds `val`, to be read only.
    #[inline]
    pub(super) fn use_reg(&mut self, val: Val, ty: Ty) -> Reg {
        let Some(reg) = self.cached(val) else { return self.reload(val, ty) };
        self.note_read(reg, val);
        reg
    }

    fn reload(&mut self, val: Val, ty: Ty) -> Reg {
        let reg = self.allocate(ty);
        self.load_into(reg, val, ty);
        if self.state(val).ty.is_some() {
            self.occupy(reg, val);
            self.note_read(reg, val);
        }
        reg
    }

    /// A register or home that holds `val`, to be read only.
    #[inline]
    pub(super) fn use_rm(&mut self, val: Val, ty: Ty) -> Rm {
        match *self.state(val) {
            ValueState { ty: Some(own), home, .. } if own >= ty && self.cached(val).is_none() => {
                self.home_memory(home).into()
            }
            _ => self.use_reg(val, ty).into(),
        }
    }

    /// A register that holds `val` and may be overwritten, once the instruction has read its other operands.
    #[inline]
    pub(super) fn take(&mut self, val: Val, ty: Ty) -> Reg {
        if let Some(reg) = self.cached(val) {
            self.note_read(reg, val);
            if self.registers.dying.contains(reg) {
                return reg;
            }
        }
        let reg = self.allocate(ty);
        self.load_into(reg, val, ty);
        reg
    }

    /// The memory operand for `address`.
    #[inline(always)]
    pub(super) fn use_address(&mut self, address: Address) -> Place {
        if let Address { base, index: Val::NONE, disp: disp @ 0.., segment: Segment::None, .. } = address {
            let mem = match self.function.values.get(base.index()) {
                Some(&Def::Slot(depth)) => Mem::at(Reg::RBP, disp.wrapping_sub((self.locals_top + depth) as i32)),
                Some(Def::Result(..)) => Mem::at(self.use_reg(base, Ty::I64), disp),
                _ => return self.use_any_address(address),
            };
            return Place { mem, sym: None };
        }
        self.use_any_address(address)
    }

    fn use_any_address(&mut self, address: Address) -> Place {
        let def = self.function.def(address.base);
        let mut place = Place { mem: Mem::at(Reg::NONE, 0), sym: None };
        match (self.frame_memory(def), def) {
            (Some(mem), _) if mem.disp.checked_add(address.disp).is_some() => place.mem = mem,
            (_, Def::Bits(0)) => {}
            (_, Def::Symbol(index))
                if address.index == Val::NONE
                    && address.disp.unsigned_abs() < 1 << 24
                    && self.function.symbols[index as usize].1 == RelocKind::Relative(4) =>
            {
                place = Place { mem: Mem::at(Reg::RIP, 0), sym: Some(self.function.symbols[index as usize].0) };
            }
            _ => place.mem.base = self.use_reg(address.base, Ty::I64),
        }
        if address.index != Val::NONE {
            place.mem.index = self.use_reg(address.index, Ty::I64);
            place.mem.shift = address.shift;
        }
        place.mem.disp += address.disp;
        place.mem.segment = address.segment;
        place
    }

    /// Emits `inst` with `place` as its memory operand.
    #[inline]
    pub(super) fn access(&mut self, inst: Inst, place: Place) {
        let inst = inst.rm(place.mem);
        match place.sym {
            None => self.out.inst(inst),
            Some(sym) => {
                self.out.inst_with_symbol(Inst { target: Target::Displacement, ..inst }, sym, RelocKind::Relative(4))
            }
        }
    }
}
