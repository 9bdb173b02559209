//! Collects named cells, row by row, into batches. A bad row leaves nothing of itself behind.

use std::cell::OnceCell;
use std::sync::Arc;

use indexmap::IndexMap;

use super::check;
use super::notation::{self, Decimal};
use super::shape::{Need, Reading, Shape};
use crate::domain::{Cell, Code, Column, ColumnName, Error, Limits, Result, Table, excerpt, fold, nearest};

/// The most errors that a batch keeps. The rest are only counted.
const REPORTED_ERRORS: usize = 20;

/// Good rows, and what was wrong with the others.
#[derive(Debug, Default)]
pub struct Batch {
    pub table: Table,
    /// The first faults, in the order of the input.
    pub errors: Vec<Error>,
    pub rejected: u64,
    /// Rows of nothing but separators, which were skipped.
    pub blank: u64,
    /// Each row's line, or its position in a JSON array.
    places: Vec<u64>,
    has_lines: bool,
}

impl Batch {
    /// Turns an error about a row of the table into one about its place in the input.
    pub fn locate(&self, error: Error) -> Error {
        match error.row.and_then(|row| self.places.get(row as usize - 1)) {
            Some(&line) if self.has_lines => error.at_line(line),
            _ => error,
        }
    }

    /// Adds the good rows of a later batch.
    pub fn append(&mut self, other: Self) {
        self.table.append(&other.table);
        self.places.extend(other.places);
        (self.blank, self.has_lines) = (self.blank + other.blank, other.has_lines);
    }

    /// The batch, unless a row was bad.
    pub fn strict(self) -> Result<Self> {
        self.errors.first().cloned().map_or(Ok(self), Err)
    }

    fn note(&mut self, error: Error, place: u64) {
        self.rejected += 1;
        self.errors.push(if self.has_lines { error.at_line(place) } else { error.at_row(place) });
        if self.errors.len() > 2 * REPORTED_ERRORS {
            self.keep_first_errors();
        }
    }

    fn keep_first_errors(&mut self) {
        self.errors.sort_by_key(|error| error.line.or(error.row));
        self.errors.truncate(REPORTED_ERRORS);
    }
}

struct Field {
    column: Column,
    reading: Reading,
    is_needed: bool,
    decimal: Option<Decimal>,
    /// The last row, counted over the whole input, that mentioned the field.
    seen_in: u64,
    /// The needed column that an unknown name looks like.
    resembles: OnceCell<Option<String>>,
}

pub(super) struct Rows {
    pub shape: Arc<Shape>,
    pub limits: Limits,
    fields: IndexMap<ColumnName, Field, foldhash::fast::RandomState>,
    /// The decimal mark that the caller stated, or that the input has proven.
    decimal: Option<Decimal>,
    stated: bool,
    /// Semicolons suggest decimal commas, so `1.234` alone settles nothing.
    pub doubts_points: bool,
    batch: Batch,
    serial: u64,
    needed_in_row: usize,
}

impl Rows {
    pub fn new(shape: Arc<Shape>, limits: Limits, decimal: Option<Decimal>, has_lines: bool) -> Self {
        Self {
            fields: IndexMap::with_capacity_and_hasher(shape.rules.len(), Default::default()),
            shape,
            limits,
            decimal,
            stated: decimal.is_some(),
            doubts_points: false,
            batch: Batch { has_lines, ..Batch::default() },
            serial: 1,
            needed_in_row: 0,
        }
    }

    /// The field called `name`. Rows mostly repeat their order, so `likely` is tried first.
    #[inline]
    pub fn field(&mut self, name: &str, likely: usize) -> Result<usize> {
        match self.fields.get_index(likely) {
            // Names are short, and a loop is quicker than a call to compare them.
            Some((known, _))
                if known.as_str().len() == name.len()
                    && known.as_str().bytes().zip(name.bytes()).all(|(a, b)| a == b) =>
            {
                Ok(likely)
            }
            _ => self.find_or_add(name),
        }
    }

