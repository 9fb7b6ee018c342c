//! The `-mcpu` and `-mattr` flags of the tools that generate code.

use codegen::Features;

/// The processor to generate code for.
#[derive(clap::Args, Clone, Debug)]
pub struct Processor {
    /// The processor, such as `x86-64-v3` or `native`, for functions that name none
    #[arg(long, value_name = "CPU", default_value = "x86-64", value_parser = parse)]
    pub mcpu: Features,
    /// Features to add or remove, such as `+avx2,-bmi`
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub mattr: Vec<String>,
}

fn parse(name: &str) -> Result<Features, &'static str> {
    Features::of_processor(name).ok_or("this is not an x86-64 processor that we know")
}
