//! From raw columns to a network's input in its dense form.

use super::graph::{Attribute, Element, Graph, ML};
use crate::domain::Cell;
use crate::domain::time::DAY;
use crate::encode::dense::{DenseEncoder, GAIN, Slot};
use crate::encode::transform::Fitted;
use crate::encode::{Cycle, FeatureKind, Reader, Schema, Source, Vocabulary};

/// A feature's value as a float, or a category's index, and whether it is missing.
#[derive(Clone, Default)]
struct Value {
    own: String,
    is_missing: String,
}

fn category(graph: &mut Graph, source: &Source, known: &Vocabulary) -> Value {
    let text = graph.input(source.name.as_str(), Element::Text, "A category. Empty is missing.");
    let blanks = ["", "null", "NaN", "nan", "unavailable", "NA", "N/A", "?", "unknown"]
        .into_iter()
        .filter(|own| known.is_missing(Cell::parse(own)));
    let blanks = blanks
        .chain(source.settings.missing.iter().map(|own| own.as_str()))
        .map(|own| (own.to_owned(), known.labels().len() as i64 + 1));
    let indices: indexmap::IndexMap<String, i64> = known.labels().iter().cloned().zip(0..).chain(blanks).collect();
    let attributes = vec![
        Attribute::ints("values_int64s", indices.values().copied().collect()),
        Attribute::strings("keys_strings", indices.into_keys().collect()),
        Attribute::integer("default_int64", known.labels().len() as i64),
    ];
    Value { own: graph.node(ML, "LabelEncoder", &[&text], attributes), is_missing: String::new() }
}

fn numbers(graph: &mut Graph, source: &Source) -> Vec<Value> {
    let is_time = matches!(source.reader, Reader::Timestamp { .. });
    let doc =
        if is_time { "Seconds since 1970 on the local clock. NaN is missing." } else { "A number. NaN is missing." };
    let (raw, settings) = (graph.input(source.name.as_str(), Element::Double, doc), &source.settings);
    let mut is_missing = graph.apply("IsNaN", &[&raw]);
    for number in settings.missing.iter().filter_map(|own| Cell::parse(own.as_str()).as_number()) {
        let is_listed = graph.with_doubles(&raw, &[("Equal", number)]);
        is_missing = graph.apply("Or", &[&is_missing, &is_listed]);
    }
    let zero = graph.double(0.0);
    let raw = graph.apply("Where", &[&is_missing, &zero, &raw]);
    let feature = |kind: FeatureKind| {
        let value = match kind {
            FeatureKind::Number(scale) => {
                let (min, max) = (settings.min.unwrap_or(f64::MIN), settings.max.unwrap_or(f64::MAX));
                graph.with_doubles(
                    &raw,
                    &[
                        ("Max", min),
                        ("Min", max),
                        ("Sub", scale.center),
                        ("Div", scale.spread),
                        ("Max", -1e6),
                        ("Min", 1e6),
                    ],
                )
            }
            _ => {
                let days = graph.with_doubles(&raw, &[("Div", DAY)]);
                let turns = match kind {
                    FeatureKind::Cycle(Cycle::TimeOfDay) => days,
                    FeatureKind::Cycle(Cycle::Weekday) => {
                        let whole = graph.apply("Floor", &[&days]);
                        graph.with_doubles(&whole, &[("Add", 3.0), ("Div", 7.0)])
                    }
                    _ => graph.with_doubles(&days, &[("Div", 365.2425)]),
                };
                let whole = graph.apply("Floor", &[&turns]);
                graph.apply("Sub", &[&turns, &whole])
            }
        };
        Value { own: graph.cast(&value, Element::Float), is_missing: is_missing.clone() }
    };
    source.reader.kinds().into_iter().map(feature).collect()
}

/// How far a value has come through each bin, from 0 to 1.
fn ramps(graph: &mut Graph, value: &str, edges: &[f32]) -> String {
    let bins = [edges.len() - 1];
    let (lows, widths) = (
        graph.floats(&bins, edges[..bins[0]].iter().copied()),
        graph.floats(&bins, edges.windows(2).map(|pair| pair[1] - pair[0])),
    );
    let past = graph.apply("Sub", &[value, &lows]);
    let shares = graph.apply("Div", &[&past, &widths]);
    let shares = graph.with("Max", &shares, 0.0);
    graph.with("Min", &shares, 1.0)
}

