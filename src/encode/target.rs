//! What a model predicts: numbers on a scale, or classes.

use serde::{Deserialize, Serialize};

use super::vocabulary::merge_spellings;
use super::{ColumnProfile, Scale, Tally, Vocabulary};
use crate::domain::{Cell, Code, ColumnName, ColumnSettings, ColumnType, Limits, Result, Table, excerpt};
use crate::math::loss::Head;
use crate::math::statistics::{argmax, mean_and_deviation};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub name: ColumnName,
    pub settings: ColumnSettings,
    pub kind: TargetKind,
    /// Whether an online model has yet to see a value of it.
    pub is_unseen: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TargetKind {
    Number(Scale),
    /// In ascending order, so that of two classes `yes`, `on`, `true` and `1` come second.
    Classes(Box<Vocabulary>),
}

impl TargetKind {
    pub(super) fn classes(mut values: Vec<(String, usize)>, tally: &Tally) -> Self {
        let number = |label: &str| Cell::parse(label).as_number().unwrap_or(f64::INFINITY);
        values.sort_by(|(a, _), (b, _)| number(a).total_cmp(&number(b)).then_with(|| a.cmp(b)));
        Self::Classes(Box::new(Vocabulary::new(values.into_iter().map(|(label, _)| label), tally.holds_numbers())))
    }
}

impl Target {
    /// A number's scale comes from `training` alone, which may be fewer rows than were tallied.
    pub fn fit(tally: &Tally, profile: &ColumnProfile, training: &Table, limits: &Limits) -> Result<Self> {
        let (name, settings) = (&tally.name, &tally.settings);
        let refuse = |code: Code, message: String| Err(code.because(message).in_column(name));
        let values = merge_spellings(tally.values());
        if values.is_empty() || (profile.kind == ColumnType::Number && tally.numbers.count == 0) {
            return refuse(Code::TooFewSamples, format!("no sample has a usable value for the target `{name}`"));
        }
        if let [(label, count)] = values.as_slice() {
            let message = format!(
                "the target `{name}` has only one class, `{}` ({count} samples); add samples of another",
                excerpt(label)
            );
            return refuse(Code::SingleClass, message);
        }
        if profile.kind == ColumnType::Number {
            let numbers: Vec<f64> = training
                .column(name)
                .iter()
                .flat_map(|column| column.map(|cell| settings.number(cell)))
                .flatten()
                .collect();
            let (center, spread) = mean_and_deviation(numbers.iter().copied());
            let scale = Scale { center, spread: if spread > 0.0 { spread } else { 1.0 } };
            return Ok(Self {
                name: name.clone(),
                settings: settings.clone(),
                kind: TargetKind::Number(scale),
                is_unseen: false,
            });
        }
        if values.len() > limits.max_classes || tally.uncounted > 0 {
            let message = format!(
                "the target `{name}` has more than {} classes (--max-classes); if it holds numbers, declare it a `number`",
                limits.max_classes
            );
            return refuse(Code::LimitExceeded, message);
        }
        let target = Self {
            name: name.clone(),
            settings: settings.clone(),
            kind: TargetKind::classes(values, tally),
            is_unseen: false,
        };
        match &settings.positive {
            Some(positive) if target.class_of(positive.as_str()).is_none() => {
                let classes = excerpt(target.classes().join("`, `"));
                refuse(
                    Code::InvalidDefinition,
                    format!("`positive` is `{}`, but `{name}` has the classes `{classes}`", positive.as_str()),
                )
            }
            _ => Ok(target),
        }
    }

    pub fn head(&self) -> Head {
        match &self.kind {
            TargetKind::Number(_) => Head::Number,
            TargetKind::Classes(classes) => Head::Classes(classes.labels().len()),
        }
    }

    pub fn column_type(&self) -> ColumnType {
        if self.head() == Head::Number { ColumnType::Number } else { ColumnType::Category }
    }

    /// Of a number.
    pub fn scale(&self) -> Option<Scale> {
        if let TargetKind::Number(scale) = self.kind { Some(scale) } else { None }
    }

    /// Empty for a number.
    pub fn classes(&self) -> &[String] {
        match &self.kind {
            TargetKind::Number(_) => &[],
            TargetKind::Classes(classes) => classes.labels(),
        }
    }

    fn class_of(&self, label: &str) -> Option<usize> {
        let TargetKind::Classes(classes) = &self.kind else { return None };
        classes.find(Cell::parse(label))
    }

    /// The class that one-sided scores are about.
    pub fn positive(&self) -> Option<usize> {
        let declared = self.settings.positive.as_ref().and_then(|positive| self.class_of(positive.as_str()));
        declared.or((self.classes().len() == 2).then_some(1))
    }

    /// The class that has a threshold under these settings, and that threshold.
    pub fn cut(&self, settings: &ColumnSettings) -> Option<(usize, f64)> {
        settings.positive.as_ref().and_then(|positive| self.class_of(positive.as_str())).zip(settings.threshold)
    }

    /// How probabilities become a label under these settings, which may be newer than the version.
    pub fn decision(&self, settings: &ColumnSettings) -> impl Fn(&[f32]) -> usize + use<> {
        let cut = self.cut(settings);
        move |probabilities| match cut {
            None => argmax(probabilities),
            Some((positive, threshold)) if probabilities[positive] >= threshold as f32 => positive,
            Some((positive, _)) => {
                let mut others = probabilities.to_vec();
                others[positive] = -1.0;
                argmax(&others)
            }
        }
    }

    /// A cell as an engine's label: a scaled number or a class's index, and NaN if there is none.
    #[inline]
    pub fn label(&self, cell: Cell) -> f32 {
        match &self.kind {
            TargetKind::Number(scale) => self.settings.number(cell).map(|number| scale.apply(number)),
            TargetKind::Classes(classes) => classes.find(self.settings.mask(cell)).map(|index| index as f32),
        }
        .unwrap_or(f32::NAN)
    }

    /// An engine's output in the target's own units.
    pub fn value(&self, output: f32) -> f64 {
        let (TargetKind::Number(scale), false) = (&self.kind, output.is_nan()) else { return f64::from(output) };
        scale.undo(output).max(self.settings.min.unwrap_or(f64::MIN)).min(self.settings.max.unwrap_or(f64::MAX))
    }
}
