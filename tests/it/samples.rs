use std::io::Write;

use serde_json::json;

use crate::server::{Server, eventually};
use crate::tables::csv;

fn numbered(rows: usize) -> String {
    csv("id,x,note,y", rows, |row, dice| {
        format!("{row},{},some words to make the row longer,{}", dice.number(), row % 2)
    })
}

#[test]
fn every_route_stores_the_same_cells() {
    let server = Server::start();
    server.create(json!({}));
    let summary = server.upload("x,y\n3,a\n3.0,\n");
    assert_eq!(
        summary,
        json!({"inserted": 2, "updated": 0, "unlabeled": 1, "rejected": 0, "sample_count": 2, "errors": []})
    );
    server.post("M/samples", json!({"samples": [{"Y": "a", " x": "3"}, {"x": 3.0, "y": null}]})).ok();
    server.send("POST", "M/samples/ndjson", "{\"x\":3,\"y\":\"a\"}\n{\"x\":3e0,\"y\":\"unavailable\"}").ok();
    assert_eq!(server.export(), format!("x,y\n{}", "3,a\n3,\n".repeat(3)));
}

#[test]
fn a_gzipped_body_is_read_on_any_route() {
    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let server = Server::start();
    let client = server.header("content-encoding", "gzip");
    client.send("POST", "/v1/models", gzip(r#"{"name":"m","targets":["y"]}"#)).expect(201);
    assert_eq!(client.send("POST", "M/samples/csv", gzip(&numbered(500))).ok()["inserted"], 500);
    let whole = gzip(&numbered(500));
    client.send("POST", "M/samples/csv", &whole[..whole.len() - 20]).refused(400, "malformed_request", "decompressed");
    server.header("content-encoding", "br").send("POST", "M/samples/csv", "x").refused(
        415,
        "unsupported_encoding",
        "gzip",
    );
    assert_eq!(server.sample_count(), 500);
}

#[test]
fn a_bad_row_far_into_an_upload_stores_nothing() {
    let server = Server::start();
    server.create(json!({"columns": {"x": {"type": "number"}}}));
    let problem =
        server.send("POST", "M/samples/csv", numbered(80_000) + "1,oops,,0\n").refused(422, "invalid_cell", "`oops`");
    assert_eq!((&problem["line"], &problem["column"]), (&json!(80_002), &json!("x")));
    assert_eq!((server.sample_count(), server.export()), (0, "y\n".into()));
    server.upload(&numbered(80_000));
    assert_eq!(server.export(), numbered(80_000));
}

#[test]
fn an_unfinished_upload_is_unseen_blocks_nobody_and_leaves_nothing() {
    let server = Server::start();
    server.create(json!({}));
    let stalled = server.begin("M/samples/csv", &numbered(80_000));
    assert_eq!(server.upload("x,y\n1,0\n")["sample_count"], 1);
    drop(stalled);
    eventually(|| server.log().contains("malformed_request"));
    assert_eq!(server.export(), "x,y\n1,0\n");
}

#[test]
fn a_partial_upload_commits_good_rows_while_it_stays_open() {
    let server = Server::start();
    server.create(json!({}));
    let mut stream = server.begin("M/samples/ndjson?partial=true", "{\"x\":1,\"y\":0}\nnot json\n");
    eventually(|| server.sample_count() == 1);
    stream.send("{\"x\":2,\"y\":1}\n");
    let summary = stream.finish();
    assert_eq!([&summary["inserted"], &summary["rejected"], &summary["errors"][0]["line"]], [2, 1, 2]);
}

#[test]
fn an_idempotency_key_makes_a_retry_harmless() {
    let mut server = Server::start();
    server.create(json!({}));
    for (key, body) in [("small", numbered(3)), ("large", numbered(60_000))] {
        let first = server.header("idempotency-key", key).upload(&body);
        server.restart();
        assert_eq!(server.header("idempotency-key", key).upload(&body), first);
        server.header("idempotency-key", key).send("POST", "M/samples/csv", body + "9,9,,0\n").refused(
            422,
            "idempotency_mismatch",
            "new key",
        );
    }
    let client = server.header("idempotency-key", "json");
    let send = || client.post("M/samples", json!({"samples": [{"x": 1, "y": 0}]})).ok();
    assert_eq!([send(), send()].map(|summary| summary["sample_count"].clone()), [60_004, 60_004]);
}

#[test]
fn a_broken_partial_upload_resumes_under_its_key() {
    let server = Server::start();
    server.create(json!({}));
    let client = server.header("idempotency-key", "k");
    let broken = client.begin("M/samples/csv?partial=true", "x,y\n1,a\n2,b\n3,");
    eventually(|| server.sample_count() == 2);
    client.send("POST", "M/samples/csv?partial=true", "x,y\n").refused(409, "request_in_progress", "");
    drop(broken);
    eventually(|| server.log().contains("malformed_request"));
    assert_eq!(client.send("POST", "M/samples/csv?partial=true", "x,y\n1,a\n2,b\n3,c\n").ok()["inserted"], 3);
    assert_eq!(server.export(), "x,y\n1,a\n2,b\n3,c\n");
}

#[test]
fn a_stored_id_is_updated_and_a_missing_cell_erases_nothing() {
    let server = Server::start();
    server.create(json!({"columns": {"id": {"type": "id"}}}));
    server.upload("id,x\na,1\nb,2\na,3\n");
    let summary =
        server.post("M/samples", json!({"samples": [{"id": "b", "y": "late", "x": null}, {"id": "a", "x": 3}]})).ok();
    assert_eq!([&summary["inserted"], &summary["updated"], &summary["sample_count"]], [0, 2, 2]);
    assert_eq!(server.export(), "id,x,y\na,3,\nb,2,late\n");
    assert_eq!(server.get("M").ok()["samples_since_training"], 4, "the unchanged duplicate is not logged");
    server.send("POST", "M/samples/csv", "id,x\n,1\n").refused(422, "missing_id", "`id`");
}

#[test]
fn a_large_upload_with_ids_can_be_sent_twice() {
    let server = Server::start();
    server.create(json!({"columns": {"id": {"type": "id"}}}));
    server.upload(&numbered(50_000));
    let summary = server.upload(&(numbered(50_000) + "7,0.5,new,1\n50000,0,last,0\n"));
    assert_eq!([&summary["inserted"], &summary["updated"], &summary["sample_count"]], [1, 50_001, 50_001]);
    assert_eq!(server.export().lines().nth(8), Some("7,0.5,new,1"));
}

#[test]
fn long_ids_stay_exact() {
    let server = Server::start();
    server.create(json!({"columns": {"id": {"type": "id"}}}));
    server.upload("id,x,y\n9007199254740992,1,a\n9007199254740993,2,b\n007,3,a\n");
    let again = r#"{"samples":[{"id":9007199254740992},{"id":9007199254740993},{"id":"007"}]}"#;
    assert_eq!(server.send("POST", "M/samples", again).ok()["updated"], 3);
    server.train(json!({"epochs": 1}));
    let reply = server.send("POST", "M/predict/csv", server.export()).text();
    let ids: Vec<&str> = reply.lines().map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!(ids, ["id", "9007199254740992", "9007199254740993", "007"]);
}

#[test]
fn samples_are_erased_by_id_or_all_at_once() {
    let server = Server::start();
    server.create(json!({"columns": {"user": {"type": "id"}, "day": {"type": "id"}}}));
    server.upload("user,day,y\nann,1,a\nann,2,b\nbo,1,c\nbo,2,d\n");
    server.upload("user,day,y\nann,1,changed\n");
    server.delete("M/samples?usr=ann").refused(422, "invalid_request", "nothing was erased");
    server.send("DELETE", "M/samples", r#"{"id":"ann"}"#).refused(422, "invalid_request", "nothing was erased");
    assert_eq!(server.delete("M/samples?user=ann").ok(), json!({"deleted": 2, "sample_count": 2}));
    assert_eq!(server.delete("M/samples?user=bo&day=2").ok()["deleted"], 1);
    assert_eq!(server.upload("user,day,y\nann,1,\n")["inserted"], 1);
    assert_eq!(server.export(), "user,day,y\nbo,1,c\nann,1,\n");
    assert_eq!(server.delete("M/samples").ok(), json!({"deleted": 2, "sample_count": 0}));
}

#[test]
fn concurrent_small_appends_each_land_once() {
    let server = Server::start();
    server.create(json!({}));
    std::thread::scope(|scope| {
        for sender in 0..8 {
            let client = &server.client;
            scope.spawn(move || {
                (0..50)
                    .for_each(|row| drop(client.post("M/samples", json!({"samples": [{"y": sender * 50 + row}]})).ok()))
            });
        }
    });
    let mut stored: Vec<u32> = server.export().lines().skip(1).map(|line| line.parse().unwrap()).collect();
    stored.sort_unstable();
    assert_eq!(stored, (0..400).collect::<Vec<_>>());
}

#[test]
fn csv_exports_hold_no_formulas_and_ndjson_exports_are_exact() {
    let server = Server::start();
    server.create(json!({}));
    let sample =
        json!({"=a": "=1+1", "b": -1.5, "c": "say \"hi\",\nthen", "d": true, "e": null, "f": "007", "y": "@x"});
    server.post("M/samples", json!({"samples": [sample]})).ok();
    assert_eq!(server.export(), "'=a,b,c,d,e,f,y\n'=1+1,-1.5,\"say \"\"hi\"\",\nthen\",true,,007,'@x\n");
    let exported = server.get("M/samples/ndjson");
    assert_eq!(exported.ok(), sample);
    server.delete("M/samples").ok();
    server.send("POST", "M/samples/ndjson", &exported.bytes).ok();
    assert_eq!(server.get("M/samples/ndjson").bytes, exported.bytes);
}

#[test]
fn keys_of_any_length_tell_their_samples_apart() {
    let (server, id) = (Server::start(), json!({"type": "id"}));
    server.create(json!({"columns": {"a": id, "b": id, "c": id, "d": id}}));
    // Random, since PostgreSQL would compress anything else.
    let mut dice = crate::tables::Dice::new(0);
    let [a, b, c, d] = [(); 4].map(|()| (0..1000).map(|_| char::from(b'0' + dice.below(74) as u8)).collect::<String>());
    let sample = |end: &str, y: u8| json!({"a": a, "b": b, "c": c, "d": format!("{d}{end}"), "y": y});
    let summary = server.post("M/samples", json!({"samples": [sample("x", 1), sample("y", 2), sample("x", 3)]})).ok();
    assert_eq!((&summary["inserted"], &summary["updated"]), (&json!(2), &json!(1)));
}
