//! Reads and writes single entries of the log.

use std::ops::Range;

use sqlx::AnyConnection;

use super::{Block, Packed};
use crate::domain::Result;

/// The `upload` of the entries that have their place in the log.
pub const PLACED: i64 = 0;

/// A block that is still packed.
#[derive(sqlx::FromRow)]
pub struct Entry {
    pub id: i64,
    pub start_position: i64,
    pub end_position: i64,
    data: Vec<u8>,
}

impl Entry {
    pub fn unpack(&self) -> Result<Block> {
        Block::unpack(&self.data, self.start_position)
    }
}

pub async fn insert(db: &mut AnyConnection, model: i64, upload: i64, packed: Packed) -> Result<()> {
    let sql = "INSERT INTO log (model_id, upload, start_position, end_position, samples, updates, bytes, oldest_at)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id";
    let entry = sqlx::query_scalar(sql).bind(model).bind(upload).bind(packed.start).bind(packed.end);
    let entry = entry.bind(packed.samples).bind(packed.updates).bind(packed.data.len() as i64).bind(packed.oldest_at);
    let id: i64 = entry.fetch_one(&mut *db).await?;
    sqlx::query("INSERT INTO blocks (id, data) VALUES ($1, $2)").bind(id).bind(packed.data).execute(db).await?;
    Ok(())
}

pub async fn remove(db: &mut AnyConnection, entry: i64) -> Result<()> {
    sqlx::query("DELETE FROM log WHERE id = $1").bind(entry).execute(db).await?;
    Ok(())
}

/// The first `limit` entries that reach into these positions and hold at least `updates` updates.
pub async fn entries(
    db: &mut AnyConnection,
    model: i64,
    upload: i64,
    positions: Range<i64>,
    updates: i64,
    limit: i64,
) -> Result<Vec<Entry>> {
    let sql = "SELECT log.id, start_position, end_position, data FROM log JOIN blocks ON blocks.id = log.id
        WHERE model_id = $1 AND upload = $2 AND end_position > $3 AND start_position < $4 AND updates >= $5
        ORDER BY end_position LIMIT $6";
    let query = sqlx::query_as(sql).bind(model).bind(upload).bind(positions.start).bind(positions.end);
    Ok(query.bind(updates).bind(limit).fetch_all(db).await?)
}

/// The first entry that ends after this position.
pub async fn entry_from(db: &mut AnyConnection, model: i64, upload: i64, position: i64) -> Result<Option<Entry>> {
    Ok(entries(db, model, upload, position..i64::MAX, 0, 1).await?.pop())
}
