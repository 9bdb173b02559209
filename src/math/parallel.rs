//! Spreads work over the training pool. On any other thread the work stays there, so that serving
//! never waits for training. Results do not depend on the number of threads.

use rayon::prelude::*;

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
