"""A search for a graph on letter, beside two simpler ways to spend the same seconds."""

import itertools
import math
import random
import statistics
import time

import numpy as np

from . import data, learnd
from .bench import Bench, seconds
from .data import TARGET, Split
from .learnd import Model, Plan
from .report import Result, Row, markdown

SEEDS = range(5)
START = [2]


def _chain(widths: list[int], activation: str = "relu") -> Plan:
    names = [f"h{index}" for index in range(len(widths))]
    nodes = [
        {"name": name, "width": width, "activation": activation}
        for name, width in zip(names, widths, strict=True)
    ]
    edges = [{"from": a, "to": b} for a, b in itertools.pairwise(["input", *names, "output"])]
    return {"nodes": nodes, "edges": edges}


def _evolved(model: Model, seed: int, budget: float) -> int:
    graph: Plan = _chain(START) | {"search": {}}
    return model.train({"seed": seed, "max_seconds": budget, "graph": graph})


def _unchanged(model: Model, seed: int, budget: float) -> int:
    """A short trial finds the epochs that fill the time, so that the rate's schedule does too."""
    plan, trial = {"seed": seed, "graph": _chain(START)}, 20
    epochs = math.ceil(trial * budget / seconds(model.train, plan | {"epochs": trial}))
    return model.train(plan | {"epochs": epochs, "max_seconds": budget})


def _best_random(model: Model, seed: int, budget: float) -> int:
    """One to three layers of 2 to 256 units, chosen by their validation loss."""
    rng, deadline = random.Random(seed), time.perf_counter() + budget
    losses: dict[int, float] = {}
    while (left := deadline - time.perf_counter()) > 0:
        widths = [round(2 ** rng.uniform(1, 8)) for _ in range(rng.randint(1, 3))]
        graph = _chain(widths, rng.choice(["relu", "tanh"]))
        number = model.train({"seed": seed, "max_seconds": left, "graph": graph})
        losses[number] = model.version(number)["metrics"][TARGET]["validation"]["log_loss"]
    return min(losses, key=losses.__getitem__)


def _accuracy(model: Model, version: int, split: Split) -> float:
    labels = model.predict(data.csv(split.x_test), version)[TARGET].cast(int)
    return float(np.mean(labels.to_numpy() == split.y_test))


def search(bench: Bench) -> list[Row]:
    ways = {"search": _evolved, "starting graph": _unchanged, "random graphs": _best_random}
    results: dict[str, Result] = {}
    details = ""
    if bench.binary:
        split, budget = data.suite_table(bench.data / "letter", 16_000), bench.search_seconds
        with learnd.start(bench) as server:
            model = Model(server, "letter", data.CLASSIFIER)
            model.upload(data.csv(split.x_train, split.y_train), len(split.x_train))
            scores = {
                name: [_accuracy(model, way(model, seed, budget), split) for seed in SEEDS]
                for name, way in ways.items()
            }
        for name, own in scores.items():
            accuracy = statistics.median(own)
            results[name] = Result(100 * (1 - accuracy), f"accuracy {accuracy:.4f}")
        details = markdown(
            [f"Test accuracy after {budget:g} s", *(f"Seed {seed}" for seed in SEEDS)],
            ([name, *(f"{score:.4f}" for score in own)] for name, own in scores.items()),
        )
    ours, start, rival = map(results.get, ways)
    return [
        Row("search, start", "% wrong", 1, ours, "starting graph", start),
        Row("search, random", "% wrong", 1, ours, "random graphs", rival, details),
    ]
