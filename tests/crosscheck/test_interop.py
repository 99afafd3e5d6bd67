"""Exports in torchscale, events in TensorBoard, and logs in pandas, by the code that the docs show."""

import json
import runpy

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from common import ROOT, deepnet, run_python_in


@pytest.mark.parametrize("scheme", ["deepnorm", "postnorm", "prenorm", "subln"])
def test_torchscale_gives_the_same_logits(tmp_path, monkeypatch, scheme):
    monkeypatch.chdir(tmp_path)
    tied = ["--tie-embeddings"] if scheme == "postnorm" else []
    deepnet("train", "--scheme", scheme, "--decoder-layers", 4, "--max-update", 60, "--save-dir", "run", *tied)
    deepnet("export", "run", "deep.safetensors")
    example = runpy.run_path(str(ROOT / "docs/examples/load_in_torchscale.py"))

    batch = {"source": example["source"].tolist(), "target": example["target"].tolist()}
    (tmp_path / "batch.json").write_text(json.dumps(batch))
    deepnet("probe", "--weights", "deep.safetensors", "--batch", "batch.json", "--save-logits", "logits")
    ours = example["load_file"]("logits")["logits"]
    assert ours.std() > 0.1
    torch.testing.assert_close(ours, example["logits"].flatten(0, 1), rtol=1e-4, atol=1e-4)


def test_tensorboard_reads_a_resumed_run(tmp_path):
    deepnet("train", "--max-update", 130, "--valid-interval", 100, "--tensorboard", "--save-dir", tmp_path / "a")
    (tmp_path / "a" / "last.safetensors").rename(tmp_path / "earlier")
    deepnet(
        "train",
        "--max-update",
        140,
        "--valid-interval",
        100,
        "--tensorboard",
        "--save-dir",
        tmp_path / "a",
        "--overwrite",
    )
    (tmp_path / "earlier").rename(tmp_path / "a" / "last.safetensors")  # as if killed ten updates after a save
    deepnet("train", "--max-update", 150, "--resume", "--save-dir", tmp_path / "a")

    events = EventAccumulator(str(tmp_path / "a"), purge_orphaned_data=False).Reload()
    rows = [json.loads(line) for line in (tmp_path / "a" / "metrics.jsonl").read_text().splitlines()]
    assert [event.step for event in events.Scalars("loss")] == list(range(1, 151))
    assert [event.value for event in events.Scalars("loss")] == pytest.approx([row["loss"] for row in rows])
    assert events.Scalars("valid_loss")[0].value == pytest.approx(rows[99]["valid_loss"])
    assert len(events.Scalars("layer_grad_norm/decoder.5")) == 52


def test_pandas_reads_the_logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    deepnet("train", "--max-update", 3, "--dump", "tensors", "--save-dir", "runs/deep")
    example = run_python_in("formats.md", "pandas")
    assert example["by_layer"].shape == (3, 12)
    total = (example["tensors"].grad_norm ** 2).groupby(example["tensors"].step).sum() ** 0.5
    assert list(total) == pytest.approx(list(example["metrics"].grad_norm), rel=1e-5)
