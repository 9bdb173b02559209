"""Commands that start the serving peers of `peers/`."""

import os
import shutil
import sys
import sysconfig
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path
from string import Template

from .bench import CPUS, Bench
from .environments import PEERS, environment
from .server import HOST, Request, Server, serve


def onnx_path(bench: Bench) -> Path:
    return bench.scratch / "mlp.onnx"


def _variables(bench: Bench) -> dict[str, str]:
    """Workers are what scales, so each keeps to one thread."""
    return {"PEER_ONNX": str(onnx_path(bench)), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def fastapi(bench: Bench, app: str, workers: int, probe: Request) -> AbstractContextManager[Server]:
    uvicorn = environment("fastapi") / "bin" / "uvicorn"
    options = [f"--app-dir={PEERS}", f"--host={HOST}", f"--workers={workers}", "--no-access-log"]
    return serve(
        lambda port: [uvicorn, f"{app}:app", *options, f"--port={port}"], probe, _variables(bench)
    )


def triton(bench: Bench, workers: int, probe: Request) -> AbstractContextManager[Server]:
    """Run the wheel's tritonserver directly, which skips PyTriton's extra proxy hop."""
    venv, version = environment("triton"), sysconfig.get_python_version()
    packages = venv / "lib" / f"python{version}" / "site-packages"
    home = packages / "pytriton" / "tritonserver"
    folder = Path(tempfile.mkdtemp(dir=bench.scratch))
    model, backend = folder / "models" / "mlp", folder / "backends" / "python"
    (model / "1").mkdir(parents=True)
    shutil.copy(PEERS / "triton_model.py", model / "1" / "model.py")
    shutil.copy(PEERS / "onnx_session.py", model / "1")
    config = Template((PEERS / "triton_config.pbtxt").read_text())
    (model / "config.pbtxt").write_text(config.substitute(workers=workers))
    shutil.copytree(home / "backends" / "python", backend)
    shutil.copy(home / "python_backend_stubs" / version / "triton_python_backend_stub", backend)
    options = [
        f"--model-repository={model.parent}",
        f"--backend-directory={backend.parent}",
        f"--http-address={HOST}",
        f"--http-thread-count={len(CPUS)}",
        "--exit-timeout-secs=5",
        *(f"--allow-{service}=false" for service in ("grpc", "metrics", "sagemaker", "vertex-ai")),
    ]
    variables = _variables(bench) | {
        "LD_LIBRARY_PATH": f"{sys.base_prefix}/lib:{packages}/nvidia_pytriton.libs",
        # The stub ignores PYTHONPATH and takes its packages from the first Python on PATH.
        "PATH": f"{venv}/bin:{os.environ['PATH']}",
    }
    binary = home / "bin" / "tritonserver"
    return serve(lambda port: [binary, *options, f"--http-port={port}"], probe, variables)
