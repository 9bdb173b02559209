//! Activations with their slopes, and dropout. Checked by `gradients_match_finite_differences`.

use super::simd::{Simd, V, dispatch, vectors_mut};
use super::{LANES, Rng};
use crate::domain::plan::Activation;

/// The activation of `z`, and its derivative there.
#[inline(always)]
pub fn evaluate<S: Simd>(activation: Activation, z: V<S>) -> (V<S>, V<S>) {
    match activation {
        Activation::Linear => (z, V::splat(z.0, 1.0)),
        Activation::Relu => (z.max(0.0), z.if_above(0.0, 1.0, 0.0)),
        Activation::LeakyRelu => (z.max(z * 0.01), z.if_above(0.0, 1.0, 0.01)),
        Activation::Elu => exponential_linear(z, 1.0, 1.0),
        Activation::Selu => exponential_linear(z, 1.050_701, 1.758_099_3),
        Activation::Gelu => {
            // The tanh form of GELU, written with the sigmoid that it equals.
            let square = z * z;
            gated(z, z * square.mul_add(0.071_354_81, 1.595_769), square.mul_add(0.214_064_44, 1.595_769))
        }
        Activation::Swish => gated(z, z, V::splat(z.0, 1.0)),
        Activation::Sigmoid => {
            let a = z.sigmoid();
            (a, a * (1.0 - a))
        }
        Activation::Tanh => {
            let a = 1.0 - 2.0 / ((z + z).exp() + 1.0);
            (a, 1.0 - a * a)
        }
    }
}

#[inline(always)]
fn exponential_linear<S: Simd>(z: V<S>, slope: f32, floor: f32) -> (V<S>, V<S>) {
    let curve = z.exp() * floor;
    (z.if_above(0.0, z * slope, curve - floor), z.if_above(0.0, slope, curve))
}

/// z·sigmoid(u), given u and its derivative.
#[inline(always)]
fn gated<S: Simd>(z: V<S>, u: V<S>, du: V<S>) -> (V<S>, V<S>) {
    let gate = u.sigmoid();
    let a = z * gate;
    (a, (a * du).mul_add(1.0 - gate, gate))
}

/// Replaces each value with its activation.
pub fn apply(activation: Activation, values: &mut [f32]) {
    dispatch!(|simd| {
        for value in vectors_mut(simd, values) {
            *value = evaluate(activation, V(simd, *value)).0.1;
        }
    });
}

/// Replaces each value with its activation, and keeps the slopes for the backward pass.
pub fn apply_with_slopes(
    activation: Activation,
    values: &mut [f32],
    slopes: &mut [f32],
    dropout: Option<&mut Dropout>,
) {
    dispatch!(|simd| {
        let pairs = vectors_mut(simd, values).iter_mut().zip(vectors_mut(simd, slopes));
        match dropout {
            None => {
                for (value, slope) in pairs {
                    let (a, da) = evaluate(activation, V(simd, *value));
                    (*value, *slope) = (a.1, da.1);
                }
            }
            Some(dropout) => {
                let mut state = *dropout.lanes(simd);
                for (value, slope) in pairs {
                    let keep = dropout.draw(simd, &mut state);
                    let (a, da) = evaluate(activation, V(simd, *value));
                    (*value, *slope) = ((a * keep).1, (da * keep).1);
                }
                *dropout.lanes(simd) = state;
            }
        }
    });
}

/// Drops units at random and scales up the rest, with one congruential generator in each lane.
#[derive(Clone)]
pub struct Dropout {
    state: [u32; LANES],
    threshold: u32,
    gain: f32,
}

impl Dropout {
    pub fn new(rate: f32, rng: &mut Rng) -> Option<Self> {
        use rand::RngExt;
        (rate > 0.0).then(|| Self {
            state: rng.random(),
            threshold: (rate * u32::MAX as f32) as u32,
            gain: 1.0 / (1.0 - rate),
        })
    }

    #[inline(always)]
    fn lanes<S: Simd>(&mut self, _: S) -> &mut S::u32s {
        &mut S::as_mut_simd_u32s(&mut self.state).0[0]
    }

    #[inline(always)]
    fn draw<S: Simd>(&self, simd: S, state: &mut S::u32s) -> V<S> {
        *state = simd.add_u32s(simd.mul_u32s(*state, simd.splat_u32s(747_796_405)), simd.splat_u32s(2_891_336_453));
        let kept = simd.greater_than_u32s(*state, simd.splat_u32s(self.threshold));
        V(simd, simd.select_f32s(kept, simd.splat_f32s(self.gain), simd.splat_f32s(0.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::{Floats, seeded, simd::on_every_arch};

    #[test]
    fn activations_have_their_textbook_values() {
        use Activation::*;
        on_every_arch(|| {
            for (activation, expected) in [
                (Linear, [-1.0, 2.0]),
                (Relu, [0.0, 2.0]),
                (LeakyRelu, [-0.01, 2.0]),
                (Elu, [-0.632_121, 2.0]),
                (Selu, [-1.111_331, 2.101_402]),
                (Gelu, [-0.158_808, 1.954_598]),
                (Swish, [-0.268_941, 1.761_594]),
                (Sigmoid, [0.268_941, 0.880_797]),
                (Tanh, [-0.761_594, 0.964_028]),
            ] {
                let mut values = Floats::from(&[-1.0, 2.0][..]);
                apply(activation, &mut values);
                assert!(values.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{activation:?}: {values:?}");
            }
        });
    }

    #[test]
    fn dropout_drops_its_share_and_keeps_the_mean() {
        on_every_arch(|| {
            let (mut values, mut slopes) = (Floats::from(&[1.0; 16_000][..]), Floats::zeros(16_000));
            let mut dropout = Dropout::new(0.25, &mut seeded(0, 0));
            apply_with_slopes(Activation::Relu, &mut values, &mut slopes, dropout.as_mut());
            let dropped = values.iter().filter(|&&value| value == 0.0).count();
            assert!((3800..4200).contains(&dropped) && values == slopes);
            assert!((values.iter().sum::<f32>() / 16_000.0 - 1.0).abs() < 0.02);
        });
    }
}
