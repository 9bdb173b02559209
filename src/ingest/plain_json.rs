//! Reads the JSON that programs send most, flat rows with no escapes, at twice the general parser's speed.
//!
//! It accepts only what that parser would, and gives up on anything else, so every error is still
//! that parser's. Checked by `plain_bodies_read_as_the_general_parser_reads_them`.

use super::json::put;
use super::rows::Rows;
use crate::domain::{Cell, Column, ColumnName};

type Options = serde_json::Map<String, serde_json::Value>;

struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    /// Takes the next byte that is not white space.
    #[inline(always)]
    fn next(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.as_bytes().get(self.at)?;
            self.at += 1;
            if !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return Some(byte);
            }
        }
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Option<()> {
        (self.next()? == byte).then_some(())
    }

    /// Says whether a comma follows, unless neither that nor `end` does.
    #[inline(always)]
    fn has_more(&mut self, end: u8) -> Option<bool> {
        self.next().filter(|&byte| byte == b',' || byte == end).map(|byte| byte == b',')
    }

    /// The rest of a string whose opening quote has been taken.
    #[inline(always)]
    fn string(&mut self) -> Option<&'a str> {
        let rest = &self.text[self.at..];
        let end = rest
            .bytes()
            .position(|byte| byte == b'"' || byte == b'\\' || byte < b' ')
            .filter(|&end| rest.as_bytes()[end] == b'"')?;
        self.at += end + 1;
        Some(&rest[..end])
    }

    /// A string with its quotes, a number, `true`, `false` or `null`.
    #[inline(always)]
    fn scalar(&mut self) -> Option<&'a str> {
        let (first, start) = (self.next()?, self.at - 1);
        let bytes = &self.text.as_bytes()[start..];
        self.at = start
            + match first {
                b'"' => self.string()?.len() + 2,
                b't' | b'f' | b'n' => {
                    ["true", "false", "null"].into_iter().find(|word| bytes.starts_with(word.as_bytes()))?.len()
                }
                _ => number(bytes)?,
            };
        Some(&self.text[start..self.at])
    }

    /// A colon, and then an array of numbers.
    fn numbers(&mut self) -> Option<Column> {
        let mut numbers = Column::new(ColumnName::new(""));
        self.expect(b':').and(self.expect(b'['))?;
        loop {
            self.next()?;
            let rest = self.text.get(self.at - 1..)?;
            let length = number(rest.as_bytes())?;
            numbers.push(Cell::parse(&rest[..length]));
            self.at += length - 1;
            if !self.has_more(b']')? {
                return Some(numbers);
            }
        }
    }

    /// The rest of an object whose brace has been taken.
    #[inline(always)]
    fn row(&mut self, rows: &mut Rows) -> Option<()> {
        let mut likely = 0;
        loop {
            self.expect(b'"')?;
            let key = self.string().filter(|key| !key.is_empty())?;
            self.expect(b':')?;
            let (field, value) = (rows.field(key, likely).ok()?, self.scalar()?);
            if rows.mention(field).ok()? {
                put(rows, field, value).ok()?;
            }
            likely = field + 1;
            if !self.has_more(b'}')? {
                return rows.check_mentions().ok();
            }
        }
    }
}

/// How many digits the bytes start with.
#[inline(always)]
fn digits(bytes: &[u8]) -> usize {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let values = bytes.first_chunk().map(|&word| u64::from_le_bytes(word) ^ (EACH * u64::from(b'0')));
    match values.map(|values| (values | values.wrapping_add(EACH * 0x76)) & (EACH << 7)) {
        Some(others @ 1..) => others.trailing_zeros() as usize / 8,
        _ => bytes.iter().take_while(|byte| byte.is_ascii_digit()).count(),
    }
}

/// The length of the JSON number that the bytes start with.
#[inline(always)]
fn number(bytes: &[u8]) -> Option<usize> {
    let start = usize::from(bytes[0] == b'-');
    let more = |at: usize| Some(digits(&bytes[at..])).filter(|&count| count > 0).map(|count| at + count);
    let mut end = more(start).filter(|&end| end == start + 1 || bytes[start] != b'0')?;
    if bytes.get(end) == Some(&b'.') {
        end = more(end + 1)?;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        end = more(end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}

/// Takes each `"data":[...]` that holds only numbers out of a body, and leaves `"lifted":<its index>` in its place.
pub fn lift_numbers(text: &str) -> (String, Vec<Option<Column>>) {
    let (mut rest, mut lifted, mut done) = (String::new(), Vec::new(), 0);
    for start in memchr::memmem::find_iter(text.as_bytes(), b"\"data\"").filter(|&start| !text[..start].ends_with('\\'))
    {
        let mut cursor = Cursor { text, at: start + "\"data\"".len() };
        if let Some(numbers) = cursor.numbers() {
            rest.extend([&text[done..start], "\"lifted\":", &lifted.len().to_string()]);
            lifted.push(Some(numbers));
            done = cursor.at;
        }
    }
    (rest + &text[done..], lifted)
}

/// Reads a body whose field `array` holds the rows, and returns its other fields. After `None`, `rows` is of no use.
pub fn read(text: &str, array: &str, rows: &mut Rows) -> Option<Options> {
    let (mut cursor, mut options, mut place) = (Cursor { text, at: 0 }, Options::new(), 0);
    cursor.expect(b'{')?;
    loop {
        cursor.expect(b'"')?;
        let key = cursor.string()?;
        cursor.expect(b':')?;
        if key == array {
            cursor.expect(b'[').filter(|()| place == 0)?;
            while place == 0 || cursor.has_more(b']')? {
                place += 1;
                cursor.expect(b'{').and_then(|()| cursor.row(rows))?;
                rows.end_row(place, Ok(())).ok()?;
            }
        } else {
            options.insert(key.into(), serde_json::from_str(cursor.scalar()?).ok()?);
        }
        if !cursor.has_more(b'}')? {
            return (place > 0 && cursor.next().is_none()).then_some(options);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;

    use super::*;
    use crate::domain::{Limits, read_document};
    use crate::ingest::Shape;

    proptest! {
        #![proptest_config(crate::seeded_cases(3000))]

        #[test]
        fn plain_bodies_read_as_the_general_parser_reads_them(
            cells in prop::collection::vec(r#" ?(-?[0-9]{1,10}(\.[0-9]{0,9})?(e[+-]?[0-9]{0,2})?|"[aé ,}\\]{0,3}"|true|null|nul|[-.,\]}"é]{0,2})"#, 3),
        ) {
            let body = format!(r#"{{"x":{}, "rows":[{{"y":{},"a": 1}},{{"a":{}}}]}}"#, cells[0], cells[1], cells[2]);
            let shape = Arc::new(Shape::of_samples(&read_document(serde_json::json!({"name": "m", "targets": ["y"]})).unwrap(), &[]));
            let [mut plain, mut general] = [(); 2].map(|()| Rows::new(shape.clone(), Limits::DEFAULT, None, false));
            if let Some(options) = read(&body, "rows", &mut plain) {
                assert_eq!(super::super::json::read_any(&body, "rows", &mut general).ok(), Some(options));
                let [plain, general] = [plain, general].map(|rows| rows.finish().table.columns().map(|column| format!("{:?}", column.cells().collect::<Vec<_>>())).collect::<Vec<_>>());
                assert_eq!(plain, general);
            }
        }
    }
}
