//! Spreads independent items over threads. Results keep the items' order, so output never depends on timing.
//!
//! Every call takes a `weight`, roughly the bytes of IR text that the job corresponds to. Light jobs run on the
//! calling thread alone, so small inputs start no threads.

mod pool;

pub use pool::{end_threads, keep_apart, prepare, set_threads, thread_number, threads};

use pool::{WEIGHT_PER_THREAD, run_workers};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

/// How many finished buffers may wait for their turn in [`write_in_order`].
const BACKLOG: usize = 16;
/// Threads take runs of neighbouring items, which keeps the counter quiet and each thread's reads sequential.
const RUNS_PER_THREAD: usize = 128;
const LONGEST_RUN: usize = 256;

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
    let run = (count / (threads() * RUNS_PER_THREAD)).clamp(1, LONGEST_RUN);
    let runs: Vec<_> = (0..count).step_by(run).map(|start| start..count.min(start + run)).collect();
    map_runs(&runs, weight, init, work)
}

/// Calls `work` for each index in `runs`, which are begun in their order and together cover a range from zero.
fn map_runs<S, R: Send>(
    runs: &[Range<usize>],
    weight: usize,
    init: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize) -> R + Sync,
) -> Vec<R> {
    let (next, finished) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    run_workers(runs.len(), weight, || {
        let (mut state, mut own) = (init(), Vec::new());
        while let Some(run) = runs.get(next.fetch_add(1, Ordering::Relaxed)) {
            own.push((run.start, run.clone().map(|index| work(&mut state, index)).collect::<Vec<R>>()));
        }
        finished.lock().unwrap_or_else(PoisonError::into_inner).append(&mut own);
    });
    let mut finished = finished.into_inner().unwrap_or_else(PoisonError::into_inner);
    finished.sort_unstable_by_key(|&(start, _)| start);
    let mut results = Vec::with_capacity(runs.iter().map(Range::len).sum());
    finished.into_iter().for_each(|(_, mut run)| results.append(&mut run));
    results
}

/// Like [`map`], for items that each have their own weight. The heavy ones are begun first, so that no thread is left
/// working on one alone at the end.
pub fn map_uneven<T: Sync, S, R: Send>(
    items: &[T],
    weigh: impl Fn(&T) -> usize,
    init: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &T) -> R + Sync,
) -> Vec<R> {
    let total: usize = items.iter().map(&weigh).sum();
    let share = if total < 2 * WEIGHT_PER_THREAD { usize::MAX } else { total.div_ceil(threads() * RUNS_PER_THREAD) };
    let (mut runs, mut start, mut weight) = (Vec::new(), 0, 0);
    for (end, item) in (1..).zip(items) {
        weight += weigh(item);
        if weight >= share || end - start == LONGEST_RUN || end == items.len() {
            runs.push((start..end, weight / share / 2));
            (start, weight) = (end, 0);
        }
    }
    runs.sort_by_key(|&(_, heaviness)| std::cmp::Reverse(heaviness));
    let runs: Vec<_> = runs.into_iter().map(|(run, _)| run).collect();
    map_runs(&runs, total, init, |state, index| work(state, &items[index]))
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
