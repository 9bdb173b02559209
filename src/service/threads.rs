//! The threads that a job trains on.

use std::panic::AssertUnwindSafe;

use crate::domain::{Error, Result};

/// They end with their job, which frees all that they held.
pub struct Threads(rayon::ThreadPool);

impl Threads {
    pub fn start(count: usize) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("train-{index}"));
        pool.start_handler(|_| yield_to_serving()).build().map(Self).map_err(Error::internal)
    }

    /// A panic fails this work alone.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let (sender, outcome) = tokio::sync::oneshot::channel();
        self.0.spawn(move || drop(sender.send(std::panic::catch_unwind(AssertUnwindSafe(work)))));
        outcome.await.map_err(Error::internal)?.unwrap_or_else(|_| Err(Error::internal("training panicked")))
    }
}

/// Only Linux gives each thread its own priority.
fn yield_to_serving() {
    #[cfg(target_os = "linux")]
    rustix::process::nice(19).ok();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Code;

    #[tokio::test]
    async fn a_panic_on_any_training_thread_fails_that_work_alone() {
        let threads = Threads::start(2).unwrap();
        let doomed = threads.run(|| Ok(crate::math::parallel::map(0..4, |member| assert_ne!(member, 3))));
        let (doomed, other) = tokio::join!(doomed, threads.run(|| Ok(7)));
        assert_eq!((doomed.unwrap_err().code, other.unwrap()), (Code::Internal, 7));
    }
}
