//! Rows held as named columns of equal length. A column that a table lacks is all missing.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{Cell, Column, ColumnName, Columns};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "(Vec<Column>, usize)", into = "(Vec<Column>, usize)")]
pub struct Table {
    columns: Columns,
    rows: usize,
}

impl From<(Vec<Column>, usize)> for Table {
    fn from((columns, rows): (Vec<Column>, usize)) -> Self {
        Self::new(columns, rows)
    }
}

impl From<Table> for (Vec<Column>, usize) {
    fn from(table: Table) -> Self {
        (table.columns.into_vec(), table.rows)
    }
}

impl Table {
    /// Columns shorter than `rows` are filled up with missing cells.
    pub fn new(columns: impl IntoIterator<Item = Column>, rows: usize) -> Self {
        Self::of(columns.into_iter().collect(), rows)
    }

    pub fn of(columns: Columns, rows: usize) -> Self {
        let mut table = Self { columns, rows };
        table.resize(rows);
        table
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        self.columns().map(Column::bytes).sum()
    }

    pub fn columns(&self) -> impl ExactSizeIterator<Item = &Column> {
        self.columns.iter()
    }

    pub fn column(&self, name: &ColumnName) -> Option<&Column> {
        self.columns.place(name).map(|place| &self.columns[place])
    }

    pub fn place(&self, name: &ColumnName) -> usize {
        self.columns.place(name).unwrap_or(usize::MAX)
    }

    pub fn cell(&self, name: &ColumnName, row: usize) -> Cell<'_> {
        self.column(name).map_or(Cell::Missing, |column| column.get(row))
    }

    fn column_mut(&mut self, name: &ColumnName) -> &mut Column {
        let place = self.columns.place(name).unwrap_or_else(|| {
            let mut column = Column::new(name.clone());
            column.resize(self.rows);
            self.columns.push(column)
        });
        &mut self.columns[place]
    }

    fn resize(&mut self, rows: usize) {
        self.rows = rows;
        self.columns.iter_mut().for_each(|column| column.resize(rows));
    }

    pub fn append(&mut self, other: &Self) {
        other.columns().for_each(|column| self.column_mut(&column.name).append(column));
        self.resize(self.rows + other.rows);
    }

    /// Appends several tables, on the way to about `expected` rows. `each` applies a function to every column, in any order.
    pub fn extend(
        &mut self,
        others: &[&Self],
        expected: usize,
        each: impl FnOnce(&mut [Column], &(dyn Fn(&mut Column) + Sync)),
    ) {
        others.iter().flat_map(|other| other.columns()).for_each(|column| _ = self.column_mut(&column.name));
        each(&mut self.columns, &|column| {
            column.reserve(expected.saturating_sub(column.len()));
            for other in others {
                match other.column(&column.name) {
                    Some(more) => column.append(more),
                    None => column.resize(column.len() + other.rows),
                }
            }
        });
        self.rows += others.iter().map(|other| other.rows).sum::<usize>();
    }

    /// Copies one row of `other` to the end, and returns its index.
    pub fn push_row(&mut self, other: &Self, row: usize) -> usize {
        self.resize(self.rows + 1);
        self.update_row(self.rows - 1, other, row);
        self.rows - 1
    }

    /// Overwrites the cells that `other`'s row has values for, and says whether any changed.
    pub fn update_row(&mut self, row: usize, other: &Self, other_row: usize) -> bool {
        let mut changed = false;
        for source in other.columns() {
            let (cell, column) = (source.get(other_row), self.column_mut(&source.name));
            if cell != Cell::Missing && cell != column.get(row) {
                column.set(row, cell);
                changed = true;
            }
        }
        changed
    }

    pub fn retain_columns(&mut self, keep: impl Fn(&Column) -> bool) {
        if !self.columns().all(&keep) {
            self.columns = std::mem::take(&mut self.columns).into_vec().into_iter().filter(keep).collect();
        }
    }

    /// A copy of these rows, which keeps no text of the others.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows: Vec<usize> = rows.into_iter().collect();
        let pick = |column: &Column| Column::from_cells(column.name.clone(), rows.iter().map(|&row| column.get(row)));
        Self::new(self.columns().map(pick), rows.len())
    }

    /// Each row's key: its id cells, joined so that different cells never give the same bytes. A very long key
    /// ends in its hash, since an entry of a PostgreSQL index holds at most 2,704 bytes.
    pub fn keys(&self, ids: &[ColumnName]) -> impl Iterator<Item = Vec<u8>> {
        const NEVER_IN_UTF8: u8 = 0xff;
        const LONGEST: usize = 2560;
        (0..self.rows).map(move |row| {
            let cells = ids.iter().map(|id| self.cell(id, row).to_string().into_bytes());
            let key = cells.collect::<Vec<_>>().join(&NEVER_IN_UTF8);
            if key.len() <= LONGEST { key } else { [&key[..LONGEST], &xxh3_128(&key).to_le_bytes()].concat() }
        })
    }
}
