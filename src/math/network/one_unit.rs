//! Links into a layer of one unit, as the output is for a number or for two classes. A matrix product would
//! spend all but a sixteenth of its work on the padding. Checked by `gradients_match_finite_differences`.

use crate::math::LANES;
use crate::math::simd::{V, dispatch, vectors};
use crate::math::vector::dot_lanes;

/// `sums[rows, LANES] += scale · values[rows, stride] · weights[stride]`.
pub fn forward(values: &[f32], weights: &[f32], scale: f32, sums: &mut [f32]) {
    dispatch!(|simd| {
        for (row, sum) in values.chunks_exact(weights.len()).zip(sums.as_chunks_mut::<LANES>().0) {
            sum[0] += scale * dot_lanes(simd, row, weights).sum();
        }
    });
}

/// `gradient[width, LANES] += values[rows, stride]ᵀ · deltas[rows, LANES]`.
pub fn gradient(values: &[f32], stride: usize, deltas: &[f32], gradient: &mut [f32]) {
    let (deltas, mut slopes) = (deltas.as_chunks::<LANES>().0, gradient.iter_mut().step_by(LANES));
    dispatch!(|simd| {
        let (stride, values) = (vectors(simd, &values[..stride]).len(), vectors(simd, values));
        for column in 0..stride {
            // Four running sums, since each waits for its last addition.
            let [mut a, mut b, mut c, mut d] = [V::splat(simd, 0.0); 4];
            for (row, delta) in values.chunks_exact(stride).zip(deltas) {
                (a, b, c, d) = (b, c, d, V(simd, row[column]).mul_add(delta[0], a));
            }
            let sums = [((a + b) + (c + d)).1];
            for (sum, slope) in bytemuck::cast_slice::<_, f32>(&sums).iter().zip(&mut slopes) {
                *slope += sum;
            }
        }
    });
}
