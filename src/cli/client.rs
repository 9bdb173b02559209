//! The client that the commands share.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;
use ureq::http::{Request, Response};
use ureq::{AsSendBody, Body, SendBody};

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Client {
    /// The server's URL
    #[arg(long, env = "LEARND_SERVER", default_value = "http://127.0.0.1:8080")]
    server: String,
    /// The server's key, if it has one
    #[arg(long, env = "LEARND_API_KEY", hide_env_values = true)]
    api_key: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("no learnd answers at {url} ({cause}); start one with `learnd serve`, or name another with --server")]
pub struct Unreachable {
    url: String,
    cause: ureq::Error,
}

#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Refused {
    pub code: String,
    detail: String,
}

/// How a file is to be read, where it is ambiguous.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading the file")]
pub struct Reading {
    /// The decimal mark, for text in which 1,234 could be either
    #[arg(long, value_parser = ["point", "comma"])]
    decimal: Option<String>,
    /// The text encoding, such as windows-1251 [default: detected]
    #[arg(long)]
    encoding: Option<String>,
    /// For a file without a header: the names, separated by commas
    #[arg(long)]
    columns: Option<String>,
}

impl Reading {
    /// A query string of these options and more.
    pub fn query(&self, more: &[(&str, Option<String>)]) -> String {
        let own =
            [("decimal", self.decimal.clone()), ("encoding", self.encoding.clone()), ("columns", self.columns.clone())];
        let pairs = own.iter().chain(more).filter_map(|(name, value)| Some((name, value.as_ref()?)));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }
}

pub fn model_path(name: &str) -> String {
    format!("/v1/models/{}", form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>())
}

/// Drawn on standard error, if that is a terminal.
pub fn progress_bar(label: &'static str, length: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{prefix:>9} [{bar:30}] {percent:>3}% {msg}").expect("the template is sound");
    ProgressBar::new(length).with_style(style.progress_chars("=> ")).with_prefix(label)
}

/// A file, or standard input for `-`, with its size if that is known.
pub fn open(path: &Path) -> Result<(Box<dyn Read>, u64)> {
    if path == Path::new("-") {
        return Ok((Box::new(std::io::stdin()), 0));
    }
    let file = std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let metadata = file.metadata()?;
    anyhow::ensure!(!metadata.is_dir(), "{} is a directory", path.display());
    Ok((Box::new(file), metadata.len()))
}

impl Client {
    pub fn on(server: String) -> Self {
        Self { server, api_key: None }
    }

    pub fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsSendBody,
    ) -> Result<Response<Body>> {
        let url = format!(
            "{}{}",
            if self.server.contains("://") { "" } else { "http://" },
            self.server.trim_end_matches('/')
        );
        let key = self.api_key.as_ref().filter(|key| !key.is_empty()).map(|key| format!("Bearer {key}"));
        let headers = headers.iter().copied().chain(key.as_deref().map(|key| ("authorization", key)));
        let request = headers
            .fold(Request::builder().method(method).uri(format!("{url}{path}")), |request, (name, value)| {
                request.header(name, value)
            });
        // The same cryptography as the database's, so that only one is built. A second call changes nothing.
        #[allow(deprecated, reason = "it lacks only post-quantum key exchange")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_connect(Some(std::time::Duration::from_secs(10)));
        let config =
            if url.contains("//127.0.0.1") || url.contains("//localhost") { config.proxy(None) } else { config };
        let mut response =
            ureq::Agent::from(config.build()).run(request.body(body)?).map_err(|cause| Unreachable { url, cause })?;
        if response.status().is_success() {
            return Ok(response);
        }
        let problem: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap_or_default();
        let detail = problem["detail"]
            .as_str()
            .map_or_else(|| format!("the server answered {}", response.status()), String::from);
        let advice = if problem["code"] == "unauthorized" { "; give it with --api-key or LEARND_API_KEY" } else { "" };
        Err(Refused { code: problem["code"].as_str().unwrap_or_default().into(), detail: detail + advice }.into())
    }

    pub fn json(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value> {
        let response = match body {
            Some(body) => self.send(method, path, &[], body.to_string())?,
            None => self.send(method, path, &[], ())?,
        };
        Ok(serde_json::from_reader(std::io::BufReader::new(response.into_body().into_reader())).unwrap_or_default())
    }

    /// Posts a file, which is sent compressed if it is called `.gz`.
    pub fn post_file(&self, path: &str, file: &Path, label: &'static str) -> Result<Response<Body>> {
        let (reader, length) = open(file)?;
        let (bar, is_gzip) = (progress_bar(label, length), file.extension().is_some_and(|own| own == "gz"));
        let headers: &[_] = if is_gzip { &[("content-encoding", "gzip")] } else { &[] };
        let response = self.send("POST", path, headers, SendBody::from_reader(&mut bar.wrap_read(reader)));
        bar.finish_and_clear();
        response
    }
}
