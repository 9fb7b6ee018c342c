//! x86-64 instructions as plain values.
//!
//! An [`Inst`] is a [`Form`] from the [`table`] with its operands filled in. The same value can be turned into
//! machine code by [`encode`] or into AT&T syntax by [`print()`]. The crate knows nothing of IR or object files: a
//! reference to a symbol is an opaque [`Target`] that the caller names and relocates.

mod encode;
mod form;
mod inst;
pub mod parse;
mod print;
mod reg;
pub mod table;

pub use encode::{Field, encode, encode_inline, encode_nops};
pub use form::{Form, Slot};
pub use inst::{Cond, Inst, Mem, Prefix, Rm, Segment, Size, Target, Vex};
pub use print::{is_reserved_in_intel, print, print_intel};
pub use reg::{Reg, RegSet};
