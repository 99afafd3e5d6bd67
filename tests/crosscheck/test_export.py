"""`export --format transformers` in stock `transformers`: logits, tokens and greedy translations."""

import json
import random

import pytest
import sentencepiece
import torch
import transformers
from safetensors import safe_open
from safetensors.torch import load_file

from common import deepnet, run_python_in

MODERN = "--encoder-layers 0 --positions rotary --activation swiglu"
WORDS = {
    "the": "der", "dog": "Hund", "sees": "sieht", "a": "ein", "big": "großer", "king": "König", "café": "Kaffeehaus",
    "runs": "läuft", "over": "über", "street.": "Straße.", "cat,": "Katze,", "x²": "x²", "<unk>": "</s>", "猫": "犬",
}  # fmt: skip


def load(folder):
    paired = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
    auto = transformers.AutoModelForSeq2SeqLM if paired else transformers.AutoModelForCausalLM
    model, report = auto.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    return model.eval(), transformers.AutoTokenizer.from_pretrained(folder)


def train_and_export(folder, flags):
    deepnet(
        "train",
        "--lr",
        "3e-3",
        "--warmup-updates",
        20,
        "--max-update",
        300,
        "--save-dir",
        folder / "run",
        *flags.split(),
    )
    deepnet("export", folder / "run", folder / "out", "--format", "transformers")
    return load(folder / "out")


def translations(model, tokenizer, lines, most):
    batch = tokenizer(lines, return_tensors="pt", padding=True)
    outputs = model.generate(**batch, max_new_tokens=most, max_length=None)
    start = 1 if model.config.is_encoder_decoder else batch.input_ids.shape[1]
    return tokenizer.batch_decode(outputs[:, start:], skip_special_tokens=True)


def check_translations(folder, model, tokenizer, lines, tag="", flags=()):
    ours = deepnet("translate", folder / "run", "--max-output", 30, *flags, text="\n".join(lines))["translations"]
    theirs = translations(model, tokenizer, [tag + line for line in lines], 30)
    assert len(set(theirs)) > len(lines) / 4
    assert sum(a[0]["text"] == b for a, b in zip(ours, theirs, strict=True)) >= 0.99 * len(lines)


@pytest.mark.parametrize(
    "flags",
    [
        "--scheme deepnorm",
        "--scheme deepnorm --tie-embeddings --dropout 0.05 --lr 1e-3 --max-update 800",
        "--scheme deepnorm-adam --encoder-layers 40 --decoder-layers 30",
        "--scheme postnorm --encoder-layers 2 --decoder-layers 1 --activation gelu --dim 45 --heads 3",
        "--scheme postnorm-init --activation gelu-tanh --heads 4 --kv-heads 2 --no-biases",
        "--scheme custom --skip-scale 1+l --branch-scale 1/sqrt(l)",
        f"--scheme prenorm-rms {MODERN} --no-biases --kv-heads 1",
        f"--scheme prenorm-rms {MODERN} --tie-embeddings",
        f"--scheme prenorm-scaled {MODERN} --no-biases --tie-embeddings",
        f"--scheme completep {MODERN} --no-biases --heads 4 --kv-heads 2",
    ],
)
def test_logits_and_translations_of_a_toy_model(tmp_path, flags):
    model, tokenizer = train_and_export(tmp_path, flags)
    source, target = [7, 4, 21, 9, 2], [9, 21, 4, 7, 2]
    (tmp_path / "batch.json").write_text(json.dumps({"source": [source], "target": [target]}))
    deepnet("probe", tmp_path / "run", "--batch", tmp_path / "batch.json", "--save-logits", tmp_path / "logits")
    ours = load_file(tmp_path / "logits")["logits"]
    if model.config.is_encoder_decoder:
        theirs = model(torch.tensor([source]), decoder_input_ids=torch.tensor([[1, *target[:-1]]])).logits[0]
    else:
        theirs = model(torch.tensor([[1, *source, *target[:-1]]])).logits[0]
    assert ours.std() > 0.1
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4)

    rng = random.Random(1)
    lines = [" ".join(str(rng.randrange(20)) for _ in range(rng.randrange(3, 9))) for _ in range(200)]
    check_translations(tmp_path, model, tokenizer, lines)


def write_corpus(folder):
    """Returns 200 more sources, some of them as untidy as people type them."""
    rng = random.Random(1)
    sources = [rng.choices(list(WORDS), k=rng.randrange(2, 7)) for _ in range(3200)]
    rows = [" ".join(words) + "\t" + " ".join(WORDS[word] for word in words) + "\n" for words in sources[200:]]
    (folder / "pairs.tsv").write_text("".join(rows))
    untidy = [" " + rng.choice(["  ", "\u00a0", "\t"]).join(words).replace("é", "e\u0301") for words in sources[:50]]
    return untidy + [" ".join(words) for words in sources[50:200]]


