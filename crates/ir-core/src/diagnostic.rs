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
    notes: Vec<(Place, String)>,
    help: Option<String>,
}

/// A problem with the input. It is one pointer wide, so that results stay small on hot paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Details>);

impl Diagnostic {
    /// A problem with no place yet. The message starts in lower case and has no full stop.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), place: Place::default(), notes: Vec::new(), help: None }))
    }

    /// Adds a byte offset in the text, unless there is one.
    pub fn at_offset(mut self, offset: u32) -> Self {
        self.0.place.offset.get_or_insert(offset);
        self
    }

    /// Adds the function or other global, unless there is one.
    pub fn in_global(mut self, global: GlobalId) -> Self {
        self.0.place.global.get_or_insert(global);
        self.0.notes.iter_mut().for_each(|(place, _)| _ = place.global.get_or_insert(global));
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

    /// Sets its place.
    pub fn at(mut self, place: Place) -> Self {
        self.0.place = place;
        self
    }

    /// Adds another place that is involved. One that names an instruction and no function is in the problem's own.
    pub fn with_note(mut self, place: Place, note: impl Into<String>) -> Self {
        self.0.notes.push((place, note.into()));
        self
    }

    /// The same for a byte offset in the text.
    pub fn with_note_at(self, offset: u32, note: impl Into<String>) -> Self {
        self.with_note(Place { offset: Some(offset), ..Place::default() }, note)
    }

    /// Suggests the [`nearest`] of the `known` names, if any is near the `written` one.
    pub fn suggesting(self, written: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        match nearest(written, known) {
            Some(name) => self.with_help(format!("did you mean `{}`?", name.as_ref())),
            None => self,
        }
    }

    /// The problem that a tool was asked for a function that `module` does not define.
    pub fn no_such_function(module: &crate::Module, name: &str) -> Self {
        let known = module.definitions().into_iter().map(|id| String::from_utf8_lossy(module.name(id)));
        Self::new(format!("no function called `{name}` is defined")).suggesting(name, known)
    }

    /// The other places that are involved.
    pub fn notes(&self) -> &[(Place, String)] {
        &self.0.notes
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

/// The word among `known` that `written` is most likely a misspelling of. The order of `known` does not matter.
#[cold]
pub fn nearest<T: AsRef<str>>(written: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    /// Longer names are not typed by hand.
    const MAX_LENGTH: usize = 100;
    let (lowered, limit) = (written.to_lowercase(), (written.len() / 3).clamp(1, 3));
    let is_close = |word: &T| {
        word.as_ref() != written && word.as_ref().len().abs_diff(written.len()) <= limit && written.len() <= MAX_LENGTH
    };
    let scored = known
        .into_iter()
        .filter(is_close)
        .map(|word| (strsim::osa_distance(&lowered, &word.as_ref().to_lowercase()), word));
    // Of equally near words, one with the same start is likelier.
    let rank = |(distance, word): &(usize, T)| {
        let shared = word.as_ref().bytes().zip(written.bytes()).take_while(|(a, b)| a == b).count();
        (*distance, std::cmp::Reverse(shared), word.as_ref().to_owned())
    };
    scored
        .filter(|(distance, _)| *distance <= limit && *distance + 1 < written.len())
        .min_by_key(rank)
        .map(|(_, word)| word)
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Diagnostic {}
