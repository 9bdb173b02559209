"""Runs an FLL file in the `fuzzylite` program."""

import re
import subprocess
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from server import Json


@dataclass
class Variable:
    name: str
    width: float
    terms: list[str]


def variables(fll: str, kind: str) -> list[Variable]:
    found = []
    for name, body in re.findall(rf"^{kind}Variable: (\S+)\n((?:  .*\n)+)", fll, re.MULTILINE):
        low, high = re.findall(r"range: (\S+) (\S+)", body)[0]
        found.append(Variable(name, float(high) - float(low), re.findall(r"term: (\S+)", body)))
    return found


def encode(variable: Variable, row: Json) -> float:
    """A cell as the manual says to give it. The only timestamp is `at`."""
    if variable.name.endswith("_missing"):
        return float(row[variable.name.removesuffix("_missing")] is None)
    if variable.name.split("_")[0] == "at":
        seconds = datetime.fromisoformat(f"{row['at']}Z").timestamp()
        days = seconds / 86400
        parts = {
            "at_time_of_day": days % 1 * 24,
            "at_weekday": (days // 1 + 3) % 7,
            "at_season": days % 365.2425,
        }
        return parts.get(variable.name, seconds)
    cell = row[variable.name]
    if isinstance(cell, str):
        return variable.terms.index(re.sub("[^A-Za-z0-9]", "_", cell))
    return cell or 0


def evaluate(fll: str, rows: list[Json], folder: Path) -> dict[str, list[float]]:
    """Each output's values."""
    inputs = variables(fll, "Input")
    lines = [" ".join(str(encode(variable, row)) for variable in inputs) for row in rows]
    (folder / "model.fll").write_text(fll)
    (folder / "rows.fld").write_text("\n".join(lines) + "\n")
    options = "-i model.fll -if fll -of fld -d rows.fld -decimals 9 -dheader true -dinputs false"
    run = subprocess.run(
        ["fuzzylite", *options.split()], cwd=folder, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    names, *values = (line.split() for line in run.stdout.strip().splitlines())
    assert len(values) == len(rows), run.stdout
    return {name: [float(own[at]) for own in values] for at, name in enumerate(names)}
