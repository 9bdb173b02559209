//! Files as people save them: each gives the result of the clean one, or a message that names the cause.

use std::io::Write;

use serde_json::json;

use crate::server::{Server, has_warning};
use crate::tables::csv;

/// A town, a day of March 2024, an amount and a label.
fn rows() -> Vec<(&'static str, usize, f64, &'static str)> {
    (0..60)
        .map(|row| {
            (["Zürich", "Orléans", "São Paulo"][row % 3], 1 + row % 28, 250.25 * row as f64, ["no", "yes"][row / 7 % 2])
        })
        .collect()
}

fn written(separator: &str, date: fn(usize) -> String, amount: fn(f64) -> String) -> String {
    let lines =
        rows().into_iter().map(|(town, day, own, y)| [town, &date(day), &amount(own), y].join(separator) + "\n");
    ["town", "day", "amount", "y\n"].join(separator) + &lines.collect::<String>()
}

fn iso(day: usize) -> String {
    format!("2024-03-{day:02}")
}

fn grouped(amount: f64, thousands: &str, mark: &str) -> String {
    let (whole, cents) = (amount as u64, (amount.fract() * 100.0) as u64);
    if whole < 1000 {
        format!("{whole}{mark}{cents:02}")
    } else {
        format!("{}{thousands}{:03}{mark}{cents:02}", whole / 1000, whole % 1000)
    }
}

