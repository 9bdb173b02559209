use serde_json::json;

use crate::server::{Server, number};
use crate::tables::{clock, csv, disc};

#[test]
fn a_rare_class_is_on_both_sides() {
    let server = Server::start();
    let table = csv("x,y", 400, |row, dice| format!("{},{}", dice.number(), if row < 8 { "rare" } else { "usual" }));
    for seed in 0..3 {
        let version = server.fit(json!({}), &table, json!({"seed": seed, "epochs": 1, "mlp": {"members": 1}}));
        assert_eq!(
            (&version["training"]["split"], &version["samples"]["validation"]),
            (&json!("stratified"), &json!(50))
        );
        assert_eq!(version["metrics"]["y"]["validation"]["baseline"]["accuracy"], 0.98);
    }
}

#[test]
fn no_group_lies_on_both_sides() {
    // A patient's rows are identical, and the labels are arbitrary, so only a leak can score well.
    let table = csv("patient,a,b,y", 1200, |row, _| {
        let mut dice = crate::tables::Dice::new(row as u64 / 12);
        format!("p{},{},{},{}", row / 12, dice.number(), dice.number(), dice.pick(&["ill", "well"]))
    });
    let server = Server::start();
    let accuracy = |definition| {
        number(
            &server.fit(definition, &table, json!({"mlp": {"members": 4}}))["metrics"]["y"]["validation"]["accuracy"],
        )
    };
    assert!(accuracy(json!({})) > 0.95);
    assert!(accuracy(json!({"group_column": "patient"})) < 0.75);
}

#[test]
fn the_newest_rows_validate_and_are_still_learned() {
    let server = Server::start();
    // Sent newest first. Only the newest rows have the new product.
    let table = csv("at,product,y", 800, |row, dice| {
        let (product, y) = if row < 60 { ("new", 90) } else { [("small", 10), ("large", 30)][dice.below(2)] };
        format!("{},{product},{y}", clock(1440 * (800 - row)))
    });
    let version = server.fit(json!({"time_column": "at"}), &table, json!({}));
    assert_eq!((&version["training"]["split"], &version["samples"]["validation"]), (&json!("time"), &json!(100)));
    assert!(number(&version["metrics"]["y"]["validation"]["rmse"]) > 30.0);
    assert!(number(&server.predict(json!({"at": clock(1440 * 801), "product": "new"}))["value"]) > 75.0);
}

#[test]
fn a_split_column_overrules_and_test_rows_choose_nothing() {
    let table = |test_label: &str| {
        csv("x,part,y", 300, |row, dice| match (dice.number(), ["train", "Validation", "test"][row % 3]) {
            (x, "test") => format!("{},test,{test_label}", x * test_label.len() as f64),
            (x, part) => format!("{x},{part},{}", if x > 0.0 { "yes" } else { "no" }),
        })
    };
    let server = Server::start();
    let predictions = ["yes", "no"].map(|label| {
        let version = server.fit(json!({"columns": {"part": {"type": "split"}}}), &table(label), json!({"epochs": 5}));
        assert_eq!(
            ["train", "validation", "test"].map(|split| version["metrics"]["y"][split]["rows"].clone()),
            [100, 100, 100]
        );
        server.predict(json!({"x": 0.3}))
    });
    assert_eq!(predictions[0], predictions[1]);
    server.send("POST", "M/samples/csv", "x,part,y\n1,dev,no\n").refused(422, "invalid_cell", "`validation`");
}

#[test]
fn without_validation_every_row_trains_for_exactly_the_epochs() {
    let version = Server::start().fit(json!({}), &disc(200), json!({"validation_fraction": 0, "epochs": 7}));
    assert_eq!([&version["training"]["epochs"], &version["metrics"]["y"]["train"]["rows"]], [7, 200]);
    assert!(version["metrics"]["y"].get("validation").is_none());
}
