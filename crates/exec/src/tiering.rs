//! Recompiles hot functions with the optimising tier, on another thread.
//!
//! A function's first code counts its calls and the rounds of its loops. When a counter runs out, the function is
//! queued, and later calls get the optimised code. If its loops still count after that, some call is staying in
//! them; then the rest of the function is compiled from the outermost loop on, and that call continues there.

use crate::Error;
use crate::lazy::{self, LAZY_OFFSET, STUB_BYTES};
use crate::linker::{Linker, Shared};
use codegen::{Compiler, LOOP_COUNTER_BYTES, RelocKind};
use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicI32, Ordering};
use std::thread::JoinHandle;

/// How many calls make a function hot, and how many rounds of a loop pass between two looks at it.
const HOT_CALLS: i32 = 500;
const HOT_ROUNDS: i32 = 10_000;
/// After this many more looks, an inner loop stops waiting for the outermost one to come round.
const PATIENCE: u32 = 64;
const STACK_BYTES: usize = 16 << 20;

#[repr(C)]
pub struct LoopCounter {
    remaining: AtomicI32,
    callable: u32,
    number: u32,
}

const _: () = assert!(size_of::<LoopCounter>() == LOOP_COUNTER_BYTES);

#[derive(Clone, Copy, Default)]
pub struct Loop {
    /// How often it has been found hot since the function was optimised.
    looks: u32,
    /// The optimised code that goes on from its head.
    continuation: Option<usize>,
}

/// How far a function has got.
#[derive(Default)]
pub struct Heat {
    is_requested: bool,
    /// Its optimised code's entry.
    pub optimised: Option<usize>,
    /// The first of its counters.
    pub counters: usize,
    loops: Vec<Loop>,
}

#[derive(Clone, Copy)]
enum Job {
    Function(usize),
    /// From this loop of the callable on, or from the outermost around it.
    Loop {
        index: usize,
        number: usize,
        is_outermost: bool,
    },
}

#[derive(Default)]
pub struct Queue {
    jobs: VecDeque<Job>,
    /// The thread, the process that it belongs to, and whether it is still taking jobs.
    worker: Option<(JoinHandle<()>, u32)>,
    is_working: bool,
}

/// Held while the thread does a job, and during `fork`, so that a child finds no lock taken.
struct ForkLock(UnsafeCell<libc::pthread_mutex_t>);

// SAFETY: a pthread mutex is made to be shared.
unsafe impl Sync for ForkLock {}

static FORK_LOCK: ForkLock = ForkLock(UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER));

extern "C" fn hold_off_forks() {
    // SAFETY: the mutex is initialised and never moves.
    unsafe { libc::pthread_mutex_lock(FORK_LOCK.0.get()) };
}

extern "C" fn allow_forks() {
    // SAFETY: as above, and this thread holds it.
    unsafe { libc::pthread_mutex_unlock(FORK_LOCK.0.get()) };
}

/// Called by a loop whose counter has run out. Gives the code to go on in, or zero.
pub extern "C" fn hot_loop(counter: &LoopCounter, shared: &Shared<'_>) -> usize {
    counter.remaining.store(HOT_ROUNDS, Ordering::Relaxed);
    let (index, number) = (counter.callable as usize, counter.number as usize);
    lazy::on_demand(shared, |linker| {
        let heat = &mut linker.callables[index].heat;
        let (is_optimised, own) = (heat.optimised.is_some(), &mut heat.loops[number]);
        own.looks = own.looks.saturating_add(is_optimised.into());
        match *own {
            Loop { continuation: Some(code), .. } => return Ok(code),
            Loop { looks: looks @ (1 | PATIENCE), .. } => {
                linker.enqueue(shared, Job::Loop { index, number, is_outermost: looks == 1 })
            }
            _ => linker.request_optimised(shared, index),
        }
        Ok(0)
    })
}

impl<'m> Linker<'m> {
    /// Gives the function its counters, and code that counts a call and goes on to `entry`. When it is hot, that goes
    /// through the stub's second half instead.
    pub fn add_counters(&mut self, index: usize, loop_count: usize, entry: usize) -> Result<usize, Error> {
        let counter = |number| [HOT_ROUNDS as u32, index as u32, number].into_iter().flat_map(u32::to_le_bytes);
        let counters = self.memory.data_from(&(0..loop_count as u32).flat_map(counter).collect::<Vec<_>>(), 4)?;
        self.callables[index].heat = Heat { counters, loops: vec![Loop::default(); loop_count], ..Heat::default() };
        // `subl $1, calls(%rip); jns entry; jmp stub`
        const COUNT_CALL: [u8; 18] = [0x83, 0x2D, 0, 0, 0, 0, 1, 0x0F, 0x89, 0, 0, 0, 0, 0xE9, 0, 0, 0, 0];
        let (calls, code) = (self.memory.data_from(&HOT_CALLS.to_le_bytes(), 4)?, self.memory.code(&COUNT_CALL, 2, 0)?);
        for (field, target, end) in
            [(2, calls, 5), (9, entry, 4), (14, self.stubs + STUB_BYTES * index + LAZY_OFFSET, 4)]
        {
            self.patch(code + field, RelocKind::Relative(4), target, -end)?;
        }
        Ok(code)
    }

