//! The errors of a numeric target, as actual less predicted, in its own units.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::encode::Scale;
use crate::train::score::Outcomes;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Residuals {
    pub mean: f64,
    pub deviation: f64,
    pub quantiles: Vec<ResidualQuantile>,
    /// Up to 20 bands of rows with similar predictions, lowest first.
    pub by_prediction: Vec<ResidualBand>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ResidualQuantile {
    /// The share of the weight that lies at or below `value`.
    pub rank: f64,
    pub value: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ResidualBand {
    pub rows: usize,
    /// The mean prediction.
    pub predicted: f64,
    pub mean: f64,
    pub deviation: f64,
}

#[derive(Clone, Copy)]
struct Row {
    predicted: f32,
    residual: f64,
    weight: f64,
}

impl Residuals {
    /// `None` if the rows have no weight.
    pub fn new(outcomes: &Outcomes, scale: Scale) -> Option<Self> {
        let rows = outcomes.rows().map(|(output, label, weight)| Row {
            predicted: output[0],
            residual: f64::from(label - output[0]),
            weight,
        });
        let mut rows: Vec<Row> = rows.collect();
        let all = band(&rows, scale)?;
        rows.sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
        let by_prediction = rows.chunks(rows.len().div_ceil(20).max(5)).filter_map(|rows| band(rows, scale)).collect();
        rows.sort_by(|a, b| a.residual.total_cmp(&b.residual));
        let total: f64 = outcomes.weights.iter().sum();
        let at = |rank: f64| {
            let mut below = 0.0;
            let reaches = |row: &&Row| {
                below += row.weight;
                below >= rank * total
            };
            rows.iter().find(reaches).map(|row| ResidualQuantile { rank, value: row.residual * scale.spread })
        };
        let quantiles = [0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99].into_iter().filter_map(at).collect();
        Some(Self { mean: all.mean, deviation: all.deviation, quantiles, by_prediction })
    }
}

fn band(rows: &[Row], scale: Scale) -> Option<ResidualBand> {
    let total = Some(rows.iter().map(|row| row.weight).sum::<f64>()).filter(|&total| total > 0.0)?;
    let average = |of: &dyn Fn(&Row) -> f64| rows.iter().map(|row| row.weight * of(row)).sum::<f64>() / total;
    let mean = average(&|row| row.residual);
    Some(ResidualBand {
        rows: rows.len(),
        predicted: scale.undo(average(&|row| f64::from(row.predicted)) as f32),
        mean: mean * scale.spread,
        deviation: average(&|row| (row.residual - mean).powi(2)).max(0.0).sqrt() * scale.spread,
    })
}
