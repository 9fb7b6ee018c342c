//! Questions that passes ask about a function or the module. None of them changes it.

pub mod address;
pub mod alias;
pub mod bits;
pub mod conditions;
pub mod effects;
mod fold;
pub mod memory;
pub mod survey;
mod tbaa;
