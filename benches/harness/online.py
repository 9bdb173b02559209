"""Learning from a stream: each row is predicted, and then learned."""

import statistics

import numpy as np

from . import data, learnd
from .bench import REPEATS, Bench, median, seconds
from .data import TARGET, Split
from .learnd import Model, exact_plan
from .report import Result, Row
from .training import Task, run_peer


def i(bench: Bench) -> list[Row]:
    table = np.loadtxt(bench.data / "elec" / "stream.csv", delimiter=",", skiprows=1, dtype=str)
    x, y = table[:, :-1].astype(float), np.unique(table[:, -1], return_inverse=True)[1]
    ours, peer, body = None, None, data.csv(x, y)
    if bench.binary:
        with learnd.start(bench) as server:
            models = [Model(server, f"elec{index}", data.ONLINE) for index in range(REPEATS)]
            fresh = iter(models)
            elapsed = median(lambda: seconds(next(fresh).upload, body, len(y)))
            scores = [model.online(len(y))[TARGET]["overall"]["accuracy"] for model in models]
        ours = Result(len(y) / elapsed, f"accuracy {statistics.median(scores):.4f}")
    if bench.peers:
        task = Task(Split(x, y, x, y), exact_plan("mlp", 1))
        elapsed, quality = run_peer(bench, task, "fastapi", "river_stream.py", 1, REPEATS)
        peer = Result(len(y) / elapsed, quality)
    return [Row("i", "rows/s", 10, ours, "River ARF", peer)]
