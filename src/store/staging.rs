//! Large uploads, whose blocks are written unseen and then take their place in one short transaction.

use super::append::advance;
use super::log::{self, PLACED};
use super::{Block, Destination, Packed, Receipt, Store, keys, model_was_deleted};
use crate::domain::{Code, Result, UploadSummary};

/// An upload whose blocks count their positions from 0.
#[derive(Clone, Copy)]
pub struct Staged {
    pub model: i64,
    upload: i64,
    pub rows: i64,
}

impl Staged {
    pub fn new(model: i64) -> Self {
        Self { model, upload: rand::random_range(1..i64::MAX), rows: 0 }
    }
}

impl Store {
    pub async fn stage(&self, staged: Staged, blocks: Vec<Packed>) -> Result<()> {
        let mut tx = self.begin().await?;
        for packed in blocks {
            log::insert(&mut tx, staged.model, staged.upload, packed).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn discard(&self, staged: Staged) -> Result<()> {
        let query = sqlx::query("DELETE FROM log WHERE model_id = $1 AND upload = $2");
        query.bind(staged.model).bind(staged.upload).execute(&self.writer).await?;
        Ok(())
    }

    /// Makes the upload's rows samples, and counts them into `summary`.
    /// After a failure, [`Self::sweep_log`] must succeed before the model's log is written again.
    pub async fn place(
        &self,
        to: Destination<'_>,
        staged: Staged,
        mut summary: UploadSummary,
        receipt: Option<Receipt>,
    ) -> Result<UploadSummary> {
        let sql = "SELECT CAST(COALESCE(SUM(samples), 0) AS BIGINT) FROM log WHERE model_id = $1 AND upload = $2";
        let found: i64 = sqlx::query_scalar(sql).bind(to.model).bind(staged.upload).fetch_one(&self.writer).await?;
        let (logged, inserted) =
            if to.ids.is_empty() { (staged.rows, staged.rows) } else { self.resolve(to, staged).await? };
        let mut tx = self.begin().await?;
        let (end, count) = advance(&mut tx, to, logged, inserted).await?;
        if found != staged.rows {
            return Err(Code::RequestTimeout
                .because("the upload paused for so long that its rows were swept away; send it again"));
        }
        let sql = "UPDATE log SET upload = 0, start_position = start_position + $3, end_position = end_position + $3
            WHERE model_id = $1 AND upload = $2";
        sqlx::query(sql).bind(to.model).bind(staged.upload).bind(end - logged).execute(&mut *tx).await?;
        (summary.inserted, summary.updated, summary.sample_count) =
            (inserted as u64, (staged.rows - inserted) as u64, count as u64);
        if let Some(receipt) = receipt {
            receipt.save(&mut tx, to.model, &summary).await?;
        }
        tx.commit().await?;
        Ok(summary)
    }

    /// Moves rows with ids to just past the end of the log, a block to a transaction so that other
    /// models are not kept waiting. Returns how many rows were logged, and how many of them are new.
    async fn resolve(&self, to: Destination<'_>, staged: Staged) -> Result<(i64, i64)> {
        let start = sqlx::query_scalar("SELECT log_end FROM models WHERE id = $1")
            .bind(to.model)
            .fetch_optional(&self.writer)
            .await?;
        let (start, mut logged, mut inserted): (i64, _, _) = (start.ok_or_else(model_was_deleted)?, 0, 0);
        loop {
            let mut tx = self.begin().await?;
            let Some(entry) = log::entry_from(&mut tx, to.model, staged.upload, 0).await? else {
                return Ok((logged, inserted));
            };
            let block = Block::new(entry.unpack()?.table, start + logged, super::Mark::Sample);
            let (block, are_new) = keys::resolve(&mut tx, to, block).await?;
            log::remove(&mut tx, entry.id).await?;
            if let Some(packed) = block.pack() {
                log::insert(&mut tx, to.model, PLACED, packed).await?;
            }
            tx.commit().await?;
            logged += block.stamps.len() as i64;
            inserted += are_new.into_iter().filter(|&is_new| is_new).count() as i64;
        }
    }

    /// Removes what an upload that was never placed left past the end of a model's log.
    pub async fn sweep_log(&self, model: i64) -> Result<()> {
        let mut tx = self.begin().await?;
        let sql = "DELETE FROM log WHERE model_id = $1 AND upload = 0 AND end_position > (SELECT log_end FROM models WHERE id = $1)";
        if sqlx::query(sql).bind(model).execute(&mut *tx).await?.rows_affected() > 0 {
            let sql = "DELETE FROM sample_keys WHERE model_id = $1 AND log_position >= (SELECT log_end FROM models WHERE id = $1)";
            sqlx::query(sql).bind(model).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Removes the uploads that have staged nothing since this time.
    pub async fn sweep_staged(&self, idle_since: i64) -> Result<()> {
        let sql =
            "SELECT model_id, upload FROM log WHERE upload > 0 GROUP BY model_id, upload HAVING MAX(oldest_at) <= $1";
        for (model, upload) in sqlx::query_as(sql).bind(idle_since).fetch_all(&self.readers).await? {
            self.discard(Staged { model, upload, rows: 0 }).await?;
        }
        Ok(())
    }
}
