"""Loads deep.safetensors, from `deepnet export`, into torchscale, and runs one pair through it."""

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torchscale.architecture.config import EncoderDecoderConfig
from torchscale.architecture.encoder_decoder import EncoderDecoder

weights = load_file("deep.safetensors")
meta = safe_open("deep.safetensors", "pt").metadata()
vocab, dim = weights["encoder.embed_tokens.weight"].shape
scheme = meta["scheme"]
config = {"deepnorm": scheme == "deepnorm", "subln": scheme == "subln", "activation_fn": meta["activation"]}
for side in ("encoder", "decoder"):
    config[f"{side}_layers"] = sum(n.startswith(side) and n.endswith("fc1.weight") for n in weights)
    config[f"{side}_embed_dim"] = dim
    config[f"{side}_ffn_embed_dim"] = len(weights[f"{side}.layers.0.ffn.fc1.weight"])
    config[f"{side}_attention_heads"] = int(meta["heads"])
    config[f"{side}_normalize_before"] = scheme in ("prenorm", "subln")


class Sinusoids(torch.nn.Module):
    def forward(self, tokens: torch.Tensor, **unused: object) -> torch.Tensor:
        angles = torch.arange(tokens.shape[1])[:, None] / 10000 ** (torch.arange(0, dim, 2) / dim)
        return torch.stack([angles.sin(), angles.cos()], -1).flatten(1).to(tokens.device)


model = EncoderDecoder(
    EncoderDecoderConfig(no_scale_embedding=False, **config),
    torch.nn.Embedding(vocab, dim),
    Sinusoids(),
    torch.nn.Embedding(vocab, dim),
    Sinusoids(),
    torch.nn.Linear(dim, vocab, bias=False),
)
model.load_state_dict(weights)
device = "cuda" if torch.cuda.is_available() else "cpu"
model.to(device).eval()

source = torch.tensor([[7, 4, 21, 2]], device=device)  # ends in eos, 2
target = torch.tensor([[21, 4, 7, 2]], device=device)
shifted = torch.cat([torch.ones_like(target[:, :1]), target[:, :-1]], 1)  # starts with bos, 1
# EncoderDecoder.forward passes no padding mask, so call the two stacks separately.
memory = model.encoder(source, encoder_padding_mask=source == 0)
logits, _ = model.decoder(shifted, encoder_out=memory)
