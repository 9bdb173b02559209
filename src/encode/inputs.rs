//! The numbers that engines see. NaN is missing.

use ndarray::{Array2, Axis, s};
use serde::{Deserialize, Serialize};

use crate::domain::ColumnSettings;
use crate::domain::term::Term;
use crate::domain::time::{DAY, Moment};
use crate::math::loss::{Head, columns};
use crate::math::statistics::rounded;

/// Maps a column's own units to around ±1, where `f32` is precise enough.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    pub center: f64,
    pub spread: f64,
}

impl Scale {
    #[inline]
    pub fn apply(self, value: f64) -> f32 {
        ((value - self.center) / self.spread).clamp(-1e6, 1e6) as f32
    }

    pub fn undo_term(self, term: &Term) -> Term {
        term.moved(|own| self.undo_shortly(own as f32), self.spread)
    }

    /// The number with the fewest digits that is scaled to this value.
    pub fn undo_shortly(self, value: f32) -> f64 {
        let exact = self.undo(value);
        [0.0]
            .into_iter()
            .chain((1..16).map(|digits| rounded(exact, digits)))
            .find(|&own| self.apply(own) == value)
            .unwrap_or(exact)
    }

    #[inline]
    pub fn undo(self, value: f32) -> f64 {
        (self.center + self.spread * f64::from(value)).clamp(f64::MIN, f64::MAX)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Cycle {
    TimeOfDay,
    Weekday,
    Season,
}

impl Cycle {
    /// How far through the cycle the sender's clock is, from 0 to 1. Weeks start on Monday.
    pub fn phase(self, moment: Moment) -> f32 {
        let days = moment.local / DAY;
        let turns = match self {
            Self::TimeOfDay => moment.local.rem_euclid(DAY) / DAY,
            Self::Weekday => (days.floor() + 3.0).rem_euclid(7.0) / 7.0,
            Self::Season => (days / 365.2425).rem_euclid(1.0),
        };
        turns as f32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FeatureKind {
    Number(Scale),
    Cycle(Cycle),
    /// An index below this count, or equal to it for a rare or unseen category.
    Category(usize),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Feature {
    /// Index of the schema's column that it comes from.
    pub column: usize,
    pub kind: FeatureKind,
    pub has_missing: bool,
    /// Steps before the row itself, when a window is laid out as columns.
    pub lag: usize,
    /// Whether it holds, in place of its column, how many steps ahead a forecast is.
    pub is_lead: bool,
}

/// What the user declared about a number, on its scale.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub range: Option<(f32, f32)>,
    pub terms: Vec<Term>,
    /// Where the column's own 0 lies.
    pub zero: f32,
}

impl Declared {
    pub fn new(settings: &ColumnSettings, scale: Scale) -> Self {
        Self {
            range: settings.min.zip(settings.max).map(|(min, max)| (scale.apply(min), scale.apply(max))),
            terms: settings
                .terms
                .iter()
                .map(|term| term.moved(|own| scale.apply(own).into(), scale.spread.recip()))
                .collect(),
            zero: scale.apply(0.0),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Inputs {
    /// `[features, rows]`.
    pub values: Array2<f32>,
    pub past: Option<Past>,
    pub frames: Option<Frames>,
}

/// In a forecast an engine learns how far a number lies from its linear estimate, on its series' own scale.
#[derive(Clone, Debug)]
pub struct Frames {
    /// For each numeric target, the feature that holds the estimate.
    pub estimates: Vec<Option<usize>>,
    /// `[rows, targets]`: the series' centre and spread.
    pub scales: Array2<(f32, f32)>,
}

/// The steps that come before each row of a sequence.
#[derive(Clone, Debug)]
pub struct Past {
    /// `[features, steps]`, shared by overlapping windows.
    pub steps: Array2<f32>,
    /// Each row's first step.
    pub starts: Vec<u32>,
    pub length: usize,
}

impl Inputs {
    pub fn rows(&self) -> usize {
        self.values.ncols()
    }

    /// The row itself and the steps before it.
    pub fn steps(&self) -> usize {
        1 + self.past.as_ref().map_or(0, |past| past.length)
    }

    /// One feature's values in these rows and in the step before each, sorted and without the missing.
    pub fn sample(&self, feature: usize, rows: &[u32]) -> Vec<f32> {
        let before = |row: u32| {
            let past = self.past.as_ref().filter(|past| past.length > 0)?;
            Some(past.steps[[feature, past.starts[row as usize] as usize + past.length - 1]])
        };
        let own = rows.iter().map(|&row| self.values[[feature, row as usize]]);
        let mut values: Vec<f32> =
            own.chain(rows.iter().filter_map(|&row| before(row))).filter(|x| !x.is_nan()).collect();
        values.sort_unstable_by(f32::total_cmp);
        values
    }

    /// A copy of these rows, in which no two share a step.
    pub fn select(&self, rows: &[u32]) -> Self {
        let pick = |matrix: &Array2<f32>, at: Vec<usize>| {
            Array2::from_shape_fn((matrix.nrows(), at.len()), |(feature, index)| matrix[[feature, at[index]]])
        };
        let past = self.past.as_ref().map(|past| {
            let steps = rows.iter().flat_map(|&row| (past.starts[row as usize] as usize..).take(past.length));
            let starts = (0..rows.len()).map(|row| (row * past.length) as u32).collect();
            Past { steps: pick(&past.steps, steps.collect()), starts, length: past.length }
        });
        let rows: Vec<usize> = rows.iter().map(|&row| row as usize).collect();
        let frames = self
            .frames
            .as_ref()
            .map(|frames| Frames { estimates: frames.estimates.clone(), scales: frames.scales.select(Axis(0), &rows) });
        Self { values: pick(&self.values, rows), past, frames }
    }

    /// The label that an engine's 0 stands for, and the size of its 1.
    fn frame(&self, row: usize, target: usize) -> Option<(f32, f32)> {
        let frames = self.frames.as_ref()?;
        let (estimate, (center, spread)) =
            (self.values[[frames.estimates[target]?, row]], frames.scales[[row, target]]);
        Some((center + spread * estimate, spread))
    }

    /// What an engine should learn for `labels[rows, targets]`, if that differs from them.
    pub fn framed(&self, labels: &Array2<f32>) -> Option<Array2<f32>> {
        // A series that was flat until it jumped must not drown out the others.
        let own = |at: (usize, usize)| {
            self.frame(at.0, at.1).map_or(labels[at], |(zero, one)| ((labels[at] - zero) / one).clamp(-20.0, 20.0))
        };
        self.frames.is_some().then(|| Array2::from_shape_fn(labels.dim(), own))
    }

    /// Turns an engine's outputs for these rows back into labels.
    pub fn unframed(&self, mut outputs: Array2<f32>, rows: &[u32], heads: &[Head]) -> Array2<f32> {
        for (target, (_, range)) in columns(heads).enumerate().filter(|_| self.frames.is_some()) {
            for (output, &row) in outputs.column_mut(range.start).iter_mut().zip(rows) {
                *output = self.frame(row as usize, target).map_or(*output, |(zero, one)| zero + one * *output);
            }
        }
        outputs
    }

    /// Gives each of these rows the next one's values of a feature. For the result of [`Self::select`].
    pub fn rotate(&mut self, feature: usize, rows: std::ops::Range<usize>) {
        let past = self.past.as_mut().map(|past| (&mut past.steps, past.length));
        for (matrix, by) in past.into_iter().chain([(&mut self.values, 1)]) {
            matrix.index_axis_mut(Axis(0), feature).into_slice().expect("rows are contiguous")
                [rows.start * by..rows.end * by]
                .rotate_left(by);
        }
    }

    /// Sets one feature at every step of one row. For the result of [`Self::select`].
    pub fn set(&mut self, feature: usize, row: usize, value: f32) {
        self.values[[feature, row]] = value;
        if let Some(past) = &mut self.past {
            past.steps.slice_mut(s![feature, row * past.length..(row + 1) * past.length]).fill(value);
        }
    }
}
