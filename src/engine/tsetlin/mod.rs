//! The Tsetlin machine: AND-clauses over bits, learned by automata and summed as votes.
//!
//! Each class, and each numeric target, has a team of clauses that learns on its own, so teams train
//! side by side and the result does not depend on the threads.

mod calibration;
mod clauses;
mod coach;
mod defaults;
mod team;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use ndarray::{Array2, s};
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use self::calibration::Calibration;
use self::coach::{Chance, Coach, Goal};
use self::defaults::Settings;
use self::team::Team;
use super::rule::Rule;
use super::{Engine, Epoch, Examples, Learned, Pace, Rehearsal, Task};
use crate::domain::plan::Variant;
use crate::domain::{Plan, Result};
use crate::encode::boolean::{BooleanEncoder, BooleanRows};
use crate::encode::{Feature, Inputs};
use crate::math::bits::{LINE_BITS, Line, words_mut};
use crate::math::loss::{Head, columns};
use crate::math::simd::dispatch;
use crate::math::statistics::{quantile, sample};
use crate::math::{Rng, parallel};

/// Rows from which voting on 512 at once beats voting on each.
const WORTH_A_BLOCK: usize = 48;

#[derive(Clone, Serialize, Deserialize)]
pub struct Tsetlin {
    encoder: Arc<BooleanEncoder>,
    heads: Vec<Head>,
    settings: Settings,
    /// One for each column of a prediction.
    teams: Vec<Team>,
    /// For each head, the labels that no votes and the full scale stand for.
    ranges: Vec<(f32, f32)>,
    calibrations: Vec<Calibration>,
    /// Each clause's coverage, and the share of those rows that are of its team's class.
    measures: Vec<Vec<(f32, f32)>>,
    /// What online steps share: the literals that exist, and random bits from a fixed seed.
    #[serde(skip)]
    supplies: Option<Arc<(Vec<Line>, Chance)>>,
}

/// An untrained machine for the task. Every default that was used is written into `plan`.
pub fn build(task: Task, plan: &mut Plan) -> Result<Tsetlin> {
    let section = plan.tsetlin.take().unwrap_or_default();
    let encoder = BooleanEncoder::fit(task.features, task.inputs, task.rows, defaults::bins(task, &section));
    let settings = Settings::resolve(task, &section, plan.epochs, encoder.literals());
    plan.tsetlin = Some(settings.to_plan());
    let (rows, margin) = (sample(task.rows, 10_000), if task.is_online { 0.5 } else { 1e-3 });
    let range = |labels: ndarray::ArrayView1<f32>| {
        let mut own: Vec<f32> = rows.iter().map(|&row| labels[row as usize]).filter(|label| !label.is_nan()).collect();
        own.push(0.0);
        own.sort_unstable_by(f32::total_cmp);
        (quantile(&own, 0.001) - margin, quantile(&own, 0.999) + margin)
    };
    let ranges: Vec<(f32, f32)> = task.labels.columns().into_iter().map(range).collect();
    let calibrations = task.heads.iter().zip(&ranges).map(|(&head, &(low, high))| match head {
        Head::Number => Calibration { slope: high - low, offsets: vec![low] },
        Head::Classes(count) => Calibration { slope: 2.0, offsets: vec![0.0; count] },
    });
    let machine = Tsetlin {
        encoder: Arc::new(encoder),
        heads: task.heads.to_vec(),
        settings,
        teams: Vec::new(),
        calibrations: calibrations.collect(),
        ranges,
        measures: Vec::new(),
        supplies: None,
    };
    task.limits.check_parameters(machine.pace().parameters)?;
    let lines =
        machine.encoder.width() * (10 * machine.roles().count() * machine.settings.clauses + task.inputs.rows());
    task.limits.check_job_bytes(64 * lines)?;
    Ok(machine)
}

impl Tsetlin {
    /// Each team's head and class.
    fn roles(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        self.heads
            .clone()
            .into_iter()
            .enumerate()
            .flat_map(|(index, head)| (0..head.width()).map(move |class| (index, class)))
    }

    /// The literals that exist.
    fn real(&self) -> Vec<Line> {
        let mut lines = vec![Line::ZEROS; self.encoder.width()];
        (0..self.encoder.literals()).for_each(|literal| words_mut(&mut lines)[literal / 64] |= 1 << (literal % 64));
        lines
    }

    /// The sum of votes that calibration counts as 1.
    fn unit(&self, head: usize) -> f32 {
        if self.heads[head] == Head::Number { self.settings.full_scale() } else { self.settings.threshold as f32 }
    }

