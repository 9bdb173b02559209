"""Time learnd beside the fastest peer of each workload, and print a Markdown table."""

import argparse
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import (
    engines,
    fuzzy,
    ingest,
    interfaces,
    learnd,
    online,
    scale,
    search,
    serving,
    tables,
    training,
    workers,
)
from .bench import Bench
from .environments import CACHE
from .report import Row, report

WORKLOADS: dict[str, Callable[[Bench], list[Row]]] = {
    "a32": partial(training.a, batch_size=32),
    "a256": partial(training.a, batch_size=256),
    "b": training.b,
    "c": training.c,
    "d": training.d,
    "e": training.e,
    "f": training.f,
    "g": fuzzy.g,
    "h": tables.h,
    "i": online.i,
    "search": search.search,
    "workers": workers.workers,
    "predict": serving.predict,
    "latency": serving.latency,
    "tensor": serving.tensor,
    "batch": serving.batch,
    "sample": ingest.sample,
    "csv": ingest.csv,
    "upload-memory": ingest.upload_memory,
    "engines": engines.engines,
    "forecasts": engines.forecasts,
    "large": scale.large,
    "busy": scale.busy,
    "interfaces": interfaces.interfaces,
    "household": scale.household,
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR", help="the folder of suite.json")
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=" ".join(WORKLOADS))
    parser.add_argument("--only", choices=["learnd", "peers"], help="run one side")
    parser.add_argument("--binary", type=Path, metavar="PATH", help="use this learnd; do not build")
    parser.add_argument(
        "--simd", choices=["best", "avx2", "scalar"], default="best", help="the server's widest"
    )
    parser.add_argument(
        "--search-seconds", type=float, default=10, metavar="S", help="each budget in `search`"
    )
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.names if name not in WORKLOADS]:
        parser.error(f"no workload `{unknown[0]}`; choose from {', '.join(WORKLOADS)}")
    if not (arguments.data / "suite.json").is_file():
        parser.error(f"{arguments.data} has no suite.json")
    return arguments


def main() -> None:
    arguments = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that servers are stopped.
    binary = None if arguments.only == "peers" else (arguments.binary or learnd.build()).resolve()
    settings = binary, arguments.only != "learnd", arguments.simd, arguments.search_seconds
    rows, failed = [], []
    for name in arguments.names or WORKLOADS:
        print(f"running {name}", file=sys.stderr)
        # The system's temporary folder may be in memory, where a durable write costs nothing.
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=CACHE) as scratch:
            bench = Bench(arguments.data, Path(scratch), *settings)
            try:
                rows += WORKLOADS[name](bench)
            except Exception:
                traceback.print_exc()
                failed.append(name)
    print(report(rows))
    if failed:
        sys.exit(f"could not run: {', '.join(failed)}")


if __name__ == "__main__":
    main()
