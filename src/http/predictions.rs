//! Routes for predictions.

use std::collections::HashMap;

use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use tempfile::SpooledData;
use utoipa::{IntoParams, ToSchema};

use super::body::{Whole, pieces};
use super::extract::{Path, Query};
use super::problem::Problems;
use super::route::{Route, routes};
use super::spec::{CSV, File, ModelPath, Row};
use super::transfer::file_body;
use crate::domain::{ColumnName, Error, Result, Warning};
use crate::export::Prediction;
use crate::ingest::{Decimal, ReadOptions};
use crate::service::{CsvOptions, Service};

pub fn routes() -> Vec<Route> {
    routes![predict, predict_csv]
}

#[derive(ToSchema)]
#[schema(example = json!({"rows": [{"plan": "pro", "tenure": 3, "spend": null}]}))]
#[allow(dead_code, reason = "`ingest` reads this shape without building it")]
struct PredictRequest {
    rows: Vec<Row>,
    /// Default: the active version.
    version: Option<u32>,
    /// Default true.
    probabilities: Option<bool>,
    /// Adds each column's contribution to each prediction.
    explain: Option<bool>,
}

#[derive(ToSchema)]
#[allow(dead_code, reason = "`export` writes this shape without building it")]
struct PredictReply {
    model: String,
    /// For an online model, the version that it continues from, or 0.
    version: u32,
    warnings: Vec<Warning>,
    /// For each row, the prediction of each target.
    predictions: Vec<HashMap<String, Prediction>>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct JsonQuery {
    /// The decimal mark, for text in which `1,234` could be either.
    pub decimal: Option<Decimal>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct CsvQuery {
    /// Default: the active version.
    version: Option<u32>,
    /// Default true.
    probabilities: Option<bool>,
    /// Columns to copy into the reply, separated by commas.
    keep: Option<String>,
    /// The decimal mark, for text in which `1,234` could be either.
    decimal: Option<Decimal>,
    /// The body's text encoding, such as `windows-1251`. Default: detected.
    encoding: Option<String>,
    /// For a file without a header: the names, separated by commas.
    columns: Option<String>,
}

/// Predict rows.
///
/// Extra keys are ignored, and `null` is always allowed. The rows are not stored.
#[utoipa::path(post, path = "/v1/models/{name}/predict", tag = "predictions", params(ModelPath, JsonQuery),
    request_body = PredictRequest, responses((status = 200, description = "The predictions, in order", body = PredictReply), Problems))]
async fn predict(
    State(service): State<Service>,
    Path(name): Path<String>,
    Query(query): Query<JsonQuery>,
    Whole(body, _place): Whole,
) -> Result<Response> {
    let mut response = Response::new(service.predict_json(&name, body, query.decimal).await?.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Ok(response)
}

/// Predict a CSV file.
///
/// The reply has the id columns, those in `keep`, and for each target `<target>` and `<target>_probability_<class>`.
/// It starts only once every row has been predicted, so an error is never a cut-off 200.
#[utoipa::path(post, path = "/v1/models/{name}/predict/csv", tag = "predictions", params(ModelPath, CsvQuery),
    request_body(content = inline(File), content_type = "application/octet-stream"),
    responses((status = 200, description = "A line for each row, in order", body = String, content_type = "text/csv", headers(
        ("Learnd-Version" = u32, description = "The version that answered"),
        ("Learnd-Warnings" = String, description = "The first warnings, as a JSON array"))), Problems))]
async fn predict_csv(
    State(service): State<Service>,
    Path(name): Path<String>,
    Query(query): Query<CsvQuery>,
    request: Request,
) -> Result<impl IntoResponse> {
    let keep =
        query.keep.iter().flat_map(|names| names.split(',')).map(ColumnName::new).filter(|name| !name.key().is_empty());
    let read = ReadOptions { decimal: query.decimal, encoding: query.encoding, columns: query.columns };
    let options = CsvOptions {
        version: query.version,
        probabilities: query.probabilities != Some(false),
        keep: keep.collect(),
        read,
    };
    let reply = service.predict_csv(&name, pieces(request, false)?, options).await?;
    let body = match reply.file.into_inner() {
        SpooledData::InMemory(bytes) => bytes.into_inner().into_response(),
        SpooledData::OnDisk(file) => file_body(file)?.into_response(),
    };
    let own = [("learnd-version", reply.version.into()), ("learnd-warnings", warnings_header(&reply.warnings)?)];
    Ok(([(CONTENT_TYPE, CSV)], own, body))
}

/// JSON in ASCII alone, and no more of it than proxies let through.
fn warnings_header(warnings: &[Warning]) -> Result<HeaderValue> {
    const LONGEST: usize = 3000;
    let mut items = Vec::new();
    for warning in warnings {
        let json = serde_json::to_string(warning).map_err(Error::internal)?;
        let escape =
            |unit: u16| if unit < 0x7f { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
        items.push(json.encode_utf16().map(escape).collect::<String>());
        if items.iter().map(String::len).sum::<usize>() > LONGEST {
            items.pop();
            break;
        }
    }
    format!("[{}]", items.join(",")).try_into().map_err(Error::internal)
}
