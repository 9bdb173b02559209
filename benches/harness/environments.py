"""Virtual environments, installed on first use. Needs only the standard library."""

import os
import subprocess
import sys
import venv
from pathlib import Path

BENCHES = Path(__file__).resolve().parent.parent
PEERS = BENCHES / "peers"
_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("LEARND_BENCH_CACHE") or _USER_CACHE / "learnd-bench").resolve()

NO_TELEMETRY = {"DO_NOT_TRACK": "1", "ORT_DISABLE_TELEMETRY": "1", "OTEL_SDK_DISABLED": "true"}


def environment(name: str) -> Path:
    """Return the folder that holds `requirements/<name>.txt`, installing it if that changed."""
    requirements, folder = BENCHES / "requirements" / f"{name}.txt", CACHE / name
    installed = folder / "requirements.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        print(f"installing {folder}", file=sys.stderr)
        venv.create(folder, symlinks=True, with_pip=True)
        # A peer that is built from source is built for this processor, so no cached wheel will do.
        subprocess.run(
            [folder / "bin" / "pip", "install", "--quiet", "--no-cache-dir", "-r", requirements],
            env=os.environ | {"CFLAGS": "-O3 -march=native"},
            stdout=sys.stderr,
            check=True,
        )
        installed.write_text(requirements.read_text())
    return folder
