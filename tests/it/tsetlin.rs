//! The Tsetlin engine, and the rules that it shows.

use serde_json::{Value, json};

use crate::server::{Client, Server, number};
use crate::tables::{Dice, csv, disc, prices};

const VARIANTS: [&str; 4] = ["classic", "weighted", "fuzzy_pattern", "graded"];

fn bits(value: usize, count: usize) -> String {
    (0..count).rev().map(|bit| (value >> bit & 1).to_string()).collect::<Vec<_>>().join(",")
}

fn predict_labels(server: &Client, rows: &str) -> Vec<String> {
    server.send("POST", "M/predict/csv?probabilities=false", rows).text().lines().skip(1).map(String::from).collect()
}

#[test]
fn every_variant_maps_four_bits_to_two_without_error() {
    let server = Server::start();
    let answer = |pattern: usize| format!("{},{}", u8::from(pattern == 0b0010), u8::from(pattern == 0b1101));
    let pattern = |row: usize| [row / 3 % 16, 0b0010, 0b1101][row % 3];
    let table = csv("a,b,c,d,first,second", 48, |row, _| format!("{},{}", bits(pattern(row), 4), answer(pattern(row))));
    for variant in VARIANTS {
        let plan = json!({"validation_fraction": 0, "tsetlin": {"variant": variant, "clauses": 32, "tolerance": 1}});
        server.fit(json!({"targets": ["first", "second"]}), &table, plan);
        let all = csv("a,b,c,d", 16, |row, _| bits(row, 4));
        assert_eq!(predict_labels(&server, &all), (0..16).map(answer).collect::<Vec<_>>(), "{variant}");
    }
}

#[test]
fn noisy_xor_is_learned_through_forty_percent_of_wrong_labels() {
    let (server, header) = (Server::start(), "a,b,c,d,e,f,g,h,i,j,k,l");
    let xor = |pattern: usize| (pattern >> 11 ^ pattern >> 10) & 1;
    server.create(json!({}));
    server.upload(&csv(&format!("{header},y"), 5000, |_, dice| {
        let pattern = dice.below(4096);
        format!("{},{}", bits(pattern, 12), xor(pattern) ^ usize::from(dice.below(10) < 4))
    }));
    let section = json!({"variant": "classic", "clauses": 10, "threshold": 15, "specificity": 3.9, "boost": false});
    let mut correct = [0, 1, 2, 3, 4].map(|seed| {
        server.train(json!({"seed": seed, "epochs": 200, "validation_fraction": 0, "tsetlin": section}));
        let labels = predict_labels(&server, &csv(header, 4096, |row, _| bits(row, 12)));
        labels.iter().enumerate().filter(|(pattern, label)| **label == xor(*pattern).to_string()).count()
    });
    correct.sort_unstable();
    assert!(correct[2] * 100 >= 4096 * 99, "{correct:?}");
}

fn all_rules(server: &Client) -> Vec<Value> {
    let (mut rules, mut cursor) = (Vec::new(), Some("0".to_owned()));
    while let Some(at) = cursor {
        let page = server.get(&format!("M/versions/1/rules?limit=50&cursor={at}")).ok();
        rules.extend(page["rules"].as_array().unwrap().clone());
        cursor = page["next_cursor"].as_str().map(String::from);
    }
    rules
}

fn vote(rule: &Value, row: &Value) -> f64 {
    let holds = |condition: &Value| {
        let (cell, value) = (&row[condition["column"].as_str().unwrap()], &condition["value"]);
        let bound = || value.as_str().unwrap().parse::<f64>().unwrap();
        match condition["operator"].as_str().unwrap() {
            ">" => cell.as_f64().is_some_and(|own| own > bound()),
            "<=" => cell.as_f64().is_some_and(|own| own <= bound()),
            "=" => cell == value,
            "!=" => cell != value,
            "missing" => cell.is_null(),
            _ => !cell.is_null(),
        }
    };
    let failures = rule["conditions"].as_array().unwrap().iter().filter(|condition| !holds(condition)).count() as f64;
    let weight = number(&rule["weight"]);
    let cost = if rule["tolerant"] == true { 1.0 } else { weight.abs() };
    weight.signum() * (weight.abs() - cost * failures).max(0.0)
}

