//! One function, from IR to code with its unwinding tables.

use std::ops::Range;

use ir_core::{AttrKind, Block, Body, BodySource, Diagnostic, GlobalId};

use crate::fast::FastTier;
use crate::graph::{Graph, Purpose};
use crate::landing_table::write_landing_table;
use crate::lir::{Callee, Function, Label};
use crate::optimise::{self, OptimisingTier};
use crate::output::text;
use crate::{Assembled, Context, Legaliser, Reloc, Stream, Sym, data, dwarf, unwind};

/// The alignment of a function. It is at least 16, which its constants rely on.
pub(crate) fn function_align(function: &ir_core::Global) -> u64 {
    function.align.map_or(1, ir_core::Align::bytes).max(16)
}

/// A function as machine code.
#[derive(Debug)]
pub struct Compiled {
    /// The code and its constants, then the table of landing pads, then the call-frame rules.
    bytes: Vec<u8>,
    code_end: u32,
    table_end: u32,
    /// Where the function is entered: after any prefix data.
    pub entry: u32,
    /// The alignment of the code.
    pub align: u64,
    /// The fields to fill in, by their offset in the code followed by the table.
    pub relocs: Vec<Reloc>,
    /// The personality routine, if the function has a table of landing pads.
    pub personality: Option<Sym>,
    /// The offsets of the blocks that indirect branches can go to.
    pub blocks: Vec<(Block, u32)>,
    /// What inline assembly defined. Its first fragment stands for the function's own code.
    pub assembled: Option<Box<Assembled>>,
    pub(crate) description: Option<Box<dwarf::FunctionDescription>>,
}

impl Compiled {
    /// The code, followed by its constants.
    pub fn code(&self) -> &[u8] {
        &self.bytes[..self.code_end as usize]
    }

    /// The table of landing pads.
    pub fn landing_table(&self) -> &[u8] {
        &self.bytes[self.code_end as usize..self.table_end as usize]
    }

    /// The call-frame instructions for [`unwind::EhFrame::add_function`]; none if the function needs no entry there.
    pub fn unwind_rules(&self) -> Option<&[u8]> {
        Some(&self.bytes[self.table_end as usize..]).filter(|rules| !rules.is_empty())
    }

    /// The part of the code that the function's symbol covers.
    pub fn extent(&self) -> Range<u32> {
        self.entry..self.code_end
    }
}

/// Compiles functions one after another, reusing its memory. Each thread has its own.
pub struct Compiler<'a> {
    pub(crate) context: Context<'a>,
    pub(crate) body: Body,
    pub(crate) legaliser: Legaliser,
    pub(crate) tier: FastTier,
    /// Made when it is first needed.
    pub(crate) optimiser: Option<Box<(Graph, OptimisingTier)>>,
    pub(crate) stream: Stream<'a>,
    describer: Option<dwarf::Writer<'a>>,
}

/// Where the parts of a function lie in the stream.
pub(crate) struct Written {
    entry: Label,
    end: Label,
    code_end: u32,
    pub personality: Option<Sym>,
    pub blocks: Vec<(Block, Label)>,
    pub description: Option<Box<dwarf::FunctionDescription>>,
}

impl<'a> Compiler<'a> {
    /// A compiler that gives machine code.
    pub fn new(context: &Context<'a>) -> Self {
        Self::with_stream(context, Stream::new(context.module, false))
    }

    pub(crate) fn with_stream(context: &Context<'a>, stream: Stream<'a>) -> Self {
        let (context, describer) =
            (context.clone(), context.has_debug_info.then(|| dwarf::Writer::new(context.module)));
        Self {
            context,
            body: Body::default(),
            legaliser: Legaliser::default(),
            tier: FastTier::default(),
            optimiser: None,
            stream,
            describer,
        }
    }

    /// Loads the function `id` from `bodies` and compiles it.
    pub fn compile(&mut self, bodies: &dyn BodySource, id: GlobalId) -> Result<Compiled, Diagnostic> {
        let written = self.write(bodies, id)?;
        Ok(self.collect(id, written))
    }

    /// Takes what has just been written out of the stream.
    pub(crate) fn collect(&mut self, id: GlobalId, written: Written) -> Compiled {
        let Written { entry, code_end, personality, blocks, description, .. } = written;
        let stream = &mut self.stream;
        let (entry, table_end) = (stream.offset_of(entry), stream.offset());
        stream.cfi.iter_mut().for_each(|(offset, _)| *offset -= entry);
        unwind::encode_rules(&stream.cfi, &mut stream.bytes);
        Compiled {
            bytes: stream.bytes.clone(),
            code_end,
            table_end,
            entry,
            align: function_align(&self.context.module[id]),
            relocs: stream.relocs.clone(),
            personality,
            blocks: blocks.into_iter().map(|(block, label)| (block, stream.offset_of(label))).collect(),
            assembled: stream.take_assembled(),
            description,
        }
    }

    /// Writes the function `id` to the stream, in place of what was there.
    pub(crate) fn write(&mut self, bodies: &dyn BodySource, id: GlobalId) -> Result<Written, Diagnostic> {
        self.write_unplaced(bodies, id).map_err(|error| error.in_global(id))
    }

