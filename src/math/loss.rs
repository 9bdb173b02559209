//! From a network's outputs to predictions, losses and gradients.
//!
//! Each lane holds one row, so sums over classes need no shuffles. Checked by
//! `gradients_match_finite_differences`.

use serde::{Deserialize, Serialize};

use super::simd::{Simd, V, dispatch, vectors, vectors_mut};
use super::{Floats, LANES};
use crate::domain::plan::Loss;

/// Up to this many output units are quicker to move one by one than by transposing.
const FEW_UNITS: usize = 3;

/// What one target is to an engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Head {
    Number,
    Classes(usize),
}

impl Head {
    /// Columns of a prediction: a value, or a probability for each class.
    pub fn width(self) -> usize {
        match self {
            Self::Number => 1,
            Self::Classes(count) => count,
        }
    }

    /// Output units of a network, which needs only one for two classes.
    pub fn units(self) -> usize {
        if self == Self::Classes(2) { 1 } else { self.width() }
    }
}

/// Each head with its columns in a prediction.
pub fn columns(heads: &[Head]) -> impl Iterator<Item = (Head, std::ops::Range<usize>)> {
    heads.iter().scan(0, |start, &head| {
        *start += head.width();
        Some((head, *start - head.width()..*start))
    })
}

/// Replaces one head's outputs with the gradient of `weight` × loss, and returns that product.
/// The label is the number itself, or the index of the class.
#[inline(always)]
pub(super) fn differentiate<S: Simd>(head: Head, loss: Loss, units: &mut [S::f32s], label: V<S>, weight: V<S>) -> V<S> {
    let simd = label.0;
    let z = V(simd, units[0]);
    let (value, slope) = match (head, loss) {
        (Head::Number, Loss::AbsoluteError) => ((z - label).abs(), z.if_above(label, 1.0, -1.0)),
        (Head::Number, Loss::Huber) => {
            let slope = (z - label).max(-1.0).min(1.0);
            (slope * slope.mul_add(-0.5, z - label), slope)
        }
        (Head::Number, _) => ((z - label) * (z - label) * 0.5, z - label),
        (Head::Classes(2), Loss::SquaredError) => squared_sigmoid(z, label),
        (Head::Classes(2), _) => {
            // Written with e^−|z|, which cannot overflow.
            let tail = (-z.abs()).exp();
            let p = z.if_above(0.0, 1.0, tail) / (tail + 1.0);
            (z.max(0.0) - z * label + (tail + 1.0).ln(), p - label)
        }
        (Head::Classes(_), Loss::SquaredError) => {
            let mut total = V::splat(simd, 0.0);
            for (class, unit) in units.iter_mut().enumerate() {
                let (value, slope) = squared_sigmoid(V(simd, *unit), is_class(label, class));
                (total, *unit) = (total + value, (slope * weight).1);
            }
            return total * weight;
        }
        (Head::Classes(_), _) => {
            let mut own = V::splat(simd, 0.0);
            for (class, &unit) in units.iter().enumerate() {
                own = is_class(label, class).mul_add(V(simd, unit), own);
            }
            let (max, sum) = exponentiate(simd, units);
            let share = 1.0 / sum;
            for (class, unit) in units.iter_mut().enumerate() {
                *unit = ((V(simd, *unit) * share - is_class(label, class)) * weight).1;
            }
            return (sum.ln() + max - own) * weight;
        }
    };
    units[0] = (slope * weight).1;
    value * weight
}

#[inline(always)]
fn squared_sigmoid<S: Simd>(z: V<S>, target: V<S>) -> (V<S>, V<S>) {
    let output = z.sigmoid();
    let error = output - target;
    (error * error * 0.5, error * (output * (1.0 - output)))
}

#[inline(always)]
fn is_class<S: Simd>(label: V<S>, class: usize) -> V<S> {
    (label - class as f32).abs().if_above(0.5, 0.0, 1.0)
}

/// Replaces each z with e^(z − max), which cannot overflow, and returns the maximum and the sum.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, units: &mut [S::f32s]) -> (V<S>, V<S>) {
    let (mut max, mut sum) = (V(simd, units[0]), V::splat(simd, 0.0));
    for &unit in units.iter() {
        max = max.max(V(simd, unit));
    }
    for unit in units {
        *unit = (V(simd, *unit) - max).exp().1;
        sum = sum + V(simd, *unit);
    }
    (max, sum)
}

/// Replaces one head's outputs with its prediction. Two classes leave the second's probability.
#[inline(always)]
fn finish<S: Simd>(simd: S, head: Head, loss: Loss, units: &mut [S::f32s]) {
    let mut sum = V::splat(simd, 0.0);
    match (head, loss) {
        (Head::Number, _) => return,
        (Head::Classes(2), _) => return units[0] = V(simd, units[0]).sigmoid().1,
        (Head::Classes(_), Loss::SquaredError) => {
            for unit in units.iter_mut() {
                *unit = V(simd, *unit).sigmoid().1;
                sum = sum + V(simd, *unit);
            }
        }
        (Head::Classes(_), _) => sum = exponentiate(simd, units).1,
    }
    let share = 1.0 / sum;
    for unit in units {
        *unit = (V(simd, *unit) * share).1;
    }
}

/// A network's heads, and the loss that they are trained with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Objective {
    pub heads: Vec<Head>,
    pub loss: Loss,
}

/// The labels and weights of a batch, each `[heads, padded rows]`. A masked label has weight 0.
#[derive(Clone, Default)]
pub struct Labels {
    pub values: Floats,
    pub weights: Floats,
}

