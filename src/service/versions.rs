//! Reads, activates and deletes versions.

use super::{Page, PageQuery, Service};
use crate::domain::Result;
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

    pub async fn delete_version(&self, name: &str, number: u32) -> Result<()> {
        let handle = self.handle(name).await?;
        self.detached(|service| async move {
            service.store.delete_version(handle.id, number).await?;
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
            Ok(service.store.model(handle.id).await?.into())
        })
        .await
    }
}
