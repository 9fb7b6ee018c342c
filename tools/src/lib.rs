//! What the tools share: LLVM's command-line conventions, and output files that appear whole or not at all.

mod arguments;
mod ir_output;
mod output;
mod processor;
mod progress;
mod version;

pub use arguments::{Threads, parse_arguments, parse_rewritten};
pub use ir_load::Report;
pub use ir_output::IrOutput;
pub use output::{Output, output_path};
pub use processor::Processor;
pub use progress::stage;
pub use version::LlvmVersion;

/// A run is short and takes memory quickly, so page faults matter; this allocator asks for huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Ends the process: with status 0, or with the error and status 1. Nothing is freed first, as that takes time.
pub fn finish(result: Result<(), Report>) -> ! {
    progress::end();
    std::process::exit(result.inspect_err(Report::print).is_err().into())
}
