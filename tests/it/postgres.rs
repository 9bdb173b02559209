//! Several instances on one PostgreSQL database. `.ci/test-postgres` starts one and runs these too.

use std::process::Command;

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::server::{Client, Server, eventually, execute, run};
use crate::tables::{csv, disc};

/// The URL of a server on which tests may create databases, without a database's name. If it is set, every test uses it.
pub const SERVER: &str = "LEARND_TEST_POSTGRES";
/// A command that takes `stop` or `start` for that server.
const CONTROL: &str = "LEARND_TEST_POSTGRES_CONTROL";

pub fn new_database() -> String {
    let (server, name) = (std::env::var(SERVER).unwrap(), format!("learnd_test_{:x}", rand::random::<u64>()));
    execute(&format!("{server}/postgres"), &format!("CREATE DATABASE {name}"));
    format!("{server}/{name}")
}

fn control(action: &str) {
    assert!(
        Command::new("sh")
            .arg("-c")
            .arg(format!("{} {action}", std::env::var(CONTROL).unwrap()))
            .status()
            .unwrap()
            .success()
    );
}

fn start_job(client: &Client, plan: Value) -> String {
    format!("/v1/jobs/{}", client.post("M/jobs", plan).expect(202)["id"].as_str().unwrap())
}

fn long_plan() -> Value {
    json!({"epochs": 100_000, "max_seconds": 4, "mlp": {"members": 1}})
}

