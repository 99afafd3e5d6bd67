"""Small random models of each family against `transformers`. These are quick, so `tools/dev torch` runs them too."""

import json

import pytest
import torch

import deepnet
from small_checkpoints import TOKENS, figures_of, greedy, load, loss_in_windows, losses_of, save_random

LLAMA_3 = {"rope_type": "llama3", "rope_theta": 20.0, "factor": 8.0, "original_max_position_embeddings": 32}
LLAMA_3 |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
FAMILIES = [
    ("openai-gpt", {}),
    ("gpt2", {}),
    ("llama", {"hidden_size": 64, "rope_parameters": LLAMA_3, "num_key_value_heads": 2, "tie_word_embeddings": True}),
    ("mistral", {"sliding_window": 3, "head_dim": 6}),
    ("qwen2", {}),
    ("qwen3", {"head_dim": 4}),
    ("olmo2", {}),
    ("gpt_neox", {"rotary_pct": 0.5}),
    ("bert", {}),
]
VARIANTS = [
    ("openai-gpt", {"afn": "relu", "layer_norm_epsilon": 1e-3, "tie_word_embeddings": False}),
    ("gpt2", {"activation_function": "gelu", "n_inner": 5, "tie_word_embeddings": False, "dtype": torch.float16}),
    ("gpt2", {"activation_function": "gelu_fast", "reorder_and_upcast_attn": True}),
    ("gpt2", {"scale_attn_weights": False}),
    ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
    ("llama", {"rms_norm_eps": 1e-3, "dtype": torch.bfloat16, "shard": "1KB"}),
    ("llama", {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 1}),
    ("llama", {"head_dim": 8, "rope_parameters": {"rope_type": "linear", "rope_theta": 20.0, "factor": 3.0}}),
    ("mistral", {"sliding_window": None}),
    ("qwen2", {"use_sliding_window": True, "sliding_window": 3, "max_window_layers": 0}),
    ("gpt_neox", {"use_parallel_residual": False, "tie_word_embeddings": True}),
    ("bert", {"hidden_act": "relu", "type_vocab_size": 1, "layer_norm_eps": 1e-3}),
]
DECODERS = [case for case in FAMILIES if case[0] != "bert"] + [VARIANTS[4]]
LONG = {"n_positions": 40, "max_position_embeddings": 40}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.set_num_threads(1)


@pytest.mark.parametrize(("family", "settings"), FAMILIES + VARIANTS)
def test_the_loss_and_the_gradient_norms(family, settings):
    save_random("model", family, **settings)
    ours, theirs = deepnet.probe("model", corpus=TOKENS), figures_of("model", TOKENS)
    assert ours.loss == pytest.approx(theirs["loss"], rel=1e-4)
    assert ours.grad_norm == pytest.approx(theirs["grad_norm"], rel=1e-4)
    assert list(ours.layers.grad_norm) == pytest.approx(theirs["layers"], rel=1e-4)
    assert deepnet.load("model").evaluate(TOKENS).loss == pytest.approx(theirs["loss"], rel=1e-5)


@pytest.mark.parametrize(("family", "settings"), DECODERS)
def test_windows_and_greedy_output(family, settings):
    save_random("model", family, tables=1, **settings | LONG)
    ours, theirs = deepnet.load("model"), load("model")
    texts = [torch.randint(11, (count,)).tolist() for count in (50, 8, 9, 1)]
    for stride in (7, 3):
        loss = ours.evaluate(texts, max_positions=8, stride=stride).loss
        assert loss == pytest.approx(loss_in_windows(theirs, texts, 8, stride), rel=1e-5)
    prompts = [*TOKENS, [5], texts[0][:25]]
    assert ours.generate(prompts, max_output=12) == [greedy(theirs, prompt, 12) for prompt in prompts]


@pytest.mark.parametrize(("family", "settings"), [*FAMILIES, VARIANTS[4]])
def test_a_model_with_other_layers_trains_on_and_goes_back(family, settings):
    save_random("model", family, tables=1, **settings)
    with open("ids.jsonl", "w") as file:
        file.writelines(json.dumps(ids) + "\n" for ids in TOKENS)
    grown = deepnet.load("model", keep_layers="1,0,1")
    trained = deepnet.train(weights=grown, train_text="ids.jsonl", max_update=20, lr=0.01, save_dir="run")
    assert trained.summary["diagnosis"]["starting_loss"] == pytest.approx(grown.evaluate(TOKENS).loss, rel=1e-5)
    assert trained.summary["diagnosis"]["verdict"] == "trained"

    trained.export("out")
    theirs = load("out")
    assert (theirs.config.model_type, theirs.config.num_hidden_layers) == (family, 3)
    loss = torch.cat([losses_of(theirs, ids) for ids in TOKENS]).mean().item()
    assert trained.evaluate(TOKENS).loss == pytest.approx(loss, rel=1e-5)


def test_rotary_positions_go_on_past_those_that_were_learned():
    save_random("model", "llama", tables=1, max_position_embeddings=8, eos_token_id=None)
    with pytest.warns(UserWarning, match="may pass the 8 positions"):
        assert deepnet.load("model").generate(TOKENS[:1], max_output=20) == [greedy(load("model"), TOKENS[0], 20)]


def test_skipped_layers_are_those_that_transformers_is_without():
    save_random("model", "llama", tables=1, num_hidden_layers=4)
    theirs = load("model")
    del theirs.model.layers[1:3]
    theirs.config.use_cache = False
    loss = pytest.approx(loss_in_windows(theirs, TOKENS, 9, 8), rel=1e-5)
    assert deepnet.load("model").evaluate(TOKENS, skip_layers=[1, 2]).loss == loss
    assert deepnet.load("model", skip_layers="1-2").evaluate(TOKENS).loss == loss
