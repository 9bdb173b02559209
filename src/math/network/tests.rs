use ndarray::{Array2, arr2};
use proptest::prelude::*;
use rand::RngExt;
use rand::seq::IteratorRandom;
use strum::IntoEnumIterator;

use super::*;
use crate::domain::plan::{Activation, Loss};
use crate::math::loss::{Head, Labels, Objective};
use crate::math::optimizer::{Descent, Rule, Step};
use crate::math::simd::on_every_arch;
use crate::math::{Rng, seeded};

fn dense(width: usize) -> InputShape {
    InputShape { dense: width, ..InputShape::default() }
}

fn run(network: &Network, inputs: &[f32], steps: usize) -> (Workspace, Vec<f32>) {
    let mut work = Workspace::default();
    work.start(inputs.len() / steps / network.topology.input.width(), steps).extend(inputs);
    let outputs = network.forward(&mut work, Pass::Train(None)).to_vec();
    (work, outputs)
}

/// The loss and gradient for `labels[heads, rows]`.
fn differentiate(
    network: &Network,
    objective: &Objective,
    inputs: &[f32],
    steps: usize,
    labels: &Array2<f32>,
) -> (f64, Floats) {
    let (mut work, _) = run(network, inputs, steps);
    let lanes = |matrix: &Array2<f32>| -> Floats {
        let rows = matrix.rows().into_iter().flat_map(|row| Floats::from(row.as_slice().unwrap()).to_vec());
        rows.collect::<Vec<_>>()[..].into()
    };
    let labels = Labels { values: lanes(labels), weights: lanes(&labels.map(|_| 1.0)) };
    let (outputs, deltas) = network.outputs_and_deltas(&mut work);
    let loss = objective.gradient(outputs, padded(objective.units()), &labels, deltas, &mut Floats::default());
    let mut gradient = Floats::zeros(network.layout.len);
    network.backward(&mut work, &mut gradient);
    network.finish_gradient(&mut gradient);
    (loss, gradient)
}

const BINS: [Ramp; 3] =
    [Ramp { center: 0.5, scale: 0.5 }, Ramp { center: 0.75, scale: 1.0 }, Ramp { center: 0.125, scale: 2.0 }];

fn randomized(topology: Topology, rng: &mut Rng) -> Network {
    let mut network = Network::new(topology);
    network.update(|mut parameters| {
        for link in 0..parameters.topology.links.len() {
            parameters.weights(link).map_inplace(|weight| *weight = rng.random_range(-0.5..0.5));
            let input = &parameters.topology.input;
            if parameters.topology.links[link].from.is_none()
                && let Some(bins) = input.ramps.first()
            {
                // A ramp table's last row belongs to no bin.
                parameters.weights(link).row_mut(input.dense + bins.len()).fill(0.0);
            }
        }
        for layer in 0..parameters.topology.layers.len() {
            parameters.bias(layer).fill_with(|| rng.random_range(-0.5..0.5));
        }
        parameters.scalars().fill_with(|| rng.random_range(0.3..1.0));
    });
    network
}

/// A chain with extra links of any direction, delayed where they would close a cycle.
fn random_graph(outputs: usize, rng: &mut Rng) -> Topology {
    let input = InputShape { dense: 2, ramps: vec![BINS.into()], categories: vec![3] };
    let hidden: Vec<usize> = (0..rng.random_range(1..4)).map(|_| [1, 3, 5, 17][rng.random_range(0..4)]).collect();
    let mut topology = Topology::chain(input, &hidden, Activation::Tanh, outputs);
    topology.has_scalars = true;
    for layer in &mut topology.layers[..hidden.len()] {
        layer.activation = Activation::iter().choose(rng).unwrap();
    }
    for _ in 0..rng.random_range(0..5) {
        let (from, to) = (rng.random_range(0..=hidden.len()).checked_sub(1), rng.random_range(0..=hidden.len()));
        topology.links.push(Link { from, to, delay: rng.random_range(usize::from(from >= Some(to))..3) });
    }
    topology
}