    fn find_or_add(&mut self, name: &str) -> Result<usize> {
        let key = fold(name);
        if let Some(index) = self.fields.get_index_of(&*key) {
            return Ok(index);
        }
        self.limits.check_columns(self.fields.len() + 1)?;
        let (name, reading, need) = match self.shape.rules.get_key_value(&*key) {
            Some((name, rule)) => (name.clone(), rule.reading, rule.need),
            None if self.shape.is_upload() => (ColumnName::new(name), Reading::Local, Need::No),
            None => (ColumnName::new(name), Reading::Skip, Need::No),
        };
        let field = Field {
            column: Column::new(name.clone()),
            reading,
            is_needed: need != Need::No,
            decimal: self.decimal.filter(|_| self.stated),
            seen_in: 0,
            resembles: OnceCell::new(),
        };
        Ok(self.fields.insert_full(name, field).0)
    }

    /// Notes that the row has this field, and says whether its value is wanted.
    #[inline(always)]
    pub fn mention(&mut self, index: usize) -> Result<bool> {
        let field = &mut self.fields[index];
        if std::mem::replace(&mut field.seen_in, self.serial) == self.serial {
            let name = &field.column.name;
            let message = format!("`{}` appears twice; names match whatever their case and spaces", excerpt(name));
            return Err(Code::DuplicateColumn.because(message).in_column(name));
        }
        self.needed_in_row += usize::from(field.is_needed);
        Ok(field.reading != Reading::Skip)
    }

    pub fn has_field(&self, name: &str) -> bool {
        self.fields.contains_key(&*fold(name))
    }

    pub fn name(&self, index: usize) -> &ColumnName {
        &self.fields[index].column.name
    }

    /// Sets a cell of the current row. A JSON number is `exact`: its point is a decimal point.
    #[inline(always)]
    pub fn put(&mut self, index: usize, text: &str, exact: bool) {
        let field = &mut self.fields[index];
        let cell = match field.reading {
            Reading::Skip => return,
            Reading::Verbatim => Cell::verbatim(text),
            Reading::Local if !exact && field.decimal != Some(Decimal::Point) && notation::may_be_thousands(text) => {
                Cell::Text(text.trim())
            }
            Reading::Local | Reading::Plain => Cell::parse(text),
        };
        if field.column.len() != self.batch.places.len() {
            field.column.resize(self.batch.places.len());
        }
        field.column.push(cell);
    }

    /// Fails if the fields mentioned in this row leave out one that a prediction needs.
    pub fn check_mentions(&self) -> Result<()> {
        if self.needed_in_row == self.shape.needed {
            return Ok(());
        }
        let is_absent = |name: &str| self.fields.get(&*fold(name)).is_none_or(|field| field.seen_in != self.serial);
        let unknown = |(name, field): &(&ColumnName, &Field)| {
            field.seen_in == self.serial && !self.shape.rules.contains_key(*name)
        };
        for (name, field) in self.fields.iter().filter(unknown) {
            let needed = self.shape.needs().map(|(name, _)| name.as_str());
            let meant = field.resembles.get_or_init(|| nearest(name.as_str(), needed).map(String::from));
            if let Some(meant) = meant.as_deref().filter(|meant| is_absent(meant)) {
                let message = format!("`{}` is not a column of this model; did you mean `{meant}`?", excerpt(name));
                return Err(Code::MissingColumn.because(message).in_column(meant));
            }
        }
        match self.shape.needs().find(|&(name, need)| need == Need::Always && is_absent(name.key())) {
            None => Ok(()),
            Some((name, _)) => Err(Code::MissingColumn
                .because(format!("column `{name}` is absent; send it, as null or an empty cell if it is unknown"))
                .in_column(name)),
        }
    }

    pub fn forget_mentions(&mut self) {
        self.serial += 1;
        self.needed_in_row = 0;
    }

