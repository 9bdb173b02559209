//! A network's starting weights.

use ndarray::s;
use rand::RngExt;

use crate::domain::plan::{Activation, Loss};
use crate::encode::dense::GAIN;
use crate::engine::Examples;
use crate::math::Rng;
use crate::math::loss::{Head, Objective};
use crate::math::network::{Parameters, Topology};
use crate::math::statistics::spread;

/// The bound of a uniform distribution that keeps a link's output near unit variance.
pub fn bound(topology: &Topology, link: usize) -> f32 {
    let (own, input) = (topology.links[link], &topology.input);
    let fan_in = own.from.map_or(input.dense + input.categories.len(), |from| topology.layers[from].width);
    let peers = topology.links.iter().filter(|other| other.to == own.to && other.delay == 0).count();
    let variance = match topology.layers[own.to].activation {
        // Many classes need outputs that start further apart.
        _ if own.to == topology.output() => {
            if topology.layers[own.to].width > 2 {
                1.0
            } else {
                0.25
            }
        }
        // A recurrent matrix of this size neither loses its state quickly nor blows it up.
        Activation::Tanh if own.delay > 0 => return (3.0 / fan_in as f32).sqrt(),
        _ if own.delay > 0 => 0.25,
        Activation::Tanh | Activation::Linear | Activation::Selu => 1.0,
        // A rectifier passes half of its input, but none comes before the first layer.
        _ if own.from.is_some() => 2.0,
        Activation::Sigmoid => 2.0,
        _ => 1.0,
    } * if own.from.is_none() { 1.0 / GAIN } else { 1.0 };
    (3.0 * variance / (fan_in * peers.max(1)).max(3) as f32).sqrt()
}

/// Draws one link's weights. Bins start at zero, so that every curve starts straight, and so do the
/// rows for unseen and missing categories, which training may never reach.
pub fn randomize_link(parameters: &mut Parameters, link: usize, rng: &mut Rng) {
    let (topology, bound) = (parameters.topology, bound(parameters.topology, link));
    let mut weights = parameters.weights(link);
    weights.map_inplace(|weight| *weight = rng.random_range(-bound..bound));
    if topology.links[link].from.is_none() {
        let mut row = topology.input.dense + topology.input.knots();
        weights.slice_mut(s![topology.input.dense..row, ..]).fill(0.0);
        for &rows in &topology.input.categories {
            row += rows;
            weights.slice_mut(s![row - 2..row, ..]).fill(0.0);
        }
    }
}

pub fn randomize(parameters: &mut Parameters, rng: &mut Rng) {
    let topology = parameters.topology;
    (0..topology.links.len()).for_each(|link| randomize_link(parameters, link, rng));
    for layer in 0..topology.output() {
        // Spread biases put the first layer's bends in different places.
        let is_first = topology.links.iter().any(|link| link.to == layer && link.from.is_none());
        let bound = if is_first && !parameters.layout.repeats[layer] { 0.5 } else { 0.05 };
        parameters.bias(layer).fill_with(|| rng.random_range(-bound..bound));
    }
}

/// Silences the output, and shortens the memory, which suits a forecast.
pub fn start_quietly(parameters: &mut Parameters) {
    let topology = parameters.topology;
    for (index, link) in topology.links.iter().enumerate() {
        let factor = if link.to == topology.output() {
            0.0
        } else if link.delay > 0 {
            0.5
        } else {
            1.0
        };
        parameters.weights(index).map_inplace(|weight| *weight *= factor);
    }
}

/// Sets the output biases to the class proportions, which a rare class would take long to reach.
pub fn start_at_priors<R>(parameters: &mut Parameters, objective: &Objective, examples: &Examples<R>, rows: &[u32]) {
    let mut biases = parameters.bias(parameters.topology.output());
    for (index, &head) in objective.heads.iter().enumerate() {
        let biases = biases.split_off_mut(..head.units()).expect("the heads fit the outputs");
        let Head::Classes(count) = head else {
            biases.fill(0.0);
            continue;
        };
        let mut sums = vec![1.0; count];
        for row in spread(rows.len(), 100_000).map(|at| rows[at] as usize) {
            let label = examples.labels[[row, index]];
            sums[label as usize] += if label.is_nan() { 0.0 } else { examples.weights[row] };
        }
        sums.iter_mut().for_each(|sum| *sum = sum.max(1.0));
        let (total, are_sigmoids) = (sums.iter().sum::<f32>(), count == 2 || objective.loss == Loss::SquaredError);
        for (bias, sum) in biases.iter_mut().rev().zip(sums.iter().rev()) {
            *bias = (sum / if are_sigmoids { total - sum } else { total / count as f32 }).ln();
        }
    }
}
