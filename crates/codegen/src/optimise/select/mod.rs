//! Instruction selection. It goes backwards through the function, so that an instruction can take over the work of
//! one before it, which is then skipped because nothing uses its result any more.
//!
//! Each instruction's own sequence is written forwards and then reversed, and the whole is reversed at the end.
//! Constants and addresses have no register until an instruction needs one, and then only for that instruction.

mod call;
mod control;
mod divide;
mod float;
mod integer;

use ir_analysis::Flow;
use ir_core::HashMap;
use regalloc2::{Operand, RegClass, VReg};
use x86::{Form, Mem, Prefix, Reg, RegSet, Size, Vex, table};

use super::machine::{Anchor, Code, Kind, MachineInst, Role, class_of, to_preg};
use crate::graph::{Graph, block_of};
use crate::lir::{Address, Def, Function, Inst, Label, Span, Ty, Val};
use crate::pool::Pool;
use crate::sequences::{SCRATCH, load_form, quad, store_form};
use crate::{Features, RelocKind, Stream};

/// A register or memory operand.
#[derive(Clone, Copy)]
enum Source {
    None,
    Reg(VReg),
    /// In a register, or wherever it was spilled.
    Any(VReg),
    Memory(Place),
}

#[derive(Clone, Copy)]
struct Place {
    mem: Mem,
    anchor: Anchor,
    base: Option<VReg>,
    index: Option<VReg>,
}

impl Place {
    fn at(anchor: Anchor, disp: i32) -> Self {
        Self { mem: Mem::at(Reg::NONE, disp), anchor, base: None, index: None }
    }
}

/// What is known of an instruction of the current block.
#[derive(Clone, Copy)]
struct Note {
    /// How many instructions before it may have changed memory.
    epoch: u32,
    origin: Option<ir_core::Inst>,
    /// Whether a later instruction has done its work although it is not pure.
    is_done: bool,
    /// A later instruction's result, which is the other half of what this one computes.
    partner: Val,
}

/// A debug record takes effect before this many of the function's last instructions.
pub(super) struct DebugMark {
    pub record: u32,
    pub val: Val,
    pub block: Label,
    pub from_end: usize,
}

pub(super) struct Selector<'a, 'm> {
    graph: &'a Graph,
    function: &'a Function,
    flow: &'a Flow,
    features: Features,
    code: &'a mut Code,
    out: &'a mut Stream<'m>,
    pool: &'a mut Pool,
    /// By value: how many uses have not been folded away, and its register.
    uses: Vec<u32>,
    pub vregs: Vec<VReg>,
    /// The current block, where it starts, the current instruction, and the first of the sequence for that.
    block: Label,
    start: usize,
    position: usize,
    sequence_start: usize,
    notes: Vec<Note>,
    /// The constant arguments of edge blocks, which the branches to them have yet to load.
    edge_constants: HashMap<Label, Vec<(VReg, Val, Ty)>>,
    /// In a function with calls that return twice: where each value that outlives its block is kept.
    homes: HashMap<Val, i32>,
    /// The registers that the call which ends a block defines.
    call_results: HashMap<(Label, Reg), VReg>,
    pub debug_marks: Vec<DebugMark>,
}

impl<'a, 'm> Selector<'a, 'm> {
    pub fn new(
        graph: &'a Graph,
        flow: &'a Flow,
        features: Features,
        code: &'a mut Code,
        out: &'a mut Stream<'m>,
        pool: &'a mut Pool,
    ) -> Self {
        let (function, uses) = (&graph.function, graph.uses.clone());
        let vregs = vec![VReg::invalid(); uses.len()];
        let (start, position, sequence_start, notes, edge_constants, homes, call_results, debug_marks) =
            Default::default();
        let block = Label(0);
        Self {
            graph,
            function,
            flow,
            features,
            code,
            out,
            pool,
            uses,
            vregs,
            block,
            start,
            position,
            sequence_start,
            notes,
            edge_constants,
            homes,
            call_results,
            debug_marks,
        }
    }

