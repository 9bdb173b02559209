//! Rows held as named columns of equal length. A column that a table lacks is all missing.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Cell, Column, ColumnName};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "(Vec<Column>, usize)", into = "(Vec<Column>, usize)")]
pub struct Table {
    columns: IndexMap<ColumnName, Column, foldhash::fast::RandomState>,
    rows: usize,
}

impl From<(Vec<Column>, usize)> for Table {
    fn from((columns, rows): (Vec<Column>, usize)) -> Self {
        Self::new(columns, rows)
    }
}

impl From<Table> for (Vec<Column>, usize) {
    fn from(table: Table) -> Self {
        (table.columns.into_values().collect(), table.rows)
    }
}

impl Table {
    /// Columns shorter than `rows` are filled up with missing cells.
    pub fn new(columns: impl IntoIterator<Item = Column>, rows: usize) -> Self {
        let columns = columns.into_iter().map(|mut column| {
            column.resize(rows);
            (column.name.clone(), column)
        });
        let mut all = IndexMap::with_capacity_and_hasher(columns.size_hint().1.unwrap_or(0), Default::default());
        all.extend(columns);
        Self { columns: all, rows }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        self.columns().map(Column::bytes).sum()
    }

    pub fn columns(&self) -> impl ExactSizeIterator<Item = &Column> {
        self.columns.values()
    }

    pub fn column(&self, name: &ColumnName) -> Option<&Column> {
        self.columns.get(name)
    }

    pub fn place(&self, name: &ColumnName) -> usize {
        self.columns.get_index_of(name).unwrap_or(usize::MAX)
    }

    pub fn cell(&self, name: &ColumnName, row: usize) -> Cell<'_> {
        self.column(name).map_or(Cell::Missing, |column| column.get(row))
    }

    fn column_mut(&mut self, name: &ColumnName) -> &mut Column {
        self.columns.entry(name.clone()).or_insert_with(|| {
            let mut column = Column::new(name.clone());
            column.resize(self.rows);
            column
        })
    }

    fn resize(&mut self, rows: usize) {
        self.rows = rows;
        self.columns.values_mut().for_each(|column| column.resize(rows));
    }

    /// Makes room for this many more rows.
    pub fn reserve(&mut self, rows: usize) {
        self.columns.values_mut().for_each(|column| column.reserve(rows));
    }

    pub fn append(&mut self, other: &Self) {
        for (index, column) in other.columns().enumerate() {
            match self.columns.get_index_mut(index) {
                Some((name, own)) if *name == column.name => own.append(column),
                _ => self.column_mut(&column.name).append(column),
            }
        }
        self.resize(self.rows + other.rows);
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
        self.columns.retain(|_, column| keep(column));
    }

    /// A copy of these rows, which keeps no text of the others.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows: Vec<usize> = rows.into_iter().collect();
        let pick = |column: &Column| Column::from_cells(column.name.clone(), rows.iter().map(|&row| column.get(row)));
        Self::new(self.columns().map(pick), rows.len())
    }

    /// Each row's key: its id cells, joined so that different cells never give the same bytes.
    pub fn keys(&self, ids: &[ColumnName]) -> impl Iterator<Item = Vec<u8>> {
        const NEVER_IN_UTF8: u8 = 0xff;
        (0..self.rows).map(move |row| {
            let cells = ids.iter().map(|id| self.cell(id, row).to_string().into_bytes());
            cells.collect::<Vec<_>>().join(&NEVER_IN_UTF8)
        })
    }
}
