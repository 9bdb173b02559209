//! The Open Inference Protocol, and the metrics.

use serde_json::{Value, json};

use crate::server::{Server, number};
use crate::tables::{disc, prices};

const INFER: &str = "/v2/models/m/infer";

#[test]
fn tensors_give_what_named_rows_give() {
    let server = Server::start();
    server.fit(json!({}), &disc(300).replace("a,b,noise", "z,b,noise"), json!({"epochs": 3}));
    let named = server.predict(json!({"z": 0.1, "b": 0.9, "noise": null}));
    let metadata = server.get("/v2/models/m").ok();
    assert_eq!((&metadata["inputs"][0]["name"], &metadata["outputs"][1]["shape"]), (&json!("z"), &json!([-1, 2])));
    let tensor =
        |name: &str, shape: Value, data: Value| json!({"name": name, "datatype": "FP64", "shape": shape, "data": data});
    for inputs in [
        json!([tensor("X", json!([1, 3]), json!([[0.1, 0.9, null]]))]),
        json!([
            tensor("noise", json!([1]), json!([null])),
            tensor("B", json!([1, 1]), json!(["0.9"])),
            tensor("z", json!([1, 1]), json!([0.1]))
        ]),
    ] {
        let reply = server.post(INFER, json!({"id": "r1", "inputs": inputs})).ok();
        assert_eq!(
            (&reply["id"], &reply["model_version"], &reply["outputs"][0]["data"][0]),
            (&json!("r1"), &json!("1"), &named["label"])
        );
        assert_eq!(reply["outputs"][1]["data"][0], named["probabilities"]["in"]);
    }
    for (inputs, words) in [
        (json!([tensor("X", json!([1, 2]), json!([1, 2]))]), "`z`, `b`, `noise`"),
        (json!([tensor("X", json!([u64::MAX, 3]), json!([1, 2, 3]))]), "do not have the shape"),
        (json!([tensor("z", json!([1]), json!([1]))]), "is absent"),
    ] {
        assert!(
            server.post(INFER, json!({"inputs": inputs})).expect(400)["error"].as_str().unwrap().contains(words),
            "{words}"
        );
    }
    assert!(server.get("/v2/models/other/ready").expect(404)["error"].is_string());
    let metrics = server.get("/metrics").text();
    for line in [
        r#"learnd_predictions_total{model="m"} 3"#,
        r#"learnd_requests_total{route="infer",status="400"} 3"#,
        r#"learnd_samples{model="m"} 300"#,
        r#"learnd_jobs{status="succeeded"} 1"#,
    ] {
        assert!(metrics.lines().any(|own| own == line), "{line} in {metrics}");
    }
}

#[test]
fn binary_tensors_go_in_and_come_out() {
    let server = Server::start();
    server.fit(json!({}), &prices(300), json!({"epochs": 3}));
    let tensor = |name: &str, datatype: &str, size: usize| json!({"name": name, "datatype": datatype, "shape": [1, 1], "parameters": {"binary_data_size": size}});
    let head = json!({"parameters": {"binary_data_output": true}, "inputs": [tensor("plan", "BYTES", 7), tensor("a", "FP32", 4)]}).to_string();
    let (client, body) = (
        server.header("Inference-Header-Content-Length", &head.len().to_string()),
        [head.as_bytes(), b"\x03\0\0\0pro", &0.5_f32.to_le_bytes()].concat(),
    );
    let reply = client.send("POST", INFER, &body);
    let value = &reply.bytes[reply.header("inference-header-content-length").parse().unwrap()..];
    assert_eq!(
        f64::from_le_bytes(value.try_into().unwrap()),
        number(&server.predict(json!({"plan": "pro", "a": 0.5}))["value"])
    );
    assert_eq!(client.send("POST", INFER, &body[..body.len() - 1]).status, 400);
}

#[test]
fn metadata_lists_every_version_that_may_be_asked_for() {
    let server = Server::start();
    server.create(json!({"online": true}));
    server.upload(&crate::tables::disc(100));
    let versions = |path: &str| server.get(&format!("/v2/models/m{path}")).ok()["versions"].clone();
    assert_eq!([versions(""), versions("/versions/0")], [json!(["0"]), json!(["0"])]);
    server.get("/v2/models/m/versions/0/ready").ok();
    (0..2).for_each(|_| drop(server.train(json!({"epochs": 1}))));
    assert_eq!([versions(""), versions("/versions/1")], [json!(["2", "1"]), json!(["1", "2"])]);
}
