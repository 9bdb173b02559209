//! The queue of jobs. A job's attempt number fences off a worker that has lost it.

use sqlx::{AnyConnection, AssertSqlSafe};

use super::{Store, StoredModel, from_json, model_was_deleted, now, to_json};
use crate::domain::time::rfc3339;
use crate::domain::{Code, Error, Job, JobError, JobStatus, Plan, Progress, Result};

/// A job that crashes the process, as by exhausting memory, must not do so for ever.
const MOST_ATTEMPTS: i64 = 3;

/// A job that a worker has taken on.
#[derive(Clone)]
pub struct Claim {
    pub job: i64,
    pub attempt: i64,
    pub model: i64,
    pub plan: Plan,
    pub log_end: i64,
    pub created_at: i64,
    pub is_automatic: bool,
}

/// Jobs with ids below `before`, newest first.
pub struct JobFilter {
    pub before: i64,
    pub model: Option<i64>,
    pub status: Option<JobStatus>,
    pub limit: usize,
}

#[derive(sqlx::FromRow)]
struct Row {
    id: i64,
    name: String,
    status: String,
    attempts: i64,
    created_at: i64,
    started_at: Option<i64>,
    finished_at: Option<i64>,
    version: Option<i64>,
    activated: Option<i64>,
    activation_reason: Option<String>,
    error: Option<String>,
    progress: Option<String>,
    plan: String,
}

impl Row {
    fn into_job(self) -> Result<Job> {
        Ok(Job {
            id: self.id.to_string(),
            model: self.name,
            status: self.status.parse().map_err(Error::internal)?,
            progress: self.progress.as_deref().map(from_json).transpose()?.unwrap_or_default(),
            plan: from_json(&self.plan)?,
            attempts: self.attempts as u32,
            error: self.error.as_deref().map(from_json).transpose()?,
            version: self.version.map(|number| number as u32),
            activated: self.activated.map(|flag| flag != 0),
            activation_reason: self.activation_reason,
            created_at: rfc3339(self.created_at),
            started_at: self.started_at.map(rfc3339),
            finished_at: self.finished_at.map(rfc3339),
        })
    }
}

impl Store {
    /// The job is over the samples stored now.
    pub async fn create_job(&self, model: i64, plan: &Plan) -> Result<i64> {
        let mut tx = self.begin().await?;
        let sql =
            "UPDATE models SET is_held = 0, scheduled_end = log_end, scheduled_at = $2 WHERE id = $1 RETURNING log_end";
        let end = sqlx::query_scalar(sql)
            .bind(model)
            .bind(now())
            .fetch_optional(&mut *tx)
            .await?
            .ok_or_else(model_was_deleted)?;
        let id = enqueue(&mut tx, model, end, plan, false).await?;
        tx.commit().await?;
        Ok(id)
    }

