//! Changes that several passes make.

mod cfg;
mod convert;
pub mod debug;
pub mod duplicate;
pub mod ssa;
