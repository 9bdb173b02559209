//! Signs that a table's numbers wander over time, so that later rows will not look like these.

use super::dataset::Dataset;
use crate::encode::FeatureKind;
use crate::math::statistics::{mean_and_deviation, sample, spread};

const STRETCHES: usize = 12;

fn is_number(data: &Dataset, feature: usize) -> bool {
    matches!(data.features[feature].kind, FeatureKind::Number(_))
}

fn value(data: &Dataset, feature: usize, row: u32) -> f64 {
    data.inputs.values[[feature, row as usize]].clamp(-3.0, 3.0).into()
}

/// Whether nearly every number barely moves from one row to the next, as in a sensor's log.
/// A table that is sorted by a column or two is no log.
pub fn is_log(data: &Dataset) -> bool {
    let rows = &data.split.usable;
    let is_smooth = |feature: usize| {
        let pairs =
            spread(rows.len().saturating_sub(1), 1024).map(|at| [at, at + 1].map(|at| value(data, feature, rows[at])));
        let pairs = pairs.filter(|[own, next]| !(own + next).is_nan());
        // Neighbours then correlate by 0.98 or more.
        mean_and_deviation(pairs.clone().map(|[own, next]| next - own)).1
            < 0.2 * mean_and_deviation(pairs.map(|[own, _]| own)).1
    };
    let tried = sample(&(0..data.features.len()).filter(|&feature| is_number(data, feature)).collect::<Vec<_>>(), 32);
    tried.len() >= 3 && 4 * tried.iter().filter(|&&feature| is_smooth(feature)).count() >= 3 * tried.len()
}

/// Whether much of a number's variance lies between long stretches of the samples, so that they show few of its states.
pub fn drifts(data: &Dataset, feature: usize) -> bool {
    let values = sample(&data.split.usable, 4096).into_iter().map(|row| value(data, feature, row));
    let values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    let means =
        values.chunks(values.len().div_ceil(STRETCHES).max(1)).map(|own| own.iter().sum::<f64>() / own.len() as f64);
    is_number(data, feature) && mean_and_deviation(means).1 > 0.55 * mean_and_deviation(values.iter().copied()).1
}
