//! Removes the oldest samples, versions and jobs.

use super::log::{self, PLACED};
use super::upkeep::{remove_samples, rewrite};
use super::{Mark, Store, StoredModel, now};
use crate::domain::Result;
use crate::domain::policy::Retention;

/// The time before which things are too old.
fn horizon(seconds: Option<f64>) -> i64 {
    seconds.map_or(i64::MIN, |seconds| now() - (1000.0 * seconds) as i64)
}

impl Store {
    /// The position before which the oldest block's samples have expired, if any has.
    pub async fn expired_until(&self, model: &StoredModel, retention: Retention) -> Result<Option<i64>> {
        let (excess, oldest) = (
            model.sample_count.saturating_sub(retention.max_samples.unwrap_or(u64::MAX)),
            horizon(retention.max_sample_seconds),
        );
        let sql = "SELECT start_position, oldest_at FROM log WHERE model_id = $1 AND upload = 0 AND samples > 0 AND end_position <= $2
            ORDER BY end_position LIMIT 1";
        let first: Option<(i64, i64)> =
            sqlx::query_as(sql).bind(model.id).bind(model.log_end).fetch_optional(&self.readers).await?;
        let Some((start, _)) = first.filter(|&(_, arrived_at)| excess > 0 || arrived_at < oldest) else {
            return Ok(None);
        };
        let (mut scan, mut until, mut count) = (self.scan_log(model.id, start..model.log_end), None, 0);
        // A round of bounded size lets other writers in.
        while let Some(block) = scan.next().await?.filter(|_| count < 50_000) {
            for stamp in block.stamps.iter().filter(|stamp| stamp.mark != Mark::Update) {
                if count >= excess && stamp.arrived_at >= oldest {
                    return Ok(until);
                }
                (until, count) = (Some(stamp.position + 1), count + 1);
            }
        }
        Ok(until)
    }

    /// Removes the samples that first arrived before this position, with their updates.
    pub async fn expire_samples(&self, model: &StoredModel, until: i64) -> Result<()> {
        let ids = model.definition.ids();
        if !ids.is_empty() {
            let (mut scan, mut keys) = (self.scan_log(model.id, 0..until), Vec::new());
            while let Some(block) = scan.next().await? {
                keys.extend(block.filter(|stamp| stamp.mark != Mark::Update).table.keys(&ids));
            }
            return self.erase(model.id, &keys).await.map(drop);
        }
        let mut tx = self.begin().await?;
        remove_samples(&mut tx, model.id, 0).await?;
        let sql = "DELETE FROM log WHERE model_id = $1 AND upload = 0 AND end_position <= $2 RETURNING samples";
        let mut removed: i64 =
            sqlx::query_scalar::<_, i64>(sql).bind(model.id).bind(until).fetch_all(&mut *tx).await?.into_iter().sum();
        if let Some(entry) =
            log::entry_from(&mut tx, model.id, PLACED, until).await?.filter(|entry| entry.start_position < until)
        {
            removed += rewrite(&mut tx, model.id, &entry, |stamp| stamp.position >= until).await?;
        }
        remove_samples(&mut tx, model.id, removed).await?;
        Ok(tx.commit().await?)
    }

    /// Removes old versions and ended jobs, and says whether a version went. The active version counts, and stays.
    pub async fn expire_results(&self, model: i64, retention: Retention) -> Result<bool> {
        let most = |count: Option<u64>| count.map_or(i64::MAX, |count| count as i64);
        let sql = "SELECT id, finished_at FROM jobs WHERE model_id = $1 AND finished_at IS NOT NULL ORDER BY id DESC";
        let jobs: Vec<(i64, i64)> = match retention.max_jobs.is_some() || retention.max_job_seconds.is_some() {
            true => sqlx::query_as(sql).bind(model).fetch_all(&self.readers).await?,
            false => Vec::new(),
        };
        for (_, (id, _)) in (0..)
            .zip(jobs)
            .filter(|&(rank, (_, at))| rank >= most(retention.max_jobs) || at < horizon(retention.max_job_seconds))
        {
            sqlx::query("DELETE FROM jobs WHERE id = $1").bind(id).execute(&self.writer).await?;
        }
        let sql =
            "SELECT number, versions.created_at, COALESCE(active_version, 0) FROM versions JOIN models ON id = model_id
            WHERE model_id = $1 AND number <> COALESCE(active_version, 0) ORDER BY number DESC";
        let versions: Vec<(i64, i64, i64)> = sqlx::query_as(sql).bind(model).fetch_all(&self.readers).await?;
        let has_expired = |&(rank, (_, at, active)): &(i64, (i64, i64, i64))| {
            rank + active.signum() >= most(retention.max_versions) || at < horizon(retention.max_version_seconds)
        };
        let mut has_removed = false;
        for (_, (number, ..)) in (0..).zip(versions).filter(has_expired) {
            // It is refused if it has become active meanwhile.
            has_removed |= self.delete_version(model, number as u32).await.is_ok();
        }
        Ok(has_removed)
    }
}
