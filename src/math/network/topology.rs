//! A network's shape, and where each parameter lies.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::domain::plan::Activation;
use crate::math::padded;

/// An input row is `dense` values, then a position for each ramp table, then an index for each
/// category table. A negative position or index selects nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InputShape {
    pub dense: usize,
    /// The bins of each piecewise-linear table. It has a row for each knot, which is one more.
    pub ramps: Vec<Vec<Ramp>>,
    /// The rows of each category table.
    pub categories: Vec<usize>,
}

/// One bin's input: `scale · (how far the value has come through the bin, from 0 to 1 − center)`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ramp {
    pub center: f32,
    pub scale: f32,
}

impl InputShape {
    /// The rows of all piecewise-linear tables, which follow the dense ones.
    pub fn knots(&self) -> usize {
        self.ramps.iter().map(|bins| bins.len() + 1).sum()
    }

    /// Floats in an input row.
    pub fn width(&self) -> usize {
        self.dense + self.ramps.len() + self.categories.len()
    }

    /// Rows in the matrix of a link from the input.
    pub fn rows(&self) -> usize {
        self.dense + self.knots() + self.categories.iter().sum::<usize>()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub width: usize,
    pub activation: Activation,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// A layer, or the input.
    pub from: Option<usize>,
    pub to: usize,
    pub delay: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    pub input: InputShape,
    /// Ordered so that undelayed links point forwards. The last is the output, and is linear.
    pub layers: Vec<Layer>,
    pub links: Vec<Link>,
    /// Whether each link has a trainable scalar.
    pub has_scalars: bool,
}

impl Topology {
    pub fn chain(input: InputShape, hidden: &[usize], activation: Activation, outputs: usize) -> Self {
        let layers = hidden.iter().map(|&width| Layer { width, activation });
        let layers: Vec<Layer> = layers.chain([Layer { width: outputs, activation: Activation::Linear }]).collect();
        let links = (0..layers.len()).map(|to| Link { from: to.checked_sub(1), to, delay: 0 }).collect();
        Self { input, layers, links, has_scalars: false }
    }

    pub fn output(&self) -> usize {
        self.layers.len() - 1
    }

    /// A link's rows and unpadded columns.
    #[inline]
    pub fn shape(&self, link: usize) -> (usize, usize) {
        let link = self.links[link];
        (link.from.map_or_else(|| self.input.rows(), |from| self.layers[from].width), self.layers[link.to].width)
    }

    /// Trainable parameters, without padding.
    pub fn size(&self) -> usize {
        let weights = (0..self.links.len()).map(|link| self.shape(link)).map(|(rows, width)| rows * width);
        let scalars = if self.has_scalars { self.links.len() } else { 0 };
        weights.chain(self.layers.iter().map(|layer| layer.width)).sum::<usize>() + scalars
    }

    /// Roughly the multiplications in a forward pass over one sequence.
    pub fn cost(&self, steps: usize) -> usize {
        let repeats = Layout::of(self).repeats;
        let cost = |link: &Link| {
            let rows = link.from.map_or(self.input.width() + self.input.ramps.len(), |from| self.layers[from].width);
            rows * padded(self.layers[link.to].width) * if repeats[link.to] { steps } else { 1 }
        };
        self.links.iter().map(cost).sum()
    }

    pub(super) fn is_sound(&self) -> bool {
        const LARGEST: usize = 1 << 24;
        let (input, layers) = (&self.input, self.layers.len());
        let sizes = self.layers.iter().map(|layer| &layer.width).chain(&input.categories);
        let fits = |link: &Link| {
            link.to < layers && link.from.is_none_or(|from| from + 1 < layers && (link.delay > 0 || from < link.to))
        };
        (1..=4096).contains(&layers)
            && self.links.len() <= 4096
            && input.dense.max(input.ramps.len()).max(input.categories.len()) < LARGEST
            && sizes.into_iter().all(|size| (1..LARGEST).contains(size))
            && input.rows() < LARGEST
            && input.ramps.iter().all(|bins| !bins.is_empty())
            && self.links.iter().all(fits)
    }
}

/// All matrices come first, then all biases, then the scalars.
#[derive(Clone, Debug)]
pub struct Layout {
    pub links: Vec<Range<usize>>,
    pub biases: Vec<Range<usize>>,
    pub scalars: Range<usize>,
    /// Where the matrices end.
    pub weights: usize,
    pub len: usize,
    /// Whether each layer is needed at every step, because a delayed link depends on it.
    pub repeats: Vec<bool>,
}

impl Layout {
    pub fn of(topology: &Topology) -> Self {
        let mut end = 0;
        let mut next = |len: usize| {
            end += len;
            end - len..end
        };
        let shapes = (0..topology.links.len()).map(|link| topology.shape(link));
        let links: Vec<_> = shapes.map(|(rows, width)| next(rows * padded(width))).collect();
        let weights = next(0).end;
        let biases = topology.layers.iter().map(|layer| next(padded(layer.width))).collect();
        let scalars = next(if topology.has_scalars { links.len() } else { 0 });
        let mut repeats = vec![false; topology.layers.len()];
        for layer in (0..repeats.len()).rev() {
            let mut outgoing = topology.links.iter().filter(|link| link.from == Some(layer));
            repeats[layer] = outgoing.any(|link| link.delay > 0 || repeats[link.to]);
        }
        Self { links, biases, weights, len: padded(scalars.end), scalars, repeats }
    }
}
