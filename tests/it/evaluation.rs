use serde_json::{Value, json};

use crate::server::{Server, has_warning, number};
use crate::tables::{csv, disc, prices};

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn a_point_of_the_roc_curve_is_what_its_threshold_gives() {
    let server = Server::start();
    let rows = csv("x,part,y", 900, |row, dice| {
        let x = dice.number();
        format!("{x},{},{}", ["train", "test"][row % 2], if x + dice.number() > 0.0 { "signal" } else { "background" })
    });
    server.fit(json!({"columns": {"part": {"type": "split"}}}), &rows, json!({}));
    let evaluation = &server.get("M/versions/1/evaluation").ok()["targets"]["y"];
    assert_eq!([&evaluation["split"], &evaluation["positive"]], ["test", "signal"]);
    let cut = list(&evaluation["signal_efficiency"]).iter().find(|cut| cut["background_rejection"] == 0.9).unwrap();
    let point = &list(&evaluation["roc"])[list(&evaluation["roc"]).len() / 2];
    let rates = |threshold: &Value| {
        server
            .send("PATCH", "M", json!({"columns": {"y": {"positive": "signal", "threshold": threshold}}}).to_string())
            .ok();
        let reply = server.send("POST", "M/predict/csv?keep=part,y&probabilities=false", &rows).text();
        let count = |start: String| reply.lines().filter(|line| line.starts_with(&start)).count() as f64;
        ["signal", "background"].map(|class| count(format!("test,{class},signal")) / count(format!("test,{class},")))
    };
    assert_eq!(
        rates(&point["threshold"]),
        [number(&point["true_positive_rate"]), number(&point["false_positive_rate"])]
    );
    let [passed, let_through] = rates(&cut["threshold"]);
    assert!(passed == number(&cut["signal_efficiency"]) && (0.08..=0.1).contains(&let_through));
    let counted: f64 = list(&evaluation["confusion"]["matrix"]).iter().flat_map(list).map(number).sum();
    assert_eq!(counted, 450.0);
    let gap = |bin: &Value| number(&bin["rows"]) * (number(&bin["predicted"]) - number(&bin["observed"])).abs() / 450.0;
    assert!(list(&evaluation["calibration"]).iter().map(gap).sum::<f64>() < 0.08);
    assert_eq!(list(&evaluation["precision_recall"]).last().unwrap()["recall"], 1.0);
}

#[test]
fn the_ranking_puts_noise_last_and_residuals_are_in_the_targets_units() {
    let server = Server::start();
    server.fit(json!({}), &disc(1000), json!({}));
    let ranking = &server.get("M/versions/1/evaluation").ok()["targets"]["y"]["ranking"];
    assert!(
        ranking[2]["column"] == "noise" && number(&ranking[2]["importance"]) < 0.1 * number(&ranking[1]["importance"]),
        "{ranking}"
    );
    let version = server.fit(json!({}), &prices(500), json!({"epochs": 2}));
    let residuals = &server.get("M/versions/1/evaluation").ok()["targets"]["y"]["residuals"];
    let rmse = number(&residuals["mean"]).hypot(number(&residuals["deviation"]));
    assert!((rmse - number(&version["metrics"]["y"]["validation"]["rmse"])).abs() < 1e-3);
}

#[test]
fn memorising_noise_is_called_overtraining() {
    let server = Server::start();
    let noise = csv("a,b,c,d,y", 600, |_, dice| {
        format!("{},{},{},{},{}", dice.number(), dice.number(), dice.number(), dice.number(), dice.below(2))
    });
    let plan = json!({"validation_fraction": 0, "test_fraction": 0.5, "epochs": 150, "mlp": {"optimizer": "lbfgs", "hidden": [64]}});
    assert!(has_warning(&server.fit(json!({}), &noise, plan), "overtraining"));
    assert!(!has_warning(&server.fit(json!({}), &disc(1000), json!({})), "overtraining"));
}
