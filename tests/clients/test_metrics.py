"""Prometheus's parsers read `/metrics`."""

from collections.abc import Callable, Iterable

import pytest
from prometheus_client import Metric, parser
from prometheus_client.openmetrics import parser as openmetrics

from rows import QUICK, customers
from server import Server

PARSERS = [openmetrics.text_string_to_metric_families, parser.text_string_to_metric_families]


@pytest.mark.parametrize("parse", PARSERS, ids=["openmetrics", "text"])
def test_the_metrics_count_what_happened(
    server: Server, parse: Callable[[str], Iterable[Metric]]
) -> None:
    server.create("churn", ["churned"], customers(100))
    server.train("churn", QUICK)
    for count in [3, 4]:
        server.predict("churn", customers(count), "churned")
    server.http.get("/v1/models/absent")

    samples = [own for family in parse(server.get("/metrics").text) for own in family.samples]

    def value(name: str, **labels: str) -> float:
        [found] = [own.value for own in samples if (own.name, own.labels) == (name, labels)]
        return found

    assert value("learnd_requests_total", route="predict", status="200") == 2
    assert value("learnd_requests_total", route="models", status="404") == 1
    assert value("learnd_request_duration_seconds_count", route="predict", status="200") == 2
    assert value("learnd_predictions_total", model="churn") == 7
    assert value("learnd_samples_stored_total", model="churn") == 100
    assert value("learnd_samples_rejected_total", model="churn") == 0
    assert value("learnd_samples", model="churn") == 100
    assert value("learnd_jobs", status="succeeded") == 1
