"""Loops, the game of cups, and schemes that read earlier layers or draw random numbers."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

import deepnet
from conftest import ROOT, SMALL, program, same_weights

CUPS = {"task": "cups", "encoder_layers": 1, "decoder_layers": 0, "dim": 16, "window": 2, "spare_loops": 2}
BATCH = {"source": [[4, 5, 6, 2], [7, 2]], "target": [[5, 4, 2], [9, 8, 7, 6, 2]]}


def from_manual(name):
    source = re.search(rf"^def {name}\(.*?(?=^\S)", (ROOT / "docs/own-scheme.md").read_text(), re.MULTILINE | re.DOTALL)
    names = {}
    exec(source.group(), names)
    return names[name]


def prenorm(x, f):
    return x + f(f.norm(x))


def by_sentence(x, f):
    return x + f(f.norm(x)) * (f.random("sentence") < 0.5 if f.training else 0.5)


SCHEMES = [from_manual("denseformer"), from_manual("stochastic_depth"), by_sentence]


def gradients_in(path):
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    del header["__metadata__"]
    spans = {name: entry["data_offsets"] for name, entry in header.items()}
    return {name: np.frombuffer(data[start + first : start + last]) for name, (first, last) in spans.items()}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_gradients_under_recomputation_are_the_slopes_of_the_loss(scheme):
    model = deepnet.load(scheme=scheme, encoder_layers=3, decoder_layers=3, dim=8, ffn_dim=8, activation="gelu")
    rng = np.random.default_rng(1)
    for name in model.weights:
        model.weights[name] = model.weights[name] + 0.1 * rng.normal(size=model.weights[name].shape)
    before = {name: np.array(model.weights[name], float) for name in model.weights}
    deepnet.probe(model, batch=BATCH, precision="f64", recompute=2, save_gradients="gradients")
    gradients = gradients_in("gradients")

    def moved(sign):
        for name, weight in before.items():
            model.weights[name] = weight + sign * 1e-5 * np.sign(gradients[name]).reshape(weight.shape)
        loss = deepnet.probe(model, batch=BATCH, precision="f64", recompute="off").json["loss"]
        return loss, sum(gradients[name] @ np.array(model.weights[name], float).ravel() for name in before)

    (up, predicted_up), (down, predicted_down) = moved(1), moved(-1)
    assert up - down == pytest.approx(predicted_up - predicted_down, rel=1e-4)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_such_a_scheme_resumes_and_recomputes_to_the_same_bits(scheme):
    flags = SMALL | {"scheme": scheme, "shards": 2, "loops": 2}
    whole = deepnet.train(**flags, max_update=6, recompute="off")
    deepnet.train(**flags, max_update=3, recompute=1, save_dir="parts")
    assert same_weights(whole, deepnet.train(scheme=scheme, save_dir="parts", resume=True, max_update=6))
    assert not same_weights(whole, deepnet.train(**flags | {"scheme": prenorm}, max_update=6))


def test_denseformer_starts_as_prenorm_and_stochastic_depth_drops_its_share():
    assert deepnet.probe(scheme=SCHEMES[0]).json["loss"] == deepnet.probe(scheme=prenorm).json["loss"]
    rows = deepnet.train(**SMALL, scheme=SCHEMES[1], max_update=50, batch_size=2).sublayers
    dropped = (rows.grad_norm == 0).groupby(rows.layer).mean()
    assert list(dropped) == pytest.approx([0.25, 0.5], abs=0.1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, f: x + f.random() * f(x), "only if f.training"),
        (lambda x, f: x + (random.random() if f.training else 1) * f(x), "another answer"),
        (lambda x, f: x + (f.random("row") if f.training else 1) * f(x), "each must be batch"),
        (lambda x, f: f.weighted_sum(f.parameter("c", shape=[9]), f.earlier) + f(x), "9 weights for 2 terms"),
    ],
)
def test_a_misuse_is_named(function, message):
    with pytest.raises(deepnet.Error, match=message):
        deepnet.probe(**SMALL, scheme=function)


def test_a_looped_model_plays_as_the_program_does():
    model = deepnet.train(**CUPS, max_update=20, save_dir="run")
    game = "2 01 24 14"
    assert model.translate([game], loops=3) == program("translate", "run", stdin=game, loops=3).stdout.splitlines()
    assert list(model.inspect(game, "2 2 4 1").activations) == [f"encoder.layers.{layer}" for layer in range(5)]
    assert list(deepnet.probe(model, loops=4).layers.layer) == [0, 1, 2, 3]
    reach = deepnet.reach(model, swaps=30, loops=6)
    assert reach.json == json.loads(program("reach", "run", swaps=30, loops=6, json=True).stdout)
    assert list(reach.layers.depth) == [1, 2, 3, 4, 5, 6]
    assert reach.last_tenth < 0.5
    assert '"reaches"' in deepnet.report(reach).html
    with pytest.raises(deepnet.UsageError, match="give loops to translate"):
        deepnet.load("run", loops=3)
