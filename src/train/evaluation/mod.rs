//! Curves, checks and rankings of a version, written once for all engines.

mod classes;
mod overtraining;
pub(super) mod ranking;
mod residuals;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use self::classes::{CalibrationBin, Confusion, PrecisionRecallPoint, RocPoint, SignalEfficiency};
use self::overtraining::Overtraining;
use self::ranking::ColumnImportance;
use self::residuals::Residuals;
use super::score::Outcomes;
use crate::encode::{Target, TargetKind};
use crate::math::statistics::effective_size;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Evaluation {
    /// One for each validated member.
    pub learning_curves: Vec<LearningCurve>,
    pub targets: IndexMap<String, TargetEvaluation>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LearningCurve {
    pub best_epoch: u32,
    pub points: Vec<EpochLoss>,
}

/// Both are the weighted log loss or standardised squared error after the epoch, without dropout.
/// With no validation rows, `train_loss` is the engine's own loss during the epoch.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct EpochLoss {
    pub epoch: u32,
    pub train_loss: f32,
    pub validation_loss: Option<f32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct TargetEvaluation {
    /// The rows that this is about: `test` if there are any, else `validation`, else `train`.
    pub split: String,
    pub rows: usize,
    /// How many unweighted rows would say as much.
    pub effective_rows: f64,
    /// The class that the curves are about. With more than two classes, it must be declared.
    pub positive: Option<String>,
    pub confusion: Option<Confusion>,
    pub roc: Option<Vec<RocPoint>>,
    pub precision_recall: Option<Vec<PrecisionRecallPoint>>,
    pub signal_efficiency: Option<Vec<SignalEfficiency>>,
    /// Of the positive class, or else of each row's likeliest class.
    pub calibration: Option<Vec<CalibrationBin>>,
    pub overtraining: Option<Vec<Overtraining>>,
    pub residuals: Option<Residuals>,
    /// The features' columns, most important first.
    pub ranking: Vec<ColumnImportance>,
}

impl TargetEvaluation {
    /// `splits` are train, validation and test.
    pub(super) fn new(
        target: &Target,
        splits: &[Outcomes; 3],
        importances: impl Iterator<Item = (String, f64)>,
    ) -> Self {
        let shown = splits.iter().rposition(|outcomes| outcomes.weights.iter().sum::<f64>() > 0.0).unwrap_or(0);
        let outcomes = &splits[shown];
        let mut evaluation = Self {
            split: ["train", "validation", "test"][shown].into(),
            rows: outcomes.len(),
            effective_rows: effective_size(outcomes.weights.iter().copied()),
            ranking: ranking::rank(importances),
            ..Self::default()
        };
        if let TargetKind::Number(scale) = target.kind {
            evaluation.residuals = Residuals::new(outcomes, scale);
            return evaluation;
        }
        evaluation.confusion = Some(Confusion::new(outcomes, target));
        evaluation.calibration = Some(classes::calibration(outcomes, target.positive()));
        evaluation.overtraining = (shown > 0).then(|| overtraining::check(target, &splits[0], outcomes));
        evaluation.positive = target.positive().map(|class| target.classes()[class].clone());
        if let Some(curves) = target.positive().and_then(|class| classes::Curves::new(outcomes, class)) {
            evaluation.roc = Some(curves.roc());
            evaluation.precision_recall = Some(curves.precision_recall());
            evaluation.signal_efficiency = Some(curves.signal_efficiency());
        }
        evaluation
    }
}
