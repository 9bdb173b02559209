"""FastAPI over River: a scaled softmax regression, held only in memory."""

from fastapi import FastAPI
from pydantic import BaseModel
from river import linear_model, preprocessing

app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})
model = preprocessing.StandardScaler() | linear_model.SoftmaxRegression()


class Sample(BaseModel):
    features: dict[str, float]
    label: int


class Learned(BaseModel):
    learned: int


@app.post("/learn")
async def learn(sample: Sample) -> Learned:
    model.learn_one(sample.features, sample.label)
    return Learned(learned=1)
