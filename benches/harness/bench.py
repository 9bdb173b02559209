"""What a workload is given, and how it repeats and times its runs."""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

REPEATS = 3
CPUS = sorted(os.sched_getaffinity(0))
THREAD_COUNTS = sorted({1, len(CPUS)})
"""A peer runs at each of these counts, and its better result stands."""


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    """An empty folder on a real disk, removed after the workload."""
    binary: Path | None
    """None when only the peers run."""
    peers: bool
    simd: str
    search_seconds: float


def seconds(action: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def median(run: Callable[[], float]) -> float:
    return statistics.median(run() for _ in range(REPEATS))
