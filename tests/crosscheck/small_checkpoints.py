"""Small random models of `transformers`, and the figures that it gives for them."""

import re

import torch
import transformers
from torch.nn import functional

TOKENS = [[0, 3, 10, 1, 2, 2, 7, 0, 5], [2, 1], [4, 9, 9, 6, 8]]
MASK = 10
GPT = {"vocab_size": 11, "n_embd": 8, "n_layer": 2, "n_head": 2, "n_positions": 9}
LLAMA = {"vocab_size": 11, "hidden_size": 8, "intermediate_size": 6, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = LLAMA | {"num_key_value_heads": 2}
SIZES = {
    "openai-gpt": GPT,
    "gpt2": GPT,
    "llama": LLAMA,
    "gpt_neox": LLAMA | {"hidden_size": 16, "num_attention_heads": 2},
    "bert": LLAMA | {"max_position_embeddings": 9, "mask_token_id": MASK},
}
NO_IDS = {"bos_token_id": 0, "eos_token_id": 0}


def class_of(config):
    return transformers.AutoModelForMaskedLM if config.model_type == "bert" else transformers.AutoModelForCausalLM


def load(folder):
    config = transformers.AutoConfig.from_pretrained(folder)
    model, report = class_of(config).from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not report["missing_keys"]
    return model.eval()


def save_random(folder, family, dtype=torch.float32, shard="5GB", tables=0.01, **settings):
    """Every tensor is drawn, so that no bias is 0 and no gain is 1. The stream is small, so that epsilon shows."""
    torch.manual_seed(1)
    config = transformers.AutoConfig.for_model(family, **(SIZES.get(family, GROUPED) | NO_IDS | settings))
    model = class_of(config).from_config(config)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            is_table = re.search("embed|wte|wpe", name)
            weight.add_(torch.randn_like(weight) * (tables if is_table else 0.3))
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)


def losses_of(model, sentence, mask=MASK, special=()):
    """Of each token that is predicted. BERT gets every seventh masked at a time."""
    ids = torch.tensor(sentence)
    if model.config.model_type != "bert":
        return functional.cross_entropy(model(ids[None]).logits[0, :-1], ids[1:], reduction="none")
    places = [place for place, token in enumerate(sentence) if token not in special]
    losses = []
    for chosen in (torch.tensor(places[first::7]) for first in range(min(7, len(places)))):
        logits = model(ids.index_fill(0, chosen, mask)[None]).logits[0, chosen]
        losses.append(functional.cross_entropy(logits, ids[chosen], reduction="none"))
    return torch.cat(losses)


def figures_of(folder, sentences, dtype=torch.float32, **masking):
    """The mean loss, and the gradient's norm in all and by layer."""
    model = load(folder).to(dtype)
    loss = torch.cat([losses_of(model, sentence, **masking) for sentence in sentences]).mean()
    loss.backward()

    def norm(part):
        squares = [w.grad.double().square().sum() for name, w in model.named_parameters() if part in name]
        return sum(squares).sqrt().item()

    layers = [norm(f".{layer}.") for layer in range(model.config.num_hidden_layers)]
    return {"loss": loss.item(), "grad_norm": norm(""), "layers": layers}


@torch.no_grad()
def loss_in_windows(model, texts, size, stride):
    """A window scores the tokens that none before it has scored."""
    losses = []
    for ids in texts:
        done = 1
        for start in range(0, len(ids), stride):
            if done < len(ids):
                losses.append(losses_of(model, ids[start : start + size])[done - start - 1 :])
                done = start + size
    return torch.cat(losses).mean().item()


def greedy(model, prompt, count):
    output = model.generate(torch.tensor([prompt]), attention_mask=torch.ones(1, len(prompt)), max_new_tokens=count)
    return output[0, len(prompt) :].tolist()
