//! A handler at the path and method that its `utoipa::path` gives.
//!
//! Its description is made only for the specification, since making them all takes megabytes.

use axum::handler::Handler;
use axum::routing::{MethodFilter, MethodRouter, on};
use utoipa::openapi::HttpMethod;
use utoipa_axum::router::UtoipaMethodRouter;

use crate::service::Service;

type Describe = fn() -> UtoipaMethodRouter<Service>;

pub struct Route {
    pub path: String,
    pub handler: MethodRouter<Service>,
    pub describe: Describe,
}

impl Route {
    pub fn new<P: utoipa::Path, T: 'static>(handler: impl Handler<T, Service>, describe: Describe) -> Self {
        let method = match P::methods()[..] {
            [HttpMethod::Get] => MethodFilter::GET,
            [HttpMethod::Post] => MethodFilter::POST,
            [HttpMethod::Put] => MethodFilter::PUT,
            [HttpMethod::Patch] => MethodFilter::PATCH,
            [HttpMethod::Delete] => MethodFilter::DELETE,
            _ => unreachable!("each handler has one of these methods"),
        };
        Self { path: P::path(), handler: on(method, handler), describe }
    }
}

macro_rules! routes {
    ($($handler:ident),+ $(,)?) => {
        pastey::paste! {
            vec![$(Route::new::<[<__path_ $handler>], _>($handler, || utoipa_axum::routes!($handler))),+]
        }
    };
}
pub(super) use routes;
