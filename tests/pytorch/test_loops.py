"""watch is right in each kind of training loop, and changes none."""

import copy
import io
import math
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import deepnet
from deepnet.torch import watch
from small import DEVICE, Model, check_logs, expected_logs, logs_in, loss_of, tokens_of, train


@pytest.mark.parametrize("reentrant", [None, False, True])
def test_the_figures_are_the_obvious_ones_with_and_without_checkpointing(reentrant):
    model = Model(reentrant=reentrant)
    expected = expected_logs(model)
    with watch(model, save_dir="run", log_interval=1) as watcher:
        train(model, watcher)
    check_logs("run", expected)
    assert list(logs_in("run")[1].lr) == [1e-2] * 3


@pytest.mark.parametrize("reentrant", [None, False, True])
def test_the_losses_the_validations_and_the_generator_are_the_same_bits(reentrant):
    def run(watched):
        torch.manual_seed(1)
        model, seen = Model(dropout=0.3, reentrant=reentrant), []
        model.register_buffer("calls", torch.zeros(()))
        model.blocks[0].register_forward_hook(lambda *_: model.calls.add_(1) and None)
        watcher = watch(model, save_dir="run", log_interval=2) if watched else None
        for step in range(1, 6):
            seen += train(model, watcher, 1, step)
            with torch.no_grad():
                seen.append(loss_of(model.eval(), tokens_of(0)).item())
            model.train()
        return seen, model.calls.item(), torch.rand(1, device=DEVICE).item()

    assert run(watched=True) == run(watched=False)


def test_micro_batches_give_the_figures_of_the_whole_batch():
    model = Model()
    expected = expected_logs(model)
    optimizer = torch.optim.SGD(model.parameters(), 1e-2)
    with watch(model, save_dir="run", log_interval=1) as watcher:
        for step in 1, 2, 3:
            loss_of(model, tokens_of(0))  # a pass that is never differentiated
            loss = 0.0
            for half in tokens_of(step).chunk(2):
                part = loss_of(model, half) / 2
                part.backward()
                loss += part.item()
            watcher.step(loss)
            optimizer.step()
            optimizer.zero_grad()
    check_logs("run", expected)


def train_scaled(model, watcher, scaler, unscale, updates=3, autocast=True):
    optimizer, losses = torch.optim.SGD(model.parameters(), 1e-2), []
    for step in range(1, updates + 1):
        with torch.autocast(DEVICE, torch.float16, autocast):
            loss = loss_of(model, tokens_of(step))
        scaler.scale(loss).backward()
        if unscale:
            scaler.unscale_(optimizer)
        if watcher:
            watcher.step(loss)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize("unscale", [False, True])
@pytest.mark.parametrize(("autocast", "tolerance"), [(False, 1e-4), (True, 2e-2)])
def test_a_loss_scale_is_divided_out_once(unscale, autocast, tolerance):
    model, scale = Model(), torch.amp.GradScaler.scale
    expected, twin = expected_logs(model), copy.deepcopy(model)
    scalers = [torch.amp.GradScaler(DEVICE, 256, growth_interval=1) for _ in range(2)]
    with watch(model, save_dir="run", log_interval=1) as watcher:
        losses = train_scaled(model, watcher, scalers[0], unscale, autocast=autocast)
    check_logs("run", expected, tolerance)
    assert list(logs_in("run")[1].loss_scale) == [256, 512, 1024]
    assert losses == train_scaled(twin, None, scalers[1], unscale, autocast=autocast)
    assert torch.amp.GradScaler.scale is scale


def test_an_update_that_the_scaler_skips_is_no_divergence():
    model = Model()
    with watch(model, save_dir="run") as watcher:
        train_scaled(model, watcher, torch.amp.GradScaler(DEVICE, 2.0**40), unscale=False, updates=2)
    layers, _ = logs_in("run")
    assert layers.grad_norm.isna().all()
    assert (layers.update_norm == 0).all()
    assert (watcher.diagnosis.verdict, watcher.diagnosis.causes) == ("undecided", [])


def test_tied_weights_count_once_and_frozen_ones_have_no_gradient_to_vanish():
    model = Model(layers=4)
    model.head.weight = model.embed.weight
    model.blocks[3].linear1.weight = model.blocks[2].linear1.weight
    for frozen in model.embed, model.blocks[0], model.blocks[2].self_attn:
        frozen.requires_grad_(False)
    expected = expected_logs(model)
    with watch(model, save_dir="run", log_interval=1) as watcher:
        train(model, watcher)
    check_logs("run", expected)
    assert math.isnan(logs_in("run")[0].grad_norm[0])
    assert watcher.diagnosis.causes == []


def test_a_gradient_whose_square_underflows_is_measured():
    model = Model()
    wanted = expected_logs(model, 1)[0]
    with watch(model, save_dir="run") as watcher:
        loss = loss_of(model, tokens_of(1))
        (loss * 1e-28).backward()
        watcher.step(loss)
    for column in "grad_norm", "output_grad_norm":
        assert list(logs_in("run")[0][column] * 1e28) == pytest.approx(list(wanted[column]), rel=1e-4)


