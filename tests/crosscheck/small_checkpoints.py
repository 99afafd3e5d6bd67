"""Small random models of `transformers`, and the figures that it gives for them."""

import re

import torch
import transformers
from torch.nn import functional

TOKENS = [[0, 3, 10, 1, 2, 2, 7, 0, 5], [2, 1], [4, 9, 9, 6, 8]]
GPT = {"vocab_size": 11, "n_embd": 8, "n_layer": 2, "n_head": 2, "n_positions": 9}
LLAMA = {"vocab_size": 11, "hidden_size": 8, "intermediate_size": 6, "num_hidden_layers": 2, "num_attention_heads": 4}
NO_IDS = {"bos_token_id": 0, "eos_token_id": 0}


def save_random(folder, family, dtype=torch.float32, shard="5GB", **settings):
    """Every tensor is drawn, so that no bias is 0 and no gain is 1. The stream is small, so that epsilon shows."""
    torch.manual_seed(1)
    config = transformers.AutoConfig.for_model(family, **((LLAMA if family == "llama" else GPT) | NO_IDS | settings))
    model = transformers.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            is_table = re.search("embed|wte|wpe", name)
            weight.add_(torch.randn_like(weight) * (0.01 if is_table else 0.3))
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)


def figures_of(folder, sentences):
    """The mean loss, and the gradient's norm in all and by layer."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    losses = []
    for sentence in sentences:
        ids = torch.tensor(sentence)
        losses.append(functional.cross_entropy(model(ids[None]).logits[0, :-1], ids[1:], reduction="none"))
    loss = torch.cat(losses).mean()
    loss.backward()

    def norm(part):
        squares = [w.grad.double().square().sum() for name, w in model.named_parameters() if part in name]
        return sum(squares).sqrt().item()

    layers = [norm(f".{layer}.") for layer in range(model.config.num_hidden_layers)]
    return {"loss": loss.item(), "grad_norm": norm(""), "layers": layers}
