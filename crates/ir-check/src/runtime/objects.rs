//! Which object each address belongs to, and which of its bits are undefined.
//!
//! An object starts at a multiple of [`GRANULE`] and owns at least one byte past its end, so a pointer just past it is
//! still its own. Memory that belongs to no object, such as a library's, is not checked.
//!
//! Undefined bits hold [`PATTERN`] in the program's own memory. Libraries write without telling us; a bit that no
//! longer holds the pattern has been written.

use super::reserve;
use crate::{Program, Site};
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::sync::{Mutex, PoisonError};

pub const GRANULE: usize = 16;
/// It is in no UTF-8 text, and makes no valid pointer.
pub const PATTERN: u8 = 0xF7;
/// How much dead memory is kept from being used again, so that uses of it are caught.
const QUARANTINE_BYTES: usize = 16 << 20;
const WORD: usize = 8;
const REGION_BITS: u32 = 30;
const ADDRESS_BITS: u32 = 47;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Variable,
    Constant,
    Stack,
    Heap,
}

pub struct Object {
    pub start: usize,
    pub size: usize,
    pub kind: Kind,
    made_at: AtomicU32,
    /// The site that freed it, or `u32::MAX` if that is not known; 0 while it lives.
    pub ended_at: AtomicU32,
    /// Whether any of its masks may be set.
    pub has_undefined: AtomicBool,
    /// A byte for each of its own, and a word to spare: the bits that are undefined.
    masks: AtomicPtr<u8>,
    /// For each four of its bytes, the site that made them undefined, if that is not `made_at`.
    origins: AtomicPtr<Site>,
}

type Owner = AtomicPtr<Object>;

/// For each region of the address space that has objects, the owner of each granule.
static REGIONS: [AtomicPtr<Owner>; 1 << (ADDRESS_BITS - REGION_BITS)] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; _];
/// Dead objects, oldest first, and their total size.
static QUARANTINE: Mutex<(VecDeque<&'static Object>, usize)> = Mutex::new((VecDeque::new(), 0));

#[inline]
fn owner(address: usize) -> Option<&'static Owner> {
    let region = REGIONS.get(address >> REGION_BITS)?.load(Acquire);
    // SAFETY: a region's table is never unmapped, and has an entry for each of its granules.
    (!region.is_null()).then(|| unsafe { &*region.add((address & ((1 << REGION_BITS) - 1)) / GRANULE) })
}

/// The object that `address` is in or just past. It stays valid until well after its death.
#[inline]
pub fn find(address: usize) -> Option<&'static Object> {
    // SAFETY: an object is taken out of the tables before it is dropped.
    unsafe { owner(address)?.load(Acquire).as_ref() }
}

/// A zeroed array that is made at its first use and freed with its object.
fn lazily<T: Default + Clone>(slot: &AtomicPtr<T>, len: usize) -> *mut T {
    if slot.load(Acquire).is_null() {
        let new = Box::into_raw(vec![T::default(); len].into_boxed_slice());
        if slot.compare_exchange(std::ptr::null_mut(), new.cast(), Release, Relaxed).is_err() {
            // SAFETY: another thread was first, so nothing else has seen this one.
            drop(unsafe { Box::from_raw(new) });
        }
    }
    slot.load(Acquire)
}

