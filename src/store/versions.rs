//! Versions, and which of them is active.

use sqlx::AnyConnection;

use super::{Claim, Store, StoredModel, from_json, jobs, model_was_deleted, models, now, to_json};
use crate::domain::time::rfc3339;
use crate::domain::{Code, Definition, Error, Progress, Result};
use crate::encode::PinnedTypes;
use crate::model::Predictor;
use crate::train::Version;
use crate::train::evaluation::Evaluation;

/// A version in its stored form.
pub struct NewVersion {
    report: String,
    evaluation: String,
    data: Vec<u8>,
    types: PinnedTypes,
}

impl NewVersion {
    pub fn new(predictor: &Predictor, version: &Version, evaluation: &Evaluation) -> Self {
        Self {
            report: to_json(version),
            evaluation: to_json(evaluation),
            data: predictor.to_bytes(),
            types: predictor.schema.target_types(),
        }
    }
}

/// What a job decided about its version. Whatever happened while it ran may still overrule that.
pub struct Promotion {
    pub activates: bool,
    pub reason: String,
    /// For `if_better`, the version that was active when the job started, or 0.
    pub rival: Option<u32>,
}

fn no_version(number: u32) -> Error {
    Code::VersionNotFound.because(format!("the model has no version {number}"))
}

type Report = (i64, i64, String, Option<i64>);

fn into_version((number, created_at, report, active): Report) -> Result<Version> {
    Ok(Version {
        version: number as u32,
        active: active == Some(number),
        created_at: rfc3339(created_at),
        ..from_json(&report)?
    })
}

impl Store {
    /// Stores the version, ends its job and activates it, all at once. Returns its number if it is now active.
    pub async fn publish(
        &self,
        claim: &Claim,
        progress: Progress,
        version: NewVersion,
        mut promotion: Promotion,
    ) -> Result<Option<u32>> {
        let (mut tx, _) = self.begin_on(claim.model).await?;
        if !jobs::end(&mut tx, claim, progress, None).await? {
            return Ok(None);
        }
        let types = version.types.clone();
        let number = insert(&mut tx, claim.model, Some(claim.job), claim.log_end, version).await?;
        let sql = "SELECT is_held, COALESCE(active_version, 0), COALESCE(job_id, 0) FROM models
            LEFT JOIN versions ON model_id = id AND number = active_version WHERE id = $1";
        let (is_held, active, active_job): (i64, i64, i64) =
            sqlx::query_as(sql).bind(claim.model).fetch_one(&mut *tx).await?;
        let objections = [
            (
                is_held != 0 && claim.is_automatic,
                "a version was activated by hand, so automatic promotion waits for a job started by hand",
            ),
            (active_job > claim.job, "a later job's version is already active"),
            (
                promotion.rival.is_some_and(|rival| i64::from(rival) != active),
                "another version became active while the job ran",
            ),
        ];
        if let Some((_, reason)) = objections.into_iter().find(|&(holds, _)| holds && promotion.activates) {
            (promotion.activates, promotion.reason) = (false, reason.into());
        }
        if promotion.activates {
            activate(&mut tx, claim.model, number, &types).await?;
        }
        let sql = "UPDATE jobs SET version = $2, activated = $3, activation_reason = $4 WHERE id = $1";
        let query = sqlx::query(sql).bind(claim.job).bind(i64::from(number)).bind(i64::from(promotion.activates));
        query.bind(promotion.reason).execute(&mut *tx).await?;
        tx.commit().await?;
        Ok(promotion.activates.then_some(number))
    }

    /// Stores and activates a version from elsewhere, with its model unless it `adds` to one. Returns the model and the number.
    pub async fn import(&self, definition: &Definition, version: NewVersion, adds: bool) -> Result<(i64, u32)> {
        let mut tx = self.begin().await?;
        let sql = "UPDATE models SET is_held = 1 WHERE name = $1 RETURNING *";
        let model = match sqlx::query_as::<_, StoredModel>(sql).bind(&definition.name).fetch_optional(&mut *tx).await? {
            Some(model) if adds && model.definition.targets == definition.targets => model,
            Some(_) => {
                let advice = "choose another with `?name=`, or if the targets are the same add the version to it with `?add=true`";
                return Err(Code::ModelExists.because(format!("a model named `{}` exists; {advice}", definition.name)));
            }
            None => models::insert(&mut tx, definition).await?,
        };
        let types = version.types.clone();
        let number = insert(&mut tx, model.id, None, model.log_end, version).await?;
        activate(&mut tx, model.id, number, &types).await?;
        tx.commit().await?;
        Ok((model.id, number))
    }

