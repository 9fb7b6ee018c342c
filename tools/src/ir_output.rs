//! The flags of the tools that write IR in either form.

use crate::{Output, Report};
use ir_core::Module;
use std::path::PathBuf;

/// Where to write a module, and in which form.
#[derive(clap::Args, Clone, Debug)]
pub struct IrOutput {
    /// Where to write; `-` is standard output
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Write text rather than bitcode
    #[arg(short = 'S')]
    text: bool,
    /// Write bitcode even to a terminal
    #[arg(short)]
    force: bool,
}

impl IrOutput {
    /// Refuses, before `tool` does its work, what would garble a terminal.
    pub fn check(&self, tool: &str) -> Result<(), Report> {
        Output(&self.output).check_binary(tool, self.text || self.force)
    }

    /// Writes `module`. Text has `identifier` in its first line.
    pub fn write(&self, module: &Module, identifier: &[u8]) -> Result<(), Report> {
        Output(&self.output).write(|out| {
            if self.text { ir_text::print(module, identifier, out) } else { ir_bitcode::write(module, out) }
        })
    }
}
