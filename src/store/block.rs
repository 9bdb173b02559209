//! A stretch of a model's log: rows, each with its place, its time of arrival and its meaning.

use serde::{Deserialize, Serialize};

use super::packing::PackedColumn;
use crate::domain::sealed::Content;
use crate::domain::{Result, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mark {
    Sample,
    /// Replaces the earlier row with its key, and holds all of that sample's cells.
    Update,
    /// A sample in which a person corrected the control loop.
    Override,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub position: i64,
    pub arrived_at: i64,
    pub mark: Mark,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub table: Table,
    /// One for each row, in ascending positions.
    pub stamps: Vec<Stamp>,
}

/// A block as it is stored, with what the log says about it.
pub struct Packed {
    pub(super) data: Vec<u8>,
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) samples: i64,
    pub(super) updates: i64,
    pub(super) oldest_at: i64,
}

/// Neighbouring rows that came together: the first's distance from the block's start, their count, time and mark.
type Run = (i64, usize, i64, Mark);

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    runs: Vec<Run>,
    #[serde(borrow)]
    columns: Vec<PackedColumn<'a>>,
}

impl Block {
    /// New samples at successive positions.
    pub fn new(table: Table, start: i64, mark: Mark) -> Self {
        let arrived_at = super::now();
        Self {
            stamps: (start..).take(table.rows()).map(|position| Stamp { position, arrived_at, mark }).collect(),
            table,
        }
    }

    /// Adds new samples to a block that starts at this position.
    pub(super) fn push(&mut self, table: Table, start: i64, mark: Mark) {
        let own = Self::new(table, start + self.stamps.len() as i64, mark);
        if self.stamps.is_empty() { *self = own } else { self.append(&own) }
    }

    pub fn append(&mut self, other: &Self) {
        self.table.append(&other.table);
        self.stamps.extend_from_slice(&other.stamps);
    }

    pub fn filter(self, keep: impl Fn(&Stamp) -> bool) -> Self {
        if self.stamps.iter().all(&keep) {
            return self;
        }
        let table = self.table.select((0..self.stamps.len()).filter(|&row| keep(&self.stamps[row])));
        Self { table, stamps: self.stamps.into_iter().filter(keep).collect() }
    }

    /// `None` if there are no rows.
    pub fn pack(&self) -> Option<Packed> {
        let (start, end) = (self.stamps.first()?.position, self.stamps.last()?.position + 1);
        let runs = self.stamps.chunk_by(|a, b| Stamp { position: a.position + 1, ..*a } == *b);
        let runs: Vec<Run> =
            runs.map(|run| (run[0].position - start, run.len(), run[0].arrived_at, run[0].mark)).collect();
        let updates = runs.iter().filter(|run| run.3 == Mark::Update).map(|run| run.1 as i64).sum();
        let oldest_at = runs.iter().map(|run| run.2).min()?;
        let data =
            Content::Block.seal(&Stored { runs, columns: self.table.columns().map(PackedColumn::new).collect() });
        Some(Packed { data, start, end, samples: self.stamps.len() as i64 - updates, updates, oldest_at })
    }

    /// Packs the rows as blocks of about this many cells, since a block is always read whole.
    pub fn pack_in_parts(&self, cells: usize) -> Vec<Packed> {
        let size = (cells / self.table.columns().len().max(1)).max(256);
        if self.stamps.len() <= 4 * size {
            return self.pack().into_iter().collect();
        }
        let part = |(index, stamps): (usize, &[Stamp])| {
            Self { table: self.table.select((index * size..).take(stamps.len())), stamps: stamps.to_vec() }.pack()
        };
        self.stamps.chunks(size).enumerate().filter_map(part).collect()
    }

    pub(super) fn unpack(data: &[u8], start: i64) -> Result<Self> {
        let stored: Stored = Content::Block.open(data)?;
        let rows = stored.runs.iter().fold(0, |rows: usize, run| rows.saturating_add(run.1));
        let columns: Option<Vec<_>> = stored.columns.iter().map(|column| column.unpack(rows)).collect();
        let columns = columns
            .filter(|_| rows <= 1 << 24)
            .ok_or_else(|| Content::Block.damaged("its columns do not fit its rows"))?;
        let stamps = stored.runs.into_iter().flat_map(|(offset, count, arrived_at, mark)| {
            (0..count as i64).map(move |row| Stamp {
                position: start.wrapping_add(offset).wrapping_add(row),
                arrived_at,
                mark,
            })
        });
        Ok(Self { table: Table::new(columns, rows), stamps: stamps.collect() })
    }
}