#[test]
fn the_listed_rules_give_the_engines_own_votes_and_probabilities() {
    let server = Server::start();
    let draw = |dice: &mut Dice| json!({"lux": (dice.below(8) > 0).then(|| dice.below(4000) as f64 / 10.0), "room": dice.pick(&["hall", "den", "loft"])});
    let table = csv("lux,room,y", 600, |_, dice| {
        let row = draw(dice);
        let is_on = row["lux"].as_f64().is_none_or(|lux| lux < 150.0) && row["room"] != "loft";
        format!("{},{},{}", row["lux"], row["room"], if is_on != (dice.below(20) == 0) { "on" } else { "off" })
    });
    for variant in VARIANTS {
        server.fit(json!({}), &table, json!({"tsetlin": {"variant": variant, "clauses": 80}}));
        let (rules, mut dice, mut points) = (all_rules(&server), Dice::new(1), Vec::new());
        let rows: Vec<Value> = (0..100).map(|_| draw(&mut dice)).collect();
        let reply = server.post("M/predict", json!({"rows": rows, "explain": true})).ok();
        for (row, prediction) in rows.iter().zip(reply["predictions"].as_array().unwrap()) {
            let [off, on] = ["off", "on"].map(|label| {
                rules.iter().filter(|rule| rule["label"] == label).map(|rule| vote(rule, row)).sum::<f64>()
            });
            if prediction["y"]["abstained"].is_string() {
                assert!(variant == "graded" && off <= 0.0 && on <= 0.0);
                continue;
            }
            let explanation = &prediction["y"]["explanation"];
            assert_eq!(explanation["votes"], json!({"off": off, "on": on}), "{variant}");
            assert!(
                explanation["rules"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .all(|rule| rule["tolerant"] == true || vote(rule, row) != 0.0)
            );
            points.push((on - off, number(&prediction["y"]["probabilities"]["on"])));
        }
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        assert!(points.windows(2).all(|pair| pair[0].1 <= pair[1].1 + 1e-5) && points[0].1 < 0.3, "{variant}");
    }
}

#[test]
fn rules_read_in_the_users_words_with_one_bound_on_each_side() {
    let server = Server::start();
    server.fit(json!({}), &disc(1500), json!({"tsetlin": {"max_literals": 6}}));
    let rules = all_rules(&server);
    assert!(rules[0]["text"].as_str().unwrap().contains(" → ") && number(&rules[0]["precision"]) > 0.8, "{}", rules[0]);
    for rule in &rules {
        let sides: Vec<_> = rule["conditions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|own| format!("{}{}", own["column"], own["operator"]))
            .collect();
        assert_eq!(sides.iter().collect::<std::collections::HashSet<_>>().len(), sides.len(), "{rule}");
    }
    server.train(json!({"epochs": 1}));
    server.get("M/rules").refused(422, "unsupported", "`tsetlin` and `fuzzy`");
}

#[test]
fn every_variant_learns_a_number() {
    let server = Server::start();
    for variant in VARIANTS {
        let version = server.fit(json!({}), &prices(800), json!({"tsetlin": {"variant": variant}}));
        assert!(number(&version["metrics"]["y"]["validation"]["r2"]) > 0.9, "{variant}: {}", version["metrics"]);
    }
}

#[test]
fn a_graded_machine_may_answer_none_of_the_classes() {
    let server = Server::start();
    let table = csv("a,b,c,d,y", 60, |row, _| ["0,0,1,0,first", "1,1,0,1,second"][row % 2].into());
    server.fit(json!({}), &table, json!({"validation_fraction": 0, "tsetlin": {"variant": "graded", "clauses": 32}}));
    assert_eq!(server.predict(json!({"a": 0, "b": 0, "c": 1, "d": 0}))["label"], "first");
    assert_eq!(server.predict(json!({"a": 1, "b": 0, "c": 1, "d": 1}))["abstained"], "the row is none of the classes");
}
