//! A neural version as an ONNX model that takes raw columns.

mod graph;
mod inputs;

use std::ops::Range;

use ndarray::Axis;

use self::graph::{Element, Graph};
use crate::domain::plan::{Activation, Loss};
use crate::domain::{Code, Definition, Result};
use crate::encode::Target;
use crate::math::loss::Head;
use crate::math::network::Network;
use crate::model::{Ensemble, Predictor};

pub fn onnx(predictor: &Predictor, definition: &Definition) -> Result<Vec<u8>> {
    let refuse = |reason: &str| {
        Err(Code::Unsupported.because(format!("{reason}; `export` moves any version to another learnd")))
    };
    let (Ensemble::Neural(members), schema) = (&predictor.ensemble, &predictor.schema) else {
        return refuse("only the `mlp` and `graph` engines can be written as ONNX");
    };
    if schema.series.is_some() {
        return refuse(
            "a `sequence` cannot be written as ONNX, since sorting rows into windows is not part of its network",
        );
    }
    let mut graph = Graph::default();
    let (input, rows) = inputs::encode(&mut graph, schema, members[0].encoder());
    let outputs: Vec<String> =
        members.iter().map(|member| forward(&mut graph, member.network(), &input, &rows)).collect();
    let mut start = 0;
    for target in &schema.targets {
        let units = start..start + target.head().units();
        let each: Vec<String> = outputs
            .iter()
            .map(|own| finish(&mut graph, own, target.head(), members[0].objective().loss, units.clone()))
            .collect();
        let mean = graph.apply("Mean", &each.iter().map(String::as_str).collect::<Vec<_>>());
        answer(&mut graph, &mean, target, definition);
        start = units.end;
    }
    if !graph.has_distinct_names() {
        return refuse("a column is named as a target's probabilities are, or starts with `_learnd_`");
    }
    Ok(graph.into_bytes(&definition.name))
}

/// `rows` are those of a matrix from the input that `input` has a column for.
fn forward(graph: &mut Graph, network: &Network, input: &str, rows: &[usize]) -> String {
    let (topology, mut values) = (network.topology(), Vec::<String>::new());
    for (index, layer) in topology.layers.iter().enumerate() {
        let mut sum = graph.floats(&[layer.width], network.bias(index).iter().copied());
        for (at, link) in topology.links.iter().enumerate().filter(|(_, link)| link.to == index) {
            let weights = if link.from.is_none() {
                network.weights(at).select(Axis(0), rows)
            } else {
                network.weights(at).to_owned()
            };
            let weights = graph.floats(weights.shape(), weights.iter().map(|weight| weight * network.scalar(at)));
            let product = graph.apply(
                "MatMul",
                &[link.from.and_then(|from| values.get(from)).map_or(input, String::as_str), &weights],
            );
            sum = graph.apply("Add", &[&product, &sum]);
        }
        values.push(activate(graph, &sum, layer.activation));
    }
    values.swap_remove(topology.output())
}

fn activate(graph: &mut Graph, z: &str, activation: Activation) -> String {
    let gate = match activation {
        Activation::Linear => return z.into(),
        Activation::Relu => return graph.apply("Relu", &[z]),
        Activation::LeakyRelu => return graph.apply("LeakyRelu", &[z]),
        Activation::Elu => return graph.apply("Elu", &[z]),
        Activation::Selu => return graph.apply("Selu", &[z]),
        Activation::Sigmoid => return graph.apply("Sigmoid", &[z]),
        Activation::Tanh => return graph.apply("Tanh", &[z]),
        Activation::Swish => z.into(),
        Activation::Gelu => {
            let square = graph.apply("Mul", &[z, z]);
            let factor = graph.with("Mul", &square, 0.071_354_81);
            let factor = graph.with("Add", &factor, 1.595_769);
            graph.apply("Mul", &[z, &factor])
        }
    };
    let gate = graph.apply("Sigmoid", &[&gate]);
    graph.apply("Mul", &[z, &gate])
}

/// One head's prediction from its output units.
fn finish(graph: &mut Graph, outputs: &str, head: Head, loss: Loss, units: Range<usize>) -> String {
    let own = graph.columns(outputs, units);
    match head {
        Head::Number => own,
        Head::Classes(2) => {
            let first = graph.apply("Neg", &[&own]);
            let both = graph.across("Concat", &[first, own]);
            graph.apply("Sigmoid", &[&both])
        }
        Head::Classes(_) if loss == Loss::SquaredError => {
            let (shares, axis) = (graph.apply("Sigmoid", &[&own]), graph.integers(1..2));
            let sum = graph.apply("ReduceSum", &[&shares, &axis]);
            graph.apply("Div", &[&shares, &sum])
        }
        Head::Classes(_) => graph.across("Softmax", &[own]),
    }
}

fn answer(graph: &mut Graph, prediction: &str, target: &Target, definition: &Definition) {
    let (name, classes) = (target.name.as_str(), target.classes());
    if let Some(scale) = target.scale() {
        let (value, settings) = (graph.cast(prediction, Element::Double), &target.settings);
        let steps = [
            ("Mul", scale.spread),
            ("Add", scale.center),
            ("Max", settings.min.unwrap_or(f64::MIN)),
            ("Min", settings.max.unwrap_or(f64::MAX)),
        ];
        let value = graph.with_doubles(&value, &steps);
        return graph.output(name, &value, Element::Double, 1, "The predicted number.");
    }
    let mut ranks = prediction.to_owned();
    if let Some((positive, threshold)) = target.cut(definition.settings(&target.name)) {
        // The positive class is lifted above all others from its threshold on, and sunk below them before.
        let own = graph.columns(prediction, positive..positive + 1);
        let passes = graph.with("GreaterOrEqual", &own, threshold as f32);
        let [lift, sink] = [2.0, -2.0].map(|by| {
            graph.floats(&[classes.len()], (0..classes.len()).map(|class| by * f32::from(class == positive)))
        });
        let shift = graph.apply("Where", &[&passes, &lift, &sink]);
        ranks = graph.apply("Add", &[prediction, &shift]);
    }
    let (best, labels) = (graph.across("ArgMax", &[ranks]), graph.texts(classes));
    let label = graph.apply("Gather", &[&labels, &best]);
    graph.output(name, &label, Element::Text, 1, "The predicted label.");
    let order = serde_json::to_string(classes).unwrap_or_default();
    graph.output(&format!("{name}_probabilities"), prediction, Element::Float, classes.len(), &order);
}
