"""verify, against the engine's, and against the deep models that it predicts."""

import json

import pytest
import torch

import deepnet
import others
from deepnet.torch import parameter_groups, verify
from small import DEVICE, Model, loss_of, norm, outputs_of, tokens_of
from twin import Twin, reversal_loss

DEPTHS = [2, 4, 12]


@pytest.mark.parametrize("name", ["postnorm", "prenorm", "deepnorm", "deepnorm-adam", "prenorm-scaled", "completep"])
def test_a_twin_has_the_engines_laws(name):
    twin = verify(lambda depth: Twin(name, depth, depth), reversal_loss, depths=DEPTHS, seeds=3)
    engine = deepnet.verify(scheme=name, depths=DEPTHS, dim=32, ffn_dim=64, seeds=8)
    both = twin.laws.merge(engine.laws, on="quantity")
    assert len(both) == len(engine.laws)
    assert both.expected_x.equals(both.expected_y)
    for law in both.itertuples():
        margin = (law.high_x - law.slope_x) + (law.high_y - law.slope_y)
        assert law.slope_x == pytest.approx(law.slope_y, abs=1.5 * margin + 0.02), law.quantity


@pytest.mark.parametrize("name", ["postnorm", "prenorm", "deepnorm-adam"])
def test_the_first_update_is_that_of_a_tiny_step_in_float64(name):
    def build(depth):
        torch.manual_seed(depth)
        return Twin(name, depth, depth)

    def loss(model):
        torch.manual_seed(5)
        return reversal_loss(model)

    measured = verify(build, loss, depths=[1, 5], seeds=1).points.set_index(["quantity", "depth"])["mean"]
    model = build(5).double()
    optimizer = torch.optim.Adam(parameter_groups(model, 1e-9))
    [before], _ = outputs_of([model.decoder.layer_norm], lambda: loss(model))
    assert measured["grad_last", 5] == pytest.approx(norm([model.decoder.layers[-1].ffn.fc2.weight.grad]), rel=1e-3)
    for tensor, weight in model.named_parameters():
        weight.grad = weight.grad if ".layers." in tensor else None
    optimizer.step()
    [after], _ = outputs_of([model.decoder.layer_norm], lambda: loss(model))
    assert measured["update_adam_all", 5] == pytest.approx(norm([after - before]) / norm([before]) / 1e-9, rel=0.03)


@pytest.mark.parametrize(("name", "collapses"), [("postnorm", True), ("deepnorm", False)])
def test_shallow_models_predict_a_deep_one(name, collapses):
    laws = verify(lambda depth: Twin(name, depth, depth), reversal_loss, predict=100, depths=DEPTHS, lr=1e-4)
    deep = deepnet.verify(scheme=name, depths=[1, 100], dim=32, ffn_dim=64, seeds=4).points.query("depth == 100")
    deep = deep.set_index("quantity")["mean"]
    assert laws.prediction.collapses == collapses == (deep.token_similarity > 0.99)
    assert 1 / 3 < laws.prediction.first_update / (1e-4 * deep.update_adam_all) < 3
    assert laws.prediction.good_lr == pytest.approx(0.3e-4 / laws.prediction.first_update, rel=0.5)
    assert "At 100 layers" in repr(laws)
    assert json.dumps(laws.json["prediction"]["sentences"][0]) in deepnet.report(laws).html


@pytest.mark.parametrize("family", ["transformer", "gpt2", "llama", "bert"])
def test_other_models_have_every_quantity_and_the_generator_is_left_alone(family):
    batch = {key: value.to(DEVICE) for key, value in next(others.batches(family, "topics", rows=4)).items()}
    state = torch.get_rng_state()
    laws = verify(
        lambda depth: others.build(family, depth, dropout=0.1).to(DEVICE),
        lambda model: others.loss_of(model, batch),
        depths=[1, 2],
        seeds=2,
        optimizer=lambda model: torch.optim.SGD(model.parameters(), 0.1),
        predict=8,
    )
    assert len(laws.laws) == (9 if family == "transformer" else 8)
    assert (laws.points["mean"] > 0).all()
    assert laws.json["prediction"]["quantity"] == "update_sgd_all"
    assert torch.equal(state, torch.get_rng_state())


def test_a_wrong_prediction_fails_and_a_wrong_call_is_refused():
    def loss(model):
        return loss_of(model, tokens_of(1))

    assert not verify(Model, loss, depths=[1, 2, 4], expect={"grad_last": 3}).holds
    steps = iter(range(100))
    for message, build, function, options in [
        ("must give 1 layers in each stack, not 0\\+3", lambda _: Model(3), loss, {}),
        ("the same batch", Model, lambda model: loss_of(model, tokens_of(next(steps))), {}),
        ("a tensor of one number", Model, lambda model: loss(model).item(), {}),
        ("has no gradient", Model, lambda model: loss(model).detach(), {}),
        ("not a model", Model(), loss, {}),
        ("grad_last", Model, loss, {"expect": {"grad_lats": 0}}),
        ("predict", Model, loss, {"predict": 0}),
        ("not RMSprop", Model, loss, {"optimizer": lambda model: torch.optim.RMSprop(model.parameters())}),
    ]:
        with pytest.raises(deepnet.UsageError, match=message):
            verify(build, function, depths=[1, 2], **options)
