//! The dashboard. Pages are rendered here, with every text escaped, and their script only calls the API.

mod diagram;
mod home;
mod model;
mod plot;
mod version;

use axum::Router;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use maud::{DOCTYPE, Markup, html};
use serde::Deserialize;

use super::access;
use super::extract::{Path, Query};
use crate::domain::{Code, Error, Result};
use crate::service::{PageQuery, Service};

/// They hold nothing of the user's, and the page that asks for the key needs them.
pub const ASSETS: [(&str, &str, &str); 3] = [
    ("/ui/style.css", "text/css; charset=utf-8", include_str!("style.css")),
    ("/ui/app.js", "text/javascript; charset=utf-8", include_str!("app.js")),
    ("/ui/icon.svg", "image/svg+xml", include_str!("icon.svg")),
];
const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'";

pub fn routes() -> Router<Service> {
    let router = Router::new()
        .route("/", get(show_home))
        .route("/ui/models/{name}", get(show_model))
        .route("/ui/jobs/{id}", get(show_job))
        .route("/ui/session", post(open_session));
    ASSETS.into_iter().fold(router, |router, (path, media_type, text)| {
        router.route(path, get(async move || ([(CONTENT_TYPE, media_type), (CACHE_CONTROL, "no-cache")], text)))
    })
}

fn page(title: &str, content: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                link rel="icon" href="/ui/icon.svg";
                link rel="stylesheet" href="/ui/style.css";
                script src="/ui/app.js" type="module" {}
            }
            body {
                nav {
                    a.brand href="/" { img src="/ui/icon.svg" alt=""; "learnd" }
                    a href="/" { "Models" }
                    a href="/docs/" { "API" }
                }
                main { (content) }
            }
        }
    };
    ([(CONTENT_SECURITY_POLICY, POLICY), (CACHE_CONTROL, "no-store")], Html(page.into_string())).into_response()
}

/// Whether a browser shows the reply to this path as a page.
pub fn is_page(path: &str) -> bool {
    path == "/" || path.starts_with("/ui/models/")
}

pub fn error_page(error: &Error, status: StatusCode) -> Response {
    let content = html! {
        section.card.narrow {
            @if error.code == Code::Unauthorized {
                h1 { "This server needs its key" }
                p.muted { "It is the value of " code { "--api-key" } ", or else in the file " code { "api-key" } " in the data directory." }
                form.row data-action="login" {
                    input type="password" name="key" aria-label="Key" placeholder="Key" required autofocus;
                    button.primary { "Sign in" }
                    p.error role="alert" {}
                }
            } @else {
                h1 { (status.canonical_reason().unwrap_or_default()) }
                p { (error) }
            }
        }
    };
    (status, page("learnd", content)).into_response()
}

/// The gate has checked the key, which the browser then keeps where no script can read it.
async fn open_session(headers: HeaderMap) -> impl IntoResponse {
    (StatusCode::NO_CONTENT, [(SET_COOKIE, access::session_cookie(&headers))])
}

async fn show_home(State(service): State<Service>, Query(query): Query<PageQuery>) -> Result<Response> {
    Ok(page("learnd", home::render(&service.list_models(query).await?)))
}

#[derive(Deserialize)]
struct Choice {
    version: Option<u32>,
}

async fn show_model(
    State(service): State<Service>,
    Path(name): Path<String>,
    Query(choice): Query<Choice>,
) -> Result<Response> {
    Ok(page(&format!("{name} · learnd"), model::render(&service.overview(&name, choice.version).await?)))
}

/// A part of the model's page, which its script asks for again and again.
async fn show_job(State(service): State<Service>, Path(id): Path<String>) -> Result<Html<String>> {
    let job = service.get_job(&id, Some(0.25)).await?;
    Ok(Html(model::job(&job, &service.losses_so_far(&id)).into_string()))
}

/// Four significant digits, and every digit of a whole part.
fn figure(value: f64) -> String {
    match value.abs() {
        size if size >= 1e12 || (size < 1e-4 && size > 0.0) => format!("{value:.2e}"),
        size if size >= 1000.0 || value.fract() == 0.0 => {
            format!("{}{}", if value < 0.0 { "−" } else { "" }, count(size.round() as u64))
        }
        size => format!("{value:.*}", (3 - size.log10().floor() as i32).clamp(0, 4) as usize),
    }
}

fn count(value: u64) -> String {
    let digits = value.to_string();
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}
