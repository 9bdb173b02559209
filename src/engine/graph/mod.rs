//! Any directed graph of layers, in which every edge has a matrix and a trainable scalar.

mod mutation;

pub use mutation::mutate;

use super::Task;
use super::neural::{Neural, defaults};
use crate::domain::plan::{Activation, Edge, Graph, GraphPlan, Node, wiring};
use crate::domain::{Code, Plan, Result};
use crate::math::network::{InputShape, Layer, Link, Topology};

/// An untrained network for the task. Every default that was used is written into `plan`.
pub fn build(task: Task, plan: &mut Plan) -> Result<Neural> {
    let mut section = plan.graph.take().unwrap_or_default();
    let mut graph = match &section.edges {
        Some(edges) => Graph { nodes: section.nodes.clone().unwrap_or_default(), edges: edges.clone() },
        None => default_graph(task, &section),
    };
    let delayed = graph.edges.iter().find(|edge| edge.key().2 > 0);
    if let Some(Edge { from, to, .. }) = delayed.filter(|_| task.inputs.past.is_none()) {
        let message = format!("the edge from `{from}` to `{to}` has a delay, which needs a model with a `sequence`");
        return Err(Code::InvalidPlan.because(message));
    }
    for node in &mut graph.nodes {
        node.activation.get_or_insert(if delayed.is_some() { Activation::Tanh } else { Activation::Relu });
    }
    let graph = in_order(graph).map_err(|complaint| Code::InvalidPlan.because(complaint))?;
    section.members = section.members.or(section.search.as_ref().map(|_| 1));
    let mut engine =
        Neural::new(task, section.training(), plan.epochs, |input, outputs| Ok(topology(&graph, input, outputs)))?;
    engine.names = Some(graph.nodes.iter().map(|node| node.name.clone()).collect());
    engine.start_scalars_at(graph.edges.iter().map(|edge| edge.scale.unwrap_or(1.0)));
    plan.graph = Some(
        GraphPlan { nodes: Some(graph.nodes), edges: Some(graph.edges), ..section }.with_training(engine.training()),
    );
    Ok(engine)
}

/// The graph with its trained scalars, unless the network is an MLP's.
pub fn describe(engine: &Neural) -> Option<Graph> {
    let (names, network) = (engine.names.as_ref()?, engine.network());
    let name = |layer: Option<usize>| layer.map_or("input", |layer| names.get(layer).map_or("output", String::as_str));
    let nodes = names.iter().zip(&network.topology().layers);
    let edges = network.topology().links.iter().enumerate().map(|(index, link)| Edge {
        scale: Some(network.scalar(index)),
        ..Edge::new(name(link.from), name(Some(link.to)), link.delay)
    });
    let node = |(name, layer): (&String, &Layer)| Node {
        name: name.clone(),
        width: layer.width,
        activation: Some(layer.activation),
    };
    Some(Graph { nodes: nodes.map(node).collect(), edges: edges.collect() })
}

/// For tables, two layers with a shortcut round the second. For sequences, the first remembers.
fn default_graph(task: Task, section: &GraphPlan) -> Graph {
    let node = |name: &str, width, activation| Node { name: name.into(), width, activation: Some(activation) };
    let edges =
        |edges: &[(&str, &str, usize)]| edges.iter().map(|&(from, to, delay)| Edge::new(from, to, delay)).collect();
    if task.inputs.steps() == 1 {
        let width = defaults::hidden(task, &section.training())[0];
        return Graph {
            nodes: vec![node("first", width, Activation::Relu), node("second", width, Activation::Relu)],
            edges: edges(&[
                ("input", "first", 0),
                ("first", "second", 0),
                ("second", "output", 0),
                ("first", "output", 0),
            ]),
        };
    }
    Graph {
        nodes: vec![node("memory", 32, Activation::Tanh), node("head", 64, Activation::Relu)],
        edges: edges(&[
            ("input", "memory", 0),
            ("memory", "memory", 1),
            ("memory", "head", 0),
            ("input", "head", 0),
            ("head", "output", 0),
            ("memory", "output", 0),
        ]),
    }
}

/// The graph with its nodes in the order of evaluation, or what is wrong with it.
fn in_order(graph: Graph) -> Result<Graph, String> {
    let order = wiring::order(&graph.nodes, &graph.edges)?;
    Ok(Graph { nodes: order.into_iter().map(|index| graph.nodes[index].clone()).collect(), edges: graph.edges })
}

fn topology(Graph { nodes, edges }: &Graph, input: InputShape, outputs: usize) -> Topology {
    let find = |name: &str| nodes.iter().position(|node| node.name == name);
    let layers =
        nodes.iter().map(|node| Layer { width: node.width, activation: node.activation.unwrap_or(Activation::Relu) });
    let link =
        |edge: &Edge| Link { from: find(&edge.from), to: find(&edge.to).unwrap_or(nodes.len()), delay: edge.key().2 };
    Topology {
        input,
        layers: layers.chain([Layer { width: outputs, activation: Activation::Linear }]).collect(),
        links: edges.iter().map(link).collect(),
        has_scalars: true,
    }
}
