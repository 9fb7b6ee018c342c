//! What stands in for `malloc`, `free` and their kin. Blocks come from the real `malloc`, so that libraries can free
//! the program's, and the program theirs.

use super::objects::{self, GRANULE, Kind, Object};
use super::{access, frames, imports, report};
use crate::Site;

pub fn allocate(size: usize, align: usize, kind: Kind, site: Site) -> Option<&'static Object> {
    let padded = size.saturating_add(GRANULE);
    // SAFETY: these take any size, and the alignment is a power of two.
    let start = unsafe { if align <= GRANULE { libc::malloc(padded) } else { libc::memalign(align, padded) } } as usize;
    (start != 0).then(|| Object::add(start, size, kind, site))
}

fn caller() -> Site {
    // SAFETY: the current frame is always valid.
    unsafe { (*frames::current()).site }
}

fn new_block(size: usize) -> Option<&'static Object> {
    imports::watch_libraries();
    allocate(size, GRANULE, Kind::Heap, caller())
}

extern "C" fn malloc(size: usize) -> usize {
    new_block(size).inspect(|block| block.blank(0)).map_or(0, |block| block.start)
}

extern "C" fn calloc(count: usize, size: usize) -> usize {
    let Some(block) = new_block(count.saturating_mul(size)) else { return 0 };
    // SAFETY: the block is new and of that size.
    unsafe { (block.start as *mut u8).write_bytes(0, block.size) };
    block.start
}

/// C++'s `operator new`. If there is no room, the library's own is left to throw.
unsafe extern "C-unwind" fn new(size: usize) -> usize {
    match malloc(size) {
        // SAFETY: that is the signature of `operator new`.
        0 => unsafe {
            let real: Option<unsafe extern "C-unwind" fn(usize) -> usize> =
                std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"_Znwm".as_ptr()));
            real.map_or_else(|| report::give_up("there is not enough memory for `new`"), |real| real(size))
        },
        start => start,
    }
}

/// The block that `pointer` must be the start of; none if it is not tracked.
fn block_at(pointer: usize) -> Option<&'static Object> {
    let object = objects::find(pointer)?;
    if object.kind != Kind::Heap || object.is_dead() || object.start != pointer {
        report::bad_free(frames::current(), caller(), pointer, object);
    }
    Some(object)
}

unsafe extern "C" fn free(pointer: usize) {
    match block_at(pointer) {
        Some(block) => block.retire(caller()),
        // SAFETY: it is the program's own call, for a block that a library allocated.
        None => unsafe { libc::free(pointer as _) },
    }
}

unsafe extern "C" fn realloc(pointer: usize, size: usize) -> usize {
    let Some(old) = block_at(pointer) else {
        // SAFETY: as in `free`.
        return if pointer == 0 { malloc(size) } else { unsafe { libc::realloc(pointer as _, size) as usize } };
    };
    let new = (size > 0).then(|| new_block(size)).flatten();
    if let Some(new) = new {
        let kept = size.min(old.size);
        new.blank(kept);
        // SAFETY: both blocks have that many bytes.
        unsafe {
            access::copy_masks(new, new.start, Some(old), pointer, kept);
            (new.start as *mut u8).copy_from_nonoverlapping(pointer as *const u8, kept);
        }
    }
    if new.is_some() || size == 0 {
        old.retire(caller());
    }
    new.map_or(0, |new| new.start)
}

unsafe extern "C" fn usable_size(pointer: usize) -> usize {
    // SAFETY: as in `free`.
    objects::find(pointer).map_or_else(|| unsafe { libc::malloc_usable_size(pointer as _) }, |block| block.size)
}

/// What is called in place of the library function `name`.
pub fn replacement(name: &[u8]) -> Option<*const ()> {
    Some(match name {
        b"malloc" => malloc as _,
        b"calloc" => calloc as _,
        b"realloc" => realloc as _,
        b"malloc_usable_size" => usable_size as _,
        b"_Znwm" | b"_Znam" => new as _,
        b"free" | b"_ZdlPv" | b"_ZdaPv" | b"_ZdlPvm" | b"_ZdaPvm" => free as _,
        _ => return None,
    })
}

/// A library's own `free` or `realloc` of one of the program's blocks takes it out of our hands.
unsafe fn hand_over(pointer: usize) {
    // SAFETY: the program may no longer use it.
    block_at(pointer).into_iter().for_each(|block| unsafe { block.remove() });
}

pub unsafe extern "C" fn library_free(pointer: usize) {
    // SAFETY: it is the library's own call.
    unsafe {
        hand_over(pointer);
        libc::free(pointer as _);
    }
}

pub unsafe extern "C" fn library_realloc(pointer: usize, size: usize) -> usize {
    // SAFETY: as above.
    unsafe {
        hand_over(pointer);
        libc::realloc(pointer as _, size) as usize
    }
}
