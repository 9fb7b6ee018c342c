//! What only a JIT asks of a [`Compiler`]: code that finds out what is hot, optimised code to replace it, code for
//! low-level IR of the JIT's own making, and where code came from.

use ir_core::{BodySource, Const, Diagnostic, GlobalId, Inst};

use crate::graph::{Purpose, block_of, label_of};
use crate::lir::{Callee, Function};
use crate::optimise::resume;
use crate::{Compiled, Compiler, Reloc, data};

/// The symbol for a function's own array of loop counters. Each starts with an `i32` that every round decrements.
pub const LOOP_COUNTERS: &str = "ll.loop_counters";
/// The size of one.
pub const LOOP_COUNTER_BYTES: usize = 12;
/// The function that is called with a counter's address while that is negative. It returns null, or code from
/// [`Compiler::compile_optimised`] for that loop.
pub const HOT_LOOP: &str = "ll.hot_loop";

/// What becomes of the code that a function first gets.
#[derive(Clone, Debug)]
pub enum FirstCode {
    /// It is the fast tier's, with this many loop counters, and can be replaced.
    Counting(usize),
    /// It is optimised already, since other code could not take over from it.
    Optimised(Origins),
}

/// Whether a function must have only one body: it has addresses or symbols of its own.
fn is_unique(function: &Function) -> bool {
    let defines = |text: &[u8]| text.iter().any(|byte| matches!(byte, b':' | b'.'));
    let may_define = |call: &crate::lir::Call| matches!(&call.callee, Callee::Assembly { text, .. } if defines(text));
    !function.addressed_blocks.is_empty() || function.frame.naked || function.calls.iter().any(may_define)
}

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

    /// A compiler with the same options, for another thread.
    pub fn another(&self) -> Self {
        Self::new(&self.context)
    }

    /// Compiles the function `id` so that it shows whether it is worth optimising.
    pub fn compile_first(
        &mut self,
        bodies: &dyn BodySource,
        id: GlobalId,
    ) -> Result<(Compiled, FirstCode), Diagnostic> {
        let body = bodies.load(self.context.module, id, &mut self.body)?;
        let function = self.legaliser.run(&self.context, id, body)?;
        if is_unique(function) || self.context.module[id].as_function().is_some_and(|own| own.prologue.is_some()) {
            return self
                .compile_optimised(bodies, id, None)
                .map(|(code, origins)| (code, FirstCode::Optimised(origins)));
        }
        self.tier.counts_loops = resume::is_possible(function);
        let written = Self::write_lowered(&self.context, &mut self.tier, &mut self.stream, id, function);
        self.tier.counts_loops = false;
        Ok((self.collect(id, written?), FirstCode::Counting(self.tier.emitted.loops.len())))
    }

    /// The counter of the outermost loop around the one with the counter `number`.
    pub fn outermost_loop(
        &mut self,
        bodies: &dyn BodySource,
        id: GlobalId,
        number: usize,
    ) -> Result<usize, Diagnostic> {
        let body = bodies.load(self.context.module, id, &mut self.body)?;
        let function = self.legaliser.run(&self.context, id, body)?;
        let (heads, graph) = (self.tier.survey(function).0, &mut self.optimiser.get_or_insert_default().0);
        let flow = graph.build(function, Purpose::Interpreting).flow;
        let loops = flow.loops(graph);
        let outermost = loops.all().iter().rfind(|found| loops.contains(found, block_of(heads[number])));
        Ok(outermost.and_then(|found| heads.iter().position(|&head| head == label_of(found.header))).unwrap_or(number))
    }

    /// Compiles the function `id` with the optimising tier: all of it, or from the loop with this counter on.
    pub fn compile_optimised(
        &mut self,
        bodies: &dyn BodySource,
        id: GlobalId,
        from_loop: Option<usize>,
    ) -> Result<(Compiled, Origins), Diagnostic> {
        let body = bodies.load(self.context.module, id, &mut self.body)?;
        // Going on from a loop takes the same low-level IR that the fast tier had.
        let marked = std::mem::replace(&mut self.legaliser.marks_instructions, true);
        self.legaliser.optimises = from_loop.is_none();
        let written = self.legaliser.run(&self.context, id, body).and_then(|function| {
            if let Some(number) = from_loop {
                let (heads, kept) = self.tier.survey(function);
                resume::Plan::new(function, heads[number], kept).apply(function);
            }
            let tiers = (&mut self.tier, Some(&mut **self.optimiser.get_or_insert_default()));
            Self::write_optimised(&self.context, tiers, &mut self.stream, id, body, function)
        });
        (self.legaliser.marks_instructions, self.legaliser.optimises) = (marked, false);
        Ok((self.collect(id, written?), self.origins()))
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
