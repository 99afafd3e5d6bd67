"""The workloads in JAX: one jitted step with donated buffers, and lax.scan over stacked layers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from workloads import LABEL_SMOOTHING, RATE, Workload

Tree = dict[str, Any]


def initial_stack(work: Workload, decoder: bool, rng: np.random.Generator) -> Tree:
    beta, d = work.constants()[decoder][1], work.dim

    def linear(inputs: int, outputs: int, gains: list[float]) -> tuple[np.ndarray, np.ndarray]:
        deviations = (np.repeat(gains, outputs) * (2 / (inputs + outputs)) ** 0.5).astype(np.float32)
        weight = rng.standard_normal((work.layers, inputs, len(deviations)), np.float32) * deviations
        return weight, np.zeros((work.layers, len(deviations)), np.float32)

    stack = {"qkv": linear(d, d, [1, 1, beta]), "out": linear(d, d, [beta])}
    stack |= {"fc1": linear(d, work.ffn_dim, [beta]), "fc2": linear(work.ffn_dim, d, [beta])}
    if decoder:
        stack |= {"q": linear(d, d, [1]), "kv": linear(d, d, [1, beta]), "cross_out": linear(d, d, [beta])}
    for last in ("out", "cross_out", "fc2") if decoder else ("out", "fc2"):
        stack[last + "_norm"] = np.ones((work.layers, d), np.float32), np.zeros((work.layers, d), np.float32)
    return stack


def drop(work: Workload, key: Array, x: Array) -> Array:
    if not work.dropout:
        return x
    return jnp.where(jax.random.bernoulli(key, 1 - work.dropout, x.shape), x / (1 - work.dropout), 0)


def dot(bf16: bool, x: Array, w: Array) -> Array:
    """In bfloat16 the gradient's two products are in bfloat16 too, since the result is."""
    dtype = jnp.bfloat16 if bf16 else jnp.float32
    return jnp.dot(x.astype(dtype), w.astype(dtype)).astype(jnp.float32)


def layer(work: Workload, bf16: bool, memory: Array | None, x: Array, inputs: tuple[Tree, Array]) -> tuple[Array, None]:
    weights, keys = inputs
    alpha = work.constants()[memory is not None][0]

    def linear(name: str, x: Array) -> Array:
        return dot(bf16, x, weights[name][0]) + jnp.asarray(weights[name][1])

    def attend(parts: list[Array], causal: bool) -> Array:
        q, k, v = (p.reshape(work.pairs, work.length, work.heads, -1).transpose(0, 2, 1, 3) for p in parts)
        scores = jnp.einsum("bhqd,bhkd->bhqk", q, k) * q.shape[-1] ** -0.5
        if causal:
            scores = jnp.where(np.tri(work.length, dtype=bool), scores, -1e30)
        return (jax.nn.softmax(scores) @ v).transpose(0, 2, 1, 3).reshape(-1, work.dim)

    def join(name: str, key: Array, x: Array, hidden: Array) -> Array:
        gain, bias = (jnp.asarray(part) for part in weights[name + "_norm"])
        return jax.nn.standardize(alpha * x + drop(work, key, linear(name, hidden)), epsilon=1e-5) * gain + bias

    x = join("out", keys[0], x, attend(jnp.split(linear("qkv", x), 3, -1), memory is not None))
    if memory is not None:
        x = join("cross_out", keys[1], x, attend([linear("q", x), *jnp.split(linear("kv", memory), 2, -1)], False))
    return join("fc2", keys[2], x, jax.nn.relu(linear("fc1", x))), None


def make_step(work: Workload, sinusoids: np.ndarray, remat: bool, bf16: bool) -> Callable[[np.ndarray], float]:
    def run(stack: Tree, table: Array, tokens: Array, memory: Array | None, key: Array) -> Array:
        x = drop(work, key, table[tokens] * work.dim**0.5 + sinusoids).reshape(-1, work.dim)
        body: Any = partial(layer, work, bf16, memory)
        body = jax.checkpoint(body, prevent_cse=False) if remat else body
        x, _ = jax.lax.scan(body, x, (stack, jax.random.split(key, (work.layers, 3))))
        return x

    def loss_of(weights: Tree, batch: Array, key: Array) -> Array:
        keys, tables = jax.random.split(key), weights["tables"]
        memory = run(weights["encoder"], tables[0], batch[0], None, keys[0])
        logits = dot(bf16, run(weights["decoder"], tables[1], batch[1], memory, keys[1]), tables[2].T)
        chosen = jnp.take_along_axis(logits, batch[2].reshape(-1, 1), -1)[:, 0]
        return jnp.mean(
            jax.nn.logsumexp(logits, -1) - (1 - LABEL_SMOOTHING) * chosen - LABEL_SMOOTHING * logits.mean(-1)
        )

    @partial(jax.jit, donate_argnums=0)
    def update(state: tuple[Tree, Tree, Tree, Array], batch: Array) -> tuple[tuple[Tree, Tree, Tree, Array], Array]:
        weights, m, v, done = state
        t = done + 1
        loss, g = jax.value_and_grad(loss_of)(weights, batch, jax.random.fold_in(jax.random.key(0, impl="rbg"), t))
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = jax.tree.map(lambda v, g: 0.98 * v + 0.02 * g * g, v, g)
        rate, unbias = RATE / (1 - 0.9**t), 1 / (1 - 0.98**t)
        weights = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v * unbias) + 1e-8), weights, m, v)
        return (weights, m, v, t), loss

    rng = np.random.default_rng(0)
    tables = [rng.standard_normal((work.token_ids, work.dim), np.float32) * work.dim**-0.5 for _ in range(3)]
    weights = jax.device_put(
        {"encoder": initial_stack(work, False, rng), "decoder": initial_stack(work, True, rng), "tables": tables}
    )
    state = weights, jax.tree.map(jnp.zeros_like, weights), jax.tree.map(jnp.zeros_like, weights), jnp.zeros((), int)

    def step(batch: np.ndarray) -> float:
        nonlocal state
        state, loss = jax.block_until_ready(update(state, batch))
        return float(loss)

    return step
