//! Changes to a graph that keep its weights. All but a new activation and pruning keep its function too.

use ndarray::s;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::{describe, in_order, topology};
use crate::domain::plan::{Activation, Edge, Graph, Node};
use crate::engine::neural::{Neural, initial};
use crate::math::Rng;
use crate::math::network::Network;

const MOST_NODES: usize = 12;
const WIDEST: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Widen,
    AddLayer,
    AddEdge,
    AddDelayedEdge,
    SplitEdge,
    Activation,
    Prune,
}

/// Each kind with its odds.
const KINDS: [(Kind, u32); 7] = [
    (Kind::Widen, 6),
    (Kind::AddLayer, 4),
    (Kind::AddEdge, 2),
    (Kind::AddDelayedEdge, 3),
    (Kind::SplitEdge, 1),
    (Kind::Activation, 2),
    (Kind::Prune, 2),
];

/// A child after one change, and the change in words. An edge that is still at 0 is too young to prune.
pub fn mutate(parent: &Neural, has_steps: bool, rng: &mut Rng) -> Option<(Neural, String)> {
    let kinds = KINDS.map(|(kind, odds)| (kind, if kind == Kind::AddDelayedEdge && !has_steps { 0 } else { odds }));
    (0..20).find_map(|_| apply(kinds.choose_weighted(rng, |&(_, odds)| odds).ok()?.0, parent, rng))
}

/// `None` if the draw gives no valid graph.
fn apply(kind: Kind, parent: &Neural, rng: &mut Rng) -> Option<(Neural, String)> {
    let (old, network) = (describe(parent)?, parent.network());
    let (mut graph, mut split) = (old.clone(), None);
    let end = |fixed: &'static str, rng: &mut Rng| {
        old.nodes.get(rng.random_range(0..=old.nodes.len())).map_or(fixed, |node| &node.name)
    };
    let (from, to, node) = (end("input", rng), end("output", rng), rng.random_range(0..old.nodes.len().max(1)));
    let name = (1..).map(|number| format!("n{number}")).find(|name| old.nodes.iter().all(|node| node.name != *name))?;
    let silent = |edge: Edge| Edge { scale: Some(0.0), ..edge };
    let words = match kind {
        Kind::Widen => {
            let node = graph.nodes.get_mut(node).filter(|node| node.width < WIDEST)?;
            node.width = (2 * node.width).next_multiple_of(16).min(WIDEST);
            format!("widen {} to {}", node.name, node.width)
        }
        Kind::AddLayer => {
            let width =
                old.nodes.iter().map(|node| node.width).max().unwrap_or(0).next_multiple_of(16).clamp(16, WIDEST);
            graph.nodes.push(Node { name: name.clone(), width, activation: Some(Activation::Relu) });
            graph.edges.extend([Edge::new(from, &name, 0), silent(Edge::new(&name, to, 0))]);
            format!("add {name} from {from} to {to}")
        }
        Kind::AddEdge | Kind::AddDelayedEdge => {
            let delay = if kind == Kind::AddEdge { 0 } else { *[1, 1, 1, 2, 4].choose(rng)? };
            graph.edges.push(silent(Edge::new(from, to, delay)));
            format!("add an edge from {from} to {to} with delay {delay}")
        }
        Kind::SplitEdge => {
            let index = rng.random_range(0..old.edges.len());
            let to = std::mem::replace(&mut graph.edges[index].to, name.clone());
            graph.nodes.push(Node {
                name: name.clone(),
                width: network.topology().shape(index).1,
                activation: Some(Activation::Linear),
            });
            graph.edges.push(Edge::new(&name, &to, 0));
            split = Some(index);
            format!("split the edge from {} to {to} with {name}", old.edges[index].from)
        }
        Kind::Activation => {
            let node = graph.nodes.get_mut(node)?;
            let choices = [Activation::Relu, Activation::Gelu, Activation::Swish, Activation::Elu, Activation::Tanh];
            let activation = *choices.choose(rng).filter(|&&choice| Some(choice) != node.activation)?;
            node.activation = Some(activation);
            format!("give {} the activation {activation}", node.name)
        }
        Kind::Prune => {
            let strength = |link: usize| {
                network.scalar(link).abs()
                    * network.weights(link).iter().map(|weight| weight * weight).sum::<f32>().sqrt()
            };
            let grown = (0..old.edges.len()).filter(|&link| network.scalar(link) != 0.0);
            let edge = graph.edges.remove(grown.min_by(|&a, &b| strength(a).total_cmp(&strength(b)))?);
            drop_stranded(&mut graph);
            format!("prune the edge from {} to {}", edge.from, edge.to)
        }
    };
    let graph = in_order(graph).ok().filter(|graph| graph.nodes.len() <= MOST_NODES.max(old.nodes.len()))?;
    let mut child = parent.with_network(inherit(network, &old, &graph, split, rng));
    child.names = Some(graph.nodes.into_iter().map(|node| node.name).collect());
    Some((child, words))
}

