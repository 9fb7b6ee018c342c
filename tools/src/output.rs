//! Output files. A regular file gets its name only when it is complete, so a failure or an interruption
//! leaves no partial file and keeps the old one.

use crate::progress;
use ir_load::Report;
#[cfg(target_os = "linux")]
use rustix::fs::{AtFlags, CWD, Mode, OFlags, RenameFlags, linkat, renameat_with};
use std::fs::File;
use std::io::{ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

/// The path to write to: the one `given`, or else standard output for standard input, or else the input's path
/// with `extension` in place of one of `replaced`.
pub fn output_path(given: Option<&Path>, input: &Path, replaced: &[&str], extension: &str) -> PathBuf {
    match given {
        Some(path) => path.into(),
        None if input == Path::new("-") => input.into(),
        None if replaced.iter().any(|known| input.extension() == Some(known.as_ref())) => {
            input.with_extension(extension)
        }
        None => input.with_added_extension(extension),
    }
}

/// Somewhere to write a result; `-` is standard output.
#[derive(Clone, Copy, Debug)]
pub struct Output<'a>(pub &'a Path);

impl Output<'_> {
    fn is_stdout(self) -> bool {
        self.0 == Path::new("-")
    }

    /// Whether it is a terminal, where binary output is unwelcome.
    pub fn is_terminal(self) -> bool {
        self.is_stdout() && std::io::stdout().is_terminal()
    }

    /// Refuses to let `tool` write bitcode to a terminal, unless it is forced.
    pub fn check_binary(self, tool: &str, is_forced: bool) -> Result<(), Report> {
        if self.is_terminal() && !is_forced {
            return Err(Report::error(
                tool,
                "bitcode would garble the terminal; name a file with -o, or insist with -f",
            ));
        }
        Ok(())
    }

    /// Whether a failure part of the way through leaves no trace, as with a regular file.
    pub fn is_replaced_whole(self) -> bool {
        !self.is_stdout() && self.0.metadata().map_or(!self.0.is_symlink(), |metadata| metadata.is_file())
    }

    /// Writes the whole output with `fill`, which should write in large pieces.
    pub fn write(self, fill: impl FnOnce(&mut (dyn Write + Send)) -> std::io::Result<()>) -> Result<(), Report> {
        progress::stage("writing");
        if self.is_terminal() {
            progress::hide();
        }
        let result = if self.is_stdout() {
            let mut stdout = std::io::stdout();
            fill(&mut stdout).and_then(|()| stdout.flush())
        } else {
            self.write_file(fill)
        };
        match result {
            // The reader has all that it wants.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            _ => result.map_err(|error| Report::error(self.0.display(), format!("cannot write it: {error}"))),
        }
    }

    /// Makes it a copy of the file at `source`, with its permissions.
    pub fn copy_from(self, source: &Path) -> Result<(), Report> {
        self.write(|out| std::io::copy(&mut File::open(source)?, out).map(drop))?;
        if !self.is_replaced_whole() {
            return Ok(());
        }
        let copied = source.metadata().and_then(|source| std::fs::set_permissions(self.0, source.permissions()));
        copied.map_err(|error| Report::error(self.0.display(), format!("cannot set its permissions: {error}")))
    }

    fn write_file(self, fill: impl FnOnce(&mut (dyn Write + Send)) -> std::io::Result<()>) -> std::io::Result<()> {
        let is_link = self.0.is_symlink();
        // Devices, pipes and links to files that are not there yet can only be written in place.
        if self.0.metadata().map_or(is_link, |metadata| !metadata.is_file()) {
            return fill(&mut File::create(self.0)?);
        }
        let target = if is_link { self.0.canonicalize()? } else { self.0.into() };
        let partial = write_temporary(&Path::new(".").join(target.parent().unwrap_or(Path::new(""))), fill)?;
        // Renaming over a file makes ext4 start writing the new one to disk, which takes longer than making it did.
        // After an exchange it is the old file that has the temporary name, and is removed.
        #[cfg(target_os = "linux")]
        if renameat_with(CWD, &*partial, CWD, &target, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
        partial.persist(target).map_err(|failure| failure.error)
    }
}

/// Writes a file in `folder`. Where the system allows, it has no name until it is complete, and so goes with the
/// process however that ends.
fn write_temporary(
    folder: &Path,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> std::io::Result<()>,
) -> std::io::Result<tempfile::TempPath> {
    let mut names = tempfile::Builder::new();
    names.prefix(".ll-");
    #[cfg(target_os = "linux")]
    if let Ok(unnamed) = rustix::fs::open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from(0o666))
        && let handle = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&unnamed))
        && Path::new(&handle).exists()
    {
        let file = File::from(unnamed);
        Blocks::fill(&file, fill)?;
        let link = |path: &Path| Ok(linkat(CWD, &handle, CWD, path, AtFlags::SYMLINK_FOLLOW)?);
        return Ok(names.make_in(folder, link)?.into_temp_path());
    }
    let partial = names.make_in(folder, |path| File::create_new(path))?;
    Blocks::fill(partial.as_file(), fill)?;
    Ok(partial.into_temp_path())
}

/// Writes a file in aligned blocks, which Linux takes in half the time, as it can cache each as one piece.
struct Blocks<'f> {
    file: &'f File,
    pending: Vec<u8>,
}

impl Blocks<'_> {
    const BYTES: usize = 128 << 10;

    fn fill(file: &File, fill: impl FnOnce(&mut (dyn Write + Send)) -> std::io::Result<()>) -> std::io::Result<()> {
        let mut blocks = Blocks { file, pending: Vec::new() };
        fill(&mut blocks).and_then(|()| blocks.flush())
    }
}

impl Write for Blocks<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.pending.is_empty() && bytes.len() >= Self::BYTES {
            return self.file.write(&bytes[..bytes.len() - bytes.len() % Self::BYTES]);
        }
        let taken = bytes.len().min(Self::BYTES - self.pending.len());
        self.pending.extend_from_slice(&bytes[..taken]);
        if self.pending.len() == Self::BYTES {
            self.flush()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.file.write_all(&self.pending).map(|()| self.pending.clear())
    }
}
