"""Storing samples of 16 numbers and a label."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from time import perf_counter

import pandas as pd

from . import data, learnd, peer_servers
from .bench import REPEATS, Bench, median, seconds
from .data import CLASSIFIER, TARGET
from .learnd import Model
from .report import Result, Row
from .server import Request, post

ROWS = 1_000_000


def _million_rows() -> bytes:
    return data.csv(*data.blobs(ROWS, seed=1))


def sample(bench: Bench) -> list[Row]:
    ours, peer = None, None
    rows = data.frame(*data.blobs(1_000, seed=1)).to_dicts()
    if bench.binary:
        with learnd.start(bench) as server:
            model = Model(server, "log", data.ONLINE)
            path = f"{model.path}/samples"
            server.send(post(path, {"samples": rows}))  # It has to have met every class.
            ours = Result(server.load(post(path, {"samples": rows[:1]}), 32).requests_per_s)
            model.online(server.json(Request(model.path, method="GET"))["sample_count"])
    if bench.peers:
        lessons = [post("/learn", {"label": row.pop(TARGET), "features": row}) for row in rows]
        # The model lives in the process, so there can be only one worker.
        with peer_servers.fastapi(bench, "fastapi_river", 1, lessons[0]) as server:
            for lesson in lessons:  # It has to have met every class.
                server.send(lesson)
            peer = Result(server.load(lessons[0], 32).requests_per_s)
    return [Row("sample", "requests/s", 10, ours, "FastAPI + River (not durable)", peer)]


def _pandas_then_sqlite(path: Path) -> float:
    """Seconds to parse and to commit. Turning the frame into Python rows is not counted."""
    began = perf_counter()
    table = pd.read_csv(path)
    parsing = perf_counter() - began
    rows = table.to_numpy().tolist()
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as folder,
        closing(sqlite3.connect(f"{folder}/samples.db")) as database,
    ):
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("PRAGMA synchronous=FULL")
        database.execute(f"CREATE TABLE samples (id INTEGER PRIMARY KEY, {', '.join(table)})")
        insert = f"INSERT INTO samples VALUES (NULL{', ?' * table.shape[1]})"
        return parsing + seconds(database.executemany, insert, rows) + seconds(database.commit)


def csv(bench: Bench) -> list[Row]:
    ours, peer, body = None, None, _million_rows()
    if bench.binary:
        with learnd.start(bench) as server:
            models = [Model(server, f"log{index}", CLASSIFIER) for index in range(REPEATS)]
            ours = Result(ROWS / median(lambda: seconds(models.pop().upload, body, ROWS)))
    if bench.peers:
        path = bench.scratch / "samples.csv"
        path.write_bytes(body)
        peer = Result(ROWS / median(lambda: _pandas_then_sqlite(path)))
    return [Row("csv", "rows/s", 3, ours, "pandas, then SQLite", peer)]


def upload_memory(bench: Bench) -> list[Row]:
    ours, copies = None, 10
    if bench.binary:
        header, newline, rows = _million_rows().partition(b"\n")
        with learnd.start(bench) as server:
            chunks = iter([header + newline, *[rows] * copies])
            Model(server, "log", CLASSIFIER).upload(chunks, copies * ROWS)
            ours = Result(server.peak_memory_mb())
    return [Row("upload-memory", "MB", 200, ours)]
