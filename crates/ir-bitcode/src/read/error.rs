//! Why bitcode could not be read.

use ir_core::Diagnostic;

/// A problem, before it is known who wrote the file. It is one word, so that results stay in registers.
pub struct Error(Box<Details>);

struct Details {
    problem: String,
    /// Whether a newer LLVM could have meant it.
    is_unknown: bool,
}

pub type Result<T> = std::result::Result<T, Error>;

/// No version of LLVM writes this.
#[cold]
pub fn damaged(problem: impl Into<String>) -> Error {
    Error(Box::new(Details { problem: problem.into(), is_unknown: false }))
}

/// A number has no meaning in LLVM 22, but may have one later.
#[cold]
pub fn unknown(what: &str, code: impl Into<u64>) -> Error {
    Error(Box::new(Details { problem: format!("unknown {what} {}", code.into()), is_unknown: true }))
}

/// Fails with `problem` unless `holds`.
#[inline(always)]
pub fn require(holds: bool, problem: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged(problem)) }
}

impl Error {
    /// The message for a file whose identification block names `producer`.
    pub fn written_by(self, producer: &[u8]) -> Diagnostic {
        let origin = if producer.is_empty() { String::new() } else { format!(" from {}", producer.escape_ascii()) };
        let diagnostic = Diagnostic::new(format!("cannot read bitcode{origin}: {}", self.0.problem));
        if self.0.is_unknown {
            diagnostic.with_help("bitcode from LLVM 3.0 to 22 can be read; this is newer, or damaged")
        } else {
            diagnostic
        }
    }
}

impl From<bitstream::Error> for Error {
    #[cold]
    fn from(error: bitstream::Error) -> Self {
        damaged(error.to_string())
    }
}
