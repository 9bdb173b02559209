//! Learning as rows arrive, for every engine.
//!
//! The state is a function of the rows alone, in their order, however they were cut into batches.
//! So a checkpoint and the log after it give exactly the model that never stopped.

mod buffer;
pub mod control;
mod lessons;
mod review;
mod scores;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use self::buffer::Buffer;
use self::lessons::{Lessons, Read};
use self::scores::{OnlineScores, Running};
use crate::domain::sealed::Content;
use crate::domain::{Cell, ColumnType, Definition, Limits, Result, Table};
use crate::math::{Rng, seeded};
use crate::model::Predictor;

/// Rows that are read together.
const SEGMENT: usize = 256;
/// How many ordinary rows a person's correction counts for.
const OVERRIDE_WEIGHT: f32 = 4.0;

/// An online model's whole state.
#[derive(Serialize, Deserialize)]
pub struct Live {
    /// The log has been learned up to here.
    pub position: i64,
    /// The version that it continues from, or 0.
    pub version: u32,
    definition: Definition,
    predictor: Predictor,
    buffer: Buffer,
    /// Rows learned.
    seen: u64,
    next_review: u64,
    /// Whether the definition has changed what the columns mean.
    must_restart: bool,
    /// The sum and count of the sizes of the user's weights.
    weights: (f64, f64),
    /// Each member's recent squared error.
    losses: Vec<f32>,
    scores: Vec<Running>,
    trouble: Option<String>,
    rng: Rng,
    #[serde(skip)]
    lessons: Option<Lessons>,
}

/// How an online model is doing.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
pub struct OnlineStatus {
    /// Samples learned.
    pub learned: u64,
    pub paused: bool,
    /// The version that the live state continues from.
    pub version: Option<u32>,
    /// Rows that it can go over again.
    pub buffered: usize,
    /// Why samples are stored but not learned.
    pub trouble: Option<String>,
    /// Columns that it has seen and does not use.
    pub unused_columns: Vec<String>,
    /// By target.
    pub metrics: IndexMap<String, OnlineScores>,
}

/// Rows to learn, and what they are.
#[derive(Clone, Copy)]
pub struct Arrivals<'a> {
    pub table: &'a Table,
    pub is_override: &'a dyn Fn(usize) -> bool,
    /// False for rows that were scored when they first came.
    pub are_scored: bool,
}

