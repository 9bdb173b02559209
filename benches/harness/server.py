"""A server process on loopback: start it, call it, load it with wrk, weigh it and stop it."""

import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import urllib3

from .bench import REPEATS
from .environments import BENCHES, NO_TELEMETRY

HOST = "127.0.0.1"
START_TIMEOUT_S = 60
STOP_TIMEOUT_S = 8


@dataclass(frozen=True)
class Request:
    path: str
    body: bytes | Iterable[bytes] = b""
    method: str = "POST"
    content_type: str = "application/json"


def post(path: str, body: object) -> Request:
    return Request(path, json.dumps(body, separators=(",", ":")).encode())


@dataclass(frozen=True)
class Load:
    requests_per_s: float
    p99_ms: float


class Refused(Exception):
    """The server answered with an error."""


class Server:
    def __init__(self, process: psutil.Popen, port: int) -> None:
        self.process = process
        self.url = f"http://{HOST}:{port}"
        self.first_answer_s = 0.0

    def send(self, request: Request) -> bytes:
        reply = urllib3.request(
            request.method,
            self.url + request.path,
            body=request.body,
            headers={"Content-Type": request.content_type},
            retries=False,
            timeout=330,
        )
        if reply.status >= 300:
            raise Refused(f"{request.path}: {reply.status} {reply.data.decode()}")
        return reply.data

    def json(self, request: Request) -> Any:
        return json.loads(self.send(request))

    def load(self, request: Request, connections: int) -> Load:
        """The medians of one-second runs of wrk, after one more that warms up."""
        assert isinstance(request.body, bytes)
        options = ["-t1", f"-c{connections}", "-d1s", "--timeout=10s"]
        command = ["wrk", *options, "-s", f"{BENCHES}/harness/post.lua", self.url + request.path]
        runs = []
        for _ in range(1 + REPEATS):
            output = subprocess.check_output(command, input=request.body, timeout=30)
            runs.append(json.loads(output.splitlines()[-1]))
            self.send(request)  # Waits for the queue to drain.
        if errors := sum(run["errors"] for run in runs):
            raise Refused(f"{request.path}: {errors} requests failed under load")
        return Load(
            statistics.median(run["requests_per_s"] for run in runs[1:]),
            statistics.median(run["p99_ms"] for run in runs[1:]),
        )

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def memory_mb(self) -> float:
        """PSS, which counts once the pages that a server's processes share."""
        return sum(process.memory_full_info().pss for process in self.family()) / 1e6

    def peak_memory_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def wait_for(self, probe: Request, began: float) -> None:
        while True:
            try:
                self.send(probe)
            except (Refused, urllib3.exceptions.HTTPError):
                waited = time.perf_counter() - began
                if waited > START_TIMEOUT_S or self.process.poll() is not None:
                    raise
                time.sleep(max(0.0005, waited / 100))
            else:
                self.first_answer_s = time.perf_counter() - began
                return

    def stop(self) -> None:
        if self.process.poll() is not None:
            return
        family = self.family()
        self.process.terminate()
        for process in psutil.wait_procs(family, STOP_TIMEOUT_S)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def serve(
    command: Callable[[int], Sequence[str | Path]],
    probe: Request,
    variables: Mapping[str, str] | None = None,
) -> Iterator[Server]:
    """Run `command(port)`, and yield once it answers `probe`. An error carries the server's log."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    # The caller's own LEARND_* settings could point the run at a real database.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("LEARND_")}
    env = {**inherited, **NO_TELEMETRY, **(variables or {})}
    with tempfile.NamedTemporaryFile() as log:
        began = time.perf_counter()
        server = Server(psutil.Popen(command(port), env=env, stdout=log, stderr=log), port)
        try:
            server.wait_for(probe, began)
            yield server
        except Exception as error:
            error.add_note(Path(log.name).read_text(errors="replace")[-2_000:])
            raise
        finally:
            server.stop()
