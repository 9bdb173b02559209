//! What a model does by itself: control, retraining and retention. All is off unless set.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::document::{ensure, within};

const LONGEST: f64 = 1e10;
const MOST: u64 = 1 << 53;

/// Settings of the control loop.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Control {
    /// Further unchanged readings before one is stable. Default 0.
    pub stable_reads: Option<u32>,
}

/// Starts a job with the model's plan, whose version is promoted only `if_better`.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Retrain {
    /// New or changed samples since the last job.
    pub after_samples: Option<u64>,
    /// Since the last job, if any sample is new.
    pub after_seconds: Option<f64>,
}

/// Removes the oldest past each limit, within seconds. The active version always stays.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Retention {
    pub max_samples: Option<u64>,
    /// Since a sample arrived.
    pub max_sample_seconds: Option<f64>,
    pub max_versions: Option<u64>,
    pub max_version_seconds: Option<f64>,
    /// Of the jobs that have ended.
    pub max_jobs: Option<u64>,
    pub max_job_seconds: Option<f64>,
}

impl Control {
    pub(super) fn check(&self) -> Result<(), String> {
        within("control.stable_reads", self.stable_reads, 0..=1_000_000)
    }
}

impl Retrain {
    pub(super) fn check(&self) -> Result<(), String> {
        within("retrain.after_samples", self.after_samples, 1..=MOST)?;
        within("retrain.after_seconds", self.after_seconds, 1.0..=LONGEST)?;
        ensure(
            self.after_samples.is_some() || self.after_seconds.is_some(),
            "`retrain` needs `after_samples` or `after_seconds`",
        )
    }
}

impl Retention {
    pub(super) fn check(&self) -> Result<(), String> {
        within("retention.max_samples", self.max_samples, 1..=MOST)?;
        within("retention.max_versions", self.max_versions, 1..=MOST)?;
        within("retention.max_jobs", self.max_jobs, 1..=MOST)?;
        within("retention.max_sample_seconds", self.max_sample_seconds, 1.0..=LONGEST)?;
        within("retention.max_version_seconds", self.max_version_seconds, 1.0..=LONGEST)?;
        within("retention.max_job_seconds", self.max_job_seconds, 1.0..=LONGEST)
    }
}
