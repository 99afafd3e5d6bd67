// tests/crosscheck/write_fixtures.py made these fixtures, from the PyTorch model in reference.py.

#include "models/measure/recorder.hpp"
#include "tests/scratch.hpp"
#include "tests/tensor_files.hpp"
#include "tools/data/batch_file.hpp"
#include "tools/probe/report.hpp"
#include "tools/probe/run.hpp"
#include "tools/store/snapshot.hpp"

namespace deepnet::test {
namespace {

using namespace tools;

const std::vector<std::string> kPublished{
    "postnorm",  "prenorm",       "deepnorm",  "postnorm-init", "prenorm-rms", "rezero",
    "b2t",       "olmo2",         "admin",     "subln",         "keel",        "prenorm-scaled",
    "completep", "deepnorm-adam", "resi-dual", "mhc",           "attn-res",    "prenorm-parallel"};

std::string weights_of(const std::string& scheme) { return fixture("pytorch/" + scheme + ".safetensors"); }

Transformer model_in_file(const std::string& file, const std::string& scheme) {
  ModelConfig config = model_in(TensorReader(file));
  config.scheme = scheme;
  return Transformer(config);
}

/// The largest relative error, against a trajectory of PyTorch's, of ten updates from the weights `start`.
double trajectory_error(const std::string& name, const Transformer& model, const std::string& start,
                        OptimizerConfig::Kind optimizer = OptimizerConfig::Kind::adam) {
  const TrainingOptions options{
      .schedule = {.peak = 0.02, .warmup = 3, .decay = Schedule::Decay::inverse_sqrt},
      .optimizer =
          {.kind = optimizer, .epsilon = 1e-3, .weight_decay = 0.1, .clip_norm = 1, .vector_lr_scale = 0.5},
      .label_smoothing = 0.1,
      .shards = 2,
      .recompute = 1};
  const Batch pairs = read_batch(fixture("pytorch/batch.json"), model.config());
  Learner learner(model, weights_in<float>(TensorReader(start), model), options);
  LayerRecorder recorder(model);

  // A row for each update: the loss, the whole gradient's norm, and each layer's.
  std::vector<double> actual;
  for (Index step = 1; step <= 10; ++step) {
    Batch batch;
    for (Index i = 0; i < pairs.size(); ++i) {
      if (i != step % pairs.size()) batch.add(pairs.source[i], pairs.target[i]);
    }
    const StepResult result = learner.step(batch, step, &recorder);
    actual.insert(actual.end(), {result.loss(), result.grad_norm});
    for (const LayerStats& layer : recorder.statistics().layers) actual.push_back(layer.grad_norm);
  }
  const std::vector<double> expected =
      numbers_in<double>(TensorReader(fixture("pytorch/trajectories.safetensors")), name);
  REQUIRE(actual.size() == expected.size());
  double worst = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    REQUIRE(std::isfinite(actual[i]));
    worst = std::max(worst, std::abs(actual[i] / expected[i] - 1));
  }
  return worst;
}

}  // namespace

TEST_CASE("every scheme gives the loss and the gradients that PyTorch gave") {
  const Scratch scratch;
  for (const std::string& scheme : kPublished) {
    CAPTURE(scheme);
    const TensorReader file(weights_of(scheme));
    const Transformer model = model_in_file(weights_of(scheme), scheme);
    ModelSource source;
    find_setting(source.settings(), "weights").assign({weights_of(scheme)});
    source.open({});
    ProbeRequest request;
    request.batch = read_batch(fixture("pytorch/batch.json"), model.config());
    request.gradients_file = scratch / "gradients";
    std::vector<double> actual{run_probe(model, source, request).result.loss};
    const TensorReader gradients(scratch / "gradients");
    for (const auto& [name, entry] : gradients.entries())
      std::ranges::copy(numbers_in<double>(gradients, name), std::back_inserter(actual));
    CHECK(distance(actual, numbers_in<double>(file, "expected")) < 2e-5);
  }
}

TEST_CASE("every scheme gives the similarities, entropies and lens losses that PyTorch gave") {
  const TensorReader contents(fixture("pytorch/contents.safetensors"));
  for (const std::string& scheme : kPublished) {
    const Transformer model = model_in_file(weights_of(scheme), scheme);
    const LayerStatistics found =
        probe(model, weights_in<float>(TensorReader(weights_of(scheme)), model),
              read_batch(fixture("pytorch/batch.json"), model.config()), {.recompute = 1, .lens = true})
            .statistics;
    const auto check = [&](const std::string& name, const std::vector<LayerStats>& rows, auto figure) {
      std::vector<double> actual;
      for (const LayerStats& row : rows) {
        if (const std::optional<double> value = row.*figure) actual.push_back(*value);
      }
      CAPTURE(scheme, name);
      CHECK(distance(actual, numbers_in<double>(contents, fmt::format("{}.{}", scheme, name))) < 2e-5);
    };
    check("token_similarity", found.layers, &LayerStats::token_similarity);
    check("attention_entropy", found.sublayers, &LayerStats::attention_entropy);
    check("lens_loss", found.layers, &LayerStats::lens_loss);
    if (scheme == "mhc") check("stream_gain", found.layers, &LayerStats::stream_gain);
  }
}

TEST_CASE("ten updates of every scheme give the losses and the gradient norms that PyTorch gave") {
  for (const std::string& scheme : kPublished) {
    CAPTURE(scheme);
    const std::string start = weights_of(scheme == "subln" ? "subln-wide" : scheme);
    CHECK(trajectory_error(scheme, model_in_file(start, scheme), start) < 1e-4);
  }
}

TEST_CASE("so do ten updates under Muon, and ten with a scale that follows the step") {
  for (const auto& [name, scheme] : {std::pair("muon", "deepnorm-adam"), {"muon-mhc", "mhc"}}) {
    const std::string start = weights_of(scheme);
    CHECK(trajectory_error(name, model_in_file(start, scheme), start, OptimizerConfig::Kind::muon) < 1e-4);
  }
  ModelConfig config = model_in_file(weights_of("postnorm"), "custom").config();
  config.custom.branch_scale = "min(1, t/(3*l))";
  CHECK(trajectory_error("branch-norm", Transformer(config), weights_of("postnorm")) < 1e-4);
}

}  // namespace deepnet::test
