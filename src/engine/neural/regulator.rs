//! The Bayesian regulator: MacKay's evidence framework sets a weight decay for each group of weights.
//!
//! Each input's outgoing weights are a group, so an input that explains nothing is decayed away.
//! Each later matrix is a group too.

use nalgebra::DMatrix;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::batch::Problem;
use crate::domain::plan::Loss;
use crate::math::loss::{Head, columns};
use crate::math::network::{Network, Pass, Workspace};
use crate::math::statistics::sample;
use crate::math::{Floats, padded};

/// Gradients of single outputs that the curvature is estimated from.
const SAMPLE: usize = 4096;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Regulator {
    /// The sum of relative improvements since the last estimate.
    improvement: f64,
}

impl Regulator {
    /// The decays are estimated again once the optimiser has nearly settled under the current ones.
    pub fn is_due(&mut self, before: f64, after: f64, iterations: u32) -> bool {
        let latest = (before - after) / after.abs().max(1e-12);
        self.improvement += latest;
        let is_due = iterations >= 5 && latest < 0.1 * self.improvement;
        if is_due {
            self.improvement = 0.0;
        }
        is_due
    }

    /// Sets λ = v·n / (Σw² + v·Σ(A⁻¹)ᵢᵢ) for each group of n weights, where A is the curvature of the
    /// summed loss and v the noise variance. `decays` are for the mean loss, so they hold λ/rows.
    pub fn estimate(problem: Problem, rows: &[u32], mean_loss: f64, decays: &mut [f32]) {
        let (groups, count) = (groups(problem.network), rows.len() as f64);
        let indices = groups.concat();
        let lambda = |at: usize| f64::from(decays[indices[at]]) * count;
        let curvature = curvature(problem, rows, &indices);
        let diagonal = |i, j| if i == j { lambda(i) + 1e-6 } else { 0.0 };
        let matrix = DMatrix::from_fn(indices.len(), indices.len(), |i, j| curvature[[i, j]] + diagonal(i, j));
        let Some(variances) = matrix.cholesky().map(|factor| factor.inverse().diagonal()) else { return };

        let determined: f64 = (0..indices.len()).map(|at| 1.0 - lambda(at) * variances[at]).sum();
        let is_squared = problem.objective.loss == Loss::SquaredError
            || problem.objective.heads.iter().all(|&head| head == Head::Number);
        let noise = if is_squared {
            2.0 * mean_loss.abs() / if determined < count { 1.0 - determined / count } else { 1.0 }
        } else {
            1.0
        };
        let mut variances = variances.iter();
        for group in groups {
            let squares = group.iter().map(|&index| f64::from(problem.network.parameters()[index]).powi(2));
            let expected: f64 = squares.zip(&mut variances).map(|(square, variance)| square + noise * variance).sum();
            let decay = (noise * group.len() as f64 / expected / count) as f32;
            group.iter().for_each(|&index| decays[index] = decay);
        }
    }
}

/// The parameter indices of each group.
fn groups(network: &Network) -> Vec<Vec<usize>> {
    let (topology, layout) = (network.topology(), network.layout());
    let mut groups = Vec::new();
    for (index, link) in topology.links.iter().enumerate() {
        let (rows, width) = topology.shape(index);
        let rows =
            (0..rows).map(|row| (layout.links[index].start + row * padded(width)..).take(width).collect::<Vec<_>>());
        if link.from.is_none() { groups.extend(rows) } else { groups.push(rows.flatten().collect()) }
    }
    let hidden = topology.layers.iter().zip(&layout.biases).take(topology.output());
    groups.extend(hidden.map(|(layer, bias)| bias.clone().take(layer.width).collect()));
    groups
}

/// The Gauss-Newton curvature Σ c·JJᵀ, where J is the gradient of one output unit for one row.
fn curvature(problem: Problem, rows: &[u32], indices: &[usize]) -> Array2<f64> {
    let Problem { network, objective, examples } = problem;
    let chosen = sample(rows, SAMPLE.div_ceil(objective.units()));
    let (mut work, mut scratch, mut gradient) =
        (Workspace::default(), Floats::default(), Floats::zeros(network.layout().len));
    let (mut jacobian, mut predictions) = (Vec::new(), vec![0.0; objective.width()]);
    for &row in &chosen {
        examples.inputs.gather(&[row], work.start(1, examples.inputs.steps()));
        let outputs = network.forward(&mut work, Pass::Train(None));
        objective.predict(outputs, outputs.len(), &mut predictions, &mut scratch);
        let units = columns(&objective.heads)
            .flat_map(|(head, columns)| columns.take(head.units()).map(move |column| (head, column)));
        for (unit, (head, column)) in units.enumerate() {
            let bend = predictions[column] * (1.0 - predictions[column]);
            let bend = match (head, objective.loss) {
                (Head::Number, _) => 1.0,
                (_, Loss::SquaredError) => bend * bend,
                _ => bend,
            };
            let deltas = network.outputs_and_deltas(&mut work).1;
            deltas.fill(0.0);
            deltas[unit] = (bend * examples.weights[row as usize].abs()).sqrt();
            gradient.fill(0.0);
            network.backward(&mut work, &mut gradient);
            network.finish_gradient(&mut gradient);
            jacobian.extend(indices.iter().map(|&index| f64::from(gradient[index])));
        }
    }
    let jacobian =
        Array2::from_shape_vec((jacobian.len() / indices.len(), indices.len()), jacobian).expect("rows are whole");
    jacobian.t().dot(&jacobian) * (rows.len() as f64 / chosen.len() as f64)
}
