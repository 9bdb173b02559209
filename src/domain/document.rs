//! Parses the JSON documents that people write by hand, with errors that say what to change.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::de::DeserializeOwned;

use super::{Code, Error, Result, excerpt, nearest};

/// A request body that is checked as it is parsed.
pub trait Document: DeserializeOwned {
    /// The code of a well-formed body whose content is wrong.
    const INVALID: Code = Code::InvalidRequest;

    /// Checks what types cannot, and returns the complaint.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

/// Some editors start a JSON file with a byte order mark, which serde_json refuses.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

pub fn parse_document<T: Document>(bytes: &[u8]) -> Result<T> {
    read_document(serde_json::from_slice(without_bom(bytes)).map_err(|cause| malformed(cause, bytes))?)
}

pub fn malformed(cause: serde_json::Error, body: &[u8]) -> Error {
    Code::MalformedJson.because(format!("the body is not JSON: {cause}{}", json_advice(body)))
}

/// Python writes these unless it is told not to.
pub fn json_advice(text: &[u8]) -> &'static str {
    let has = |word: &str| memchr::memmem::find(text, word.as_bytes()).is_some();
    if has("NaN") || has("Infinity") { "; JSON has no `NaN` or `Infinity`, so send null" } else { "" }
}

pub fn read_document<T: Document>(value: serde_json::Value) -> Result<T> {
    if !value.is_object() {
        return Err(T::INVALID.because("the body must be a JSON object"));
    }
    let document: T = serde_path_to_error::deserialize(value)
        .map_err(|error| explain(T::INVALID, &error.path().to_string(), &error.inner().to_string()))?;
    document.check().map_err(|complaint| T::INVALID.because(complaint))?;
    Ok(document)
}

/// Adds the path to serde's message, and the nearest name where serde lists the choices.
fn explain(invalid: Code, path: &str, message: &str) -> Error {
    let place = if path == "." { String::new() } else { format!("`{}`: ", excerpt(path)) };
    let Some((unknown, choices)) = message.strip_prefix("unknown ").and_then(|m| m.rsplit_once("`, expected ")) else {
        return invalid.because(format!("{place}{}", excerpt(message)));
    };
    let (kind, name) = unknown.split_once(" `").unwrap_or(("field", unknown));
    let names = || choices.split('`').skip(1).step_by(2);
    let guess = nearest(name, names())
        .or_else(|| names().find(|choice| name.len() > 1 && (choice.contains(name) || name.contains(choice))));
    let advice = guess.map(|guess| format!(" did you mean `{guess}`?")).unwrap_or_default();
    let (code, kind) = if kind == "field" { (Code::UnknownField, kind) } else { (invalid, "value") };
    code.because(format!("{place}unknown {kind} `{}`;{advice} (expected {choices})", excerpt(name)))
}

/// Accepts the good range, so that NaN fails too.
pub(super) fn within<T: PartialOrd + Display + Copy>(
    field: &str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<(), String> {
    match value {
        Some(value) if !range.contains(&value) => {
            Err(format!("`{field}` must be from {} to {}, not {value}", range.start(), range.end()))
        }
        _ => Ok(()),
    }
}

pub(super) fn ensure(holds: bool, complaint: impl Display) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint.to_string()) }
}
