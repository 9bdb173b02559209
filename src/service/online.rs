//! Keeps an online model level with its log: commit, learn in log order, then reply.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::append::Writer;
use super::handle::{Handle, Serving, View};
use super::{Service, log_failure};
use crate::domain::{Code, Definition, Error, Result};
use crate::store::{Block, Checkpoint, Mark};
use crate::train::online::{Arrivals, Live, OnlineStatus};

/// A checkpoint is due when this many rows would have to be learned again after a crash, or this long after any.
const CHECKPOINT_ROWS: i64 = 4096;
const CHECKPOINT_DELAY: Duration = Duration::from_secs(30);
/// Rows times parameters up to which learning stays on the async threads.
const INLINE_WORK: usize = 1 << 17;

/// A live state in memory.
pub struct Learner {
    pub live: Box<Live>,
    epoch: i64,
    /// The position of the last checkpoint that this process knows of, and when it learned of it.
    saved: (i64, Instant),
}

fn not_online(view: &View) -> Error {
    Code::NotOnline.because(format!("model `{}` is not online; set `\"online\":true` with PATCH", view.definition.name))
}

impl Service {
    pub async fn online_status(&self, name: &str) -> Result<OnlineStatus> {
        let handle = self.handle(name).await?;
        self.detached(|service| async move {
            let mut writer = handle.writer.lock().await;
            service.catch_up(&handle, &mut writer, None).await?;
            writer.learner.as_ref().map(|learner| learner.live.status()).ok_or_else(|| not_online(&handle.view.load()))
        })
        .await
    }

    /// The live state as the log has it now.
    pub(super) async fn load_live(&self, handle: &Arc<Handle>) -> Result<Arc<Serving>> {
        let handle = handle.clone();
        self.detached(|service| async move {
            let serving = service.catch_up(&handle, &mut *handle.writer.lock().await, None).await?;
            serving.ok_or_else(|| not_online(&handle.view.load()))
        })
        .await
    }

    /// Lets an online model go on from the version that has just become active.
    pub(super) async fn follow_activation(&self, handle: &Arc<Handle>) -> Result<()> {
        if handle.view.load().definition.is_online() { self.load_live(handle).await.map(drop) } else { Ok(()) }
    }

    /// Learns the rest of the log, of which `logged` may be all, and serves the result. `None` if the model is not online.
    pub(super) async fn catch_up(
        &self,
        handle: &Handle,
        writer: &mut Writer,
        logged: Option<Block>,
    ) -> Result<Option<Arc<Serving>>> {
        let (view, known) = (handle.view.load_full(), writer.learner.take());
        if !view.definition.is_online() {
            return Ok(None);
        }
        let (served, before) = (handle.live.load_full(), known.as_ref().map(|own| (own.epoch, own.live.position)));
        let is_current =
            |own: &Learner| (own.epoch, own.live.version) == (view.epoch, view.active_version.unwrap_or(0));
        let learned = match (known, logged) {
            (Some(own), Some(block))
                if is_current(&own) && block.stamps.first().is_none_or(|first| first.position == own.live.position) =>
            {
                let is_heavy =
                    served.as_ref().is_none_or(|served| block.stamps.len() * served.parameters.max(1000) > INLINE_WORK);
                self.learn(own.live, block, true, is_heavy).await.map(|live| Learner { live, ..own })
            }
            (known, _) => Box::pin(self.replay(handle, known)).await,
        };
        // After a failure the next request starts from the checkpoint. Only while the database is away may a stale state answer.
        let learner = writer.learner.insert(
            learned
                .inspect_err(|error| handle.live.store(served.clone().filter(|_| error.code == Code::Unavailable)))?,
        );
        let serving = served.filter(|_| before == Some((learner.epoch, learner.live.position))).unwrap_or_else(|| {
            Serving::new(learner.live.version, Arc::new(learner.live.snapshot()), &handle.view.load().definition)
        });
        handle.live.store(Some(serving.clone()));
        // A refresh that came meanwhile has not been heeded.
        let view = handle.view.load();
        if (view.epoch, view.active_version.unwrap_or(0)) != (learner.epoch, learner.live.version) {
            handle.live.store(None);
        }
        Ok(Some(serving))
    }

