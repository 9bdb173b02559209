//! Writes to a model's log. Small appends share a commit with whatever is already queued.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use indexmap::IndexSet;
use tokio::sync::{MutexGuard, oneshot};

use super::handle::{Handle, View};
use super::online::Learner;
use super::{Service, lock, log_failure, overloaded};
use crate::domain::{Code, ColumnName, Error, Result, UploadSummary};
use crate::store::{Append, Block, Destination, Receipt, Staged};

/// Cells that share a commit, unless one append alone has more.
const CELLS_IN_COMMIT: usize = 1 << 17;
const MOST_QUEUED: usize = 4096;

/// What whoever changes the log knows about it.
#[derive(Default)]
pub struct Writer {
    /// Whether it is certain that no failed upload has left entries past the end.
    is_swept: bool,
    /// Blocks before this position are as merged as they will get.
    pub compacted: i64,
    pub learner: Option<Learner>,
}

#[derive(Default)]
pub struct Queue {
    waiting: Vec<Waiting>,
    is_draining: bool,
}

struct Waiting {
    append: Append,
    /// As the model was when the rows were read.
    view: Arc<View>,
    reply: oneshot::Sender<Result<UploadSummary>>,
}

impl Writer {
    /// How far the live state in memory has learned.
    pub fn position(&self) -> Option<i64> {
        self.learner.as_ref().map(|learner| learner.live.position)
    }
}

impl View {
    /// Those of the names that the model does not know, unless they are too many.
    pub(super) fn new_columns<'a>(
        &self,
        names: impl Iterator<Item = &'a ColumnName>,
        service: &Service,
    ) -> Result<Vec<ColumnName>> {
        let new: IndexSet<&ColumnName> = names.filter(|&name| !self.columns.contains(name)).collect();
        if !new.is_empty() {
            service.config.limits.check_columns(self.columns.len() + new.len())?;
        }
        Ok(new.into_iter().cloned().collect())
    }

    fn check_ids(&self, earlier: &Self) -> Result<()> {
        if self.ids == earlier.ids {
            return Ok(());
        }
        Err(Code::IdColumnsFixed.because("the model's id columns changed during the upload; send it again"))
    }
}

impl Service {
    pub(super) async fn writer<'a>(&self, handle: &'a Handle) -> Result<MutexGuard<'a, Writer>> {
        let mut writer = handle.writer.lock().await;
        if !writer.is_swept {
            self.store.sweep_log(handle.id).await?;
            writer.is_swept = true;
        }
        Ok(writer)
    }

    pub(super) async fn append(&self, handle: &Arc<Handle>, view: Arc<View>, append: Append) -> Result<UploadSummary> {
        view.new_columns(append.table.columns().map(|column| &column.name), self)?;
        let (reply, outcome) = oneshot::channel();
        let starts = {
            let mut queue = lock(&handle.queue);
            if queue.waiting.len() >= MOST_QUEUED {
                return Err(overloaded());
            }
            queue.waiting.push(Waiting { append, view, reply });
            !std::mem::replace(&mut queue.is_draining, true)
        };
        if starts {
            self.tasks.spawn(self.clone().drain(handle.clone()));
        }
        outcome.await.map_err(Error::internal)?
    }

    async fn drain(self, handle: Arc<Handle>) {
        loop {
            let mut writer = self.writer(&handle).await;
            let group = lock(&handle.queue).next_group();
            if group.is_empty() {
                return;
            }
            let view = handle.view.load_full();
            let (mut appends, mut replies) = (Vec::new(), Vec::new());
            for waiting in group {
                match writer.as_ref().map_err(Error::clone).and(view.check_ids(&waiting.view)) {
                    Ok(()) => (appends.push(waiting.append), replies.push(waiting.reply)).0,
                    Err(error) => drop(waiting.reply.send(Err(error))),
                }
            }
            let (Ok(writer), false) = (&mut writer, appends.is_empty()) else { continue };
            // A panic must not leave the queue without anyone to drain it.
            let commit = std::panic::AssertUnwindSafe(self.commit(&handle, writer, &view, appends));
            match futures_util::FutureExt::catch_unwind(commit)
                .await
                .unwrap_or_else(|_| Err(Error::internal("a commit panicked")))
            {
                Ok(summaries) => {
                    replies.into_iter().zip(summaries).for_each(|(reply, summary)| drop(reply.send(Ok(summary))))
                }
                Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
            }
        }
    }

    async fn commit(
        &self,
        handle: &Handle,
        writer: &mut Writer,
        view: &View,
        appends: Vec<Append>,
    ) -> Result<Vec<UploadSummary>> {
        let tables = appends.iter().map(|append| &append.table).filter(|table| table.rows() > 0);
        let new_columns =
            view.new_columns(tables.flat_map(|table| table.columns().map(|column| &column.name)), self)?;
        let rows: usize = appends.iter().map(|append| append.table.rows()).sum();
        let appended = self
            .store
            .append(Destination { model: handle.id, ids: &view.ids, new_columns: &new_columns }, appends)
            .await?;
        handle.stored.fetch_add(rows as u64, Ordering::Relaxed);
        self.after_commit(handle, writer, &new_columns, Some(appended.logged)).await;
        Ok(appended.summaries)
    }

    /// Gives a large upload its place in the log.
    pub(super) async fn place(
        &self,
        handle: &Handle,
        earlier: &View,
        (staged, columns): (Staged, IndexSet<ColumnName>),
        summary: UploadSummary,
        receipt: Option<Receipt>,
    ) -> Result<UploadSummary> {
        let mut writer = self.writer(handle).await?;
        let view = handle.view.load_full();
        view.check_ids(earlier)?;
        let new_columns = view.new_columns(columns.iter(), self)?;
        writer.is_swept = false;
        let to = Destination { model: handle.id, ids: &view.ids, new_columns: &new_columns };
        let summary = self.store.place(to, staged, summary, receipt).await?;
        writer.is_swept = true;
        handle.stored.fetch_add(staged.rows as u64, Ordering::Relaxed);
        self.after_commit(handle, &mut writer, &new_columns, None).await;
        Ok(summary)
    }

    /// The rows are stored whatever happens here, so the upload must not be told of a failure.
    async fn after_commit(
        &self,
        handle: &Handle,
        writer: &mut Writer,
        new_columns: &[ColumnName],
        logged: Option<Block>,
    ) {
        handle.is_untidy.store(true, Ordering::Relaxed);
        if !new_columns.is_empty()
            && let Err(error) = self.refresh(handle, None).await
        {
            log_failure("refresh", &error);
        }
        if let Err(error) = self.catch_up(handle, writer, logged).await {
            log_failure("learning", &error);
        }
    }
}

impl Queue {
    /// Empty when the queue is, which ends the draining.
    fn next_group(&mut self) -> Vec<Waiting> {
        let (mut rows, mut columns) = (0, 0);
        let fits = |waiting: &&Waiting| {
            let table = &waiting.append.table;
            (rows, columns) = (rows + table.rows(), table.columns().len().max(columns));
            rows * columns <= CELLS_IN_COMMIT
        };
        let count = self.waiting.iter().take_while(fits).count().max(1).min(self.waiting.len());
        self.is_draining = count > 0;
        self.waiting.drain(..count).collect()
    }
}
