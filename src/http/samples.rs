//! Routes for samples and their columns.

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::body::{Whole, pieces};
use super::extract::{IdempotencyKey, Path, Query};
use super::problem::Problems;
use super::route::{Route, routes};
use super::spec::{CSV, File, ModelPath, Row};
use crate::domain::{Result, UploadSummary};
use crate::encode::ColumnProfile;
use crate::ingest::{Decimal, Format, ReadOptions};
use crate::service::{Erased, Service, UploadOptions};

pub fn routes() -> Vec<Route> {
    routes![add_samples, erase_samples, upload_csv, export_csv, upload_ndjson, export_ndjson, list_columns]
}

#[derive(ToSchema)]
#[schema(example = json!({"samples": [{"plan": "pro", "tenure": 3, "spend": null, "churned": "no"}]}))]
pub struct Samples {
    #[allow(dead_code, reason = "`ingest` reads this shape without building it")]
    samples: Vec<Row>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct UploadQuery {
    /// Store good rows as they arrive and report the bad ones, instead of all or nothing.
    partial: Option<bool>,
    /// The decimal mark, for text in which `1,234` could be either.
    decimal: Option<Decimal>,
    /// The text encoding of a CSV or NDJSON body, such as `windows-1251`. Default: detected.
    encoding: Option<String>,
    /// For CSV without a header: the names, separated by commas.
    columns: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[allow(dead_code, reason = "it only describes the header")]
struct RetryHeader {
    /// Makes the upload safe to send again for 24 hours.
    #[param(rename = "Idempotency-Key")]
    key: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ColumnList {
    columns: Vec<ColumnProfile>,
}

impl UploadQuery {
    fn options(self, key: IdempotencyKey) -> UploadOptions {
        let read = ReadOptions { decimal: self.decimal, encoding: self.encoding, columns: self.columns };
        UploadOptions { partial: self.partial == Some(true), read, idempotency_key: key.0 }
    }
}

/// Add samples as JSON.
///
/// They are on disk before the reply. A sample whose id is stored updates that sample.
#[utoipa::path(post, path = "/v1/models/{name}/samples", tag = "samples", params(ModelPath, UploadQuery, RetryHeader),
    request_body = Samples, responses((status = 200, description = "What was stored", body = UploadSummary), Problems))]
async fn add_samples(
    State(service): State<Service>,
    Path(name): Path<String>,
    Query(query): Query<UploadQuery>,
    key: IdempotencyKey,
    Whole(body, _place): Whole,
) -> Result<Json<UploadSummary>> {
    service.upload_json(&name, body, query.options(key)).await.map(Json)
}

async fn upload(
    service: Service,
    name: &str,
    format: Format,
    options: UploadOptions,
    request: Request,
) -> Result<Json<UploadSummary>> {
    service.upload_stream(name, format, pieces(request, options.partial)?, options).await.map(Json)
}

/// Upload samples as CSV.
///
/// The body is streamed and may be of any length. Its separator, encoding and notation are detected.
#[utoipa::path(post, path = "/v1/models/{name}/samples/csv", tag = "samples", params(ModelPath, UploadQuery, RetryHeader),
    request_body(content = inline(File), content_type = "application/octet-stream"),
    responses((status = 200, description = "What was stored", body = UploadSummary), Problems))]
async fn upload_csv(
    State(service): State<Service>,
    Path(name): Path<String>,
    Query(query): Query<UploadQuery>,
    key: IdempotencyKey,
    request: Request,
) -> Result<Json<UploadSummary>> {
    upload(service, &name, Format::Csv, query.options(key), request).await
}

/// Upload samples as NDJSON.
///
/// Each line is one JSON object. The body is streamed and may be of any length.
#[utoipa::path(post, path = "/v1/models/{name}/samples/ndjson", tag = "samples", params(ModelPath, UploadQuery, RetryHeader),
    request_body(content = inline(File), content_type = "application/octet-stream"),
    responses((status = 200, description = "What was stored", body = UploadSummary), Problems))]
async fn upload_ndjson(
    State(service): State<Service>,
    Path(name): Path<String>,
    Query(query): Query<UploadQuery>,
    key: IdempotencyKey,
    request: Request,
) -> Result<Json<UploadSummary>> {
    upload(service, &name, Format::Ndjson, query.options(key), request).await
}

/// Export the samples as CSV.
///
/// Text that a spreadsheet would run as a formula gets a leading apostrophe.
#[utoipa::path(get, path = "/v1/models/{name}/samples/csv", tag = "samples", params(ModelPath),
    responses((status = 200, description = "All samples", body = String, content_type = "text/csv"), Problems))]
async fn export_csv(State(service): State<Service>, Path(name): Path<String>) -> Result<impl IntoResponse> {
    Ok(([(CONTENT_TYPE, CSV)], Body::from_stream(service.export_samples(&name, Format::Csv).await?)))
}

/// Export the samples as NDJSON.
///
/// Uploading the result gives the same samples exactly.
#[utoipa::path(get, path = "/v1/models/{name}/samples/ndjson", tag = "samples", params(ModelPath),
    responses((status = 200, description = "All samples", body = String, content_type = "application/x-ndjson"), Problems))]
async fn export_ndjson(State(service): State<Service>, Path(name): Path<String>) -> Result<impl IntoResponse> {
    Ok((
        [(CONTENT_TYPE, "application/x-ndjson")],
        Body::from_stream(service.export_samples(&name, Format::Ndjson).await?),
    ))
}

/// Erase samples.
///
/// With no parameter, all are erased. Each id column is also a parameter under its own name. Versions keep what they learned.
#[utoipa::path(delete, path = "/v1/models/{name}/samples", tag = "samples",
    params(ModelPath, ("id" = Option<Vec<String>>, Query, description = "Erase only the samples with these ids")),
    responses((status = 200, description = "What was erased", body = Erased), Problems))]
async fn erase_samples(
    State(service): State<Service>,
    Path(name): Path<String>,
    Query(filter): Query<Vec<(String, String)>>,
    Whole(body, _): Whole,
) -> Result<Json<Erased>> {
    // Ids sent in a body would be ignored, and everything erased.
    if !body.trim_ascii().is_empty() {
        return Err(crate::domain::Code::InvalidRequest
            .because("this route takes no body, and nothing was erased; give ids as `?id=`"));
    }
    service.erase_samples(&name, filter).await.map(Json)
}

/// Describe the columns.
///
/// Says what a job would infer from the samples stored now, and why it would leave a column out.
#[utoipa::path(get, path = "/v1/models/{name}/columns", tag = "samples", params(ModelPath),
    responses((status = 200, description = "Every column", body = ColumnList), Problems))]
async fn list_columns(State(service): State<Service>, Path(name): Path<String>) -> Result<Json<ColumnList>> {
    Ok(Json(ColumnList { columns: service.describe_columns(&name).await? }))
}
