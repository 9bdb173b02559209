//! How to train. Every field is optional; a version records the plan with all of them resolved.

mod fuzzy;
mod neural;
mod tsetlin;
pub mod wiring;

pub use neural::{
    Activation, Edge, Graph, GraphPlan, Loss, MlpPlan, Node, Optimizer, Schedule, Search, Training, Transform,
};

pub use fuzzy::{Aggregation, Conjunction, Defuzzifier, FuzzyPlan};
pub use tsetlin::{TsetlinPlan, Variant};

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::document::{ensure, within};
use super::{Code, Document};

/// How to train. Every field is optional, and defaults adapt to the data.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"engine": "mlp", "epochs": 20, "mlp": {"hidden": [64, 64]}}))]
pub struct Plan {
    /// Default: the engine whose section is given, else `mlp`.
    pub engine: Option<EngineKind>,
    pub seed: Option<u32>,
    /// Passes over the training rows.
    pub epochs: Option<u32>,
    /// Share of the rows that each member holds out. With 0, every row trains for exactly `epochs`.
    pub validation_fraction: Option<f64>,
    /// Share of the rows that neither train nor choose anything.
    pub test_fraction: Option<f64>,
    /// Chooses the best epoch and decides `if_better`. Default: log loss or RMSE.
    pub metric: Option<Metric>,
    /// Ends the job successfully after this long, with the best so far.
    pub max_seconds: Option<f64>,
    /// Stops after this many epochs without an improvement of `min_improvement`.
    pub patience: Option<u32>,
    pub min_improvement: Option<f64>,
    pub activate: Option<Activate>,
    pub weight_normalization: Option<WeightNormalization>,
    /// Leaves rows with negative weights out of training. Scores still count them.
    pub ignore_negative_weights: Option<bool>,
    pub sampling: Option<Sampling>,
    /// Whether the neural engines leave out columns that do not help. Default: true unless their section is given.
    pub select_columns: Option<bool>,
    pub mlp: Option<MlpPlan>,
    pub graph: Option<GraphPlan>,
    pub tsetlin: Option<TsetlinPlan>,
    pub fuzzy: Option<FuzzyPlan>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EngineKind {
    Mlp,
    Graph,
    Tsetlin,
    Fuzzy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Metric {
    LogLoss,
    Accuracy,
    RocAuc,
    Rmse,
    Mae,
}

impl Metric {
    pub fn is_for_categories(self) -> bool {
        matches!(self, Self::LogLoss | Self::Accuracy | Self::RocAuc)
    }
}

/// Whether a job's version starts to serve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activate {
    #[default]
    Always,
    Never,
    IfBetter,
}

/// How each class's weights are rescaled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WeightNormalization {
    #[default]
    None,
    NumEvents,
    EqualNumEvents,
}

/// Trains each epoch on a fresh draw of the rows.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Sampling {
    /// Share of the training rows in a draw.
    pub fraction: f64,
    /// From 0 (uniform, the default) to 1 (in proportion to a row's error).
    pub importance: Option<f64>,
    /// Share of the epochs after which all rows are used. Default 1.
    pub until: Option<f64>,
}

impl Plan {
    fn sections(&self) -> impl Iterator<Item = EngineKind> {
        let given = [self.mlp.is_some(), self.graph.is_some(), self.tsetlin.is_some(), self.fuzzy.is_some()];
        <EngineKind as strum::IntoEnumIterator>::iter()
            .zip(given)
            .filter_map(|(engine, is_given)| is_given.then_some(engine))
    }

    pub fn search(&self) -> Option<&Search> {
        self.graph.as_ref()?.search.as_ref()
    }

    pub fn engine(&self) -> EngineKind {
        self.engine.or(self.sections().next()).unwrap_or(EngineKind::Mlp)
    }
}

impl Document for Plan {
    const INVALID: Code = Code::InvalidPlan;

    fn check(&self) -> Result<(), String> {
        within("epochs", self.epochs, 1..=1_000_000)?;
        within("validation_fraction", self.validation_fraction, 0.0..=0.5)?;
        within("test_fraction", self.test_fraction, 0.0..=0.5)?;
        within("max_seconds", self.max_seconds, 0.001..=1e7)?;
        within("patience", self.patience, 1..=1_000_000)?;
        within("min_improvement", self.min_improvement, 0.0..=1e6)?;
        if let Some(sampling) = self.sampling {
            within("sampling.fraction", Some(sampling.fraction), 0.001..=1.0)?;
            within("sampling.importance", sampling.importance, 0.0..=1.0)?;
            within("sampling.until", sampling.until, 0.0..=1.0)?;
        }
        let validates = self.validation_fraction != Some(0.0);
        ensure(validates || self.patience.is_none(), "`patience` needs a `validation_fraction` above 0")?;
        ensure(
            validates || self.activate != Some(Activate::IfBetter),
            "`if_better` needs a `validation_fraction` above 0",
        )?;
        ensure(
            self.search().is_none() || (validates && self.test_fraction != Some(0.0)),
            "a `search` chooses by validation rows and is scored on test rows, so neither fraction can be 0",
        )?;
        let engine = self.engine();
        if let Some(other) = self.sections().find(|&section| section != engine) {
            return Err(format!("the engine is `{engine}`, so the `{other}` section would do nothing; remove one"));
        }
        let outcome = match engine {
            EngineKind::Mlp => self.mlp.as_ref().map(MlpPlan::check),
            EngineKind::Graph => self.graph.as_ref().map(GraphPlan::check),
            EngineKind::Tsetlin => self.tsetlin.as_ref().map(TsetlinPlan::check),
            EngineKind::Fuzzy => self.fuzzy.as_ref().map(FuzzyPlan::check),
        };
        outcome.unwrap_or(Ok(())).map_err(|complaint| format!("`{engine}`: {complaint}"))
    }
}
