//! Categories and piecewise-linear bins, without the wide product that their dense form would need.
//!
//! A category adds one row of the matrix. A number with n bins stands for n inputs, each a
//! [`Ramp`](super::Ramp). Their product with the matrix is linear between whole
//! positions, so it is an interpolation between two *knots*, which are running sums of the rows.
//! A table has one row for each knot, and the last, which belongs to no bin, stays zero.
//! Checked by `lookups_match_their_dense_form`.

use super::InputShape;
use crate::math::simd::{Simd, V, dispatch, vectors, vectors_mut};

/// Vectors of a row that stay in registers while the tables are walked.
const HELD: usize = 4;

/// A row of the tables that an input selects, and for a ramp how far it lies towards the next.
#[derive(Clone, Copy, Default)]
pub struct Pick {
    row: u32,
    share: f32,
    /// 0 if the input selects nothing, else 1.
    presence: f32,
}

/// Decodes the positions and indices of `inputs[rows, shape.width()]`, once for all passes.
pub fn pick(shape: &InputShape, inputs: &[f32], picks: &mut Vec<Pick>) {
    picks.clear();
    if shape.width() == shape.dense {
        return;
    }
    for input in inputs.chunks_exact(shape.width()) {
        let mut first = 0;
        let lasts = shape
            .ramps
            .iter()
            .map(|bins| (bins.len() + 1, bins.len() - 1))
            .chain(shape.categories.iter().map(|&rows| (rows, rows - 1)));
        picks.extend(lasts.zip(&input[shape.dense..]).map(|((rows, last), &position)| {
            let row = (position as u32).min(last as u32);
            let presence = f32::from(position >= 0.0);
            first += rows as u32;
            Pick { row: first - rows as u32 + row, share: (position - row as f32) * presence, presence }
        }));
    }
}

/// Adds `scale` times what each row's picks select to `sums[rows, width]`.
pub fn add(
    shape: &InputShape,
    picks: &[Pick],
    weights: &[f32],
    knots: &[f32],
    width: usize,
    scale: f32,
    sums: &mut [f32],
) {
    dispatch!(|simd| {
        let tables = Tables { ramps: shape.ramps.len(), stride: vectors(simd, &sums[..width]).len() };
        let (knots, rows) = (vectors(simd, knots), vectors(simd, &weights[shape.dense * width..]));
        let sums = vectors_mut(simd, sums).chunks_exact_mut(tables.stride);
        for (picks, sums) in picks.chunks_exact(shape.width() - shape.dense).zip(sums) {
            let (held, rest) = sums.as_chunks_mut::<HELD>();
            for (index, sums) in held.iter_mut().enumerate() {
                tables.add(simd, picks, knots, rows, index * HELD, scale, sums);
            }
            for (index, sum) in rest.iter_mut().enumerate() {
                tables.add(simd, picks, knots, rows, held.len() * HELD + index, scale, std::array::from_mut(sum));
            }
        }
    });
}

/// Adds each row of `deltas[rows, width]` to the table rows of `gradient` that its picks select.
pub fn scatter(shape: &InputShape, picks: &[Pick], deltas: &[f32], width: usize, gradient: &mut [f32]) {
    dispatch!(|simd| {
        let tables = Tables { ramps: shape.ramps.len(), stride: vectors(simd, &deltas[..width]).len() };
        let gradient = vectors_mut(simd, &mut gradient[shape.dense * width..]);
        let deltas = vectors(simd, deltas).chunks_exact(tables.stride);
        for (picks, deltas) in picks.chunks_exact(shape.width() - shape.dense).zip(deltas) {
            let (held, rest) = deltas.as_chunks::<HELD>();
            for (index, &deltas) in held.iter().enumerate() {
                tables.scatter(simd, picks, index * HELD, deltas, gradient);
            }
            for (index, &delta) in rest.iter().enumerate() {
                tables.scatter(simd, picks, held.len() * HELD + index, [delta], gradient);
            }
        }
    });
}

#[derive(Clone, Copy)]
struct Tables {
    /// How many of a row's picks are ramps. They come first.
    ramps: usize,
    /// Vectors in a table row.
    stride: usize,
}

#[allow(clippy::needless_range_loop, clippy::too_many_arguments)]
impl Tables {
    #[inline(always)]
    fn add<S: Simd, const N: usize>(
        self,
        simd: S,
        picks: &[Pick],
        knots: &[S::f32s],
        rows: &[S::f32s],
        column: usize,
        scale: f32,
        sums: &mut [S::f32s; N],
    ) {
        let (mut low, mut high) = ([V::splat(simd, 0.0); N], [V::splat(simd, 0.0); N]);
        for pick in &picks[..self.ramps] {
            let pair = &knots[pick.row as usize * self.stride + column..][..self.stride + N];
            for j in 0..N {
                low[j] = V(simd, pair[j]).mul_add(pick.presence - pick.share, low[j]);
                high[j] = V(simd, pair[self.stride + j]).mul_add(pick.share, high[j]);
            }
        }
        for pick in &picks[self.ramps..] {
            let row = &rows[pick.row as usize * self.stride + column..][..N];
            for j in 0..N {
                low[j] = V(simd, row[j]).mul_add(pick.presence, low[j]);
            }
        }
        for j in 0..N {
            sums[j] = (low[j] + high[j]).mul_add(scale, V(simd, sums[j])).1;
        }
    }

    #[inline(always)]
    fn scatter<S: Simd, const N: usize>(
        self,
        simd: S,
        picks: &[Pick],
        column: usize,
        deltas: [S::f32s; N],
        gradient: &mut [S::f32s],
    ) {
        for (table, pick) in picks.iter().enumerate() {
            let shares = [pick.presence - pick.share, pick.share];
            for (next, &share) in shares[..if table < self.ramps { 2 } else { 1 }].iter().enumerate() {
                let row = &mut gradient[(pick.row as usize + next) * self.stride + column..][..N];
                for j in 0..N {
                    row[j] = V(simd, deltas[j]).mul_add(share, V(simd, row[j])).1;
                }
            }
        }
    }
}