    fn take_notes(&mut self) {
        let (mut epoch, mut origin) = (0, None);
        self.notes.clear();
        for inst in self.graph.code(self.block) {
            if let Inst::Location(own) = *inst {
                origin = Some(own);
            }
            self.notes.push(Note { epoch, origin, is_done: false, partner: Val::NONE });
            let is_quiet = matches!(
                inst,
                Inst::Location(_)
                    | Inst::DebugValue { .. }
                    | Inst::Float { .. }
                    | Inst::Convert { .. }
                    | Inst::Checked { .. }
            );
            epoch += u32::from(!is_quiet && inst.pure_result().is_none());
        }
    }

    /// Selects the instructions of the current block, last first.
    fn instructions(&mut self) {
        self.take_notes();
        for position in self.graph.positions(self.block).rev() {
            let (inst, note) = (self.function.insts[position], self.notes[position - self.start]);
            self.position = position;
            match inst.pure_result() {
                _ if note.is_done => {}
                Some(dst) if self.uses[dst.index()] == 0 && note.partner == Val::NONE => {
                    self.function.each_operand(&inst, |val| {
                        self.uses.get_mut(val.index()).into_iter().for_each(|uses| *uses -= 1)
                    });
                }
                _ => {
                    self.instruction(inst);
                    if !self.homes.is_empty() && self.function.side_exits(&inst).next().is_none() {
                        self.function.each_result(&inst, |val| self.send_home(val));
                    }
                    self.end_sequence();
                }
            }
        }
    }

    fn end_sequence(&mut self) {
        self.code.insts[self.sequence_start..].reverse();
        self.sequence_start = self.code.insts.len();
    }

    fn instruction(&mut self, inst: Inst) {
        match inst {
            Inst::Block(_) | Inst::Location(_) => {}
            // The graph has only copies of constants.
            Inst::Copy { ty, dst, a } => {
                let dst = self.result(dst);
                self.load_constant(dst, a, ty);
            }
            Inst::DebugValue { record, a } => {
                self.debug_marks.push(DebugMark { record, val: a, block: self.block, from_end: self.code.insts.len() });
            }
            Inst::Receive(transfers) => self.receive(transfers),
            Inst::Int { op, ty, dst, a, b } => self.integer(op, ty, dst, a, b),
            Inst::Bits { op, ty, dst, a } => self.bits(op, ty, dst, a),
            Inst::Checked { op, ty, dst, a, b } => _ = self.checked(op, ty, dst, a, b),
            Inst::Extend { signed, from, dst, a } => self.extend(signed, from, dst, a),
            Inst::Compare { test, dst } => self.compare(test, dst),
            Inst::Select { test, ty, dst, a, b } => self.select(test, ty, dst, a, b),
            Inst::Float { op, ty, dst, a, b } => self.float(op, ty, dst, a, b),
            Inst::Convert { from, to, dst, a } => self.convert(from, to, dst, a),
            Inst::Reinterpret { to, dst, a } => self.reinterpret(to, dst, a),
            Inst::Machine { form, size, imm, dst, a, b, c } => {
                self.machine(x86::Inst::new(form, size).imm(imm.into()), dst, [c, a, b])
            }
            Inst::Lea { dst, address } => {
                let (dst, place) = (self.result(dst), self.place(address));
                self.sum(Size::Q, dst, place);
            }
            Inst::Load { ty, dst, address, .. } => {
                let (dst, place) = (self.result(dst), Source::Memory(self.place(address)));
                if ty == Ty::F80 {
                    self.emit(load_form(ty), place, &[]);
                    self.pop_x87(dst, ty);
                } else {
                    self.define(load_form(ty), dst, place);
                }
            }
            Inst::Store { ty, volatile, a, address } => self.store(ty, volatile, a, address),
            Inst::MaskedLoad { ty, dst, mask, address } => {
                let dst = Operand::reg_def(self.result(dst));
                self.masked_move(table::VPMASKMOVD, ty, dst, mask, address);
            }
            Inst::MaskedStore { ty, a, mask, address } => {
                let a = Operand::reg_use(self.reg(a, ty));
                self.masked_move(table::VPMASKMOVD_MR, ty, a, mask, address);
            }
            Inst::Exchange { add, ty, dst, a, address } => {
                let (form, prefix) = if add { (table::XADD, Prefix::Lock) } else { (table::XCHG, Prefix::None) };
                let (dst, a, place) = (self.result(dst), self.reg(a, ty), self.place(address));
                self.update(x86::Inst::new(form, ty.size()).prefix(prefix), dst, a, Source::Memory(place));
            }
            Inst::CompareExchange { ty, dst, pointer, a, b } => {
                let (a, b, place) = (self.reg(a, ty), self.reg(b, ty), self.place(Address::at(pointer, 0)));
                let operands =
                    [fixed_use(a, Reg::RAX), fixed_def(self.result(dst), Reg::RAX), (Role::Reg, Operand::reg_use(b))];
                self.emit(
                    x86::Inst::new(table::CMPXCHG, ty.size()).prefix(Prefix::Lock),
                    Source::Memory(place),
                    &operands,
                );
            }
            Inst::GrowStack { dst, a } => {
                let operands = [fixed_use(self.reg(a, Ty::I64), Reg::RAX), fixed_def(self.result(dst), Reg::RAX)];
                self.push(Kind::GrowStack, &operands).clobbers = RegSet::of(&[SCRATCH]);
            }
            Inst::ReadRegister { dst, reg } => {
                let dst = self.result(dst);
                self.define(quad(table::MOV).rm(reg), dst, Source::None);
            }
            Inst::SetStackPointer { a } => {
                let a = self.reg(a, Ty::I64);
                self.emit(quad(table::MOV).reg(Reg::RSP), Source::Reg(a), &[]);
            }
            Inst::Call(index) => self.call(index, false),
            Inst::TailCall(index) => self.call(index, true),
            Inst::Jump { .. } => self.jump(),
            Inst::Branch { test, .. } => self.branch(test),
            Inst::Table { a, targets } => self.table(a, targets),
            Inst::JumpIndirect { .. } if self.graph.after(self.block).is_empty() => _ = self.push(Kind::Trap, &[]),
            Inst::JumpIndirect { a, .. } => {
                let a = self.reg(a, Ty::I64);
                self.push(Kind::JumpIndirect, &[(Role::Rm, Operand::reg_use(a))]);
            }
            Inst::Return(results) => self.return_(results),
            Inst::Trap => _ = self.push(Kind::Trap, &[]),
        }
    }

