//! A column's cells in as few bytes each as hold them exactly.
//!
//! Most measurements are short decimals, so they are stored as whole multiples of a power of ten.
//! A cell is then a small integer: 0 for missing, next the texts, and then the numbers from the least.

use serde::{Deserialize, Serialize};

use crate::domain::{Column, ColumnName};

const POWERS: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
/// In eight-byte cells, marks a code. No finite number has these bits.
const CODE: u64 = 0x7ff8 << 48;

#[derive(Serialize, Deserialize)]
pub struct PackedColumn<'a> {
    name: &'a str,
    #[serde(borrow)]
    texts: Vec<&'a str>,
    /// Bytes to a cell: 1, 2 or 4 for multiples, and 8 for the numbers' own bits.
    width: usize,
    decimals: usize,
    least: i64,
    #[serde(borrow, with = "serde_bytes")]
    cells: std::borrow::Cow<'a, [u8]>,
}

#[inline]
fn multiple(number: f64, decimals: usize) -> i64 {
    (number * POWERS[decimals] + 0.5_f64.copysign(number)) as i64
}

#[inline]
fn number(multiple: i64, decimals: usize) -> f64 {
    if decimals == 0 { multiple as f64 } else { multiple as f64 / POWERS[decimals] }
}

/// The decimals that the numbers need, their least multiple and the largest cell, if cells can be multiples.
fn measure(column: &Column) -> Option<(usize, i64, u32)> {
    let (mut decimals, mut low, mut high) = (0, f64::MAX, f64::MIN);
    for own in column.coded().flatten() {
        while number(multiple(own, decimals), decimals) != own {
            decimals = Some(decimals + 1).filter(|&decimals| decimals < POWERS.len())?;
        }
        (low, high) = (if own < low { own } else { low }, if own > high { own } else { high });
    }
    let (low, high) = if low > high { (0, 0) } else { (multiple(low, decimals), multiple(high, decimals)) };
    // Below this size, a number that fewer decimals hold is held by more as well.
    let is_exact = low.unsigned_abs().max(high.unsigned_abs()) < 1 << 50;
    let largest = is_exact.then(|| high - low + 1 + column.texts().len() as i64)?;
    Some((decimals, low, largest.try_into().ok()?))
}

fn write<const N: usize>(cells: impl ExactSizeIterator<Item = u64>) -> Vec<u8> {
    cells.map(|cell| std::array::from_fn(|byte| cell.to_le_bytes()[byte])).collect::<Vec<[u8; N]>>().into_flattened()
}

impl<'a> PackedColumn<'a> {
    pub fn new(column: &'a Column) -> Self {
        let (name, texts) = (column.name.as_str(), column.texts().collect::<Vec<_>>());
        let Some((decimals, least, largest)) = measure(column) else {
            let cells =
                write::<8>(column.coded().map(|value| value.map_or_else(|code| CODE | code as u64, f64::to_bits)));
            return Self { name, texts, width: 8, decimals: 0, least: 0, cells: cells.into() };
        };
        let shift = 1 + texts.len() as i64 - least;
        let cells = column
            .coded()
            .map(|value| value.map_or_else(|code| code as u64, |own| (multiple(own, decimals) + shift) as u64));
        let (width, cells) = match largest {
            0..=0xff => (1, write::<1>(cells)),
            0x100..=0xffff => (2, write::<2>(cells)),
            _ => (4, write::<4>(cells)),
        };
        Self { name, texts, width, decimals, least, cells: cells.into() }
    }

    /// `None` if the column is not `rows` sound cells.
    pub fn unpack(&self, rows: usize) -> Option<Column> {
        if Some(self.cells.len()) != rows.checked_mul(self.width) || self.decimals >= POWERS.len() {
            return None;
        }
        match self.width {
            1 => self.read::<1>(),
            2 => self.read::<2>(),
            4 => self.read::<4>(),
            8 => self.read::<8>(),
            _ => None,
        }
    }

    fn read<const N: usize>(&self) -> Option<Column> {
        let codes = 1 + self.texts.len() as u64;
        let values = self.cells.as_chunks::<N>().0.iter().map(|bytes| {
            match u64::from_le_bytes(std::array::from_fn(|byte| bytes.get(byte).copied().unwrap_or(0))) {
                cell if N == 8 && cell >> 48 == CODE >> 48 => Err((cell ^ CODE) as usize),
                cell if N == 8 => Ok(f64::from_bits(cell)),
                cell if cell < codes => Err(cell as usize),
                cell => Ok(number(self.least.wrapping_add((cell - codes) as i64), self.decimals)),
            }
        });
        Column::from_coded(ColumnName::new(self.name), self.texts.iter().copied(), values)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::Cell;

    proptest! {
        #![proptest_config(crate::seeded_cases(512))]

        #[test]
        fn every_cell_comes_back_exactly(texts in prop::collection::vec(
            "|[a-c]{1,2}|-?[1-9][0-9]{0,2}(\\.[0-9]{1,3})?|-?[1-9][0-9]{0,15}(\\.[0-9]{1,8})?|[1-9]e-?[0-9]{1,3}", 0..6)
        ) {
            let column = Column::from_cells(ColumnName::new("x"), texts.iter().map(|text| Cell::parse(text)));
            let unpacked = PackedColumn::new(&column).unpack(column.len()).unwrap();
            prop_assert!(unpacked.cells().eq(column.cells()));
        }
    }
}
