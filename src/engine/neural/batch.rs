//! A batch's loss and gradient, computed in shards that threads can share.
//!
//! The number of shards depends on the work alone, so the result does not depend on the threads.

use super::defaults::Settings;
use crate::encode::dense::DenseRows;
use crate::engine::Examples;
use crate::math::loss::{Labels, Objective};
use crate::math::network::{Dropout, Network, Pass, Workspace};
use crate::math::vector::drain_into;
use crate::math::{Floats, LANES, Rng, padded, parallel};

/// Multiplications in a forward pass from which a second thread pays for the hand-over.
const WORTH_SHARING: usize = 1_500_000;

/// How many rows to pass through the network together, so that their activations stay in cache.
pub fn rows_in_cache(network: &Network, steps: usize) -> usize {
    let layers = network.topology().layers.iter().zip(&network.layout().repeats);
    let floats: usize = layers.map(|(layer, &repeats)| padded(layer.width) * if repeats { steps } else { 1 }).sum();
    (80_000 / floats).clamp(LANES, 256).next_multiple_of(LANES)
}

/// What a pass reads.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub network: &'a Network,
    pub objective: &'a Objective,
    pub examples: &'a Examples<'a, DenseRows>,
}

#[derive(Clone, Default)]
struct Shard {
    work: Workspace,
    labels: Labels,
    scratch: Floats,
    /// Zero between steps.
    gradient: Floats,
    dropout: Option<Dropout>,
}

#[derive(Clone, Default)]
pub struct Shards {
    shards: Vec<Shard>,
    rows_in_cache: usize,
}

impl Shards {
    pub fn is_prepared(&self) -> bool {
        !self.shards.is_empty()
    }

    /// Gets ready for an epoch of batches of `size` rows.
    pub fn prepare(&mut self, network: &Network, settings: &Settings, size: usize, steps: usize, rng: &mut Rng) {
        // Members already keep the threads busy.
        let is_shared =
            settings.members == 1 && size >= 2 * LANES && size * network.topology().cost(steps) >= WORTH_SHARING;
        let count = if is_shared { (size / 4096).clamp(1, 4) * 2 } else { 1 };
        self.shards.resize_with(count, Shard::default);
        self.rows_in_cache = rows_in_cache(network, steps);
        for shard in &mut self.shards {
            shard.gradient.grow(network.layout().len);
            shard.dropout = Dropout::new(settings.dropout as f32, rng);
        }
    }

    /// Returns `scale` times the weighted sum of the rows' losses, and leaves its gradient in the shards.
    pub fn run(&mut self, problem: Problem, rows: &[u32], scale: f32, with_gradient: bool) -> f64 {
        let size = self.rows_in_cache;
        if let [shard] = self.shards.as_mut_slice() {
            return shard.run(problem, rows, size, scale, with_gradient);
        }
        let shares = rows.chunks(rows.len().div_ceil(self.shards.len()));
        let losses = parallel::map(self.shards.iter_mut().zip(shares), |(shard, rows)| {
            shard.run(problem, rows, size, scale, with_gradient)
        });
        losses.into_iter().sum()
    }

    /// Lends the parts of the gradient, which the borrower must clear.
    pub fn with_gradients(&mut self, step: impl FnOnce(&mut [&mut [f32]])) {
        match self.shards.as_mut_slice() {
            [shard] => step(&mut [&mut shard.gradient]),
            shards => step(&mut shards.iter_mut().map(|shard| &mut shard.gradient[..]).collect::<Vec<_>>()),
        }
    }

    /// Gathers the whole gradient in the first shard.
    pub fn gradient(&mut self) -> &mut Floats {
        let (first, others) = self.shards.split_first_mut().expect("shards were prepared");
        others.iter_mut().for_each(|other| drain_into(&mut first.gradient, &mut other.gradient));
        &mut first.gradient
    }
}

impl Shard {
    fn run(&mut self, problem: Problem, rows: &[u32], size: usize, scale: f32, with_gradient: bool) -> f64 {
        let Problem { network, objective, examples } = problem;
        let mut loss = 0.0;
        for rows in rows.chunks(size) {
            examples.inputs.gather(rows, self.work.start(rows.len(), examples.inputs.steps()));
            self.gather_labels(examples, rows, scale);
            network.forward(&mut self.work, Pass::Train(self.dropout.as_mut()));
            let (outputs, deltas) = network.outputs_and_deltas(&mut self.work);
            loss += objective.gradient(outputs, padded(objective.units()), &self.labels, deltas, &mut self.scratch);
            if with_gradient {
                network.backward(&mut self.work, &mut self.gradient);
            }
        }
        if with_gradient {
            network.finish_gradient(&mut self.gradient);
        }
        loss
    }

    fn gather_labels(&mut self, examples: &Examples<DenseRows>, rows: &[u32], scale: f32) {
        let (stride, heads) = (padded(rows.len()), examples.labels.ncols());
        let all = examples.labels.as_slice().expect("labels are contiguous");
        let Labels { values, weights } = &mut self.labels;
        values.grow(stride * heads);
        weights.grow(stride * heads);
        for (head, (values, weights)) in
            values.chunks_mut(stride).zip(weights.chunks_mut(stride)).take(heads).enumerate()
        {
            weights[rows.len()..].fill(0.0);
            for ((value, weight), &row) in values.iter_mut().zip(weights).zip(rows) {
                let label = all[row as usize * heads + head];
                (*value, *weight) =
                    if label.is_nan() { (0.0, 0.0) } else { (label, examples.weights[row as usize] * scale) };
            }
        }
    }
}
