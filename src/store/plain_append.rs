//! Appends rows that are all new and change nothing else, in one round trip to the database.
//!
//! Each further trip would take about as long as the sync, and every queued request waits for it.

use super::{Append, Appended, Block, Store, model_was_deleted};
use crate::domain::{Result, UploadSummary};

macro_rules! advance {
    () => {
        "UPDATE models SET log_end = log_end + $2, sample_count = sample_count + $2 WHERE id = $1
         RETURNING id, log_end, sample_count"
    };
}

macro_rules! enter {
    () => {
        "INSERT INTO log (model_id, upload, start_position, end_position, samples, updates, bytes, oldest_at)
         SELECT id, 0, log_end - $2, log_end, $2, 0, $3, $4"
    };
}

const SQLITE: &str = concat!(
    "BEGIN IMMEDIATE;",
    advance!(),
    ";",
    enter!(),
    " FROM models WHERE id = $1;
     INSERT INTO blocks (id, data) SELECT last_insert_rowid(), $5 FROM models WHERE id = $1; COMMIT"
);

const POSTGRES: &str = concat!(
    "WITH model AS (",
    advance!(),
    "), entry AS (",
    enter!(),
    " FROM model RETURNING id),
     block AS (INSERT INTO blocks (id, data) SELECT id, $5 FROM entry) SELECT * FROM model"
);

impl Store {
    /// There is at least one row.
    pub(super) async fn append_plainly(&self, model: i64, appends: Vec<Append>) -> Result<Appended> {
        let (mut logged, mut uploads) = (Block::default(), Vec::new());
        for Append { table, mark, summary, .. } in appends {
            uploads.push((table.rows() as u64, summary));
            logged.push(table, 0, mark);
        }
        // A packed block counts from its own start, so it fits wherever the log turns out to end.
        let (packed, mut db) = (logged.pack().expect("there is a row"), self.writer.acquire().await?);
        let query = sqlx::query_as(if self.is_shared() { POSTGRES } else { SQLITE }).bind(model).bind(packed.samples);
        let query = query.bind(packed.data.len() as i64).bind(packed.oldest_at).bind(packed.data);
        // Only the whole reply says that the commit is through.
        let totals: sqlx::Result<Vec<(i64, i64, i64)>> = query.fetch_all(&mut *db).await;
        if totals.is_err() && !self.is_shared() {
            // After some failures SQLite has rolled back by itself, and then this fails too.
            sqlx::raw_sql("ROLLBACK").execute(&mut *db).await.ok();
        }
        let (_, end, count) = totals?.pop().ok_or_else(model_was_deleted)?;
        logged.stamps.iter_mut().for_each(|stamp| stamp.position += end - packed.samples);
        let summaries = uploads.into_iter().scan((count - packed.samples) as u64, |count, (rows, summary)| {
            *count += rows;
            Some(UploadSummary { inserted: summary.inserted + rows, sample_count: *count, ..summary })
        });
        Ok(Appended { summaries: summaries.collect(), logged })
    }
}
