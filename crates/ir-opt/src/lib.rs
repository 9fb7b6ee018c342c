//! An optimiser for LLVM IR.
//!
//! ```
//! use ir_opt::{Level, Pipeline};
//!
//! let text = "define i32 @answer() {
//!   %slot = alloca i32
//!   store i32 21, ptr %slot
//!   %half = load i32, ptr %slot
//!   %whole = mul i32 %half, 2
//!   ret i32 %whole
//! }";
//! let mut module = ir_load::Input::from_bytes("example.ll", text.into()).load(&Default::default())?;
//! Pipeline::standard(Level::O2).run(&mut module);
//! assert_eq!(module[module.functions[0]].body().map(|body| body.insts().len()), Some(1));
//! # Ok::<(), ir_load::Report>(())
//! ```
//!
//! `pipeline` lists the passes and `run` takes functions through them. The passes are in `passes`, the questions that
//! they ask in `analysis`, and the changes that they share in `edit`.

mod analysis;
mod edit;
mod function;
mod intrinsics;
mod library;
mod passes;
mod pipeline;
mod program;
mod run;
mod schedule;

pub use pipeline::{Level, PASSES, Pass, Pipeline};
pub use run::Change;