    fn store(&mut self, ty: Ty, volatile: bool, a: Val, address: Address) {
        if ty == Ty::F80 {
            self.push_x87(a, ty);
            let place = self.place(address);
            return self.emit(store_form(ty), Source::Memory(place), &[]);
        } else if !volatile && self.modify_in_place(ty, a, address) {
            return;
        }
        let (as_integer, immediate) =
            (Ty::holding(ty.bits()), self.function.immediate(a, ty).filter(|_| ty < Ty::V128));
        let value = immediate.is_none().then(|| (Role::Reg, Operand::reg_use(self.reg(a, ty))));
        let inst =
            immediate.map_or(store_form(ty), |value| x86::Inst::new(table::MOV_I, as_integer.size()).imm(value.into()));
        let place = self.place(address);
        self.emit(inst, Source::Memory(place), value.as_slice());
    }

    fn masked_move(&mut self, form: &'static Form, ty: Ty, value: Operand, mask: Val, address: Address) {
        let inst = x86::Inst { vex: if ty == Ty::V256 { Vex::Y } else { Vex::X }, ..x86::Inst::new(form, Size::D) };
        let (mask, place) = (self.reg(mask, ty), self.place(address));
        self.emit(inst, Source::Memory(place), &[(Role::Reg, value), (Role::Vvvv, Operand::reg_use(mask))]);
    }

    // Operands

    #[inline]
    fn fresh(&mut self, class: RegClass) -> VReg {
        self.code.vreg_count += 1;
        VReg::new(self.code.vreg_count - 1, class)
    }

    fn fresh_int(&mut self) -> VReg {
        self.fresh(RegClass::Int)
    }

    /// The register of a value that is computed at run time.
    #[inline]
    fn result(&mut self, val: Val) -> VReg {
        if self.vregs[val.index()] == VReg::invalid() {
            self.vregs[val.index()] = self.fresh(self.function.type_of(val).map_or(RegClass::Int, class_of));
        }
        self.vregs[val.index()]
    }

    /// A register that holds `val`, which is read as a `ty`. It may change the flags.
    #[inline]
    fn reg(&mut self, val: Val, ty: Ty) -> VReg {
        if self.function.type_of(val).is_some() {
            return if self.homes.is_empty() { self.result(val) } else { self.fetch(val) };
        }
        let reg = self.fresh(class_of(ty));
        self.load_constant(reg, val, ty);
        reg
    }

