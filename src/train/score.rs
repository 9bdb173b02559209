//! Weighted scores of predictions against labels.

use indexmap::IndexMap;
use ndarray::{Array2, ArrayView1, ArrayView2, s};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::domain::plan::Metric;
use crate::encode::{Target, TargetKind};
use crate::math::loss::{Head, columns};
use crate::math::statistics::{argmax, effective_size};

/// Keeps one confident mistake from deciding a log loss.
const LEAST_PROBABILITY: f32 = 1e-7;

/// A target's scores on each split that has rows.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct SplitScores {
    /// On up to 20,000 of the rows that trained the version, so they flatter it.
    pub train: Option<Scores>,
    /// Each row is scored by a member that did not train on it.
    pub validation: Option<Scores>,
    /// On rows that chose nothing.
    pub test: Option<Scores>,
}

/// Scores weighted by the rows' weights. Each is present for the type of target that it suits.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Scores {
    pub rows: usize,
    /// How many unweighted rows would say as much.
    pub effective_rows: f64,
    /// Rows without an answer, which the scores leave out.
    pub abstained: Option<usize>,
    pub accuracy: Option<f64>,
    /// The mean of the classes' recalls.
    pub balanced_accuracy: Option<f64>,
    pub log_loss: Option<f64>,
    /// Of the positive class, or else the mean over the classes.
    pub roc_auc: Option<f64>,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    pub rmse: Option<f64>,
    pub mae: Option<f64>,
    pub r2: Option<f64>,
    pub baseline: Baseline,
    /// In a forecast, the scores of repeating the last known value.
    pub persistence: Option<Baseline>,
}

/// The scores of a guess that looks at no feature.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Baseline {
    pub accuracy: Option<f64>,
    pub log_loss: Option<f64>,
    pub roc_auc: Option<f64>,
    pub rmse: Option<f64>,
    pub mae: Option<f64>,
}

pub type Metrics = IndexMap<String, SplitScores>;

/// Predictions, `[rows, Σ head widths]`, for some rows of a data set.
pub struct Answers {
    pub rows: Vec<u32>,
    pub outputs: Array2<f32>,
}

/// What answers are scored against.
#[derive(Clone, Copy)]
pub struct Truth<'a> {
    pub heads: &'a [Head],
    pub labels: &'a Array2<f32>,
    pub weights: &'a [f32],
}

/// One target's predictions beside their labels, without the rows that lack either.
#[derive(Clone)]
pub struct Outcomes {
    pub head: Head,
    /// `[rows, head width]`.
    pub outputs: Vec<f32>,
    pub labels: Vec<f32>,
    pub weights: Vec<f64>,
    pub abstained: usize,
}

impl Truth<'_> {
    /// The outcomes of each target.
    pub fn outcomes<'b>(&'b self, rows: &'b [u32], outputs: &'b Array2<f32>) -> impl Iterator<Item = Outcomes> + 'b {
        columns(self.heads)
            .enumerate()
            .map(move |(target, (head, range))| self.outcomes_of(target, head, rows, outputs.slice(s![.., range])))
    }

    pub fn outcomes_of(&self, target: usize, head: Head, rows: &[u32], outputs: ArrayView2<f32>) -> Outcomes {
        let mut outcomes = Outcomes {
            head,
            outputs: Vec::with_capacity(outputs.len()),
            labels: Vec::new(),
            weights: Vec::new(),
            abstained: 0,
        };
        for (&row, output) in rows.iter().zip(outputs.rows()) {
            let label = self.labels[[row as usize, target]];
            outcomes.abstained += usize::from(!label.is_nan() && output[0].is_nan());
            if !label.is_nan() && !output[0].is_nan() {
                outcomes.outputs.extend_from_slice(output.to_slice().expect("a row's outputs are contiguous"));
                outcomes.labels.push(label);
                outcomes.weights.push(f64::from(self.weights[row as usize]));
            }
        }
        outcomes
    }

    /// The scores of guessing these labels, `[all rows]`, for one target.
    pub fn score_guesses(&self, index: usize, target: &Target, rows: &[u32], guesses: ArrayView1<f32>) -> Baseline {
        let outcomes = self.outcomes_of(
            index,
            Head::Number,
            rows,
            Array2::from_shape_fn((rows.len(), 1), |(at, _)| guesses[rows[at] as usize]).view(),
        );
        let finite = |value: f64| value.is_finite().then_some(value);
        match target.kind {
            TargetKind::Number(scale) => Baseline {
                rmse: finite(outcomes.loss().sqrt() * scale.spread),
                mae: finite(outcomes.absolute_error() * scale.spread),
                ..Baseline::default()
            },
            TargetKind::Classes(_) => Baseline {
                accuracy: finite(outcomes.mean(|guess, label| f64::from(guess[0] == label))),
                ..Baseline::default()
            },
        }
    }

    /// The mean over the targets of log loss or the standardised squared error, and of the cost under `metric`.
    pub fn loss_and_cost(&self, rows: &[u32], outputs: &Array2<f32>, metric: Option<Metric>) -> (f64, f64) {
        let scores = self.outcomes(rows, outputs).map(|outcomes| (outcomes.loss(), outcomes));
        let scores = scores.map(|(loss, outcomes)| (loss, metric.map_or(loss, |metric| outcomes.cost(metric))));
        let (count, loss, cost) = scores
            .filter(|(loss, _)| loss.is_finite())
            .fold((0.0, 0.0, 0.0), |sum, own| (sum.0 + 1.0, sum.1 + own.0, sum.2 + own.1));
        (loss / count, cost / count)
    }
}

