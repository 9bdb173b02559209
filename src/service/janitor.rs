//! Background upkeep: merges small blocks, drops what is no longer needed, and frees the disk.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::handle::Handle;
use super::{Service, lock, log_failure};
use crate::domain::{Code, Result};
use crate::store::{Shrunk, now};

const ROUND: Duration = Duration::from_secs(1);
/// How long an inactive version stays in memory after its last use.
const SPARE_LIFE: Duration = Duration::from_secs(10);
const HOUR: i64 = 3_600_000;

impl Service {
    pub(super) async fn tidy(self) {
        for round in 1_u64.. {
            if self.stopping.run_until_cancelled(tokio::time::sleep(ROUND)).await.is_none() {
                return;
            }
            for handle in self.handles.all() {
                lock(&handle.spare).take_if(|(_, used)| used.elapsed() > SPARE_LIFE);
                if handle.is_untidy.swap(false, Ordering::Relaxed) {
                    report(self.compact(&handle).await);
                }
                if let Ok(mut writer) = handle.writer.try_lock() {
                    report(self.checkpoint(&handle, &mut writer, 0).await);
                }
            }
            report(self.tend_all().await);
            report(if self.store.is_shared() {
                self.store.recover_jobs(self.config.job_lease.as_millis() as i64).await
            } else {
                self.shrink(round % 60 == 1).await
            });
            if round % 60 == 0 {
                report(self.store.expire_receipts(now() - 24 * HOUR).await);
                report(self.store.sweep_staged(now() - 24 * HOUR).await);
            }
        }
    }

    async fn tend_all(&self) -> Result<()> {
        for model in self.store.tended_models().await? {
            report(self.tend(model).await);
        }
        Ok(())
    }

    async fn compact(&self, handle: &Handle) -> Result<()> {
        let mut writer = handle.writer.lock().await;
        self.checkpoint(handle, &mut writer, 0).await?;
        let mut from = writer.compacted;
        drop(writer);
        while !self.stopping.is_cancelled() {
            let mut writer = self.writer(handle).await?;
            let Some(next) = self.store.compact(handle.id, from).await? else { break };
            // The merged block may still be small, and join others later.
            (from, writer.compacted) = (next, writer.compacted.max(next - (1 << 16)));
        }
        Ok(())
    }

    /// Commits are slower while the write-ahead log grows again, so unless something was deleted this is rare.
    async fn shrink(&self, is_due: bool) -> Result<()> {
        if is_due || self.has_deleted.load(Ordering::Relaxed) {
            let mut shrunk = Shrunk::Partly;
            while shrunk == Shrunk::Partly && !self.stopping.is_cancelled() {
                self.has_deleted.store(false, Ordering::Relaxed);
                shrunk = self
                    .with_reserve(|| self.store.shrink())
                    .await
                    .inspect_err(|_| self.has_deleted.store(true, Ordering::Relaxed))?;
            }
            self.has_deleted.fetch_or(shrunk == Shrunk::Blocked, Ordering::Relaxed);
        }
        self.fill_reserve()
    }
}

fn report(outcome: Result<()>) {
    if let Some(error) = outcome.err().filter(|error| error.code != Code::ModelNotFound) {
        log_failure("upkeep", &error);
    }
}
