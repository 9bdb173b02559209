//! Rows as the steps of series: each example is one row, seen with the window before it.
//!
//! In a forecast the row itself shows only what is known ahead, how far ahead it is, and in place of
//! each numeric target its linear forecast. Nothing later than the window can reach an input.

mod forecast;
mod timeline;

use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use self::forecast::{Forecast, carried_forward};
pub use self::timeline::Ordering;
use self::timeline::Timeline;
use super::{Feature, FeatureKind, Frames, Inputs, Past, Reader, Scale, Schema};
use crate::domain::{Code, Definition, Result, Sequence, Table};
use crate::math::statistics::scramble;

const MOST_LAGGED_VALUES: usize = 1 << 27;
const TOO_EARLY: &str = "fewer than `window` steps lead up to this row";
const TOO_LATE: &str = "the row lies more than `horizon` steps after the last known target";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Series {
    pub sequence: Sequence,
    pub ordering: Ordering,
    /// Whether the window is laid out as lagged columns, for engines that know nothing of steps.
    pub is_flat: bool,
    /// For each of a step's features, what is known of it in the row itself.
    roles: Vec<Role>,
    /// In a forecast, each target's feature, and how to forecast it if it is a number.
    targets: Vec<(usize, Option<Forecast>)>,
    has_gaps: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Role {
    /// The row's time or series, whose lags would say nothing more.
    Place,
    Known,
    PastOnly,
}

/// Which rows to make examples of.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// Each row once: one step ahead, or if it trails the known targets as far ahead as it is.
    Predict,
    /// Each row at up to this many of the leads.
    Train(usize),
}

pub struct Windows {
    pub inputs: Inputs,
    /// Each example's row, ascending.
    pub rows: Vec<u32>,
    /// For each row of the table, why it has no example, if it has none.
    pub excuses: Vec<Option<&'static str>>,
    /// In a forecast, each target's last known label, `[examples, targets]`.
    pub persistence: Option<Array2<f32>>,
}

struct Example {
    row: u32,
    step: usize,
    /// The step after the window.
    end: usize,
    series: usize,
}

impl Series {
    /// `plain` are the table's features row by row. Scales and factors come from the `training` rows alone.
    pub fn fit(
        schema: &Schema,
        table: &Table,
        plain: &Inputs,
        training: &[u32],
        definition: &Definition,
        is_flat: bool,
    ) -> Result<Option<Self>> {
        let Some(sequence) = definition.sequence else { return Ok(None) };
        let mut ordering = Ordering::fit(table, definition)?;
        let features = schema.step_features();
        let source = |feature: &Feature| &schema.columns[feature.column];
        let roles = features.iter().map(source).map(|source| {
            if let (Reader::Timestamp { order, .. }, true) =
                (&source.reader, definition.time_column.as_ref() == Some(&source.name))
            {
                ordering.date_order = *order;
            }
            match Some(&source.name) {
                name if name == definition.time_column.as_ref() || name == definition.group_column.as_ref() => {
                    Role::Place
                }
                _ if definition.targets.contains(&source.name) => Role::PastOnly,
                _ if sequence.horizon == 0 || source.settings.known_ahead == Some(true) => Role::Known,
                _ => Role::PastOnly,
            }
        });
        let roles = roles.collect();
        let timeline = ordering.timeline(table, sequence.window + sequence.horizon)?;
        let trains: Vec<bool> =
            timeline.steps.iter().map(|row| row.is_some_and(|row| training.binary_search(&row).is_ok())).collect();
        let targets = schema.targets.iter().filter_map(|target| {
            let index = features.iter().position(|feature| source(feature).name == target.name)?;
            let values = || along(&timeline, plain, index).collect::<Vec<f32>>();
            Some((
                index,
                target
                    .classes()
                    .is_empty()
                    .then(|| Forecast::fit(&values(), &timeline, &trains, sequence.window, sequence.horizon)),
            ))
        });
        Ok(Some(Self {
            sequence,
            ordering,
            is_flat,
            roles,
            targets: targets.collect(),
            has_gaps: timeline.steps.contains(&None),
        }))
    }

    pub fn is_sound(&self, features: usize, targets: usize) -> bool {
        let Sequence { window, horizon } = self.sequence;
        (1..=4096).contains(&window)
            && horizon <= 1024
            && self.roles.len() == features
            && self.targets.len() == if horizon > 0 { targets } else { 0 }
            && self.targets.iter().all(|(feature, forecast)| {
                *feature < features && forecast.as_ref().is_none_or(|own| own.is_sound(window, horizon))
            })
    }

    /// Steps before the row itself.
    fn length(&self) -> usize {
        self.sequence.window - usize::from(self.sequence.horizon == 0)
    }

    /// Which of a step's features come again in a flat row, and how many steps back.
    fn lagged(&self) -> impl Iterator<Item = (usize, usize)> {
        let lags = 1..=if self.is_flat { self.length() } else { 0 };
        lags.flat_map(|lag| {
            (0..self.roles.len())
                .filter(|&feature| self.roles[feature] != Role::Place)
                .map(move |feature| (feature, lag))
        })
    }

