"""Triton's client and MLServer's pandas codec, against `/v2`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pytest
import tritonclient.http as triton
from mlserver.codecs import PandasCodec
from mlserver.types import InferenceResponse
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from rows import QUICK, customers, only
from server import Server

ROWS = only(customers(50, seed=1), "plan", "tenure", "spend")


@pytest.fixture(autouse=True)
def trained(server: Server) -> None:
    server.create("churn", ["churned", "value"], customers(300))
    server.train("churn", QUICK)


@pytest.fixture
def client(server: Server) -> Iterator[triton.InferenceServerClient]:
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as own:
        yield own


def tensors(frame: pd.DataFrame, **options: bool) -> list[triton.InferInput]:
    arrays = {name: frame[[name]].to_numpy() for name in frame}
    return [
        triton.InferInput(name, own.shape, np_to_triton_dtype(own.dtype)).set_data_from_numpy(
            own, **options
        )
        for name, own in arrays.items()
    ]


def assert_same(result: triton.InferResult, server: Server, rows: list[dict]) -> None:
    churned, value = (server.predict("churn", rows, target) for target in ["churned", "value"])
    labels = result.as_numpy("churned").astype(str)
    assert labels.tolist() == [[own["label"]] for own in churned]
    assert set(labels.flat) == {"no", "yes"}
    expected = [[own["probabilities"][label] for label in ["no", "yes"]] for own in churned]
    np.testing.assert_allclose(result.as_numpy("churned_probabilities"), expected, atol=1e-6)
    np.testing.assert_allclose(result.as_numpy("value"), [[own["value"]] for own in value], 1e-6)


def test_triton_predicts_with_its_defaults(
    server: Server, client: triton.InferenceServerClient
) -> None:
    result = client.infer("churn", tensors(pd.DataFrame(ROWS)))
    assert result.get_output("value")["parameters"]["binary_data_size"] == 8 * len(ROWS)
    assert_same(result, server, ROWS)


def test_triton_predicts_in_json(server: Server, client: triton.InferenceServerClient) -> None:
    rows = [row for row in ROWS if row["spend"] is not None]
    names = ["churned", "churned_probabilities", "value"]
    outputs = [triton.InferRequestedOutput(name, binary_data=False) for name in names]
    inputs = tensors(pd.DataFrame(rows), binary_data=False)
    result = client.infer("churn", inputs, model_version="1", outputs=outputs, request_id="r1")
    assert (result.get_response()["id"], result.get_response()["model_version"]) == ("r1", "1")
    assert len(result.get_output("value")["data"]) == len(rows)
    assert_same(result, server, rows)


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_triton_may_compress(
    server: Server, client: triton.InferenceServerClient, algorithm: str
) -> None:
    result = client.infer(
        "churn",
        tensors(pd.DataFrame(ROWS)),
        request_compression_algorithm=algorithm,
        response_compression_algorithm=algorithm,
    )
    assert_same(result, server, ROWS)


def test_triton_reads_health_and_metadata(client: triton.InferenceServerClient) -> None:
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("churn") and client.is_model_ready("churn", "1")
    assert not client.is_model_ready("absent")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    metadata = client.get_model_metadata("churn")
    described = metadata["inputs"] + metadata["outputs"]
    assert [(own["name"], own["datatype"], own["shape"]) for own in described] == [
        ("plan", "BYTES", [-1, 1]),
        ("tenure", "FP64", [-1, 1]),
        ("spend", "FP64", [-1, 1]),
        ("churned", "BYTES", [-1, 1]),
        ("churned_probabilities", "FP32", [-1, 2]),
        ("value", "FP64", [-1, 1]),
    ]


def test_triton_raises_the_reason_for_a_refusal(client: triton.InferenceServerClient) -> None:
    with pytest.raises(InferenceServerException, match=r"\[400\].*`tenure`"):
        client.infer("churn", tensors(pd.DataFrame(ROWS).drop(columns="tenure")))
    with pytest.raises(InferenceServerException, match=r"\[404\].*`absent`"):
        client.infer("absent", tensors(pd.DataFrame(ROWS)))


def test_mlserver_sends_a_data_frame_and_gets_one_back(server: Server) -> None:
    # The codec does not know the string type of pandas 3.
    request = PandasCodec.encode_request(
        pd.DataFrame(ROWS).astype({"plan": object}), use_bytes=False
    )
    reply = server.call("POST", "/v2/models/churn/infer", request.model_dump())
    frame = PandasCodec.decode_response(InferenceResponse.model_validate_json(reply.text))
    churned, value = (server.predict("churn", ROWS, target) for target in ["churned", "value"])
    assert list(frame) == ["churned", "value"]
    assert frame["churned"].tolist() == [own["label"] for own in churned]
    np.testing.assert_allclose(frame["value"], [own["value"] for own in value], 1e-6)
