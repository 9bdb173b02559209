//! Takes samples in: all or nothing, or with `partial` as they arrive.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use indexmap::IndexSet;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::handle::{Handle, View};
use super::retry::Retry;
use super::{INLINE_BYTES, Pieces, Service, log_failure};
use crate::domain::{Cell, Code, ColumnName, Error, Result, RowError, Table, UploadSummary, excerpt};
use crate::ingest::{Batch, Format, ReadOptions, StreamReader, read_json};
use crate::store::{Append, Block, Mark, Staged};

/// Text that is parsed at a time, and becomes one block.
const PIECE_BYTES: usize = 1 << 20;
/// How long a partial upload's rows wait for more to share their commit.
const PARTIAL_DELAY: Duration = Duration::from_millis(200);
const CELLS_IN_BLOCK: usize = 1 << 18;
const REPORTED_ERRORS: usize = 20;

pub struct UploadOptions {
    pub partial: bool,
    pub read: ReadOptions,
    pub idempotency_key: Option<String>,
}

struct Upload {
    service: Service,
    handle: Arc<Handle>,
    view: Arc<View>,
    partial: bool,
    retry: Option<Box<Retry>>,
    summary: UploadSummary,
    /// The rows that are written unseen, and their columns.
    staged: Option<(Staged, IndexSet<ColumnName>)>,
    /// The block that is being written while the next is read.
    staging: Option<JoinHandle<Result<()>>>,
}

impl Service {
    async fn start_upload(&self, name: &str, options: &mut UploadOptions) -> Result<Upload> {
        let handle = self.handle(name).await?;
        let (retry, summary) = self.start_retry(&handle, options.idempotency_key.take()).await?;
        let view = handle.view.load_full();
        Ok(Upload {
            service: self.clone(),
            handle,
            view,
            partial: options.partial,
            retry,
            summary,
            staged: None,
            staging: None,
        })
    }

    pub async fn upload_json(&self, name: &str, body: Bytes, mut options: UploadOptions) -> Result<UploadSummary> {
        let mut upload = self.start_upload(name, &mut options).await?;
        match upload
            .retry
            .as_mut()
            .map(|retry| retry.follow(&body, true).map(|known| (known, retry.is_replay())))
            .transpose()?
        {
            Some((_, true)) => return Ok(upload.summary.clone()),
            Some((1.., false)) => {
                return Err(Code::IdempotencyMismatch.because("this Idempotency-Key belongs to a streamed upload"));
            }
            _ => {}
        }
        let (shape, limits) = (upload.view.shape.clone(), self.config.limits);
        let json = self
            .compute(body.len() > INLINE_BYTES, move || {
                read_json(&body, "samples", shape, limits, options.read.decimal)
            })
            .await?;
        if let Some(field) = json.options.keys().next() {
            return Err(Code::UnknownField
                .because(format!("unknown field `{}`; the body holds only `samples`", excerpt(field))));
        }
        let table = upload.accept(json.batch)?;
        upload.finish(table).await
    }

    pub async fn upload_stream(
        &self,
        name: &str,
        format: Format,
        mut body: Pieces,
        mut options: UploadOptions,
    ) -> Result<UploadSummary> {
        let mut upload = self.start_upload(name, &mut options).await?;
        let mut reader = StreamReader::new(format, options.read, upload.view.shape.clone(), self.config.limits)?;
        loop {
            let (piece, ending) = gather(&mut body, upload.partial.then_some(PARTIAL_DELAY)).await;
            let is_last = matches!(ending, Ok(true));
            let known = upload.retry.as_mut().map_or(Ok(0), |retry| retry.follow(&piece, is_last))?;
            if upload.retry.as_ref().is_some_and(|retry| retry.is_replay()) {
                if ending? {
                    return Ok(upload.summary.clone());
                }
                continue;
            }
            let batch;
            let read = move || {
                if known > 0 {
                    reader.read(&piece[..known], false)?;
                }
                let batch = reader.read(&piece[known..], is_last)?;
                if is_last {
                    reader.check_targets()?;
                }
                Ok((reader, batch))
            };
            (reader, batch) = self.compute(true, read).await.map_err(|error| upload.explain(error))?;
            let table = upload.accept(batch)?;
            if is_last {
                return upload.finish(table).await;
            }
            upload.store(table).await.and(ending).map_err(|error| upload.explain(error))?;
        }
    }
}

