//! Windows, forecasts and recurrent graphs.

use serde_json::{Value, json};

use crate::server::{Client, Server, number};
use crate::tables::{Dice, clock, csv};

fn predict(server: &Client, rows: &[Value]) -> Vec<Value> {
    let reply = server.post("M/predict", json!({"rows": rows})).ok();
    reply["predictions"].as_array().unwrap().iter().map(|prediction| prediction["y"].clone()).collect()
}

#[test]
fn the_xor_of_two_earlier_inputs_is_learned() {
    let (server, mut seen) = (Server::start(), vec![0; 7]);
    let table = csv("x,y", 6000, |row, dice| {
        seen.push(dice.below(2));
        format!("{},{}", seen[row + 7], seen[row + 4] ^ seen[row])
    });
    for engine in ["graph", "mlp", "tsetlin"] {
        let version =
            server.fit(json!({"sequence": {"window": 12}}), &table, json!({"engine": engine, "test_fraction": 0.2}));
        assert!(number(&version["metrics"]["y"]["test"]["accuracy"]) >= 0.99, "{engine}: {}", version["metrics"]);
        assert_eq!(version["training"]["split"], "time");
        let answers = predict(&server, &(0..13).map(|step| json!({"x": u8::from(step == 4)})).collect::<Vec<_>>());
        assert!(answers[..11].iter().all(|answer| answer["abstained"].as_str().unwrap().contains("`window`")));
        assert_eq!((&answers[11]["label"], &answers[12]["label"]), (&json!("1"), &json!("0")), "{engine}");
    }
}

/// A daily wave on the meter's own scale, which heat raises.
fn load(size: f64, hour: usize, heat: f64) -> f64 {
    size * (3.0 + (hour as f64 * std::f64::consts::TAU / 24.0).sin() + heat)
}

fn meters() -> (Value, String) {
    let definition = json!({"time_column": "at", "group_column": "meter", "sequence": {"window": 24, "horizon": 6},
        "columns": {"heat": {"known_ahead": true}}});
    let table = csv("at,meter,heat,echo,y", 2400, |row, dice| {
        let (meter, size) = [("small", 1.0), ("middle", 30.0), ("large", 1000.0)][row % 3];
        let heat = dice.number();
        // `echo` gives the target away, but is not known ahead.
        format!("{},{meter},{heat},{y:.4},{y:.4}", clock(row / 3 * 60), y = load(size, row / 3, heat))
    });
    (definition, table)
}

/// 30 hours of history, and then 8 of the future. Returns the rows and their true values.
fn history(meter: &str, size: f64) -> (Vec<Value>, Vec<f64>) {
    let mut dice = Dice::new(5);
    let row = |hour: usize| {
        let heat = dice.number();
        let (mut row, y) = (json!({"at": clock(hour * 60), "meter": meter, "heat": heat}), load(size, hour, heat));
        if hour < 1030 {
            (row["y"], row["echo"]) = (json!(y), json!(y));
        }
        (row, y)
    };
    (1000..1038).map(row).unzip()
}

#[test]
fn one_model_forecasts_series_of_every_size_from_what_is_known_ahead() {
    let (server, (definition, table)) = (Server::start(), meters());
    for engine in ["graph", "mlp"] {
        let version = server.fit(definition.clone(), &table, json!({"engine": engine, "epochs": 10}));
        let scores = &version["metrics"]["y"]["validation"];
        assert!(number(&scores["rmse"]) < 0.2 * number(&scores["persistence"]["rmse"]), "{engine}: {scores}");
        for (meter, size, slack) in [("small", 1.0, 0.3), ("large", 1000.0, 0.3), ("new", 200.0, 0.6)] {
            let (rows, truth) = history(meter, size);
            let answers = predict(&server, &rows);
            assert!(answers[23]["abstained"].as_str().unwrap().contains("`window`"));
            assert!(
                (24..36).all(|at| (number(&answers[at]["value"]) - truth[at]).abs() < slack * size),
                "{engine}, {meter}: {answers:?}"
            );
            assert!(answers[36]["abstained"].as_str().unwrap().contains("`horizon`"));
        }
    }
}

#[test]
fn a_forecast_sees_only_the_past_of_its_own_series() {
    let (server, (definition, table)) = (Server::start(), meters());
    for engine in ["graph", "tsetlin"] {
        server.fit(definition.clone(), &table, json!({"engine": engine, "epochs": 2}));
        let (rows, other) = (history("small", 1.0).0, history("large", 1000.0).0);
        let alone = predict(&server, &rows);

        let mut mixed: Vec<Value> = other.into_iter().chain(rows.clone()).rev().collect();
        mixed.truncate(2 * rows.len() - 3);
        assert!(predict(&server, &mixed).into_iter().take(rows.len()).rev().eq(alone.clone()), "{engine}");

        let mut changed = rows.clone();
        (changed[27]["y"], changed[27]["echo"]) = (json!(9.0), json!(900.0));
        let after = predict(&server, &changed);
        assert!(after[..28] == alone[..28] && after[28] != alone[28], "{engine}");

        // A row that is left out is a step of missing cells.
        let (mut gappy, mut blank) = (rows.clone(), rows.clone());
        gappy.remove(31);
        blank.remove(10);
        assert_eq!(predict(&server, &gappy)[33], alone[34], "{engine}");
        assert!(predict(&server, &blank)[23]["value"].is_number(), "{engine}");
    }
}

#[test]
fn series_that_are_too_short_are_a_named_error() {
    let server = Server::start();
    server.create(json!({"group_column": "g", "sequence": {"window": 10, "horizon": 1}}));
    server.upload(&csv("g,y", 200, |row, dice| format!("s{},{}", row / 10, dice.number())));
    let error = &server.job(json!({"engine": "graph"}))["error"];
    assert!(error["code"] == "too_few_samples" && error["detail"].as_str().unwrap().contains("`window`"), "{error}");
}
