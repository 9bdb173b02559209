use serde_json::{Value, json};

use crate::server::{Server, has_warning, number};
use crate::tables::{clock, csv, prices};

fn column<'a>(holder: &'a Value, name: &str) -> &'a Value {
    holder["columns"].as_array().unwrap().iter().find(|column| column["name"] == name).unwrap()
}

#[test]
fn columns_go_by_name() {
    let server = Server::start();
    server.create(json!({}));
    server.upload(&csv("z,a,y", 100, |row, dice| format!("{},{},{}", 9 * (row % 2), dice.number(), row % 2)));
    server.upload(&csv("y,A , z", 100, |row, dice| format!("{},{},{}", row % 2, dice.number(), 9 * (row % 2))));
    server.train(json!({}));
    let prediction = server.predict(json!({"a": 0, "z": 9}));
    assert_eq!((&prediction["label"], &prediction), (&json!("1"), &server.predict(json!({"Z": "9", "a": 0.0}))));
    let reply = server.send("POST", "M/predict/csv", "a,z\n0,9\n").text();
    assert_eq!(
        reply.trim().rsplit(',').next().unwrap().parse::<f64>().unwrap(),
        number(&prediction["probabilities"]["1"])
    );
    server.send("POST", "M/samples/csv", "a,A,y\n1,2,0\n").refused(422, "duplicate_column", "twice");
}

