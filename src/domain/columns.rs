//! Columns in order, each found by its name.

use hashbrown::HashTable;

use super::{Column, ColumnName};

/// Every request builds one, so a name is neither copied nor hashed again.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    all: Vec<Column>,
    places: HashTable<u32>,
}

impl Columns {
    pub fn with_capacity(count: usize) -> Self {
        Self { all: Vec::with_capacity(count), places: HashTable::with_capacity(count) }
    }

    #[inline]
    pub fn place(&self, name: &ColumnName) -> Option<usize> {
        self.places.find(name.code(), |&place| self.all[place as usize].name == *name).map(|&place| place as usize)
    }

    /// Adds a column whose name is new, and returns its place.
    #[inline]
    pub fn push(&mut self, column: Column) -> usize {
        let (place, all) = (self.all.len(), &self.all);
        self.places.insert_unique(column.name.code(), place as u32, |&place| all[place as usize].name.code());
        self.all.push(column);
        place
    }

    pub fn into_vec(self) -> Vec<Column> {
        self.all
    }
}

/// Of two columns with one name, the later stays.
impl FromIterator<Column> for Columns {
    fn from_iter<I: IntoIterator<Item = Column>>(columns: I) -> Self {
        let columns = columns.into_iter();
        let mut own = Self::with_capacity(columns.size_hint().0);
        for column in columns {
            match own.place(&column.name) {
                Some(place) => own.all[place] = column,
                None => _ = own.push(column),
            }
        }
        own
    }
}

impl std::ops::Deref for Columns {
    type Target = [Column];

    #[inline]
    fn deref(&self) -> &[Column] {
        &self.all
    }
}

/// Cells may change, but a column must keep its name.
impl std::ops::DerefMut for Columns {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Column] {
        &mut self.all
    }
}
