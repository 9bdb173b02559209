//! CSV that is safe to open in a spreadsheet.

use std::io::Write;

use crate::domain::Cell;

/// Appends a text cell. One that a spreadsheet would run as a formula gets a leading apostrophe.
pub fn text(text: &str, out: &mut Vec<u8>) {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !text.parse().is_ok_and(f64::is_finite);
    // Spreadsheets in many countries split at semicolons and tabs too.
    let needs_quotes = text.contains([',', '"', '\n', '\r', ';', '\t']);
    out.extend(needs_quotes.then_some(b'"'));
    out.extend(is_formula.then_some(b'\''));
    if needs_quotes {
        out.extend(text.replace('"', "\"\"").bytes().chain(*b"\""));
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}

pub fn cell(cell: Cell, out: &mut Vec<u8>) {
    match cell {
        Cell::Text(own) => text(own, out),
        _ => write!(out, "{cell}").expect("memory takes it"),
    }
}

/// Ends a line whose every cell was followed by a comma.
pub fn end_line(start: usize, out: &mut Vec<u8>) {
    out.pop();
    // Readers skip an empty line, and a row would be lost.
    if out.len() == start {
        out.extend_from_slice(b"\"\"");
    }
    out.push(b'\n');
}

pub fn header(names: impl IntoIterator<Item = impl AsRef<str>>, out: &mut Vec<u8>) {
    let start = out.len();
    for name in names {
        text(name.as_ref(), out);
        out.push(b',');
    }
    end_line(start, out);
}
