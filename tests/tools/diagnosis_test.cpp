// The rules, on invented evidence. tests/diagnosis tries them on real runs.

#include "tools/diagnose/advice.hpp"

#include "tests/support.hpp"

namespace deepnet::test {
namespace {

using namespace tools;

/// A run of 200 updates whose loss never moved, and whose layers were healthy at updates 1 and 200.
RunEvidence flat_run(const RunConfig& config, double loss, double shuffled, Index layers = 3) {
  const std::vector<MetricsRow> rows(5, {.step = 1, .nll = loss});
  RunEvidence run({.metrics = {rows, rows, 200, 200},
                   .loss = loss,
                   .baselines = Baselines{.unigram = 3, .blind = 2.6, .shuffled = shuffled}},
                  config);
  run.layers = {.places = {{Stack::encoder, 0}},
                .steps = {1, 200},
                .columns = {{"grad_norm", std::vector<double>(2 * layers, 1)},
                            {"token_similarity", std::vector<double>(2 * layers, 0.5)}}};
  while (run.layers.layers() < layers) run.layers.places.push_back({Stack::decoder, run.layers.layers() - 1});
  for (Index step = 5; step <= 200; step += 5) run.curve.points.push_back({step, loss});
  return run;
}

RunConfig postnorm() {
  RunConfig config;
  config.model.scheme = "postnorm";
  config.resolve();
  return config;
}

}  // namespace

TEST_CASE("a run is trained only if its sources help") {
  const RunConfig config = postnorm();
  const auto verdict_at = [&](double loss, double shuffled) {
    return diagnose_and_advise(flat_run(config, loss, shuffled)).verdict;
  };
  CHECK(verdict_at(1, 4) == Verdict::trained);
  CHECK(verdict_at(2.4, 2.41) == Verdict::ignores_source);
  CHECK(verdict_at(2.65, 2.66) == Verdict::ignores_source);
  CHECK(verdict_at(2.89, 2.95) == Verdict::stalled);  // below the unigram loss, but position would do better
  CHECK(diagnose_and_advise(flat_run(config, 1, 4)).command.empty());

  RunEvidence begun = flat_run(config, 2.4, 3.5);
  CHECK(diagnose_and_advise(begun).verdict == Verdict::trained);
  begun.layers.columns["token_similarity"][3] = 1;  // the encoder ends as one vector a sentence
  CHECK(diagnose_and_advise(begun).verdict == Verdict::stalled);
}

TEST_CASE("a run that lost what it had learned has collapsed, where its loss turned") {
  const RunConfig config = postnorm();
  RunEvidence run = flat_run(config, 3, 3);
  for (LossCurve::Point& point : run.curve.points) {
    if (point.step >= 50 && point.step <= 80) point.loss = 1.4;
  }
  const Diagnosis found = diagnose_and_advise(run);
  CHECK((found.verdict == Verdict::collapsed && found.first_bad_step == 80));
  CHECK(found.advice.at(0).starts_with("Lower the rate"));
}

TEST_CASE("a cause is named only if the logs show it") {
  const RunConfig config = postnorm();
  RunEvidence run = flat_run(config, 3, 3);
  run.metrics.first.front().model_update = 0.9;  // no harm has followed it yet
  CHECK((diagnose_and_advise(run).causes.empty() && !diagnose_and_advise(run).first_bad_layer));

  run.layers.columns["grad_norm"][4] = 0;
  const Diagnosis found = diagnose_and_advise(run);
  CHECK(found.causes == std::vector{Cause::exploding_update, Cause::vanished_gradients});
  CHECK(layer_text(found.first_bad_layer.value_or(Place{})) == "decoder layer 0");
  CHECK(has(to_text(found.evidence), "underflowed"));

  RunEvidence falling = flat_run(config, 3, 3);
  for (LossCurve::Point& point : falling.curve.points) point.loss = 4 - static_cast<double>(point.step) / 200;
  CHECK(diagnose_and_advise(falling).causes == std::vector{Cause::too_few_updates});
}

TEST_CASE("the advice changes the scheme only if the stack was collapsed before the first update") {
  const RunConfig config = postnorm();
  RunEvidence run = flat_run(config, 3, 3, 20);
  std::vector<double>& similarity = run.layers.columns["token_similarity"];
  std::fill(similarity.begin() + 20, similarity.end(), 1);
  CHECK(has(diagnose_and_advise(run).command, "--scheme postnorm "));
  std::ranges::fill(similarity, 1);
  CHECK(diagnose_and_advise(run).causes == std::vector{Cause::collapsed_tokens});
  CHECK(has(diagnose_and_advise(run).command, "--scheme deepnorm-adam "));

  run.layers.columns.erase("token_similarity");  // as in the log of an older run
  CHECK(diagnose_and_advise(run).causes.empty());
}

TEST_CASE("a run that memorised its corpus is trained if its sources save it a lot") {
  RunConfig config;
  config.data.text.train_tsv = {"pairs.tsv"};
  config.resolve();
  config.model.dropout = 0;
  RunEvidence run = flat_run(config, 0.5, 5);
  run.loss = 4;  // above both baselines
  run.corpus = {.pairs = 1000, .tokens = 27000};
  const Diagnosis found = diagnose_and_advise(run);
  CHECK((found.verdict == Verdict::trained && found.causes == std::vector{Cause::memorising}));
  CHECK(has(to_text(found.evidence), "too sure of its mistakes"));
  CHECK((found.command.empty() && has(to_text(found.advice), "Add data, or --dropout.")));

  CHECK(diagnose_and_advise(flat_run(config, 4, 5)).verdict ==
        Verdict::stalled);  // its training loss is as high
  run.baselines->shuffled = 4.2;
  CHECK(diagnose_and_advise(run).verdict == Verdict::stalled);
  run.baselines->shuffled = 5;
  run.layers.columns["token_similarity"][3] = 1;
  CHECK(diagnose_and_advise(run).verdict == Verdict::stalled);
}

TEST_CASE("on text, collapsed tokens are mended before memorising, if need be by another scheme") {
  RunConfig config;
  config.model.scheme = "postnorm";
  config.data.text.train_tsv = {"pairs.tsv"};
  config.lr = 6e-3;
  config.resolve();
  RunEvidence run = flat_run(config, 1, 4.2);
  run.loss = 4.2;
  run.corpus = {.pairs = 300, .tokens = 8000};
  CHECK(diagnose_and_advise(run).causes == std::vector{Cause::memorising});
  CHECK(has(diagnose_and_advise(run).command, "--lr 0.006 "));

  run.layers.columns["token_similarity"][3] = 1;
  CHECK(diagnose_and_advise(run).advice.at(0).starts_with("Lower the rate"));
  CHECK(has(diagnose_and_advise(run).command, "--scheme postnorm "));
  run.metrics.first.front().model_update = 0.24;  // at a rate of 1.2e-4
  CHECK(has(diagnose_and_advise(run).command, "--scheme deepnorm-adam "));

  run.metrics.first.front().model_update.reset();
  config.lr = 2e-4;  // already far too low for text
  CHECK(has(diagnose_and_advise(run).command, "--scheme deepnorm-adam "));
  config.lr = 6e-3;
  run.layers.columns["token_similarity"][0] = 1;  // before the first update
  CHECK(has(diagnose_and_advise(run).command, "--scheme deepnorm-adam "));
}

}  // namespace deepnet::test
