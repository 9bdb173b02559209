//! The schema of an online model, which must read rows from the first and change as they come.
//!
//! A column that has been constant so far may yet vary, one class may yet be joined by another, and
//! every scale is one that a wild value cannot move.

use super::profile::CONSTANT;
use super::reader::robust_scale;
use super::schema::{Source, tally};
use super::vocabulary::merge_spellings;
use super::{
    ColumnProfile, Cycle, FeatureKind, PinnedTypes, Reader, Scale, Schema, Tally, Target, TargetKind, profiles,
};
use crate::domain::time::DAY;
use crate::domain::{Cell, Column, ColumnName, ColumnType, Definition, Limits, Result, Table};
use crate::math::statistics::{mean_and_deviation, spread};

/// Categories that a column grows to. Later ones are all "another".
const MOST_CATEGORIES: usize = 200;

/// The mean and deviation once the outer 2% on each side, and at least one value, are pulled in.
fn steady_scale(column: Option<&Column>, tally: &Tally) -> Scale {
    let sample = column
        .iter()
        .flat_map(|column| spread(column.len(), 1024).filter_map(|row| tally.settings.number(column.get(row))));
    let mut values: Vec<f64> = sample.collect();
    values.sort_unstable_by(f64::total_cmp);
    let trim = if values.len() < 5 { 0 } else { values.len().div_ceil(50) };
    let (center, spread) =
        mean_and_deviation(values.iter().map(|value| value.clamp(values[trim], values[values.len() - 1 - trim])));
    if spread > 1e-9 * center.abs() { Scale { center, spread } } else { robust_scale(values) }
}

fn target(table: &Table, tally: &Tally, profile: &ColumnProfile, is_pinned: bool, limits: &Limits) -> Target {
    let mut values = merge_spellings(tally.values());
    values.truncate(limits.max_classes);
    let is_flag = !profile.declared && !is_pinned && matches!(&values[..], [(only, _)] if only == "0" || only == "1");
    let is_unseen = values.is_empty() || (profile.kind == ColumnType::Number && tally.numbers.count == 0);
    let kind = match is_unseen || (profile.kind == ColumnType::Number && !is_flag) {
        true => TargetKind::Number(steady_scale(table.column(&tally.name), tally)),
        false => TargetKind::classes(values, tally),
    };
    Target { name: tally.name.clone(), settings: tally.settings.clone(), kind, is_unseen }
}

fn source(column: &Column, place: usize, tally: &Tally, profile: &ColumnProfile) -> Result<Source> {
    let reader = match profile.kind {
        ColumnType::Number => Reader::Number(steady_scale(Some(column), tally)),
        ColumnType::Timestamp => {
            let (first, last) = tally.span().unwrap_or_default();
            let cycles =
                [(Cycle::TimeOfDay, true), (Cycle::Weekday, last > DAY), (Cycle::Season, last - first >= 330.0 * DAY)];
            let parts = cycles.into_iter().filter(|&(_, applies)| applies).map(|(cycle, _)| FeatureKind::Cycle(cycle));
            Reader::Timestamp { order: tally.date_order()?, parts: parts.collect(), takes_counts: tally.holds_counts() }
        }
        _ => Reader::fit(column, tally, profile, true, false)?,
    };
    // Words among a sensor's numbers are states such as `starting`, which must not stop a prediction.
    Ok(Source {
        name: column.name.clone(),
        settings: tally.settings.clone(),
        reader,
        place,
        had_missing: profile.missing > 0,
        had_strays: true,
    })
}

impl Schema {
    pub fn provisional(table: &Table, definition: &Definition, pinned: &PinnedTypes, limits: &Limits) -> Result<Self> {
        let mut names: Vec<&ColumnName> =
            table.columns().map(|column| &column.name).filter(|name| !definition.targets.contains(name)).collect();
        names.sort_by_key(|name| name.key());
        let tallies: Vec<Tally> =
            definition.targets.iter().chain(names).map(|name| tally(table, name, definition)).collect();
        let mut schema = Self { columns: Vec::new(), targets: Vec::new(), unused: Vec::new(), series: None };
        for (tally, profile) in tallies.iter().zip(profiles(&tallies, table.rows(), definition, pinned)) {
            match table
                .column(&tally.name)
                .filter(|_| profile.unused.as_deref().is_none_or(|reason| reason == CONSTANT))
            {
                _ if profile.target => {
                    schema.targets.push(target(table, tally, &profile, pinned.contains_key(&tally.name), limits))
                }
                Some(column) => schema.columns.push(source(column, table.place(&column.name), tally, &profile)?),
                None => schema.unused.push(tally.name.clone()),
            }
        }
        Ok(schema)
    }

    /// Whether a schema of the latest rows reads them so differently that learning has to start again.
    pub fn is_outdated_by(&self, fresh: &Self) -> bool {
        let has_moved = |old: Scale, new: Scale| {
            !(0.1..=4.0).contains(&(new.spread / old.spread)) || (new.center - old.center).abs() > 3.0 * old.spread
        };
        let differs = |new: &Source| match (
            self.columns.iter().find(|old| old.name == new.name).map(|old| &old.reader),
            &new.reader,
        ) {
            (Some(Reader::Number(old)), Reader::Number(new)) => has_moved(*old, *new),
            (Some(Reader::Category(_)), Reader::Category(_)) => false,
            (Some(Reader::Timestamp { parts: old, .. }), Reader::Timestamp { parts: new, .. }) => new.len() > old.len(),
            _ => true,
        };
        let target_differs = |(old, new): (&Target, &Target)| match (old.scale(), new.scale()) {
            _ if new.is_unseen => false,
            (Some(own), Some(new)) => old.is_unseen || has_moved(own, new),
            (old, new) => old.is_some() != new.is_some(),
        };
        fresh.columns.iter().any(differs) || self.targets.iter().zip(&fresh.targets).any(target_differs)
    }

    /// The first row in which a feature, given as `values[features, rows]`, has a category or a gap for the first time.
    pub fn first_novelty(&self, values: &ndarray::Array2<f32>) -> Option<usize> {
        let features = self.step_features().into_iter().zip(values.rows());
        let firsts = features.filter_map(|(feature, values)| {
            let unseen = match feature.kind {
                FeatureKind::Category(count) if count < MOST_CATEGORIES => count as f32,
                _ => f32::NAN,
            };
            values.iter().position(|&value| value == unseen || (value.is_nan() && !feature.has_missing))
        });
        firsts.min()
    }

    /// Takes in the categories, classes and gaps of a table's first row, whose features are `values`.
    pub fn admit(&mut self, table: &Table, values: ndarray::ArrayView1<f32>, limits: &Limits) {
        for (feature, &value) in self.step_features().iter().zip(values) {
            let source = &mut self.columns[feature.column];
            source.had_missing |= value.is_nan();
            if let Reader::Category(known) = &mut source.reader
                && value == known.labels().len() as f32
                && known.labels().len() < MOST_CATEGORIES
            {
                known.push(table.cell(&source.name, 0).to_string());
            }
        }
        for target in &mut self.targets {
            let cell = table.cell(&target.name, 0);
            if let (true, TargetKind::Classes(classes)) = (target.is_new_class(cell, limits), &mut target.kind) {
                classes.push(cell.to_string());
            }
        }
    }
}

impl Target {
    pub fn is_new_class(&self, cell: Cell, limits: &Limits) -> bool {
        let TargetKind::Classes(classes) = &self.kind else { return false };
        classes.find(cell).is_none()
            && !classes.is_missing(self.settings.mask(cell))
            && classes.labels().len() < limits.max_classes
    }
}
