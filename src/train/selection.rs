//! Finds the columns that a network does better without, which trees would simply never split on.
//!
//! A small network ranks the columns, and others are trained on its favourites alone. Fewer columns must
//! do clearly better. With a time split or a sensor's log, columns that drift, and the time itself, must clearly help
//! instead, since they will have moved on by the time the model is asked.

use indexmap::IndexSet;
use ndarray::Array2;

use super::Assignment;
use super::dataset::Dataset;
use super::drift::{drifts, is_log};
use super::evaluation::ranking;
use super::fit::{Course, Run};
use super::split::{Fold, Method};
use crate::domain::plan::MlpPlan;
use crate::domain::{Plan, Result, Warning};
use crate::engine::neural::Neural;
use crate::engine::{Engine, Examples, Task, mlp};
use crate::ingest::list;
use crate::math::loss::Head;
use crate::math::parallel;
use crate::math::statistics::{mean_and_deviation, sample, scramble};

/// Shares of the best column's importance that a column must have, for each set that is tried.
const CUTS: [f64; 3] = [0.01, 0.05, 0.25];
/// Stretches of the held-out rows. Neighbouring rows may be alike, so each stretch counts as one opinion.
const STRETCHES: usize = 12;
/// Standard errors that make a difference clear.
const CLEAR: f64 = 2.0;
/// Among many columns a small network finds nothing, so each is also tried alone.
const FEWEST_SCREENED: usize = 30;
const MOST_RANKED: usize = 300;
const HELD_OUT: f32 = 0.3;
/// Drifting columns that are each tried as the one to keep.
const RIVALS: usize = 3;
const ROWS_SEEN: usize = 60_000;

/// Sets of features to leave out. The best of them is taken if it gains this many standard errors.
#[derive(Clone)]
struct Step {
    sets: Vec<Vec<usize>>,
    needed: f64,
}

struct Trial<'a> {
    data: &'a Dataset,
    assignment: Assignment<'a>,
    fold: Fold,
}

/// The features to leave out.
pub fn muted_features(data: &Dataset, assignment: Assignment) -> Result<Vec<usize>> {
    let (columns, split) = (data.schema.features_by_column(), &data.split);
    let is_log = split.method == Method::Stratified && is_log(data);
    let fold = if is_log { split.last_stored(HELD_OUT) } else { split.last_share(HELD_OUT) };
    if columns.len() < 2 || data.schema.series.is_some() || fold.validation.len() < 200 || fold.train.len() < 400 {
        return Ok(Vec::new());
    }
    let fold = Fold { train: sample(&fold.train, 8192), validation: sample(&fold.validation, 4096) };
    let trial = Trial { data, assignment, fold };
    let (engine, with_all) = trial.run(&[])?;
    let importances = match columns.len() <= MOST_RANKED {
        true => ranking::importances(&engine, &trial.fold, 8 * ROWS_SEEN, data, data.truth()),
        false => Array2::ones((columns.len(), 1)),
    };
    // A column stays if any target needs it.
    let most = importances.map_axis(ndarray::Axis(0), |own| own.fold(1e-9, |most, &own| own.max(most)));
    let is_below =
        |column: usize, cut: f64| importances.row(column).iter().zip(&most).all(|(own, most)| *own < cut * most);
    let features = |is_muted: &dyn Fn(usize) -> bool| -> Vec<usize> {
        (0..columns.len()).filter(|&column| is_muted(column)).flat_map(|column| columns[column].1.clone()).collect()
    };
    let mut steps =
        CUTS.map(|cut| Step { sets: vec![features(&|column| is_below(column, cut))], needed: CLEAR }).to_vec();
    if columns.len() >= FEWEST_SCREENED {
        let tells = parallel::map(&columns, |(_, features)| {
            features.iter().any(|&feature| tells_alone(data, feature, &trial.fold.train))
        });
        steps.push(Step { sets: vec![features(&|column| !tells[column])], needed: CLEAR });
    }
    if split.method == Method::Time || is_log {
        let drifting: Vec<bool> =
            columns.iter().map(|(_, features)| features.iter().any(|&feature| drifts(data, feature))).collect();
        // Columns that drift together stand in for each other, so chance decides which of them ranks first.
        let mut rivals: Vec<usize> = (0..columns.len()).filter(|&column| drifting[column]).collect();
        rivals.sort_by(|&a, &b| importances.row(b).sum().total_cmp(&importances.row(a).sum()));
        let clock = columns.iter().position(|(name, _)| assignment.definition.time_column.as_ref() == Some(*name));
        for clock in [None, clock.filter(|&column| is_below(column, 1.0))] {
            let but_best = features(&|column| (drifting[column] && is_below(column, 1.0)) || Some(column) == clock);
            let but_one = rivals
                .iter()
                .take(RIVALS)
                .map(|&kept| features(&|column| (drifting[column] && column != kept) || Some(column) == clock));
            steps.push(Step { sets: [but_best].into_iter().chain(but_one).collect(), needed: -CLEAR });
        }
    }
    trial.choose(&steps, with_all)
}

