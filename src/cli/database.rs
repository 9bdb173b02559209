//! Opens the database that a URL names, and `learnd migrate`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::data_dir::DataDir;
use super::with_cause;
use crate::store::Store;

pub fn is_postgres(url: &str) -> bool {
    url.starts_with("postgres://") || url.starts_with("postgresql://")
}

pub async fn open_sqlite(url: Option<&str>, data_dir: &DataDir) -> Result<Store> {
    let path = url.map(|url| url.strip_prefix("sqlite://").or(url.strip_prefix("sqlite:")));
    let path = path.map(|path| path.context("--database-url must start with postgres:// or sqlite://")).transpose()?;
    let path = path.map_or_else(|| data_dir.database(), PathBuf::from);
    Store::open_sqlite(&path).await.map_err(with_cause).with_context(|| format!("cannot open {}", path.display()))
}

/// The URL holds a password, so no message repeats it.
pub async fn open_postgres(url: &str) -> Result<Store> {
    Store::open_postgres(url).await.map_err(with_cause).context("cannot open the PostgreSQL database")
}

#[derive(clap::Args)]
pub struct Migration {
    /// The data directory to copy. No server may be using it
    #[arg(long, env = "LEARND_DATA_DIR", default_value = "learnd-data")]
    data_dir: PathBuf,
    /// An empty database, as postgres://USER:PASSWORD@HOST/DATABASE
    #[arg(long, env = "LEARND_DATABASE_URL", hide_env_values = true)]
    database_url: String,
}

pub async fn migrate(options: Migration) -> Result<()> {
    ensure!(is_postgres(&options.database_url), "--database-url must start with postgres://");
    let data_dir = DataDir::open(&options.data_dir)?;
    ensure!(data_dir.database().exists(), "there is no database in {}", data_dir.path.display());
    let (source, target) = (open_sqlite(None, &data_dir).await?, open_postgres(&options.database_url).await?);
    let counts = source.copy_to(&target).await.map_err(with_cause)?;
    source.close().await;
    counts.iter().for_each(|(table, count)| eprintln!("{count:>10} rows of {table}"));
    Ok(())
}
