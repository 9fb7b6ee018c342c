//! The `--llvm-version` flag of the tools that write IR.

use ir_core::{Diagnostic, LLVM_VERSION, Module};
use ir_downgrade::OLDEST_VERSION;

/// The release of LLVM to write for.
#[derive(clap::Args, Clone, Copy, Debug)]
pub struct LlvmVersion {
    /// Write IR that this older LLVM reads, from 15 on
    #[arg(long, value_name = "N", default_value_t = LLVM_VERSION, hide_default_value = true)]
    #[arg(value_parser = clap::value_parser!(u8).range(i64::from(OLDEST_VERSION)..=LLVM_VERSION.into()))]
    llvm_version: u8,
}

impl LlvmVersion {
    /// Whether IR is written as it is.
    pub fn is_current(self) -> bool {
        self.llvm_version == LLVM_VERSION
    }

    /// Makes `module` one that the chosen LLVM reads.
    pub fn apply(self, module: &mut Module) -> Result<(), Diagnostic> {
        if !self.is_current() {
            crate::stage("downgrading");
        }
        ir_downgrade::downgrade(module, self.llvm_version)
    }
}
