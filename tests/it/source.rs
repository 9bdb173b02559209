//! Checks of the repository itself.

use std::path::{Path, PathBuf};

use crate::server::Server;

const LAYERS: [&str; 12] =
    ["domain", "math", "ingest", "encode", "engine", "model", "train", "export", "store", "service", "http", "cli"];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] })
        .filter(|path| path.extension().is_some_and(|kind| kind == "rs"))
        .collect()
}

#[test]
fn each_layer_imports_only_from_those_below_it() {
    for (rank, layer) in LAYERS.iter().enumerate() {
        let mut forbidden: Vec<String> = LAYERS[rank + 1..].iter().map(|higher| format!("crate::{higher}")).collect();
        forbidden.push("crate::{".into());
        if LAYERS[rank..].contains(&"export") {
            forbidden.extend(["tokio", "std::fs", "std::time", "Timestamp::now"].map(String::from));
        }
        forbidden.extend((*layer != "store").then(|| "sqlx::".into()));
        for path in sources(&Path::new("src").join(layer)) {
            let text = std::fs::read_to_string(&path).unwrap();
            assert_eq!(forbidden.iter().find(|word| text.contains(*word)), None, "in {}", path.display());
        }
    }
}

#[test]
fn the_committed_specification_is_current_and_plain() {
    let server = Server::start();
    let served = server.get("/openapi.json").text();
    let committed = std::fs::read_to_string("openapi/openapi.json").unwrap();
    assert!(served == committed, "it is stale; run: cargo run -- openapi > openapi/openapi.json");
    for shape in ["oneOf", "anyOf", "allOf", "prefixItems", "propertyNames", "\"null\"", "\"default\""] {
        assert!(!served.contains(shape), "{shape}");
    }
    for name in served.split("#/components/schemas/").skip(1).filter_map(|rest| rest.split('"').next()) {
        assert!(served.contains(&format!("\n      \"{name}\": {{")), "{name} is not defined");
    }
}

#[test]
fn the_api_browser_needs_no_other_host() {
    let server = Server::start();
    assert!(!server.get("/docs").text().contains("//"));
    assert!(server.get("/docs/swagger-ui-bundle.js").bytes.len() > 100_000);
    assert!(server.get("/docs/swagger-initializer.js").text().contains(r#""validatorUrl": "none""#));
}
