//! Space that is set aside so that a full disk still lets the user delete, which needs room of its own.

use super::Service;
use crate::domain::{Code, Result};

const MOST_BYTES: u64 = 16 << 20;

impl Service {
    fn reserve_path(&self) -> std::path::PathBuf {
        self.config.scratch.join("reserve")
    }

    /// Takes an eighth of the free space, up to its size, unless it holds nearly that already.
    pub(super) fn fill_reserve(&self) -> Result<()> {
        let held = self.reserve_path().metadata().map_or(0, |own| own.len());
        if held < MOST_BYTES {
            let wanted = ((fs4::available_space(&self.config.scratch)? + held) / 8).min(MOST_BYTES);
            if wanted > held + held / 4 {
                fs4::FileExt::allocate(&std::fs::File::create(self.reserve_path())?, wanted)?;
            }
        }
        Ok(())
    }

    /// Runs a write that deletes, and has the janitor give the space back.
    pub(super) async fn freeing<T, F: Future<Output = Result<T>>>(&self, write: impl Fn() -> F) -> Result<T> {
        let outcome = self.with_reserve(write).await;
        self.has_deleted.store(true, std::sync::atomic::Ordering::Relaxed);
        outcome
    }

    /// Runs a write, and if the disk is full once more with the reserve given up.
    pub(super) async fn with_reserve<T, F: Future<Output = Result<T>>>(&self, write: impl Fn() -> F) -> Result<T> {
        match write().await {
            Err(error) if error.code == Code::DiskFull && std::fs::remove_file(self.reserve_path()).is_ok() => {
                write().await
            }
            outcome => outcome,
        }
    }
}
