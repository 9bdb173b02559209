//! Routes that move versions and the database elsewhere.

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::IntoResponse;
use serde::Deserialize;
use tokio_util::io::ReaderStream;
use utoipa::IntoParams;

use super::body::Whole;
use super::extract::{Path, Query};
use super::problem::Problems;
use super::route::{Route, routes};
use super::spec::{File, ModelPath, VersionPath};
use crate::domain::Result;
use crate::domain::sealed::Content;
use crate::service::{Form, Service};
use crate::train::Version;

const BYTES: &str = "application/octet-stream";
const TEXT: &str = "text/plain; charset=utf-8";

pub fn routes() -> Vec<Route> {
    routes![export_version, export_onnx, export_fll, export_serving_fll, import_version, download_backup]
}

/// A reply whose length is known, so that a client can tell when it was cut off.
pub fn file_body(file: std::fs::File) -> Result<impl IntoResponse> {
    let length = [(CONTENT_LENGTH, file.metadata()?.len())];
    Ok((length, Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), 256 << 10))))
}

/// A model's name holds nothing that a header would need escaped.
fn download(name: String, media_type: &'static str, body: impl IntoResponse) -> impl IntoResponse {
    ([(CONTENT_TYPE, media_type.into()), (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\""))], body)
}

/// Export a version.
///
/// The file holds the model's definition and the version, but no samples. Any learnd can import it.
#[utoipa::path(get, path = "/v1/models/{name}/versions/{version}/export", tag = "versions", params(VersionPath),
    responses((status = 200, description = "The file", body = inline(File), content_type = "application/octet-stream"), Problems))]
async fn export_version(State(service): State<Service>, Path(path): Path<VersionPath>) -> Result<impl IntoResponse> {
    let bytes = service.export_version(&path.name, path.version).await?;
    Ok(download(format!("{}-{}.learnd", path.name, path.version), BYTES, bytes))
}

/// Export a version as ONNX.
///
/// For the `mlp` and `graph` engines, without a `sequence`. Each raw column is an input of its own.
#[utoipa::path(get, path = "/v1/models/{name}/versions/{version}/onnx", tag = "versions", params(VersionPath),
    responses((status = 200, description = "The ONNX model", body = inline(File), content_type = "application/octet-stream"), Problems))]
async fn export_onnx(State(service): State<Service>, Path(path): Path<VersionPath>) -> Result<impl IntoResponse> {
    let bytes = service.translate(&path.name, Some(path.version), Form::Onnx).await?;
    Ok(download(format!("{}-{}.onnx", path.name, path.version), BYTES, bytes))
}

/// Export a version as FLL.
///
/// For the `fuzzy` engine. fuzzylite 6 reads it.
#[utoipa::path(get, path = "/v1/models/{name}/versions/{version}/fll", tag = "versions", params(VersionPath),
    responses((status = 200, description = "The rules", body = String, content_type = "text/plain"), Problems))]
async fn export_fll(State(service): State<Service>, Path(path): Path<VersionPath>) -> Result<impl IntoResponse> {
    let bytes = service.translate(&path.name, Some(path.version), Form::Fll).await?;
    Ok(download(format!("{}-{}.fll", path.name, path.version), TEXT, bytes))
}

/// Export the rules that serve as FLL.
///
/// They are the active version's, or an online model's as they are now.
#[utoipa::path(get, path = "/v1/models/{name}/fll", tag = "models", params(ModelPath),
    responses((status = 200, description = "The rules", body = String, content_type = "text/plain"), Problems))]
async fn export_serving_fll(State(service): State<Service>, Path(name): Path<String>) -> Result<impl IntoResponse> {
    let bytes = service.translate(&name, None, Form::Fll).await?;
    Ok(download(format!("{name}.fll"), TEXT, bytes))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ImportQuery {
    /// Default: the name that the model had.
    name: Option<String>,
    /// If the model exists, add the version to it.
    add: Option<bool>,
}

/// Import a version.
///
/// It becomes the active version of a new model, or with `add` of an existing one.
#[utoipa::path(post, path = "/v1/models/import", tag = "versions", params(ImportQuery),
    request_body(content = inline(File), content_type = "application/octet-stream"),
    responses((status = 201, description = "The version", body = Version), Problems))]
async fn import_version(
    State(service): State<Service>,
    Query(query): Query<ImportQuery>,
    request: Request,
) -> Result<impl IntoResponse> {
    let limits = service.config.limits;
    let limit = limits.max_parameters.saturating_mul(4).saturating_add(limits.max_body_bytes);
    let Whole(body, _place) = Whole::read_starting_with(request, limit, Content::Export.tag()).await?;
    Ok((StatusCode::CREATED, Json(service.import_version(body, query.name, query.add == Some(true)).await?)))
}

/// Download a backup.
///
/// A consistent copy of the SQLite database, made while serving, for `learnd restore`.
#[utoipa::path(get, path = "/v1/backup", tag = "server",
    responses((status = 200, description = "The database", body = inline(File), content_type = "application/octet-stream"), Problems))]
async fn download_backup(State(service): State<Service>) -> Result<impl IntoResponse> {
    Ok(download("learnd-backup.db".into(), BYTES, file_body(service.backup().await?)?))
}
