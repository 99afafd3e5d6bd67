"""Turns an exported DeepNorm model into a CTranslate2 model that computes the same function."""

from pathlib import Path

import numpy as np
from ctranslate2.specs import TransformerSpec
from ctranslate2.specs.attention_spec import MultiHeadAttentionSpec
from ctranslate2.specs.common_spec import LayerNormSpec, LinearSpec
from safetensors.numpy import load_file

from peer import sinusoids
from workloads import Workload


def convert(export: Path, words: list[str], work: Workload, folder: Path) -> None:
    """LN(αx + f(x)) is LN(x + f(x)/α), but for the norm's epsilon, so α goes into each branch's last matrix."""
    weights = load_file(export)
    spec = TransformerSpec.from_config(work.layers, work.heads, pre_norm=False)

    def set_linear(linear: LinearSpec, names: list[str], alpha: float = 1) -> None:
        linear.weight = np.concatenate([weights[f"{name}.weight"] for name in names]) / np.float32(alpha)
        linear.bias = np.concatenate([weights[f"{name}.bias"] for name in names]) / np.float32(alpha)

    def set_norm(norm: LayerNormSpec, name: str) -> None:
        norm.gamma, norm.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def set_attention(attention: MultiHeadAttentionSpec, name: str, groups: list[str], alpha: float) -> None:
        for linear, group in zip(attention.linear[:-1], groups, strict=True):
            set_linear(linear, [f"{name}.{part}_proj" for part in group])
        set_linear(attention.linear[-1], [f"{name}.out_proj"], alpha)
        set_norm(attention.layer_norm, f"{name}_layer_norm")

    for side, (alpha, _) in zip(("encoder", "decoder"), work.constants(), strict=True):
        stack = getattr(spec, side)
        embeddings = stack.embeddings[0] if side == "encoder" else stack.embeddings
        embeddings.weight = weights[f"{side}.embed_tokens.weight"]
        stack.position_encodings.encodings = sinusoids(work.length + 1, work.dim)
        for number, layer in enumerate(stack.layer):
            name = f"{side}.layers.{number}"
            set_attention(layer.self_attention, f"{name}.self_attn", ["qkv"], alpha)
            if side == "decoder":
                set_attention(layer.attention, f"{name}.encoder_attn", ["q", "kv"], alpha)
            set_linear(layer.ffn.linear_0, [f"{name}.ffn.fc1"])
            set_linear(layer.ffn.linear_1, [f"{name}.ffn.fc2"], alpha)
            set_norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
    spec.decoder.projection.weight = weights["decoder.output_projection.weight"]

    vocabulary = ["<pad>", "<s>", "</s>", "<unk>", *words]
    spec.register_source_vocabulary(vocabulary)
    spec.register_target_vocabulary(vocabulary)
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = 1e-5 / (work.constants()[0][0] * work.constants()[1][0])
    spec.validate()
    spec.optimize()
    folder.mkdir()
    spec.save(str(folder))
