//! What a user declares about a model: its name, targets, column settings and default plan.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::document::{ensure, within};
use super::policy::{Control, Retention, Retrain};
use super::term::{MOST_TERMS, Term};
use super::time::DateOrder;
use super::{Cell, Code, ColumnName, Document, Plan, excerpt};

/// A model's definition. Only `name` and `targets` are required.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"name": "churn", "targets": ["churned"]}))]
pub struct Definition {
    /// Up to 64 letters, digits, `_`, `-` and `.`, starting with a letter or digit.
    #[schema(pattern = "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
    pub name: String,
    /// The columns to predict.
    #[schema(value_type = Vec<String>, min_items = 1)]
    pub targets: Vec<ColumnName>,
    /// Settings by column name. A column that is not listed is inferred.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = std::collections::HashMap<String, ColumnSettings>)]
    pub columns: IndexMap<ColumnName, ColumnSettings>,
    /// Orders the rows, so that validation is later than training.
    #[schema(value_type = Option<String>)]
    pub time_column: Option<ColumnName>,
    /// Rows that share its value stay on one side of a split, and form one series.
    #[schema(value_type = Option<String>)]
    pub group_column: Option<ColumnName>,
    pub sequence: Option<Sequence>,
    /// The plan of a job that brings none.
    pub plan: Option<Plan>,
    /// Learns each sample as it is stored, and predicts from that live state with no job.
    pub online: Option<bool>,
    /// While true, an online model stores samples but never learns them.
    pub paused: Option<bool>,
    pub control: Option<Control>,
    pub retrain: Option<Retrain>,
    pub retention: Option<Retention>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ColumnType {
    Number,
    Category,
    Timestamp,
    Id,
    Weight,
    Split,
    Ignore,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ColumnSettings {
    #[serde(rename = "type")]
    pub kind: Option<ColumnType>,
    /// Smaller numbers are read as this one.
    pub min: Option<f64>,
    /// Larger numbers are read as this one.
    pub max: Option<f64>,
    /// Further cells that mean missing, such as `-200`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub missing: Vec<Literal>,
    pub date_order: Option<DateOrder>,
    /// The class that ROC curves, precision and `threshold` are about.
    #[schema(value_type = Option<String>)]
    pub positive: Option<Literal>,
    /// The probability from which `positive` is the label. It applies at once, with no new job.
    pub threshold: Option<f64>,
    /// In a forecast, the column's future values are known, as a weather forecast's are.
    pub known_ahead: Option<bool>,
    /// In the control loop, a number has not changed, or needs no action, while it is within this much.
    pub tolerance: Option<f64>,
    /// The `fuzzy` engine's terms for a number. Default: made from the samples.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub terms: Vec<Term>,
}

/// Makes rows the steps of a series.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Sequence {
    /// Steps that each prediction looks at.
    pub window: usize,
    /// Steps ahead to forecast. With 0, the default, a row is predicted from its own window.
    #[serde(default)]
    pub horizon: usize,
}

/// A cell written in a definition, as a JSON string, number or boolean.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "String")]
pub struct Literal {
    text: String,
    number: Option<f64>,
}

impl Literal {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    fn matches(&self, cell: Cell) -> bool {
        match cell {
            Cell::Missing => false,
            Cell::Number(number) => self.number == Some(number),
            Cell::Text(text) => text.eq_ignore_ascii_case(&self.text),
        }
    }
}

impl TryFrom<serde_json::Value> for Literal {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        use serde_json::Value;
        let text = match value {
            Value::String(text) => text,
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return Err("expected a string or a number"),
        };
        Ok(match Cell::parse(&text) {
            cell @ Cell::Number(number) => Self { text: cell.to_string(), number: Some(number) },
            _ => Self { text: text.trim().into(), number: None },
        })
    }
}

impl From<Literal> for String {
    fn from(literal: Literal) -> Self {
        literal.text
    }
}

