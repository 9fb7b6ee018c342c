//! The passes. Each is a function of one [`Func`](crate::function::Func), or in [`module`] of the whole module.

pub mod attributes;
pub mod combine;
pub mod dce;
pub mod dse;
pub mod gvn;
pub mod inline;
pub mod loops;
pub mod lower;
pub mod mem2reg;
pub mod module;
pub mod sccp;
pub mod simplify_cfg;
pub mod sink;
pub mod sroa;
pub mod tail_calls;
pub mod threading;
