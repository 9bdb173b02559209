//! Answers the Open Inference Protocol.

use std::sync::atomic::Ordering;

use bytes::Bytes;
use serde_json::{Value, json};

use super::Service;
use crate::domain::Result;
use crate::export::tensors::{Inferred, inputs};
use crate::ingest::tensors::read_tensors;

impl Service {
    pub async fn describe_tensors(&self, name: &str, version: Option<u32>) -> Result<Value> {
        let serving = self.serving(&self.handle(name).await?, version).await?;
        let inputs = inputs(&serving.predictor.schema)
            .into_iter()
            .map(|(name, datatype)| json!({"name": name, "datatype": datatype, "shape": [-1, 1]}));
        Ok(json!({
            "name": name,
            "versions": [serving.number.to_string()],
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
        // A reply from a live state that continues no version names version 0.
        let (serving, limits) =
            (self.serving(&handle, version.filter(|&number| number > 0)).await?, self.config.limits);
        self.compute(serving.is_heavy(body.len()), move || {
            let (table, request) = read_tensors(&body, header, &serving.order, serving.shape.clone(), limits)?;
            let predictions = serving.predictor.predict(&table, None)?;
            handle.predicted.fetch_add(table.rows() as u64, Ordering::Relaxed);
            serving.writer.infer(&predictions, &request, &serving.definition.name, serving.number)
        })
        .await
    }
}
