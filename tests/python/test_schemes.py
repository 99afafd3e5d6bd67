"""Residual schemes that are Python functions."""

import gc
import itertools
import math
import random
import threading
import weakref
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import deepnet
from conftest import FIXTURES, SMALL, program, same_weights


def prenorm(x, f):
    return x + f(f.norm(x))


def deepnorm_adam(x, f):
    alpha = f.sublayers / 2
    f.norm_lr_scale, f.eps_scale = 1 / f.layers, 1 / alpha
    return f.norm(alpha * x + f(x))


def deepnorm(x, f):
    f.init_gain = (8 * f.layers) ** -0.25
    return f.norm(f(x) + x * (2 * f.layers) ** 0.25)


def completep(x, f):
    f.eps_scale = 1 / f.layers
    return x + f(f.norm(x)) / f.layers


def prenorm_rms(x, f):
    return x + f(f.norm(x, "rms"))


def b2t(x, f):
    return f.norm((f.layer_input + x if f.block == "ffn" else x) + f(x))


def branchnorm(x, f):
    return f.norm(x + min(1, f.updates / 4) * f(x))


@pytest.mark.parametrize(
    ("function", "built_in"),
    [
        (prenorm, {"scheme": "prenorm", "recompute": 1}),
        (deepnorm_adam, {"scheme": "deepnorm-adam"}),
        (deepnorm, {"scheme": "deepnorm", "encoder_layers": 0}),
        (completep, {"scheme": "completep"}),
        (prenorm_rms, {"scheme": "prenorm-rms"}),
        (branchnorm, {"scheme": "custom", "branch_scale": "min(1, t/4)"}),
    ],
)
def test_a_function_trains_to_the_bits_of_its_built_in_twin(function, built_in):
    flags = SMALL | {"max_update": 6, "dropout": 0.1, "shards": 2} | built_in
    ours, theirs = deepnet.train(**flags | {"scheme": function, "branch_scale": None}), deepnet.train(**flags)
    assert same_weights(ours, theirs)
    pd.testing.assert_frame_equal(ours.layers, theirs.layers, check_exact=True)
    assert ours.translate(["1 2 3"], beam=2) == theirs.translate(["1 2 3"], beam=2)
    for key in ("alpha", "beta"):
        assert ours.summary["model"][key] == theirs.summary["model"][key]
    assert ours.summary["diagnosis"]["evidence"] == theirs.summary["diagnosis"]["evidence"]


def test_probe_verify_and_sweep():
    ours, theirs = (deepnet.probe(scheme=scheme, precision="f64", **SMALL).layers for scheme in (b2t, "b2t"))
    pd.testing.assert_series_equal(ours.grad_norm, theirs.grad_norm, rtol=1e-9)
    laws = deepnet.verify(scheme=[prenorm, "prenorm"], depths=[2, 4, 8], seeds=2).laws.groupby("scheme").slope
    assert laws.get_group("py-prenorm").tolist() == laws.get_group("prenorm").tolist()
    cells = deepnet.sweep(schemes=[prenorm, "prenorm"], depths=2, lrs=[1e-3, 2e-3], max_update=5, dim=32).cells
    assert cells.scheme.tolist() == ["py-prenorm"] * 2 + ["prenorm"] * 2
    assert cells.valid_loss[:2].tolist() == cells.valid_loss[2:].tolist()


def test_parameters_get_their_gradients():
    def gated(x, f):
        gate = (x @ f.parameter("gate", shape=[f.dim, 1], deviation=0.1)).sigmoid()
        return x - gate * f.parameter("gain", 0.5) * f(f.norm(x) * f.parameter("scale", 1, [f.dim]))

    flags = {
        "scheme": gated,
        "optimizer": "sgd",
        "lr": 1,
        "warmup_updates": 0,
        "max_update": 1,
        "activation": "gelu",
    } | SMALL
    fresh, moved = deepnet.train(**flags | {"max_update": 0}), deepnet.train(**flags)
    for name in ("decoder.layers.0.ffn.gate", "decoder.layers.0.ffn.gain", "encoder.layers.1.self_attn.scale"):
        start, losses = fresh.weights[name], []
        gradient = start - moved.weights[name]
        step = 3e-2 * gradient / (gradient**2).sum() ** 0.5
        for sign in (1, -1):  # the loss of the first batch
            with deepnet.Trainer(**flags) as trainer:
                trainer.weights[name] = start + sign * step
                losses.append(trainer.step()["loss"])
        assert (losses[0] - losses[1]) / 2 == pytest.approx((gradient * step).sum(), rel=0.03, abs=5e-7)  # float32


def test_a_function_need_only_suit_its_own_model():
    """The memory plan tries it on a narrow copy of one layer."""

    def ramp(x, f):
        return x + f.layer / (f.layers - 1) * f(f.norm(x)) * ([1.0] * 96)

    assert deepnet.probe(scheme=ramp, dim=96).layers.branch_ratio[0] == 0


