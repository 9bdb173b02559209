//! Whether a candidate beats the active version, on rows that neither has learned from.

use ndarray::{Array2, Axis};

use super::score::{Answers, Truth};
use crate::domain::plan::Metric;
use crate::domain::{Cell, Table};
use crate::encode::series::Purpose;
use crate::encode::{Inputs, Schema, Target, TargetKind};
use crate::model::Predictor;

const FEWEST_ROWS: usize = 10;

#[derive(Clone, Copy)]
pub struct Incumbent<'a> {
    pub predictor: &'a Predictor,
    /// The rows of the table that were stored or changed after it was trained, ascending.
    pub new_rows: &'a [u32],
}

pub struct Verdict {
    pub is_better: bool,
    pub reason: String,
}

/// The incumbent's answers for the new rows, in the candidate's classes and scales. `None` if it cannot read them.
pub struct IncumbentScores(Option<Answers>);

impl Incumbent<'_> {
    /// The new rows as the incumbent reads them, and which of the candidate's rows they are.
    fn read(&self, table: &Table, sources: Option<&[u32]>) -> Option<(Inputs, Vec<u32>)> {
        let own = &self.predictor.schema;
        let (Some(series), Some(sources)) = (&own.series, sources) else {
            let inputs = own.read(&table.select(self.new_rows.iter().map(|&row| row as usize)), None).ok()?;
            return (own.series.is_none() && sources.is_none()).then(|| (inputs, self.new_rows.to_vec()));
        };
        // A row's first example has the same lead, however many there are.
        let windows = series.windows(table, &own.read(table, None).ok()?, Purpose::Train(1)).ok()?;
        let new = (0..)
            .zip(&windows.rows)
            .filter(|(_, row)| self.new_rows.binary_search(row).is_ok() && sources.binary_search(row).is_ok());
        let (theirs, ours): (Vec<u32>, _) =
            new.map(|(example, row)| (example, sources.partition_point(|other| other < row) as u32)).unzip();
        Some((windows.inputs.select(&theirs), ours))
    }

    pub(super) fn score(&self, table: &Table, schema: &Schema, sources: Option<&[u32]>) -> IncumbentScores {
        let own = &self.predictor.schema;
        IncumbentScores(self.read(table, sources).map(|(inputs, rows)| {
            let theirs = self.predictor.outputs(&inputs);
            let mut outputs = Array2::zeros((theirs.nrows(), schema.heads().iter().map(|head| head.width()).sum()));
            for ((old, from), (new, to)) in own.outputs().zip(schema.outputs()) {
                for (index, column) in from.enumerate() {
                    if let Some((place, values)) = translate(old, new, index, theirs.column(column).to_owned()) {
                        outputs.column_mut(to.start + place).assign(&values);
                    }
                }
            }
            Answers { rows, outputs }
        }))
    }
}

/// Where one output of the old target goes among the new target's, and its values there.
fn translate(
    old: &Target,
    new: &Target,
    index: usize,
    values: ndarray::Array1<f32>,
) -> Option<(usize, ndarray::Array1<f32>)> {
    match (&old.kind, &new.kind) {
        (TargetKind::Number(_), TargetKind::Number(scale)) => {
            Some((0, values.mapv(|value| scale.apply(old.value(value)))))
        }
        (TargetKind::Classes(classes), TargetKind::Classes(own)) => {
            Some((own.find(Cell::parse(&classes.labels()[index]))?, values))
        }
        _ => None,
    }
}

impl IncumbentScores {
    pub(super) fn compare(
        &self,
        held_out: &[Answers],
        truth: Truth,
        schema: &Schema,
        metric: Option<Metric>,
    ) -> Verdict {
        let Some(theirs) = &self.0 else {
            return Verdict { is_better: true, reason: "the active version cannot read the new samples".into() };
        };
        let shared = held_out.iter().flat_map(|ours| {
            let rows = ours.rows.iter().zip(ours.outputs.rows());
            rows.filter_map(|(row, output)| {
                Some((*row, output, theirs.outputs.row(theirs.rows.binary_search(row).ok()?)))
            })
        });
        let shared: Vec<_> = shared.collect();
        let rows: Vec<u32> = shared.iter().map(|shared| shared.0).collect();
        if rows.len() < FEWEST_ROWS {
            let reason = format!(
                "only {} held-out samples are newer than the active version, and a comparison needs {FEWEST_ROWS}",
                rows.len()
            );
            return Verdict { is_better: false, reason };
        }
        let sides: [Vec<_>; 2] =
            [shared.iter().map(|shared| shared.1).collect(), shared.iter().map(|shared| shared.2).collect()];
        let [ours, theirs] = sides.map(|outputs| {
            let outputs = ndarray::stack(Axis(0), &outputs).expect("the rows are equally wide");
            truth.loss_and_cost(&rows, &outputs, metric).1
        });
        let is_better = ours < theirs || (theirs.is_nan() && !ours.is_nan());
        let ((name, ours), (_, theirs)) = (describe(ours, schema, metric), describe(theirs, schema, metric));
        let reason = format!(
            "its {name} is {ours:.4} against the active version's {theirs:.4}, on {} newer samples",
            rows.len()
        );
        Verdict { is_better, reason }
    }
}

/// A cost as the metric that users know.
fn describe(cost: f64, schema: &Schema, metric: Option<Metric>) -> (&'static str, f64) {
    let [target] = schema.targets.as_slice() else { return ("mean error over the targets", cost) };
    match (&target.kind, metric) {
        (TargetKind::Number(scale), Some(Metric::Mae)) => ("mae", cost * scale.spread),
        (TargetKind::Number(scale), _) => ("rmse", cost.sqrt() * scale.spread),
        (_, Some(Metric::Accuracy)) => ("accuracy", 1.0 - cost),
        (_, Some(Metric::RocAuc)) => ("roc_auc", 1.0 - cost),
        _ => ("log_loss", cost),
    }
}
