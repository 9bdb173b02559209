use serde_json::{Value, json};

use crate::server::{Server, has_warning, number};
use crate::tables::{csv, disc, prices};

#[test]
fn an_unseen_category_warns_and_a_misspelled_column_is_refused() {
    let server = Server::start();
    server.fit(json!({}), &prices(200), json!({}));
    let predict = |row: Value| server.post("M/predict", json!({"rows": [row]}));
    let reply = predict(json!({"a": 0, "plan": "team", "extra": [1]})).ok();
    assert!(
        has_warning(&reply, "unseen_category")
            && (90.0..130.0).contains(&number(&reply["predictions"][0]["y"]["value"]))
    );
    predict(json!({"a": 0, "plna": "pro"})).refused(422, "missing_column", "did you mean `plan`");
    predict(json!({"plan": "pro"})).refused(422, "missing_column", "`a`");
    predict(json!({"a": "cheap", "plan": "pro"})).refused(422, "invalid_cell", "`cheap`");
    for wild in [json!(null), json!(1e300), json!(-1e300)] {
        assert!(number(&server.predict(json!({"a": wild, "plan": null}))["value"]).abs() < 1000.0);
    }
    server.post("M/predict", json!({"rows": [], "probability": false})).refused(
        422,
        "unknown_field",
        "`probabilities`",
    );
}

#[test]
fn a_csv_reply_keeps_columns_and_reports_in_headers() {
    let server = Server::start();
    let table = csv("id,plan,y", 60, |row, _| format!("{row},{}", ["free,yes", "pro,no"][row % 2]));
    server.fit(json!({"columns": {"id": {"type": "id"}}}), &table, json!({}));
    let reply = server.send(
        "POST",
        "M/predict/csv?keep=note,y&probabilities=false",
        "note,plan,id,y\n=x,free,007,no\n1.50,pro,8,\n",
    );
    assert_eq!(reply.text(), "id,note,y_actual,y\n007,'=x,no,yes\n8,1.50,,no\n");
    let reply = server.send("POST", "M/predict/csv", "plan\nÜber\n");
    assert!(reply.text().starts_with("y,y_probability_no,y_probability_yes\n"));
    let warnings: Value = serde_json::from_str(reply.header("learnd-warnings")).unwrap();
    assert!(reply.header("learnd-version") == "1" && warnings[0]["message"].as_str().unwrap().contains("Über"));
}

#[test]
fn an_error_late_in_a_csv_is_not_a_cut_off_reply() {
    let server = Server::start();
    server.fit(json!({}), &disc(100), json!({"epochs": 1, "mlp": {"hidden": [4]}}));
    assert_eq!(server.send("POST", "M/predict/csv", disc(60_000)).text().lines().count(), 60_001);
    let problem =
        server.send("POST", "M/predict/csv", disc(60_000) + "1,oops,1,in\n").refused(422, "invalid_cell", "`oops`");
    assert_eq!(problem["line"], 60_002);
}

#[test]
fn a_threshold_applies_at_once() {
    let server = Server::start();
    server.fit(json!({}), &disc(300), json!({"epochs": 5}));
    let row = json!({"a": 0.8, "b": 0.5, "noise": 0});
    let inside = number(&server.predict(row.clone())["probabilities"]["in"]);
    for (threshold, label) in [(inside * 0.99, "in"), (inside * 1.01, "out")] {
        server
            .send("PATCH", "M", json!({"columns": {"y": {"positive": "in", "threshold": threshold}}}).to_string())
            .ok();
        assert_eq!(server.predict(row.clone())["label"], label);
    }
}

#[test]
fn contributions_add_up_and_find_the_true_effects() {
    let server = Server::start();
    server.fit(json!({}), &prices(1000), json!({}));
    let reply = server.post("M/predict", json!({"rows": [{"a": -0.5, "plan": "pro"}], "explain": true})).ok();
    let (prediction, explanation) = (&reply["predictions"][0]["y"], &reply["predictions"][0]["y"]["explanation"]);
    let [a, plan] = ["a", "plan"].map(|column| number(&explanation["contributions"][column]));
    assert!((a + 5.0).abs() < 1.5 && (plan - 10.0).abs() < 2.0, "{explanation}");
    assert!((number(&explanation["baseline"]) + a + plan - number(&prediction["value"])).abs() < 1e-3);
}
