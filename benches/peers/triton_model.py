"""A Triton Python-backend model: one onnxruntime call for each dynamic batch."""

from typing import Any

import numpy as np
import triton_python_backend_utils as backend

from onnx_session import classify


class TritonPythonModel:
    def execute(self, requests: list[Any]) -> list[Any]:
        inputs = [backend.get_input_tensor_by_name(r, "X").as_numpy() for r in requests]
        labels = classify(np.concatenate(inputs))
        responses, start = [], 0
        for rows in inputs:
            part = labels[start : start + len(rows)].reshape(-1, 1)
            responses.append(backend.InferenceResponse([backend.Tensor("label", part)]))
            start += len(rows)
        return responses
