"""onnxruntime, given raw columns, predicts what the server does."""

import json
from datetime import datetime

import numpy as np
import onnx
import onnxruntime
import pytest

from rows import only, readings
from server import Json, Server

TARGETS = ["lamp", "scene", "power"]
ROWS = only(readings(100, seed=1), "at", "lux", "heat", "room")
ROWS += [
    ROWS[0] | {"room": "attic"},
    ROWS[1] | {"room": ""},
    ROWS[2] | {"lux": -200, "heat": 500},
    ROWS[3] | {"at": "1969-07-20T20:17:40"},
    dict.fromkeys(ROWS[0]),
]
ACTIVATIONS = ["linear", "relu", "leaky_relu", "elu", "selu", "gelu", "swish", "sigmoid", "tanh"]
TRANSFORMS = [["normalize"], ["decorrelate"], ["pca"], ["uniform"], ["gauss"], ["gauss", "pca"]]
SHORTCUTS = {
    "nodes": [
        {"name": "a", "width": 8, "activation": "tanh"},
        {"name": "b", "width": 5, "activation": "gelu"},
    ],
    "edges": [
        {"from": start, "to": end}
        for start, ends in {"input": "a b output", "a": "b output", "b": "output"}.items()
        for end in ends.split()
    ],
}
SECTIONS = [
    ("mlp", {}),
    *[("mlp", {"hidden": [8, 8], "activation": name}) for name in ACTIVATIONS],
    *[("mlp", {"hidden": [8], "transforms": names, "bins": 0}) for names in TRANSFORMS],
    *[("mlp", {"hidden": [8], "bins": bins}) for bins in [0, 4, 32]],
    ("mlp", {"hidden": [8], "members": 3, "dropout": 0.2}),
    ("mlp", {"hidden": [8], "loss": "squared_error"}),
    ("mlp", {"hidden": []}),
    ("graph", {}),
    ("graph", SHORTCUTS),
    ("graph", {"search": {"generations": 2, "population": 3}}),
]


def tensor(name: str) -> np.ndarray:
    cells = [row[name] for row in ROWS]
    if name == "room":
        return np.array([[cell or ""] for cell in cells], dtype=object)
    if name == "at":
        cells = [cell and datetime.fromisoformat(f"{cell}Z").timestamp() for cell in cells]
    return np.array(cells, dtype=np.float64).reshape(-1, 1)


def run_and_compare(server: Server, version: str) -> dict[str, np.ndarray]:
    content = server.get(f"{version}/onnx").content
    model = onnx.load_from_string(content)
    onnx.checker.check_model(model, full_check=True)
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    assert [own.name for own in session.get_inputs()] == list(ROWS[0])
    described = {own.name: own.doc_string for own in model.graph.output}
    values = session.run(list(described), {name: tensor(name) for name in ROWS[0]})
    outputs = dict(zip(described, values, strict=True))

    power = [[own["value"]] for own in server.predict("hall", ROWS, "power")]
    np.testing.assert_allclose(outputs["power"], power, rtol=1e-4, atol=1e-3)
    for target in ["lamp", "scene"]:
        ours, name = server.predict("hall", ROWS, target), f"{target}_probabilities"
        classes = json.loads(described[name])
        expected = [[own["probabilities"][label] for label in classes] for own in ours]
        np.testing.assert_allclose(outputs[name], expected, atol=1e-4)
        assert outputs[target].tolist() == [[own["label"]] for own in ours]
    return outputs


@pytest.mark.parametrize(("engine", "section"), SECTIONS, ids=lambda own: str(own)[:60])
def test_every_network_predicts_the_same(server: Server, engine: str, section: Json) -> None:
    server.create("hall", TARGETS, readings(200))
    plan = {"engine": engine, "epochs": 6, engine: section | {"learning_rate": 0.01}}
    outputs = run_and_compare(server, server.train("hall", plan))
    assert np.ptp(outputs["lamp_probabilities"][:, 0]) > 1e-3


def test_thresholds_ranges_and_missing_values_are_exported(server: Server) -> None:
    columns = {
        "lamp": {"type": "category", "positive": "on", "threshold": 0.8},
        "scene": {"type": "category", "positive": "dark", "threshold": 0.1},
        "lux": {"type": "number", "min": 0, "max": 1000, "missing": ["-200"]},
        "heat": {"type": "number", "min": 0, "max": 40},
        "power": {"type": "number", "min": 0, "max": 130},
    }
    server.create("hall", TARGETS, readings(200), columns=columns)
    plan = {"epochs": 20, "validation_fraction": 0, "mlp": {"hidden": [8], "learning_rate": 0.01}}
    outputs = run_and_compare(server, server.train("hall", plan))
    on = outputs["lamp_probabilities"][:, 1]
    assert ((on > 0.5) & (on < 0.8)).any() and (on >= 0.8).any()
    assert (outputs["lamp"][:, 0] == "on").tolist() == (on >= 0.8).tolist()


@pytest.mark.parametrize(
    ("engine", "definition", "reason"),
    [
        ("tsetlin", {}, "only the `mlp` and `graph` engines"),
        ("fuzzy", {}, "only the `mlp` and `graph` engines"),
        ("mlp", {"sequence": {"window": 3}}, "a `sequence` cannot be written"),
    ],
)
def test_the_rest_is_refused_with_a_reason(
    server: Server, engine: str, definition: Json, reason: str
) -> None:
    server.create("hall", ["lamp"], only(readings(100), "heat", "lux", "lamp"), **definition)
    version = server.train("hall", {"engine": engine, "epochs": 2})
    reply = server.http.get(f"{version}/onnx")
    assert reply.is_client_error and reply.json()["code"] == "unsupported"
    assert reason in reply.json()["detail"]
