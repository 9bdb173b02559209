//! Predictions and a version's signature in the Open Inference Protocol.

use serde_json::{Value, json};

use super::PredictionWriter;
use super::predictions::{Output, float};
use crate::domain::{Code, ColumnName, Result, excerpt};
use crate::encode::{Reader, Schema};
use crate::ingest::tensors::Request;
use crate::model::Predictions;

/// A reply, with the length of its JSON if binary tensors follow that.
pub struct Inferred {
    pub body: Vec<u8>,
    pub header: Option<usize>,
}

/// The columns that a version reads, in their published order, each with its datatype.
pub fn inputs(schema: &Schema) -> Vec<(ColumnName, &'static str)> {
    let sources = schema.in_sent_order().into_iter();
    let own = sources.map(|(_, source)| {
        (source.name.clone(), if matches!(source.reader, Reader::Number(_)) { "FP64" } else { "BYTES" })
    });
    let orders = schema
        .series
        .iter()
        .flat_map(|series| series.ordering.time.iter().map(|(name, _)| name).chain(&series.ordering.group));
    let orders = orders.filter(|&name| schema.columns.iter().all(|source| source.name != *name));
    own.chain(orders.map(|name| (name.clone(), "BYTES"))).collect()
}

/// One output tensor.
#[derive(Clone, Copy)]
struct Tensor<'a> {
    output: &'a Output,
    is_probabilities: bool,
}

impl Tensor<'_> {
    fn name(self) -> String {
        format!("{}{}", self.output.target.name, if self.is_probabilities { "_probabilities" } else { "" })
    }

    fn describe(self, rows: i64) -> Value {
        let (classes, mut tensor) =
            (self.output.target.classes(), json!({"name": self.name(), "datatype": "FP64", "shape": [rows, 1]}));
        if self.is_probabilities {
            (tensor["datatype"], tensor["shape"][1]) = (json!("FP32"), json!(classes.len()));
            tensor["parameters"] = json!({"classes": json!(classes).to_string()});
        } else if !classes.is_empty() {
            (tensor["datatype"], tensor["parameters"]) = (json!("BYTES"), json!({"content_type": "str"}));
        }
        tensor
    }

    /// Appends the elements, as bytes or each followed by a comma. An abstention is NaN, null or an empty label.
    fn write(self, predictions: &Predictions, is_binary: bool, out: &mut Vec<u8>) {
        let (output, classes) = (self.output, self.output.target.classes());
        for own in predictions.rows().map(|all| &all[output.columns.clone()]) {
            let class =
                (!own[0].is_nan() && !classes.is_empty() && !self.is_probabilities).then(|| (output.decide)(own));
            for &value in if self.is_probabilities { own } else { &own[..1] } {
                match (self.is_probabilities, classes.is_empty(), is_binary) {
                    (true, _, true) => out.extend(value.to_le_bytes()),
                    (false, true, true) => out.extend(output.target.value(value).to_le_bytes()),
                    (false, false, true) => {
                        let label = class.map_or("", |class| &classes[class]);
                        out.extend((label.len() as u32).to_le_bytes().into_iter().chain(label.bytes()));
                    }
                    (false, false, false) => {
                        out.extend_from_slice(class.map_or(b"\"\"", |class| &output.labels[class]))
                    }
                    _ if value.is_nan() => out.extend_from_slice(b"null"),
                    (true, ..) => float(value, out),
                    _ => float(output.target.value(value), out),
                }
                out.extend((!is_binary).then_some(b','));
            }
        }
    }
}

/// Appends an object without its closing brace.
fn open(object: &Value, out: &mut Vec<u8>) {
    super::json(object, out);
    out.pop();
}

impl PredictionWriter {
    fn tensors(&self) -> impl Iterator<Item = Tensor<'_>> {
        let both = self
            .outputs
            .iter()
            .flat_map(|output| [false, true].map(|is_probabilities| Tensor { output, is_probabilities }));
        both.filter(|tensor| !tensor.is_probabilities || !tensor.output.labels.is_empty())
    }

    pub fn describe_tensors(&self) -> Vec<Value> {
        self.tensors().map(|tensor| tensor.describe(-1)).collect()
    }

    pub fn infer(&self, predictions: &Predictions, request: &Request, model: &str, version: u32) -> Result<Inferred> {
        let parameters = request.parameters.clone().unwrap_or_default();
        let (is_frame, all_binary) =
            (parameters.content_type.as_deref() == Some("pd"), parameters.binary_data_output == Some(true));
        // A data frame has a column for each output, which a matrix does not fit.
        let mut wanted: indexmap::IndexMap<String, (Tensor, bool)> = indexmap::IndexMap::new();
        for own in request.outputs.iter().flatten() {
            let unknown = || {
                Code::InvalidRequest
                    .because(format!("there is no output `{}`; the model's metadata lists them", excerpt(&own.name)))
            };
            let tensor = self
                .tensors()
                .find(|tensor| ColumnName::new(&tensor.name()) == ColumnName::new(&own.name))
                .ok_or_else(unknown)?;
            wanted.insert(
                tensor.name(),
                (tensor, own.parameters.as_ref().and_then(|own| own.binary_data).unwrap_or(all_binary)),
            );
        }
        if wanted.is_empty() {
            wanted.extend(
                self.tensors()
                    .filter(|tensor| !(is_frame && tensor.is_probabilities))
                    .map(|tensor| (tensor.name(), (tensor, all_binary))),
            );
        }

        let (mut head, mut body, mut binary) =
            (json!({"model_name": model, "model_version": version.to_string()}), Vec::new(), Vec::new());
        request.id.iter().for_each(|id| head["id"] = json!(id));
        if is_frame {
            head["parameters"]["content_type"] = json!("pd");
        }
        if !predictions.warnings.is_empty() {
            head["parameters"]["warnings"] = json!(json!(predictions.warnings).to_string());
        }
        open(&head, &mut body);
        body.extend_from_slice(b",\"outputs\":");
        for (index, &(tensor, is_binary)) in wanted.values().enumerate() {
            body.push(if index == 0 { b'[' } else { b',' });
            let (mut description, start) = (tensor.describe(predictions.outputs.nrows() as i64), binary.len());
            if is_binary {
                tensor.write(predictions, true, &mut binary);
                description["parameters"]["binary_data_size"] = json!(binary.len() - start);
                super::json(&description, &mut body);
            } else {
                open(&description, &mut body);
                body.extend_from_slice(b",\"data\":[");
                tensor.write(predictions, false, &mut body);
                body.pop_if(|last| *last == b',');
                body.extend_from_slice(b"]}");
            }
        }
        body.extend_from_slice(b"]}");
        let header = wanted.values().any(|&(_, is_binary)| is_binary).then_some(body.len());
        body.extend(binary);
        Ok(Inferred { body, header })
    }
}
