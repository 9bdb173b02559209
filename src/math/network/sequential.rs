//! Classic per-sample backpropagation for one hidden layer, fused into a single loop.
//!
//! With one row to a step, the general passes spend their time between kernels. This loop uses the
//! same activations, losses and update rule, and `the_fused_loop_matches_the_general_passes`.

use super::{Network, transpose};
use crate::math::loss::{Objective, differentiate};
use crate::math::optimizer::{Descent, Step, descend};
use crate::math::simd::{Simd, V, dispatch, vectors, vectors_mut};
use crate::math::{Floats, activation, padded};

/// One buffer, parameters or velocities, cut into the network's parts.
struct Parts<'a> {
    /// `[inputs, padded hidden]`.
    first: &'a mut [f32],
    /// The transpose of the second matrix, `[outputs, padded hidden]`, since outputs are few.
    second: Floats,
    hidden_bias: &'a mut [f32],
    /// Each output's bias, repeated in every lane.
    output_bias: Floats,
}

impl Network {
    pub fn suits_sequential_loop(&self) -> bool {
        let topology = &self.topology;
        topology.layers.len() == 2 && !topology.has_scalars && topology.input.width() == topology.input.dense
    }

    /// Takes an SGD step for each `(inputs, labels, weight)`, and returns the weighted sum of losses.
    pub fn learn_sequentially<'a>(
        &mut self,
        samples: impl Iterator<Item = (&'a [f32], &'a [f32], f32)>,
        objective: &Objective,
        descent: &mut Descent,
        step: Step,
    ) -> f64 {
        let mut parameters = std::mem::take(&mut self.parameters);
        let total = dispatch!(|simd| {
            let (mut weights, mut velocity) = (self.cut(simd, &mut parameters), self.cut(simd, &mut descent.first));
            let total = self.run(simd, samples, objective, &mut weights, &mut velocity, step);
            let copies = [(weights.second, weights.output_bias), (velocity.second, velocity.output_bias)];
            for (buffer, (second, output_bias)) in [&mut parameters, &mut descent.first].into_iter().zip(copies) {
                self.put_back(simd, &second, &output_bias, buffer);
            }
            total
        });
        self.parameters = parameters;
        self.derive(true);
        total
    }

    fn cut<'a, S: Simd>(&self, _: S, buffer: &'a mut [f32]) -> Parts<'a> {
        let (hidden, outputs) = self.topology.shape(1);
        let mut second = Floats::default();
        transpose(&buffer[self.layout.links[1].clone()], hidden, outputs, &mut second);
        let biases = buffer[self.layout.biases[1].clone()].iter();
        let output_bias =
            biases.flat_map(|&bias| std::iter::repeat_n(bias, S::F32_LANES)).collect::<Vec<_>>()[..].into();
        let ranges = [self.layout.links[0].clone(), self.layout.biases[0].clone()];
        let [first, hidden_bias] = buffer.get_disjoint_mut(ranges).expect("the layout's parts are apart");
        Parts { first, second, hidden_bias, output_bias }
    }

    fn put_back<S: Simd>(&self, _: S, second: &[f32], output_bias: &[f32], buffer: &mut [f32]) {
        let (hidden, outputs) = self.topology.shape(1);
        for output in 0..outputs {
            buffer[self.layout.biases[1].start + output] = output_bias[output * S::F32_LANES];
            for unit in 0..hidden {
                buffer[self.layout.links[1].start + unit * padded(outputs) + output] =
                    second[output * padded(hidden) + unit];
            }
        }
    }

    #[inline(always)]
    fn run<'a, S: Simd>(
        &self,
        simd: S,
        samples: impl Iterator<Item = (&'a [f32], &'a [f32], f32)>,
        objective: &Objective,
        weights: &mut Parts,
        velocity: &mut Parts,
        step: Step,
    ) -> f64 {
        let (hidden, outputs) = self.topology.shape(1);
        let (function, zero) = (self.topology.layers[0].activation, V::splat(simd, 0.0));
        // 1 for real units. The weights from padding must stay 0, though a sigmoid gives it a value.
        let real = Floats::from(&vec![1.0; hidden][..]);
        let real = vectors(simd, &real);
        let stride = real.len();
        let (mut values, mut slopes, mut units) = (vec![zero; stride], vec![zero; stride], vec![zero.1; outputs]);
        let (w1, v1) = (vectors_mut(simd, weights.first), vectors_mut(simd, velocity.first));
        let (w2, v2) = (vectors_mut(simd, &mut weights.second), vectors_mut(simd, &mut velocity.second));
        let (b1, u1) = (vectors_mut(simd, weights.hidden_bias), vectors_mut(simd, velocity.hidden_bias));
        let (b2, u2) = (vectors_mut(simd, &mut weights.output_bias), vectors_mut(simd, &mut velocity.output_bias));
        let (undecayed, mut total) = (Step { weight_decay: 0.0, ..step }, 0.0);
        for (inputs, labels, weight) in samples {
            for j in 0..stride {
                // Four running sums shorten the chain of additions that the next sample waits for.
                let (mut a, mut b, mut c, mut d) = (V(simd, b1[j]), zero, zero, zero);
                for (i, &input) in inputs.iter().enumerate() {
                    (a, b, c, d) = (b, c, d, V(simd, w1[i * stride + j]).mul_add(input, a));
                }
                (values[j], slopes[j]) = activation::evaluate(function, (a + b) + (c + d));
            }
            for (k, unit) in units.iter_mut().enumerate() {
                let mut sum = zero;
                for j in 0..stride {
                    sum = values[j].mul_add(V(simd, w2[k * stride + j]), sum);
                }
                *unit = (V(simd, b2[k]) + sum.sum()).1;
            }
            let mut rest = &mut units[..];
            for (&head, &label) in objective.heads.iter().zip(labels) {
                let (label, weight) = if label.is_nan() { (0.0, 0.0) } else { (label, weight) };
                let own = rest.split_off_mut(..head.units()).expect("the heads fit the outputs");
                total += f64::from(
                    differentiate(head, objective.loss, own, V::splat(simd, label), V::splat(simd, weight)).first(),
                );
            }
            for j in 0..stride {
                let mut delta = zero;
                for (k, &unit) in units.iter().enumerate() {
                    delta = (V(simd, w2[k * stride + j]) * slopes[j]).mul_add(V(simd, unit), delta);
                    descend(
                        &mut w2[k * stride + j],
                        &mut v2[k * stride + j],
                        values[j] * V(simd, real[j]) * V(simd, unit),
                        step,
                    );
                }
                descend(&mut b1[j], &mut u1[j], delta, undecayed);
                for (i, &input) in inputs.iter().enumerate() {
                    descend(&mut w1[i * stride + j], &mut v1[i * stride + j], delta * input, step);
                }
            }
            for (k, &unit) in units.iter().enumerate() {
                descend(&mut b2[k], &mut u2[k], V(simd, unit), undecayed);
            }
        }
        total
    }
}
