//! The directory that holds the database and the generated key.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rand::distr::{Alphanumeric, SampleString};

const KEY_FILE: &str = "api-key";

/// Reads the key of a directory that a server may be using.
pub fn read_key(path: &Path) -> Result<Vec<u8>> {
    let advice = "a server makes one only if it needs a key and was given none";
    std::fs::read(path.join(KEY_FILE)).with_context(|| format!("there is no key in {}; {advice}", path.display()))
}

/// While this lives, no other process can open the directory.
pub struct DataDir {
    pub path: PathBuf,
    _lock: File,
}

impl DataDir {
    pub fn open(path: &Path) -> Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let lock = builder.recursive(true).create(path).and_then(|()| File::create(path.join("lock")));
        let lock = lock.with_context(|| format!("cannot write to the data directory {}", path.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another learnd is using {}; stop it, or choose another --data-dir", path.display())
            }
            outcome => outcome.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        // A process that was killed in the middle of a backup leaves its copy behind.
        let leftovers = path
            .read_dir()?
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(crate::service::BACKUP_PREFIX));
        leftovers.for_each(|entry| drop(std::fs::remove_file(entry.path())));
        Ok(Self { path: path.into(), _lock: lock })
    }

    pub fn database(&self) -> PathBuf {
        self.path.join("learnd.db")
    }

    pub fn key_file(&self) -> PathBuf {
        self.path.join(KEY_FILE)
    }

    /// The key that is kept here, which the first call makes.
    pub fn key(&self) -> Result<String> {
        match std::fs::read_to_string(self.key_file()) {
            Ok(key) if !key.trim().is_empty() => return Ok(key.trim().into()),
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause).context("cannot read the key"),
            _ => {}
        }
        let key = Alphanumeric.sample_string(&mut rand::rng(), 40);
        // A temporary file is private to its owner, and appears under its name only when it is whole.
        let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
        writeln!(file, "{key}")?;
        file.as_file().sync_all()?;
        file.persist(self.key_file())?;
        Ok(key)
    }
}
