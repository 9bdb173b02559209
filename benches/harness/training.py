"""Training speed at a fixed plan. Each peer builds its model from the plan that learnd is sent."""

import json
import math
import os
import statistics
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from sklearn.metrics import accuracy_score, mean_squared_error, roc_auc_score

from . import data, learnd
from .bench import CPUS, REPEATS, THREAD_COUNTS, Bench, median, seconds
from .data import TARGET, Array, Split
from .environments import NO_TELEMETRY, PEERS, environment
from .learnd import Model, Plan, adam_plan, exact_plan, network_plan
from .report import Result, Row

METRICS = {"accuracy": accuracy_score, "AUC": roc_auc_score, "MSE": mean_squared_error}
# The second flag lets XLA compile a small loop into a single kernel.
TUNED_XLA = (
    "--xla_cpu_prefer_vector_width=512"
    " --xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
)
TSETLIN = {"variant": "weighted", "clauses": 200, "threshold": 200, "specificity": 10}


@dataclass(frozen=True)
class Task:
    split: Split
    plan: Plan
    metric: Literal["accuracy", "AUC", "MSE"] = "accuracy"
    definition: Mapping[str, object] = field(default_factory=lambda: data.CLASSIFIER)
    steady: bool = True
    """Every epoch costs the same, so learnd may be timed over more of them than the peer."""
    least_epochs: int = 1
    """Of a steady task, so that loading and encoding the samples do not dominate its time."""

    def rate(self, elapsed: float, epochs: int) -> float:
        return epochs * len(self.split.y_train) / elapsed

    def quality(self, outputs: Array) -> str:
        """Score the test outputs of each seed."""
        scores = [METRICS[self.metric](self.split.y_test, output) for output in outputs]
        return f"{self.metric} {statistics.median(scores):.4f}"


def fit_learnd(bench: Bench, task: Task) -> Result | None:
    if not bench.binary:
        return None
    split, epochs = task.split, task.plan["epochs"]
    column = f"{TARGET}_probability_1" if task.metric == "AUC" else TARGET
    with learnd.start(bench) as server:
        model = Model(server, "bench", task.definition)
        model.upload(data.csv(split.x_train, split.y_train), len(split.x_train))
        times, outputs, test = [], [], data.csv(split.x_test)
        for seed in range(REPEATS):
            times.append(seconds(model.train, task.plan | {"seed": seed}))
            outputs.append(model.predict(test)[column].tail(len(split.y_test)).cast(float))
        elapsed = statistics.median(times)
        if task.steady and (elapsed < 1 or epochs < task.least_epochs):
            while elapsed < 1 or epochs < task.least_epochs:
                epochs = max(task.least_epochs, math.ceil(epochs * 1.3 / elapsed))
                elapsed = seconds(model.train, task.plan | {"epochs": epochs})
            elapsed = median(lambda: seconds(model.train, task.plan | {"epochs": epochs}))
    return Result(task.rate(elapsed, epochs), task.quality(np.array(outputs)))


def run_peer(
    bench: Bench, task: Task, venv: str, script: str, threads: int, repeats: int, **variables: str
) -> tuple[float, str]:
    """Run a script of `peers/` (see `exchange.py`), and return its median seconds and quality."""
    split, inputs, outputs = task.split, bench.scratch / "in.npz", bench.scratch / "out.npz"
    if not inputs.exists():
        x_train, x_test = split.prepare(split.x_train), split.prepare(split.x_test)
        np.savez(inputs, x_train=x_train, y_train=split.y_train, x_test=x_test)
    pinned = ["taskset", "-c", ",".join(map(str, CPUS[:threads]))]
    python = [f"{environment(venv)}/bin/python", f"{PEERS / script}"]
    subprocess.run(
        [*pinned, *python, json.dumps(task.plan), str(repeats), inputs, outputs],
        env=os.environ | NO_TELEMETRY | {"OMP_NUM_THREADS": str(threads)} | variables,
        check=True,
    )
    with np.load(outputs) as result:
        return float(np.median(result["seconds"])), task.quality(result["outputs"])


