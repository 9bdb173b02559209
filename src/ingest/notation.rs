//! Numbers with decimal commas and thousands separators.
//!
//! `2,5` and `1,234.5` each have one reading, and prove the mark that their column uses. `1,234` and
//! `1.234` have two, so they wait as text until their column, or else the rest of the input, decides.

use serde::Deserialize;
use utoipa::ToSchema;

use crate::domain::{Cell, Code, Column, Error};

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    fn read(self, text: &str) -> Option<f64> {
        let (mark, separator) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (negative, text) = Cell::undress(text);
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, "0"));
        let groups: Vec<&str> = whole.split([separator, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
        let is_grouped = match groups.as_slice() {
            // Leading zeros make a code, which stays text.
            [whole] => text.contains(mark) && (whole.len() <= 1 || !whole.starts_with('0')),
            // Groups of two are the Indian way.
            [first, middle @ .., last] => {
                (1..=3).contains(&first.len())
                    && !first.starts_with('0')
                    && last.len() == 3
                    && middle.iter().all(|group| group.len() == 3 || (group.len() == 2 && self == Self::Point))
            }
            [] => false,
        };
        if !is_grouped || !groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit())) {
            return None;
        }
        let number = format!("{}.{fraction}", groups.concat()).parse::<f64>().ok().filter(|n| n.is_finite())?;
        Some(if negative { 0.0 - number } else { number })
    }
}

/// Whether this plain number is a thousand times larger where commas are the decimal mark.
#[inline]
pub fn may_be_thousands(text: &str) -> bool {
    let text = text.trim_ascii();
    text.len() >= 5 && text.as_bytes()[text.len() - 4] == b'.' && Decimal::Comma.read(text).is_some()
}

/// The text's value with a decimal point, and with a decimal comma.
fn readings(text: &str) -> (Option<f64>, Option<f64>) {
    if text.len() > 40 || !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return (None, None);
    }
    (Decimal::Point.read(text), Decimal::Comma.read(text))
}

/// Whether words outnumber numbers, in which case `1,2` is just another word.
fn holds_words(column: &Column) -> bool {
    let balance = column.map(|cell| match cell {
        _ if cell.is_missing_among_numbers() => 0,
        Cell::Text(text) if cell.as_number().is_none() && readings(text) == (None, None) => 1,
        _ => -1,
    });
    balance.sum::<i64>() > 0
}

/// The mark that the column's own cells prove.
pub fn proven_by(column: &Column) -> Option<Decimal> {
    let proof = column.texts().find_map(|text| match readings(text) {
        (Some(_), None) => Some(Decimal::Point),
        (None, Some(_)) => Some(Decimal::Comma),
        _ => None,
    });
    let has_fraction = || column.coded().any(|value| value.is_ok_and(|number| number != number as i64 as f64));
    proof.filter(|_| !holds_words(column)).or_else(|| has_fraction().then_some(Decimal::Point))
}

/// Replaces the column's numeric texts with numbers, adds a fault for each that stays ambiguous, and
/// returns the mark if one was assumed.
pub fn settle(
    column: &mut Column,
    decimal: Option<Decimal>,
    doubts_points: bool,
    faults: &mut Vec<(usize, Error)>,
) -> Option<Decimal> {
    if column.texts().all(|text| readings(text) == (None, None)) {
        return None;
    }
    let (words, mut assumed) = (holds_words(column), None);
    let settled = column.map(|cell| {
        let Cell::Text(text) = cell else { return Ok(cell) };
        match (readings(text), decimal) {
            _ if words => Ok(Cell::parse(text)),
            ((None, None), _) => Ok(cell),
            ((Some(number), None) | (None, Some(number)), _) => Ok(Cell::Number(number)),
            ((Some(point), Some(comma)), _) if point == comma => Ok(Cell::Number(point)),
            ((_, Some(number)), Some(Decimal::Comma)) => Ok(Cell::Number(number)),
            ((Some(number), _), _) if decimal.is_some() || !(doubts_points || text.contains(',')) => {
                assumed = Some(Decimal::Point);
                Ok(Cell::Number(number))
            }
            _ => Err(text),
        }
    });
    let cells = settled.enumerate().map(|(row, cell)| {
        cell.unwrap_or_else(|text| {
            let message = format!(
                "`{text}` in column `{}` may have a decimal mark or a thousands separator; add `?decimal=point` or \
                 `?decimal=comma` to name the decimal mark",
                column.name
            );
            faults.push((row, Code::AmbiguousNumber.because(message).in_column(&column.name).with_value(text)));
            Cell::Missing
        })
    });
    *column = Column::from_cells(column.name.clone(), cells);
    assumed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_its_readings() {
        for (text, expected) in [
            ("2,5", (None, Some(2.5))),
            ("-1.234,5", (None, Some(-1234.5))),
            ("1,234.5", (Some(1234.5), None)),
            ("$1,234,567", (Some(1_234_567.0), None)),
            ("12,34,567", (Some(1_234_567.0), None)),
            ("1 234", (Some(1234.0), Some(1234.0))),
            ("1,234", (Some(1234.0), Some(1.234))),
            ("0,234", (None, Some(0.234))),
            ("1,5E-3", (None, Some(0.0015))),
            ("1,2,3", (None, None)),
            ("007", (None, None)),
            ("9007199254740993", (None, None)),
            ("10.03.2004", (None, None)),
        ] {
            assert_eq!(readings(text), expected, "{text}");
        }
    }
}
