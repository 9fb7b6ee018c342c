//! LLVM bitcode: a reader for what LLVM 3.0 to 22 write, and a writer of what LLVM 22 reads.
//!
//! [`modules`] finds the modules of a file. [`Unread::read`] reads one, all but its function bodies, which the
//! [`Bodies`] that it returns decode one at a time on any thread. The reader undoes old record layouts only: the
//! result still needs `ir-upgrade` and the verifier.

mod codes;
mod flags;
mod node_layout;
mod read;
mod write;

pub use read::{Bodies, Unread, is_bitcode, modules};
pub use write::write;
