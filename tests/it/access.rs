use serde_json::json;

use crate::server::{Server, eventually};
use crate::tables::disc;

#[test]
fn without_a_key_only_local_programs_are_served() {
    let server = Server::start();
    for (name, value) in [
        ("origin", "https://example.com"),
        ("origin", "null"),
        ("host", "example.com"),
        ("x-forwarded-for", "10.0.0.1"),
    ] {
        server.header(name, value).get("/v1/models").refused(403, "forbidden", "--api-key");
        server.header(name, value).get("/health").ok();
    }
    server.header("origin", &format!("http://{}", server.address)).get("/v1/models").ok();
    server.header("host", "[::1]:8080").get("/v1/models").ok();
}

#[test]
fn keys_are_enforced_and_never_logged() {
    let server = Server::with(&["--api-key", "secret-all", "--predict-key", "secret-some", "--log", "debug"]);
    let [owner, guest, stranger] =
        ["secret-all", "secret-some", "secret"].map(|key| server.header("authorization", &format!("Bearer {key}")));
    server.get("/health").ok();
    server.get("/openapi.json").refused(401, "unauthorized", "Bearer");
    stranger.get("/v1/models").refused(401, "unauthorized", "wrong");
    owner.fit(json!({}), &disc(30), json!({"epochs": 1}));
    guest.predict(json!({"a": 0, "b": 0, "noise": 0}));
    guest.get("M/samples/csv").refused(403, "forbidden", "only predict");
    let browser = server.header("cookie", "theme=dark; learnd_key=secret-all");
    browser.get("M").ok();
    browser.header("origin", "http://localhost:3000").delete("M").refused(401, "unauthorized", "");
    eventually(|| server.log().contains("DELETE"));
    assert!(!server.log().contains("secret"));
}

#[test]
fn a_server_that_needs_a_key_makes_one_and_keeps_it() {
    let mut server = Server::on_sqlite(&["--predict-key", "some"]);
    let key = std::fs::read_to_string(server.folder().join("api-key")).unwrap();
    assert!(server.log().contains("api-key") && !server.log().contains(key.trim()));
    server.restart();
    server.get("/v1/models").refused(401, "unauthorized", "");
    server.header("authorization", &format!("Bearer {}", key.trim())).get("/v1/models").ok();
}
