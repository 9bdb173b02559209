//! Evolves a graph: mutants inherit their parent's weights, train briefly, and compete on held-out rows.
//!
//! Each generation trains the whole population for a little, and its better third for twice as long again.
//! The best parent runs unchanged beside its mutants, so that more training is not taken for a better graph.

use rand::RngExt;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::fit::{Course, Run};
use super::split::Fold;
use crate::domain::{Code, Limits, Progress, Result};
use crate::engine::neural::Neural;
use crate::engine::{Engine, graph};
use crate::math::{Rng, parallel, seeded};

/// The share of a job that goes to its search. The winner trains in the rest.
pub const SEARCH_SHARE: f64 = 0.85;
const PARENTS: usize = 3;
/// Generations without a better graph that end a search with no set number of them.
const PATIENCE: u32 = 15;
/// A graph does not grow past this many parameters.
const LARGEST: usize = 500_000;

/// A step from the starting graph to the winner.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Ancestor {
    pub generation: u32,
    /// Empty for the starting graph.
    pub mutations: Vec<String>,
    pub parameters: usize,
    /// The held-out loss, or the error under the plan's metric, that it was chosen with.
    pub validation_loss: f64,
}

#[derive(Clone)]
struct Candidate {
    engine: Neural,
    lineage: Vec<Ancestor>,
    /// The cost with the penalty for size.
    score: f64,
}

struct Arena<'a> {
    course: &'a Course<'a, Neural>,
    fold: Fold,
    deadline: f64,
    size_penalty: f64,
}

pub fn evolve(course: &Course<Neural>, start: Neural, limits: &Limits) -> Result<(Neural, Vec<Ancestor>)> {
    let (plan, fold) = (course.plan, course.data.split.fold(0));
    let search = plan.search().cloned().unwrap_or_default();
    if fold.validation.is_empty() {
        return Err(Code::TooFewSamples.because("a search needs held-out rows to choose by; send more samples"));
    }
    let deadline = plan.max_seconds.map_or(f64::INFINITY, |seconds| seconds * SEARCH_SHARE);
    let arena = Arena { course, fold, deadline, size_penalty: search.size_penalty.unwrap_or(0.01) };
    let generations = search.generations.unwrap_or(if plan.max_seconds.is_some() { 10_000 } else { 20 });
    let (epochs, mut rng) = (start.pace().epochs, seeded(plan.seed.unwrap_or(0), u32::MAX - 1));
    let (trial, largest) = (epochs.div_ceil(10), LARGEST.max(start.pace().parameters).min(limits.max_parameters));

    let origin =
        Ancestor { generation: 0, mutations: Vec::new(), parameters: start.pace().parameters, validation_loss: 0.0 };
    let mut parents = arena.contest(
        vec![Candidate { engine: start, lineage: vec![origin], score: 0.0 }],
        epochs.div_ceil(2),
        &mut rng,
    )?;
    let mut improved_at = 0;
    for generation in 1..=generations {
        if course.monitor.seconds() >= deadline || (search.generations.is_none() && generation > improved_at + PATIENCE)
        {
            break;
        }
        let mutants = (1..search.population.unwrap_or(8)).filter_map(|_| {
            // The better of two draws is the parent.
            let parent = &parents[rng.random_range(0..parents.len()).min(rng.random_range(0..parents.len()))];
            parent
                .mutant(generation, course.data.inputs.steps() > 1, &mut rng)
                .filter(|child| child.engine.pace().parameters <= largest)
        });
        let mut population =
            arena.contest([parents[0].clone()].into_iter().chain(mutants).collect(), trial, &mut rng)?;
        population.truncate(population.len().div_ceil(3).next_multiple_of(2));
        let best = parents[0].score;
        parents.extend(arena.contest(population, 2 * trial, &mut rng)?);
        parents.sort_by(|a, b| a.score.total_cmp(&b.score));
        parents.truncate(PARENTS);
        improved_at = if parents[0].score < best { generation } else { improved_at };
        let done = (f64::from(generation) / f64::from(generations)).max(course.monitor.seconds() / deadline).min(1.0);
        course.monitor.report(Progress {
            fraction: (done * SEARCH_SHARE) as f32,
            generation: Some(generation),
            generations: search.generations.or(plan.max_seconds.is_none().then_some(generations)),
            validation_loss: parents[0].lineage.last().map(|own| own.validation_loss as f32),
            ..Progress::default()
        });
    }
    let Candidate { mut engine, lineage, .. } = parents.swap_remove(0);
    engine.set_epochs(epochs.div_ceil(2));
    engine.slow_down();
    Ok((engine, lineage))
}

impl Candidate {
    fn mutant(&self, generation: u32, has_steps: bool, rng: &mut Rng) -> Option<Self> {
        let (mut engine, mut mutations) = (self.engine.clone(), Vec::new());
        for _ in 0..rng.random_range(1..=3) {
            let (child, words) = graph::mutate(&engine, has_steps, rng)?;
            engine = child;
            mutations.push(words);
        }
        let step = Ancestor { generation, mutations, parameters: engine.pace().parameters, validation_loss: 0.0 };
        Some(Self { engine, lineage: self.lineage.iter().cloned().chain([step]).collect(), score: 0.0 })
    }
}

impl Arena<'_> {
    /// Trains the candidates side by side, and returns them from the best down, without any that diverge.
    fn contest(&self, candidates: Vec<Candidate>, epochs: u32, rng: &mut Rng) -> Result<Vec<Candidate>> {
        let entries: Vec<_> = candidates.into_iter().map(|candidate| (candidate, rng.random())).collect();
        let outcomes = parallel::map(entries, |(Candidate { mut engine, mut lineage, .. }, stream)| {
            engine.set_epochs(epochs);
            let run = Run { fold: &self.fold, stream, last_epoch: None, deadline: self.deadline, on_epoch: &|_, _| () };
            let fitted = self.course.fit(&engine, &run)?;
            let cost = if fitted.cost.is_finite() { fitted.cost } else { f64::MAX };
            lineage.last_mut().into_iter().for_each(|own| own.validation_loss = cost);
            let score = cost * (1.0 + self.size_penalty).powf((engine.pace().parameters as f64).log2());
            Ok(Candidate { engine: fitted.engine.with_network(fitted.engine.network().clone()), lineage, score })
        });
        let (trained, mut failed): (Vec<Result<_>>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
        if let Some(Err(error)) = failed.pop().filter(|_| trained.is_empty() || self.course.monitor.is_canceled()) {
            return Err(error);
        }
        let mut trained: Vec<Candidate> = trained.into_iter().flatten().collect();
        trained.sort_by(|a, b| a.score.total_cmp(&b.score));
        Ok(trained)
    }
}