    fn load_constant(&mut self, reg: VReg, val: Val, ty: Ty) {
        match self.function.def(val) {
            Def::Slot(_) | Def::Incoming | Def::Outgoing => {
                self.define(quad(table::LEA), reg, Source::Memory(Place::at(Anchor::Frame(val), 0)))
            }
            _ => _ = self.push(Kind::Constant(val, ty), &[(Role::Reg, Operand::reg_def(reg))]),
        }
    }

    /// The instruction that computes `val`, if it is in this block and nothing else uses it.
    #[inline]
    fn foldable(&self, val: Val) -> Option<Inst> {
        let position =
            self.function.position_of(val).filter(|position| (self.start..self.position).contains(position))?;
        (self.uses[val.index()] == 1 && self.notes[position - self.start].partner == Val::NONE)
            .then(|| self.function.insts[position])
    }

    /// Takes over the work of the foldable instruction that computes `val`, with the uses of its operands.
    fn absorb(&mut self, val: Val) {
        self.uses[val.index()] = 0;
        self.function
            .position_of(val)
            .into_iter()
            .for_each(|position| self.notes[position - self.start].is_done = true);
    }

    /// The type and address of the load that computes `val`, if that can be done here instead.
    #[inline]
    fn foldable_load(&self, val: Val) -> Option<(Ty, Address)> {
        let Inst::Load { ty, volatile: false, address, .. } = self.foldable(val)? else { return None };
        let epoch = |position: usize| self.notes[position - self.start].epoch;
        (epoch(self.function.position_of(val)?) == epoch(self.position)).then_some((ty, address))
    }

    fn is_in_memory(&self, val: Val, ty: Ty) -> bool {
        self.foldable_load(val).is_some_and(|(own, _)| own.bytes() >= ty.bytes())
    }

    /// The best operand from which to read `val` as a `ty`. A 16-byte one in memory is aligned, unless all
    /// of the function is VEX-encoded.
    #[inline]
    fn source(&mut self, val: Val, ty: Ty) -> Source {
        match (self.foldable_load(val), self.function.wide_constant(val)) {
            (Some((own, address)), _)
                if own.bytes() >= ty.bytes() && (ty != Ty::V128 || self.function.has_wide_vectors) =>
            {
                self.absorb(val);
                Source::Memory(self.place(address))
            }
            _ if let Some(halves) = self.constant_pair(val) => {
                self.uses[val.index()] -= 1;
                Source::Memory(Place::at(Anchor::Label(self.pool.pair(self.out, halves)), 0))
            }
            (_, Some(bits @ 1..)) if !ty.is_int() => {
                Source::Memory(Place::at(Anchor::Label(self.pool.constant(self.out, bits)), 0))
            }
            _ if self.function.type_of(val).is_some() => Source::Any(self.reg(val, ty)),
            _ => Source::Reg(self.reg(val, ty)),
        }
    }

    fn place(&mut self, address: Address) -> Place {
        let mut place = Place::at(Anchor::None, address.disp);
        (place.mem.segment, place.mem.shift) = (address.segment, address.shift);
        let is_near = address.disp.unsigned_abs() < 1 << 24;
        match self.function.def(address.base) {
            Def::Slot(_) | Def::Incoming | Def::Outgoing if is_near => place.anchor = Anchor::Frame(address.base),
            Def::Bits(0) => {}
            Def::Symbol(index)
                if address.index == Val::NONE
                    && is_near
                    && let (sym, RelocKind::Relative(4)) = self.function.symbols[index as usize] =>
            {
                place.anchor = Anchor::Symbol(sym);
            }
            _ => place.base = Some(self.reg(address.base, Ty::I64)),
        }
        place.index = (address.index != Val::NONE).then(|| self.reg(address.index, Ty::I64));
        place
    }

    /// Room for a value that is on its way between two instructions.
    fn scratch(&mut self, index: u32) -> Source {
        self.code.scratch_bytes = self.code.scratch_bytes.max(16 * (index + 1));
        Source::Memory(Place::at(Anchor::Scratch, 16 * index as i32))
    }

