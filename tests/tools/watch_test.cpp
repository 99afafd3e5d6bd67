// The verdicts on a watched run and the forecast, on invented figures. tests/pytorch tries them on real
// models.

#include "tools/watch/watched_run.hpp"

#include "models/measure/forecast.hpp"
#include "tests/scratch.hpp"
#include "tests/support.hpp"

namespace deepnet::test {
namespace {

using namespace tools;

struct InventedRun {
  std::function<double(Index)> loss = [](Index /*step*/) { return 3.0; };
  double encoder_similarity = 0.5;
  double decoder_similarity = 0.5;
  Index updates = 230;
  bool interrupted = false;

  /// A blind guess has a loss of 3. The run has dropout, and its first layer is frozen.
  Diagnosis diagnosis() const {
    const Scratch scratch;
    WatchedRun run(scratch / "run", {"Mine", 2, 1, "", "AdamW", true}, false, 0);
    for (Index step = 1; step <= updates; ++step) {
      WatchedRun::Figures row{{"loss", loss(step)}, {"lr", 0.01}, {"seconds", 1}, {"elapsed", 1}};
      if (step == 1 || step % 50 == 0) {
        row.insert({{"blind_loss", 3}, {"input_gain", 3 - loss(step)}});
        const auto layer = [](double similarity) {
          return WatchedRun::Figures{
              {"grad_norm", 1}, {"token_similarity", 0.4}, {kWithoutDropout, similarity}};
        };
        run.write_layers(step, {{{"weight_norm", 1}}, layer(encoder_similarity), layer(decoder_similarity)});
      }
      run.write_metrics(step, {row});
    }
    return run.finish(interrupted).value_or(Diagnosis{});
  }
};

double learning(Index step) { return 1 + 100 / (static_cast<double>(step) + 49); }

/// One decoder, whose update grows like its depth.
DepthLaws laws_with(const std::function<double(double)>& similarity_at) {
  const LawStudy study{.architecture = Architecture::decoder_only, .depths = {4, 8, 16, 32}, .seeds = 1};
  SchemeMeasurements all{.scheme = "mine"};
  for (const Index depth : study.depths) {
    const auto layers = static_cast<double>(depth);
    all.measurements.push_back({{{{Quantity::update_adam_all, 3 * layers}},
                                 std::vector<double>(depth, 1),
                                 std::vector<double>(depth, similarity_at(layers))}});
  }
  return fit_depth_laws(study, {all});
}

}  // namespace

TEST_CASE("a watched run has stalled if the right input saves it nothing") {
  const Diagnosis flat = InventedRun{.decoder_similarity = 0.995}.diagnosis();
  CHECK(flat.verdict == Verdict::stalled);
  CHECK(flat.causes == std::vector{Cause::collapsed_tokens});
  CHECK(flat.advice.at(0) == "Lower `lr` from 0.01 to 0.001.");

  const Diagnosis healthy = InventedRun{.loss = learning, .decoder_similarity = 0.995}.diagnosis();
  CHECK(healthy.verdict == Verdict::undecided);
  CHECK(healthy.causes.empty());
  CHECK(healthy.advice.empty());
}

TEST_CASE("a watched run gets no alarm while it may yet learn") {
  CHECK(InventedRun{.updates = 60}.diagnosis().verdict == Verdict::undecided);
  const auto slow = [](Index step) { return 4 - static_cast<double>(step) / 250; };
  CHECK(InventedRun{.loss = slow, .interrupted = true}.diagnosis().verdict == Verdict::undecided);
  CHECK(InventedRun{.loss = slow}.diagnosis().causes == std::vector{Cause::too_few_updates});
  const auto late = [](Index step) { return step < 215 ? 3.0 : 2.0; };
  CHECK(InventedRun{.loss = late}.diagnosis().verdict == Verdict::undecided);
}

TEST_CASE("a watched run can lose what it learned, or learn without its encoder") {
  const auto lost = [](Index step) { return step < 210 ? learning(step) : 3; };
  CHECK(InventedRun{.loss = lost}.diagnosis().verdict == Verdict::collapsed);
  const auto fluent = [](Index step) { return 1 + learning(step); };
  CHECK(InventedRun{.loss = fluent, .encoder_similarity = 1}.diagnosis().verdict == Verdict::ignores_source);
}

TEST_CASE("a forecast follows odds that grow like the depth, or exponentially") {
  const Forecast adding =
      forecast(laws_with([](double depth) { return depth / (depth + 4); }), 200, Quantity::update_adam_all);
  CHECK(std::abs(adding.update_per_rate - 600) < 1e-6);
  CHECK(std::abs(adding.token_similarity - 200.0 / 204) < 1e-9);
  CHECK_FALSE(adding.collapse_depth);

  const DepthLaws multiplying = laws_with([](double depth) { return 1 / (1 + std::exp(1 - depth / 10)); });
  CHECK(forecast(multiplying, 200, Quantity::update_adam_all).collapse_depth ==
        56);  // 10·(1 + ln 99) is 55.95
  CHECK_FALSE(forecast(multiplying, 55, Quantity::update_adam_all).collapse_depth);
}

}  // namespace deepnet::test
