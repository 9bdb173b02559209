//! Draws a layer graph from left to right. An edge is as thick as its scalar, and dashed if it has a delay.

use maud::{Markup, html};

use crate::domain::excerpt;
use crate::domain::plan::Graph;

const STEP: (f64, f64) = (170.0, 84.0);
const HALF: (f64, f64) = (52.0, 22.0);

pub fn diagram(graph: &Graph) -> Markup {
    let names: Vec<&str> =
        ["input"].into_iter().chain(graph.nodes.iter().map(|node| node.name.as_str())).chain(["output"]).collect();
    let find = |name: &str| names.iter().position(|own| *own == name).unwrap_or(0);
    // Nodes come in the order of evaluation, so one pass finds each one's depth.
    let mut depths = vec![0; names.len()];
    for node in 1..names.len() {
        let sources =
            graph.edges.iter().filter(|edge| find(&edge.to) == node && edge.key().2 == 0).map(|edge| find(&edge.from));
        let sources: Vec<usize> = if node + 1 == names.len() { (0..node).collect() } else { sources.collect() };
        depths[node] = 1 + sources.into_iter().map(|source| depths[source]).max().unwrap_or(0);
    }
    let peers =
        |node: usize, among: usize| depths[..among].iter().filter(|&&depth| depth == depths[node]).count() as f64;
    let tallest = (0..names.len()).map(|node| peers(node, names.len())).fold(1.0, f64::max);
    let (width, height) = (STEP.0 * depths[names.len() - 1] as f64 + 2.0 * HALF.0 + 8.0, STEP.1 * tallest + 110.0);
    let place = |node: usize| {
        (
            HALF.0 + 4.0 + STEP.0 * depths[node] as f64,
            height / 2.0 + STEP.1 * (peers(node, node) + 0.5 - peers(node, names.len()) / 2.0),
        )
    };
    let path = |from: usize, to: usize| {
        let ((x1, y1), (x2, y2)) = (place(from), place(to));
        match depths[to] as i64 - depths[from] as i64 {
            1 => format!("M{} {y1} C{m} {y1} {m} {y2} {} {y2}", x1 + HALF.0, x2 - HALF.0, m = 0.5 * (x1 + x2)),
            2.. => format!(
                "M{} {} C{} {low} {} {low} {} {}",
                x1 + 20.0,
                y1 + HALF.1,
                x1 + 70.0,
                x2 - 70.0,
                x2 - 20.0,
                y2 + HALF.1,
                low = height + 4.0
            ),
            _ => format!(
                "M{} {} C{} {high} {} {high} {} {}",
                x1 + 20.0,
                y1 - HALF.1,
                x1 + 40.0,
                x2 - 40.0,
                x2 - 20.0,
                y2 - HALF.1,
                high = y1.min(y2) - 75.0
            ),
        }
    };
    html! {
        svg.diagram viewBox=(format!("0 0 {width} {height}")) style=(format!("max-width:{}px", 1.15 * width)) role="img" aria-label="The layer graph" {
            marker #arrow viewBox="0 0 8 8" refX="7" refY="4" markerWidth="11" markerHeight="11" markerUnits="userSpaceOnUse" orient="auto" {
                path d="M0 0 8 4 0 8z" {}
            }
            @for edge in &graph.edges {
                @let (scale, delay) = (edge.scale.unwrap_or(1.0), edge.key().2);
                path.edge.delayed[delay > 0] d=(path(find(&edge.from), find(&edge.to))) marker-end="url(#arrow)" stroke-width=((1.5 * scale.abs()).clamp(0.5, 4.0)) {
                    title { (format!("{} → {}: scalar {scale:.2}, delay {delay}", edge.from, edge.to)) }
                }
            }
            @for (index, name) in names.iter().enumerate() {
                @let ((x, y), node) = (place(index), index.checked_sub(1).and_then(|at| graph.nodes.get(at)));
                g.hidden-layer[node.is_some()] {
                    rect x=(x - HALF.0) y=(y - HALF.1) width=(2.0 * HALF.0) height=(2.0 * HALF.1) rx="10" {}
                    text x=(x) y=(y + if node.is_some() { -3.0 } else { 5.0 }) { (excerpt(name).chars().take(12).collect::<String>()) }
                    @if let Some(node) = node {
                        text.detail x=(x) y=(y + 13.0) { (node.width) " " (node.activation.map(|own| own.to_string()).unwrap_or_default()) }
                    }
                }
            }
        }
    }
}
