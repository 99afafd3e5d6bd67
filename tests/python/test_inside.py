"""Activations, gradients, weights, and training a step at a time."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import deepnet
from conftest import FIXTURES, SMALL, program, same_weights

SOURCE, TARGET = [5, 9, 7, 2], [7, 9, 5, 11, 2]
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "model": {
        "type": "WordLevel",
        "vocab": {word: n for n, word in enumerate("? a cat b c d e the f sat".split())},
        "unk_token": "?",
    },
    "pre_tokenizer": {"type": "Whitespace"},
    "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0, "direction": "Right"},
}


@pytest.mark.parametrize("scheme", ["deepnorm", "mhc"])
def test_the_arrays_are_those_that_probe_measures(scheme):
    inside = deepnet.load(scheme=scheme, **SMALL).inspect(np.array(SOURCE), TARGET)
    probe = deepnet.probe(scheme=scheme, **SMALL, batch={"source": np.array([SOURCE]), "target": [TARGET]})
    assert list(inside.activations) == [f"{row.stack}.layers.{row.layer}" for row in probe.layers.itertuples()]
    rms = [np.sqrt(np.mean(x**2)) for x in inside.activations.values()]
    np.testing.assert_allclose(rms, probe.layers.output_rms, rtol=1e-4)
    norms = [np.linalg.norm(gradient) for gradient in inside.gradients.values()]
    np.testing.assert_allclose(norms, probe.layers.output_grad_norm, rtol=1e-4)
    assert inside.loss == pytest.approx(probe.loss, rel=1e-5)


def test_a_gradient_agrees_with_finite_differences():
    """In Pre-Norm, a sublayer's last bias is added to its output at every token."""
    model = deepnet.load(scheme="prenorm", **SMALL)
    for layer, bias in (("encoder.layers.0.self_attn", ".out_proj.bias"), ("decoder.layers.0.ffn", ".fc2.bias")):
        gradient = model.inspect(SOURCE, TARGET, layers=layer).gradients[layer].sum(axis=0)
        step, losses = 1e-2 * gradient / np.linalg.norm(gradient), []
        for sign in (1, -1, 0):
            model.weights[layer + bias] = sign * step
            losses.append(model.inspect(SOURCE, TARGET, layers=[]).loss)
        assert (losses[0] - losses[1]) / 2 == pytest.approx(gradient @ step, rel=0.02)


def test_a_run_takes_text(run):
    inside = run.inspect("3 0 17 5 9 1 12", layers=[0, -1, "decoder.layers.1"])
    assert inside.tokens["encoder"] == "3 0 17 5 9 1 12 </s>".split()
    assert inside.tokens["decoder"] == "<s> 12 1 9 5 17 0 3".split()
    assert inside.activations[0].shape == (8, 64)
    assert (inside.gradients[-1] == inside.gradients["decoder.layers.1"]).all()
    assert inside.loss < 0.5 < run.inspect("3 0 17 5 9 1 12", "3 0 17 5 9 1 12").loss


@pytest.mark.parametrize("family", ["gpt2", "llama", "openai-gpt"])
def test_a_public_checkpoint_takes_a_sentence(family):
    shutil.copytree(FIXTURES / "transformers" / family, family)
    model = deepnet.load(family)
    with pytest.raises(deepnet.Error, match="has no tokenizer.json"):
        model.inspect("the cat sat")
    Path(family, "tokenizer.json").write_text(json.dumps(TOKENIZER))

    inside = model.inspect("the cat sat")
    assert inside.tokens == {"decoder": ["the", "cat", "sat"]}
    assert inside.loss == pytest.approx(deepnet.probe(family, batch={"tokens": [[7, 2, 9]]}).loss, rel=1e-5)
    assert model.inspect([7, 2, 9]).loss == inside.loss
    with pytest.raises(deepnet.UsageError, match="would destroy an input"):
        model.save(next(Path(family).glob("*.safetensors")), overwrite=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": "text"}, "no vocabulary"),
        ({"target": None}, "needs a target"),
        ({"source": [64]}, "the token ids are 0 to 63"),
        ({"source": [-1]}, "the token ids are 0 to 63"),
        ({"target": []}, "one or more token ids"),
        ({"layers": [4]}, "from -4 to 3"),
        ({"layers": ["decoder.layers.2"]}, "encoder.layers.0 to decoder.layers.1"),
    ],
)
def test_bad_input_to_inspect(arguments, message):
    with pytest.raises(deepnet.Error, match=message):
        deepnet.load(**SMALL).inspect(**{"source": SOURCE, "target": TARGET} | arguments)


def test_weights_go_in_and_out(run):
    model, name = deepnet.load(run), "decoder.output_projection.weight"

    model.weights[name] = np.asfortranarray(-model.weights[name].astype(np.float64))
    assert (model.weights[name] == -run.weights[name]).all()
    for unlike_its_path in (model, deepnet.load(run, heads=4)):
        with pytest.raises(deepnet.UsageError, match="only in memory"):
            os.fspath(unlike_its_path)
    with pytest.raises(deepnet.UsageError, match="would destroy a snapshot"):
        model.save(run.path / "last.safetensors", overwrite=True)
    model.save("changed.safetensors")
    line = "3 0 17 5 9 1 12"
    assert program("translate", "changed.safetensors", stdin=line).stdout.splitlines() == model.translate([line])
    assert model.translate([line]) != run.translate([line])

    model.weights.update(run.weights)
    assert same_weights(model, run)
    assert "nothing" not in model.weights
    with pytest.raises(deepnet.UsageError, match=r"is \[24, 64\], not \[64, 24\]"):
        model.weights[name] = run.weights[name].T
    with pytest.raises(TypeError):
        model.weights[name] = None


def test_a_tied_matrix_has_all_its_names():
    weights = deepnet.load(tie_embeddings=True, **SMALL).weights
    assert (weights["decoder.output_projection.weight"] == weights["encoder.embed_tokens.weight"]).all()


def test_stepping_makes_the_run_that_train_makes():
    flags = {"max_update": 12, "valid_interval": 5, "dropout": 0.1, **SMALL}
    whole = deepnet.train(**flags)
    with deepnet.Trainer(**flags, save_dir="stepped") as trainer:
        rows = [trainer.step()]
        os.chdir(whole.path)
        trainer.inspect("1 2 3")
        assert len(trainer.metrics) == 1
        rows += list(trainer)
        assert trainer.step() is None
    assert [row["loss"] for row in rows] == whole.metrics.loss.tolist()
    assert same_weights(trainer, whole)
    assert trainer.summary["valid"] == whole.summary["valid"]
    with pytest.raises(deepnet.Error, match="has ended"):
        trainer.step()


def test_a_trainer_left_early_is_saved_with_its_changes():
    name = "decoder.layers.0.ffn.fc1.weight"
    with pytest.raises(KeyboardInterrupt), deepnet.Trainer(save_dir="a", save_interval_updates=1, **SMALL) as trainer:
        trainer.step()
        trainer.weights[name] *= 0
        raise KeyboardInterrupt
    assert json.loads(Path("a/summary.json").read_text())["status"] == "interrupted"
    assert not deepnet.load("a").weights[name].any()
    assert len(deepnet.train(save_dir="a", resume=True, max_update=3).metrics) == 3
