//! All SQL. A method that returns `Ok` from a write has made it durable.
//!
//! No transaction spans a job or waits for a client. A dropped write may still commit, so callers
//! run each one, with its update of memory, in a task of its own.

mod append;
mod block;
mod copy;
mod jobs;
mod keys;
mod log;
mod models;
mod online;
mod packing;
mod plain_append;
mod postgres;
mod receipts;
mod retention;
mod scan;
mod sqlite;
mod staging;
mod upkeep;
mod versions;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::migrate::MigrateError;
use sqlx::{Any, AnyPool, Transaction};

pub use self::append::{Append, Appended, Destination};
pub use self::block::{Block, Mark, Packed, Stamp};
pub use self::jobs::{Claim, JobFilter};
pub use self::models::{ModelState, StoredModel};
pub use self::online::{Checkpoint, ControlState};
pub use self::postgres::Change;
pub use self::receipts::Receipt;
pub use self::scan::{Scan, Unread};
pub use self::sqlite::Shrunk;
pub use self::staging::Staged;
pub use self::versions::{NewVersion, Promotion};
use crate::domain::{Code, Error, Result};

#[derive(Clone)]
pub struct Store {
    /// For SQLite one connection, so that writers queue fairly and never meet a locked database.
    writer: AnyPool,
    readers: AnyPool,
    dialect: Dialect,
}

#[derive(Clone)]
enum Dialect {
    Sqlite,
    /// With its URL.
    Postgres(std::sync::Arc<str>),
}

type Tx = Transaction<'static, Any>;

impl Store {
    /// Whether other instances may be using the database.
    pub fn is_shared(&self) -> bool {
        matches!(self.dialect, Dialect::Postgres(_))
    }

    async fn begin(&self) -> Result<Tx> {
        Ok(self.writer.begin_with(if self.is_shared() { "BEGIN" } else { "BEGIN IMMEDIATE" }).await?)
    }

    /// A transaction that has the model to itself, with where its log ends. Every write of several rows
    /// of a model takes its row first, so none can deadlock.
    async fn begin_on(&self, model: i64) -> Result<(Tx, i64)> {
        let mut tx = self.begin().await?;
        let sql = if self.is_shared() {
            "SELECT log_end FROM models WHERE id = $1 FOR NO KEY UPDATE"
        } else {
            "SELECT log_end FROM models WHERE id = $1"
        };
        let end = sqlx::query_scalar(sql).bind(model).fetch_optional(&mut *tx).await?;
        Ok((tx, end.ok_or_else(model_was_deleted)?))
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

fn too_new(schema: i64) -> Error {
    Code::Unsupported
        .because(format!("the database has schema {schema}, which is newer than this build; upgrade learnd"))
}

fn migration_failed(cause: MigrateError) -> Error {
    if let MigrateError::VersionMissing(schema) = cause { too_new(schema) } else { Error::internal(cause) }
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
        // PostgreSQL's classes for a lost connection, a rollback, a lack of resources, a shutdown and a standby.
        const PASSING: &[&str] = &["08", "40", "53", "57", "25"];
        let unavailable = || Code::Unavailable.because("the database does not answer; try again shortly");
        let error = match &cause {
            sqlx::Error::Database(own) if own.code().is_some_and(|code| FULL.contains(&&*code)) => Self::disk_full(),
            sqlx::Error::Database(own) if own.is_foreign_key_violation() => model_was_deleted(),
            sqlx::Error::Database(own)
                if own.code().is_some_and(|code| code.len() == 5 && PASSING.contains(&&code[..2])) =>
            {
                unavailable()
            }
            sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed | sqlx::Error::Io(_) | sqlx::Error::Protocol(_) => {
                unavailable()
            }
            _ => Self::internal(""),
        };
        error.caused_by(cause)
    }
}
