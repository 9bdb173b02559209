//! Trains one member: epochs, sampling, the best epoch, early stopping and recovery from divergence.

use ndarray::Array2;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::Monitor;
use super::dataset::Dataset;
use super::evaluation::EpochLoss;
use super::score::row_loss;
use super::split::Fold;
use crate::domain::plan::Sampling;
use crate::domain::{Code, Plan, Result};
use crate::engine::{Engine, Epoch, Examples};
use crate::math::loss::columns;
use crate::math::statistics::sample;
use crate::math::{Rng, seeded};
use crate::model::average;

/// Each further attempt starts afresh and more carefully.
const ATTEMPTS: u32 = 5;
/// Epochs that a learning curve shows at most.
const CURVE_POINTS: u32 = 200;
/// Held-out rows that choose the epoch.
const MOST_VALIDATION_ROWS: usize = 50_000;

/// What all members of a job share.
pub struct Course<'a, E: Engine> {
    pub examples: Examples<'a, E::Rows>,
    pub data: &'a Dataset,
    pub plan: &'a Plan,
    pub monitor: &'a dyn Monitor,
}

/// One member's run.
pub struct Run<'a> {
    pub fold: &'a Fold,
    /// Picks the member's random numbers.
    pub stream: u32,
    /// Ends the run before its schedule does.
    pub last_epoch: Option<u32>,
    /// In the monitor's seconds.
    pub deadline: f64,
    /// Told of every epoch, with its losses if they were measured.
    pub on_epoch: &'a (dyn Fn(u32, Option<&EpochLoss>) + Sync),
}

pub struct Fitted<E> {
    pub engine: E,
    /// On the validation rows, under the plan's metric.
    pub cost: f64,
    pub history: History,
}

#[derive(Clone, Default)]
pub struct History {
    pub curve: Vec<EpochLoss>,
    /// From 1.
    pub best_epoch: u32,
    pub epochs: u32,
    pub stop: Stop,
    pub restarts: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Stop {
    #[default]
    Epochs,
    Converged,
    Patience,
    MaxSeconds,
}

impl<E: Engine> Course<'_, E> {
    pub fn fit(&self, template: &E, run: &Run) -> Result<Fitted<E>> {
        let mut rng = seeded(self.plan.seed.unwrap_or(0), run.stream);
        for restarts in 0..ATTEMPTS {
            let mut engine = template.clone();
            engine.restart(&self.examples, &run.fold.train, restarts, &mut rng);
            if let Some(mut fitted) = self.attempt(engine, run, &mut rng)? {
                fitted.history.restarts = restarts;
                return Ok(fitted);
            }
        }
        let advice = "lower `learning_rate`, set `clip`, or with negative weights set `ignore_negative_weights`";
        Err(Code::Diverged
            .because(format!("training diverged {ATTEMPTS} times, each at a tenth of the last rate; {advice}")))
    }

