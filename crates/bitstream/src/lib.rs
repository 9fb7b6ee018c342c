//! The container format of LLVM bitcode: nested blocks of records, packed with abbreviations.
//!
//! This crate knows nothing of IR. It is shaped for parallel work: a [`Reader`] steps over each
//! nested block and hands back its [`Block`], which any thread can open later, and [`Writer`]s
//! filled on different threads can be [spliced](Writer::splice) together.
//!
//! Damaged input gives an [`Error`]. It never causes a panic, and no record takes more memory
//! than a constant times the bits that it occupies.

mod abbrev;
mod bits;
mod groups;
mod reader;
mod writer;

pub use abbrev::{Abbrev, Field, Tail, is_char6};
pub use reader::{Block, BlockInfo, Entry, Error, Reader, Record, bare_vbr6};
pub use writer::Writer;

/// The id of the block that defines abbreviations for other blocks.
pub const BLOCK_INFO: u32 = 0;

/// The record of [`BLOCK_INFO`] that says which block the next abbreviations are for.
const SET_BLOCK_ID: u32 = 1;

/// The abbreviation ids that every block has.
mod builtin {
    pub const END_BLOCK: u32 = 0;
    pub const ENTER_BLOCK: u32 = 1;
    pub const DEFINE_ABBREV: u32 = 2;
    pub const UNABBREVIATED: u32 = 3;
}

/// The id of the first abbreviation that a block defines or inherits.
pub const FIRST_ABBREV: u32 = 4;

/// The width of abbreviation ids outside any block.
const TOP_LEVEL_WIDTH: u32 = 2;
