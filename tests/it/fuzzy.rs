//! The fuzzy engine's terms and rules.

use serde_json::{Value, json};

use crate::online::create;
use crate::server::{Client, Server, number};
use crate::tables::{clock, csv};

fn rules(server: &Client) -> Vec<Value> {
    server.get("M/rules").ok()["rules"].as_array().unwrap().clone()
}

#[test]
fn it_predicts_from_one_observation_grows_surer_and_abstains_elsewhere() {
    let server = Server::start();
    create(&server, "fuzzy", json!({"columns": {"lux": {"min": 0, "max": 1000}}}));
    server.upload("lux,motion,y\n10,on,on\n");
    assert_eq!(server.predict(json!({"lux": 20, "motion": "on"}))["label"], "on");
    assert!(server.predict(json!({"lux": 900, "motion": "on"}))["abstained"].as_str().unwrap().contains("no rule"));
    let first = number(&rules(&server)[0]["weight"]);
    server.upload("lux,motion,y\n10,on,on\n12,on,on\n");
    assert!(number(&rules(&server)[0]["weight"]) > first);
    server.upload(&format!("lux,motion,y\n{}", "10,on,off\n".repeat(4)));
    assert_eq!(server.predict(json!({"lux": 20, "motion": "on"}))["label"], "off");
}

#[test]
fn rules_name_declared_terms_and_only_the_columns_that_matter() {
    let server = Server::start();
    let terms = json!([{"name": "low", "shape": "ramp", "parameters": [300, 100]}, {"name": "high", "shape": "gaussian", "parameters": [700, 250]}]);
    let table = csv("lux,motion,noise,at,y", 4000, |row, dice| {
        let (lux, motion) = ([50, 800][dice.below(2)], dice.pick(&["on", "off"]));
        let is_on = lux < 100 && motion == "on" && (36..44).contains(&(row % 48));
        format!("{lux},{motion},{},{},{}", dice.number(), clock(30 * row), if is_on { "on" } else { "off" })
    });
    server.fit(json!({"columns": {"lux": {"terms": terms}}}), &table, json!({"engine": "fuzzy"}));
    let on: Vec<Value> = rules(&server).into_iter().filter(|rule| rule["label"] == "on").collect();
    assert_eq!(on.len(), 1, "{on:?}");
    assert_eq!(on[0]["text"], "at is evening [17:45 to 21:45] AND lux is low AND motion is on → y is on (1.00)");
    let explained = server
        .post(
            "M/predict",
            json!({"explain": true, "rows": [{"lux": 50, "motion": "on", "noise": 0, "at": clock(1200)}]}),
        )
        .ok();
    assert_eq!(explained["predictions"][0]["y"]["explanation"]["rules"][0]["label"], "on");
    assert!(server.get("M/versions/1/fll").text().contains("  term: high Gaussian 700"));
}

#[test]
fn what_does_not_recur_is_forgotten_and_memory_is_capped() {
    let server = Server::start();
    create(&server, "fuzzy", json!({"plan": {"fuzzy": {"half_life": 100}}}));
    server.upload("room,y\nattic,rare\nattic,rare\n");
    let daily = |rows| csv("room,y", rows, |row, _| ["hall,on", "den,off"][row % 2].into());
    server.upload(&daily(100));
    assert_eq!(server.predict(json!({"room": "attic"}))["label"], "rare");
    server.upload(&daily(1500));
    assert!(server.predict(json!({"room": "attic"}))["abstained"].is_string());

    create(&server, "fuzzy", json!({"plan": {"fuzzy": {"max_situations": 16, "simplify": 0}}}));
    server.upload(&csv("a,b,c,y", 2000, |_, dice| {
        format!("{},{},{},{}", dice.number(), dice.number(), dice.number(), dice.below(2))
    }));
    assert!((4..=36).contains(&rules(&server).len()));
}

#[test]
fn terms_split_where_the_rules_go_wrong() {
    let server = Server::start();
    let table = csv("x,y", 3000, |_, dice| {
        let x = dice.number();
        format!("{x},{}", (0.1..0.3).contains(&x))
    });
    let accuracy = |splits: bool| {
        let version =
            server.fit(json!({}), &table, json!({"epochs": 10, "fuzzy": {"terms": 3, "split_terms": splits}}));
        number(&version["metrics"]["y"]["validation"]["accuracy"])
    };
    assert!(accuracy(false) < 0.93 && accuracy(true) > 0.96);
}
