//! Answers the Open Inference Protocol.

use std::sync::atomic::Ordering;

use bytes::Bytes;
use serde_json::{Value, json};

use super::Service;
use crate::domain::Result;
use crate::export::tensors::{Inferred, inputs};
use crate::ingest::tensors::read_tensors;

/// A live state that continues no version is called version 0.
fn stored(version: Option<u32>) -> Option<u32> {
    version.filter(|&number| number > 0)
}

impl Service {
    pub async fn check_serving(&self, name: &str, version: Option<u32>) -> Result<()> {
        self.serving(&self.handle(name).await?, stored(version)).await.map(drop)
    }

    pub async fn describe_tensors(&self, name: &str, version: Option<u32>) -> Result<Value> {
        let handle = self.handle(name).await?;
        let serving = self.serving(&handle, stored(version)).await?;
        // What is in memory still answers while the database is away.
        let others = self.store.version_numbers(handle.id).await.unwrap_or_default();
        let versions = others.into_iter().filter(|&number| number != i64::from(serving.number));
        let versions = [serving.number.into()].into_iter().chain(versions).map(|number| number.to_string());
        let inputs = inputs(&serving.predictor.schema)
            .into_iter()
            .map(|(name, datatype)| json!({"name": name, "datatype": datatype, "shape": [-1, 1]}));
        Ok(json!({
            "name": name,
            "versions": versions.collect::<Vec<_>>(),
            "platform": "learnd",
            "inputs": inputs.collect::<Vec<_>>(),
            "outputs": serving.writer.describe_tensors(),
        }))
    }

    /// `header` is the length of the body's JSON, if binary tensors follow it.
    pub async fn infer(
        &self,
        name: &str,
        version: Option<u32>,
        body: Bytes,
        header: Option<usize>,
    ) -> Result<Inferred> {
        let handle = self.handle(name).await?;
        let (serving, limits) = (self.serving(&handle, stored(version)).await?, self.config.limits);
        self.compute(serving.is_heavy(body.len()), move || {
            let (table, request) = read_tensors(&body, header, &serving.order, serving.shape.clone(), limits)?;
            let predictions = serving.predictor.predict(&table, None)?;
            handle.predicted.fetch_add(table.rows() as u64, Ordering::Relaxed);
            serving.writer.infer(&predictions, &request, &serving.definition.name, serving.number)
        })
        .await
    }
}
