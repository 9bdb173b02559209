//! The options of a fuzzy engine that the plan leaves open, and the terms that it starts with.

use serde::{Deserialize, Serialize};

use super::inference::{Logic, Output};
use super::memory::Memory;
use super::tree::Tree;
use super::variable::Variable;
use super::{Fuzzy, Target};
use crate::domain::plan::{Aggregation, Conjunction, Defuzzifier, FuzzyPlan};
use crate::domain::{Plan, Result};
use crate::engine::Task;
use crate::math::loss::Head;
use crate::math::parallel;
use crate::math::statistics::sample;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub epochs: u32,
    pub terms: usize,
    pub split_terms: bool,
    pub simplify: f32,
    pub max_situations: usize,
    pub max_evidence: f32,
    pub half_life: u32,
}

/// An engine with no rules yet. Every default that was used is written into `plan`.
pub fn build(task: Task, plan: &mut Plan) -> Result<Fuzzy> {
    let (section, rows) = (plan.fuzzy.take().unwrap_or_default(), task.rows.len());
    let defuzzifier = section.defuzzifier.unwrap_or(Defuzzifier::WeightedAverage);
    // Products and sums interpolate smoothly. Whoever asks for an area expects Mamdani's classic pair.
    let (and, or) = match defuzzifier.is_weighted() {
        true => (Conjunction::AlgebraicProduct, Aggregation::UnboundedSum),
        false => (Conjunction::Minimum, Aggregation::Maximum),
    };
    let logic = Logic {
        conjunction: section.conjunction.unwrap_or(and),
        implication: section.implication.unwrap_or(Conjunction::Minimum),
        aggregation: section.aggregation.unwrap_or(or),
        defuzzifier,
    };
    let split_terms = section.split_terms.unwrap_or(true);
    let settings = Settings {
        epochs: plan.epochs.unwrap_or(if split_terms && rows < 200_000 { 4 } else { 1 }),
        terms: section.terms.unwrap_or(if rows < 2000 || task.is_online { 7 } else { 15 }),
        split_terms,
        simplify: section.simplify.unwrap_or(if task.is_online {
            0.7
        } else {
            (0.6 * (rows as f64).ln() - 1.5).max(0.3)
        }) as f32,
        max_situations: section.max_situations.unwrap_or(if task.is_online {
            10_000
        } else {
            (20_000_000 / task.features.len()).min(200_000)
        }),
        max_evidence: section.max_evidence.unwrap_or(6.0) as f32,
        half_life: section.half_life.unwrap_or(250_000),
    };
    task.limits
        .check_job_bytes(rows * (150 + task.features.len()) * task.heads.len() + 4 * task.inputs.values.len())?;
    plan.fuzzy = Some(FuzzyPlan {
        terms: Some(settings.terms),
        split_terms: Some(split_terms),
        conjunction: Some(logic.conjunction),
        implication: Some(logic.implication),
        aggregation: Some(logic.aggregation),
        defuzzifier: Some(defuzzifier),
        simplify: Some(settings.simplify.into()),
        max_situations: Some(settings.max_situations),
        max_evidence: Some(settings.max_evidence.into()),
        half_life: Some(settings.half_life),
    });

    let (rows, (of_features, of_targets)) = (sample(task.rows, 4096), task.declared.split_at(task.features.len()));
    let variables = parallel::map(task.features.iter().zip(of_features).enumerate(), |(index, (feature, declared))| {
        Variable::new(feature.kind, declared, &task.inputs.sample(index, &rows), settings.terms)
    });
    let targets = task.heads.iter().zip(of_targets).zip(task.labels.columns()).map(|((&head, declared), labels)| {
        let mut labels: Vec<f32> =
            rows.iter().map(|&row| labels[row as usize]).filter(|label| !label.is_nan()).collect();
        labels.sort_unstable_by(f32::total_cmp);
        let output =
            || Output::new(Variable::of_numbers(declared, &labels, settings.terms), declared.range, declared.zero);
        Target {
            head,
            output: (head == Head::Number).then(output),
            memory: Memory::default(),
            tree: Tree::default(),
            mistakes: 0.0,
        }
    });
    Ok(Fuzzy { variables, targets: targets.collect(), logic, settings, usage: Vec::new(), observations: 0 })
}
