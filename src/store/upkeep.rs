//! Rewrites the log: erasure, and merging small blocks. Rows keep their positions throughout.

use sqlx::AnyConnection;

use super::log::{self, PLACED};
use super::{Block, Stamp, Store, keys};
use crate::domain::Result;

/// Blocks are merged until they are this large, or there are this many of them.
const MERGED_BYTES: i64 = 256 << 10;
const MERGED_ENTRIES: usize = 512;
/// Fewer small neighbours are not worth a rewrite.
const FEWEST_MERGED: usize = 16;

impl Store {
    /// Returns how many samples there were.
    pub async fn erase_all(&self, model: i64) -> Result<u64> {
        let mut tx = self.begin().await?;
        let count = remove_samples(&mut tx, model, 0).await?;
        for sql in [
            "DELETE FROM log WHERE model_id = $1 AND upload = 0",
            "DELETE FROM sample_keys WHERE model_id = $1",
            "DELETE FROM receipts WHERE model_id = $1",
            "DELETE FROM controls WHERE model_id = $1",
            "UPDATE models SET sample_count = 0, trained_end = log_end, column_names = '[]' WHERE id = $1",
        ] {
            sqlx::query(sql).bind(model).execute(&mut *tx).await?;
        }
        tx.commit().await?;
        Ok(count)
    }

    /// Erases the samples with these keys, updates and all. Returns how many there were, and how many are left.
    pub async fn erase(&self, model: i64, keys: &[Vec<u8>]) -> Result<(u64, u64)> {
        let (mut tx, _) = self.begin_on(model).await?;
        let mut positions: Vec<i64> =
            keys::positions(&mut tx, model, keys).await?.into_iter().map(|(_, position)| position).collect();
        positions.sort_unstable();
        let (mut erased, mut rest) = (0, positions.as_slice());
        while let Some(&position) = rest.first() {
            let Some(entry) = log::entry_from(&mut tx, model, PLACED, position).await? else { break };
            erased += rewrite(&mut tx, model, &entry, |stamp| rest.binary_search(&stamp.position).is_err()).await?;
            rest = &rest[rest.partition_point(|&position| position < entry.end_position)..];
        }
        for key in keys {
            let query = sqlx::query("DELETE FROM sample_keys WHERE model_id = $1 AND sample_key = $2");
            query.bind(model).bind(key.as_slice()).execute(&mut *tx).await?;
        }
        let left = remove_samples(&mut tx, model, erased).await?;
        tx.commit().await?;
        Ok((erased as u64, left))
    }

    /// Merges the first run of small blocks from this position on. Returns where the next run may start, if it merged.
    pub async fn compact(&self, model: i64, from: i64) -> Result<Option<i64>> {
        let sql = "SELECT start_position, end_position, bytes FROM log WHERE model_id = $1 AND upload = 0 AND end_position > $2
            AND end_position <= (SELECT log_end FROM models WHERE id = $1) ORDER BY end_position LIMIT 8192";
        let entries: Vec<(i64, i64, i64)> = sqlx::query_as(sql).bind(model).bind(from).fetch_all(&self.readers).await?;
        let mut bytes = 0;
        let mut runs = entries.chunk_by(|earlier, later| {
            bytes += earlier.2;
            let joins = earlier.2.max(later.2) < MERGED_BYTES / FEWEST_MERGED as i64 && bytes < MERGED_BYTES;
            bytes = if joins { bytes } else { 0 };
            joins
        });
        let Some(run) = runs.find(|run| run.len() >= FEWEST_MERGED).map(|run| &run[..run.len().min(MERGED_ENTRIES)])
        else {
            return Ok(entries.get(8191).map(|entry| entry.1));
        };
        let (start, end) = (run[0].0, run[run.len() - 1].1);
        let (mut tx, _) = self.begin_on(model).await?;
        let (mut merged, entries) =
            (Block::default(), log::entries(&mut tx, model, PLACED, start..end, 0, run.len() as i64).await?);
        for entry in &entries {
            merged.append(&entry.unpack()?);
        }
        let sql = "DELETE FROM log WHERE model_id = $1 AND upload = 0 AND end_position > $2 AND end_position <= $3";
        sqlx::query(sql)
            .bind(model)
            .bind(start)
            .bind(entries.last().map_or(start, |last| last.end_position))
            .execute(&mut *tx)
            .await?;
        if let Some(packed) = merged.pack() {
            log::insert(&mut tx, model, PLACED, packed).await?;
        }
        tx.commit().await?;
        Ok(Some(end))
    }
}

/// Keeps some of an entry's rows, and returns how many samples that removed.
pub(super) async fn rewrite(
    db: &mut AnyConnection,
    model: i64,
    entry: &log::Entry,
    keep: impl Fn(&Stamp) -> bool,
) -> Result<i64> {
    let block = entry.unpack()?;
    let removed = block.stamps.iter().filter(|stamp| stamp.mark != super::Mark::Update && !keep(stamp)).count();
    log::remove(db, entry.id).await?;
    if let Some(packed) = block.filter(keep).pack() {
        log::insert(db, model, PLACED, packed).await?;
    }
    Ok(removed as i64)
}

/// Returns how many are left.
pub(super) async fn remove_samples(db: &mut AnyConnection, model: i64, count: i64) -> Result<u64> {
    let sql = "UPDATE models SET sample_count = sample_count - $2 WHERE id = $1 RETURNING sample_count";
    let left: Option<i64> = sqlx::query_scalar(sql).bind(model).bind(count).fetch_optional(db).await?;
    Ok(left.ok_or_else(super::model_was_deleted)? as u64)
}
