"""Good weights are kept, however a run ends."""

import contextlib
import json
import multiprocessing
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import deepnet
from conftest import SMALL, program, same_weights

NAME = "decoder.output_projection.weight"


def summary_of(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def test_the_step_that_ends_a_run_saves_it():
    trainer = deepnet.Trainer(save_dir="r", max_update=3, **SMALL)
    assert len(list(trainer)) == 3 and trainer.step() is None
    assert same_weights(deepnet.load("r"), trainer)
    assert deepnet.train(save_dir="r", resume=True, max_update=4).summary["updates"] == 4


def test_a_trainer_that_is_dropped_saves():
    for row in deepnet.Trainer(save_dir="r", **SMALL):
        if row["step"] == 2:
            break
    assert summary_of("r")["last_snapshot_update"] == 2


@pytest.mark.parametrize("more_updates", [0, 5])
def test_an_edit_stays_in_the_trainer_and_spares_the_best(more_updates):
    good = deepnet.train(save_dir="r", lr=1e-2, max_update=100, **SMALL)
    with deepnet.Trainer(save_dir="r", resume=True, max_update=100 + more_updates) as trainer:
        trainer.weights[NAME] *= 0
    assert not trainer.weights[NAME].any() and not deepnet.load("r", snapshot="last").weights[NAME].any()
    assert same_weights(deepnet.load("r"), good)


def test_an_exception_in_a_scheme_saves_the_run():
    def fails(x, f):
        return f.norm(x + f(x) * (1 / (25 - f.updates)))

    with pytest.raises(ZeroDivisionError):
        deepnet.train(scheme=fails, save_dir="r", **SMALL)
    assert summary_of("r")["last_snapshot_update"] == len(deepnet.load("r", scheme=fails).metrics) == 25


def test_finishing_on_a_full_disk_can_be_tried_again():
    trainer = deepnet.Trainer(save_dir="r", **SMALL)
    trainer.step()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        for _ in range(2):
            with pytest.raises(deepnet.Error, match="File too large"):
                trainer.finish()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    trainer.finish()
    assert same_weights(deepnet.load("r"), trainer)


@pytest.mark.parametrize(
    ("loop", "number"),
    [("deepnet.train(**flags)", signal.SIGTERM), ("t = deepnet.Trainer(**flags); [*t]", signal.SIGHUP)],
)
def test_a_signal_saves_the_run(loop, number):
    flags = SMALL | {"save_dir": "r", "max_update": 10**6, "save_interval_updates": 0}
    script = f"import deepnet, signal; signal.signal(signal.SIGHUP, signal.SIG_DFL); flags = {flags}; {loop}"
    log = Path("r/metrics.jsonl")
    with subprocess.Popen([sys.executable, "-c", script]) as child:
        while child.poll() is None and not (log.exists() and log.stat().st_size > 1000):
            time.sleep(0.01)
        child.send_signal(number)
    assert child.returncode == 128 + number
    assert summary_of("r")["last_snapshot_update"] == log.read_text().count("\n")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_pool_does_not_keep_the_lock():
    trainer = deepnet.Trainer(save_dir="r", max_update=2, **SMALL)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(abs, [-1]) == [1]
        assert "another trainer" in program("train", save_dir="r", resume=True).stderr
        trainer.finish()
        assert program("train", save_dir="r", resume=True).returncode == 0


def test_whatever_is_done_to_a_run_its_best_weights_and_users_files_stay():
    """The program and Python take turns, and now and then work at once."""
    rng, users_files, lowest = random.Random(1), {}, []

    def note_validations():
        summary = summary_of("r")
        lowest.extend(summary[key]["loss"] for key in ("valid", "valid_average") if "loss" in summary.get(key, {}))
        lowest.extend(deepnet.load("r").metrics.get("valid_loss").dropna())

    def flags():
        updates = Path("r/metrics.jsonl").read_text().count("\n") + rng.randrange(12)
        return {"save_dir": "r", "resume": True, "max_update": updates, "lr": rng.choice([3e-3, 3e-3, 0.3, 1e30])}

    def stepped(keywords, stop=None, edit=False):
        with deepnet.Trainer(**keywords) as trainer:
            for _ in zip(range(stop or 100), trainer, strict=False):
                pass
            if edit:
                trainer.weights[NAME] *= -1

    def keep_a_copy():
        name = Path("r", rng.choice(["average", "update-5", "update-1000", "diverged"]) + ".safetensors")
        shutil.copy("r/last.safetensors", name)
        users_files[name] = name.read_bytes()

    def at_once():
        def attempt(keywords):
            with contextlib.suppress(deepnet.Error):  # the other has the folder
                deepnet.train(**keywords)

        with ThreadPoolExecutor(2) as pool:
            keywords = flags()
            ours = pool.submit(attempt, keywords)
            theirs = program("train", **keywords)
            assert theirs.returncode in (0, 3) or "another trainer" in theirs.stderr
            ours.result()

    actions = [
        lambda: program("train", **flags()),
        lambda: deepnet.train(**flags()),
        lambda: stepped(flags(), stop=2),
        lambda: stepped(flags(), edit=True),
        keep_a_copy,
        at_once,
    ]
    deepnet.train(save_dir="r", lr=3e-3, max_update=20, valid_interval=5, average_last=2, **SMALL)
    for _ in range(40):
        note_validations()
        rng.choice(actions)()
        kept = deepnet.train(weights=deepnet.load("r"), max_update=0, no_snapshots=True).summary["valid"]["loss"]
        best = deepnet.train(weights=deepnet.load("r", snapshot="best"), max_update=0).summary["valid"]["loss"]
        assert best <= min(lowest) + 1e-6
        assert kept <= min(lowest) + 1e-6 or summary_of("r")["status"] == "diverged"
        assert all(name.read_bytes() == content for name, content in users_files.items())
