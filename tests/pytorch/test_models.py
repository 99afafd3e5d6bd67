"""watch finds the layers, the padding and the logits of usual models."""

import random
import subprocess

import pandas as pd
import pytest
import torch
import transformers
from torch import nn

import deepnet
import others
from deepnet.torch import watch
from small import (
    DEVICE,
    Model,
    check_logs,
    expected_logs,
    logs_in,
    loss_of,
    norm,
    output_figures,
    outputs_of,
    similarity,
    tokens_of,
    train,
)

LAYERS = {
    "transformer": lambda model: [*model.transformer.encoder.layers, *model.transformer.decoder.layers],
    "gpt2": lambda model: model.transformer.h,
    "llama": lambda model: model.model.layers,
    "bert": lambda model: model.bert.encoder.layer,
}


def batch_for(family, rows=4):
    return {key: value.to(DEVICE) for key, value in next(others.batches(family, "topics", rows=rows)).items()}


def watch_one_step(model, run, **options):
    with watch(model, save_dir="run", overwrite=True, **options) as watcher:
        (loss := run()).backward()
        watcher.step(loss)
    model.zero_grad()
    return logs_in("run")


@pytest.mark.parametrize("family", LAYERS)
def test_the_layers_and_the_padding_are_found(family):
    model, batch = others.build(family, 2).to(DEVICE), batch_for(family)
    layers, _ = watch_one_step(model, lambda: others.loss_of(model, batch))
    stacks = {"transformer": ["encoder", "decoder"], "bert": ["encoder"]}.get(family, ["decoder"])
    assert list(layers["stack"]) == [stack for stack in stacks for _ in range(2)]
    real = batch.get("source", batch.get("input_ids")) != others.PAD
    assert not real.all()
    outputs, _ = outputs_of(LAYERS[family](model), lambda: others.loss_of(model, batch))
    check_logs("run", [pd.DataFrame(output_figures(x, real, family != "transformer") for x in outputs), {}])


def test_a_decoder_of_transformers_has_its_padding_in_the_labels():
    sizes = {"vocab_size": 20, "d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_decoder_layers": 3}
    config = transformers.T5Config(**sizes, dropout_rate=0.0, decoder_start_token_id=0)
    model = transformers.T5ForConditionalGeneration(config).to(DEVICE)
    source, target = tokens_of(1), tokens_of(2).roll(1, 0)
    batch = {"input_ids": source, "attention_mask": source != 0, "labels": target.masked_fill(target == 0, -100)}
    watch_one_step(model, lambda: model(**batch).loss)
    outputs, _ = outputs_of([*model.encoder.block, *model.decoder.block], lambda: model(**batch).loss)
    reals = [source != 0] * 2 + [target != 0] * 3
    check_logs("run", [pd.DataFrame(map(output_figures, outputs, reals)), {}])


class Ignoring(nn.Linear):
    def forward(self, x, mask):
        return super().forward(x)


MASKS = {
    "real": lambda real: real,
    "padding": lambda real: ~real,
    "keys": lambda real: real[:, None, None].float(),
    "added": lambda real: torch.where(real[:, None] & torch.ones(7, 7, device=DEVICE).bool().tril(), 0, -torch.inf),
}


@pytest.mark.parametrize("form", [*MASKS, "left", "causal", "padding_idx", "told"])
def test_padding_is_read_from_a_mask_of_any_usual_form(form):
    tokens = tokens_of(1)[:7].flip(1) if form == "left" else tokens_of(1)[:7]  # as many rows as tokens
    real = torch.ones_like(tokens).bool() if form == "causal" else tokens != 0
    mask = MASKS[form](real) if form in MASKS else {"left": real, "causal": real.tril()}.get(form)

    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 8, padding_idx=0 if form == "padding_idx" else None)
            self.layers = nn.ModuleList([Ignoring(8, 8)])

        def forward(self, tokens):
            return self.layers[0](self.embed(tokens), mask)

    model = Masked().to(DEVICE)
    with watch(model, save_dir="run") as watcher:
        if form == "told":
            watcher.padding(~real)
        (loss := model(tokens).square().sum()).backward()
        watcher.step(loss)
    [x], _ = outputs_of(model.layers, lambda: model(tokens).square().sum())
    check_logs("run", [pd.DataFrame([output_figures(x, real)]), {}])


