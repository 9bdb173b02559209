//! Routes about the server itself.

use std::sync::LazyLock;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use utoipa::ToSchema;

use super::problem::Problems;
use super::route::{Route, routes};
use crate::domain::Result;
use crate::service::Service;

pub fn routes() -> Vec<Route> {
    routes![get_health, get_readiness]
}

/// Those that the specification leaves out.
pub fn unlisted_routes() -> Router<Service> {
    static SPECIFICATION: LazyLock<String> = LazyLock::new(super::specification);
    let specification = async || ([(CONTENT_TYPE, "application/json")], SPECIFICATION.as_str());
    Router::new().route("/metrics", get(super::metrics::get_metrics)).route("/openapi.json", get(specification))
}

#[derive(Serialize, ToSchema)]
struct Health {
    #[schema(example = "ok")]
    status: &'static str,
    version: &'static str,
}

/// Check that the server is alive.
///
/// It needs no key.
#[utoipa::path(get, path = "/health", tag = "server", security(()),
    responses((status = 200, description = "It is", body = Health), Problems))]
async fn get_health() -> Json<Health> {
    Json(Health { status: "ok", version: env!("CARGO_PKG_VERSION") })
}

/// Check that the server can take every request.
///
/// It is 503 while the database does not answer. It needs no key.
#[utoipa::path(get, path = "/health/ready", tag = "server", security(()),
    responses((status = 200, description = "It can", body = Health), Problems))]
async fn get_readiness(State(service): State<Service>) -> Result<Json<Health>> {
    service.check_ready().await?;
    Ok(get_health().await)
}
