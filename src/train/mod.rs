//! From a table and a plan to a version: splits, the fit loop and evaluation, once for all engines.

mod checks;
mod dataset;
mod drift;
mod ensemble;
pub mod evaluation;
mod fit;
pub mod online;
mod report;
mod roc;
mod score;
mod search;
mod selection;
mod split;
mod verdict;
mod weights;

#[cfg(test)]
mod conformance;

pub use report::{SampleCounts, TrainingSummary, Version};
pub use score::{Baseline, Scores, SplitScores};
pub use verdict::{Incumbent, Verdict};

use self::dataset::Dataset;
use self::evaluation::Evaluation;
use crate::domain::plan::EngineKind;
use crate::domain::{Definition, Limits, Plan, Progress, Result, Table};
use crate::encode::PinnedTypes;
use crate::engine::{fuzzy, graph, mlp, tsetlin};
use crate::model::Predictor;

/// The trainer's only view of the outside world.
pub trait Monitor: Sync {
    fn is_canceled(&self) -> bool;

    /// Since the job started.
    fn seconds(&self) -> f64;

    fn report(&self, progress: Progress);
}

/// Everything about a job but its samples.
#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub definition: &'a Definition,
    pub plan: &'a Plan,
    pub pinned: &'a PinnedTypes,
    pub limits: &'a Limits,
    /// The version to beat, for `if_better`.
    pub incumbent: Option<Incumbent<'a>>,
    pub monitor: &'a dyn Monitor,
}

pub struct Trained {
    pub predictor: Predictor,
    pub version: Version,
    pub evaluation: Evaluation,
    /// Present if there was an incumbent.
    pub verdict: Option<Verdict>,
}

pub fn train(table: Table, assignment: Assignment) -> Result<Trained> {
    let data = Dataset::prepare(table, assignment)?;
    match assignment.plan.engine() {
        EngineKind::Mlp => ensemble::train(data, assignment, mlp::build, None),
        EngineKind::Graph => {
            ensemble::train(data, assignment, graph::build, assignment.plan.search().map(|_| search::evolve as _))
        }
        EngineKind::Tsetlin => ensemble::train(data, assignment, tsetlin::build, None),
        EngineKind::Fuzzy => ensemble::train(data, assignment, fuzzy::build, None),
    }
}