    /// `None` if learning diverged.
    fn attempt(&self, mut engine: E, run: &Run, rng: &mut Rng) -> Result<Option<Fitted<E>>> {
        let (plan, pace) = (self.plan, engine.pace());
        let should_stop = || self.monitor.is_canceled() || self.monitor.seconds() >= run.deadline;
        let validation = sample(&run.fold.validation, MOST_VALIDATION_ROWS);
        let witnesses = sample(&run.fold.train, (validation.len() / 4).clamp(256, 4096));
        let (last, every) = (run.last_epoch.unwrap_or(pace.epochs), pace.epochs.div_ceil(CURVE_POINTS));
        let (mut all, mut history) = (run.fold.train.clone(), History::default());
        let (mut best, mut patience) = (None::<(f64, E)>, Patience::new(plan));
        let mut sampling = plan.sampling;
        for index in 0..last {
            let was_sampled = sampling.is_some();
            sampling =
                sampling.filter(|sampling| f64::from(index) < sampling.until.unwrap_or(1.0) * f64::from(pace.epochs));
            let mut drawn = sampling.map(|sampling| self.draw(&engine, &all, sampling, rng));
            let rows = drawn.as_mut().unwrap_or(&mut all);
            if pace.shuffles {
                rows.shuffle(rng);
            }
            let epoch = Epoch { rows, index, count: pace.epochs, is_resampled: was_sampled, should_stop: &should_stop };
            let learned = engine.learn(&self.examples, epoch, rng);
            if self.monitor.is_canceled() {
                return Err(Code::Canceled.because("the job was canceled"));
            }
            if !learned.loss.is_finite() || learned.loss.abs() > 1e6 {
                return Ok(None);
            }
            history.epochs = index + 1;
            history.stop = if learned.has_converged {
                Stop::Converged
            } else if should_stop() {
                Stop::MaxSeconds
            } else {
                Stop::Epochs
            };
            let is_shown = history.epochs % every == 0 || history.epochs == last || history.stop != Stop::Epochs;
            let mut point = EpochLoss { epoch: history.epochs, train_loss: learned.loss, validation_loss: None };
            if !validation.is_empty() && (is_shown || plan.patience.is_some()) {
                engine.calibrate(&self.examples, &validation);
                let (loss, cost) = self.measure(&engine, &validation);
                point.train_loss = self.measure(&engine, &witnesses).0 as f32;
                point.validation_loss = loss.is_finite().then_some(loss as f32);
                if best.as_ref().is_none_or(|(least, _)| cost <= *least || !least.is_finite()) {
                    (best, history.best_epoch) = (Some((cost, engine.frozen())), history.epochs);
                }
                // As in TMVA, running out of patience ends the sampling first, and then the training.
                if patience.has_run_out(cost) && sampling.take().is_none() {
                    history.stop = Stop::Patience;
                }
            }
            let is_shown = (is_shown || history.stop == Stop::Patience) && point.train_loss.is_finite();
            (run.on_epoch)(history.epochs, is_shown.then_some(&point));
            history.curve.extend(is_shown.then_some(point));
            if history.stop != Stop::Epochs {
                break;
            }
        }
        let (cost, mut engine) = best.unwrap_or_else(|| {
            history.best_epoch = history.epochs;
            // A run that repeats a validated one keeps that one's calibration.
            if run.last_epoch.is_none() {
                engine.calibrate(&self.examples, &run.fold.train);
            }
            (f64::NAN, engine.frozen())
        });
        engine.conclude(&self.examples, &run.fold.train);
        Ok(Some(Fitted { engine, cost, history }))
    }

    /// The loss and the cost on these rows.
    pub fn measure(&self, engine: &E, rows: &[u32]) -> (f64, f64) {
        self.data.truth().loss_and_cost(rows, &self.answer(std::slice::from_ref(engine), rows), self.plan.metric)
    }

    /// The members' mean predictions, in the units of the labels.
    pub fn answer(&self, members: &[E], rows: &[u32]) -> Array2<f32> {
        self.data.inputs.unframed(average(members, self.examples.inputs, rows), rows, &self.data.heads)
    }

    /// Draws without replacement, each row with odds of its loss to the power of `importance`.
    fn draw(&self, engine: &E, rows: &[u32], sampling: Sampling, rng: &mut Rng) -> Vec<u32> {
        let importance = sampling.importance.unwrap_or(0.0);
        let outputs = (importance > 0.0).then(|| engine.predict(self.examples.inputs, rows));
        let loss = |at: usize| {
            let Some(outputs) = outputs.as_ref().and_then(|outputs| outputs.row(at).to_slice()) else { return 1.0 };
            let targets = columns(&self.data.heads)
                .zip(self.examples.labels.row(rows[at] as usize))
                .filter(|(_, label)| !label.is_nan());
            targets.map(|((head, range), &label)| row_loss(head, &outputs[range], label)).sum::<f64>()
        };
        // The rows with the shortest exponential waiting times are such a draw.
        let wait = |at: usize| -rng.random::<f64>().ln() / loss(at).max(1e-3).powf(importance);
        let mut waits: Vec<(f64, u32)> = (0..rows.len()).map(wait).zip(rows.iter().copied()).collect();
        let count = ((rows.len() as f64 * sampling.fraction).ceil() as usize).min(rows.len());
        waits.select_nth_unstable_by(count - 1, |a, b| a.0.total_cmp(&b.0));
        waits[..count].iter().map(|&(_, row)| row).collect()
    }
}

/// The convergence test.
struct Patience {
    allowed: u32,
    margin: f64,
    reference: f64,
    waited: u32,
}

impl Patience {
    fn new(plan: &Plan) -> Self {
        Self {
            allowed: plan.patience.unwrap_or(u32::MAX),
            margin: plan.min_improvement.unwrap_or(0.0),
            reference: f64::INFINITY,
            waited: 0,
        }
    }

    fn has_run_out(&mut self, cost: f64) -> bool {
        self.waited += 1;
        if cost < self.reference - self.margin {
            (self.reference, self.waited) = (cost, 0);
        }
        let has_run_out = self.waited >= self.allowed;
        if has_run_out {
            self.waited = 0;
        }
        has_run_out
    }
}
