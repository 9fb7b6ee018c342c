//! An input's bytes, and the two ways to get a module from them.

use crate::bodies::{Bodies, Reader};
use crate::report::Location;
use crate::{Options, Report, Severity};
use ir_core::{Diagnostic, Module};
use std::io::Read;
use std::path::Path;

enum Bytes {
    Mapped(memmap2::Mmap),
    Owned(Vec<u8>),
}

/// A file of IR.
pub struct Input {
    name: Vec<u8>,
    bytes: Bytes,
}

fn read_all(mut source: impl Read) -> std::io::Result<Bytes> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes).map(|_| Bytes::Owned(bytes))
}

fn read_file(path: &Path) -> std::io::Result<Bytes> {
    let file = std::fs::File::open(path)?;
    if !file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0) {
        return read_all(file);
    }
    // SAFETY: the map is only read. As with any compiler, the file must not be rewritten in place meanwhile;
    // our own outputs replace a file by renaming, which leaves the map intact.
    unsafe { memmap2::Mmap::map(&file) }.map(Bytes::Mapped)
}

impl Input {
    /// Opens a file; `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Report> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { b"<stdin>" } else { path.as_os_str().as_encoded_bytes() };
        let bytes = if is_stdin { read_all(std::io::stdin().lock()) } else { read_file(path) };
        let bytes =
            bytes.map_err(|error| Report::error(String::from_utf8_lossy(name), format!("cannot read it: {error}")))?;
        Ok(Self { name: name.to_vec(), bytes })
    }

    /// IR that is already in memory. `name` is for messages.
    pub fn from_bytes(name: impl Into<Vec<u8>>, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), bytes: Bytes::Owned(bytes) }
    }

    /// Its path as it was given, or `<stdin>`.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// Its contents.
    pub fn bytes(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Mapped(map) => map,
            Bytes::Owned(bytes) => bytes,
        }
    }

    /// How many modules it holds: one, unless it is bitcode that several were joined into.
    pub fn module_count(&self) -> usize {
        ir_bitcode::modules(self.bytes()).map_or(1, |modules| modules.len())
    }

    /// Reads the whole module, with every body.
    pub fn load(&self, options: &Options) -> Result<Module, Report> {
        let (mut module, mut bodies) = self.begin(options)?;
        bodies.load_all(&mut module)?;
        Ok(*module)
    }

    /// Lends the module to `consume`, which loads the bodies that it wants from the [`Bodies`]. Any that it leaves
    /// are verified afterwards, so its result stands only if the whole module is valid.
    ///
    /// If a body turns out to have broken debug info, loading it fails, and `consume` is called again on the module
    /// without debug info. One with side effects should therefore begin with [`Bodies::verify_all`].
    pub fn stream<T>(
        &self,
        options: &Options,
        mut consume: impl FnMut(&Module, &Bodies<'_>) -> Result<T, Diagnostic>,
    ) -> Result<T, Report> {
        let (mut module, mut bodies) = self.begin(options)?;
        loop {
            let result = bodies.check_module(&module).and_then(|()| consume(&module, &bodies));
            let result = result.and_then(|value| bodies.verify_all(&module).map(|()| value));
            if result.is_ok() || !bodies.strip_if_broken(&mut module) {
                return result.map_err(|error| bodies.explain(&module, &error));
            }
        }
    }

    /// A problem with a module that was [loaded](Self::load) from this input, as text for the user. The module may
    /// have been changed since.
    pub fn report(&self, module: &Module, problem: &Diagnostic) -> Report {
        Report::new(self, Severity::Error, problem, |place| {
            Location::new(module, place, place.global.and_then(|id| module[id].body()), None)
        })
    }

    fn begin(&self, options: &Options) -> Result<(Box<Module>, Bodies<'_>), Report> {
        let (mut module, reader) =
            Reader::open(self, options).map_err(|error| Report::new(self, Severity::Error, &error, Location::bare))?;
        let bodies = Bodies::new(self, *options, &mut module, reader)?;
        Ok((module, bodies))
    }
}
