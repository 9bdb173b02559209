"""A server of a test's own, on loopback."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

Json = dict[str, Any]


class Server:
    def __init__(self, http: httpx.Client) -> None:
        self.http = http
        self.url = str(http.base_url).rstrip("/")

    def call(self, method: str, path: str, body: Json | None = None) -> httpx.Response:
        reply = self.http.request(method, path, json=body)
        assert reply.is_success, reply.text
        return reply

    def get(self, path: str) -> httpx.Response:
        return self.call("GET", path)

    def create(self, name: str, targets: list[str], rows: list[Json], **definition: Any) -> None:
        self.call("POST", "/v1/models", {"name": name, "targets": targets, **definition})
        self.call("POST", f"/v1/models/{name}/samples", {"samples": rows})

    def train(self, name: str, plan: Json) -> str:
        """Returns the new version's path."""
        job = self.call("POST", f"/v1/models/{name}/jobs?wait=300", plan).json()
        assert job["status"] == "succeeded", job
        return f"/v1/models/{name}/versions/{job['version']}"

    def predict(self, name: str, rows: list[Json], target: str) -> list[Json]:
        reply = self.call("POST", f"/v1/models/{name}/predict", {"rows": rows}).json()
        return [prediction[target] for prediction in reply["predictions"]]


def wait_for_url(process: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        for line in log.read_text().split("\n")[:-1]:
            if '"listening"' in line:
                return json.loads(line)["url"]
        time.sleep(0.01)
    raise AssertionError(f"the server did not start: {log.read_text()}")


@contextmanager
def serve(folder: Path, key: str | None = None) -> Iterator[Server]:
    command = [os.environ["LEARND_TEST_BINARY"], "serve", "--listen", "127.0.0.1:0"]
    command += ["--data-dir", str(folder / "data"), "--train-threads", "1"]
    command += ["--api-key", key] if key else []
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    settings = {name: own for name, own in os.environ.items() if not name.startswith("LEARND_")}
    log = folder / "server.log"
    with log.open("w") as out, subprocess.Popen(command, stderr=out, env=settings) as process:
        try:
            url = wait_for_url(process, log)
            with httpx.Client(base_url=url, headers=headers, timeout=310, trust_env=False) as http:
                yield Server(http)
            assert process.poll() is None, log.read_text()
        finally:
            process.kill()
    assert "panicked" not in log.read_text()
