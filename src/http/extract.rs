//! Extractors whose rejections are problem documents.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use super::body::Whole;
use crate::domain::{Code, Document, Error, Result, parse_document};
use crate::service::Service;

/// A checked JSON document. An empty body is `{}`.
pub struct Checked<T>(pub T);

impl<T: Document> FromRequest<Service> for Checked<T> {
    type Rejection = Error;

    async fn from_request(request: Request, service: &Service) -> Result<Self> {
        // No definition is this large, and a parsed document takes many times the size of its text.
        let Whole(body, _) = Whole::read(request, service.config.limits.max_body_bytes.min(2 << 20)).await?;
        parse_document(if body.trim_ascii().is_empty() { b"{}" } else { &body }).map(Self)
    }
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|cause| Code::NotFound.because(cause.body_text()))
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let explain = |text: String| text.replace("Failed to deserialize query string", "in the query");
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|cause| Code::InvalidRequest.because(explain(cause.body_text())))
    }
}

pub struct IdempotencyKey(pub Option<String>);

impl<S: Send + Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match parts.headers.get("idempotency-key").map(|key| key.to_str().map(|key| key.trim_matches('"'))) {
            None => Ok(Self(None)),
            Some(Ok(key)) if (1..=255).contains(&key.len()) => Ok(Self(Some(key.into()))),
            Some(_) => Err(Code::InvalidRequest.because("an Idempotency-Key must be 1 to 255 ASCII characters")),
        }
    }
}
