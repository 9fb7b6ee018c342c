//! Analyses of a function's control flow, and of the references between globals.

mod cfg;
mod dominators;
mod flow;
mod frontiers;
mod globals;
mod loops;
#[cfg(test)]
mod random_graphs;

pub use cfg::{Edges, Predecessors};
pub use dominators::Dominators;
pub use flow::{Flow, postorder};
pub use globals::{reachable_globals, visit_globals};
pub use loops::{Loop, Loops};
