//! A trained model: a schema and the engines that predict from it.

mod ensemble;
mod explain;
mod rules;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

pub(crate) use ensemble::with_members;
pub use ensemble::{Ensemble, Member, average};
pub use explain::{Background, Explanation};

pub use rules::Rule;

use crate::domain::sealed::Content;
use crate::domain::{Definition, Limits, Result, Table, Warning};
use crate::encode::series::Purpose;
use crate::encode::{Inputs, Schema};
use crate::engine::Engine;

const UNSEEN: &str = "the model has not learned any sample with this target yet";

/// The part of a version that predicts.
#[derive(Clone, Serialize, Deserialize)]
pub struct Predictor {
    pub schema: Schema,
    pub ensemble: Ensemble,
    /// Online, how much each member counts.
    pub shares: Vec<f32>,
    pub background: Background,
}

/// Answers for the rows of a table.
pub struct Predictions {
    /// `[rows, Σ head widths]`. NaN is an abstention.
    pub outputs: Array2<f32>,
    pub warnings: Vec<Warning>,
    /// Why the engine gives NaN, wherever it does.
    abstention: &'static str,
    /// For each row of a sequence, why the engine was not asked.
    excuses: Vec<Option<&'static str>>,
    /// For each row, one for each target. Empty unless asked for.
    pub explanations: Vec<Vec<Explanation>>,
}

impl Predictions {
    /// Why a target of this row is NaN.
    pub fn abstention(&self, row: usize) -> &'static str {
        self.excuses.get(row).copied().flatten().unwrap_or(self.abstention)
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.outputs.as_slice().expect("outputs are contiguous").chunks_exact(self.outputs.ncols())
    }
}

impl Predictor {
    /// Of an online model that knows nothing yet.
    pub fn blank(definition: &Definition) -> Self {
        let schema = Schema::provisional(&Table::default(), definition, &Default::default(), &Limits::DEFAULT)
            .expect("no cell can be wrong");
        Self { schema, ensemble: Ensemble::Neural(Vec::new()), shares: Vec::new(), background: Background::default() }
    }

    pub fn is_blank(&self) -> bool {
        self.schema.columns.is_empty()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        Content::Version.seal(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let predictor: Self = Content::Version.open(bytes)?;
        if predictor.is_sound() {
            Ok(predictor)
        } else {
            Err(Content::Version.damaged("its parts do not fit each other"))
        }
    }

    fn is_sound(&self) -> bool {
        let (schema, heads) = (&self.schema, self.schema.heads());
        let width = schema.step_features().len();
        if width == 0
            || heads.is_empty()
            || heads.iter().any(|head| head.width() == 0)
            || !schema.series.iter().all(|series| series.is_sound(width, heads.len()))
        {
            return false;
        }
        let features = schema.features();
        self.background.is_sound(features.len())
            && with_members!(&self.ensemble, |members| !members.is_empty()
                && members.iter().all(|member| member.is_sound(&features, &heads)))
    }

    /// With `explain`, the definition says which label each explanation is about.
    pub fn predict(&self, table: &Table, explain: Option<&Definition>) -> Result<Predictions> {
        let mut warnings = Vec::new();
        if self.is_blank() {
            let outputs = Array2::from_elem((table.rows(), self.schema.targets.len()), f32::NAN);
            return Ok(Predictions {
                outputs,
                warnings,
                abstention: UNSEEN,
                excuses: Vec::new(),
                explanations: Vec::new(),
            });
        }
        let inputs = self.schema.read(table, Some(&mut warnings))?;
        let (inputs, rows, excuses) = match &self.schema.series {
            None => (inputs, None, Vec::new()),
            Some(series) => {
                let windows = series.windows(table, &inputs, Purpose::Predict)?;
                (windows.inputs, Some(windows.rows), windows.excuses)
            }
        };
        let mut outputs = self.outputs(&inputs);
        let mut explanations = explain.map(|definition| self.explain(&inputs, &outputs, definition)).transpose()?;
        if let Some(rows) = rows {
            let mut all = Array2::from_elem((table.rows(), outputs.ncols()), f32::NAN);
            rows.iter().zip(outputs.rows()).for_each(|(&row, own)| all.row_mut(row as usize).assign(&own));
            outputs = all;
            explanations = explanations.map(|own| {
                let mut all = vec![Vec::new(); table.rows()];
                rows.iter().zip(own).for_each(|(&row, own)| all[row as usize] = own);
                all
            });
        }
        let abstention =
            if self.schema.targets.iter().any(|target| target.is_unseen) { UNSEEN } else { self.ensemble.abstention() };
        let explanations = explanations.unwrap_or_default();
        Ok(Predictions { outputs, warnings, abstention, excuses, explanations })
    }

    /// `[rows, Σ head widths]`.
    pub fn outputs(&self, inputs: &Inputs) -> Array2<f32> {
        let rows: Vec<u32> = (0..inputs.rows() as u32).collect();
        let mut outputs = self.ensemble.predict(inputs, &rows, &self.shares);
        for (_, range) in self.schema.outputs().filter(|(target, _)| target.is_unseen) {
            outputs.column_mut(range.start).fill(f32::NAN);
        }
        if inputs.frames.is_some() { inputs.unframed(outputs, &rows, &self.schema.heads()) } else { outputs }
    }
}
