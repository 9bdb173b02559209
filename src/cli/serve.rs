//! `learnd serve`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

use super::data_dir::DataDir;
use super::database::{is_postgres, open_postgres, open_sqlite};
use super::with_cause;
use crate::domain::Limits;
use crate::http::{Keys, Threads};
use crate::math::simd::Instructions;
use crate::service::{Config, Service};

#[derive(clap::Args)]
pub struct Options {
    /// Address and port. Any address but loopback needs a key, which the first start makes
    #[arg(long, env = "LEARND_LISTEN", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Holds the database and the generated key
    #[arg(long, env = "LEARND_DATA_DIR", default_value = "learnd-data")]
    data_dir: PathBuf,
    /// postgres://USER:PASSWORD@HOST/DATABASE for several instances, or sqlite://PATH [default: learnd.db in the data directory]
    #[arg(long, env = "LEARND_DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
    /// Threads that a job trains on; 0 only serves [default: one for each core]
    #[arg(long, env = "LEARND_TRAIN_THREADS")]
    train_threads: Option<usize>,
    /// The key that every request must carry
    #[arg(long, env = "LEARND_API_KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// A second key, which can only predict
    #[arg(long, env = "LEARND_PREDICT_KEY", hide_env_values = true)]
    predict_key: Option<String>,
    /// On PostgreSQL, how long a job's instance may be silent before another takes the job over
    #[arg(long, env = "LEARND_JOB_LEASE_SECONDS", default_value_t = 15, value_parser = clap::value_parser!(u64).range(2..86_400))]
    job_lease_seconds: u64,
    /// Log level or filter. `debug` adds a line for every prediction. Logs are JSON unless on a terminal
    #[arg(long, env = "LEARND_LOG", default_value = "info")]
    log: String,
    /// The widest vector instructions to use
    #[arg(long, env = "LEARND_SIMD", default_value = "best")]
    simd: Instructions,
    #[command(flatten)]
    limits: Limits,
}

pub fn run(options: Options) -> Result<()> {
    let filter =
        EnvFilter::try_new(format!("sqlx=warn,{}", options.log)).context("--log is not a level or a filter")?;
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    if std::io::stderr().is_terminal() {
        logs.init()
    } else {
        logs.json().flatten_event(true).init()
    }
    options.simd.select();
    tokio::runtime::Runtime::new()?.block_on(serve(options))
}

async fn serve(options: Options) -> Result<()> {
    let url = options.database_url.as_deref().filter(|url| !url.is_empty());
    let data_dir = (!url.is_some_and(is_postgres)).then(|| DataDir::open(&options.data_dir)).transpose()?;
    let listener = TcpListener::bind(&options.listen).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {}; choose another address with --listen", options.listen))?;
    let address = listener.local_addr()?;
    let keys = keys(&options, address.ip().is_loopback(), data_dir.as_ref())?;
    let store = match &data_dir {
        Some(data_dir) => open_sqlite(url, data_dir).await?,
        None => open_postgres(url.unwrap_or_default()).await?,
    };
    let config = Config {
        limits: Limits { max_job_bytes: options.limits.max_job_bytes.or_else(usable_memory), ..options.limits },
        train_threads: options
            .train_threads
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)),
        job_lease: Duration::from_secs(options.job_lease_seconds),
        scratch: data_dir.as_ref().map_or_else(std::env::temp_dir, |own| own.path.clone()),
    };
    let threads = Threads::start()?;
    let service = Service::start(store, config).await.map_err(with_cause)?;
    let (stopping, signal) = (service.stopping.clone(), stop_signal()?);
    tokio::spawn(async move {
        signal.await;
        tracing::info!("stopping");
        stopping.cancel();
    });
    tracing::info!(url = format!("http://{address}"), version = env!("CARGO_PKG_VERSION"), "listening");
    threads.serve(listener, service.clone(), keys).await;
    service.stop().await;
    Ok(())
}

fn keys(options: &Options, is_loopback: bool, data_dir: Option<&DataDir>) -> Result<Keys> {
    // Compose passes an unset variable on as an empty one.
    let [mut api, predict] =
        [&options.api_key, &options.predict_key].map(|key| key.clone().filter(|key| !key.is_empty()));
    if api.iter().chain(&predict).any(|key| !key.bytes().all(|byte| byte.is_ascii_graphic() && byte != b';')) {
        bail!("a key must be printable ASCII without spaces or semicolons");
    }
    if api.is_some() && api == predict {
        bail!("--predict-key must differ from --api-key");
    }
    if api.is_none() && (predict.is_some() || !is_loopback) {
        let data_dir =
            data_dir.context("instances on PostgreSQL must share one key, so none is made; give it with --api-key")?;
        api = Some(data_dir.key()?);
        tracing::info!(
            "requests need a key, sent as `Authorization: Bearer <key>`; read it with `learnd key`, or from {}",
            data_dir.key_file().display()
        );
    }
    Ok(Keys { api, predict })
}

/// The machine's memory, or the container's if that is less.
fn usable_memory() -> Option<usize> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    (total > 0).then_some(total.try_into().unwrap_or(usize::MAX))
}

#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    // With a listener, a file that reaches its size limit fails a write and does not end the process.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
