//! Collects named cells, row by row, into batches. A bad row leaves nothing of itself behind.

use std::cell::OnceCell;
use std::sync::Arc;

use super::batch::Batch;
use super::check;
use super::notation::{self, Decimal};
use super::shape::{Need, Reading, Shape};
use crate::domain::{Cell, Code, Column, ColumnName, Columns, Error, Limits, Result, Table, excerpt, nearest};

/// How one of the columns is read.
struct Field {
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
    columns: Columns,
    /// One for each column.
    fields: Vec<Field>,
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
            columns: Columns::with_capacity(shape.rules.len()),
            fields: Vec::with_capacity(shape.rules.len()),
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
        if self.columns.get(likely).is_some_and(|known| known.name.is_spelled(name)) {
            Ok(likely)
        } else {
            self.find_or_add(name, likely)
        }
    }

    fn find_or_add(&mut self, name: &str, likely: usize) -> Result<usize> {
        let (name, reading, need) = self.shape.look_up(name, likely);
        if let Some(index) = self.columns.place(&name) {
            return Ok(index);
        }
        self.limits.check_columns(self.fields.len() + 1)?;
        self.fields.push(Field {
            reading,
            is_needed: need != Need::No,
            decimal: self.decimal.filter(|_| self.stated),
            seen_in: 0,
            resembles: OnceCell::new(),
        });
        Ok(self.columns.push(Column::new(name.into_owned())))
    }

    /// Notes that the row has this field, and says whether its value is wanted.
    #[inline(always)]
    pub fn mention(&mut self, index: usize) -> Result<bool> {
        let field = &mut self.fields[index];
        if std::mem::replace(&mut field.seen_in, self.serial) == self.serial {
            let name = self.name(index);
            let message = format!("`{}` appears twice; names match whatever their case and spaces", excerpt(name));
            return Err(Code::DuplicateColumn.because(message).in_column(name));
        }
        self.needed_in_row += usize::from(field.is_needed);
        Ok(field.reading != Reading::Skip)
    }

    pub fn has_field(&self, name: &str) -> bool {
        self.columns.place(&ColumnName::new(name)).is_some()
    }

    pub fn name(&self, index: usize) -> &ColumnName {
        &self.columns[index].name
    }

    /// Sets a cell of the current row. A JSON number is `exact`: its point is a decimal point.
    #[inline(always)]
    pub fn put(&mut self, index: usize, text: &str, exact: bool) {
        let (field, column) = (&self.fields[index], &mut self.columns[index]);
        let cell = match field.reading {
            Reading::Skip => return,
            Reading::Verbatim => Cell::verbatim(text),
            Reading::Local if !exact && field.decimal != Some(Decimal::Point) && notation::may_be_thousands(text) => {
                Cell::Text(text.trim())
            }
            Reading::Local | Reading::Plain => Cell::parse(text),
        };
        if column.len() != self.batch.places.len() {
            column.resize(self.batch.places.len());
        }
        column.push(cell);
    }

    /// Fails if the fields mentioned in this row leave out one that a prediction needs.
    pub fn check_mentions(&self) -> Result<()> {
        if self.needed_in_row == self.shape.needed {
            return Ok(());
        }
        let is_absent = |name: &str| {
            self.columns.place(&ColumnName::new(name)).is_none_or(|index| self.fields[index].seen_in != self.serial)
        };
        let unknown = |(name, field): &(&ColumnName, &Field)| {
            field.seen_in == self.serial && !self.shape.rules.contains_key(*name)
        };
        for (name, field) in self.columns.iter().map(|column| &column.name).zip(&self.fields).filter(unknown) {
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
                self.columns.iter_mut().filter(|column| column.len() > rows).for_each(|column| column.resize(rows));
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
        let has_ids = || self.shape.rules.values().any(|rule| rule.reading == Reading::Verbatim);
        let is_empty = self.fields.is_empty() && self.batch.places.is_empty();
        let Some(first) = self.shape.targets.first() else { return Ok(()) };
        if is_empty || self.shape.targets.iter().any(|target| self.columns.place(target).is_some()) || has_ids() {
            return Ok(());
        }
        let names: Vec<&str> = self.columns.iter().map(|column| column.name.as_str()).collect();
        Err(check::no_target(first, &names))
    }

    /// Takes the rows collected so far.
    pub fn take(&mut self) -> Batch {
        let next = self.columns.iter().map(|column| Column::new(column.name.clone())).collect();
        self.replace(next)
    }

    pub fn finish(mut self) -> Batch {
        self.replace(Columns::default())
    }

    fn replace(&mut self, next: Columns) -> Batch {
        let empty = Batch { has_lines: self.batch.has_lines, ..Batch::default() };
        let mut batch = std::mem::replace(&mut self.batch, empty);
        let mut faults = Vec::new();
        self.settle_numbers(&mut faults);
        let mut columns = std::mem::replace(&mut self.columns, next);
        if self.fields.iter().any(|field| field.reading == Reading::Skip) {
            let all = columns.into_vec().into_iter().zip(&self.fields);
            columns = all.filter(|(_, field)| field.reading != Reading::Skip).map(|(column, _)| column).collect();
        }
        batch.table = Table::of(columns, batch.places.len());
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
        let is_local = |(field, _): &(&mut Field, &mut Column)| field.reading == Reading::Local;
        let mut proofs = [false; 2];
        for (field, column) in self.fields.iter_mut().zip(self.columns.iter_mut()).filter(is_local) {
            field.decimal = field.decimal.or_else(|| notation::proven_by(column));
            if let Some(decimal) = field.decimal {
                proofs[decimal as usize] = true;
            }
        }
        if proofs[0] != proofs[1] && !self.stated {
            self.decimal = Some(if proofs[Decimal::Point as usize] { Decimal::Point } else { Decimal::Comma });
        }
        for (field, column) in self
            .fields
            .iter_mut()
            .zip(self.columns.iter_mut())
            .filter(is_local)
            .filter(|(_, column)| column.texts().len() > 0)
        {
            let used = notation::settle(column, field.decimal.or(self.decimal), self.doubts_points, faults);
            field.decimal = field.decimal.or(used);
        }
    }
}
