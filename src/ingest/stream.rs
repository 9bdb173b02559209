//! Reads a CSV or NDJSON body of any length, a piece at a time.

use std::sync::Arc;

use super::batch::Batch;
use super::csv::Csv;
use super::decode::TextDecoder;
use super::json::read_line;
use super::notation::Decimal;
use super::rows::Rows;
use super::shape::Shape;
use crate::domain::{Limits, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Ndjson,
}

/// Settles what a file itself may leave open.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub decimal: Option<Decimal>,
    pub encoding: Option<String>,
    /// Names for a CSV file without a header, written as a header would be.
    pub columns: Option<String>,
}

pub struct StreamReader {
    decoder: TextDecoder,
    parser: Parser,
    rows: Rows,
}

enum Parser {
    Csv(Csv),
    Ndjson(Lines),
}

impl StreamReader {
    pub fn new(format: Format, options: ReadOptions, shape: Arc<Shape>, limits: Limits) -> Result<Self> {
        let parser = match format {
            Format::Csv => Parser::Csv(Csv::new(options.columns)),
            Format::Ndjson => Parser::Ndjson(Lines::default()),
        };
        let rows = Rows::new(shape, limits, options.decimal, true);
        Ok(Self { decoder: TextDecoder::new(options.encoding.as_deref())?, parser, rows })
    }

    /// Returns the rows that this piece completes.
    pub fn read(&mut self, piece: &[u8], last: bool) -> Result<Batch> {
        let (text, decoded) = self.decoder.decode(piece, last);
        let last = last && decoded.is_ok();
        let next_line = match &mut self.parser {
            Parser::Csv(csv) => csv.feed(text, last, &mut self.rows).map(|()| csv.next_line()),
            Parser::Ndjson(lines) => lines.feed(text, last, &mut self.rows).map(|()| lines.ended + 1),
        }?;
        decoded.map_err(|error| error.at_line(next_line))?;
        Ok(self.rows.take())
    }

    /// Fails if the rows so far name no target.
    pub fn check_targets(&self) -> Result<()> {
        self.rows.check_targets()
    }
}

#[derive(Default)]
struct Lines {
    unfinished: String,
    ended: u64,
}

impl Lines {
    fn feed(&mut self, piece: &str, last: bool, rows: &mut Rows) -> Result<()> {
        for part in piece.split_inclusive('\n').chain(last.then_some("\n")) {
            if self.unfinished.len() + part.trim_end_matches('\n').len() > rows.limits.max_line_bytes {
                return Err(rows.limits.line_too_long(self.ended + 1));
            }
            self.unfinished.push_str(part);
            if part.ends_with('\n') {
                self.ended += 1;
                // JSON holds no bare carriage return, so one that is there ends a line, as on old Macs.
                self.unfinished.split('\r').try_for_each(|line| read_line(line, self.ended, rows))?;
                self.unfinished.clear();
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Definition, parse_document};
    use proptest::prelude::*;

    fn read_in_pieces(format: Format, body: &[u8], size: usize) -> Result<Vec<Vec<String>>> {
        let definition: Definition = parse_document(br#"{"name":"m","targets":["y"]}"#)?;
        let shape = Arc::new(Shape::of_samples(&definition, &[]));
        let mut reader = StreamReader::new(format, ReadOptions::default(), shape, Limits::DEFAULT)?;
        let mut table = crate::domain::Table::default();
        for piece in body.chunks(size) {
            table.append(&reader.read(piece, false)?.strict()?.table);
        }
        table.append(&reader.read(b"", true)?.strict()?.table);
        Ok((0..table.rows()).map(|row| table.columns().map(|column| column.get(row).to_string()).collect()).collect())
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]

        #[test]
        fn written_rows_read_back_however_they_are_cut(
            rows in prop::collection::vec(["x[a-c,;\"\n ]{0,5}x", "[1-9][0-9]{0,3}"], 1..8),
            size in 1_usize..40,
        ) {
            let mut csv = ::csv::Writer::from_writer(b"a,y\n".to_vec());
            rows.iter().for_each(|row| csv.write_record(row).unwrap());
            let lines: Vec<String> = rows.iter().map(|[a, y]| serde_json::json!({"a": a, "y": y}).to_string()).collect();
            let expected: Vec<Vec<String>> = rows.iter().map(|row| row.to_vec()).collect();
            prop_assert_eq!(&read_in_pieces(Format::Csv, &csv.into_inner().unwrap(), size).unwrap(), &expected);
            prop_assert_eq!(&read_in_pieces(Format::Ndjson, lines.join("\n").as_bytes(), size).unwrap(), &expected);
        }

        #[test]
        fn any_bytes_give_rows_or_an_error_of_the_senders(
            body in prop::collection::vec(prop::sample::select(&b"y,;\"\n\r 1.{}:#\xc3\xa9\xff"[..]), 0..60),
            size in 1_usize..20,
        ) {
            for format in [Format::Csv, Format::Ndjson] {
                let code = read_in_pieces(format, &body, size).err().map(|error| error.code);
                prop_assert_ne!(code, Some(crate::domain::Code::Internal));
            }
        }
    }
}
