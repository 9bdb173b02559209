use serde_json::{Value, json};

use crate::server::{Server, has_warning, number};
use crate::tables::csv;

fn weighted() -> Value {
    json!({"columns": {"w": {"type": "weight"}}})
}

/// The feature says nothing, so the probabilities are the weighted class proportions.
fn coin(heads: &[f64], tails: f64) -> String {
    csv("x,w,y", 1200, |row, _| match row % 2 {
        0 => format!("{},{:e},heads", row / 4 % 2, heads[row / 2 % heads.len()]),
        _ => format!("{},{tails:e},tails", row / 4 % 2),
    })
}

#[test]
fn weights_count_with_their_sign_in_training_and_in_scores() {
    let server = Server::start();
    for (plan, trained) in [(json!({}), 0.75), (json!({"ignore_negative_weights": true}), 0.8)] {
        let version = server.fit(weighted(), &coin(&[8.0, -2.0], 1.0), plan);
        assert!((number(&server.predict(json!({"x": 0}))["probabilities"]["heads"]) - trained).abs() < 0.04);
        assert!((number(&version["class_proportions"]["y"]["heads"]) - 0.75).abs() < 1e-6);
        let scores = &version["metrics"]["y"]["train"];
        assert!(
            (number(&scores["accuracy"]) - trained).abs() < 0.03
                && number(&scores["effective_rows"]) < 0.6 * number(&scores["rows"]),
            "{scores}"
        );
    }
}

#[test]
fn scaling_all_weights_changes_nothing() {
    let server = Server::start();
    let [plain, scaled] = [1.0, 1e-6].map(|unit| {
        server.fit(weighted(), &coin(&[unit, 3.0 * unit], unit), json!({"epochs": 5}));
        number(&server.predict(json!({"x": 0}))["probabilities"]["heads"])
    });
    assert!((plain - scaled).abs() < 1e-5);
}

#[test]
fn a_slighted_class_is_reported_and_normalization_cures_it() {
    let server = Server::start();
    assert!(has_warning(&server.fit(weighted(), &coin(&[1e-4], 1.0), json!({"epochs": 1})), "slight_class_weight"));
    let version = server.train(json!({"weight_normalization": "equal_num_events"}));
    assert!(
        !has_warning(&version, "slight_class_weight")
            && (number(&version["class_proportions"]["y"]["heads"]) - 0.5).abs() < 1e-6
    );
    let [train, validation] = ["train", "validation"].map(|split| number(&version["metrics"]["y"][split]["log_loss"]));
    assert!((train - validation).abs() < 0.02 && train > 0.65, "both losses use the same weights");
}

#[test]
fn a_class_whose_weights_cancel_is_a_named_error() {
    let server = Server::start();
    server.create(weighted());
    server.upload(&coin(&[1.0, -1.0], 1.0));
    let error = &server.job(json!({}))["error"];
    assert!(error["code"] == "invalid_weights" && error["detail"].as_str().unwrap().contains("`heads`"), "{error}");
}
