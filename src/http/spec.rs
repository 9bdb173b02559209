//! The OpenAPI document, in the shapes that client generators agree on.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::{IntoParams, OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;

use super::problem::Problem;
use crate::ingest::Decimal;

pub const CSV: &str = "text/csv; charset=utf-8";

#[derive(OpenApi)]
#[openapi(
    info(title = "learnd"),
    components(schemas(Problem, Decimal)),
    tags(
        (name = "models", description = "A name, its targets and its column settings"),
        (name = "samples", description = "The rows that a model learns from"),
        (name = "jobs", description = "Training, in the background"),
        (name = "versions", description = "The immutable results of jobs"),
        (name = "predictions", description = "Answers for new rows"),
        (name = "online", description = "Learning as samples arrive, and the control loop"),
        (name = "server", description = "The process itself"),
    )
)]
struct Root;

/// Named cells, each a number, text, a boolean or null.
#[derive(ToSchema)]
#[allow(dead_code, reason = "`ingest` reads this shape without building it")]
pub struct Row(HashMap<String, Value>);

#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[allow(dead_code, reason = "it only describes a body")]
pub struct File(Vec<u8>);

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[allow(dead_code, reason = "handlers take the bare string")]
pub struct ModelPath {
    /// The model's name.
    #[param(example = "churn")]
    name: String,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[allow(dead_code, reason = "handlers take the bare string")]
pub struct JobPath {
    /// The job's id.
    #[param(example = "1")]
    id: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct VersionPath {
    /// The model's name.
    #[param(example = "churn")]
    pub name: String,
    /// The version's number.
    #[param(example = 1)]
    pub version: u32,
}

pub fn specification() -> String {
    let described = super::routes().fold(OpenApiRouter::new(), |all, route| all.routes((route.describe)()));
    let api = Root::openapi().merge_from(described.into_openapi());
    let mut document = serde_json::to_value(api).expect("the document serialises");
    simplify(&mut document);
    // Nothing newer is left in it, and some generators read nothing newer.
    document["openapi"] = json!("3.0.3");
    document["info"]["license"] = json!({"name": env!("CARGO_PKG_LICENSE")});
    document["components"]["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer"}});
    document["security"] = json!([{"key": []}, {}]);
    format!("{document:#}\n")
}

/// We leave an empty field out and never send null, so an optional field can have its plain type.
fn simplify(value: &mut Value) {
    if let Some(object) = value.as_object_mut() {
        object.shift_remove("propertyNames");
        if let Some(Value::Array(types)) = object.get("type") {
            object["type"] = types[0].clone();
        }
        if let Some(Value::Array(choices)) = object.get("oneOf")
            && let Some(only) = choices.iter().find(|choice| choice["type"] != "null").filter(|_| choices.len() == 2)
        {
            *object = only.as_object().cloned().unwrap_or_default();
        }
        // A handler's bare path argument is listed again, after its described twin.
        if let Some(Value::Array(parameters)) = object.get_mut("parameters") {
            let mut seen = std::collections::HashSet::new();
            parameters.retain(|own| seen.insert(format!("{}{}", own["in"], own["name"])));
        }
        if object.contains_key("$ref") {
            object.retain(|key, _| key == "$ref");
        }
        if object.get("additionalProperties") == Some(&json!({})) {
            object["additionalProperties"] = json!(true);
        }
    }
    match value {
        Value::Object(object) => object.values_mut().for_each(simplify),
        Value::Array(items) => items.iter_mut().for_each(simplify),
        _ => {}
    }
}
