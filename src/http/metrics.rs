//! Prometheus metrics. A label is a fixed word or a model's name, neither of which needs escaping.

use std::sync::LazyLock;
use std::time::Duration;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use crate::domain::{Error, Result};
use crate::service::Service;

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Labels {
    route: &'static str,
    status: u16,
}

type Durations = Family<Labels, Histogram, fn() -> Histogram>;
type Named = [(&'static str, String); 1];

static REQUESTS: LazyLock<Family<Labels, Counter>> = LazyLock::new(Family::default);
static DURATIONS: LazyLock<Durations> =
    LazyLock::new(|| Family::new_with_constructor(|| Histogram::new(exponential_buckets(25e-6, 4.0, 12))));

/// A few kinds of route, so that no path can add a series.
fn route(path: &str) -> &'static str {
    const KINDS: [&str; 9] =
        ["predict", "infer", "samples", "observe", "jobs", "versions", "online", "rules", "columns"];
    let mut segments = path.split('/').skip(2);
    match (segments.next(), segments.nth(1), segments.last()) {
        (Some("models"), _, Some("infer")) => "infer",
        (Some("models"), own, _) => KINDS.into_iter().find(|&kind| Some(kind) == own).unwrap_or("models"),
        (Some("jobs"), ..) => "jobs",
        _ => "other",
    }
}

pub fn count(path: &str, status: u16, took: Duration) {
    let labels = Labels { route: route(path), status };
    REQUESTS.get_or_create(&labels).inc();
    DURATIONS.get_or_create(&labels).observe(took.as_secs_f64());
}

pub async fn get_metrics(State(service): State<Service>) -> Result<impl IntoResponse> {
    let mut registry = Registry::with_prefix("learnd");
    registry.register("requests", "Requests answered", REQUESTS.clone());
    registry.register("request_duration_seconds", "Time until a reply starts", DURATIONS.clone());

    registry.register("build", "The running release", Info::new([("version", env!("CARGO_PKG_VERSION"))]));

    let [stored, rejected, predicted] = [(); 3].map(|()| Family::<Named, Counter>::default());
    for own in service.activity() {
        for (family, count) in [(&stored, own.stored), (&rejected, own.rejected), (&predicted, own.predicted)] {
            family.get_or_create(&[("model", own.model.clone())]).inc_by(count);
        }
    }
    registry.register("samples_stored", "Rows that this process has stored", stored);
    registry.register("samples_rejected", "Rows that partial uploads left out", rejected);
    registry.register("predictions", "Rows that this process has predicted", predicted);

    // The counters above are still worth having while the database is down.
    let gauges = [("samples", "model", "Samples that a model holds"), ("jobs", "status", "Jobs in the database")];
    for ((name, label, help), counts) in gauges.into_iter().zip(service.totals().await.unwrap_or_default()) {
        let family = Family::<Named, Gauge>::default();
        for (value, count) in counts {
            family.get_or_create(&[(label, value)]).set(count);
        }
        registry.register(name, help, family);
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(Error::internal)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
