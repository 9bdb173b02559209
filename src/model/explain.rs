//! Each column's contribution to a prediction, as sampled Shapley values.
//!
//! A walk starts at a typical row and takes over the real row's columns one by one. A column
//! contributes the change at its step, so contributions always add up to prediction − baseline.

use indexmap::IndexMap;
use ndarray::{Array2, Axis};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Predictor, Rule};
use crate::domain::{Code, ColumnName, Definition, Result};
use crate::encode::Inputs;
use crate::engine::rule;
use crate::math::seeded;
use crate::math::statistics::{quantile, sample};

const TYPICAL_ROWS: usize = 16;
const LISTED_RULES: usize = 100;
/// Feature values that the walks of one request may fill.
const MOST_VALUES: usize = 1 << 28;

/// Why a target got its prediction: for a category, why its label got that probability.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Explanation {
    /// The mean prediction for typical rows.
    pub baseline: f64,
    /// By column, largest first. They add up to the prediction less the baseline.
    pub contributions: IndexMap<String, f64>,
    /// The 100 strongest of the rules that fired, each with its weight on this row.
    pub rules: Option<Vec<Rule>>,
    /// By label, the sum of the weights of all rules that fired.
    pub votes: Option<IndexMap<String, f32>>,
}

/// Typical rows, `[features, rows]`. Each feature's quantiles are dealt out separately, so no row is a sample.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Background(Array2<f32>);

impl Background {
    pub(super) fn is_sound(&self, features: usize) -> bool {
        self.0.dim() == (features, TYPICAL_ROWS)
    }

    pub fn fit(inputs: &Inputs, rows: &[u32]) -> Self {
        let (rows, mut rng) = (sample(rows, 256), seeded(0, 0));
        let mut typical = Array2::from_elem((inputs.values.nrows(), TYPICAL_ROWS), f32::NAN);
        for (feature, mut values) in typical.rows_mut().into_iter().enumerate() {
            let (sorted, values) = (inputs.sample(feature, &rows), values.as_slice_mut().expect("rows are contiguous"));
            let present = (sorted.len() * TYPICAL_ROWS).div_ceil(rows.len()).min(TYPICAL_ROWS);
            for (rank, value) in values[..present].iter_mut().enumerate() {
                *value = quantile(&sorted, (rank as f64 + 0.5) / present as f64);
            }
            values.shuffle(&mut rng);
        }
        Self(typical)
    }
}

/// A typical row, and the order in which its columns are replaced.
struct Walk {
    typical: usize,
    order: Vec<usize>,
}

impl Predictor {
    pub(super) fn explain(
        &self,
        inputs: &Inputs,
        outputs: &Array2<f32>,
        definition: &Definition,
    ) -> Result<Vec<Vec<Explanation>>> {
        let columns = self.schema.features_by_column();
        let per_walk = (columns.len() + 1) * inputs.values.nrows().max(16) * inputs.steps();
        let pairs = ((1 << 20) / per_walk).clamp(1, TYPICAL_ROWS);
        let most = (MOST_VALUES / (2 * pairs * per_walk)).clamp(1, 1000);
        if inputs.rows() > most {
            let message =
                format!("`explain` takes at most {most} rows at a time for this model, not {}", inputs.rows());
            return Err(Code::LimitExceeded.because(message));
        }
        // An order and its reverse together share out every two-column interaction exactly.
        let mut rng = seeded(0, 1);
        let walks = (0..pairs).flat_map(|typical| {
            let mut order: Vec<usize> = (0..columns.len()).collect();
            order.shuffle(&mut rng);
            [Walk { typical, order: order.iter().rev().copied().collect() }, Walk { typical, order }]
        });
        let walks: Vec<Walk> = walks.collect();
        let explain_row = |row: usize| {
            let paths: Vec<Array2<f32>> = walks.iter().map(|walk| self.follow(walk, &columns, inputs, row)).collect();
            let fired = self.ensemble.fired(inputs, row);
            let explanations = self.schema.outputs().enumerate().map(|(head, (target, range))| {
                let own = &outputs.index_axis(Axis(0), row).to_slice().expect("rows are contiguous")[range.clone()];
                let output = range.start + target.decision(definition.settings(&target.name))(own);
                let steps =
                    paths.iter().map(|path| path.column(output).iter().map(|&step| target.value(step)).collect());
                let (rules, votes) = fired.as_ref().map(|fired| self.list_fired(fired, head)).unzip();
                Explanation { rules, votes, ..share_out(&walks, steps, &columns) }
            });
            explanations.collect()
        };
        Ok((0..inputs.rows()).map(explain_row).collect())
    }

    fn list_fired(&self, fired: &[rule::Rule], head: usize) -> (Vec<Rule>, IndexMap<String, f32>) {
        let (target, mut own): (_, Vec<_>) =
            (&self.schema.targets[head], fired.iter().filter(|rule| rule.head == head).cloned().collect());
        let mut votes: IndexMap<String, f32> = target.classes().iter().map(|label| (label.clone(), 0.0)).collect();
        own.sort_by(|a, b| b.weight.abs().total_cmp(&a.weight.abs()));
        for rule in
            self.in_words(own.iter().map(|rule| rule::Rule { conditions: Vec::new(), ..rule.clone() }).collect())
        {
            *votes.entry(rule.label.unwrap_or(rule.target)).or_default() += rule.weight;
        }
        (self.in_words(own).take(LISTED_RULES).collect(), votes)
    }

    /// The predictions along a walk, from the typical row to the real one.
    fn follow(&self, walk: &Walk, columns: &[(&ColumnName, Vec<usize>)], inputs: &Inputs, row: usize) -> Array2<f32> {
        let mut path = inputs.select(&vec![row as u32; columns.len() + 1]);
        for (step, &column) in walk.order.iter().enumerate() {
            for &feature in &columns[column].1 {
                (0..=step).for_each(|earlier| path.set(feature, earlier, self.background.0[[feature, walk.typical]]));
            }
        }
        self.outputs(&path)
    }
}

fn share_out(
    walks: &[Walk],
    paths: impl Iterator<Item = Vec<f64>>,
    columns: &[(&ColumnName, Vec<usize>)],
) -> Explanation {
    let (mut baseline, mut shares) = (0.0, vec![0.0; columns.len()]);
    for (walk, path) in walks.iter().zip(paths) {
        // Where the engine abstains on the way, the walk keeps its last answer.
        let mut last = path.iter().copied().find(|value| !value.is_nan()).unwrap_or_default();
        baseline += last / walks.len() as f64;
        for (&column, &value) in walk.order.iter().zip(&path[1..]).filter(|(_, value)| !value.is_nan()) {
            shares[column] += (value - std::mem::replace(&mut last, value)) / walks.len() as f64;
        }
    }
    let mut contributions: IndexMap<String, f64> =
        columns.iter().map(|(name, _)| name.to_string()).zip(shares).collect();
    contributions.sort_by(|_, a, _, b| b.abs().total_cmp(&a.abs()));
    Explanation { baseline, contributions, ..Explanation::default() }
}
