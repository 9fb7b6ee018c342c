//! Writes the allocated instructions to the stream, with the moves between them, the frame, and the jumps.

use ir_core::{Diagnostic, HashMap};
use regalloc2::{Allocation, Block, Edit, InstOrEdit, Output};
use x86::{Cond, Inst, Mem, Reg, Rm, Size, Target, Vex, table};

use super::frame::Layout;
use super::machine::{Anchor, Code, Kind, Role, from_preg};
use super::placement::Placement;
use crate::emitted::Emitted;
use crate::landing_table::CallSite;
use crate::lir::{Def, Function, Label, Loc, Span, Transfer, Ty, Val};
use crate::pool::Pool;
use crate::sequences::{self, ADD, load_form, quad, store_form, with_immediate};
use crate::{RelocKind, Stream};

const LOOP_ALIGN: u32 = 16;

pub(super) struct Emitter<'a, 'm> {
    pub function: &'a Function,
    pub code: &'a Code,
    pub output: &'a Output,
    pub placement: &'a Placement,
    pub layout: &'a Layout,
    pub out: &'a mut Stream<'m>,
    pub pool: &'a mut Pool,
    pub emitted: &'a mut Emitted,
    /// The labels that a debugger's tables need, by instruction: one before it, and one after if it ends a block.
    pub points: HashMap<usize, [Option<Label>; 2]>,
    pub state: State,
}

/// What holds at the end of the code so far.
#[derive(Default)]
pub(super) struct State {
    /// The current block, and the label that follows it.
    block: usize,
    next: Option<Label>,
    /// Whether the unwinder believes that there is a frame, and that the registers are saved in it.
    has_frame: bool,
    has_saved: bool,
    origin: Option<ir_core::Inst>,
    is_repeating: bool,
}

impl Emitter<'_, '_> {
    pub fn run(&mut self) -> Result<(), Diagnostic> {
        let order = &self.placement.order;
        self.out.prefers_vex = self.code.has_wide_vectors;
        if self.placement.blocks[0].is_framed {
            self.change_frame(true);
        }
        for (place, &block) in order.iter().enumerate() {
            let placed = self.placement.blocks[block];
            let first_label =
                |&next: &usize| self.placement.blocks[next].transition.unwrap_or(self.code.blocks[next].label);
            (self.state.block, self.state.next) = (block, order.get(place + 1).map(first_label));
            if let Some(label) = placed.transition {
                self.tell_unwinder(!placed.is_framed);
                self.out.bind(label);
                self.change_frame(placed.is_framed);
            }
            self.tell_unwinder(placed.is_framed);
            if placed.is_loop_top {
                self.out.align_code(LOOP_ALIGN);
            }
            self.out.bind(self.code.blocks[block].label);
            self.block(block)?;
        }
        self.out.prefers_vex = false;
        self.out.relax();
        let place =
            |label: Label| self.placement.label_for(self.code, None, self.code.blocks_by_label[label.0 as usize]);
        self.pool.write(self.out, self.function, place);
        Ok(())
    }

    fn change_frame(&mut self, is_framed: bool) {
        if is_framed {
            self.layout.prologue(self.out, self.function)
        } else {
            self.layout.epilogue(self.out, self.function, Span::default(), |_| {})
        }
        (self.state.has_frame, self.state.has_saved) = (is_framed, true);
    }

    fn tell_unwinder(&mut self, is_framed: bool) {
        if std::mem::replace(&mut self.state.has_frame, is_framed) != is_framed && !self.layout.is_empty() {
            self.layout.note_stack_pointer(self.out, is_framed);
        }
        if std::mem::replace(&mut self.state.has_saved, is_framed) != is_framed {
            self.layout.note_registers(self.out, is_framed);
        }
    }

    fn leave(&mut self, transfers: Span, between: impl FnOnce(&mut Stream)) {
        if std::mem::take(&mut self.state.has_frame) {
            self.layout.epilogue(self.out, self.function, transfers, between);
        }
    }

