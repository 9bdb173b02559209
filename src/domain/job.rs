//! One run of a plan, as callers see it.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::{Error, Plan};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum JobStatus {
    Queued,
    Running,
    Succeeded,
    Failed,
    Canceled,
}

impl JobStatus {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One run of a plan over the samples that were stored when it was created.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Job {
    pub id: String,
    pub model: String,
    pub status: JobStatus,
    pub progress: Progress,
    pub plan: Plan,
    /// How often the job was started. A crash starts it again, up to three times in all.
    pub attempts: u32,
    pub error: Option<JobError>,
    /// The version that a successful job made.
    pub version: Option<u32>,
    pub activated: Option<bool>,
    /// Why the version was activated, or was not.
    pub activation_reason: Option<String>,
    pub created_at: String,
    pub started_at: Option<String>,
    pub finished_at: Option<String>,
}

/// How far a job has come.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    /// From 0 to 1.
    pub fraction: f32,
    pub epoch: Option<u32>,
    pub epochs: Option<u32>,
    pub generation: Option<u32>,
    pub generations: Option<u32>,
    pub train_loss: Option<f32>,
    pub validation_loss: Option<f32>,
}

/// Why a job failed.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobError {
    pub code: String,
    pub detail: String,
    pub column: Option<String>,
}

impl From<&Error> for JobError {
    fn from(error: &Error) -> Self {
        Self { code: error.code.name().into(), detail: error.to_string(), column: error.column.clone() }
    }
}
