//! The options of a network that the plan leaves open. They depend on the task's size, never on its values.

use serde::{Deserialize, Serialize};

use crate::domain::plan::{Activation, Loss, Optimizer, Schedule, Training, Transform};
use crate::domain::{Code, Result};
use crate::engine::Task;
use crate::math::loss::Head;
use crate::math::network::{Layout, Topology};
use crate::math::padded;

/// BFGS keeps a square matrix of this side at most.
const MOST_FOR_BFGS: usize = 6000;

/// Multiplications in forward passes that a default job spends at most, over all members and epochs.
const EFFORT: f64 = 1.2e12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub epochs: u32,
    pub loss: Loss,
    pub optimizer: Optimizer,
    pub learning_rate: f64,
    /// For learning a row at a time, which after a job only fine-tunes.
    pub online_rate: f64,
    pub momentum: f64,
    /// 0 is the full batch.
    pub batch_size: usize,
    pub schedule: Schedule,
    pub decay_rate: f64,
    pub weight_decay: f64,
    pub dropout: f64,
    pub clip: f64,
    pub bins: usize,
    pub bin_decay: f64,
    pub averaging: f64,
    pub transforms: Option<Vec<Transform>>,
    pub members: usize,
    pub regulator: bool,
    pub reset_step: u32,
    pub tau: f64,
}

/// The defaults are tuned for Adam. Whoever picks another optimiser gets a plain, classic network.
fn is_tuned(training: &Training) -> bool {
    training.optimizer.is_none_or(|optimizer| optimizer == Optimizer::Adam)
}

pub fn hidden(task: Task, training: &Training) -> Vec<usize> {
    if is_tuned(training) && !task.is_online { vec![128, 128] } else { vec![32] }
}

pub fn activation(task: Task, training: &Training) -> Activation {
    if is_tuned(training) && !task.is_online { Activation::Gelu } else { Activation::Relu }
}

pub fn bins(task: Task, training: &Training) -> usize {
    if !is_tuned(training) || training.transforms.is_some() || task.is_online {
        return 0;
    }
    // A bin needs rows to learn from, and a wide table has to share its parameters out.
    let bins = (task.rows.len().isqrt() / 2).min(2048 / (task.features.len() - task.muted.len()).max(1)).min(48);
    if bins < 6 { 0 } else { bins }
}

