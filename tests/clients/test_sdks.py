"""The clients that `examples/generate-sdks` makes."""

import json
import os
import subprocess
from pathlib import Path

from learnd_client import Client, models
from learnd_client.api.jobs import create_job, watch_job
from learnd_client.api.models import create_model, get_model
from learnd_client.api.predictions import predict
from learnd_client.api.samples import add_samples, export_ndjson, upload_csv
from learnd_client.api.versions import export_version, get_version, import_version
from learnd_client.types import File

from rows import QUICK
from server import Server


def test_python_goes_from_a_file_to_a_prediction(server: Server, churn_csv: Path) -> None:
    client = Client(server.url)
    definition = models.Definition(name="churn", targets=["churned"])
    assert create_model.sync(client=client, body=definition).sample_count == 0
    with churn_csv.open("rb") as file:
        assert upload_csv.sync("churn", client=client, body=File(file)).inserted == 400

    job = create_job.sync("churn", client=client, body=models.Plan.from_dict(QUICK), wait=300)
    assert (job.status, job.version) == (models.JobStatus.SUCCEEDED, 1)
    assert '"status":"succeeded"' in watch_job.sync(job.id, client=client)
    version = get_version.sync("churn", 1, client=client)
    assert version.plan.mlp.hidden == [16]
    assert version.metrics["churned"].validation.roc_auc > 0.8

    exported = export_version.sync("churn", 1, client=client)
    assert import_version.sync(client=client, body=exported, name="copy").model == "copy"

    rows = [{"plan": "free", "tenure": 1, "spend": None}, {"plan": "pro", "tenure": 58, "spend": 7}]
    request = models.PredictRequest(rows=[models.Row.from_dict(row) for row in rows])
    for name in ["churn", "copy"]:
        reply = predict.sync(name, client=client, body=request)
        assert [own["churned"].label for own in reply.predictions] == ["yes", "no"]


def test_an_error_is_typed_in_python(server: Server) -> None:
    problem = get_model.sync("absent", client=Client(server.url))
    assert isinstance(problem, models.Problem)
    assert (problem.status, problem.code) == (404, "model_not_found")


def test_a_row_of_every_kind_of_cell_comes_back_in_python(server: Server) -> None:
    client, row = Client(server.url), {"a": 42, "b": 1.5, "c": "x", "d": True, "e": None}
    create_model.sync(client=client, body=models.Definition(name="cells", targets=["c"]))
    samples = models.Samples(samples=[models.Row.from_dict(row)])
    assert add_samples.sync("cells", client=client, body=samples).inserted == 1
    assert json.loads(export_ndjson.sync("cells", client=client)) == row


def test_typescript_does_the_same(server: Server, churn_csv: Path) -> None:
    subprocess.run(
        ["node_modules/.bin/tsx", "--test", "sdk.test.ts"],
        cwd=Path(__file__).parent,
        env={**os.environ, "LEARND_SERVER": server.url, "CSV_FILE": str(churn_csv)},
        check=True,
    )
