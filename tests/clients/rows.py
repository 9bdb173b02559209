"""Small synthetic tables."""

import math
import random
from datetime import datetime, timedelta

from server import Json

QUICK: Json = {"epochs": 30, "mlp": {"hidden": [16], "learning_rate": 0.02, "batch_size": 32}}


def customers(count: int, seed: int = 0) -> list[Json]:
    """New customers on the free plan leave. The targets are `churned` and `value`."""
    chance = random.Random(seed)
    rows = []
    for _ in range(count):
        plan = chance.choice(["free", "pro", "équipe"])
        tenure, spend = chance.randint(1, 60), round(chance.uniform(0, 100), 2)
        risk = 25 * (plan == "free") - tenure + chance.gauss(15, 5)
        rows.append(
            {
                "plan": plan,
                "tenure": tenure,
                "spend": None if chance.random() < 0.1 else spend,
                "churned": "yes" if risk > 0 else "no",
                "value": round(3 * tenure + spend + chance.gauss(0, 2), 2),
            }
        )
    return rows


def readings(count: int, seed: int = 0) -> list[Json]:
    """Sensors over two years, with gaps. The targets are `lamp`, `scene` and `power`."""
    chance = random.Random(seed)
    rows = []
    for _ in range(count):
        at = datetime(2023, 1, 1) + timedelta(seconds=chance.randrange(730 * 86400))
        lux, heat = round(chance.uniform(0, 1000), 3), round(chance.gauss(20, 4), 3)
        room = chance.choice(["hall", "hall", "living room", "küche", None])
        is_dark = chance.random() < 0.1
        evening = math.cos((at.hour - 21) * math.tau / 24)
        need = (0.9 if is_dark else 1 - lux / 1000) + 0.4 * evening + 0.3 * (room == "hall")
        need += chance.gauss(0, 0.05) - 0.3 * (room is None)
        rows.append(
            {
                "at": at.isoformat(),
                "lux": None if is_dark else lux,
                "heat": heat,
                "room": room,
                "lamp": "on" if need > 0.6 else "off",
                "scene": "bright" if need > 0.9 else "soft" if need > 0.3 else "dark",
                "power": round(40 + 30 * need + heat, 3),
            }
        )
    return rows


def only(rows: list[Json], *columns: str) -> list[Json]:
    return [{column: row[column] for column in columns} for row in rows]
