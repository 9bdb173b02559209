//! A directed graph of dense layers, with its forward and backward passes. An MLP is a chain.
//!
//! Layer v computes `f(bias + Σ scalar·W·source)` over its incoming links. A link with a delay reads
//! an earlier step, and zeros before the first. The output is the last layer at the last step.

mod backward;
mod forward;
mod knots;
mod lookup;
mod one_unit;
mod sequential;
mod topology;

#[cfg(test)]
mod tests;

pub use super::activation::Dropout;
pub use forward::{Pass, Workspace};
pub use topology::{InputShape, Layer, Layout, Link, Ramp, Topology};

use ndarray::{ArrayView2, ArrayViewMut2, s};
use serde::{Deserialize, Serialize};

use super::{Floats, padded};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Network {
    topology: Topology,
    layout: Layout,
    /// Laid out as [`Layout`] says. Padding is always zero.
    parameters: Floats,
    /// For each link, a form of its weights that a pass needs: the knots of a link from the input,
    /// and otherwise, while training or for one unit, the transpose.
    derived: Vec<Floats>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    topology: Topology,
    parameters: Floats,
}

impl From<Network> for Stored {
    fn from(network: Network) -> Self {
        Self { topology: network.topology, parameters: network.parameters }
    }
}

impl TryFrom<Stored> for Network {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        if !stored.topology.is_sound() || Layout::of(&stored.topology).len != stored.parameters.len() {
            return Err("the parameters do not fit the network");
        }
        Ok(Self::with_parameters(stored.topology, stored.parameters))
    }
}

impl Network {
    /// All weights are 0 and all scalars 1.
    pub fn new(topology: Topology) -> Self {
        let layout = Layout::of(&topology);
        let mut parameters = Floats::zeros(layout.len);
        parameters[layout.scalars].fill(1.0);
        Self::with_parameters(topology, parameters)
    }

    fn with_parameters(topology: Topology, parameters: Floats) -> Self {
        let derived = vec![Floats::default(); topology.links.len()];
        let mut network = Self { layout: Layout::of(&topology), topology, parameters, derived };
        network.derive(false);
        network
    }

    /// A copy that can only predict, and so takes half the memory.
    pub fn frozen(&self) -> Self {
        Self::with_parameters(self.topology.clone(), self.parameters.clone())
    }

    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn parameters(&self) -> &Floats {
        &self.parameters
    }

    /// Changes the parameters, and readies the network for forward and backward passes.
    pub fn update<T>(&mut self, change: impl FnOnce(Parameters) -> T) -> T {
        let outcome = change(Parameters { all: &mut self.parameters, topology: &self.topology, layout: &self.layout });
        self.derive(true);
        outcome
    }

    /// A link's matrix, `[source, destination]`.
    pub fn weights(&self, link: usize) -> ArrayView2<'_, f32> {
        let (rows, width) = self.topology.shape(link);
        let all = ArrayView2::from_shape((rows, padded(width)), &self.parameters[self.layout.links[link].clone()]);
        all.expect("the layout has this shape").slice_move(s![.., ..width])
    }

    pub fn bias(&self, layer: usize) -> &[f32] {
        &self.parameters[self.layout.biases[layer].clone()][..self.topology.layers[layer].width]
    }

    #[inline]
    pub fn scalar(&self, link: usize) -> f32 {
        if self.topology.has_scalars { self.parameters[self.layout.scalars.start + link] } else { 1.0 }
    }

    fn derive(&mut self, for_training: bool) {
        for (index, (link, derived)) in self.topology.links.iter().zip(&mut self.derived).enumerate() {
            let weights = &self.parameters[self.layout.links[index].clone()];
            let (rows, width) = self.topology.shape(index);
            match link.from {
                None => knots::derive(&self.topology.input, weights, padded(width), derived),
                Some(_) if for_training || width == 1 => transpose(weights, rows, width, derived),
                Some(_) => {}
            }
        }
    }
}

/// A network's parameters, open for change.
pub struct Parameters<'a> {
    pub all: &'a mut Floats,
    pub topology: &'a Topology,
    pub layout: &'a Layout,
}

impl Parameters<'_> {
    pub fn weights(&mut self, link: usize) -> ArrayViewMut2<'_, f32> {
        let (rows, width) = self.topology.shape(link);
        let all = ArrayViewMut2::from_shape((rows, padded(width)), &mut self.all[self.layout.links[link].clone()]);
        all.expect("the layout has this shape").slice_move(s![.., ..width])
    }

    pub fn bias(&mut self, layer: usize) -> &mut [f32] {
        &mut self.all[self.layout.biases[layer].clone()][..self.topology.layers[layer].width]
    }

    /// Draws the weights of every piecewise-linear bin towards zero, by this much.
    pub fn shrink_bins(&mut self, amount: f32) {
        for (index, _) in self.topology.links.iter().enumerate().filter(|(_, link)| link.from.is_none() && amount > 0.0)
        {
            let (weights, units) = (&mut self.all[self.layout.links[index].clone()], self.topology.shape(index).1);
            knots::shrink(&self.topology.input, weights, padded(units), units, amount);
        }
    }

    /// Empty if the links have no scalars.
    pub fn scalars(&mut self) -> &mut [f32] {
        &mut self.all[self.layout.scalars.clone()]
    }
}

/// Turns `matrix[rows, padded width]` into `result[width, padded rows]`.
fn transpose(matrix: &[f32], rows: usize, width: usize, result: &mut Floats) {
    result.grow(padded(width) * padded(rows));
    super::transpose(matrix, padded(width), rows, width, result, padded(rows));
}
