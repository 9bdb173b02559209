from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pytest

from rows import customers
from server import Server, serve


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    with serve(tmp_path) as own:
        yield own


@pytest.fixture
def churn_csv(tmp_path: Path) -> Path:
    path = tmp_path / "churn.csv"
    pd.DataFrame(customers(400)).drop(columns="value").to_csv(path, index=False)
    return path
