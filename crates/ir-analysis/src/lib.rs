//! Analyses of a function's control flow. Each keeps its memory from one function to the next.

mod cfg;
mod dominators;

pub use cfg::Predecessors;
pub use dominators::Dominators;
