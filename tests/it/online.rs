//! Models that learn each sample as it comes.

use serde_json::{Value, json};

use crate::server::{Client, ENGINES, Server, eventually, number};
use crate::tables::{Dice, clock, csv, disc, prices};

pub fn create(server: &Client, engine: &str, mut definition: Value) {
    (definition["online"], definition["plan"]["engine"]) = (json!(true), json!(engine));
    server.delete("M");
    server.create(definition);
}

fn threshold(rows: usize) -> String {
    csv("x,y", rows, |_, dice| {
        let x = dice.number();
        format!("{x},{}", if x > 0.0 { "on" } else { "off" })
    })
}

fn knows_the_threshold(server: &Client) -> bool {
    [(-0.9, "off"), (-0.4, "off"), (0.4, "on"), (0.9, "on")]
        .iter()
        .all(|(x, label)| server.predict(json!({"x": x}))["label"] == *label)
}

#[test]
fn it_abstains_at_first_and_then_beats_repeating_the_last_label() {
    let server = Server::start();
    for engine in ENGINES {
        create(&server, engine, json!({}));
        assert!(server.predict(json!({"a": 0}))["abstained"].is_string());
        server.upload(&disc(3000));
        let status = server.get("M/online").ok();
        let (overall, recent) = (&status["metrics"]["y"]["overall"], &status["metrics"]["y"]["recent"]);
        assert_eq!((&status["learned"], &overall["rows"]), (&json!(3000), &json!(3000)));
        assert!(
            number(&recent["accuracy"]) > 0.83 && number(&overall["baseline"]["accuracy"]) < 0.55,
            "{engine}: {status}"
        );

        create(&server, engine, json!({}));
        server.upload(&prices(2000));
        assert!((number(&server.predict(json!({"a": 0.5, "plan": "pro"}))["value"]) - 125.0).abs() < 3.0, "{engine}");
    }
}

/// Categories, classes, gaps and a column all appear late.
fn eventful(row: usize, dice: &mut Dice) -> Value {
    let (x, room) =
        (dice.number(), ["hall", "den", "loft"][dice.below(1 + usize::from(row > 30) + usize::from(row > 900))]);
    let y = if room == "loft" {
        "dim"
    } else if x > 0.0 {
        "on"
    } else {
        "off"
    };
    let mut sample = json!({"x": (row < 700 || dice.below(9) > 0).then_some(x), "room": room, "y": y, "z": (row > 40).then_some(5.0 * x)});
    if row > 1300 {
        sample["late"] = json!(dice.number());
    }
    sample
}

#[test]
fn neither_batching_nor_kills_change_what_is_learned() {
    let (whole, mut broken, mut dice) = (Server::start(), Server::start(), Dice::new(3));
    let samples: Vec<Value> = (0..6000).map(|row| eventful(row, &mut dice)).collect();
    let probes = csv("x,room,late", 40, |_, dice| format!("{},{},0", dice.number(), dice.pick(&["hall", "loft"])));
    for engine in ENGINES {
        [&whole, &broken].iter().for_each(|server| create(server, engine, json!({"targets": ["y", "z"]})));
        whole.post("M/samples", json!({"samples": samples})).ok();
        let mut rest = &samples[..];
        for part in 0.. {
            let Some(own) =
                rest.split_off(..(1 + dice.below(4 + 12 * part)).min(rest.len())).filter(|own| !own.is_empty())
            else {
                break;
            };
            broken.post("M/samples", json!({"samples": own})).ok();
            if dice.below(3) == 0 {
                // A change of definition writes a checkpoint.
                broken.send("PATCH", "M", "{}").ok();
            }
            if dice.below(4) == 0 {
                broken.restart();
            }
        }
        broken.restart();
        assert_eq!(broken.answers(&probes), whole.answers(&probes), "{engine}");
        assert_eq!(broken.get("M/online").ok(), whole.get("M/online").ok(), "{engine}");
        assert_eq!(whole.predict(json!({"x": 0.5, "room": "loft"}))["label"], "dim", "{engine}");
        assert_eq!(whole.predict(json!({"x": 0.5, "room": "den"}))["label"], "on", "{engine}");
    }
}

#[test]
fn a_wild_value_does_not_poison_it() {
    let mut server = Server::start();
    for engine in ENGINES {
        for wild in ["1e200,on", "inf,off\nNaN,on\n-1e308,on"] {
            create(&server, engine, json!({}));
            server.upload(&threshold(200));
            server.upload(&format!("x,y\n{wild}\n"));
            server.upload(&threshold(20));
            assert!(knows_the_threshold(&server), "{engine}");
            server.upload(&threshold(200));
            server.restart();
            assert!(knows_the_threshold(&server), "{engine}");
        }
        create(&server, engine, json!({}));
        server.upload(&format!("{}0,pro,1e200\n", prices(200)));
        server.upload(&prices(500));
        assert!((number(&server.predict(json!({"a": 0, "plan": "free"}))["value"]) - 100.0).abs() < 4.0, "{engine}");
    }
}

