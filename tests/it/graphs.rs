//! Graphs as users give them, and as a search finds them.

use serde_json::{Value, json};

use crate::server::{Server, eventually, has_warning, number};
use crate::tables::disc;

fn graph(nodes: &[&str], edges: &[(&str, &str)]) -> Value {
    let nodes: Vec<Value> = nodes.iter().map(|name| json!({"name": name, "width": 1})).collect();
    json!({"nodes": nodes, "edges": edges.iter().map(|(from, to)| json!({"from": from, "to": to})).collect::<Vec<_>>()})
}

fn narrow(search: Value) -> Value {
    let mut section = graph(&["h"], &[("input", "h"), ("h", "output")]);
    (section["search"], section["bins"]) = (search, json!(0));
    section
}

#[test]
fn an_invalid_graph_is_refused_with_its_nodes_named() {
    let server = Server::start();
    server.create(json!({}));
    for (section, words) in [
        (graph(&["a", "b"], &[("input", "a"), ("a", "b"), ("b", "a"), ("b", "output")]), "`a`, `b` form a cycle"),
        (graph(&["a"], &[("input", "a")]), "no path leads from `input` to `output`"),
        (graph(&["a", "b"], &[("input", "a"), ("a", "output"), ("input", "b")]), "passes through `b`"),
        (graph(&["layer"], &[("input", "layre")]), "`layre`; did you mean `layer`"),
    ] {
        server.post("M/jobs", json!({"graph": section})).refused(422, "invalid_plan", words);
    }
}

#[test]
fn a_search_outgrows_its_start_and_its_graph_can_be_used_again() {
    let server = Server::start();
    let start = server.fit(json!({}), &disc(1500), json!({"graph": narrow(Value::Null)}));
    assert!(number(&start["metrics"]["y"]["validation"]["accuracy"]) < 0.8);
    let found = server.train(json!({"graph": {"bins": 0, "search": {"generations": 4, "from_version": 1}}}));
    assert!(number(&found["metrics"]["y"]["test"]["accuracy"]) > 0.92, "{}", found["metrics"]);
    let lineage = found["lineage"].as_array().unwrap();
    assert!(
        lineage[0]["parameters"]
            == start["training"]["parameters"].as_u64().unwrap() / start["plan"]["graph"]["members"].as_u64().unwrap()
    );
    assert!(
        lineage.len() > 1 && lineage[1]["mutations"][0].is_string() && found["graph"]["edges"][0]["scale"].is_number()
    );
    assert_eq!(server.train(found["plan"].clone())["graph"], found["graph"]);
    assert!(number(&server.train(json!({"graph": found["graph"]}))["metrics"]["y"]["validation"]["accuracy"]) > 0.9);
}

#[test]
fn a_search_reports_generations_and_heeds_cancel_and_its_time() {
    let server = Server::start();
    let version = server.fit(
        json!({}),
        &disc(1500),
        json!({"max_seconds": 0.05, "graph": narrow(json!({"generations": 10000}))}),
    );
    assert!(has_warning(&version, "max_seconds"));
    let job = server.post("M/jobs", json!({"graph": narrow(json!({"generations": 10000}))})).expect(202);
    let path = format!("/v1/jobs/{}", job["id"].as_str().unwrap());
    eventually(|| server.get(&path).ok()["progress"]["generation"].as_u64() > Some(1));
    assert_eq!(server.send("POST", &format!("{path}/cancel"), "").ok()["status"], "canceled");
}
