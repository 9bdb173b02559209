//! An Open Inference Protocol request to a table: a tensor for each column, or one for them all.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, SeqAccess, Visitor};

use super::rows::Rows;
use super::shape::Shape;
use crate::domain::{Cell, Code, Column, ColumnName, Error, Limits, Result, Table, excerpt, malformed};

#[derive(Deserialize)]
pub struct Request {
    pub id: Option<String>,
    #[serde(default)]
    pub parameters: Option<Parameters>,
    inputs: Vec<Tensor>,
    pub outputs: Option<Vec<Wanted>>,
}

/// Those that mean something here. Others are ignored.
#[derive(Clone, Default, Deserialize)]
pub struct Parameters {
    pub content_type: Option<String>,
    pub binary_data: Option<bool>,
    pub binary_data_output: Option<bool>,
    binary_data_size: Option<usize>,
}

#[derive(Deserialize)]
pub struct Wanted {
    pub name: String,
    pub parameters: Option<Parameters>,
}

#[derive(Deserialize)]
struct Tensor {
    name: String,
    shape: Vec<usize>,
    datatype: String,
    parameters: Option<Parameters>,
    data: Option<Elements>,
    /// Stands for `data` that was read beforehand.
    lifted: Option<usize>,
}

/// A tensor's elements, row by row, however they were nested.
struct Elements(Column);

impl<'de> Deserialize<'de> for Elements {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        let mut elements = Column::new(ColumnName::new(""));
        Push(&mut elements).deserialize(parser).map(|()| Self(elements))
    }
}

struct Push<'a>(&'a mut Column);

impl<'de> DeserializeSeed<'de> for Push<'_> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

fn push_integer(column: &mut Column, integer: i128) {
    match integer.unsigned_abs() <= 1 << 53 {
        true => column.push(Cell::Number(integer as i64 as f64)),
        false => column.push(Cell::parse(&integer.to_string())),
    }
}

#[inline]
fn push_float(column: &mut Column, number: f64) {
    column.push(if number.is_finite() { Cell::Number(number + 0.0) } else { Cell::Missing });
}

impl<'de> Visitor<'de> for Push<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("numbers, strings, booleans or nulls")
    }

    #[inline]
    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        push_float(self.0, number);
        Ok(())
    }

    fn visit_i64<E>(self, integer: i64) -> Result<(), E> {
        push_integer(self.0, integer.into());
        Ok(())
    }

    fn visit_u64<E>(self, integer: u64) -> Result<(), E> {
        push_integer(self.0, integer.into());
        Ok(())
    }

    /// Texts are read later, since they may be JSON themselves.
    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.0.push(Cell::Text(text));
        Ok(())
    }

    fn visit_bool<E: serde::de::Error>(self, flag: bool) -> Result<(), E> {
        self.visit_str(if flag { "true" } else { "false" })
    }

    fn visit_unit<E: serde::de::Error>(self) -> Result<(), E> {
        self.visit_f64(f64::NAN)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        while elements.next_element_seed(Push(self.0))?.is_some() {}
        Ok(())
    }
}

impl Tensor {
    fn refuse(&self, fault: impl fmt::Display) -> Error {
        Code::InvalidRequest.because(format!("input `{}`: {fault}", excerpt(&self.name)))
    }

    fn decode(&self, mut bytes: &[u8]) -> Result<Column> {
        let mut column = Column::new(ColumnName::new(""));
        macro_rules! each {
            ($kind:ty, $push:expr) => {
                while let Some((own, rest)) = bytes.split_first_chunk() {
                    $push(<$kind>::from_le_bytes(*own));
                    bytes = rest;
                }
            };
        }
        macro_rules! integers {
            ($kind:ty) => {
                each!($kind, |own| push_integer(&mut column, i128::from(own)))
            };
        }
        match self.datatype.as_str() {
            "BOOL" => each!(u8, |own| column.push(Cell::Text(if own == 0 { "false" } else { "true" }))),
            "INT8" => integers!(i8),
            "INT16" => integers!(i16),
            "INT32" => integers!(i32),
            "INT64" => integers!(i64),
            "UINT8" => integers!(u8),
            "UINT16" => integers!(u16),
            "UINT32" => integers!(u32),
            "UINT64" => integers!(u64),
            "FP32" => each!(f32, |own| push_float(&mut column, f64::from(own))),
            "FP64" => each!(f64, |own| push_float(&mut column, own)),
            "BYTES" => {
                while let Some((own, rest)) = bytes
                    .split_first_chunk()
                    .and_then(|(len, rest)| rest.split_at_checked(u32::from_le_bytes(*len) as usize))
                {
                    column.push(Cell::Text(str::from_utf8(own).map_err(|_| self.refuse("an element is not UTF-8"))?));
                    bytes = rest;
                }
            }
            other => {
                return Err(
                    self.refuse(format_args!("the datatype `{}` is not supported; send FP32 or FP64", excerpt(other)))
                );
            }
        }
        if bytes.is_empty() { Ok(column) } else { Err(self.refuse("its bytes end in the middle of an element")) }
    }

