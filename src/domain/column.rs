//! A column of cells at eight bytes each.
//!
//! A slot is a finite number's bits, or a NaN whose payload is 0 for missing and otherwise one
//! more than the code of a text. Work on texts is thus done once for each distinct text.

use serde::{Deserialize, Serialize};

use super::dictionary::Dictionary;
use super::{Cell, ColumnName};

const MISSING: u64 = 0x7ff8_0000_0000_0000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Column {
    pub name: ColumnName,
    slots: Vec<u64>,
    texts: Dictionary,
}

#[derive(Serialize, Deserialize)]
struct Stored(ColumnName, Vec<String>, Vec<u64>);

impl From<Column> for Stored {
    fn from(column: Column) -> Self {
        Self(column.name.clone(), column.texts().map(String::from).collect(), column.slots)
    }
}

impl TryFrom<Stored> for Column {
    type Error = &'static str;

    fn try_from(Stored(name, texts, slots): Stored) -> Result<Self, Self::Error> {
        let values = slots.into_iter().map(|slot| code_in(slot).map_or(Ok(f64::from_bits(slot)), Err));
        Self::from_coded(name, texts.iter().map(String::as_str), values).ok_or("a cell is unsound")
    }
}

/// The code in a slot that holds no number: 0 for missing, and texts from 1.
#[inline]
fn code_in(slot: u64) -> Option<usize> {
    (slot >> 48 == MISSING >> 48).then_some((slot ^ MISSING) as usize)
}

impl Column {
    #[inline]
    pub fn new(name: ColumnName) -> Self {
        Self { name, slots: Vec::new(), texts: Dictionary::default() }
    }

    pub fn from_cells<'a>(name: ColumnName, cells: impl IntoIterator<Item = Cell<'a>>) -> Self {
        let mut column = Self::new(name);
        cells.into_iter().for_each(|cell| column.push(cell));
        column
    }

    /// Rebuilds a stored column from numbers (`Ok`) and codes (`Err`) as [`Self::coded`] gave them.
    /// Returns `None` if a code has no text or a number is not finite.
    pub fn from_coded<'a>(
        name: ColumnName,
        texts: impl IntoIterator<Item = &'a str>,
        values: impl Iterator<Item = Result<f64, usize>>,
    ) -> Option<Self> {
        let mut column = Self::new(name);
        for text in texts {
            column.texts.intern(text);
        }
        let mut sound = true;
        column.slots.extend(values.map(|value| {
            sound &= value.map_or_else(|code| code <= column.texts.len(), f64::is_finite);
            value.map_or_else(|code| MISSING | code as u64, f64::to_bits)
        }));
        sound.then_some(column)
    }

    /// Each cell as its number, or else its code: 0 for missing, and one more than a text's index.
    pub fn coded(&self) -> impl ExactSizeIterator<Item = Result<f64, usize>> + Clone + '_ {
        self.slots.iter().map(|&slot| code_in(slot).map_or(Ok(f64::from_bits(slot)), Err))
    }

    /// The cells with NaN for missing, unless the column has texts. Loops over these can use vectors.
    pub fn numbers(&self) -> Option<&[f64]> {
        (self.texts.len() == 0).then(|| bytemuck::cast_slice(&self.slots))
    }

    pub fn reserve(&mut self, rows: usize) {
        self.slots.reserve_exact(rows);
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        8 * self.slots.len() + self.texts.bytes() + 16 * self.texts.len()
    }

    /// The distinct texts, which may include some that no row holds any more.
    pub fn texts(&self) -> impl ExactSizeIterator<Item = &str> {
        self.texts.iter()
    }

    #[inline(always)]
    fn slot_for(&mut self, cell: Cell) -> u64 {
        match cell {
            Cell::Missing => MISSING,
            Cell::Number(number) => number.to_bits(),
            Cell::Text(text) => MISSING | (u64::from(self.texts.intern(text)) + 1),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, cell: Cell) {
        let slot = self.slot_for(cell);
        self.slots.push(slot);
    }

    pub fn set(&mut self, row: usize, cell: Cell) {
        self.slots[row] = self.slot_for(cell);
    }

    /// Cuts the column short, or fills it up with missing cells.
    #[inline]
    pub fn resize(&mut self, rows: usize) {
        self.slots.resize(rows, MISSING);
    }

    #[inline]
    pub fn get(&self, row: usize) -> Cell<'_> {
        match code_in(self.slots[row]) {
            None => Cell::Number(f64::from_bits(self.slots[row])),
            Some(0) => Cell::Missing,
            Some(code) => Cell::Text(self.texts.get(code as u32 - 1)),
        }
    }

    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'_>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// Maps every cell, calling `read` once for missing and once for each distinct text.
    #[inline]
    pub fn map<'a, T: Copy>(&'a self, mut read: impl FnMut(Cell<'a>) -> T) -> impl ExactSizeIterator<Item = T> {
        let missing = read(Cell::Missing);
        let texts: Vec<T> = self.texts().map(|text| read(Cell::Text(text))).collect();
        self.coded().map(move |value| match value {
            Ok(number) => read(Cell::Number(number)),
            Err(0) => missing,
            Err(code) => texts[code - 1],
        })
    }

    /// How many rows hold each text, in the order of [`Self::texts`].
    pub fn text_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.texts.len() + 1];
        if self.texts.len() > 0 {
            self.coded().filter_map(Result::err).for_each(|code| counts[code] += 1);
        }
        counts.split_off(1)
    }

    /// Every `step`th cell from `start`, under another name.
    pub fn every(&self, name: ColumnName, start: usize, step: usize) -> Self {
        let rows = (start..self.len()).step_by(step);
        match self.numbers() {
            Some(_) => Self { slots: rows.map(|row| self.slots[row]).collect(), ..Self::new(name) },
            None => Self::from_cells(name, rows.map(|row| self.get(row))),
        }
    }

    pub fn append(&mut self, other: &Self) {
        if other.texts.len() == 0 {
            return self.slots.extend_from_slice(&other.slots);
        }
        let texts: Vec<u64> = other.texts().map(|text| self.slot_for(Cell::Text(text))).collect();
        self.slots.extend(other.slots.iter().map(|&slot| match code_in(slot) {
            None | Some(0) => slot,
            Some(code) => texts[code - 1],
        }));
    }
}
