//! Numeric kernels: SIMD products, activations, losses, optimisers and the network passes built on them.
//!
//! Matrices are row-major with rows padded to [`LANES`] floats. All `unsafe` code is in `product`.

mod activation;
pub mod bits;
mod floats;
pub mod loss;
pub mod network;
pub mod optimizer;
pub mod parallel;
mod product;
pub mod quasi_newton;
pub mod schedule;
pub mod simd;
pub mod statistics;
mod transpose;
pub mod vector;

pub use floats::{Floats, LANES, padded};
pub use transpose::transpose;

/// The one random generator: portable, and small enough to store in a checkpoint.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;

/// A generator for one of a seed's independent streams.
pub fn seeded(seed: u32, stream: u32) -> Rng {
    rand::SeedableRng::seed_from_u64(u64::from(seed) << 32 | u64::from(stream))
}
