//! Finds the columns that a network does better without, which trees would simply never split on.
//!
//! A small network ranks the columns, and others are trained on its favourites alone. Fewer columns must
//! do clearly better. With a time split they need only not do clearly worse, since whatever drifts
//! without helping now will hurt later.

use ndarray::Array2;

use super::Assignment;
use super::dataset::Dataset;
use super::evaluation::ranking;
use super::fit::{Course, Run};
use super::split::{Fold, Method};
use crate::domain::plan::MlpPlan;
use crate::domain::{Plan, Result, Warning};
use crate::engine::neural::Neural;
use crate::engine::{Engine, Examples, Task, mlp};
use crate::ingest::list;
use crate::math::parallel;
use crate::math::statistics::{mean_and_deviation, sample};

/// Shares of the best column's importance that a column must have, for each set that is tried.
const CUTS: [f64; 3] = [0.25, 0.05, 0.01];
/// Stretches of the held-out rows. Neighbouring rows may be alike, so each stretch counts as one opinion.
const STRETCHES: usize = 12;
/// Standard errors that make a difference clear.
const CLEAR: f64 = 2.0;
const ROWS_SEEN: usize = 60_000;

struct Trial<'a> {
    data: &'a Dataset,
    assignment: Assignment<'a>,
    fold: Fold,
}

/// The features to leave out.
pub fn muted_features(data: &Dataset, assignment: Assignment) -> Result<Vec<usize>> {
    let (columns, fold) = (data.schema.features_by_column(), data.split.last_share(0.3));
    if !(2..=500).contains(&columns.len())
        || data.schema.series.is_some()
        || fold.validation.len() < 200
        || fold.train.len() < 400
    {
        return Ok(Vec::new());
    }
    let fold = Fold { train: sample(&fold.train, 8192), validation: sample(&fold.validation, 4096) };
    let trial = Trial { data, assignment, fold };
    let (engine, with_all) = trial.run(&[])?;
    let importances = ranking::importances(&engine, &trial.fold, 8 * ROWS_SEEN, data, data.truth());
    // A column stays if any target needs it.
    let most = importances.map_axis(ndarray::Axis(0), |own| own.fold(1e-9, |most, &own| own.max(most)));
    let is_below =
        |column: usize, cut: f64| importances.row(column).iter().zip(&most).all(|(own, most)| *own < cut * most);
    let mut sets = CUTS
        .map(|cut| {
            (0..columns.len())
                .filter(|&column| is_below(column, cut))
                .flat_map(|column| columns[column].1.clone())
                .collect::<Vec<_>>()
        })
        .to_vec();
    sets.dedup();
    sets.retain(|muted| !muted.is_empty() && muted.len() < data.features.len());

    let mut best = (Vec::new(), with_all);
    for (muted, outcome) in sets.iter().zip(parallel::map(&sets, |muted| trial.run(muted))).rev() {
        let losses = outcome?.1;
        let gains = best.1.iter().zip(&losses).map(|(before, after)| before - after).filter(|gain| gain.is_finite());
        let (gain, deviation) = mean_and_deviation(gains);
        let error = deviation / (STRETCHES as f64 - 1.0).sqrt();
        if gain > if data.split.method == Method::Time { -CLEAR * error } else { CLEAR * error } {
            best = (muted.clone(), losses);
        }
    }
    Ok(best.0)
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
    /// A small network without these features, and its loss on each stretch.
    fn run(&self, muted: &[usize]) -> Result<(Neural, Vec<f64>)> {
        let Self { data, assignment, fold } = self;
        let section = MlpPlan {
            hidden: Some(vec![64, 32]),
            bins: Some(12),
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
