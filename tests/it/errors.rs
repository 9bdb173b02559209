use serde_json::json;

use crate::server::{Server, eventually};
use crate::tables::{csv, disc};

#[test]
fn the_frameworks_own_refusals_are_problem_documents() {
    let server = Server::start();
    server.get("/v1/nothing").refused(404, "not_found", "/docs");
    let reply = server.send("PUT", "/v1/models", "{}");
    reply.refused(405, "method_not_allowed", "PUT");
    assert!(reply.header("allow").contains("POST"));
    server.send("POST", "/v1/models", "{'name':1}").refused(400, "malformed_json", "line 1");
    server.create(json!({}));
    server.get("M/versions/first").refused(404, "not_found", "first");
    server.send("POST", "M/samples/csv?partal=true", "y\n1\n").refused(422, "invalid_request", "`partial`");
    server.post("M/samples", json!({"rows": []})).refused(422, "invalid_request", "samples");
    server.post("M/samples", json!({"samples": [{"y": 1}, {"y": {"a": 1}}]})).refused(422, "invalid_cell", "row 2");
    assert_eq!(server.sample_count(), 0);
}

#[test]
fn a_request_id_joins_the_reply_to_the_log() {
    let server = Server::start();
    let reply = server.get("M");
    assert_eq!(reply.expect(404)["request_id"], reply.header("x-request-id"));
    assert_eq!(server.header("x-request-id", "mine-1").get("M").header("x-request-id"), "mine-1");
    eventually(|| server.log().contains(r#""request_id":"mine-1""#));
}

#[test]
fn a_short_row_is_named_by_its_line_and_the_rest_can_load() {
    let server = Server::start();
    server.create(json!({}));
    let file = "\u{feff}x,y\r\n1,a\r\n2,\"two\r\nlines\"\r\n3,a\r\n4,b\r\n5\r\n6,b\r\n";
    assert_eq!(server.send("POST", "M/samples/csv", file).refused(422, "invalid_row", "line 7")["line"], 7);
    let summary = server.send("POST", "M/samples/csv?partial=true", file).ok();
    assert_eq!([&summary["sample_count"], &summary["errors"][0]["line"]], [5, 7]);
}

#[test]
fn each_limit_is_named_when_it_is_passed() {
    let limits = "--max-body-bytes 2000 --max-line-bytes 300 --max-columns 5 --max-classes 3 --max-parameters 500 --max-job-bytes 900000";
    let server = Server::with(&limits.split(' ').collect::<Vec<_>>());
    server.create(json!({}));
    server.send("POST", "M/samples", vec![b' '; 8 << 20]).refused(413, "body_too_large", "--max-body-bytes");
    server.send("POST", "M/samples/csv", format!("x,y\n1,{}\n", "a".repeat(400))).refused(
        413,
        "line_too_long",
        "--max-line-bytes",
    );
    server.upload(&disc(50));
    server.send("POST", "M/samples/csv", "c,d,y\n1,2,in\n").refused(422, "limit_exceeded", "--max-columns");
    let failure = |plan| server.job(plan)["error"]["detail"].as_str().unwrap().to_owned();
    assert!(failure(json!({})).contains("--max-parameters"));
    server.upload(&csv("y", 4, |row, _| format!("class {row}")));
    assert!(failure(json!({})).contains("--max-classes"));
    server.upload(&disc(20_000));
    assert!(failure(json!({})).contains("--max-job-bytes"));
}
