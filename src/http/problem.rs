//! Errors as RFC 9457 problem documents.

use std::collections::BTreeMap;

use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_with::skip_serializing_none;
use utoipa::openapi::{self, Content, Ref, RefOr, ResponseBuilder};
use utoipa::{IntoResponses, ToSchema};

use crate::domain::{Code, Error};

const MEDIA_TYPE: &str = "application/problem+json";

/// What went wrong, and what to do about it.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
pub struct Problem<'a> {
    #[serde(rename = "type")]
    #[schema(example = "urn:learnd:problem:not_trained")]
    kind: String,
    title: String,
    status: u16,
    detail: String,
    /// Stable, and the field to branch on. More codes may come.
    #[schema(example = "not_trained")]
    code: &'a str,
    /// Of a CSV or NDJSON body, from 1.
    line: Option<u64>,
    /// In a JSON array of rows, from 1.
    row: Option<u64>,
    column: Option<&'a str>,
    value: Option<&'a str>,
    /// Finds the request in the server's log.
    request_id: &'a str,
}

/// No wildcard arm, so that a new code forces a decision.
fn status(code: Code) -> StatusCode {
    use Code::*;
    match code {
        MalformedJson | MalformedRequest => StatusCode::BAD_REQUEST,
        Unauthorized => StatusCode::UNAUTHORIZED,
        Forbidden => StatusCode::FORBIDDEN,
        NotFound | ModelNotFound | VersionNotFound | JobNotFound => StatusCode::NOT_FOUND,
        MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        RequestTimeout => StatusCode::REQUEST_TIMEOUT,
        ModelExists | NotTrained | NotOnline | NoSamples | VersionActive | IdColumnsFixed | RequestInProgress
        | Canceled => StatusCode::CONFLICT,
        BodyTooLarge | LineTooLong => StatusCode::PAYLOAD_TOO_LARGE,
        UnsupportedEncoding => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        InvalidRequest | UnknownField | InvalidDefinition | InvalidPlan | InvalidExport | InvalidRow | InvalidCell
        | MissingHeader | DuplicateColumn | MissingColumn | MissingTarget | MissingId | AmbiguousNumber
        | AmbiguousDate | IdempotencyMismatch | LimitExceeded | SingleClass | TooFewSamples | NoFeatures
        | InvalidWeights | Diverged | Unsupported => StatusCode::UNPROCESSABLE_ENTITY,
        Interrupted | Damaged | Internal => StatusCode::INTERNAL_SERVER_ERROR,
        Overloaded | Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        DiskFull => StatusCode::INSUFFICIENT_STORAGE,
    }
}

/// The gate writes the body, since it knows the request's id.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (status(self.code), axum::Extension(self)).into_response()
    }
}

pub fn write(error: &Error, request_id: &str, response: &mut Response) {
    let code = error.code.name();
    let problem = Problem {
        kind: format!("urn:learnd:problem:{code}"),
        title: code[..1].to_uppercase() + &code[1..].replace('_', " "),
        status: response.status().as_u16(),
        detail: error.to_string(),
        code,
        line: error.line,
        row: error.row.filter(|_| error.line.is_none()),
        column: error.column.as_deref(),
        value: error.value.as_deref(),
        request_id,
    };
    *response.body_mut() = serde_json::to_vec(&problem).unwrap_or_default().into();
    let headers = response.headers_mut();
    headers.remove(CONTENT_LENGTH);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    match error.code {
        Code::Unauthorized => drop(headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
        Code::Overloaded | Code::Unavailable | Code::RequestInProgress => drop(headers.insert(RETRY_AFTER, 1.into())),
        _ => {}
    }
}

/// Declares the error responses that all operations share.
pub struct Problems;

impl IntoResponses for Problems {
    fn responses() -> BTreeMap<String, RefOr<openapi::Response>> {
        let response = |description: &str| {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            ResponseBuilder::new().description(description).content(MEDIA_TYPE, content).build().into()
        };
        [
            ("4XX".into(), response("The request cannot be met as it is")),
            ("5XX".into(), response("The server cannot meet the request now")),
        ]
        .into()
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn the_manual_lists_every_code_under_its_status() {
        let manual = include_str!("../../docs/errors.md");
        for code in Code::iter() {
            let (name, status) = (format!("`{}`", code.name()), format!("| {} ", status(code).as_u16()));
            assert!(
                manual
                    .lines()
                    .any(|line| line.contains(&name) && (line.starts_with(&status) || line.starts_with("| job "))),
                "{name}"
            );
        }
    }
}
