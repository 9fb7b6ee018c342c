//! Thread-local variables. Generated code asks [`address`] for the calling thread's copy of one.
//!
//! The modules' own variables lie in one block per thread, copied from a template when the thread first needs it.
//! A variable that a library owns is looked up once per thread, and its address is kept in the block.

use crate::host;
use std::alloc::Layout;
use std::ffi::c_void;

/// How many times the C library goes over the destructors of a finishing thread.
const DESTRUCTOR_ROUNDS: usize = 4;

/// Where a variable is, for any thread.
#[derive(Clone, Default)]
pub enum Place {
    /// It is not thread-local, or is weak and missing.
    #[default]
    Nowhere,
    /// At this offset in the block.
    Own(usize),
    /// In a library, under this name. Its address is kept at this offset.
    Borrowed(usize, Box<[u8]>),
}

/// The start of each block.
#[repr(C)]
struct Header {
    layout: Layout,
    key: libc::pthread_key_t,
    rounds_left: usize,
}

/// The blocks of one engine.
pub struct Blocks {
    key: libc::pthread_key_t,
    layout: Layout,
    /// The address of the first contents of a block.
    pub template: usize,
}

/// The thread-local variables of one module, by the index of the global.
pub struct Variables {
    pub blocks: *const Blocks,
    pub places: Vec<Place>,
    /// Whether any of them is a library's.
    pub borrows: bool,
}

/// The guest's own destructors may use its variables, so the block stays until the last round.
unsafe extern "C" fn release(block: *mut c_void) {
    // SAFETY: the key's values are blocks that `address` made, each of which starts with its header.
    unsafe {
        let header = &mut *block.cast::<Header>();
        header.rounds_left -= 1;
        if header.rounds_left == 0 {
            std::alloc::dealloc(block.cast(), header.layout)
        } else {
            _ = libc::pthread_setspecific(header.key, block)
        }
    }
}

impl Blocks {
    pub fn new() -> Self {
        let mut key = 0;
        // SAFETY: `key` is valid for writing.
        let status = unsafe { libc::pthread_key_create(&mut key, Some(release)) };
        assert_eq!(status, 0, "the process has no thread key left");
        Self { key, layout: Layout::new::<Header>(), template: 0 }
    }

    /// Adds room to every block, and gives its offset.
    pub fn add(&mut self, size: usize, align: usize) -> Option<usize> {
        let offset;
        (self.layout, offset) = self.layout.extend(Layout::from_size_align(size, align).ok()?).ok()?;
        Some(offset)
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    #[cold]
    fn create(&self) -> *mut u8 {
        // SAFETY: the layout has room for the header, and the template is as large as the layout.
        unsafe {
            let block = std::alloc::alloc(self.layout);
            if block.is_null() {
                std::alloc::handle_alloc_error(self.layout);
            }
            block.copy_from_nonoverlapping(self.template as *const u8, self.layout.size());
            block.cast::<Header>().write(Header { layout: self.layout, key: self.key, rounds_left: DESTRUCTOR_ROUNDS });
            libc::pthread_setspecific(self.key, block.cast());
            block
        }
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        // SAFETY: the key is ours, and its value is null or this thread's block.
        unsafe {
            let block = libc::pthread_getspecific(self.key);
            if !block.is_null() {
                std::alloc::dealloc(block.cast(), self.layout);
            }
            libc::pthread_key_delete(self.key);
        }
    }
}

/// The calling thread's copy of the global with this index.
pub extern "C" fn address(index: usize, variables: &Variables) -> *mut u8 {
    // SAFETY: the engine keeps its blocks as long as any code that can call this, and each offset lies in a block.
    unsafe {
        let blocks = &*variables.blocks;
        let block = Some(libc::pthread_getspecific(blocks.key).cast::<u8>())
            .filter(|block| !block.is_null())
            .unwrap_or_else(|| blocks.create());
        match &variables.places[index] {
            Place::Nowhere => std::ptr::null_mut(),
            Place::Own(offset) => block.add(*offset),
            Place::Borrowed(offset, name) => {
                let known = &mut *block.add(*offset).cast::<usize>();
                if *known == 0 {
                    *known = host::find(name).unwrap_or(0);
                }
                *known as *mut u8
            }
        }
    }
}
