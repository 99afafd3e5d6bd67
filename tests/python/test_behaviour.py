"""Threads, interrupts and neighbours in the process."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import deepnet
from conftest import SMALL, same_weights

ENDLESS = 10**8


def interrupt_when(condition):
    """The watcher is Python, so it could not run if a call kept the GIL."""

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored

    def watch():
        while not condition():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()


def has_logged(pattern):
    return lambda: any(path.stat().st_size > 0 for path in Path().glob(pattern))


def test_an_interrupted_run_is_saved_and_resumes_exactly(capsys):
    interrupt_when(has_logged("a/metrics.jsonl"))
    with pytest.raises(KeyboardInterrupt):
        deepnet.train(save_dir="a", max_update=ENDLESS, max_minutes=1, **SMALL)
    shown = capsys.readouterr().err
    assert f"update 1/{ENDLESS}" in shown
    assert "interrupted after" in shown
    updates = json.loads(Path("a/summary.json").read_text())["updates"] + 3
    resumed = deepnet.train(save_dir="a", resume=True, max_update=updates, max_minutes=0)
    assert same_weights(resumed, deepnet.train(max_update=updates, **SMALL))


def test_a_sweep_and_a_measurement_stop():
    interrupt_when(has_logged("a/cells/*/metrics.jsonl"))
    with pytest.raises(KeyboardInterrupt):
        deepnet.sweep(save_dir="a", depths=1, max_update=ENDLESS, max_minutes=0.2)
    assert json.loads(Path("a/sweep.json").read_text())["cells"] == []
    with pytest.raises(deepnet.Error, match="no finished cell"):
        deepnet.report("a")

    calls = []

    def counted(x, f):
        calls.append(f.layers)
        return x + f(f.norm(x))

    interrupt_when(lambda: 50 in calls)
    with pytest.raises(KeyboardInterrupt):
        deepnet.verify(scheme=counted, depths=[3, 6, 50], seeds=1000)
    assert calls.count(50) < 250 * 1000  # one call for each sublayer of each seed, and the passes take more


def probed_loss(seed):
    return deepnet.probe(seed=seed, **SMALL).loss


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_calls_from_several_threads_and_from_forked_processes():
    alone = [probed_loss(seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(probed_loss, range(8))) == alone
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(probed_loss, range(8)) == alone


@pytest.mark.parametrize("first", ["deepnet", "numpy, pandas"])
def test_numpy_keeps_its_threads_and_its_subnormals(first):
    script = f"""
import {first}
import numpy, threadpoolctl
threadpoolctl.threadpool_limits(2)
def threads():
    return {{pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}}
before = threads()
import deepnet
blas, tiles = (deepnet.probe(products=products).loss for products in ("blas", "tiles"))
assert abs(blas - tiles) < 1e-4
assert before and before.items() <= threads().items(), (before, threads())
assert numpy.float32(1e-40) * numpy.float32(0.5) > 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_interpreter_ends_cleanly_with_things_left_open():
    script = """
import deepnet
kept = []
def keeps(x, f):
    kept.append(x)
    return x + f(x)
trainer = deepnet.Trainer(scheme=keeps)
trainer.step()
x = deepnet.Tape().variable(1)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "leak" not in done.stderr
