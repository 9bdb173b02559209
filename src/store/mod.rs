//! All SQL. A method that returns `Ok` from a write has made it durable.
//!
//! No transaction spans a job or waits for a client. A dropped write may still commit, so callers
//! run each one, with its update of memory, in a task of its own.

mod append;
mod block;
mod jobs;
mod keys;
mod log;
mod models;
mod online;
mod packing;
mod receipts;
mod retention;
mod scan;
mod sqlite;
mod staging;
mod upkeep;
mod versions;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{Any, AnyPool, Transaction};

pub use self::append::{Append, Appended, Destination};
pub use self::block::{Block, Mark, Packed, Stamp};
pub use self::jobs::{Claim, JobFilter};
pub use self::models::StoredModel;
pub use self::online::{Checkpoint, ControlState};
pub use self::receipts::Receipt;
pub use self::scan::Scan;
pub use self::staging::Staged;
pub use self::versions::{NewVersion, Promotion};
use crate::domain::{Code, Error, Result};

#[derive(Clone)]
pub struct Store {
    /// One connection, so that writers queue fairly and never meet a locked database.
    writer: AnyPool,
    readers: AnyPool,
}

type Tx = Transaction<'static, Any>;

impl Store {
    async fn begin(&self) -> Result<Tx> {
        Ok(self.writer.begin_with("BEGIN IMMEDIATE").await?)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

/// Milliseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types serialise")
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| Code::Damaged.because(format!("a stored record is damaged: {cause}")))
}

fn changed_meanwhile() -> Error {
    Code::RequestInProgress.because("another request changed the model at the same moment; send this one again")
}

fn model_was_deleted() -> Error {
    Code::ModelNotFound.because("the model was deleted meanwhile")
}

impl From<sqlx::Error> for Error {
    fn from(cause: sqlx::Error) -> Self {
        // SQLite's codes for a full disk, a write past a quota and shared memory that cannot grow, and then PostgreSQL's.
        const FULL: &[&str] = &["13", "778", "4874", "53100"];
        let error = match &cause {
            sqlx::Error::Database(own) if own.code().is_some_and(|code| FULL.contains(&&*code)) => Self::disk_full(),
            sqlx::Error::Database(own) if own.is_foreign_key_violation() => model_was_deleted(),
            sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed | sqlx::Error::Io(_) => {
                Code::Unavailable.because("the database does not answer; try again shortly")
            }
            _ => Self::internal(""),
        };
        error.caused_by(cause)
    }
}
