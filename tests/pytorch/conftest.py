"""These tests are of deepnet.torch. `tools/dev torch` runs them. They use a GPU if PyTorch has one."""

import pytest
import torch

from small import DEVICE


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.set_num_threads(1)
    torch.manual_seed(0)


def pytest_report_header():
    return f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if DEVICE == 'cuda' else 'the CPU'}"
