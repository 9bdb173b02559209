//! Carries out the models' `retrain` and `retention`.

use super::Service;
use crate::domain::plan::Activate;
use crate::domain::policy::{Retention, Retrain};
use crate::domain::{Plan, Result};
use crate::store::{StoredModel, now};

const ROUNDS: usize = 100;

impl Service {
    pub(super) async fn tend(&self, model: StoredModel) -> Result<()> {
        if let Some(retrain) = model.definition.retrain {
            self.retrain(&model, retrain).await?;
        }
        match model.definition.retention {
            Some(retention) => self.retain(model, retention).await,
            None => Ok(()),
        }
    }

    async fn retrain(&self, model: &StoredModel, retrain: Retrain) -> Result<()> {
        let (new, seconds) = ((model.log_end - model.scheduled.0) as u64, (now() - model.scheduled.1) as f64 / 1000.0);
        let is_due = retrain.after_samples.is_some_and(|count| new >= count)
            || retrain.after_seconds.is_some_and(|after| seconds >= after);
        if !is_due || new == 0 || model.sample_count == 0 {
            return Ok(());
        }
        let plan = model.definition.plan.clone().unwrap_or_default();
        let activate = plan.activate.filter(|&activate| activate == Activate::Never).or(Some(Activate::IfBetter));
        // A comparison needs held-out rows.
        let plan =
            Plan { activate, validation_fraction: plan.validation_fraction.filter(|&fraction| fraction > 0.0), ..plan };
        self.store.schedule_job(model, &self.with_starting_graph(model.id, plan).await?).await?;
        self.jobs_changed.send_replace(());
        Ok(())
    }

    async fn retain(&self, mut model: StoredModel, retention: Retention) -> Result<()> {
        let name = model.definition.name.clone();
        if self.store.expire_results(model.id, retention).await? {
            self.has_deleted.store(true, std::sync::atomic::Ordering::Relaxed);
            self.refresh(&*self.handle(&name).await?, None).await?;
        }
        // Rows that keep arriving must not keep the other models waiting for ever.
        for _ in (0..ROUNDS).take_while(|_| !self.stopping.is_cancelled()) {
            let Some(until) = self.store.expired_until(&model, retention).await? else { break };
            let handle = self.handle(&name).await?;
            let mut writer = self.writer(&handle).await?;
            self.catch_up(&handle, &mut writer, None).await?;
            self.checkpoint(&handle, &mut writer, until).await?;
            self.freeing(|| self.store.expire_samples(&model, until)).await?;
            let count = std::mem::replace(&mut model, self.store.model(handle.id).await?).sample_count;
            if count.saturating_sub(model.sample_count) < 10_000 {
                break;
            }
        }
        Ok(())
    }
}
