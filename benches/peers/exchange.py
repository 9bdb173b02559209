"""How a training peer talks to the harness: `SCRIPT PLAN_JSON REPEATS IN.npz OUT.npz`."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    epochs: int
    settings: dict[str, Any]
    """The engine's section of learnd's plan."""
    x_train: Array
    y_train: Array
    x_test: Array


Run: TypeAlias = Callable[[int], tuple[float, Array]]
"""From a seed to the seconds that count and one output for each test row."""


def timed(action: Callable[[], T]) -> tuple[float, T]:
    began = time.perf_counter()
    result = action()
    return time.perf_counter() - began, result


def main(prepare: Callable[[Job], Run]) -> None:
    plan_json, repeats, inputs, results = sys.argv[1:]
    plan = json.loads(plan_json)
    run = prepare(Job(plan["epochs"], plan[plan["engine"]], **np.load(inputs)))
    seconds, outputs = zip(*map(run, range(int(repeats))), strict=True)
    np.savez(results, seconds=seconds, outputs=outputs)
