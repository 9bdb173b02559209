//! Runs queued jobs, each on low-priority threads of its own.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::load::Samples;
use super::threads::Threads;
use super::{Service, lock, log_failure};
use crate::domain::plan::Activate;
use crate::domain::time::rfc3339;
use crate::domain::{Code, Error, Progress, Result};
use crate::model::Predictor;
use crate::store::{Claim, NewVersion, Promotion};
use crate::train::{Assignment, Incumbent, Monitor, Trained, Verdict, train};

/// A second job runs beside the first, so that a long one does not hold up all others.
pub const JOBS_AT_ONCE: usize = 2;
/// The pause after the store has failed.
const BACK_OFF: Duration = Duration::from_secs(1);

pub struct Running {
    pub model: i64,
    started: Instant,
    canceled: CancellationToken,
    progress: Mutex<Progress>,
    /// Earlier reports, thinned out, for a curve.
    losses: Mutex<Vec<Progress>>,
    /// Canceled once the outcome is stored, and any new active version serves.
    pub ended: CancellationToken,
}

impl Running {
    pub fn cancel(&self) {
        self.canceled.cancel();
    }

    pub fn losses(&self) -> Vec<Progress> {
        lock(&self.losses).clone()
    }

    pub fn progress(&self) -> Progress {
        *lock(&self.progress)
    }
}

impl Monitor for Running {
    fn is_canceled(&self) -> bool {
        self.canceled.is_cancelled()
    }

    fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    fn report(&self, progress: Progress) {
        *lock(&self.progress) = progress;
        let (mut losses, step) = (lock(&self.losses), |own: &Progress| own.generation.or(own.epoch).unwrap_or(0));
        losses.retain(|own| own.generation.is_some() == progress.generation.is_some());
        if losses.last().is_none_or(|last| step(&progress) > step(last) + step(last) / 100) {
            losses.push(progress);
        }
    }
}

impl Service {
    pub(super) async fn work(self) {
        let mut changes = self.jobs_changed.subscribe();
        while !self.stopping.is_cancelled() {
            changes.mark_unchanged();
            match self.store.claim_job().await {
                Ok(Some(claim)) => self.run(claim).await,
                Ok(None) => _ = self.stopping.run_until_cancelled(changes.changed()).await,
                Err(error) => self.back_off("claim", &error).await,
            }
        }
    }

    async fn back_off(&self, task: &str, error: &Error) {
        log_failure(task, error);
        self.stopping.run_until_cancelled(tokio::time::sleep(BACK_OFF)).await;
    }

    async fn run(&self, claim: Claim) {
        let running = Arc::new(Running {
            model: claim.model,
            started: Instant::now(),
            canceled: self.stopping.child_token(),
            progress: Mutex::default(),
            losses: Mutex::default(),
            ended: CancellationToken::new(),
        });
        lock(&self.running).insert(claim.job, running.clone());
        self.jobs_changed.send_replace(());
        let (own_claim, own) = (claim.clone(), running.clone());
        let outcome = tokio::select! {
            outcome = self.detached(|service| async move { service.train_and_publish(own_claim, own).await }) => outcome,
            never = self.keep_claim(&claim, &running) => match never {},
        };
        match &outcome {
            Ok(()) => tracing::info!(job = claim.job, seconds = running.seconds(), "job ended"),
            Err(error) => {
                tracing::warn!(job = claim.job, code = error.code.name(), detail = %error, cause = error.cause, "job stopped")
            }
        }
        // A job that stays `running` would be waited for in vain, so this is tried until it works.
        while let Err(error) = &outcome {
            let is_stopping = self.stopping.is_cancelled();
            let recorded = if is_stopping || error.code == Code::Unavailable {
                self.store.release_job(&claim).await
            } else {
                self.store.fail_job(&claim, running.progress(), error).await
            };
            match recorded {
                Err(error) if !is_stopping => self.back_off("ending a job", &error).await,
                _ => break,
            }
        }
        running.ended.cancel();
        lock(&self.running).retain(|_, own| !Arc::ptr_eq(own, &running));
        self.jobs_changed.send_replace(());
    }

    async fn train_and_publish(&self, claim: Claim, running: Arc<Running>) -> Result<()> {
        // A cancellation may have come between the claim and now.
        if self.store.job(claim.job).await?.is_none_or(|job| job.status.has_ended()) {
            return Ok(());
        }
        let model = self.store.model(claim.model).await?;
        let handle = self.handle(&model.definition.name).await?;
        let activate = claim.plan.activate.unwrap_or_default();
        let rival = (activate == Activate::IfBetter).then_some(model.active_version.unwrap_or(0));
        let incumbent = match rival.filter(|&number| number > 0) {
            Some(number) => Some(self.load_predictor(model.id, number).await?),
            None => None,
        };
        let (threads, new_from) =
            (Threads::start(self.config.train_threads)?, incumbent.as_ref().map_or(i64::MAX, |(_, end)| *end));
        let Samples { table, new_rows } = self.load_samples(&model, &claim, new_from, &running, &threads).await?;
        let (limits, own_claim, monitor) = (self.config.limits, claim.clone(), running.clone());
        let job = move || {
            let incumbent = incumbent.as_ref().map(|(predictor, _)| Incumbent { predictor, new_rows: &new_rows });
            let (definition, plan, pinned) = (&model.definition, &own_claim.plan, &model.pinned_types);
            let assignment = Assignment { definition, plan, pinned, limits: &limits, incumbent, monitor: &*monitor };
            let Trained { predictor, mut version, evaluation, verdict } = train(table, assignment)?;
            (version.job, version.samples.until) = (Some(own_claim.job.to_string()), rfc3339(own_claim.created_at));
            Ok((NewVersion::new(&predictor, &version, &evaluation), predictor, verdict))
        };
        let (version, predictor, verdict): (_, Predictor, _) = threads.run(job).await?;
        let progress = Progress { fraction: 1.0, ..running.progress() };
        if let Some(number) = self.store.publish(&claim, progress, version, promotion(activate, verdict, rival)).await?
        {
            self.refresh(&handle, Some((number, Arc::new(predictor)))).await?;
            self.follow_activation(&handle).await?;
        }
        Ok(())
    }
}

fn promotion(activate: Activate, verdict: Option<Verdict>, rival: Option<u32>) -> Promotion {
    let (activates, reason) = match (activate, verdict) {
        (Activate::Always, _) => (true, "the plan's `activate` is `always`".into()),
        (Activate::Never, _) => (false, "the plan's `activate` is `never`".into()),
        (Activate::IfBetter, None) => (true, "no version was active".into()),
        (Activate::IfBetter, Some(verdict)) => (verdict.is_better, verdict.reason),
    };
    Promotion { activates, reason, rival }
}