def test_a_stored_run_asks_for_its_function():
    run = deepnet.train(scheme=prenorm, max_update=2, **SMALL)
    assert same_weights(deepnet.load(run.path, scheme=prenorm), run)
    assert "py-prenorm is a Python function" in program("translate", run).stderr
    assert "damaged" not in program("probe", run).stderr
    assert program("report", run).returncode == 0


def test_a_model_keeps_its_function():
    first = deepnet.load(scheme=lambda x, f: x + f(x), **SMALL)
    before = first.inspect([5, 2], [5, 2]).loss
    assert deepnet.load(scheme=lambda x, f: x + 0.1 * f(x), **SMALL).inspect([5, 2], [5, 2]).loss != before
    assert first.inspect([5, 2], [5, 2]).loss == before


def test_values_that_are_kept_are_refused():
    kept = []

    def keeps(x, f):
        kept.append((x, 2 * x, f, x.value))
        return x + f(x)

    deepnet.probe(scheme=keeps, **SMALL)
    for x, noted, f, value in (kept[0], kept[-1]):
        assert value.ndim == 2
        for use in (repr, lambda x: x + 1, lambda x: x.shape, lambda x: x.exp(), f, f.norm, lambda _: f.layers):  # noqa: B023
            for tensor in (x, noted):
                with pytest.raises(deepnet.Error, match="its tape has moved on"):
                    use(tensor)
    with pytest.raises(deepnet.Error, match="its tape has moved on"):
        deepnet.probe(scheme=lambda x, f: kept[0][0] + f(x))


def test_another_thread_cannot_use_a_live_value():
    calls, errors = [], []

    def shares(x, f):
        def use():
            with pytest.raises(deepnet.Error, match="another thread") as raised:
                x.exp()
            errors.append(raised)

        calls.append(thread := threading.Thread(target=use))
        thread.start()
        thread.join()
        return x + f(x)

    deepnet.load(scheme=shares, encoder_layers=0, decoder_layers=1)
    assert len(errors) == len(calls) > 0


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, f: None, "must return a tensor, not NoneType"),
        (lambda x, f: (x + f(x)).sum(), "needs a tensor of x's shape"),
        (lambda x, f: x + f(x.transpose()), "needs a tensor of x's shape"),
        (lambda x, f: x + f(x) + f(x), "calls f twice"),
        (lambda x, f: f(x), "never adds f"),
        (lambda x, f: x + f(deepnet.Tape().variable(x.value)), "computed from this call's x"),
        (lambda x, f: (x + f(x)).sum().backward(), "deepnet runs backward itself"),
        (lambda x, f: x + f(f.norm(x, "batch")), "layer or rms"),
        (lambda x, f: x + f(x) * f.parameter("a,b"), "ASCII letters"),
        (lambda x, f: x + f(f.norm(x) if f.updates else x), "other norms than it did"),
        (lambda x, f: x + f(x) * (f.parameter("late") if f.updates else 1), "did not use the parameter late"),
    ],
)
def test_mistakes_are_named(function, message):
    with pytest.raises(deepnet.Error, match=message):
        deepnet.train(scheme=function, max_update=3, **SMALL)


def test_an_exception_in_the_function_reaches_the_caller():
    def fails(x, f):
        return x + f(x) * (1 / (2 - f.updates))

    tiny = {"encoder_layers": 0, "decoder_layers": 1, "dim": 8}
    with pytest.raises(ZeroDivisionError):
        deepnet.sweep(schemes=fails, depths=1, dim=8, max_update=5)
    with pytest.raises(ZeroDivisionError), deepnet.Trainer(scheme=fails, save_dir="a", **tiny) as trainer:
        list(trainer)
    assert len(deepnet.train(save_dir="a", overwrite=True, max_update=1, **SMALL).metrics) == 1  # its lock is gone


def test_a_function_cannot_enter_the_model_that_runs_it():
    models = []

    def enters(x, f):
        for model in models:
            model.weights["decoder.embed_tokens.weight"] *= 2
        return x + f(x)

    models.append(deepnet.load(scheme=enters, **SMALL))
    with pytest.raises(deepnet.Error, match="another call is using this model"):
        models[0].inspect([5, 2], [5, 2])


def make(a):
    return lambda x, f: f.norm(a * x + f(x))


def test_a_function_belongs_to_its_call():
    run = deepnet.train(scheme=make(1), max_update=2, **SMALL)
    before = deepnet.probe(run).loss
    losses = [deepnet.probe(scheme=make(a), **SMALL).loss for a in (1, 2, 4, 8)]
    assert deepnet.probe(run).loss == before
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda a: deepnet.probe(scheme=make(a), **SMALL).loss, (1, 2, 4, 8))) == losses
    assert len(set(losses)) == 4
    with pytest.raises(deepnet.UsageError, match="is a Python function"):
        deepnet.load(run.path)

    grid = {"depths": 1, "lrs": 1e-3, "max_update": 2, "dim": 16, "save_dir": "grid"}
    cells = deepnet.sweep(schemes=[make(1), make(8)], **grid).cells
    assert cells.scheme.tolist() == ["py-lambda", "py-lambda-2"] and cells.valid_loss.nunique() == 2
    with pytest.raises(deepnet.Error, match="fingerprints"):
        deepnet.sweep(schemes=[make(8), make(1)], resume=True, **grid)
    assert len(deepnet.sweep(schemes="keel", resume=True, **grid).cells) == 3


