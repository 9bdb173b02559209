//! Routes for the rules that a model has learned.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::extract::{Path, Query};
use super::problem::Problems;
use super::route::{Route, routes};
use super::spec::{ModelPath, VersionPath};
use crate::domain::Result;
use crate::model::Rule;
use crate::service::{Page, PageQuery, Service};

pub fn routes() -> Vec<Route> {
    routes![list_version_rules, list_rules]
}

#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct RuleList {
    rules: Vec<Rule>,
    /// Absent on the last page.
    next_cursor: Option<String>,
}

fn reply(page: Page<Rule>) -> Json<RuleList> {
    Json(RuleList { rules: page.items, next_cursor: page.next_cursor })
}

/// List a version's rules.
///
/// For the `tsetlin` and `fuzzy` engines. The most influential comes first.
#[utoipa::path(get, path = "/v1/models/{name}/versions/{version}/rules", tag = "versions", params(VersionPath, PageQuery),
    responses((status = 200, description = "A page of rules", body = RuleList), Problems))]
async fn list_version_rules(
    State(service): State<Service>,
    Path(path): Path<VersionPath>,
    Query(query): Query<PageQuery>,
) -> Result<Json<RuleList>> {
    service.list_rules(&path.name, Some(path.version), query).await.map(reply)
}

/// List the rules that serve.
///
/// They are the active version's, or an online model's as they are now.
#[utoipa::path(get, path = "/v1/models/{name}/rules", tag = "models", params(ModelPath, PageQuery),
    responses((status = 200, description = "A page of rules", body = RuleList), Problems))]
async fn list_rules(
    State(service): State<Service>,
    Path(name): Path<String>,
    Query(query): Query<PageQuery>,
) -> Result<Json<RuleList>> {
    service.list_rules(&name, None, query).await.map(reply)
}
