//! Makes an upload with an `Idempotency-Key` safe to send again.

use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3Default;

use super::handle::Handle;
use super::{Service, lock};
use crate::domain::{Code, Error, Result, UploadSummary};
use crate::store::Receipt;

/// Follows a body's bytes. While it lives, no other request can use its key.
pub struct Retry {
    handle: Arc<Handle>,
    key: String,
    hasher: Xxh3Default,
    consumed: u64,
    /// What the stored receipt has consumed.
    saved: u64,
    /// What an earlier request with this key stored, until this one has come as far.
    earlier: Option<Receipt>,
}

fn mismatch() -> Error {
    Code::IdempotencyMismatch.because("this Idempotency-Key was used with another body; use a new key for new rows")
}

impl Service {
    /// Also returns what earlier requests with this key did.
    pub(super) async fn start_retry(
        &self,
        handle: &Arc<Handle>,
        key: Option<String>,
    ) -> Result<(Option<Box<Retry>>, UploadSummary)> {
        let Some(key) = key else { return Ok((None, UploadSummary::default())) };
        if !lock(&handle.request_keys).insert(key.clone()) {
            return Err(Code::RequestInProgress
                .because("a request with this Idempotency-Key is still under way; try again shortly"));
        }
        let mut retry = Box::new(Retry {
            handle: handle.clone(),
            key,
            hasher: Xxh3Default::new(),
            consumed: 0,
            saved: 0,
            earlier: None,
        });
        let (earlier, summary) = self.store.receipt(handle.id, &retry.key).await?.unzip();
        (retry.saved, retry.earlier) = (earlier.as_ref().map_or(0, |earlier| earlier.consumed), earlier);
        Ok((Some(retry), summary.unwrap_or_default()))
    }
}

impl Retry {
    /// Whether an earlier request stored the whole body.
    pub fn is_replay(&self) -> bool {
        self.earlier.as_ref().is_some_and(|earlier| earlier.is_finished)
    }

    /// Takes the next piece, and returns how many of its bytes an earlier request has stored the rows of.
    pub fn follow(&mut self, piece: &[u8], is_last: bool) -> Result<usize> {
        let known =
            self.earlier.as_ref().map_or(0, |earlier| ((earlier.consumed - self.consumed) as usize).min(piece.len()));
        self.hasher.update(&piece[..known]);
        if let Some(earlier) = &self.earlier {
            let is_level = self.consumed + known as u64 == earlier.consumed;
            let differs = if is_level { self.hasher.digest() != earlier.hash } else { is_last };
            if differs || (earlier.is_finished && known < piece.len()) {
                return Err(mismatch());
            }
            self.earlier.take_if(|earlier| is_level && !earlier.is_finished);
        }
        self.hasher.update(&piece[known..]);
        self.consumed += piece.len() as u64;
        Ok(known)
    }

    /// For the commit that holds the rows of all bytes so far.
    pub fn receipt(&mut self, is_finished: bool) -> Receipt {
        let previous = std::mem::replace(&mut self.saved, self.consumed);
        Receipt { key: self.key.clone(), consumed: self.consumed, hash: self.hasher.digest(), is_finished, previous }
    }
}

impl Drop for Retry {
    fn drop(&mut self) {
        lock(&self.handle.request_keys).remove(&self.key);
    }
}