impl Objective {
    pub fn units(&self) -> usize {
        self.heads.iter().map(|head| head.units()).sum()
    }

    pub fn width(&self) -> usize {
        self.heads.iter().map(|head| head.width()).sum()
    }

    /// Writes the gradient for `outputs[rows, stride]` into `deltas`, and returns the weighted sum of losses.
    pub fn gradient(
        &self,
        outputs: &[f32],
        stride: usize,
        labels: &Labels,
        deltas: &mut [f32],
        scratch: &mut Floats,
    ) -> f64 {
        let (count, rows) = (self.units(), outputs.len() / stride);
        if let [head] = self.heads[..]
            && count == 1
        {
            return self.gradient_of_one_unit(head, outputs, stride, labels, deltas, scratch);
        }
        scratch.grow(super::padded(count) * LANES);
        dispatch!(|simd| {
            let lanes = lanes_of(simd);
            let (values, weights) = (vectors(simd, &labels.values), vectors(simd, &labels.weights));
            let per_head = super::padded(rows) / lanes;
            let mut total = V::splat(simd, 0.0);
            for (block, (outputs, deltas)) in
                outputs.chunks(lanes * stride).zip(deltas.chunks_mut(lanes * stride)).enumerate()
            {
                rows_to_lanes(outputs, stride, count, lanes, scratch);
                let mut units = vectors_mut(simd, scratch);
                for (index, &head) in self.heads.iter().enumerate() {
                    let (own, at) =
                        (units.split_off_mut(..head.units()).expect("counted above"), index * per_head + block);
                    total = total + differentiate(head, self.loss, own, V(simd, values[at]), V(simd, weights[at]));
                }
                if lanes == LANES && count > FEW_UNITS && deltas.len() == LANES * stride {
                    super::transpose(scratch, LANES, count, LANES, deltas, stride);
                    continue;
                }
                for (lane, row) in deltas.chunks_exact_mut(stride).enumerate() {
                    for (delta, unit) in row[..count].iter_mut().zip(scratch.chunks_exact(lanes)) {
                        *delta = unit[lane];
                    }
                }
            }
            f64::from(total.sum())
        })
    }

    /// The commonest case. With all rows moved before any is read, no vector waits for its lanes to be stored.
    fn gradient_of_one_unit(
        &self,
        head: Head,
        outputs: &[f32],
        stride: usize,
        labels: &Labels,
        deltas: &mut [f32],
        scratch: &mut Floats,
    ) -> f64 {
        let rows = outputs.len() / stride;
        scratch.grow(rows);
        let units = &mut scratch[..super::padded(rows)];
        units[rows..].fill(0.0);
        units.iter_mut().zip(outputs.chunks_exact(stride)).for_each(|(unit, row)| *unit = row[0]);
        let total = dispatch!(|simd| {
            let truth = vectors(simd, &labels.values).iter().zip(vectors(simd, &labels.weights));
            let mut total = V::splat(simd, 0.0);
            for (unit, (&label, &weight)) in vectors_mut(simd, units).iter_mut().zip(truth) {
                total =
                    total + differentiate(head, self.loss, std::slice::from_mut(unit), V(simd, label), V(simd, weight));
            }
            total.sum()
        });
        deltas.chunks_exact_mut(stride).zip(units).for_each(|(row, unit)| row[0] = *unit);
        total.into()
    }

    /// Writes the predictions for `outputs[rows, stride]` into `predictions[rows, width]`.
    pub fn predict(&self, outputs: &[f32], stride: usize, predictions: &mut [f32], scratch: &mut Floats) {
        let (count, width) = (self.units(), self.width());
        scratch.grow(super::padded(count) * LANES);
        dispatch!(|simd| {
            let lanes = lanes_of(simd);
            for (outputs, predictions) in outputs.chunks(lanes * stride).zip(predictions.chunks_mut(lanes * width)) {
                rows_to_lanes(outputs, stride, count, lanes, scratch);
                let (mut unit, mut column) = (0, 0);
                for &head in &self.heads {
                    let units = &mut scratch[unit * lanes..][..head.units() * lanes];
                    finish(simd, head, self.loss, vectors_mut(simd, units));
                    for (lane, row) in predictions.chunks_exact_mut(width).enumerate() {
                        let row = &mut row[column..column + head.width()];
                        if head == Head::Classes(2) {
                            (row[0], row[1]) = (1.0 - units[lane], units[lane]);
                            continue;
                        }
                        for (prediction, unit) in row.iter_mut().zip(units.chunks_exact(lanes)) {
                            *prediction = unit[lane];
                        }
                    }
                    (unit, column) = (unit + head.units(), column + head.width());
                }
            }
        });
    }
}

#[inline(always)]
fn lanes_of<S: Simd>(_: S) -> usize {
    S::F32_LANES
}

/// Transposes the first `count` columns of up to `lanes` rows.
#[inline(always)]
fn rows_to_lanes(rows: &[f32], stride: usize, count: usize, lanes: usize, scratch: &mut [f32]) {
    if lanes == LANES && count > FEW_UNITS && rows.len() > 2 * stride {
        return super::transpose(rows, stride, rows.len() / stride, count, scratch, LANES);
    }
    if rows.len() < lanes * stride {
        scratch[..count * lanes].fill(0.0);
    }
    for (lane, row) in rows.chunks_exact(stride).enumerate() {
        for (&value, unit) in row[..count].iter().zip(scratch.chunks_exact_mut(lanes)) {
            unit[lane] = value;
        }
    }
}
