"""learnd's side of every workload: its command line and its HTTP API."""

import io
import json
import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from .bench import Bench
from .data import Array, Split, csv
from .environments import BENCHES
from .server import HOST, Refused, Request, Server, post, serve

Plan: TypeAlias = dict[str, Any]

HEALTH = Request("/health", method="GET")


def _cargo(*arguments: str | Path, **variables: str) -> list[str]:
    return subprocess.check_output(
        ["cargo", *arguments], cwd=BENCHES.parent, env=os.environ | variables, text=True
    ).splitlines()


def build() -> Path:
    messages = _cargo("build", "--release", "--message-format=json-render-diagnostics")
    return next(Path(path) for line in messages if (path := json.loads(line).get("executable")))


def in_process(
    bench: Bench, split: Split, definition: Mapping[str, object], plan: Plan
) -> tuple[float, Array]:
    """Train, and return the test rows that one thread predicts a second, with the predictions."""
    train, test, output = (bench.scratch / f"{name}.csv" for name in ("train", "test", "output"))
    train.write_bytes(csv(split.x_train, split.y_train))
    test.write_bytes(csv(split.x_test, split.y_test))
    documents = json.dumps({"name": "bench", **definition}), json.dumps(plan)
    arguments = train, test, *documents, output
    rate = _cargo("bench", "--bench", "in_process", "--", *arguments, LEARND_SIMD=bench.simd)[-1]
    return float(rate), np.genfromtxt(output)


def start(
    bench: Bench, probe: Request = HEALTH, options: Sequence[str] = ()
) -> AbstractContextManager[Server]:
    """Every start within one workload opens the same data directory."""
    binary, folder = bench.binary, bench.scratch / "learnd-data"
    assert binary
    command: list[str | Path] = [binary, "serve", "--data-dir", folder, *options]
    variables = {"LEARND_SIMD": bench.simd}
    return serve(lambda port: [*command, "--listen", f"{HOST}:{port}"], probe, variables)


def exact_plan(engine: str, epochs: int, **settings: object) -> Plan:
    """Train on every row for exactly `epochs`, as the peers do."""
    return {"engine": engine, "epochs": epochs, "validation_fraction": 0, engine: settings}


def network_plan(engine: str, epochs: int, **settings: object) -> Plan:
    """An exact plan, without the refinements that the peers' networks lack."""
    plain = {"dropout": 0, "bins": 0, "members": 1, "schedule": "constant", "weight_decay": 0}
    return exact_plan(engine, epochs, **plain, **settings)


def adam_plan(epochs: int, hidden: list[int], batch_size: int) -> Plan:
    adam = {"optimizer": "adam", "learning_rate": 0.001, "batch_size": batch_size}
    return network_plan("mlp", epochs, hidden=hidden, activation="relu", **adam)


def _version_of(job: Any) -> int:
    if job["status"] != "succeeded":
        raise Refused(f"the job did not succeed: {job}")
    return int(job["version"])


class Model:
    def __init__(self, server: Server, name: str, definition: Mapping[str, object]) -> None:
        server.send(post("/v1/models", {"name": name, **definition}))
        self.server = server
        self.path = f"/v1/models/{name}"

    def upload(self, csv: bytes | Iterable[bytes], rows: int) -> None:
        reply = self.server.json(Request(f"{self.path}/samples/csv", csv, content_type="text/csv"))
        if reply["sample_count"] != rows:
            raise Refused(f"expected {rows} samples: {reply}")

    def train(self, plan: Plan | None = None) -> int:
        path = f"{self.path}/jobs?wait=300"
        return _version_of(self.server.json(post(path, plan) if plan else Request(path)))

    def submit(self, plan: Plan) -> str:
        return str(self.server.json(post(f"{self.path}/jobs", plan))["id"])

    def wait(self, job: str) -> int:
        return _version_of(self.server.json(Request(f"/v1/jobs/{job}?wait=300", method="GET")))

    def version(self, number: int) -> Any:
        return self.server.json(Request(f"{self.path}/versions/{number}", method="GET"))

    def online(self, learned: int) -> Any:
        """The running scores of a model that must have learned at least this many samples."""
        status = self.server.json(Request(f"{self.path}/online", method="GET"))
        if status["learned"] < learned or status.get("trouble"):
            raise Refused(f"expected {learned} samples to be learned: {status}")
        return status["metrics"]

    def predict(self, csv: bytes, version: int | None = None) -> pl.DataFrame:
        """Every cell is text, or null where the model abstained."""
        path = f"{self.path}/predict/csv" + (f"?version={version}" if version else "")
        reply = self.server.send(Request(path, csv, content_type="text/csv"))
        return pl.read_csv(io.BytesIO(reply), infer_schema=False)
