//! Loads, stores and copies.

use super::frames::Frame;
use super::objects::{self, Kind, Object, PATTERN};
use super::report;
use crate::Site;

/// Addresses below this are null pointers with an offset.
pub const NULL_PAGE: usize = 4096;

/// One use of memory.
#[derive(Clone, Copy)]
pub struct Span {
    /// The pointer that the address was derived from.
    pub base: usize,
    pub address: usize,
    pub size: usize,
    pub is_write: bool,
}

/// The object that holds `span`; none if it is not tracked. Stops the program if the access is wrong.
#[inline(always)]
pub fn check(frame: *mut Frame, site: Site, span: Span) -> Option<&'static Object> {
    let Some(object) = objects::find(span.base).or_else(|| objects::find(span.address)) else {
        if span.address < NULL_PAGE {
            report::bad_access(frame, site, span, None);
        }
        return None;
    };
    let is_inside =
        object.size.checked_sub(span.address.wrapping_sub(object.start)).is_some_and(|room| span.size <= room);
    if !is_inside || object.is_dead() || (span.is_write && object.kind == Kind::Constant) {
        report::bad_access(frame, site, span, Some(object));
    }
    Some(object)
}

/// The address of the first byte with an undefined bit, among bytes that are inside `object`.
#[inline(always)]
pub unsafe fn first_undefined(object: &Object, address: usize, size: usize) -> Option<usize> {
    // SAFETY: the caller vouches for the range.
    unsafe {
        object.is_marked(address, size).then_some(())?;
        let (masks, bytes) = (object.masks(address), address as *const u8);
        let first = (0..size).find(|&at| *masks.add(at) != 0)?;
        if (first..size).any(|at| (*bytes.add(at) ^ PATTERN) & *masks.add(at) != 0) {
            object.define(address, size);
            return None;
        }
        Some(address + first)
    }
}

pub extern "C" fn peek(frame: *mut Frame, site: Site, base: usize, address: usize, size: usize) {
    check(frame, site, Span { base, address, size, is_write: false });
}

pub extern "C" fn overwrite(frame: *mut Frame, site: Site, base: usize, address: usize, size: usize) {
    if let Some(object) = check(frame, site, Span { base, address, size, is_write: true }) {
        // SAFETY: the range has just been checked.
        unsafe { object.define(address, size) };
    }
}

/// Checks a load, and gives its masks if any is set.
#[inline(always)]
unsafe fn load(frame: *mut Frame, site: Site, base: usize, address: usize, size: usize) -> Option<*const u8> {
    let object = check(frame, site, Span { base, address, size, is_write: false })?;
    // SAFETY: the range has just been checked, and the frame is the caller's.
    unsafe { (*frame).loaded_origin = object.origin(first_undefined(object, address, size)?) };
    Some(object.masks(address))
}

pub unsafe extern "C" fn load_word(frame: *mut Frame, site: Site, base: usize, address: usize, size: usize) -> u64 {
    // SAFETY: there are `size` masks, and that is at most 8.
    unsafe {
        load(frame, site, base, address, size)
            .map_or(0, |masks| (0..size).rev().fold(0, |high, at| high << 8 | u64::from(*masks.add(at))))
    }
}

pub unsafe extern "C" fn load_bytes(
    frame: *mut Frame,
    site: Site,
    base: usize,
    address: usize,
    size: usize,
    out: *mut u8,
) {
    // SAFETY: `out` has room for `size` masks.
    unsafe {
        match load(frame, site, base, address, size) {
            Some(masks) => out.copy_from_nonoverlapping(masks, size),
            None => out.write_bytes(0, size),
        }
    }
}

#[inline(always)]
unsafe fn store(frame: *mut Frame, site: Site, base: usize, address: usize, bytes: &[u8], masks: &[u8]) {
    let object = check(frame, site, Span { base, address, size: bytes.len(), is_write: true });
    let target = address as *mut u8;
    // SAFETY: the range has been checked, or else it is the program's own store to memory that is not tracked.
    unsafe {
        match bytes.len() {
            // Whole words are stored whole, as other threads may be reading.
            8 => target.cast::<[u8; 8]>().write(*bytes.as_ptr().cast()),
            1 => target.write(bytes[0]),
            4 => target.cast::<[u8; 4]>().write(*bytes.as_ptr().cast()),
            _ => target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()),
        }
        let Some(object) = object else { return };
        object.define(address, bytes.len());
        for (at, &mask) in masks.iter().enumerate().filter(|&(_, &mask)| mask != 0) {
            object.set_origin(address + at, (*frame).stored_origin);
            (*object.masks(address + at), *target.add(at)) = (mask, bytes[at] & !mask | PATTERN & mask);
        }
    }
}

pub unsafe extern "C" fn store_word(
    frame: *mut Frame,
    site: Site,
    base: usize,
    address: usize,
    size: usize,
    value: u64,
    mask: u64,
) {
    // SAFETY: the frame is the caller's, and the program is about to store there itself.
    unsafe {
        store(
            frame,
            site,
            base,
            address,
            &value.to_le_bytes()[..size],
            &mask.to_le_bytes()[..if mask == 0 { 0 } else { size }],
        )
    }
}

/// `both` holds the value and then its masks.
pub unsafe extern "C" fn store_bytes(
    frame: *mut Frame,
    site: Site,
    base: usize,
    address: usize,
    size: usize,
    both: *const u8,
) {
    // SAFETY: the rewritten code has put `size` bytes of each there.
    unsafe {
        let (bytes, masks) = std::slice::from_raw_parts(both, 2 * size).split_at(size);
        store(frame, site, base, address, bytes, masks);
    }
}

/// Gives bytes inside `to` the masks of those inside `from`, which are about to be copied there.
pub unsafe fn copy_masks(to: &Object, target: usize, from: Option<&Object>, source: usize, size: usize) {
    // SAFETY: the caller vouches for both ranges.
    unsafe {
        let Some(from) = from.filter(|from| from.is_marked(source, size)) else { return to.define(target, size) };
        to.masks(target).copy_from(from.masks(source), size);
        for at in (0..size).filter(|&at| *to.masks(target + at) != 0) {
            to.set_origin(target + at, from.origin(source + at));
        }
    }
}

/// Lets code that is not checked write anywhere in an object.
pub extern "C" fn expose(pointer: usize) {
    if let Some(object) = objects::find(pointer) {
        // SAFETY: that is the whole of it.
        unsafe { object.define(object.start, object.size) };
    }
}

pub extern "C" fn forget_contents(alloca: usize) {
    objects::find(alloca).into_iter().filter(|object| object.kind == Kind::Stack).for_each(|object| object.blank(0));
}