def test_a_function_is_let_go_with_its_model():
    function = make(2)
    alive = weakref.ref(function)
    deepnet.probe(deepnet.load(scheme=function, **SMALL))
    del function
    gc.collect()
    assert alive() is None


def with_gain(x, f):
    f.init_gain = 0.5
    return f.norm(x + min(1, f.updates / 100) * f(x))


def test_an_edited_function_is_refused():
    edits = [
        lambda x, f: f.norm(1.0001 * x + min(1, f.updates / 100) * f(x)),
        lambda x, f: f.norm(x + min(1, f.updates / 101) * f(x)),
        lambda x, f: f.norm(x + min(1, f.updates / 100) * f(x.tanh())),
        lambda x, f: f.norm(x + (f.layer + 1) * min(1, f.updates / 100) * f(x)),
        lambda x, f: f.norm(x + min(1, f.updates / 100) * f(x), "rms"),
        lambda x, f: with_gain(x, f),
    ]
    flags = {"encoder_layers": 0, "decoder_layers": 2, "dim": 8, "max_update": 1, "save_dir": "r"}
    deepnet.train(scheme=lambda x, f: f.norm(x + min(1, f.updates / 100) * f(x)), **flags)
    for edited in edits:
        with pytest.raises(deepnet.Error, match="fingerprints"):
            deepnet.load("r", scheme=edited)
    with pytest.raises(deepnet.Error, match="fingerprints"):
        deepnet.train(resume=True, save_dir="r", scheme=edits[0])
    deepnet.load("r", scheme=lambda x, f: f.norm(f(x) * min(f.updates / 100, 1) + x))


def test_stored_runs_open_with_their_functions():
    assert deepnet.probe(FIXTURES / "v3/function.safetensors", scheme=branchnorm).loss == pytest.approx(2.250759)
    # Format 2 stored a function's name, and no fingerprint.
    run = FIXTURES / "v2/run/best.safetensors"
    old = run.read_bytes()[:-4].replace(b"deepnorm", b"py-mine1")
    Path("old.safetensors").write_bytes(old + zlib.crc32(old).to_bytes(4, "little"))

    def mine1(x, f):
        return f.norm((0.81 if f.stack == "encoder" else 3**0.25) * x + f(x))

    ours = deepnet.load("old.safetensors", scheme=mine1).inspect("a", "b")
    assert ours.loss == pytest.approx(deepnet.load(run).inspect("a", "b").loss)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, f: x + (random.random() > 0.3) / 0.7 * f(f.norm(x)), "another answer"),
        (lambda x, f: x + f(x) * np.random.rand(*x.shape), "another answer"),
        (lambda x, f: x - x.mean(0) + f(x), "mixes the rows"),
        (lambda x, f: x + f(x) + f.parameter("gate") * x[1:].concatenate(x[:1], 0), "mixes the rows"),
        (lambda x, f: x + f(x) + min(1, f.updates / 50) * x[::-1], "mixes the rows"),
        (lambda x, f: x + f(x) / np.abs(x.value).max(), "mixes the rows"),
    ],
)
def test_a_function_that_would_give_wrong_results_is_refused(function, message):
    with pytest.raises(deepnet.UsageError, match=message):
        deepnet.load(scheme=function, encoder_layers=0, decoder_layers=1)


def test_a_change_that_shows_only_in_training_is_refused_when_it_is_recomputed():
    calls = itertools.count(1)
    with pytest.raises(deepnet.Error, match="another result"):
        deepnet.probe(scheme=lambda x, f: x + f(x) * (next(calls) if len(x) > 50 else 1), recompute=1, **SMALL)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, f: x + math.exp(f.parameter("p")) * f(x),
        lambda x, f: x + f(x) * [f.parameter("p")],
        lambda x, f: x + f(x) * np.array([f.parameter("p")]),
    ],
)
def test_no_tensor_becomes_a_constant_unasked(function):
    with pytest.raises(TypeError, match="gradient"):
        deepnet.load(scheme=function, **SMALL)


def test_the_order_of_a_sum_changes_no_figure():
    first, *others = (
        deepnet.probe(scheme=scheme, dropout=0.1, **SMALL).layers[["branch_ratio", "grad_norm"]]
        for scheme in (
            lambda x, f: f.layer_input + x + f(x),
            lambda x, f: x + f(x) + f.layer_input,
            lambda x, f: x + (f(x) + f.layer_input),
            lambda x, f: 2 * (x / 2 + f(x) / 2) + f.layer_input,
        )
    )
    for other in others:
        pd.testing.assert_frame_equal(first, other, rtol=1e-4)


def test_the_advice_is_a_call_that_runs():
    flags = {"task": "copy", "encoder_layers": 1, "decoder_layers": 0, "dim": 16, "max_update": 3}
    command = deepnet.train(scheme=prenorm, **flags).summary["diagnosis"]["command"]
    assert command.startswith("deepnet.train(scheme=prenorm, ")
    assert eval(command).summary["status"] == "trained"
