//! Column names, which match whatever their letter case and outer spaces.

use std::borrow::Cow;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

/// A name as it was spelled, with the folded key that it is compared by. Short names lie inline:
/// every request copies its names, and threads would fight over a shared count.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct ColumnName {
    text: CompactString,
    key: CompactString,
    /// Of the key, so that a table finds a column without reading its name.
    code: u64,
}

impl ColumnName {
    pub fn new(text: &str) -> Self {
        static HASHER: LazyLock<foldhash::fast::RandomState> = LazyLock::new(Default::default);
        let key = fold(text);
        Self { text: text.trim().into(), code: HASHER.hash_one(&key), key: key.into() }
    }

    #[inline]
    pub(super) fn code(&self) -> u64 {
        self.code
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Names are short, and a loop is quicker than a call to compare them.
    #[inline]
    pub fn is_spelled(&self, text: &str) -> bool {
        self.text.len() == text.len() && self.text.bytes().zip(text.bytes()).all(|(a, b)| a == b)
    }

    pub fn key(&self) -> &str {
        &self.key
    }
}

impl PartialEq for ColumnName {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code && self.key == other.key
    }
}

impl Eq for ColumnName {}

impl std::hash::Hash for ColumnName {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// Lets maps of names be searched with the result of [`fold`].
impl std::borrow::Borrow<str> for ColumnName {
    fn borrow(&self) -> &str {
        &self.key
    }
}

impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl From<String> for ColumnName {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}

impl From<ColumnName> for String {
    fn from(name: ColumnName) -> Self {
        name.text.to_string()
    }
}

/// Drops outer spaces and letter case, and composes accents, which macOS stores apart.
pub fn fold(name: &str) -> Cow<'_, str> {
    use unicode_normalization::UnicodeNormalization;
    let name = name.trim();
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        Cow::Borrowed(name)
    } else {
        Cow::Owned(name.to_lowercase().nfc().collect())
    }
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Edit distance is quadratic, and nobody misspells a name this long by hand.
    const LONGEST: usize = 128;
    let letters = |text: &str| -> String { fold(text).chars().filter(|c| c.is_alphanumeric()).take(LONGEST).collect() };
    let name = letters(name);
    let allowed = match name.chars().count() {
        0..=2 => 0,
        3..=7 => 1,
        _ => 2,
    };
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&name, &letters(candidate)), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}