#[test]
#[ignore = "needs PostgreSQL, and restarts it"]
fn three_instances_lose_and_double_nothing_through_kills_and_a_restart() {
    let url = new_database();
    let (mut worker, mut taker, server) = (
        Server::on_postgres(&url, &[]),
        Server::on_postgres(&url, &["--train-threads", "0"]),
        Server::on_postgres(&url, &["--train-threads", "0"]),
    );
    server.create(json!({}));
    taker.upload(&disc(1000));
    server.train(json!({"epochs": 2}));
    let (probes, job) = (disc(20), start_job(&server, long_plan()));
    eventually(|| server.get(&job).ok()["progress"]["epoch"].as_u64() > Some(0));

    let (large, resent) = (disc(120_000), taker.header("Idempotency-Key", "large"));
    let _cut_off = resent.begin("M/samples/csv", &large[..large.len() * 9 / 10]);
    worker.kill();
    taker.kill();
    let before = server.answers(&probes);
    control("stop");
    assert_eq!(server.answers(&probes), before);
    server.send("POST", "M/samples/csv", disc(10)).refused(503, "unavailable", "database");
    assert_eq!((server.get("/health").status, server.get("/health/ready").status), (200, 503));
    control("start");

    eventually(|| server.get("/health/ready").status == 200);
    assert_eq!(server.sample_count(), 1000);
    taker.restart_with(&[]);
    for client in [&taker, &server] {
        assert_eq!(client.header("Idempotency-Key", "large").upload(&large)["sample_count"], 121_000);
    }
    let ended = server.get(&format!("{job}?wait=120")).ok();
    assert_eq!(
        (&ended["status"], &ended["version"], &ended["attempts"]),
        (&json!("succeeded"), &json!(2), &json!(2)),
        "{ended}"
    );
    worker.restart();
    assert_eq!(server.get("M/versions").ok()["versions"].as_array().unwrap().len(), 2);
    eventually(|| [&worker, &taker].iter().all(|other| other.answers(&probes) == server.answers(&probes)));
    assert_ne!(server.answers(&probes), before);
    assert_eq!(server.export().lines().count(), 121_001);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stale_worker_cannot_publish_and_any_instance_can_cancel() {
    let url = new_database();
    let stale = Server::on_postgres(&url, &[]);
    stale.create(json!({}));
    stale.upload(&disc(1000));
    let job = start_job(&stale, long_plan());
    eventually(|| stale.get(&job).ok()["progress"]["epoch"].as_u64() > Some(0));
    kill_process(stale.id(), Signal::STOP).unwrap();
    let other = Server::on_postgres(&url, &[]);
    eventually(|| other.get(&job).ok()["attempts"] == 2);
    kill_process(stale.id(), Signal::CONT).unwrap();
    assert_eq!(stale.get(&format!("{job}?wait=120")).ok()["version"], 1);

    let (watcher, job) =
        (Server::on_postgres(&url, &["--train-threads", "0"]), start_job(&other, json!({"epochs": 1_000_000})));
    eventually(|| watcher.get(&job).ok()["status"] == "running");
    watcher.send("POST", &format!("{job}/cancel"), "").ok();
    eventually(|| (stale.log() + &other.log()).lines().any(|line| line.contains(r#""job":2,"code":"canceled""#)));
    assert_eq!(watcher.get("M/versions").ok()["versions"].as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn activation_and_deletion_reach_every_instance() {
    let url = new_database();
    let [first, second] = [(); 2].map(|()| Server::on_postgres(&url, &[]));
    first.fit(json!({}), &disc(200), json!({"epochs": 1}));
    let serving = || second.post("M/predict", json!({"rows": []}));
    assert_eq!(serving().ok()["version"], 1);
    first.train(json!({"epochs": 2}));
    eventually(|| serving().ok()["version"] == 2);
    first.send("PUT", "M/active", r#"{"version":1}"#).ok();
    eventually(|| serving().ok()["version"] == 1);
    first.delete("M").expect(204);
    eventually(|| serving().status == 404);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_online_model_learns_the_same_whichever_instance_is_asked() {
    let (url, alone) = (new_database(), Server::on_sqlite(&[]));
    let instances = [(); 3].map(|()| Server::on_postgres(&url, &[]));
    let definition = json!({"online": true, "retrain": {"after_samples": 700}, "retention": {"max_samples": 500}, "plan": {"activate": "never", "epochs": 1}});
    alone.create(definition.clone());
    instances[0].create(definition);
    for part in 0..24 {
        alone.upload(&disc(20 + part));
        instances[part % 3].upload(&disc(20 + part));
    }
    eventually(|| instances.iter().all(|own| own.answers(&disc(50)) == alone.answers(&disc(50))));
    eventually(|| {
        instances[1].sample_count() == 500 && instances[1].get("/v1/jobs").ok()["jobs"][0]["status"] == "succeeded"
    });
    assert_eq!(instances[2].get("/v1/jobs").ok()["jobs"].as_array().unwrap().len(), 1);
    assert_eq!(instances[2].export().lines().count(), 501);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_data_directory_migrates_whole() {
    let (mut old, url) = (Server::on_sqlite(&[]), new_database());
    let table = csv("id,a,y", 400, |row, dice| format!("r{row},{},{}", dice.number(), dice.below(2)));
    old.fit(json!({"online": true, "columns": {"id": {"type": "id"}}}), &table, json!({"epochs": 2}));
    old.upload("id,a,y\nr7,5,1\nnew,2,0\n");
    let state = |client: &Client| {
        (
            client.export(),
            client.answers(&table),
            ["M", "M/versions", "M/online", "/v1/jobs"].map(|path| client.get(path).ok()),
        )
    };
    let before = state(&old);
    old.kill();
    let migrate = || run(&["migrate", "--data-dir", old.folder().to_str().unwrap(), "--database-url", &url]);
    assert_eq!(migrate().0, 0);
    assert!(migrate().2.contains("already holds models"));
    let new = Server::on_postgres(&url, &[]);
    assert_eq!(state(&new), before);
    assert_eq!(new.upload("id,y\nr8,1\nnewer,0\n")["updated"], 1);
    assert_eq!(new.job(json!({"epochs": 1}))["id"], "2");
    assert!(
        run(&["serve", "--database-url", &url, "--listen", "127.0.0.1:0", "--predict-key", "k"])
            .2
            .contains("--api-key")
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn commits_are_synchronous_even_where_the_database_says_otherwise() {
    let url = new_database();
    execute(&url, &format!("ALTER DATABASE {} SET synchronous_commit = off", url.rsplit('/').next().unwrap()));
    let server = Server::on_postgres(&url, &[]);
    execute(&url, "ALTER TABLE blocks ADD CHECK (current_setting('synchronous_commit') = 'on')");
    server.create(json!({}));
    assert_eq!(server.upload(&disc(10))["sample_count"], 10);
}
