"""Every way in and out, for each engine, on a tiny, a long and a wide synthetic table."""

import subprocess
from functools import partial

import numpy as np

from . import data, learnd
from .bench import Bench, seconds
from .data import CLASSIFIER, TARGET
from .learnd import Model
from .report import Result, Row, markdown
from .server import Request, Server, post

SHAPES = [(50, 2), (100_000, 12), (700, 2_000)]
FORMS = {"mlp": "onnx", "graph": "onnx", "tsetlin": "rules", "fuzzy": "rules"}


def _time_table(bench: Bench, server: Server, rows: int, columns: int) -> dict[str, float]:
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, columns)).round(3)
    table = data.frame(x, (x[:, 0] * x[:, 1] + x[:, -1] > 0.3 * rng.normal(size=rows)).astype(int))
    name, file = f"t{rows}", bench.scratch / "rows.csv"
    model, spare = Model(server, name, CLASSIFIER), Model(server, f"{name}-spare", CLASSIFIER)
    table.write_csv(file)
    csv, json, path = file.read_bytes(), table.write_json().encode(), model.path
    get = partial(Request, method="GET")
    requests = {
        "Upload CSV": Request(f"{path}/samples/csv", csv),
        "Upload NDJSON": Request(f"{spare.path}/samples/ndjson", table.write_ndjson().encode()),
        "Upload JSON": Request(f"{spare.path}/samples", b'{"samples":' + json + b"}"),
        "Export CSV": get(f"{path}/samples/csv"),
    }
    times = {label: seconds(server.send, request) for label, request in requests.items()}
    tensor = {"name": "x", "shape": x.shape, "datatype": "FP64", "data": x.ravel().tolist()}
    command = [str(bench.binary), "predict", name, str(file), "--server", server.url]
    for number, (engine, form) in enumerate(FORMS.items(), 1):
        times[f"Job, {engine}"] = seconds(model.train, {"engine": engine})
        one_row = table.drop(TARGET).head(1).to_dicts()
        requests = {
            "Predict JSON": Request(f"{path}/predict", b'{"rows":' + json + b"}"),
            "Predict CSV": Request(f"{path}/predict/csv", csv),
            "Predict /v2": post(f"/v2/models/{name}/infer", {"inputs": [tensor]}),
            "Explain a row": post(f"{path}/predict", {"rows": one_row, "explain": True}),
            "Evaluation": get(f"{path}/versions/{number}/evaluation"),
            "Export the version": get(f"{path}/versions/{number}/export"),
            "ONNX or rules": get(f"{path}/versions/{number}/{form}"),
            "Dashboard": get(f"/ui/models/{name}"),
        }
        own = {label: seconds(server.send, request) for label, request in requests.items()}
        own["learnd predict"] = seconds(subprocess.check_output, command)
        times |= {label: max(elapsed, times.get(label, 0)) for label, elapsed in own.items()}
    return dict(sorted(times.items()))


def interfaces(bench: Bench) -> list[Row]:
    if not bench.binary:
        return []
    with learnd.start(bench) as server:
        tables = [_time_table(bench, server, *shape) for shape in SHAPES]
    details = markdown(
        ["Milliseconds, slowest engine", *(f"{rows:,} by {columns:,}" for rows, columns in SHAPES)],
        ([label, *(f"{1e3 * own[label]:,.0f}" for own in tables)] for label in tables[0]),
    )
    slowest = max(time for own in tables for label, time in own.items() if "Job" not in label)
    return [Row("interfaces, slowest request", "s", 1, Result(slowest), details=details)]
