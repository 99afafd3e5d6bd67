"""The lab's engine against the program."""

import json

import pytest

from pages import LAB, deepnet


def call(browser, command, flags):
    return browser.execute_async_script(
        "const [command, flags, done] = arguments;"
        "deepnet[command](flags).then(JSON.stringify, (error) => JSON.stringify(error.message)).then(done)",
        command,
        flags,
    )


def both(browser, folder, command, flags):
    words = " ".join(f"--{name}={value}" for name, value in flags.items())
    return json.loads(call(browser, command, flags)), json.loads(deepnet(folder, f"{command} {words} --json", (0, 3)))


def test_every_scheme_has_the_programs_gradients(either, tmp_path):
    either.open(LAB)
    schemes = [scheme["name"] for scheme in json.loads(deepnet(tmp_path, "schemes --json"))["schemes"]]
    assert len(schemes) >= 16
    for flags in [*({"scheme": name, "layers": 12} for name in schemes), {"scheme": "postnorm", "layers": 100}]:
        # Rounding can put a ReLU's input on either side of 0, which moves a gradient by 0.5%.
        lab, program = both(either, tmp_path, "probe", flags | {"activation": "gelu"})
        assert lab.keys() == program.keys()
        assert lab["loss"] == pytest.approx(program["loss"], rel=1e-5)
        found, wanted = ([layer["grad_norm"] for layer in probe["layers"]] for probe in (lab, program))
        assert found == pytest.approx(wanted, rel=1e-3, abs=0), flags


@pytest.mark.parametrize(
    "flags",
    [
        {"scheme": "deepnorm-adam", "lr": 0.01},
        {"scheme": "prenorm-rms", "activation": "swiglu", "positions": "rotary", "dropout": 0.1, "task": "grammar"},
        {"scheme": "custom", "skip-scale": "sqrt(L)", "optimizer": "muon", "dim": 18},
    ],
)
def test_a_short_run_is_the_programs(chromium, tmp_path, flags):
    chromium.open(LAB)
    lab, program = both(chromium, tmp_path, "train", {"layers": 3, "dim": 16, "max-update": 20} | flags)
    assert lab.keys() == program.keys()
    assert lab["model"] == program["model"]
    assert lab["valid"]["loss"] == pytest.approx(program["valid"]["loss"], rel=1e-3)
    assert lab["diagnosis"]["verdict"] == program["diagnosis"]["verdict"]


def test_the_laws_are_the_programs(chromium, tmp_path):
    chromium.open(LAB)
    lab, program = both(chromium, tmp_path, "verify", {"depths": "2,6", "seeds": 2, "dim": 16})
    found, wanted = ([law["slope"] for law in study["laws"]] for study in (lab, program))
    assert found == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(
    ("command", "flags", "cause"),
    [
        ("train", {"layers": 5000, "dim": 512}, "of memory"),
        ("train", {"layers": 25_000}, "of memory"),
        ("probe", {"layers": 500, "dim": 4096}, "of memory"),
        ("verify", {"layers": 2000, "dim": 256}, "of memory"),
        ("probe", {"layer": 5}, "layers"),
        ("probe", {"layers": {"a": 1}}, "needs a number"),
        ("train", {"train-text": "a.txt"}, "the lab has none"),
        ("probe", {"corpus": "a.txt"}, "the lab has none"),
        ("probe", {"stride": 8}, "the lab has none"),
        ("probe", {"products": "blas"}, "no OpenBLAS"),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(chromium, command, flags, cause):
    chromium.open(LAB)
    assert cause in json.loads(call(chromium, command, flags))
