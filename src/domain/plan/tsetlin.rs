//! The plan section of the `tsetlin` engine.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::domain::document::within;

/// How a clause votes, and how it takes feedback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Variant {
    Classic,
    Weighted,
    FuzzyPattern,
    Graded,
}

/// Settings of the `tsetlin` engine.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TsetlinPlan {
    pub variant: Option<Variant>,
    /// For each class or numeric target. Half of a class's clauses vote against it.
    pub clauses: Option<usize>,
    /// T: the sum of votes at which a row stops teaching.
    pub threshold: Option<u32>,
    /// s: larger values give longer clauses.
    pub specificity: Option<f64>,
    /// Whether a clause that fires rightly always reinforces the row's true literals.
    pub boost: Option<bool>,
    /// A clause with more literals than this stops growing.
    pub max_literals: Option<u32>,
    /// For `fuzzy_pattern`: a clause's full vote, from which each failed literal takes one.
    pub tolerance: Option<u32>,
    /// The most thresholds that a numeric column is cut at.
    pub bins: Option<usize>,
}

impl TsetlinPlan {
    pub(super) fn check(&self) -> Result<(), String> {
        within("clauses", self.clauses, 2..=100_000)?;
        within("threshold", self.threshold, 1..=10_000_000)?;
        within("specificity", self.specificity, 1.0..=1000.0)?;
        within("max_literals", self.max_literals, 1..=1_000_000)?;
        within("tolerance", self.tolerance, 1..=10_000)?;
        within("bins", self.bins, 1..=256)
    }
}
