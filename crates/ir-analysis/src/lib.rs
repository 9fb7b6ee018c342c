//! Analyses of a function's control flow. Each keeps its memory from one function to the next.

mod cfg;
mod dominators;
mod flow;
mod loops;

pub use cfg::{Edges, Predecessors};
pub use dominators::Dominators;
pub use flow::Flow;
pub use loops::{Loop, Loops};
