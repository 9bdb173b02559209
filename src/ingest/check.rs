//! Checks an upload against what its model declares.

use super::shape::Shape;
use crate::domain::time::Readings;
use crate::domain::{Cell, Code, ColumnName, ColumnType, Error, Table, excerpt, nearest};

const LONGEST_ID: usize = 1024;

/// Adds a fault for every cell that is not of its column's declared type.
pub fn declared_types(shape: &Shape, table: &Table, faults: &mut Vec<(usize, Error)>) {
    for (name, rule) in &shape.rules {
        let Some((settings, kind)) = rule.declared.as_ref().and_then(|settings| Some((settings, settings.kind?)))
        else {
            continue;
        };
        let fits = |cell| fits(kind, settings.mask(cell));
        let misfits: Vec<usize> = match table.column(name) {
            Some(column) => column.map(fits).enumerate().filter(|(_, fits)| !fits).map(|(row, _)| row).collect(),
            None if fits(Cell::Missing) => continue,
            None => (0..table.rows()).collect(),
        };
        faults.extend(misfits.into_iter().map(|row| (row, misfit(name, kind, table.cell(name, row)))));
    }
}

fn fits(kind: ColumnType, cell: Cell) -> bool {
    match (kind, cell) {
        (ColumnType::Id, Cell::Text(text)) => text.len() <= LONGEST_ID,
        (ColumnType::Id, _) => false,
        (_, Cell::Missing) | (ColumnType::Category | ColumnType::Ignore, _) => true,
        (ColumnType::Number | ColumnType::Weight, _) => cell.as_number().is_some() || cell.is_missing_among_numbers(),
        (ColumnType::Timestamp, _) => Readings::of(cell).is_time() || cell.is_missing_among_numbers(),
        (ColumnType::Split, _) => {
            ["train", "validation", "test"].iter().any(|side| cell.to_string().eq_ignore_ascii_case(side))
        }
    }
}

fn misfit(name: &ColumnName, kind: ColumnType, cell: Cell) -> Error {
    let wanted = match kind {
        ColumnType::Id if cell == Cell::Missing => {
            return Code::MissingId.because(format!("the id column `{name}` has no value")).in_column(name);
        }
        ColumnType::Id => "an id of at most 1024 bytes",
        ColumnType::Split => "`train`, `validation` or `test`",
        ColumnType::Timestamp => "a timestamp; write it like 2024-03-21T14:05:00+01:00",
        _ => "a number; correct it, or list it in the column's `missing`",
    };
    let message = format!("`{}` in column `{name}` is not {wanted}", excerpt(cell));
    Code::InvalidCell.because(message).in_column(name).with_value(cell)
}

pub fn no_target(target: &ColumnName, found: &[&str]) -> Error {
    let advice = match nearest(target.as_str(), found.iter().copied()) {
        Some(guess) => format!("is `{}` a misspelling of it?", excerpt(guess)),
        None => format!("the columns are {}", list(found)),
    };
    Code::MissingTarget.because(format!("the target `{target}` is not among the columns; {advice}")).in_column(target)
}

/// The first few names, for a message.
pub fn list(names: &[&str]) -> String {
    let shown: Vec<String> = names.iter().take(12).map(|name| format!("`{}`", excerpt(name))).collect();
    shown.join(", ") + if names.len() > shown.len() { ", …" } else { "" }
}
