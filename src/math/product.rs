//! The matrix product behind every forward and backward pass.
//!
//! A tile of the result stays in registers while the inner dimension runs. The left matrix is read
//! a float at a time through strides, so its transpose is free, and nothing is packed.
//! Checked by `matches_the_naive_product`.
#![allow(unsafe_code)]

use super::LANES;
use super::simd::{Simd, dispatch};

/// The left matrix: element (i, k) is `data[i * row_stride + k * inner_stride]`.
#[derive(Clone, Copy)]
pub struct Left<'a> {
    data: &'a [f32],
    rows: usize,
    inner: usize,
    row_stride: usize,
    inner_stride: usize,
}

impl<'a> Left<'a> {
    /// The first `columns` of each of `rows` rows that lie `stride` apart.
    #[inline]
    pub fn new(data: &'a [f32], rows: usize, columns: usize, stride: usize) -> Self {
        assert!(rows == 0 || columns == 0 || (rows - 1) * stride + columns <= data.len());
        Self { data, rows, inner: columns, row_stride: stride, inner_stride: 1 }
    }

    #[inline]
    pub fn transposed(self) -> Self {
        Self {
            rows: self.inner,
            inner: self.rows,
            row_stride: self.inner_stride,
            inner_stride: self.row_stride,
            ..self
        }
    }
}

/// What the product is added to.
#[derive(Clone, Copy)]
pub enum Onto<'a> {
    Zero,
    /// The same row for every row of the result.
    Bias(&'a [f32]),
    Result,
}

/// `result[rows, width] = onto + scale * left[rows, inner] * right[inner, width]`.
pub fn multiply(left: Left, right: &[f32], width: usize, scale: f32, onto: Onto, result: &mut [f32]) {
    assert!(width.is_multiple_of(LANES) && left.inner * width <= right.len() && left.rows * width <= result.len());
    super::parallel::give_way(left.rows * left.inner * width + 10_000);
    let result = result.as_mut_ptr();
    let (onto, onto_stride) = match onto {
        Onto::Zero => (std::ptr::null(), 0),
        Onto::Bias(bias) => (bias[..width].as_ptr(), 0),
        Onto::Result => (result.cast_const(), width),
    };
    let product = Product { left, right: right.as_ptr(), width, scale, onto, onto_stride, result };
    // SAFETY: the assertions here and in `Left::new` bound every matrix.
    dispatch!(|simd| unsafe { product.run(simd) });
}

#[derive(Clone, Copy)]
struct Product<'a> {
    left: Left<'a>,
    right: *const f32,
    width: usize,
    scale: f32,
    onto: *const f32,
    onto_stride: usize,
    result: *mut f32,
}

impl Product<'_> {
    /// Covers the columns with the widest tiles that leave registers for the operands.
    #[inline(always)]
    unsafe fn run<S: Simd>(self, simd: S) {
        let mut column = 0;
        while column < self.width {
            let vectors = (self.width - column) / S::F32_LANES;
            // SAFETY: each strip is no wider than what is left.
            column += unsafe {
                if self.left.rows == 1 && vectors >= 8 {
                    self.tile::<S, 1, 8>(simd, 0, column);
                    8 * S::F32_LANES
                } else if vectors >= 4 && S::REGISTER_COUNT >= 32 {
                    self.strip::<S, 6, 4>(simd, column)
                } else if vectors >= 2 && S::REGISTER_COUNT >= 32 {
                    self.strip::<S, 8, 2>(simd, column)
                } else if vectors >= 2 {
                    self.strip::<S, 6, 2>(simd, column)
                } else {
                    self.strip::<S, 8, 1>(simd, column)
                }
            };
        }
    }

    /// Fills `VECTORS` vectors of every row, and returns how many columns that is.
    #[inline(always)]
    unsafe fn strip<S: Simd, const ROWS: usize, const VECTORS: usize>(self, simd: S, column: usize) -> usize {
        let mut row = 0;
        while row < self.left.rows {
            let left = self.left.rows - row;
            // SAFETY: each tile is no taller than what is left.
            row += unsafe {
                // Eight rows go faster as 4 + 4 than as 6 + 2.
                if left >= ROWS && (left != 8 || ROWS == 8) {
                    self.tile::<S, ROWS, VECTORS>(simd, row, column)
                } else if left >= 4 {
                    self.tile::<S, 4, VECTORS>(simd, row, column)
                } else if left >= 2 {
                    self.tile::<S, 2, VECTORS>(simd, row, column)
                } else {
                    self.tile::<S, 1, VECTORS>(simd, row, column)
                }
            };
        }
        VECTORS * S::F32_LANES
    }

    /// Fills one tile, and returns its height. Every element sums its terms in the same order
    /// whatever the tile, so a row's result does not depend on its batch.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        self,
        simd: S,
        row: usize,
        column: usize,
    ) -> usize {
        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
        let mut left = self.left.data.as_ptr().wrapping_add(row * self.left.row_stride);
        let mut right = self.right.wrapping_add(column);
        // SAFETY: the caller keeps the tile inside the result, and so inside the operands.
        unsafe {
            for _ in 0..self.left.inner {
                let terms = right.cast::<[S::f32s; VECTORS]>().read_unaligned();
                for i in 0..ROWS {
                    let factor = simd.splat_f32s(*left.add(i * self.left.row_stride));
                    for j in 0..VECTORS {
                        sums[i][j] = simd.mul_add_e_f32s(factor, terms[j], sums[i][j]);
                    }
                }
                left = left.wrapping_add(self.left.inner_stride);
                right = right.wrapping_add(self.width);
            }
            let scale = simd.splat_f32s(self.scale);
            for i in 0..ROWS {
                let result = self.result.add((row + i) * self.width + column).cast::<S::f32s>();
                let onto = self.onto.wrapping_add((row + i) * self.onto_stride + column).cast::<S::f32s>();
                for j in 0..VECTORS {
                    let base = if self.onto.is_null() { simd.splat_f32s(0.0) } else { onto.add(j).read_unaligned() };
                    result.add(j).write_unaligned(simd.mul_add_e_f32s(sums[i][j], scale, base));
                }
            }
        }
        ROWS
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::{seeded, simd::on_every_arch};
    use ndarray::{Array2, Axis};
    use rand::RngExt;

    #[test]
    fn matches_the_naive_product() {
        let mut rng = seeded(0, 0);
        on_every_arch(|| {
            for case in 0..120 {
                let (rows, inner, width) =
                    (rng.random_range(1..20), rng.random_range(0..20), 16 * rng.random_range(1..10));
                let mut random =
                    |rows, columns| Array2::from_shape_fn((rows, columns), |_| rng.random_range(-1.0..1.0_f32));
                let (a, b, bias, mut result) =
                    (random(rows, inner), random(inner, width), random(1, width), random(rows, width));
                let (onto, base) = match case % 3 {
                    0 => (Onto::Zero, Array2::zeros((rows, width))),
                    1 => (Onto::Bias(bias.as_slice().unwrap()), bias.select(Axis(0), &vec![0; rows])),
                    _ => (Onto::Result, result.clone()),
                };
                let flipped: Vec<f32> = a.t().iter().copied().collect();
                let left = match case % 2 {
                    0 => Left::new(a.as_slice().unwrap(), rows, inner, inner),
                    _ => Left::new(&flipped, inner, rows, rows).transposed(),
                };
                multiply(left, b.as_slice().unwrap(), width, 0.5, onto, result.as_slice_mut().unwrap());
                assert!((result - base - a.dot(&b) * 0.5).iter().all(|error| error.abs() < 1e-5));
            }
        });
    }
}
