//! Which rows train, validate and test.
//!
//! Rows are laid on a line from 0 to 1: by time, or else shuffled so that every stretch has its share
//! of each class. Rows that must stay together lie at one point. A split is then a stretch of the line.

use foldhash::HashMap;
use ndarray::Array2;
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::domain::{Cell, Code, Column, ColumnType, Definition, Plan, Result, Table, Warning};
use crate::encode::series::Ordering;
use crate::encode::{Target, moments};
use crate::math::loss::Head;
use crate::math::{Rng, seeded};

const VALIDATION_FRACTION: f64 = 0.125;
/// A search chooses so much by its validation rows that only others can score it.
const SEARCH_TEST_FRACTION: f64 = 0.1;
/// With fewer labelled rows, holding some out would cost more than it tells.
const FEWEST_TO_SPLIT: usize = 20;
/// The place of a row that is never held out.
const ALWAYS_TRAINS: f32 = -1.0;

pub struct Split {
    /// The rows that train or validate.
    pub usable: Vec<u32>,
    pub test: Vec<u32>,
    /// Each usable row's place on the line. Validation is taken from the end.
    places: Vec<f32>,
    pub fraction: f64,
    pub method: Method,
    /// Usable rows that only validate, because the plan keeps their negative weights out of training.
    barred: Vec<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Method {
    Stratified,
    Group,
    Time,
    Column,
}

/// One member's rows.
pub struct Fold {
    pub train: Vec<u32>,
    pub validation: Vec<u32>,
}

impl Split {
    pub fn new(
        table: &Table,
        definition: &Definition,
        plan: &Plan,
        targets: &[Target],
        labels: &Array2<f32>,
        weights: &[f32],
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let has_label = |&row: &u32| labels.row(row as usize).iter().any(|label| !label.is_nan());
        let labelled: Vec<u32> = (0..table.rows() as u32).filter(has_label).collect();
        let mut rng = seeded(plan.seed.unwrap_or(0), u32::MAX);
        let mut lay_out = |rows: &[u32]| lay_out(rows, table, definition, targets, labels, &mut rng);
        let sides = definition.declared(ColumnType::Split).find_map(|name| table.column(name));
        let is_on = |side: &str, row: u32| {
            sides.is_some_and(
                |sides| matches!(sides.get(row as usize), Cell::Text(text) if text.eq_ignore_ascii_case(side)),
            )
        };
        let (mut test, mut usable): (Vec<u32>, Vec<u32>) = labelled.iter().partition(|&&row| is_on("test", row));
        let test_fraction =
            plan.test_fraction.unwrap_or(if plan.search().is_some() { SEARCH_TEST_FRACTION } else { 0.0 });
        if test.is_empty() && test_fraction > 0.0 && usable.len() >= FEWEST_TO_SPLIT {
            let places = lay_out(&usable)?.1;
            let is_test =
                |&(place, row): &(f32, u32)| f64::from(place) >= 1.0 - test_fraction && !is_on("validation", row);
            let (held, kept): (Vec<_>, Vec<_>) = places.into_iter().zip(usable).partition(is_test);
            [test, usable] = [held, kept].map(|rows| rows.into_iter().map(|(_, row)| row).collect());
        }
        let mut fraction = plan.validation_fraction.unwrap_or(VALIDATION_FRACTION);
        let (method, places) = if usable.iter().any(|&row| is_on("validation", row)) {
            fraction = VALIDATION_FRACTION;
            (
                Method::Column,
                usable.iter().map(|&row| if is_on("validation", row) { 0.99 } else { ALWAYS_TRAINS }).collect(),
            )
        } else if fraction > 0.0 && usable.len() >= FEWEST_TO_SPLIT {
            lay_out(&usable)?
        } else {
            (Method::Stratified, vec![ALWAYS_TRAINS; usable.len()])
        };
        let bars_negative = plan.ignore_negative_weights == Some(true);
        let barred = usable.iter().map(|&row| bars_negative && weights[row as usize] < 0.0).collect();
        let mut split = Self { usable, test, places, fraction, method, barred };
        let first = split.fold(0);
        if first.train.is_empty() && (method == Method::Column || first.validation.is_empty()) {
            return Err(Code::TooFewSamples.because("no labelled sample is left to train on; check the split column"));
        }
        if fraction > 0.0 && (first.validation.is_empty() || first.train.is_empty()) {
            split.fraction = 0.0;
            let message = format!(
                "{} labelled samples are too few, or in too few groups or times, to hold any out; there are no validation scores",
                split.usable.len()
            );
            warnings.push(Warning::new("no_validation", message));
        }
        Ok(split)
    }

