//! What only a JIT asks of a [`Compiler`]: code for low-level IR of its own making, and where code came from.

use ir_core::{BodySource, Const, Diagnostic, GlobalId, Inst};

use crate::lir::Function;
use crate::{Compiled, Compiler, Reloc, data};

/// Which instruction each part of a function's code came from.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    /// The offsets at which the instruction changes, in order.
    starts: Vec<(u32, Inst)>,
}

impl Origins {
    /// The instruction that the byte at `offset` belongs to; none within the prologue.
    pub fn at(&self, offset: u32) -> Option<Inst> {
        Some(self.starts[..self.starts.partition_point(|&(start, _)| start <= offset)].last()?.1)
    }
}

impl<'a> Compiler<'a> {
    /// Whether later functions record their [`Origins`]. Their code is the same either way.
    pub fn set_records_origins(&mut self, records: bool) {
        self.legaliser.marks_instructions = records;
    }

    /// Those of the function that was compiled last.
    pub fn origins(&self) -> Origins {
        let emitted = &self.tier.emitted;
        let starts = emitted.locations.iter().map(|&(label, inst)| (self.stream.offset_of(label), inst)).collect();
        Origins { starts }
    }

    /// Loads the function `id` from `bodies` and legalises it.
    pub fn lower(&mut self, bodies: &dyn BodySource, id: GlobalId) -> Result<&mut Function, Diagnostic> {
        let body = bodies.load(self.context.module, id, &mut self.body)?;
        self.legaliser.run(&self.context, id, body)
    }

    /// Compiles `function` with the fast tier, as if it were the body of `id`.
    pub fn compile_lowered(&mut self, id: GlobalId, function: &Function) -> Result<Compiled, Diagnostic> {
        let written = Self::write_lowered(&self.context, &mut self.tier, &mut self.stream, id, function)?;
        Ok(self.collect(id, written))
    }

    /// The bytes of `constant`, which belongs to `owner`, and the addresses to fill in.
    pub fn constant(&mut self, owner: GlobalId, constant: Const) -> Result<(&[u8], Vec<Reloc>), Diagnostic> {
        self.stream.reset(owner, 0);
        data::write_constant(&mut self.stream, constant)?;
        Ok((&self.stream.bytes, self.stream.relocs.clone()))
    }
}
