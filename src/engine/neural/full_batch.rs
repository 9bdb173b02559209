//! An epoch of BFGS or L-BFGS, which is one iteration.

use serde::{Deserialize, Serialize};

use super::Neural;
use super::batch::Problem;
use super::defaults::Settings;
use super::regulator::Regulator;
use crate::domain::plan::Optimizer;
use crate::encode::dense::DenseRows;
use crate::engine::{Epoch, Examples, Learned};
use crate::math::network::Network;
use crate::math::quasi_newton::{Function, QuasiNewton};
use crate::math::{Floats, Rng};

#[derive(Clone, Serialize, Deserialize)]
pub struct FullBatch {
    optimizer: QuasiNewton,
    /// Each parameter's λ in the penalty ½Σλw², which is added to the mean loss.
    decays: Vec<f32>,
    regulator: Option<Regulator>,
}

impl FullBatch {
    pub fn new(settings: &Settings, network: &Network) -> Self {
        let optimizer =
            if settings.optimizer == Optimizer::Bfgs { QuasiNewton::bfgs(settings.tau) } else { QuasiNewton::lbfgs() };
        let mut decays = vec![settings.weight_decay as f32; network.layout().weights];
        decays.resize(network.layout().len, 0.0);
        Self { optimizer, decays, regulator: settings.regulator.then(Regulator::default) }
    }

    pub fn iterate(
        &mut self,
        neural: &mut Neural,
        examples: &Examples<DenseRows>,
        epoch: Epoch,
        rng: &mut Rng,
    ) -> Learned {
        let settings = &neural.settings;
        if settings.optimizer == Optimizer::Bfgs
            && epoch.index.is_multiple_of(settings.reset_step)
            && epoch.index < epoch.count / 2
        {
            self.optimizer.forget_curvature();
        }
        if epoch.is_resampled {
            self.optimizer.forget_position();
        }
        neural.shards.prepare(&neural.network, settings, epoch.rows.len(), examples.inputs.steps(), rng);
        let mut position = neural.network.parameters().clone();
        let mut function = PenalizedLoss { neural, examples, epoch, decays: &self.decays };
        let (before, after) = self.optimizer.iterate(&mut position, &mut function);
        let loss = after - function.penalty(&position);
        neural.network.update(|parameters| *parameters.all = position);
        if let Some(regulator) = &mut self.regulator
            && regulator.is_due(before, after, self.optimizer.age)
        {
            let problem = Problem { network: &neural.network, objective: &neural.objective, examples };
            Regulator::estimate(problem, epoch.rows, loss, &mut self.decays);
            self.optimizer.forget_curvature();
            self.optimizer.forget_position();
        }
        Learned { loss: loss as f32, has_converged: after >= before && !epoch.is_resampled }
    }
}

struct PenalizedLoss<'a> {
    neural: &'a mut Neural,
    examples: &'a Examples<'a, DenseRows>,
    epoch: Epoch<'a>,
    decays: &'a [f32],
}

impl PenalizedLoss<'_> {
    fn penalty(&self, at: &[f32]) -> f64 {
        at.iter().zip(self.decays).map(|(weight, decay)| f64::from(0.5 * decay * weight * weight)).sum()
    }

    fn run(&mut self, at: &[f32], with_gradient: bool) -> f64 {
        let Neural { network, objective, shards, .. } = &mut *self.neural;
        network.update(|parameters| parameters.all.copy_from_slice(at));
        let (problem, rows) = (Problem { network, objective, examples: self.examples }, self.epoch.rows);
        shards.run(problem, rows, 1.0 / rows.len() as f32, with_gradient) + self.penalty(at)
    }
}

impl Function for PenalizedLoss<'_> {
    fn value(&mut self, at: &[f32]) -> f64 {
        // A line search that finds nothing ends quickly and leaves the weights alone.
        if (self.epoch.should_stop)() { f64::MAX } else { self.run(at, false) }
    }

    fn value_and_gradient(&mut self, at: &[f32]) -> (f64, Floats) {
        let value = self.run(at, true);
        let mut gradient = std::mem::replace(self.neural.shards.gradient(), Floats::zeros(at.len()));
        gradient
            .iter_mut()
            .zip(at.iter().zip(self.decays))
            .for_each(|(slope, (weight, decay))| *slope += decay * weight);
        (value, gradient)
    }
}
