//! Splits text that arrives in pieces into CSV records, and knows the line that each starts on.

use csv_core::ReadRecordResult;

use crate::domain::{Code, Limits, Result};

pub struct Record<'a> {
    /// The cells with nothing between them.
    pub joined: &'a str,
    ends: &'a [usize],
    pub line: u64,
}

impl<'a> Record<'a> {
    pub fn width(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn cells(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let (joined, mut start) = (self.joined, 0);
        self.ends.iter().map(move |&end| unquote_padded(&joined[std::mem::replace(&mut start, end)..end]))
    }

    pub fn is_blank(&self) -> bool {
        self.joined.bytes().all(|byte| byte.is_ascii_whitespace())
    }
}

/// Moves the ends of the cells that are not empty to the front, and returns how many there are.
fn drop_empty(ends: &mut [usize]) -> usize {
    let mut kept: usize = 0;
    for index in 0..ends.len() {
        if ends[index] > kept.checked_sub(1).map_or(0, |last| ends[last]) {
            ends[kept] = ends[index];
            kept += 1;
        }
    }
    kept
}

/// The parser leaves quotes in place when a space comes before them, as in `a, "b"`.
#[inline]
fn unquote_padded(cell: &str) -> &str {
    if !cell.starts_with(' ') {
        return cell;
    }
    cell.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
}

pub struct Records {
    parser: csv_core::Reader,
    limits: Limits,
    joined: Vec<u8>,
    ends: Vec<usize>,
    /// How much of `joined` and of `ends` the unfinished record fills.
    filled: (usize, usize),
    /// The line that the last record ended on.
    line: u64,
    /// Whether a run of separators is one, as where spaces align the columns.
    merges: bool,
}

impl Records {
    pub fn new(delimiter: u8, limits: Limits) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Self {
            parser,
            limits,
            joined: vec![0; 1024],
            ends: vec![0; 64],
            filled: (0, 0),
            line: 0,
            merges: delimiter == b' ',
        }
    }

    pub fn next_line(&self) -> u64 {
        self.parser.line()
    }

    /// Takes the next whole record off the front of `input`.
    #[inline]
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<Record<'_>>> {
        while !input.is_empty() {
            let (outcome, read, bytes, cells) =
                self.parser.read_record(input, &mut self.joined[self.filled.0..], &mut self.ends[self.filled.1..]);
            let ended_line = input[..read].ends_with(b"\n");
            *input = &input[read..];
            self.filled = (self.filled.0 + bytes, self.filled.1 + cells);
            if self.filled.0 + self.filled.1 > self.limits.max_line_bytes {
                return Err(self.limits.line_too_long(self.first_line(self.parser.line())));
            }
            match outcome {
                ReadRecordResult::OutputFull => self.joined.resize(2 * self.joined.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::InputEmpty | ReadRecordResult::End => {}
                ReadRecordResult::Record => {
                    // The parser counts only line feeds, which old Mac files lack.
                    let last_line = (self.parser.line() - u64::from(ended_line)).max(self.line + 1);
                    let line = self.first_line(last_line);
                    self.line = last_line;
                    let (bytes, mut cells) = std::mem::take(&mut self.filled);
                    if self.merges {
                        cells = drop_empty(&mut self.ends[..cells]);
                    }
                    let joined = str::from_utf8(&self.joined[..bytes]).expect("only ASCII was taken out of text");
                    return Ok(Some(Record { joined, ends: &self.ends[..cells], line }));
                }
            }
        }
        Ok(None)
    }

    fn first_line(&self, last_line: u64) -> u64 {
        if last_line == self.line + 1 {
            return last_line;
        }
        last_line - memchr::memchr_iter(b'\n', &self.joined[..self.filled.0]).count() as u64
    }

    /// Call after a final line feed: a record that even this did not end is stuck inside quotes.
    pub fn check_ended(&self) -> Result<()> {
        if self.filled == (0, 0) {
            return Ok(());
        }
        let message = "a quote opens here and is never closed; write a quote inside a cell as two quotes";
        Err(Code::InvalidRow.because(message).at_line(self.first_line(self.parser.line())))
    }
}
