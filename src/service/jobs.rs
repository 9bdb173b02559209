//! Starts, watches and cancels jobs.

use std::time::Duration;

use futures_util::Stream;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};
use utoipa::IntoParams;

use super::{Page, PageQuery, Service, lock};
use crate::domain::plan::{Edge, MlpPlan};
use crate::domain::{Code, Error, Job, JobStatus, Plan, Progress, Result, excerpt};
use crate::store::JobFilter;

const MOST_QUEUED: i64 = 10_000;
const LONGEST_WAIT: f64 = 300.0;
/// How often a watcher looks at a job's progress.
const PULSE: Duration = Duration::from_millis(200);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct JobQuery {
    /// Only this model's jobs.
    model: Option<String>,
    status: Option<JobStatus>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    /// From 1 to 1,000. Default 100.
    limit: Option<usize>,
}

fn no_job(id: &str) -> Error {
    Code::JobNotFound.because(format!("there is no job `{}`", excerpt(id)))
}

fn deadline(wait: Option<f64>) -> Result<Instant> {
    match wait.unwrap_or(0.0) {
        seconds @ 0.0..=LONGEST_WAIT => Ok(Instant::now() + Duration::from_secs_f64(seconds)),
        seconds => {
            Err(Code::InvalidRequest.because(format!("`wait` must be from 0 to {LONGEST_WAIT} seconds, not {seconds}")))
        }
    }
}

impl Service {
    /// With no plan, or an empty one, the job follows the model's own.
    pub async fn create_job(&self, name: &str, plan: Plan, wait: Option<f64>) -> Result<Job> {
        let deadline = deadline(wait)?;
        let model = self.store.model(self.handle(name).await?.id).await?;
        if model.sample_count == 0 {
            return Err(Code::NoSamples
                .because(format!("model `{name}` has no samples; send some to POST /v1/models/{name}/samples")));
        }
        if self.store.queued_jobs().await? >= MOST_QUEUED {
            return Err(Code::Overloaded
                .because(format!("{MOST_QUEUED} jobs are queued; wait for some to end, or cancel them")));
        }
        let plan = model.definition.plan.filter(|_| plan == Plan::default()).unwrap_or(plan);
        let plan = self.with_starting_graph(model.id, plan).await?;
        let create = |service: Self| async move {
            let id = service.store.create_job(model.id, &plan).await?;
            service.jobs_changed.send_replace(());
            Ok(id)
        };
        self.await_job(&self.detached(create).await?.to_string(), deadline).await
    }

    /// Replaces a search's `from_version` with that version's graph.
    pub(super) async fn with_starting_graph(&self, model: i64, mut plan: Plan) -> Result<Plan> {
        let Some(section) = &mut plan.graph else { return Ok(plan) };
        let Some(number) = section.search.as_mut().and_then(|search| search.from_version.take()) else {
            return Ok(plan);
        };
        let version = self.store.version(model, number).await?;
        let no_graph = || {
            Code::InvalidPlan
                .because(format!("version {number} is of the `{}` engine, which has no graph", version.engine))
        };
        let graph =
            version.graph.clone().or_else(|| version.plan.mlp.as_ref().map(MlpPlan::as_graph)).ok_or_else(no_graph)?;
        let edges = graph.edges.into_iter().map(|edge| Edge { scale: None, ..edge });
        (section.nodes, section.edges) = (Some(graph.nodes), Some(edges.collect()));
        Ok(plan)
    }

    pub async fn get_job(&self, id: &str, wait: Option<f64>) -> Result<Job> {
        self.await_job(id, deadline(wait)?).await
    }

    async fn await_job(&self, id: &str, deadline: Instant) -> Result<Job> {
        let mut changes = self.jobs_changed.subscribe();
        loop {
            let job = self.read_job(id).await?;
            if job.status.has_ended() || Instant::now() >= deadline || self.stopping.is_cancelled() {
                return Ok(job);
            }
            self.stopping.run_until_cancelled(timeout_at(deadline, changes.changed())).await;
        }
    }

    async fn read_job(&self, id: &str) -> Result<Job> {
        let number = id.parse().map_err(|_| no_job(id))?;
        // A version is only reported once this process serves it.
        let running = lock(&self.running).get(&number).cloned();
        let job = self.store.job(number).await?.ok_or_else(|| no_job(id))?;
        if let Some(running) =
            running.or_else(|| lock(&self.running).get(&number).cloned()).filter(|_| job.status == JobStatus::Succeeded)
        {
            running.ended.cancelled().await;
        }
        if job.activated == Some(true) && self.store.is_shared() {
            self.follow_models().await?;
        }
        Ok(self.with_progress(job))
    }

    fn progress(&self, id: &str) -> Option<Progress> {
        lock(&self.running).get(&id.parse().ok()?).map(|running| running.progress())
    }

    fn with_progress(&self, job: Job) -> Job {
        Job {
            progress: self.progress(&job.id).filter(|_| job.status == JobStatus::Running).unwrap_or(job.progress),
            ..job
        }
    }

    pub async fn list_jobs(&self, query: JobQuery) -> Result<Page<Job>> {
        let page = PageQuery { cursor: query.cursor, limit: query.limit };
        let model = match query.model {
            Some(name) => Some(self.handle(&name).await?.id),
            None => None,
        };
        let jobs = self
            .store
            .jobs(JobFilter { before: page.before()?, model, status: query.status, limit: page.fetched()? })
            .await?;
        page.page(jobs.into_iter().map(|job| self.with_progress(job)).collect(), |job| job.id.clone())
    }

    /// A job that has ended stays as it is.
    pub async fn cancel_job(&self, id: &str) -> Result<Job> {
        let (number, progress) = (id.parse().map_err(|_| no_job(id))?, self.progress(id));
        let cancel = |service: Self| async move {
            service.store.cancel_job(number, progress).await?;
            lock(&service.running).get(&number).into_iter().for_each(|running| running.cancel());
            service.jobs_changed.send_replace(());
            Ok(())
        };
        self.detached(cancel).await?;
        self.read_job(id).await
    }

    /// The job as it is now, and again whenever it has changed, until it ends.
    pub async fn watch_job(&self, id: &str) -> Result<impl Stream<Item = Job> + use<>> {
        let first = self.read_job(id).await?;
        let later = futures_util::stream::unfold((self.clone(), first.clone()), |(service, last)| async move {
            while !last.status.has_ended() && !service.stopping.is_cancelled() {
                let job = service.await_job(&last.id, Instant::now() + PULSE).await.ok()?;
                if (job.status, job.progress) != (last.status, last.progress) {
                    return Some((job.clone(), (service, job)));
                }
            }
            None
        });
        Ok(futures_util::StreamExt::chain(futures_util::stream::iter([first]), later))
    }
}
