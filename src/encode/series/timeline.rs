//! Puts a table's rows in order, series by series, with a missing step for each gap in regular times.

use std::ops::Range;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::domain::time::DateOrder;
use crate::domain::{ColumnName, ColumnSettings, Definition, Result, Table};
use crate::encode::moments;
use crate::math::statistics::quantile;

/// How rows become steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ordering {
    pub time: Option<(ColumnName, ColumnSettings)>,
    pub date_order: Option<DateOrder>,
    pub group: Option<ColumnName>,
    /// The time from one step to the next, if it is regular.
    interval: Option<f64>,
}

pub struct Timeline {
    /// Each step's row, or `None` in a gap.
    pub steps: Vec<Option<u32>>,
    /// Each series' name and steps.
    pub series: Vec<(String, Range<usize>)>,
}

impl Ordering {
    pub fn fit(table: &Table, definition: &Definition) -> Result<Self> {
        let time = definition.time_column.clone().filter(|name| table.column(name).is_some());
        let time = time.map(|name| (name.clone(), definition.settings(&name).clone()));
        let mut ordering = Self { time, date_order: None, group: definition.group_column.clone(), interval: None };
        let series = ordering.sort(table)?;
        let pauses = series.values().flat_map(|rows| rows.windows(2).map(|pair| pair[1].0 - pair[0].0));
        let mut pauses: Vec<f64> = pauses.filter(|&pause| pause > 0.0).collect();
        pauses.sort_unstable_by(f64::total_cmp);
        if ordering.time.is_some() && !pauses.is_empty() {
            // A tenth covers a clock's jitter, and the lengths of months.
            let usual = quantile(&pauses, 0.5);
            let regular = pauses.iter().filter(|&&pause| (pause - usual).abs() <= 0.1 * usual).count();
            ordering.interval = (regular * 3 >= pauses.len() * 2).then_some(usual);
        }
        Ok(ordering)
    }

    /// Each series' times and rows. A row without its time has no place.
    pub fn sort(&self, table: &Table) -> Result<IndexMap<String, Vec<(f64, u32)>>> {
        let time = self.time.as_ref().and_then(|(name, settings)| Some((table.column(name)?, settings)));
        let times = time.map(|(column, settings)| moments(column, settings, self.date_order)).transpose()?;
        let (mut series, mut last) = (IndexMap::<String, Vec<_>>::new(), None);
        for row in 0..table.rows() {
            let Some(time) = times.as_ref().map_or(Some(row as f64), |times| times[row].map(|at| at.utc())) else {
                continue;
            };
            let cell = self.group.as_ref().map(|name| table.cell(name, row));
            let index = last.filter(|&(known, _)| known == cell).map(|(_, index)| index).unwrap_or_else(|| {
                let entry = series.entry(cell.map(|cell| cell.to_string()).unwrap_or_default());
                let index = entry.index();
                entry.or_default();
                index
            });
            last = Some((cell, index));
            series[index].push((time, row as u32));
        }
        series.values_mut().for_each(|rows| rows.sort_by(|a, b| a.0.total_cmp(&b.0)));
        Ok(series)
    }

    /// No window can tell a gap of `longest_gap` steps from a longer one.
    pub fn timeline(&self, table: &Table, longest_gap: usize) -> Result<Timeline> {
        let mut timeline = Timeline { steps: Vec::with_capacity(table.rows()), series: Vec::new() };
        for (name, rows) in self.sort(table)? {
            let (start, mut previous) = (timeline.steps.len(), rows[0].0);
            for (time, row) in rows {
                let pause = time - std::mem::replace(&mut previous, time);
                let gap = self.interval.map_or(0, |interval| ((pause / interval).round() as usize).saturating_sub(1));
                timeline.steps.extend(std::iter::repeat_n(None, gap.min(longest_gap)).chain([Some(row)]));
            }
            timeline.series.push((name, start..timeline.steps.len()));
            if timeline.steps.len() > (1 << 20) + 16 * table.rows() {
                let message =
                    "the rows' times are nearly all gaps; send rows at the interval that the model was trained on";
                return Err(crate::domain::Code::LimitExceeded.because(message));
            }
        }
        Ok(timeline)
    }
}
