//! Reads, activates and deletes versions.

use super::{Page, PageQuery, Service};
use crate::domain::Result;
use crate::model::Rule;
use crate::train::Version;
use crate::train::evaluation::Evaluation;

impl Service {
    pub async fn list_versions(&self, name: &str, query: PageQuery) -> Result<Page<Version>> {
        let versions = self.store.versions(self.handle(name).await?.id, query.before()?, query.fetched()?).await?;
        query.page(versions, |version| version.version.to_string())
    }

    pub async fn get_version(&self, name: &str, number: u32) -> Result<Version> {
        self.store.version(self.handle(name).await?.id, number).await
    }

    pub async fn get_evaluation(&self, name: &str, number: u32) -> Result<Evaluation> {
        self.store.evaluation(self.handle(name).await?.id, number).await
    }

    /// Of this version, or else of whatever serves.
    pub async fn list_rules(&self, name: &str, number: Option<u32>, query: PageQuery) -> Result<Page<Rule>> {
        let serving = self.serving(&self.handle(name).await?, number).await?;
        self.compute(true, move || {
            let (start, count) = (query.position()?.unwrap_or(0).max(0) as usize, query.fetched()?);
            let rules = serving.predictor.rules(start)?.take(count).collect();
            query.page(rules, |_| (start + count - 1).to_string())
        })
        .await
    }

    pub async fn delete_version(&self, name: &str, number: u32) -> Result<()> {
        let handle = self.handle(name).await?;
        self.detached(|service| async move {
            service.freeing(|| service.store.delete_version(handle.id, number)).await?;
            service.refresh(&handle, None).await
        })
        .await
    }

    /// The version is loaded first, so one that is damaged never replaces one that works.
    pub async fn activate_version(&self, name: &str, number: u32) -> Result<super::Model> {
        let handle = self.handle(name).await?;
        let (predictor, _) = self.load_predictor(handle.id, number).await?;
        self.detached(|service| async move {
            service.store.activate(handle.id, number, &predictor.schema.target_types()).await?;
            service.refresh(&handle, Some((number, predictor))).await?;
            service.follow_activation(&handle).await?;
            Ok(service.store.model(handle.id).await?.into())
        })
        .await
    }
}
