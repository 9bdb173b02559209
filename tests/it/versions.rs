use serde_json::json;

use crate::server::{Server, number};
use crate::tables::{csv, disc, prices};

#[test]
fn scores_stand_beside_their_baseline() {
    let server = Server::start();
    let scores = &server.fit(json!({}), &disc(1000), json!({}))["metrics"]["y"]["validation"];
    assert!(number(&scores["accuracy"]) > 0.93 && number(&scores["baseline"]["accuracy"]) < 0.6, "{scores}");
    let scores = &server.fit(json!({}), &prices(1000), json!({}))["metrics"]["y"]["validation"];
    assert!(number(&scores["rmse"]) < 1.0 && (number(&scores["baseline"]["rmse"]) - 11.5).abs() < 1.0, "{scores}");
}

#[test]
fn versions_are_activated_rolled_back_and_deleted() {
    let server = Server::start();
    let row = json!({"a": 0.5, "b": 0.5, "noise": 0});
    server.fit(json!({}), &disc(200), json!({"epochs": 2}));
    let first = server.predict(row.clone());
    server.train(json!({"epochs": 9}));
    assert_ne!(server.predict(row.clone()), first);
    assert_eq!(server.post("M/predict", json!({"rows": [row], "version": 1})).ok()["predictions"][0]["y"], first);
    assert_eq!(server.job(json!({"epochs": 1, "activate": "never"}))["activated"], false);

    assert_eq!(server.send("PUT", "M/active", r#"{"version":1}"#).ok()["active_version"], 1);
    assert_eq!(server.predict(row.clone()), first);
    server.send("PUT", "M/active", r#"{"version":9}"#).refused(404, "version_not_found", "9");
    server.delete("M/versions/1").refused(409, "version_active", "activate another");
    server.delete("M/versions/2").expect(204);
    server.post("M/predict", json!({"rows": [row], "version": 2})).refused(404, "version_not_found", "2");
    let page = server.get("M/versions?limit=1").ok();
    assert_eq!((&page["versions"][0]["version"], &page["next_cursor"]), (&json!(3), &json!("3")));
    assert_eq!(server.get("M/versions?cursor=3").ok()["versions"][0]["active"], true);
}

#[test]
fn if_better_compares_on_rows_newer_than_the_active_version() {
    let server = Server::start();
    let line = |rows, slope: f64| {
        csv("x,y", rows, |_, dice| Some(dice.number()).map(|x| format!("{x},{}", slope * x)).unwrap())
    };
    server.fit(json!({}), &line(200, 1.0), json!({}));
    let attempt = |plan| {
        let job = server.job(plan);
        (job["activated"] == true, job["activation_reason"].as_str().unwrap().to_owned())
    };
    let (activated, reason) = attempt(json!({"activate": "if_better"}));
    assert!(!activated && reason.contains("only 0"), "{reason}");
    server.upload(&line(300, 1.0));
    assert!(!attempt(json!({"activate": "if_better", "epochs": 1, "mlp": {"learning_rate": 1e-6}})).0);
    server.upload(&line(900, -1.0));
    let (activated, reason) = attempt(json!({"activate": "if_better"}));
    assert!(activated && reason.contains("rmse"), "{reason}");
}
