//! Trains a job's members side by side, and gathers what they predict for each split.

use std::sync::Mutex;

use ndarray::{Array2, Axis};

use super::dataset::Dataset;
use super::evaluation::{EpochLoss, ranking};
use super::fit::{Course, Fitted, History, Run, Stop};
use super::score::Answers;
use super::search::{Ancestor, SEARCH_SHARE};
use super::split::{Fold, Method};
use super::{Assignment, Trained, report, selection};
use crate::domain::plan::EngineKind;
use crate::domain::{Limits, Plan, Progress, Result};
use crate::engine::{Engine, Examples, Task};
use crate::math::parallel;
use crate::math::statistics::{sample, scramble};
use crate::model::{Ensemble, Member};

/// Training rows that are scored.
const MOST_TRAIN_ROWS: usize = 20_000;
/// The share of a time-split job that goes to the members that validate.
const PROBE_SHARE: f64 = 0.4;

/// What training found, whatever the engine.
pub struct Findings {
    pub ensemble: Ensemble,
    pub plan: Plan,
    /// Of the members that were validated, or else of all.
    pub histories: Vec<History>,
    /// For the train, validation and test splits.
    pub answers: [Answers; 3],
    /// `[columns, targets]`.
    pub importances: Array2<f64>,
    pub lineage: Option<Vec<Ancestor>>,
}

/// Finds a better engine to start from, and says how it came about.
type Search<E> = fn(&Course<E>, E, &Limits) -> Result<(E, Vec<Ancestor>)>;

pub fn train<E: Member>(
    mut data: Dataset,
    assignment: Assignment,
    build: fn(Task, &mut Plan) -> Result<E>,
    search: Option<Search<E>>,
) -> Result<Trained> {
    let mut plan = assignment.plan.clone();
    let is_neural = matches!(plan.engine(), EngineKind::Mlp | EngineKind::Graph);
    // Whoever designs the network gets every column, unless they ask otherwise.
    let selects =
        plan.select_columns.unwrap_or(plan.mlp.is_none() && plan.graph.is_none()) && data.split.fraction > 0.0;
    plan.select_columns = is_neural.then_some(selects);
    let muted = if is_neural && selects { selection::muted_features(&data, assignment)? } else { Vec::new() };
    data.warnings.extend(selection::warning(&data, &muted));
    let framed = data.inputs.framed(&data.labels);
    let labels = framed.as_ref().unwrap_or(&data.labels);
    let mut template = build(Task { muted: &muted, ..data.task(labels, assignment.limits) }, &mut plan)?;
    let (pace, split) = (template.pace(), &data.split);
    plan.epochs = Some(pace.epochs);
    let inputs = template.encode(&data.inputs);

    let examples = Examples { inputs: &inputs, labels, weights: &data.weights };
    let course = Course { examples, data: &data, plan: &plan, monitor: assignment.monitor };
    let (mut start, mut lineage) = (0.0, None);
    if let Some(search) = search {
        let found = search(&course, template, assignment.limits)?;
        (template, lineage, start) = (found.0, Some(found.1), SEARCH_SHARE);
    }
    // The newest rows validate a probe, and then the members that serve learn them too.
    let probes = split.method == Method::Time && split.fraction > 0.0;
    let folds: Vec<Fold> = (0..if probes { 1 } else { pace.members }).map(|member| split.fold(member)).collect();
    let was_cut_short =
        lineage.is_some() && plan.max_seconds.is_some_and(|seconds| course.monitor.seconds() >= seconds * start);
    let middle = if probes { start + (1.0 - start) * PROBE_SHARE } else { 1.0 };
    let stage = Stage { start, end: middle, last_epoch: None };
    let validated = stage.fit(&course, &template, &folds.iter().collect::<Vec<_>>())?;
    let validation = own_answers(&validated, folds.iter().map(|fold| fold.validation.clone()), &course);
    // Training rows are answered as the held-out rows are, so that the two can be compared.
    let shares = folds.iter().enumerate().map(|(member, fold)| {
        sample(&fold.train, MOST_TRAIN_ROWS)
            .into_iter()
            .filter(|&row| (scramble(row as usize) as u32 >> 16) as usize % folds.len() == member)
            .collect()
    });
    let train = split.test.is_empty().then(|| own_answers(&validated, shares, &course));
    let work = validated.iter().map(|member| member.history.epochs as usize).sum::<usize>() * folds[0].train.len();
    let importances = ranking::importances(&validated[0].engine, &folds[0], work, &data, data.truth());
    let mut histories: Vec<History> = validated.iter().map(|member| member.history.clone()).collect();
    if was_cut_short {
        histories[0].stop = Stop::MaxSeconds;
    }
    let members = if probes {
        // What only the newest rows show makes the first epochs look best, but takes longer than those to learn.
        let last_epoch = Some(histories[0].best_epoch.max(histories[0].epochs / 4));
        let stage = Stage { start: middle, end: 1.0, last_epoch };
        stage.fit(&course, &validated[0].engine, &vec![&split.whole(); pace.members])?
    } else {
        validated
    };
    let members: Vec<E> = members.into_iter().map(|member| member.engine).collect();
    let answer = |members: &[E], rows: Vec<u32>| Answers { outputs: course.answer(members, &rows), rows };
    let answers = [
        train.unwrap_or_else(|| answer(&members, sample(&folds[0].train, MOST_TRAIN_ROWS))),
        validation,
        answer(&members, split.test.clone()),
    ];
    drop(inputs);
    Ok(report::compile(
        data,
        Findings { ensemble: E::ensemble(members), plan, histories, answers, importances, lineage },
        assignment,
    ))
}

