//! All that the dashboard shows of a model.

use super::{Model, Service, lock};
use crate::domain::term::Term;
use crate::domain::{Job, Progress, Result};
use crate::encode::ColumnProfile;
use crate::model::Rule;
use crate::store::JobFilter;
use crate::train::Version;
use crate::train::evaluation::Evaluation;
use crate::train::online::OnlineStatus;

const VERSIONS: usize = 20;
const RULES: usize = 15;

pub struct Overview {
    pub model: Model,
    /// The latest.
    pub job: Option<Job>,
    pub versions: Vec<Version>,
    pub shown: Option<(Version, Evaluation)>,
    pub online: Option<OnlineStatus>,
    pub rules: Vec<Rule>,
    /// By column, of a fuzzy model.
    pub terms: Vec<(String, Vec<Term>)>,
    pub columns: Vec<ColumnProfile>,
}

impl Service {
    /// Shows this version, or else what serves.
    pub async fn overview(&self, name: &str, number: Option<u32>) -> Result<Overview> {
        let handle = self.handle(name).await?;
        // A job that ends after this is read makes the page load again, so no version is missed.
        let job = self
            .store
            .jobs(JobFilter { before: i64::MAX, model: Some(handle.id), status: None, limit: 1 })
            .await?
            .pop();
        let (model, versions) =
            (self.get_model(name).await?, self.store.versions(handle.id, i64::MAX, VERSIONS).await?);
        let shown = match number.or(model.active_version) {
            Some(number) => {
                Some((self.store.version(handle.id, number).await?, self.store.evaluation(handle.id, number).await?))
            }
            None => None,
        };
        let online = if model.online == Some(true) { Some(self.online_status(name).await?) } else { None };
        let serving = self.serving(&handle, number).await.ok();
        let describe = move || {
            let predictor = serving.as_ref().map(|serving| &serving.predictor);
            let rules = predictor.and_then(|own| own.rules(0).ok()).into_iter().flatten().take(RULES).collect();
            Ok((rules, predictor.map(|own| own.terms()).unwrap_or_default()))
        };
        let (rules, terms) = self.compute(true, describe).await?;
        // A profile reads every sample, so while none is new the version's own will do.
        let current = shown
            .as_ref()
            .filter(|(own, _)| own.samples.total as u64 == model.sample_count && model.sample_count > 200_000);
        let columns = match current {
            Some((own, _)) => own.columns.clone(),
            None => self.describe_columns(name).await?,
        };
        Ok(Overview { model, job, versions, shown, online, rules, terms, columns })
    }

    /// Of a job that this instance is running.
    pub fn losses_so_far(&self, id: &str) -> Vec<Progress> {
        id.parse().ok().and_then(|id| lock(&self.running).get(&id).map(|running| running.losses())).unwrap_or_default()
    }
}