    /// Whether this is the last use of `val`, as far as that is easy to see.
    fn dies(&self, val: Val) -> bool {
        let home = match self.function.def(val) {
            Def::Result(_, position) => {
                return self.uses[val.index()] == 1 && self.graph.positions(self.block).contains(&(position as usize));
            }
            Def::Param(_, label) => label,
            _ => return true,
        };
        let loops = self.flow.loops(self.graph);
        self.uses[val.index()] == 1 && loops.depth(block_of(home)) >= loops.depth(block_of(self.block))
    }

    /// The operands of a commutative operation, the one to overwrite first. A load of at least a `ty` goes second, to
    /// be folded; callers that fold none pass a type that is larger than their operands.
    fn commuted(&self, ty: Ty, a: Val, b: Val) -> (Val, Val) {
        let keenness = |val: Val| match self.function.def(val) {
            _ if self.is_in_memory(val, ty) => 0,
            Def::Param(..) if self.dies(val) => 4,
            Def::Result(..) if self.dies(val) => 3,
            Def::Result(..) | Def::Param(..) => 2,
            _ => 1,
        };
        if keenness(b) > keenness(a) { (b, a) } else { (a, b) }
    }

    // Instructions

    #[inline]
    fn push(&mut self, kind: Kind, operands: &[(Role, Operand)]) -> &mut MachineInst {
        let span = Span { start: self.code.operands.len() as u32, len: 0 };
        let origin = self.notes.get(self.position - self.start).and_then(|note| note.origin);
        self.code.insts.push(MachineInst { kind, operands: span, clobbers: RegSet::EMPTY, ends_block: false, origin });
        operands.iter().for_each(|&(role, operand)| self.add_operand(role, operand));
        self.code.insts.last_mut().expect("one has just been pushed")
    }

    #[inline]
    fn add_operand(&mut self, role: Role, operand: Operand) {
        self.code.operands.push(operand);
        self.code.roles.push(role);
        self.code.insts.last_mut().into_iter().for_each(|inst| inst.operands.len += 1);
    }

    #[inline]
    fn emit(&mut self, inst: x86::Inst, source: Source, operands: &[(Role, Operand)]) {
        let kind = if let Source::Memory(place) = source {
            Kind::Plain(inst.rm(place.mem), place.anchor)
        } else {
            Kind::Plain(inst, Anchor::None)
        };
        self.push(kind, operands);
        match source {
            Source::None => {}
            Source::Reg(reg) => self.add_operand(Role::Rm, Operand::reg_use(reg)),
            Source::Any(reg) => self.add_operand(Role::Rm, Operand::any_use(reg)),
            Source::Memory(Place { base, index, .. }) => {
                base.into_iter().for_each(|base| self.add_operand(Role::Base, Operand::reg_use(base)));
                index.into_iter().for_each(|index| self.add_operand(Role::Index, Operand::reg_use(index)));
            }
        }
    }

    /// `dst = inst(source)`.
    fn define(&mut self, inst: x86::Inst, dst: VReg, source: Source) {
        self.emit(inst, source, &[(Role::Reg, Operand::reg_def(dst))]);
    }

    /// `dst = inst(a, source)`, in the register of `a`.
    fn update(&mut self, inst: x86::Inst, dst: VReg, a: VReg, source: Source) {
        self.emit(inst, source, &[(Role::Implicit, Operand::reg_use(a)), (Role::Reg, Operand::reg_reuse_def(dst, 0))]);
    }

    /// `dst = inst(a)`, in the register of `a`, for a form whose only register is `rm`.
    fn update_rm(&mut self, inst: x86::Inst, dst: VReg, a: VReg) {
        self.emit(
            inst,
            Source::None,
            &[(Role::Implicit, Operand::reg_use(a)), (Role::Rm, Operand::reg_reuse_def(dst, 0))],
        );
    }

    fn copy(&mut self, dst: VReg, a: VReg) {
        self.push(Kind::Copy, &[(Role::Reg, Operand::reg_def(dst)), (Role::Rm, Operand::any_use(a))]);
    }
}

fn fixed_use(vreg: VReg, reg: Reg) -> (Role, Operand) {
    (Role::Implicit, Operand::reg_fixed_use(vreg, to_preg(reg)))
}

fn fixed_def(vreg: VReg, reg: Reg) -> (Role, Operand) {
    (Role::Implicit, Operand::reg_fixed_def(vreg, to_preg(reg)))
}
