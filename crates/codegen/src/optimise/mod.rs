//! The optimising tier. It shares the legaliser, the ABI and all output with the fast tier.

mod allocate;
mod emit;
mod frame;
mod machine;
mod placement;
pub(crate) mod resume;
mod select;
mod variables;

use ir_core::{Body, Diagnostic};

use crate::Stream;
use crate::emitted::Emitted;
use crate::graph::{Graph, Survey};
use crate::lir::Function;
use crate::pool::Pool;
use emit::Emitter;
use frame::Layout;
use machine::Code;
use placement::Placement;
use select::Selector;

/// The optimising tier's memory, reused from one function to the next.
#[derive(Default)]
pub(crate) struct OptimisingTier {
    code: Code,
    allocator: allocate::Allocator,
    pool: Pool,
}

/// Whether this tier can give `function` a frame. It cannot where `rbp` is both an argument and needed to point to it.
pub(crate) fn suits(function: &Function) -> bool {
    !function.frame.naked && frame::frame_pointer_options(function, function.insts.iter().copied()) != (false, false)
}

impl OptimisingTier {
    /// Writes the code of `graph` to `out`, which holds nothing yet and has a label for each of the graph's. `body`
    /// has its debug records.
    pub fn emit(
        &mut self,
        graph: &Graph,
        survey: &Survey,
        body: &Body,
        out: &mut Stream,
        emitted: &mut Emitted,
    ) -> Result<(), Diagnostic> {
        let (Self { code, allocator, pool }, function) = (self, &graph.function);
        let (can_omit, can_keep) =
            frame::frame_pointer_options(function, graph.layout.iter().flat_map(|&label| graph.code(label)).copied());
        let has_frame_pointer = !can_omit || (can_keep && function.frame.wants_pointer);
        let flow = &survey.flow;
        code.clear();
        code.has_wide_vectors = function.has_wide_vectors;
        pool.clear();
        emitted.clear();

        let mut selector = Selector::new(graph, flow, function.features, code, out, pool);
        selector.run(survey);
        let Selector { debug_marks, vregs, .. } = selector;
        let stretches = if debug_marks.is_empty() {
            Vec::new()
        } else {
            variables::follow(out.module(), body, (graph, flow), code, &debug_marks, &vregs)
        };
        let output = allocator.run(code, has_frame_pointer);

        let mut placement = Placement::new(function, code, output, has_frame_pointer);
        let layout = Layout::new(function, &placement.needs)?;
        placement.add_transitions(code, || out.new_label());
        let (placement, layout) = (&placement, &layout);
        let points = variables::Homes { function, code, output, placement, layout }.list(
            &stretches,
            out,
            &mut emitted.variables,
        );
        Emitter { function, code, output, placement, layout, out, pool, emitted, points, state: Default::default() }
            .run()
    }
}
