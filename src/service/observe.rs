//! Passes a reading through an online model's control loop.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Service;
use crate::domain::{Code, Result, Table, UploadSummary, excerpt, malformed, without_bom};
use crate::ingest::{Decimal, read_row};
use crate::store::{Append, Mark};
use crate::train::online::control::{Judge, Observed, Source};

/// Another instance may observe at the same moment, and then this reading is judged again after that one.
const ATTEMPTS: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request<'a> {
    #[serde(borrow)]
    sample: &'a RawValue,
    source: Option<Source>,
}

impl Service {
    pub async fn observe(&self, name: &str, body: Bytes, decimal: Option<Decimal>) -> Result<Observed> {
        let handle = self.handle(name).await?;
        let request: Request = serde_json::from_slice(without_bom(&body)).map_err(|cause| match cause.is_data() {
            true => Code::InvalidRequest.because(format!("{}; send {{\"sample\":{{...}}}}", excerpt(cause))),
            false => malformed(cause, &body),
        })?;
        let view = handle.view.load_full();
        let reading = read_row(request.sample, view.shape.clone(), self.config.limits, decimal)?;
        view.new_columns(reading.columns().map(|column| &column.name), self)?;

        let _observing = handle.observing.lock().await;
        for attempt in 1.. {
            let (mut control, live) = (self.store.control_state(handle.id).await?, self.load_live(&handle).await?);
            let judge = Judge { definition: &live.definition, predictor: &live.predictor };
            let (observed, lesson) = control.state.observe(&reading, request.source, judge)?;
            let mark =
                if lesson.as_ref().is_some_and(|lesson| lesson.is_override) { Mark::Override } else { Mark::Sample };
            let table = lesson.map_or_else(Table::default, |lesson| lesson.sample);
            let append =
                Append { table, mark, summary: UploadSummary::default(), receipt: None, control: Some(control) };
            match self.append(&handle, view.clone(), append).await {
                Err(error) if error.code == Code::RequestInProgress && attempt < ATTEMPTS => {}
                outcome => return outcome.map(|_| observed),
            }
        }
        unreachable!("the last attempt returns")
    }
}
