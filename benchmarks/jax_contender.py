"""The same work in JAX: `jit` over `lax.scan`. It needs the `benchmark` extra."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.nn import sigmoid

from benchmarks.contenders import Problem

Array = Any


def _lstm_step(ax: Array, ah: Array, h: Array, c: Array) -> tuple[Array, Array]:
    i, f, g, o = jnp.split(ax + ah, 4, -1)
    c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(g)
    return sigmoid(o) * jnp.tanh(c), c


def _gru_step(ax: Array, ah: Array, h: Array, c: Array) -> tuple[Array, Array]:
    (xr, xz, xn), (hr, hz, hn) = jnp.split(ax, 3, -1), jnp.split(ah, 3, -1)
    n = jnp.tanh(xn + sigmoid(xr + hr) * hn)
    return n + sigmoid(xz + hz) * (h - n), c


def jax_work(problem: Problem, work: str) -> Callable[[], list[Array]]:
    cell = _lstm_step if problem.cell == "lstm" else _gru_step

    def layer(x: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array) -> Array:
        def step(state: tuple[Array, Array], ax: Array) -> tuple[tuple[Array, Array], Array]:
            state = cell(ax, state[0] @ w_hh.T + b_hh, *state)
            return state, state[0]

        zeros = jnp.zeros((x.shape[1], w_hh.shape[1]))
        return jax.lax.scan(step, (zeros, zeros), x @ w_ih.T + b_ih)[1]

    def score(weights: list[Array], x: Array) -> Array:
        x = x.swapaxes(0, 1)
        for first in range(0, len(weights) - 2, 4):
            x = layer(x, *weights[first : first + 4])
        return x[-1] @ weights[-2].T + weights[-1]

    def critic_loss(weights: list[Array], real: Array, fake: Array, epsilon: Array) -> Array:
        real_scores, fake_scores = jnp.split(score(weights, jnp.concatenate((real, fake))), 2)
        slope = jax.grad(lambda x: score(weights, x).sum())(fake + epsilon * (real - fake))
        penalty = ((jnp.linalg.norm(slope.reshape(len(real), -1), axis=1) - 1) ** 2).mean()
        return fake_scores.mean() - real_scores.mean() + 10 * penalty

    functions: dict[str, Callable[..., list[Array]]] = {
        "forward": lambda weights, real, *_: [score(weights, real)],
        "first_order": jax.grad(lambda weights, real, *_: score(weights, real).mean()),
        "critic_step": jax.grad(critic_loss),
    }
    compiled = jax.jit(functions[work])
    weights = [jnp.asarray(p.detach().numpy()) for p in problem.critic.parameters()]
    batches = [jnp.asarray(t.numpy()) for t in (problem.real, problem.fake, problem.epsilon)]
    return lambda: jax.block_until_ready(compiled(weights, *batches))
