//! The REST API. Handlers extract, call one service method and choose the status.

mod access;
mod body;
mod dashboard;
mod extract;
mod gate;
mod inference;
mod jobs;
mod metrics;
mod models;
mod online;
mod predictions;
mod problem;
mod rules;
mod samples;
mod spec;
mod system;
mod transfer;
mod versions;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use axum::{Router, ServiceExt};
use tokio::net::TcpListener;
use tower_http::catch_panic::CatchPanic;
use utoipa_axum::router::OpenApiRouter;
use utoipa_swagger_ui::{Config, SwaggerUi};

pub use self::access::Keys;
pub use self::spec::specification;
use crate::domain::{Code, Error, excerpt};
use crate::service::Service;

/// How long requests under way may take to finish at shutdown.
const GRACE: Duration = Duration::from_secs(5);

fn routes() -> OpenApiRouter<Service> {
    let groups = [
        models::routes(),
        samples::routes(),
        jobs::routes(),
        versions::routes(),
        rules::routes(),
        online::routes(),
        transfer::routes(),
        predictions::routes(),
        system::routes(),
    ];
    groups.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::merge)
}

fn router(service: Service) -> Router {
    let docs = SwaggerUi::new("/docs").config(Config::new(["/openapi.json"]).validator_url("none"));
    let not_found = async |request: Request| {
        Code::NotFound.because(format!("there is no route `{}`; /docs lists them all", excerpt(request.uri().path())))
    };
    let wrong_method = async |request: Request| {
        Code::MethodNotAllowed
            .because(format!("this route does not take {}; the Allow header says what it does", request.method()))
    };
    Router::from(routes())
        .merge(inference::routes())
        .merge(dashboard::routes())
        .merge(docs)
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .with_state(service)
}

/// Serves until the service starts to stop.
pub async fn serve(listener: TcpListener, service: Service, keys: Keys) -> std::io::Result<()> {
    let app = CatchPanic::custom(router(service.clone()), |_| Error::internal("a handler panicked").into_response());
    let keys = Arc::new(keys);
    let gate = tower::service_fn(move |request| gate::pass(request, &keys, app.clone()));
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let server = axum::serve(listener, gate.into_make_service())
        .with_graceful_shutdown(service.stopping.clone().cancelled_owned());
    let overdue = async {
        service.stopping.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        outcome = server => outcome,
        () = overdue => Ok(()),
    }
}
