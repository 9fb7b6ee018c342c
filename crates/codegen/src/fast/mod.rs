//! The fast tier: one backward pass over the low-level IR, then one forward pass that selects instructions,
//! allocates registers and encodes, all at once.

mod analysis;
mod call;
mod counters;
mod float;
mod frame;
mod integer;
mod registers;

use ir_core::Diagnostic;
use x86::{Cond, Mem, Prefix, Reg, RegSet, Size, table};

use crate::Stream;
use crate::dwarf::{Storage, VariableHome};
use crate::emitted::Emitted;
use crate::lir::{Address, Function, Inst, Label, Span, Test, Ty, Val};
use crate::pool::Pool;
use crate::sequences::{SCRATCH, load_form, store_form};
use analysis::Analysis;
pub(crate) use counters::Kept;
use registers::{Home, Place, Registers, ValueState};

/// The fast tier's memory, reused from one function to the next.
#[derive(Default)]
pub(crate) struct FastTier {
    analysis: Analysis,
    /// Whether loops count their rounds, for a JIT.
    pub counts_loops: bool,
    pool: Pool,
    /// What the last function left for its tables.
    pub emitted: Emitted,
}

struct Emitter<'a, 'm> {
    function: &'a Function,
    out: &'a mut Stream<'m>,
    values: &'a mut [ValueState],
    references: &'a [u32],
    /// Not zero for each label at which to count.
    counted: &'a [u32],
    pool: &'a mut Pool,
    emitted: &'a mut Emitted,
    registers: Registers,
    /// The index of the current instruction.
    position: u32,
    /// Whether the previous block runs on into the next one, with its registers intact.
    falls_through: bool,
    has_debug_info: bool,
    /// The registers that the prologue saves.
    saved: RegSet,
    /// The bounds of the local area, as distances below `rbp`.
    locals_top: u32,
    locals_bottom: u32,
}

impl FastTier {
    /// Writes the code of `function` to `out`, which holds nothing yet and has a label for each of the function's.
    /// `preamble` writes what comes before the prologue.
    pub fn emit<'m>(
        &mut self,
        function: &Function,
        has_debug_info: bool,
        out: &mut Stream<'m>,
        preamble: impl FnOnce(&mut Stream<'m>) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        self.analysis.run(function, has_debug_info);
        self.emitted.clear();
        let saved = frame::saved_registers(&function.frame, self.analysis.homes);
        let locals_top = frame::save_area_bytes(saved);
        let mut emitter = Emitter {
            function,
            out,
            values: &mut self.analysis.values,
            references: &self.analysis.references,
            counted: if self.counts_loops { &self.analysis.last_jump } else { &[] },
            pool: &mut self.pool,
            emitted: &mut self.emitted,
            registers: Registers::new(self.analysis.home_bytes),
            position: 0,
            falls_through: false,
            has_debug_info,
            saved,
            locals_top,
            locals_bottom: locals_top + function.frame.local_bytes.next_multiple_of(16),
        };
        emitter.pool.clear();
        for (position, inst) in function.insts.iter().enumerate() {
            if inst.pure_result().is_none_or(|dst| emitter.values[dst.index()].last_use != 0) {
                emitter.position = position as u32;
                emitter.instruction(inst)?;
                emitter.release_operands();
            }
        }
        emitter.write_hot_paths();
        let body_end = emitter.out.offset();
        preamble(emitter.out)?;
        emitter.prologue()?;
        emitter.out.move_to_front(body_end);
        emitter.pool.write(emitter.out, function, |label| label);
        emitter.note_variables();
        Ok(())
    }
}

