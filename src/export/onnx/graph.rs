//! The few ONNX messages that an export needs, with the field numbers of `onnx.proto`, and a builder for them.

use prost::Message;

const IR_VERSION: i64 = 8;
const OPSET: i64 = 17;
const INTERNAL: &str = "_learnd_";
pub const ML: &str = "ai.onnx.ml";

#[derive(Clone, Copy)]
pub enum Element {
    Float = 1,
    Int64 = 7,
    Text = 8,
    Double = 11,
}

#[derive(Clone, PartialEq, Message)]
struct Model {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(string, tag = "2")]
    producer_name: String,
    #[prost(message, required, tag = "7")]
    graph: Graph,
    #[prost(message, repeated, tag = "8")]
    opset_import: Vec<OperatorSet>,
}

#[derive(Clone, PartialEq, Message)]
struct OperatorSet {
    #[prost(string, tag = "1")]
    domain: String,
    #[prost(int64, tag = "2")]
    version: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    node: Vec<Node>,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(message, repeated, tag = "5")]
    initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    output: Vec<ValueInfo>,
}

#[derive(Clone, PartialEq, Message)]
struct Node {
    #[prost(string, repeated, tag = "1")]
    input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    output: Vec<String>,
    #[prost(string, tag = "4")]
    op_type: String,
    #[prost(message, repeated, tag = "5")]
    attribute: Vec<Attribute>,
    #[prost(string, tag = "7")]
    domain: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int64, optional, tag = "3")]
    int: Option<i64>,
    #[prost(int64, repeated, packed = "false", tag = "8")]
    ints: Vec<i64>,
    #[prost(string, repeated, tag = "9")]
    strings: Vec<String>,
    #[prost(int32, tag = "20")]
    kind: i32,
}

impl Attribute {
    pub fn integer(name: &str, value: i64) -> Self {
        Self { name: name.into(), int: Some(value), kind: 2, ..Self::default() }
    }

    pub fn ints(name: &str, ints: Vec<i64>) -> Self {
        Self { name: name.into(), ints, kind: 7, ..Self::default() }
    }

    pub fn strings(name: &str, strings: Vec<String>) -> Self {
        Self { name: name.into(), strings, kind: 8, ..Self::default() }
    }
}

#[derive(Clone, PartialEq, Message)]
struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(float, repeated, tag = "4")]
    float_data: Vec<f32>,
    #[prost(string, repeated, tag = "6")]
    string_data: Vec<String>,
    #[prost(int64, repeated, tag = "7")]
    int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    name: String,
    #[prost(double, repeated, tag = "10")]
    double_data: Vec<f64>,
}

#[derive(Clone, PartialEq, Message)]
struct ValueInfo {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    kind: Type,
    #[prost(string, tag = "3")]
    doc_string: String,
}

#[derive(Clone, PartialEq, Message)]
struct Type {
    #[prost(message, required, tag = "1")]
    tensor_type: TensorType,
}

#[derive(Clone, PartialEq, Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    elem_type: i32,
    #[prost(message, required, tag = "2")]
    shape: Shape,
}

#[derive(Clone, PartialEq, Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dim: Vec<Dimension>,
}

#[derive(Clone, PartialEq, Message)]
struct Dimension {
    #[prost(int64, optional, tag = "1")]
    value: Option<i64>,
    #[prost(string, optional, tag = "2")]
    parameter: Option<String>,
}

fn value_info(name: &str, element: Element, width: usize, doc: &str) -> ValueInfo {
    let dim = vec![
        Dimension { value: None, parameter: Some("N".into()) },
        Dimension { value: Some(width as i64), parameter: None },
    ];
    ValueInfo {
        name: name.into(),
        kind: Type { tensor_type: TensorType { elem_type: element as i32, shape: Shape { dim } } },
        doc_string: doc.into(),
    }
}

/// Each method adds to the graph, and returns the name of the new value.
impl Graph {
    /// The specification asks for names that C would take.
    fn fresh_name(&self) -> String {
        format!("{INTERNAL}{}", self.node.len() + self.initializer.len())
    }

