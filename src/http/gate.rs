//! What happens round every request: access, its id, the error document and the log line.

use std::convert::Infallible;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, Method, Uri};
use axum::response::{IntoResponse, Response};

use super::{Keys, dashboard, inference, metrics, problem};
use crate::domain::{Error, excerpt};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub fn pass<S>(request: Request, keys: &Keys, mut app: S) -> impl Future<Output = Result<Response, Infallible>> + use<S>
where
    S: tower::Service<Request, Response: IntoResponse, Error = Infallible>,
{
    crate::math::parallel::expect_requests();
    let (started, id) = (Instant::now(), request_id(&request));
    let (method, uri) = (request.method().clone(), request.uri().clone());
    // A router is always ready, so it can be called without asking.
    let call = keys.admit(&request).map(|()| app.call(request));
    async move {
        let mut response = match call {
            Ok(call) => call.await?.into_response(),
            Err(error) => error.into_response(),
        };
        let (error, label) = (response.extensions_mut().remove::<Error>(), id.to_str().unwrap_or_default());
        if let Some(error) = &error {
            problem::write(error, label, &mut response);
            if uri.path().starts_with("/v2") {
                inference::write_error(error, &mut response);
            } else if method == Method::GET && dashboard::is_page(uri.path()) {
                response = dashboard::error_page(error, response.status());
            }
        }
        let (status, took) = (response.status().as_u16(), started.elapsed());
        metrics::count(uri.path(), status, took);
        log(label, &method, &uri, status, took, error.as_ref());
        response.headers_mut().insert(REQUEST_ID, id);
        Ok(response)
    }
}

/// The caller's own id if it is a plain one, or else a new one.
fn request_id(request: &Request) -> HeaderValue {
    static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| AtomicU64::new(rand::random_range(1 << 62..1 << 63)));
    let is_plain = |id: &&HeaderValue| (1..=128).contains(&id.len()) && id.as_bytes().iter().all(u8::is_ascii_graphic);
    request
        .headers()
        .get(REQUEST_ID)
        .filter(is_plain)
        .cloned()
        .unwrap_or_else(|| NEXT.fetch_add(1, Ordering::Relaxed).into())
}

fn log(request_id: &str, method: &Method, uri: &Uri, status: u16, took: Duration, error: Option<&Error>) {
    macro_rules! line {
        ($level:ident) => {
            tracing::$level!(
                request_id,
                method = method.as_str(),
                path = excerpt(uri.path()),
                status,
                milliseconds = took.as_micros() as f64 / 1000.0,
                code = error.map(|error| error.code.name()),
                cause = error.and_then(|error| error.cause.as_deref()),
                "request"
            )
        };
    }
    // These come by the thousand every second, and a line would cost more than the answer.
    let is_routine = || {
        method == Method::GET
            || (method == Method::POST
                && ["/predict", "/samples", "/observe", "/infer"].iter().any(|end| uri.path().ends_with(end)))
    };
    match status {
        500.. => line!(error),
        ..400 if is_routine() => line!(debug),
        _ => line!(info),
    }
}
