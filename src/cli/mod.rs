//! The command line.

mod client;
mod data_dir;
mod database;
mod predict;
mod restore;
mod serve;
mod train;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::client::{Client, Unreachable};

const EXAMPLES: &str = "Examples:
  learnd serve
  learnd train churn.csv --target churned
  learnd predict churn new.csv > predictions.csv

Exit status: 0 on success, 1 on failure, 2 for wrong usage, 3 if no server answers.";

/// Learns from the rows you send it and serves predictions over HTTP. With no command, it serves.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(serve::Options),
    /// Upload a file to a running server, train on it and print the scores
    Train(train::Options),
    /// Predict the rows of a CSV file with a running server
    Predict(predict::Options),
    /// Put a backup in a data directory
    Restore(restore::Options),
    /// Copy a data directory into an empty PostgreSQL database
    Migrate(database::Migration),
    /// Print the key that the server made for itself
    Key {
        #[arg(long, env = "LEARND_DATA_DIR", default_value = "learnd-data")]
        data_dir: std::path::PathBuf,
    },
    /// Succeed if the server on this machine is ready
    Health {
        /// The address that it listens on
        #[arg(long, env = "LEARND_LISTEN", default_value = "127.0.0.1:8080")]
        listen: String,
    },
    /// Print the OpenAPI document
    Openapi,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn dispatch(command: Command) -> anyhow::Result<()> {
    let print = |bytes: &[u8]| Ok(std::io::stdout().write_all(bytes)?);
    match command {
        Command::Serve(options) => serve::run(options),
        Command::Train(options) => train::run(options),
        Command::Predict(options) => predict::run(options),
        Command::Restore(options) => tokio::runtime::Runtime::new()?.block_on(restore::run(options)),
        Command::Migrate(options) => tokio::runtime::Runtime::new()?.block_on(database::migrate(options)),
        Command::Health { listen } => {
            Client::on(listen.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "localhost:"))
                .json("GET", "/health/ready", None)
                .map(drop)
        }
        Command::Key { data_dir } => print(&data_dir::read_key(&data_dir)?),
        Command::Openapi => print(crate::http::specification().as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "learnd", &mut script);
            print(&script)
        }
    }
}

pub fn run() -> ExitCode {
    let arguments = Arguments::parse();
    match dispatch(arguments.command.unwrap_or(Command::Serve(arguments.serve))) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader of a pipe, such as `head`, has had enough.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|own: &std::io::Error| own.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<Unreachable>() { 3 } else { 1 })
        }
    }
}

/// Users' text is in a warning, and must not reach the terminal as control codes.
fn warn(warning: &serde_json::Value) {
    let column = warning["column"].as_str().map(|name| format!("{name}: ")).unwrap_or_default();
    eprintln!(
        "warning: {}",
        format!("{column}{}", warning["message"].as_str().unwrap_or_default()).replace(char::is_control, " ")
    );
}

/// On the command line, whoever reads an error may read the log too.
fn with_cause(error: crate::domain::Error) -> anyhow::Error {
    match &error.cause {
        Some(cause) if error.code == crate::domain::Code::Internal => anyhow::anyhow!("{cause}"),
        Some(cause) => anyhow::anyhow!("{error} ({cause})"),
        None => error.into(),
    }
}