    /// What a label asks of a team, and how much it counts. A row teaches its own class and, on average, one other.
    fn goal(&self, (head, class): (usize, usize), label: f32) -> (Goal, f32) {
        match self.heads[head] {
            _ if label.is_nan() => (Goal::No, 0.0),
            Head::Number => {
                let (low, high) = self.ranges[head];
                (Goal::Level(((label - low) / (high - low)).clamp(0.0, 1.0)), 1.0)
            }
            Head::Classes(_) if label == class as f32 => (Goal::Yes, 1.0),
            Head::Classes(_) if self.settings.variant == Variant::FuzzyPattern => (Goal::No, 1.0),
            Head::Classes(count) => (Goal::No, 1.0 / (count - 1) as f32),
        }
    }

    /// Each clause's vote on one row. A clause with no literals has none.
    fn votes(&self, team: &Team, falses: &[Line], votes: &mut Vec<i32>) {
        votes.resize(team.weights.len(), 0);
        dispatch!(|_simd| {
            team.vote(self.settings.variant, falses, votes);
            for (clause, vote) in votes.iter_mut().enumerate() {
                if *vote != 0 && team.is_empty(clause) {
                    *vote = 0;
                }
            }
        });
    }

    /// Each team's sum of votes in its unit, `[rows, teams]`.
    fn sums(&self, inputs: &BooleanRows, rows: &[u32]) -> Array2<f32> {
        let (mut sums, mut literals, mut votes) =
            (Array2::zeros((rows.len(), self.teams.len())), Vec::new(), Vec::new());
        for (rows, mut sums) in rows.chunks(LINE_BITS).zip(sums.axis_chunks_iter_mut(ndarray::Axis(0), LINE_BITS)) {
            let as_block = rows.len() >= WORTH_A_BLOCK && self.settings.variant != Variant::FuzzyPattern;
            if as_block {
                inputs.by_literal(rows, &mut literals);
            }
            for ((team, (head, _)), mut sums) in self.teams.iter().zip(self.roles()).zip(sums.columns_mut()) {
                let block = as_block.then(|| dispatch!(|_simd| team.sum_block(&literals)));
                for (at, (sum, &row)) in sums.iter_mut().zip(rows).enumerate() {
                    let own = block.as_ref().map(|block| block[at]).unwrap_or_else(|| {
                        self.votes(team, inputs.row(row), &mut votes);
                        votes.iter().fold(0, |sum, &vote| sum.wrapping_add(vote))
                    });
                    *sum = own as f32 / self.unit(head);
                }
            }
        }
        sums
    }
}

impl Engine for Tsetlin {
    type Rows = BooleanRows;

    const ABSTENTION: &str = "the row is none of the classes";

    fn pace(&self) -> Pace {
        let parameters = self.roles().count() * self.settings.clauses * self.encoder.literals();
        Pace { members: 1, epochs: self.settings.epochs, shuffles: true, parameters, rehearses: 1 }
    }

    fn encode(&self, inputs: &Inputs) -> BooleanRows {
        self.encoder.encode(inputs)
    }

    fn append(rows: &mut BooleanRows, more: BooleanRows) {
        rows.append(more);
    }

    fn restart(&mut self, _: &Examples<BooleanRows>, _: &[u32], _: u32, rng: &mut Rng) {
        let real = self.real();
        let team = |(head, _): (usize, usize)| Team::new(&self.settings, &real, self.heads[head] != Head::Number, rng);
        self.teams = self.roles().map(team).collect();
    }

    fn step(&mut self, examples: &Examples<BooleanRows>, rehearsal: Rehearsal, rng: &mut Rng) {
        let fresh =
            || Arc::new((self.real(), Chance::new(&self.settings, self.encoder.width(), &mut Rng::seed_from_u64(0))));
        let (supplies, mut teams) = (self.supplies.clone().unwrap_or_else(fresh), std::mem::take(&mut self.teams));
        let mut coach = Coach { settings: &self.settings, real: &supplies.0, chance: &supplies.1, votes: Vec::new() };
        for (team, role) in teams.iter_mut().zip(self.roles()) {
            team.thaw(self.encoder.width());
            for &row in rehearsal.rows {
                let (goal, share) = self.goal(role, examples.labels[[row as usize, role.0]]);
                coach.teach(team, examples.inputs.row(row), goal, share * examples.weights[row as usize], rng);
            }
        }
        self.measures.clear();
        (self.teams, self.supplies) = (teams, Some(supplies));
    }