/// Whether some target's labels differ between eighths of a feature's values by far more than chance.
fn tells_alone(data: &Dataset, feature: usize, rows: &[u32]) -> bool {
    const PARTS: usize = 8;
    let mut rows: Vec<(f32, u32)> =
        sample(rows, 2048).into_iter().map(|row| (data.inputs.values[[feature, row as usize]], row)).collect();
    // Tied values must not keep the stored order, in which labels often come in runs.
    let rank = |row: u32| scramble(row as usize) as u32;
    rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(rank(a.1).cmp(&rank(b.1))));
    data.heads.iter().enumerate().any(|(target, &head)| {
        let labels: Vec<f32> =
            rows.iter().map(|&(_, row)| data.labels[[row as usize, target]]).filter(|label| !label.is_nan()).collect();
        (0..head.units().min(32)).any(|class| {
            let value = |label: &f32| {
                f64::from(if head == Head::Number { label.clamp(-3.0, 3.0) } else { f32::from(*label == class as f32) })
            };
            let (mean, deviation) = mean_and_deviation(labels.iter().map(value));
            let parts = labels.chunks(labels.len().div_ceil(PARTS).max(1));
            // By chance this is χ² with seven degrees of freedom, which passes 26 once in 2,000 times.
            parts
                .map(|own| own.iter().map(|label| value(label) - mean).sum::<f64>().powi(2) / own.len() as f64)
                .sum::<f64>()
                > 26.0 * deviation * deviation
        })
    })
}

pub fn warning(data: &Dataset, muted: &[usize]) -> Option<Warning> {
    let columns = data.schema.features_by_column().into_iter().filter(|(_, features)| muted.contains(&features[0]));
    let names: Vec<&str> = columns.map(|(name, _)| name.as_str()).collect();
    let message = format!(
        "{} did not help on held-out rows, so the network is not shown them; `\"select_columns\":false` keeps all",
        list(&names)
    );
    (!names.is_empty()).then(|| Warning::new("unhelpful_columns", message))
}

impl Trial<'_> {
    /// Goes through the steps, starting from the losses with all features.
    fn choose(&self, steps: &[Step], with_all: Vec<f64>) -> Result<Vec<usize>> {
        let sets = steps.iter().flat_map(|step| &step.sets);
        let sets: IndexSet<_> =
            sets.filter(|muted| !muted.is_empty() && muted.len() < self.data.features.len()).collect();
        let losses = parallel::map(&sets, |muted| self.run(muted).map(|outcome| outcome.1));
        let losses: Vec<Vec<f64>> = losses.into_iter().collect::<Result<_>>()?;
        let mut best = (&Vec::new(), &with_all);
        for step in steps {
            let outcomes = step.sets.iter().filter_map(|muted| {
                let own = &losses[sets.get_index_of(&muted)?];
                let gains =
                    best.1.iter().zip(own).map(|(before, after)| before - after).filter(|gain| gain.is_finite());
                Some((mean_and_deviation(gains), (muted, own)))
            });
            if let Some(((gain, deviation), outcome)) = outcomes.max_by(|a, b| a.0.0.total_cmp(&b.0.0))
                && gain > step.needed * deviation / (STRETCHES as f64 - 1.0).sqrt()
            {
                best = outcome;
            }
        }
        Ok(best.0.clone())
    }

    /// A small network without these features, and its loss on each stretch.
    fn run(&self, muted: &[usize]) -> Result<(Neural, Vec<f64>)> {
        let Self { data, assignment, fold } = self;
        let section = MlpPlan {
            hidden: Some(vec![64, 32]),
            bins: Some(if data.features.len() - muted.len() <= 100 { 12 } else { 0 }),
            batch_size: Some(64),
            learning_rate: Some(0.012),
            members: Some(1),
            ..MlpPlan::default()
        };
        let epochs = Some(ROWS_SEEN.div_ceil(fold.train.len()).min(25) as u32);
        let mut plan = Plan { seed: assignment.plan.seed, epochs, mlp: Some(section), ..Plan::default() };
        let template =
            mlp::build(Task { muted, rows: &fold.train, ..data.task(&data.labels, assignment.limits) }, &mut plan)?;

        let rows = [&fold.train[..], &fold.validation].concat();
        let inputs = template.encode(&data.inputs.select(&rows));
        let labels =
            Array2::from_shape_fn((rows.len(), data.heads.len()), |(at, head)| data.labels[[rows[at] as usize, head]]);
        let weights: Vec<f32> = rows.iter().map(|&row| data.weights[row as usize]).collect();
        let course = Course {
            examples: Examples { inputs: &inputs, labels: &labels, weights: &weights },
            data,
            plan: &plan,
            monitor: assignment.monitor,
        };
        let own = Fold { train: (0..fold.train.len() as u32).collect(), validation: Vec::new() };
        let engine = course
            .fit(
                &template,
                &Run { fold: &own, stream: 0, last_epoch: None, deadline: f64::INFINITY, on_epoch: &|_, _| () },
            )?
            .engine;

        let (held_out, size): (Vec<u32>, _) =
            ((fold.train.len() as u32..rows.len() as u32).collect(), fold.validation.len().div_ceil(STRETCHES));
        let stretches = held_out.chunks(size).zip(fold.validation.chunks(size));
        let losses = stretches
            .map(|(own, rows)| data.truth().loss_and_cost(rows, &engine.predict(&inputs, own), None).0)
            .collect();
        Ok((engine, losses))
    }
}
