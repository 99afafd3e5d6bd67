"""What watching costs, and how near verify's predictions come. `tools/dev torch-cost` runs it."""

import argparse
import copy
import tempfile
import time
import warnings

import torch
import transformers

import deepnet
import others
from small import DEVICE
from twin import Twin, reversal_loss

UPDATES = 1000


def on_device(batch):
    return {key: value.to(DEVICE) for key, value in batch.items()}


def cost_of(model, batch, compiled):
    """Two copies make their updates in turn, so that both meet the same noise. The watcher's start and end count."""
    seconds = [0.0, 0.0]

    def timed(which, work, *arguments):
        began = time.perf_counter()
        result = work(*arguments)
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        seconds[which] += time.perf_counter() - began
        return result

    def update(which, watcher):
        with torch.autocast(DEVICE, torch.bfloat16, DEVICE == "cuda"):
            loss = others.loss_of(models[which], batch)
        loss.backward()
        if watcher:
            watcher.step(loss)
        optimizers[which].step()
        optimizers[which].zero_grad()

    models = [model.to(DEVICE).train(), copy.deepcopy(model)]
    optimizers = [torch.optim.AdamW(one.parameters(), 1e-5, fused=True) for one in models]
    models = [torch.compile(one) for one in models] if compiled else models
    for updates in 4, UPDATES:  # the first warm up, and compile
        seconds[:] = 0.0, 0.0
        with tempfile.TemporaryDirectory() as folder:
            watchers = [None, timed(1, deepnet.torch.watch, models[1], None, folder)]
            for step in range(updates):
                for which in (0, 1) if step % 2 else (1, 0):
                    timed(which, update, which, watchers[which])
            timed(1, watchers[1].finish)
    return seconds[0] / UPDATES, seconds[1] / seconds[0] - 1


def show_costs(compiled):
    cases = [("llama", 12, 64, 0.0), ("gpt2", 12, 64, 0.1), ("transformer", 6, 64, 0.1)]
    for family, layers, dim, dropout in cases if DEVICE == "cpu" else []:
        batch = on_device(next(others.batches(family, "english")))
        step, cost = cost_of(others.build(family, layers, dim, dropout), batch, compiled)
        print(f"{family}, {layers} layers of width {dim}, dropout {dropout}: {1000 * step:.0f} ms a step, {cost:+.1%}")
    if DEVICE == "cuda":
        ids = torch.randint(50257, (16, 512), device=DEVICE)
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config())
        step, cost = cost_of(model, {"input_ids": ids, "labels": ids}, compiled)
        print(f"GPT-2 small, 16 rows of 512 tokens, in bfloat16: {1000 * step:.0f} ms a step, {cost:+.1%}")


def show_predictions():
    cases = {
        name: (lambda depth, name=name: Twin(name, depth, depth), reversal_loss)
        for name in ("postnorm", "prenorm", "deepnorm", "deepnorm-adam")
    }
    for family in "transformer", "transformer-prenorm", "gpt2", "llama", "bert":
        batch = on_device(next(others.batches(family, "english", rows=8)))
        cases[family] = (
            lambda depth, family=family: others.build(family, depth, 64).to(DEVICE),
            lambda model, batch=batch: others.loss_of(model, batch),
        )
    print("At 200 layers, predicted and then measured: the update for a rate of 1; the similarity")
    for name, (build, loss) in cases.items():
        predicted = deepnet.torch.verify(build, loss, predict=200, lr=1).prediction
        deep = deepnet.torch.verify(build, loss, depths=[1, 200], seeds=3, predict=200, lr=1)
        measured = deep.points.set_index(["quantity", "depth"])["mean"]["update_adam_all", 200]
        similarities = f"{predicted.token_similarity:.3f} {deep.prediction.token_similarity:.3f}"
        print(f"{name:20} {predicted.first_update:9.3g} {measured:9.3g}   {similarities}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["watch", "verify"])
    parser.add_argument("--compile", action="store_true")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "enable_nested_tensor")
    transformers.logging.set_verbosity_error()
    show_costs(arguments.compile) if arguments.what == "watch" else show_predictions()
