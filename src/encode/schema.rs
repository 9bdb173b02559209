//! The frozen reading of a model's columns.

use std::ops::Range;

use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use super::series::Series;
use super::{
    ColumnProfile, Declared, Feature, FeatureKind, Inputs, PinnedTypes, Reader, Tally, Target, TargetKind, profiles,
};
use crate::domain::{
    Code, ColumnName, ColumnSettings, ColumnType, Definition, Limits, Result, Table, Warning, excerpt,
};
use crate::ingest::{Need, Reading, Shape};
use crate::math::loss::Head;
use crate::math::parallel;

/// A column that features come from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub name: ColumnName,
    pub settings: ColumnSettings,
    pub reader: Reader,
    /// Its place among the columns as they were sent.
    pub place: usize,
    pub had_missing: bool,
    /// Whether training met words among its numbers, so that more of them are no surprise.
    pub had_strays: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub columns: Vec<Source>,
    pub targets: Vec<Target>,
    /// Columns that were seen and left out, which are no misspellings at prediction.
    pub unused: Vec<ColumnName>,
    pub series: Option<Series>,
}

pub(super) fn tally(table: &Table, name: &ColumnName, definition: &Definition) -> Tally {
    let mut tally = Tally::new(name, definition.settings(name), definition.targets.contains(name));
    table.column(name).into_iter().for_each(|column| tally.add(column));
    tally
}

impl Schema {
    /// The targets, whose types and classes come from `all` rows and whose scales from `training`.
    pub fn fit_targets(
        all: &Table,
        training: &Table,
        definition: &Definition,
        pinned: &PinnedTypes,
        limits: &Limits,
    ) -> Result<Vec<Target>> {
        let tallies: Vec<Tally> = definition.targets.iter().map(|name| tally(all, name, definition)).collect();
        let profiles = profiles(&tallies, all.rows(), definition, pinned);
        tallies.iter().zip(&profiles).map(|(tally, profile)| Target::fit(tally, profile, training, limits)).collect()
    }

    /// Infers the features from `table`, and describes every column.
    pub fn fit(table: &Table, targets: Vec<Target>, definition: &Definition) -> Result<(Self, Vec<ColumnProfile>)> {
        // Sorted, so that the order in which columns were sent cannot change a version.
        let mut columns: Vec<_> = table.columns().collect();
        columns.sort_by_key(|column| column.name.key());
        let tallies = parallel::map(&columns, |column| tally(table, &column.name, definition));
        let pinned = targets.iter().map(|target| (target.name.clone(), target.column_type())).collect();
        let profiles = profiles(&tallies, table.rows(), definition, &pinned);
        let described = || columns.iter().zip(&tallies).zip(&profiles).filter(|(_, profile)| !profile.target);
        let sources =
            parallel::map(described().filter(|(_, profile)| profile.unused.is_none()), |((column, tally), profile)| {
                Ok(Source {
                    name: column.name.clone(),
                    settings: tally.settings.clone(),
                    reader: Reader::fit(
                        column,
                        tally,
                        profile,
                        definition.time_column.as_ref() == Some(&column.name),
                        columns.len() > 256,
                    )?,
                    place: table.place(&column.name),
                    had_missing: profile.missing > 0,
                    had_strays: profile.unreadable.is_some(),
                })
            });
        let unused = described().filter(|(_, profile)| profile.unused.is_some());
        // A forecast reads its targets' own past.
        let forecasts = definition.sequence.is_some_and(|sequence| sequence.horizon > 0);
        let own_past = targets.iter().filter(|_| forecasts).map(|target| {
            let profile = profiles.iter().find(|profile| ColumnName::new(&profile.name) == target.name);
            let reader = match &target.kind {
                TargetKind::Number(scale) => Reader::Number(*scale),
                TargetKind::Classes(classes) => Reader::Category(classes.clone()),
            };
            let (had_missing, had_strays) =
                profile.map_or((true, false), |profile| (profile.missing > 0, profile.unreadable.is_some()));
            Ok(Source {
                name: target.name.clone(),
                settings: target.settings.clone(),
                reader,
                place: table.place(&target.name),
                had_missing,
                had_strays,
            })
        });
        let schema = Self {
            columns: sources.into_iter().chain(own_past).collect::<Result<_>>()?,
            targets,
            series: None,
            unused: unused.clone().map(|((column, _), _)| column.name.clone()).collect(),
        };
        if schema.columns.is_empty() {
            let reasons = unused.take(10).map(|(_, profile)| {
                format!("; `{}`: {}", excerpt(&profile.name), profile.unused.as_deref().unwrap_or_default())
            });
            return Err(
                Code::NoFeatures.because(format!("no column is left to predict from{}", reasons.collect::<String>()))
            );
        }
        let mut profiles = profiles;
        profiles.sort_by_cached_key(|profile| table.place(&ColumnName::new(&profile.name)));
        Ok((schema, profiles))
    }

    pub fn target_types(&self) -> PinnedTypes {
        self.targets
            .iter()
            .filter(|target| !target.is_unseen)
            .map(|target| (target.name.clone(), target.column_type()))
            .collect()
    }

    pub fn heads(&self) -> Vec<Head> {
        self.targets.iter().map(Target::head).collect()
    }

