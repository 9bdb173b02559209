//! Removes the oldest samples, versions and jobs.

use super::log::{self, PLACED};
use super::upkeep::{remove_samples, rewrite};
use super::{Mark, Store, StoredModel, now};
use crate::domain::Result;
use crate::domain::policy::Retention;

/// Samples that are removed together, after which other writers get a turn.
const ROUND: i64 = 50_000;

/// The time before which things are too old.
fn horizon(seconds: Option<f64>) -> i64 {
    seconds.map_or(i64::MIN, |seconds| now() - (1000.0 * seconds) as i64)
}

impl Store {
    /// The position before which samples have expired, if any has. Those that stay are counted from the
    /// newest, so the answer is the same however often, and by however many instances, it is acted on.
    pub async fn expired_until(&self, model: &StoredModel, retention: Retention) -> Result<Option<i64>> {
        let (most, oldest) =
            (retention.max_samples.filter(|&most| model.sample_count > most), horizon(retention.max_sample_seconds));
        let sql = "SELECT start_position, end_position, samples, oldest_at FROM log
            WHERE model_id = $1 AND upload = 0 AND samples > 0 AND end_position <= (SELECT log_end FROM models WHERE id = $1)
            AND ($2 = 1 OR oldest_at < $3) ORDER BY end_position";
        let query = sqlx::query_as(sql).bind(model.id).bind(i64::from(most.is_some())).bind(oldest);
        let entries: Vec<(i64, i64, i64, i64)> = query.fetch_all(&self.readers).await?;
        let (most, mut later) =
            (most.map_or(i64::MAX, |most| most as i64), entries.iter().map(|entry| entry.2).sum::<i64>());
        let (mut last, mut passed) = (None, 0);
        for &(start, end, samples, arrived_at) in &entries {
            if (later <= most && arrived_at >= oldest) || passed >= ROUND {
                break;
            }
            (later, passed) = (later - samples, passed + samples);
            last = Some(start..end);
        }
        let Some(positions) = last else { return Ok(None) };
        let (mut scan, mut stamps) = (self.scan_log(model.id, positions), Vec::new());
        while let Some(block) = scan.next().await? {
            stamps.extend(block.stamps.into_iter().filter(|stamp| stamp.mark != Mark::Update));
        }
        let mut newest_first = stamps.iter().rev().zip(later..);
        Ok(newest_first
            .find(|&(stamp, newer)| newer >= most || stamp.arrived_at < oldest)
            .map(|(stamp, _)| stamp.position + 1))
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
        let (mut tx, _) = self.begin_on(model.id).await?;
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
