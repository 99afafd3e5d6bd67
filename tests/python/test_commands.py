"""The calls give what the program gives."""

import inspect
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import deepnet
from conftest import FIXTURES, SMALL, program, same_weights


@pytest.mark.parametrize("name", ["probe", "verify", "audit", "train", "sweep", "report"])
def test_each_flag_of_the_help_is_a_keyword(name):
    flags = set(re.findall(r"^ {2,12}--([a-z-]+)", program(name, "--help").stdout, re.MULTILINE)) - {"no-mpi", "help"}
    call = getattr(deepnet, name)
    keywords = {key for key, one in inspect.signature(call).parameters.items() if one.kind == one.KEYWORD_ONLY}
    assert {key.replace("_", "-") for key in keywords} == flags
    assert all(f"\n{key}" in call.__doc__ for key in keywords)


def test_the_package_has_its_stubs():
    package = Path(deepnet.__file__).parent
    assert "def __add__(self, arg: object, /) -> Tensor" in (package / "_core.pyi").read_text()
    assert "    max_update: int | None" in (package / "_flags.pyi").read_text()
    assert (package / "py.typed").exists()


def test_a_probe_of_several_schemes_is_each_one_alone():
    def damped(x, f):
        return x + 0.5 * f(f.norm(x))

    several = deepnet.probe(scheme=["postnorm", damped], layers=3)
    alone = deepnet.probe(scheme=damped, encoder_layers=3, decoder_layers=3)
    assert several["py-damped"].loss == alone.loss != several["postnorm"].loss
    assert several.layers.query("scheme == 'py-damped'").grad_norm.tolist() == alone.layers.grad_norm.tolist()
    assert '"name":"py-damped"' in deepnet.report(several).html
    with pytest.raises(ValueError, match="each scheme"):
        _ = several.loss


def test_diagnose(run):
    assert deepnet.diagnose(run).json == run.summary["diagnosis"]
    Path("logs").mkdir()
    run.layers.assign(token_similarity=1.0)[["token_similarity", "layer", "stack", "step"]].to_csv("logs/layers.csv")
    found = deepnet.diagnose("logs")
    assert (found.verdict, found.causes) == ("undecided", ["collapsed_tokens"])


def test_probe():
    flags = {"scheme": "postnorm", "precision": "f64", "skip_blocks": 2, **SMALL}
    ours, theirs = deepnet.probe(**flags), json.loads(program("probe", json=True, **flags).stdout)
    assert ours.layers.grad_norm.tolist() == [layer["grad_norm"] for layer in theirs["layers"]]
    assert (ours.loss, len(ours.sublayers), len(ours.skipped)) == (theirs["loss"], 10, 4)
    assert ours.layers.lens_loss.isna().all()
    assert repr(ours).splitlines()[-5:] == program("probe", **flags).stdout.splitlines()[-5:]


def test_verify_and_audit():
    laws = deepnet.verify(scheme=["prenorm"], depths=np.array([2, 4, 8]), seeds=3, expect={"grad_last": 2})
    assert laws.json == json.loads(
        program("verify", scheme="prenorm", depths="2,4,8", seeds=3, expect="grad_last=2", json=True).stdout
    )
    assert not laws.holds
    assert laws.points.query("quantity == 'grad_last'").depth.tolist() == [2, 4, 8]
    assert laws.laws.set_index("quantity").expected["grad_last"] == 2

    deepnet.load(scheme="postnorm").save("fresh.safetensors")
    assert deepnet.audit(weights="fresh.safetensors", scheme="postnorm").ok
    wrong = deepnet.audit(weights="fresh.safetensors", scheme="deepnorm")
    assert not wrong.ok
    assert not wrong.kinds.ok.all()


def test_train_gives_the_programs_bits():
    flags = {"max_update": 20, "dropout": 0.1, "adam_betas": (0.8, 0.9), "tie_embeddings": np.True_, **SMALL}
    ours = deepnet.train(**flags, clip_norm=None)
    program("train", **flags | {"adam_betas": "0.8,0.9", "tie_embeddings": True}, save_dir="theirs")
    theirs = deepnet.load("theirs")
    assert same_weights(ours, theirs)
    assert ours.metrics.loss.tolist() == theirs.metrics.loss.tolist()
    pd.testing.assert_frame_equal(ours.layers, pd.read_csv("theirs/layers.csv"))
    assert ours.summary["updates"] == 20
    assert len(ours.sublayers) == 20 * 10


