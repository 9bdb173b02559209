//! The words that every layer shares: names, cells, tables, definitions, plans and limits.

mod cell;
mod column;
mod columns;
mod definition;
mod dictionary;
mod document;
mod error;
mod job;
mod limits;
mod name;
pub mod plan;
pub mod policy;
pub mod sealed;
mod table;
pub mod term;
pub mod time;
mod upload;

pub use cell::Cell;
pub use column::Column;
pub use columns::Columns;
pub use definition::{ColumnSettings, ColumnType, Definition, Sequence};
pub use document::{Document, json_advice, malformed, parse_document, read_document, without_bom};
pub use error::{Code, Error, Result, Warning, excerpt};
pub use job::{Job, JobError, JobStatus, Progress};
pub use limits::Limits;
pub use name::{ColumnName, fold, nearest};
pub use plan::Plan;
pub use table::Table;
pub use upload::{RowError, UploadSummary};
