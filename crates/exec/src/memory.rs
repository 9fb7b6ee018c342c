//! One reservation of address space for all code and data, so that each can reach the rest with 32-bit distances.
//!
//! No page is ever writable and executable at once. New code collects in a buffer; [`Memory::commit`] copies it,
//! with the old contents of the last page, to fresh pages, makes those executable and moves them into place in one
//! step. Threads running on that page never see it change, and a forked child has its own copy.

use crate::Error;
use std::ptr::null_mut;

pub const PAGE: usize = 4096;
const CODE_BYTES: usize = 384 << 20;
/// Room for tables and extra objects, beyond the variables.
const SPARE_DATA_BYTES: usize = 128 << 20;
/// How far a 32-bit distance reaches.
const REACH: usize = 1 << 31;

/// Anonymous pages, unmapped on drop.
pub struct Mapping {
    pub start: usize,
    pub len: usize,
}

fn checked(succeeded: bool) -> Result<(), Error> {
    if succeeded {
        Ok(())
    } else {
        Err(Error(format!("error: cannot map memory for the program: {}", std::io::Error::last_os_error())))
    }
}

impl Mapping {
    /// Zeroed, writable pages, which cost nothing until they are touched.
    pub fn new(len: usize) -> Result<Self, Error> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        checked(start != libc::MAP_FAILED).map(|()| Self { start: start as usize, len })
    }

    pub fn end(&self) -> usize {
        self.start + self.len
    }

    pub fn protect(&self, pages: std::ops::Range<usize>, protection: i32) -> Result<(), Error> {
        assert!(self.start <= pages.start && pages.end <= self.end());
        // SAFETY: the pages are this mapping's, and Rust holds no references into it.
        checked(pages.is_empty() || unsafe { libc::mprotect(pages.start as _, pages.len(), protection) } == 0)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are this mapping's.
        unsafe { libc::munmap(self.start as _, self.len) };
    }
}

pub struct Memory {
    region: Mapping,
    /// The code from `tail_start`, which is the start of a page, on.
    tail: Vec<u8>,
    tail_start: usize,
    /// The end of the code that can run.
    committed: usize,
    data_end: usize,
}

impl Memory {
    /// Room for variables of `variable_bytes` in all.
    pub fn new(variable_bytes: u64) -> Result<Self, Error> {
        let room = REACH - CODE_BYTES - SPARE_DATA_BYTES;
        if variable_bytes > room as u64 {
            return Err(Error(format!(
                "error: the program's variables take more than {} MiB, which is past the limit",
                room >> 20
            )));
        }
        let len = CODE_BYTES + SPARE_DATA_BYTES + (variable_bytes as usize).next_multiple_of(PAGE);
        // libgcc takes a function whose address has 32 low zeros for a discarded one, and will not unwind it.
        let mut unfit = Vec::new();
        let region = loop {
            let region = Mapping::new(len)?;
            if region.start.next_multiple_of(1 << 32) >= region.start + CODE_BYTES {
                break region;
            }
            unfit.push(region);
        };
        let start = region.start;
        region.protect(start..start + CODE_BYTES, libc::PROT_NONE)?;
        Ok(Self { region, tail: Vec::new(), tail_start: start, committed: start, data_end: start + CODE_BYTES })
    }

    /// The address of `size` zeroed, writable bytes.
    pub fn data(&mut self, size: usize, align: usize) -> Result<usize, Error> {
        let start = self.data_end.next_multiple_of(align);
        let end = start.checked_add(size).filter(|&end| end <= self.region.end());
        self.data_end = end.ok_or_else(|| Error("error: the program's data is too large".into()))?;
        Ok(start)
    }

    /// The address of a writable copy of `bytes`.
    pub fn data_from(&mut self, bytes: &[u8], align: usize) -> Result<usize, Error> {
        let address = self.data(bytes.len(), align)?;
        self.write(address, bytes);
        Ok(address)
    }

    pub fn make_read_only(&self, pages: std::ops::Range<usize>) -> Result<(), Error> {
        self.region.protect(pages, libc::PROT_READ)
    }

    /// The address at which `bytes` will run once they are committed. The byte at `entry` gets the alignment.
    pub fn code(&mut self, bytes: &[u8], align: usize, entry: usize) -> Result<usize, Error> {
        const BREAKPOINT: u8 = 0xCC;
        let start = (self.tail_start + self.tail.len() + entry).next_multiple_of(align) - entry;
        if start + bytes.len() > self.region.start + CODE_BYTES {
            return Err(Error(format!(
                "error: the program's code takes more than {} MiB, which is past the limit",
                CODE_BYTES >> 20
            )));
        }
        self.tail.resize(start - self.tail_start, BREAKPOINT);
        self.tail.extend_from_slice(bytes);
        Ok(start)
    }

    /// Overwrites data that is still writable, or code that is not committed yet.
    pub fn write(&mut self, address: usize, bytes: &[u8]) {
        if address < self.region.start + CODE_BYTES {
            assert!(address >= self.committed, "committed code never changes");
            return self.tail[address - self.tail_start..][..bytes.len()].copy_from_slice(bytes);
        }
        assert!(address + bytes.len() <= self.data_end);
        // SAFETY: the range was handed out by `data`, and is being initialised before any guest can see it.
        unsafe { (address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }

    /// Makes all code so far runnable.
    pub fn commit(&mut self) -> Result<(), Error> {
        let end = self.tail_start + self.tail.len();
        if end == self.committed {
            return Ok(());
        }
        let staging = Mapping::new(self.tail.len().next_multiple_of(PAGE))?;
        // SAFETY: the new pages are writable and at least this long.
        unsafe { (staging.start as *mut u8).copy_from_nonoverlapping(self.tail.as_ptr(), self.tail.len()) };
        staging.protect(staging.start..staging.end(), libc::PROT_READ | libc::PROT_EXEC)?;
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: the destination is in our region, and the code that is there already is replaced by itself.
        let moved = unsafe { libc::mremap(staging.start as _, staging.len, staging.len, flags, self.tail_start) };
        checked(moved != libc::MAP_FAILED)?;
        std::mem::forget(staging);
        let whole_pages = self.tail.len() / PAGE * PAGE;
        self.tail.drain(..whole_pages);
        (self.tail_start, self.committed) = (self.tail_start + whole_pages, end);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_code_lies_at_a_multiple_of_four_gibibytes() {
        let all: Vec<_> = (0..64).map(|index| Memory::new(index << 22).unwrap()).collect();
        for start in all.iter().map(|memory| memory.region.start) {
            assert_eq!((start - 1) >> 32, (start + CODE_BYTES - 1) >> 32);
        }
    }
}