fn ways() -> Vec<(&'static str, Vec<u8>)> {
    let (plain, clean) = (|amount: f64| amount.to_string(), written(",", iso, |amount| amount.to_string()));
    let labelled = clean
        .lines()
        .enumerate()
        .map(|(row, line)| if row == 0 { format!("{line}\n") } else { format!("\"{row}\",{line}\n") });
    let texts = [
        ("tabs", written("\t", iso, plain)),
        ("bars and spaces", written(" | ", iso, plain)),
        ("decimal commas", written(";", |day| format!("{day:02}.03.2024"), |amount| grouped(amount, ".", ","))),
        (
            "thousands",
            written(",", |day| format!("3/{day}/2024"), |amount| format!("\"{}\"", grouped(amount, ",", "."))),
        ),
        ("narrow spaces", written(";", |day| format!("{day}/03/2024"), |amount| grouped(amount, "\u{202f}", ","))),
        ("named months", written(",", |day| format!("{day} Mar 2024"), plain)),
        ("aligned", written("   ", iso, |amount| format!("{amount:>9}")).replace("São Paulo", "\"São Paulo\"")),
        ("a zone's name", written(",", |day| format!("{} 00:00:00 CET", iso(day)), plain)),
        ("a mark and CRLF", format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        ("a title", format!("Sales by town\n# exported, 2024\n\n{clean}")),
        ("blank rows and columns", clean.replace('\n', ",,\n") + ",,,,,\n\n"),
        ("a short header", labelled.collect()),
        ("other case", clean.replacen("town,day", "TOWN , Day", 1).replacen("Zürich", "zürich ", 1)),
    ];
    let encoded = [
        ("UTF-16", format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("Windows", encoding_rs::WINDOWS_1252.encode(&clean).0.into_owned()),
    ];
    texts.into_iter().map(|(way, text)| (way, text.into_bytes())).chain(encoded).collect()
}

#[test]
fn every_way_of_saving_trains_and_predicts_as_the_clean_file() {
    let (server, clean, plan) = (Server::start(), written(",", iso, |amount| amount.to_string()), json!({"epochs": 2}));
    server.fit(json!({}), &clean, plan.clone());
    let expected = server.answers(&clean);
    for (way, bytes) in ways() {
        assert_eq!(server.send("POST", "M/predict/csv", &bytes).text(), expected, "predicting {way}");
    }
    for (way, bytes) in ways() {
        server.delete("M/samples").ok();
        assert_eq!(server.send("POST", "M/samples/csv", bytes).ok()["inserted"], 60, "{way}");
        server.train(plan.clone());
        assert_eq!(server.answers(&clean), expected, "training on {way}");
    }
}

#[test]
fn json_texts_are_read_as_csv_cells_are() {
    let (server, clean) = (Server::start(), written(",", iso, |amount| amount.to_string()));
    server.fit(json!({}), &clean, json!({"epochs": 2}));
    let expected = server.answers(&clean);
    let row = |(town, day, amount, y)| json!({" Town": format!(" {town} "), "day": format!("{day:02}.03.2024"), "amount": grouped(amount, ".", ","), "y": y});
    let samples: Vec<_> = rows().into_iter().map(row).collect();
    let lines: String = samples.iter().map(|sample| format!("{sample}\r\n\r\n")).collect();
    for (route, body) in [("M/samples", json!({"samples": samples}).to_string()), ("M/samples/ndjson", lines)] {
        server.delete("M/samples").ok();
        server.send("POST", route, format!("\u{feff}{body}")).ok();
        server.train(json!({"epochs": 2}));
        assert_eq!(server.answers(&clean), expected, "{route}");
    }
    let first = server.post("M/predict", json!({"rows": samples})).ok()["predictions"][9]["y"].take();
    assert_eq!(first, server.predict(json!({"town": "Zürich", "day": "2024-03-10", "amount": 2252.25})));
}

#[test]
fn what_is_ambiguous_names_the_option_that_settles_it() {
    let server = Server::start();
    server.create(json!({}));
    let amounts = "x,y\n\"1,234\",a\n\"5,678\",b\n";
    server.send("POST", "M/samples/csv", amounts).refused(422, "ambiguous_number", "?decimal=");
    server.send("POST", "M/samples/csv", "1,a\n2,b\n").refused(422, "missing_header", "?columns=");
    server.send("POST", "M/samples/csv?decimal=comma", amounts).ok();
    server.send("POST", "M/samples/csv?columns=x,y", "1,a\n").ok();
    assert_eq!(server.export(), "x,y\n1.234,a\n5.678,b\n1,a\n");

    server.upload("at,y\n01/02/2024,a\n03/04/2024,b\n");
    assert!(server.job(json!({}))["error"]["detail"].as_str().unwrap().contains("`date_order`"));
    server.send("PATCH", "M", r#"{"columns":{"at":{"date_order":"day_first"}}}"#).ok();
    assert_eq!(server.train(json!({}))["columns"][2]["latest"], "2024-04-03T00:00:00");
}

#[test]
fn a_rare_spelling_joins_its_category_and_two_common_ones_stay_apart() {
    let server = Server::start();
    server.create(json!({}));
    server.upload(&csv("x,y", 101, |row, _| {
        format!("{},1", if row == 100 { "new  york" } else { ["New York", "mW", "MW", "New York"][row % 4] })
    }));
    let top = &server.get("M/columns").ok()["columns"][0]["top"];
    assert_eq!(
        *top,
        json!([{"value": "New York", "count": 51}, {"value": "MW", "count": 25}, {"value": "mW", "count": 25}])
    );
}

#[test]
#[cfg(target_os = "linux")]
fn gzip_that_expands_hugely_is_refused_in_little_memory() {
    let server = Server::start();
    server.fit(json!({}), "x,y\n1,a\n2,b\n", json!({"epochs": 1}));
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(&[b'1'; 8 << 20]).unwrap();
    let (bomb, client) = (encoder.finish().unwrap().repeat(256), server.header("content-encoding", "gzip"));
    for route in [
        "M/samples",
        "M/samples/csv",
        "M/samples/ndjson",
        "M/predict",
        "M/predict/csv",
        "M/observe",
        "M/jobs",
        "/v2/models/m/infer",
    ] {
        assert_eq!(client.send("POST", route, &bomb).status, 413, "{route}");
    }
    client.send("POST", "/v1/models/import", &bomb).refused(422, "invalid_export", "not a learnd export");
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.id().as_raw_nonzero())).unwrap();
    let kilobytes: usize = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(kilobytes < 400_000, "{kilobytes}");
}

#[test]
fn what_looks_like_data_but_is_not_is_passed_over_or_reported() {
    let server = Server::start();
    server.create(json!({}));
    server.upload("#group,a,b\n,x,y\n,TRUE,1\n,TRUE,2\n\n#group,a,b\n,x,y\n,true,\\N\n,true,3\n");
    let columns = server.get("M/columns").ok()["columns"].take();
    assert_eq!((&columns[0]["top"], &columns[1]["type"]), (&json!([{"value": "TRUE", "count": 4}]), &json!("number")));

    let table = csv("day,x,y", 60, |row, _| {
        format!("{},{},2{}", iso(1 + row % 28), if row % 9 == 0 { -999 } else { row as i32 }, row % 3)
    });
    let version = server.fit(json!({}), &(table + ",,1260\n"), json!({"epochs": 1}));
    assert!(
        has_warning(&version, "possible_missing_marker") && has_warning(&version, "possible_total_row"),
        "{}",
        version["warnings"]
    );
    assert_eq!(server.predict(json!({"day": 20240321, "x": 1})), server.predict(json!({"day": "2024-03-21", "x": 1})));
    server.post("M/predict", json!({"rows": [{"day": 45372, "x": 1}]})).refused(422, "invalid_cell", "not a timestamp");
}
