//! The control loop: from a reading of inputs and outputs, what to learn and what to change.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::domain::time::Readings;
use crate::domain::{Cell, Column, ColumnName, ColumnType, Definition, Result, Table};
use crate::encode::{Reader, Scale};
use crate::model::Predictor;

/// Time counts as a changed input each time it passes a multiple of this many seconds.
const TIME_STEP: f64 = 300.0;

/// Who put the outputs in their states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Person,
    Automation,
}

/// The state to put an output in: `label` for a category, `value` for a number.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Action {
    pub label: Option<String>,
    pub value: Option<f64>,
}

/// What became of a reading.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Observed {
    /// Whether it was stored and learned.
    pub learned: bool,
    pub reason: &'static str,
    /// By output. Empty when nothing should change.
    pub actions: IndexMap<String, Action>,
}

/// What the loop remembers between readings.
#[derive(Default, Serialize, Deserialize)]
pub struct Loop {
    /// The inputs when they last changed.
    inputs: IndexMap<ColumnName, String>,
    /// Unchanged readings since then, or since the last stable one.
    unchanged: u32,
    /// Whether the inputs have changed since the model was last asked.
    may_act: bool,
    outputs: IndexMap<ColumnName, Output>,
}

#[derive(Default, Serialize, Deserialize)]
struct Output {
    /// In the last reading that had it.
    state: Option<String>,
    /// The state that this loop or another automation asked for, until a person changes it.
    automatic: Option<String>,
    /// Whether a person corrected it, and that has yet to be learned.
    was_corrected: bool,
    /// Whether a person's choice stands: until an input other than time changes, or the model agrees.
    is_held: bool,
}

/// A reading to learn.
pub struct Lesson {
    pub sample: Table,
    pub is_override: bool,
}

/// What judges a reading.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub definition: &'a Definition,
    pub predictor: &'a Predictor,
}

impl Judge<'_> {
    /// Whether two cells of a column differ by more than its tolerance.
    fn differ(&self, name: &ColumnName, a: Cell, b: Cell) -> bool {
        let (settings, schema) = (self.definition.settings(name), &self.predictor.schema);
        let of_feature = || schema.columns.iter().find(|source| source.name == *name).map(|source| &source.reader);
        let scale: Option<Scale> = match (schema.targets.iter().find(|target| target.name == *name), of_feature()) {
            (Some(target), _) => target.scale(),
            (_, Some(Reader::Number(scale))) => Some(*scale),
            _ => None,
        };
        let by_range = settings.min.zip(settings.max).map(|(min, max)| 0.03 * (max - min));
        let tolerance = settings.tolerance.or(by_range).or(scale.map(|scale| 0.1 * scale.spread)).unwrap_or(0.0);
        match (a.as_number(), b.as_number()) {
            (Some(a), Some(b)) => (a - b).abs() > tolerance,
            _ => !a.to_string().eq_ignore_ascii_case(&b.to_string()),
        }
    }

    /// The step of time that a cell is in, if its column holds times.
    fn time_step(&self, name: &ColumnName, cell: Cell) -> Option<f64> {
        let is_declared = self.definition.time_column.as_ref() == Some(name)
            || self.definition.settings(name).kind == Some(ColumnType::Timestamp);
        let moment = Readings::of(cell).under(None).filter(|_| is_declared || cell.as_number().is_none())?;
        Some((moment.local / TIME_STEP).floor())
    }

    fn is_input(&self, name: &ColumnName) -> bool {
        let kind = self.definition.settings(name).kind;
        !self.definition.targets.contains(name)
            && !self.predictor.schema.unused.contains(name)
            && matches!(kind, None | Some(ColumnType::Number | ColumnType::Category | ColumnType::Timestamp))
    }
}

