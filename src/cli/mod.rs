//! The command line.

mod data_dir;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Learns from the rows you send it and serves predictions over HTTP. With no command, it serves.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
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
    /// Print the OpenAPI document
    Openapi,
}

pub fn run() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = match arguments.command.unwrap_or(Command::Serve(arguments.serve)) {
        Command::Serve(options) => serve::run(options),
        Command::Openapi => std::io::Write::write_all(&mut std::io::stdout(), crate::http::specification().as_bytes())
            .map_err(Into::into),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// On the command line, whoever reads an error may read the log too.
fn with_cause(error: crate::domain::Error) -> anyhow::Error {
    match &error.cause {
        Some(cause) if error.code == crate::domain::Code::Internal => anyhow::anyhow!("{cause}"),
        Some(cause) => anyhow::anyhow!("{error} ({cause})"),
        None => error.into(),
    }
}
