"""fuzzylite, given the exported rules, answers what the server does."""

from pathlib import Path

import numpy as np
import pytest

import fuzzylite
from rows import only, readings
from server import Json, Server

TARGETS = ["lamp", "scene", "power"]
ROWS = only(readings(100, seed=1), "at", "lux", "heat", "room")
EXACT = ["centroid", "weighted_average", "weighted_sum"]
WITHIN_A_CELL = ["bisector", "smallest_of_maximum", "mean_of_maximum", "largest_of_maximum"]
CONJUNCTIONS = ["minimum", "algebraic_product", "bounded_difference", "drastic_product"]
CONJUNCTIONS += ["einstein_product", "hamacher_product", "nilpotent_minimum"]
# A plan may not use the drastic product as its implication.
IMPLICATIONS = [name for name in CONJUNCTIONS if name != "drastic_product"]
AGGREGATIONS = ["maximum", "algebraic_sum", "bounded_sum", "drastic_sum", "einstein_sum"]
AGGREGATIONS += ["hamacher_sum", "nilpotent_maximum", "unbounded_sum"]
SECTIONS = [
    {},
    {"terms": 3, "split_terms": False, "simplify": 0},
    *[{"defuzzifier": name} for name in EXACT + WITHIN_A_CELL],
    *[{"conjunction": name} for name in CONJUNCTIONS],
    *[{"aggregation": name, "defuzzifier": "centroid"} for name in AGGREGATIONS],
    *[{"aggregation": name, "defuzzifier": "weighted_average"} for name in AGGREGATIONS],
]
# Terms that cover 0 to 1000.
SHAPES = {
    "ramp": [[700, 200], [300, 800]],
    "triangle": [[-500, 0, 500], [0, 500, 1000], [500, 1000, 1500]],
    "rectangle": [[0, 400], [300, 700], [600, 1000]],
    "cosine": [[0, 1000], [500, 1000], [1000, 1000]],
    "gaussian": [[0, 200], [500, 200], [1000, 200]],
}
DECLARED = [
    *[(shape, {"defuzzifier": name}) for shape in SHAPES for name in EXACT],
    *[("triangle", {"implication": name, "defuzzifier": "centroid"}) for name in IMPLICATIONS],
]


def assert_same(server: Server, path: str, folder: Path, section: Json) -> str:
    fll = server.get(f"{path}/fll").text
    theirs = fuzzylite.evaluate(fll, ROWS, folder)
    lamp, scene, power = fuzzylite.variables(fll, "Output")
    for output in [lamp, scene]:
        ours = [own.get("label") for own in server.predict("hall", ROWS, output.name)]
        labels = [None if np.isnan(at) else output.terms[round(at)] for at in theirs[output.name]]
        assert labels == ours
        assert len(set(ours) - {None}) > 1
    values = [own.get("value", np.nan) for own in server.predict("hall", ROWS, "power")]
    share = 1 / 200 + 1e-4 if section.get("defuzzifier") in WITHIN_A_CELL else 1e-4
    np.testing.assert_allclose(theirs["power"], values, rtol=0, atol=share * power.width)
    assert np.nanstd(values) > 1
    return fll


@pytest.mark.parametrize("section", SECTIONS, ids=str)
def test_every_operator_gives_the_same(server: Server, tmp_path: Path, section: Json) -> None:
    server.create("hall", TARGETS, readings(400))
    version = server.train("hall", {"engine": "fuzzy", "fuzzy": section})
    fll = assert_same(server, version, tmp_path, section)
    for condition in ["at_time_of_day is", "lux is", "lux_missing is", "room is"]:
        assert condition in fll


@pytest.mark.parametrize(("shape", "section"), DECLARED, ids=str)
def test_declared_terms_give_the_same(
    server: Server, tmp_path: Path, shape: str, section: Json
) -> None:
    def column(scale: float) -> Json:
        terms = [
            {"name": f"level {index}", "shape": shape, "parameters": [scale * at for at in own]}
            for index, own in enumerate(SHAPES[shape])
        ]
        return {"type": "number", "terms": terms}

    columns = {"lux": column(1), "power": column(0.14)}
    server.create("hall", TARGETS, readings(400), columns=columns)
    version = server.train("hall", {"engine": "fuzzy", "fuzzy": section})
    assert f"term: level_0 {shape.title()}" in assert_same(server, version, tmp_path, section)


def test_an_online_model_exports_its_rules_as_they_are_now(server: Server, tmp_path: Path) -> None:
    server.create("hall", TARGETS, readings(300), online=True, plan={"engine": "fuzzy"})
    before = assert_same(server, "/v1/models/hall", tmp_path, {})
    server.call("POST", "/v1/models/hall/samples", {"samples": readings(200, seed=2)})
    assert assert_same(server, "/v1/models/hall", tmp_path, {}) != before
