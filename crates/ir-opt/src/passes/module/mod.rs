//! Passes over the whole module. They work on closed bodies.

pub mod constants;
pub mod dead_globals;
