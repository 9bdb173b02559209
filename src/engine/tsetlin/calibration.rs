//! From sums of votes to probabilities and values.

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::math::loss::Head;

/// `slope × votes + offset` is a number, or a class's logit. Votes count in units of the threshold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Calibration {
    pub slope: f32,
    pub offsets: Vec<f32>,
}

impl Calibration {
    pub fn apply(&self, head: Head, votes: &mut [f32]) {
        votes.iter_mut().zip(&self.offsets).for_each(|(vote, offset)| *vote = self.slope * *vote + offset);
        if head != Head::Number {
            let max = votes.iter().copied().fold(f32::MIN, f32::max);
            votes.iter_mut().for_each(|vote| *vote = (*vote - max).exp());
            let sum: f32 = votes.iter().sum();
            votes.iter_mut().for_each(|vote| *vote /= sum);
        }
    }

    /// Fits to `votes[rows, head width]` and each row's label and weight. With no labels it stays as it is.
    pub fn fit(&mut self, head: Head, votes: ArrayView2<f32>, truth: impl Iterator<Item = (f32, f32)>) {
        let rows = votes.rows().into_iter().zip(truth).filter(|(_, (label, _))| !label.is_nan());
        let rows: Vec<_> = rows.map(|(votes, (label, weight))| (votes.to_vec(), label, weight)).collect();
        if rows.iter().map(|row| row.2).sum::<f32>() <= 0.0 {
            return;
        }
        if head == Head::Number {
            return self.fit_line(&rows);
        }
        (0..8).for_each(|_| self.improve(head, &rows));
    }

    fn fit_line(&mut self, rows: &[(Vec<f32>, f32, f32)]) {
        let total: f32 = rows.iter().map(|row| row.2).sum();
        let mean = |of: &dyn Fn(f32, f32) -> f32| {
            rows.iter().map(|(votes, label, weight)| weight * of(votes[0], *label)).sum::<f32>() / total
        };
        let (x, y) = (mean(&|vote, _| vote), mean(&|_, label| label));
        let slope = mean(&|vote, label| (vote - x) * (label - y)) / mean(&|vote, _| (vote - x).powi(2));
        self.slope = if slope.is_finite() { slope.max(0.0) } else { 0.0 };
        self.offsets[0] = y - self.slope * x;
    }

    /// One damped Newton step on the log loss, with weak priors that keep a clean split from driving it to certainty.
    fn improve(&mut self, head: Head, rows: &[(Vec<f32>, f32, f32)]) {
        const PRIOR_OF_SLOPE: f32 = 0.005;
        const PRIOR_OF_OFFSET: f32 = 2.0;
        let mut slope = (PRIOR_OF_SLOPE * self.slope, PRIOR_OF_SLOPE);
        let mut offsets: Vec<_> =
            self.offsets.iter().map(|offset| (PRIOR_OF_OFFSET * offset, PRIOR_OF_OFFSET)).collect();
        let mut shares = Vec::new();
        for (votes, label, weight) in rows {
            shares.clone_from(votes);
            self.apply(head, &mut shares);
            let expected: f32 = shares.iter().zip(votes).map(|(share, vote)| share * vote).sum();
            slope.0 += weight * (expected - votes[*label as usize]);
            for (class, ((offset, share), vote)) in offsets.iter_mut().zip(&shares).zip(votes).enumerate() {
                slope.1 += weight.abs() * share * (vote - expected).powi(2);
                offset.0 += weight * (share - f32::from(class == *label as usize));
                offset.1 += 2.0 * weight.abs() * share * (1.0 - share);
            }
        }
        self.slope = (self.slope - slope.0 / slope.1).clamp(0.5 * self.slope, 2.0 * self.slope).max(0.01);
        self.offsets
            .iter_mut()
            .zip(offsets)
            .for_each(|(offset, (gradient, bend))| *offset -= (gradient / bend).clamp(-1.0, 1.0));
    }
}
