//! Weighted fuzzy rules, made from the situations that were seen.
//!
//! A job counts every row alike. Online, a row also takes evidence from what it contradicts, and what
//! does not recur fades.

mod defaults;
pub mod inference;
mod memory;
mod refine;
mod target;
mod tree;
pub mod variable;
mod words;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use self::defaults::Settings;
pub use self::defaults::build;
use self::inference::{Logic, Output};
use self::memory::Memory;
use self::refine::Usage;
pub use self::target::Target;
use self::variable::{Degrees, Variable};
use super::rule::Rule;
use super::{Engine, Epoch, Examples, Learned, Pace, Rehearsal, Task};
use crate::domain::term::MOST_TERMS;
use crate::encode::{Feature, FeatureKind, Inputs};
use crate::math::loss::Head;
use crate::math::statistics::sample;
use crate::math::{Floats, Rng, parallel};

/// Online observations between splits of terms, and between rounds of forgetting.
const ROUND: u64 = 500;

#[derive(Clone, Serialize, Deserialize)]
pub struct Fuzzy {
    pub variables: Vec<Variable>,
    pub targets: Vec<Target>,
    pub logic: Logic,
    settings: Settings,
    /// For each variable, by term.
    usage: Vec<Vec<Usage>>,
    observations: u64,
}

/// Features row by row.
pub struct PlainRows(Array2<f32>);

/// What one row's inference needs, kept so that the next allocates nothing.
#[derive(Default)]
struct Scratch {
    degrees: Vec<Degrees>,
    open: Vec<i32>,
    found: Vec<usize>,
    fired: Vec<(u16, f32)>,
    area: Floats,
}

impl Fuzzy {
    #[inline]
    fn fuzzify(&self, inputs: &PlainRows, row: u32, scratch: &mut Scratch) {
        parallel::give_way(3000 * self.variables.len());
        scratch.degrees.resize(self.variables.len(), Degrees::NONE);
        let values = &inputs.0.as_slice().expect("rows are contiguous")[row as usize * self.variables.len()..];
        for ((variable, &value), degrees) in self.variables.iter().zip(values).zip(&mut scratch.degrees) {
            variable.fuzzify(value, degrees);
        }
    }

    /// Notes how wrong the rules are about a row, from 0 to 1, under each variable's best term. Returns those terms.
    fn judge(&mut self, examples: &Examples<PlainRows>, row: u32, scratch: &mut Scratch) -> (Vec<u8>, f32) {
        self.fuzzify(examples.inputs, row, scratch);
        let (mut error, mut prediction) = (0.0, Vec::new());
        for (target, &label) in
            self.targets.iter_mut().zip(examples.labels.row(row as usize)).filter(|own| !own.1.is_nan())
        {
            prediction.resize(target.head.width(), 0.0);
            target.infer(self.logic, scratch, &mut prediction);
            let own = if target.output.is_some() {
                (prediction[0] - label).powi(2)
            } else {
                (1.0 - prediction[label as usize]).powi(2)
            };
            target.mistakes += own.min(1.0);
            error += own.min(1.0);
        }
        let terms: Vec<u8> = scratch.degrees.iter().map(Degrees::best).collect();
        self.usage.resize(terms.len(), Vec::new());
        for ((usage, &term), &value) in self.usage.iter_mut().zip(&terms).zip(examples.inputs.0.row(row as usize)) {
            if self.settings.split_terms && usize::from(term) < MOST_TERMS {
                usage.resize(usage.len().max(usize::from(term) + 1), Usage::default());
                usage[usize::from(term)].note(value, error);
            }
        }
        (terms, error)
    }
}

impl Engine for Fuzzy {
    type Rows = PlainRows;

    const ABSTENTION: &str = "no rule fits this row, as nothing like it has been seen";

    fn pace(&self) -> Pace {
        let parameters =
            self.targets.iter().flat_map(|target| &target.tree.premises).map(|premise| premise.conclusions.len()).sum();
        Pace { members: 1, epochs: self.settings.epochs, shuffles: false, parameters, rehearses: 0 }
    }

    fn encode(&self, inputs: &Inputs) -> PlainRows {
        PlainRows(inputs.values.t().as_standard_layout().into_owned())
    }

    fn append(rows: &mut PlainRows, more: PlainRows) {
        rows.0.append(ndarray::Axis(0), more.0.view()).expect("the rows are equally wide");
    }

    fn restart(&mut self, _: &Examples<PlainRows>, _: &[u32], _: u32, _: &mut Rng) {
        self.targets.iter_mut().for_each(|target| (target.memory, target.tree) = Default::default());
    }

    /// Refines the terms by the last pass's errors, and makes the rules anew.
    fn learn(&mut self, examples: &Examples<PlainRows>, epoch: Epoch, rng: &mut Rng) -> Learned {
        let (mut scratch, witnesses) = (Scratch::default(), sample(epoch.rows, 20_000));
        self.restart(examples, epoch.rows, 0, rng);
        self.refine();
        for &row in epoch
            .rows
            .chunks(4096)
            .enumerate()
            .take_while(|(at, _)| *at == 0 || !(epoch.should_stop)())
            .flat_map(|own| own.1)
        {
            self.fuzzify(examples.inputs, row, &mut scratch);
            let terms: Vec<u8> = scratch.degrees.iter().map(Degrees::best).collect();
            for (target, &label) in
                self.targets.iter_mut().zip(examples.labels.row(row as usize)).filter(|own| !own.1.is_nan())
            {
                let (outcomes, evidence) = (target.outcomes(label), target.memory.visit(&terms, 0));
                outcomes.into_iter().for_each(|(outcome, degree)| {
                    memory::add(evidence, outcome, degree * examples.weights[row as usize])
                });
            }
        }
        parallel::map(&mut self.targets, |target| target.simplify(&self.variables, &self.settings));
        let error: f32 = witnesses.iter().map(|&row| self.judge(examples, row, &mut scratch).1).sum();
        Learned { loss: error / (witnesses.len() * self.targets.len()) as f32, has_converged: false }
    }

