//! Sums over padded vectors.

use super::simd::{Simd, V, dispatch, vectors, vectors_mut};

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    dispatch!(|simd| dot_lanes(simd, a, b).sum())
}

#[inline(always)]
pub(super) fn dot_lanes<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> V<S> {
    let mut sum = V::splat(simd, 0.0);
    for (&a, &b) in vectors(simd, a).iter().zip(vectors(simd, b)) {
        sum = V(simd, a).mul_add(V(simd, b), sum);
    }
    sum
}

/// `sum += factor * term`.
pub fn add_scaled(sum: &mut [f32], factor: f32, term: &[f32]) {
    dispatch!(|simd| add_scaled_with(simd, sum, factor, term));
}

#[inline(always)]
pub(super) fn add_scaled_with<S: Simd>(simd: S, sum: &mut [f32], factor: f32, term: &[f32]) {
    for (sum, &term) in vectors_mut(simd, sum).iter_mut().zip(vectors(simd, term)) {
        *sum = V(simd, term).mul_add(factor, V(simd, *sum)).1;
    }
}

/// Adds `term` to `sum` and clears it.
pub fn drain_into(sum: &mut [f32], term: &mut [f32]) {
    dispatch!(|simd| {
        for (sum, term) in vectors_mut(simd, sum).iter_mut().zip(vectors_mut(simd, term)) {
            *sum = simd.add_f32s(*sum, std::mem::replace(term, simd.splat_f32s(0.0)));
        }
    });
}

pub fn scale(values: &mut [f32], factor: f32) {
    dispatch!(|simd| {
        for value in vectors_mut(simd, values) {
            *value = (V(simd, *value) * factor).1;
        }
    });
}
