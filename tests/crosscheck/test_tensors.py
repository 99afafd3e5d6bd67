"""The Python tensor against PyTorch, on seeded random expressions."""

import random

import numpy as np
import pytest
import torch

import deepnet


def random_index(rng, shape):
    def along(size):
        picks = [rng.randrange(-size, size) for _ in range(2)]
        return rng.choice([picks[0], slice(None), slice(rng.randrange(size), None, rng.choice([1, 2]))])

    key = tuple(along(size) for size in shape[: rng.randrange(len(shape) + 1)])
    rows = [rng.randrange(-shape[0], shape[0]) for _ in range(3)] if shape else ...
    return rng.choice([key, (*key, None), (..., None), rows])


def random_step(rng, shape):
    """What to do to two tensors, in deepnet and in PyTorch. The second may not fit, which both must refuse."""
    axis, keep = rng.randrange(-len(shape), len(shape)) if shape else None, rng.random() < 0.5
    key = random_index(rng, shape)
    same = [
        lambda a, b: a + b,
        lambda a, b: a * b - 1,
        lambda a, b: a / (b.abs() + 1),
        lambda a, b: (abs(a) + 0.5) ** b.tanh(),
        lambda a, b: 2 ** a.tanh(),
        lambda a, b: a @ b,
        lambda a, b: a[key],
        lambda a, b: a * (b > 0.1),
        lambda a, b: a * a.detach(),
        lambda a, b: a.reshape(-1),
        lambda a, b: a.max() - b.min(),
    ]
    steps = [(step, step) for step in same]
    steps.append((lambda a, b: a.T, lambda a, b: a.permute(tuple(reversed(range(a.ndim))))))
    if shape:
        classes = np.array([rng.randrange(shape[-1]) for _ in range(int(np.prod(shape[:-1])))])
        steps += [
            (lambda a, b: a.max(axis, keepdims=keep), lambda a, b: a.amax(axis, keep)),
            (lambda a, b: a.min(axis), lambda a, b: a.amin(axis)),
            (lambda a, b: a.sum(axis, keepdims=keep), lambda a, b: a.sum(axis, keep)),
            (lambda a, b: a.mean(axis), lambda a, b: a.mean(axis, True)),
            (lambda a, b: a.softmax(axis), lambda a, b: a.softmax(axis)),
            (lambda a, b: a[a >= a.max()], lambda a, b: a[a >= a.max()]),
            (
                lambda a, b: a.cross_entropy(classes.reshape(shape[:-1])),
                lambda a, b: torch.nn.functional.cross_entropy(a.reshape(-1, shape[-1]), torch.tensor(classes)),
            ),
        ]
    return rng.choice(steps)


@pytest.mark.parametrize("seed", range(300))
def test_values_and_gradients(seed):
    rng, tape = random.Random(seed), deepnet.Tape()
    starts = [np.random.default_rng([seed, n]).normal(size=shape) for n, shape in enumerate([(), 3, (3, 3), (2, 3, 3)])]
    pool = [(tape.variable(values), torch.tensor(values, requires_grad=True)) for values in starts]
    for _ in range(12):
        (a, their_a), (b, their_b) = rng.choice(pool), rng.choice(pool)
        ours, theirs = random_step(rng, a.shape)
        try:
            wanted = theirs(their_a, their_b)
        except RuntimeError:
            with pytest.raises(deepnet.Error):
                ours(a, b)
            continue
        found = ours(a, b)
        np.testing.assert_allclose(found.value, wanted.detach().numpy(), rtol=1e-9, atol=1e-12, strict=True)
        if found.ndim < 5:
            pool.append((found, wanted))
    for side in zip(*pool, strict=True):
        sum((tensor * (n + 1)).tanh().sum() for n, tensor in enumerate(side)).backward()
    for ours, theirs in pool[: len(starts)]:
        np.testing.assert_allclose(ours.grad, theirs.grad.numpy(), rtol=1e-7, atol=1e-10)