#[test]
fn spellings_of_a_label_are_one_class_but_codes_stay_distinct() {
    let server = Server::start();
    for (labels, classes) in [(r#"1,1.0,"1",0,null"#, ["0", "1"]), (r#""01","1","01","1""#, ["01", "1"])] {
        server.delete("M");
        server.create(json!({}));
        let rows: Vec<String> = labels.split(',').enumerate().map(|(x, y)| format!(r#"{{"x":{x},"y":{y}}}"#)).collect();
        server.send("POST", "M/samples", format!(r#"{{"samples":[{}]}}"#, rows.join(","))).ok();
        server.train(json!({"epochs": 1}));
        assert!(server.predict(json!({"x": 1}))["probabilities"].as_object().unwrap().keys().eq(classes));
    }
}

#[test]
fn types_are_inferred_from_all_rows_and_useless_columns_are_left_out() {
    let server = Server::start();
    let table = csv("n,lux,state,country,at,c,note,y", 200, |row, dice| {
        let lux = ["error", "NA", "unavailable"].get(row).map_or(dice.number().to_string(), ToString::to_string);
        let (state, country) = (dice.pick(&["on", "off"]), dice.pick(&["NA", "ZA"]));
        format!("{row},{lux},{state},{country},{},0.1,text {row},{}", clock(97 * row), dice.number())
    });
    let version = server.fit(json!({}), &table, json!({"epochs": 2}));
    for holder in [&server.get("M/columns").ok(), &version] {
        let types = ["lux", "state", "at", "y"].map(|name| column(holder, name)["type"].clone());
        assert_eq!(types, ["number", "category", "timestamp", "number"]);
        assert_eq!([&column(holder, "lux")["missing"], &column(holder, "country")["missing"]], [3, 0]);
        for (name, reason) in [("n", "counts the rows"), ("c", "constant"), ("note", "nearly unique")] {
            assert!(column(holder, name)["unused"].as_str().unwrap().contains(reason));
        }
    }
    let row = |c: f64| json!({"lux": "21.5", "state": "on", "country": "NA", "at": clock(5), "c": c});
    assert_eq!(server.predict(row(0.1)), server.predict(row(0.2)));
    assert!(has_warning(&version, "unused_column") && has_warning(&version, "no_better_than_baseline"));
}

#[test]
fn being_missing_is_learned_from() {
    let server = Server::start();
    let table = csv("lux,y", 300, |row, dice| match row % 3 {
        0 => format!("{},broken", dice.pick(&["", "-200", "unknown"])),
        1 => format!("{},dark", dice.below(10)),
        _ => format!("{},bright", 500 + dice.below(100)),
    });
    server.fit(json!({"columns": {"lux": {"missing": [-200]}}}), &table, json!({}));
    for (row, label) in [(json!({}), "broken"), (json!({"lux": -200}), "broken"), (json!({"lux": 0}), "dark")] {
        assert_eq!(server.predict(row)["label"], label);
    }
}

#[test]
fn a_habit_across_midnight_is_learned_in_the_senders_local_time() {
    let server = Server::start();
    let table = csv("at,y", 4000, |_, dice| {
        let minute = if dice.below(4) == 0 { 1410 + dice.below(60) } else { dice.below(1440) };
        let is_on = !(10..1430).contains(&(minute % 1440));
        format!("{}{},{is_on}", clock(1440 * dice.below(60) + minute), dice.pick(&["+09:00", "-05:00"]))
    });
    server.fit(json!({}), &table, json!({}));
    for (time, label) in [("23:56", "true"), ("00:04", "true"), ("23:20", "false"), ("15:00", "false")] {
        assert_eq!(server.predict(json!({"at": format!("2024-03-20T{time}:00+02:00")}))["label"], label, "{time}");
    }
}

#[test]
fn several_targets_of_mixed_types_are_masked_one_by_one() {
    let server = Server::start();
    let table = csv("x,y,side", 400, |row, dice| match dice.number() {
        x if row % 2 == 0 => format!("{x},{},", 50.0 * x),
        x => format!("{x},,{}", if x > 0.0 { "right" } else { "left" }),
    });
    let version = server.fit(json!({"targets": ["y", "side"]}), &table, json!({}));
    let prediction = &server.post("M/predict", json!({"rows": [{"x": 0.5}]})).ok()["predictions"][0];
    assert!((number(&prediction["y"]["value"]) - 25.0).abs() < 3.0, "{prediction}");
    assert_eq!((&prediction["side"]["label"], &version["samples"]["used"]), (&json!("right"), &json!(400)));
    server.send("POST", "M/samples/csv", "x,z\n1,2\n").refused(422, "missing_target", "`y`");
}

#[test]
fn one_class_is_a_named_error_and_three_rows_train_without_scores() {
    let server = Server::start();
    server.create(json!({}));
    server.post("M/jobs", json!({})).refused(409, "no_samples", "samples");
    server.upload("x,y\n1,off\n2,off\n");
    let error = &server.job(json!({}))["error"];
    assert!(
        error["code"] == "single_class" && error["detail"].as_str().unwrap().contains("`off` (2 samples)"),
        "{error}"
    );
    server.upload("x,y\n3,on\n");
    let version = server.train(json!({}));
    assert!(has_warning(&version, "no_validation") && version["metrics"]["y"].get("validation").is_none());
}

#[test]
fn a_targets_type_is_pinned_once_it_has_been_served() {
    let server = Server::start();
    server.fit(json!({}), "x,y\n1,0\n2,1\n3,0\n", json!({"epochs": 1}));
    server.upload("x,y\n4,2\n");
    server.train(json!({"epochs": 1}));
    assert_eq!(server.predict(json!({"x": 1}))["probabilities"].as_object().unwrap().len(), 3);
}

#[test]
fn a_column_that_decides_the_target_is_called_a_leak() {
    let server = Server::start();
    let leaky = csv("x,refund,y", 300, |row, dice| {
        format!("{},{},{}", dice.number(), (row % 2) * (1 + dice.below(90)), row % 2)
    });
    let version = server.fit(json!({}), &leaky, json!({"epochs": 2}));
    let leaks: Vec<_> =
        version["warnings"].as_array().unwrap().iter().filter(|warning| warning["code"] == "possible_leak").collect();
    assert!(leaks.len() == 1 && leaks[0]["column"] == "refund", "{leaks:?}");
    assert!(!has_warning(&server.fit(json!({}), &prices(300), json!({"epochs": 2})), "possible_leak"));
}
