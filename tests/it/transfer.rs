//! Exports, imports, backups, and the formats that every later build must open.

use std::sync::Arc;

use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use crate::server::{Client, ENGINES, Server, execute, run};
use crate::tables::{Dice, clock, csv};

const FIXTURES: &str = "tests/fixtures/format-1";

fn table(rows: usize) -> String {
    csv("id,at,a,plan,y,z", rows, |row, dice| {
        let (a, plan) = (dice.number(), dice.pick(&["free", "pro", ""]));
        format!(
            "r{row},{},{a},{plan},{},{}",
            clock(60 * row),
            if (a > 0.0) == (plan == "pro") { "yes" } else { "no" },
            3.0 * a
        )
    })
}

/// A small version of each engine, in the order of [`ENGINES`].
fn train_each(server: &Client, mut definition: serde_json::Value) {
    (definition["targets"], definition["columns"]) = (json!(["y", "z"]), json!({"id": {"type": "id"}}));
    server.create(definition);
    server.upload(&table(300));
    for section in [
        json!({"mlp": {"hidden": [8], "bins": 4}}),
        json!({"graph": {"edges": [{"from": "input", "to": "output"}]}}),
        json!({"tsetlin": {"clauses": 10, "bins": 4}}),
        json!({"fuzzy": {"terms": 3}}),
    ] {
        let mut plan = section;
        plan["epochs"] = json!(3);
        server.train(plan);
    }
}

#[test]
fn an_export_predicts_identically_on_another_server() {
    for definition in [json!({}), json!({"time_column": "at", "sequence": {"window": 3, "horizon": 2}})] {
        let (source, target) = (Server::start(), Server::start());
        train_each(&source, definition);
        for version in 1..=ENGINES.len() {
            let export = source.get(&format!("M/versions/{version}/export")).bytes;
            assert_eq!(target.send("POST", "/v1/models/import?add=true", &export).expect(201)["version"], version);
            assert_eq!(
                target.answers(&table(40)),
                source.send("POST", &format!("M/predict/csv?version={version}"), table(40)).text()
            );
            target.send("POST", "/v1/models/import", &export).refused(409, "model_exists", "?name=");
        }
        assert_eq!(target.sample_count(), 0);
    }
}

/// Makes the checksums of an export and of the version inside it right again.
fn reseal(bytes: &mut [u8]) {
    for tag in [b"LRNV", b"LRNX"] {
        if let Some(start) = bytes.windows(4).position(|own| own == tag) {
            let checksum = xxh3_64(&bytes[start + 14..]);
            bytes[start + 6..start + 14].copy_from_slice(&checksum.to_le_bytes());
        }
    }
}

#[test]
fn a_damaged_or_lying_export_is_refused_or_harmless() {
    let (server, mut dice) = (Server::start(), Dice::new(0));
    server.send("POST", "/v1/models/import", "not an export").refused(422, "invalid_export", "not a learnd export");
    for engine in ENGINES {
        let export = std::fs::read(format!("{FIXTURES}/{engine}.learnd")).unwrap();
        server.send("POST", "/v1/models/import", &export[..export.len() - 1]).refused(
            422,
            "invalid_export",
            "checksum",
        );
        let newer = [&export[..4], &[9], &export[5..]].concat();
        server.send("POST", "/v1/models/import", newer).refused(422, "unsupported", "upgrade learnd");
        let start = export.windows(4).position(|own| own == b"LRNV").unwrap() + 14;
        // Small integers follow a field's name, and are the sizes and indices.
        let sizes: Vec<usize> = (start..export.len())
            .filter(|&at| export[at] < 0x20 && (export[at - 1].is_ascii_lowercase() || export[at - 1] >> 4 == 9))
            .collect();
        for _ in 0..60 {
            let mut lie = export.clone();
            lie[sizes[dice.below(sizes.len())]] = [0, 1, 2, 63, 127][dice.below(5)];
            reseal(&mut lie);
            let status = server.send("POST", "/v1/models/import?add=true", lie).status;
            assert!(
                status == 422 || (status == 201 && server.send("POST", "M/predict/csv", table(5)).status < 500),
                "{engine}: {status}"
            );
        }
    }
}

#[test]
fn a_backup_made_while_serving_restores() {
    let (server, folder) = (Server::on_sqlite(&[]), Arc::new(tempfile::tempdir().unwrap()));
    train_each(&server, json!({"online": true}));
    let _under_way = server.begin("M/samples/csv", &table(40_000));
    let (backup, target) = (server.folder().join("copy"), folder.path().to_str().unwrap());
    let restore = |bytes: &[u8], more: &[&str]| {
        std::fs::write(&backup, bytes).unwrap();
        run(&[&["restore", backup.to_str().unwrap(), "--data-dir", target], more].concat())
    };
    let bytes = server.get("/v1/backup").bytes;
    assert!(restore(&bytes[..bytes.len() / 2], &[]).2.contains("not a whole learnd database"));
    assert_eq!(restore(&bytes, &[]).0, 0);
    assert!(restore(&bytes, &[]).2.contains("--force"));
    assert_eq!(restore(&bytes, &["--force"]).0, 0);
    let restored = Server::on(folder.clone(), Vec::new(), &[]);
    assert!(restore(&bytes, &["--force"]).2.contains("another learnd"));
    assert_eq!((restored.export(), restored.answers(&table(40))), (server.export(), server.answers(&table(40))));
}