def beside_jax(bench: Bench, name: str, target: float, task: Task, unit: str = "samples") -> Row:
    peer = None
    if bench.peers:
        elapsed, quality = min(
            run_peer(bench, task, "harness", "jax_fit.py", threads, REPEATS, XLA_FLAGS=flags)
            for threads in THREAD_COUNTS
            for flags in ("", TUNED_XLA)
        )
        peer = Result(task.rate(elapsed, task.plan["epochs"]), quality)
    return Row(name, f"{unit}/s", target, fit_learnd(bench, task), "JAX", peer)


def a(bench: Bench, batch_size: int) -> list[Row]:
    task = Task(
        data.suite_table(bench.data / "letter", 16_000), adam_plan(10, [64, 64], batch_size)
    )
    return [beside_jax(bench, f"a{batch_size}", 2, task)]


def b(bench: Bench) -> list[Row]:
    task = Task(data.fashion(), adam_plan(2, [256, 128], 128), least_epochs=20)
    return [beside_jax(bench, "b", 1.25, task)]


def c(bench: Bench) -> list[Row]:
    sgd = {"optimizer": "sgd", "learning_rate": 0.1, "momentum": 0.5, "batch_size": 1}
    plan = network_plan("mlp", 10, hidden=[16], activation="sigmoid", loss="squared_error", **sgd)
    return [beside_jax(bench, "c", 2.5, Task(data.saddle(), plan, "AUC"))]


def d(bench: Bench) -> list[Row]:
    plan = network_plan("mlp", 200, hidden=[16], activation="tanh", optimizer="lbfgs")
    task = Task(data.suite_table(bench.data / "magic", 15_000), plan, "AUC", steady=False)
    row = beside_jax(bench, "d", 2, task)
    ours, peer = (
        side and replace(side, value=task.rate(1, plan["epochs"]) / side.value * 1e3)
        for side in (row.learnd, row.peer)
    )
    return [replace(row, unit="ms", learnd=ours, peer=peer)]


def e(bench: Bench) -> list[Row]:
    nodes = [{"name": "h", "width": 32, "activation": "tanh"}]
    edges = [
        {"from": "input", "to": "h"},
        {"from": "h", "to": "h", "delay": 1},
        {"from": "h", "to": "output"},
    ]
    adam = {"optimizer": "adam", "learning_rate": 0.001, "batch_size": 32}
    plan = network_plan("graph", 3, nodes=nodes, edges=edges, **adam)
    definition = {"targets": [TARGET], "sequence": {"window": data.WINDOW, "horizon": 0}}
    task = Task(data.decaying_sum(), plan, "MSE", definition)
    return [beside_jax(bench, "e", 3, task, "windows")]


def f(bench: Bench) -> list[Row]:
    split = data.fashion_bits()
    brief, full = (
        Task(split, exact_plan("tsetlin", epochs, **TSETLIN, boost=True), steady=False)
        for epochs in (1, 16)
    )
    return [_tsetlin_training(bench, full, brief), _tsetlin_inference(bench, full, brief)]


def _tsetlin_training(bench: Bench, task: Task, trial: Task) -> Row:
    peer, script = None, ("tsetlin", "tsetlin_fit.py")
    if bench.peers:
        threads = min(THREAD_COUNTS, key=lambda count: run_peer(bench, trial, *script, count, 1))
        elapsed, quality = run_peer(bench, task, *script, threads, REPEATS)
        peer = Result(task.rate(elapsed, task.plan["epochs"]), quality)
    ours = fit_learnd(bench, task)
    return Row("f training", "samples/s", 5, ours, "pyTsetlinMachineParallel", peer)


def _tsetlin_inference(bench: Bench, task: Task, brief: Task) -> Row:
    ours, peer, split = None, None, task.split
    if bench.peers:
        elapsed, quality = run_peer(bench, brief, "tsetlin", "tsetlin_infer.py", len(CPUS), REPEATS)
        peer = Result(len(split.x_test) / elapsed, quality)
    if bench.binary:
        rate, labels = learnd.in_process(bench, split, task.definition, task.plan)
        ours = Result(rate, task.quality(np.array([labels])))
    return Row("f inference", "rows/s", 10, ours, "green-tsetlin", peer)
