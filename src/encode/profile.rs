//! Decides from its tally what type a column has, and whether it is of any use.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::Tally;
use super::vocabulary::merge_spellings;
use crate::domain::time::{DAY, Moment};
use crate::domain::{ColumnName, ColumnType, Definition, excerpt};
use crate::ingest::UNNAMED;

const TOP_CATEGORIES: usize = 20;

/// The type that each target had when a version first served it.
pub type PinnedTypes = IndexMap<ColumnName, ColumnType>;

/// What a column holds, and how it is read.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ColumnProfile {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ColumnType,
    /// Whether the type was declared rather than inferred.
    pub declared: bool,
    pub target: bool,
    /// Rows with no value.
    pub missing: usize,
    /// Cells that are not of the column's type, and so count as missing too.
    pub unreadable: Option<usize>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// In the sender's local time.
    pub earliest: Option<String>,
    pub latest: Option<String>,
    /// Distinct categories, counted up to 100,000.
    pub distinct: Option<usize>,
    /// The commonest categories.
    pub top: Option<Vec<CategoryCount>>,
    /// Why the column is not a feature.
    pub unused: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CategoryCount {
    pub value: String,
    pub count: usize,
}

pub(super) const CONSTANT: &str = "it is constant";
const COUNTER: &str = "it only counts the rows; declare it a `number` to use it";

/// The profile of each tallied column of a table with this many rows.
pub fn profiles(tallies: &[Tally], rows: usize, definition: &Definition, pinned: &PinnedTypes) -> Vec<ColumnProfile> {
    let mut profiles: Vec<_> = tallies.iter().map(|tally| profile(tally, rows, definition, pinned)).collect();
    // In a table such as x = 1, 2, 3, … the counter is the feature.
    if definition.sequence.is_none_or(|sequence| sequence.horizon == 0)
        && profiles.iter().all(|profile| profile.target || profile.unused.is_some())
    {
        profiles.iter_mut().for_each(|profile| drop(profile.unused.take_if(|reason| reason == COUNTER)));
    }
    profiles
}

fn profile(tally: &Tally, rows: usize, definition: &Definition, pinned: &PinnedTypes) -> ColumnProfile {
    let target = definition.targets.contains(&tally.name);
    let kind = tally.settings.kind.or(pinned.get(&tally.name).copied()).unwrap_or_else(|| infer(tally, definition));
    let (numbers, texts) = (&tally.numbers, &tally.texts);
    let (readable, blanks) = match kind {
        ColumnType::Number | ColumnType::Weight => (numbers.count, texts.blanks),
        ColumnType::Timestamp => (numbers.count + texts.times, texts.blanks),
        ColumnType::Category if tally.holds_numbers() => (tally.present - texts.blanks, texts.blanks),
        _ => (tally.present, 0),
    };
    let is_numeric = matches!(kind, ColumnType::Number | ColumnType::Weight) && numbers.count > 0;
    let span = tally.span().filter(|_| kind == ColumnType::Timestamp);
    let clock =
        |seconds: f64| jiff::Timestamp::from_second(seconds as i64).ok().map(|at| at.strftime("%FT%T").to_string());
    let values = matches!(kind, ColumnType::Category | ColumnType::Split).then(|| merge_spellings(tally.values()));
    let top = |values: &Vec<(String, usize)>| {
        values
            .iter()
            .take(TOP_CATEGORIES)
            .map(|(value, count)| CategoryCount { value: excerpt(value), count: *count })
            .collect()
    };
    let mut profile = ColumnProfile {
        name: tally.name.to_string(),
        kind,
        declared: tally.settings.kind.is_some(),
        target,
        missing: rows - readable,
        unreadable: Some(tally.present - blanks - readable).filter(|&count| count > 0),
        min: is_numeric.then_some(numbers.min),
        max: is_numeric.then_some(numbers.max),
        earliest: span.and_then(|span| clock(span.0)),
        latest: span.and_then(|span| clock(span.1)),
        distinct: values.as_ref().map(Vec::len),
        top: values.as_ref().map(top),
        unused: None,
    };
    if !target {
        profile.unused = why_unused(tally, &profile, readable, definition).map(String::from);
    }
    profile
}

fn infer(tally: &Tally, definition: &Definition) -> ColumnType {
    let (numbers, texts, distinct) = (tally.numbers.count, &tally.texts, tally.distinct_numbers());
    let strays = texts.words + texts.times;
    // Many different numbers are measurements, even where the same few words fill the gaps.
    let are_few = strays <= (numbers / 19).max(usize::from(numbers >= 4))
        || (distinct > 20 && (tally.distinct() - distinct <= 10 || strays * 4 <= numbers));
    let is_numeric = numbers > 0 && are_few && texts.codes * 100 <= numbers;
    let name = Some(&tally.name);
    if definition.targets.contains(&tally.name) {
        // Among a handful of labels, a word that recurs is one more label.
        let has_labels = distinct <= 20 && (texts.codes > 0 || strays > 1 + numbers / 200);
        let is_number = (is_numeric && distinct != 2 && !has_labels) || !tally.settings.terms.is_empty();
        return if is_number { ColumnType::Number } else { ColumnType::Category };
    }
    if definition.time_column.as_ref() == name {
        // Smaller numbers are steps or years, not Unix time.
        let counts_steps = texts.times == 0 && Moment::is_count(tally.numbers.min) && tally.numbers.max < 1e8;
        return if counts_steps { ColumnType::Number } else { ColumnType::Timestamp };
    }
    if definition.group_column.as_ref() == name {
        ColumnType::Category
    } else if texts.times > 0 && (texts.words + numbers) * 9 <= texts.times {
        ColumnType::Timestamp
    } else if is_numeric {
        ColumnType::Number
    } else {
        ColumnType::Category
    }
}

fn why_unused(
    tally: &Tally,
    profile: &ColumnProfile,
    readable: usize,
    definition: &Definition,
) -> Option<&'static str> {
    let is = |role: &Option<ColumnName>| role.as_ref() == Some(&tally.name);
    let is_constant = match profile.kind {
        ColumnType::Number => tally.numbers.min == tally.numbers.max,
        ColumnType::Timestamp => tally.span().is_some_and(|(first, last)| first == last),
        _ => profile.distinct == Some(1),
    };
    let is_new_at_prediction =
        is(&definition.group_column) && definition.time_column.is_none() && definition.sequence.is_none();
    let is_nearly_unique = profile.distinct.is_some_and(|distinct| (distinct + tally.uncounted) * 10 > readable * 9);
    let spans_few_dates =
        || tally.span().is_some_and(|(first, last)| first % DAY == 0.0 && last % DAY == 0.0 && last - first < DAY);
    Some(match profile.kind {
        ColumnType::Id => "it is an id",
        ColumnType::Weight => "it holds the weights",
        ColumnType::Split => "it holds the split",
        ColumnType::Ignore => "it is declared `ignore`",
        _ if readable == 0 => "it has no values",
        _ if is_constant && profile.missing == 0 => CONSTANT,
        ColumnType::Timestamp if spans_few_dates() => CONSTANT,
        ColumnType::Number if is(&definition.time_column) => "it only orders the rows",
        _ if profile.declared => return None,
        _ if is_new_at_prediction => "it names the groups, and scores are for groups not seen before",
        _ if profile.name.starts_with(UNNAMED) => "it has no name, as row labels have none",
        ColumnType::Number if tally.numbers.count_rows() => COUNTER,
        ColumnType::Category if readable >= 10 && is_nearly_unique => {
            "it is nearly unique text, such as an id or a comment"
        }
        _ => return None,
    })
}
