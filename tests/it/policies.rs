//! Retraining and retention.

use serde_json::{Value, json};

use crate::server::{Client, Server, eventually};
use crate::tables::{csv, disc};

fn ended_job(server: &Client, id: usize) -> Value {
    eventually(|| server.get(&format!("/v1/jobs/{id}")).status == 200);
    server.get(&format!("/v1/jobs/{id}?wait=120")).ok()
}

#[test]
fn retraining_promotes_only_a_better_version_and_respects_a_rollback() {
    let server = Server::start();
    server.create(json!({"retrain": {"after_samples": 100}}));
    server.upload(&disc(100));
    assert_eq!(ended_job(&server, 1)["activated"], true);
    server.upload(&disc(3000));
    assert_eq!(ended_job(&server, 2)["activated"], true);
    server.send("PATCH", "M", r#"{"plan":{"epochs":1,"mlp":{"hidden":[1]}}}"#).ok();
    server.upload(&disc(400));
    assert_eq!(ended_job(&server, 3)["activated"], false);

    server.send("PUT", "M/active", r#"{"version":3}"#).ok();
    server.send("PATCH", "M", r#"{"plan":null,"retrain":{"after_samples":null,"after_seconds":1}}"#).ok();
    server.upload(&disc(401));
    assert!(ended_job(&server, 4)["activation_reason"].as_str().unwrap().contains("by hand"));
    assert_eq!(server.get("M").ok()["active_version"], 3);
}

#[test]
fn retention_removes_old_results_but_never_the_active_version() {
    let server = Server::start();
    server.fit(json!({}), &disc(100), json!({"epochs": 1}));
    (0..3).for_each(|_| drop(server.train(json!({"epochs": 1, "activate": "never"}))));
    let listed = |path: &str, list: &str, field: &str| {
        json!(server.get(path).ok()[list].as_array().unwrap().iter().map(|own| &own[field]).collect::<Vec<_>>())
    };
    server.send("PATCH", "M", r#"{"retention":{"max_versions":2,"max_jobs":1}}"#).ok();
    eventually(|| {
        listed("M/versions", "versions", "version") == json!([4, 1]) && listed("/v1/jobs", "jobs", "id") == json!(["4"])
    });
    server
        .send("PATCH", "M", r#"{"retention":{"max_version_seconds":1,"max_job_seconds":1,"max_sample_seconds":1}}"#)
        .ok();
    eventually(|| {
        listed("M/versions", "versions", "version") == json!([1])
            && listed("/v1/jobs", "jobs", "id") == json!([])
            && server.sample_count() == 0
    });
    assert!(server.predict(json!({"a": 0, "b": 0, "noise": 0}))["label"].is_string());
}

#[test]
fn an_expired_sample_takes_its_updates_and_its_key_along() {
    let server = Server::start();
    server.create(json!({"columns": {"id": {"type": "id"}}}));
    server.upload(&csv("id,y", 10, |row, _| format!("r{row},old")));
    server.upload("id,y\nr0,new\nr9,new\n");
    server.send("PATCH", "M", r#"{"retention":{"max_samples":2}}"#).ok();
    eventually(|| server.export() == "id,y\nr8,old\nr9,new\n");
    assert_eq!(server.upload("id,y\nr0,back\n")["inserted"], 1);
}