    /// Becomes the split of examples, given each one's row.
    pub fn follow(&mut self, rows: &[u32]) {
        let among = |chosen: &[u32]| -> (Vec<u32>, Vec<usize>) {
            (0..).zip(rows).filter_map(|(example, row)| Some((example, chosen.binary_search(row).ok()?))).unzip()
        };
        let ((usable, at), (test, _)) = (among(&self.usable), among(&self.test));
        self.places = at.iter().map(|&at| self.places[at]).collect();
        self.barred = at.iter().map(|&at| self.barred[at]).collect();
        (self.usable, self.test) = (usable, test);
    }

    pub fn all_but_test(&self, rows: usize) -> impl Iterator<Item = usize> {
        (0..rows).filter(|&row| self.test.binary_search(&(row as u32)).is_err())
    }

    /// Shuffled lines give each member another stretch, so that together they score more rows.
    pub fn fold(&self, member: usize) -> Fold {
        let rotates = matches!(self.method, Method::Stratified | Method::Group);
        let shift = if rotates { member as f64 * self.fraction } else { 0.0 };
        let fold = self.hold_out(|place| place >= 0.0 && (f64::from(place) + shift).fract() >= 1.0 - self.fraction);
        // A stretch may miss every one of a few large groups.
        if member > 0 && (fold.validation.is_empty() || fold.train.is_empty()) { self.fold(0) } else { fold }
    }

    /// Holds out the end of the line.
    pub fn last_share(&self, share: f32) -> Fold {
        self.hold_out(|place| place >= 1.0 - share)
    }

    /// Holds out the rows that were stored last.
    pub fn last_stored(&self, share: f32) -> Fold {
        let mut train = self.whole().train;
        let validation = train.split_off(((1.0 - share) * train.len() as f32) as usize);
        Fold { train, validation }
    }

    /// Every usable row trains.
    pub fn whole(&self) -> Fold {
        self.hold_out(|_| false)
    }

