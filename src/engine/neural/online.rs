//! A network that learns a row at a time, and makes room for what it has not met before.

use std::sync::Arc;

use super::batch::Problem;
use super::{Neural, State};
use crate::domain::plan::Optimizer;
use crate::encode::dense::DenseRows;
use crate::engine::{Examples, Rehearsal, Task};
use crate::math::Rng;
use crate::math::loss::Head;
use crate::math::network::{Network, Topology};
use crate::math::optimizer::{Descent, Rule, Step};

/// The slow member's share of the learning rate.
const SLOW: f64 = 0.4;

impl Neural {
    pub(super) fn take_step(&mut self, examples: &Examples<DenseRows>, rehearsal: Rehearsal, rng: &mut Rng) {
        let Self { network, objective, settings, shards, state, .. } = self;
        if !shards.is_prepared() {
            settings.dropout = 0.0;
            shards.prepare(network, settings, 1, 1, rng);
            network.update(|_| ());
        }
        // Plain descent has no bound on its steps, and one surprising row could undo everything.
        if !matches!(state, Some(State::Descent { .. })) || settings.optimizer != Optimizer::Adam {
            settings.optimizer = Optimizer::Adam;
            *state = Some(State::Descent { descent: Descent::new(Rule::Adam, network.layout().len), rate: 0.0 });
        }
        let Some(State::Descent { descent, .. }) = state else { return };
        let rate = settings.online_rate * if rehearsal.is_quick { 1.0 } else { SLOW };
        let step = Step { rate: rate as f32, momentum: 0.0, weight_decay: 1e-3 };
        shards.run(Problem { network, objective, examples }, rehearsal.rows, 1.0, true);
        network.update(|parameters| {
            shards.with_gradients(|gradients| descent.step(parameters.all, gradients, parameters.layout.weights, step))
        });
    }

    pub(super) fn make_room(&mut self, task: Task) {
        let ((encoder, rows), old) = (self.encoder.grown(task.features), &self.network);
        let mut topology = Topology { input: encoder.shape(), ..old.topology().clone() };
        let (units, output) = (units(&self.objective.heads, task.heads), topology.output());
        topology.layers[output].width = units.len();
        let mut network = Network::new(topology);
        network.update(|mut parameters| {
            let unit = |layer: usize, unit: usize| if layer == output { units[unit] } else { Some(unit) };
            for (index, link) in old.topology().links.iter().enumerate() {
                let known = old.weights(index);
                for ((row, column), weight) in parameters.weights(index).indexed_iter_mut() {
                    let row = if link.from.is_none() { rows[row] } else { Some(row) };
                    *weight = row.zip(unit(link.to, column)).map_or(0.0, |at| known[at]);
                }
                parameters.scalars().get_mut(index).into_iter().for_each(|scalar| *scalar = old.scalar(index));
            }
            for layer in 0..=output {
                let biases = parameters.bias(layer).iter_mut().enumerate();
                biases.for_each(|(at, bias)| *bias = unit(layer, at).map_or(0.0, |known| old.bias(layer)[known]));
            }
        });
        *self = self.with_network(network);
        (self.encoder, self.objective.heads) = (Arc::new(encoder), task.heads.to_vec());
    }
}

/// For each new output unit, the old one that it continues. Of two classes, only the second has a unit.
fn units(old: &[Head], new: &[Head]) -> Vec<Option<usize>> {
    let (mut units, mut start) = (Vec::new(), 0);
    for (&old, &new) in old.iter().zip(new) {
        let first_class = |head: Head| head.width() - head.units();
        let known =
            |class: usize| (first_class(old)..old.width()).position(|own| own == class).map(|unit| start + unit);
        units.extend((first_class(new)..new.width()).map(known));
        start += old.units();
    }
    units
}
