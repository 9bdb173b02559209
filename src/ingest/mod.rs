//! Bytes to tables. Every format feeds one [`rows::Rows`], so a cell is read the same way on every route.

mod batch;
mod check;
mod csv;
mod decode;
mod header;
mod json;
mod notation;
mod plain_json;
mod records;
mod rows;
mod shape;
mod stream;
pub mod tensors;

pub use batch::Batch;
pub use check::list;
pub use json::{JsonBody, read_json, read_row};
pub use notation::Decimal;
pub use shape::{Need, Reading, Shape};
pub use stream::{Format, ReadOptions, StreamReader};

/// Starts the name given to a column that has none, as pandas does.
pub const UNNAMED: &str = "Unnamed: ";