impl ColumnSettings {
    /// The cell, or missing if the column's `missing` lists it.
    #[inline]
    pub fn mask<'a>(&self, cell: Cell<'a>) -> Cell<'a> {
        if self.missing.iter().any(|listed| listed.matches(cell)) { Cell::Missing } else { cell }
    }

    /// The cell's value in a column of numbers, kept within `min` and `max`.
    #[inline]
    pub fn number(&self, cell: Cell) -> Option<f64> {
        let number = self.mask(cell).as_number()?;
        Some(number.max(self.min.unwrap_or(f64::MIN)).min(self.max.unwrap_or(f64::MAX)))
    }

    fn check(&self) -> Result<(), String> {
        within("threshold", self.threshold, 0.0..=1.0)?;
        within("tolerance", self.tolerance, 0.0..=1e300)?;
        ensure(self.terms.len() <= MOST_TERMS, format_args!("a column can have at most {MOST_TERMS} `terms`"))?;
        ensure(
            self.terms.is_empty() || self.kind.is_none_or(|kind| kind == ColumnType::Number),
            "only a `number` has `terms`",
        )?;
        self.terms.iter().try_for_each(Term::check)?;
        ensure(self.threshold.is_none() || self.positive.is_some(), "`threshold` needs `positive`")?;
        ensure(self.min.zip(self.max).is_none_or(|(min, max)| min < max), "`min` must be below `max`")
    }
}

impl Definition {
    pub fn settings(&self, name: &ColumnName) -> &ColumnSettings {
        static NONE: std::sync::LazyLock<ColumnSettings> = std::sync::LazyLock::new(Default::default);
        self.columns.get(name).unwrap_or(&NONE)
    }

    pub fn is_online(&self) -> bool {
        self.online == Some(true)
    }

    pub fn declared(&self, kind: ColumnType) -> impl Iterator<Item = &ColumnName> {
        self.columns.iter().filter(move |(_, column)| column.kind == Some(kind)).map(|(name, _)| name)
    }

    /// The columns of a sample's key, in an order that does not depend on how they were declared.
    pub fn ids(&self) -> Vec<ColumnName> {
        let mut ids: Vec<ColumnName> = self.declared(ColumnType::Id).cloned().collect();
        ids.sort_by(|a, b| a.key().cmp(b.key()));
        ids
    }

    /// Every column that the definition mentions. Some may come twice.
    pub fn names(&self) -> impl Iterator<Item = &ColumnName> {
        self.targets.iter().chain(self.columns.keys()).chain(&self.time_column).chain(&self.group_column)
    }

    fn check_targets(&self) -> Result<(), String> {
        ensure(!self.targets.is_empty(), "`targets` must name at least one column")?;
        let mut seen = std::collections::HashSet::new();
        for target in &self.targets {
            ensure(seen.insert(target), format_args!("`targets` names `{target}` twice"))?;
            ensure(
                matches!(self.settings(target).kind, None | Some(ColumnType::Number | ColumnType::Category)),
                format_args!("target `{target}` must be a `number` or a `category`"),
            )?;
            ensure(
                ![&self.time_column, &self.group_column].iter().any(|name| name.as_ref() == Some(target)),
                format_args!("target `{target}` cannot be the `time_column` or `group_column` too"),
            )?;
        }
        Ok(())
    }
}

impl Document for Definition {
    const INVALID: Code = Code::InvalidDefinition;

    fn check(&self) -> Result<(), String> {
        ensure(
            self.name.len() <= 64
                && self.name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && self.name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)),
            format_args!(
                "`name` must be up to 64 letters, digits, `_`, `-` and `.`, starting with a letter or digit, not `{}`",
                excerpt(&self.name)
            ),
        )?;
        ensure(self.name != "import", "`import` is the name of a route; choose another `name`")?;
        ensure(self.names().all(|name| !name.key().is_empty()), "a column name cannot be empty")?;
        self.check_targets()?;
        for (name, settings) in &self.columns {
            settings.check().map_err(|complaint| format!("column `{name}`: {complaint}"))?;
        }
        for kind in [ColumnType::Weight, ColumnType::Split] {
            ensure(self.declared(kind).count() <= 1, format_args!("only one column can be the `{kind}`"))?;
        }
        if let Some(sequence) = self.sequence {
            within("sequence.window", Some(sequence.window), 1..=4096)?;
            within("sequence.horizon", Some(sequence.horizon), 0..=1024)?;
        }
        ensure(
            !self.is_online() || self.sequence.is_none(),
            "an `online` model learns row by row, so it cannot have a `sequence`; use `retrain` instead",
        )?;
        ensure(self.is_online() || self.control.is_none(), "`control` needs `\"online\":true`")?;
        self.control.iter().try_for_each(Control::check)?;
        self.retrain.iter().try_for_each(Retrain::check)?;
        self.retention.iter().try_for_each(Retention::check)?;
        self.plan.as_ref().map_or(Ok(()), Plan::check).map_err(|complaint| format!("`plan`: {complaint}"))
    }
}
