//! The REST API. Handlers extract, call one service method and choose the status.

mod access;
mod body;
mod connections;
mod dashboard;
mod extract;
mod gate;
mod inference;
mod jobs;
mod linger;
mod metrics;
mod models;
mod online;
mod predictions;
mod problem;
mod route;
mod rules;
mod samples;
mod spec;
mod system;
mod transfer;
mod versions;

use axum::Router;
use axum::extract::Request;
use utoipa_swagger_ui::{Config, SwaggerUi};

pub use self::access::Keys;
pub use self::connections::Threads;
use self::route::Route;
pub use self::spec::specification;
use crate::domain::{Code, excerpt};
use crate::service::Service;

fn routes() -> impl Iterator<Item = Route> {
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
    groups.into_iter().flatten()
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
    routes()
        .fold(system::unlisted_routes(), |router, route| router.route(&route.path, route.handler))
        .merge(inference::routes())
        .merge(dashboard::routes())
        .merge(docs)
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .with_state(service)
}
