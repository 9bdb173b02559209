//! What an upload did.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::Error;

/// What an upload did. Everything that it counts as inserted or updated is on disk.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct UploadSummary {
    pub inserted: u64,
    /// Rows whose id was already stored, whether or not they changed a cell.
    pub updated: u64,
    /// Accepted rows that came with no value for any target.
    pub unlabeled: u64,
    /// Rows that `partial=true` left out.
    pub rejected: u64,
    /// The model's samples, now.
    pub sample_count: u64,
    /// Why the first 20 rejected rows were.
    pub errors: Vec<RowError>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RowError {
    pub code: String,
    pub detail: String,
    pub line: Option<u64>,
    pub row: Option<u64>,
    pub column: Option<String>,
    pub value: Option<String>,
}

impl From<&Error> for RowError {
    fn from(error: &Error) -> Self {
        let (column, value) = (error.column.clone(), error.value.clone());
        Self {
            code: error.code.name().into(),
            detail: error.to_string(),
            line: error.line,
            row: error.row,
            column,
            value,
        }
    }
}
