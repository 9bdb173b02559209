//! Features to the literals of a Tsetlin machine: yes-or-no tests, each followed by its opposite.
//!
//! A missing number is neither above a threshold nor at most it, so that a rule means what it says.

use serde::{Deserialize, Serialize};

use super::{Cycle, Feature, FeatureKind, Inputs};
use crate::math::bits::{LINE_BITS, Line, transpose};
use crate::math::parallel;
use crate::math::simd::dispatch;
use crate::math::statistics::{quantile, sample};

/// Rows that thresholds are estimated from.
const SAMPLE: usize = 4096;
/// Categories of a column that get a bit. They are the commonest.
const MOST_CATEGORIES: usize = 200;

/// What is asked of a feature's value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Test {
    Above(f32),
    AtMost(f32),
    Is(f32),
    IsNot(f32),
    Missing,
    Present,
}

impl Test {
    fn opposite(self) -> Self {
        match self {
            Self::Above(bound) => Self::AtMost(bound),
            Self::AtMost(bound) => Self::Above(bound),
            Self::Is(value) => Self::IsNot(value),
            Self::IsNot(value) => Self::Is(value),
            Self::Missing => Self::Present,
            Self::Present => Self::Missing,
        }
    }

    /// A bit for each of up to 64 values, set where the test passes.
    #[inline(always)]
    fn passes(self, values: &[f32]) -> u64 {
        macro_rules! bits {
            ($value:ident => $passes:expr) => {{
                let mut word = 0;
                for (row, &$value) in values.iter().enumerate() {
                    word |= u64::from($passes) << row;
                }
                word
            }};
        }
        match self {
            Self::Above(bound) => bits!(value => value > bound),
            Self::AtMost(bound) => bits!(value => value <= bound),
            Self::Is(own) => bits!(value => value == own),
            Self::IsNot(own) => bits!(value => value != own),
            Self::Missing => bits!(value => value.is_nan()),
            Self::Present => bits!(value => !value.is_nan()),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BooleanEncoder {
    /// Each bit's feature and test.
    bits: Vec<(usize, Test)>,
}

/// For each row, the literals that are false, which is what refutes a clause.
pub struct BooleanRows {
    lines: Vec<Line>,
    width: usize,
}

impl BooleanRows {
    #[inline(always)]
    pub fn row(&self, row: u32) -> &[Line] {
        &self.lines[row as usize * self.width..][..self.width]
    }

    pub fn append(&mut self, more: Self) {
        self.lines.extend(more.lines);
    }

    /// Fills `literals` with a line for each literal, in which up to 512 rows have a bit each.
    pub fn by_literal(&self, rows: &[u32], literals: &mut Vec<Line>) {
        literals.resize(self.width * LINE_BITS, Line::ZEROS);
        dispatch!(|_simd| {
            for (word, squares) in literals.as_chunks_mut::<64>().0.iter_mut().enumerate() {
                for (at, &row) in rows.iter().enumerate() {
                    squares[at % 64].0[at / 64] = self.row(row)[word / 8].0[word % 8];
                }
                transpose(squares);
            }
        });
    }
}

impl BooleanEncoder {
    /// A number gets at most `thresholds` bits.
    pub fn fit(features: &[Feature], inputs: &Inputs, rows: &[u32], thresholds: usize) -> Self {
        let rows = sample(rows, SAMPLE.min((1 << 20) / features.len().max(1)).max(512));
        let tests = parallel::map(features.iter().enumerate(), |(index, feature)| {
            let mut tests: Vec<Test> = match feature.kind {
                FeatureKind::Category(count) => {
                    (0..count.min(MOST_CATEGORIES)).map(|own| Test::Is(own as f32)).collect()
                }
                FeatureKind::Cycle(Cycle::Weekday) => {
                    (0..7).map(|day| Test::Is((f64::from(day) / 7.0) as f32)).collect()
                }
                _ => thermometer(inputs.sample(index, &rows), thresholds).into_iter().map(Test::Above).collect(),
            };
            tests.extend(feature.has_missing.then_some(Test::Missing));
            tests.into_iter().map(move |test| (index, test))
        });
        Self { bits: tests.into_iter().flatten().collect() }
    }

    /// The encoder for features that have gained categories or missing values. New bits come last.
    pub fn grown(&self, features: &[Feature]) -> Self {
        let mut bits = self.bits.clone();
        for (index, feature) in features.iter().enumerate() {
            let count = if let FeatureKind::Category(count) = feature.kind { count.min(MOST_CATEGORIES) } else { 0 };
            let tests = (0..count).map(|own| Test::Is(own as f32)).chain(feature.has_missing.then_some(Test::Missing));
            bits.extend(tests.map(|test| (index, test)).filter(|bit| !self.bits.contains(bit)));
        }
        Self { bits }
    }

    pub fn literals(&self) -> usize {
        2 * self.bits.len()
    }

    /// Lines in a row.
    pub fn width(&self) -> usize {
        self.literals().div_ceil(LINE_BITS).max(1)
    }

    /// A literal's feature and test.
    #[inline(always)]
    pub fn literal(&self, literal: usize) -> (usize, Test) {
        let (feature, test) = self.bits[literal / 2];
        (feature, if literal.is_multiple_of(2) { test } else { test.opposite() })
    }

    pub fn encode(&self, inputs: &Inputs) -> BooleanRows {
        let (width, values) = (self.width(), inputs.values.as_slice().expect("features are contiguous"));
        let mut lines = vec![Line::ZEROS; inputs.rows() * width];
        parallel::map(lines.chunks_mut(LINE_BITS * width).enumerate(), |(block, lines)| {
            dispatch!(|_simd| self.encode_block(&values[block * LINE_BITS..], inputs.rows(), lines));
        });
        BooleanRows { lines, width }
    }

    /// Tests 64 rows at a time, and then turns 64 literals' results into one word of each row.
    #[inline(always)]
    fn encode_block(&self, values: &[f32], stride: usize, lines: &mut [Line]) {
        let (width, rows) = (self.width(), lines.len() / self.width());
        for word in 0..self.literals().div_ceil(64) {
            let mut squares = [Line::ZEROS; 64];
            for (literal, falses) in (64 * word..self.literals()).zip(&mut squares) {
                let (feature, test) = self.literal(literal);
                let (whole, rest) = values[feature * stride..][..rows].as_chunks::<64>();
                for (falses, values) in falses.0.iter_mut().zip(whole) {
                    *falses = !test.passes(values);
                }
                if !rest.is_empty() {
                    falses.0[whole.len()] = !test.passes(rest);
                }
            }
            transpose(&mut squares);
            for (at, row) in lines.chunks_exact_mut(width).enumerate() {
                row[word / 8].0[word % 8] = squares[at % 64].0[at / 64];
            }
        }
    }
}

/// At most `count` of the sorted values, never the largest. Where quantiles collapse, as when most
/// values are 0, quantiles of the distinct values fill the room.
fn thermometer(sorted: Vec<f32>, count: usize) -> Vec<f32> {
    let quantiles = |values: &[f32], count: usize| -> Vec<f32> {
        (1..=count).map(|rank| quantile(values, rank as f64 / (count + 1) as f64)).collect()
    };
    let mut distinct = sorted.clone();
    distinct.dedup();
    let Some(largest) = distinct.pop().filter(|_| !distinct.is_empty()) else {
        // What the sample did not meet is rare, and may lie on either side.
        return sorted.first().map_or(Vec::new(), |&only| vec![only]);
    };
    if distinct.len() <= count {
        return distinct;
    }
    let mut bounds = quantiles(&sorted, count);
    bounds.dedup();
    bounds.extend(quantiles(&distinct, count - bounds.len()));
    bounds.sort_unstable_by(f32::total_cmp);
    bounds.dedup();
    bounds.retain(|&bound| bound < largest);
    bounds
}
