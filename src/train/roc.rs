//! Cuts on a class's probability, and the area under their ROC curve.

use super::score::Outcomes;
use crate::math::statistics::spread;

impl Outcomes {
    /// One class against the rest: at each distinct score, from the highest, the weights at or above it.
    pub fn cuts(&self, class: usize, most_rows: usize) -> Vec<Cut> {
        let score = |row: usize| self.outputs[row * self.head.width() + class];
        let mut ranked: Vec<(f32, u32)> = spread(self.len(), most_rows).map(|row| (score(row), row as u32)).collect();
        ranked.sort_unstable_by_key(|&(score, _)| std::cmp::Reverse(score.to_bits()));
        let mut cut = Cut::default();
        let cuts = ranked.chunk_by(|a, b| a.0 == b.0).map(|tied| {
            cut.threshold = tied[0].0;
            for &(_, row) in tied {
                let is_positive = self.labels[row as usize] as usize == class;
                *(if is_positive { &mut cut.positives } else { &mut cut.negatives }) += self.weights[row as usize];
            }
            cut
        });
        cuts.collect()
    }

    pub(super) fn roc_auc(&self, positive: Option<usize>) -> Option<f64> {
        let classes = self.head.width();
        if let Some(class) = positive.or((classes == 2).then_some(1)) {
            return area_under(&self.cuts(class, usize::MAX));
        }
        // A sort for each of many classes would take longer than a small job.
        let areas: Vec<f64> =
            (0..classes).filter_map(|class| area_under(&self.cuts(class, (100_000 / classes).max(2000)))).collect();
        (!areas.is_empty()).then(|| areas.iter().sum::<f64>() / areas.len() as f64)
    }
}

/// The weights of the rows whose score reaches a threshold.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cut {
    pub threshold: f32,
    pub positives: f64,
    pub negatives: f64,
}

/// The weighted share of pairs in which the positive row scores higher, with ties counting half.
fn area_under(cuts: &[Cut]) -> Option<f64> {
    let all = cuts.last().filter(|all| all.positives > 0.0 && all.negatives > 0.0)?;
    let steps = [Cut::default()].into_iter().chain(cuts.iter().copied()).zip(cuts);
    let area: f64 =
        steps.map(|(from, to)| (to.negatives - from.negatives) * (from.positives + to.positives) / 2.0).sum();
    Some(area / (all.positives * all.negatives))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::loss::Head;

    #[test]
    fn the_area_under_the_roc_curve_counts_negative_weights_with_their_sign() {
        let rows = [(0.9, 1.0, 2.0), (0.3, 1.0, 1.0), (0.6, 0.0, -1.0), (0.5, 0.0, 2.0), (0.1, 0.0, 1.0)];
        let outcomes = Outcomes {
            head: Head::Classes(2),
            outputs: rows.iter().flat_map(|row| [1.0 - row.0, row.0]).collect(),
            labels: rows.iter().map(|row| row.1).collect(),
            weights: rows.iter().map(|row| row.2).collect(),
            abstained: 0,
        };
        assert!((outcomes.roc_auc(None).unwrap() - 5.0 / 6.0).abs() < 1e-12);
    }
}
