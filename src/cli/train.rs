//! `learnd train`: from a file to an active version, with its scores.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::client::{Client, Reading, Refused, model_path, open, progress_bar};

#[derive(clap::Args)]
pub struct Options {
    /// A CSV or NDJSON file, or - for standard input
    file: PathBuf,
    /// A column to predict. May be given several times
    #[arg(long, short, required = true)]
    target: Vec<String>,
    /// The model's name [default: the file's]
    #[arg(long, short, alias = "model")]
    name: Option<String>,
    /// If the model has samples, add the file's rows to them
    #[arg(long, conflicts_with = "replace")]
    append: bool,
    /// If the model has samples, erase them first. Its versions stay
    #[arg(long)]
    replace: bool,
    /// A column not to learn from. May be given several times
    #[arg(long)]
    ignore: Vec<String>,
    /// A column that identifies a row. May be given several times
    #[arg(long)]
    id: Vec<String>,
    /// Orders the rows, so that validation is later than training
    #[arg(long)]
    time_column: Option<String>,
    /// Rows that share its value stay on one side of a split
    #[arg(long)]
    group_column: Option<String>,
    #[arg(long, value_parser = ["mlp", "graph", "tsetlin", "fuzzy"])]
    engine: Option<String>,
    /// The plan as JSON, such as '{"epochs":20}'
    #[arg(long, value_parser = |text: &str| serde_json::from_str::<serde_json::Map<String, Value>>(text))]
    plan: Option<serde_json::Map<String, Value>>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    client: Client,
}

impl Options {
    fn name(&self) -> String {
        let file = self.file.file_name().unwrap_or_default().to_string_lossy();
        let stem = file
            .split('.')
            .next()
            .unwrap_or_default()
            .chars()
            .map(|own| if own.is_ascii_alphanumeric() || own == '_' { own } else { '-' });
        let stem = stem.take(64).collect::<String>().trim_matches(['-', '_']).to_owned();
        self.name.clone().unwrap_or(if stem.is_empty() { "model".into() } else { stem })
    }

    /// Creates the model, or readies the one that exists. Says whether it is new.
    fn prepare(&self, name: &str) -> Result<bool> {
        let (client, path, mut definition) =
            (&self.client, model_path(name), json!({"name": name, "targets": self.target}));
        for (kind, columns) in [("ignore", &self.ignore), ("id", &self.id)] {
            columns.iter().for_each(|column| definition["columns"][column] = json!({"type": kind}));
        }
        for (field, column) in [("time_column", &self.time_column), ("group_column", &self.group_column)] {
            column.iter().for_each(|column| definition[field] = json!(column));
        }
        match client.json("POST", "/v1/models", Some(&definition)) {
            Err(error) if error.downcast_ref().is_some_and(|refused: &Refused| refused.code == "model_exists") => {}
            outcome => return outcome.map(|_| true),
        }
        let count = client.json("GET", &path, None)?["sample_count"].as_u64().unwrap_or(0);
        if count > 0 && !self.append && !self.replace {
            bail!("model `{name}` already has {count} samples; add --append or --replace, or choose another --name");
        }
        client.json("PATCH", &path, Some(&definition))?;
        if self.replace {
            // A file that the server cannot read must not cost the samples that it has.
            self.rehearse(name)?;
            client.json("DELETE", &format!("{path}/samples"), None)?;
        }
        Ok(false)
    }

    /// Uploads the file to a model that is deleted again.
    fn rehearse(&self, name: &str) -> Result<()> {
        anyhow::ensure!(self.file.is_file(), "--replace reads the file twice, so it cannot be a pipe");
        let mut definition = self.client.json("GET", &model_path(name), None)?;
        let trial = format!("trial-{:016x}", rand::random::<u64>());
        definition = json!({"name": trial, "targets": definition["targets"], "columns": definition["columns"], "time_column": definition["time_column"]});
        self.client.json("POST", "/v1/models", Some(&definition))?;
        let outcome = self.upload(&trial, "checking");
        self.client.json("DELETE", &model_path(&trial), None).and(outcome).map(drop)
    }

    fn upload(&self, name: &str, label: &'static str) -> Result<Value> {
        let is_ndjson =
            [".ndjson", ".jsonl"].iter().any(|end| self.file.to_string_lossy().trim_end_matches(".gz").ends_with(end));
        let path = format!(
            "{}/samples/{}?{}",
            model_path(name),
            if is_ndjson { "ndjson" } else { "csv" },
            self.reading.query(&[])
        );
        Ok(serde_json::from_reader(self.client.post_file(&path, &self.file, label)?.into_body().into_reader())?)
    }
}

pub fn run(options: Options) -> Result<()> {
    open(&options.file)?;
    let (name, client) = (options.name(), &options.client);
    let (path, is_new) = (model_path(&name), options.prepare(&name)?);
    let summary = options.upload(&name, "uploading").inspect_err(|_| {
        // An empty model with the wrong target would stand in the way of the next try.
        is_new.then(|| client.json("DELETE", &path, None));
    })?;
    eprintln!("{name}: {} samples", summary["sample_count"]);

    let mut plan = Value::from(options.plan.clone().unwrap_or_default());
    options.engine.iter().for_each(|engine| plan["engine"] = json!(engine));
    let (mut job, bar) = (client.json("POST", &format!("{path}/jobs"), Some(&plan))?, progress_bar("training", 1000));
    while job["status"] == "queued" || job["status"] == "running" {
        bar.set_position((1000.0 * job["progress"]["fraction"].as_f64().unwrap_or(0.0)) as u64);
        bar.set_message(
            job["progress"]["validation_loss"]
                .as_f64()
                .map(|loss| format!("validation loss {loss:.4}"))
                .unwrap_or_default(),
        );
        job = client.json(
            "GET",
            &format!("/v1/jobs/{}?wait=0.2", job["id"].as_str().context("the job has no id")?),
            None,
        )?;
    }
    bar.finish_and_clear();
    if job["status"] != "succeeded" {
        bail!("{}", job["error"]["detail"].as_str().unwrap_or("the job was canceled"));
    }
    report(&client.json("GET", &format!("{path}/versions/{}", job["version"]), None)?)
}

fn report(version: &Value) -> Result<()> {
    let (mut out, text) =
        (std::io::stdout().lock(), |value: &Value| value.as_str().unwrap_or_default().escape_debug().to_string());
    let state = if version["active"] == true { "active" } else { "not active" };
    writeln!(
        out,
        "{} version {} ({}, {state})",
        text(&version["model"]),
        version["version"],
        text(&version["engine"])
    )?;
    for (target, splits) in version["metrics"].as_object().into_iter().flatten() {
        let Some((split, scores)) =
            ["test", "validation", "train"].into_iter().find_map(|split| Some((split, splits.get(split)?)))
        else {
            continue;
        };
        writeln!(
            out,
            "\n{}, on {} {split} rows\n  {:<10} {:>12} {:>12}",
            target.escape_debug(),
            scores["rows"],
            "",
            "score",
            "baseline"
        )?;
        for metric in ["accuracy", "roc_auc", "log_loss", "rmse", "mae"] {
            if let Some((own, baseline)) = scores[metric].as_f64().zip(scores["baseline"][metric].as_f64()) {
                writeln!(out, "  {metric:<10} {own:>12.4} {baseline:>12.4}")?;
            }
        }
    }
    version["warnings"].as_array().into_iter().flatten().for_each(super::warn);
    Ok(())
}
