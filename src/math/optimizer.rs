//! Optimisers that need one gradient for each step: AdamW, SGD with momentum, and iRPROP−.

use serde::{Deserialize, Serialize};

use super::simd::{Simd, V, dispatch, vectors_mut};
use super::{Floats, LANES};

/// The short memory of squared gradients suits runs of a few thousand steps.
const ADAM_SQUARE_DECAY: f32 = 0.95;

/// Parameters from which a step is worth handing to other threads.
const SHARED_FROM: usize = 32_768;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    Adam,
    Sgd,
    Rprop,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// For iRPROP−, the first step's size.
    pub rate: f32,
    pub momentum: f32,
    pub weight_decay: f32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Descent {
    rule: Rule,
    steps: u32,
    /// Adam's mean gradient, SGD's velocity, or iRPROP−'s last gradient.
    pub(super) first: Floats,
    /// Adam's mean squared gradient, or iRPROP−'s step size.
    second: Floats,
}

/// The same stretch of every per-parameter buffer.
struct Part<'a> {
    parameters: &'a mut [f32],
    gradient: &'a mut [f32],
    first: &'a mut [f32],
    second: &'a mut [f32],
}

impl Descent {
    pub fn new(rule: Rule, len: usize) -> Self {
        Self { rule, steps: 0, first: Floats::zeros(len), second: Floats::zeros(len) }
    }

    /// Moves the parameters against the sum of `gradients`, and clears those. Only the first
    /// `weights` parameters decay. Several gradients come from several threads, which share this work too.
    pub fn step(&mut self, parameters: &mut [f32], gradients: &mut [&mut [f32]], weights: usize, step: Step) {
        self.steps = self.steps.saturating_add(1);
        let (rule, steps, len) = (self.rule, self.steps, parameters.len());
        let (gradient, others) = gradients.split_first_mut().expect("there is a gradient");
        let whole = Part { parameters, gradient, first: &mut self.first, second: &mut self.second };
        if others.is_empty() || len < SHARED_FROM {
            others.iter_mut().for_each(|other| super::vector::drain_into(whole.gradient, other));
            return whole.update(rule, steps, weights, step);
        }
        let size = len.div_ceil(others.len() + 1).next_multiple_of(LANES);
        let mut others: Vec<_> = others.iter_mut().map(|other| other.chunks_mut(size)).collect();
        let mut rest = whole;
        let parts = (0..len).step_by(size).map(|start| {
            let others: Vec<&mut [f32]> = others.iter_mut().filter_map(Iterator::next).collect();
            (rest.split_off(size), others, weights.saturating_sub(start))
        });
        super::parallel::map(parts, |(part, others, weights)| {
            others.into_iter().for_each(|other| super::vector::drain_into(part.gradient, other));
            part.update(rule, steps, weights, step);
        });
    }
}

impl<'a> Part<'a> {
    fn split_off(&mut self, len: usize) -> Self {
        let front = |buffer: &mut &'a mut [f32]| buffer.split_off_mut(..len.min(buffer.len())).expect("in range");
        Self {
            parameters: front(&mut self.parameters),
            gradient: front(&mut self.gradient),
            first: front(&mut self.first),
            second: front(&mut self.second),
        }
    }

    fn update(mut self, rule: Rule, steps: u32, weights: usize, step: Step) {
        for (part, step) in [(self.split_off(weights), step), (self, Step { weight_decay: 0.0, ..step })] {
            dispatch!(|simd| part.update_with(simd, rule, steps, step));
        }
    }

