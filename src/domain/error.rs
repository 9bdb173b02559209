//! Errors and warnings. A message names the culprit and the remedy; `http` alone knows statuses.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The stable, public name of a kind of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    MalformedJson,
    MalformedRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    ModelNotFound,
    VersionNotFound,
    JobNotFound,
    MethodNotAllowed,
    RequestTimeout,
    ModelExists,
    NotTrained,
    NotOnline,
    NoSamples,
    VersionActive,
    IdColumnsFixed,
    RequestInProgress,
    BodyTooLarge,
    LineTooLong,
    UnsupportedEncoding,
    InvalidRequest,
    UnknownField,
    InvalidDefinition,
    InvalidPlan,
    InvalidExport,
    InvalidRow,
    InvalidCell,
    MissingHeader,
    DuplicateColumn,
    MissingColumn,
    MissingTarget,
    MissingId,
    AmbiguousNumber,
    AmbiguousDate,
    IdempotencyMismatch,
    LimitExceeded,
    SingleClass,
    TooFewSamples,
    NoFeatures,
    InvalidWeights,
    Diverged,
    Unsupported,
    Canceled,
    Interrupted,
    Damaged,
    Internal,
    Overloaded,
    Unavailable,
    DiskFull,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error(Box::new(Details {
            code: self,
            message: message.into(),
            line: None,
            row: None,
            column: None,
            value: None,
            cause: None,
        }))
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A failure. Boxed, so that results stay small on the per-cell paths.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{message}", self.place())]
pub struct Details {
    pub code: Code,
    pub message: String,
    /// Line of a CSV or NDJSON body, from 1.
    pub line: Option<u64>,
    /// Position in a JSON array of rows, from 1.
    pub row: Option<u64>,
    pub column: Option<String>,
    pub value: Option<String>,
    /// For the server's log alone.
    pub cause: Option<String>,
}

impl Details {
    fn place(&self) -> String {
        match (self.line, self.row) {
            (Some(line), _) => format!("line {line}: "),
            (None, Some(row)) => format!("row {row}: "),
            (None, None) => String::new(),
        }
    }
}

impl std::ops::Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl Error {
    pub fn internal(cause: impl ToString) -> Self {
        Code::Internal.because("internal error; see the server log").caused_by(cause)
    }

    /// Keeps a cause that is no business of the client's.
    pub fn caused_by(mut self, cause: impl ToString) -> Self {
        self.0.cause = Some(cause.to_string());
        self
    }

    pub fn disk_full() -> Self {
        Code::DiskFull.because(
            "the disk is full, and this request stored nothing; free some space, or delete samples or versions",
        )
    }

    pub fn adding(mut self, more: impl std::fmt::Display) -> Self {
        self.0.message = format!("{}; {more}", self.message);
        self
    }

    pub fn at_line(mut self, line: u64) -> Self {
        self.0.line = Some(line);
        self
    }

    pub fn at_row(mut self, row: u64) -> Self {
        self.0.row = Some(row);
        self
    }

    pub fn in_column(mut self, column: impl ToString) -> Self {
        self.0.column = Some(column.to_string());
        self
    }

    pub fn with_value(mut self, value: impl ToString) -> Self {
        self.0.value = Some(excerpt(value));
        self
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        if matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge) {
            Self::disk_full().caused_by(cause)
        } else {
            Self::internal(cause)
        }
    }
}

/// Shortens a user's text for a message, since one cell may be a megabyte.
pub fn excerpt(text: impl ToString) -> String {
    let text = text.to_string();
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// Something that did not stop the request, but that the caller should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Warning {
    #[schema(example = "unseen_category")]
    pub code: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    pub message: String,
}

impl Warning {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), column: None, message: message.into() }
    }

    pub fn about(column: impl ToString, code: &str, message: impl Into<String>) -> Self {
        Self { column: Some(column.to_string()), ..Self::new(code, message) }
    }
}