fn transform(graph: &mut Graph, values: &str, fitted: &Fitted) -> String {
    match fitted {
        Fitted::Linear { mean, matrix } => {
            let (mean, matrix) = (
                graph.floats(&[mean.len()], mean.iter().copied()),
                graph.floats(matrix.shape(), matrix.t().iter().copied()),
            );
            let centred = graph.apply("Sub", &[values, &mean]);
            graph.apply("MatMul", &[&centred, &matrix])
        }
        Fitted::Curves(curves) => {
            let columns = curves.iter().enumerate().map(|(index, curve)| {
                let value = graph.columns(values, index..index + 1);
                if curve.from.len() < 2 || curve.from[0] == curve.from[1] {
                    return graph.with("Mul", &value, 0.0);
                }
                let shares = ramps(graph, &value, &curve.from);
                let rises = graph.floats(&[curve.to.len() - 1, 1], curve.to.windows(2).map(|pair| pair[1] - pair[0]));
                let risen = graph.apply("MatMul", &[&shares, &rises]);
                graph.with("Add", &risen, curve.to[0])
            });
            let columns: Vec<String> = columns.collect();
            graph.across("Concat", &columns)
        }
    }
}

fn unless_missing(graph: &mut Graph, value: &str, is_missing: &str) -> String {
    let zero = graph.floats(&[], [0.0]);
    graph.apply("Where", &[is_missing, &zero, value])
}

/// Declares the inputs. Returns the dense input, and for each of its columns the row of a link's matrix.
pub fn encode(graph: &mut Graph, schema: &Schema, encoder: &DenseEncoder) -> (String, Vec<usize>) {
    let mut by_column = vec![Vec::new(); schema.columns.len()];
    for (index, source) in schema.in_sent_order() {
        by_column[index] = if let Reader::Category(known) = &source.reader {
            vec![category(graph, source, known)]
        } else {
            numbers(graph, source)
        };
    }
    let features = by_column.concat();
    let numeric = encoder.slots.iter().filter(|(_, slot)| matches!(slot, Slot::Transformed(_)));
    let numeric: Vec<String> = numeric
        .map(|(feature, _)| unless_missing(graph, &features[*feature].own, &features[*feature].is_missing))
        .collect();
    let numeric = if numeric.is_empty() { String::new() } else { graph.across("Concat", &numeric) };
    let transformed = encoder.transforms.iter().fold(numeric, |values, fitted| transform(graph, &values, fitted));

    let (mut parts, mut rows, mut start) = (Vec::new(), Vec::new(), 0);
    for (feature, slot) in &encoder.slots {
        let Value { own, is_missing } = &features[*feature];
        let (part, width) = match slot {
            Slot::Transformed(index) => (graph.columns(&transformed, *index..index + 1), 1),
            Slot::MissingFlag => (graph.cast(is_missing, Element::Float), 1),
            Slot::Index(missing) => {
                let indices = graph.integers(0..=*missing);
                let is_it = graph.apply("Equal", &[own, &indices]);
                (graph.cast(&is_it, Element::Float), missing + 1)
            }
            Slot::Clipped => {
                let square = graph.apply("Mul", &[own, own]);
                let square = graph.with("Div", &square, 9.0);
                let square = graph.with("Add", &square, 1.0);
                let root = graph.apply("Sqrt", &[&square]);
                let clipped = graph.apply("Div", &[own, &root]);
                let clipped = graph.with("Mul", &clipped, GAIN);
                (unless_missing(graph, &clipped, is_missing), 1)
            }
            Slot::Wave { turns, shift } => {
                let angle = graph.with("Mul", own, std::f32::consts::TAU * turns);
                let angle = graph.with("Add", &angle, std::f32::consts::TAU * shift);
                let wave = graph.apply("Sin", &[&angle]);
                (unless_missing(graph, &wave, is_missing), 1)
            }
            Slot::Ramp(bins) => {
                let (shares, count) = (ramps(graph, own, &bins.edges), bins.ramps.len());
                let centers = graph.floats(&[count], bins.ramps.iter().map(|ramp| ramp.center));
                let scales = graph.floats(&[count], bins.ramps.iter().map(|ramp| ramp.scale));
                let shares = graph.apply("Sub", &[&shares, &centers]);
                let shares = graph.apply("Mul", &[&shares, &scales]);
                (unless_missing(graph, &shares, is_missing), count)
            }
        };
        parts.push(part);
        rows.extend(start..start + width);
        // A ramp table's last row belongs to no bin.
        start += width + usize::from(matches!(slot, Slot::Ramp(_)));
    }
    (graph.across("Concat", &parts), rows)
}
