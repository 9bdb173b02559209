"""A queue of jobs on PostgreSQL, finished by one instance and by two."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import data, learnd
from .bench import Bench, median, seconds
from .learnd import Model
from .report import Result, Row
from .server import HOST

JOBS, ROWS = 8, 16_000
PLAN = learnd.adam_plan(100, [64, 64], 32)


@contextmanager
def _postgres() -> Iterator[str]:
    """Yield the URL of a throwaway server, run from the newest of Debian's packages."""
    versions = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    programs = max(versions, key=lambda path: float(path.parts[-3])).parent
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    # PostgreSQL refuses to run as root, and its own user may not reach the scratch folder.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *arguments: str) -> None:
            command = [f"{programs / program}", "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, stdout=subprocess.DEVNULL, check=True)

        run("initdb", "--no-sync", "-U", "learnd", "-A", "trust")
        run("pg_ctl", "start", "-l", "log", "-o", f"-h {HOST} -p {port} -k ''")
        try:
            yield f"postgres://learnd@{HOST}:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def _finish_queue(models: list[Model]) -> None:
    jobs = [model.submit(PLAN) for model in models]
    for model, job in zip(models, jobs, strict=True):
        model.wait(job)


def workers(bench: Bench) -> list[Row]:
    results: list[Result | None] = [None, None]
    if bench.binary:
        with _postgres() as url, ExitStack() as instances:
            options = ["--database-url", url, "--train-threads", "1"]
            first = instances.enter_context(learnd.start(bench, options=options))
            models = [Model(first, f"queue{index}", data.CLASSIFIER) for index in range(JOBS)]
            body = data.csv(*data.blobs(ROWS, seed=1))
            for model in models:
                model.upload(body, ROWS)
            results[0] = Result(median(lambda: seconds(_finish_queue, models)))
            instances.enter_context(learnd.start(bench, options=options))
            results[1] = Result(median(lambda: seconds(_finish_queue, models)))
    return [Row("workers", "s", 1.8, results[1], "one instance", results[0])]