    async fn learn(&self, mut live: Box<Live>, block: Block, are_scored: bool, is_heavy: bool) -> Result<Box<Live>> {
        let limits = self.config.limits;
        let learn = move || {
            let is_override = &|row: usize| block.stamps[row].mark == Mark::Override;
            live.learn(Arrivals { table: &block.table, is_override, are_scored }, &limits);
            live.position = block.stamps.last().map_or(live.position, |last| last.position + 1);
            live
        };
        if is_heavy { tokio::task::spawn_blocking(learn).await.map_err(Error::internal) } else { Ok(learn()) }
    }

    async fn learn_log(&self, mut live: Box<Live>, model: i64, end: i64, are_scored: bool) -> Result<Box<Live>> {
        let mut scan = self.store.scan_log(model, live.position..end);
        while let Some(block) = scan.next().await? {
            live = self.learn(live, block, are_scored, true).await?;
        }
        live.position = live.position.max(end);
        Ok(live)
    }

    /// Brings a state, or else the checkpoint, up to the end of the log and to the active version.
    async fn replay(&self, handle: &Handle, known: Option<Learner>) -> Result<Learner> {
        let model = self.store.model(handle.id).await?;
        let known = known.filter(|own| own.epoch == model.epoch && own.live.position >= model.checkpoint_end);
        let (live, saved) = match known {
            Some(own) => (Some(own.live), own.saved),
            None => (self.open_checkpoint(model.id).await?, (model.checkpoint_end, Instant::now())),
        };
        let (mut epoch, active) = (model.epoch, model.active_version.unwrap_or(0));
        let mut live = match live {
            // Rows that a version has learned need not be learned first without it.
            None if active > 0 => Box::new(Live::new(&model.definition)),
            live => {
                self.learn_log(
                    live.unwrap_or_else(|| Box::new(Live::new(&model.definition))),
                    model.id,
                    model.log_end,
                    true,
                )
                .await?
            }
        };
        if live.version != active {
            let (predictor, trained_end) = self.load_predictor(model.id, active).await?;
            live.adopt(active, Arc::unwrap_or_clone(predictor));
            // Whoever rolls back wants the version as it was, without what came after it.
            live.position = if model.is_held { model.log_end } else { trained_end };
            live = self.learn_log(live, model.id, model.log_end, false).await?;
            self.store.revise_model(model.id, epoch, &model.definition, Some(Checkpoint::new(&live))).await?;
            epoch += 1;
        }
        if epoch != handle.view.load().epoch {
            self.refresh(handle, None).await?;
        }
        Ok(Learner { live, epoch, saved })
    }

    /// A damaged checkpoint costs only what the log no longer holds.
    async fn open_checkpoint(&self, model: i64) -> Result<Option<Box<Live>>> {
        match self.store.checkpoint(model).await?.map(|bytes| Live::from_bytes(&bytes)).transpose() {
            Err(error) if error.code == Code::Damaged => {
                log_failure("checkpoint", &error);
                Ok(None)
            }
            outcome => Ok(outcome?.map(Box::new)),
        }
    }

    /// Stores a definition, and for an online model a change to its live state that the log does not hold.
    pub(super) async fn revise(
        &self,
        handle: &Handle,
        writer: &mut Writer,
        definition: &Definition,
        change: impl FnOnce(&mut Live) + Send + 'static,
    ) -> Result<()> {
        self.catch_up(handle, writer, None).await?;
        let learner = writer.learner.take().filter(|_| definition.is_online());
        let epoch = learner.as_ref().map_or(handle.view.load().epoch, |own| own.epoch);
        let change = move || {
            Ok(learner.map(|mut own| {
                change(&mut own.live);
                Checkpoint::new(&own.live)
            }))
        };
        let checkpoint = self.compute(true, change).await?;
        let outcome = self.freeing(|| self.store.revise_model(handle.id, epoch, definition, checkpoint.clone())).await;
        self.refresh(handle, None).await.and(outcome)
    }

    /// Saves the live state if one is due, or if the last does not reach `needed`.
    pub(super) async fn checkpoint(&self, handle: &Handle, writer: &mut Writer, needed: i64) -> Result<()> {
        let Some(Learner { live, epoch, saved }) = &mut writer.learner else { return Ok(()) };
        let behind = live.position - saved.0;
        if behind > 0 && (saved.0 < needed || behind >= CHECKPOINT_ROWS || saved.1.elapsed() > CHECKPOINT_DELAY) {
            self.store.save_checkpoint(handle.id, *epoch, Checkpoint::new(live)).await?;
            *saved = (live.position, Instant::now());
        }
        Ok(())
    }
}
