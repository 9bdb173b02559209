"""Each engine's test score and training time with default plans, on tables and on series."""

import io
import time
from functools import partial

import numpy as np
import pandas as pd

from . import learnd, tables
from .bench import Bench
from .learnd import Model, Plan
from .report import Result, Row, markdown
from .server import Server
from .tables import Table

PLANS: dict[str, Plan] = {
    "mlp": {"engine": "mlp"},
    "graph": {"engine": "graph"},
    "tsetlin": {"engine": "tsetlin"},
    "tsetlin fuzzy_pattern": {"tsetlin": {"variant": "fuzzy_pattern"}},
    "fuzzy": {"engine": "fuzzy"},
}
WEATHER = ["weather", "temp_norm", "feels_like_norm", "humidity_norm", "wind_speed_norm"]


def _score(model: Model, table: Table, plan: Plan) -> str:
    """An abstention counts as a miss, or as the mean."""
    began = time.perf_counter()
    model.train(plan)
    elapsed = time.perf_counter() - began
    blank = "" if table.classifies else str(table.y_train.mean())
    predicted = model.predict(table.test_csv.read_bytes())[table.target].fill_null(blank)
    error = table.error(predicted.to_numpy())
    score = f"{1 - error + tables.ERROR_FLOOR:.1%}" if table.classifies else f"{error:,.5g}"
    return f"{score} ({elapsed:.1f} s)"


def _model(server: Server, table: Table, name: str, **definition: object) -> Model:
    model = Model(server, name, {"targets": [table.target], **definition})
    model.upload(table.train_csv.read_bytes(), len(table.y_train))
    return model


def engines(bench: Bench) -> list[Row]:
    if not bench.binary:
        return []
    lines = []
    with learnd.start(bench) as server:
        for table in tables.suite(bench):
            columns = {column: {"type": "ignore"} for column in table.ignore}
            model = _model(server, table, table.name, columns=columns)
            lines.append([table.name, *map(partial(_score, model, table), PLANS.values())])
            if table.name == "occupancy":
                model = _model(server, table, "in-time", time_column="timestamp")
                scores = map(partial(_score, model, table), PLANS.values())
                lines.append(["occupancy, with its time_column", *scores])
        peak = Result(server.peak_memory_mb())
    return [Row("engines memory", "MB", 2000, peak, details=markdown(["Table", *PLANS], lines))]


def _fit_series(
    bench: Bench, server: Server, name: str, **definition: object
) -> tuple[Model, pd.DataFrame, int]:
    """Returns the model, all rows, and how many of them it was trained on."""
    train, test = ((bench.data / name / file).read_bytes() for file in ("train.csv", "test.csv"))
    frames = [pd.read_csv(io.BytesIO(text)) for text in (train, test)]
    model = Model(server, name, definition)
    model.upload(train, len(frames[0]))
    model.train({"engine": "graph"})
    return model, pd.concat(frames, ignore_index=True), len(frames[0])


def _forecast(model: Model, rows: pd.DataFrame, target: str) -> pd.Series:
    predicted = model.predict(rows.to_csv(index=False).encode())[target].cast(float, strict=False)
    return pd.Series(predicted.to_numpy(), rows.index)


def _rmse(errors: pd.Series) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _sunspots(bench: Bench, server: Server) -> float:
    sequence = {"window": 24, "horizon": 1}
    model, rows, known = _fit_series(
        bench, server, "sunspots", targets=["sunspots"], time_column="month", sequence=sequence
    )
    return _rmse((_forecast(model, rows, "sunspots") - rows["sunspots"])[known:])


def _bikes(bench: Bench, server: Server) -> float:
    """Forecasts each next 24 hours of the test period, beside the same hours a week earlier."""
    model, rows, known = _fit_series(
        bench,
        server,
        "bike-hourly",
        targets=["rentals"],
        time_column="timestamp",
        sequence={"window": 168, "horizon": 24},
        columns={column: {"known_ahead": True} for column in WEATHER},
    )
    rows.index = pd.to_datetime(rows["timestamp"])
    day, actual, parts = pd.Timedelta(days=1), rows["rentals"], []
    for origin in pd.date_range(rows.index[known], rows.index[-1] - day, freq=day):
        window = rows[(rows.index >= origin - 9 * day) & (rows.index < origin + day)]
        hidden = window.assign(rentals=window["rentals"].where(window.index < origin))
        parts.append(_forecast(model, hidden, "rentals")[origin:])
    errors = {"ours": pd.concat(parts) - actual, "naive": actual.shift(freq=7 * day) - actual}
    both = pd.DataFrame(errors).dropna()
    return _rmse(both["ours"]) / _rmse(both["naive"])


def forecasts(bench: Bench) -> list[Row]:
    if not bench.binary:
        return []
    with learnd.start(bench) as server:
        return [
            Row("sunspots, one step", "RMSE", 18.5, Result(_sunspots(bench, server))),
            Row("bike-hourly, 24 hours", "of last week's RMSE", 0.7, Result(_bikes(bench, server))),
        ]