    fn hold_out(&self, is_held: impl Fn(f32) -> bool) -> Fold {
        let mut fold = Fold { train: Vec::with_capacity(self.usable.len()), validation: Vec::new() };
        for ((&row, &place), &is_barred) in self.usable.iter().zip(&self.places).zip(&self.barred) {
            if is_held(place) {
                fold.validation.push(row);
            } else if !is_barred {
                fold.train.push(row);
            }
        }
        fold
    }
}

fn lay_out(
    rows: &[u32],
    table: &Table,
    definition: &Definition,
    targets: &[Target],
    labels: &Array2<f32>,
    rng: &mut Rng,
) -> Result<(Method, Vec<f32>)> {
    if let Some(column) = definition.time_column.as_ref().and_then(|name| table.column(name)) {
        let times = moments(column, definition.settings(&column.name), None)?;
        let times: Vec<f64> =
            rows.iter().map(|&row| times[row as usize].map_or(f64::MIN, |moment| moment.utc())).collect();
        return Ok((Method::Time, by_time(&times)));
    }
    if definition.sequence.is_some() {
        let (series, mut progress) = (Ordering::fit(table, definition)?.sort(table)?, vec![0.0; table.rows()]);
        for steps in series.values() {
            steps
                .iter()
                .enumerate()
                .for_each(|(step, &(_, row))| progress[row as usize] = step as f64 / steps.len() as f64);
        }
        // Series with a label or two each have no later part, and are held out whole.
        if rows.len() > 4 * series.len() {
            return Ok((Method::Time, by_time(&rows.iter().map(|&row| progress[row as usize]).collect::<Vec<_>>())));
        }
    }
    let strata = strata(rows, targets, labels);
    Ok(match definition.group_column.as_ref().and_then(|name| table.column(name)) {
        Some(column) => (Method::Group, by_group(rows, column, &strata, rng)),
        None => (Method::Stratified, stratify(&strata, rng)),
    })
}

/// A row's place is the share of rows that are strictly earlier.
fn by_time(times: &[f64]) -> Vec<f32> {
    let mut sorted = times.to_vec();
    sorted.sort_by(f64::total_cmp);
    let place = |time: &f64| (sorted.partition_point(|other| other < time) as f32 / times.len() as f32).min(0.999_999);
    // However many rows share the last time, they are the ones held out.
    let is_last = |time: &f64| Some(time) == sorted.last() && Some(time) != sorted.first();
    times.iter().map(|time| if is_last(time) { 0.999_999 } else { place(time) }).collect()
}

/// Each row's class of the first category target, or else a band of the first target's value.
fn strata(rows: &[u32], targets: &[Target], labels: &Array2<f32>) -> Vec<usize> {
    let category = targets.iter().position(|target| target.head() != Head::Number);
    let stratum = |label: f32| match category {
        _ if label.is_nan() => 0,
        Some(_) => 1 + label as usize,
        None => (label.clamp(-1.5, 1.5) + 2.5) as usize,
    };
    rows.iter().map(|&row| stratum(labels[[row as usize, category.unwrap_or(0)]])).collect()
}

/// Spreads each stratum's units evenly along the line, in a random order.
fn stratify(strata: &[usize], rng: &mut Rng) -> Vec<f32> {
    let mut members = vec![Vec::new(); strata.iter().max().map_or(0, |last| last + 1)];
    strata.iter().enumerate().for_each(|(unit, &stratum)| members[stratum].push(unit));
    let mut places = vec![ALWAYS_TRAINS; strata.len()];
    // A class this rare cannot spare a row.
    for units in members.iter_mut().filter(|units| units.len() >= 3) {
        units.shuffle(rng);
        let offset: f64 = rng.random();
        for (rank, &unit) in units.iter().enumerate() {
            places[unit] = (((rank as f64 + offset) / units.len() as f64) as f32).min(0.999_999);
        }
    }
    places
}

/// Stratifies the groups, each under its rarest stratum. A row without a group is a group of its own.
fn by_group(rows: &[u32], column: &Column, strata: &[usize], rng: &mut Rng) -> Vec<f32> {
    let mut sizes: HashMap<usize, usize> = HashMap::default();
    strata.iter().for_each(|&stratum| *sizes.entry(stratum).or_default() += 1);
    let cells: Vec<_> = column.coded().map(|value| value.map(f64::to_bits)).collect();
    let (mut known, mut groups) = (HashMap::default(), Vec::new());
    let group_of = rows.iter().zip(strata).map(|(&row, &stratum)| {
        let group = if cells[row as usize] == Err(0) {
            groups.len()
        } else {
            *known.entry(cells[row as usize]).or_insert(groups.len())
        };
        groups.resize(groups.len().max(group + 1), stratum);
        groups[group] = std::cmp::min_by_key(groups[group], stratum, |stratum| sizes[stratum]);
        group
    });
    let group_of: Vec<usize> = group_of.collect();
    let mut places = stratify(&groups, rng);
    if places.iter().all(|&place| place == ALWAYS_TRAINS) {
        places = stratify(&vec![0; groups.len()], rng);
    }
    // Turning the line until a group lies at its end makes sure that the first member holds one out.
    let turn = 0.999_999 - places.iter().copied().fold(0.0, f32::max);
    group_of.into_iter().map(|group| if places[group] < 0.0 { ALWAYS_TRAINS } else { places[group] + turn }).collect()
}
