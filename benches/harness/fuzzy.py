"""Fuzzy inference in process, beside fuzzylite running learnd's own export of the same rules."""

import itertools
import re
import subprocess
from pathlib import Path

import numpy as np

from . import data, learnd
from .bench import REPEATS, Bench
from .data import TARGET, Array, Split
from .report import Result, Row
from .server import Request

INPUTS, TERMS, TEST_ROWS = 4, 5, 5_000
RULES = TERMS**INPUTS
PLAN = learnd.exact_plan(
    "fuzzy", 1, terms=TERMS, split_terms=False, simplify=0, defuzzifier="centroid"
)


def _grid() -> Split:
    """A training row at the peaks of each premise, whose target is the peak nearest their mean."""
    terms = np.array(list(itertools.product(range(TERMS), repeat=INPUTS)))
    conclusions = (terms.sum(axis=1) + INPUTS // 2) // INPUTS
    test = np.random.default_rng(0).uniform(size=(TEST_ROWS, INPUTS)).round(6)
    return Split(terms / (TERMS - 1), conclusions / (TERMS - 1), test, test.mean(axis=1))


def _definition(split: Split) -> dict[str, object]:
    """Declared ranges space the terms evenly."""
    names = data.frame(split.x_train, split.y_train).columns
    columns = {name: {"type": "number", "min": 0, "max": 1} for name in names}
    return {"targets": [TARGET], "columns": columns}


def _export(bench: Bench, split: Split) -> Path:
    with learnd.start(bench) as server:
        model = learnd.Model(server, "grid", _definition(split))
        model.upload(data.csv(split.x_train, split.y_train), RULES)
        model.train(PLAN)
        text = server.send(Request(f"{model.path}/versions/1/fll", method="GET"))
    if (count := text.count(b"rule: if ")) != RULES:
        raise ValueError(f"expected {RULES} rules, but the export has {count}")
    path = bench.scratch / "grid.fll"
    # The export asks for a finer centroid than fuzzylite's default, which would slow the peer.
    path.write_bytes(re.sub(rb"Centroid \d+", b"Centroid 100", text))
    return path


def _fuzzylite(engine: Path, x: Array) -> tuple[float, Array]:
    """Rows a second in the median run of fuzzylite's own benchmark, and its outputs."""
    rows, times, outputs = (engine.with_name(name) for name in ("in.fld", "times.tsv", "out.fld"))
    np.savetxt(rows, x, fmt="%.6f")
    subprocess.check_output(["fuzzylite", "benchmark", engine, rows, str(REPEATS), times])
    # The table's header is wider than its row, which ends with the time of each run.
    nanoseconds = np.median([float(cell) for cell in times.read_text().split()[-REPEATS:]])
    bare = ["-decimals", "6", "-dheader", "false", "-dinputs", "false"]
    subprocess.check_output(
        ["fuzzylite", "-i", engine, "-of", "fld", "-o", outputs, "-d", rows, *bare]
    )
    return len(x) / float(nanoseconds) * 1e9, np.loadtxt(outputs)


def g(bench: Bench) -> list[Row]:
    """The peer needs learnd's export, so it cannot run alone."""
    ours, peer, split = None, None, _grid()

    def result(rate: float, outputs: Array) -> Result:
        return Result(rate, f"MAE {np.abs(outputs - split.y_test).mean():.4f}")

    if bench.binary:
        engine = _export(bench, split)
        if bench.peers:
            peer = result(*_fuzzylite(engine, split.x_test))
        ours = result(*learnd.in_process(bench, split, _definition(split), PLAN))
    return [Row("g", "rows/s", 100, ours, "fuzzylite", peer)]
