//! An epoch of steps, each of one gradient: sequential, in mini-batches or on the full batch.

use super::Neural;
use super::batch::Problem;
use crate::domain::plan::Optimizer;
use crate::encode::dense::DenseRows;
use crate::engine::{Epoch, Examples, Learned};
use crate::math::optimizer::{Descent, Step};
use crate::math::vector::{dot, scale};
use crate::math::{Rng, parallel, schedule};

/// Rows that the fused loop takes at one learning rate.
const SEQUENTIAL_RUN: usize = 1024;

impl Neural {
    pub(super) fn descend(
        &mut self,
        descent: &mut Descent,
        rate: f64,
        examples: &Examples<DenseRows>,
        epoch: Epoch,
        rng: &mut Rng,
    ) -> Learned {
        let Self { network, objective, settings, shards, average, .. } = self;
        average.swap(network);
        let (total, steps) = (epoch.rows.len(), examples.inputs.steps());
        let size = if settings.batch_size == 0 { total } else { settings.batch_size.min(total) };
        let is_fused = size == 1
            && settings.optimizer == Optimizer::Sgd
            && (settings.dropout, settings.clip) == (0.0, 0.0)
            && network.suits_sequential_loop();
        shards.prepare(network, settings, size, steps, rng);
        let (mut loss, mut done, mut averaged) = (0.0, 0, 0);
        for rows in epoch.rows.chunks(if is_fused { SEQUENTIAL_RUN } else { size }) {
            let within = (done as f64 + 0.5 * rows.len() as f64) / total as f64;
            let factor = match settings.optimizer {
                Optimizer::Rprop => 1.0,
                _ => schedule::factor(settings.schedule, settings.decay_rate, epoch.index, within, epoch.count),
            };
            let step = Step {
                rate: (rate * factor) as f32,
                momentum: settings.momentum as f32,
                weight_decay: settings.weight_decay as f32,
            };
            if is_fused {
                let (labels, heads) =
                    (examples.labels.as_slice().expect("labels are contiguous"), examples.labels.ncols());
                let sample = |&row: &u32| {
                    (examples.inputs.row(row), &labels[row as usize * heads..][..heads], examples.weights[row as usize])
                };
                loss += network.learn_sequentially(rows.iter().map(sample), objective, descent, step);
                parallel::give_way(32 * rows.len() * network.layout().len);
            } else {
                // The mean over the nominal size lets one rate suit every size, and a short last batch count for less.
                loss +=
                    size as f64 * shards.run(Problem { network, objective, examples }, rows, 1.0 / size as f32, true);
                if settings.clip > 0.0 {
                    clip(shards.gradient(), settings.clip as f32);
                }
                network.update(|mut parameters| {
                    shards.with_gradients(|gradients| {
                        descent.step(parameters.all, gradients, parameters.layout.weights, step)
                    });
                    parameters.shrink_bins(step.rate * settings.bin_decay as f32);
                });
            }
            done += rows.len();
            if settings.averaging > 0.0 && epoch.index > 0 && (8 * (done - averaged) >= total || done == total) {
                let epochs = (done - std::mem::replace(&mut averaged, done)) as f64 / total as f64;
                average.follow(network, (epochs / (settings.averaging * f64::from(epoch.index + 1))) as f32);
            }
            // Reading the clock after every small batch would show in the profile.
            if !loss.is_finite()
                || (done % SEQUENTIAL_RUN < rows.len() || network.layout().len > 100_000) && (epoch.should_stop)()
            {
                break;
            }
        }
        average.swap(network);
        Learned { loss: (loss / done as f64) as f32, has_converged: false }
    }
}

fn clip(gradient: &mut [f32], largest: f32) {
    let norm = dot(gradient, gradient).sqrt();
    if norm > largest {
        scale(gradient, largest / norm);
    }
}