proptest! {
    #![proptest_config(crate::seeded_cases(40))]

    #[test]
    fn gradients_match_finite_differences(seed: u32) {
        on_every_arch(|| {
            let rng = &mut seeded(seed, 0);
            // One unit alone has a loss and a gradient of its own.
 let first = rng.random_range(0..3);
 let heads = [Head::Classes(3), Head::Number, Head::Classes(2)][first..].to_vec();
            let objective = Objective { heads, loss: Loss::iter().choose(rng).unwrap() };
            let network = randomized(random_graph(objective.units(), rng), rng);
            let (rows, steps) = (2, rng.random_range(1..5));
            let input = |_| [rng.random_range(-1.0..1.0), 0.5, rng.random_range(-0.5..3.0), rng.random_range(-1..3) as f32];
            let inputs: Vec<f32> = (0..rows * steps).flat_map(input).collect();
            let labels = arr2(&[[2.0, 0.0], [0.3, -2.0], [1.0, 0.0]][first..]);
            let (loss, gradient) = differentiate(&network, &objective, &inputs, steps, &labels);

            for index in 0..gradient.len() {
                if network.parameters[index] == 0.0 {
                    assert_eq!(gradient[index], 0.0, "padding at {index} has a gradient");
                    continue;
                }
                let slope = |nudge: f32| {
                    let mut moved = network.clone();
                    moved.update(|parameters| parameters.all[index] += nudge);
                    (differentiate(&moved, &objective, &inputs, steps, &labels).0 - loss) / f64::from(nudge)
                };
                // Where a kink lies within the nudge, the true slope is between the two sides'.
                let (left, right, exact) = (slope(-2e-3), slope(2e-3), f64::from(gradient[index]));
                let slack = 3e-3 * (1.0 + exact.abs() + loss / 5.0);
                assert!(left.min(right) - slack <= exact && exact <= left.max(right) + slack, "{index}: {exact}, not {left} to {right}");
            }
        });
    }
}

#[test]
fn lookups_match_their_dense_form() {
    on_every_arch(|| {
        let shape = InputShape { dense: 1, ramps: vec![BINS.into()], categories: vec![2] };
        let mut sparse = randomized(Topology::chain(shape, &[], Activation::Linear, 70), &mut seeded(0, 0));
        sparse.update(|mut parameters| parameters.weights(0).row_mut(4).fill(0.0));
        let plain =
            Network::with_parameters(Topology::chain(dense(7), &[], Activation::Linear, 70), sparse.parameters.clone());
        for (short, long) in [
            ([0.7, 1.25, 1.0], [0.7, 0.25, -0.5, -0.25, 0.0, 0.0, 1.0]),
            ([0.7, 3.0, 0.0], [0.7, 0.25, 0.25, 1.75, 0.0, 1.0, 0.0]),
            ([0.7, -1.0, -1.0], [0.7, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]),
        ] {
            assert!(run(&sparse, &short, 1).1.iter().zip(run(&plain, &long, 1).1).all(|(a, b)| (a - b).abs() < 1e-6));
        }
    });
}

#[test]
fn shrinking_silences_weak_bins_and_leaves_all_else() {
    on_every_arch(|| {
        let shape = InputShape { dense: 1, ramps: vec![BINS.into()], categories: vec![1] };
        let mut network = Network::new(Topology::chain(shape, &[], Activation::Linear, 2));
        network.update(|mut parameters| {
            parameters.weights(0).assign(&arr2(&[0.1, 0.1, -2.0, 0.0, 0.0, 0.1].map(|weight| [weight; 2])));
            parameters.shrink_bins(0.5);
        });
        assert_eq!(network.weights(0).column(1).to_vec(), [0.1, 0.0, -1.5, 0.0, 0.0, 0.1]);
    });
}

/// Adds an identity link to a linear output, so that the last hidden layer is what is scored.
fn through_tanh(width: usize, inputs: usize, extra: &[Link]) -> Network {
    let mut topology = Topology::chain(dense(inputs), &[width], Activation::Tanh, width);
    topology.has_scalars = true;
    topology.links.extend(extra);
    let mut network = Network::new(topology);
    network.update(|mut parameters| parameters.weights(1).assign(&Array2::eye(width)));
    network
}

#[test]
fn an_edge_scalar_has_its_reference_gradient() {
    let mut network = through_tanh(2, 2, &[]);
    network.update(|mut parameters| {
        parameters.weights(0).assign(&arr2(&[[0.1, 0.2], [-0.3, 0.6]]).t());
        parameters.bias(0)[1] = 0.1;
        parameters.scalars()[0] = 0.5;
    });
    let outputs = run(&network, &[1.0, 2.0], 1).1;
    assert!((outputs[0] - 0.244_919).abs() < 1e-5 && (outputs[1] - 0.500_520).abs() < 1e-5);
    let objective = Objective { heads: vec![Head::Number; 2], loss: Loss::SquaredError };
    let gradient = differentiate(&network, &objective, &[1.0, 2.0], 1, &arr2(&[[1.0], [0.0]])).1;
    assert!((gradient[network.layout.scalars.start] + 0.017_277).abs() < 1e-5);
}

