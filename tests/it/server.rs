//! A server process on a temporary directory, and a client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use ureq::http::{HeaderMap, Request};

pub const BINARY: &str = env!("CARGO_BIN_EXE_learnd");

pub struct Server {
    process: Child,
    folder: Arc<TempDir>,
    variables: Vec<(&'static str, String)>,
    arguments: Vec<String>,
    log: Arc<Mutex<String>>,
    pub client: Client,
}

#[derive(Clone)]
pub struct Client {
    pub address: String,
    agent: ureq::Agent,
    headers: Vec<(String, String)>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

impl Server {
    pub fn start() -> Self {
        Self::with(&[])
    }

    pub fn with(arguments: &[&str]) -> Self {
        match std::env::var_os(crate::postgres::SERVER) {
            None => Self::on_sqlite(arguments),
            Some(_) => Self::on_postgres(&crate::postgres::new_database(), arguments),
        }
    }

    pub fn on_sqlite(arguments: &[&str]) -> Self {
        Self::on(Arc::new(TempDir::new().unwrap()), Vec::new(), arguments)
    }

    pub fn on_postgres(url: &str, arguments: &[&str]) -> Self {
        Self::on(
            Arc::new(TempDir::new().unwrap()),
            vec![("LEARND_DATABASE_URL", url.into()), ("LEARND_JOB_LEASE_SECONDS", "3".into())],
            arguments,
        )
    }

    pub fn on(folder: Arc<TempDir>, variables: Vec<(&'static str, String)>, arguments: &[&str]) -> Self {
        let (mut command, arguments): (_, Vec<String>) =
            (Command::new(BINARY), arguments.iter().map(ToString::to_string).collect());
        command
            .arg("serve")
            .args(&arguments)
            .envs(variables.clone())
            .env("LEARND_LISTEN", "127.0.0.1:0")
            .env("LEARND_DATA_DIR", folder.path());
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let (mut lines, mut log) =
            (BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok), String::new());
        let url = lines.by_ref().find_map(|line| {
            log += &format!("{line}\n");
            serde_json::from_str::<Value>(&line).ok()?["url"].as_str().map(String::from)
        });
        let address = url.unwrap_or_else(|| panic!("the server did not start: {log}")).replace("http://", "");
        let log = Arc::new(Mutex::new(log));
        let kept = log.clone();
        std::thread::spawn(move || lines.for_each(|line| *kept.lock().unwrap() += &format!("{line}\n")));
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(Duration::from_secs(300)));
        Self {
            process,
            folder,
            variables,
            arguments,
            log,
            client: Client { address, agent: config.build().into(), headers: Vec::new() },
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn id(&self) -> rustix::process::Pid {
        rustix::process::Pid::from_child(&self.process)
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// Sends SIGTERM, and says whether the exit was clean.
    pub fn terminate(&mut self) -> bool {
        rustix::process::kill_process(self.id(), rustix::process::Signal::TERM).unwrap();
        self.process.wait().unwrap().success()
    }

    pub fn restart_with(&mut self, arguments: &[&str]) {
        self.arguments = arguments.iter().map(ToString::to_string).collect();
        self.restart();
    }

    /// Kills the process if it still runs, and starts another on its directory.
    pub fn restart(&mut self) {
        self.kill();
        *self = Self::on(
            self.folder.clone(),
            self.variables.clone(),
            &self.arguments.iter().map(String::as_str).collect::<Vec<_>>(),
        );
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

impl std::ops::Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// The path of the model that [`Client::create`] makes.
pub const M: &str = "/v1/models/m";

impl Client {
    pub fn header(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.into(), value.into()));
        client
    }

    /// `M` at the start of a path stands for [`M`].
    pub fn try_send(&self, method: &str, path: &str, body: &[u8]) -> Result<Reply, ureq::Error> {
        let path = path.strip_prefix('M').map_or(path.into(), |rest| format!("{M}{rest}"));
        let request = Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let response = if body.is_empty() && method != "POST" {
            self.agent.run(request.body(())?)
        } else {
            self.agent.run(request.body(body)?)
        };
        let (parts, body) = response?.into_parts();
        let mut bytes = Vec::new();
        body.into_reader().read_to_end(&mut bytes)?;
        Ok(Reply { status: parts.status.as_u16(), headers: parts.headers, bytes })
    }

    pub fn send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Reply {
        self.try_send(method, path, body.as_ref()).unwrap()
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "")
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "")
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, body.to_string())
    }