def test_two_optimizers_or_none_may_make_the_update():
    for by_hand in False, True:
        model = Model()
        expected = expected_logs(model, 2)
        optimizers = [torch.optim.SGD([w for w in model.parameters() if w.ndim == rank], 1e-2) for rank in (1, 2)]
        with watch(model, save_dir="run", overwrite=True) as watcher:
            for step in 1, 2:
                loss = loss_of(model, tokens_of(step))
                loss.backward()
                watcher.step(loss)
                for weight in model.parameters() if by_hand else []:
                    weight.data -= 1e-2 * weight.grad
                for optimizer in [] if by_hand else optimizers:
                    optimizer.step()
                model.zero_grad()
        check_logs("run", expected)


@pytest.mark.parametrize("how", ["model", "layers", "checkpointed"])
def test_a_compiled_model_is_measured_in_one_graph_and_compiled_once_more(how):
    torch.compiler.reset()
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager" if DEVICE == "cpu" else "inductor")(graph, inputs)

    model = Model(layers=2, reentrant=False if how == "checkpointed" else None)
    expected = expected_logs(model, 4)
    if how == "layers":
        for block in model.blocks:
            block.compile(backend=backend, fullgraph=True)
    compiled = model if how == "layers" else torch.compile(model, backend=backend, fullgraph=True)
    loss_of(compiled, tokens_of(0))  # it is compiled before it is watched
    with watch(compiled, save_dir="run") as watcher:
        train(compiled, watcher, 4)
    check_logs("run", [expected[0].drop([4, 5]), expected[1][["loss"]]], 1e-3)  # update 3 is not logged
    assert len(graphs) == 2


def test_the_model_is_copied_and_saved_without_its_watcher():
    model = Model()
    expected = expected_logs(model, 1)
    with watch(model, save_dir="run") as watcher:
        stored = io.BytesIO()
        torch.save(model, stored)
        assert b"deepnet" not in stored.getvalue()
        train(copy.deepcopy(model), None, first=7)
        train(model, watcher, 1)
    check_logs("run", expected)
    assert not any("forward" in vars(module) for module in model.modules())


def test_a_logged_step_makes_one_transfer_and_the_others_none(monkeypatch):
    model, transfers = Model(dropout=0.1), []
    optimizer = torch.optim.SGD(model.parameters(), 1e-2)

    class Counting(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in ("item", "tolist", "cpu", "numpy", "__bool__", "__float__", "__int__", "nonzero"):
                transfers.append(step)
            return function(*args, **(kwargs or {}))

    with watch(model, save_dir="run", log_interval=5) as watcher, Counting():
        for step in range(1, 12):
            loss = loss_of(model, tokens_of(step))
            loss.backward()
            watcher.step(loss)
            optimizer.step()
    assert transfers == [2, 3, 5, 6, 11]  # each after a logged one


@pytest.mark.parametrize("mistake", ["after the optimizer", "before backward", "for each micro-batch"])
def test_a_step_in_the_wrong_place_is_an_error(mistake):
    model = Model()
    optimizer, watcher = torch.optim.SGD(model.parameters(), 1e-2), watch(model, save_dir="run")
    with pytest.raises(deepnet.Error, match="call step once for each update"):
        for step in 1, 2:
            loss = loss_of(model, tokens_of(step))
            if mistake != "before backward":
                loss.backward()
            if mistake == "after the optimizer":
                optimizer.step()
            watcher.step(loss)


def test_a_loop_may_skip_an_update():
    model = Model()
    with watch(model, save_dir="run") as watcher:
        train(model, watcher, 1)
        (loss := loss_of(model, tokens_of(2))).backward()
        watcher.step(loss)
        model.zero_grad()
        train(model, watcher, 1)
    assert list(logs_in("run")[0].update_norm == 0) == [False] * 3 + [True] * 3


def test_two_processes_give_the_figures_of_the_whole_batch_and_shards_are_refused():
    script = Path(__file__).with_name("two_processes.py")
    torch.save(expected := Model(), "model.pt")
    ranks = [subprocess.Popen([sys.executable, script, str(rank)]) for rank in (0, 1)]
    try:
        assert [rank.wait(100) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    layers, metrics = expected_logs(expected)
    check_logs("all", (layers, metrics))
    check_logs("first", (layers[["grad_norm", "weight_norm", "update_norm"]], metrics[["grad_norm"]]))
    assert logs_in("first")[0].output_grad_norm.isna().all()


def test_layers_of_any_shape_are_measured():
    model = nn.Sequential(nn.Flatten(), *(nn.Linear(6, 6) for _ in range(3)), nn.ReLU(inplace=True))
    x = torch.randn(5, 2, 3)
    with watch(model, save_dir="run") as watcher:
        (loss := model(x).sum()).backward()
        watcher.step(loss)
    layers, metrics = logs_in("run")
    assert layers.output_rms[0] == pytest.approx(model[:2](x).square().mean().sqrt().item(), rel=1e-5)
    assert layers.token_similarity.isna().all()
    assert "input_gain" not in metrics  # the loss is no cross-entropy
