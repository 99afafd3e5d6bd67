"""A model stays itself: saved, copied, probed and drawn."""

import copy
import json
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import deepnet
from conftest import FIXTURES, SMALL, program, same_weights

NAME = "decoder.layers.0.ffn.fc1.weight"
BATCH = {"source": [[5, 9, 7, 2]], "target": [[7, 9, 5, 2]]}


def random_flags(rng):
    scheme = rng.choice([row["name"] for row in json.loads(program("schemes", json=True).stdout)["schemes"]])
    encoder, decoder = rng.choice([(1, 2), (0, 2), (2, 0)])
    own = {
        "deepnorm": {"alpha": rng.uniform(1, 3), "beta": rng.random()},
        "custom": {"norm": "rms", "norm_placement": "sandwich", "branch_scale": "(1+t)/l"},
    }
    return own.get(scheme, {}) | {
        "scheme": scheme,
        "encoder_layers": encoder,
        "decoder_layers": decoder,
        "dim": 16,
        "ffn_dim": rng.randrange(4, 20),
        "heads": rng.choice([2, 4]),
        "kv_heads": rng.choice([0, 1, 2]),
        "activation": rng.choice(["relu", "gelu", "gelu-tanh", "swiglu"]),
        "positions": rng.choice(["sinusoidal", "learned", "rotary"]),
        "no_biases": rng.random() < 0.5,
        "tie_embeddings": rng.random() < 0.5,
        "dropout": rng.choice([0, 0.2]),
    }


def check_it_comes_back(model, batch):
    model.weights[next(name for name in model.weights if "fc1" in name)] *= 1.5
    wanted = deepnet.probe(model, batch=batch)
    model.save("m.st")
    Path("batch.json").write_text(json.dumps(batch))
    assert json.loads(program("probe", "m.st", batch="batch.json", json=True).stdout)["loss"] == wanted.loss
    for again in (deepnet.load("m.st"), deepnet.load(weights="m.st"), pickle.loads(pickle.dumps(model))):
        probe = deepnet.probe(again, batch=batch)
        assert (probe.loss, probe.grad_norm) == (wanted.loss, wanted.grad_norm)
    assert deepnet.probe("m.st").loss == deepnet.probe(deepnet.load("m.st")).loss


@pytest.mark.parametrize("seed", range(24))
def test_whatever_is_saved_opens_as_the_same_function(seed):
    flags = random_flags(random.Random(seed))
    check_it_comes_back(
        deepnet.train(**flags, max_update=2, max_positions=20) if seed % 2 else deepnet.load(**flags), BATCH
    )


@pytest.mark.parametrize("family", ["gpt2", "llama", "openai-gpt"])
def test_so_does_an_edited_checkpoint(family):
    folder, batch = FIXTURES / "transformers" / family, {"tokens": [[7, 2, 9, 4]]}
    assert deepnet.probe(deepnet.load(folder), batch=batch).loss == deepnet.probe(folder, batch=batch).loss
    check_it_comes_back(deepnet.load(folder), batch)
    assert deepnet.probe("m.st").skipped.empty


def test_probe_and_report_measure_the_model_in_memory():
    old = deepnet.train(save_dir="r", max_update=3, **SMALL)
    loss = deepnet.probe("r").loss
    assert (
        deepnet.probe(deepnet.load("r", scheme="postnorm")).loss == deepnet.probe("r", scheme="postnorm").loss != loss
    )
    assert '"runs":' in deepnet.report(old).html
    deepnet.train(save_dir="r", overwrite=True, max_update=3, seed=2, **SMALL)
    assert deepnet.probe(old).loss == loss != deepnet.probe("r").loss
    page = deepnet.report(old).html
    assert '"runs":' not in page and f'"loss":{loss}' in page
    with pytest.raises(deepnet.Error, match="another run"):
        _ = old.metrics


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_is_a_model_of_its_own(duplicate):
    model = deepnet.train(scheme=lambda x, f: f.norm(2 * x + f(x)), max_update=1, **SMALL)
    other = duplicate(model)
    assert same_weights(model, other) and other.translate(["1 2"]) == model.translate(["1 2"])
    other.weights[NAME] *= 0
    assert model.weights[NAME].any() and other.summary == model.summary


def test_a_change_to_an_array_reaches_the_model_or_raises():
    model = deepnet.load(**SMALL)
    before = model.weights[NAME]
    model.weights[NAME][0] = 1
    model.weights[NAME].T[0][1:] += 2
    wanted = np.array(before)
    wanted[0] = 1
    wanted[1:, 0] += 2
    assert (model.weights[NAME] == wanted).all() and not (before == wanted).all()
    for unseen in (lambda w: w.fill(0), lambda w: np.copyto(w, 0), lambda w: np.asarray(w).__setitem__(0, 0)):
        with pytest.raises(ValueError, match="read-only"):
            unseen(model.weights[NAME])
    for own in (model.weights[NAME].copy(), model.weights[NAME] + 0, copy.deepcopy(model.weights[NAME])):
        own[:] = 0
    assert (model.weights[NAME] == wanted).all()
    for weight in model.weights.values():
        weight *= 0
    assert not any(weight.any() for weight in model.weights.values())


def test_saving_replaces_a_saved_model_unless_it_is_told_not_to():
    model = deepnet.load(**SMALL)
    model.save("m.st", overwrite=False)
    model.save("m.st")
    with pytest.raises(deepnet.UsageError, match="overwrite is false"):
        model.save("m.st", overwrite=False)


def test_a_model_starts_a_run(run):
    model = deepnet.load(run)
    model.weights[NAME] *= 0.5
    assert same_weights(deepnet.train(weights=model, max_update=0), model)
    assert deepnet.audit(weights=deepnet.load(scheme="keel", encoder_layers=1.0, decoder_layers=np.float64(1))).ok


def test_what_would_pass_for_something_else_is_refused(run):
    for mistake in (
        lambda: deepnet.train(train_tsv=[]),
        lambda: deepnet.train(weights=""),
        lambda: deepnet.load(""),
        lambda: deepnet.sweep(schemes=[]),
        lambda: deepnet.report(run, output="f.png"),
    ):
        with pytest.raises(deepnet.UsageError):
            mistake()
    table = pd.DataFrame({"source": ["1 2 3"]})
    with pytest.raises(TypeError):
        run.translate(table)
    assert run.translate(table.source) == run.translate(["1 2 3"])


def test_a_page_holds_no_path():
    Path("secret").mkdir()
    Path("secret/a b.tsv").write_text("a\tb\n")
    files = [Path("secret/a b.tsv").absolute()] * 2
    run = deepnet.train(train_tsv=files, directions="a-b,a-c", max_update=1, save_dir="secret/run", **SMALL)
    page = deepnet.report(run).html
    assert "secret" not in page and r"train_tsv=[\"a b.tsv\", \"a b.tsv\"]" in page
