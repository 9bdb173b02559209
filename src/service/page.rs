//! Lists, a page at a time.

use serde::Deserialize;
use utoipa::IntoParams;

use crate::domain::{Code, Result, excerpt};

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    /// From 1 to 1,000. Default 100.
    pub limit: Option<usize>,
}

pub struct Page<T> {
    pub items: Vec<T>,
    /// Absent on the last page.
    pub next_cursor: Option<String>,
}

impl PageQuery {
    /// How many items to fetch: one more than a page, which shows whether there is another.
    pub(super) fn fetched(&self) -> Result<usize> {
        match self.limit.unwrap_or(100) {
            limit @ 1..=1000 => Ok(limit + 1),
            limit => Err(Code::InvalidRequest.because(format!("`limit` must be from 1 to 1000, not {limit}"))),
        }
    }

    /// For lists that count down.
    pub(super) fn before(&self) -> Result<i64> {
        Ok(self.position()?.unwrap_or(i64::MAX))
    }

    pub(super) fn position(&self) -> Result<Option<i64>> {
        let Some(cursor) = &self.cursor else { return Ok(None) };
        cursor.parse().map(Some).map_err(|_| {
            Code::InvalidRequest.because(format!("`{}` is not a `next_cursor` of this list", excerpt(cursor)))
        })
    }

    pub(super) fn page<T>(&self, mut items: Vec<T>, cursor: impl Fn(&T) -> String) -> Result<Page<T>> {
        let has_more = items.len() == self.fetched()? && items.pop().is_some();
        Ok(Page { next_cursor: items.last().filter(|_| has_more).map(cursor), items })
    }
}
