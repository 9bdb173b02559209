//! Large uploads, whose blocks are written unseen and then take their place in one short transaction.

use sqlx::AnyConnection;

use super::append::advance;
use super::log::{self, PLACED};
use super::{Block, Destination, Mark, Packed, Receipt, Store, keys};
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
        let (mut tx, start) = self.begin_on(to.model).await?;
        let sql = "SELECT CAST(COALESCE(SUM(samples), 0) AS BIGINT) FROM log WHERE model_id = $1 AND upload = $2";
        if sqlx::query_scalar::<_, i64>(sql).bind(to.model).bind(staged.upload).fetch_one(&mut *tx).await?
            != staged.rows
        {
            return Err(Code::RequestTimeout
                .because("the upload paused for so long that its rows were swept away; send it again"));
        }
        let (mut logged, mut inserted) = if to.ids.is_empty() { (staged.rows, staged.rows) } else { (0, 0) };
        while let Some((own, new)) = resolve_next(&mut tx, to, staged, start + logged).await? {
            (logged, inserted) = (logged + own, inserted + new);
            // SQLite has one writer, so other models get a turn. What lies past the end of the log is still unseen.
            if !self.is_shared() {
                tx.commit().await?;
                tx = self.begin().await?;
            }
        }
        let (end, count) = advance(&mut tx, to, logged, inserted).await?;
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

/// Moves the next block of rows with ids to this position. Returns how many rows were logged, and how many are new.
async fn resolve_next(
    db: &mut AnyConnection,
    to: Destination<'_>,
    staged: Staged,
    position: i64,
) -> Result<Option<(i64, i64)>> {
    if to.ids.is_empty() {
        return Ok(None);
    }
    let Some(entry) = log::entry_from(db, to.model, staged.upload, 0).await? else { return Ok(None) };
    let (block, are_new) = keys::resolve(db, to, Block::new(entry.unpack()?.table, position, Mark::Sample)).await?;
    log::remove(db, entry.id).await?;
    if let Some(packed) = block.pack() {
        log::insert(db, to.model, PLACED, packed).await?;
    }
    Ok(Some((block.stamps.len() as i64, are_new.into_iter().filter(|&is_new| is_new).count() as i64)))
}
