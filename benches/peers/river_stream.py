"""River's adaptive random forest, which predicts each row of a stream and then learns it."""

import numpy as np
from river import forest

from exchange import Array, Job, Run, main, timed


def prepare(job: Job) -> Run:
    rows, labels = [dict(enumerate(row)) for row in job.x_train.tolist()], job.y_train.tolist()

    def follow(model: forest.ARFClassifier) -> list[int | None]:
        predictions = []
        for row, label in zip(rows, labels, strict=True):
            predictions.append(model.predict_one(row))
            model.learn_one(row, label)
        return predictions

    def run(seed: int) -> tuple[float, Array]:
        elapsed, predictions = timed(lambda: follow(forest.ARFClassifier(seed=seed)))
        # No class is -1, so an abstention is a miss.
        return elapsed, np.array([-1 if label is None else label for label in predictions])

    return run


if __name__ == "__main__":
    main(prepare)
