//! The dashboard's pages. `.ci/test-clients` drives them in a browser.

use serde_json::json;

use crate::server::{ENGINES, Server};
use crate::tables::csv;

#[test]
fn every_engine_s_page_shows_users_text_as_text() {
    let server = Server::start();
    server.create(json!({"targets": ["<i>y"], "online": true}));
    server.upload(&csv("<u>x,\"\"\"><script>\",<i>y", 300, |_, dice| {
        let x = dice.number();
        format!("{x},{},{}", dice.pick(&["<b>", "</svg>"]), if x > 0.0 { "<s>" } else { "&" })
    }));
    for (engine, part) in ENGINES.into_iter().zip(["ROC", "The layer graph", "Coverage", "membership"]) {
        server.train(json!({"engine": engine, "epochs": 2}));
        let page = server.get("/ui/models/m").text();
        assert!(page.contains(part) && page.contains("&lt;u&gt;x") && page.contains("Learning online"), "{engine}");
        assert!(["<u>", "<s>", "<b>", "<script>", "<i>y"].iter().all(|tag| !page.contains(tag)), "{engine}");
    }
    assert!(server.get("/").text().contains("/ui/models/m"));
}

#[test]
fn with_a_key_the_pages_ask_for_it() {
    let server = Server::with(&["--api-key", "secret"]);
    let page = server.get("/");
    assert!(page.status == 401 && page.text().contains("needs its key") && server.get("/ui/app.js").status == 200);
    let reply = server.header("authorization", "Bearer secret").send("POST", "/ui/session", "");
    assert!(reply.header("set-cookie").contains("HttpOnly; SameSite=Strict"));
    assert_eq!(server.header("cookie", reply.header("set-cookie").split(';').next().unwrap()).get("/").status, 200);
}
