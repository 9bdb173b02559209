//! A trained model: a schema and the engines that predict from it.

mod ensemble;
mod explain;
mod rules;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

pub use ensemble::{Ensemble, Member, average};
pub use explain::{Background, Explanation};

pub use rules::Rule;

use crate::domain::sealed::Content;
use crate::domain::{Definition, Result, Table, Warning};
use crate::encode::Schema;

/// The part of a version that predicts.
#[derive(Clone, Serialize, Deserialize)]
pub struct Predictor {
    pub schema: Schema,
    pub ensemble: Ensemble,
    pub background: Background,
}

/// Answers for the rows of a table.
pub struct Predictions {
    /// `[rows, Σ head widths]`. NaN is an abstention.
    pub outputs: Array2<f32>,
    pub warnings: Vec<Warning>,
    /// Why a target is NaN, wherever one is.
    pub abstention: &'static str,
    /// For each row, one for each target. Empty unless asked for.
    pub explanations: Vec<Vec<Explanation>>,
}

impl Predictions {
    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.outputs.as_slice().expect("outputs are contiguous").chunks_exact(self.outputs.ncols())
    }
}

impl Predictor {
    pub fn to_bytes(&self) -> Vec<u8> {
        Content::Version.seal(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Content::Version.open(bytes)
    }

    /// With `explain`, the definition says which label each explanation is about.
    pub fn predict(&self, table: &Table, explain: Option<&Definition>) -> Result<Predictions> {
        let mut warnings = Vec::new();
        let inputs = self.schema.read(table, Some(&mut warnings))?;
        let outputs = self.ensemble.predict(&inputs);
        let explanations = explain.map(|definition| self.explain(&inputs, &outputs, definition)).transpose()?;
        let abstention = self.ensemble.abstention();
        Ok(Predictions { outputs, warnings, abstention, explanations: explanations.unwrap_or_default() })
    }
}
