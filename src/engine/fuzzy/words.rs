//! Premises and conclusions as rules that name their terms.

use super::Fuzzy;
use super::memory::total;
use super::tree::Premise;
use super::variable::{MISSING, Variable};
use crate::engine::rule::{Conclusion, Condition, Rule, Span};
use crate::math::bits::Ones;

/// A word for a place between the lowest term and the highest.
fn level(first: usize, last: usize, count: usize) -> &'static str {
    match (first + last) as f32 / (2 * count - 2).max(1) as f32 {
        _ if count == 1 => "steady",
        place if place < 0.1 && count > 3 => "very low",
        place if place > 0.9 && count > 3 => "very high",
        _ if first == 0 => "low",
        _ if last + 1 == count => "high",
        place if place < 0.35 => "low",
        place if place > 0.65 => "high",
        _ => "medium",
    }
}

/// A run of terms, which in a ring may pass its end.
fn span(variable: &Variable, first: usize, last: usize) -> Span {
    match variable {
        Variable::Peaks(peaks) => {
            let edge = |below: Option<usize>| Some(0.5 * (peaks[below?] + peaks.get(below? + 1)?));
            Span {
                name: level(first, last, peaks.len()).into(),
                from: edge(first.checked_sub(1)),
                to: edge(Some(last)),
            }
        }
        Variable::Ring(count) => {
            let [from, to] = [first as f32 - 0.5, last as f32 + 0.5].map(|edge| edge / *count as f32);
            let name = ["night", "morning", "afternoon", "evening"][((from + to) * 2.0).rem_euclid(4.0) as usize % 4];
            let name = if *count == 48 && to - from <= 0.35 { name } else { "" };
            Span { name: name.into(), from: Some(from.rem_euclid(1.0)), to: Some(to.rem_euclid(1.0)) }
        }
        Variable::Declared(terms) => Span { name: terms[first].name.clone(), from: None, to: None },
        Variable::Weekday | Variable::Ids(_) => {
            let value = Some(first as f32 / if matches!(variable, Variable::Weekday) { 7.0 } else { 1.0 });
            Span { name: String::new(), from: value, to: value }
        }
    }
}

fn condition(variable: &Variable, terms: u64) -> Condition {
    let mut runs: Vec<(usize, usize)> = Vec::new();
    for term in Ones(terms & !(1 << MISSING)) {
        match runs.last_mut() {
            Some((_, last)) if *last + 1 == term && matches!(variable, Variable::Peaks(_) | Variable::Ring(_)) => {
                *last = term
            }
            _ => runs.push((term, term)),
        }
    }
    if let (Variable::Ring(count), [(0, end), .., (_, last)]) = (variable, &mut runs[..])
        && *last + 1 == *count
    {
        *last += 1 + *end;
        runs.remove(0);
    }
    let spans = runs.into_iter().map(|(first, last)| span(variable, first, last)).collect();
    Condition::Fuzzy { spans, or_missing: terms >> MISSING & 1 == 1 }
}

impl Fuzzy {
    /// The rules of the premises that have a `strength`, with their weights multiplied by it.
    pub(super) fn as_rules(&self, strength: impl Fn(&Premise) -> f32) -> Vec<Rule> {
        let mut rules = Vec::new();
        for (head, target) in self.targets.iter().enumerate() {
            let all: f32 = target.tree.premises.iter().map(|premise| total(&premise.evidence)).sum();
            for (premise, strength) in
                target.tree.premises.iter().map(|own| (own, strength(own))).filter(|own| own.1 > 0.0)
            {
                let conditions = premise
                    .conditions
                    .iter()
                    .map(|&(variable, terms)| (variable, condition(&self.variables[variable], terms)));
                let (sum, weights) = (total(&premise.evidence), total(&premise.conclusions));
                rules.extend(premise.conclusions.iter().map(|&(outcome, weight)| {
                    let outcome = usize::from(outcome);
                    let conclusion = target.output.as_ref().map_or(Conclusion::Class(outcome), |output| {
                        let peak = matches!(output.variable, Variable::Peaks(_)).then(|| output.peaks[outcome]);
                        Conclusion::Term(Span { from: peak, to: peak, ..span(&output.variable, outcome, outcome) })
                    });
                    let (coverage, precision) = (sum / all, weight / weights);
                    Rule {
                        conditions: conditions.clone().collect(),
                        is_tolerant: false,
                        head,
                        conclusion,
                        weight: weight * strength,
                        coverage,
                        precision,
                    }
                }));
            }
        }
        rules
    }
}
