use std::process::Command;

use serde_json::json;

use crate::jobs::endless_job;
use crate::server::{BINARY, Client, Server, eventually, execute};
use crate::tables::disc;

fn state(client: &Client) -> [String; 4] {
    [
        client.send("POST", "M/predict/csv", disc(20)).text(),
        client.get("M").text(),
        client.get("M/versions").text(),
        client.export(),
    ]
}

#[test]
fn a_kill_loses_nothing() {
    let mut server = Server::start();
    server.fit(json!({}), &disc(300), json!({"epochs": 3}));
    server.upload(&disc(7));
    let before = state(&server);
    server.restart();
    assert_eq!(state(&server), before);
}

#[test]
fn a_job_that_is_killed_again_and_again_fails_while_the_old_version_serves() {
    let mut server = Server::start();
    server.fit(json!({}), &disc(300), json!({"epochs": 3}));
    let (before, path) = (state(&server), endless_job(&server));
    for attempt in 1..=3 {
        eventually(|| {
            Some(server.get(&path).ok()).is_some_and(|job| job["status"] == "running" && job["attempts"] == attempt)
        });
        server.restart();
        assert_eq!(state(&server), before);
    }
    assert_eq!(server.get(&format!("{path}?wait=100")).ok()["error"]["code"], "interrupted");
}

#[test]
fn a_clean_stop_queues_a_running_job_without_counting_the_attempt() {
    let mut server = Server::start();
    server.create(json!({}));
    server.upload(&disc(300));
    let path = endless_job(&server);
    assert!(server.terminate());
    server.restart_with(&["--train-threads", "0"]);
    let job = server.get(&path).ok();
    assert_eq!((&job["status"], &job["attempts"]), (&json!("queued"), &json!(0)));
}

#[test]
fn a_second_process_on_the_directory_is_refused() {
    let server = Server::on_sqlite(&[]);
    let second =
        Command::new(BINARY).args(["--listen", "127.0.0.1:0", "--data-dir"]).arg(server.folder()).output().unwrap();
    assert!(!second.status.success() && String::from_utf8_lossy(&second.stderr).contains("another learnd"));
}

#[test]
fn an_append_that_fails_halfway_leaves_nothing_behind() {
    let server = Server::on_sqlite(&[]);
    server.create(json!({}));
    server.upload(&disc(10));
    let (before, url) = (server.export(), format!("sqlite://{}", server.folder().join("learnd.db").display()));
    execute(&url, "CREATE TRIGGER fault BEFORE INSERT ON blocks BEGIN SELECT RAISE(ABORT, 'fault'); END");
    server.send("POST", "M/samples/csv", disc(5)).expect(500);
    execute(&url, "DROP TRIGGER fault");
    assert_eq!((server.sample_count(), server.export()), (10, before));
    assert_eq!(server.upload(&disc(5))["sample_count"], 15);
}