impl Emitter<'_, '_> {
    #[inline(always)]
    fn instruction(&mut self, inst: &Inst) -> Result<(), Diagnostic> {
        match *inst {
            Inst::Block(label) => self.start_block(label),
            Inst::Location(location) => self.emitted.note_location(self.out, location),
            Inst::DebugValue { .. } => {}
            Inst::Receive(transfers) => self.receive(transfers),
            Inst::Copy { ty: Ty::F80, dst, a } => {
                self.push_x87(a, Ty::F80);
                self.pop_x87(dst, Ty::F80);
            }
            Inst::Copy { ty, dst, a } => {
                let reg = self.take(a, ty);
                self.define(dst, reg);
            }
            Inst::Int { op, ty, dst, a, b } => self.integer(op, ty, dst, a, b),
            Inst::Bits { op, ty, dst, a } => self.bits(op, ty, dst, a),
            Inst::Checked { op, ty, dst, a, b } => self.checked(op, ty, dst, a, b),
            Inst::Extend { signed, from, dst, a } => self.extend(signed, from, dst, a),
            Inst::Compare { test, dst } => {
                let cond = self.test(test);
                self.release_operands();
                self.define_flag(dst, cond);
            }
            Inst::Select { test, ty, dst, a, b } => self.select(test, ty, dst, a, b),
            Inst::Float { op, ty, dst, a, b } => self.float(op, ty, dst, a, b),
            Inst::Convert { from, to, dst, a } => self.convert(from, to, dst, a),
            Inst::Reinterpret { to, dst, a } => self.reinterpret(to, dst, a),
            Inst::Machine { form, size, imm, dst, a, b, c } => {
                self.machine(x86::Inst::new(form, size).imm(imm.into()), dst, [c, a, b]);
            }
            Inst::Lea { dst, address } => self.load(None, dst, address),
            Inst::Load { ty: Ty::F80, dst, address, .. } => {
                let place = self.use_address(address);
                self.access(load_form(Ty::F80), place);
                self.pop_x87(dst, Ty::F80);
            }
            Inst::Load { ty, dst, address, .. } => self.load(Some(ty), dst, address),
            Inst::Store { ty, a, address, .. } => self.store(ty, a, address),
            Inst::MaskedLoad { .. } | Inst::MaskedStore { .. } => unreachable!("only optimised code has these"),
            Inst::Exchange { add, ty, dst, a, address } => {
                let place = self.use_address(address);
                let reg = self.allocate(ty);
                self.use_in(reg, a, ty);
                let (form, prefix) = if add { (table::XADD, Prefix::Lock) } else { (table::XCHG, Prefix::None) };
                self.access(x86::Inst::new(form, ty.size()).prefix(prefix).reg(reg), place);
                self.define(dst, reg);
            }
            Inst::CompareExchange { ty, dst, pointer, a, b } => {
                self.reserve(RegSet::of(&[Reg::RAX]));
                self.use_in(Reg::RAX, a, ty);
                let (new, place) = (self.use_reg(b, ty), self.use_address(Address::at(pointer, 0)));
                self.access(x86::Inst::new(table::CMPXCHG, ty.size()).prefix(Prefix::Lock).reg(new), place);
                self.define(dst, Reg::RAX);
            }
            Inst::GrowStack { dst, a } => self.grow_stack(dst, a),
            Inst::ReadRegister { dst, reg } => {
                let result = self.allocate(Ty::I64);
                self.copy(result, reg);
                self.define(dst, result);
            }
            Inst::SetStackPointer { a } => self.use_in(Reg::RSP, a, Ty::I64),
            Inst::Call(index) => self.call(&self.function.calls[index as usize])?,
            Inst::TailCall(index) => self.tail_call(&self.function.calls[index as usize]),
            Inst::Jump { target, args } => {
                self.pass_block_arguments(target, args);
                self.go_to(target);
            }
            Inst::Branch { test, then, otherwise } => self.branch(test, then, otherwise),
            Inst::Table { a, targets } => self.jump_through_table(a, targets),
            Inst::JumpIndirect { a, .. } => {
                let address = self.use_rm(a, Ty::I64);
                self.out.inst(x86::Inst::new(table::JMP_INDIRECT, Size::Q).rm(address));
            }
            Inst::Return(results) => self.return_(results),
            Inst::Trap if self.function.frame.omits_traps && self.position as usize + 1 < self.function.insts.len() => {
            }
            Inst::Trap => self.out.inst(x86::Inst::new(table::UD2, Size::D)),
        }
        Ok(())
    }

    fn start_block(&mut self, label: Label) {
        let references = self.references[label.0 as usize];
        let is_continuation = std::mem::take(&mut self.falls_through) && references == 1;
        if !is_continuation {
            self.out.bind(label);
        }
        if !is_continuation || self.function.params[label.0 as usize].len != 0 {
            self.registers.occupied = RegSet::EMPTY;
        }
        self.registers.spill_depth = self.registers.home_bytes;
        if self.counted.get(label.0 as usize).is_some_and(|&jump| jump != 0) {
            self.count_round();
        }
    }

    #[inline]
    fn is_next(&self, label: Label) -> bool {
        self.function.block_positions[label.0 as usize] == self.position + 1
    }

    fn go_to(&mut self, target: Label) {
        self.falls_through = self.is_next(target);
        if !self.falls_through {
            self.out.jump(None, target);
        } else if self.has_debug_info && self.emitted.awaits_code(self.out) {
            // A debugger can stop only at a line that has code.
            self.out.inst(x86::Inst::new(table::NOP, Size::D));
        }
    }

