//! Versions and whole databases on their way to or from somewhere else.

use std::sync::Arc;

use bytes::Bytes;

use super::Service;
use crate::domain::{Code, Definition, Document, Result};
use crate::export::{Portable, fll, onnx};
use crate::store::NewVersion;
use crate::train::Version;

#[derive(Clone, Copy)]
pub enum Form {
    Onnx,
    Fll,
}

impl Service {
    pub async fn export_version(&self, name: &str, number: u32) -> Result<Vec<u8>> {
        let handle = self.handle(name).await?;
        let (version, evaluation) =
            (self.store.version(handle.id, number).await?, self.store.evaluation(handle.id, number).await?);
        let (predictor, definition) =
            (self.load_predictor(handle.id, number).await?.0, Definition::clone(&handle.view.load().definition));
        self.compute(true, move || {
            Portable { definition, version, evaluation, predictor: Arc::unwrap_or_clone(predictor) }.to_bytes()
        })
        .await
    }

    /// Of this version, or else of whatever serves.
    pub async fn translate(&self, name: &str, number: Option<u32>, form: Form) -> Result<Vec<u8>> {
        let serving = self.serving(&self.handle(name).await?, number).await?;
        self.compute(true, move || match form {
            Form::Onnx => onnx(&serving.predictor, &serving.definition),
            Form::Fll => fll(&serving.predictor, &serving.definition.name).map(String::into_bytes),
        })
        .await
    }

    /// Makes the version the active one of a new model, or if it `adds` of an existing one.
    pub async fn import_version(&self, body: Bytes, name: Option<String>, adds: bool) -> Result<Version> {
        let limits = self.config.limits;
        let open = move || {
            let Portable { mut definition, version, evaluation, predictor } = Portable::from_bytes(&body, &limits)?;
            definition.name = name.unwrap_or(definition.name);
            definition.check().map_err(|complaint| Code::InvalidRequest.because(complaint))?;
            let version = Version { model: definition.name.clone(), job: None, ..version };
            Ok((definition, NewVersion::new(&predictor, &version, &evaluation)))
        };
        let (definition, version) = self.compute(true, open).await?;
        self.detached(|service| async move {
            let (model, number) = service.store.import(&definition, version, adds).await?;
            let handle = service.handle(&definition.name).await?;
            service.refresh(&handle, None).await?;
            service.store.version(model, number).await
        })
        .await
    }

    /// A consistent copy of the database, in a file that has no name.
    pub async fn backup(&self) -> Result<std::fs::File> {
        self.detached(|service| async move {
            let copy = tempfile::Builder::new().prefix(super::BACKUP_PREFIX).tempfile_in(&service.config.scratch)?;
            service.store.copy_into(copy.path()).await?;
            Ok(copy.into_file())
        })
        .await
    }
}
