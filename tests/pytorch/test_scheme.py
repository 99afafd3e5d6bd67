"""A model made with a Scheme is deepnet's own."""

from pathlib import Path

import pytest
import torch
from torch import nn

import deepnet
import others
from deepnet.torch import Scheme, parameter_groups
from small import DEVICE, Model
from twin import EOS, Twin

CURES = ["deepnorm", "deepnorm-adam", "prenorm-scaled", "completep"]


@pytest.mark.parametrize("name", CURES)
def test_ten_updates_are_the_engines(name):
    lines = ["a b c d e", "c c a e b", "d a b b e"]
    Path("pairs.tsv").write_text("".join(f"{line}\t{line[::-1]}\n" for line in lines))
    flags = {"scheme": name, "encoder_layers": 6, "decoder_layers": 4, "dim": 32, "ffn_dim": 64, "heads": 2}
    flags |= {"train_tsv": "pairs.tsv", "valid_tsv": "pairs.tsv", "dropout": 0}
    # An epsilon of the gradients' size, so that its factor shows.
    flags |= {"lr": 3e-3, "adam_eps": 1e-4, "warmup_updates": 0, "lr_scheduler": "constant", "label_smoothing": 0}
    with deepnet.Trainer(**flags, tie_embeddings=False, max_update=10, save_dir="run") as engine:
        vocab = len(engine.weights["encoder.embed_tokens.weight"])
        pieces = engine.inspect(range(vocab), [EOS]).tokens["encoder"]
        rows = [[pieces.index(piece) for piece in engine.inspect(line, line).tokens["encoder"]] for line in lines]
        twin = Twin(name, 6, 4, vocab=vocab)
        assert twin.tensors().keys() == set(engine.weights)
        for tensor, weight in twin.tensors().items():
            weight.data.copy_(torch.tensor(engine.weights[tensor].copy()))
        engine_losses = [row["loss"] for row in engine]
        final = {tensor: torch.tensor(engine.weights[tensor].copy()) for tensor in engine.weights}

    source = torch.tensor(rows, device=DEVICE)
    target = torch.cat([source[:, :-1].flip(1), source[:, -1:]], 1)
    optimizer, losses = torch.optim.Adam(parameter_groups(twin, 3e-3, eps=1e-4), betas=(0.9, 0.98)), []
    for _ in range(10):
        (loss := twin(source, target)).backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    assert losses == pytest.approx(engine_losses, abs=1e-4)
    assert losses[-1] < losses[0] - 0.3
    for tensor, weight in twin.tensors().items():
        assert (weight.cpu() - final[tensor]).abs().max() < 1e-4, tensor


@pytest.mark.parametrize("name", CURES)
def test_the_initial_weights_are_drawn_as_the_engines(name):
    engine = deepnet.load(scheme=name, encoder_layers=3, decoder_layers=5, dim=64, ffn_dim=128)
    for tensor, weight in Twin(name, 3, 5, dim=64).tensors().items():
        if ".layers." in tensor:
            assert weight.std().item() == pytest.approx(engine.weights[tensor].std(), rel=0.08), tensor


def test_the_queries_and_keys_are_known_in_the_usual_layers():
    scheme = Scheme("deepnorm", 32)
    xavier = 64**-0.5
    ours, gpt2, llama = nn.TransformerEncoderLayer(64, 2, 64), others.build("gpt2", 1, 64), others.build("llama", 1, 64)
    gpt2, llama = gpt2.transformer.h[0], llama.model.layers[0]
    for layer in ours, gpt2, llama:
        scheme.initialize(layer)
    attention = llama.self_attn
    for q, k, v in (
        ours.self_attn.in_proj_weight.chunk(3),
        gpt2.attn.c_attn.weight.chunk(3, 1),
        (attention.q_proj.weight, attention.k_proj.weight, attention.v_proj.weight),
    ):
        assert [part.std().item() for part in (q, k, v)] == pytest.approx([xavier, xavier, xavier / 4], rel=0.05)
    assert (llama.mlp.gate_proj.weight.std() / llama.mlp.up_proj.weight.std()).item() == pytest.approx(4, rel=0.05)

    strange = nn.ModuleDict({"asks": nn.Linear(64, 64), "tells": nn.Linear(64, 64)})
    with pytest.raises(deepnet.UsageError, match="cannot tell the queries"):
        scheme.initialize(strange)
    scheme.initialize(strange, unscaled=["asks"])
    assert (strange.asks.weight.std() / strange.tells.weight.std()).item() == pytest.approx(4, rel=0.1)


def test_a_scheme_that_does_not_fit_is_refused():
    with pytest.raises(deepnet.UsageError, match="must be one of deepnorm, "):
        Scheme("keel", 4)
    with pytest.raises(deepnet.UsageError, match="layers"):
        Scheme("deepnorm", 0)
    with pytest.raises(deepnet.UsageError, match="has no residual"):
        parameter_groups(Model(), 1e-3)
    twin = Twin("deepnorm-adam", 3, 3)
    del twin.decoder.layers[2]
    with pytest.raises(deepnet.UsageError, match="is for 3 layers, but the decoder has 2"):
        parameter_groups(twin, 1e-3)
