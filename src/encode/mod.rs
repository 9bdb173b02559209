//! Tables to numbers.
//!
//! A [`Schema`] is inferred from the training rows and frozen in a version. It turns any table into
//! [`Inputs`], which each engine then encodes in its own way.

pub mod bins;
pub mod boolean;
pub mod dense;
mod dense_rows;
mod inputs;
mod profile;
mod provisional;
mod reader;
mod schema;
pub mod series;
mod tally;
mod target;
pub mod transform;
mod vocabulary;

pub use inputs::{Cycle, Declared, Feature, FeatureKind, Frames, Inputs, Past, Scale};
pub use profile::{ColumnProfile, PinnedTypes, profiles};
pub use reader::{Reader, moments};
pub use schema::{Schema, Source};
pub use tally::Tally;
pub use target::{Target, TargetKind};
pub use vocabulary::Vocabulary;
