//! Spreads work over the training pool. On any other thread the work stays there, so that serving
//! never waits for training. Results do not depend on the number of threads.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

use ndarray::Array2;
use rayon::prelude::*;

/// Multiplications, or as much other work, that take about 40 microseconds.
const TURN: usize = 4_000_000;

/// How many more turns end with giving way.
static SHORT_TURNS: AtomicU32 = AtomicU32::new(0);

pub fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    if rayon::current_thread_index().is_none() {
        return items.into_iter().map(work).collect();
    }
    items.into_iter().collect::<Vec<T>>().into_par_iter().with_max_len(1).map(work).collect()
}

/// How many threads [`map`] would use.
pub fn threads() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

/// Has training give way for the next tenth of a second or so, since more requests may follow this one.
#[inline]
pub fn expect_requests() {
    if SHORT_TURNS.load(Ordering::Relaxed) < 4000 {
        SHORT_TURNS.store(5000, Ordering::Relaxed);
    }
}

/// Counts work, and after each turn's worth offers the core. Low priority is not enough: once the scheduler
/// has picked a training thread, it leaves it there until the next tick, which is milliseconds away.
#[inline]
pub fn give_way(work: usize) {
    thread_local!(static DONE: Cell<usize> = const { Cell::new(0) });
    let turns = SHORT_TURNS.load(Ordering::Relaxed);
    if turns > 0 && DONE.replace(DONE.get() + work) >= TURN {
        DONE.set(0);
        if rayon::current_thread_index().is_some() {
            SHORT_TURNS.store(turns - 1, Ordering::Relaxed);
            std::thread::yield_now();
        }
    }
}

/// The allocator would clear a large matrix on one thread, and take every page fault there.
pub fn zeros(rows: usize, columns: usize) -> Array2<f32> {
    if rows * columns < 1 << 20 || threads() == 1 {
        return Array2::zeros((rows, columns));
    }
    Array2::from_shape_vec((rows, columns), rayon::iter::repeat_n(0.0, rows * columns).collect())
        .expect("it has that size")
}
