//! A numeric target's scale in each series, and the linear forecast that an engine only has to correct.

use std::ops::Range;

use nalgebra::DMatrix;
use ndarray::{Array2, s};
use serde::{Deserialize, Serialize};

use super::timeline::Timeline;
use crate::math::statistics::{mean_and_deviation, spread};

/// The latest steps of a window that the linear forecast reads.
const MOST_LAGS: usize = 400;
/// Windows that it is fitted on.
const SAMPLE: usize = 20_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forecast {
    /// Each series' centre and spread, in the target's scaled units.
    scales: indexmap::IndexMap<String, (f32, f32)>,
    /// `[horizon, lags + 1]`: for each lead, the factors of the lags, oldest first, and a constant.
    factors: Array2<f32>,
}

fn scale_of(values: impl Iterator<Item = f32> + Clone) -> (f32, f32) {
    let (center, spread) = mean_and_deviation(values.filter(|value| !value.is_nan()).map(f64::from));
    (center as f32, if spread > 1e-6 * center.abs().max(1e-6) { spread as f32 } else { 1e-3 })
}

/// Each missing value replaced by the last one known in its series, or else by `otherwise`.
pub fn carried_forward(values: &[f32], timeline: &Timeline, otherwise: f32) -> Vec<f32> {
    let series = timeline.series.iter().flat_map(|(_, steps)| {
        values[steps.clone()].iter().scan(otherwise, |last, &value| {
            *last = if value.is_nan() { *last } else { value };
            Some(*last)
        })
    });
    series.collect()
}

impl Forecast {
    /// `values` holds each step's target. Only the steps that `trains` are looked at.
    pub fn fit(values: &[f32], timeline: &Timeline, trains: &[bool], window: usize, horizon: usize) -> Self {
        let mut values: Vec<f32> =
            values.iter().zip(trains).map(|(&value, &trains)| if trains { value } else { f32::NAN }).collect();
        let known = |steps: &Range<usize>| values[steps.clone()].iter().copied().filter(|value| !value.is_nan());
        let long = timeline.series.iter().filter(|(_, steps)| known(steps).count() >= window.max(8));
        let scales = long.map(|(name, steps)| (name.clone(), scale_of(known(steps)))).collect();
        let lags = window.min(MOST_LAGS);
        let mut forecast = Self { scales, factors: Array2::zeros((horizon, lags + 1)) };
        forecast.normalize(&mut values, timeline, window);

        let filled = carried_forward(&values, timeline, 0.0);
        let starts =
            timeline.series.iter().flat_map(|(_, steps)| steps.start..(steps.end + 1).saturating_sub(lags + horizon));
        let starts: Vec<usize> = starts
            .filter(|&start| !values[start + lags].is_nan() && !values[start + lags + horizon - 1].is_nan())
            .collect();
        let starts: Vec<usize> = spread(starts.len(), SAMPLE).map(|at| starts[at]).collect();
        let rows = Array2::from_shape_fn((starts.len(), lags + 1 + horizon), |(row, column)| match column.cmp(&lags) {
            std::cmp::Ordering::Equal => 1.0,
            order => f64::from(filled[starts[row] + column - usize::from(order.is_gt())]),
        });
        let sums = rows.slice(s![.., ..=lags]).t().dot(&rows);
        // A ridge that pulls towards repeating the last value keeps a short history from inventing patterns.
        let ridge = 1.0 + lags as f64 / 4.0;
        let gram = DMatrix::from_fn(lags + 1, lags + 1, |i, j| sums[[i, j]] + if i == j { ridge } else { 0.0 });
        let goals = DMatrix::from_fn(lags + 1, horizon, |i, lead| {
            sums[[i, lags + 1 + lead]] + if i + 1 == lags { ridge } else { 0.0 }
        });
        if let Some(solved) = gram.cholesky().map(|factor| factor.solve(&goals)) {
            forecast.factors.indexed_iter_mut().for_each(|((lead, lag), factor)| *factor = solved[(lag, lead)] as f32);
        }
        forecast
    }

    /// Puts each series on its own scale, and returns the scales. A new series gets that of its first window.
    pub fn normalize(&self, values: &mut [f32], timeline: &Timeline, window: usize) -> Vec<(f32, f32)> {
        let scales = timeline.series.iter().map(|(name, steps)| {
            let own = &mut values[steps.clone()];
            let only =
                self.scales.first().filter(|_| self.scales.len() == 1 && name.is_empty()).map(|(_, scale)| scale);
            let (center, spread) =
                self.scales.get(name).or(only).copied().unwrap_or_else(|| scale_of(own.iter().copied().take(window)));
            own.iter_mut().for_each(|value| *value = ((*value - center) / spread).clamp(-1e6, 1e6));
            (center, spread)
        });
        scales.collect()
    }

    pub fn is_sound(&self, window: usize, horizon: usize) -> bool {
        self.factors.dim() == (horizon, window.min(MOST_LAGS) + 1)
    }

    /// The value `lead` steps after the window, which has no missing values.
    pub fn estimate(&self, window: &[f32], lead: usize) -> f32 {
        let factors = self.factors.row(lead - 1);
        let lags = window[window.len() + 1 - factors.len()..].iter().chain(&[1.0]);
        factors.iter().zip(lags).map(|(factor, value)| factor * value).sum()
    }
}
