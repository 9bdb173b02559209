//! `learnd predict`: CSV in, CSV out.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::client::{Client, Reading, model_path};

#[derive(clap::Args)]
pub struct Options {
    /// The model's name
    model: String,
    /// A CSV file, or - for standard input
    file: PathBuf,
    /// Where to write the predictions [default: standard output]
    #[arg(long, short)]
    output: Option<PathBuf>,
    /// Columns to copy into the output, separated by commas
    #[arg(long)]
    keep: Option<String>,
    /// The version that answers [default: the active one]
    #[arg(long)]
    version: Option<u32>,
    /// Write labels only
    #[arg(long)]
    no_probabilities: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    client: Client,
}

pub fn run(options: Options) -> Result<()> {
    let more = [
        ("keep", options.keep),
        ("version", options.version.map(|number| number.to_string())),
        ("probabilities", options.no_probabilities.then(|| "false".into())),
    ];
    let path = format!("{}/predict/csv?{}", model_path(&options.model), options.reading.query(&more));
    let response = options.client.post_file(&path, &options.file, "predicting")?;
    let warnings =
        response.headers().get("learnd-warnings").and_then(|own| serde_json::from_slice::<Vec<_>>(own.as_bytes()).ok());
    warnings.iter().flatten().for_each(super::warn);
    // The file is opened only now, so that a refusal leaves it as it was.
    let mut out: Box<dyn Write> = match &options.output {
        Some(path) => {
            Box::new(std::fs::File::create(path).with_context(|| format!("cannot write {}", path.display()))?)
        }
        None => Box::new(std::io::stdout().lock()),
    };
    std::io::copy(&mut response.into_body().into_reader(), &mut out)?;
    Ok(out.flush()?)
}
