//! Keeps an online model's schema true to its rows: it grows in place where it can, and starts again where it must.

use ndarray::Axis;

use super::Live;
use super::lessons::{Lessons, Read, WILD};
use crate::domain::plan::EngineKind;
use crate::domain::{Cell, Code, Limits, Plan, Result, Table};
use crate::encode::Schema;
use crate::engine::{Engine, Task, fuzzy, graph, mlp, tsetlin};
use crate::model::{Background, Ensemble, Member, Predictor, with_members};

/// Until this many rows, every review learns them all again under a fresh schema, and a target's type may change.
pub const PROVISIONAL: u64 = 512;
/// Rows between reviews, at most.
const LONGEST_ROUND: u64 = 4096;

fn ensemble<E: Member>(task: Task, plan: &mut Plan, build: fn(Task, &mut Plan) -> Result<E>) -> Result<Ensemble> {
    build(task, plan).map(|engine| E::ensemble(vec![engine.clone(); engine.pace().members]))
}

impl Live {
    /// The first row that the schema cannot take as it is.
    pub(super) fn first_novelty(&self, table: &Table, read: &Read, limits: &Limits) -> Option<usize> {
        let schema = &self.predictor.schema;
        let labels = schema.targets.iter().zip(read.labels.columns()).filter_map(|(target, labels)| {
            let is_novel = |(row, label): (usize, &f32)| match target.scale() {
                Some(_) if !label.is_nan() => target.is_unseen || label.abs() > WILD,
                Some(_) => !target.settings.mask(table.cell(&target.name, row)).is_missing_among_numbers(),
                None => label.is_nan() && target.is_new_class(table.cell(&target.name, row), limits),
            };
            labels.iter().enumerate().position(is_novel)
        });
        let columns =
            self.unknown_columns(table).filter_map(|column| column.cells().position(|cell| cell != Cell::Missing));
        labels.chain(columns).chain(schema.first_novelty(&read.inputs.values)).min()
    }

    fn unknown_columns<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a crate::domain::Column> {
        let schema = &self.predictor.schema;
        let known: foldhash::HashSet<_> = schema
            .columns
            .iter()
            .map(|source| &source.name)
            .chain(&schema.unused)
            .chain(&self.definition.targets)
            .collect();
        table.columns().filter(move |column| !known.contains(&column.name))
    }

    /// Scores a novel row, makes room for it, and learns it. It is the whole table, and the buffer's last row.
    pub(super) fn absorb(
        &mut self,
        table: &Table,
        mut lessons: Option<Lessons>,
        is_scored: bool,
        limits: &Limits,
    ) -> Result<()> {
        let (read, row) = (Read::new(&self.predictor.schema, table)?, self.buffer.table.rows() - 1);
        let outputs = match self.predictor.is_blank() {
            true => vec![f32::NAN; self.scores.len()],
            false => self.predictor.outputs(&read.inputs).into_iter().collect(),
        };
        let mut is_urgent = false;
        for (index, (target, range)) in self.predictor.schema.outputs().enumerate() {
            let (cell, label) = (target.settings.mask(table.cell(&target.name, 0)), read.labels[[0, index]]);
            let is_new_class = target.is_new_class(cell, limits) || (target.is_unseen && cell != Cell::Missing);
            let label = if is_new_class { target.head().width() as f32 } else { label };
            if is_scored && !label.is_nan() {
                let previous = lessons.as_ref().map_or(f32::NAN, |lessons| lessons.previous(row, index));
                self.scores[index].add(target, &outputs[range], label, previous);
            }
            is_urgent |= is_new_class && (target.is_unseen || self.seen < PROVISIONAL) && !self.predictor.is_blank();
        }
        let unknown = self.unknown_columns(table).filter(|column| column.get(0) != Cell::Missing);
        let unknown: Vec<_> = unknown.map(|column| column.name.clone()).collect();
        // A new column or a label out of range calls for a review, but one wild value must not cause many.
        let is_wild = read
            .labels
            .iter()
            .zip(&self.predictor.schema.targets)
            .any(|(label, target)| target.scale().is_some() && (label.is_nan() || label.abs() > WILD));
        if is_urgent || is_wild || !unknown.is_empty() {
            self.next_review = self.next_review.min(self.seen + if is_urgent { 0 } else { (self.seen / 16).min(64) });
        }
        if self.predictor.is_blank() {
            return Ok(());
        }
        let schema = &mut self.predictor.schema;
        schema.unused.extend(unknown);
        let shape = |schema: &Schema| {
            (schema.heads(), schema.features().iter().map(|own| (own.kind, own.has_missing)).collect::<Vec<_>>())
        };
        let before = shape(schema);
        schema.admit(table, read.inputs.values.index_axis(Axis(1), 0), limits);
        let mut lessons = match lessons.take().filter(|_| shape(schema) == before) {
            Some(mut lessons) => {
                lessons.extend(&self.predictor, &read);
                lessons
            }
            None => {
                let read = Read::new(schema, &self.buffer.table)?;
                let (ensemble, rng) = (&mut self.predictor.ensemble, &mut self.rng);
                read.with_task(schema, limits, |task| {
                    with_members!(ensemble, |members| members.iter_mut().for_each(|member| member.grow(task, rng)))
                });
                Lessons::new(&self.predictor, &read, row)
            }
        };
        self.study(&mut lessons, row, None);
        self.lessons = Some(lessons);
        Ok(())
    }

