//! Stored samples as CSV and NDJSON.

use std::io::Write;

use super::{csv, json_string};
use crate::domain::{Cell, ColumnName, Table};

pub fn csv_header(names: &[ColumnName]) -> Vec<u8> {
    let mut out = Vec::new();
    csv::header(names.iter().map(ColumnName::as_str), &mut out);
    out
}

pub fn csv_rows(names: &[ColumnName], table: &Table) -> Vec<u8> {
    let (columns, mut out): (Vec<_>, _) = (names.iter().map(|name| table.column(name)).collect(), Vec::new());
    for row in 0..table.rows() {
        let start = out.len();
        for column in &columns {
            csv::cell(column.map_or(Cell::Missing, |column| column.get(row)), &mut out);
            out.push(b',');
        }
        csv::end_line(start, &mut out);
    }
    out
}

/// Every row names every column, so that the export shows them all and can always be uploaded again.
pub fn ndjson_rows(names: &[ColumnName], table: &Table) -> Vec<u8> {
    let columns = names.iter().enumerate().map(|(index, name)| {
        let mut key = vec![if index == 0 { b'{' } else { b',' }];
        json_string(name.as_str(), &mut key);
        key.push(b':');
        (key, table.column(name))
    });
    let (columns, mut out): (Vec<_>, _) = (columns.collect(), Vec::new());
    for row in 0..table.rows() {
        for (key, column) in &columns {
            out.extend_from_slice(key);
            match column.map_or(Cell::Missing, |column| column.get(row)) {
                Cell::Missing => out.extend_from_slice(b"null"),
                Cell::Text(word @ ("true" | "false")) => out.extend_from_slice(word.as_bytes()),
                Cell::Text(text) => json_string(text, &mut out),
                number => write!(out, "{number}").expect("memory takes it"),
            }
        }
        out.extend_from_slice(b"}\n");
    }
    out
}