/// A part of a job, as shares of its progress and of its `max_seconds`.
struct Stage {
    start: f64,
    end: f64,
    last_epoch: Option<u32>,
}

impl Stage {
    fn fit<E: Engine>(&self, course: &Course<E>, template: &E, folds: &[&Fold]) -> Result<Vec<Fitted<E>>> {
        let epochs = self.last_epoch.unwrap_or(template.pace().epochs);
        let end = course.plan.max_seconds.map_or(f64::INFINITY, |seconds| seconds * self.end);
        let (waiting, done) = (Mutex::new(folds.len()), Mutex::new((vec![0; folds.len()], Progress::default())));
        let fit = |(member, &fold): (usize, &&Fold)| {
            // Members that wait for a thread must be left their share of the time.
            let rounds = waiting.lock().map_or(1, |mut waiting| {
                *waiting -= 1;
                (*waiting + 1).div_ceil(parallel::threads())
            });
            let now = course.monitor.seconds();
            let on_epoch = |epoch: u32, losses: Option<&EpochLoss>| {
                let Ok(mut guard) = done.lock() else { return };
                let (done, progress) = &mut *guard;
                done[member] = epoch;
                let share =
                    done.iter().map(|&epoch| f64::from(epoch)).sum::<f64>() / (f64::from(epochs) * folds.len() as f64);
                let share =
                    (self.start + share * (self.end - self.start)).max(self.end * course.monitor.seconds() / end);
                *progress = Progress {
                    fraction: progress.fraction.max(share.min(0.99) as f32),
                    epoch: Some(epoch),
                    epochs: Some(epochs),
                    ..*progress
                };
                if let Some(losses) = losses {
                    (progress.train_loss, progress.validation_loss) = (Some(losses.train_loss), losses.validation_loss);
                }
                course.monitor.report(*progress);
            };
            let deadline = now + (end - now) / rounds as f64;
            course.fit(
                template,
                &Run { fold, stream: member as u32, last_epoch: self.last_epoch, deadline, on_epoch: &on_epoch },
            )
        };
        parallel::map(folds.iter().enumerate(), fit).into_iter().collect()
    }
}

/// Each member answers its own share of the rows. A row in several shares gets the mean.
fn own_answers<E: Engine>(
    members: &[Fitted<E>],
    shares: impl Iterator<Item = Vec<u32>>,
    course: &Course<E>,
) -> Answers {
    let shares: Vec<Vec<u32>> = shares.collect();
    let mut rows = shares.concat();
    rows.sort_unstable();
    rows.dedup();
    let parts = parallel::map(members.iter().zip(&shares), |(member, share)| {
        course.answer(std::slice::from_ref(&member.engine), share)
    });
    let (mut sums, mut counts) =
        (Array2::zeros((rows.len(), parts[0].ncols())), ndarray::Array1::<f32>::zeros(rows.len()));
    for (share, part) in shares.iter().zip(&parts) {
        for (row, output) in share.iter().zip(part.rows()) {
            let at = rows.partition_point(|other| other < row);
            sums.row_mut(at).scaled_add(1.0, &output);
            counts[at] += 1.0;
        }
    }
    Answers { rows, outputs: sums / counts.insert_axis(Axis(1)) }
}