    fn branch(&mut self, test: Test, then: Label, otherwise: Label) {
        let cond = self.test(test);
        let (cond, taken, rest) =
            if self.is_next(then) { (cond.inverse(), otherwise, then) } else { (cond, then, otherwise) };
        self.out.jump(Some(cond), taken);
        self.go_to(rest);
    }

    fn pass_block_arguments(&mut self, target: Label, args: Span) {
        let params = self.function.params[target.0 as usize];
        for (param, &arg) in params.range().zip(&self.function.jump_args[args.range()]) {
            if let ValueState { ty: Some(ty), home: home @ Home(1..), .. } = self.values[param]
                && arg.index() != param
            {
                let source = self.prepare_store(ty, arg);
                self.out.inst(source.rm(self.home_memory(home)));
                self.registers.locked = RegSet::EMPTY;
                // The same value may be passed again, and it must not be evicted as if it were dead.
                self.registers.dying = RegSet::EMPTY;
            }
        }
    }

    fn jump_through_table(&mut self, index: Val, targets: Span) {
        let label = self.pool.table(self.out, targets);
        let (index, entry) = (self.use_reg(index, Ty::I64), self.allocate(Ty::I64));
        self.out.inst_at_label(x86::Inst::new(table::LEA, Size::Q).reg(SCRATCH), label);
        self.out.inst(x86::Inst::new(table::MOVSL, Size::Q).reg(entry).rm(Mem::indexed(SCRATCH, index, 2, 0)));
        self.out.inst(x86::Inst::new(table::ADD, Size::Q).reg(entry).rm(SCRATCH));
        self.out.inst(x86::Inst::new(table::JMP_INDIRECT, Size::Q).rm(entry));
    }

    /// Loads a value of the type `loaded`, or else computes the address.
    #[inline(always)]
    fn load(&mut self, loaded: Option<Ty>, dst: Val, address: Address) {
        let ty = loaded.unwrap_or(Ty::I64);
        let variable = self.state(address.base).variable;
        let reg;
        if variable.is_some() {
            reg = self.allocate(ty);
            self.copy(reg, variable);
        } else {
            let place = self.use_address(address);
            self.release_operands();
            reg = self.allocate(ty);
            match (loaded, place.sym) {
                (Some(ty), None) => self.load_register(ty, reg, place.mem),
                _ => self.access(loaded.map_or(x86::Inst::new(table::LEA, Size::Q), load_form).reg(reg), place),
            }
        }
        self.define(dst, reg);
    }

    /// The instruction that stores `val`, lacking only its memory operand.
    fn prepare_store(&mut self, ty: Ty, val: Val) -> x86::Inst {
        let as_integer = match ty {
            Ty::F80 => {
                self.push_x87(val, ty);
                return store_form(ty);
            }
            Ty::V128 => return store_form(ty).reg(self.use_reg(val, ty)),
            Ty::F32 => Ty::I32,
            Ty::F64 => Ty::I64,
            _ => ty,
        };
        match self.function.immediate(val, as_integer) {
            Some(value) => x86::Inst::new(table::MOV_I, as_integer.size()).imm(value.into()),
            None => store_form(ty).reg(self.use_reg(val, ty)),
        }
    }

    #[inline(always)]
    fn store(&mut self, ty: Ty, val: Val, address: Address) {
        let variable = self.state(address.base).variable;
        if variable.is_some() {
            return self.use_in(variable, val, ty);
        }
        if ty == Ty::F80 || self.function.constant(val).is_some() {
            let inst = self.prepare_store(ty, val);
            let place = self.use_address(address);
            return self.access(inst, place);
        }
        match (self.use_reg(val, ty), self.use_address(address)) {
            (reg, Place { mem, sym: None }) => self.store_register(ty, reg, mem),
            (reg, place) => self.access(store_form(ty).reg(reg), place),
        }
    }

    fn define_flag(&mut self, dst: Val, cond: Cond) {
        let reg = self.allocate(Ty::I8);
        self.out.inst(x86::Inst::new(table::SET, Size::D).cond(cond).rm(reg));
        self.define(dst, reg);
    }

    fn note_variables(&mut self) {
        for &(record, place) in &self.function.variables {
            let Some(memory) = self.frame_memory(self.function.def(place.address.base)) else { continue };
            // The return address and the caller's `rbp` lie between the two.
            let offset = memory.disp.wrapping_add(place.address.disp).wrapping_sub(16);
            let storage = if place.indirect { Storage::InFrame(offset) } else { Storage::FrameAddress(offset) };
            self.emitted.variables.push(VariableHome { record, range: None, storage });
        }
    }
}
