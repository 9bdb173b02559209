"""The workloads' data, as arrays for the peers and as CSV for learnd."""

import gzip
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

TARGET = "y"
CLASSIFIER = {"targets": [TARGET], "columns": {TARGET: {"type": "category"}}}
ONLINE = {**CLASSIFIER, "online": True}
WINDOW = 32


@dataclass(frozen=True)
class Split:
    """Classes are numbered from 0. In a series, the first WINDOW - 1 rows have no target."""

    x_train: Array
    y_train: Array
    x_test: Array
    y_test: Array
    prepare: Callable[[Array], Array] = np.asarray
    """Scales or windows the inputs for a peer. learnd does that itself, inside the timed job."""


def frame(x: Array, y: Array | None = None) -> pl.DataFrame:
    """Name the columns. Targets belong to the last rows."""
    table = pl.DataFrame(x, schema=[f"f{index}" for index in range(x.shape[1])], orient="row")
    if y is None:
        return table
    return table.with_columns(pl.Series(TARGET, [None] * (len(x) - len(y)) + y.tolist()))


def csv(x: Array, y: Array | None = None) -> bytes:
    return frame(x, y).write_csv().encode()


def _cut(x: Array, y: Array, rows: int) -> Split:
    return Split(x[:rows], y[:rows], x[rows:], y[rows:])


def suite_table(folder: Path, rows: int) -> Split:
    """The first training rows and all test rows of a numeric table that ends with its label."""
    train, test = (
        np.loadtxt(folder / name, delimiter=",", skiprows=1, dtype=str)
        for name in ("train.csv", "test.csv")
    )
    table = np.concatenate([train[:rows], test])
    x, y = table[:, :-1].astype(float), np.unique(table[:, -1], return_inverse=True)[1]
    mean, deviation = x[:rows].mean(axis=0), x[:rows].std(axis=0)
    return replace(_cut(x, y, rows), prepare=lambda x: (x - mean) / deviation)


def _idx(name: str, header: int) -> Array:
    listing = subprocess.check_output(["dpkg", "-L", "dataset-fashion-mnist"], text=True)
    path = next(Path(line) for line in listing.splitlines() if line.endswith(name))
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, -1, header)


def fashion() -> Split:
    return Split(
        _idx("train-images-idx3-ubyte.gz", 16).reshape(-1, 784),
        _idx("train-labels-idx1-ubyte.gz", 8).astype(int),
        _idx("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784),
        _idx("t10k-labels-idx1-ubyte.gz", 8).astype(int),
        prepare=lambda pixels: pixels.astype(np.float32) / 255,
    )


def fashion_bits() -> Split:
    """The first 20,000 training rows and the whole test set, booleanised at pixel > 75."""
    data, rows = fashion(), 20_000
    train, test = ((pixels > 75).astype(np.uint8) for pixels in (data.x_train, data.x_test))
    return Split(train[:rows], data.y_train[:rows], test, data.y_test)


def saddle() -> Split:
    """10 uniform features, and two classes on either side of a saddle."""
    x = np.random.default_rng(0).uniform(-1, 1, (19_020, 10)).astype(np.float32)
    return _cut(x, (x[:, 0] * x[:, 1] + 0.5 * x[:, 2] > 0).astype(int), 15_000)


def _windows(x: Array) -> Array:
    return sliding_window_view(x, WINDOW, axis=0).swapaxes(1, 2)


def decaying_sum() -> Split:
    """Two series of 8 features. The target is a decaying sum of the first over the window."""
    rng, weights = np.random.default_rng(0), 0.6 * 0.8 ** np.arange(WINDOW)[::-1]
    train, test = (rng.standard_normal((n + WINDOW - 1, 8), np.float32) for n in (8_192, 1_024))
    y_train, y_test = (_windows(x)[:, :, 0] @ weights for x in (train, test))
    return Split(train, y_train, test, y_test, prepare=_windows)


def blobs(rows: int, seed: int) -> tuple[Array, Array]:
    """16 features of four decimals, from one Gaussian blob for each of 26 classes."""
    centres = np.random.default_rng(0).normal(size=(26, 16))
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(centres), size=rows)
    return (centres[labels] + rng.normal(size=(rows, 16))).round(4), labels
