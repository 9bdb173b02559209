// The generated TypeScript client. `test_sdks.py` runs this, and gives it a server and a file.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { connect, type Schemas } from "learnd-client";

const client = connect({ baseUrl: process.env.LEARND_SERVER });

test("it goes from a file to a prediction", async () => {
  const path = { name: "churn" };
  const model = await client.POST("/v1/models", { body: { ...path, targets: ["churned"] } });
  assert.equal(model.data?.sample_count, 0);

  const upload = await client.POST("/v1/models/{name}/samples/csv", {
    params: { path },
    body: readFileSync(process.env.CSV_FILE ?? "", "utf8"),
    bodySerializer: (text) => text,
  });
  assert.equal(upload.data?.inserted, 400);

  const job = await client.POST("/v1/models/{name}/jobs", {
    params: { path, query: { wait: 300 } },
    body: { epochs: 30, mlp: { hidden: [16], activation: "tanh", learning_rate: 0.02, batch_size: 32 } },
  });
  assert.deepEqual([job.data?.status, job.data?.version], ["succeeded", 1]);

  const version = await client.GET("/v1/models/{name}/versions/{version}", {
    params: { path: { ...path, version: 1 } },
  });
  assert.deepEqual(version.data?.plan.mlp?.hidden, [16]);
  assert.ok((version.data?.metrics.churned?.validation?.roc_auc ?? 0) > 0.8);

  const rows = [
    { plan: "free", tenure: 1, spend: null },
    { plan: "pro", tenure: 58, spend: 70 },
  ];
  const reply = await client.POST("/v1/models/{name}/predict", { params: { path }, body: { rows } });
  assert.deepEqual(
    reply.data?.predictions.map((prediction) => prediction.churned?.label),
    ["yes", "no"],
  );
});

test("an error is typed", async () => {
  const { error } = await client.GET("/v1/models/{name}", { params: { path: { name: "absent" } } });
  const problem: Schemas["Problem"] | undefined = error;
  assert.deepEqual([problem?.status, problem?.code], [404, "model_not_found"]);
});

test("a row of every kind of cell comes back", async () => {
  const [path, row] = [{ name: "cells" }, { a: 42, b: 1.5, c: "x", d: true, e: null }];
  await client.POST("/v1/models", { body: { ...path, targets: ["c"] } });
  await client.POST("/v1/models/{name}/samples", { params: { path }, body: { samples: [row] } });
  const { data } = await client.GET("/v1/models/{name}/samples/ndjson", { params: { path }, parseAs: "text" });
  assert.deepEqual(JSON.parse(data ?? ""), row);
});
