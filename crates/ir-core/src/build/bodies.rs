//! The bodies of a module under construction.
//!
//! An open body is several times the size of a closed one, so a complete one is closed when work moves on to another,
//! and opened again if it is asked for. Its handles keep their meaning throughout.

use super::Result;
use crate::body::Handles;
use crate::{Block, Body, Diagnostic, GlobalId, Module, Opcode, OpenBody, Type};
use std::sync::OnceLock;

/// A closed body, with the handles that it had when it was open, if it ever was.
type Closed = (Body, Option<Handles>);

fn close(module: &Module, open: &OpenBody) -> Closed {
    let handles = open.handles();
    (open.close_in_order(module, &handles), Some(handles))
}

/// One function's code. It is open, or closed, or both if it has only been looked at since it was closed.
#[derive(Default)]
struct Code {
    open: OnceLock<Box<OpenBody>>,
    closed: Option<Box<Closed>>,
    /// It is not closed until it has grown to this, so that going to and fro between functions stays cheap.
    size_to_close: usize,
}

#[derive(Default)]
pub struct Bodies {
    /// By [`GlobalId`].
    all: Vec<Code>,
    /// Memory for the next new body.
    spare: Option<Box<OpenBody>>,
}

/// What a block lacks.
enum Gap {
    Terminator,
    PhiEntries,
}

/// The first block of `body` that is not complete, with its number.
fn first_gap(body: &OpenBody) -> Option<(usize, Block, Gap)> {
    body.blocks().enumerate().find_map(|(number, block)| {
        if !body.last(block).is_some_and(|last| body.opcode(last).is_terminator()) {
            return Some((number, block, Gap::Terminator));
        }
        let sorted = |mut blocks: Vec<Block>| {
            blocks.sort_unstable();
            blocks
        };
        body.first(block).filter(|&first| body.opcode(first) == Opcode::Phi)?;
        let edges = sorted(body.predecessors(block).collect());
        let fits = |phi| edges == sorted(body.incoming(phi).iter().map(|entry| entry.block).collect());
        (!body.phis(block).all(fits)).then_some((number, block, Gap::PhiEntries))
    })
}

impl Bodies {
    fn code(&mut self, function: GlobalId) -> &mut Code {
        self.all.resize_with(self.all.len().max(function.index() + 1), Code::default);
        &mut self.all[function.index()]
    }

    /// Gives `function` a body that is there already.
    pub fn adopt(&mut self, function: GlobalId, body: Body) {
        self.code(function).closed = Some(Box::new((body, None)));
    }

    /// Gives `function` a body that has only an empty entry block.
    pub fn begin(&mut self, function: GlobalId, params: &[Type]) {
        let mut body = self.spare.take().unwrap_or_else(|| Box::new(Body::default().into()));
        body.reset(params);
        self.code(function).open = body.into();
    }

    pub fn contains(&self, function: GlobalId) -> bool {
        self.all.get(function.index()).is_some_and(|code| code.closed.is_some() || code.open.get().is_some())
    }

    #[inline]
    pub fn get(&self, function: GlobalId) -> Option<&OpenBody> {
        let code = self.all.get(function.index())?;
        let reopen = || {
            let (body, handles) = code.closed.as_deref()?;
            Some(code.open.get_or_init(|| Box::new(OpenBody::reopen(body.clone(), handles.as_ref()))))
        };
        code.open.get().or_else(reopen).map(Box::as_ref)
    }

    /// Closes the body of `function`, if it is complete and that is worth while.
    pub fn set_aside(&mut self, module: &Module, function: GlobalId) {
        let code = &mut self.all[function.index()];
        let Some(open) = code.open.get().filter(|open| open.size() >= code.size_to_close) else { return };
        code.size_to_close = 2 * open.size() + 1;
        if code.closed.is_none() && first_gap(open).is_none() {
            code.closed = Some(Box::new(close(module, open)));
            self.spare = code.open.take();
        }
    }

    /// Takes the body of `function`, which must be complete.
    pub fn take(&mut self, module: &Module, function: GlobalId) -> Result<Option<Closed>> {
        let Some(Code { open, closed, .. }) = self.all.get_mut(function.index()).map(std::mem::take) else {
            return Ok(None);
        };
        let (None, Some(open)) = (&closed, open.get()) else { return Ok(closed.map(|closed| *closed)) };
        let Some((number, block, gap)) = first_gap(open) else { return Ok(Some(close(module, open))) };
        let name = String::from_utf8_lossy(open.block_name(block));
        let name = if name.is_empty() { format!("block {number}") } else { format!("the block `{name}`") };
        let place = format!("{name} of {}", module.global_text(function));
        let message = match gap {
            Gap::Terminator => format!("{place} has no terminator"),
            Gap::PhiEntries => format!("a `phi` in {place} needs one entry for each edge into the block"),
        };
        Err(Diagnostic::new(message).in_global(function))
    }
}

const HAS_BODY: &str = "a function with a block has a body";

impl std::ops::Index<GlobalId> for Bodies {
    type Output = OpenBody;

    #[inline]
    fn index(&self, function: GlobalId) -> &OpenBody {
        self.get(function).expect(HAS_BODY)
    }
}

impl std::ops::IndexMut<GlobalId> for Bodies {
    #[inline]
    fn index_mut(&mut self, function: GlobalId) -> &mut OpenBody {
        let code = &mut self.all[function.index()];
        if let Some(closed) = code.closed.take() {
            code.open.get_or_init(|| Box::new(OpenBody::reopen(closed.0, closed.1.as_ref())));
        }
        code.open.get_mut().expect(HAS_BODY)
    }
}