#[test]
fn damage_is_reported_and_a_newer_database_refused() {
    let mut server = Server::on_sqlite(&[]);
    train_each(&server, json!({}));
    server.kill();
    let url = format!("sqlite://{}/learnd.db", server.folder().display());
    execute(&url, "UPDATE versions SET data = substr(data, 1, 100) WHERE number = 4");
    server.restart();
    server.send("POST", "M/predict/csv", table(1)).refused(500, "damaged", "version 4");
    server.send("PUT", "M/active", r#"{"version":1}"#).ok();
    server.answers(&table(1));
    server.kill();
    execute(&url, "UPDATE _sqlx_migrations SET version = 999");
    assert!(
        run(&["serve", "--listen", "127.0.0.1:0", "--data-dir", server.folder().to_str().unwrap()])
            .2
            .contains("newer than this build")
    );
}

/// Processors round differently, so numbers need only be close.
#[track_caller]
fn assert_alike(actual: &str, file: &str) {
    let expected = std::fs::read_to_string(format!("{FIXTURES}/{file}")).unwrap();
    let is_close = |(a, b): (&str, &str)| {
        a == b || a.parse::<f64>().is_ok_and(|a| b.parse::<f64>().is_ok_and(|b| (a - b).abs() < 1e-3))
    };
    assert!(
        actual.lines().count() == expected.lines().count()
            && actual.split([',', '\n']).zip(expected.split([',', '\n'])).all(is_close),
        "{file}"
    );
}

/// Released fixtures are never made again. `LEARND_WRITE_FIXTURES=1` writes those of a new format.
#[test]
fn what_the_first_format_stored_still_opens() {
    if std::env::var_os("LEARND_WRITE_FIXTURES").is_some() {
        write_fixtures();
    }
    let (folder, rows) =
        (Arc::new(tempfile::tempdir().unwrap()), std::fs::read_to_string(format!("{FIXTURES}/rows.csv")).unwrap());
    std::fs::copy(format!("{FIXTURES}/learnd.db"), folder.path().join("learnd.db")).unwrap();
    let (server, importer) = (Server::on(folder, Vec::new(), &[]), Server::start());
    assert_alike(&server.export(), "samples.csv");
    for (version, engine) in (1..).zip(ENGINES) {
        assert_alike(
            &server.send("POST", &format!("M/predict/csv?version={version}"), &rows).text(),
            &format!("{engine}.csv"),
        );
        assert_alike(
            &server.send("POST", &format!("/v1/models/{engine}/predict/csv"), &rows).text(),
            &format!("{engine}-online.csv"),
        );
        server.get(&format!("M/versions/{version}/evaluation")).ok();
        importer
            .send("POST", "/v1/models/import?add=true", std::fs::read(format!("{FIXTURES}/{engine}.learnd")).unwrap())
            .expect(201);
        assert_alike(&importer.answers(&rows), &format!("{engine}.csv"));
    }
    assert_alike(&server.send("POST", "/v1/models/forecast/predict/csv", &rows).text(), "forecast.csv");
    assert_eq!(server.get("/v1/jobs").ok()["jobs"].as_array().unwrap().len(), 5);
    assert_eq!(server.upload("id,y\nr5,maybe\n")["updated"], 1);
}

fn write_fixtures() {
    let (server, rows) = (Server::on_sqlite(&[]), table(12));
    std::fs::create_dir_all(FIXTURES).unwrap();
    let write = |file: &str, bytes: Vec<u8>| std::fs::write(format!("{FIXTURES}/{file}"), bytes).unwrap();
    let answers = |path: &str| server.send("POST", path, &rows).bytes;
    let other = |name: &str, mut definition: serde_json::Value| {
        (definition["name"], definition["targets"]) = (json!(name), json!(["y", "z"]));
        server.post("/v1/models", definition).expect(201);
        server.send("POST", &format!("/v1/models/{name}/samples/csv"), table(100)).ok();
    };
    train_each(&server, json!({}));
    server.upload("id,a\nr3,0.25\n");
    for (version, engine) in (1..).zip(ENGINES) {
        write(&format!("{engine}.learnd"), server.get(&format!("M/versions/{version}/export")).bytes);
        write(&format!("{engine}.csv"), answers(&format!("M/predict/csv?version={version}")));
        other(
            engine,
            json!({"online": true, "plan": if engine == "tsetlin" { json!({"tsetlin": {"clauses": 10}}) } else { json!({"engine": engine}) }}),
        );
        server.send("PATCH", &format!("/v1/models/{engine}"), "{}").ok();
        write(&format!("{engine}-online.csv"), answers(&format!("/v1/models/{engine}/predict/csv")));
    }
    other("forecast", json!({"time_column": "at", "sequence": {"window": 3, "horizon": 2}}));
    server.post("/v1/models/forecast/jobs?wait=60", json!({"epochs": 2, "graph": {"members": 1}})).expect(202);
    write("forecast.csv", answers("/v1/models/forecast/predict/csv"));
    write("samples.csv", server.export().into());
    write("learnd.db", server.get("/v1/backup").bytes);
    write("rows.csv", rows.into());
}
