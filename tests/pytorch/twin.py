"""deepnet's own model, built from deepnet.torch.Scheme, with the same names for its tensors."""

import math
from functools import partial

import torch
from torch import nn

from deepnet.torch import Scheme
from small import DEVICE

BOS, EOS = 1, 2
NORMS = {"self_attn": "self_attn_layer_norm", "encoder_attn": "encoder_attn_layer_norm", "ffn": "final_layer_norm"}


class Attention(nn.Module):
    def __init__(self, dim, heads):
        super().__init__()
        self.heads = heads
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(dim, dim) for _ in range(4))

    def forward(self, x, memory=None, causal=False):
        memory = x if memory is None else memory
        parts = self.q_proj(x), self.k_proj(memory), self.v_proj(memory)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        return self.out_proj(
            nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal).transpose(1, 2).flatten(2)
        )


class FeedForward(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(dim, 2 * dim), nn.Linear(2 * dim, dim)

    def forward(self, x):
        return self.fc2(self.fc1(x).relu())


class Layer(nn.Module):
    def __init__(self, scheme, dim, is_decoder):
        super().__init__()
        self.self_attn, self.ffn = Attention(dim, 2), FeedForward(dim)
        self.encoder_attn = Attention(dim, 2) if is_decoder else None
        self.joins = nn.ModuleDict({name: scheme.residual(dim) for name in NORMS if getattr(self, name)})

    def forward(self, x, memory):
        x = self.joins["self_attn"](x, partial(self.self_attn, causal=memory is not None))
        if memory is not None:
            x = self.joins["encoder_attn"](x, partial(self.encoder_attn, memory=memory))
        return self.joins["ffn"](x, self.ffn)


class Stack(nn.Module):
    def __init__(self, scheme, dim, vocab, is_decoder):
        super().__init__()
        self.embed_tokens = nn.Embedding(vocab, dim)
        self.layers = nn.ModuleList(Layer(scheme, dim, is_decoder) for _ in range(scheme.layers))
        self.layer_norm = scheme.final_norm(dim)
        scheme.initialize(self.layers)
        nn.init.normal_(self.embed_tokens.weight, std=dim**-0.5)

    def forward(self, tokens, memory=None):
        dim = self.embed_tokens.embedding_dim
        angles = torch.arange(tokens.shape[1])[:, None] / 10000 ** (torch.arange(0, dim, 2) / dim)
        x = self.embed_tokens(tokens) * math.sqrt(dim)
        x = x + torch.stack([angles.sin(), angles.cos()], -1).flatten(1).to(x)
        for layer in self.layers:
            x = layer(x, memory)
        return self.layer_norm(x)


class Twin(nn.Module):
    def __init__(self, name, encoder_layers, decoder_layers, dim=32, vocab=24):
        super().__init__()
        encoder, decoder = Scheme.pair(name, encoder_layers, decoder_layers)
        self.encoder, self.decoder = Stack(encoder, dim, vocab, False), Stack(decoder, dim, vocab, True)
        self.decoder.output_projection = nn.Linear(dim, vocab, bias=False)
        nn.init.normal_(self.decoder.output_projection.weight, std=dim**-0.5)
        self.to(DEVICE)

    def forward(self, source, target):
        before = torch.cat([torch.full_like(target[:, :1], BOS), target[:, :-1]], 1)
        logits = self.decoder.output_projection(self.decoder(before, self.encoder(source)))
        return nn.functional.cross_entropy(logits.flatten(0, 1), target.flatten())

    def tensors(self):
        """By deepnet's names."""
        renamed = dict(self.named_parameters())
        for block, norm in NORMS.items():
            renamed = {name.replace(f"joins.{block}.norm", norm): weight for name, weight in renamed.items()}
        return renamed


def reversal_loss(model):
    """On a batch like that of `deepnet verify`."""
    words, end = torch.randint(4, model.encoder.embed_tokens.num_embeddings, (8, 11)), torch.full((8, 1), EOS)
    return model(torch.cat([words, end], 1).to(DEVICE), torch.cat([words.flip(1), end], 1).to(DEVICE))
