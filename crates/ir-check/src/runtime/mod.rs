//! What checked code calls as it runs. All of the crate's `unsafe` code, but for the tracer's printing, is here.
//!
//! The `extern "C"` functions are called only by code from [`crate::instrument`], which passes its own live frame,
//! and pointers and sizes that the program is about to use itself. That is the safety condition of them all.

mod access;
mod frames;
mod heap;
mod imports;
mod library;
mod objects;
mod report;

pub use access::{expose, forget_contents, load_bytes, load_word, overwrite, peek, store_bytes, store_word};
pub use frames::{Frame, allocate, enter, leave, restore_stack, resume, save_stack};
pub use heap::replacement;
pub use library::{after_printing, before_library_call};
pub use objects::{GRANULE, add_global};
pub use report::{Fault, stop};

/// Puts `errno` back as it was when this is dropped, so that the program does not see the runtime's work.
pub struct KeptErrno(i32);

impl KeptErrno {
    pub fn new() -> Self {
        // SAFETY: each thread has its own `errno`.
        Self(unsafe { *libc::__errno_location() })
    }
}

impl Drop for KeptErrno {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

/// Zeroed memory that takes room only where it is touched.
fn reserve(size: usize) -> *mut u8 {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new mapping overlaps nothing.
    match unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) } {
        libc::MAP_FAILED => report::give_up("there is not enough memory to check the program"),
        start => start.cast(),
    }
}