    /// A step's features, then in a forecast the lead, and then any lagged ones.
    pub fn features(&self, mut features: Vec<Feature>) -> Vec<Feature> {
        let flagged = self.targets.first().map_or(0, |&(feature, _)| feature);
        features[flagged].has_missing |= self.has_gaps;
        if self.sequence.horizon > 0 {
            let kind = FeatureKind::Number(Scale { center: 0.0, spread: self.sequence.horizon as f64 });
            features.push(Feature { kind, has_missing: false, is_lead: true, ..features[flagged] });
        }
        let lagged: Vec<Feature> = self.lagged().map(|(feature, lag)| Feature { lag, ..features[feature] }).collect();
        [features, lagged].concat()
    }

    fn examples(
        &self,
        timeline: &Timeline,
        steps: &Array2<f32>,
        purpose: Purpose,
        excuses: &mut [Option<&str>],
    ) -> Vec<Example> {
        let (horizon, mut examples) = (self.sequence.horizon, Vec::new());
        for (series, (_, range)) in timeline.series.iter().enumerate() {
            let last_known =
                range.clone().rfind(|&step| self.targets.iter().any(|&(feature, _)| !steps[[feature, step]].is_nan()));
            for (step, row) in range.clone().filter_map(|step| Some((step, timeline.steps[step]?))) {
                let (first, count) = match (purpose, last_known) {
                    _ if horizon == 0 => (0, 1),
                    // Leads must not fall in step with the hours of a day.
                    (Purpose::Train(count), _) => ((scramble(row as usize) >> 13) % horizon, count.min(horizon)),
                    (Purpose::Predict, Some(last)) => (step.saturating_sub(last + 1), 1),
                    (Purpose::Predict, None) => continue,
                };
                if first >= horizon.max(1) {
                    excuses[row as usize] = Some(TOO_LATE);
                    continue;
                }
                let ends =
                    (0..count).filter_map(|nth| step.checked_sub((first + nth * horizon / count) % horizon.max(1)));
                for end in ends.filter(|&end| end >= range.start + self.length()) {
                    examples.push(Example { row, step, end, series });
                    excuses[row as usize] = None;
                }
            }
        }
        examples.sort_by_key(|example| example.row);
        examples
    }

    pub fn windows(&self, table: &Table, plain: &Inputs, purpose: Purpose) -> Result<Windows> {
        let Sequence { window, horizon } = self.sequence;
        let (timeline, width) = (self.ordering.timeline(table, window + horizon)?, self.roles.len());
        let mut steps = Array2::zeros((width + usize::from(horizon > 0), timeline.steps.len()));
        for (feature, mut values) in steps.rows_mut().into_iter().enumerate().take(width) {
            values.iter_mut().zip(along(&timeline, plain, feature)).for_each(|(slot, value)| *slot = value);
        }
        let mut excuses = vec![Some(TOO_EARLY); table.rows()];
        let examples = self.examples(&timeline, &steps, purpose, &mut excuses);
        let size = examples.len().saturating_mul(self.lagged().count());
        if matches!(purpose, Purpose::Predict) && size > MOST_LAGGED_VALUES {
            let message =
                format!("these rows' windows come to more than {MOST_LAGGED_VALUES} values; send fewer at a time");
            return Err(Code::LimitExceeded.because(message));
        }
        let mut values = Array2::from_shape_fn((steps.nrows(), examples.len()), |(feature, index)| {
            let Example { step, end, .. } = examples[index];
            match self.roles.get(feature) {
                None => (step + 1 - end) as f32 / horizon as f32,
                Some(Role::PastOnly) => f32::NAN,
                Some(_) => steps[[feature, step]],
            }
        });

        let mut persistence = Array2::zeros((examples.len(), self.targets.len()));
        let mut frames = Frames { estimates: Vec::new(), scales: Array2::from_elem(persistence.dim(), (0.0, 1.0)) };
        for (target, (feature, forecast)) in self.targets.iter().enumerate() {
            let own = steps.index_axis_mut(Axis(0), *feature).into_slice().expect("features are contiguous");
            let last = carried_forward(own, &timeline, f32::NAN);
            persistence
                .column_mut(target)
                .iter_mut()
                .zip(&examples)
                .for_each(|(slot, example)| *slot = last[example.end - 1]);
            frames.estimates.push(forecast.as_ref().map(|_| *feature));
            let Some(forecast) = forecast else { continue };
            let scales = forecast.normalize(own, &timeline, window);
            let filled = carried_forward(own, &timeline, 0.0);
            for (index, &Example { step, end, series, .. }) in examples.iter().enumerate() {
                values[[*feature, index]] = forecast.estimate(&filled[end - window..end], step + 1 - end);
                frames.scales[[index, target]] = scales[series];
            }
        }

        for (feature, lag) in self.lagged() {
            let lagged: ndarray::Array1<f32> =
                examples.iter().map(|example| steps[[feature, example.end - lag]]).collect();
            values.push_row(lagged.view()).expect("there is one for each example");
        }
        let starts = examples.iter().map(|example| (example.end - self.length()) as u32).collect();
        let past = (!self.is_flat).then(|| Past { steps, starts, length: self.length() });
        let inputs =
            Inputs { values: values.as_standard_layout().into_owned(), past, frames: (horizon > 0).then_some(frames) };
        let rows = examples.into_iter().map(|example| example.row).collect();
        Ok(Windows { inputs, rows, excuses, persistence: (horizon > 0).then_some(persistence) })
    }
}

/// One feature's value at each step.
fn along(timeline: &Timeline, plain: &Inputs, feature: usize) -> impl Iterator<Item = f32> {
    timeline.steps.iter().map(move |row| row.map_or(f32::NAN, |row| plain.values[[feature, row as usize]]))
}