#[test]
fn types_and_scales_follow_the_rows() {
    let server = Server::start();
    for engine in ENGINES {
        create(&server, engine, json!({}));
        server.upload("x,y\nwarming,20\n1,21\n");
        assert!(server.predict(json!({"x": 1}))["label"].is_string(), "{engine}");
        server.upload(&csv("x,y", 800, |_, dice| format!("{x},{x}", x = dice.number())));
        assert!((number(&server.predict(json!({"x": 0.5}))["value"]) - 0.5).abs() < 0.4, "{engine}");
        server.upload(&csv("x,y", 6000, |_, dice| format!("{x},{x}", x = 5000.0 + 1000.0 * dice.number())));
        assert!((number(&server.predict(json!({"x": 5500}))["value"]) - 5500.0).abs() < 400.0, "{engine}");
    }
}

/// Readings every ten minutes. The lamp is on in the evening, and on Saturday mornings.
fn household(days: std::ops::Range<usize>, evening: std::ops::Range<usize>) -> String {
    csv("at,y", 144 * days.len(), |row, _| {
        let (day, hour) = (days.start + row / 144, row % 144 / 6);
        let is_on = evening.contains(&hour) || (day % 7 == 5 && (8..11).contains(&hour));
        format!("{},{}", clock(1440 * day + row % 144 * 10), if is_on { "on" } else { "off" })
    })
}

#[test]
fn a_household_s_habit_is_learned_followed_and_kept_through_the_week() {
    let server = Server::start();
    for engine in ["fuzzy", "mlp", "graph"] {
        create(&server, engine, json!({}));
        let lamp = |day: usize, hour: usize| {
            server.predict(json!({"at": clock(1440 * day + 60 * hour + 30)}))["label"] == "on"
        };
        server.upload(&household(0..28, 18..21));
        assert!(lamp(29, 19) && !lamp(29, 22) && !lamp(29, 13), "{engine} learns");
        server.upload(&household(28..54, 21..24));
        assert!(lamp(57, 22) && !lamp(57, 19), "{engine} follows");
        assert!(lamp(54, 9) && !lamp(57, 9), "{engine} remembers");
    }
}

#[test]
fn it_goes_on_from_a_job_s_version() {
    let mut server = Server::start();
    for engine in ENGINES {
        create(&server, "mlp", json!({}));
        server.upload(&threshold(600));
        server.train(json!({"engine": engine}));
        let of_version = server.send("POST", "M/predict/csv?version=1", threshold(30)).text();
        assert_eq!(server.answers(&threshold(30)), of_version, "{engine}");
        server.upload(&csv("x,y", 3000, |_, dice| format!("{},{}", dice.number(), "broken")));
        let before = server.answers(&threshold(30));
        server.restart();
        assert_eq!(server.answers(&threshold(30)), before, "{engine}");
        assert_eq!(
            (&server.predict(json!({"x": 0.5}))["label"], &server.get("M/online").ok()["version"]),
            (&json!("broken"), &json!(1)),
            "{engine}"
        );
    }
}

#[test]
fn pausing_stores_but_does_not_learn_and_erasing_does_not_unlearn() {
    let mut server = Server::start();
    create(&server, "mlp", json!({}));
    server.upload(&threshold(300));
    let before = server.answers(&threshold(30));
    server.send("PATCH", "M", r#"{"paused":true}"#).ok();
    assert_eq!(server.upload(&threshold(500).replace("on", "dim"))["sample_count"], 800);
    server.send("PATCH", "M", r#"{"paused":null}"#).ok();
    server.delete("M/samples").ok();
    server.restart();
    assert_eq!((server.answers(&threshold(30)), &server.get("M/online").ok()["buffered"]), (before, &json!(0)));
    server.upload(&threshold(1));
    assert!(knows_the_threshold(&server));
    server.send("PATCH", "M", r#"{"online":false}"#).ok();
    server.get("M/online").refused(409, "not_online", "PATCH");
}

#[test]
fn retention_keeps_the_newest_frees_the_disk_and_changes_no_prediction() {
    let (mut kept, all) = (Server::on_sqlite(&[]), Server::on_sqlite(&[]));
    create(&kept, "fuzzy", json!({"retention": {"max_samples": 1000}}));
    create(&all, "fuzzy", json!({}));
    let table = csv("x,note,y", 40_000, |row, dice| format!("{},{row:0200},{}", row % 10, dice.pick(&["on", "off"])));
    [&kept, &all].iter().for_each(|server| drop(server.upload(&table)));
    let size = |server: &Server| {
        ["learnd.db", "learnd.db-wal"]
            .iter()
            .map(|name| server.folder().join(name).metadata().unwrap().len())
            .sum::<u64>()
    };
    eventually(|| kept.sample_count() == 1000 && size(&kept) < 4 << 20);
    assert!(size(&all) > 8 << 20 && kept.export().lines().skip(1).eq(table.lines().skip(39_001)));
    kept.restart();
    assert_eq!(kept.answers("x\n1\n2\n"), all.answers("x\n1\n2\n"));
}
