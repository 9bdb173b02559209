use serde_json::{Value, json};

use crate::server::{Client, Server, eventually, has_warning, number};
use crate::tables::disc;

/// Starts a job that would run for hours, and returns its path once it has made progress.
pub fn endless_job(client: &Client) -> String {
    let reply = client.post("M/jobs", json!({"epochs": 1_000_000}));
    reply.expect(202);
    let path = reply.header("location").to_owned();
    eventually(|| client.get(&path).ok()["progress"]["epoch"].as_u64() > Some(1));
    path
}

#[test]
fn a_running_job_reports_progress_and_can_be_canceled() {
    let server = Server::start();
    server.create(json!({}));
    server.upload(&disc(500));
    let path = endless_job(&server);
    assert_eq!(server.get(&format!("{path}?wait=0.05")).ok()["status"], "running");
    assert_eq!(server.job(json!({"epochs": 2}))["status"], "succeeded", "a long job holds up no other");
    assert_eq!(server.post(&format!("{path}/cancel"), json!({})).ok()["status"], "canceled");
    eventually(|| server.log().contains("\"canceled\""));
    assert_eq!(server.get("M/versions").ok()["versions"].as_array().unwrap().len(), 1);
    assert_eq!(server.get("/v1/jobs?model=m&status=canceled").ok()["jobs"].as_array().unwrap().len(), 1);
    server.get(&format!("{path}?wait=301")).refused(422, "invalid_request", "300");
}

#[test]
fn events_follow_a_job_to_its_end() {
    let server = Server::start();
    server.create(json!({}));
    server.upload(&disc(500));
    let job = server.post("M/jobs", json!({"epochs": 1_000_000, "max_seconds": 1}));
    let reply = server.get(&format!("{}/events", job.header("location")));
    assert_eq!(reply.header("content-type"), "text/event-stream");
    let events: Vec<Value> =
        reply.text().lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect();
    assert!(events.is_sorted_by_key(|event| number(&event["progress"]["fraction"])));
    assert_eq!(events.last().unwrap()["status"], "succeeded");
    let version = server.get("M/versions/1").ok();
    assert!(version["training"]["stopped_by"] == "max_seconds" && has_warning(&version, "max_seconds"));
}

#[test]
fn a_job_sees_only_the_samples_stored_when_it_was_created() {
    let mut server = Server::with(&["--train-threads", "0"]);
    server.create(json!({}));
    server.upload(&disc(100));
    let path = server.post("M/jobs", json!({"epochs": 1})).header("location").to_owned();
    server.upload(&disc(40));
    assert_eq!(server.get(&path).ok()["status"], "queued");
    server.restart_with(&[]);
    assert_eq!(server.get(&format!("{path}?wait=100")).ok()["status"], "succeeded");
    assert_eq!(
        [&server.get("M/versions/1").ok()["samples"]["total"], &server.get("M").ok()["samples_since_training"]],
        [100, 40]
    );
}

#[test]
fn the_thread_count_and_the_resolved_plan_give_the_same_version() {
    let mut plan = json!({"epochs": 3});
    let predictions = ["1", "3"].map(|threads| {
        let server = Server::with(&["--train-threads", threads]);
        plan = server.fit(json!({}), &disc(3000), plan.clone())["plan"].take();
        server.send("POST", "M/predict/csv", disc(50)).text()
    });
    assert_eq!(predictions[0], predictions[1]);
}