    fn write_unplaced(&mut self, bodies: &dyn BodySource, id: GlobalId) -> Result<Written, Diagnostic> {
        let body = bodies.load(self.context.module, id, &mut self.body)?;
        let (context, attrs) = (&self.context, &self.context.module.attrs);
        let is_exempt = |own: &ir_core::Function| attrs.has(attrs.function(own.attrs), AttrKind::OptimizeNone);
        self.legaliser.optimises =
            context.options.optimises && !context.module[id].as_function().is_some_and(is_exempt);
        let optimises = self.legaliser.optimises;
        let function = self.legaliser.run(context, id, body)?;
        let has_inline_assembly = function.calls.iter().any(|call| matches!(call.callee, Callee::Assembly { .. }));
        let optimiser = optimises.then(|| &mut **self.optimiser.get_or_insert_default());
        let mut written =
            Self::write_optimised(context, (&mut self.tier, optimiser), &mut self.stream, id, body, function)?;
        written.description = self.describer.as_mut().and_then(|describer| {
            describer.function(&dwarf::Code {
                stream: &self.stream,
                body,
                start: written.entry,
                end: written.end,
                locations: &self.tier.emitted.locations,
                variables: &self.tier.emitted.variables,
                has_inline_assembly,
            })
        });
        Ok(written)
    }

    /// Writes `function`, which is made from `body`, with the optimising tier if that is given and can.
    pub(crate) fn write_optimised(
        context: &Context,
        (tier, optimiser): (&mut FastTier, Option<&mut (Graph, OptimisingTier)>),
        stream: &mut Stream,
        id: GlobalId,
        body: &Body,
        function: &mut Function,
    ) -> Result<Written, Diagnostic> {
        let Some((graph, optimiser)) = optimiser.filter(|_| optimise::suits(function)) else {
            return Self::write_lowered(context, tier, stream, id, function);
        };
        let survey = graph.build(function, Purpose::Compiling(id));
        Self::write_with(context, tier, stream, id, &graph.function, |tier, stream, preamble| {
            preamble(stream)?;
            optimiser.emit(graph, &survey, body, stream, &mut tier.emitted)
        })
    }

    /// Writes `function`, which stands for `id`, with the fast tier.
    pub(crate) fn write_lowered(
        context: &Context,
        tier: &mut FastTier,
        stream: &mut Stream,
        id: GlobalId,
        function: &Function,
    ) -> Result<Written, Diagnostic> {
        Self::write_with(context, tier, stream, id, function, |tier, stream, preamble| {
            tier.emit(function, context.has_debug_info, stream, preamble)
        })
    }

    /// Surrounds what `emit` writes with the function's prefix and tables. It is given what to write before the prologue.
    fn write_with(
        context: &Context,
        tier: &mut FastTier,
        stream: &mut Stream,
        id: GlobalId,
        function: &Function,
        emit: impl FnOnce(
            &mut FastTier,
            &mut Stream,
            &dyn Fn(&mut Stream) -> Result<(), Diagnostic>,
        ) -> Result<(), Diagnostic>,
    ) -> Result<Written, Diagnostic> {
        let module = context.module;
        let own = module[id].as_function().expect("only functions have bodies");
        let personality =
            match own.personality.filter(|_| !function.landings.is_empty() || has_own_personality(module, own)) {
                Some(routine) => data::evaluate(module, routine)?.plus,
                None => None,
            };

        stream.reset(id, function.params.len());
        let (entry, table) = (stream.new_label(), stream.new_label());
        emit(tier, stream, &|stream| {
            own.prefix.map(|prefix| data::write_constant(stream, prefix)).transpose()?;
            text::begin_function(stream, personality.map(|routine| (routine, table)));
            stream.bind(entry);
            own.prologue.map(|prologue| data::write_constant(stream, prologue)).transpose()?;
            stream.mark_instructions(true);
            Ok(())
        })?;
        let (end, code_end) = (stream.here(), stream.offset());
        text::end_function(stream, personality.is_some());
        if personality.is_some() {
            stream.bind(table);
            write_landing_table(stream, function, &tier.emitted.call_sites, (entry, end))?;
        }
        stream.finish();
        let mut blocks = function.addressed_blocks.clone();
        blocks.sort_unstable_by_key(|&(block, _)| block);
        blocks.dedup();
        Ok(Written { entry, end, code_end, personality, blocks, description: None })
    }
}

/// Whether the function's personality routine may act even where there is no landing pad. The well-known ones do not.
fn has_own_personality(module: &ir_core::Module, function: &ir_core::Function) -> bool {
    let name =
        function.personality.and_then(|routine| module.base_object(routine)).map_or(&[][..], |id| module.name(id));
    let may_unwind = !module.attrs.has(module.attrs.function(function.attrs), AttrKind::NoUnwind);
    may_unwind
        && !matches!(name, b"" | b"__gxx_personality_v0" | b"__gcc_personality_v0")
        && !name.ends_with(b"rust_eh_personality")
}
