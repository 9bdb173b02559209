//! What an online model keeps beside its log: a checkpoint, and the state of its control loop.

use sqlx::AnyConnection;

use super::{Store, changed_meanwhile, from_json, to_json};
use crate::domain::Result;
use crate::train::online::Live;
use crate::train::online::control::Loop;

#[derive(Clone)]
pub struct Checkpoint {
    position: i64,
    data: Vec<u8>,
}

#[derive(Default)]
pub struct ControlState {
    /// Of the stored state that this one was read as, or 0.
    revision: i64,
    pub state: Loop,
}

impl Checkpoint {
    pub fn new(live: &Live) -> Self {
        Self { position: live.position, data: live.to_bytes() }
    }

    /// Does nothing if the stored one is of a later epoch or position.
    pub(super) async fn save(self, db: &mut AnyConnection, model: i64, epoch: i64) -> Result<()> {
        let sql = "UPDATE models SET checkpoint_end = $3 WHERE id = $1 AND epoch = $2 AND checkpoint_end <= $3";
        if sqlx::query(sql).bind(model).bind(epoch).bind(self.position).execute(&mut *db).await?.rows_affected() > 0 {
            let sql = "INSERT INTO checkpoints (model_id, data) VALUES ($1, $2) ON CONFLICT (model_id) DO UPDATE SET data = $2";
            sqlx::query(sql).bind(model).bind(self.data).execute(db).await?;
        }
        Ok(())
    }
}

impl ControlState {
    /// Fails if another reading has been observed since this state was read.
    pub(super) async fn save(self, db: &mut AnyConnection, model: i64) -> Result<()> {
        let sql = "INSERT INTO controls (model_id, revision, state) VALUES ($1, $2 + 1, $3)
            ON CONFLICT (model_id) DO UPDATE SET revision = $2 + 1, state = $3 WHERE controls.revision = $2";
        match sqlx::query(sql)
            .bind(model)
            .bind(self.revision)
            .bind(to_json(&self.state))
            .execute(db)
            .await?
            .rows_affected()
        {
            0 => Err(changed_meanwhile()),
            _ => Ok(()),
        }
    }
}

impl Store {
    pub async fn checkpoint(&self, model: i64) -> Result<Option<Vec<u8>>> {
        Ok(sqlx::query_scalar("SELECT data FROM checkpoints WHERE model_id = $1")
            .bind(model)
            .fetch_optional(&self.readers)
            .await?)
    }

    pub async fn save_checkpoint(&self, model: i64, epoch: i64, checkpoint: Checkpoint) -> Result<()> {
        let mut tx = self.begin().await?;
        checkpoint.save(&mut tx, model, epoch).await?;
        Ok(tx.commit().await?)
    }

    pub async fn control_state(&self, model: i64) -> Result<ControlState> {
        let query = sqlx::query_as("SELECT revision, state FROM controls WHERE model_id = $1").bind(model);
        let row: Option<(i64, String)> = query.fetch_optional(&self.readers).await?;
        row.map_or(Ok(ControlState::default()), |(revision, state)| {
            Ok(ControlState { revision, state: from_json(&state)? })
        })
    }
}
