//! Routes for models.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::extract::{Checked, Path, Query};
use super::problem::Problems;
use super::route::{Route, routes};
use super::spec::ModelPath;
use crate::domain::{Code, Definition, Document, Result};
use crate::service::{Model, PageQuery, Service};

pub fn routes() -> Vec<Route> {
    routes![create_model, list_models, get_model, update_model, delete_model]
}

#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct ModelList {
    models: Vec<Model>,
    /// Absent on the last page.
    next_cursor: Option<String>,
}

/// A JSON merge patch of a definition: given fields replace the old ones, and `null` removes one.
#[derive(Deserialize, ToSchema)]
#[schema(value_type = std::collections::HashMap<String, serde_json::Value>, example = json!({"columns": {"customer": {"type": "ignore"}}}))]
struct ModelPatch(serde_json::Value);

impl Document for ModelPatch {
    const INVALID: Code = Code::InvalidDefinition;
}

/// Create a model.
///
/// Only a name and the columns to predict are needed. Everything else is inferred from the samples.
#[utoipa::path(post, path = "/v1/models", tag = "models", request_body = Definition,
    responses((status = 201, description = "The new model", body = Model), Problems))]
async fn create_model(
    State(service): State<Service>,
    Checked(definition): Checked<Definition>,
) -> Result<impl IntoResponse> {
    let model = service.create_model(definition).await?;
    Ok((StatusCode::CREATED, [(LOCATION, format!("/v1/models/{}", model.name))], Json(model)))
}

/// List models.
///
/// They come in order of name.
#[utoipa::path(get, path = "/v1/models", tag = "models", params(PageQuery),
    responses((status = 200, description = "A page of models", body = ModelList), Problems))]
async fn list_models(State(service): State<Service>, Query(query): Query<PageQuery>) -> Result<Json<ModelList>> {
    let page = service.list_models(query).await?;
    Ok(Json(ModelList { models: page.items, next_cursor: page.next_cursor }))
}

/// Read a model.
///
/// Gives its definition, its count of samples and its active version.
#[utoipa::path(get, path = "/v1/models/{name}", tag = "models", params(ModelPath),
    responses((status = 200, description = "The model", body = Model), Problems))]
async fn get_model(State(service): State<Service>, Path(name): Path<String>) -> Result<Json<Model>> {
    service.get_model(&name).await.map(Json)
}

/// Change a model.
///
/// `name` and `targets` cannot change, nor can the id columns while samples are stored.
#[utoipa::path(patch, path = "/v1/models/{name}", tag = "models", params(ModelPath), request_body = ModelPatch,
    responses((status = 200, description = "The changed model", body = Model), Problems))]
async fn update_model(
    State(service): State<Service>,
    Path(name): Path<String>,
    Checked(patch): Checked<ModelPatch>,
) -> Result<Json<Model>> {
    service.update_model(&name, patch.0).await.map(Json)
}

/// Delete a model.
///
/// Its samples, jobs and versions go with it.
#[utoipa::path(delete, path = "/v1/models/{name}", tag = "models", params(ModelPath),
    responses((status = 204, description = "The model is gone"), Problems))]
async fn delete_model(State(service): State<Service>, Path(name): Path<String>) -> Result<StatusCode> {
    service.delete_model(&name).await.map(|()| StatusCode::NO_CONTENT)
}
