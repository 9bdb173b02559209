//! `learnd restore`: puts a backup in a data directory.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::data_dir::DataDir;
use super::with_cause;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Options {
    /// A file from GET /v1/backup
    backup: PathBuf,
    /// No server may be using it
    #[arg(long, env = "LEARND_DATA_DIR", default_value = "learnd-data")]
    data_dir: PathBuf,
    /// Move a database that is there into a folder beside it
    #[arg(long)]
    force: bool,
}

pub async fn run(options: Options) -> Result<()> {
    let (data_dir, source) = (DataDir::open(&options.data_dir)?, options.backup.display());
    let database = data_dir.database();
    if database.exists() && !options.force {
        bail!("{} exists; restore into another --data-dir, or add --force to move it aside", database.display());
    }
    let copy = tempfile::NamedTempFile::new_in(&data_dir.path)?;
    std::fs::copy(&options.backup, &copy).with_context(|| format!("cannot copy {source}"))?;
    copy.as_file().sync_all()?;
    let models = Store::verify_sqlite(copy.path())
        .await
        .map_err(with_cause)
        .with_context(|| format!("cannot restore {source}"))?;

    // A log that stayed would be applied to the wrong database.
    let old: Vec<PathBuf> = ["db-shm", "db-wal", "db"]
        .map(|end| database.with_extension(end))
        .into_iter()
        .filter(|path| path.exists())
        .collect();
    if !old.is_empty() {
        let aside = tempfile::Builder::new().prefix("before-restore-").tempdir_in(&data_dir.path)?.keep();
        old.iter().try_for_each(|path| std::fs::rename(path, aside.join(path.file_name().unwrap_or_default())))?;
        eprintln!("the old database is in {}", aside.display());
    }
    copy.persist(&database)?;
    eprintln!("restored {models} models into {}", data_dir.path.display());
    Ok(())
}