def test_the_similarity_is_also_measured_without_dropout():
    model = Model(dropout=0.3)
    layers, _ = watch_one_step(model, lambda: loss_of(model, tokens_of(1)))
    assert model.training
    outputs, _ = outputs_of(model.eval().blocks, lambda: loss_of(model, tokens_of(1)))
    wanted = [similarity(x, tokens_of(1) != 0) for x in outputs]
    assert list(layers.similarity_without_dropout) == pytest.approx(wanted, abs=1e-5)
    assert list(layers.token_similarity) != pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_the_gain_is_against_the_predictions_for_the_other_sentences(smoothing):
    model, tokens = Model(), tokens_of(1)
    train(model, None, 10, lr=0.3)

    def loss():
        logits = model(tokens).flatten(0, 1)
        return nn.functional.cross_entropy(logits, tokens.flatten(), ignore_index=0, label_smoothing=smoothing)

    _, metrics = watch_one_step(model, loss)
    p, places, blind = model(tokens).softmax(-1).detach(), (tokens != 0).nonzero().tolist(), []
    for row, at in places:
        of_label = {(r, a): p[r, a, tokens[row, at]].item() for r, a in places if (r, a) != (row, at)}
        peers = [value for (_, a), value in of_label.items() if a == at]
        blind.append((sum(peers) + sum(of_label.values()) / len(of_label)) / (len(peers) + 1))
    blind_loss = -torch.tensor(blind).log().mean().item()
    assert metrics.blind_loss[0] == pytest.approx(blind_loss, rel=1e-4)
    assert metrics.input_gain[0] == pytest.approx(blind_loss - loss_of(model, tokens).item(), rel=1e-3)


def test_layers_may_be_given_and_must_be_where_the_model_is_unclear():
    model = Model()
    model.spares = nn.ModuleList([Model()])
    with pytest.raises(deepnet.UsageError, match="it has the lists blocks, spares"):
        watch(model)
    for layers in model.blocks, list(model.blocks), {"encoder": model.blocks[:1], "decoder": model.blocks[1:]}:
        expected = expected_logs(model, 1)
        with watch(model, layers=layers, save_dir="run", overwrite=True) as watcher:
            train(model, watcher, 1)
        check_logs("run", [expected[0][["grad_norm", "update_norm"]], {}])
    assert list(logs_in("run")[0].layer) == [0, 0, 1]
    for layers, message in (Model().blocks, "not part of the model"), ([], "one or more"), ({"a": []}, "the keys"):
        with pytest.raises(deepnet.UsageError, match=message):
            watch(model, layers=layers)


def test_an_export_of_ours_has_the_gradients_of_our_probe():
    flags = {"scheme": "prenorm-rms", "positions": "rotary", "activation": "swiglu", "no_biases": True}
    run = deepnet.train(**flags, encoder_layers=0, decoder_layers=24, dim=32, max_update=2, save_dir="ours")
    subprocess.run(["deepnet", "export", "ours", "llama", "--format", "transformers"], check=True)
    rows = [[1, *random.Random(row).choices(range(4, 20), k=9)] for row in range(4)]
    model, ids = transformers.AutoModelForCausalLM.from_pretrained("llama").to(DEVICE), torch.tensor(rows).to(DEVICE)
    watch_one_step(model, lambda: model(ids, labels=ids).loss)
    probe = deepnet.probe(run, batch={"tokens": rows})
    columns = ["grad_norm", "weight_norm", "output_rms", "output_grad_norm", "token_similarity"]
    check_logs("run", [probe.layers[columns], pd.DataFrame({"loss": [probe.loss]})], 1e-3)


def trainer_of(model, callback, **options):
    rows = batch_for("gpt2", rows=16)
    data = [{key: value[row].cpu() for key, value in rows.items()} for row in range(16)]
    options = {"max_steps": 4, "logging_steps": 1, "save_steps": 2, "eval_strategy": "steps", "eval_steps": 2} | options
    options |= {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2, "max_grad_norm": 0.01}
    options |= {"dataloader_pin_memory": False}
    arguments = transformers.TrainingArguments("out", report_to=[], disable_tqdm=True, fp16=DEVICE == "cuda", **options)
    return transformers.Trainer(model, arguments, train_dataset=data, eval_dataset=data, callbacks=callback)


def test_the_callback_logs_what_the_trainer_does_and_resumes_with_it():
    def history(trainer, key):
        return [row[key] for row in trainer.state.log_history if key in row]

    def fresh():
        torch.manual_seed(0)
        model = others.build("gpt2", 2, dropout=0.1)
        model.gradient_checkpointing_enable()
        return model

    plain = trainer_of(fresh(), [])
    plain.train()
    for checkpoint in None, "out/checkpoint-2":
        watched = trainer_of(fresh(), [deepnet.torch.WatchCallback(log_interval=1)])
        watched.train(checkpoint)
        assert norm(watched.model.parameters()) == norm(plain.model.parameters())
        layers, metrics = logs_in("out/deepnet")
        assert list(metrics.step) == [1, 2, 3, 4]
        assert layers.drop(columns="stack").notna().all().all()
        assert list(metrics.loss) == pytest.approx(history(plain, "loss"), rel=1e-3)
        assert list(metrics.grad_norm) == pytest.approx(history(plain, "grad_norm"), rel=1e-3)  # before clipping
        assert list(metrics.valid_loss.dropna()) == pytest.approx(history(plain, "eval_loss"))
