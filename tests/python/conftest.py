"""These tests are of the built package and of the `deepnet` command beside it. `tools/dev python` runs them."""

import subprocess
from pathlib import Path

import pytest

import deepnet

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
SMALL = {"encoder_layers": 2, "decoder_layers": 2, "dim": 32, "ffn_dim": 64}


def program(command, *arguments, stdin="", **keywords):
    """Runs the program with the flags that these keywords stand for."""
    flags = [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in keywords.items()]
    return subprocess.run(["deepnet", command, *arguments, *flags], input=stdin, capture_output=True, text=True)


def same_weights(a, b):
    return list(a.weights) == list(b.weights) and all((a.weights[name] == b.weights[name]).all() for name in a.weights)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """It has learned to reverse 7 symbols. No test changes it."""
    return deepnet.train(
        encoder_layers=2,
        decoder_layers=2,
        lr=3e-3,
        lr_scheduler="cosine",
        max_update=500,
        save_dir=tmp_path_factory.mktemp("run"),
    )
