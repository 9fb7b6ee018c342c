//! Opens IR, text or bitcode, and hands it over upgraded and verified.
//!
//! ```
//! let input = ir_load::Input::from_bytes("example.ll", b"define i32 @main() { ret i32 0 }".to_vec());
//! let module = input.load(&ir_load::Options::default())?;
//! assert!(module.find_global("main").is_some());
//! # Ok::<(), ir_load::Report>(())
//! ```
//!
//! [`Input::load`] gives a whole module. [`Input::stream`] lends one whose bodies are read, upgraded and verified
//! one at a time, on the thread that asks for them, so that they never all have to be in memory.

mod bodies;
mod input;
mod report;

pub use bodies::Bodies;
pub use input::Input;
pub use report::{Report, Severity};

/// How to load a module.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Given the module's triple and data layout, may return a layout to use instead. It applies before anything
    /// that depends on the layout, such as default alignments.
    pub choose_layout: Option<ir_core::ChooseLayout>,
    /// Receives each warning. The default prints it to standard error.
    pub warn: fn(&Report),
    /// Makes a broken rule of the verifier a warning, for tools that only show a module.
    pub tolerate_invalid: bool,
    /// Which of a bitcode file's [modules](Input::module_count) to load. Without it, a file of several is refused.
    pub module_index: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self { choose_layout: None, warn: Report::print, tolerate_invalid: false, module_index: None }
    }
}
