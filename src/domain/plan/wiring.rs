//! Checks that a graph's nodes and edges form a network, and finds the order to evaluate it in.

use super::{Edge, Node};
use crate::domain::document::ensure;
use crate::domain::{excerpt, nearest};

/// The indices of `nodes`, ordered so that every undelayed edge points forwards.
pub fn order(nodes: &[Node], edges: &[Edge]) -> Result<Vec<usize>, String> {
    let names: Vec<&str> = nodes.iter().map(|node| node.name.as_str()).chain(["input", "output"]).collect();
    let (input, output) = (nodes.len(), nodes.len() + 1);
    for (index, name) in names.iter().enumerate() {
        ensure(
            !names[..index].contains(name),
            format_args!("two nodes are named `{}` (`input` and `output` always exist)", excerpt(name)),
        )?;
    }
    let find = |name: &str| {
        names.iter().position(|known| *known == name).ok_or_else(|| {
            let guess = nearest(name, names.iter().copied()).map(|guess| format!("; did you mean `{guess}`?"));
            format!("an edge names the unknown node `{}`{}", excerpt(name), guess.unwrap_or_default())
        })
    };
    let mut links = Vec::new();
    for edge in edges {
        let link = (find(&edge.from)?, find(&edge.to)?, edge.delay.unwrap_or(0));
        let label = format!("the edge from `{}` to `{}`", edge.from, edge.to);
        ensure(link.1 != input && link.0 != output, format_args!("{label} must not enter `input` or leave `output`"))?;
        ensure(!links.contains(&link), format_args!("{label} is given twice"))?;
        links.push(link);
    }
    let list = |chosen: &dyn Fn(usize) -> bool| -> String {
        let chosen = (0..nodes.len()).filter(|&node| chosen(node));
        chosen.map(|node| format!("`{}`", excerpt(names[node]))).collect::<Vec<_>>().join(", ")
    };

    let forwards = || links.iter().map(|&(from, to, _)| (from, to));
    let undelayed = || links.iter().filter(|link| link.2 == 0).map(|&(from, to, _)| (from, to));
    let cyclic = list(&|node| reached(node, undelayed, names.len())[node]);
    ensure(
        cyclic.is_empty(),
        format_args!("{cyclic} form a cycle with no delay; give one of its edges `\"delay\":1`"),
    )?;
    let fed = reached(input, forwards, names.len());
    ensure(fed[output], "no path leads from `input` to `output`")?;
    let used = reached(output, || forwards().map(|(from, to)| (to, from)), names.len());
    let stranded = list(&|node| !(fed[node] && used[node]));
    ensure(stranded.is_empty(), format_args!("no path from `input` to `output` passes through {stranded}"))?;

    // Without cycles, a node reaches strictly more nodes than any node that it feeds.
    let mut order: Vec<usize> = (0..nodes.len()).collect();
    order.sort_by_cached_key(|&node| reached(node, undelayed, names.len()).iter().filter(|&&seen| !seen).count());
    Ok(order)
}

/// Marks the nodes that one or more links lead to from `start`.
fn reached<I: Iterator<Item = (usize, usize)>>(start: usize, links: impl Fn() -> I, nodes: usize) -> Vec<bool> {
    let (mut seen, mut open) = (vec![false; nodes], vec![start]);
    while let Some(node) = open.pop() {
        for (_, to) in links().filter(|&(from, _)| from == node) {
            if !std::mem::replace(&mut seen[to], true) {
                open.push(to);
            }
        }
    }
    seen
}