    fn grow(&mut self, task: Task, rng: &mut Rng) {
        self.encoder = Arc::new(self.encoder.grown(task.features));
        let (real, mut known) = (self.real(), std::mem::take(&mut self.teams).into_iter());
        for ((old, &new), calibration) in self.heads.iter_mut().zip(task.heads).zip(&mut self.calibrations) {
            self.teams.extend(known.by_ref().take(old.width()));
            self.teams.extend((old.width()..new.width()).map(|_| Team::new(&self.settings, &real, true, rng)));
            calibration.offsets.resize(new.width(), 0.0);
            *old = new;
        }
        self.teams.iter_mut().for_each(|team| team.thaw(real.len()));
        (self.supplies, self.measures) = (None, Vec::new());
    }

    fn learn(&mut self, examples: &Examples<BooleanRows>, epoch: Epoch, rng: &mut Rng) -> Learned {
        let (mut teams, real) = (std::mem::take(&mut self.teams), self.real());
        let chance = Chance::new(&self.settings, real.len(), rng);
        let work =
            teams.iter_mut().zip(self.roles()).map(|(team, role)| (team, role, Rng::seed_from_u64(rng.random())));
        let shortfalls = parallel::map(work, |(team, role, mut rng)| {
            let mut coach = Coach { settings: &self.settings, real: &real, chance: &chance, votes: Vec::new() };
            let rows = epoch.rows.chunks(1024).take_while(|_| !(epoch.should_stop)()).flatten();
            let shortfalls = rows.map(|&row| {
                let (goal, share) = self.goal(role, examples.labels[[row as usize, role.0]]);
                coach.teach(team, examples.inputs.row(row), goal, share * examples.weights[row as usize], &mut rng)
            });
            shortfalls.map(f64::from).sum::<f64>()
        });
        self.teams = teams;
        let loss = shortfalls.into_iter().sum::<f64>() / (epoch.rows.len() * self.heads.len()) as f64;
        Learned { loss: loss as f32, has_converged: false }
    }

    fn calibrate(&mut self, examples: &Examples<BooleanRows>, rows: &[u32]) {
        let rows = sample(rows, 4096);
        let sums = self.sums(examples.inputs, &rows);
        for (index, ((head, range), calibration)) in columns(&self.heads).zip(&mut self.calibrations).enumerate() {
            let truth =
                rows.iter().map(|&row| (examples.labels[[row as usize, index]], examples.weights[row as usize]));
            calibration.fit(head, sums.slice(s![.., range]), truth);
        }
    }

    fn conclude(&mut self, examples: &Examples<BooleanRows>, rows: &[u32]) {
        self.measures = self.measure(examples, &sample(rows, 20 * LINE_BITS));
    }

    fn predict(&self, inputs: &BooleanRows, rows: &[u32]) -> Array2<f32> {
        let mut outputs = self.sums(inputs, rows);
        for mut row in outputs.rows_mut() {
            let row = row.as_slice_mut().expect("rows are contiguous");
            for ((head, range), calibration) in columns(&self.heads).zip(&self.calibrations) {
                let own = &mut row[range];
                if self.settings.variant == Variant::Graded && head != Head::Number && own.iter().all(|&sum| sum <= 0.0)
                {
                    own.fill(f32::NAN);
                } else {
                    calibration.apply(head, own);
                }
            }
        }
        outputs
    }

    fn rules(&self) -> Option<Vec<Rule>> {
        Some(self.as_rules(|team, clause| self.teams[team].weights[clause]))
    }

    fn fired(&self, inputs: &BooleanRows, row: u32) -> Option<Vec<Rule>> {
        let mut votes = vec![Vec::new(); self.teams.len()];
        self.teams.iter().zip(&mut votes).for_each(|(team, votes)| self.votes(team, inputs.row(row), votes));
        Some(self.as_rules(|team, clause| votes[team][clause]))
    }

    fn is_sound(&self, features: &[Feature], heads: &[Head]) -> bool {
        let (teams, clauses) = (heads.iter().map(|head| head.width()).sum::<usize>(), self.settings.clauses);
        self.heads == heads
            && (0..self.encoder.literals()).all(|literal| self.encoder.literal(literal).0 < features.len())
            && [self.ranges.len(), self.calibrations.len()] == [heads.len(); 2]
            && self.teams.len() == teams
            && self.teams.iter().all(|team| team.is_sound(clauses, self.encoder.width(), self.encoder.literals()))
            && (self.measures.is_empty()
                || (self.measures.len() == teams && self.measures.iter().all(|own| own.len() == clauses)))
    }

    fn frozen(&self) -> Self {
        Self {
            encoder: self.encoder.clone(),
            heads: self.heads.clone(),
            settings: self.settings.clone(),
            teams: self.teams.iter().map(Team::frozen).collect(),
            ranges: self.ranges.clone(),
            calibrations: self.calibrations.clone(),
            measures: self.measures.clone(),
            supplies: None,
        }
    }
}