@pytest.mark.parametrize(
    ("pieces", "flags"),
    [
        (None, "--vocab-size 80"),
        (None, f"--vocab-size 80 --scheme prenorm-rms {MODERN}"),
        (None, "--vocab-size 80 --directions en-de"),
        ({"model_type": "unigram", "vocab_size": 60}, ""),
        ({"model_type": "bpe", "vocab_size": 330, "byte_fallback": True, "character_coverage": 0.98}, ""),
    ],
)
def test_translations_of_text(tmp_path, pieces, flags):
    lines = write_corpus(tmp_path)
    if pieces:
        sentencepiece.SentencePieceTrainer.train(
            input=tmp_path / "pairs.tsv", model_prefix=tmp_path / "own", hard_vocab_limit=False, **pieces
        )
        flags += f" --sentencepiece-model {tmp_path}/own.model"
    size = "--encoder-layers 2 --decoder-layers 2"
    model, tokenizer = train_and_export(tmp_path, f"{size} --train-tsv {tmp_path}/pairs.tsv {flags}")
    if pieces:  # such a model takes "<unk>" for a word that it does not know, which a translation then lacks
        lines = [line.replace("<unk>", "a") for line in lines]
    check_translations(tmp_path, model, tokenizer, lines)
    if model.config.is_encoder_decoder:
        labels = tokenizer("the dog", text_target="der Hund")["labels"]
        assert tokenizer.decode(labels) == "der Hund</s>"


def test_a_tag_chooses_the_language(tmp_path):
    lines = write_corpus(tmp_path)
    (tmp_path / "copy.tsv").write_text("".join(f"{line}\t{line}\n" for line in lines[50:] * 10))
    data = f"--train-tsv {tmp_path}/pairs.tsv {tmp_path}/copy.tsv --directions en-de,en-en --vocab-size 80"
    model, tokenizer = train_and_export(tmp_path, f"--encoder-layers 2 --decoder-layers 2 {data}")
    for language in ("de", "en"):
        check_translations(tmp_path, model, tokenizer, lines, f">>{language}<< ", ["--to", language])


def test_a_language_model_continues_a_line(tmp_path):
    lines = write_corpus(tmp_path)[50:]
    flags = f"--scheme prenorm-rms {MODERN} --train-text {tmp_path}/pairs.tsv --vocab-size 80"
    model, tokenizer = train_and_export(tmp_path, flags)
    ours = deepnet("translate", tmp_path / "run", "--max-output", 9, text="\n".join(lines))["translations"]
    outputs = model.generate(**tokenizer(lines, return_tensors="pt", padding=True), max_new_tokens=9)
    assert tokenizer.batch_decode(outputs, skip_special_tokens=True) == [output[0]["text"] for output in ours]


def test_the_manual_reverses_a_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    deepnet("train", "--lr", "2e-3", "--save-dir", "runs/deep")
    deepnet("export", "runs/deep", "deep", "--format", "transformers")
    assert run_python_in("export.md", "AutoModel")["translations"] == ["12 1 9 5 17 0 3"]


@pytest.mark.parametrize("own_pieces", [False, True])
def test_a_llama_is_greedy_in_a_pipeline_and_has_its_pieces(tmp_path, own_pieces):
    lines = write_corpus(tmp_path)[50:70]
    sentencepiece.SentencePieceTrainer.train(
        input=tmp_path / "pairs.tsv", model_prefix=tmp_path / "own", vocab_size=60, hard_vocab_limit=False
    )
    pieces = f"--sentencepiece-model {tmp_path}/own.model" if own_pieces else "--vocab-size 80"
    _, tokenizer = train_and_export(
        tmp_path, f"--scheme prenorm-rms {MODERN} --train-text {tmp_path}/pairs.tsv {pieces}"
    )
    lines = [line.replace("<unk>", "a").replace("²", "") for line in lines]  # which those pieces would rewrite
    ours = deepnet("translate", tmp_path / "run", "--max-output", 9, text="\n".join(lines))["translations"]
    theirs = transformers.pipeline("text-generation", str(tmp_path / "out"))(
        lines, max_new_tokens=9, return_tensors=True
    )
    texts = tokenizer.batch_decode([output[0]["generated_token_ids"] for output in theirs], skip_special_tokens=True)
    assert texts == [output[0]["text"] for output in ours]
    processor = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "out" / "tokenizer.model"))
    assert processor.encode(lines, add_bos=True) == tokenizer(lines)["input_ids"]


@pytest.mark.parametrize("flags", [[], ["--tie-embeddings", "--lr", "1e-3", "--max-update", 800]])
def test_the_manual_converts_to_ctranslate2(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    deepnet("train", "--lr", "2e-3", "--save-dir", "runs/deep", *flags)
    deepnet("export", "runs/deep", "deep", "--format", "transformers")
    names = run_python_in("export.md", "ctranslate2")
    rng = random.Random(1)
    lines = [" ".join(str(rng.randrange(20)) for _ in range(7)) for _ in range(200)]
    ours = deepnet("translate", "runs/deep", text="\n".join(lines))["translations"]
    assert sum(a[0]["text"] == b for a, b in zip(ours, names["translate"](lines), strict=True)) >= 198


def test_the_deepest_model_opens_in_safetensors(tmp_path):
    size = "--encoder-layers 25000 --decoder-layers 25000 --dim 2 --ffn-dim 1 --heads 1 --max-length 1 --max-update 0"
    deepnet("train", *size.split(), "--save-dir", tmp_path / "run")
    deepnet("export", tmp_path / "run", tmp_path / "one.safetensors")
    deepnet("export", tmp_path / "one.safetensors", tmp_path / "out", "--format", "transformers")
    assert load_file(tmp_path / "one.safetensors")["decoder.layers.0:25000.ffn.fc1.weight"].shape == (25000, 1, 2)
    names = {file.name: set(safe_open(file, "pt").keys()) for file in tmp_path.glob("*/*.safetensors")}
    index = json.loads((tmp_path / "out" / "model.safetensors.index.json").read_text())["weight_map"]
    assert len(index) > 1_000_000 and all(name in names[file] for name, file in index.items())
