"""green-tsetlin's inference. Its machine is coalesced: the classes share one pool of clauses."""

import os

import green_tsetlin
import numpy as np

from exchange import Job, Run, main, timed


def prepare(job: Job) -> Run:
    x, y, classes = job.x_train, job.y_train.astype(np.uint32), int(job.y_train.max()) + 1
    machine = green_tsetlin.TsetlinMachine(
        n_literals=x.shape[1],
        n_clauses=classes * job.settings["clauses"],
        n_classes=classes,
        s=float(job.settings["specificity"]),
        threshold=job.settings["threshold"],
        boost_true_positives=job.settings["boost"],
    )
    trainer = green_tsetlin.Trainer(
        machine,
        n_jobs=len(os.sched_getaffinity(0)),
        n_epochs=job.epochs,
        seed=1,
        early_exit_acc=2.0,
        load_best_state=False,
        progress_bar=False,
    )
    trainer.set_train_data(x, y)
    trainer.set_eval_data(x[:16], y[:16])  # The trainer insists on some.
    trainer.train()
    predictor = machine.get_predictor()
    predictor.predict(x[0])
    return lambda _seed: timed(lambda: np.array([predictor.predict(row) for row in job.x_test]))


if __name__ == "__main__":
    main(prepare)
