//! The manual's commands, run as they are written.

use std::process::Command;

use serde_json::Value;

use crate::server::{Server, number};

/// Runs a page's blocks of curl commands in one shell, and returns each JSON reply.
fn follow(page: &str) -> Vec<Value> {
    let server = Server::start();
    let page = std::fs::read_to_string(page).unwrap();
    let blocks = page
        .split("```sh\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
        .filter(|block| block.contains("curl "));
    let script = blocks.collect::<String>().replace("localhost:8080", &server.address);
    let strict = "set -e; curl() { command curl --silent --show-error --fail --noproxy '*' \"$@\" && echo; }";
    let output = Command::new("sh").arg("-c").arg(format!("{strict}\n{script}")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

#[test]
fn the_readme_goes_from_a_file_to_a_prediction() {
    let replies = follow("README.md");
    assert_eq!((&replies[1]["inserted"], &replies[2]["status"]), (&800.into(), &"succeeded".into()));
    assert_eq!(replies[3]["predictions"][0]["churned"]["label"], "no");
}

#[test]
fn the_tmva_guide_goes_from_weighted_events_to_a_cut() {
    let replies = follow("docs/signal-and-background.md");
    assert!(number(&replies[3]["metrics"]["kind"]["test"]["roc_auc"]) > 0.9);
    assert!(
        replies[4]["targets"]["kind"]["overtraining"]
            .as_array()
            .unwrap()
            .iter()
            .all(|check| number(&check["p_value"]) > 0.01)
    );
    assert_eq!(replies[6]["predictions"][0]["kind"]["label"], "signal");
}

#[test]
fn the_home_assistant_guide_creates_an_online_model() {
    assert_eq!(follow("docs/home-assistant.md")[0]["online"], true);
}