    /// Activates a version by hand, which holds back automatic promotion.
    pub async fn activate(&self, model: i64, number: u32, types: &PinnedTypes) -> Result<()> {
        let mut tx = self.begin().await?;
        sqlx::query("UPDATE models SET is_held = 1 WHERE id = $1").bind(model).execute(&mut *tx).await?;
        activate(&mut tx, model, number, types).await?;
        Ok(tx.commit().await?)
    }

    /// Those numbered below `before`, newest first.
    pub async fn versions(&self, model: i64, before: i64, limit: usize) -> Result<Vec<Version>> {
        let sql =
            "SELECT number, versions.created_at, report, active_version FROM versions JOIN models ON id = model_id
            WHERE model_id = $1 AND number < $2 ORDER BY number DESC LIMIT $3";
        let rows: Vec<Report> =
            sqlx::query_as(sql).bind(model).bind(before).bind(limit as i64).fetch_all(&self.readers).await?;
        rows.into_iter().map(into_version).collect()
    }

    pub async fn version_numbers(&self, model: i64) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar("SELECT number FROM versions WHERE model_id = $1 ORDER BY number DESC");
        Ok(query.bind(model).fetch_all(&self.readers).await?)
    }

    pub async fn version(&self, model: i64, number: u32) -> Result<Version> {
        let newest = self.versions(model, i64::from(number) + 1, 1).await?.pop();
        newest.filter(|version| version.version == number).ok_or_else(|| no_version(number))
    }

    pub async fn evaluation(&self, model: i64, number: u32) -> Result<Evaluation> {
        let query = sqlx::query_scalar("SELECT evaluation FROM versions WHERE model_id = $1 AND number = $2");
        let text: Option<String> = query.bind(model).bind(i64::from(number)).fetch_optional(&self.readers).await?;
        from_json(&text.ok_or_else(|| no_version(number))?)
    }

    /// The bytes of a version's predictor, and where the log ended for it.
    pub async fn predictor(&self, model: i64, number: u32) -> Result<(Vec<u8>, i64)> {
        let query = sqlx::query_as("SELECT data, log_end FROM versions WHERE model_id = $1 AND number = $2");
        query.bind(model).bind(i64::from(number)).fetch_optional(&self.readers).await?.ok_or_else(|| no_version(number))
    }

    pub async fn delete_version(&self, model: i64, number: u32) -> Result<()> {
        let mut tx = self.begin().await?;
        let sql = "UPDATE models SET is_held = is_held WHERE id = $1 RETURNING COALESCE(active_version, 0)";
        let active: Option<i64> = sqlx::query_scalar(sql).bind(model).fetch_optional(&mut *tx).await?;
        let query =
            sqlx::query("DELETE FROM versions WHERE model_id = $1 AND number = $2").bind(model).bind(i64::from(number));
        if query.execute(&mut *tx).await?.rows_affected() == 0 {
            return Err(no_version(number));
        }
        if active == Some(number.into()) {
            return Err(Code::VersionActive
                .because(format!("version {number} is active; activate another first, or delete the model")));
        }
        Ok(tx.commit().await?)
    }
}

async fn insert(
    db: &mut AnyConnection,
    model: i64,
    job: Option<i64>,
    log_end: i64,
    version: NewVersion,
) -> Result<u32> {
    let sql = "UPDATE models SET last_version = last_version + 1, trained_end = CASE WHEN trained_end > $2 THEN trained_end ELSE $2 END
        WHERE id = $1 RETURNING last_version";
    let number: i64 = sqlx::query_scalar(sql)
        .bind(model)
        .bind(log_end)
        .fetch_optional(&mut *db)
        .await?
        .ok_or_else(model_was_deleted)?;
    let sql = "INSERT INTO versions (model_id, number, job_id, log_end, created_at, report, evaluation, data)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
    let query = sqlx::query(sql).bind(model).bind(number).bind(job).bind(log_end).bind(now());
    query.bind(version.report).bind(version.evaluation).bind(version.data).execute(db).await?;
    Ok(number as u32)
}

async fn activate(db: &mut AnyConnection, model: i64, number: u32, types: &PinnedTypes) -> Result<()> {
    let sql = "UPDATE models SET active_version = $2, pinned_types = $3
        WHERE id = $1 AND EXISTS (SELECT 1 FROM versions WHERE model_id = $1 AND number = $2)";
    match sqlx::query(sql).bind(model).bind(i64::from(number)).bind(to_json(types)).execute(db).await?.rows_affected() {
        0 => Err(no_version(number)),
        _ => Ok(()),
    }
}
