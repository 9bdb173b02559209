"""Schemathesis makes requests from the OpenAPI document, and checks the replies against it."""

import subprocess
from pathlib import Path

from rows import QUICK, customers, readings
from server import Server

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]


def test_every_reply_is_documented_and_none_is_a_server_error(
    server: Server, tmp_path: Path
) -> None:
    for name in ["churn", "spare", "doomed"]:
        server.create(name, ["churned", "value"], customers(100))
        server.train(name, QUICK)
    server.create("hall", ["lamp"], readings(100), online=True, plan={"engine": "fuzzy"})

    command = ["schemathesis", "--config-file", str(Path(__file__).with_name("schemathesis.toml"))]
    command += ["run", f"{server.url}/openapi.json", "--checks", ",".join(CHECKS)]
    command += ["--phases", "examples,coverage,fuzzing", "--max-redirects", "0"]
    command += ["--suppress-health-check", "all", "--no-shrink", "--request-timeout", "60"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=900)
