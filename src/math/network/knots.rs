//! Between the rows of the ramp tables in a matrix `[rows, width]` and the knots that `lookup` reads.
//!
//! Each loop goes along whole rows, so that no addition waits for the one before.

use super::{InputShape, Ramp};
use crate::math::Floats;
use crate::math::simd::{V, dispatch, vectors, vectors_mut};
use crate::math::vector::{add_scaled_with, dot_lanes};

/// Each table's bins, and its place among the rows of the knots.
#[inline(always)]
fn tables(shape: &InputShape, width: usize) -> impl Iterator<Item = (&[Ramp], std::ops::Range<usize>)> {
    shape.ramps.iter().scan(0, move |end, bins| {
        let start = std::mem::replace(end, *end + (bins.len() + 1) * width);
        Some((&bins[..], start..*end))
    })
}

pub fn derive(shape: &InputShape, weights: &[f32], width: usize, knots: &mut Floats) {
    knots.grow(shape.knots() * width);
    for (bins, place) in tables(shape, width) {
        let rows = weights[shape.dense * width..][place.clone()].chunks_exact(width).zip(bins);
        let (mut knot, later) = knots[place].split_at_mut(width);
        knot.fill(0.0);
        dispatch!(|simd| {
            for (row, bin) in rows.clone() {
                add_scaled_with(simd, knot, -bin.center * bin.scale, row);
            }
            for ((row, bin), next) in rows.zip(later.chunks_exact_mut(width)) {
                for ((next, &knot), &row) in
                    vectors_mut(simd, next).iter_mut().zip(vectors(simd, knot)).zip(vectors(simd, row))
                {
                    *next = V(simd, row).mul_add(bin.scale, V(simd, knot)).1;
                }
                knot = next;
            }
        });
    }
}

/// Turns the gradient of the knots, which `lookup` left in the ramp tables, into that of their rows.
pub fn gather(shape: &InputShape, gradient: &mut [f32], width: usize) {
    for (bins, place) in tables(shape, width) {
        // The last row ends up zero, so meanwhile it holds the sum of the knots' gradients.
        let (rows, total) = gradient[shape.dense * width..][place].split_at_mut(bins.len() * width);
        dispatch!(|simd| {
            // Each row first becomes the sum over the knots that lie after its bin's start.
            for row in rows.chunks_exact_mut(width).rev() {
                for (row, total) in vectors_mut(simd, row).iter_mut().zip(vectors_mut(simd, total)) {
                    (*row, *total) = (*total, (V(simd, *total) + V(simd, *row)).1);
                }
            }
            for (row, bin) in rows.chunks_exact_mut(width).zip(bins) {
                for (row, &total) in vectors_mut(simd, row).iter_mut().zip(vectors(simd, total)) {
                    *row = (V(simd, total).mul_add(-bin.center, V(simd, *row)) * bin.scale).1;
                }
            }
        });
        total.fill(0.0);
    }
}

/// Takes `amount` off the root mean square of each bin's row, down to nothing. A bin that only noise
/// moves thus stays silent, and the curve bends only where the data keeps asking for it.
pub fn shrink(shape: &InputShape, weights: &mut [f32], width: usize, units: usize, amount: f32) {
    let (rows, amount) = (&mut weights[shape.dense * width..][..shape.knots() * width], amount * (units as f32).sqrt());
    dispatch!(|simd| {
        for row in rows.chunks_exact_mut(width) {
            let kept = (1.0 - amount / dot_lanes(simd, row, row).sum().sqrt()).max(0.0);
            for weight in vectors_mut(simd, row) {
                *weight = (V(simd, *weight) * kept).1;
            }
        }
    });
}
