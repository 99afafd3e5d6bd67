"""`probe` against PyTorch."""

import importlib.metadata
import json
import random
import re
import runpy

import pytest
import torch
from safetensors.torch import load_file, save_file

from common import deepnet
from reference import SCHEMES, Block, Reference


def ragged_batch(vocab, same_lengths):
    rng = random.Random(1)

    def sentence(length):
        return [rng.randrange(3, vocab) for _ in range(length - 1)] + [2]

    lengths = [(3, 1), (1, 20), (18, 4), (7, 7)]
    return {
        "source": [sentence(target if same_lengths else source) for source, target in lengths],
        "target": [sentence(target) for _, target in lengths],
    }


def differentiate(model, batch, smoothing=0.0):
    torch.manual_seed(1)
    loss = model.loss(batch["source"], batch["target"], smoothing)
    loss.backward()
    return loss.item()


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("depths", [(5, 3), (3, 0), (0, 10)])
@pytest.mark.parametrize(
    ("precision", "block", "tolerance"),
    [
        ("f32", Block(), 1e-4),
        ("f64", Block("gelu"), 1e-10),
        ("f32", Block("swiglu", "rotary", kv_heads=2, biases=False), 1e-4),
        ("f64", Block("swiglu", "rotary", kv_heads=1), 1e-10),
        ("f64", Block("gelu-tanh", "learned"), 1e-10),
        ("f64", Block(positions="rotary", kv_heads=2, qk_norm=True, window=2, loops=3), 1e-10),
        ("f32", Block("gelu", window=11, loops=2, loop_norm=True), 1e-4),
    ],
)
def test_probe_matches_pytorch(tmp_path, scheme, depths, precision, block, tolerance):
    model = Reference(scheme, *depths, 40, 70, 4, 37, block)
    batch = ragged_batch(37, depths[1] == 0)
    loss = differentiate(model, batch, 0.1)
    save_file({name: w.detach().float() for name, w in model.weights.items()}, tmp_path / "w")
    (tmp_path / "batch").write_text(json.dumps(batch))
    flags = f"--scheme {scheme} --heads 4 --precision {precision} --label-smoothing 0.1"
    files = ["--weights", tmp_path / "w", "--batch", tmp_path / "batch", "--save-gradients", tmp_path / "g"]
    result = deepnet("probe", *flags.split(), *block.flags(), *files)

    assert result["loss"] == pytest.approx(loss, rel=tolerance)
    gradients = load_file(tmp_path / "g")
    assert gradients.keys() == model.weights.keys()
    for name, weight in model.weights.items():
        # A key bias's gradient is rounding noise around zero, so it is held against the key weight's.
        # So are some of mHC's, at the ends of a stack, where the streams are equal or are about to be averaged.
        sibling = re.sub(r"mixing\..*", "mixing.weight", name.replace("k_proj.bias", "k_proj.weight"))
        scale = max(model.weights[sibling].grad.norm(), weight.grad.norm())
        assert (gradients[name] - weight.grad).norm() <= tolerance * scale, name
    assert len(result["layers"]) == sum(depths) * block.loops
    for row in result["layers"]:
        own = [w.grad.flatten() for w in model.uses[row["stack"], row["layer"]] if w.grad is not None]
        if scheme == "rezero":  # a layer's sublayers share one gain, and have a copy each
            gains = [grad for grad in own if len(grad) == 1]
            own = [grad for grad in own if len(grad) > 1] + [sum(gains)]
        assert row["grad_norm"] == pytest.approx(torch.cat(own).norm().item(), rel=tolerance)

    for figure, expected in model.contents(batch["source"], batch["target"]).items():
        rows = result["sublayers" if figure == "attention_entropy" else "layers"]
        assert [row[figure] for row in rows if row[figure] is not None] == pytest.approx(expected, abs=tolerance), (
            figure
        )


def test_the_mix_of_attn_res_is_that_of_flash_linear_attention():
    """The test above ties the program to the reference's mix, and this one ties that to another group's."""
    source = next(path for path in importlib.metadata.files("fla-core") if path.match("attnres/naive.py"))
    naive_attnres = runpy.run_path(str(source.locate()))["naive_attnres"]  # the package itself needs a GPU's compiler
    model = Reference("attn-res", 1, 0, 40, 70, 4, 37)
    sources = list(torch.randn(5, 3, 7, 40).double())
    ours = model.mix("mix", sources)
    theirs = naive_attnres(model.weights["mix_query"], sources, model.weights["mix_gain"], rms_eps=1e-5)
    assert torch.allclose(ours, theirs, atol=1e-5)
