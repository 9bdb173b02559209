//! What a reader knows about the columns before it sees any.

use std::borrow::Cow;

use indexmap::IndexMap;

use crate::domain::{ColumnName, ColumnSettings, ColumnType, Definition, fold};

/// How a column's text becomes cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// May hold numbers in a local notation, such as `2,5`.
    Local,
    /// Only plain numbers are numbers.
    Plain,
    /// Nothing is a number.
    Verbatim,
    /// Not kept.
    Skip,
}

/// Whether a row to predict may leave the column out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    No,
    /// Yes, unless an unknown key looks like a misspelling of it.
    UnlessMisspelled,
    Always,
}

#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub reading: Reading,
    pub need: Need,
    /// Settings that cells are checked against on arrival.
    pub declared: Option<ColumnSettings>,
}

#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub(super) rules: IndexMap<ColumnName, Rule, foldhash::fast::RandomState>,
    /// The targets of an upload, which keeps unknown columns. Empty for rows to predict, which do not.
    pub(super) targets: Vec<ColumnName>,
    /// How many rules have a need.
    pub(super) needed: usize,
}

impl Shape {
    /// The shape of samples for a model that has so far seen the columns `known`.
    pub fn of_samples(definition: &Definition, known: &[ColumnName]) -> Self {
        let rule = |name: &ColumnName| {
            let mut settings = definition.settings(name).clone();
            if definition.time_column.as_ref() == Some(name) {
                settings.kind.get_or_insert(ColumnType::Timestamp);
            }
            let reading = match settings.kind {
                Some(ColumnType::Id) => Reading::Verbatim,
                None | Some(ColumnType::Number | ColumnType::Weight) => Reading::Local,
                Some(_) => Reading::Plain,
            };
            (name.clone(), Rule { reading, need: Need::No, declared: settings.kind.map(|_| settings) })
        };
        let rules = known.iter().chain(definition.names()).map(rule).collect();
        Self { rules, targets: definition.targets.clone(), needed: 0 }
    }

    /// Adds a column of the rows to predict. If it is there already, the stronger demands stand.
    pub fn expect(&mut self, name: &ColumnName, reading: Reading, need: Need) {
        let rule = self.rules.entry(name.clone()).or_insert(Rule { reading, need: Need::No, declared: None });
        if rule.reading == Reading::Skip {
            rule.reading = reading;
        }
        self.needed += usize::from(rule.need == Need::No && need != Need::No);
        rule.need = rule.need.max(need);
    }

    /// How the column that is spelled so is read. Rows mostly keep the samples' order, so `likely` is tried first.
    #[inline]
    pub(super) fn look_up(&self, name: &str, likely: usize) -> (Cow<'_, ColumnName>, Reading, Need) {
        let likely = self.rules.get_index(likely).filter(|(known, _)| known.is_spelled(name));
        match likely.or_else(|| self.rules.get_key_value(&*fold(name))) {
            Some((name, rule)) => (Cow::Borrowed(name), rule.reading, rule.need),
            None => (
                Cow::Owned(ColumnName::new(name)),
                if self.is_upload() { Reading::Local } else { Reading::Skip },
                Need::No,
            ),
        }
    }

    pub(super) fn is_upload(&self) -> bool {
        !self.targets.is_empty()
    }

    pub(super) fn needs(&self) -> impl Iterator<Item = (&ColumnName, Need)> {
        self.rules.iter().map(|(name, rule)| (name, rule.need)).filter(|&(_, need)| need != Need::No)
    }
}
