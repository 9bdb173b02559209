//! An engine's rules in the user's own columns, units and labels.

use serde::Serialize;
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::Predictor;
use crate::domain::term::Term;
use crate::domain::time::{DAY, rfc3339};
use crate::domain::{Cell, Code, Result};
use crate::encode::boolean::Test;
use crate::encode::{Cycle, Feature, FeatureKind, Reader, Scale, TargetKind};
use crate::engine::rule;
use crate::math::statistics::rounded;

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Rule {
    #[schema(example = "light_lux > 365 AND NOT at.weekday = sunday → room = occupied")]
    pub text: String,
    pub conditions: Vec<Condition>,
    /// If true, each failed condition takes 1 off the size of the vote. Otherwise all must hold.
    pub tolerant: Option<bool>,
    pub target: String,
    /// The class, or the fuzzy term of a number.
    pub label: Option<String>,
    /// What the rule adds to a numeric target.
    pub adds: Option<f64>,
    /// A clause's vote, which is negative against its label, or a fuzzy rule's certainty.
    pub weight: f32,
    /// The share of the training rows that it fires on.
    pub coverage: Option<f32>,
    /// The share of those that it is right about.
    pub precision: Option<f32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Condition {
    pub column: String,
    /// Of a timestamp: `time_of_day`, `weekday` or `season`, which counts the days of the year.
    /// Of a forecast target: `lead` or `estimate`.
    pub part: Option<String>,
    /// In a sequence, how many steps before the row.
    pub lag: Option<usize>,
    /// `>`, `<=`, `=`, `!=`, `is` (a fuzzy term), `missing` or `present`. A missing cell passes only `!=` and `missing`.
    pub operator: &'static str,
    pub value: Option<String>,
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let part = self
            .part
            .as_ref()
            .filter(|&part| self.operator != "is" || (part != "time_of_day" && part != "weekday"))
            .map(|part| format!(".{part}"));
        let lag = self.lag.map(|lag| format!("[-{lag}]"));
        let subject = format!("{}{}{}", self.column, lag.unwrap_or_default(), part.unwrap_or_default());
        match (self.operator, &self.value) {
            ("!=", Some(value)) => write!(f, "NOT {subject} = {value}"),
            (operator, Some(value)) => write!(f, "{subject} {operator} {value}"),
            (operator, None) => write!(f, "{subject} is {operator}"),
        }
    }
}

impl Predictor {
    /// From the most influential down, after skipping `start`.
    pub fn rules(&self, start: usize) -> Result<impl Iterator<Item = Rule>> {
        let none = || {
            Code::Unsupported
                .because("only the `tsetlin` and `fuzzy` engines learn rules; use `explain` on a prediction")
        };
        let mut rules = self.ensemble.rules().ok_or_else(none)?;
        let influence = |rule: &rule::Rule| rule.weight.abs() * rule.coverage.max(1e-9).sqrt();
        rules.sort_by(|a, b| influence(b).total_cmp(&influence(a)));
        Ok(self.in_words(rules.split_off(start.min(rules.len()))))
    }

    /// A fuzzy model's numeric columns, each with its terms in its own units.
    pub fn terms(&self) -> Vec<(String, Vec<Term>)> {
        let super::Ensemble::Fuzzy(members) = &self.ensemble else { return Vec::new() };
        let columns = members[0].variables.iter().zip(self.schema.features()).filter_map(|(variable, feature)| {
            let (FeatureKind::Number(scale), 0, false) =
                (feature.kind, feature.lag, feature.is_lead || variable.count() < 2)
            else {
                return None;
            };
            Some((
                self.schema.columns[feature.column].name.to_string(),
                variable.terms(false).iter().map(|term| scale.undo_term(term)).collect(),
            ))
        });
        columns.collect()
    }

    pub(super) fn in_words(&self, rules: Vec<rule::Rule>) -> impl Iterator<Item = Rule> {
        let features = self.schema.features();
        rules.into_iter().map(move |rule| self.word(rule, &features))
    }

