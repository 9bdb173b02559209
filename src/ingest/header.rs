//! Finds a CSV file's header and separator.
//!
//! Nothing is guessed from statistics: the header is the row that names the most columns that the
//! model knows, and the separator is the one under which it does.

use super::check::{list, no_target};
use super::records::Records;
use super::shape::Shape;
use crate::domain::{Cell, Code, Error, Limits, Result, fold};

/// A space comes last and only if nothing else fits, since it would find names inside titles.
const SEPARATORS: [&[u8]; 2] = [b",;\t|", b" "];

/// The header must be among this many records.
pub const SEARCHED_RECORDS: usize = 200;

pub struct Header {
    pub separator: u8,
    /// An unnamed column has an empty name.
    pub names: Vec<String>,
    /// The header's own line, after which the data starts. 0 if the caller gave the names.
    pub line: u64,
    /// Whether any row follows, without which R's short header cannot be told.
    pub has_data: bool,
}

struct Row {
    cells: Vec<String>,
    line: u64,
    starts_quoted: bool,
}

fn first_rows(text: &str, separator: u8, limits: Limits, most: usize) -> Vec<Row> {
    let (mut records, mut input, mut rows) = (Records::new(separator, limits), text.as_bytes(), Vec::new());
    while rows.len() < most {
        let starts_quoted = input.trim_ascii_start().starts_with(b"\"");
        // A record past the limit is reported when the data is read.
        let Ok(Some(record)) = records.next(&mut input) else { break };
        if !record.is_blank() {
            let cells = record.cells().take(limits.max_columns + 2).map(|cell| cell.trim().into()).collect();
            rows.push(Row { cells, line: record.line, starts_quoted });
        }
    }
    rows
}

pub fn find(text: &str, shape: &Shape, limits: Limits) -> Option<Header> {
    let is_known = |name: &str| shape.rules.contains_key(&*fold(name));
    let best = |separator: u8, most: usize| {
        let mut rows = first_rows(text, separator, limits, most);
        for row in &mut rows {
            // NumPy writes its header as a comment.
            if let Some(name) = row.cells[0].strip_prefix('#').filter(|name| is_known(name) && !is_known(&row.cells[0]))
            {
                row.cells[0] = name.trim().into();
            }
        }
        let scored = rows.iter().enumerate().rev().map(|(index, row)| {
            let known = row.cells.iter().filter(|name| is_known(name)).collect::<std::collections::HashSet<_>>().len();
            let named = row.cells.iter().filter(|name| matches!(Cell::parse(name), Cell::Text(_))).count();
            ((known, named * 2 >= row.cells.len() && named > 1), index)
        });
        let (score, index) = scored.filter(|((known, _), _)| *known > 0).max_by_key(|&(score, _)| score)?;
        Some((score, header_of(separator, &rows[index], &rows[index + 1..])))
    };
    // Most files have a comma-separated header on their first line, and need no search.
    if let Some(((known, true), header)) = best(b',', 4)
        && header.line == 1
        && known * 2 > shape.rules.len()
        && !header.names[0].starts_with('#')
        && text.lines().nth(1).is_none_or(|line| line.matches(',').count() + 1 >= header.names.len())
    {
        return Some(header);
    }
    SEPARATORS.iter().find_map(|separators| {
        let found = separators.iter().rev().filter_map(|&separator| best(separator, SEARCHED_RECORDS));
        found.max_by_key(|(score, header)| (*score, header.names.len())).map(|(_, header)| header)
    })
}

fn header_of(separator: u8, row: &Row, data: &[Row]) -> Header {
    let mut names = row.cells.clone();
    // R leaves out the name of its row labels, which are quoted or else count from 1.
    let is_label = |(index, row): (usize, &Row)| {
        row.cells.len() == names.len() + 1
            && (row.starts_quoted || (data.len() > 2 && row.cells[0] == (index + 1).to_string()))
    };
    if data.iter().enumerate().all(is_label) && data.iter().any(|row| !row.cells[names.len()].is_empty()) {
        names.insert(0, String::new());
    }
    Header { separator, names, line: row.line, has_data: !data.is_empty() }
}

/// The separator that splits the first rows most, and those rows.
fn widest_reading(text: &str, limits: Limits) -> (u8, Vec<Row>) {
    let readings = SEPARATORS[0].iter().rev().map(|&separator| (separator, first_rows(text, separator, limits, 20)));
    let cells = |(_, rows): &(u8, Vec<Row>)| rows.iter().map(|row| row.cells.len()).sum::<usize>();
    readings.max_by_key(cells).expect("there are separators")
}

/// The header of a file that has none, from `?columns=`.
pub fn given(names: &str, text: &str, limits: Limits) -> Result<Header> {
    let names = first_rows(&format!("{names}\n"), b',', limits, 1).pop().map(|row| row.cells);
    let names = names.ok_or_else(|| Code::InvalidRequest.because("`columns` must list names with commas between"))?;
    let fits =
        |separator: &u8| first_rows(text, *separator, limits, 1).iter().any(|row| row.cells.len() == names.len());
    let separator = b";\t|, ".iter().copied().find(fits).unwrap_or_else(|| widest_reading(text, limits).0);
    Ok(Header { separator, names, line: 0, has_data: text.contains(['\n', '\r']) })
}

/// Says why [`find`] found nothing.
pub fn explain_absence(text: &str, shape: &Shape, limits: Limits) -> Error {
    if text.contains('\0') {
        return Code::MissingHeader.because(
            "the body is not CSV text; save a spreadsheet as CSV, send gzip with `Content-Encoding: gzip`, or name \
             the encoding, as in `?encoding=utf-16le`",
        );
    }
    if text.trim_start().starts_with('{') {
        return Code::MissingHeader.because("the body is JSON, but this route takes CSV");
    }
    if text.lines().next().is_some_and(|line| line.len() > limits.max_line_bytes) {
        return limits.line_too_long(1);
    }
    let rows = widest_reading(text, limits).1;
    let Some(first) = rows.iter().rev().max_by_key(|row| row.cells.len()) else {
        return Code::MissingHeader.because("the body is empty; send a header and rows, as with `--data-binary @file`");
    };
    let cells: Vec<&str> = first.cells.iter().map(String::as_str).collect();
    let expected = shape.targets.first().or(shape.needs().next().map(|(name, _)| name));
    let error = match expected {
        _ if cells.iter().any(|cell| matches!(Cell::parse(cell), Cell::Number(_))) => {
            Code::MissingHeader.because(format!(
                "the file has no header, as its first row is {}; add one, or name the columns with `?columns=a,b,c`",
                list(&cells)
            ))
        }
        Some(target) if shape.is_upload() => no_target(target, &cells),
        _ => {
            let needed: Vec<&str> = shape.needs().map(|(name, _)| name.as_str()).collect();
            Code::MissingColumn.because(format!(
                "the header has {}, but the model uses {}",
                list(&cells),
                list(&needed)
            ))
        }
    };
    error.at_line(first.line)
}
