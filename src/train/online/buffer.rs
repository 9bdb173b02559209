//! The rows that an online model can go over again: the latest, and the last of each older situation.
//!
//! A situation is a coarse cell of the features. Common rows thus cannot crowd out a weekly habit, and
//! a habit that has changed is overwritten.

use foldhash::HashMap;
use rand::RngExt;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::domain::{Cell, Table};
use crate::encode::{Cycle, Feature, FeatureKind, Inputs};
use crate::math::Rng;

/// The latest rows that a quick member rehearses.
const QUICK: usize = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Buffer {
    /// Oldest first.
    pub table: Table,
    pub weights: Vec<f32>,
}

/// Each buffered row's situation, and each situation's latest row.
#[derive(Default)]
pub struct Situations {
    of: Vec<u32>,
    known: HashMap<u64, u32>,
    latest: Vec<u32>,
}

impl Buffer {
    /// How many of the latest rows are kept. As many older ones are.
    pub fn recent(&self) -> usize {
        ((1 << 20) / self.table.columns().len().max(1)).clamp(128, 2048)
    }

    pub fn keep(&mut self, rows: Vec<usize>) {
        self.weights = rows.iter().map(|&row| self.weights[row]).collect();
        self.table = self.table.select(rows);
        // Whether a column without values exists depends on how the log was cut into blocks.
        self.table.retain_columns(|column| column.cells().any(|cell| cell != Cell::Missing));
    }

    pub fn trim(&mut self, situations: Option<&Situations>, rng: &mut Rng) {
        let (rows, older) = (self.table.rows(), self.table.rows().saturating_sub(self.recent()));
        let latest = situations.iter().flat_map(|situations| &situations.latest).map(|&row| row as usize);
        let mut kept: Vec<usize> = latest.filter(|&row| row < older).collect();
        kept.shuffle(rng);
        kept.truncate(self.recent());
        kept.sort_unstable();
        self.keep(kept.into_iter().chain(older..rows).collect());
    }
}

impl Situations {
    /// Places further rows. None is the latest of its situation until it is [`Self::reached`].
    pub fn extend(&mut self, features: &[Feature], inputs: &Inputs) {
        let mut cells = Vec::new();
        for values in inputs.values.columns() {
            cells.clear();
            for (feature, &value) in features.iter().zip(values) {
                let cell = match feature.kind {
                    _ if value.is_nan() => -1000.0,
                    FeatureKind::Number(_) => 1.5 * value.clamp(-3.0, 3.0),
                    FeatureKind::Cycle(Cycle::TimeOfDay) => 48.0 * value,
                    FeatureKind::Cycle(Cycle::Weekday) => 7.0 * value + 0.5,
                    FeatureKind::Cycle(Cycle::Season) => 4.0 * value,
                    FeatureKind::Category(_) => value,
                };
                cells.extend((cell.floor() as i16).to_le_bytes());
            }
            let count = self.known.len() as u32;
            self.of.push(*self.known.entry(xxh3_64(&cells)).or_insert(count));
        }
    }

    pub fn reached(&mut self, row: u32) {
        let situation = self.of[row as usize] as usize;
        self.latest.resize(self.latest.len().max(situation + 1), row);
        self.latest[situation] = row;
    }

    /// Fills `rows` with earlier rows to rehearse, and last with `row` itself.
    pub fn draw(&self, row: u32, is_quick: bool, recent: usize, rows: &mut [u32], rng: &mut Rng) {
        let (last, earlier) = rows.split_last_mut().expect("there is room for the new row");
        for slot in earlier {
            *slot = match (is_quick, rng.random_ratio(1, 3)) {
                (true, _) => row - rng.random_range(0..=row.min(QUICK as u32)),
                (false, true) => self.latest[rng.random_range(0..self.latest.len())],
                (false, false) => row - (rng.random::<f32>().powi(2) * row.min(recent as u32) as f32) as u32,
            };
        }
        *last = row;
    }
}
