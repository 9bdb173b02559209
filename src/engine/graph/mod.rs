//! Any directed graph of layers, in which every edge has a matrix and a trainable scalar.

use super::Task;
use super::neural::{Neural, defaults};
use crate::domain::plan::{Activation, Edge, GraphPlan, Node, wiring};
use crate::domain::{Code, Plan, Result};
use crate::math::network::{InputShape, Layer, Link, Topology};

/// An untrained network for the task. Every default that was used is written into `plan`.
pub fn build(task: Task, plan: &mut Plan) -> Result<Neural> {
    let section = plan.graph.take().unwrap_or_default();
    let (mut nodes, edges) = match &section.edges {
        Some(edges) => (section.nodes.clone().unwrap_or_default(), edges.clone()),
        None => default_graph(task, &section),
    };
    let delayed = edges.iter().find(|edge| edge.delay.is_some_and(|delay| delay > 0));
    if let Some(Edge { from, to, .. }) = delayed.filter(|_| task.inputs.past.is_none()) {
        let message = format!("the edge from `{from}` to `{to}` has a delay, which needs a model with a `sequence`");
        return Err(Code::InvalidPlan.because(message));
    }
    for node in &mut nodes {
        node.activation.get_or_insert(if delayed.is_some() { Activation::Tanh } else { Activation::Relu });
    }
    let order = wiring::order(&nodes, &edges).map_err(|complaint| Code::InvalidPlan.because(complaint))?;
    let nodes: Vec<Node> = order.into_iter().map(|index| nodes[index].clone()).collect();
    let mut engine = Neural::new(task, section.training(), plan.epochs, |input, outputs| {
        Ok(topology(&nodes, &edges, input, outputs))
    })?;
    engine.start_scalars_at(edges.iter().map(|edge| edge.scale.unwrap_or(1.0)));
    plan.graph = Some(GraphPlan { nodes: Some(nodes), edges: Some(edges), ..section }.with_training(engine.training()));
    Ok(engine)
}

/// For tables, two layers with a shortcut round the second.
fn default_graph(task: Task, section: &GraphPlan) -> (Vec<Node>, Vec<Edge>) {
    let width = defaults::hidden(task, &section.training())[0];
    let node = |name: &str, width, activation| Node { name: name.into(), width, activation: Some(activation) };
    let edge = |from: &str, to: &str, delay| Edge { from: from.into(), to: to.into(), delay, scale: None };
    let nodes = vec![node("first", width, Activation::Relu), node("second", width, Activation::Relu)];
    let edges = [("input", "first"), ("first", "second"), ("second", "output"), ("first", "output")];
    (nodes, edges.map(|(from, to)| edge(from, to, None)).into())
}

/// The nodes must be in the order of evaluation.
fn topology(nodes: &[Node], edges: &[Edge], input: InputShape, outputs: usize) -> Topology {
    let find = |name: &str| nodes.iter().position(|node| node.name == name);
    let layers =
        nodes.iter().map(|node| Layer { width: node.width, activation: node.activation.unwrap_or(Activation::Relu) });
    let link = |edge: &Edge| Link {
        from: find(&edge.from),
        to: find(&edge.to).unwrap_or(nodes.len()),
        delay: edge.delay.unwrap_or(0),
    };
    Topology {
        input,
        layers: layers.chain([Layer { width: outputs, activation: Activation::Linear }]).collect(),
        links: edges.iter().map(link).collect(),
        has_scalars: true,
    }
}
