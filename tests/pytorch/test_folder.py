"""A watched run is an ordinary run folder."""

import gc
import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import deepnet
import trial
from deepnet.torch import watch
from small import Model, logs_in, train


def test_report_and_diagnose_work_while_it_grows():
    model = Model()
    with watch(model, save_dir="run", log_interval=10) as watcher:
        train(model, watcher, 23)
        assert deepnet.diagnose("run").json["updates"] == 20
        assert '"watched":"Model"' in deepnet.report("run").html
        watcher.validated(2.5)
    layers, metrics = logs_in("run")
    assert list(layers.step.unique()) == [1, 2, 4, 8, 10, 20]
    assert list(metrics.step) == list(range(1, 24))
    assert metrics.valid_loss.iloc[-1] == 2.5
    printed = subprocess.run(["deepnet", "diagnose", "run", "--json"], capture_output=True, check=True).stdout
    assert json.loads(printed) == watcher.finish().json
    with pytest.raises(deepnet.Error, match="has finished"):
        watcher.step(1.0)


def test_a_folder_is_replaced_or_resumed_only_on_request():
    model = Model()
    train(model, watch(model, save_dir="run"), 5)  # it is dropped, and never finished
    gc.collect()
    assert json.loads(Path("run/summary.json").read_text())["status"] == "interrupted"
    with pytest.raises(deepnet.Error, match="already holds a run"):
        watch(model, save_dir="run")
    with pytest.raises(deepnet.Error, match="other layers"):
        watch(Model(2), save_dir="run", start_step=3)
    unfinished = watch(model, save_dir="run", start_step=3)
    train(model, unfinished, 4)
    with watch(model, save_dir="other"):
        assert list(logs_in("run")[1].step) == list(range(1, 8))
    assert not Path("other").exists()
    with watch(model, save_dir="run", overwrite=True) as watcher:
        train(model, watcher, 2)
    assert list(logs_in("run")[1].step) == [1, 2]


def test_no_file_of_another_is_lost():
    deepnet.train(layers=1, max_update=1, save_dir="ours")
    with pytest.raises(deepnet.Error, match="a run of deepnet's own"):
        watch(Model(), save_dir="ours", overwrite=True)
    for name in "metrics.jsonl", "watch.json":
        Path(name + "-folder").mkdir()
        (mine := Path(name + "-folder", name)).write_text('{"mine": 1}\n')
        with pytest.raises(deepnet.UsageError, match="deepnet did not write"):
            watch(Model(), save_dir=mine.parent, overwrite=True)
        assert mine.read_text() == '{"mine": 1}\n'

    model = Model()
    with watch(model) as watcher:
        train(model, watcher, 1)
    assert watcher.path == Path("runs/Model").absolute()
    deepnet.train(layers=1, max_update=1, save_dir=watcher.path, overwrite=True)
    assert not (watcher.path / "watch.json").exists()


def test_a_run_that_diverges_is_told_so_in_the_terms_of_pytorch():
    model = Model()
    with watch(model, save_dir="run") as watcher:
        train(model, watcher, 8, lr=1e20)
    assert watcher.diagnosis.verdict == "diverged"
    assert "clip_grad_norm_" in repr(watcher.diagnosis)


@pytest.mark.parametrize(
    ("family", "kind", "lr", "verdict", "advice"),
    [("gpt2", "topics", 3e-3, "undecided", ""), ("bert", "topics", 0.1, "stalled", "Lower `lr` from 0.1 to 0.001.")],
)
def test_tokens_that_are_alike_are_an_alarm_only_if_the_model_does_not_learn(family, kind, lr, verdict, advice):
    trial.train(trial.Run(0, family, kind, 2, 32, 0.1, "AdamW", lr, 0, 100), Path("run"))
    assert trial.truth_of(Path("run")) == ("failed" if advice else "healthy")
    assert logs_in("run")[0].similarity_without_dropout.iloc[-1] > 0.99
    found = deepnet.diagnose("run")
    assert (found.verdict, found.causes) == (verdict, ["collapsed_tokens"] if advice else [])
    assert found.json["advice"][:1] == ([advice] if advice else [])


def test_deepnet_loads_no_pytorch_and_a_run_is_saved_when_python_ends():
    script = """
import sys, deepnet
assert "torch" not in sys.modules
watch = deepnet.torch.watch
assert "transformers" not in sys.modules
from small import Model, train
model = Model()
watcher = watch(model, save_dir="run")
train(model, watcher, 7)
"""
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path.append({str(Path(__file__).parent)!r})" + script], check=True
    )
    assert deepnet.diagnose("run").json["updates"] == 7


def test_bad_arguments_are_named():
    model = Model()
    for options, message in ({"log_interval": 0}, "log_interval"), ({"start_step": -1}, "start_step"):
        with pytest.raises(deepnet.UsageError, match=message):
            watch(model, **options)
    with pytest.raises(deepnet.UsageError, match="must be a torch.nn.Module"):
        watch(model.parameters())
    with pytest.raises(deepnet.UsageError, match="one number"), watch(model) as watcher:
        watcher.step(torch.ones(3))
