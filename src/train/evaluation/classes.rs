//! How well a category is predicted, at every threshold.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::encode::Target;
use crate::math::statistics::argmax;
use crate::train::roc::Cut;
use crate::train::score::Outcomes;

/// The distance along a curve from one point that is kept to the next.
const RESOLUTION: f64 = 0.005;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Confusion {
    pub classes: Vec<String>,
    /// Rows of each actual class (outer) under each predicted class (inner), weighted.
    pub matrix: Vec<Vec<f64>>,
}

/// The rates when rows with a probability of `threshold` or more are called positive.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RocPoint {
    pub threshold: f32,
    pub true_positive_rate: f64,
    pub false_positive_rate: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PrecisionRecallPoint {
    pub threshold: f32,
    pub precision: f64,
    pub recall: f64,
}

/// The loosest cut that rejects this share of the other classes, and the share of the positive class that passes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SignalEfficiency {
    pub background_rejection: f64,
    pub signal_efficiency: f64,
    pub threshold: f32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct CalibrationBin {
    pub rows: usize,
    /// The mean probability.
    pub predicted: f64,
    /// The share of the rows that had the class.
    pub observed: f64,
}

impl Confusion {
    pub fn new(outcomes: &Outcomes, target: &Target) -> Self {
        let matrix = outcomes.confusion(target).rows().into_iter().map(|row| row.to_vec()).collect();
        Self { classes: target.classes().to_vec(), matrix }
    }
}

pub struct Curves {
    cuts: Vec<Cut>,
    all: Cut,
}

impl Curves {
    /// `None` unless both sides have weight.
    pub fn new(outcomes: &Outcomes, class: usize) -> Option<Self> {
        let cuts = outcomes.cuts(class, usize::MAX);
        let all = *cuts.last().filter(|all| all.positives > 0.0 && all.negatives > 0.0)?;
        Some(Self { cuts, all })
    }

    fn rates(&self, cut: &Cut) -> (f64, f64) {
        (cut.positives / self.all.positives, cut.negatives / self.all.negatives)
    }

    /// A few hundred cuts, with both ends.
    fn thinned(&self) -> impl Iterator<Item = &Cut> {
        let mut reached = f64::NEG_INFINITY;
        self.cuts.iter().filter(move |cut| {
            let (passed, let_through) = self.rates(cut);
            let is_kept = passed + let_through >= reached + RESOLUTION || cut.threshold == self.all.threshold;
            reached = if is_kept { passed + let_through } else { reached };
            is_kept
        })
    }

    pub fn roc(&self) -> Vec<RocPoint> {
        let point = |cut: &Cut| {
            let (true_positive_rate, false_positive_rate) = self.rates(cut);
            RocPoint { threshold: cut.threshold, true_positive_rate, false_positive_rate }
        };
        self.thinned().map(point).collect()
    }

    pub fn precision_recall(&self) -> Vec<PrecisionRecallPoint> {
        let point = |cut: &Cut| PrecisionRecallPoint {
            threshold: cut.threshold,
            precision: cut.positives / (cut.positives + cut.negatives),
            recall: self.rates(cut).0,
        };
        self.thinned().map(point).filter(|point| point.precision.is_finite()).collect()
    }

    pub fn signal_efficiency(&self) -> Vec<SignalEfficiency> {
        let at = |background_rejection: f64| {
            let cut = self.cuts.iter().take_while(|cut| self.rates(cut).1 <= 1.0 - background_rejection + 1e-12).last();
            let (signal_efficiency, threshold) = cut.map_or((0.0, 1.0), |cut| (self.rates(cut).0, cut.threshold));
            SignalEfficiency { background_rejection, signal_efficiency, threshold }
        };
        [0.7, 0.9, 0.95, 0.99, 0.999].map(at).into()
    }
}

/// Ten equal ranges of probability, without the empty ones.
pub fn calibration(outcomes: &Outcomes, positive: Option<usize>) -> Vec<CalibrationBin> {
    let mut bins = vec![(0.0, CalibrationBin::default()); 10];
    for (output, label, weight) in outcomes.rows() {
        let class = positive.unwrap_or_else(|| argmax(output));
        let (total, bin) = &mut bins[((output[class] * 10.0) as usize).min(9)];
        *total += weight;
        bin.rows += 1;
        bin.predicted += weight * f64::from(output[class]);
        bin.observed += weight * f64::from(label as usize == class);
    }
    let filled = bins.into_iter().filter(|&(total, _)| total > 0.0);
    filled
        .map(|(total, bin)| CalibrationBin { predicted: bin.predicted / total, observed: bin.observed / total, ..bin })
        .collect()
}
