//! Routes for training jobs.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::{IntoParams, ToSchema};

use super::extract::{Checked, Path, Query};
use super::problem::Problems;
use super::route::{Route, routes};
use super::spec::{JobPath, ModelPath};
use crate::domain::{Job, Plan, Result};
use crate::service::{JobQuery, Service};

pub fn routes() -> Vec<Route> {
    routes![create_job, list_jobs, get_job, watch_job, cancel_job]
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Wait {
    /// Hold the reply for up to this many seconds, at most 300, until the job ends.
    wait: Option<f64>,
}

#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct JobList {
    jobs: Vec<Job>,
    /// Absent on the last page.
    next_cursor: Option<String>,
}

/// Start a training job.
///
/// It trains on the samples stored now. With an empty body it follows the model's own plan.
#[utoipa::path(post, path = "/v1/models/{name}/jobs", tag = "jobs", params(ModelPath, Wait), request_body = Option<Plan>,
    responses((status = 202, description = "The job, which may have ended", body = Job), Problems))]
async fn create_job(
    State(service): State<Service>,
    Path(name): Path<String>,
    Query(query): Query<Wait>,
    Checked(plan): Checked<Plan>,
) -> Result<impl IntoResponse> {
    let job = service.create_job(&name, plan, query.wait).await?;
    Ok((StatusCode::ACCEPTED, [(LOCATION, format!("/v1/jobs/{}", job.id))], Json(job)))
}

/// List jobs.
///
/// The newest comes first.
#[utoipa::path(get, path = "/v1/jobs", tag = "jobs", params(JobQuery),
    responses((status = 200, description = "A page of jobs", body = JobList), Problems))]
async fn list_jobs(State(service): State<Service>, Query(query): Query<JobQuery>) -> Result<Json<JobList>> {
    let page = service.list_jobs(query).await?;
    Ok(Json(JobList { jobs: page.items, next_cursor: page.next_cursor }))
}

/// Read a job.
///
/// The status is 200 even if the job failed; its `error` then says why.
#[utoipa::path(get, path = "/v1/jobs/{id}", tag = "jobs", params(JobPath, Wait),
    responses((status = 200, description = "The job", body = Job), Problems))]
async fn get_job(
    State(service): State<Service>,
    Path(id): Path<String>,
    Query(query): Query<Wait>,
) -> Result<Json<Job>> {
    service.get_job(&id, query.wait).await.map(Json)
}

/// Follow a job.
///
/// Server-sent events, each holding the whole job as JSON, until it ends.
#[utoipa::path(get, path = "/v1/jobs/{id}/events", tag = "jobs", params(JobPath),
    responses((status = 200, description = "The events", body = serde_json::Value, content_type = "text/event-stream"), Problems))]
async fn watch_job(State(service): State<Service>, Path(id): Path<String>) -> Result<impl IntoResponse> {
    let events = service.watch_job(&id).await?.map(|job| Event::default().json_data(job));
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

/// Cancel a job.
///
/// It leaves no version. A job that has already ended stays as it is.
#[utoipa::path(post, path = "/v1/jobs/{id}/cancel", tag = "jobs", params(JobPath),
    responses((status = 200, description = "The job", body = Job), Problems))]
async fn cancel_job(State(service): State<Service>, Path(id): Path<String>) -> Result<Json<Job>> {
    service.cancel_job(&id).await.map(Json)
}