impl Loop {
    /// `reading` has one row.
    pub fn observe(
        &mut self,
        reading: &Table,
        source: Option<Source>,
        judge: Judge,
    ) -> Result<(Observed, Option<Lesson>)> {
        let known = |column: &Column| {
            let cell = judge.definition.settings(&column.name).mask(column.get(0));
            Column::from_cells(
                column.name.clone(),
                [if cell.to_string().eq_ignore_ascii_case("unknown") { Cell::Missing } else { cell }],
            )
        };
        let mut reading = Table::new(reading.columns().map(known), 1);
        let has_new_inputs = self.follow_inputs(&reading, judge);
        for name in &judge.definition.targets {
            let output = self.outputs.entry(name.clone()).or_default();
            output.follow(name, reading.cell(name, 0), source, has_new_inputs, judge);
        }
        let answer = |reason, actions| Ok((Observed { learned: false, reason, actions }, None));
        if self.unchanged < judge.definition.control.and_then(|control| control.stable_reads).unwrap_or(0) {
            self.unchanged += 1;
            return answer("waiting for a stable reading", IndexMap::new());
        }
        self.unchanged = 0;
        if std::mem::take(&mut self.may_act) && source != Some(Source::Person) {
            let actions = self.act(&reading, judge)?;
            if !actions.is_empty() {
                return answer("the model would choose otherwise", actions);
            }
        }
        if judge.definition.paused == Some(true) {
            return answer("learning is paused", IndexMap::new());
        }
        reading.retain_columns(|column| self.outputs.get(&column.name).is_none_or(|output| output.automatic.is_none()));
        if judge.definition.targets.iter().all(|name| reading.cell(name, 0) == Cell::Missing) {
            return answer("no output is in a state that a person chose", IndexMap::new());
        }
        let is_override =
            self.outputs.values_mut().fold(false, |any, output| std::mem::take(&mut output.was_corrected) | any);
        let reason = if is_override { "a person's correction, which counts extra" } else { "a stable reading" };
        Ok((
            Observed { learned: true, reason, actions: IndexMap::new() },
            Some(Lesson { sample: reading, is_override }),
        ))
    }

    /// Says whether an input other than time has changed.
    fn follow_inputs(&mut self, reading: &Table, judge: Judge) -> bool {
        let inputs = || reading.columns().filter(|column| judge.is_input(&column.name));
        let (mut has_changed, mut is_later) = (false, false);
        for name in inputs().map(|column| &column.name).chain(self.inputs.keys().filter(|name| judge.is_input(name))) {
            let (old, new) =
                (self.inputs.get(name).map_or(Cell::Missing, |text| Cell::parse(text)), reading.cell(name, 0));
            match (judge.time_step(name, old), judge.time_step(name, new)) {
                (Some(old), Some(new)) => is_later |= old != new,
                _ => has_changed |= judge.differ(name, old, new),
            }
        }
        if has_changed {
            self.unchanged = 0;
            self.outputs.values_mut().for_each(|output| output.is_held = false);
            self.inputs.clear();
        }
        // Time passing leaves the other inputs' references alone, so that a slow drift still adds up to a change.
        for column in inputs()
            .filter(|column| has_changed || (is_later && judge.time_step(&column.name, column.get(0)).is_some()))
        {
            self.inputs.insert(column.name.clone(), column.get(0).to_string());
        }
        self.may_act |= has_changed || is_later;
        has_changed
    }

    fn act(&mut self, reading: &Table, judge: Judge) -> Result<IndexMap<String, Action>> {
        let (predictions, mut actions) = (judge.predictor.predict(reading, None)?, IndexMap::new());
        let outputs = predictions.rows().next().expect("a reading has one row");
        for (target, range) in judge.predictor.schema.outputs().filter(|(_, range)| !outputs[range.start].is_nan()) {
            let (own, output, actual) =
                (&outputs[range], &mut self.outputs[&target.name], reading.cell(&target.name, 0));
            let action = match target.classes().get(target.decision(judge.definition.settings(&target.name))(own)) {
                Some(label) => Action { label: Some(label.clone()), value: None },
                None => Action { label: None, value: Some(target.value(own[0])) },
            };
            let wanted = action.label.clone().unwrap_or_else(|| Cell::Number(target.value(own[0])).to_string());
            let differs = judge.differ(&target.name, Cell::parse(&wanted), actual);
            output.is_held &= differs;
            if differs && !output.is_held && actual != Cell::Missing {
                output.automatic = Some(wanted);
                actions.insert(target.name.to_string(), action);
            }
        }
        Ok(actions)
    }
}

impl Output {
    /// Notes who is behind the output's state. Without a `source`, a change that comes with new inputs is nobody's known.
    fn follow(&mut self, name: &ColumnName, actual: Cell, source: Option<Source>, with_new_inputs: bool, judge: Judge) {
        if actual == Cell::Missing {
            return;
        }
        let differs_from =
            |state: &Option<String>| state.as_ref().map(|state| judge.differ(name, Cell::parse(state), actual));
        let (has_changed, is_undone) = (differs_from(&self.state), differs_from(&self.automatic));
        match source {
            Some(Source::Automation) if has_changed != Some(false) || is_undone == Some(true) => {
                self.automatic = Some(actual.to_string())
            }
            Some(Source::Automation) => {}
            _ if is_undone == Some(false) && source.is_none() => {}
            _ if is_undone == Some(true) || has_changed == Some(true) || source.is_some() => {
                let is_certain = source.is_some() || !with_new_inputs;
                self.is_held |= is_certain;
                self.was_corrected |= is_certain && is_undone == Some(true);
                self.automatic = None;
            }
            _ => {}
        }
        self.state = Some(actual.to_string());
    }
}
