//! The threads. A whole run may take a few milliseconds, so they must be at work within a fraction of one.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock, PoisonError, RwLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub(super) const WEIGHT_PER_THREAD: usize = 48 << 10;
/// Enough for recursion to [`crate::MAX_NESTING`] in an unoptimised build.
const STACK_BYTES: usize = 16 << 20;
/// How long a thread with nothing to do keeps looking before it sleeps.
const WAKEFULNESS: Duration = Duration::from_millis(3);
/// How long a thread that has finished its share of a job waits for the others before it sleeps.
const PATIENCE: Duration = Duration::from_millis(2);

static THREADS: OnceLock<usize> = OnceLock::new();
static POOL: Mutex<Option<Pool>> = Mutex::new(None);

thread_local! {
    /// Whether this thread is sharing a job. The others are then busy too, so a job within it is not shared.
    static IS_SHARING: Cell<bool> = const { Cell::new(false) };
}

/// Threads start only when a job deserves them, as starting many takes longer than a light job does.
struct Pool {
    shared: Arc<rayon::ThreadPool>,
    unstarted: Vec<rayon::ThreadBuilder>,
    started: usize,
}

impl Pool {
    fn new() -> Option<Self> {
        let mut unstarted = Vec::new();
        let builder = rayon::ThreadPoolBuilder::new().num_threads(threads() - 1).spawn_handler(|thread| {
            unstarted.push(thread);
            Ok(())
        });
        let shared = Arc::new(builder.build().ok()?);
        Some(Self { shared, unstarted, started: 0 })
    }

    /// Has up to `count` threads running, and says how many of them are.
    fn start(&mut self, count: usize) -> usize {
        while self.started < count
            && let Some(thread) = self.unstarted.pop()
            && let Ok(handle) = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| thread.run())
        {
            keep_apart(&handle);
            self.started += 1;
        }
        self.started.min(count)
    }
}

/// Keeps `thread` off the core that the caller is on. Linux may otherwise leave the two there together for 10 ms.
pub fn keep_apart<T>(thread: &JoinHandle<T>) {
    #[cfg(target_os = "linux")]
    // SAFETY: a set is plain bits, the core is within it, and the handle keeps the thread's id valid.
    // If the set ends up empty, the call fails and changes nothing.
    unsafe {
        use std::os::unix::thread::JoinHandleExt;
        let (mut cores, size) = (std::mem::zeroed::<libc::cpu_set_t>(), size_of::<libc::cpu_set_t>());
        if let core @ 0..libc::CPU_SETSIZE = libc::sched_getcpu()
            && libc::sched_getaffinity(0, size, &mut cores) == 0
        {
            libc::CPU_CLR(core as usize, &mut cores);
            libc::pthread_setaffinity_np(thread.as_pthread_t() as _, size, &cores);
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = thread;
}

/// Sets the number of threads, the caller's included. It has no effect once parallel work has begun.
pub fn set_threads(count: usize) {
    THREADS.get_or_init(|| count.max(1));
}

/// The number of threads: by default, one per available core.
pub fn threads() -> usize {
    *THREADS.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// A small number that differs between the threads that share a job.
#[inline]
pub fn thread_number() -> usize {
    rayon::current_thread_index().map_or(0, |index| index + 1)
}

/// The pool, and how many of its threads a job deserves; none if it deserves none.
fn helpers(items: usize, weight: usize) -> Option<(Arc<rayon::ThreadPool>, usize)> {
    let wanted = items.min(weight / WEIGHT_PER_THREAD);
    if wanted < 2 || IS_SHARING.get() || threads() < 2 {
        return None;
    }
    let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    *pool = pool.take().or_else(Pool::new);
    pool.as_mut().map(|pool| (pool.shared.clone(), pool.start(wanted.min(threads()) - 1)))
}

/// Lets the other threads end, for a process that is about to run someone else's program. Later work starts new ones.
pub fn end_threads() {
    POOL.lock().unwrap_or_else(PoisonError::into_inner).take();
}

/// Starts the threads for work of this `weight` that is coming, so that they are running when it does.
pub fn prepare(weight: usize) {
    let Some((pool, count)) = helpers(usize::MAX, weight) else { return };
    static WARMED: Once = Once::new();
    WARMED.call_once(|| pool.spawn(move || warm_heap(((4 << 20) + weight / 3).min(32 << 20))));
    stay_awake(&pool, count);
}

/// Has the system back `bytes` of the heap with memory, so that the caller's first, serial steps do not wait for that.
fn warm_heap(bytes: usize) {
    const BLOCK: usize = 1 << 20;
    let touched = || {
        let mut block = Vec::<u8>::with_capacity(BLOCK);
        block.push(1);
        std::hint::black_box(block)
    };
    drop(std::iter::repeat_with(touched).take(bytes / BLOCK).collect::<Vec<_>>());
}

/// Has `count` threads look for work for a little while. Jobs follow each other within a millisecond or so, and
/// waking a thread can take longer than that, or leave it queued on the core that woke it.
fn stay_awake(pool: &rayon::ThreadPool, count: usize) {
    static AWAKE: AtomicUsize = AtomicUsize::new(0);
    while AWAKE.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |awake| (awake < count).then_some(awake + 1)).is_ok()
    {
        pool.spawn(|| {
            let mut last_job = Instant::now();
            while last_job.elapsed() < WAKEFULNESS {
                match rayon::yield_now() {
                    Some(rayon::Yield::Executed) => last_job = Instant::now(),
                    _ => {
                        // A pause leaves more of a shared core to its other thread than a system call does.
                        (0..256).for_each(|_| std::hint::spin_loop());
                        std::thread::yield_now();
                    }
                }
            }
            AWAKE.fetch_sub(1, Ordering::Relaxed);
        });
    }
}

/// Work that other threads may join for as long as it is offered. One that is late, because other processes have its
/// core, is not waited for.
struct Offer {
    /// A thread holds this for reading while it works.
    work: RwLock<Option<&'static (dyn Fn() + Sync)>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Offer {
    fn join(&self) {
        let offered = self.work.read().unwrap_or_else(PoisonError::into_inner);
        let Some(work) = *offered else { return };
        IS_SHARING.set(true);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
        IS_SHARING.set(false);
    }

    /// Waits for those who have joined, and lets no more in.
    fn withdraw(&self) {
        // They are about to finish, and to sleep or yield would give the core away for much longer.
        let start = Instant::now();
        while self.work.try_write().is_err() && start.elapsed() < PATIENCE {
            std::hint::spin_loop();
        }
        *self.work.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Runs `work` on the calling thread and on as many others as the job deserves, if they come in time.
pub(super) fn run_workers(items: usize, weight: usize, work: impl Fn() + Sync) {
    let Some((pool, count)) = helpers(items, weight) else { return work() };
    stay_awake(&pool, count);
    // SAFETY: the reference is used only under the offer's lock, and `withdraw` takes it back before `work` is gone.
    // Nothing in between unwinds, as `join` catches the panics of `work`.
    let work = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(&work) };
    let offer = Arc::new(Offer { work: RwLock::new(Some(work)), panic: Mutex::new(None) });
    for offer in std::iter::repeat_n(offer.clone(), count) {
        pool.spawn(move || offer.join());
    }
    offer.join();
    offer.withdraw();
    if let Some(panic) = offer.panic.lock().unwrap_or_else(PoisonError::into_inner).take() {
        resume_unwind(panic);
    }
}
