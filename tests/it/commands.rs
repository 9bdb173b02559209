//! The command line, as a client of a running server.

use crate::server::{Server, run};

#[test]
fn train_and_predict_go_from_a_file_to_a_file() {
    let server = Server::start();
    let learnd = |arguments: &[&str]| run(&[arguments, &["--server", &server.address]].concat());
    let (status, _, message) = learnd(&["train", "examples/churn.csv", "--target", "churnd"]);
    assert!(status == 1 && message.contains("`churned`"), "{message}");

    let train = |more: &[&str]| learnd(&[&["train", "examples/churn.csv", "--target", "churned"], more].concat());
    let (status, report, _) = train(&[]);
    assert!(
        status == 0 && report.starts_with("churn version 1 (mlp, active)") && report.contains("baseline"),
        "{report}"
    );
    assert!(train(&[]).2.contains("--append or --replace"));
    assert!(train(&["--replace", "--engine", "fuzzy"]).1.starts_with("churn version 2 (fuzzy"));
    assert_eq!(learnd(&["train", "examples/events.csv", "--name", "churn", "--target", "churned", "--replace"]).0, 1);
    let models = server.get("/v1/models").ok()["models"].take();
    assert!(models.as_array().unwrap().len() == 1 && models[0]["sample_count"] == 800, "{models}");

    let (status, csv, _) = learnd(&["predict", "churn", "examples/churn.csv", "--keep", "plan"]);
    assert!(status == 0 && csv.starts_with("plan,churned,churned_probability_no,") && csv.lines().count() == 801);
    assert_eq!(run(&["health", "--listen", &server.address]).0, 0);
}

#[test]
fn without_a_server_it_says_how_to_start_one() {
    let mut server = Server::on_sqlite(&[]);
    server.kill();
    let (status, _, message) = run(&["predict", "churn", "examples/churn.csv", "--server", &server.address]);
    assert!(status == 3 && message.contains("learnd serve"), "{message}");
    assert_eq!(run(&["train"]).0, 2);
    assert!(run(&["completions", "bash"]).1.contains("--target"));
}
