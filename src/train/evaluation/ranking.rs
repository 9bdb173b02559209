//! Ranks the user's own columns by how much worse the predictions get when one is shuffled.

use ndarray::{Array2, s};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::ColumnName;
use crate::engine::Engine;
use crate::math::statistics::sample;
use crate::math::{parallel, seeded};
use crate::train::dataset::Dataset;
use crate::train::score::Truth;
use crate::train::split::Fold;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ColumnImportance {
    pub column: String,
    /// The rise in log loss or standardised squared error when the column is shuffled among held-out rows.
    pub importance: f64,
}

/// Returns `[columns, targets]`. It predicts about one row for every 40 of `work`, the rows that training learned.
pub fn importances<E: Engine>(member: &E, fold: &Fold, work: usize, data: &Dataset, truth: Truth) -> Array2<f64> {
    let columns = data.schema.features_by_column();
    let rows = if fold.validation.len() >= 20 { &fold.validation } else { &fold.train };
    let mut rows = sample(rows, (work / 40 / columns.len()).clamp((32_768 / columns.len()).clamp(32, 256), 2048));
    rows.shuffle(&mut seeded(0, 0));
    // Several columns share a call, each with a copy of the rows, since engines are quicker on many.
    let copies = (512 / rows.len()).clamp(1, columns.len());
    let repeated = rows.repeat(copies);
    let (inputs, all): (_, Vec<u32>) = (data.inputs.select(&repeated), (0..repeated.len() as u32).collect());
    let losses = |columns: &[(&ColumnName, Vec<usize>)]| {
        let (mut inputs, span) = (inputs.clone(), |copy: usize| copy * rows.len()..(copy + 1) * rows.len());
        for (copy, (_, features)) in columns.iter().enumerate() {
            features.iter().for_each(|&feature| inputs.rotate(feature, span(copy)));
        }
        let outputs = inputs.unframed(member.predict(&member.encode(&inputs), &all), &all, truth.heads);
        let loss =
            |copy| truth.outcomes(&rows, &outputs.slice(s![span(copy), ..]).to_owned()).map(|own| own.loss()).collect();
        (0..columns.len().max(1)).map(loss).collect::<Vec<Vec<f64>>>()
    };
    let (intact, shuffled) = (losses(&[]).remove(0), parallel::map(columns.chunks(copies), losses).concat());
    Array2::from_shape_fn((columns.len(), intact.len()), |(column, target)| shuffled[column][target] - intact[target])
}

pub fn rank(importances: impl Iterator<Item = (String, f64)>) -> Vec<ColumnImportance> {
    let entry = |(column, rise): (String, f64)| ColumnImportance {
        column,
        importance: if rise.is_finite() { rise } else { 0.0 },
    };
    let mut ranking: Vec<_> = importances.map(entry).collect();
    ranking.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    ranking
}
