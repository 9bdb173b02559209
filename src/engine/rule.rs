//! What a rule-based engine has learned, still in terms of features and class indices.

use crate::encode::boolean::Test;

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Crisp(Test),
    /// The value lies in one of the spans.
    Fuzzy {
        spans: Vec<Span>,
        or_missing: bool,
    },
}

/// Neighbouring fuzzy terms: their name if they have one, and where they pass half membership.
/// Equal ends are one value.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub name: String,
    pub from: Option<f32>,
    pub to: Option<f32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Conclusion {
    Class(usize),
    /// The rule adds this much to the scaled number.
    Adds(f32),
    /// A fuzzy term of a number.
    Term(Span),
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// Each with its feature. All must hold, unless the rule `is_tolerant`.
    pub conditions: Vec<(usize, Condition)>,
    /// Whether each failed condition only takes 1 off the size of the vote.
    pub is_tolerant: bool,
    pub head: usize,
    pub conclusion: Conclusion,
    /// Negative if the rule speaks against its conclusion.
    pub weight: f32,
    /// The share of the rows that it fires on.
    pub coverage: f32,
    /// The share of those that it is right about. NaN if that has no meaning.
    pub precision: f32,
}
