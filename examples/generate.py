#!/usr/bin/env python3
"""Write the example files. Every row is synthetic."""

import math
import random
from collections.abc import Iterator
from pathlib import Path


def churn(rng: random.Random) -> Iterator[str]:
    yield "plan,tenure,spend,churned"
    for _ in range(800):
        plan = rng.choices(["free", "pro", "team"], [5, 3, 2])[0]
        tenure = 1 + int(rng.expovariate(1 / 14))
        spend = rng.lognormvariate({"free": 1.5, "pro": 3.2, "team": 4.3}[plan], 0.5)
        odds = {"free": 2.2, "pro": -1.0, "team": -2.0}[plan] - 0.16 * tenure - 0.01 * spend
        churned = rng.random() < 1 / (1 + math.exp(-odds))
        shown = "" if rng.random() < 0.08 else f"{spend:.2f}"
        yield f"{plan},{tenure},{shown},{'yes' if churned else 'no'}"


def events(rng: random.Random) -> Iterator[str]:
    """A narrow peak over a falling background, with weights of which some are negative."""
    yield "mass,pt,eta,isolation,weight,sample,kind"
    for _ in range(3000):
        if rng.random() < 0.4:
            kind, weight = "signal", 0.002
            mass, pt = rng.gauss(125, 9), rng.gammavariate(4, 14)
            eta, isolation = rng.gauss(0, 1.0), rng.betavariate(1.5, 6)
        else:
            kind, weight = "background", -0.6 if rng.random() < 0.05 else 0.6
            mass, pt = 70 + rng.expovariate(1 / 45), rng.gammavariate(3, 14)
            eta, isolation = rng.gauss(0, 1.6), rng.betavariate(2, 4)
        weight *= rng.lognormvariate(0, 0.3)
        sample = rng.choices(["train", "validation", "test"], [3, 1, 2])[0]
        yield f"{mass:.1f},{pt:.1f},{eta:.2f},{isolation:.3f},{weight:.3g},{sample},{kind}"


if __name__ == "__main__":
    for rows in (churn, events):
        text = "".join(f"{line}\n" for line in rows(random.Random(0)))
        Path(__file__).with_name(f"{rows.__name__}.csv").write_text(text)
