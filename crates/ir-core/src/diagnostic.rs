//! Errors and warnings as data. `ir-load` turns them into text with a file, line and column.

use crate::{GlobalId, Inst, Md};

/// Where a problem is. Whatever is known is filled in; the most precise part is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// A byte offset in the text input.
    pub offset: Option<u32>,
    /// The function or other global concerned.
    pub global: Option<GlobalId>,
    /// The instruction within that function.
    pub inst: Option<Inst>,
    /// The metadata node concerned.
    pub node: Option<Md>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    message: String,
    place: Place,
    help: Option<String>,
}

/// A problem with the input. It is one pointer wide, so that results stay small on hot paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Details>);

impl Diagnostic {
    /// A problem with no place yet. The message starts in lower case and has no full stop.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), place: Place::default(), help: None }))
    }

    /// Adds a byte offset in the text, unless there is one.
    pub fn at_offset(mut self, offset: u32) -> Self {
        self.0.place.offset.get_or_insert(offset);
        self
    }

    /// Adds the function or other global, unless there is one.
    pub fn in_global(mut self, global: GlobalId) -> Self {
        self.0.place.global.get_or_insert(global);
        self
    }

    /// Adds the instruction, unless there is one. The function must be given too.
    pub fn at_inst(mut self, inst: Inst) -> Self {
        self.0.place.inst.get_or_insert(inst);
        self
    }

    /// Adds the metadata node, unless there is one.
    pub fn at_node(mut self, node: Md) -> Self {
        self.0.place.node.get_or_insert(node);
        self
    }

    /// Adds advice on how to fix it.
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where.
    pub fn place(&self) -> Place {
        self.0.place
    }

    /// How to fix it.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Diagnostic {}