def test_translate(run):
    lines = ["3 0 17 5 9 1 12", "", "1 2 3 4 5 6 7"]
    assert run.translate(lines) == ["12 1 9 5 17 0 3", "", "7 6 5 4 3 2 1"]
    assert run.translate([]) == []
    for flags in ({"beam": 3, "lenpen": 0.5}, {"temperature": 3.0, "seed": 4}, {"max_output": 2}):
        printed = program("translate", run, stdin="\n".join(lines), **flags).stdout
        assert run.translate(pd.Series(lines), **flags) == printed.splitlines()
    assert run.translate(lines, nbest=2).line.tolist() == [0, 0, 1, 2, 2]
    with pytest.warns(UserWarning, match="1 input tokens are not in the vocabulary"):
        run.translate(["dog"])
    with pytest.raises(TypeError, match="a list of strings"):
        run.translate("3 0 17")


def test_a_sweep_and_its_cells():
    sweep = deepnet.sweep(schemes=["prenorm", "deepnorm"], depths=[1], lrs=[1e-3, 3e-3], max_update=20, dim=32)
    pd.testing.assert_series_equal(sweep.cells.valid_loss, pd.read_csv(sweep.path / "sweep.csv").valid_loss)
    assert sweep.best.valid_loss.tolist() == sweep.settings.groupby("scheme", sort=False).valid_loss.min().tolist()
    cell = deepnet.load(sweep.path / "cells" / sweep.cells.name[0])
    assert len(cell.metrics) == 20
    with pytest.raises(deepnet.Error, match="has no last.safetensors"):
        cell.translate(["1 2"])


def test_a_run_that_diverges_is_a_result():
    with pytest.warns(UserWarning, match="unhealthy"):
        run = deepnet.train(optimizer="sgd", lr=1e30, warmup_updates=0, scheme="prenorm", **SMALL)
    assert run.summary["status"] == "diverged"
    assert np.isnan(run.metrics.loss.iloc[-1])


def test_what_a_release_stored_opens():
    assert len(deepnet.load(FIXTURES / "v1/toy").layers) > 0
    text = FIXTURES / "v1/text.safetensors"
    assert (
        deepnet.load(text).translate(["a cat"], to="fr")
        == program("translate", text, stdin="a cat", to="fr").stdout.splitlines()
    )


@pytest.mark.parametrize(
    ("name", "flags", "kind"),
    [
        ("train", {"lr": -1}, deepnet.UsageError),
        ("train", {"max_update": 1.5}, deepnet.UsageError),
        ("train", {"lr": float("nan")}, deepnet.UsageError),
        ("train", {"train_tsv": "missing.tsv"}, deepnet.Error),
        ("probe", {"scheme": "no\x1b[31m"}, deepnet.UsageError),
        ("probe", {"dim": 10**30}, deepnet.UsageError),
        ("sweep", {"depths": "2,2"}, deepnet.UsageError),
        ("audit", {"weights": "missing"}, deepnet.Error),
    ],
)
def test_errors_have_the_programs_messages(name, flags, kind):
    with pytest.raises(deepnet.Error) as raised:
        getattr(deepnet, name)(**flags)
    assert raised.type is kind
    assert f"deepnet: {raised.value}\n" == program(name, **flags).stderr
    assert not Path("runs").exists()


def test_keywords_that_no_shell_could_give():
    with pytest.raises(ValueError, match="unknown argument 'max_updates'; did you mean max_update"):
        deepnet.train(max_updates=3)
    with pytest.raises(deepnet.UsageError, match="null character"):
        deepnet.train(save_dir="a\0b")
    with pytest.raises(deepnet.UsageError, match="lr cannot be a object"):
        deepnet.train(lr=object())
    odd = Path("caf\udce9 <b>")  # not UTF-8
    assert len(deepnet.train(save_dir=odd, max_update=2, **SMALL).metrics) == 2


def test_report(run):
    page = deepnet.report(run, deepnet.probe(run), deepnet.audit(), title="A </script> title")
    assert not list(Path().iterdir())
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page.html)[1])
    assert [len(data[key]) for key in ("runs", "probes", "audits")] == [1, 1, 1]
    program("report", run, output="theirs.html")
    assert deepnet.report(run, output="ours.html").html == Path("theirs.html").read_text()
    Path("notes.txt").write_text("mine")
    with pytest.raises(deepnet.UsageError, match="would destroy a file of another kind"):
        deepnet.report(run, output="notes.txt")
