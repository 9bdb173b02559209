"""JAX training, with each epoch (or the whole of L-BFGS) compiled as one `lax.scan`."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax

from exchange import Array, Job, Run, main, timed

Params: TypeAlias = list[tuple[jax.Array, jax.Array]]
Objective: TypeAlias = Callable[[Params, jax.Array, jax.Array], Any]
Fit: TypeAlias = Callable[[Params, int], Params]
"""From initial parameters and a seed to trained parameters."""


def glorot(widths: list[int], seed: int) -> Params:
    rng = np.random.default_rng(seed)
    return [
        (jnp.asarray(rng.uniform(-1, 1, (m, n)) * np.sqrt(6 / (m + n))), jnp.zeros(n))
        for m, n in pairwise(widths)
    ]


def mlp(activation: Callable[[jax.Array], jax.Array], params: Params, x: jax.Array) -> jax.Array:
    for weights, bias in params[:-1]:
        x = activation(x @ weights + bias)
    return x @ params[-1][0] + params[-1][1]


def elman(params: Params, x: jax.Array) -> jax.Array:
    (w_in, bias), (w_state, _), (w_out, bias_out) = params
    drive = jnp.swapaxes(x, 0, 1) @ w_in + bias
    state, _ = jax.lax.scan(
        lambda h, u: (jnp.tanh(u + h @ w_state), None), jnp.zeros_like(drive[0]), drive
    )
    return state @ w_out + bias_out


def loss(job: Job, out: jax.Array, y: jax.Array) -> Any:
    if job.y_train.dtype.kind == "f":
        return (out[:, 0] - y) ** 2
    if job.settings.get("loss") == "squared_error":
        return (jax.nn.sigmoid(out[:, 0]) - y) ** 2 / 2
    if out.shape[1] == 1:
        return optax.sigmoid_binary_cross_entropy(out[:, 0], y)
    return optax.softmax_cross_entropy(out, jax.nn.one_hot(y, out.shape[1]))


def descent(job: Job, objective: Objective, x: jax.Array, y: jax.Array) -> Fit:
    """An incomplete last batch is filled up with rows from the start of the same shuffle."""
    rate, batch = job.settings["learning_rate"], job.settings["batch_size"]
    adam = job.settings["optimizer"] == "adam"
    optimiser = optax.adam(rate) if adam else optax.sgd(rate, job.settings["momentum"])
    initial_state = jax.jit(optimiser.init)

    @jax.jit
    def epoch(carry: Any, x: jax.Array, y: jax.Array, order: jax.Array) -> Any:
        def step(carry: Any, rows: jax.Array) -> tuple[Any, None]:
            params, state = carry
            updates, state = optimiser.update(jax.grad(objective)(params, x[rows], y[rows]), state)
            return (optax.apply_updates(params, updates), state), None

        return jax.lax.scan(step, carry, order)[0]

    def fit(params: Params, seed: int) -> Params:
        carry, rng = (params, initial_state(params)), np.random.default_rng(seed)
        for _ in range(job.epochs):
            order = rng.permutation(len(x)).astype(np.int32)
            carry = epoch(carry, x, y, np.resize(order, (math.ceil(len(x) / batch), batch)))
        return carry[0]

    return fit


def lbfgs(job: Job, objective: Objective, x: jax.Array, y: jax.Array) -> Fit:
    optimiser, labels = optax.lbfgs(), y.astype(jnp.float32)

    @jax.jit
    def fit(params: Params, x: jax.Array, y: jax.Array) -> Any:
        def value_fn(params: Params) -> Any:
            return objective(params, x, y)

        def step(carry: Any, _: None) -> tuple[Any, None]:
            params, state = carry
            value, grad = optax.value_and_grad_from_state(value_fn)(params, state=state)
            updates, state = optimiser.update(
                grad, state, params, value=value, grad=grad, value_fn=value_fn
            )
            return (optax.apply_updates(params, updates), state), None

        return jax.lax.scan(step, (params, optimiser.init(params)), length=job.epochs)[0][0]

    return lambda params, _: fit(params, x, labels)


def prepare(job: Job) -> Run:
    settings = job.settings
    forward: Callable[[Params, jax.Array], jax.Array]
    if "nodes" in settings:
        forward, hidden = elman, [settings["nodes"][0]["width"]] * 2
    else:
        forward, hidden = partial(mlp, getattr(jax.nn, settings["activation"])), settings["hidden"]
    multiclass = job.y_train.dtype.kind != "f" and job.y_train.max() > 1
    widths = [job.x_train.shape[-1], *hidden, int(job.y_train.max()) + 1 if multiclass else 1]
    fit = (lbfgs if settings["optimizer"] == "lbfgs" else descent)(
        job,
        lambda params, x, y: loss(job, forward(params, x), y).mean(),
        jnp.asarray(job.x_train),
        jnp.asarray(job.y_train),
    )

    def run(seed: int) -> tuple[float, Array]:
        initial = glorot(widths, seed)
        elapsed, params = timed(lambda: jax.block_until_ready(fit(initial, seed)))
        out = np.asarray(forward(params, jnp.asarray(job.x_test)))
        return elapsed, out.argmax(axis=1) if multiclass else out[:, 0]

    run(0)  # Compiles and warms up.
    return run


if __name__ == "__main__":
    main(prepare)
