//! The Kolmogorov–Smirnov test of whether a class scores alike on training and held-out rows.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::encode::Target;
use crate::math::statistics::effective_size;
use crate::train::score::Outcomes;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Overtraining {
    pub class: String,
    /// The largest gap between the two weighted distributions of the class's probability.
    pub ks_statistic: f64,
    /// Below 0.01, the version has memorised its training rows, or the held-out rows differ.
    pub p_value: f64,
}

pub fn check(target: &Target, train: &Outcomes, held_out: &Outcomes) -> Vec<Overtraining> {
    let by_class = |outcomes: &Outcomes| {
        let mut classes = vec![Vec::new(); target.classes().len()];
        outcomes
            .rows()
            .for_each(|(output, label, weight)| classes[label as usize].push((output[label as usize], weight)));
        classes
    };
    let classes = target.classes().iter().zip(by_class(train).into_iter().zip(by_class(held_out)));
    let checks = classes.filter_map(|(class, (train, held_out))| {
        let (ks_statistic, p_value) = kolmogorov_smirnov(&train, &held_out)?;
        Some(Overtraining { class: class.clone(), ks_statistic, p_value })
    });
    checks.collect()
}

/// The statistic and its p-value for two samples of (value, weight).
fn kolmogorov_smirnov(first: &[(f32, f64)], second: &[(f32, f64)]) -> Option<(f64, f64)> {
    let mut steps = Vec::new();
    let mut sizes = [0.0; 2];
    for ((sample, sign), size) in [(first, 1.0), (second, -1.0)].into_iter().zip(&mut sizes) {
        let total = Some(sample.iter().map(|pair| pair.1).sum::<f64>()).filter(|&total| total > 0.0)?;
        steps.extend(sample.iter().map(|&(value, weight)| (value, sign * weight / total)));
        *size = effective_size(sample.iter().map(|pair| pair.1));
    }
    steps.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut gap, mut largest) = (0.0, 0.0);
    for tied in steps.chunk_by(|a, b| a.0 == b.0) {
        gap += tied.iter().map(|step| step.1).sum::<f64>();
        largest = f64::max(largest, gap.abs());
    }
    let z = largest * (sizes[0] * sizes[1] / (sizes[0] + sizes[1])).sqrt();
    let series = (1..=100).map(|j| 2.0 * (-1_f64).powi(j - 1) * (-2.0 * f64::from(j * j) * z * z).exp());
    Some((largest, if z < 0.2 { 1.0 } else { series.sum::<f64>().clamp(0.0, 1.0) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shifted_integers_give_the_reference_values() {
        let integers = |from: u8| (from..from + 10).map(|value| (f32::from(value), 1.0)).collect::<Vec<_>>();
        let (statistic, p) = kolmogorov_smirnov(&integers(1), &integers(4)).unwrap();
        assert!((statistic - 0.3).abs() < 1e-9 && (p - 0.759_098).abs() < 1e-6, "{statistic} {p}");
    }
}
