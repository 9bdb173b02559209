"""pyTsetlinMachineParallel's training, which includes its input encoding and takes no seed."""

import numpy as np
from pyTsetlinMachineParallel.tm import MultiClassTsetlinMachine

from exchange import Array, Job, Run, main, timed


def prepare(job: Job) -> Run:
    x, y, x_test = (array.astype(np.uint32) for array in (job.x_train, job.y_train, job.x_test))

    def run(_seed: int) -> tuple[float, Array]:
        machine = MultiClassTsetlinMachine(
            job.settings["clauses"],
            job.settings["threshold"],
            job.settings["specificity"],
            boost_true_positive_feedback=int(job.settings["boost"]),
            weighted_clauses=True,
        )
        elapsed, _ = timed(lambda: machine.fit(x, y, job.epochs))
        return elapsed, machine.predict(x_test)

    return run


if __name__ == "__main__":
    main(prepare)
