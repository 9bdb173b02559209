//! Routes for online models.

use axum::Json;
use axum::extract::State;
use utoipa::ToSchema;

use super::body::Whole;
use super::extract::{Path, Query};
use super::predictions::JsonQuery;
use super::problem::Problems;
use super::route::{Route, routes};
use super::spec::{ModelPath, Row};
use crate::domain::Result;
use crate::service::Service;
use crate::train::online::OnlineStatus;
use crate::train::online::control::{Observed, Source};

pub fn routes() -> Vec<Route> {
    routes![observe, get_online_status]
}

#[derive(ToSchema)]
#[schema(example = json!({"sample": {"lux": 12, "motion": "on", "lamp": "off"}}))]
#[allow(dead_code, reason = "`ingest` reads this shape without building it")]
struct Observation {
    /// The inputs, and the outputs' actual states.
    sample: Row,
    source: Option<Source>,
}

/// Observe a reading.
///
/// The control loop learns a stable reading, or says which outputs to change. It never fights a person's choice.
#[utoipa::path(post, path = "/v1/models/{name}/observe", tag = "online", params(ModelPath, JsonQuery), request_body = Observation,
    responses((status = 200, description = "What was learned, and what to do", body = Observed), Problems))]
async fn observe(
    State(service): State<Service>,
    Path(name): Path<String>,
    Query(query): Query<JsonQuery>,
    request: axum::extract::Request,
) -> Result<Json<Observed>> {
    let Whole(body, _place) = Whole::read(request, service.config.limits.max_line_bytes).await?;
    service.observe(&name, body, query.decimal).await.map(Json)
}

/// Read an online model's scores.
///
/// Each sample was predicted just before it was learned. The baseline repeats the last label.
#[utoipa::path(get, path = "/v1/models/{name}/online", tag = "online", params(ModelPath),
    responses((status = 200, description = "How it is doing", body = OnlineStatus), Problems))]
async fn get_online_status(State(service): State<Service>, Path(name): Path<String>) -> Result<Json<OnlineStatus>> {
    service.online_status(&name).await.map(Json)
}
