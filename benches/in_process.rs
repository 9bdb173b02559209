//! Times an engine without HTTP, for the peers that are libraries. `benches/run` calls it.
//!
//! Usage: `cargo bench --bench in_process -- TRAIN_CSV TEST_CSV DEFINITION_JSON PLAN_JSON OUTPUT`.
//! It prints the rows predicted in a second, and writes the predictions as CSV.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use clap::ValueEnum;
use learnd::domain::{Definition, Limits, Plan, Progress, Table, parse_document};
use learnd::export::PredictionWriter;
use learnd::ingest::{Format, ReadOptions, Shape, StreamReader};
use learnd::math::simd::Instructions;
use learnd::train::{Assignment, Monitor, train};

struct Unwatched;

impl Monitor for Unwatched {
    fn is_canceled(&self) -> bool {
        false
    }

    fn seconds(&self) -> f64 {
        0.0
    }

    fn report(&self, _: Progress) {}
}

fn read(path: &str, definition: &Definition) -> Result<Table> {
    let shape = Arc::new(Shape::of_samples(definition, &[]));
    let mut reader = StreamReader::new(Format::Csv, ReadOptions::default(), shape, Limits::DEFAULT)?;
    let mut table = Table::default();
    for piece in std::fs::read(path)?.chunks(1 << 20).chain([&[][..]]) {
        table.append(&reader.read(piece, piece.is_empty())?.strict()?.table);
    }
    Ok(table)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [training, test, definition, plan, output] = &arguments[..] else {
        println!("run this through benches/run");
        return Ok(());
    };
    let (definition, plan): (Definition, Plan) =
        (parse_document(definition.as_bytes())?, parse_document(plan.as_bytes())?);
    if let Ok(name) = std::env::var("LEARND_SIMD") {
        Instructions::from_str(&name, true).map_err(anyhow::Error::msg)?.select();
    }
    let (pinned, limits) = (&Default::default(), &Limits::DEFAULT);
    let assignment =
        Assignment { definition: &definition, plan: &plan, pinned, limits, incumbent: None, monitor: &Unwatched };
    let (predictor, test) = (train(read(training, &definition)?, assignment)?.predictor, read(test, &definition)?);

    // The peers are handed numbers too, so reading the cells is not timed.
    let inputs = predictor.schema.read(&test, None)?;
    let mut seconds = [0.0; 15].map(|_| {
        let started = Instant::now();
        std::hint::black_box(predictor.outputs(&inputs));
        started.elapsed().as_secs_f64()
    });
    seconds.sort_by(f64::total_cmp);

    let (writer, mut csv) = (PredictionWriter::new(&predictor.schema, &definition), Vec::new());
    writer.csv(&predictor.predict(&test, None)?, &test, &[], false, &mut csv);
    std::fs::write(output, csv)?;
    println!("{}", test.rows() as f64 / seconds[seconds.len() / 2]);
    Ok(())
}
