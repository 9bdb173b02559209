//! The categories of a column, each with an index.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::domain::{Cell, fold};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Vocabulary {
    labels: Vec<String>,
    /// Whether `NA` and its like are missing.
    holds_numbers: bool,
    numbers: HashMap<u64, usize>,
    exact: HashMap<String, usize>,
    loose: HashMap<String, usize>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    labels: Vec<String>,
    holds_numbers: bool,
}

impl From<Stored> for Vocabulary {
    fn from(stored: Stored) -> Self {
        Self::new(stored.labels, stored.holds_numbers)
    }
}

impl From<Vocabulary> for Stored {
    fn from(vocabulary: Vocabulary) -> Self {
        Self { labels: vocabulary.labels, holds_numbers: vocabulary.holds_numbers }
    }
}

/// What a text has in common with its variants in case and spacing.
fn loosely(text: &str) -> String {
    fold(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Counts each rare variant towards its common spelling. The values come and go commonest first.
pub fn merge_spellings(values: Vec<(String, usize)>) -> Vec<(String, usize)> {
    let (mut merged, mut commonest) = (Vec::<(String, usize)>::new(), HashMap::default());
    for (value, count) in values {
        let (index, common) = *commonest.entry(loosely(&value)).or_insert((merged.len(), count));
        // Spreadsheets, pandas and JSON each spell a flag in their own way.
        let is_flag = index < merged.len() && ["true", "false"].iter().any(|flag| value.eq_ignore_ascii_case(flag));
        if is_flag || count * 5 <= common || (count == 1 && common > 1) {
            merged[index].1 += count;
        } else {
            merged.push((value, count));
        }
    }
    merged.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    merged
}

impl Vocabulary {
    pub fn new(labels: impl IntoIterator<Item = String>, holds_numbers: bool) -> Self {
        let mut vocabulary = Self { holds_numbers, ..Self::default() };
        for label in labels {
            vocabulary.push(label);
        }
        vocabulary
    }

    pub fn push(&mut self, label: String) -> usize {
        let index = self.labels.len();
        if let Cell::Number(number) = Cell::parse(&label) {
            self.numbers.insert(number.to_bits(), index);
        }
        self.loose.entry(loosely(&label)).or_insert(index);
        self.exact.insert(label.clone(), index);
        self.labels.push(label);
        index
    }

    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    pub fn is_missing(&self, cell: Cell) -> bool {
        cell == Cell::Missing || (self.holds_numbers && cell.is_missing_among_numbers())
    }

    #[inline]
    pub fn find(&self, cell: Cell) -> Option<usize> {
        match cell {
            Cell::Missing => None,
            Cell::Number(number) => self.numbers.get(&number.to_bits()),
            Cell::Text(text) => self.exact.get(text).or_else(|| self.loose.get(&loosely(text))),
        }
        .copied()
    }
}
