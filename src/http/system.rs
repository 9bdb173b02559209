//! Routes about the server itself.

use std::sync::LazyLock;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::problem::Problems;
use crate::domain::Result;
use crate::service::Service;

pub fn routes() -> OpenApiRouter<Service> {
    static SPECIFICATION: LazyLock<String> = LazyLock::new(super::specification);
    let specification = async || ([(CONTENT_TYPE, "application/json")], SPECIFICATION.as_str());
    OpenApiRouter::new()
        .routes(routes!(get_health))
        .routes(routes!(get_readiness))
        .route("/metrics", get(super::metrics::get_metrics))
        .route("/openapi.json", get(specification))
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
