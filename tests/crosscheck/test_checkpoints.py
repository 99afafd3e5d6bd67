"""`probe FOLDER` against `transformers`, on small random models and on three real ones."""

import json

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download

from common import deepnet
from small_checkpoints import TOKENS, figures_of, save_random

SENTENCE = (
    "A man in a blue shirt is standing on a ladder cleaning a window, "
    "while two young children play with a ball in the garden."
)


def check_probe(folder, sentences, scratch, tolerance):
    (scratch / "batch.json").write_text(json.dumps({"tokens": sentences}))
    ours = deepnet("probe", folder, "--batch", scratch / "batch.json")
    theirs = figures_of(folder, sentences)
    assert ours["loss"] == pytest.approx(theirs["loss"], rel=tolerance)
    assert ours["grad_norm"] == pytest.approx(theirs["grad_norm"], rel=tolerance)
    assert [row["grad_norm"] for row in ours["layers"]] == pytest.approx(theirs["layers"], rel=tolerance)
    return ours


@pytest.mark.parametrize(("dtype", "shard"), [(torch.float32, "5GB"), (torch.float16, "1KB"), (torch.bfloat16, "1KB")])
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("openai-gpt", {}),
        ("openai-gpt", {"afn": "relu", "layer_norm_epsilon": 1e-3, "tie_word_embeddings": False}),
        ("gpt2", {}),
        ("gpt2", {"activation_function": "gelu", "n_inner": 5, "tie_word_embeddings": False}),
        ("gpt2", {"activation_function": "gelu_fast", "reorder_and_upcast_attn": True}),
        ("llama", {}),
        ("llama", {"num_key_value_heads": 2, "tie_word_embeddings": True, "rms_norm_eps": 1e-3}),
        ("llama", {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 1}),
        ("llama", {"hidden_size": 32, "rope_parameters": {"rope_type": "default", "rope_theta": 20.0}}),
    ],
)
def test_a_small_model(tmp_path, family, settings, dtype, shard):
    save_random(tmp_path / "model", family, dtype, shard, **settings)
    check_probe(tmp_path / "model", TOKENS, tmp_path, 1e-4)


@pytest.mark.parametrize("name", ["openai-community/openai-gpt", "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"])
def test_a_real_model_and_its_diagnostics(tmp_path, name):
    folder = snapshot_download(name, allow_patterns=["*.json", "*.safetensors", "merges.txt"])
    ids = transformers.AutoTokenizer.from_pretrained(folder)(SENTENCE).input_ids
    ours = check_probe(folder, [ids], tmp_path, 1e-3)

    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    with torch.no_grad():
        seen = model.eval()(torch.tensor([ids]), output_hidden_states=True, output_attentions=True)
    others = ~torch.eye(len(ids), dtype=torch.bool)
    # The last of the hidden states has been through the final norm, so it is left out.
    for row, x, weights in zip(ours["layers"], seen.hidden_states[1:-1], seen.attentions, strict=False):
        similarity = torch.cosine_similarity(x[0, :, None], x[0, None], dim=-1)[others].mean()
        entropy = torch.special.entr(weights[0, :, 1:]).sum(-1) / torch.arange(2, len(ids) + 1).log()
        assert row["token_similarity"] == pytest.approx(similarity.item(), abs=1e-3)
        assert row["attention_entropy"] == pytest.approx(entropy.mean().item(), abs=1e-3)
    assert ours["layers"][-1]["lens_loss"] == pytest.approx(ours["loss"])


@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"])
def test_a_real_model_keeps_its_loss_in_i16(tmp_path, name):
    """A trained model has a few huge features, which set the scale of the integers for all the others."""
    folder = snapshot_download(name, allow_patterns=["*.json", "*.safetensors", "merges.txt"])
    ids = transformers.AutoTokenizer.from_pretrained(folder)(SENTENCE).input_ids
    (tmp_path / "batch.json").write_text(json.dumps({"tokens": [ids]}))
    ours = deepnet("probe", folder, "--batch", tmp_path / "batch.json", "--precision", "i16", "--products", "tiles")
    theirs = figures_of(folder, [ids])
    assert ours["loss"] == pytest.approx(theirs["loss"], abs=0.01)
