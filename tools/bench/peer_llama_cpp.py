"""Gives llama.cpp a Llama of transformers in float32, and times it with its own llama-batched-bench."""

import json
import subprocess
from pathlib import Path

import gguf
from safetensors.torch import load_file


def convert(folder: Path, file: Path) -> None:
    """For timing only: it has no tokenizer, and Q and K keep the order of rows that transformers has."""
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def seconds(program: str, file: Path, flags: list[str], prompts: int, prompt_tokens: int, new_tokens: int) -> float:
    sizes = ["-npl", prompts, "-npp", prompt_tokens, "-ntg", new_tokens, "-c", prompts * 1024]
    command = [program, "-m", str(file), "--output-format", "jsonl", *map(str, sizes), *flags]
    lines = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).splitlines()
    return float(json.loads(next(line for line in lines if line.startswith("{")).replace("-nan", "0"))["t"])
