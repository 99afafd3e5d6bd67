#include "models/measure/recorder.hpp"
#include "models/training/held_out_loss.hpp"
#include "models/training/learner.hpp"
#include "tests/models/small_models.hpp"

namespace deepnet::test {

TEST_CASE("a step of SGD subtracts the gradient, and the recorder sees that") {
  const Transformer model(small_config("deepnorm"));
  const Weights<float> before = busy_weights<float>(model);
  const std::vector<float> gradient = gradient_of(model, before);
  Learner learner(
      model, busy_weights<float>(model),
      {.schedule = {0.5}, .optimizer = {OptimizerConfig::Kind::sgd}, .label_smoothing = 0.1, .shards = 3});
  const Batch batch = ragged_batch(model.config());
  const StepResult tried = learner.trial(batch, 1);
  LayerRecorder recorder(model);
  const StepResult result = learner.step(batch, 1, &recorder);
  CHECK((result.finite && result.loss() == tried.loss() && result.grad_norm == tried.grad_norm));
  CHECK(near(result.nll(), held_out_loss(model, before, batch), 1e-5));

  std::vector<float> change(gradient.size());
  for (std::size_t i = 0; i < change.size(); ++i)
    change[i] = (before.data()[i] - learner.weights().data()[i]) / 0.5F;
  CHECK(distance(change, gradient) < 1e-5);
  REQUIRE(recorder.statistics().layers.size() == 5);
  for (const LayerStats& layer : recorder.statistics().layers)
    CHECK(near(layer.update_norm / layer.grad_norm, 0.5, 1e-4));
}

TEST_CASE("a step that is not finite changes nothing, and the recorder says where it began") {
  const Transformer model(small_config("prenorm"));
  Learner learner(model, busy_weights<float>(model));
  learner.weights()[model.layout()->tensors()[model.layout()->find("decoder.layers.1.ffn.fc2.bias")]][0] =
      INFINITY;
  const auto numbers = std::span(learner.weights().data(), model.layout()->buffer_size());
  const std::vector<float> before = copy_of(numbers);
  LayerRecorder recorder(model);
  CHECK_FALSE(learner.step(ragged_batch(model.config()), 1, &recorder).finite);
  CHECK(copy_of(numbers) == before);
  const std::vector<LayerStats>& layers = recorder.statistics().layers;
  const auto bad = std::ranges::find_if(layers, [](const auto& x) { return !std::isfinite(x.output_rms); });
  REQUIRE(bad != layers.end());
  CHECK(bad->place.stack == Stack::decoder);
  CHECK(bad->place.layer == 1);
}

TEST_CASE("training refuses an empty batch, and the weights or the recorder of another model") {
  const Transformer model(small_config("prenorm"));
  const Transformer other(small_config("prenorm", {1, 1}));
  CHECK_REFUSED("another model", Learner(model, busy_weights<float>(other)));
  CHECK_REFUSED("shards must be from 0", Learner(model, busy_weights<float>(model), {.shards = -1}));
  Learner learner(model, busy_weights<float>(model));
  LayerRecorder recorder(other);
  CHECK_REFUSED("another model", learner.step(ragged_batch(model.config()), 1, &recorder));
  CHECK_REFUSED("0 sources and 0 targets", learner.step({}, 1));
  CHECK_REFUSED("1 sources and 2 targets", learner.step({{{kEos}}, {{kEos}, {kEos}}}, 1));
  CHECK_REFUSED("count from 1", learner.step(ragged_batch(model.config()), 0));
  CHECK_REFUSED("no pairs", held_out_loss(model, learner.weights(), {}));
}

}  // namespace deepnet::test
