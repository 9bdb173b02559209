"""Large and long inputs, and serving while a job trains."""

import time

import numpy as np

from . import data, learnd
from .bench import Bench, seconds
from .data import CLASSIFIER, TARGET
from .learnd import Model
from .report import Result, Row
from .server import Request, post


def large(bench: Bench) -> list[Row]:
    """A default job on 5M rows by 20 columns."""
    if not bench.binary:
        return []
    rng = np.random.default_rng(0)
    with learnd.start(bench) as server:
        model = Model(server, "large", CLASSIFIER)
        for part in range(1, 6):
            x = rng.normal(size=(1_000_000, 20)).round(3)
            y = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3:].mean(axis=1) > 0
            model.upload(data.csv(x, y.astype(int)), part * len(x))
        elapsed = seconds(model.train)
        accuracy = model.version(1)["metrics"][TARGET]["validation"]["accuracy"]
        return [
            Row("large job", "s", 120, Result(elapsed, f"accuracy {accuracy:.4f}")),
            Row("large job memory", "MB", 2000, Result(server.peak_memory_mb())),
        ]


def busy(bench: Bench) -> list[Row]:
    """One-row p99 latency while a job trains on every core, over its idle value."""
    if not bench.binary:
        return []
    x, y = data.blobs(50_000, seed=1)
    with learnd.start(bench) as server:
        model = Model(server, "busy", CLASSIFIER)
        model.upload(data.csv(x, y), len(x))
        model.train({"epochs": 1})
        request = post(f"{model.path}/predict", {"rows": data.frame(x[:1]).to_dicts()})
        idle = server.load(request, 1).p99_ms
        model.submit({"epochs": 100_000})
        time.sleep(1)
        return [Row("busy p99", "times idle", 3, Result(server.load(request, 1).p99_ms / idle))]


def household(bench: Bench) -> list[Row]:
    """Memory and disk after a million readings under retention, over those after 200,000."""
    if not bench.binary:
        return []
    rows, rng = [], np.random.default_rng(0)
    for engine in ("fuzzy", "mlp"):
        definition = {"online": True, "plan": {"engine": engine}}
        definition |= {"targets": ["lamp"], "retention": {"max_samples": 50_000}}
        with learnd.start(bench) as server:
            model, sizes = Model(server, engine, definition), []
            for part in range(100):
                minutes = np.arange(10_000 * part, 10_000 * (part + 1))
                at = np.datetime64("2024-01-01T00:00") + minutes.astype("timedelta64[m]")
                lux, moves = rng.integers(1000, size=len(at)), rng.integers(2, size=len(at))
                is_on = (minutes % 1440 > 1080) & (lux < 300) & (moves == 1)
                lines = map("{},{},{},{}\n".format, at, lux, moves, np.where(is_on, "on", "off"))
                body = ("at,lux,motion,lamp\n" + "".join(lines)).encode()
                server.send(Request(f"{model.path}/samples/csv", body))
                if part in (19, 99):
                    time.sleep(4)  # For retention to act.
                    files = (bench.scratch / "learnd-data").glob("learnd.db*")
                    sizes.append((server.memory_mb(), sum(f.stat().st_size for f in files) / 1e6))
            accuracy = model.online(1_000_000)["lamp"]["recent"]["accuracy"]
            server.send(Request(model.path, method="DELETE"))
        for kind, early, late in zip(("memory", "disk"), *sizes, strict=True):
            result = Result(late / early, f"{late:.1f} MB, accuracy {accuracy:.4f}")
            rows.append(Row(f"household {engine} {kind}", "times", 1.25, result))
    return rows
