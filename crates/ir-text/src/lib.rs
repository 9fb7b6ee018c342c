//! The text form of LLVM IR (`.ll`).
//!
//! [`parse`] reads everything but function bodies, which [`TextBodies`] then parses on demand from any thread.
//! [`print`] writes a module exactly as `llvm-dis` 22 does.

mod parse;
mod print;

pub use parse::{TextBodies, parse};
pub use print::{Lister, Listing, global_text, instruction_text, node_text, print};
