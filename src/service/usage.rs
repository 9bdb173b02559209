//! Counts for monitoring.

use std::sync::atomic::Ordering;

use super::Service;
use crate::domain::{Code, Result};

/// What this process has done for a model.
pub struct Activity {
    pub model: String,
    pub stored: u64,
    pub rejected: u64,
    pub predicted: u64,
}

impl Service {
    pub async fn check_ready(&self) -> Result<()> {
        if self.stopping.is_cancelled() {
            return Err(Code::Unavailable.because("the server is stopping"));
        }
        self.store.queued_jobs().await.map(drop)
    }

    pub fn is_training(&self) -> bool {
        !super::lock(&self.running).is_empty()
    }

    pub fn activity(&self) -> Vec<Activity> {
        let activity = self.handles.all().into_iter().map(|handle| {
            let [stored, rejected, predicted] =
                [&handle.stored, &handle.rejected, &handle.predicted].map(|count| count.load(Ordering::Relaxed));
            Activity { model: handle.view.load().definition.name.clone(), stored, rejected, predicted }
        });
        activity.collect()
    }

    /// Each model's samples, and the jobs of each status.
    pub async fn totals(&self) -> Result<[Vec<(String, i64)>; 2]> {
        Ok([self.store.sample_counts().await?, self.store.job_counts().await?])
    }
}
