//! Routes for versions.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::extract::{Checked, Path, Query};
use super::problem::Problems;
use super::route::{Route, routes};
use super::spec::{ModelPath, VersionPath};
use crate::domain::{Document, Result};
use crate::service::{Model, PageQuery, Service};
use crate::train::Version;
use crate::train::evaluation::Evaluation;

pub fn routes() -> Vec<Route> {
    routes![list_versions, get_version, delete_version, get_evaluation, activate_version]
}

#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct VersionList {
    versions: Vec<Version>,
    /// Absent on the last page.
    next_cursor: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"version": 1}))]
struct ActiveVersion {
    version: u32,
}

impl Document for ActiveVersion {}

/// List a model's versions.
///
/// The newest comes first.
#[utoipa::path(get, path = "/v1/models/{name}/versions", tag = "versions", params(ModelPath, PageQuery),
    responses((status = 200, description = "A page of versions", body = VersionList), Problems))]
async fn list_versions(
    State(service): State<Service>,
    Path(name): Path<String>,
    Query(query): Query<PageQuery>,
) -> Result<Json<VersionList>> {
    let page = service.list_versions(&name, query).await?;
    Ok(Json(VersionList { versions: page.items, next_cursor: page.next_cursor }))
}

/// Read a version.
///
/// Gives its scores beside their baselines, its warnings, its resolved plan and what it inferred.
#[utoipa::path(get, path = "/v1/models/{name}/versions/{version}", tag = "versions", params(VersionPath),
    responses((status = 200, description = "The version", body = Version), Problems))]
async fn get_version(State(service): State<Service>, Path(path): Path<VersionPath>) -> Result<Json<Version>> {
    service.get_version(&path.name, path.version).await.map(Json)
}

/// Delete a version.
///
/// The active version cannot be deleted.
#[utoipa::path(delete, path = "/v1/models/{name}/versions/{version}", tag = "versions", params(VersionPath),
    responses((status = 204, description = "The version is gone"), Problems))]
async fn delete_version(State(service): State<Service>, Path(path): Path<VersionPath>) -> Result<StatusCode> {
    service.delete_version(&path.name, path.version).await.map(|()| StatusCode::NO_CONTENT)
}

/// Read a version's evaluation.
///
/// Learning curves, ROC and precision-recall curves, calibration, residuals, the overtraining check and the column ranking.
#[utoipa::path(get, path = "/v1/models/{name}/versions/{version}/evaluation", tag = "versions", params(VersionPath),
    responses((status = 200, description = "The evaluation", body = Evaluation), Problems))]
async fn get_evaluation(State(service): State<Service>, Path(path): Path<VersionPath>) -> Result<Json<Evaluation>> {
    service.get_evaluation(&path.name, path.version).await.map(Json)
}

/// Switch or roll back the active version.
///
/// The switch is atomic. Automatic promotion then waits until a job is started by hand.
#[utoipa::path(put, path = "/v1/models/{name}/active", tag = "versions", params(ModelPath), request_body = ActiveVersion,
    responses((status = 200, description = "The model", body = Model), Problems))]
async fn activate_version(
    State(service): State<Service>,
    Path(name): Path<String>,
    Checked(active): Checked<ActiveVersion>,
) -> Result<Json<Model>> {
    service.activate_version(&name, active.version).await.map(Json)
}
