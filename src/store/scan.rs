//! Reads a model's log a page at a time, so that no reader holds up checkpoints or fills memory.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::log::{self, PLACED};
use super::{Block, Mark, Store};
use crate::domain::{ColumnName, Error, Result, Table};

const PAGE_BYTES: i64 = 2 << 20;
/// More are not unpacked on a thread that also answers requests.
const FEW_ROWS: i64 = 100;

/// Goes by position, so it neither skips nor repeats a row while blocks are merged.
pub struct Scan {
    store: Store,
    model: i64,
    positions: Range<i64>,
    /// Skips the entries with fewer updates.
    least_updates: i64,
    page: VecDeque<Unread>,
    latest: Option<Arc<Latest>>,
}

/// An entry that any thread can turn into its block.
pub struct Unread {
    entry: log::Entry,
    positions: Range<i64>,
    latest: Option<Arc<Latest>>,
}

/// The last update of each sample that has one.
struct Latest {
    ids: Vec<ColumnName>,
    table: Table,
    /// Each key's row in the table, and that update's position.
    rows: HashMap<Vec<u8>, (usize, i64)>,
}

impl Store {
    /// The logged rows as they came, updates included.
    pub fn scan_log(&self, model: i64, positions: Range<i64>) -> Scan {
        Scan { store: self.clone(), model, positions, least_updates: 0, page: VecDeque::new(), latest: None }
    }

    /// The samples as they stood at `end`. An updated one keeps its order, and is stamped with its update's position.
    pub async fn scan_samples(&self, model: i64, ids: &[ColumnName], end: i64) -> Result<Scan> {
        let mut latest = Latest { ids: ids.to_vec(), table: Table::default(), rows: HashMap::default() };
        let mut updates = Scan { least_updates: 1, ..self.scan_log(model, 0..if ids.is_empty() { 0 } else { end }) };
        while let Some(block) = updates.next().await? {
            let block = block.filter(|stamp| stamp.mark == Mark::Update);
            let rows = (latest.table.rows()..).zip(block.stamps.iter().map(|stamp| stamp.position));
            latest.rows.extend(block.table.keys(ids).zip(rows));
            latest.table.append(&block.table);
        }
        Ok(Scan { latest: Some(Arc::new(latest)), ..self.scan_log(model, 0..end) })
    }
}

impl Scan {
    pub async fn next(&mut self) -> Result<Option<Block>> {
        if self.page.is_empty() {
            self.page = self.next_page().await?.into();
        }
        let Some(unread) = self.page.pop_front() else { return Ok(None) };
        if unread.entry.end_position - unread.entry.start_position > FEW_ROWS {
            return tokio::task::spawn_blocking(|| unread.read()).await.map_err(Error::internal)?.map(Some);
        }
        tokio::task::yield_now().await;
        unread.read().map(Some)
    }

    /// Empty at the end. Not to be mixed with [`Self::next`].
    pub async fn next_page(&mut self) -> Result<Vec<Unread>> {
        let entries = if self.positions.is_empty() { Vec::new() } else { self.fetch().await? };
        let page = entries.into_iter().map(|entry| {
            let start = std::mem::replace(&mut self.positions.start, entry.end_position);
            Unread { entry, positions: start..self.positions.end, latest: self.latest.clone() }
        });
        Ok(page.collect())
    }

    async fn fetch(&self) -> Result<Vec<log::Entry>> {
        let mut db = self.store.readers.acquire().await?;
        let sql = "SELECT bytes FROM log WHERE model_id = $1 AND upload = 0 AND end_position > $2 AND updates >= $3
            ORDER BY end_position LIMIT 256";
        let sizes = sqlx::query_scalar(sql).bind(self.model).bind(self.positions.start).bind(self.least_updates);
        let sizes: Vec<i64> = sizes.fetch_all(&mut *db).await?;
        let totals = sizes.into_iter().scan(0, |total, bytes| {
            *total += bytes;
            Some(*total)
        });
        let count = totals.take_while(|&total| total <= PAGE_BYTES).count().max(1);
        log::entries(&mut db, self.model, PLACED, self.positions.clone(), self.least_updates, count as i64).await
    }
}

impl Unread {
    pub fn read(self) -> Result<Block> {
        let block = self.entry.unpack()?.filter(|stamp| self.positions.contains(&stamp.position));
        Ok(match self.latest {
            Some(latest) => latest.apply(block.filter(|stamp| stamp.mark != Mark::Update)),
            None => block,
        })
    }
}

impl Latest {
    fn apply(&self, mut block: Block) -> Block {
        if self.rows.is_empty() {
            return block;
        }
        let updates: Vec<_> = block.table.keys(&self.ids).map(|key| self.rows.get(&key)).collect();
        for (row, update) in updates.into_iter().enumerate() {
            // An older update is of an earlier sample with this key, which retention has removed.
            if let Some(&(source, position)) = update.filter(|update| update.1 > block.stamps[row].position) {
                block.table.update_row(row, &self.table, source);
                block.stamps[row].position = position;
            }
        }
        block
    }
}
