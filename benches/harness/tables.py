"""Default settings over the suite's tables: time beside scikit-learn, error beside LightGBM."""

import json
import statistics
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.metrics import root_mean_squared_error
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from . import learnd
from .bench import THREAD_COUNTS, Bench, seconds
from .data import Array
from .report import ABSENT, Result, Row, markdown
from .server import Server

EARLY_STOPPING_ABOVE_ROWS = 2_000
ERROR_FLOOR = 0.002
"""Keeps the ratio of two nearly perfect classifiers from turning on a single row."""


class Table:
    """One entry of suite.json. Text columns become categories, and only empty cells are missing."""

    def __init__(self, suite: Path, entry: dict[str, Any]) -> None:
        self.name: str = entry["name"]
        self.target: str = entry["target"]
        self.ignore: list[str] = entry["ignore"]
        self.classifies: bool = entry["task"] == "classification"
        self.train_csv, self.test_csv = (suite / self.name / f for f in ("train.csv", "test.csv"))
        self.x_train, self.x_test = (
            pd.read_csv(path, keep_default_na=False, na_values=[""]).drop(columns=self.ignore)
            for path in (self.train_csv, self.test_csv)
        )
        self.y_train, self.y_test = self.x_train.pop(self.target), self.x_test.pop(self.target)
        for column in self.x_train.select_dtypes(exclude="number"):
            known = sorted(self.x_train[column].dropna().unique())
            for x in (self.x_train, self.x_test):
                x[column] = pd.Categorical(x[column].where(x[column].isin(known)), known)

    def error(self, predicted: Array) -> float:
        if not self.classifies:
            return float(root_mean_squared_error(self.y_test, predicted.astype(float)))
        return float(np.mean(predicted.astype(str) != self.y_test.to_numpy(str))) + ERROR_FLOOR


@dataclass(frozen=True)
class Fit:
    seconds: float
    error: float


def fit_learnd(server: Server, table: Table) -> Fit:
    columns = {column: {"type": "ignore"} for column in table.ignore}
    model = learnd.Model(server, table.name, {"targets": [table.target], "columns": columns})
    model.upload(table.train_csv.read_bytes(), len(table.y_train))
    elapsed = seconds(model.train)
    predicted = model.predict(table.test_csv.read_bytes())[table.target]
    return Fit(elapsed, table.error(predicted.to_numpy()))


def fit_peer(build: Callable[[Table], Any], table: Table, threads: int) -> Fit:
    model, y = build(table), table.y_train.to_numpy()
    # scikit-learn's early stopping needs numbered classes.
    classes, y = np.unique(y, return_inverse=True) if table.classifies else (None, y)
    with threadpool_limits(threads), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        elapsed = seconds(model.fit, table.x_train, y)
    predicted = model.predict(table.x_test)
    return Fit(elapsed, table.error(predicted if classes is None else classes[predicted]))


def mlp(table: Table) -> Any:
    x = table.x_train
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer(
        (numbers, list(x.select_dtypes(include="number"))),
        (categories, list(x.select_dtypes(exclude="number"))),
    )
    kind = MLPClassifier if table.classifies else MLPRegressor
    network = kind(random_state=0, early_stopping=len(x) > EARLY_STOPPING_ABOVE_ROWS)
    model = make_pipeline(encoder, network)
    if table.classifies:
        return model
    return TransformedTargetRegressor(model, transformer=StandardScaler())


def lightgbm(table: Table) -> Any:
    kind = LGBMClassifier if table.classifies else LGBMRegressor
    return kind(random_state=0, n_jobs=1, verbose=-1)


def _ratios(fits: Sequence[Fit], trees: Sequence[Fit]) -> list[float]:
    return [fit.error / tree.error for fit, tree in zip(fits, trees, strict=False)]


def _total(fits: Sequence[Fit], trees: Sequence[Fit]) -> Result | None:
    if not fits:
        return None
    quality = ABSENT
    if ratios := _ratios(fits, trees):
        quality = f"error/LightGBM's: median {statistics.median(ratios):.2f}, max {max(ratios):.2f}"
    return Result(sum(fit.seconds for fit in fits), quality)


def suite(bench: Bench) -> list[Table]:
    entries = json.loads((bench.data / "suite.json").read_text())
    return [Table(bench.data, e) for e in entries if e["task"] != "stream" and "window" not in e]


def h(bench: Bench) -> list[Row]:
    tables = suite(bench)
    ours, networks, trees = [], [], []
    if bench.binary:
        with learnd.start(bench) as server:
            ours = [fit_learnd(server, table) for table in tables]
    if bench.peers:
        runs = [[fit_peer(mlp, table, threads) for table in tables] for threads in THREAD_COUNTS]
        networks = min(runs, key=lambda fits: sum(fit.seconds for fit in fits))
        trees = [fit_peer(lightgbm, table, 1) for table in tables]
    columns = {
        "Test error": [table.name for table in tables],
        "learnd": [f"{fit.error:.5g}" for fit in ours],
        "LightGBM": [f"{fit.error:.5g}" for fit in trees],
        "Ratio": [f"{ratio:.2f}" for ratio in _ratios(ours, trees)],
        "learnd's time": [f"{fit.seconds:.2f} s" for fit in ours],
    }
    filled = {header: cells for header, cells in columns.items() if cells}
    details = markdown(list(filled), zip(*filled.values(), strict=True))
    peer = _total(networks, trees)
    return [Row("h", "s", 2, _total(ours, trees), "scikit-learn MLP", peer, details)]
