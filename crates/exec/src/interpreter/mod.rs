//! The interpreter. At its first call a function is legalised, tidied as a graph, and translated into a typed
//! register bytecode ([`operations`]) with a native [`shell`] around it.

mod operations;
mod pairs;
mod shell;
mod slots;
mod steps;
mod translate;

pub use translate::Translator;

use crate::Error;
use crate::functions::Placed;
use crate::linker::Linker;
use codegen::Compiled;
use codegen::lir::{Def, Label};
use ir_core::Inst;
use operations::Op;
use steps::Action;

/// No handler is longer than this.
#[cfg(tail_calls)]
const MAX_HANDLER_BYTES: usize = 512;

impl Linker<'_> {
    /// Translates a callable for bytecode at `start`, or at a new address. Gives that with the bytecode and shell.
    fn translate_at(&mut self, index: usize, start: Option<usize>) -> Result<(usize, Vec<Op>, Compiled), Error> {
        let owner = self.callables[index].owner;
        let (unit, translator) = (&mut self.units[owner.unit], &mut *self.translator);
        let (source, compiler) = (unit.source, &mut unit.compiler);
        let refusal = |problem: ir_core::Diagnostic| source.error(&problem.in_global(owner.id));
        translator.translate(compiler.lower(source.bodies, owner.id).map_err(refusal)?);
        let ops = steps::encode(&translator.steps, &translator.positions);
        let start =
            start.map_or_else(|| self.memory.data(size_of_val(&ops[..]), align_of::<Op>().max(size_of::<Op>())), Ok)?;
        let shell = &mut translator.shell;
        for resumption in &shell.resumptions {
            let position = translator.positions[resumption.target.0 as usize] as usize;
            shell.function.values[resumption.operation.index()] =
                Def::Bits((start + position * size_of::<Op>()) as i64);
            shell.function.values[resumption.runner.index()] =
                Def::Bits(operations::runner(ops[position].handler) as i64);
        }
        Ok((start, ops, compiler.compile_lowered(owner.id, &shell.function).map_err(refusal)?))
    }

    /// Makes the bytecode and the shell of a callable.
    pub fn translate(&mut self, index: usize) -> Result<Placed, Error> {
        let owner = self.callables[index].owner;
        let (start, mut ops, shell) = self.translate_at(index, None)?;
        let placed = self.place(&shell)?;
        let Translator { graph, steps, positions, .. } = &*self.translator;
        let address = |label: Label| start + positions[label.0 as usize] as usize * size_of::<Op>();
        let callable = &mut self.callables[index];
        (callable.code, callable.bytecode) = (Some(placed), start..start + size_of_val(&ops[..]));
        callable.blocks.extend(graph.function.addressed_blocks.iter().map(|&(block, label)| (block, address(label))));
        let mut symbols = Vec::new();
        for (position, (step, op)) in steps.iter().zip(&mut ops).enumerate() {
            symbols.extend(step.symbol.map(|sym| (position, sym)));
            match step.action {
                Action::Leave(entry) => op.imm = (placed.start + shell.blocks[entry as usize].1 as usize) as i64,
                Action::Table(targets) => {
                    let table: Vec<_> = graph.function.labels[targets.range()]
                        .iter()
                        .flat_map(|&label| address(label).to_le_bytes())
                        .collect();
                    op.imm = self.memory.data_from(&table, 8)? as i64;
                }
                _ => {}
            }
        }
        // Finding an address may translate another function, so the translator is not needed from here on.
        for (position, sym) in symbols {
            ops[position].imm = ops[position].imm.wrapping_add(self.address(owner, sym)? as i64);
        }
        // SAFETY: the memory was handed out for these operations, and nothing can run them yet.
        unsafe { (start as *mut Op).copy_from_nonoverlapping(ops.as_ptr(), ops.len()) };
        self.finish_placing(owner, placed, shell)?;
        self.pending_slots.push((index, placed.entry));
        Ok(placed)
    }

    /// The address of the operation that was interrupted at `ip` with these registers, if it was one.
    #[cfg(tail_calls)]
    pub fn running_operation(&self, ip: usize, registers: &[usize]) -> Option<usize> {
        let pc = registers[libc::REG_RDI as usize];
        let is_operation = |pc: usize| {
            pc.is_multiple_of(size_of::<Op>()) && self.callables.iter().any(|callable| callable.bytecode.contains(&pc))
        };
        // SAFETY: that is an operation of ours.
        let is_running = |pc: usize| {
            is_operation(pc) && ip.wrapping_sub(unsafe { (*(pc as *const Op)).handler } as usize) < MAX_HANDLER_BYTES
        };
        // It may be the second of a pair.
        (is_running(pc) || is_running(pc.wrapping_sub(size_of::<Op>()))).then_some(pc)
    }

    /// The address of the operation that was interrupted, if it was one.
    #[cfg(not(tail_calls))]
    pub fn running_operation(&self, _: usize, _: &[usize]) -> Option<usize> {
        Some(operations::RUNNING.get()).filter(|&pc| pc != 0)
    }

    /// The instruction that a callable was at: in this operation, or else at this offset in its shell.
    pub fn interpreted_instruction(&mut self, index: usize, offset: u32, operation: Option<usize>) -> Option<Inst> {
        let (owner, bytecode) = (self.callables[index].owner, self.callables[index].bytecode.clone());
        self.translate_at(index, Some(bytecode.start)).ok()?;
        match operation.filter(|pc| bytecode.contains(pc)) {
            Some(pc) => self.translator.steps.get((pc - bytecode.start) / size_of::<Op>())?.origin,
            None => self.units[owner.unit].compiler.origins().at(offset),
        }
    }
}
