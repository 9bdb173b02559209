//! Cuts a number into piecewise-linear bins, which let a network learn steps as trees do.

use serde::{Deserialize, Serialize};

use crate::math::network::Ramp;
use crate::math::statistics::quantile;

/// The standard deviation of each bin's input.
const DEVIATION: f32 = 0.3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bins {
    pub edges: Vec<f32>,
    /// One between each edge and the next.
    pub ramps: Vec<Ramp>,
}

impl Bins {
    /// About `count` bins for the sorted values. `None` if one would hold them all.
    pub fn fit(sorted: &[f32], count: usize) -> Option<Self> {
        Self::between(edges(sorted, count), sorted)
    }

    /// Each bin's input is standardised. Otherwise the rows that are past a rare value, or short of it, would
    /// drown out the few that have it.
    pub fn between(edges: Vec<f32>, sorted: &[f32]) -> Option<Self> {
        let ramp = |ends: &[f32]| {
            let short = sorted.partition_point(|&own| own <= ends[0]) + sorted.partition_point(|&own| own < ends[1]);
            let center = (1.0 - short as f32 / (2 * sorted.len().max(1)) as f32).clamp(0.001, 0.999);
            Ramp { center, scale: DEVIATION / (center * (1.0 - center)).sqrt() }
        };
        (edges.len() > 2).then(|| Self { ramps: edges.windows(2).map(ramp).collect(), edges })
    }
}

/// Quantiles, or if values are few each of them. Where quantiles collapse, as when most values are 0,
/// quantiles of the distinct values fill the room.
fn edges(sorted: &[f32], count: usize) -> Vec<f32> {
    let quantiles = |values: &[f32], count: usize| {
        (0..=count).map(|edge| quantile(values, edge as f64 / count as f64)).collect::<Vec<_>>()
    };
    let mut distinct = sorted.to_vec();
    distinct.dedup();
    if distinct.len() <= (3 * count).min(sorted.len() / 8).max(count + 1) {
        return distinct;
    }
    let mut edges = quantiles(sorted, count);
    edges.dedup();
    if edges.len() <= count / 2 {
        edges.extend(quantiles(&distinct, count + 1 - edges.len()));
        edges.sort_unstable_by(f32::total_cmp);
        edges.dedup();
    }
    edges
}
