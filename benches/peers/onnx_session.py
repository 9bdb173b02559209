"""The served MLP, in a single-threaded onnxruntime session."""

import os
from typing import Any

import onnxruntime

_options = onnxruntime.SessionOptions()
_options.intra_op_num_threads = 1
_options.inter_op_num_threads = 1
_session = onnxruntime.InferenceSession(
    os.environ["PEER_ONNX"], _options, providers=["CPUExecutionProvider"]
)


def classify(rows: Any) -> Any:
    return _session.run(["label"], {"X": rows})[0]