/// Collects a piece of the body, for at most `delay` after its first byte. Says whether the body ended, or why it broke off.
pub(super) async fn gather(body: &mut Pieces, delay: Option<Duration>) -> (Bytes, Result<bool>) {
    let (mut piece, mut deadline) = (BytesMut::new(), None);
    while piece.len() < PIECE_BYTES {
        let next = match deadline {
            Some(deadline) => timeout_at(deadline, body.next()).await,
            None => Ok(body.next().await),
        };
        match next {
            Ok(Some(Ok(bytes))) => piece.extend_from_slice(&bytes),
            Ok(Some(Err(error))) => return (piece.freeze(), Err(error)),
            Ok(None) => return (piece.freeze(), Ok(true)),
            Err(_) => break,
        }
        deadline = deadline.or(delay.map(|delay| Instant::now() + delay));
    }
    (piece.freeze(), Ok(false))
}

impl Upload {
    /// Counts a batch's rows, and returns the good ones if they may be stored.
    fn accept(&mut self, batch: Batch) -> Result<Table> {
        let Batch { table, errors, rejected, .. } = if self.partial { batch } else { batch.strict()? };
        let room = REPORTED_ERRORS.saturating_sub(self.summary.errors.len());
        self.summary.errors.extend(errors.iter().take(room).map(RowError::from));
        self.summary.rejected += rejected;
        self.handle.rejected.fetch_add(rejected, std::sync::atomic::Ordering::Relaxed);
        let (definition, mut labelled) = (&self.view.definition, vec![false; table.rows()]);
        for column in definition.targets.iter().filter_map(|target| table.column(target)) {
            let settings = definition.settings(&column.name);
            labelled
                .iter_mut()
                .zip(column.map(|cell| settings.mask(cell) != Cell::Missing))
                .for_each(|(any, own)| *any |= own);
        }
        self.summary.unlabeled += labelled.into_iter().filter(|&any| !any).count() as u64;
        Ok(table)
    }

    /// Tells the sender of a partial upload that a failure is not the whole story.
    fn explain(&self, error: Error) -> Error {
        match self.summary.inserted + self.summary.updated {
            0 => error,
            stored => error.adding(format_args!("{stored} earlier rows of this upload are stored")),
        }
    }

    async fn store(&mut self, table: Table) -> Result<()> {
        match table.rows() {
            0 => Ok(()),
            _ if self.partial => self.append(table, false).await,
            _ => self.stage(table).await,
        }
    }

    async fn append(&mut self, table: Table, is_last: bool) -> Result<()> {
        let receipt = self.retry.as_mut().map(|retry| retry.receipt(is_last));
        let append = Append { table, mark: Mark::Sample, summary: self.summary.clone(), receipt, control: None };
        self.summary = self.service.append(&self.handle, self.view.clone(), append).await?;
        Ok(())
    }

    async fn stage(&mut self, table: Table) -> Result<()> {
        self.await_staging().await?;
        let (staged, columns) = self.staged.get_or_insert_with(|| (Staged::new(self.handle.id), IndexSet::new()));
        columns.extend(table.columns().map(|column| column.name.clone()));
        let (service, before) = (self.service.clone(), *staged);
        staged.rows += table.rows() as i64;
        self.staging = Some(self.service.tasks.spawn(async move {
            let pack = move || Ok(Block::new(table, before.rows, Mark::Sample).pack_in_parts(CELLS_IN_BLOCK));
            service.store.stage(before, service.compute(true, pack).await?).await
        }));
        Ok(())
    }

    async fn await_staging(&mut self) -> Result<()> {
        let Some(staging) = &mut self.staging else { return Ok(()) };
        let outcome = staging.await;
        self.staging = None;
        outcome.map_err(Error::internal)?
    }

    async fn finish(mut self, table: Table) -> Result<UploadSummary> {
        if self.staged.is_none()
            && (self.summary.inserted + self.summary.updated > 0
                || table.rows() * table.columns().len() <= CELLS_IN_BLOCK)
        {
            return self.append(table, true).await.map(|()| std::mem::take(&mut self.summary));
        }
        let service = self.service.clone();
        let place = |_| async move {
            self.stage(table).await?;
            self.await_staging().await?;
            let (staged, receipt) =
                (self.staged.clone().expect("rows were staged"), self.retry.as_mut().map(|retry| retry.receipt(true)));
            let summary = self.service.place(&self.handle, &self.view, staged, self.summary.clone(), receipt).await?;
            self.staged.take();
            Ok(summary)
        };
        Box::pin(service.detached(place)).await
    }
}

/// However an upload fails, its staged rows go.
impl Drop for Upload {
    fn drop(&mut self) {
        let Some((staged, _)) = self.staged.take() else { return };
        let (service, staging) = (self.service.clone(), self.staging.take());
        self.service.tasks.spawn(async move {
            if let Some(staging) = staging {
                staging.await.ok();
            }
            if let Err(error) = service.freeing(|| service.store.discard(staged)).await {
                log_failure("discard", &error);
            }
        });
    }
}
