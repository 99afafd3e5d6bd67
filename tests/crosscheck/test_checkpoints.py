"""Real models against `transformers`."""

import json

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download

from common import deepnet
from small_checkpoints import figures_of, greedy, load, loss_in_windows

SENTENCE = (
    "A man in a blue shirt is standing on a ladder cleaning a window, "
    "while two young children play with a ball in the garden."
)
TEXTS = [SENTENCE, "Gradients vanish because", "Zwölf Boxkämpfer cost 3.50 €, in 東京  and elsewhere:"]
DECODERS = [
    "openai-community/openai-gpt",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M",
    "EleutherAI/pythia-70m",
]


def fetch(name):
    return snapshot_download(name, allow_patterns=["*.json", "model.safetensors", "*.txt"])


def probe(folder, ids, scratch, *flags):
    (scratch / "batch.json").write_text(json.dumps({"tokens": [ids]}))
    return deepnet("probe", folder, "--batch", scratch / "batch.json", *flags)


@pytest.mark.parametrize("name", ["openai-community/openai-gpt", "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"])
def test_a_real_model_and_its_diagnostics(tmp_path, name):
    folder = fetch(name)
    ids = transformers.AutoTokenizer.from_pretrained(folder)(SENTENCE).input_ids
    ours, theirs = probe(folder, ids, tmp_path), figures_of(folder, [ids])
    assert ours["loss"] == pytest.approx(theirs["loss"], rel=1e-3)
    assert ours["grad_norm"] == pytest.approx(theirs["grad_norm"], rel=1e-3)
    assert [row["grad_norm"] for row in ours["layers"]] == pytest.approx(theirs["layers"], rel=1e-3)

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
    folder = fetch(name)
    ids = transformers.AutoTokenizer.from_pretrained(folder)(SENTENCE).input_ids
    ours = probe(folder, ids, tmp_path, "--precision", "i16", "--products", "tiles")
    theirs = figures_of(folder, [ids])
    assert ours["loss"] == pytest.approx(theirs["loss"], abs=0.01)


@pytest.mark.parametrize("name", [*DECODERS, "google-bert/bert-base-uncased"])
def test_a_real_model_on_a_corpus_of_text(tmp_path, name):
    folder = fetch(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    (tmp_path / "texts").write_text("\n".join(TEXTS))
    masking = {"mask": tokenizer.mask_token_id, "special": (tokenizer.cls_token_id, tokenizer.sep_token_id)}
    # Float32 moves Pythia's gradient norms by 2e-3, in transformers too.
    precision, dtype = ("f64", torch.float64) if "pythia" in name else ("f32", torch.float32)
    theirs = figures_of(folder, tokenizer(TEXTS).input_ids, dtype, **masking)
    ours = deepnet("probe", name, "--corpus", tmp_path / "texts", "--skip-blocks", 0, "--precision", precision)
    assert deepnet("eval", name, tmp_path / "texts")["loss"] == pytest.approx(theirs["loss"], abs=1e-3)
    assert ours["loss"] == pytest.approx(theirs["loss"], abs=1e-3)
    assert [row["grad_norm"] for row in ours["layers"]] == pytest.approx(theirs["layers"], rel=1e-3)


@pytest.mark.parametrize("name", DECODERS)
def test_a_real_model_in_windows_and_its_greedy_output(tmp_path, name):
    folder = fetch(name)
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(folder), load(folder)
    (tmp_path / "text").write_text(" ".join(TEXTS))
    loss = loss_in_windows(model, [tokenizer(" ".join(TEXTS)).input_ids], 32, 16)
    ours = deepnet("eval", name, tmp_path / "text", "--max-positions", 32, "--stride", 16)
    assert ours["loss"] == pytest.approx(loss, abs=1e-3)

    prompts = tokenizer(TEXTS).input_ids
    wholes = [tokenizer.decode(ids + greedy(model, ids, 20), skip_special_tokens=True) for ids in prompts]
    outputs = deepnet("generate", name, "--max-output", 20, text="\n".join(TEXTS))["outputs"]
    starts = tokenizer.batch_decode(prompts, skip_special_tokens=True)
    assert [start + output for start, output in zip(starts, outputs, strict=True)] == wholes
