//! Models' definitions and counters.

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, FromRow, Row};

use super::{Checkpoint, Store, changed_meanwhile, from_json, model_was_deleted, now, to_json};
use crate::domain::{Code, ColumnName, Definition, Result};
use crate::encode::PinnedTypes;

pub struct StoredModel {
    pub id: i64,
    pub definition: Definition,
    pub created_at: i64,
    pub log_end: i64,
    pub trained_end: i64,
    /// Where the log ended, and when, for the latest job.
    pub scheduled: (i64, i64),
    /// Counts the changes to an online model that are not in its log.
    pub epoch: i64,
    pub checkpoint_end: i64,
    /// Whether the active version was chosen by hand.
    pub is_held: bool,
    pub sample_count: u64,
    pub active_version: Option<u32>,
    /// Every column that a sample has had, in order of first sight.
    pub column_names: Vec<ColumnName>,
    pub pinned_types: PinnedTypes,
}

/// What an instance compares to see whether its memory of a model is current.
#[derive(FromRow)]
pub struct ModelState {
    pub id: i64,
    pub epoch: i64,
    pub active_version: Option<i64>,
    pub log_end: i64,
}

impl FromRow<'_, AnyRow> for StoredModel {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        fn json<T: serde::de::DeserializeOwned>(row: &AnyRow, column: &str) -> sqlx::Result<T> {
            from_json(row.try_get(column)?).map_err(|cause| sqlx::Error::Decode(cause.into()))
        }
        Ok(Self {
            id: row.try_get("id")?,
            definition: json(row, "definition")?,
            created_at: row.try_get("created_at")?,
            log_end: row.try_get("log_end")?,
            trained_end: row.try_get("trained_end")?,
            scheduled: (row.try_get("scheduled_end")?, row.try_get("scheduled_at")?),
            epoch: row.try_get("epoch")?,
            checkpoint_end: row.try_get("checkpoint_end")?,
            is_held: row.try_get::<i64, _>("is_held")? != 0,
            sample_count: row.try_get::<i64, _>("sample_count")? as u64,
            active_version: row.try_get::<Option<i64>, _>("active_version")?.map(|number| number as u32),
            column_names: json(row, "column_names")?,
            pinned_types: json(row, "pinned_types")?,
        })
    }
}

impl Store {
    pub async fn create_model(&self, definition: &Definition) -> Result<StoredModel> {
        let mut tx = self.begin().await?;
        let model = insert(&mut tx, definition).await?;
        tx.commit().await?;
        Ok(model)
    }

    pub async fn find_model(&self, name: &str) -> Result<Option<StoredModel>> {
        Ok(sqlx::query_as("SELECT * FROM models WHERE name = $1").bind(name).fetch_optional(&self.readers).await?)
    }

    pub async fn model(&self, id: i64) -> Result<StoredModel> {
        sqlx::query_as("SELECT * FROM models WHERE id = $1")
            .bind(id)
            .fetch_optional(&self.readers)
            .await?
            .ok_or_else(model_was_deleted)
    }

    /// In order of name.
    pub async fn models_after(&self, name: &str, limit: usize) -> Result<Vec<StoredModel>> {
        let query = sqlx::query_as("SELECT * FROM models WHERE name > $1 ORDER BY name LIMIT $2");
        Ok(query.bind(name).bind(limit as i64).fetch_all(&self.readers).await?)
    }

    pub async fn model_states(&self) -> Result<Vec<ModelState>> {
        Ok(sqlx::query_as("SELECT id, epoch, active_version, log_end FROM models").fetch_all(&self.readers).await?)
    }

    pub async fn sample_counts(&self) -> Result<Vec<(String, i64)>> {
        Ok(sqlx::query_as("SELECT name, sample_count FROM models").fetch_all(&self.readers).await?)
    }

    /// Those that retrain or have retention.
    pub async fn tended_models(&self) -> Result<Vec<StoredModel>> {
        Ok(sqlx::query_as("SELECT * FROM models WHERE is_tended = 1").fetch_all(&self.readers).await?)
    }

    /// Starts the model's next epoch, with this definition and live state. Fails if it has left `epoch` meanwhile.
    pub async fn revise_model(
        &self,
        id: i64,
        epoch: i64,
        definition: &Definition,
        checkpoint: Option<Checkpoint>,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let sql = "UPDATE models SET epoch = epoch + 1, checkpoint_end = 0, definition = $3, is_tended = $4 WHERE id = $1 AND epoch = $2";
        let query = sqlx::query(sql).bind(id).bind(epoch).bind(to_json(definition)).bind(is_tended(definition));
        if query.execute(&mut *tx).await?.rows_affected() == 0 {
            return Err(changed_meanwhile());
        }
        sqlx::query("DELETE FROM checkpoints WHERE model_id = $1").bind(id).execute(&mut *tx).await?;
        if let Some(checkpoint) = checkpoint {
            checkpoint.save(&mut tx, id, epoch + 1).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Everything of the model goes with it.
    pub async fn delete_model(&self, id: i64) -> Result<()> {
        sqlx::query("DELETE FROM models WHERE id = $1").bind(id).execute(&self.writer).await?;
        Ok(())
    }
}

fn is_tended(definition: &Definition) -> i64 {
    i64::from(definition.retrain.is_some() || definition.retention.is_some())
}

pub(super) async fn insert(db: &mut AnyConnection, definition: &Definition) -> Result<StoredModel> {
    let sql = "INSERT INTO models (name, created_at, scheduled_at, definition, is_tended) VALUES ($1, $2, $2, $3, $4) ON CONFLICT (name) DO NOTHING RETURNING *";

    let model = sqlx::query_as(sql)
        .bind(&definition.name)
        .bind(now())
        .bind(to_json(definition))
        .bind(is_tended(definition))
        .fetch_optional(db)
        .await?;

    model.ok_or_else(|| {
        Code::ModelExists
            .because(format!("a model named `{}` exists; delete it, or choose another name", definition.name))
    })
}