    fn step(&mut self, examples: &Examples<PlainRows>, rehearsal: Rehearsal, _: &mut Rng) {
        let (row, mut scratch) = (rehearsal.new_row(), Scratch::default());
        let (terms, weight) = (self.judge(examples, row, &mut scratch).0, examples.weights[row as usize]);
        self.observations += 1;
        for (target, &label) in
            self.targets.iter_mut().zip(examples.labels.row(row as usize)).filter(|own| !own.1.is_nan())
        {
            let has_grown = target.reach(label);
            let (outcomes, evidence) = (target.outcomes(label), target.memory.visit(&terms, self.observations));
            let before = evidence.clone();
            memory::revise(evidence, &outcomes, weight, self.settings.max_evidence);
            let changes =
                evidence.iter().copied().chain(before.into_iter().map(|(outcome, weight)| (outcome, -weight)));
            target.tree.find(|variable| 1 << terms[variable], &mut scratch.open, &mut scratch.found);
            let holds = |conditions: &tree::Conditions| {
                conditions.iter().all(|&(variable, own)| own >> terms[variable] & 1 == 1)
            };
            let premise = scratch
                .found
                .first()
                .map(|&index| &mut target.tree.premises[index])
                .filter(|own| holds(&own.conditions));
            let is_covered = premise.is_some() || terms.contains(&variable::OUTSIDE);
            if let Some(premise) = premise.filter(|_| !has_grown) {
                changes.for_each(|(outcome, change)| memory::add(&mut premise.evidence, outcome, change));
                premise.conclude();
            }
            // Making the rules anew takes a pass over the situations, so the more there are the rarer it is.
            let (count, most) = (target.memory.0.len(), self.settings.max_situations);
            if has_grown
                || !is_covered
                || target.mistakes * weight.max(1.0) > count as f32 / 100.0
                || count > most + most / 8
            {
                target.simplify(&self.variables, &self.settings);
            }
        }
        let round = ROUND.min(self.settings.half_life.into());
        if self.observations.is_multiple_of(round) {
            self.refine();
            for target in &mut self.targets {
                target
                    .memory
                    .fade(self.observations - round, 0.5_f32.powf(round as f32 / self.settings.half_life as f32));
                target.simplify(&self.variables, &self.settings);
            }
        }
    }

    fn grow(&mut self, task: Task, _: &mut Rng) {
        self.targets.iter_mut().zip(task.heads).for_each(|(target, &head)| target.head = head);
        for (variable, feature) in self.variables.iter_mut().zip(task.features) {
            if let FeatureKind::Category(count) = feature.kind {
                *variable = Variable::Ids(count);
            }
        }
    }

    fn predict(&self, inputs: &PlainRows, rows: &[u32]) -> Array2<f32> {
        let width = self.targets.iter().map(|target| target.head.width()).sum();
        let (mut outputs, mut scratch) = (Array2::zeros((rows.len(), width)), Scratch::default());
        for (&row, mut rest) in rows.iter().zip(outputs.as_slice_mut().expect("it is new").chunks_exact_mut(width)) {
            self.fuzzify(inputs, row, &mut scratch);
            for target in &self.targets {
                target.infer(
                    self.logic,
                    &mut scratch,
                    rest.split_off_mut(..target.head.width()).expect("counted above"),
                );
            }
        }
        outputs
    }

    fn rules(&self) -> Option<Vec<Rule>> {
        Some(self.as_rules(|_| 1.0))
    }

    fn fired(&self, inputs: &PlainRows, row: u32) -> Option<Vec<Rule>> {
        let mut scratch = Scratch::default();
        self.fuzzify(inputs, row, &mut scratch);
        Some(self.as_rules(|premise| premise.strength(self.logic.conjunction, &scratch.degrees)))
    }

    fn is_sound(&self, features: &[Feature], heads: &[Head]) -> bool {
        let fits = |(target, &head): (&Target, &Head)| {
            let outcomes = target.output.as_ref().map_or(head.width(), |output| output.peaks.len());
            let is_known = |(terms, own): (&serde_bytes::ByteBuf, &memory::Situation)| {
                terms.len() == features.len()
                    && terms.iter().all(|&term| term < 64)
                    && own.evidence.iter().all(|own| usize::from(own.0) < outcomes)
            };
            target.head == head
                && target.output.as_ref().map_or(head != Head::Number, Output::is_sound)
                && target.tree.is_sound(&self.variables, outcomes)
                && target.memory.0.iter().all(is_known)
        };
        (self.variables.len(), self.targets.len()) == (features.len(), heads.len())
            && self
                .variables
                .iter()
                .all(|variable| variable.count() <= MOST_TERMS && (variable.count() > 0 || !variable.is_ordered()))
            && self.settings.half_life > 0
            && self.targets.iter().zip(heads).all(fits)
    }

    fn frozen(&self) -> Self {
        self.clone()
    }

    fn snapshot(&self) -> Self {
        let target = |own: &Target| Target {
            output: own.output.clone(),
            memory: Memory::default(),
            tree: own.tree.clone(),
            ..*own
        };
        let (variables, targets) = (self.variables.clone(), self.targets.iter().map(target).collect());
        Self { variables, targets, settings: self.settings.clone(), usage: Vec::new(), ..*self }
    }
}
