//! The Open Inference Protocol under `/v2`, with its binary tensor extension.

use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderName, HeaderValue};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::Whole;
use super::extract::Path;
use crate::domain::{Code, Result};
use crate::service::Service;

const HEADER_LENGTH: HeaderName = HeaderName::from_static("inference-header-content-length");

pub fn routes() -> Router<Service> {
    let server = get(async || {
        Json(json!({"name": "learnd", "version": env!("CARGO_PKG_VERSION"), "extensions": ["binary_tensor_data"]}))
    });
    let router = Router::new()
        .route("/v2", server.clone())
        .route("/v2/", server)
        .route("/v2/health/live", get(async || Json(json!({"live": true}))))
        .route("/v2/health/ready", get(check_server));
    ["/v2/models/{name}", "/v2/models/{name}/versions/{version}"].into_iter().fold(router, |router, model| {
        router
            .route(model, get(describe_model))
            .route(&format!("{model}/ready"), get(check_model))
            .route(&format!("{model}/infer"), post(infer))
    })
}

#[derive(Deserialize)]
struct Choice {
    name: String,
    version: Option<u32>,
}

async fn check_server(State(service): State<Service>) -> Result<Json<Value>> {
    service.check_ready().await.map(|()| Json(json!({"live": true, "ready": true})))
}

async fn describe_model(State(service): State<Service>, Path(choice): Path<Choice>) -> Result<Json<Value>> {
    service.describe_tensors(&choice.name, choice.version).await.map(Json)
}

async fn check_model(State(service): State<Service>, Path(choice): Path<Choice>) -> Result<Json<Value>> {
    service
        .check_serving(&choice.name, choice.version)
        .await
        .map(|()| Json(json!({"name": choice.name, "ready": true})))
}

async fn infer(State(service): State<Service>, Path(choice): Path<Choice>, request: Request) -> Result<Response> {
    let header = request.headers().get(HEADER_LENGTH).map(|value| {
        value
            .to_str()
            .ok()
            .and_then(|text| text.parse().ok())
            .ok_or_else(|| Code::InvalidRequest.because(format!("{HEADER_LENGTH} must be a number")))
    });
    let Whole(body, _place) = Whole::read(request, service.config.limits.max_body_bytes).await?;
    let inferred = service.infer(&choice.name, choice.version, body, header.transpose()?).await?;
    let mut response = Response::new(inferred.body.into());
    let media_type = if inferred.header.is_some() { "application/octet-stream" } else { "application/json" };
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response.headers_mut().extend(inferred.header.map(|length| (HEADER_LENGTH, length.into())));
    Ok(response)
}

/// The protocol has its own error shape, and 400 for whatever is wrong with a request.
pub fn write_error(error: &crate::domain::Error, response: &mut Response) {
    if matches!(response.status().as_u16(), 409 | 422) {
        *response.status_mut() = axum::http::StatusCode::BAD_REQUEST;
    }
    *response.body_mut() = json!({"error": error.to_string()}).to_string().into();
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
}