impl Object {
    /// Starts to track memory whose contents are defined.
    pub fn add(start: usize, size: usize, kind: Kind, made_at: Site) -> &'static Self {
        let (ended_at, has_undefined, masks, origins) = Default::default();
        let made_at = made_at.0.into();
        let object = Box::leak(Box::new(Self { start, size, kind, made_at, ended_at, has_undefined, masks, origins }));
        for region in &REGIONS[start >> REGION_BITS..=(start + size) >> REGION_BITS] {
            if region.load(Acquire).is_null() {
                let table = reserve((1 << REGION_BITS) / GRANULE * size_of::<Owner>());
                let _ = region.compare_exchange(std::ptr::null_mut(), table.cast(), Release, Relaxed);
            }
        }
        let pointer = std::ptr::from_mut(object);
        object.owners().for_each(|owner| owner.store(pointer, Release));
        object
    }

    fn owners(&self) -> impl Iterator<Item = &'static Owner> + use<> {
        (self.start..=self.start + self.size).step_by(GRANULE).filter_map(owner)
    }

    pub fn made_at(&self) -> Site {
        Site(self.made_at.load(Relaxed))
    }

    /// Ends its life at a site, which may be unknown.
    pub fn end(&self, at: Site) {
        self.ended_at.store(if at == Site::default() { u32::MAX } else { at.0 }, Relaxed);
    }

    /// Gives a dead object a new life.
    pub fn revive(&self, at: Site) {
        self.made_at.store(at.0, Relaxed);
        self.ended_at.store(0, Relaxed);
    }

    #[inline]
    pub fn is_dead(&self) -> bool {
        self.ended_at.load(Relaxed) != 0
    }

    /// Stops tracking it. Nothing may use it afterwards.
    pub unsafe fn remove(&self) {
        self.owners().for_each(|owner| owner.store(std::ptr::null_mut(), Release));
        // SAFETY: these are the boxes that `lazily` and `add` made, with the same lengths.
        unsafe {
            let (masks, origins) = (self.masks.load(Acquire), self.origins.load(Acquire));
            drop(
                (!masks.is_null()).then(|| Box::from_raw(std::ptr::slice_from_raw_parts_mut(masks, self.size + WORD))),
            );
            drop(
                (!origins.is_null())
                    .then(|| Box::from_raw(std::ptr::slice_from_raw_parts_mut(origins, self.size / 4 + 1))),
            );
            drop(Box::from_raw(std::ptr::from_ref(self).cast_mut()));
        }
    }

    /// Ends the life of an object whose memory came from `malloc`. The memory is freed some time later.
    pub fn retire(&'static self, at: Site) {
        self.end(at);
        let (queue, total) = &mut *QUARANTINE.lock().unwrap_or_else(PoisonError::into_inner);
        let weight = |object: &Self| object.size + 16 * GRANULE;
        while let Some(oldest) = queue.pop_front_if(|_| *total > QUARANTINE_BYTES) {
            *total -= weight(oldest);
            let start = oldest.start;
            // SAFETY: only the quarantine still holds it, and its memory has not been freed.
            unsafe {
                oldest.remove();
                libc::free(start as _);
            }
        }
        *total += weight(self);
        queue.push_back(self);
    }

    /// The masks from `address` on, which must be inside the object. They are written as racily as the memory is.
    #[inline]
    pub fn masks(&self, address: usize) -> *mut u8 {
        let masks = self.masks.load(Acquire);
        (if masks.is_null() { lazily(&self.masks, self.size + WORD) } else { masks }).wrapping_add(address - self.start)
    }

    /// The site that made the byte at `address`, which must be inside the object, undefined.
    pub unsafe fn origin(&self, address: usize) -> Site {
        let origins = self.origins.load(Acquire);
        // SAFETY: the array covers the object.
        let known = (!origins.is_null()).then(|| unsafe { *origins.add((address - self.start) / 4) });
        known.filter(|&site| site != Site::default()).unwrap_or(self.made_at())
    }

    /// Notes that the byte at `address`, which must be inside the object, has undefined bits from `origin`.
    pub unsafe fn set_origin(&self, address: usize, origin: Site) {
        self.has_undefined.store(true, Relaxed);
        // SAFETY: as above.
        unsafe { *lazily(&self.origins, self.size / 4 + 1).add((address - self.start) / 4) = origin };
    }

    /// Makes everything from `offset` on undefined.
    pub fn blank(&self, offset: usize) {
        let (address, length) = (self.start + offset, self.size - offset);
        self.has_undefined.store(true, Relaxed);
        // SAFETY: the object is alive and writable, and its arrays cover it.
        unsafe {
            std::ptr::write_bytes(address as *mut u8, PATTERN, length);
            self.masks(address).write_bytes(0xFF, length);
            let origins = self.origins.load(Acquire);
            if offset == 0 && !origins.is_null() {
                origins.write_bytes(0, self.size / 4 + 1);
            }
        }
    }

    /// Whether any of some bytes that are inside the object is marked undefined.
    #[inline(always)]
    pub unsafe fn is_marked(&self, address: usize, length: usize) -> bool {
        // SAFETY: the masks cover the object, with a word to spare.
        self.has_undefined.load(Relaxed)
            && unsafe {
                match length {
                    1..=WORD => self.masks(address).cast::<u64>().read_unaligned() << (64 - 8 * length) != 0,
                    _ => {
                        std::slice::from_raw_parts(self.masks(address), length).iter().fold(0, |any, mask| any | mask)
                            != 0
                    }
                }
            }
    }

    /// Makes bytes that are inside the object defined.
    #[inline]
    pub unsafe fn define(&self, address: usize, length: usize) {
        if self.has_undefined.load(Relaxed) {
            // SAFETY: the masks cover the object.
            unsafe {
                let masks = self.masks(address);
                match length {
                    1 => masks.write(0),
                    4 => masks.cast::<u32>().write_unaligned(0),
                    WORD => masks.cast::<u64>().write_unaligned(0),
                    _ => masks.write_bytes(0, length),
                }
            }
            if length == self.size {
                self.has_undefined.store(false, Relaxed);
            }
        }
    }
}

pub extern "C" fn add_global(site: Site, start: usize, size: usize) {
    let program = Program::get();
    let variable = program.locate(site).and_then(|(id, _)| program.module[id].as_variable());
    // A definition in another file may have taken its place.
    if start.is_multiple_of(GRANULE) && find(start).is_none() {
        Object::add(
            start,
            size,
            if variable.is_some_and(|own| own.is_constant) { Kind::Constant } else { Kind::Variable },
            site,
        );
    }
}
