//! Good rows, and what was wrong with the others.

use crate::domain::{Error, Result, Table};

/// The most errors that a batch keeps. The rest are only counted.
const REPORTED_ERRORS: usize = 20;

#[derive(Debug, Default)]
pub struct Batch {
    pub table: Table,
    /// The first faults, in the order of the input.
    pub errors: Vec<Error>,
    pub rejected: u64,
    /// Rows of nothing but separators, which were skipped.
    pub blank: u64,
    /// Each row's line, or its position in a JSON array.
    pub(super) places: Vec<u64>,
    pub(super) has_lines: bool,
}

impl Batch {
    /// Turns an error about a row of the table into one about its place in the input.
    pub fn locate(&self, error: Error) -> Error {
        match error.row.and_then(|row| self.places.get(row as usize - 1)) {
            Some(&line) if self.has_lines => error.at_line(line),
            _ => error,
        }
    }

    /// Adds the good rows of a later batch.
    pub fn append(&mut self, other: Self) {
        self.table.append(&other.table);
        self.places.extend(other.places);
        (self.blank, self.has_lines) = (self.blank + other.blank, other.has_lines);
    }

    /// The batch, unless a row was bad.
    pub fn strict(self) -> Result<Self> {
        self.errors.first().cloned().map_or(Ok(self), Err)
    }

    pub(super) fn note(&mut self, error: Error, place: u64) {
        self.rejected += 1;
        self.errors.push(if self.has_lines { error.at_line(place) } else { error.at_row(place) });
        if self.errors.len() > 2 * REPORTED_ERRORS {
            self.keep_first_errors();
        }
    }

    pub(super) fn keep_first_errors(&mut self) {
        self.errors.sort_by_key(|error| error.line.or(error.row));
        self.errors.truncate(REPORTED_ERRORS);
    }
}
