//! Compiles LLVM IR for x86-64 Linux.
//!
//! [`write_object`] and [`write_assembly`] compile a whole module, its functions in parallel. A [`Compiler`] compiles
//! one function at a time, for a JIT. Each function goes through the [`Legaliser`], which gives the low-level IR of
//! [`lir`], and then through a tier, which writes instructions to a [`Stream`].

pub mod abi;
mod assembly;
mod compile;
mod context;
pub mod data;
mod dwarf;
mod emitted;
mod fast;
mod features;
pub mod graph;
mod jit;
mod landing_table;
mod leb128;
pub mod lir;
mod lower;
mod operands;
mod optimise;
mod output;
mod pool;
mod sequences;
mod stream;
mod symbol;
pub mod unwind;

pub use assembly::{Assembled, Fragment, SymbolNote, assemble_module};
pub use compile::{Compiled, Compiler};
pub use context::{Context, DATA_LAYOUT, Destination, Options, choose_layout};
pub use features::Features;
pub use jit::{FirstCode, HOT_LOOP, LOOP_COUNTER_BYTES, LOOP_COUNTERS, Origins};
pub use lower::{Legaliser, THREAD_LOCAL_LOOKUP};
pub use output::{Section, Structor, is_emitted, structors, variable_layout, write_assembly, write_object};
pub use stream::Stream;
pub use symbol::{Reloc, RelocKind, Sym};