    /// Each target with its columns in a prediction.
    pub fn outputs(&self) -> impl Iterator<Item = (&Target, Range<usize>)> + Clone {
        self.targets.iter().scan(0, |start, target| {
            let columns = *start..*start + target.head().width();
            *start = columns.end;
            Some((target, columns))
        })
    }

    /// What engines see.
    pub fn features(&self) -> Vec<Feature> {
        self.series.iter().fold(self.step_features(), |features, series| series.features(features))
    }

    /// For each feature, and then for each target. A forecast's targets are on other scales than their columns'.
    pub fn declared(&self) -> Vec<Declared> {
        let is_rescaled = |name| {
            self.series.as_ref().is_some_and(|series| series.sequence.horizon > 0)
                && self.targets.iter().any(|target| target.name == name)
        };
        let features = self.features().into_iter().map(|feature| {
            let source = &self.columns[feature.column];
            (
                &source.name,
                &source.settings,
                if let FeatureKind::Number(scale) = feature.kind {
                    Some(scale).filter(|_| !feature.is_lead)
                } else {
                    None
                },
            )
        });
        let targets = self.targets.iter().map(|target| (&target.name, &target.settings, target.scale()));
        let declare = |(name, settings, scale): (&ColumnName, _, Option<_>)| {
            scale.filter(|_| !is_rescaled(name.clone())).map(|scale| Declared::new(settings, scale)).unwrap_or_default()
        };
        features.chain(targets).map(declare).collect()
    }

    /// What [`Self::read`] gives for each row.
    pub fn step_features(&self) -> Vec<Feature> {
        let features = self.columns.iter().enumerate().flat_map(|(column, source)| {
            source.reader.kinds().into_iter().map(move |kind| Feature {
                column,
                kind,
                has_missing: source.had_missing,
                lag: 0,
                is_lead: false,
            })
        });
        features.collect()
    }

    /// The columns that features come from, in the order in which they were sent.
    pub fn in_sent_order(&self) -> Vec<(usize, &Source)> {
        let mut sources: Vec<_> = self.columns.iter().enumerate().collect();
        sources.sort_by_key(|(_, source)| source.place);
        sources
    }

    /// What rows to predict are expected to hold.
    pub fn shape(&self, definition: &Definition) -> Shape {
        let mut shape = Shape::default();
        for (_, source) in self.in_sent_order() {
            let is_local = matches!(source.reader, Reader::Number(_)) || source.settings.kind.is_none();
            // The rows of the future have only what is known ahead.
            let is_unknown_ahead = self.series.as_ref().is_some_and(|series| series.sequence.horizon > 0)
                && source.settings.known_ahead != Some(true);
            let need = if source.had_missing || is_unknown_ahead { Need::UnlessMisspelled } else { Need::Always };
            shape.expect(&source.name, if is_local { Reading::Local } else { Reading::Plain }, need);
        }
        if let Some(series) = &self.series {
            series.ordering.time.iter().for_each(|(name, _)| shape.expect(name, Reading::Plain, Need::Always));
            series.ordering.group.iter().for_each(|name| shape.expect(name, Reading::Plain, Need::No));
        }
        let others = self.unused.iter().chain(&definition.targets).chain(definition.declared(ColumnType::Id));
        others.for_each(|name| shape.expect(name, Reading::Skip, Need::No));
        shape
    }

    /// Reads the features. Given `warnings`, cells are judged as at prediction; training takes any.
    pub fn read(&self, table: &Table, mut warnings: Option<&mut Vec<Warning>>) -> Result<Inputs> {
        let width = self.columns.iter().map(|source| source.reader.width()).sum();
        let mut values = parallel::zeros(width, table.rows());
        let mut rest = values.view_mut();
        let parts = self.columns.iter().map(|source| {
            let own;
            (own, rest) = std::mem::replace(&mut rest, ndarray::aview_mut2::<f32, 0>(&mut []))
                .split_at(Axis(0), source.reader.width());
            (source, own)
        });
        let surprises = parallel::map(parts, |(source, mut features)| match table.column(&source.name) {
            Some(column) => {
                source.reader.read(column, &source.settings, features).map(|found| found.map(|found| (column, found)))
            }
            None => {
                features.fill(f32::NAN);
                Ok(None)
            }
        });
        for (source, surprise) in self.columns.iter().zip(surprises) {
            if let Some(((column, surprise), warnings)) = surprise?.zip(warnings.as_mut()) {
                warnings.push(source.reader.judge(column, &surprise, source.had_strays)?);
            }
        }
        Ok(Inputs { values, past: None, frames: None })
    }

    /// Each column's features, by their index.
    pub fn features_by_column(&self) -> Vec<(&ColumnName, Vec<usize>)> {
        let mut columns: Vec<_> = self.columns.iter().map(|source| (&source.name, Vec::new())).collect();
        for (index, feature) in self.features().iter().enumerate().filter(|(_, feature)| !feature.is_lead) {
            columns[feature.column].1.push(index);
        }
        columns
    }

    /// Reads the labels, `[rows, targets]`.
    pub fn labels(targets: &[Target], table: &Table) -> Array2<f32> {
        let mut labels = Array2::from_elem((table.rows(), targets.len()), f32::NAN);
        for (target, mut labels) in targets.iter().zip(labels.columns_mut()) {
            let cells = table.column(&target.name).into_iter().flat_map(|column| column.map(|cell| target.label(cell)));
            labels.iter_mut().zip(cells).for_each(|(slot, label)| *slot = label);
        }
        labels
    }
}