    #[inline(always)]
    fn update_with<S: Simd>(self, simd: S, rule: Rule, steps: u32, step: Step) {
        let Step { rate, momentum, weight_decay } = step;
        let state = vectors_mut(simd, self.first).iter_mut().zip(vectors_mut(simd, self.second));
        let all = vectors_mut(simd, self.parameters).iter_mut().zip(vectors_mut(simd, self.gradient)).zip(state);
        let zero = simd.splat_f32s(0.0);
        match rule {
            Rule::Adam => {
                // Within a few hundred steps the corrections for starting at zero round to 1.
                let filled = |decay: f32| {
                    if steps as f32 * (1.0 - decay) > 18.0 {
                        1.0
                    } else {
                        (1.0 - f64::from(decay).powf(steps.into())) as f32
                    }
                };
                let root = filled(ADAM_SQUARE_DECAY).sqrt();
                let unbiased = rate * root / filled(momentum);
                let kept = (1.0 - rate * weight_decay).max(0.0);
                for ((w, g), (m, v)) in all {
                    let g = V(simd, std::mem::replace(g, zero));
                    let mean = V(simd, *m).mul_add(momentum, g * (1.0 - momentum)).flush();
                    let square =
                        V(simd, *v).mul_add(ADAM_SQUARE_DECAY, (g * (1.0 - ADAM_SQUARE_DECAY)).mul_add(g, 1e-30));
                    let change = mean / (square.sqrt() + 1e-8 * root);
                    (*w, *m, *v) = (change.mul_add(-unbiased, V(simd, *w) * kept).flush().1, mean.1, square.1);
                }
            }
            Rule::Sgd => {
                for ((w, g), (velocity, _)) in all {
                    descend(w, velocity, V(simd, std::mem::replace(g, zero)), step);
                }
            }
            Rule::Rprop => {
                for ((w, g), (last, size)) in all {
                    let g = V(simd, *w).mul_add(weight_decay, V(simd, std::mem::replace(g, zero)));
                    let old = if steps == 1 { V::splat(simd, rate) } else { V(simd, *size) };
                    let agreement = sign(g) * V(simd, *last);
                    let new = agreement.if_above(
                        0.0,
                        (old * 1.2).min(50.0),
                        (-agreement).if_above(0.0, (old * 0.5).max(1e-6), old),
                    );
                    // After a flip the weight stays put, and the next step neither grows nor shrinks.
                    let direction = (-agreement).if_above(0.0, 0.0, sign(g));
                    let moved = (V(simd, *w) - direction * new).max(-1500.0).min(1500.0);
                    (*w, *last, *size) = (moved.1, direction.1, new.1);
                }
            }
        }
    }
}

/// One step of SGD with momentum: v ← μ·v − η·(g + λ·w), then w ← w + v.
#[inline(always)]
pub(super) fn descend<S: Simd>(weight: &mut S::f32s, velocity: &mut S::f32s, gradient: V<S>, step: Step) {
    let (simd, old) = (gradient.0, V(gradient.0, *weight));
    let drift = V(simd, *velocity).mul_add(step.momentum, old * (-step.rate * step.weight_decay)).flush();
    let change = gradient.mul_add(-step.rate, drift);
    (*weight, *velocity) = ((old + change).1, change.1);
}

#[inline(always)]
fn sign<S: Simd>(value: V<S>) -> V<S> {
    value.if_above(0.0, 1.0, (-value).if_above(0.0, -1.0, 0.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::simd::on_every_arch;

    /// A weight's path from 1 under these gradients.
    fn check_path(rule: Rule, step: Step, gradients: &[f32], expected: &[f32]) {
        on_every_arch(|| {
            let (mut descent, mut parameters) = (Descent::new(rule, 16), Floats::from(&[1.0][..]));
            for (&gradient, expected) in gradients.iter().zip(expected) {
                descent.step(&mut parameters, &mut [&mut Floats::from(&[gradient][..])], 16, step);
                assert!((parameters[0] - expected).abs() < 1e-5, "{rule:?}: {} is not {expected}", parameters[0]);
                assert_eq!(parameters[1], 0.0, "padding moved");
            }
        });
    }

    #[test]
    fn each_rule_follows_its_formula() {
        let step = Step { rate: 0.1, momentum: 0.9, weight_decay: 0.0 };
        check_path(Rule::Sgd, step, &[2.0, 1.0], &[0.8, 0.52]);
        check_path(Rule::Sgd, Step { weight_decay: 0.5, ..step }, &[2.0], &[0.75]);
        check_path(Rule::Adam, Step { weight_decay: 0.5, ..step }, &[2.0, 1.0], &[0.85, 0.713_569]);
        check_path(Rule::Rprop, step, &[2.0, 1.0, -3.0, -3.0, 0.0], &[0.9, 0.78, 0.78, 0.84, 0.84]);
    }
}