    fn block(&mut self, block: usize) -> Result<(), Diagnostic> {
        for item in self.output.block_insts_and_edits(self.code, Block::new(block)) {
            match item {
                InstOrEdit::Edit(&Edit::Move { from, to }) => self.copy(self.rm(to), self.rm(from)),
                InstOrEdit::Inst(index) => {
                    self.bind_point(index.index(), 0);
                    self.instruction(index)?;
                    self.bind_point(index.index(), 1);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn bind_point(&mut self, index: usize, side: usize) {
        if !self.points.is_empty() && !self.state.is_repeating {
            self.points.get(&index).and_then(|labels| labels[side]).into_iter().for_each(|label| self.out.bind(label));
        }
    }

    #[inline]
    fn rm(&self, allocation: Allocation) -> Rm {
        match allocation.as_stack() {
            Some(slot) => self.layout.spill(slot).into(),
            None => reg_of(allocation).into(),
        }
    }

    fn copy(&mut self, to: Rm, from: Rm) {
        let vectors = if self.code.has_wide_vectors { Ty::V256 } else { Ty::V128 };
        let ty = |reg: Reg| if reg.is_gpr() { Ty::I64 } else { vectors };
        match (to, from) {
            _ if to == from => {}
            (Rm::Reg(to), _) if ty(to) == Ty::V256 => self.out.inst(load_form(Ty::V256).reg(to).rm(from)),
            (Rm::Reg(to), _) if to.is_xmm() => self.out.inst(Inst::new(table::MOVAPS, Size::D).reg(to).rm(from)),
            (Rm::Reg(to), _) => self.out.inst(load_form(Ty::I64).reg(to).rm(from)),
            (_, Rm::Reg(from)) => self.out.inst(store_form(ty(from)).reg(from).rm(to)),
            _ => unreachable!("the allocator moves through a register"),
        }
    }

    fn instruction(&mut self, index: regalloc2::Inst) -> Result<(), Diagnostic> {
        let (inst, allocations) = (&self.code.insts[index.index()], self.output.inst_allocs(index));
        if let Some(origin) = inst
            .origin
            .filter(|_| inst.origin != self.state.origin && !matches!(inst.kind, Kind::Jump | Kind::Entry(_)))
        {
            self.state.origin = inst.origin;
            self.emitted.note_location(self.out, origin);
        }
        let reg = |index: usize| reg_of(allocations[index]);
        match inst.kind {
            Kind::Plain(template, anchor) => {
                self.plain(template, anchor, &self.code.roles[inst.operands.range()], allocations)
            }
            Kind::Add(size, number) => {
                self.add(size, reg(0), reg(1), allocations.get(2).map(|&other| self.rm(other)), number)
            }
            Kind::Copy => self.copy(reg(0).into(), self.rm(allocations[1])),
            Kind::Constant(val, ty) => self.constant(reg(0), val, ty),
            Kind::MoveIf(cond) => {
                let done = self.out.new_label();
                self.out.shortest_jump(Some(cond.inverse()), done);
                self.copy(reg(1).into(), self.rm(allocations[2]));
                self.out.bind(done);
            }
            Kind::GrowStack => sequences::grow_stack(self.out, &self.function.frame, reg(1)),
            Kind::Entry(transfers) => self.save_upper_halves(transfers),
            Kind::Call(call) => self.call(call, inst.ends_block)?,
            Kind::TailCall(call) => {
                let (function, call) = (self.function, &self.function.calls[call as usize]);
                self.finish_sending(call.args);
                self.leave(call.args, |out| sequences::replace_arguments(out, &function.frame, call, None));
                sequences::jump_to_callee(self.out, &call.callee);
            }
            Kind::Return(results) => {
                self.finish_sending(results);
                self.leave(results, |_| {});
                self.out.inst(sequences::return_form(&self.function.frame));
            }
            Kind::Jump => self.go_on(0)?,
            Kind::Branch(cond) => self.branch(cond)?,
            Kind::JumpIndirect => self.out.inst(quad(table::JMP_INDIRECT).rm(reg(0))),
            Kind::Trap => self.out.inst(Inst::new(table::UD2, Size::D)),
        }
        Ok(())
    }

    #[inline]
    fn plain(&mut self, mut inst: Inst, anchor: Anchor, roles: &[Role], allocations: &[Allocation]) {
        for (&role, &allocation) in roles.iter().zip(allocations) {
            match (role, &mut inst.rm) {
                (Role::Reg, _) => inst.reg = reg_of(allocation),
                (Role::Vvvv, _) => inst.vvvv = reg_of(allocation),
                (Role::Rm, rm) => *rm = self.rm(allocation),
                (Role::Base, Rm::Mem(mem)) => mem.base = reg_of(allocation),
                (Role::Index, Rm::Mem(mem)) => mem.index = reg_of(allocation),
                _ => {}
            }
        }
        let Rm::Mem(mem) = inst.rm else { return self.out.inst(inst) };
        let within = |frame: Mem| inst.rm(Mem { base: frame.base, ..mem.offset(frame.disp) });
        match anchor {
            Anchor::None => self.out.inst(inst),
            Anchor::Frame(val) => self.out.inst(within(self.layout.address_of(val))),
            Anchor::Scratch => self.out.inst(within(self.layout.scratch())),
            Anchor::Label(label) => self.out.inst_at_label(inst, label),
            Anchor::Symbol(sym) => {
                let inst = Inst { target: Target::Displacement, ..within(Mem::at(Reg::RIP, 0)) };
                self.out.inst_with_symbol(inst, sym, RelocKind::Relative(4));
            }
        }
    }

    fn add(&mut self, size: Size, dst: Reg, a: Reg, b: Option<Rm>, number: i32) {
        let (add, lea) = (Inst::new(table::ADD, size).reg(dst), Inst::new(table::LEA, size).reg(dst));
        let inst = match b {
            None if dst == a => with_immediate(ADD, size, number).rm(dst),
            None => lea.rm(Mem::at(a, number)),
            Some(Rm::Reg(b)) if dst == b => add.rm(a),
            Some(Rm::Reg(b)) if dst != a => lea.rm(Mem::indexed(a, b, 0, 0)),
            Some(b) => {
                self.copy(dst.into(), a.into());
                add.rm(b)
            }
        };
        self.out.inst(inst);
    }

    /// It may change the flags.
    fn constant(&mut self, reg: Reg, val: Val, ty: Ty) {
        match self.function.def(val) {
            Def::Bits(0) if reg.is_gpr() => self.out.inst(Inst::new(table::XOR, Size::D).reg(reg).rm(reg)),
            Def::Slot(_) | Def::Incoming | Def::Outgoing => {
                self.out.inst(quad(table::LEA).reg(reg).rm(self.layout.address_of(val)))
            }
            _ if reg.is_xmm() && self.function.wide_constant(val) == Some(u128::MAX) => {
                self.out.inst(Inst::new(table::PCMPEQD, Size::D).reg(reg).rm(reg))
            }
            _ => self.pool.load_constant(self.out, self.function, reg, val, ty),
        }
    }

    /// Each register whose upper half is among `transfers`, with the place of that half in the scratch area.
    fn upper_halves(&self, transfers: Span) -> Vec<(Reg, Mem)> {
        let half = |transfer: &Transfer| {
            if let Loc::Upper(reg) = transfer.loc {
                Some((reg, self.layout.scratch().offset(16 + 16 * i32::from(reg.number()))))
            } else {
                None
            }
        };
        self.function.transfers[transfers.range()].iter().filter_map(half).collect()
    }

    /// Loads the arguments that were not the allocator's to place.
    fn finish_sending(&mut self, transfers: Span) {
        // Other code may not be VEX-encoded, and would be slowed by what is left in the upper halves.
        if self.code.has_wide_vectors {
            self.out.inst(Inst::new(table::VZEROUPPER, Size::D));
        }
        for &Transfer { val, ty, loc } in &self.function.transfers[transfers.range()] {
            if let (Loc::Reg(reg), None) = (loc, self.function.type_of(val)) {
                self.constant(reg, val, ty);
            }
        }
        for (reg, memory) in self.upper_halves(transfers) {
            self.out.inst(Inst::new(table::VINSERTF128, Size::D).vex(Vex::Y, reg).reg(reg).rm(memory).imm(1));
        }
    }

    fn save_upper_halves(&mut self, transfers: Span) {
        let halves = self.upper_halves(transfers);
        for &(reg, memory) in &halves {
            self.out.inst(Inst::new(table::VEXTRACTF128, Size::D).vex(Vex::Y, Reg::RAX).reg(reg).rm(memory).imm(1));
        }
        if !halves.is_empty() {
            self.out.inst(Inst::new(table::VZEROUPPER, Size::D));
        }
    }

    fn call(&mut self, index: u32, ends_block: bool) -> Result<(), Diagnostic> {
        let call = &self.function.calls[index as usize];
        self.finish_sending(call.args);
        let start = call.landing.map(|_| self.out.here());
        sequences::call(self.out, self.function, &call.callee)?;
        let site = start.zip(call.landing).map(|(start, landing)| CallSite {
            start,
            end: self.out.here(),
            landing,
            pad: self.successor(1),
        });
        self.emitted.call_sites.add(site);
        if call.callee_pops && call.stack_bytes != 0 {
            self.out.inst(quad(table::SUB_I).rm(Reg::RSP).imm(call.stack_bytes.into()));
        }
        self.save_upper_halves(call.results);
        if ends_block { self.go_on(0) } else { Ok(()) }
    }

    fn successor(&self, index: usize) -> Label {
        self.placement.label_for(self.code, Some(self.state.block), self.code.successors(self.state.block)[index])
    }

    fn go_on(&mut self, successor: usize) -> Result<(), Diagnostic> {
        let (block, label) = (self.state.block, self.successor(successor));
        let target = self.placement.blocks[self.code.successors(block)[successor].index()].destination;
        if self.state.next == Some(label) {
            return Ok(());
        } else if self.placement.repeats(self.code, block, target) {
            self.state.is_repeating = true;
            return self.block(target).map(|()| self.state.is_repeating = false);
        }
        self.out.shortest_jump(None, label);
        Ok(())
    }

    fn branch(&mut self, cond: Cond) -> Result<(), Diagnostic> {
        let is_cold = |index: usize| self.code.blocks[self.code.successors(self.state.block)[index].index()].is_cold;
        let is_behind = |index: usize| {
            self.placement.blocks[self.code.successors(self.state.block)[index].index()].destination <= self.state.block
        };
        // Where neither follows, the likelier way takes only one jump.
        let rank = |index: usize| (self.state.next != Some(self.successor(index)), !is_cold(index), is_behind(index));
        let taken = usize::from(rank(1) > rank(0));
        self.out.shortest_jump(Some(if taken == 0 { cond } else { cond.inverse() }), self.successor(taken));
        self.go_on(1 - taken)
    }
}

#[inline]
fn reg_of(allocation: Allocation) -> Reg {
    from_preg(allocation.as_reg().expect("the operand was asked for in a register"))
}
