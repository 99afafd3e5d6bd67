"""Text for a model from transformers, in Python and through the package's command."""

import json
import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import deepnet
from conftest import FIXTURES, ROOT, program

WORDS = ["[CLS]", "a", "cat", "né", "c", "d", "[SEP]", "the", "[UNK]", "sat", "[MASK]"]
TEXTS, IDS = ["the cat sat", "né a cat"], [[7, 2, 9], [3, 1, 2]]


def with_tokenizer(family, specials=(), **parts):
    shutil.copytree(FIXTURES / "transformers" / family, family)
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    tokenizer = {
        "model": {"type": "WordLevel", "vocab": {word: n for n, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
        "pre_tokenizer": {"type": "Whitespace"},
        "added_tokens": [{"id": WORDS.index(word), "content": word, **flags} for word in specials],
    }
    Path(family, "tokenizer.json").write_text(json.dumps({"version": "1.0"} | tokenizer | parts))
    Path("texts").write_text("\r\n\r\n".join(TEXTS), "utf-16")
    return deepnet.load(family)


def test_text_gives_what_its_ids_give():
    model = with_tokenizer("gpt_neox")
    scored = model.evaluate(TEXTS)
    assert scored.loss == model.evaluate(np.array(IDS)).loss == model.evaluate(Path("texts")).loss
    assert scored.loss == json.loads(program("eval", "gpt_neox", "texts", json=True).stdout)["loss"]
    assert scored.bits_per_byte == pytest.approx(4 * scored.loss / np.log(2) / len(" cat sat a cat"))
    assert model.evaluate(IDS).bits_per_byte is None
    assert deepnet.probe(model, corpus=TEXTS).loss == pytest.approx(scored.loss)

    words, ids = model.generate([TEXTS[0], IDS[0]], max_output=3)
    assert (words, ids) == (" a sat", [1, 9, 0])  # 0 ends it
    assert program("generate", "gpt_neox", TEXTS[0], max_output=3).stdout == words + "\n"
    assert program("generate", "gpt_neox", "", stdin="unread").stdout == model.generate([""])[0] + "\n"


def test_bert_is_not_scored_on_its_special_tokens():
    framing = {"type": "BertProcessing", "cls": ["[CLS]", 0], "sep": ["[SEP]", 6]}
    model = with_tokenizer("bert", ["[CLS]", "[SEP]", "[MASK]"], post_processor=framing)
    assert model.evaluate(TEXTS).tokens == 6
    assert model.evaluate(["the cat sat " * 5]).json["windows"] == 15  # three of five tokens, each masked in turn
    labels = {"source": [[0, 10, 2, 6], [0, 7, 10, 6]], "target": [[-100, 7, -100, -100], [-100, -100, 2, -100]]}
    assert model.evaluate(["the cat"]).loss == pytest.approx(deepnet.probe(model, batch=labels).loss)


def test_the_tokenizer_goes_with_the_weights():
    with_tokenizer("gpt2")
    assert program("train", weights="gpt2", train_text="texts", save_dir="run").returncode == 0
    tokenizer = Path("gpt2/tokenizer.json").read_bytes()
    shutil.rmtree("gpt2")
    fewer = pickle.loads(pickle.dumps(deepnet.load("run", skip_layers=0)))
    fewer.save("file")
    deepnet.load("file").export("folder")
    assert Path("folder/tokenizer.json").read_bytes() == tokenizer
    loss = deepnet.load("run").evaluate(TEXTS, skip_layers=0).loss
    assert deepnet.load("folder").evaluate(TEXTS).loss == pytest.approx(loss)
    assert fewer.inspect(TEXTS[0]).tokens == {"decoder": TEXTS[0].split()}


def test_a_name_on_the_hub_is_found_in_its_cache(monkeypatch):
    model = with_tokenizer("gpt2")
    cached, commit = Path("hub/models--some--model"), "0" * 40
    shutil.copytree("gpt2", cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    monkeypatch.setenv("HF_HUB_CACHE", "hub")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert json.loads(program("eval", "some/model", "texts", json=True).stdout)["loss"] == model.evaluate(TEXTS).loss
    assert "the hub did not give it" in program("eval", "some/other", "texts").stderr
    assert program("audit", weights="some/model").stdout == program("audit", weights="gpt2").stdout != ""
    program("train", weights="some/model", train_text="texts", max_update=1, save_dir="run")
    program("sweep", weights="some/model", train_text="texts", max_update=1, lrs=1e-3, save_dir="grid")
    for record in "run/config.toml", "grid/sweep.toml":
        assert commit in Path(record).read_text()


def test_bad_input():
    model = with_tokenizer("gpt2")
    for texts in ("the cat", [7, 2, 9], [[1.5]], [None]):
        with pytest.raises(TypeError, match="a list of strings or of lists of ids"):
            model.generate(texts)
    with pytest.raises(deepnet.Error, match="the token ids are 0 to 10"):
        model.evaluate([[1, 11]])
    with pytest.raises(deepnet.UsageError, match="use generate"):
        model.translate(TEXTS)
    alone = subprocess.run([ROOT / "build/deepnet", "eval", "gpt2", "texts"], capture_output=True, text=True)
    assert "the deepnet command of the Python package" in alone.stderr
    Path("gpt2/tokenizer.json").write_text("{")
    assert "cannot use this model's tokenizer.json" in program("eval", "gpt2", "texts").stderr
