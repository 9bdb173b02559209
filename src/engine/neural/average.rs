//! A running mean of a network's weights, which predicts better than wherever the last steps left them.

use crate::math::Floats;
use crate::math::network::Network;
use crate::math::vector::{add_scaled, scale};

/// During an epoch this holds the mean. Between epochs the network does, and this holds the trained weights.
#[derive(Clone, Default)]
pub struct Average(Option<Floats>);

impl Average {
    /// Call before and after each epoch.
    pub fn swap(&mut self, network: &mut Network) {
        if let Some(other) = &mut self.0 {
            network.update(|parameters| std::mem::swap(parameters.all, other));
        }
    }

    /// Moves the mean this share of the way to the network's weights.
    pub fn follow(&mut self, network: &Network, share: f32) {
        let mean = self.0.get_or_insert_with(|| network.parameters().clone());
        scale(mean, 1.0 - share.min(1.0));
        add_scaled(mean, share.min(1.0), network.parameters());
    }
}
