//! What every engine must do. A new engine joins by being a variant of `EngineKind`.

use rand::RngExt;
use serde_json::json;
use strum::IntoEnumIterator;

use super::{Assignment, Monitor, Trained, train};
use crate::domain::plan::EngineKind;
use crate::domain::{Cell, Code, Column, ColumnName, Definition, Limits, Plan, Progress, Result, Table, read_document};
use crate::math::seeded;
use crate::model::Predictor;

struct Unwatched {
    is_canceled: bool,
}

impl Monitor for Unwatched {
    fn is_canceled(&self) -> bool {
        self.is_canceled
    }

    fn seconds(&self) -> f64 {
        0.0
    }

    fn report(&self, _: Progress) {}
}

fn table<const N: usize>(names: [&str; N], rows: usize, mut row: impl FnMut(f64, f64) -> [String; N]) -> Table {
    let mut rng = seeded(rows as u32, 0);
    let cells: Vec<[String; N]> =
        (0..rows).map(|_| row(rng.random_range(-1.0..1.0), rng.random_range(-1.0..1.0))).collect();
    let column = |index: usize| {
        Column::from_cells(ColumnName::new(names[index]), cells.iter().map(|row| Cell::parse(&row[index])))
    };
    Table::new((0..N).map(column), rows)
}

/// A number, a category and a gappy column; two classes, three classes and a number to predict.
fn mixed(rows: usize) -> Table {
    table(["x", "colour", "gappy", "side", "band", "height"], rows, |x, other| {
        let is_red = other > 0.0;
        let band = ["low", "middle", "high"][(1.5 * (x + 1.0)) as usize];
        let gappy = if (other * 50.0).sin() > 0.0 { String::new() } else { (other * 70.0).sin().to_string() };
        let height = 50.0 + 10.0 * x + 20.0 * f64::from(is_red);
        [
            x.to_string(),
            if is_red { "red" } else { "blue" }.into(),
            gappy,
            (is_red == (x > 0.0)).to_string(),
            band.into(),
            height.to_string(),
        ]
    })
}

fn attempt(
    engine: EngineKind,
    table: Table,
    definition: serde_json::Value,
    threads: usize,
    monitor: &Unwatched,
) -> Result<Trained> {
    let (definition, plan): (Definition, _) =
        (read_document(definition)?, Plan { engine: Some(engine), ..Plan::default() });
    let (pinned, limits) = (Default::default(), Limits::DEFAULT);
    let assignment =
        Assignment { definition: &definition, plan: &plan, pinned: &pinned, limits: &limits, incumbent: None, monitor };
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| train(table, assignment))
}

fn fit(engine: EngineKind, table: Table, definition: serde_json::Value) -> Trained {
    attempt(engine, table, definition, 2, &Unwatched { is_canceled: false }).unwrap()
}

fn three_targets() -> serde_json::Value {
    json!({"name": "m", "targets": ["side", "band", "height"]})
}

fn outputs(predictor: &Predictor, table: &Table) -> Vec<u32> {
    predictor.predict(table, None).unwrap().outputs.iter().map(|output| output.to_bits()).collect()
}

macro_rules! for_every_engine {
    ($(fn $check:ident($engine:ident) $body:block)+) => {$(
        #[test]
        fn $check() {
            for $engine in EngineKind::iter() {
                println!("engine: {}", $engine);
                $body
            }
        }
    )+};
}

for_every_engine! {
    fn it_beats_the_constant_baseline_on_every_kind_of_target(engine) {
        let metrics = fit(engine, mixed(1200), three_targets()).version.metrics;
        let [side, band, height] = [0, 1, 2].map(|target| metrics[target].validation.clone().unwrap());
        for scores in [side, band] {
            assert!(scores.accuracy > Some(0.88) && scores.log_loss.unwrap() < 0.5 * scores.baseline.log_loss.unwrap(), "{scores:?}");
        }
        assert!(height.rmse.unwrap() < 0.25 * height.baseline.rmse.unwrap(), "{height:?}");
    }

    fn the_same_plan_gives_the_same_version_on_any_number_of_threads(engine) {
        let bytes = |threads| attempt(engine, mixed(300), three_targets(), threads, &Unwatched { is_canceled: false }).unwrap().predictor.to_bytes();
        assert!(bytes(1) == bytes(3));
    }

    fn neither_batching_nor_storing_changes_a_prediction(engine) {
        let (predictor, rows) = (fit(engine, mixed(300), three_targets()).predictor, mixed(150));
        let together = outputs(&predictor, &rows);
        assert!(together == (0..rows.rows()).flat_map(|row| outputs(&predictor, &rows.select([row]))).collect::<Vec<_>>());
        assert!(together == outputs(&Predictor::from_bytes(&predictor.to_bytes()).unwrap(), &rows));
    }

    fn wild_missing_and_unseen_cells_give_probabilities_or_an_abstention(engine) {
        let predictor = fit(engine, mixed(300), three_targets()).predictor;
        let wild = |draw: f64| ["1e308", "-1e308", "", "5e-324"][(2.0 * (draw + 1.0)) as usize].to_owned();
        let rows = table(["x", "colour", "gappy"], 60, |a, b| [wild(a), wild(a * b), wild(b)]);
        for row in predictor.predict(&rows, None).unwrap().rows() {
            for classes in [&row[..2], &row[2..5]].into_iter().filter(|classes| !classes[0].is_nan()) {
                assert!((classes.iter().sum::<f32>() - 1.0).abs() < 1e-4 && classes.iter().all(|p| (0.0..=1.0).contains(p)), "{row:?}");
            }
            assert!(row[5].is_nan() || row[5].abs() < 100.0, "{row:?}");
        }
    }

    fn weights_decide_between_contradicting_rows(engine) {
        let rows = table(["x", "w", "y"], 1500, |x, draw| [x.to_string(), if draw > 0.3 { "9" } else { "1" }.into(), ((draw > 0.3) == (x > 0.0)).to_string()]);
        let predictor = fit(engine, rows, json!({"name": "m", "targets": ["y"], "columns": {"w": {"type": "weight"}}})).predictor;
        let probes = table(["x"], 40, |x, _| [(0.2 + 0.7 * x.abs()).to_string()]);
        assert!(predictor.predict(&probes, None).unwrap().outputs.column(1).mean() > Some(0.65));
    }

    fn cancellation_ends_training(engine) {
        let outcome = attempt(engine, mixed(300), three_targets(), 1, &Unwatched { is_canceled: true });
        assert_eq!(outcome.err().map(|error| error.code), Some(Code::Canceled));
    }
}
