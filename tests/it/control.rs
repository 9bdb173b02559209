//! The control loop.

use serde_json::{Value, json};

use crate::online::create;
use crate::server::{Client, Server, number};
use crate::tables::csv;

/// The lamp is on, and bright, when it is dark and somebody moves.
fn taught(server: &Client, engine: &str, control: Value) {
    create(
        server,
        engine,
        json!({"targets": ["lamp", "level"], "control": control, "columns": {"level": {"type": "number", "tolerance": 20}}}),
    );
    server.upload(&csv("lux,motion,lamp,level", 800, |_, dice| {
        let (lux, motion) = (dice.below(20) + 500 * dice.below(2), dice.pick(&["on", "off"]));
        format!("{lux},{motion},{}", if lux < 100 && motion == "on" { "on,80" } else { "off,0" })
    }));
}

fn observe(server: &Client, (lux, motion): (u32, &str), (lamp, level): (&str, u32), source: Option<&str>) -> Value {
    server.post("M/observe", json!({"sample": {"lux": lux.to_string(), "motion": motion, "lamp": lamp, "level": level}, "source": source})).ok()
}

#[track_caller]
fn assert_quiet(reply: &Value, learned: bool) {
    assert_eq!((&reply["actions"], &reply["learned"]), (&json!({}), &json!(learned)), "{reply}");
}

#[test]
fn it_acts_on_a_change_and_yields_to_a_person() {
    let mut server = Server::start();
    let (dark, bright, on, off) = ((10, "on"), (510, "on"), ("on", 80), ("off", 0));
    for engine in ["fuzzy", "mlp"] {
        taught(&server, engine, json!({}));
        assert_quiet(&observe(&server, bright, off, None), true);
        let reply = observe(&server, dark, off, None);
        assert_eq!(
            (&reply["actions"]["lamp"], &reply["learned"]),
            (&json!({"label": "on"}), &json!(false)),
            "{engine}"
        );
        assert!((number(&reply["actions"]["level"]["value"]) - 80.0).abs() < 15.0, "{reply}");

        // Its own doing teaches it nothing, also after a restart.
        server.restart();
        assert_quiet(&observe(&server, dark, on, None), false);
        assert_eq!(server.sample_count(), 801);

        let reply = observe(&server, dark, off, None);
        assert!(reply["reason"].as_str().unwrap().contains("correction"), "{reply}");
        assert_quiet(&observe(&server, (12, "on"), off, None), true);
        assert_eq!(observe(&server, bright, on, None)["actions"]["lamp"]["label"], "off", "{engine}");
        assert_quiet(&observe(&server, (515, "off"), on, Some("person")), true);
        assert_quiet(&observe(&server, (515, "off"), off, Some("automation")), false);
    }
}

#[test]
fn corrections_soon_change_its_mind() {
    let server = Server::start();
    taught(&server, "fuzzy", json!({}));
    let mut fights = 0;
    for _ in 0..8 {
        observe(&server, (510, "off"), ("off", 0), None);
        if observe(&server, (10, "on"), ("off", 0), None)["actions"]["lamp"].is_object() {
            fights += 1;
            observe(&server, (10, "on"), ("on", 80), None);
            observe(&server, (10, "on"), ("off", 0), Some("person"));
        }
    }
    assert!((1..=4).contains(&fights), "{fights}");
}

#[test]
fn it_waits_for_a_stable_reading_and_takes_unknown_as_missing() {
    let server = Server::start();
    taught(&server, "fuzzy", json!({"stable_reads": 2}));
    for reading in [(10, "on"), (510, "on"), (10, "on"), (11, "on")] {
        assert_quiet(&observe(&server, reading, ("off", 75), None), false);
    }
    assert_eq!(observe(&server, (10, "on"), ("off", 75), None)["actions"], json!({"lamp": {"label": "on"}}));

    create(&server, "fuzzy", json!({}));
    assert_quiet(&server.post("M/observe", json!({"sample": {"room": "unknown", "lux": 3, "y": "on"}})).ok(), true);
    assert_quiet(&server.post("M/observe", json!({"sample": {"room": "hall", "lux": 3, "y": "unknown"}})).ok(), false);
    assert_eq!(server.export(), "room,lux,y\n,3,on\n");
    server.post("M/observe", json!({"samples": []})).refused(422, "invalid_request", "sample");
}

#[test]
fn it_takes_what_home_assistant_and_node_red_send() {
    let server = Server::start();
    let home_assistant =
        json!({"at": "2027-01-04T16:54:26.507620+01:00", "lux": "12.5", "motion": "on", "lamp": "off"});
    let node_red = json!({"lamp": "off", "lux": 12.5, "motion": "on", "at": "2027-01-04 16:54:26"});
    for (content_type, sample) in [
        ("application/octet-stream", &home_assistant),
        ("application/json; charset=utf-8", &home_assistant),
        ("application/json", &node_red),
    ] {
        taught(&server, "fuzzy", json!({}));
        let sender = server.header("Content-Type", content_type);
        let reply = sender.post("M/observe", json!({"sample": sample, "source": null}));
        // Home Assistant parses a reply of no other type.
        assert_eq!(reply.header("content-type"), "application/json");
        assert_eq!(reply.ok()["actions"]["lamp"]["label"], "on", "{sample}");
        assert_quiet(
            &sender.post("M/observe", json!({"sample": {"lux": "unknown", "lamp": "unavailable"}})).ok(),
            false,
        );
        sender.send("POST", "M/observe", "{'sample': {'motion': True}}").refused(400, "malformed_json", "not JSON");
    }
}