    pub fn request_optimised(&mut self, shared: &Shared<'m>, index: usize) {
        let callable = &mut self.callables[index];
        if let Some(code) = callable.code.filter(|_| !std::mem::replace(&mut callable.heat.is_requested, true)) {
            self.pending_slots.push((index, code.entry));
            self.enqueue(shared, Job::Function(index));
        }
    }

    /// Signals are blocked here, and so in the thread.
    fn enqueue(&mut self, shared: &Shared<'m>, job: Job) {
        static GUARD_FORKS: std::sync::Once = std::sync::Once::new();
        self.queue.jobs.push_back(job);
        if self.queue.is_working
            && self.queue.worker.as_ref().is_some_and(|&(_, process)| process == std::process::id())
        {
            return;
        }
        GUARD_FORKS.call_once(|| {
            // SAFETY: the handlers only take and release the lock.
            unsafe { libc::pthread_atfork(Some(hold_off_forks), Some(allow_forks), Some(allow_forks)) };
        });
        // The last one no longer needs the linker.
        join(self.queue.worker.take());
        let builder = std::thread::Builder::new().name("optimiser".into()).stack_size(STACK_BYTES);
        // SAFETY: the engine joins the thread before anything that it borrows goes away.
        let worker = unsafe { builder.spawn_unchecked(|| work(shared)) };
        worker.iter().for_each(ir_core::parallel::keep_apart);
        // With no thread, the program just stays slower.
        (self.queue.is_working, self.queue.worker) =
            (worker.is_ok(), worker.ok().map(|worker| (worker, std::process::id())));
    }
}

/// A forked child has its parent's handle, but no such thread.
fn join(worker: Option<(JoinHandle<()>, u32)>) {
    match worker {
        Some((worker, process)) if process == std::process::id() => _ = worker.join(),
        other => std::mem::forget(other),
    }
}

/// Drops the jobs that are waiting, and waits for the current one.
pub fn stop(shared: &Shared<'_>) {
    let worker = std::mem::take(&mut shared.lock().queue).worker;
    join(worker);
}

fn work(shared: &Shared<'_>) {
    let mut compilers = Vec::new();
    loop {
        hold_off_forks();
        let job = {
            let mut linker = shared.lock();
            compilers.extend(linker.units[compilers.len()..].iter().map(|unit| unit.compiler.another()));
            linker.queue.is_working = !linker.queue.jobs.is_empty();
            linker.queue.jobs.pop_front()
        };
        // The first code is as good if this fails, only slower.
        let is_done = job.map(|job| run(shared, &mut compilers, job)).is_none();
        allow_forks();
        if is_done {
            return;
        }
    }
}

fn run<'m>(shared: &Shared<'m>, compilers: &mut [Compiler<'m>], job: Job) -> Option<()> {
    let (Job::Function(index) | Job::Loop { index, .. }) = job;
    let owner = shared.lock().callables[index].owner;
    let (bodies, compiler) = (shared.lock().units[owner.unit].source.bodies, &mut compilers[owner.unit]);
    let number = match job {
        Job::Function(_) => None,
        Job::Loop { number, is_outermost: true, .. } => Some(compiler.outermost_loop(bodies, owner.id, number).ok()?),
        Job::Loop { number, .. } => Some(number),
    };
    if number.is_some_and(|number| shared.lock().callables[index].heat.loops[number].continuation.is_some()) {
        return None;
    }
    let (code, origins) = compiler.compile_optimised(bodies, owner.id, number).ok()?;
    let mut linker = shared.lock();
    let placed = linker.place(&code).ok()?;
    linker.callables[index].versions.push((placed, origins, number.is_some()));
    if number.is_none() {
        linker.callables[index].heat.optimised = Some(placed.entry);
        linker.pending_slots.push((index, placed.entry));
    }
    if linker.finish_placing(owner, placed, code).is_err() {
        linker.callables[index].heat.optimised = None;
        linker.pending_slots.clear();
        return None;
    }
    linker.commit().ok()?;
    let (heat, number) = (&mut linker.callables[index].heat, number?);
    heat.loops[number].continuation = Some(placed.entry);
    // SAFETY: that is one of the function's counters, in the engine's memory.
    unsafe { (*(heat.counters as *const LoopCounter).add(number)).remaining.store(0, Ordering::Relaxed) };
    Some(())
}
