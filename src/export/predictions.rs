//! Predictions as JSON and CSV. Names are escaped once for a version, not for every row.

use std::collections::HashMap;
use std::ops::Range;

use utoipa::ToSchema;

use super::{csv, json, json_string};
use crate::domain::{ColumnName, Definition, Table};
use crate::encode::{Schema, Target};
use crate::model::{Explanation, Predictions};

/// One target's prediction: `label` for a category, `value` for a number, or `abstained`.
// This only describes, for OpenAPI, what `PredictionWriter` writes.
#[derive(ToSchema)]
pub struct Prediction {
    pub label: Option<String>,
    pub probabilities: Option<HashMap<String, f32>>,
    pub value: Option<f64>,
    /// Why there is no answer.
    pub abstained: Option<String>,
    pub explanation: Option<Explanation>,
}

pub struct PredictionWriter {
    pub(super) outputs: Vec<Output>,
}

type Decision = Box<dyn Fn(&[f32]) -> usize + Send + Sync>;

pub(super) struct Output {
    pub target: Target,
    pub columns: Range<usize>,
    pub decide: Decision,
    /// The target's name and each class as JSON strings.
    key: Vec<u8>,
    pub labels: Vec<Vec<u8>>,
}

pub(super) fn float(value: impl zmij::Float, out: &mut Vec<u8>) {
    out.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
}

impl PredictionWriter {
    /// Thresholds come from the definition as it is now.
    pub fn new(schema: &Schema, definition: &Definition) -> Self {
        let quoted = |text: &str| {
            let mut out = Vec::new();
            json_string(text, &mut out);
            out
        };
        let outputs = schema.outputs().map(|(target, columns)| Output {
            columns,
            decide: Box::new(target.decision(definition.settings(&target.name))),
            key: quoted(target.name.as_str()),
            labels: target.classes().iter().map(|label| quoted(label)).collect(),
            target: target.clone(),
        });
        Self { outputs: outputs.collect() }
    }

    /// Appends an array with one object for each row.
    pub fn json(&self, predictions: &Predictions, with_probabilities: bool, out: &mut Vec<u8>) {
        out.push(b'[');
        for (row, all) in predictions.rows().enumerate() {
            out.extend((row > 0).then_some(b','));
            for (index, output) in self.outputs.iter().enumerate() {
                out.push(if index == 0 { b'{' } else { b',' });
                out.extend_from_slice(&output.key);
                let own = &all[output.columns.clone()];
                if own[0].is_nan() {
                    out.extend_from_slice(b":{\"abstained\":");
                    json_string(predictions.abstention(row), out);
                } else {
                    output.json(own, with_probabilities, out);
                    if let Some(explanations) = predictions.explanations.get(row) {
                        out.extend_from_slice(b",\"explanation\":");
                        json(&explanations[index], out);
                    }
                }
                out.push(b'}');
            }
            out.push(b'}');
        }
        out.push(b']');
    }

    pub fn csv_header(&self, kept: &[ColumnName], with_probabilities: bool, out: &mut Vec<u8>) {
        let own = self.outputs.iter().flat_map(|Output { target, .. }| {
            let classes = target.classes().iter().filter(|_| with_probabilities);
            [target.name.to_string()]
                .into_iter()
                .chain(classes.map(|class| format!("{}_probability_{class}", target.name)))
        });
        // A kept target column is the actual value, and must not share its name with the prediction.
        let is_target = |name: &ColumnName| self.outputs.iter().any(|output| output.target.name == *name);
        let kept = kept.iter().map(|name| if is_target(name) { format!("{name}_actual") } else { name.to_string() });
        csv::header(kept.chain(own), out);
    }

    /// Appends a line for each row, with empty cells where the model abstains.
    pub fn csv(
        &self,
        predictions: &Predictions,
        table: &Table,
        kept: &[ColumnName],
        with_probabilities: bool,
        out: &mut Vec<u8>,
    ) {
        for (row, all) in predictions.rows().enumerate() {
            let start = out.len();
            for name in kept {
                csv::cell(table.cell(name, row), out);
                out.push(b',');
            }
            for output in &self.outputs {
                output.csv(&all[output.columns.clone()], with_probabilities, out);
            }
            csv::end_line(start, out);
        }
    }
}

impl Output {
    fn json(&self, own: &[f32], with_probabilities: bool, out: &mut Vec<u8>) {
        if self.labels.is_empty() {
            out.extend_from_slice(b":{\"value\":");
            return float(self.target.value(own[0]), out);
        }
        out.extend_from_slice(b":{\"label\":");
        out.extend_from_slice(&self.labels[(self.decide)(own)]);
        if with_probabilities {
            out.extend_from_slice(b",\"probabilities\":");
            for (class, (label, &probability)) in self.labels.iter().zip(own).enumerate() {
                out.push(if class == 0 { b'{' } else { b',' });
                out.extend_from_slice(label);
                out.push(b':');
                float(probability, out);
            }
            out.push(b'}');
        }
    }

    fn csv(&self, own: &[f32], with_probabilities: bool, out: &mut Vec<u8>) {
        match self.target.classes() {
            _ if own[0].is_nan() => {}
            [] => float(self.target.value(own[0]), out),
            classes => csv::text(&classes[(self.decide)(own)], out),
        }
        out.push(b',');
        for &probability in own.iter().filter(|_| with_probabilities && !self.labels.is_empty()) {
            if !probability.is_nan() {
                float(probability, out);
            }
            out.push(b',');
        }
    }
}