    pub fn input(&mut self, name: &str, element: Element, doc: &str) -> String {
        self.input.push(value_info(name, element, 1, doc));
        name.into()
    }

    pub fn output(&mut self, name: &str, value: &str, element: Element, width: usize, doc: &str) {
        self.node.push(Node {
            input: vec![value.into()],
            output: vec![name.into()],
            op_type: "Identity".into(),
            ..Node::default()
        });
        self.output.push(value_info(name, element, width, doc));
    }

    pub fn has_distinct_names(&self) -> bool {
        let mut names = foldhash::HashSet::default();
        self.input.iter().chain(&self.output).all(|own| names.insert(&own.name) && !own.name.starts_with(INTERNAL))
    }

    pub fn node(&mut self, domain: &str, operator: &str, inputs: &[&str], attribute: Vec<Attribute>) -> String {
        let (name, input) = (self.fresh_name(), inputs.iter().map(ToString::to_string).collect());
        self.node.push(Node {
            input,
            output: vec![name.clone()],
            op_type: operator.into(),
            attribute,
            domain: domain.into(),
        });
        name
    }

    pub fn apply(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.node("", operator, inputs, Vec::new())
    }

    /// An operator that works along the columns.
    pub fn across(&mut self, operator: &str, inputs: &[impl AsRef<str>]) -> String {
        self.node(
            "",
            operator,
            &inputs.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
            vec![Attribute::integer("axis", 1)],
        )
    }

    pub fn cast(&mut self, value: &str, to: Element) -> String {
        self.node("", "Cast", &[value], vec![Attribute::integer("to", to as i64)])
    }

    fn constant(&mut self, dims: &[usize], element: Element, tensor: Tensor) -> String {
        let name = self.fresh_name();
        self.initializer.push(Tensor {
            name: name.clone(),
            dims: dims.iter().map(|&own| own as i64).collect(),
            data_type: element as i32,
            ..tensor
        });
        name
    }

    pub fn floats(&mut self, dims: &[usize], values: impl IntoIterator<Item = f32>) -> String {
        self.constant(dims, Element::Float, Tensor { float_data: values.into_iter().collect(), ..Tensor::default() })
    }

    pub fn integers(&mut self, values: impl Iterator<Item = usize>) -> String {
        let int64_data: Vec<i64> = values.map(|own| own as i64).collect();
        self.constant(&[int64_data.len()], Element::Int64, Tensor { int64_data, ..Tensor::default() })
    }

    pub fn texts(&mut self, values: &[String]) -> String {
        self.constant(&[values.len()], Element::Text, Tensor { string_data: values.to_vec(), ..Tensor::default() })
    }

    pub fn double(&mut self, value: f64) -> String {
        self.constant(&[], Element::Double, Tensor { double_data: vec![value], ..Tensor::default() })
    }

    /// An operator on a value and a float.
    pub fn with(&mut self, operator: &str, value: &str, operand: f32) -> String {
        let operand = self.floats(&[], [operand]);
        self.apply(operator, &[value, &operand])
    }

    /// Operators in turn on a value, each with a double.
    pub fn with_doubles(&mut self, value: &str, steps: &[(&str, f64)]) -> String {
        steps.iter().fold(value.into(), |value: String, &(operator, operand)| {
            let operand = self.double(operand);
            self.apply(operator, &[&value, &operand])
        })
    }

    pub fn columns(&mut self, matrix: &str, columns: impl Iterator<Item = usize>) -> String {
        let columns = self.integers(columns);
        self.across("Gather", &[matrix, &columns])
    }

    pub fn into_bytes(self, name: &str) -> Vec<u8> {
        let opset_import =
            vec![OperatorSet { domain: String::new(), version: OPSET }, OperatorSet { domain: ML.into(), version: 3 }];
        let producer_name = concat!("learnd ", env!("CARGO_PKG_VERSION")).into();
        Model { ir_version: IR_VERSION, producer_name, graph: Self { name: name.into(), ..self }, opset_import }
            .encode_to_vec()
    }
}