impl Live {
    pub fn new(definition: &Definition) -> Self {
        Self {
            position: 0,
            version: 0,
            definition: definition.clone(),
            predictor: Predictor::blank(definition),
            buffer: Buffer::default(),
            seen: 0,
            next_review: 1,
            must_restart: false,
            weights: (0.0, 0.0),
            losses: Vec::new(),
            scores: vec![Running::default(); definition.targets.len()],
            trouble: None,
            rng: seeded(definition.plan.as_ref().and_then(|plan| plan.seed).unwrap_or(0), 0),
            lessons: None,
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        Content::Checkpoint.seal(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Content::Checkpoint.open(bytes)
    }

    /// A copy that predicts as the model does now.
    pub fn snapshot(&self) -> Predictor {
        let Predictor { schema, ensemble, shares, background } = &self.predictor;
        Predictor {
            schema: schema.clone(),
            ensemble: ensemble.snapshot(),
            shares: shares.clone(),
            background: background.clone(),
        }
    }

    pub fn status(&self) -> OnlineStatus {
        OnlineStatus {
            learned: self.seen,
            paused: self.definition.paused == Some(true),
            version: Some(self.version).filter(|&number| number > 0),
            buffered: self.buffer.table.rows(),
            trouble: self.trouble.clone(),
            unused_columns: self.predictor.schema.unused.iter().map(ToString::to_string).collect(),
            metrics: self
                .definition
                .targets
                .iter()
                .zip(&self.scores)
                .map(|(name, own)| (name.to_string(), own.scores()))
                .collect(),
        }
    }

    /// Goes on from a version, with the buffer and the scores as they are.
    pub fn adopt(&mut self, number: u32, predictor: Predictor) {
        (self.version, self.predictor, self.lessons) = (number, predictor, None);
        (self.losses, self.must_restart, self.trouble) = (Vec::new(), false, None);
    }

    /// If the columns or the plan now mean something else, the buffer is learned again, unless a version is served.
    pub fn redefine(&mut self, definition: &Definition, limits: &Limits) {
        let meaning = |definition: &Definition| {
            let columns = definition
                .columns
                .iter()
                .map(|(name, own)| json!([name, own.kind, own.min, own.max, own.missing, own.date_order, own.terms]));
            let plain = |column: &serde_json::Value| {
                column.as_array().is_some_and(|own| own[1..].iter().all(|part| part.is_null() || *part == json!([])))
            };
            json!([
                columns.filter(|column| !plain(column)).collect::<Vec<_>>(),
                definition.plan,
                definition.time_column,
                definition.group_column
            ])
        };
        let has_changed = meaning(&self.definition) != meaning(definition);
        self.definition = definition.clone();
        if has_changed && self.version == 0 && self.seen > 0 {
            self.must_restart = true;
            self.trouble = self.review(limits).err().map(|error| error.to_string());
        }
    }

    /// Drops the buffered rows with these keys, or else all. What they taught stays.
    pub fn purge(&mut self, keys: Option<&[Vec<u8>]>) {
        let (ids, erased): (_, foldhash::HashSet<_>) =
            (self.definition.ids(), keys.unwrap_or_default().iter().collect());
        let kept = self.buffer.table.keys(&ids).enumerate().filter(|(_, key)| keys.is_some() && !erased.contains(key));
        self.buffer.keep(kept.map(|(row, _)| row).collect());
        self.lessons = None;
    }

    fn take_lessons(&mut self) -> Result<Option<Lessons>> {
        if self.lessons.is_some() || self.predictor.is_blank() {
            return Ok(self.lessons.take());
        }
        let read = Read::new(&self.predictor.schema, &self.buffer.table)?;
        Ok(Some(Lessons::new(&self.predictor, &read, self.buffer.table.rows())))
    }

    /// The rows are already stored, so a row that cannot be learned is noted and passed over.
    pub fn learn(&mut self, arrivals: Arrivals, limits: &Limits) {
        let (table, definition) = (arrivals.table, &self.definition);
        let targets: Vec<_> = definition
            .targets
            .iter()
            .filter_map(|name| Some((table.column(name)?, definition.settings(name))))
            .collect();
        let has_label =
            |&row: &usize| targets.iter().any(|(column, settings)| settings.mask(column.get(row)) != Cell::Missing);
        let rows: Vec<usize> =
            (0..table.rows()).filter(has_label).filter(|_| definition.paused != Some(true)).collect();
        let (mut rest, mut size) = (&rows[..], SEGMENT);
        while !rest.is_empty() {
            let count = size.min(rest.len()).min(self.next_review.saturating_sub(self.seen).max(1) as usize);
            let done = self.learn_some(arrivals, &rest[..count], limits).unwrap_or_else(|error| {
                self.trouble = Some(error.to_string());
                usize::from(count == 1)
            });
            (rest, size) = (&rest[done..], (2 * done).clamp(1, SEGMENT));
            if self.seen >= self.next_review
                && let Err(error) = self.review(limits)
            {
                self.trouble = Some(error.to_string());
            }
        }
    }

    /// Learns the rows before the first novel one, or that one if it is the first. Returns how many.
    fn learn_some(&mut self, arrivals: Arrivals, rows: &[usize], limits: &Limits) -> Result<usize> {
        let mut table = arrivals.table.select(rows.iter().copied());
        table.retain_columns(|column| self.definition.settings(&column.name).kind != Some(ColumnType::Ignore));
        let mut read = Read::new(&self.predictor.schema, &table)?;
        let novelty = if self.predictor.is_blank() { Some(0) } else { self.first_novelty(&table, &read, limits) };
        if let Some(row) = novelty {
            table = table.select(0..row.max(1));
            read = Read::new(&self.predictor.schema, &table)?;
        }
        let (lessons, first) = (self.take_lessons()?, self.buffer.table.rows());
        for (at, &row) in rows.iter().enumerate().take(table.rows()) {
            let weight = self.weigh(&table, at) * if (arrivals.is_override)(row) { OVERRIDE_WEIGHT } else { 1.0 };
            self.buffer.weights.push(weight);
        }
        self.buffer.table.append(&table);
        self.seen += table.rows() as u64;
        match lessons {
            Some(mut lessons) if novelty != Some(0) => {
                lessons.extend(&self.predictor, &read);
                self.study(&mut lessons, first, arrivals.are_scored.then_some(&read.labels));
                self.lessons = Some(lessons);
            }
            lessons => {
                let trouble = self.absorb(&table, lessons, arrivals.are_scored, limits).err();
                self.trouble = trouble.map(|error| error.to_string()).or(self.trouble.take());
            }
        }
        Ok(table.rows())
    }

    /// A row's weight over the mean size so far, within bounds that one wild weight cannot pass.
    fn weigh(&mut self, table: &Table, row: usize) -> f32 {
        let mut column = self.definition.declared(ColumnType::Weight);
        let Some(weight) = column.find_map(|name| self.definition.settings(name).number(table.cell(name, row))) else {
            return 1.0;
        };
        let (sum, count) = &mut self.weights;
        let size = if *sum > 0.0 { weight.abs().min(100.0 * *sum / *count) } else { weight.abs() };
        (*sum, *count) = (*sum + size, *count + 1.0);
        (size.copysign(weight) / (*sum / *count).max(f64::MIN_POSITIVE)).clamp(-20.0, 20.0) as f32
    }
}