#[test]
fn a_recurrent_weight_has_its_reference_gradient() {
    let mut network = through_tanh(1, 1, &[Link { from: Some(0), to: 0, delay: 1 }]);
    network.update(|mut parameters| {
        parameters.weights(0).fill(0.5);
        parameters.weights(2).fill(0.8);
    });
    assert!((run(&network, &[1.0, 0.0, 0.0], 3).1[0] - 0.275_660).abs() < 1e-5);
    let objective = Objective { heads: vec![Head::Number], loss: Loss::SquaredError };
    let gradient = differentiate(&network, &objective, &[1.0, 0.0, 0.0], 3, &arr2(&[[1.0]])).1;
    assert!((gradient[network.layout.links[2].start] + 0.453_223).abs() < 1e-5);
}

const XOR: [([f32; 2], [f32; 1]); 4] =
    [([0.0, 0.0], [0.0]), ([0.0, 1.0], [1.0]), ([1.0, 0.0], [1.0]), ([1.0, 1.0], [0.0])];

#[test]
fn classic_backpropagation_learns_xor_along_its_reference_path() {
    on_every_arch(|| {
        let mut network = Network::new(Topology::chain(dense(2), &[2], Activation::Sigmoid, 1));
        network.update(|mut parameters| {
            parameters.weights(0).assign(&arr2(&[[0.5, -0.3], [-0.4, 0.6]]));
            parameters.bias(0).copy_from_slice(&[0.1, -0.2]);
            parameters.weights(1).assign(&arr2(&[[0.4], [0.7]]));
            parameters.bias(1)[0] = -0.1;
        });
        let outputs = |network: &Network| XOR.map(|(inputs, _)| 1.0 / (1.0 + (-run(network, &inputs, 1).1[0]).exp()));
        let near = |found: &[f32], expected: &[f32]| found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4);
        assert!(near(&outputs(&network), &[0.604_705, 0.619_943, 0.604_091, 0.619_498]));

        let objective = Objective { heads: vec![Head::Classes(2)], loss: Loss::SquaredError };
        let (mut descent, mut solved_at) = (Descent::new(Rule::Sgd, network.layout.len), None);
        for epoch in 1..=2000 {
            let samples = XOR.iter().map(|(inputs, label)| (&inputs[..], &label[..], 1.0));
            network.learn_sequentially(
                samples,
                &objective,
                &mut descent,
                Step { rate: 0.5, momentum: 0.9, weight_decay: 0.0 },
            );
            let row = [network.weights(1)[[0, 0]], network.weights(1)[[1, 0]], network.bias(1)[0]];
            assert!(epoch > 1 || near(&row, &[0.350_310, 0.666_473, -0.187_994]));
            if outputs(&network).iter().zip(XOR).all(|(output, (_, label))| (output - label[0]).abs() < 0.1) {
                solved_at.get_or_insert(epoch);
            }
        }
        assert_eq!(solved_at, Some(123));
        assert!(near(&outputs(&network), &[0.012_684, 0.989_090, 0.989_061, 0.011_398]));
    });
}

#[test]
fn the_fused_loop_matches_the_general_passes() {
    on_every_arch(|| {
        let objective = Objective { heads: vec![Head::Classes(3), Head::Number], loss: Loss::CrossEntropy };
        let mut fused = randomized(Topology::chain(dense(2), &[19], Activation::Sigmoid, 4), &mut seeded(1, 0));
        let (mut general, len, weights) = (fused.clone(), fused.layout.len, fused.layout.weights);
        let (mut first, mut second) = (Descent::new(Rule::Sgd, len), Descent::new(Rule::Sgd, len));
        let step = Step { rate: 0.1, momentum: 0.5, weight_decay: 0.01 };
        for (inputs, labels) in [([0.3, -1.0], [2.0, 0.5]), ([1.0, 0.2], [0.0, -1.0]), ([-0.4, 0.9], [1.0, 0.1])] {
            let loss =
                fused.learn_sequentially([(&inputs[..], &labels[..], 1.0)].into_iter(), &objective, &mut first, step);
            let (expected, mut gradient) =
                differentiate(&general, &objective, &inputs, 1, &arr2(&labels.map(|label| [label])));
            general.update(|parameters| second.step(parameters.all, &mut [&mut gradient], weights, step));
            assert!((loss - expected).abs() < 1e-5);
        }
        assert!(fused.parameters.iter().zip(general.parameters.iter()).all(|(a, b)| (a - b).abs() < 1e-5));
    });
}
