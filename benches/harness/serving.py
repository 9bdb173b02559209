"""Serving a 16-64-64-26 MLP. Each side trains its own, on the same rows for the same epochs."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from skl2onnx import to_onnx
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from . import data, learnd, peer_servers
from .bench import THREAD_COUNTS, Bench, median
from .data import TARGET, Array
from .report import Result, Row
from .server import Request, Server, post

HIDDEN, EPOCHS, BATCH_SIZE = [64, 64], 20, 200
TRAIN_X, TRAIN_Y = data.blobs(10_000, seed=1)
QUERY_X, QUERY_Y = data.blobs(1_000, seed=2)
ONE_ROW = QUERY_X[:1]
TRITON = "Triton (Python backend)"


@dataclass(frozen=True)
class Side:
    """A trained model behind a server that is not yet started."""

    starts: list[Callable[[Request], AbstractContextManager[Server]]]
    """One for each worker count."""
    request: Callable[[Array], Request]
    labels: Callable[[Any], list[int]]


def learnd_side(bench: Bench, *, probabilities: bool = True) -> Side | None:
    if not bench.binary:
        return None
    with learnd.start(bench) as server:
        model = learnd.Model(server, "mlp", data.CLASSIFIER)
        model.upload(data.csv(TRAIN_X, TRAIN_Y), len(TRAIN_X))
        model.train(learnd.adam_plan(EPOCHS, HIDDEN, BATCH_SIZE))
    options = {} if probabilities else {"probabilities": False}
    return Side(
        [partial(learnd.start, bench)],
        lambda x: post(f"{model.path}/predict", {"rows": data.frame(x).to_dicts(), **options}),
        lambda reply: [int(row[TARGET]["label"]) for row in reply["predictions"]],
    )


def _infer(x: Array, **options: object) -> Request:
    tensor = {"name": "X", "shape": x.shape, "datatype": "FP32", "data": x.ravel().tolist()}
    return post("/v2/models/mlp/infer", {"inputs": [tensor], **options})


def _first_output(reply: Any) -> list[int]:
    return [int(label) for label in reply["outputs"][0]["data"]]


def _export_peer_model(bench: Bench) -> None:
    x = TRAIN_X.astype(np.float32)
    model = MLPClassifier(HIDDEN, batch_size=BATCH_SIZE, max_iter=EPOCHS, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(x, TRAIN_Y)
    graph = to_onnx(model, x[:1], options={"zipmap": False}, target_opset=17)
    peer_servers.onnx_path(bench).write_bytes(graph.SerializeToString())


def triton_side(bench: Bench) -> Side | None:
    if not bench.peers:
        return None
    _export_peer_model(bench)
    starts = [partial(peer_servers.triton, bench, workers) for workers in THREAD_COUNTS]
    return Side([*starts], _infer, _first_output)


def fastapi_side(bench: Bench) -> Side | None:
    if not bench.peers:
        return None
    _export_peer_model(bench)
    return Side(
        [partial(peer_servers.fastapi, bench, "fastapi_onnx", count) for count in THREAD_COUNTS],
        lambda x: post("/predict", {"rows": x.tolist()}),
        lambda reply: reply["labels"],
    )


def _under_load(side: Side | None, x: Array, connections: int) -> dict[str, Result]:
    """Load a fresh server at each worker count, and keep the best of each figure."""
    if not side:
        return {}
    loads, memory = [], []
    for start in side.starts:
        with start(side.request(ONE_ROW)) as server:
            loads.append(server.load(side.request(x), connections))
            memory.append(server.memory_mb())
            labels = side.labels(server.json(side.request(QUERY_X)))
    quality = f"accuracy {np.mean(labels == QUERY_Y):.4f}"
    return {
        "rate": Result(max(load.requests_per_s for load in loads) * len(x), quality),
        "p99": Result(min(load.p99_ms for load in loads), quality),
        "memory": Result(min(memory)),
    }


def _first_answer_ms(side: Side | None) -> Result | None:
    """One worker starts soonest."""
    if not side:
        return None

    def once() -> float:
        with side.starts[0](side.request(ONE_ROW)) as server:
            return server.first_answer_s * 1e3

    return Result(median(once))


def predict(bench: Bench) -> list[Row]:
    ours, peer = (_under_load(s, ONE_ROW, 32) for s in (learnd_side(bench), triton_side(bench)))
    return [
        Row("predict", "requests/s", 4, ours.get("rate"), TRITON, peer.get("rate")),
        Row("predict memory", "MB", 5, ours.get("memory"), TRITON, peer.get("memory")),
    ]


def latency(bench: Bench) -> list[Row]:
    sides, name = (learnd_side(bench), fastapi_side(bench)), "FastAPI + ONNX"
    our_p99, peer_p99 = (_under_load(side, ONE_ROW, 1).get("p99") for side in sides)
    our_start, peer_start = map(_first_answer_ms, sides)
    return [
        Row("latency p99", "ms", 3, our_p99, name, peer_p99),
        Row("latency from start", "ms", 10, our_start, name, peer_start),
    ]


def tensor(bench: Bench) -> list[Row]:
    side, request = learnd_side(bench), partial(_infer, outputs=[{"name": TARGET}])
    sides = side and replace(side, request=request, labels=_first_output), triton_side(bench)
    ours, peer = (_under_load(side, QUERY_X, 32).get("rate") for side in sides)
    return [Row("tensor", "rows/s", 2, ours, TRITON, peer)]


def batch(bench: Bench) -> list[Row]:
    sides = learnd_side(bench, probabilities=False), triton_side(bench)
    ours, peer = (_under_load(side, QUERY_X, 32).get("rate") for side in sides)
    return [Row("batch", "rows/s", 1.25, ours, TRITON, peer)]
