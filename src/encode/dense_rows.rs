//! A network's input rows, and their gathering into batches.

use ndarray::{Array2, Axis};

use crate::math::LANES;

/// Input rows, `[rows, width]`, and for a sequence the steps before them.
pub struct DenseRows {
    pub(super) rows: Array2<f32>,
    pub(super) past: Option<(Array2<f32>, Vec<u32>, usize)>,
}

impl DenseRows {
    pub fn steps(&self) -> usize {
        1 + self.past.as_ref().map_or(0, |&(_, _, length)| length)
    }

    #[inline]
    pub fn row(&self, row: u32) -> &[f32] {
        &self.rows.as_slice().expect("rows are contiguous")[row as usize * self.rows.ncols()..][..self.rows.ncols()]
    }

    pub fn append(&mut self, more: Self) {
        self.rows.append(Axis(0), more.rows.view()).expect("the rows are equally wide");
    }

    /// Appends these rows' inputs, step by step.
    pub fn gather(&self, rows: &[u32], batch: &mut Vec<f32>) {
        if let Some((steps, starts, length)) = &self.past {
            for step in 0..*length {
                gather(steps, rows.iter().map(|&row| starts[row as usize] as usize + step), batch);
            }
        }
        gather(&self.rows, rows.iter().map(|&row| row as usize), batch);
    }
}

/// A call to copy each short row would cost more than the copy. Such a row is copied with what follows
/// it, as one vector, and the next row overwrites the excess.
#[inline]
fn gather(matrix: &Array2<f32>, rows: impl ExactSizeIterator<Item = usize> + Clone, batch: &mut Vec<f32>) {
    let (all, width) = (matrix.as_slice().expect("rows are contiguous"), matrix.ncols());
    if width > LANES {
        // Asking for the ends of all rows first lets their waits for memory overlap.
        std::hint::black_box(rows.clone().map(|row| all[row * width] + all[(row + 1) * width - 1]).sum::<f32>());
        return rows.for_each(|row| batch.extend_from_slice(&all[row * width..][..width]));
    }
    let (start, end) = (batch.len(), batch.len() + rows.len() * width);
    batch.resize(end + LANES, 0.0);
    for (at, row) in rows.enumerate() {
        let (from, to) = (&all[row * width..], &mut batch[start + at * width..]);
        match from.first_chunk::<LANES>().zip(to.first_chunk_mut()) {
            Some((from, to)) => *to = *from,
            None => copy_last_row(&from[..width], to),
        }
    }
    batch.truncate(end);
}

/// Apart, or the compiler makes one call of both copies.
#[inline(never)]
fn copy_last_row(from: &[f32], to: &mut [f32]) {
    to[..from.len()].copy_from_slice(from);
}
