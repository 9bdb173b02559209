//! A job's samples as numbers, with their weights and their split.

use ndarray::Array2;

use super::split::Split;
use super::verdict::IncumbentScores;
use super::{Assignment, weights};
use crate::domain::{Code, Result, Table, Warning};
use crate::encode::{ColumnProfile, Feature, Inputs, Schema};
use crate::engine::Task;
use crate::math::loss::Head;

pub struct Dataset {
    pub schema: Schema,
    pub profiles: Vec<ColumnProfile>,
    pub features: Vec<Feature>,
    pub heads: Vec<Head>,
    pub inputs: Inputs,
    /// `[rows, targets]`, with NaN where a target is missing.
    pub labels: Array2<f32>,
    pub weights: Vec<f32>,
    pub split: Split,
    pub samples: usize,
    pub incumbent: Option<IncumbentScores>,
    pub warnings: Vec<Warning>,
}

impl Dataset {
    /// Consumes the table, whose memory training needs.
    pub fn prepare(table: Table, assignment: Assignment) -> Result<Self> {
        let Assignment { definition, plan, pinned, limits, .. } = assignment;
        let mut warnings = Vec::new();
        let mut targets = Schema::fit_targets(&table, &table, definition, pinned, limits)?;
        if let Some(metric) = plan
            .metric
            .filter(|metric| targets.iter().all(|target| (target.head() == Head::Number) == metric.is_for_categories()))
        {
            return Err(
                Code::InvalidPlan.because(format!("the metric `{metric}` does not suit the type of any target"))
            );
        }
        let mut labels = Schema::labels(&targets, &table);
        let weights = weights::read(&table, definition, plan, &targets, &labels, &mut warnings)?;
        let split = Split::new(&table, definition, plan, &targets, &labels, &weights, &mut warnings)?;
        // Test rows choose nothing, not even a scale or a vocabulary.
        let without_test = (!split.test.is_empty()).then(|| table.select(split.all_but_test(table.rows())));
        if let Some(training) = &without_test {
            targets = Schema::fit_targets(&table, training, definition, pinned, limits)?;
            labels = Schema::labels(&targets, &table);
        }
        let (schema, profiles) = Schema::fit(without_test.as_ref().unwrap_or(&table), targets, definition)?;
        drop(without_test);
        let inputs = schema.read(&table, None)?;
        let incumbent = assignment.incumbent.map(|incumbent| incumbent.score(&table, &schema));
        let (features, heads, samples) = (schema.features(), schema.heads(), table.rows());
        Ok(Self { schema, profiles, features, heads, inputs, labels, weights, split, samples, incumbent, warnings })
    }

    pub fn task<'a>(&'a self, assignment: Assignment<'a>) -> Task<'a> {
        let Self { features, heads, inputs, split, .. } = self;
        Task { features, heads, inputs, rows: &split.usable, limits: assignment.limits }
    }
}