    fn word(&self, rule: rule::Rule, features: &[Feature]) -> Rule {
        let conditions =
            rule.conditions.into_iter().map(|(feature, condition)| self.condition(&features[feature], condition));
        let (conditions, target): (Vec<Condition>, _) = (conditions.collect(), &self.schema.targets[rule.head]);
        let (label, adds) = match (rule.conclusion, &target.kind) {
            (rule::Conclusion::Class(class), _) => (target.classes().get(class).cloned(), None),
            (rule::Conclusion::Term(span), TargetKind::Number(scale)) => {
                (Some(describe(&span, |value| about(*scale, value))), None)
            }
            (rule::Conclusion::Adds(amount), TargetKind::Number(scale)) => {
                (None, Some(f64::from(amount) * scale.spread))
            }
            _ => (None, None),
        };
        let name = &target.name;
        let conclusion = match (&label, &self.ensemble) {
            (Some(label), super::Ensemble::Tsetlin(_)) => {
                format!("{}{name} = {label}", if rule.weight < 0.0 { "NOT " } else { "" })
            }
            (Some(label), _) => format!("{name} is {label} ({:.2})", rule.weight),
            (None, _) => format!("{name} + {}", Cell::Number(rounded(adds.unwrap_or_default(), 4))),
        };
        let premise = conditions.iter().map(Condition::to_string).collect::<Vec<_>>().join(" AND ");
        let known = |share: f32| (!share.is_nan()).then_some(share);
        Rule {
            text: format!("{} → {conclusion}", if premise.is_empty() { "always" } else { &premise }),
            conditions,
            tolerant: rule.is_tolerant.then_some(true),
            target: name.to_string(),
            label,
            adds,
            weight: rule.weight,
            coverage: known(rule.coverage),
            precision: known(rule.precision),
        }
    }

    fn condition(&self, feature: &Feature, condition: rule::Condition) -> Condition {
        let source = &self.schema.columns[feature.column];
        let spell = |value: f32| Some(spell(&source.reader, feature.kind, value));
        let (operator, value) = match condition {
            rule::Condition::Crisp(Test::Above(bound)) => (">", spell(bound)),
            rule::Condition::Crisp(Test::AtMost(bound)) => ("<=", spell(bound)),
            rule::Condition::Crisp(Test::Is(value)) => ("=", spell(value)),
            rule::Condition::Crisp(Test::IsNot(value)) => ("!=", spell(value)),
            rule::Condition::Crisp(Test::Missing) => ("missing", None),
            rule::Condition::Crisp(Test::Present) => ("present", None),
            rule::Condition::Fuzzy { spans, or_missing } => {
                let roughly = |value: f32| match (feature.kind, &source.reader) {
                    (FeatureKind::Number(scale), Reader::Number(_)) => about(scale, value),
                    _ => spell(value).unwrap_or_default(),
                };
                let spans =
                    spans.iter().map(|span| describe(span, roughly)).chain(or_missing.then(|| "missing".into()));
                ("is", Some(spans.collect::<Vec<_>>().join(" or ")))
            }
        };
        let part = match feature.kind {
            FeatureKind::Cycle(cycle) => Some(cycle.to_string()),
            _ if feature.is_lead => Some("lead".into()),
            _ if feature.lag == 0 && self.schema.targets.iter().any(|target| target.name == source.name) => {
                Some("estimate".into())
            }
            _ => None,
        };
        Condition {
            column: source.name.to_string(),
            part,
            lag: Some(feature.lag).filter(|&lag| lag > 0),
            operator,
            value,
        }
    }
}

/// A feature's value as the user would write it.
fn spell(reader: &Reader, kind: FeatureKind, value: f32) -> String {
    match (kind, reader) {
        (FeatureKind::Category(_), Reader::Category(vocabulary)) => {
            vocabulary.labels().get(value as usize).cloned().unwrap_or_else(|| "another".into())
        }
        (FeatureKind::Number(scale), Reader::Timestamp { .. }) => rfc3339(1000 * scale.undo_shortly(value) as i64),
        (FeatureKind::Number(scale), _) => Cell::Number(scale.undo_shortly(value)).to_string(),
        (FeatureKind::Cycle(Cycle::Weekday), _) => WEEKDAYS[(value * 7.0).round() as usize % 7].into(),
        (FeatureKind::Cycle(Cycle::TimeOfDay), _) => {
            let seconds = (f64::from(value) * DAY).round() as u32;
            let clock = format!("{:02}:{:02}", seconds / 3600, seconds / 60 % 60);
            if seconds.is_multiple_of(60) { clock } else { format!("{clock}:{:02}", seconds % 60) }
        }
        _ => format!("{:.2}", value * 365.2425),
    }
}

fn describe(span: &rule::Span, spell: impl Fn(f32) -> String) -> String {
    let extent = match (span.from, span.to) {
        (None, None) => return span.name.clone(),
        (Some(from), Some(to)) if from == to => spell(from),
        (Some(from), Some(to)) => format!("{} to {}", spell(from), spell(to)),
        (Some(from), None) => format!("above {}", spell(from)),
        (None, Some(to)) => format!("below {}", spell(to)),
    };
    if span.name.is_empty() { extent } else { format!("{} [{extent}]", span.name) }
}

/// To a hundredth of the column's spread, since a fuzzy edge is no sharper.
fn about(scale: Scale, value: f32) -> String {
    let exact = scale.undo(value);
    let near = [0.0]
        .into_iter()
        .chain((1..16).map(|digits| rounded(exact, digits)))
        .find(|own| (own - exact).abs() < 0.01 * scale.spread);
    Cell::Number(near.unwrap_or(exact)).to_string()
}
