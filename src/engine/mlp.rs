//! The multilayer perceptron: a chain of dense layers.

use super::Task;
use super::neural::{Neural, defaults};
use crate::domain::plan::MlpPlan;
use crate::domain::{Plan, Result};
use crate::math::network::Topology;

/// An untrained network for the task. Every default that was used is written into `plan`.
pub fn build(task: Task, plan: &mut Plan) -> Result<Neural> {
    let section = plan.mlp.take().unwrap_or_default();
    let hidden = section.hidden.clone().unwrap_or_else(|| defaults::hidden(task, &section.training()));
    let activation = section.activation.unwrap_or_else(|| defaults::activation(task, &section.training()));
    let engine = Neural::new(task, section.training(), plan.epochs, |input, outputs| {
        Ok(Topology::chain(input, &hidden, activation, outputs))
    })?;
    let section = MlpPlan { hidden: Some(hidden), activation: Some(activation), ..section };
    plan.mlp = Some(section.with_training(engine.training()));
    Ok(engine)
}
