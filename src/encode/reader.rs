//! Turns one column's cells into features.

use ndarray::ArrayViewMut2;
use serde::{Deserialize, Serialize};

use super::vocabulary::merge_spellings;
use super::{ColumnProfile, Cycle, FeatureKind, Scale, Tally, Vocabulary};
use crate::domain::time::{DAY, DateOrder, Moment, Readings, settle_order};
use crate::domain::{Cell, Code, Column, ColumnSettings, ColumnType, Result, Warning, excerpt};
use crate::math::simd::dispatch;
use crate::math::statistics::{quantile, spread};

/// Values that a column's scale is estimated from.
const SAMPLE: usize = 4096;
/// Categories that get an index of their own.
const MOST_CATEGORIES: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reader {
    Number(Scale),
    Category(Box<Vocabulary>),
    /// Unless it `takes_counts`, a number too small to be Unix time is unreadable.
    Timestamp {
        order: Option<DateOrder>,
        parts: Vec<FeatureKind>,
        takes_counts: bool,
    },
}

/// The first cell of a column that could not be taken as it is.
pub struct Surprise {
    pub row: usize,
    pub count: usize,
}

impl Reader {
    pub fn fit(
        column: &Column,
        tally: &Tally,
        profile: &ColumnProfile,
        orders_rows: bool,
        is_wide: bool,
    ) -> Result<Self> {
        let settings = &tally.settings;
        Ok(match profile.kind {
            ColumnType::Timestamp => {
                let order = tally.date_order()?;
                let moments: Vec<Moment> = moments(column, settings, order)?.into_iter().flatten().collect();
                Self::Timestamp { order, parts: time_parts(&moments, orders_rows), takes_counts: tally.holds_counts() }
            }
            ColumnType::Category => {
                let values = merge_spellings(tally.values());
                // Among many categories, those seen once teach what an unseen one means.
                let fewest = if values.len() > 50 { 2 } else { 1 };
                let kept = values.into_iter().filter(|&(_, count)| count >= fewest).take(MOST_CATEGORIES);
                Self::Category(Box::new(Vocabulary::new(kept.map(|(value, _)| value), tally.holds_numbers())))
            }
            _ => {
                let sample = spread(column.len(), if is_wide { SAMPLE / 8 } else { SAMPLE })
                    .filter_map(|row| settings.number(column.get(row)));
                let ends = [tally.numbers.min, tally.numbers.max].map(|end| settings.number(Cell::Number(end)));
                Self::Number(robust_scale(sample.chain(ends.into_iter().flatten()).collect()))
            }
        })
    }

    pub fn kinds(&self) -> Vec<FeatureKind> {
        match self {
            Self::Number(scale) => vec![FeatureKind::Number(*scale)],
            Self::Category(vocabulary) => vec![FeatureKind::Category(vocabulary.labels().len())],
            Self::Timestamp { parts, .. } => parts.clone(),
        }
    }

    pub fn width(&self) -> usize {
        if let Self::Timestamp { parts, .. } = self { parts.len() } else { 1 }
    }

    /// Fills `features[width, rows]`. Unreadable cells become missing, and unseen categories "other".
    #[inline]
    pub fn read(
        &self,
        column: &Column,
        settings: &ColumnSettings,
        mut features: ArrayViewMut2<f32>,
    ) -> Result<Option<Surprise>> {
        let features = features.as_slice_mut().expect("a column's features are contiguous");
        if let (Self::Number(scale), Some(numbers), true) = (self, column.numbers(), settings.missing.is_empty()) {
            let (min, max) = (settings.min.unwrap_or(f64::MIN), settings.max.unwrap_or(f64::MAX));
            dispatch!(|_simd| for (feature, &number) in features.iter_mut().zip(numbers) {
                *feature = scale.apply(number.clamp(min, max));
            });
            return Ok(None);
        }
        let is_stray = |cell| !settings.mask(cell).is_missing_among_numbers();
        Ok(match self {
            Self::Number(scale) => fill(
                features,
                column.map(|cell| {
                    settings.number(cell).map_or_else(|| (f32::NAN, is_stray(cell)), |x| (scale.apply(x), false))
                }),
            ),
            Self::Category(vocabulary) => fill(
                features,
                column.map(|cell| match vocabulary.find(settings.mask(cell)) {
                    Some(index) => (index as f32, false),
                    None if vocabulary.is_missing(settings.mask(cell)) => (f32::NAN, false),
                    None => (vocabulary.labels().len() as f32, true),
                }),
            ),
            Self::Timestamp { order, parts, takes_counts } => {
                let mut moments = moments(column, settings, *order)?;
                for (moment, value) in moments.iter_mut().zip(column.coded()) {
                    moment.take_if(|_| !takes_counts && value.is_ok_and(Moment::is_count));
                }
                let filled =
                    parts.iter().zip(features.chunks_exact_mut(moments.len().max(1))).map(|(part, feature)| {
                        let values = moments.iter().zip(column.cells()).map(|(moment, cell)| match (moment, part) {
                            (Some(moment), FeatureKind::Cycle(cycle)) => (cycle.phase(*moment), false),
                            (Some(moment), FeatureKind::Number(scale)) => (scale.apply(moment.utc()), false),
                            _ => (f32::NAN, is_stray(cell)),
                        });
                        fill(feature, values)
                    });
                filled.fold(None, |_, surprise| surprise)
            }
        })
    }

