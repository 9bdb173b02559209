"""FastAPI over onnxruntime as usually written: pydantic types and no further validation."""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

from onnx_session import classify

app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})


class Rows(BaseModel):
    rows: list[list[float]]


class Labels(BaseModel):
    labels: list[int]


@app.post("/predict")
async def predict(request: Rows) -> Labels:
    return Labels(labels=classify(np.array(request.rows, dtype=np.float32)).tolist())