    /// Keeps the current row, or drops it and records why.
    #[inline]
    pub fn end_row(&mut self, place: u64, outcome: Result<()>) -> Result<()> {
        self.forget_mentions();
        match outcome {
            Ok(()) => self.batch.places.push(place),
            Err(error) => {
                let rows = self.batch.places.len();
                let started = self.fields.values_mut().filter(|field| field.column.len() > rows);
                started.for_each(|field| field.column.resize(rows));
                self.batch.note(error, place);
            }
        }
        // Rows that each name other columns would otherwise fill memory with missing cells.
        let most = (self.limits.max_body_bytes / 2).max(16 << 20);
        if self.batch.places.len() * self.fields.len().max(16) > most {
            let message = format!("these rows come to more than {most} cells; send fewer at a time, or use CSV");
            return Err(Code::LimitExceeded.because(message));
        }
        Ok(())
    }

    pub fn skip_blank_row(&mut self) {
        self.batch.blank += 1;
    }

    /// Fails if an upload has named no target so far and cannot be a late update by id.
    pub fn check_targets(&self) -> Result<()> {
        let has_ids = self.shape.rules.values().any(|rule| rule.reading == Reading::Verbatim);
        let is_empty = self.fields.is_empty() && self.batch.places.is_empty();
        if is_empty || has_ids || self.shape.targets.iter().any(|target| self.fields.contains_key(target)) {
            return Ok(());
        }
        let names: Vec<&str> = self.fields.keys().map(ColumnName::as_str).collect();
        self.shape.targets.first().map_or(Ok(()), |target| Err(check::no_target(target, &names)))
    }

    /// Takes the rows collected so far.
    pub fn take(&mut self) -> Batch {
        let empty = Batch { has_lines: self.batch.has_lines, ..Batch::default() };
        let mut batch = std::mem::replace(&mut self.batch, empty);
        let mut faults = Vec::new();
        self.settle_numbers(&mut faults);
        let kept = self.fields.values_mut().filter(|field| field.reading != Reading::Skip);
        let columns = kept.map(|field| {
            let next = Column::new(field.column.name.clone());
            std::mem::replace(&mut field.column, next)
        });
        batch.table = Table::new(columns, batch.places.len());
        check::declared_types(&self.shape, &batch.table, &mut faults);
        if !faults.is_empty() {
            faults.sort_by_key(|&(row, _)| row);
            faults.dedup_by_key(|&mut (row, _)| row);
            let is_good = |row: &usize| faults.binary_search_by_key(row, |&(row, _)| row).is_err();
            let good: Vec<usize> = (0..batch.places.len()).filter(is_good).collect();
            for (row, error) in faults {
                batch.note(error, batch.places[row]);
            }
            batch.places = good.iter().map(|&row| batch.places[row]).collect();
            batch.table = batch.table.select(good);
        }
        batch.keep_first_errors();
        batch
    }

    /// Turns numbers in a local notation into numbers, by what the column or else the input proves.
    fn settle_numbers(&mut self, faults: &mut Vec<(usize, Error)>) {
        let is_local = |field: &&mut Field| field.reading == Reading::Local;
        let mut proofs = [false; 2];
        for field in self.fields.values_mut().filter(is_local) {
            field.decimal = field.decimal.or_else(|| notation::proven_by(&field.column));
            if let Some(decimal) = field.decimal {
                proofs[decimal as usize] = true;
            }
        }
        if proofs[0] != proofs[1] && !self.stated {
            self.decimal = Some(if proofs[Decimal::Point as usize] { Decimal::Point } else { Decimal::Comma });
        }
        for field in self.fields.values_mut().filter(is_local).filter(|field| field.column.texts().len() > 0) {
            let used = notation::settle(&mut field.column, field.decimal.or(self.decimal), self.doubts_points, faults);
            field.decimal = field.decimal.or(used);
        }
    }
}