    /// A warning about a surprising cell at prediction, or an error if it cannot have been meant so.
    pub fn judge(&self, column: &Column, surprise: &Surprise, had_strays: bool) -> Result<Warning> {
        let (name, value) = (&column.name, excerpt(column.get(surprise.row)));
        let others =
            if surprise.count > 1 { format!(" ({} rows have such values)", surprise.count) } else { String::new() };
        let wanted = match self {
            Self::Category(_) => {
                let message = format!("`{value}` was not seen in training, or too rarely to learn from{others}");
                return Ok(Warning::about(name, "unseen_category", message));
            }
            Self::Number(_) => "a number",
            Self::Timestamp { .. } => "a timestamp",
        };
        if had_strays {
            return Ok(Warning::about(
                name,
                "unreadable_cell",
                format!("`{value}` is not {wanted}, and was taken as missing{others}"),
            ));
        }
        let message =
            format!("`{value}` in column `{name}` is not {wanted}; correct it, or send null if it is unknown");
        Err(Code::InvalidCell.because(message).at_row(surprise.row as u64 + 1).in_column(name).with_value(value))
    }
}

#[inline]
fn fill(feature: &mut [f32], values: impl Iterator<Item = (f32, bool)>) -> Option<Surprise> {
    let mut surprise = None;
    for (row, (slot, (value, is_surprising))) in feature.iter_mut().zip(values).enumerate() {
        *slot = value;
        if is_surprising {
            surprise.get_or_insert(Surprise { row, count: 0 }).count += 1;
        }
    }
    surprise
}

/// Each row's time. Dates are read in the declared order, else as they prove, else in the `known` one.
pub fn moments(column: &Column, settings: &ColumnSettings, known: Option<DateOrder>) -> Result<Vec<Option<Moment>>> {
    let readings: Vec<Readings> = column.map(|cell| Readings::of(settings.mask(cell))).collect();
    let texts = column.cells().zip(&readings).filter_map(|(cell, &readings)| match cell {
        Cell::Text(text) => Some((text, readings)),
        _ => None,
    });
    let order =
        settings.date_order.map_or_else(|| settle_order(&column.name, texts, known), |order| Ok(Some(order)))?;
    Ok(readings.into_iter().map(|readings| readings.under(order)).collect())
}

/// The median and the interquartile range, which wild values cannot move.
pub(super) fn robust_scale(mut values: Vec<f64>) -> Scale {
    values.sort_unstable_by(f64::total_cmp);
    let Some(center) = (!values.is_empty()).then(|| quantile(&values, 0.5)) else {
        return Scale { center: 0.0, spread: 1.0 };
    };
    let mut spread = quantile(&values, 0.75) - quantile(&values, 0.25);
    if spread == 0.0 {
        // Most values are the same, so the others set the scale.
        let mut distances: Vec<f64> = values.iter().map(|value| (value - center).abs()).filter(|&d| d > 0.0).collect();
        distances.sort_unstable_by(f64::total_cmp);
        spread = if distances.is_empty() { 1.0 } else { distances[(distances.len() - 1) / 2] };
    }
    Scale { center, spread: spread.clamp(f64::MIN_POSITIVE, f64::MAX) }
}

/// The cycles that the times have been round, and the date itself where it is not just the row's age.
fn time_parts(moments: &[Moment], orders_rows: bool) -> Vec<FeatureKind> {
    let (first, last) =
        moments.iter().fold((f64::MAX, f64::MIN), |(first, last), at| (first.min(at.local), last.max(at.local)));
    let days = (last - first) / DAY;
    let has_clock = moments.windows(2).any(|pair| (pair[1].local - pair[0].local) % DAY != 0.0);
    // Monthly and yearly dates fall on weekdays that mean nothing.
    let has_days = moments.windows(2).any(|pair| (pair[1].local - pair[0].local).abs() < 27.0 * DAY);
    let cycles =
        [(Cycle::TimeOfDay, has_clock), (Cycle::Weekday, days >= 10.0 && has_days), (Cycle::Season, days >= 330.0)];
    let mut parts: Vec<_> =
        cycles.into_iter().filter(|&(_, seen)| seen).map(|(cycle, _)| FeatureKind::Cycle(cycle)).collect();
    let steps =
        |goes: fn(f64, f64) -> bool| moments.windows(2).filter(|pair| goes(pair[0].local, pair[1].local)).count();
    let is_shuffled = steps(|a, b| a < b).min(steps(|a, b| a > b)) * 5 > moments.len();
    if parts.is_empty() || (is_shuffled && !orders_rows && days > 1.0) {
        parts.push(FeatureKind::Number(robust_scale(
            spread(moments.len(), SAMPLE).map(|row| moments[row].utc()).collect(),
        )));
    }
    parts
}
