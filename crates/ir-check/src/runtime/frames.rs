//! The calls that are under way in each thread, and their `alloca`s.
//!
//! Frames are an array, so a function finds its caller's just below its own. One that was called by unchecked code
//! gets a blank frame put below it, in which all arguments are defined.

use super::objects::{GRANULE, Kind, Object};
use super::{heap, report, reserve};
use crate::Site;
use std::cell::Cell;
use std::collections::VecDeque;
use std::mem::offset_of;

/// More than any native stack has room for.
const MAX_FRAMES: usize = 1 << 22;
/// Smaller `alloca`s are used again by their own thread, which is much quicker than freeing them.
const MAX_SPARE_SIZE: usize = 4096;
/// How many of one size must die after one before it is used again.
const SPARE_DELAY: usize = 64;

#[derive(Clone, Copy)]
#[repr(C)]
struct Slot {
    mask: u64,
    origin: Site,
}

/// One call. Checked code reads and writes it directly.
#[repr(C)]
pub struct Frame {
    /// The call that it is making, or else its function; nothing in a blank frame.
    pub(super) site: Site,
    /// The type of that call, and its callee until that has started.
    signature: u32,
    callee: usize,
    pub(super) loaded_origin: Site,
    pub(super) stored_origin: Site,
    /// How many `alloca`s the thread had when it began.
    first_alloca: usize,
    thread: *mut Thread,
    result: Slot,
    arguments: [Slot; Self::MAX_ARGUMENTS],
}

impl Frame {
    pub const MAX_ARGUMENTS: usize = 8;
    pub const CALLER: isize = -(size_of::<Self>() as isize);
    pub const SITE: isize = offset_of!(Self, site) as isize;
    pub const SIGNATURE: isize = offset_of!(Self, signature) as isize;
    pub const CALLEE: isize = offset_of!(Self, callee) as isize;
    pub const LOADED_ORIGIN: isize = offset_of!(Self, loaded_origin) as isize;
    pub const STORED_ORIGIN: isize = offset_of!(Self, stored_origin) as isize;
    pub const RESULT: isize = offset_of!(Self, result) as isize;
    /// Within a slot, which starts with the mask.
    pub const ORIGIN: isize = offset_of!(Slot, origin) as isize;

    pub fn argument(index: usize) -> isize {
        (offset_of!(Self, arguments) + index * size_of::<Slot>()) as isize
    }
}

struct Thread {
    /// The first frame is blank, and is never left.
    first: *mut Frame,
    top: *mut Frame,
    allocas: Vec<&'static Object>,
    /// By size: dead `alloca`s that wait to be used again, oldest first.
    spares: Vec<VecDeque<&'static Object>>,
}

thread_local! {
    /// It has no destructor, since the program's own may run later.
    static THREAD: Cell<*mut Thread> = const { Cell::new(std::ptr::null_mut()) };
}

#[inline]
fn thread() -> *mut Thread {
    if THREAD.get().is_null() {
        let first = reserve(MAX_FRAMES * size_of::<Frame>()).cast();
        THREAD.set(Box::into_raw(Box::new(Thread { first, top: first, allocas: Vec::new(), spares: Vec::new() })));
    }
    THREAD.get()
}

/// The innermost frame of this thread.
pub fn current() -> *mut Frame {
    // SAFETY: the structure is this thread's own, and is never freed.
    unsafe { (*thread()).top }
}

/// The sites of `frame` and of its callers, innermost first.
pub fn sites(frame: *mut Frame) -> Vec<Site> {
    // SAFETY: the frames from the first to this one are in one array.
    unsafe { (0..=frame.offset_from_unsigned((*thread()).first)).map(|depth| (*frame.sub(depth)).site).collect() }
}

pub unsafe extern "C" fn enter(site: Site, address: usize, signature: u32) -> *mut Frame {
    // SAFETY: the structures are this thread's own, and there is room for two more frames.
    unsafe {
        let thread = thread();
        let mut caller = (*thread).top;
        if caller.offset_from_unsigned((*thread).first) + 3 > MAX_FRAMES {
            report::give_up("calls nest too deeply to be checked");
        } else if std::mem::take(&mut (*caller).callee) != address {
            caller = caller.add(1);
            caller.write_bytes(0, 1);
        } else if (*caller).signature != signature {
            report::check_signature(caller, (*caller).site, site);
            (*caller).arguments.iter_mut().for_each(|slot| slot.mask = 0);
        }
        let frame = caller.add(1);
        (*thread).top = frame;
        ((*frame).site, (*frame).callee, (*frame).first_alloca, (*frame).thread) =
            (site, 0, (*thread).allocas.len(), thread);
        frame
    }
}

pub unsafe extern "C" fn restore_stack(frame: *mut Frame, count: usize) {
    // SAFETY: a frame's thread is the current one.
    let Thread { allocas, spares, .. } = unsafe { &mut *(*frame).thread };
    while allocas.len() > count
        && let Some(object) = allocas.pop()
    {
        match spares.get_mut(object.size).filter(|spares| spares.len() < 4 * SPARE_DELAY) {
            Some(spares) => {
                object.end(Site::default());
                spares.push_back(object);
            }
            None => object.retire(Site::default()),
        }
    }
}

pub unsafe extern "C" fn save_stack(frame: *mut Frame) -> usize {
    // SAFETY: as above.
    unsafe { (*(*frame).thread).allocas.len() }
}

pub unsafe extern "C" fn leave(frame: *mut Frame) {
    // SAFETY: a frame has one below it, and a blank one has another.
    unsafe {
        restore_stack(frame, (*frame).first_alloca);
        let caller = frame.sub(1);
        (*(*frame).thread).top = if (*caller).site == Site::default() { caller.sub(1) } else { caller };
    }
}

pub unsafe extern "C" fn resume(frame: *mut Frame) {
    // SAFETY: the frames up to the top are still as they were left.
    unsafe {
        let top = std::mem::replace(&mut (*(*frame).thread).top, frame);
        let mut abandoned = (1..=top.offset_from(frame)).map(|above| frame.offset(above));
        if let Some(callee) = abandoned.find(|&callee| (*callee).site != Site::default()) {
            restore_stack(frame, (*callee).first_alloca);
        }
    }
}

pub unsafe extern "C" fn allocate(frame: *mut Frame, site: Site, size: usize, align: usize) -> usize {
    /// No thread's stack is expected to be larger.
    const MAX_SIZE: usize = 1 << 30;
    // SAFETY: a frame's thread is the current one.
    let Thread { allocas, spares, .. } = unsafe { &mut *(*frame).thread };
    if (spares.len()..MAX_SPARE_SIZE).contains(&size) {
        spares.resize_with(size + 1, VecDeque::new);
    }
    let waiting = spares.get_mut(size).filter(|spares| spares.len() > SPARE_DELAY && align <= GRANULE);
    let spare = waiting.and_then(VecDeque::pop_front).inspect(|object| object.revive(site));
    let object = spare.or_else(|| (size <= MAX_SIZE).then(|| heap::allocate(size, align, Kind::Stack, site))?);
    let object = object.unwrap_or_else(|| report::huge_alloca(frame, site, size));
    object.blank(0);
    allocas.push(object);
    object.start
}
