//! The plan section of the `fuzzy` engine.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::domain::document::{ensure, within};
use crate::domain::term::MOST_TERMS;

/// A fuzzy AND. The names are fuzzylite's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Conjunction {
    Minimum,
    AlgebraicProduct,
    BoundedDifference,
    DrasticProduct,
    EinsteinProduct,
    HamacherProduct,
    NilpotentMinimum,
}

/// A fuzzy OR. The names are fuzzylite's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Aggregation {
    Maximum,
    AlgebraicSum,
    BoundedSum,
    DrasticSum,
    EinsteinSum,
    HamacherSum,
    NilpotentMaximum,
    UnboundedSum,
}

/// How the rules that fired become one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Defuzzifier {
    Centroid,
    Bisector,
    SmallestOfMaximum,
    MeanOfMaximum,
    LargestOfMaximum,
    WeightedAverage,
    WeightedSum,
}

impl Defuzzifier {
    /// Whether it takes each term for its peak, and not for its area.
    pub fn is_weighted(self) -> bool {
        matches!(self, Self::WeightedAverage | Self::WeightedSum)
    }
}

/// Settings of the `fuzzy` engine.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FuzzyPlan {
    /// Terms that a numeric column starts with, unless it declares its own.
    pub terms: Option<usize>,
    /// Whether automatic terms split where the rules go wrong, and merge where they are not needed.
    pub split_terms: Option<bool>,
    pub conjunction: Option<Conjunction>,
    /// How a rule's strength cuts its conclusion down.
    pub implication: Option<Conjunction>,
    pub aggregation: Option<Aggregation>,
    pub defuzzifier: Option<Defuzzifier>,
    /// The log-likelihood that a further rule must earn. With 0, each situation seen is a rule.
    pub simplify: Option<f64>,
    /// The memory cap: situations kept for each target. There are never more premises than this.
    pub max_situations: Option<usize>,
    /// Online: the observations that a situation remembers, and so the contradictions that overturn it.
    pub max_evidence: Option<f64>,
    /// Online: the samples after which evidence that has not recurred counts half.
    pub half_life: Option<u32>,
}

impl FuzzyPlan {
    pub(super) fn check(&self) -> Result<(), String> {
        within("terms", self.terms, 2..=MOST_TERMS)?;
        within("simplify", self.simplify, 0.0..=1e6)?;
        within("max_situations", self.max_situations, 1..=10_000_000)?;
        within("max_evidence", self.max_evidence, 1.0..=1e6)?;
        ensure(
            self.implication != Some(Conjunction::DrasticProduct),
            "as an `implication`, `drastic_product` leaves a conclusion no area",
        )?;
        within("half_life", self.half_life, 1..=u32::MAX)
    }
}
