//! Runs an ensemble over buffered rows: predict one, score it, learn it with some earlier ones, and on to the next.

use std::any::Any;

use ndarray::{Array2, Axis};

use super::Live;
use super::buffer::Situations;
use crate::domain::{Limits, Result, Table};
use crate::encode::{Inputs, Schema};
use crate::engine::{Engine, Examples, Rehearsal, Task};
use crate::math::Rng;
use crate::math::loss::Head;
use crate::model::{Predictor, with_members};

/// A label further out than this many spreads is learned as if it were here.
pub const WILD: f32 = 8.0;

/// While both do equally well, the slow member decides, since only it knows what is not happening now.
const QUICK_ODDS: f32 = 0.25;

/// The buffer in the form that the engine takes. It is made anew whenever the schema changes.
pub struct Lessons {
    rows: Box<dyn Any + Send + Sync>,
    /// `[rows, targets]`, with wild numbers pulled in.
    labels: Array2<f32>,
    pub situations: Situations,
}

/// Rows as a schema reads them.
pub struct Read {
    pub inputs: Inputs,
    pub labels: Array2<f32>,
}

impl Read {
    pub fn new(schema: &Schema, table: &Table) -> Result<Self> {
        Ok(Self { inputs: schema.read(table, None)?, labels: Schema::labels(&schema.targets, table) })
    }

    fn tamed_labels(&self, heads: &[Head]) -> Array2<f32> {
        let tame = |at: (usize, usize)| {
            if heads[at.1] == Head::Number { self.labels[at].clamp(-WILD, WILD) } else { self.labels[at] }
        };
        Array2::from_shape_fn(self.labels.dim(), tame)
    }

    pub fn with_task<T>(&self, schema: &Schema, limits: &Limits, work: impl FnOnce(Task) -> T) -> T {
        let (heads, rows): (_, Vec<u32>) = (schema.heads(), (0..self.inputs.rows() as u32).collect());
        let (features, declared, labels) = (schema.features(), schema.declared(), self.tamed_labels(&heads));
        work(Task {
            features: &features,
            muted: &[],
            heads: &heads,
            declared: &declared,
            inputs: &self.inputs,
            labels: &labels,
            rows: &rows,
            limits,
            is_online: true,
        })
    }
}

fn own_rows<'a, E: Engine<Rows: 'static>>(_: &[E], rows: &'a mut Box<dyn Any + Send + Sync>) -> &'a mut E::Rows {
    rows.downcast_mut().expect("the lessons were made for this engine")
}

fn append<E: Engine<Rows: 'static>>(members: &[E], rows: &mut Box<dyn Any + Send + Sync>, inputs: &Inputs) {
    E::append(own_rows(members, rows), members[0].encode(inputs));
}

impl Lessons {
    /// The first `reached` rows count as learned.
    pub fn new(predictor: &Predictor, read: &Read, reached: usize) -> Self {
        let rows: Box<dyn Any + Send + Sync> =
            with_members!(&predictor.ensemble, |members| Box::new(members[0].encode(&read.inputs)));
        let mut situations = Situations::default();
        situations.extend(&predictor.schema.features(), &read.inputs);
        (0..reached as u32).for_each(|row| situations.reached(row));
        Self { rows, labels: read.tamed_labels(&predictor.schema.heads()), situations }
    }

    pub fn extend(&mut self, predictor: &Predictor, read: &Read) {
        with_members!(&predictor.ensemble, |members| append(members, &mut self.rows, &read.inputs));
        self.labels
            .append(Axis(0), read.tamed_labels(&predictor.schema.heads()).view())
            .expect("the targets are the same");
        self.situations.extend(&predictor.schema.features(), &read.inputs);
    }

    /// The last label of a target among the few rows before this one, or NaN.
    pub fn previous(&self, row: usize, target: usize) -> f32 {
        (row.saturating_sub(64)..row)
            .rev()
            .map(|row| self.labels[[row, target]])
            .find(|label| !label.is_nan())
            .unwrap_or(f32::NAN)
    }

    pub fn restart(&mut self, predictor: &mut Predictor, weights: &[f32], rng: &mut Rng) {
        with_members!(&mut predictor.ensemble, |members| {
            let examples = Examples { inputs: &*own_rows(members, &mut self.rows), labels: &self.labels, weights };
            members.iter_mut().for_each(|member| member.restart(&examples, &[], 0, rng));
        });
    }
}

impl Live {
    /// Learns the buffer from row `first` on. With their `labels` as they were read, the rows are scored too.
    pub(super) fn study(&mut self, lessons: &mut Lessons, first: usize, labels: Option<&Array2<f32>>) {
        let (recent, Self { predictor, buffer, losses, scores, rng, .. }) = (self.buffer.recent(), self);
        let Predictor { schema, ensemble, shares, .. } = predictor;
        with_members!(ensemble, |members| {
            let (count, mut drawn, mut mixed) = (members.len(), vec![0; members[0].pace().rehearses + 1], Vec::new());
            let is_quick = |index: usize| count > 1 && index.is_multiple_of(2);
            losses.resize(count, 0.0);
            shares.resize(count, 1.0 / count as f32);
            for row in first..buffer.table.rows() {
                lessons.situations.reached(row as u32);
                let examples = Examples {
                    inputs: &*own_rows(members, &mut lessons.rows),
                    labels: &lessons.labels,
                    weights: &buffer.weights,
                };
                mixed.clear();
                for (index, member) in members.iter_mut().enumerate() {
                    if labels.is_some() {
                        let outputs = member.predict(examples.inputs, &[row as u32]);
                        let outputs = outputs.as_slice().expect("outputs are contiguous");
                        mixed.resize(outputs.len(), 0.0);
                        mixed.iter_mut().zip(outputs).for_each(|(sum, output)| *sum += shares[index] * output);
                        losses[index] = 0.98 * losses[index] + squared_error(schema, outputs, lessons.labels.row(row));
                    }
                    let is_quick = is_quick(index);
                    lessons.situations.draw(row as u32, is_quick, recent, &mut drawn, rng);
                    member.step(&examples, Rehearsal { rows: &drawn, is_quick }, rng);
                }
                let Some(labels) = labels else { continue };
                // The members that have erred least of late count most.
                let least = losses.iter().copied().fold(f32::MAX, f32::min);
                for (index, (share, loss)) in shares.iter_mut().zip(&*losses).enumerate() {
                    *share = (least - loss).exp() * if is_quick(index) { QUICK_ODDS } else { 1.0 };
                }
                let sum: f32 = shares.iter().sum();
                shares.iter_mut().for_each(|share| *share /= sum);
                for (index, ((target, range), &label)) in
                    schema.outputs().zip(labels.row(row - first)).enumerate().filter(|own| !own.1.1.is_nan())
                {
                    scores[index].add(target, &mixed[range], label, lessons.previous(row, index));
                }
            }
        });
    }
}

/// Over all targets, and at most 1 for each.
fn squared_error(schema: &Schema, outputs: &[f32], labels: ndarray::ArrayView1<f32>) -> f32 {
    let errors =
        schema.outputs().zip(labels).filter(|(_, label)| !label.is_nan()).map(|((target, range), &label)| match target
            .head()
        {
            Head::Number => outputs[range.start] - label,
            Head::Classes(_) => 1.0 - outputs[range.start + label as usize],
        });
    errors.map(|error| (error * error).min(1.0)).sum()
}
