"""Models that are not deepnet's, each with tasks that it can learn in a few hundred updates.

A task gives the keywords of a batch. `loss_of(model, batch)` is then the mean cross-entropy of its labels.
"""

import random
from functools import cache
from pydoc_data.topics import topics

import torch
import transformers
from torch import nn

PAD, START, MASK, FIRST_WORD = 0, 1, 2, 3
VOCAB = 64
ROWS, LENGTH = 16, 20
IGNORED = -100
PASSAGE = 200  # characters


class Translator(nn.Module):
    """nn.Transformer as PyTorch's tutorials wrap it, with the length first."""

    def __init__(self, layers, dim, dropout, norm_first=False):
        super().__init__()
        self.embed, self.positions = nn.Embedding(VOCAB, dim), nn.Embedding(LENGTH + 1, dim)
        self.transformer = nn.Transformer(dim, 2, layers, layers, 2 * dim, dropout, norm_first=norm_first)
        self.head = nn.Linear(dim, VOCAB)

    def forward(self, source, target):
        x, y = ((self.embed(ids) + self.positions.weight[: ids.shape[1]]).transpose(0, 1) for ids in (source, target))
        later = torch.ones(len(y), len(y), dtype=torch.bool, device=y.device).triu(1)
        padding = {"src_key_padding_mask": source == PAD, "memory_key_padding_mask": source == PAD}
        y = self.transformer(x, y, tgt_mask=later, tgt_key_padding_mask=target == PAD, **padding)
        return self.head(y).transpose(0, 1)


def build(family, layers, dim=32, dropout=0.0):
    sizes = {"vocab_size": VOCAB, "num_hidden_layers": layers, "hidden_size": dim, "num_attention_heads": 2}
    sizes |= {"max_position_embeddings": LENGTH + 1, "bos_token_id": START, "eos_token_id": START, "pad_token_id": PAD}
    if family.startswith("transformer"):
        return Translator(layers, dim, dropout, norm_first=family.endswith("prenorm"))
    if family == "gpt2":
        drops = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), dropout)
        return transformers.GPT2LMHeadModel(transformers.GPT2Config(n_inner=2 * dim, **sizes, **drops))
    sizes["intermediate_size"] = 2 * dim
    if family == "llama":
        return transformers.LlamaForCausalLM(transformers.LlamaConfig(attention_dropout=dropout, **sizes))
    config = transformers.BertConfig(hidden_dropout_prob=dropout, attention_probs_dropout_prob=dropout, **sizes)
    if family == "bert":
        return transformers.BertForMaskedLM(config)
    config.num_labels = 8
    return transformers.BertForSequenceClassification(config)


@cache
def english():
    """Python's own manual, as ids of its commonest characters."""
    text = " ".join(" ".join(topics[name] for name in sorted(topics)).lower().split())
    letters = sorted(set(text), key=lambda letter: (-text.count(letter), letter))
    ids = {letter: min(FIRST_WORD + rank, VOCAB - 1) for rank, letter in enumerate(letters)}
    return [ids[letter] for letter in text]


def sentence(kind, rng, held_out, length):
    """Its tokens, and its topic."""
    if kind == "english":
        text = english()
        # Every tenth passage is held out, so that both parts are the same kind of text.
        passage = 10 * rng.randrange(len(text) // (10 * PASSAGE)) + (0 if held_out else rng.randrange(1, 10))
        start = passage * PASSAGE + rng.randrange(PASSAGE - length)
        return text[start : start + length], 0
    if kind == "topics":  # each topic has words of its own, some commoner than others
        topic = rng.randrange(8)
        return [FIRST_WORD + 7 * topic + word for word in rng.choices(range(7), range(7, 0, -1), k=length)], topic
    return rng.choices(range(FIRST_WORD, FIRST_WORD + 20), [1 / rank for rank in range(2, 22)], k=length), 0


def padded(rows, filler):
    return nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, filler)


def batch_of(family, kind, rng, held_out=False, rows=ROWS):
    longest = LENGTH // 2 if family.startswith("transformer") else LENGTH
    drawn = [sentence(kind, rng, held_out, rng.randint(longest * 2 // 3, longest)) for _ in range(rows)]
    sentences = [tokens for tokens, _ in drawn]
    ids, labels = padded(sentences, PAD), padded(sentences, IGNORED)
    if family.startswith("transformer"):  # it copies its source
        return {"source": ids, "target": padded([[START, *one[:-1]] for one in sentences], PAD), "labels": labels}
    if family == "bert":
        hidden = torch.tensor([[rng.random() < 0.25 for _ in row] for row in ids]) & (ids != PAD)
        ids, labels = ids.masked_fill(hidden, MASK), labels.masked_fill(~hidden, IGNORED)
    elif family == "bert-classifier":
        labels = torch.tensor([topic for _, topic in drawn])
    return {"input_ids": ids, "attention_mask": (ids != PAD).long(), "labels": labels}


def batches(family, kind, seed=0, **options):
    rng = random.Random(seed)
    while True:
        yield batch_of(family, kind, rng, **options)


def loss_of(model, batch):
    if "source" not in batch:
        return model(**batch).loss
    return nn.functional.cross_entropy(model(batch["source"], batch["target"]).flatten(0, 1), batch["labels"].flatten())
