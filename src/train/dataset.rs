//! A job's samples as numbers, with their weights and their split.

use ndarray::{Array2, Axis};

use super::score::Truth;
use super::split::Split;
use super::verdict::IncumbentScores;
use super::{Assignment, weights};
use crate::domain::plan::EngineKind;
use crate::domain::{Code, Limits, Result, Table, Warning};
use crate::encode::series::{Purpose, Series, Windows};
use crate::encode::{ColumnProfile, Declared, Feature, Inputs, Schema};
use crate::engine::Task;
use crate::math::loss::Head;

/// A short history is learned at several leads for each row, until there are about this many examples.
const EXAMPLES_WANTED: usize = 30_000;
/// Or until their windows hold this many values.
const VALUES_WANTED: usize = 10_000_000;

pub struct Dataset {
    pub schema: Schema,
    pub profiles: Vec<ColumnProfile>,
    pub features: Vec<Feature>,
    declared: Vec<Declared>,
    pub heads: Vec<Head>,
    pub inputs: Inputs,
    /// `[rows, targets]`, with NaN where a target is missing.
    pub labels: Array2<f32>,
    /// In a forecast, each target's last known label.
    pub persistence: Option<Array2<f32>>,
    pub weights: Vec<f32>,
    pub split: Split,
    pub samples: usize,
    /// In a sequence, where rows are examples, each one's sample.
    sources: Option<Vec<u32>>,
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
        let (mut schema, profiles) = Schema::fit(without_test.as_ref().unwrap_or(&table), targets, definition)?;
        drop(without_test);
        let inputs = schema.read(&table, None)?;
        let is_flat = plan.engine() != EngineKind::Graph;
        if definition.sequence.is_some() {
            schema.series = Series::fit(&schema, &table, &inputs, &split.fold(0).train, definition, is_flat)?;
        }
        let (features, heads, samples) = (schema.features(), schema.heads(), table.rows());
        let mut data = Self {
            declared: schema.declared(),
            schema,
            profiles,
            features,
            heads,
            inputs,
            labels,
            persistence: None,
            weights,
            split,
            samples,
            sources: None,
            incumbent: None,
            warnings,
        };
        data.cut_windows(&table, limits)?;
        data.incumbent =
            assignment.incumbent.map(|incumbent| incumbent.score(&table, &data.schema, data.sources.as_deref()));
        Ok(data)
    }

    /// In a sequence, replaces the rows with their examples.
    fn cut_windows(&mut self, table: &Table, limits: &Limits) -> Result<()> {
        let Some(series) = &self.schema.series else { return Ok(()) };
        let values = series.sequence.window * self.schema.step_features().len();
        let leads =
            (EXAMPLES_WANTED.min(VALUES_WANTED / values) / table.rows()).clamp(1, series.sequence.horizon.max(1));
        limits.check_job_bytes(12 * leads * table.rows() * self.features.len())?;
        let Windows { inputs, rows, persistence, .. } = series.windows(table, &self.inputs, Purpose::Train(leads))?;
        let indices: Vec<usize> = rows.iter().map(|&row| row as usize).collect();
        self.labels = self.labels.select(Axis(0), &indices).as_standard_layout().into_owned();
        self.weights = indices.iter().map(|&row| self.weights[row]).collect();
        self.split.follow(&rows);
        if self.split.fold(0).train.is_empty() {
            let window = series.sequence.window;
            return Err(Code::TooFewSamples.because(format!(
                "no training sample has a `window` of {window} steps to look at; send longer series, or shorten it"
            )));
        }
        (self.inputs, self.persistence, self.sources) = (inputs, persistence, Some(rows));
        Ok(())
    }

    /// The samples that these ascending rows come from.
    pub fn count_samples(&self, rows: &[u32]) -> usize {
        self.sources
            .as_ref()
            .map_or(rows.len(), |sources| rows.chunk_by(|&a, &b| sources[a as usize] == sources[b as usize]).count())
    }

    pub fn truth(&self) -> Truth<'_> {
        Truth { heads: &self.heads, labels: &self.labels, weights: &self.weights }
    }

    /// `labels` are those that the engine learns.
    pub fn task<'a>(&'a self, labels: &'a Array2<f32>, limits: &'a Limits) -> Task<'a> {
        let Self { features, heads, declared, inputs, split, .. } = self;
        Task { features, muted: &[], heads, declared, inputs, labels, rows: &split.usable, limits, is_online: false }
    }
}
