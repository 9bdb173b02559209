//! CSV text to rows.

use super::UNNAMED;
use super::header::{self, Header, SEARCHED_RECORDS};
use super::records::{Record, Records};
use super::rows::Rows;
use crate::domain::{Code, Result};

pub enum Csv {
    /// Text is held back until the header is found in it.
    Seeking {
        text: String,
        names: Option<String>,
    },
    Reading(Box<Records>, Layout),
}

pub struct Layout {
    /// Each position's field. An unnamed column gets one when it first has a value.
    fields: Vec<Option<usize>>,
    /// Cells up to the last named one, which every row must have.
    named: usize,
    header_line: u64,
    names: Vec<String>,
}

impl Csv {
    pub fn new(names: Option<String>) -> Self {
        Self::Seeking { text: String::new(), names }
    }

    pub fn next_line(&self) -> u64 {
        match self {
            Self::Seeking { text, .. } => 1 + text.matches('\n').count() as u64,
            Self::Reading(records, _) => records.next_line(),
        }
    }

    pub fn feed(&mut self, piece: &str, last: bool, rows: &mut Rows) -> Result<()> {
        match self {
            Self::Reading(records, layout) => {
                for piece in [piece, if last { "\n" } else { "" }] {
                    let mut input = piece.as_bytes();
                    while let Some(record) = records.next(&mut input)? {
                        layout.read(&record, rows)?;
                    }
                }
                if last { records.check_ended() } else { Ok(()) }
            }
            Self::Seeking { text, names } => {
                text.extend([piece, if last { "\n" } else { "" }]);
                let found = match names {
                    Some(names) => Some(header::given(names, text, rows.limits)?),
                    None => header::find(text, &rows.shape, rows.limits),
                };
                let gives_up =
                    last || text.len() > 3 * rows.limits.max_line_bytes || text.lines().nth(SEARCHED_RECORDS).is_some();
                match found {
                    Some(header) if header.has_data || gives_up => {
                        let text = std::mem::take(text);
                        let records = Box::new(Records::new(header.separator, rows.limits));
                        *self = Self::Reading(records, Layout::new(&header, rows)?);
                        self.feed(&text, last, rows)
                    }
                    None if gives_up => Err(header::explain_absence(text, &rows.shape, rows.limits)),
                    _ => Ok(()),
                }
            }
        }
    }
}

impl Layout {
    fn new(header: &Header, rows: &mut Rows) -> Result<Self> {
        let mut declare = || {
            let mut fields = Vec::new();
            for name in &header.names {
                let field = (!name.is_empty()).then(|| rows.field(name, fields.len())).transpose()?;
                field.map(|field| rows.mention(field)).transpose()?;
                fields.push(field);
            }
            rows.check_mentions().and(rows.check_targets()).map(|()| fields)
        };
        let fields = declare().map_err(|error| error.at_line(header.line.max(1)))?;
        rows.forget_mentions();
        rows.doubts_points = header.separator == b';';
        let named = fields.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        Ok(Self { fields, named, header_line: header.line, names: header.names.clone() })
    }

    /// Files joined end to end repeat their header.
    #[inline]
    fn is_header_again(&self, record: &Record) -> bool {
        record.joined.starts_with(&self.names[0])
            && self.named > 1
            && record.cells().map(str::trim).eq(&self.names)
            && record.joined.contains(char::is_alphabetic)
    }

    /// InfluxDB puts rows such as `#datatype` before each of its tables, in a first column that has no name.
    #[inline]
    fn is_annotation(&self, record: &Record) -> bool {
        self.names[0].is_empty() && record.cells().next().is_some_and(|first| first.starts_with('#'))
    }

    #[inline]
    fn read(&mut self, record: &Record, rows: &mut Rows) -> Result<()> {
        if record.line <= self.header_line || self.is_header_again(record) || self.is_annotation(record) {
            return Ok(());
        }
        if record.is_blank() && (self.named > 1 || !record.joined.is_empty()) {
            rows.skip_blank_row();
            return Ok(());
        }
        let width = record.width();
        let overflows = || record.cells().skip(self.fields.len()).any(|cell| !cell.trim().is_empty());
        if width < self.named || (width > self.fields.len() && overflows()) {
            if record.joined.starts_with('#') {
                return Ok(());
            }
            let advice = if width < self.named {
                "leave a missing cell empty"
            } else {
                "quote cells that hold the separator, with no space before the quote"
            };
            let message = format!("the header has {} columns but this row has {width}; {advice}", self.named);
            return rows.end_row(record.line, Err(Code::InvalidRow.because(message)));
        }
        for (position, (field, cell)) in self.fields.iter_mut().zip(record.cells()).enumerate() {
            if field.is_none() && !cell.trim().is_empty() {
                *field = unnamed_field(position, rows)?;
            }
            if let Some(field) = *field {
                rows.put(field, cell, false);
            }
        }
        rows.end_row(record.line, Ok(()))
    }
}

/// A field for an unnamed column, under a name that the header does not use.
#[cold]
fn unnamed_field(position: usize, rows: &mut Rows) -> Result<Option<usize>> {
    let mut name = format!("{UNNAMED}{position}");
    while rows.has_field(&name) {
        name += ".1";
    }
    rows.field(&name, 0).map(Some)
}
