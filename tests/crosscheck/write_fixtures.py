"""Writes tests/fixtures/pytorch and transformers, which the C++ tests compare with."""

import json

import torch
from safetensors.torch import save_file

from common import FIXTURES
from reference import SCHEMES, Reference
from small_checkpoints import TOKENS, figures_of, greedy, load, save_random
from test_gradients import differentiate, ragged_batch


def norm_of(weights):
    return torch.cat([w.grad.flatten() for w in weights]).norm().item()


class Muon(torch.optim.Optimizer):
    """In the weights' own precision. PyTorch's iterates in bfloat16."""

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            (weight,) = group["params"]
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.05)
            x = weight.grad.lerp(momentum, 0.95)
            tall = len(x) > x.shape[1]
            x = (x.T if tall else x) / x.norm()
            for _ in range(5):
                a = x @ x.T
                x = 3.4445 * x + (2.0315 * a @ a - 4.7750 * a) @ x
            weight *= 1 - group["lr"] * group["weight_decay"]
            weight -= group["lr"] * 0.2 * max(weight.shape) ** 0.5 * (x.T if tall else x)


def trajectory(model, batch, muon=False):
    """Ten updates, each without one of the pairs. A row has the loss, the gradient's norm, and each layer's.

    Epsilon is large, so that a wrong factor on it shows.
    """
    groups, matrices = [], []
    for name, weight in model.weights.items():
        rate, epsilon = model.factors(name)
        is_vector = ".layers." in name and (weight.ndim == 1 or ".mixing." in name)
        group = {"params": [weight], "lr": rate * (0.01 if is_vector else 0.02), "eps": epsilon * 1e-3}
        (matrices if muon and ".layers." in name and not is_vector else groups).append(group)
    optimizers = [torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.1)]
    if muon:
        optimizers.append(Muon(matrices, {"weight_decay": 0.1}))
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimizer, lambda done: min((done + 1) / 3, (3 / (done + 1)) ** 0.5))
        for optimizer in optimizers
    ]
    prefixes = [f"{stack}.layers.{layer}." for stack, layers in model.layers.items() for layer in range(layers)]
    rows = []
    for step in range(1, 11):
        sources, targets = ([s for i, s in enumerate(side) if i != step % len(side)] for side in batch.values())
        for optimizer in optimizers:
            optimizer.zero_grad()
        loss = model.loss(sources, targets, smoothing=0.1)
        loss.backward()
        layers = [norm_of(w for name, w in model.weights.items() if name.startswith(prefix)) for prefix in prefixes]
        rows.append([loss.item(), norm_of(model.weights.values()), *layers])
        torch.nn.utils.clip_grad_norm_(model.weights.values(), 1)
        for stepping in optimizers + schedules:
            stepping.step()
        model.updates += 1
    return torch.tensor(rows, dtype=torch.float64)


def write_fixtures():
    """For each scheme, the weights, and under `expected` the loss and then the gradients in order of name."""
    folder = FIXTURES / "pytorch"
    folder.mkdir(exist_ok=True)
    batch = ragged_batch(7, False)
    (folder / "batch.json").write_text(json.dumps(batch) + "\n")
    trajectories, contents = {}, {}
    for scheme in SCHEMES:
        model = Reference(scheme, 1, 2, 4, 3, 2, 7)
        loss = differentiate(model, batch)
        expected = torch.cat([torch.tensor([loss]), *(model.weights[n].grad.flatten() for n in sorted(model.weights))])
        tensors = {name: w.detach().float() for name, w in (model.weights | {"expected": expected}).items()}
        save_file(tensors, folder / f"{scheme}.safetensors")
        figures = model.contents(batch["source"], batch["target"])
        contents |= {
            f"{scheme}.{name}": torch.tensor(values, dtype=torch.float64) for name, values in figures.items() if values
        }
        if scheme == "subln":
            # Its inner norm of only three features is chaotic: a change of 1e-7 grows to 1% in ten updates.
            model = Reference(scheme, 1, 2, 4, 16, 2, 7)
            differentiate(model, batch)
            wide = {name: w.detach().float() for name, w in model.weights.items()}
            save_file(wide, folder / "subln-wide.safetensors")
        trajectories[scheme] = trajectory(model, batch)
    # These start from the weights of deepnorm-adam, mhc and postnorm.
    for name, scheme in (("muon", "deepnorm-adam"), ("muon-mhc", "mhc"), ("branch-norm", "branch-norm")):
        model = Reference(scheme, 1, 2, 4, 3, 2, 7)
        differentiate(model, batch)
        trajectories[name] = trajectory(model, batch, muon=name.startswith("muon"))
    save_file(trajectories, folder / "trajectories.safetensors")
    save_file(contents, folder / "contents.safetensors")


def write_checkpoints():
    """Folders of five families, in three types, and in expected.json their figures on batch.json."""
    folder = FIXTURES / "transformers"
    rotary = {"rope_type": "default", "rope_theta": 20.0}
    llama = {"hidden_size": 16, "num_key_value_heads": 2, "rope_parameters": rotary}
    save_random(folder / "llama", "llama", torch.bfloat16, "3KB", **llama)
    save_random(folder / "gpt2", "gpt2", torch.float16, n_inner=5)
    save_random(folder / "openai-gpt", "openai-gpt")
    save_random(folder / "gpt_neox", "gpt_neox", torch.float16, tables=1, rotary_pct=0.5)
    save_random(folder / "bert", "bert", torch.float16)
    families = ("llama", "gpt2", "openai-gpt", "gpt_neox", "bert")
    expected = {family: figures_of(folder / family, TOKENS) for family in families}
    expected["gpt_neox"]["greedy"] = [greedy(load(folder / "gpt_neox"), prompt, 8) for prompt in TOKENS]
    for unread in folder.glob("*/generation_config.json"):
        unread.unlink()
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    (folder / "batch.json").write_text(json.dumps({"tokens": TOKENS}) + "\n")


if __name__ == "__main__":
    write_fixtures()
    write_checkpoints()
