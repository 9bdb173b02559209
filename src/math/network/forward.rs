//! The forward pass.

use std::ops::Range;

use super::lookup::{self, Pick};
use super::{Dropout, Link, Network, one_unit};
use crate::math::product::{Left, Onto, multiply};
use crate::math::{Floats, LANES, activation, padded};

/// A batch and everything computed from it. Matrices are `[steps × rows, width]`, step by step.
/// Reusing one workspace means that nothing is allocated for a batch.
#[derive(Clone, Default)]
pub struct Workspace {
    pub(super) inputs: Vec<f32>,
    pub(super) rows: usize,
    pub(super) steps: usize,
    pub(super) picks: Vec<Pick>,
    pub(super) values: Vec<Floats>,
    pub(super) slopes: Vec<Floats>,
    pub(super) deltas: Vec<Floats>,
}

pub enum Pass<'a> {
    Predict,
    /// Keeps what a backward pass needs.
    Train(Option<&'a mut Dropout>),
}

impl Workspace {
    /// Starts a batch. The caller then appends its inputs, step by step and row by row.
    #[inline]
    pub fn start(&mut self, rows: usize, steps: usize) -> &mut Vec<f32> {
        (self.rows, self.steps) = (rows, steps);
        self.inputs.clear();
        &mut self.inputs
    }
}

impl Network {
    #[inline]
    pub(super) fn stride(&self, layer: usize) -> usize {
        padded(self.topology.layers[layer].width)
    }

    /// The steps at which a layer is computed.
    #[inline]
    pub(super) fn live(&self, layer: usize, work: &Workspace) -> Range<usize> {
        if self.layout.repeats[layer] { 0..work.steps } else { work.steps - 1..work.steps }
    }

    /// Where a layer's matrices hold these steps.
    #[inline]
    pub(super) fn span(&self, layer: usize, steps: Range<usize>, work: &Workspace) -> Range<usize> {
        let (size, first) = (work.rows * self.stride(layer), self.live(layer, work).start);
        (steps.start - first) * size..(steps.end - first) * size
    }

    /// What a link reads to compute these steps, and for a link from the input its picks.
    #[inline]
    pub(super) fn source<'a>(&self, link: Link, steps: Range<usize>, work: &'a Workspace) -> (Left<'a>, &'a [Pick]) {
        let steps = steps.start - link.delay..steps.end - link.delay;
        let (first, rows) = (steps.start * work.rows, steps.len() * work.rows);
        match link.from {
            Some(from) => {
                let values = &work.values[from][self.span(from, steps, work)];
                (Left::new(values, rows, self.topology.layers[from].width, self.stride(from)), &[])
            }
            None => {
                let (dense, width) = (self.topology.input.dense, self.topology.input.width());
                let picks = &work.picks[first * (width - dense)..][..rows * (width - dense)];
                (Left::new(&work.inputs[first * width..], rows, dense, width), picks)
            }
        }
    }

    /// Runs the batch in `work`, and returns the output layer, `[rows, padded units]`.
    pub fn forward<'a>(&self, work: &'a mut Workspace, mut pass: Pass) -> &'a [f32] {
        let layers = self.topology.layers.len();
        lookup::pick(&self.topology.input, &work.inputs, &mut work.picks);
        for buffers in [&mut work.values, &mut work.slopes, &mut work.deltas] {
            buffers.resize_with(buffers.len().max(layers), Floats::default);
        }
        for layer in 0..layers {
            let len = self.span(layer, self.live(layer, work), work).end;
            work.values[layer].grow(len);
            if matches!(pass, Pass::Train(_)) {
                work.slopes[layer].grow(len);
                work.deltas[layer].grow(len);
            }
        }
        for step in 0..work.steps {
            let last = step + 1 == work.steps;
            for layer in (0..layers).filter(|&layer| last || self.layout.repeats[layer]) {
                self.compute(layer, step, work, &mut pass);
            }
        }
        &work.values[layers - 1][..work.rows * self.stride(layers - 1)]
    }

    fn compute(&self, layer: usize, step: usize, work: &mut Workspace, pass: &mut Pass) {
        let (stride, span) = (self.stride(layer), self.span(layer, step..step + 1, work));
        let bias = &self.parameters[self.layout.biases[layer].clone()];
        let mut own = std::mem::take(&mut work.values[layer]);
        let (earlier, sums) = own[..span.end].split_at_mut(span.start);
        let mut onto = Onto::Bias(bias);
        for (index, &link) in
            self.topology.links.iter().enumerate().filter(|(_, link)| link.to == layer && link.delay <= step)
        {
            if let Some(from) = link.from.filter(|&from| from != layer && self.topology.layers[layer].width == 1) {
                start_at_bias(std::mem::replace(&mut onto, Onto::Result), sums);
                let values = &work.values[from][self.span(from, step - link.delay..step - link.delay + 1, work)];
                one_unit::forward(values, &self.derived[index][..self.stride(from)], self.scalar(index), sums);
                continue;
            }
            let (source, picks) = if link.from == Some(layer) {
                let values = &earlier[span.start - link.delay * span.len()..];
                (Left::new(values, work.rows, self.topology.layers[layer].width, stride), &[][..])
            } else {
                self.source(link, step..step + 1, work)
            };
            let (weights, scalar) = (&self.parameters[self.layout.links[index].clone()], self.scalar(index));
            multiply(source, weights, stride, scalar, std::mem::replace(&mut onto, Onto::Result), sums);
            if !picks.is_empty() {
                lookup::add(&self.topology.input, picks, weights, &self.derived[index], stride, scalar, sums);
            }
        }
        start_at_bias(onto, sums);
        let function = self.topology.layers[layer].activation;
        match pass {
            _ if layer == self.topology.output() => {}
            Pass::Predict => activation::apply(function, sums),
            Pass::Train(dropout) => {
                // Dropping a recurrent layer's units at every step would erase its memory.
                let dropout = dropout.as_deref_mut().filter(|_| !self.layout.repeats[layer]);
                activation::apply_with_slopes(function, sums, &mut work.slopes[layer][span], dropout);
            }
        }
        work.values[layer] = own;
    }
}

/// For sums that no product has started.
fn start_at_bias(onto: Onto, sums: &mut [f32]) {
    if let Onto::Bias(bias) = onto {
        let lines = sums.as_chunks_mut::<LANES>().0.iter_mut();
        lines.zip(bias.as_chunks().0.iter().cycle()).for_each(|(line, bias)| *line = *bias);
    }
}
