//! Turns rows into columns, sixteen by sixteen. Checked by `matches_the_definition`.

use super::LANES;

/// Turns `matrix[rows, stride]` into `result[columns, result_stride]`. Both strides are padded, the result
/// has room for padded `columns`, and what lies past `rows` in it is set to zero.
pub fn transpose(matrix: &[f32], stride: usize, rows: usize, columns: usize, result: &mut [f32], result_stride: usize) {
    let (matrix, result) = (matrix.as_chunks::<LANES>().0, result.as_chunks_mut::<LANES>().0);
    let (stride, result_stride) = (stride / LANES, result_stride / LANES);
    #[cfg(target_arch = "x86_64")]
    if let pulp::Arch::V4(simd) = super::simd::arch() {
        return simd.vectorize(super::simd::once(
            #[inline(always)]
            || {
                each_square(
                    matrix,
                    stride,
                    rows,
                    columns,
                    result,
                    result_stride,
                    #[inline(always)]
                    |square| by_zipping(simd, square),
                )
            },
        ));
    }
    each_square(matrix, stride, rows, columns, result, result_stride, |square| {
        std::array::from_fn(|column| square.each_ref().map(|row| row[column]))
    });
}

type Square = [[f32; LANES]; LANES];

#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn each_square(
    matrix: &[[f32; LANES]],
    stride: usize,
    rows: usize,
    columns: usize,
    result: &mut [[f32; LANES]],
    result_stride: usize,
    turn: impl Fn(Square) -> Square,
) {
    for top in 0..rows.div_ceil(LANES) {
        for left in 0..columns.div_ceil(LANES) {
            let mut square = [[0.0; LANES]; LANES];
            for row in 0..LANES {
                if top * LANES + row < rows {
                    square[row] = matrix[(top * LANES + row) * stride + left];
                }
            }
            let square = turn(square);
            for column in 0..LANES {
                result[(left * LANES + column) * result_stride + top] = square[column];
            }
        }
    }
}

/// Zipping the upper half of the rows with the lower half four times over is a transposition.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn by_zipping(simd: pulp::x86::V4, square: Square) -> Square {
    use std::arch::x86_64::__m512;
    let front = bytemuck::cast([0_u32, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23]);
    let back = bytemuck::cast([8_u32, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31]);
    let mut rows: [__m512; LANES] = bytemuck::cast(square);
    for _ in 0..4 {
        let old = rows;
        for row in 0..LANES / 2 {
            rows[2 * row] = simd.avx512f._mm512_permutex2var_ps(old[row], front, old[row + LANES / 2]);
            rows[2 * row + 1] = simd.avx512f._mm512_permutex2var_ps(old[row], back, old[row + LANES / 2]);
        }
    }
    bytemuck::cast(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_definition() {
        crate::math::simd::on_every_arch(|| {
            let (matrix, mut result): (Vec<f32>, _) = ((1..=19 * 48).map(|at| at as f32).collect(), [-1.0; 48 * 32]);
            transpose(&matrix, 48, 19, 35, &mut result, 32);
            assert!((0..35 * 32).all(|at| result[at] == matrix.get(at % 32 * 48 + at / 32).copied().unwrap_or(0.0)));
        });
    }
}