    /// Trims the buffer, and starts again from it if its rows no longer suit the schema.
    pub(super) fn review(&mut self, limits: &Limits) -> Result<()> {
        let lessons = self.take_lessons().ok().flatten();
        self.buffer.trim(lessons.as_ref().map(|lessons| &lessons.situations), &mut self.rng);
        self.next_review = self.seen + (self.seen / 2).clamp(1, LONGEST_ROUND.min(2 * self.buffer.recent() as u64));
        // What a job learned, or what erased rows taught, is more than the buffer could teach again.
        let is_irreplaceable = self.version > 0 || (self.buffer.table.rows() as u64) < self.seen.min(128);
        if is_irreplaceable && !self.must_restart && !self.predictor.is_blank() {
            return Ok(());
        }
        let is_provisional = self.seen <= PROVISIONAL;
        let pinned =
            if is_provisional || self.must_restart { Default::default() } else { self.predictor.schema.target_types() };
        let schema = Schema::provisional(&self.buffer.table, &self.definition, &pinned, limits)?;
        if schema.columns.is_empty() {
            return Err(Code::NoFeatures.because("no column so far is one to predict from"));
        }
        if is_provisional || self.must_restart || self.predictor.schema.is_outdated_by(&schema) {
            self.restart(schema, limits)?;
        }
        Ok(())
    }

    fn restart(&mut self, schema: Schema, limits: &Limits) -> Result<()> {
        let (read, mut plan) =
            (Read::new(&schema, &self.buffer.table)?, self.definition.plan.clone().unwrap_or_default());
        let (ensemble, background) = read.with_task(&schema, limits, |task| {
            let ensemble = match plan.engine() {
                EngineKind::Mlp => ensemble(task, &mut plan, mlp::build),
                EngineKind::Graph => ensemble(task, &mut plan, graph::build),
                EngineKind::Tsetlin => ensemble(task, &mut plan, tsetlin::build),
                EngineKind::Fuzzy => ensemble(task, &mut plan, fuzzy::build),
            };
            (ensemble, Background::fit(task.inputs, task.rows))
        });
        self.predictor = Predictor { schema, ensemble: ensemble?, shares: Vec::new(), background };
        (self.losses, self.must_restart, self.trouble) = (Vec::new(), false, None);
        let mut lessons = Lessons::new(&self.predictor, &read, 0);
        lessons.restart(&mut self.predictor, &self.buffer.weights, &mut self.rng);
        self.study(&mut lessons, 0, None);
        self.lessons = Some(lessons);
        Ok(())
    }
}
