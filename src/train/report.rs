//! What a version says about itself.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::dataset::Dataset;
use super::ensemble::Findings;
use super::evaluation::{Evaluation, LearningCurve, TargetEvaluation};
use super::score::{Metrics, Outcomes, Scores, SplitScores};
use super::search::Ancestor;
use super::{Assignment, Trained, checks, weights};
use crate::domain::plan::{EngineKind, Graph};
use crate::domain::{Plan, Warning};
use crate::encode::ColumnProfile;
use crate::math::parallel;
use crate::model::{Background, Predictor};

/// A job's immutable result.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Version {
    pub model: String,
    pub version: u32,
    /// Whether it serves the model's predictions.
    pub active: bool,
    pub engine: EngineKind,
    pub created_at: String,
    /// The job that made it, unless it was imported.
    pub job: Option<String>,
    pub samples: SampleCounts,
    /// By target.
    #[schema(value_type = std::collections::HashMap<String, SplitScores>)]
    pub metrics: Metrics,
    pub warnings: Vec<Warning>,
    /// By target, the class proportions that its probabilities assume.
    pub class_proportions: IndexMap<String, IndexMap<String, f64>>,
    pub training: TrainingSummary,
    /// With every default filled in. Posting it as a job repeats the run.
    pub plan: Plan,
    /// Of the `graph` engine: the first member's graph, with its trained scalars. It can be a plan's `graph`.
    pub graph: Option<Graph>,
    /// Of a search: the steps from the starting graph to the winner.
    pub lineage: Option<Vec<Ancestor>>,
    /// What was inferred about each column.
    pub columns: Vec<ColumnProfile>,
}

/// The samples that a version was trained on: all that were stored when its job was created.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SampleCounts {
    pub total: usize,
    /// Those that trained or validated.
    pub used: usize,
    pub validation: usize,
    pub test: usize,
    /// When the job was created.
    pub until: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TrainingSummary {
    pub seconds: f64,
    /// Trainable values over all members.
    pub parameters: usize,
    /// `stratified`, `group`, `time`, `column` or `none`.
    pub split: String,
    /// The most that a member ran.
    pub epochs: u32,
    /// The epoch that each validated member kept.
    pub best_epochs: Vec<u32>,
    /// `epochs`, `converged`, `patience` or `max_seconds`.
    pub stopped_by: String,
}

/// Scores a job's findings. The service fills in the version's number, job and times.
pub fn compile(data: Dataset, findings: Findings, assignment: Assignment) -> Trained {
    let Findings { ensemble, plan, histories, answers, importances, lineage } = findings;
    let truth = data.truth();
    let mut splits = answers.each_ref().map(|answers| truth.outcomes(&answers.rows, &answers.outputs));
    let outcomes: Vec<[Outcomes; 3]> = data
        .heads
        .iter()
        .map(|_| splits.each_mut().map(|split| split.next().expect("there is one for each head")))
        .collect();
    let targets = || data.schema.targets.iter().zip(&outcomes);
    let metrics = targets().enumerate().map(|(index, (target, splits))| {
        let constant = splits[0].constant();
        let mut scores = parallel::map(splits, |outcomes| outcomes.scores(target, &constant)).into_iter();
        let [train, validation, test] = answers.each_ref().map(|answers| {
            let persistence = data
                .persistence
                .as_ref()
                .map(|last| truth.score_guesses(index, target, &answers.rows, last.column(index)));
            scores.next().flatten().map(|scores| Scores { persistence, ..scores })
        });
        (target.name.to_string(), SplitScores { train, validation, test })
    });
    let metrics: Metrics = metrics.collect();
    let columns = data.schema.features_by_column();
    let details = targets().zip(importances.columns()).map(|((target, splits), importances)| {
        let ranking = columns.iter().map(|(name, _)| name.to_string()).zip(importances.iter().copied());
        (target.name.to_string(), TargetEvaluation::new(target, splits, ranking))
    });
    let curves =
        histories.iter().map(|history| LearningCurve { best_epoch: history.best_epoch, points: history.curve.clone() });
    let evaluation = Evaluation { learning_curves: curves.collect(), targets: details.collect() };
    let warnings = [data.warnings.clone(), checks::warnings(&data, &histories, &metrics, &evaluation)].concat();
    let verdict =
        data.incumbent.as_ref().map(|incumbent| incumbent.compare(&answers[1..], truth, &data.schema, plan.metric));
    let split = &data.split;
    let version = Version {
        model: assignment.definition.name.clone(),
        version: 0,
        active: false,
        engine: plan.engine(),
        created_at: String::new(),
        job: None,
        samples: SampleCounts {
            total: data.samples,
            used: data.count_samples(&split.usable),
            validation: data.count_samples(&answers[1].rows),
            test: data.count_samples(&split.test),
            until: String::new(),
        },
        metrics,
        warnings,
        class_proportions: weights::proportions(&data.schema.targets, &data.labels, &data.weights),
        training: TrainingSummary {
            seconds: assignment.monitor.seconds(),
            parameters: ensemble.parameters(),
            split: if split.fraction > 0.0 { split.method.to_string() } else { "none".into() },
            epochs: histories.iter().map(|history| history.epochs).max().unwrap_or(0),
            best_epochs: histories.iter().map(|history| history.best_epoch).collect(),
            stopped_by: histories.iter().map(|history| history.stop).max().unwrap_or_default().to_string(),
        },
        plan: Plan {
            engine: Some(plan.engine()),
            seed: plan.seed.or(Some(0)),
            validation_fraction: Some(split.fraction),
            ..plan
        },
        graph: ensemble.graph(),
        lineage,
        columns: data.profiles.clone(),
    };
    let background = Background::fit(&data.inputs, &split.usable);
    Trained {
        predictor: Predictor { schema: data.schema.clone(), ensemble, shares: Vec::new(), background },
        version,
        evaluation,
        verdict,
    }
}
