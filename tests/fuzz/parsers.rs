//! Feeds arbitrary bytes to each parser of our own, and what they accept to type inference and the stored format.
#![no_main]

use std::sync::{Arc, LazyLock};

use learnd::domain::time::Readings;
use learnd::domain::{Cell, ColumnName, Definition, Limits, Plan, Result, Table, parse_document};
use learnd::encode::Schema;
use learnd::ingest::tensors::read_tensors;
use learnd::ingest::{Format, ReadOptions, Shape, StreamReader, read_json};
use learnd::store::{Block, Mark};

const LIMITS: Limits = Limits::DEFAULT;
static DEFINITION: LazyLock<Definition> = LazyLock::new(|| parse_document(br#"{"name":"m","targets":["y"]}"#).unwrap());

fn stream(format: Format, body: &[u8], cut: usize, shape: Arc<Shape>) -> Result<Table> {
    let (mut reader, (first, rest)) =
        (StreamReader::new(format, ReadOptions::default(), shape, LIMITS)?, body.split_at(cut));
    let mut table = reader.read(first, false)?.table;
    table.append(&reader.read(rest, true)?.table);
    Ok(table)
}

fn read(route: u8, cut: usize, body: &[u8]) -> Result<Table> {
    let shape = Arc::new(Shape::of_samples(&DEFINITION, &[]));
    match route % 6 {
        0 => stream(Format::Csv, body, cut, shape),
        1 => stream(Format::Ndjson, body, cut, shape),
        2 => read_json(body, "rows", shape, LIMITS, None).map(|json| json.batch.table),
        3 => read_tensors(body, Some(body.len() - cut), &[ColumnName::new("y")], shape, LIMITS).map(|(table, _)| table),
        4 => parse_document::<Plan>(body).map(|_| Table::default()),
        _ => {
            let text = String::from_utf8_lossy(body);
            let cell = Cell::parse(&text);
            assert!(cell.as_number().is_none_or(f64::is_finite) && Cell::parse(&cell.to_string()) == cell);
            Readings::of(cell);
            Ok(Table::default())
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [route, cut, body @ ..] = bytes else { return };
    let Ok(table) = read(*route, usize::from(*cut).min(body.len()), body) else { return };
    let targets = Schema::fit_targets(&table, &table, &DEFINITION, &Default::default(), &LIMITS);
    if let Ok((schema, _)) = targets.and_then(|targets| Schema::fit(&table, targets, &DEFINITION)) {
        assert!(schema.read(&table, None).iter().all(|inputs| inputs.values.iter().all(|value| !value.is_infinite())));
    }
    Block::new(table, 0, Mark::Sample).pack();
});