/// One row's log loss or squared error.
#[inline]
pub fn row_loss(head: Head, output: &[f32], label: f32) -> f64 {
    f64::from(match head {
        Head::Number => (output[0] - label).powi(2),
        Head::Classes(_) => -output[label as usize].max(LEAST_PROBABILITY).ln(),
    })
}

impl Outcomes {
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Each row's output, label and weight.
    pub fn rows(&self) -> impl Iterator<Item = (&[f32], f32, f64)> + Clone {
        let rows = self.outputs.chunks_exact(self.head.width()).zip(&self.labels).zip(&self.weights);
        rows.map(|((output, &label), &weight)| (output, label, weight))
    }

    pub fn mean(&self, of: impl Fn(&[f32], f32) -> f64) -> f64 {
        self.rows().map(|(output, label, weight)| weight * of(output, label)).sum::<f64>()
            / self.weights.iter().sum::<f64>()
    }

    pub fn loss(&self) -> f64 {
        self.mean(|output, label| row_loss(self.head, output, label))
    }

    fn absolute_error(&self) -> f64 {
        self.mean(|output, label| f64::from((output[0] - label).abs()))
    }

    /// Lower is better. A metric that does not suit the target gives way to its loss.
    pub fn cost(&self, metric: Metric) -> f64 {
        match (self.head, metric) {
            (Head::Number, Metric::Mae) => self.absolute_error(),
            (Head::Classes(_), Metric::Accuracy) => {
                self.mean(|output, label| f64::from(argmax(output) != label as usize))
            }
            (Head::Classes(_), Metric::RocAuc) => self.roc_auc(None).map_or(0.5, |area| 1.0 - area),
            _ => self.loss(),
        }
    }

    /// The weight of each actual class (rows) under each predicted one (columns).
    pub fn confusion(&self, target: &Target) -> Array2<f64> {
        let (decide, mut matrix) = (target.decision(&target.settings), Array2::zeros([self.head.width(); 2]));
        self.rows().for_each(|(output, label, weight)| matrix[[label as usize, decide(output)]] += weight);
        matrix
    }

    /// The best answer that looks at no feature: the mean, or the class proportions.
    pub fn constant(&self) -> Vec<f32> {
        if self.head == Head::Number {
            return vec![self.mean(|_, label| f64::from(label)) as f32];
        }
        let (mut shares, total) = (vec![0.0; self.head.width()], self.weights.iter().sum::<f64>());
        self.rows().for_each(|(_, label, weight)| shares[label as usize] += weight / total);
        shares.into_iter().map(|share| share as f32).collect()
    }

    /// `None` if the rows have no weight to score by.
    pub fn scores(&self, target: &Target, constant: &[f32]) -> Option<Scores> {
        let finite = |value: f64| value.is_finite().then_some(value);
        let mut scores = Scores {
            rows: self.len(),
            effective_rows: effective_size(self.weights.iter().copied()),
            abstained: Some(self.abstained).filter(|&count| count > 0),
            ..Scores::default()
        };
        let constant_loss = self.mean(|_, label| row_loss(self.head, constant, label));
        if let TargetKind::Number(scale) = target.kind {
            let mean = self.constant();
            scores.rmse = finite(self.loss().sqrt() * scale.spread);
            scores.mae = finite(self.absolute_error() * scale.spread);
            scores.r2 = finite(1.0 - self.loss() / self.mean(|_, label| row_loss(self.head, &mean, label)));
            scores.baseline.rmse = finite(constant_loss.sqrt() * scale.spread);
            scores.baseline.mae = finite(self.mean(|_, label| f64::from((constant[0] - label).abs())) * scale.spread);
        } else {
            let matrix = self.confusion(target);
            let (hits, actual) = (|class: usize| matrix[[class, class]], |class: usize| matrix.row(class).sum());
            let recalls: Vec<f64> =
                (0..matrix.nrows()).filter_map(|class| finite(hits(class) / actual(class))).collect();
            scores.accuracy = finite(matrix.diag().sum() / matrix.sum());
            scores.balanced_accuracy = finite(recalls.iter().sum::<f64>() / recalls.len() as f64);
            scores.log_loss = finite(self.loss());
            scores.roc_auc = self.roc_auc(target.positive());
            if let Some(class) = target.positive() {
                scores.precision = finite(hits(class) / matrix.column(class).sum());
                scores.recall = finite(hits(class) / actual(class));
                scores.f1 = finite(2.0 * hits(class) / (actual(class) + matrix.column(class).sum()));
            }
            scores.baseline.accuracy = finite(actual(argmax(constant)) / matrix.sum());
            scores.baseline.log_loss = finite(constant_loss);
            scores.baseline.roc_auc = scores.roc_auc.map(|_| 0.5);
        }
        (self.weights.iter().sum::<f64>() > 0.0).then_some(scores)
    }
}
