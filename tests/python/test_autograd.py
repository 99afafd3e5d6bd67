import contextlib
import gc
import random

import numpy as np
import pytest

import deepnet

# Each takes two positive 2×3 tensors. Beside it stands the same in NumPy, where that is written otherwise.
FUNCTIONS = [
    (lambda a, b: (a + b) * a - b / a + (2 - a) * 3 + 1 / b - (-a) ** 3, None),
    (lambda a, b: np.arange(3) * a + np.ones((2, 2)) @ b - np.float32(2) / a, None),
    (lambda a, b: a.exp() + b.log() * a.sqrt() + b.tanh(), lambda a, b: np.exp(a) + np.log(b) * a**0.5 + np.tanh(b)),
    (lambda a, b: (a - b).relu() + a.sigmoid(), lambda a, b: np.maximum(a - b, 0) + 1 / (1 + np.exp(-a))),
    (lambda a, b: a.softmax() * b, lambda a, b: np.exp(a) / np.exp(a).sum(1, keepdims=True) * b),
    (lambda a, b: a.log_softmax() * b, lambda a, b: (a - np.log(np.exp(a).sum(1, keepdims=True))) * b),
    (lambda a, b: a @ b.transpose() + a.mean() * b.sum(), None),
    (lambda a, b: a.sum(0) * b.mean(-1), lambda a, b: a.sum(0, keepdims=True) * b.mean(1, keepdims=True)),
    (lambda a, b: a.concatenate(b, 1).slice(1, 2, 3).reshape([6]), lambda a, b: np.hstack([a, b])[:, 2:5].ravel()),
]


@pytest.mark.parametrize(("ours", "theirs"), FUNCTIONS)
def test_values_and_gradients_against_numpy(ours, theirs):
    theirs, draws = theirs or ours, np.random.default_rng(0)
    inputs = draws.uniform(0.5, 2, (2, 2, 3))
    weights = draws.normal(size=theirs(*inputs).shape)
    tape = deepnet.Tape()
    a, b = map(tape.variable, inputs)
    result = ours(a, b)
    np.testing.assert_allclose(result.value, theirs(*inputs), rtol=1e-9)
    (result * weights).sum().backward()
    np.testing.assert_allclose(result.grad, weights)
    for place in np.ndindex(inputs.shape):
        step = np.zeros_like(inputs)
        step[place] = 1e-6
        slope = ((theirs(*(inputs + step)) - theirs(*(inputs - step))) * weights).sum() / 2e-6
        assert np.array([a.grad, b.grad])[place] == pytest.approx(slope, abs=1e-6)


def test_a_tensor_keeps_its_tape_and_gives_copies():
    x = deepnet.Tape().variable([1, 2, 3])
    loss = (0.5 * x * x).sum()
    gc.collect()
    x.value[:] = 0
    loss.backward()
    x.grad[:] = 0
    loss.backward()
    assert (float(loss), x.grad.tolist(), repr(x)) == (7, [2, 4, 6], "Tensor([1. 2. 3.])")


def test_mistakes_are_named():
    x = deepnet.Tape().variable([1, 2, 3])
    for mistake, message in [
        (lambda: x + deepnet.Tape().variable(1), "different tapes"),
        (lambda: x + [1, 2], r"\[3\].*\[2\]"),
        (x.backward, "not one number"),
        (lambda: x.reshape([1] * 7), "at most 6 axes"),
    ]:
        with pytest.raises(deepnet.Error, match=message):
            mistake()
    for mistake in (
        lambda: x + None,
        lambda: x * "2",
        lambda: x + 1j,
        lambda: deepnet.Tape().variable("1"),
        deepnet.Tensor,
    ):
        with pytest.raises(TypeError):
            mistake()


def test_random_calls_never_crash():
    """Odd shapes and axes, of which about half are refused."""
    draws, done = random.Random(0), 0
    numbers = [-(2**31), -7, -2, -1, 0, 0, 1, 1, 2, 3, 2**31 - 1, 2**62]
    for _ in range(60):
        tape = deepnet.Tape()
        pool = [
            tape.variable(np.ones([draws.choice([0, 1, 2, 3]) for _ in range(draws.randrange(4))])) for _ in range(4)
        ]
        for _ in range(60):
            a, b, (i, j, k) = draws.choice(pool), draws.choice(pool), draws.choices(numbers, k=3)
            name, *arguments = draws.choice(
                [("softmax",), ("log_softmax",), ("gelu",), ("sum", i), ("mean", i), ("mean",), ("reshape", [i, j])]
                + [
                    ("transpose", i, j),
                    ("slice", i, j, k),
                    ("concatenate", b, i),
                    ("__matmul__", b),
                    ("__truediv__", b),
                ]
            )
            with contextlib.suppress(deepnet.Error, TypeError):
                pool.append(getattr(a, name)(*arguments))
                pool[-1].sum().backward()
                assert 2**62 in a.shape or a.grad.shape == a.value.shape == a.shape  # NumPy has its limits
                done += 1
    assert done > 1000


def test_it_behaves_as_numpy_does():
    tape = deepnet.Tape()
    x, p = tape.variable([1, 2, 4]), tape.variable(1.5)
    (x**p).sum().backward()
    assert p.grad == pytest.approx(13.0509, abs=1e-4)
    assert np.asarray(np.array([[1.0, 2, 3], [4, 5, 6]]) @ tape.variable([1, 0, 2])).tolist() == [7, 16]
    assert (x @ x).shape == () and (x @ x).item() == 21
    assert not tape.variable(0.0) and p > 1 and (x >= 2).tolist() == [False, True, True]
    assert [part.item() for part in x] == [1, 2, 4] and len({x, x, p}) == 2
    with pytest.raises(ValueError, match="ambiguous"):
        bool(x)
    for loses_the_gradient in (lambda: x * [p, p, p], lambda: np.dot(x, x), lambda: np.stack([x, x])):
        with pytest.raises(TypeError):
            loses_the_gradient()

    values = np.arange(24.0).reshape(2, 3, 4) % 7
    y = tape.variable(values)
    for act in (
        lambda a: a[1, -1],
        lambda a: a[..., ::-2, None],
        lambda a: a[a > 3],
        lambda a: a[[0, 0], :, [1, 3]].T,
        lambda a: abs(a - 3).max(-1),
        lambda a: a.min((0, -1), keepdims=True),
        lambda a: a.reshape(-1, 2) @ [1, 2],
        lambda a: a.sum(-2, keepdims=False),
    ):
        np.testing.assert_array_equal(act(y).value, act(values), strict=True)


def test_cross_entropy_and_detach():
    logits = deepnet.Tape().variable(np.log([[1, 3], [1, 1]]))
    loss = logits.cross_entropy([1, 0])
    (loss + logits.detach().sum()).backward()
    assert loss.item() == pytest.approx(-np.log([0.75, 0.5]).mean())
    np.testing.assert_allclose(logits.grad, [[0.125, -0.125], [-0.25, 0.25]])
    with pytest.raises(deepnet.UsageError, match="the classes are 0 to 1"):
        logits.cross_entropy([0, 2])
