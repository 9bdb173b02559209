//! Event weights, which count alike in training and in every score.

use indexmap::IndexMap;
use ndarray::{Array2, ArrayView1};

use crate::domain::plan::WeightNormalization;
use crate::domain::{Code, ColumnType, Definition, Plan, Result, Table, Warning, excerpt};
use crate::encode::Target;

/// Each row's weight, scaled to a mean size of 1 so that the column's unit cannot matter.
/// A row without a weight gets the mean size of the others.
pub fn read(
    table: &Table,
    definition: &Definition,
    plan: &Plan,
    targets: &[Target],
    labels: &Array2<f32>,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<f32>> {
    let column = definition.declared(ColumnType::Weight).find_map(|name| table.column(name));
    let normalization = plan.weight_normalization.unwrap_or_default();
    if column.is_none() && normalization == WeightNormalization::None {
        return Ok(vec![1.0; table.rows()]);
    }
    let mut weights = vec![1.0; table.rows()];
    if let Some(column) = column {
        let given: Vec<Option<f64>> = column.map(|cell| definition.settings(&column.name).number(cell)).collect();
        let size = mean_size(given.iter().flatten().copied());
        weights = given.iter().map(|weight| weight.map_or(1.0, |weight| weight / size)).collect();
    }
    for (target, labels) in targets.iter().zip(labels.columns()) {
        check_sums(target, &class_sums(target, labels, &weights))?;
    }
    let mut categories = targets.iter().zip(labels.columns()).filter(|(target, _)| !target.classes().is_empty());
    match (normalization, categories.next(), categories.next()) {
        (WeightNormalization::None, ..) => {}
        (_, Some((target, labels)), None) => {
            normalize(normalization, &class_sums(target, labels, &weights), labels, &mut weights)
        }
        _ => {
            return Err(Code::InvalidPlan.because("`weight_normalization` needs exactly one target that is a category"));
        }
    }
    for (target, labels) in targets.iter().zip(labels.columns()) {
        warnings.extend(slighted_class(target, &class_sums(target, labels, &weights)));
    }
    let size = mean_size(weights.iter().copied());
    Ok(weights.into_iter().map(|weight| (weight / size) as f32).collect())
}

fn mean_size(weights: impl Iterator<Item = f64> + Clone) -> f64 {
    let count = weights.clone().count() as f64;
    weights.map(|weight| weight.abs() / count).sum::<f64>().max(f64::MIN_POSITIVE)
}

/// Each class's rows and their weight. A number has one class.
fn class_sums<W: Copy + Into<f64>>(target: &Target, labels: ArrayView1<f32>, weights: &[W]) -> Vec<(f64, f64)> {
    let mut sums = vec![(0.0, 0.0); target.head().width()];
    for (&label, &weight) in labels.iter().zip(weights).filter(|(label, _)| !label.is_nan()) {
        let sum = &mut sums[if target.classes().is_empty() { 0 } else { label as usize }];
        *sum = (sum.0 + 1.0, sum.1 + weight.into());
    }
    sums
}

fn check_sums(target: &Target, sums: &[(f64, f64)]) -> Result<()> {
    let Some(class) = sums.iter().position(|&(_, weight)| weight <= 0.0) else { return Ok(()) };
    let class = target.classes().get(class).map(|label| format!("class `{}` of ", excerpt(label))).unwrap_or_default();
    let message = format!(
        "the weights of {class}`{}` sum to 0 or less, so there is nothing to learn; check the weight column",
        target.name
    );
    Err(Code::InvalidWeights.because(message).in_column(&target.name))
}

fn normalize(mode: WeightNormalization, sums: &[(f64, f64)], labels: ArrayView1<f32>, weights: &mut [f64]) {
    for (weight, &label) in weights.iter_mut().zip(labels).filter(|(_, label)| !label.is_nan()) {
        let (rows, sum) = sums[label as usize];
        *weight *= if mode == WeightNormalization::EqualNumEvents { sums[0].0 } else { rows } / sum;
    }
}

fn slighted_class(target: &Target, sums: &[(f64, f64)]) -> Option<Warning> {
    let (rows, weight) = sums.iter().fold((0.0, 0.0), |all, own| (all.0 + own.0, all.1 + own.1));
    let is_slighted =
        |&(own_rows, own): &(f64, f64)| own / weight < 0.02 / sums.len() as f64 && own / weight < 0.5 * own_rows / rows;
    let class = sums.iter().position(is_slighted)?;
    let message = format!(
        "class `{}` holds {:.2e} of the weight, so it is hardly learned; set `weight_normalization` to `equal_num_events`",
        excerpt(&target.classes()[class]),
        sums[class].1 / weight
    );
    Some(Warning::about(&target.name, "slight_class_weight", message))
}

/// For each category target, the class proportions that its probabilities assume.
pub fn proportions(
    targets: &[Target],
    labels: &Array2<f32>,
    weights: &[f32],
) -> IndexMap<String, IndexMap<String, f64>> {
    let categories = targets.iter().zip(labels.columns()).filter(|(target, _)| !target.classes().is_empty());
    let shares = categories.map(|(target, labels)| {
        let sums = class_sums(target, labels, weights);
        let total: f64 = sums.iter().map(|&(_, weight)| weight).sum();
        (
            target.name.to_string(),
            target.classes().iter().cloned().zip(sums.iter().map(|&(_, weight)| weight / total)).collect(),
        )
    });
    shares.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalization_matches_tmva() {
        let (labels, sums) = (ndarray::array![0.0, 0.0, 0.0, 1.0, 1.0], [(3.0, 6.0), (2.0, 2.0)]);
        for (mode, expected) in [
            (WeightNormalization::EqualNumEvents, [0.5, 1.0, 1.5, 0.75, 2.25]),
            (WeightNormalization::NumEvents, [0.5, 1.0, 1.5, 0.5, 1.5]),
        ] {
            let mut weights = [1.0, 2.0, 3.0, 0.5, 1.5];
            normalize(mode, &sums, labels.view(), &mut weights);
            assert_eq!(weights, expected);
        }
    }
}
