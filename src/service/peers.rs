//! Follows what other instances do to a shared database.

use std::time::Duration;

use futures_util::StreamExt;

use super::handle::Handle;
use super::worker::Running;
use super::{Service, lock, log_failure};
use crate::domain::{Code, Result};
use crate::store::{Change, Claim, ModelState};

/// How often models are compared even without a notice, which is how online models keep up.
const PULSE: Duration = Duration::from_millis(400);

impl Service {
    pub(super) async fn follow_peers(self) {
        let (mut changes, mut pulse, mut was_down) = (self.store.changes(), tokio::time::interval(PULSE), false);
        pulse.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        for round in 0_u64.. {
            let change = tokio::select! {
                () = self.stopping.cancelled() => return,
                change = changes.next() => change,
                _ = pulse.tick() => None,
            };
            // A connection can die without a word, and its notices with it.
            if change.map_or(round % 8 == 0, |change| change != Change::Models) {
                self.jobs_changed.send_replace(());
            }
            if matches!(change, Some(Change::Models | Change::Unknown)) {
                self.handles.all().iter().for_each(|handle| *lock(&handle.spare) = None);
            }
            if change != Some(Change::Jobs) {
                let outcome = self.stopping.run_until_cancelled(self.follow_models()).await.unwrap_or(Ok(()));
                if let (false, Err(error)) = (std::mem::replace(&mut was_down, outcome.is_err()), &outcome) {
                    log_failure("following other instances", error);
                }
            }
        }
    }

    /// Brings every model in memory level with the database.
    pub(super) async fn follow_models(&self) -> Result<()> {
        // A handle that is made after the states are read would be taken for a deleted model's.
        let handles = self.handles.all();
        let states: foldhash::HashMap<i64, ModelState> =
            self.store.model_states().await?.into_iter().map(|state| (state.id, state)).collect();
        for handle in handles {
            match states.get(&handle.id) {
                Some(state) => self
                    .follow_model(handle, state)
                    .await
                    .or_else(|error| if error.code == Code::ModelNotFound { Ok(()) } else { Err(error) })?,
                None => self.handles.remove(&handle),
            }
        }
        Ok(())
    }

    async fn follow_model(&self, handle: std::sync::Arc<Handle>, state: &ModelState) -> Result<()> {
        let view = handle.view.load_full();
        let has_changed = (view.epoch, view.active_version.map(i64::from)) != (state.epoch, state.active_version);
        if has_changed {
            self.refresh(&handle, None).await?;
        }
        // Whoever holds the writer catches up before letting go.
        let is_behind = view.definition.is_online()
            && handle.writer.try_lock().is_ok_and(|writer| writer.position() != Some(state.log_end));
        if has_changed || is_behind {
            // Loading now keeps the model answering should the database go away. A failure is told to whoever asks next.
            let service = self.clone();
            self.tasks.spawn(async move {
                if is_behind {
                    service.load_live(&handle).await.ok()
                } else {
                    service.serving(&handle, None).await.ok()
                }
            });
        }
        Ok(())
    }

    /// Shares a job's progress, and stops the job once it is canceled or taken over. It never returns.
    pub(super) async fn keep_claim(&self, claim: &Claim, running: &Running) -> std::convert::Infallible {
        while self.store.is_shared() && !matches!(self.store.heartbeat(claim, running.progress()).await, Ok(false)) {
            tokio::time::sleep(PULSE).await;
        }
        if self.store.is_shared() {
            running.cancel();
        }
        std::future::pending().await
    }
}
