//! JSON objects to rows. Values are taken as raw text, so that long ids keep every digit.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::batch::Batch;
use super::notation::Decimal;
use super::rows::Rows;
use super::shape::Shape;
use crate::domain::{Code, Error, Limits, Result, Table, excerpt, json_advice, malformed};

/// A JSON body's rows, and its other fields.
pub struct JsonBody {
    pub batch: Batch,
    pub options: serde_json::Map<String, serde_json::Value>,
}

/// Reads a body whose field `array` holds the rows.
pub fn read_json(
    body: &[u8],
    array: &'static str,
    shape: Arc<Shape>,
    limits: Limits,
    decimal: Option<Decimal>,
) -> Result<JsonBody> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(body);
    if is_damaged {
        return Err(Code::MalformedJson.because("the body is not UTF-8, which JSON must be"));
    }
    let mut rows = Rows::new(shape, limits, decimal, false);
    let options = match super::plain_json::read(&text, array, &mut rows) {
        Some(options) => options,
        None => {
            rows = Rows::new(rows.shape, limits, decimal, false);
            read_any(&text, array, &mut rows)?
        }
    };
    rows.check_targets()?;
    Ok(JsonBody { batch: rows.finish(), options })
}

pub(super) fn read_any(
    text: &str,
    array: &'static str,
    rows: &mut Rows,
) -> Result<serde_json::Map<String, serde_json::Value>> {
    let (mut parser, mut fatal) = (serde_json::Deserializer::from_str(text), None);
    let parsed = parser.deserialize_map(Body { array, rows, fatal: &mut fatal });
    parsed.and_then(|options| parser.end().map(|()| options)).map_err(|cause| match fatal {
        Some(error) => error,
        None if cause.is_data() => {
            Code::InvalidRequest.because(format!("{}; send {{\"{array}\":[{{...}}]}}", excerpt(cause)))
        }
        None => malformed(cause, text.as_bytes()),
    })
}

/// Reads one row, which has been found in a larger body.
pub fn read_row(json: &RawValue, shape: Arc<Shape>, limits: Limits, decimal: Option<Decimal>) -> Result<Table> {
    let mut rows = Rows::new(shape, limits, decimal, false);
    let outcome = Row(&mut rows).deserialize(json).map_err(|cause| Code::InvalidRequest.because(excerpt(cause)))?;
    rows.end_row(1, outcome).and_then(|()| rows.check_targets())?;
    Ok(rows.finish().strict()?.table)
}

/// Reads one line of NDJSON.
pub(super) fn read_line(line: &str, number: u64, rows: &mut Rows) -> Result<()> {
    if line.trim().is_empty() {
        return Ok(());
    }
    let mut parser = serde_json::Deserializer::from_str(line);
    let parsed = Row(rows).deserialize(&mut parser).and_then(|outcome| parser.end().map(|()| outcome));
    let outcome = parsed.unwrap_or_else(|cause| {
        let cause = excerpt(cause).replace("line 1 column", "character");
        Err(Code::InvalidRow.because(format!(
            "not one JSON object: {cause}{}",
            if line.starts_with('[') { "; write one row to a line" } else { json_advice(line.as_bytes()) }
        )))
    });
    rows.end_row(number, outcome)
}

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Body<'a> {
    array: &'static str,
    rows: &'a mut Rows,
    /// Carries our own error out through serde.
    fatal: &'a mut Option<Error>,
}

impl<'de> Visitor<'de> for Body<'_> {
    type Value = serde_json::Map<String, serde_json::Value>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        use serde::de::Error;
        let (mut options, mut has_rows) = (serde_json::Map::new(), false);
        while let Some(Text(key)) = map.next_key()? {
            if key != self.array {
                options.insert(key.into(), map.next_value()?);
            } else if std::mem::replace(&mut has_rows, true) {
                return Err(A::Error::duplicate_field(self.array));
            } else {
                map.next_value_seed(Array(&mut self))?;
            }
        }
        if has_rows { Ok(options) } else { Err(A::Error::missing_field(self.array)) }
    }
}

struct Array<'a, 'b>(&'a mut Body<'b>);

impl<'de> DeserializeSeed<'de> for Array<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Array<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        let mut place = 0;
        while let Some(outcome) = array.next_element_seed(Row(self.0.rows))? {
            place += 1;
            if let Err(error) = self.0.rows.end_row(place, outcome) {
                *self.0.fatal = Some(error);
                return Err(serde::de::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

/// Reads one object. Its value is the row's first fault, which does not stop the parser.
struct Row<'a>(&'a mut Rows);

impl<'de> DeserializeSeed<'de> for Row<'_> {
    type Value = Result<()>;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Self::Value, D::Error> {
        parser.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Row<'_> {
    type Value = Result<()>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object of named cells")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut outcome, mut likely) = (Ok(()), 0);
        while let Some(Text(key)) = map.next_key()? {
            let value: &RawValue = map.next_value()?;
            outcome = outcome.and_then(|()| {
                let key = if key.is_empty() { "Unnamed: 0" } else { &key };
                let field = self.0.field(key, likely)?;
                likely = field + 1;
                if self.0.mention(field)? { put(self.0, field, value.get()) } else { Ok(()) }
            });
        }
        Ok(outcome.and_then(|()| self.0.check_mentions()))
    }
}

#[inline(always)]
pub(super) fn put(rows: &mut Rows, field: usize, json: &str) -> Result<()> {
    let refuse = |rows: &Rows, why: &str| {
        let name = rows.name(field);
        Code::InvalidCell.because(format!("column `{name}` holds {why}")).in_column(name).with_value(json)
    };
    match json.as_bytes()[0] {
        b'{' | b'[' => return Err(refuse(rows, "an array or object, but a cell is a number, text or null")),
        b'"' if json.contains('\\') => {
            let text: String = serde_json::from_str(json).map_err(|_| refuse(rows, "a broken \\u escape"))?;
            rows.put(field, &text, false);
        }
        b'"' => rows.put(field, &json[1..json.len() - 1], false),
        _ => rows.put(field, json, true),
    }
    Ok(())
}
