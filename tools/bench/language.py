"""Times generate and eval on SmolLM2-135M in float32, against transformers and llama.cpp, in turns."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download

import deepnet
import peer_llama_cpp

PROMPT, NEW = 32, 128  # tokens
WINDOWS, WINDOW = 16, 512
CORES = len(os.sched_getaffinity(0))
LLAMA_CPP_WAYS = {"": ["-fa", "off"], ", flash attention": ["-fa", "on"]}

Turn = Callable[[], tuple[float, object]]  # gives the seconds, and the result if it can be compared


def timed(work: Callable[[], object]) -> tuple[float, object]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def their_output(model: transformers.PreTrainedModel, prompts: torch.Tensor, **options: object) -> object:
    output = model.generate(
        prompts, attention_mask=torch.ones_like(prompts), max_new_tokens=NEW, pad_token_id=0, **options
    )
    return output[:, PROMPT:].tolist()


@torch.inference_mode()
def their_loss(model: transformers.PreTrainedModel, windows: torch.Tensor, batch: int) -> float:
    losses = [model(some, labels=some, use_cache=False).loss for some in windows.split(batch)]
    return round(float(torch.stack(losses).mean()), 3)


def race(title: str, tokens: int, turns: dict[str, Turn], rounds: int) -> None:
    rates = dict.fromkeys(turns, 0.0)
    results = {}
    for _ in range(rounds):
        for label, turn in turns.items():
            seconds, results[label] = turn()
            rates[label] = max(rates[label], tokens / seconds)
    print(f"\n{title:40} tokens/s  deepnet's lead  result")
    for label, rate in rates.items():
        result = "" if results[label] is None else "the same" if results[label] == results["deepnet"] else "another"
        print(f"  {label:38} {rate:8.1f}  {rates['deepnet'] / rate:13.2f}x  {result}", flush=True)


def llama_cpp_turns(program: str, file: Path, *sizes: int) -> dict[str, Turn]:
    def turn(flags: list[str]) -> tuple[float, None]:
        return peer_llama_cpp.seconds(program, file, ["-t", str(CORES), "-tb", str(CORES), *flags], *sizes), None

    return {f"llama.cpp{name}": partial(turn, flags) for name, flags in LLAMA_CPP_WAYS.items()}


def compare(folder: Path, llama_cpp: Callable[..., dict[str, Turn]], rounds: int) -> None:
    ours = deepnet.load(folder)
    plain, compiled = (transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32) for _ in range(2))
    compiled.forward = torch.compile(compiled.forward)
    text = " ".join(f"Layer {number} adds its branch to the stream." for number in range(700))
    ids = torch.tensor(transformers.AutoTokenizer.from_pretrained(folder)(text).input_ids)

    for count in (1, 16):
        prompts = ids[: count * PROMPT].view(count, PROMPT)
        generate = partial(ours.generate, prompts.tolist(), max_output=NEW)
        if any(len(output) != NEW for output in generate()):
            sys.exit("an output ends early, so the programs would not do the same work")
        turns: dict[str, Turn] = {
            "deepnet": partial(timed, generate),
            "transformers": partial(timed, partial(their_output, plain, prompts)),
            "transformers, compiled": partial(
                timed, partial(their_output, compiled, prompts, cache_implementation="static")
            ),
        }
        race(f"generate, {count} at a time", count * NEW, turns | llama_cpp(count, PROMPT, NEW), rounds)

    windows = ids[: WINDOWS * WINDOW].view(WINDOWS, WINDOW)
    turns = {"deepnet": partial(timed, lambda: round(ours.evaluate(windows.tolist()).loss, 3))}
    for label, model, batch in (
        ("", plain, 1),
        ("", plain, 2),
        ("", plain, 4),
        (", compiled", compiled, 1),
        (", compiled", compiled, 2),
    ):
        turns[f"transformers{label}, {batch} at a time"] = partial(timed, partial(their_loss, model, windows, batch))
    race("eval", WINDOWS * WINDOW, turns | llama_cpp(WINDOWS, WINDOW, 0), rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="llama.cpp's llama-batched-bench")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print(f"deepnet {deepnet.__version__}, transformers {version('transformers')}, torch {version('torch')}")
    folder = Path(snapshot_download("HuggingFaceTB/SmolLM2-135M", allow_patterns=["*.json", "model.safetensors"]))
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "model.gguf")
        peer_llama_cpp.convert(folder, file)
        compare(folder, partial(llama_cpp_turns, arguments.program, file), arguments.rounds)


if __name__ == "__main__":
    main()
