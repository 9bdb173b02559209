//! Samples, predictions and versions in the forms that leave the server.

mod csv;
mod fll;
mod onnx;
mod portable;
mod predictions;
mod samples;
pub mod tensors;

pub use fll::fll;
pub use onnx::onnx;
pub use portable::Portable;
pub use predictions::{Prediction, PredictionWriter};
pub use samples::{csv_header, csv_rows, ndjson_rows};

/// Appends text as a JSON string.
pub fn json_string(text: &str, out: &mut Vec<u8>) {
    json(&text, out);
}

pub fn json(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("our types serialise, and memory takes them");
}
