//! Spreads independent items over threads. Results keep the items' order, so output never depends on timing.
//!
//! Every call takes a `weight`, roughly the bytes of IR text that the job corresponds to. Light jobs run on the
//! calling thread alone, so small inputs start no threads.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

const WEIGHT_PER_THREAD: usize = 48 << 10;
/// Enough for recursion to [`crate::MAX_NESTING`] in an unoptimised build.
const STACK_BYTES: usize = 16 << 20;
/// How many finished buffers may wait for their turn in [`write_in_order`].
const BACKLOG: usize = 16;
/// How long a thread with nothing to do keeps looking before it sleeps.
const WAKEFULNESS: Duration = Duration::from_millis(3);

static THREADS: OnceLock<usize> = OnceLock::new();
static POOL: Mutex<Option<Arc<rayon::ThreadPool>>> = Mutex::new(None);

/// Sets the number of threads, the caller's included. It has no effect once parallel work has begun.
pub fn set_threads(count: usize) {
    THREADS.get_or_init(|| count.max(1));
}

/// The number of threads: by default, one per available core.
pub fn threads() -> usize {
    *THREADS.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// The pool, and how many of its threads a job deserves; none if it deserves none.
fn helpers(items: usize, weight: usize) -> Option<(Arc<rayon::ThreadPool>, usize)> {
    let wanted = items.min(weight / WEIGHT_PER_THREAD);
    if wanted < 2 || threads() < 2 {
        return None;
    }
    let build = || rayon::ThreadPoolBuilder::new().num_threads(threads() - 1).stack_size(STACK_BYTES).build().ok();
    let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    *pool = pool.take().or_else(|| build().map(Arc::new));
    Some((pool.clone()?, wanted.min(threads()) - 1))
}

/// Lets the other threads end, for a process that is about to run someone else's program. Later work starts new ones.
pub fn end_threads() {
    POOL.lock().unwrap_or_else(PoisonError::into_inner).take();
}

/// Starts the threads for work of this `weight` that is coming, so that they are running when it does.
pub fn prepare(weight: usize) {
    helpers(usize::MAX, weight).into_iter().for_each(|(pool, count)| stay_awake(&pool, count));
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
                    _ => std::thread::yield_now(),
                }
            }
            AWAKE.fetch_sub(1, Ordering::Relaxed);
        });
    }
}

/// Runs `work` on the calling thread and on as many others as the job deserves.
fn run_workers(items: usize, weight: usize, work: impl Fn() + Sync) {
    let Some((pool, count)) = helpers(items, weight) else { return work() };
    stay_awake(&pool, count);
    let finished = AtomicUsize::new(0);
    pool.in_place_scope(|scope| {
        for _ in 0..count {
            scope.spawn(|_| {
                work();
                finished.fetch_add(1, Ordering::Relaxed);
            });
        }
        work();
        let start = Instant::now();
        while finished.load(Ordering::Relaxed) < count && start.elapsed() < WAKEFULNESS {
            std::thread::yield_now();
        }
    });
}

/// Calls `work` for each index below `count`. Each thread has its own state, made once by `init`.
pub fn map_range<S, R: Send>(
    count: usize,
    weight: usize,
    init: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize) -> R + Sync,
) -> Vec<R> {
    if weight < 2 * WEIGHT_PER_THREAD {
        let mut state = init();
        return (0..count).map(|index| work(&mut state, index)).collect();
    }
    // Runs of neighbours keep the counter quiet and each thread's reads sequential.
    let run = (count / (threads() * 128)).clamp(1, 256);
    let (next, finished) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    run_workers(count, weight, || {
        let (mut state, mut runs) = (init(), Vec::new());
        loop {
            let start = next.fetch_add(run, Ordering::Relaxed);
            if start >= count {
                break;
            }
            let results: Vec<R> = (start..count.min(start + run)).map(|index| work(&mut state, index)).collect();
            runs.push((start, results));
        }
        finished.lock().unwrap_or_else(PoisonError::into_inner).append(&mut runs);
    });
    let mut runs = finished.into_inner().unwrap_or_else(PoisonError::into_inner);
    runs.sort_unstable_by_key(|&(start, _)| start);
    let mut results = Vec::with_capacity(count);
    runs.into_iter().for_each(|(_, mut run)| results.append(&mut run));
    results
}

/// Calls `work` for each item, as [`map_range`] does.
pub fn map<T: Sync, S, R: Send>(
    items: &[T],
    weight: usize,
    init: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &T) -> R + Sync,
) -> Vec<R> {
    map_range(items.len(), weight, init, |state, index| work(state, &items[index]))
}

/// Hands each item, with its index, over to `work`.
pub fn map_owned<T: Send, R: Send>(items: Vec<T>, weight: usize, work: impl Fn(usize, T) -> R + Sync) -> Vec<R> {
    let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
    map_range(
        items.len(),
        weight,
        || (),
        |(), index| {
            let item = items[index].lock().unwrap_or_else(PoisonError::into_inner).take();
            work(index, item.expect("each index is visited once"))
        },
    )
}

/// Has `produce` fill a buffer for each index below `count` and writes the buffers to `out` in order, holding
/// only a few at a time.
pub fn write_in_order<S>(
    count: usize,
    weight: usize,
    init: impl Fn() -> S + Sync,
    produce: impl Fn(&mut S, usize, &mut Vec<u8>) + Sync,
    out: &mut (dyn std::io::Write + Send),
) -> std::io::Result<()> {
    struct Queue<'a> {
        next_to_produce: usize,
        next_to_write: usize,
        ready: BTreeMap<usize, Vec<u8>>,
        spare: Vec<Vec<u8>>,
        /// Taken by the thread that is writing.
        out: Option<&'a mut (dyn std::io::Write + Send)>,
        result: std::io::Result<()>,
    }
    let (ready, spare) = Default::default();
    let queue =
        Mutex::new(Queue { next_to_produce: 0, next_to_write: 0, ready, spare, out: Some(out), result: Ok(()) });
    let progress = Condvar::new();
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    run_workers(count, weight, || {
        let mut state = init();
        let mut guard = lock();
        loop {
            let full = |queue: &mut Queue| queue.ready.len() >= BACKLOG && queue.result.is_ok();
            guard = progress.wait_while(guard, full).unwrap_or_else(PoisonError::into_inner);
            let index = guard.next_to_produce;
            if index == count || guard.result.is_err() {
                return;
            }
            guard.next_to_produce += 1;
            let mut buffer = guard.spare.pop().unwrap_or_default();
            drop(guard);
            buffer.clear();
            produce(&mut state, index, &mut buffer);
            guard = lock();
            guard.ready.insert(index, buffer);
            let Some(out) = guard.out.take() else { continue };
            while let (turn, Ok(())) = (guard.next_to_write, &guard.result)
                && let Some(buffer) = guard.ready.remove(&turn)
            {
                drop(guard);
                let result = out.write_all(&buffer);
                guard = lock();
                (guard.result, guard.next_to_write) = (result, turn + 1);
                guard.spare.push(buffer);
                progress.notify_all();
            }
            guard.out = Some(out);
        }
    });
    queue.into_inner().unwrap_or_else(PoisonError::into_inner).result
}
