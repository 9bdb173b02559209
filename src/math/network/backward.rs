//! The backward pass, through layers and through time.

use super::{Network, Workspace, knots, lookup, one_unit};
use crate::math::product::{Left, Onto, multiply};
use crate::math::simd::{V, dispatch, vectors, vectors_mut};
use crate::math::vector::{dot, scale};

impl Network {
    /// The outputs of a training pass, and the place for the loss's gradient with respect to them.
    pub fn outputs_and_deltas<'a>(&self, work: &'a mut Workspace) -> (&'a [f32], &'a mut [f32]) {
        let (output, len) = (self.topology.output(), work.rows * self.stride(self.topology.output()));
        (&work.values[output][..len], &mut work.deltas[output][..len])
    }

    /// Adds this batch to `gradient`. After the last batch, call [`Self::finish_gradient`].
    pub fn backward(&self, work: &mut Workspace, gradient: &mut [f32]) {
        for step in (0..work.steps).rev() {
            let last = step + 1 == work.steps;
            for layer in (0..self.topology.layers.len()).rev().filter(|&layer| last || self.layout.repeats[layer]) {
                self.propagate(layer, step, work, &mut gradient[self.layout.biases[layer].clone()]);
            }
        }
        // A matrix's gradient sums over rows and steps alike, so one product covers all steps.
        for (index, &link) in self.topology.links.iter().enumerate() {
            let steps = self.live(link.to, work).start.max(link.delay)..work.steps;
            if steps.is_empty() {
                continue;
            }
            let deltas = &work.deltas[link.to][self.span(link.to, steps.clone(), work)];
            let (source, picks) = self.source(link, steps.clone(), work);
            let (gradient, stride) = (&mut gradient[self.layout.links[index].clone()], self.stride(link.to));
            match link.from.filter(|_| self.topology.layers[link.to].width == 1) {
                Some(from) => {
                    let values =
                        &work.values[from][self.span(from, steps.start - link.delay..steps.end - link.delay, work)];
                    one_unit::gradient(values, self.stride(from), deltas, gradient);
                }
                None => multiply(source.transposed(), deltas, stride, 1.0, Onto::Result, gradient),
            }
            if !picks.is_empty() {
                lookup::scatter(&self.topology.input, picks, deltas, stride, gradient);
            }
        }
    }

    /// Turns the sums that [`Self::backward`] left into the gradient of the parameters.
    pub fn finish_gradient(&self, gradient: &mut [f32]) {
        for (index, link) in self.topology.links.iter().enumerate() {
            let range = self.layout.links[index].clone();
            if link.from.is_none() {
                knots::gather(&self.topology.input, &mut gradient[range.clone()], self.stride(link.to));
            }
            // The sums are the gradient of scalar × W, from which the chain rule gives each factor's.
            if self.topology.has_scalars {
                gradient[self.layout.scalars.start + index] =
                    dot(&gradient[range.clone()], &self.parameters[range.clone()]);
                scale(&mut gradient[range], self.scalar(index));
            }
        }
    }

    /// Computes a layer's deltas at one step from those of the layers that read it.
    fn propagate(&self, layer: usize, step: usize, work: &mut Workspace, bias_gradient: &mut [f32]) {
        let (stride, span) = (self.stride(layer), self.span(layer, step..step + 1, work));
        let mut own = std::mem::take(&mut work.deltas[layer]);
        let (deltas, later) = own[span.start..].split_at_mut(span.len());
        let mut onto = Onto::Zero;
        for (index, link) in self.topology.links.iter().enumerate().filter(|(_, link)| link.from == Some(layer)) {
            let read_at = step + link.delay;
            if !self.live(link.to, work).contains(&read_at) {
                continue;
            }
            let upstream = if link.to == layer {
                &later[(link.delay - 1) * span.len()..]
            } else {
                &work.deltas[link.to][self.span(link.to, read_at..read_at + 1, work)]
            };
            let upstream = Left::new(upstream, work.rows, self.topology.layers[link.to].width, self.stride(link.to));
            let onto = std::mem::replace(&mut onto, Onto::Result);
            multiply(upstream, &self.derived[index], stride, self.scalar(index), onto, deltas);
        }
        let is_hidden = layer != self.topology.output();
        if is_hidden && matches!(onto, Onto::Zero) {
            deltas.fill(0.0);
        }
        apply_slopes(deltas, is_hidden.then(|| &work.slopes[layer][span]), bias_gradient);
        work.deltas[layer] = own;
    }
}

/// Multiplies `deltas[rows, width]` by the slopes, if any, and adds its column sums to `sums`.
fn apply_slopes(deltas: &mut [f32], slopes: Option<&[f32]>, sums: &mut [f32]) {
    dispatch!(|simd| {
        let (deltas, sums) = (vectors_mut(simd, deltas), vectors_mut(simd, sums));
        if let Some(slopes) = slopes {
            for (delta, &slope) in deltas.iter_mut().zip(vectors(simd, slopes)) {
                *delta = (V(simd, *delta) * V(simd, slope)).flush().1;
            }
        }
        let stride = sums.len();
        for (column, sum) in sums.iter_mut().enumerate() {
            let (mut total, mut other) = (V(simd, *sum), V::splat(simd, 0.0));
            for row in deltas.chunks_exact(stride) {
                (total, other) = (other, total + V(simd, row[column]));
            }
            *sum = (total + other).1;
        }
    });
}
