use serde_json::json;

use crate::server::Server;
use crate::tables::disc;

#[test]
fn a_model_is_created_read_and_deleted() {
    let server = Server::start();
    let created = server.post("/v1/models", json!({"name": "m", "targets": ["y"]}));
    assert_eq!((created.expect(201)["sample_count"].clone(), created.header("location")), (json!(0), "/v1/models/m"));
    server.post("/v1/models", json!({"name": "m", "targets": ["z"]})).refused(409, "model_exists", "`m`");
    server.upload(&disc(50));
    assert_eq!(server.get("M").ok()["samples_since_training"], 50);
    let job = server.job(json!({"epochs": 1}));
    let model = server.get("M").ok();
    assert_eq!([&model["active_version"], &model["samples_since_training"]], [1, 0]);

    server.delete("M").expect(204);
    server.get("M").refused(404, "model_not_found", "`m`");
    server.get(&format!("/v1/jobs/{}", job["id"].as_str().unwrap())).refused(404, "job_not_found", "");
    server.create(json!({}));
    assert_eq!(server.export(), "y\n");
    server.post("M/predict", json!({"rows": []})).refused(409, "not_trained", "jobs");
}

#[test]
fn lists_are_paged_with_a_cursor() {
    let server = Server::start();
    for name in ["c", "a", "b"] {
        server.post("/v1/models", json!({"name": name, "targets": ["y"]})).expect(201);
    }
    let first = server.get("/v1/models?limit=2").ok();
    assert_eq!([&first["models"][0]["name"], &first["models"][1]["name"]], ["a", "b"]);
    let second = server.get(&format!("/v1/models?limit=2&cursor={}", first["next_cursor"].as_str().unwrap())).ok();
    assert_eq!((second["models"][0]["name"].as_str(), second.get("next_cursor")), (Some("c"), None));
    server.get("/v1/models?limit=0").refused(422, "invalid_request", "limit");
}

#[test]
fn a_patch_merges_but_cannot_change_what_the_samples_mean() {
    let server = Server::start();
    server.create(json!({"columns": {"Lux": {"min": 0}, "note": {"type": "ignore"}}}));
    let patch = |patch: serde_json::Value| server.send("PATCH", "M", patch.to_string());
    let model = patch(json!({"columns": {"lux": {"max": 9}, "note": null}, "plan": {"epochs": 3}})).ok();
    assert_eq!(model["columns"], json!({"Lux": {"min": 0.0, "max": 9.0}}));
    patch(json!({"targets": ["z"]})).refused(422, "invalid_definition", "cannot change");
    server.upload(&disc(30));
    patch(json!({"columns": {"a": {"type": "id"}}})).refused(409, "id_columns_fixed", "erase");
    assert_eq!(server.train(json!({}))["plan"]["epochs"], 3);
}

#[test]
fn a_bad_definition_names_its_fault() {
    let server = Server::start();
    for (definition, code, words) in [
        (json!({"name": "m", "target": ["y"]}), "unknown_field", "did you mean `targets`"),
        (json!({"name": "a/b", "targets": ["y"]}), "invalid_definition", "`name`"),
        (json!({"name": "m", "targets": []}), "invalid_definition", "at least one"),
        (json!({"name": "m", "targets": ["y", " Y"]}), "invalid_definition", "twice"),
        (
            json!({"name": "m", "targets": ["y"], "columns": {"x": {"type": "numbr"}}}),
            "invalid_definition",
            "did you mean `number`",
        ),
        (
            json!({"name": "m", "targets": ["y"], "plan": {"mlp": {"hiden": [3]}}}),
            "unknown_field",
            "did you mean `hidden`",
        ),
    ] {
        server.post("/v1/models", definition).refused(422, code, words);
    }
    assert_eq!(server.get("/v1/models").ok()["models"], json!([]));
}