    /// Queues an automatic job, unless the model has one under way or has had one since it was read.
    pub async fn schedule_job(&self, model: &StoredModel, plan: &Plan) -> Result<()> {
        let mut tx = self.begin().await?;
        let sql = "UPDATE models SET scheduled_end = log_end, scheduled_at = $2 WHERE id = $1 AND scheduled_end = $3
            AND NOT EXISTS (SELECT 1 FROM jobs WHERE model_id = $1 AND status IN ('queued', 'running')) RETURNING log_end";
        if let Some(end) =
            sqlx::query_scalar(sql).bind(model.id).bind(now()).bind(model.scheduled.0).fetch_optional(&mut *tx).await?
        {
            enqueue(&mut tx, model.id, end, plan, true).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn job(&self, id: i64) -> Result<Option<Job>> {
        let sql = "SELECT jobs.*, name FROM jobs JOIN models ON models.id = model_id WHERE jobs.id = $1";
        sqlx::query_as(sql).bind(id).fetch_optional(&self.readers).await?.map(Row::into_job).transpose()
    }

    pub async fn jobs(&self, filter: JobFilter) -> Result<Vec<Job>> {
        let sql = "SELECT jobs.*, name FROM jobs JOIN models ON models.id = model_id
            WHERE jobs.id < $1 AND $2 IN (0, model_id) AND $3 IN ('', status) ORDER BY jobs.id DESC LIMIT $4";
        let query = sqlx::query_as(sql).bind(filter.before).bind(filter.model.unwrap_or(0));
        let query = query.bind(filter.status.map_or("", JobStatus::name)).bind(filter.limit as i64);
        query.fetch_all(&self.readers).await?.into_iter().map(Row::into_job).collect()
    }

    pub async fn job_counts(&self) -> Result<Vec<(String, i64)>> {
        Ok(sqlx::query_as("SELECT status, COUNT(*) FROM jobs GROUP BY status").fetch_all(&self.readers).await?)
    }

    pub async fn queued_jobs(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT COUNT(*) FROM jobs WHERE status = 'queued'").fetch_one(&self.readers).await?)
    }

    /// Takes the oldest queued job.
    pub async fn claim_job(&self) -> Result<Option<Claim>> {
        let sql = AssertSqlSafe(format!(
            "UPDATE jobs SET status = 'running', attempts = attempts + 1, started_at = $1, heartbeat_at = {}
            WHERE id = (SELECT id FROM jobs WHERE status = 'queued' ORDER BY id LIMIT 1 {})
            RETURNING id, attempts, model_id, plan, log_end, created_at, is_automatic",
            self.clock(),
            if self.is_shared() { "FOR UPDATE SKIP LOCKED" } else { "" },
        ));
        let mut tx = self.begin().await?;
        let row: Option<(i64, i64, i64, String, i64, i64, i64)> =
            sqlx::query_as(sql).bind(now()).fetch_optional(&mut *tx).await?;
        tx.commit().await?;
        let Some((job, attempt, model, plan, log_end, created_at, is_automatic)) = row else { return Ok(None) };
        Ok(Some(Claim {
            job,
            attempt,
            model,
            plan: from_json(&plan)?,
            log_end,
            created_at,
            is_automatic: is_automatic != 0,
        }))
    }

    /// Does nothing to a job that has ended.
    pub async fn cancel_job(&self, id: i64, progress: Option<Progress>) -> Result<()> {
        let sql = "UPDATE jobs SET status = 'canceled', finished_at = $2, progress = COALESCE($3, progress) WHERE id = $1 AND status IN ('queued', 'running')";
        sqlx::query(sql).bind(id).bind(now()).bind(progress.as_ref().map(to_json)).execute(&self.writer).await?;
        Ok(())
    }

    pub async fn fail_job(&self, claim: &Claim, progress: Progress, error: &Error) -> Result<()> {
        end(&mut *self.writer.acquire().await?, claim, progress, Some(error)).await.map(drop)
    }

    /// Queues the job again, without counting this attempt. Its worker must have stopped.
    pub async fn release_job(&self, claim: &Claim) -> Result<()> {
        let sql = "UPDATE jobs SET status = 'queued', attempts = attempts - 1 WHERE id = $1 AND status = 'running' AND attempts = $2";
        sqlx::query(sql).bind(claim.job).bind(claim.attempt).execute(&self.writer).await?;
        Ok(())
    }

    /// The database's time in milliseconds, which all instances agree on. With SQLite no worker outlives the process.
    fn clock(&self) -> &'static str {
        if self.is_shared() { "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)" } else { "0" }
    }

    /// Shows that the worker lives, and says whether the job is still its own. It is for PostgreSQL, and
    /// goes by the readers' pool so that it never queues behind uploads.
    pub async fn heartbeat(&self, claim: &Claim, progress: Progress) -> Result<bool> {
        let sql = format!(
            "UPDATE jobs SET heartbeat_at = {}, progress = $3 WHERE id = $1 AND status = 'running' AND attempts = $2",
            self.clock()
        );
        let query = sqlx::query(AssertSqlSafe(sql)).bind(claim.job).bind(claim.attempt).bind(to_json(&progress));
        Ok(query.execute(&self.readers).await?.rows_affected() > 0)
    }

    /// Queues the jobs whose worker has been silent for this many milliseconds, or fails those that have had their attempts.
    pub async fn recover_jobs(&self, silence: i64) -> Result<()> {
        let message = format!(
            "the server stopped during this job {MOST_ATTEMPTS} times; if it ran out of memory, train a smaller model"
        );
        let is_lost = format!("status = 'running' AND heartbeat_at <= {} - $1", self.clock());
        let sql = format!(
            "UPDATE jobs SET status = 'failed', finished_at = $2, error = $3 WHERE {is_lost} AND attempts >= {MOST_ATTEMPTS}"
        );
        let error = to_json(&JobError::from(&Code::Interrupted.because(message)));
        sqlx::query(AssertSqlSafe(sql)).bind(silence).bind(now()).bind(error).execute(&self.writer).await?;
        let sql = format!("UPDATE jobs SET status = 'queued' WHERE {is_lost} AND attempts < {MOST_ATTEMPTS}");
        sqlx::query(AssertSqlSafe(sql)).bind(silence).execute(&self.writer).await?;
        Ok(())
    }
}

/// Ends the job, and says whether the claim still held.
pub(super) async fn end(
    db: &mut AnyConnection,
    claim: &Claim,
    progress: Progress,
    error: Option<&Error>,
) -> Result<bool> {
    let sql = "UPDATE jobs SET status = $3, finished_at = $4, progress = $5, error = $6
        WHERE id = $1 AND status = 'running' AND attempts = $2";
    let status = if error.is_some() { JobStatus::Failed } else { JobStatus::Succeeded };
    let query =
        sqlx::query(sql).bind(claim.job).bind(claim.attempt).bind(status.name()).bind(now()).bind(to_json(&progress));
    Ok(query.bind(error.map(|error| to_json(&JobError::from(error)))).execute(db).await?.rows_affected() > 0)
}

async fn enqueue(db: &mut AnyConnection, model: i64, log_end: i64, plan: &Plan, is_automatic: bool) -> Result<i64> {
    let sql = "INSERT INTO jobs (model_id, status, is_automatic, log_end, created_at, plan)
        VALUES ($1, 'queued', $2, $3, $4, $5) RETURNING id";
    let query = sqlx::query_scalar(sql).bind(model).bind(i64::from(is_automatic)).bind(log_end).bind(now());
    Ok(query.bind(to_json(plan)).fetch_one(db).await?)
}