impl Settings {
    pub fn resolve(task: Task, training: Training, epochs: Option<u32>, topology: &Topology) -> Self {
        let (rows, is_tuned) = (task.rows.len(), is_tuned(&training));
        let optimizer = training.optimizer.unwrap_or(Optimizer::Adam);
        let batch_size = training.batch_size.unwrap_or(match optimizer {
            Optimizer::Adam if rows > 500_000 => 512,
            Optimizer::Adam => (rows / 48).clamp(32, 256).next_multiple_of(16),
            Optimizer::Sgd => 32,
            _ => 0,
        });
        let members = training.members.unwrap_or(match rows {
            _ if task.is_online => 2,
            _ if !is_tuned => 1,
            // Few rows train quickly, and leave the most to chance.
            ..10_000 if task.inputs.steps() == 1 => 4,
            _ => 2,
        });
        let steps = if batch_size == 0 { 1 } else { rows.div_ceil(batch_size) };
        let is_recurrent = topology.links.iter().any(|link| link.delay > 0);
        // Steps wait for each other, so each multiplication of a recurrent network takes longer.
        let effort = if is_recurrent { EFFORT / 3.0 } else { EFFORT };
        let affordable = effort / (topology.cost(task.inputs.steps()) * rows * members) as f64;
        let wanted =
            if optimizer.needs_full_batch() { 300 } else { (600 / steps).max(if is_recurrent { 40 } else { 30 }) };
        let has_classes = task.heads.iter().any(|&head| head != Head::Number);
        Self {
            epochs: epochs.unwrap_or((wanted as f64).min(affordable).max(1.0) as u32),
            loss: training.loss.unwrap_or(if has_classes { Loss::CrossEntropy } else { Loss::SquaredError }),
            optimizer,
            learning_rate: training.learning_rate.unwrap_or(match optimizer {
                Optimizer::Adam => {
                    (if is_recurrent { 0.006 } else { 0.01 })
                        * (if batch_size == 0 { 1.0 } else { batch_size as f64 / 32.0 }).min(1.0).sqrt()
                }
                Optimizer::Sgd => 0.02,
                _ => 0.1,
            }),
            online_rate: if task.is_online { training.learning_rate.unwrap_or(0.015).min(0.1) } else { 0.0005 },
            momentum: training.momentum.unwrap_or(if optimizer == Optimizer::Sgd && batch_size == 1 {
                0.0
            } else {
                0.9
            }),
            batch_size,
            schedule: training.schedule.unwrap_or(if is_tuned { Schedule::Cosine } else { Schedule::Constant }),
            decay_rate: training.decay_rate.unwrap_or(0.01),
            weight_decay: training.weight_decay.unwrap_or(if is_tuned { 0.1 } else { 0.0 }),
            dropout: training.dropout.unwrap_or(if is_tuned { 0.15 } else { 0.0 }),
            clip: training.clip.unwrap_or(if is_recurrent { 5.0 } else { 0.0 }),
            bins: training.bins.unwrap_or(0),
            bin_decay: training.bin_decay.unwrap_or(if is_tuned { 0.05 } else { 0.0 }),
            averaging: training.averaging.unwrap_or(if is_tuned && training.schedule.is_none() { 0.15 } else { 0.0 }),
            transforms: training.transforms,
            members,
            regulator: training.regulator.unwrap_or(false),
            reset_step: training.reset_step.unwrap_or(50),
            tau: training.tau.unwrap_or(3.0),
        }
    }

    /// The options that apply to the optimiser in use.
    pub fn to_plan(&self) -> Training {
        let (descends, is_bfgs) = (!self.optimizer.needs_full_batch(), self.optimizer == Optimizer::Bfgs);
        Training {
            loss: Some(self.loss),
            optimizer: Some(self.optimizer),
            learning_rate: (descends || self.optimizer == Optimizer::Rprop).then_some(self.learning_rate),
            momentum: descends.then_some(self.momentum),
            batch_size: Some(self.batch_size),
            schedule: descends.then_some(self.schedule),
            decay_rate: matches!(self.schedule, Schedule::Tmva | Schedule::RobbinsMonro).then_some(self.decay_rate),
            weight_decay: Some(self.weight_decay),
            dropout: Some(self.dropout),
            clip: descends.then_some(self.clip),
            bins: Some(self.bins),
            bin_decay: descends.then_some(self.bin_decay),
            averaging: descends.then_some(self.averaging),
            transforms: self.transforms.clone(),
            members: Some(self.members),
            regulator: is_bfgs.then_some(self.regulator),
            reset_step: is_bfgs.then_some(self.reset_step),
            tau: is_bfgs.then_some(self.tau),
        }
    }

    pub fn check_size(&self, topology: &Topology, task: Task) -> Result<()> {
        task.limits.check_parameters(topology.size() * self.members)?;
        let len = Layout::of(topology).len;
        if self.optimizer == Optimizer::Bfgs && len > MOST_FOR_BFGS {
            return Err(Code::InvalidPlan.because(format!(
                "`bfgs` keeps a square matrix over the parameters, and {len} (with layers padded to 16 units) are \
                 past its limit of {MOST_FOR_BFGS}; use `lbfgs` or a smaller network"
            )));
        }
        // Parameters with their gradient, moments and copies; encoded rows; and one sequence's activations.
        let units: usize = topology.layers.iter().map(|layer| padded(layer.width)).sum();
        let floats =
            9 * len * self.members + task.inputs.rows() * topology.input.width() + 48 * units * task.inputs.steps();
        task.limits.check_job_bytes(4 * floats)
    }
}
