// This program links the library and deepnet_tools_portable, whole, and nothing else of deepnet's.

#include "tests/support.hpp"
#include "tools/data/toy_tasks.hpp"
#include "tools/diagnose/evidence.hpp"
#include "tools/probe/report.hpp"
#include "tools/verify/laws.hpp"

namespace deepnet::test {

using namespace tools;

TEST_CASE(
    "a toy task is probed and diagnosed, and the laws are measured, with no file and no other library") {
  DataConfig config;
  config.resolve();
  ToyDataset data(config, Key(1));
  const Transformer model({.scheme = "postnorm",
                           .encoder_layers = 60,
                           .decoder_layers = 1,
                           .dim = 16,
                           .ffn_dim = 32,
                           .vocab_size = data.vocabulary.size()});
  ProbeReport report;
  report.model = describe(model);
  report.result = probe(model, model.initial_weights<float>(Key(1)), data.excerpt(4, 8));
  CHECK(to_json(report)["layers"].size() == 61);

  Evidence run;
  run.layers.steps = {1};
  for (const LayerStats& layer : report.result.statistics.layers) {
    run.layers.places.push_back(layer.place);
    run.layers.columns["token_similarity"].push_back(layer.token_similarity.value());
  }
  CHECK(diagnose(run).causes == std::vector{Cause::collapsed_tokens});

  const DepthLaws laws = measure_depth_laws(
      {.schemes = {find_scheme("prenorm")}, .model = {.dim = 8, .ffn_dim = 8}, .depths = {1, 2}, .seeds = 1});
  CHECK(has(laws_text(laws), "grad_last"));
}

}  // namespace deepnet::test
