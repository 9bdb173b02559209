//! How far each upload with an `Idempotency-Key` came, recorded in the transaction that stores its rows.

use sqlx::AnyConnection;

use super::{Store, from_json, now, to_json};
use crate::domain::{Code, Result, UploadSummary};

#[derive(Clone, Debug)]
pub struct Receipt {
    pub key: String,
    /// The bytes of the body whose rows are stored, and their hash.
    pub consumed: u64,
    pub hash: u64,
    pub is_finished: bool,
    /// What the receipt that this one replaces had consumed.
    pub previous: u64,
}

impl Receipt {
    pub(super) async fn save(self, db: &mut AnyConnection, model: i64, summary: &UploadSummary) -> Result<()> {
        let sql = "INSERT INTO receipts (model_id, request_key, consumed, hash, is_finished, summary, created_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7)
            ON CONFLICT (model_id, request_key) DO UPDATE
            SET consumed = $3, hash = $4, is_finished = $5, summary = $6, created_at = $7
            WHERE receipts.is_finished = 0 AND receipts.consumed = $8";
        let query = sqlx::query(sql).bind(model).bind(self.key).bind(self.consumed as i64).bind(self.hash as i64);
        let query =
            query.bind(i64::from(self.is_finished)).bind(to_json(summary)).bind(now()).bind(self.previous as i64);
        match query.execute(db).await?.rows_affected() {
            0 => {
                Err(Code::RequestInProgress
                    .because("another request with this Idempotency-Key came first; send it again"))
            }
            _ => Ok(()),
        }
    }
}

impl Store {
    pub async fn receipt(&self, model: i64, key: &str) -> Result<Option<(Receipt, UploadSummary)>> {
        let sql = "SELECT consumed, hash, is_finished, summary FROM receipts WHERE model_id = $1 AND request_key = $2";
        let row: Option<(i64, i64, i64, String)> =
            sqlx::query_as(sql).bind(model).bind(key).fetch_optional(&self.readers).await?;
        let Some((consumed, hash, is_finished, summary)) = row else { return Ok(None) };
        let receipt = Receipt {
            key: key.into(),
            consumed: consumed as u64,
            hash: hash as u64,
            is_finished: is_finished != 0,
            previous: 0,
        };
        Ok(Some((receipt, from_json(&summary)?)))
    }

    pub async fn expire_receipts(&self, before: i64) -> Result<()> {
        sqlx::query("DELETE FROM receipts WHERE created_at < $1").bind(before).execute(&self.writer).await?;
        Ok(())
    }
}
