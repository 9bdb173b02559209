//! learnd learns from the rows it is sent and serves predictions over HTTP.
//!
//! The modules are listed from the bottom layer up, and each imports only from those before it.
//! `docs/architecture.md` says what each must not know.

pub mod domain;

pub mod math;

pub mod ingest;

pub mod encode;

pub mod engine;

pub mod model;

pub mod train;

pub mod export;

pub mod store;

pub mod service;

pub mod http;

pub mod cli;

/// Property tests that try the same cases on every run.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}