/// Removes the nodes that nothing else feeds or reads.
fn drop_stranded(Graph { nodes, edges }: &mut Graph) {
    let is_stranded = |name: &str, edges: &[Edge]| {
        !edges.iter().any(|edge| edge.from == name && edge.to != name)
            || !edges.iter().any(|edge| edge.to == name && edge.from != name)
    };
    while let Some(index) = nodes.iter().position(|node| is_stranded(&node.name, edges)) {
        let name = nodes.remove(index).name;
        edges.retain(|edge| edge.from != name && edge.to != name);
    }
}

/// A network for `graph` with every weight that the parent had. New units get random inputs, and are not yet read.
fn inherit(parent: &Network, old: &Graph, graph: &Graph, split: Option<usize>, rng: &mut Rng) -> Network {
    let shape = parent.topology();
    let mut network = Network::new(topology(graph, shape.input.clone(), shape.layers[shape.output()].width));
    network.update(|mut parameters| {
        for (link, edge) in graph.edges.iter().enumerate() {
            initial::randomize_link(&mut parameters, link, rng);
            parameters.scalars()[link] = edge.scale.unwrap_or(1.0);
            let mut weights = parameters.weights(link);
            if let Some(known) =
                old.edges.iter().position(|known| known.key() == edge.key()).or(split.filter(|&index| index == link))
            {
                let (rows, width) = shape.shape(known);
                weights.slice_mut(s![rows.., ..width]).fill(0.0);
                weights.slice_mut(s![..rows, ..width]).assign(&parent.weights(known));
            } else if split.is_some() {
                weights.fill(0.0);
                weights.diag_mut().fill(1.0);
            }
        }
        let layers = graph.nodes.iter().map(|node| old.nodes.iter().position(|known| known.name == node.name));
        for (layer, known) in layers.chain([Some(shape.output())]).enumerate() {
            let bias = known.map_or(&[][..], |known| parent.bias(known));
            parameters.bias(layer)[..bias.len()].copy_from_slice(bias);
        }
    });
    network
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::domain::{Limits, Plan};
    use crate::encode::{Feature, FeatureKind, Inputs, Past, Scale};
    use crate::engine::{Engine, Task};
    use crate::math::loss::Head;
    use crate::math::seeded;

    #[test]
    fn growing_keeps_the_function() {
        let rng = &mut seeded(0, 0);
        let mut random = |columns| Array2::from_shape_fn((2, columns), |_| rng.random_range(-1.0..1.0));
        let inputs = Inputs {
            values: random(4),
            past: Some(Past { steps: random(9), starts: vec![0, 1, 2, 3], length: 5 }),
            frames: None,
        };
        let kind = FeatureKind::Number(Scale { center: 0.0, spread: 1.0 });
        let (features, rows) =
            ([0, 1].map(|column| Feature { column, kind, has_missing: false, lag: 0, is_lead: false }), [0, 1, 2, 3]);
        let (heads, labels, limits) = (&[Head::Number], &Array2::zeros((4, 1)), &Limits::DEFAULT);
        let task = Task {
            features: &features,
            muted: &[],
            heads,
            declared: &[],
            inputs: &inputs,
            labels,
            rows: &rows,
            limits,
            is_online: false,
        };
        let mut engine = super::super::build(task, &mut Plan::default()).unwrap();
        for kind in [Kind::Widen, Kind::AddLayer, Kind::AddEdge, Kind::AddDelayedEdge, Kind::SplitEdge].repeat(3) {
            let mut network = engine.network().clone();
            network.update(|mut parameters| {
                initial::randomize(&mut parameters, rng);
                parameters.scalars().fill(0.7);
            });
            engine = engine.with_network(network);
            let (child, words) = (0..100).find_map(|_| apply(kind, &engine, rng)).unwrap();
            let [before, after] = [&engine, &child].map(|own| own.predict(&own.encode(&inputs), &rows));
            assert!(before.iter().zip(&after).all(|(a, b)| *a != 0.0 && (a - b).abs() < 1e-5), "{words}");
            assert!(child.pace().parameters > engine.pace().parameters);
            engine = child;
        }
    }
}