    /// The elements, and how many of them make a row.
    fn take(&mut self, binary: &mut &[u8]) -> Result<(Column, usize)> {
        let parameters = self.parameters.take().unwrap_or_default();
        let mut elements = match (self.data.take(), parameters.binary_data_size) {
            (Some(Elements(elements)), _) => elements,
            (None, Some(size)) => self.decode(
                binary.split_off(..size).ok_or_else(|| self.refuse("the body ends before its `binary_data_size`"))?,
            )?,
            (None, None) => return Err(self.refuse("it has neither `data` nor `binary_data_size`")),
        };
        if self.shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size)) != Some(elements.len())
            || !(1..=2).contains(&self.shape.len())
        {
            return Err(self.refuse(format_args!(
                "its {} elements do not have the shape {}, as [N], [N,1] or [N,F]",
                elements.len(),
                excerpt(format!("{:?}", self.shape))
            )));
        }
        if elements.numbers().is_none() {
            // MLServer writes each element of a mixed column as JSON.
            let is_json = parameters.content_type.as_deref() == Some("pd_json");
            let unquoted = |text: &str| {
                serde_json::from_str::<String>(text).ok().filter(|_| is_json).unwrap_or_else(|| text.into())
            };
            let texts: Vec<String> = elements.texts().map(unquoted).collect();
            let cell = |value: Result<f64, usize>| {
                value.map_or_else(
                    |code| code.checked_sub(1).map_or(Cell::Missing, |at| Cell::parse(&texts[at])),
                    Cell::Number,
                )
            };
            elements = Column::from_cells(ColumnName::new(""), elements.coded().map(cell));
        }
        Ok((elements, self.shape.get(1).copied().unwrap_or(1)))
    }
}

/// `header` is the length of the JSON, if binary tensors follow it. `order` names the columns of a lone `[N,F]` tensor.
pub fn read_tensors(
    body: &[u8],
    header: Option<usize>,
    order: &[ColumnName],
    shape: Arc<Shape>,
    limits: Limits,
) -> Result<(Table, Request)> {
    let too_short = || Code::InvalidRequest.because("the body is shorter than its Inference-Header-Content-Length");
    let (json, mut binary) = body.split_at_checked(header.unwrap_or(body.len())).ok_or_else(too_short)?;
    let json = str::from_utf8(json).map_err(|_| {
        Code::MalformedJson.because("the body is not UTF-8; binary tensors need Inference-Header-Content-Length")
    })?;
    let (json, mut lifted) = super::plain_json::lift_numbers(json);
    let mut request: Request = serde_json::from_str(&json).map_err(|cause| match cause.is_data() {
        true => Code::InvalidRequest.because(excerpt(cause)),
        false => malformed(cause, json.as_bytes()),
    })?;
    limits.check_columns(request.inputs.len())?;
    let (is_lone, mut columns) = (request.inputs.len() == 1, Vec::new());
    for tensor in &mut request.inputs {
        tensor.data =
            tensor.lifted.and_then(|index| lifted.get_mut(index)?.take()).map(Elements).or(tensor.data.take());
        let ((mut elements, width), name) = (tensor.take(&mut binary)?, ColumnName::new(&tensor.name));
        if is_lone && width == order.len() && !shape.rules.contains_key(&name) {
            columns.extend(order.iter().enumerate().map(|(index, name)| elements.every(name.clone(), index, width)));
        } else if width == 1 {
            elements.name = name;
            columns.push(elements);
        } else {
            let names = super::check::list(&order.iter().map(ColumnName::as_str).collect::<Vec<_>>());
            return Err(tensor.refuse(format_args!(
                "it has {width} columns; send one tensor for each column, or a single one with the {}: {names}",
                order.len()
            )));
        }
    }
    let (mut names, rows) = (Rows::new(shape, limits, None, false), columns.first().map_or(0, Column::len));
    for column in &columns {
        names.field(column.name.as_str(), 0).and_then(|field| names.mention(field))?;
        if column.len() != rows {
            return Err(Code::InvalidRequest.because(format!(
                "input `{}` has {} rows, but the first has {rows}",
                excerpt(&column.name),
                column.len()
            )));
        }
    }
    names.check_mentions()?;
    Ok((Table::new(columns, rows), request))
}
