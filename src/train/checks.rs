//! Signs that a version is not what its user hopes for.

use rand::seq::SliceRandom;

use super::dataset::Dataset;
use super::evaluation::Evaluation;
use super::fit::{History, Stop};
use super::score::Metrics;
use crate::domain::{Warning, excerpt};
use crate::encode::FeatureKind;
use crate::math::loss::Head;
use crate::math::statistics::sample;
use crate::math::{parallel, seeded};

pub fn warnings(data: &Dataset, histories: &[History], metrics: &Metrics, evaluation: &Evaluation) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for profile in &data.profiles {
        if let Some(reason) = profile.unused.as_ref().filter(|_| !profile.declared) {
            warnings.push(Warning::about(&profile.name, "unused_column", format!("left out, because {reason}")));
        } else if let Some(count) = profile.unreadable {
            let message = format!("{count} cells are not a {}, and were taken as missing", profile.kind);
            warnings.push(Warning::about(&profile.name, "unreadable_cells", message));
        }
    }
    warnings.extend(leaks(data));
    warnings.extend(stand_ins(data));
    warnings.extend(total_row(data));
    if histories.iter().any(|history| history.stop == Stop::MaxSeconds) {
        warnings
            .push(Warning::new("max_seconds", "training was ended by `max_seconds`; this is the best version so far"));
    }
    if let Some(restarts) = histories.iter().map(|history| history.restarts).max().filter(|&restarts| restarts > 0) {
        let message =
            format!("training diverged, and was started again at 1/{} of the learning rate", 10_u32.pow(restarts));
        warnings.push(Warning::new("diverged", message));
    }
    for (target, splits) in metrics {
        let Some(scores) = splits.test.as_ref().or(splits.validation.as_ref()) else { continue };
        let pair = scores.log_loss.zip(scores.baseline.log_loss).or(scores.rmse.zip(scores.baseline.rmse));
        if pair.is_some_and(|(own, baseline)| own >= 0.995 * baseline) {
            let message = "on held-out rows the version does no better than a constant guess";
            warnings.push(Warning::about(target, "no_better_than_baseline", message));
        }
        if scores
            .persistence
            .as_ref()
            .and_then(|last| last.rmse.zip(scores.rmse))
            .is_some_and(|(last, own)| own >= last)
        {
            let message = "on held-out rows the forecast does no better than repeating the last known value";
            warnings.push(Warning::about(target, "no_better_than_persistence", message));
        }
        let checks = evaluation.targets[target].overtraining.iter().flatten();
        // Testing many classes at 1% each would raise a false alarm more often than not.
        let level = 0.01 / checks.clone().count().div_ceil(2) as f64;
        if let Some(check) = checks.filter(|check| check.p_value < level).min_by(|a, b| a.p_value.total_cmp(&b.p_value))
        {
            let message = format!(
                "class `{}` scores differently on training and held-out rows (Kolmogorov–Smirnov p = {:.1e}); trust only the held-out scores",
                excerpt(&check.class),
                check.p_value
            );
            warnings.push(Warning::about(target, "overtraining", message));
        }
    }
    warnings
}

/// Numbers such as -999 that many rows have, further below all others than those lie apart.
fn stand_ins(data: &Dataset) -> impl Iterator<Item = Warning> {
    let rows = sample(&data.split.usable, 512);
    let features = data.features.iter().enumerate().take(256).filter_map(|(index, feature)| match feature.kind {
        FeatureKind::Number(scale) if data.schema.series.is_none() => {
            Some((&data.schema.columns[feature.column].name, scale, data.inputs.values.row(index)))
        }
        _ => None,
    });
    let targets = data
        .schema
        .targets
        .iter()
        .zip(data.labels.columns())
        .filter_map(|(target, labels)| Some((&target.name, target.scale()?, labels)));
    targets.chain(features).filter_map(move |(name, scale, values)| {
        let mut sorted: Vec<f32> = rows.iter().map(|&row| values[row as usize]).filter(|value| !value.is_nan()).collect();
        sorted.sort_unstable_by(f32::total_cmp);
        let count = sorted.partition_point(|&value| value == sorted[0]);
        sorted.dedup();
        let ([lowest, next, .., highest], true) = (&sorted[..], count >= 5 && sorted.len() > 10) else { return None };
        let value = scale.undo(*lowest).round();
        let message = format!("many rows hold {value}, far below every other value; if that means no reading, list it in the column's `missing`");
        (value < 0.0 && next - lowest > highest - next).then(|| Warning::about(name, "possible_missing_marker", message))
    })
}

/// A last row whose target is the sum of all the others.
fn total_row(data: &Dataset) -> impl Iterator<Item = Warning> {
    data.schema.targets.iter().zip(data.labels.columns()).filter_map(|(target, labels)| {
        let scale = target.scale()?;
        let mut values = labels.iter().filter(|label| !label.is_nan()).map(|&label| scale.undo(label));
        let (last, sum, size) =
            (values.next_back()?, values.clone().sum::<f64>(), values.map(f64::abs).fold(0.0, f64::max));
        let message = "the last sample is the sum of all the others; if it is a row of totals, remove it";
        ((last - sum).abs() < 1e-3 * sum.abs() && sum.abs() > 2.0 * size)
            .then(|| Warning::about(&target.name, "possible_total_row", message))
    })
}

/// Columns by which neighbouring rows nearly always agree on a target.
fn leaks(data: &Dataset) -> Vec<Warning> {
    let mut rows = sample(&data.split.usable, if data.features.len() > 256 { 256 } else { 1024 });
    // Tied values must not keep the stored order, in which labels often come in runs.
    rows.shuffle(&mut seeded(0, 0));
    let columns = data.schema.features_by_column();
    let suspects = parallel::map(&columns, |(name, features)| {
        let ([feature], None) = (&features[..], &data.persistence) else { return None };
        let feature = *feature;
        let mut sorted: Vec<(f32, u32)> =
            rows.iter().map(|&row| (data.inputs.values[[feature, row as usize]], row)).collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let decided = (0..data.heads.len()).find(|&target| {
            let (by_chance, by_column) = (
                disagreement(data, target, rows.iter().copied()),
                disagreement(data, target, sorted.iter().map(|pair| pair.1)),
            );
            by_chance >= 20.0
                && by_column <= 0.015 * by_chance + data.heads[target].width() as f32 - 1.0
                && by_column < 0.1 * by_chance
        })?;
        let message = format!(
            "`{name}` alone all but decides `{}`; if it is not known when you predict, declare it `ignore`",
            data.schema.targets[decided].name
        );
        Some(Warning::about(name, "possible_leak", message))
    });
    suspects.into_iter().flatten().collect()
}

/// The sum of the differences between successive rows' labels.
fn disagreement(data: &Dataset, target: usize, rows: impl Iterator<Item = u32>) -> f32 {
    let labels: Vec<f32> =
        rows.map(|row| data.labels[[row as usize, target]]).filter(|label| !label.is_nan()).collect();
    let differ = |pair: &[f32]| {
        if data.heads[target] == Head::Number { (pair[0] - pair[1]).abs() } else { f32::from(pair[0] != pair[1]) }
    };
    labels.windows(2).map(differ).sum()
}