    /// Starts a chunked POST and sends its first part.
    pub fn begin(&self, path: &str, first: &str) -> Stream {
        let mut stream = Stream(TcpStream::connect(&self.address).unwrap());
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        write!(stream.0, "POST {M}{} HTTP/1.1\r\nHost: localhost\r\n{headers}Connection: close\r\nTransfer-Encoding: chunked\r\n\r\n", &path[1..]).unwrap();
        stream.send(first);
        stream
    }

    /// Creates the model `m`, whose target is `y` unless the definition says otherwise.
    #[track_caller]
    pub fn create(&self, mut definition: Value) {
        definition["name"] = json!("m");
        definition.as_object_mut().unwrap().entry("targets").or_insert(json!(["y"]));
        self.post("/v1/models", definition).expect(201);
    }

    #[track_caller]
    pub fn upload(&self, csv: &str) -> Value {
        self.send("POST", "M/samples/csv", csv).ok()
    }

    /// Runs a job to its end, whatever that is.
    #[track_caller]
    pub fn job(&self, plan: Value) -> Value {
        self.post("M/jobs?wait=280", plan).expect(202)
    }

    /// Runs a job, and returns its version.
    #[track_caller]
    pub fn train(&self, plan: Value) -> Value {
        let job = self.job(plan);
        assert_eq!(job["status"], "succeeded", "{job}");
        self.get(&format!("M/versions/{}", job["version"])).ok()
    }

    /// Replaces the model `m` with one trained on this file, and returns its version.
    #[track_caller]
    pub fn fit(&self, definition: Value, csv: &str, plan: Value) -> Value {
        self.delete("M");
        self.create(definition);
        self.upload(csv);
        self.train(plan)
    }

    /// The prediction of `y` for one row.
    #[track_caller]
    pub fn predict(&self, row: Value) -> Value {
        self.post("M/predict", json!({"rows": [row]})).ok()["predictions"][0]["y"].take()
    }

    /// Every prediction for the rows of a file, as text that is equal only if they all are.
    #[track_caller]
    pub fn answers(&self, csv: &str) -> String {
        let reply = self.send("POST", "M/predict/csv", csv);
        assert_eq!(reply.status, 200, "{}", reply.text());
        reply.text()
    }

    pub fn sample_count(&self) -> u64 {
        self.get("M").ok()["sample_count"].as_u64().unwrap()
    }

    pub fn export(&self) -> String {
        self.get("M/samples/csv").text()
    }
}

pub struct Stream(TcpStream);

impl Stream {
    pub fn send(&mut self, text: &str) {
        write!(self.0, "{:x}\r\n{text}\r\n", text.len()).unwrap();
    }

    /// Ends the body, and returns the reply's JSON.
    pub fn finish(mut self) -> Value {
        self.send("");
        let reply = std::io::read_to_string(self.0).unwrap();
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8(self.bytes.clone()).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// The JSON of a reply that must have this status.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        if self.bytes.is_empty() { Value::Null } else { serde_json::from_slice(&self.bytes).unwrap() }
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        self.expect(200)
    }

    /// Checks for a problem document with this status and code whose detail has these words.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str, words: &str) -> Value {
        let problem = self.expect(status);
        assert_eq!(self.header("content-type"), "application/problem+json");
        assert_eq!((&problem["code"], &problem["status"]), (&json!(code), &json!(status)), "{problem}");
        assert!(problem["detail"].as_str().unwrap().contains(words), "{problem}");
        problem
    }
}

/// Waits for a condition that the server brings about in the background.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "the condition never held");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn has_warning(holder: &Value, code: &str) -> bool {
    holder["warnings"].as_array().unwrap().iter().any(|warning| warning["code"] == code)
}

pub const ENGINES: [&str; 4] = ["mlp", "graph", "tsetlin", "fuzzy"];

/// Runs the binary, and returns its exit status, its output and its messages.
pub fn run(arguments: &[&str]) -> (i32, String, String) {
    let output = Command::new(BINARY).args(arguments).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

/// Runs SQL on a database that no server is using.
pub fn execute(url: &str, sql: &str) {
    use sqlx::Connection;
    sqlx::any::install_default_drivers();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut connection = sqlx::AnyConnection::connect(url).await.unwrap();
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    });
}
