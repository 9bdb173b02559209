//! The only door to models, samples, jobs and versions.

mod append;
mod handle;
mod infer;
mod janitor;
mod jobs;
mod load;
mod models;
mod observe;
mod online;
mod overview;
mod page;
mod peers;
mod policies;
mod predict;
mod reserve;
mod retry;
mod samples;
mod threads;
mod transfer;
mod upload;
mod usage;
mod versions;
mod worker;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::jobs::JobQuery;
pub use self::models::Model;
pub use self::overview::Overview;
pub use self::page::{Page, PageQuery};
pub use self::predict::{CsvOptions, CsvPredictions};
pub use self::samples::Erased;
pub use self::transfer::Form;
pub use self::upload::UploadOptions;
use crate::domain::{Code, Error, Limits, Result};
use crate::store::Store;

/// A request's or a reply's body.
pub type Pieces = BoxStream<'static, Result<Bytes>>;

/// Bodies up to this size are parsed on the async threads, where that is quicker than a hand-over.
const INLINE_BYTES: usize = 16 << 10;
/// Pieces of work that may wait for a blocking thread before requests are shed.
const MOST_WAITING: usize = 256;

/// Starts the name of a backup while it is being made.
pub const BACKUP_PREFIX: &str = "unfinished-backup";

pub struct Config {
    pub limits: Limits,
    /// With 0, this instance only serves.
    pub train_threads: usize,
    /// How long a job's worker may be silent before another instance takes over.
    pub job_lease: std::time::Duration,
    /// Where replies are spooled.
    pub scratch: PathBuf,
}

#[derive(Clone)]
pub struct Service(Arc<Shared>);

pub struct Shared {
    pub config: Config,
    store: Store,
    handles: handle::Registry,
    running: Mutex<foldhash::HashMap<i64, Arc<worker::Running>>>,
    /// Touched whenever a job changes its status.
    jobs_changed: watch::Sender<()>,
    /// Whether anything was deleted since the database file was last shrunk.
    has_deleted: AtomicBool,
    cores: Arc<Semaphore>,
    waiting_room: Semaphore,
    /// Canceled when the server starts to shut down.
    pub stopping: CancellationToken,
    tasks: TaskTracker,
    /// The runtime that started the service, on which no prediction waits.
    background: tokio::runtime::Handle,
}

impl std::ops::Deref for Service {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Service {
    /// Clears up after the last process, and starts the background work.
    pub async fn start(store: Store, config: Config) -> Result<Self> {
        // A full disk must not keep the stored versions from serving.
        if !store.is_shared()
            && let Err(error) = store.recover_jobs(0).await.and(store.sweep_staged(i64::MAX).await)
        {
            log_failure("recovery", &error);
        }
        let service = Self(Arc::new(Shared {
            config,
            store,
            handles: handle::Registry::default(),
            running: Mutex::default(),
            jobs_changed: watch::Sender::new(()),
            has_deleted: AtomicBool::default(),
            cores: Arc::new(Semaphore::new(2 * std::thread::available_parallelism().map_or(1, usize::from))),
            waiting_room: Semaphore::new(MOST_WAITING),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            background: tokio::runtime::Handle::current(),
        }));
        if service.store.is_shared() {
            service.tasks.spawn(service.clone().follow_peers());
        } else {
            service.fill_reserve().ok();
        }
        for _ in 0..service.config.train_threads.min(worker::JOBS_AT_ONCE) {
            service.tasks.spawn(service.clone().work());
        }
        service.tasks.spawn(service.clone().tidy());
        Ok(service)
    }

    /// Lets writes finish, and queues running jobs for the next start.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.store.close().await;
    }

    /// Runs a write to its end even if the caller goes away, so that memory never lags the database.
    async fn detached<T: Send + 'static, F>(&self, write: impl FnOnce(Self) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.tasks.spawn_on(write(self.clone()), &self.background).await.map_err(Error::internal)?
    }

    /// Computes, and if the work is heavy keeps it off the async threads.
    pub async fn compute<T: Send + 'static>(
        &self,
        is_heavy: bool,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if !is_heavy {
            return work();
        }
        let seat = self.waiting_room.try_acquire().map_err(|_| overloaded())?;
        let core = self.cores.clone().acquire_owned().await.map_err(Error::internal)?;
        drop(seat);
        let work = move || {
            let _core = core;
            work()
        };
        tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
    }
}

pub fn overloaded() -> Error {
    Code::Overloaded.because("the server has more work waiting than it can take; try again shortly")
}

/// A panic elsewhere leaves our small critical sections consistent, so poison is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For failures that no caller is waiting to hear of.
fn log_failure(task: &str, error: &Error) {
    tracing::error!(task, code = error.code.name(), detail = %error, cause = error.cause, "background work failed");
}
