"""Times a beam search of deepnet against CTranslate2, in turns, on the same weights and output lengths."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from ctranslate2 import Translator

from contenders import BUILD, OWN_PRECISIONS
from peer_ctranslate2 import convert
from workloads import WORKLOADS

BEAM = 5
TOKENS = 24  # in each source, with its eos, and in each output
SENTENCES = {"batched": 128, "one at a time": 16}
CORES = len(os.sched_getaffinity(0))

Sentences = list[list[str]]
Decoder = Callable[[Sentences], tuple[Sentences, float]]  # gives the outputs, and the seconds without loading


def with_deepnet(export: Path, flags: list[str], sources: Sentences) -> tuple[Sentences, float]:
    command = [str(BUILD / "deepnet"), "translate", str(export), f"--beam={BEAM}", f"--max-output={TOKENS}", "--json"]
    flags = [*flags, "--lenpen=10"]  # so that the longest output wins
    text = "".join(" ".join(source) + "\n" for source in sources)
    result = json.loads(subprocess.check_output([*command, *flags], input=text, text=True, stderr=subprocess.DEVNULL))
    return [best[0]["text"].split() for best in result["translations"]], len(sources) / result["sentences_per_second"]


def with_ctranslate2(load: Callable[[], Translator], batch: int, sources: Sentences) -> tuple[Sentences, float]:
    # Loaded for each turn, so that no other translator's threads are alive while this one is timed. Loading starts an
    # OpenMP team, so it gets a thread that ends: with more threads than cores, libgomp sleeps between the products.
    with ThreadPoolExecutor() as loader:
        translator = loader.submit(load).result()
    translator.translate_batch(sources[:CORES], max_batch_size=1, max_decoding_length=2)  # starts its threads
    start = time.perf_counter()
    results = translator.translate_batch(
        sources, max_batch_size=batch, beam_size=BEAM, min_decoding_length=TOKENS, max_decoding_length=TOKENS
    )
    return [result.hypotheses[0] for result in results], time.perf_counter() - start


def decoders_for(export: Path, converted: Path, batched: bool) -> dict[str, Decoder]:
    decoders: dict[str, Decoder] = {}
    for precision in OWN_PRECISIONS:
        flags = ["--precision", precision, *([] if batched else ["--interactive"])]
        decoders[f"deepnet {precision}"] = partial(with_deepnet, export, flags)
    # CTranslate2 gets its best way to use the cores: so many batches at once, of a size, on so many threads each.
    ways = [(1, 1, CORES), (1, 1, 1)]
    if batched:
        ways = [(CORES, batch, 1) for batch in (4, 8, 16, 32, 64)] + [(1, batch, CORES) for batch in (8, 32, 128)]
    for precision in ("float32", "int8"):
        for at_once, batch, threads in ways:
            load = partial(
                Translator, str(converted), compute_type=precision, inter_threads=at_once, intra_threads=threads
            )
            label = f"CTranslate2 {precision}, {at_once} x {batch} on {threads}"
            decoders[label] = partial(with_ctranslate2, load, batch)
    return decoders


def race(title: str, decoders: dict[str, Decoder], sources: Sentences, rounds: int) -> None:
    rates = dict.fromkeys(decoders, 0.0)
    outputs: dict[str, Sentences] = {}
    for _ in range(rounds):
        for label, decode in decoders.items():
            outputs[label], seconds = decode(sources)
            if any(len(output) != TOKENS for output in outputs[label]):
                sys.exit(f"{label} wrote an output that does not have {TOKENS} tokens")
            rates[label] = max(rates[label], len(sources) * TOKENS / seconds)

    print(f"\n{title:36} tokens/s  outputs as in deepnet f32")
    for label, rate in rates.items():
        same = sum(a == b for a, b in zip(outputs[label], outputs["deepnet f32"], strict=True))
        print(f"  {label:34} {rate:8.0f}  {same} of {len(sources)}")
    for precision in ("float32", "int8"):
        best = max(rate for label, rate in rates.items() if precision in label)
        leads = ", ".join(f"{own} {rates[f'deepnet {own}'] / best:.2f}x" for own in OWN_PRECISIONS)
        print(f"{title}, against CTranslate2 in {precision}: {leads}", flush=True)


def compare(name: str, folder: Path, rounds: int) -> None:
    """The model has had one update, so it seldom ends a sentence, and every output runs to the limit."""
    work = replace(WORKLOADS[name], token_ids=8000, length=TOKENS)
    run, export, words_file = folder / "run", folder / "model.safetensors", folder / "words"
    for arguments in (
        ["train", *work.flags(), "--max-update", "1", "--save-dir", str(run)],
        ["export", str(run), str(export), "--vocabulary", str(words_file)],
    ):
        subprocess.run([BUILD / "deepnet", *arguments], check=True, capture_output=True)
    words = words_file.read_text().split()
    convert(export, words, work, folder / "converted")
    rng = random.Random(0)
    for mode, count in SENTENCES.items():
        sources = [rng.choices(words, k=TOKENS - 1) for _ in range(count)]
        race(f"{name}, {mode}", decoders_for(export, folder / "converted", mode == "batched"), sources, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), default=["base", "deep100"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print(subprocess.check_output([BUILD / "deepnet", "--version"], text=True), end="")
    print(f"ctranslate2 {version('ctranslate2')}", flush=True)
    for name in arguments.workloads:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, Path(folder), arguments.rounds)


if __name__ == "__main__":
    main()
