"""The Python package in one process with PyTorch."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

import deepnet


@pytest.mark.parametrize("order", ["deepnet, torch", "torch, deepnet"])
def test_neither_disturbs_the_other(order, tmp_path):
    script = f"""
import {order}, threadpoolctl
def settings():
    return torch.get_num_threads(), threadpoolctl.threadpool_info()
torch.set_num_threads(2)
x = torch.randn(300, 300)
product, before = x @ x, settings()
run = deepnet.train(products="blas", lr=2e-3, scheme="custom", norm_placement="pre", branch_scale="1/L")
assert run.summary["status"] == "trained"
assert settings() == before and torch.equal(x @ x, product) and torch.tensor(1e-40) * 0.5 > 0
assert "1.5" in str(torch.jit.CompilationUnit("def f():\\n  return 1.5\\n").f.graph)  # through its C++ streams
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("family", ["gpt2", "llama", "openai-gpt"])
def test_activations_and_their_gradients_are_those_of_transformers(family, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures/transformers" / family, tmp_path / family)
    ids = [0, 3, 10, 1, 2, 2, 7]
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    result = model(torch.tensor([ids]), labels=torch.tensor([ids]), output_hidden_states=True)
    first_layer = result.hidden_states[1]
    inside = deepnet.load(folder).inspect(ids, layers=[0])
    np.testing.assert_allclose(inside.activations[0], first_layer.detach()[0], rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(
        inside.gradients[0], torch.autograd.grad(result.loss, first_layer)[0][0], rtol=1e-3, atol=1e-5
    )
