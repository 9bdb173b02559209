//! Tests of the real binary through HTTP, on a real database.

mod access;
mod data_rules;
mod durability;
mod errors;
mod evaluation;
mod graphs;
mod jobs;
mod manual;
mod models;
mod predictions;
mod samples;
mod sequences;
mod server;
mod source;
mod splits;
mod tables;
mod training;
mod tsetlin;
mod versions;
mod weights;
