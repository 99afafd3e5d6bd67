#include "models/measure/depth_laws.hpp"

#include <mutex>
#include <numeric>

#include "engine/system_memory.hpp"
#include "engine/threads.hpp"
#include "models/training/memory_plan.hpp"

namespace deepnet {
namespace {

constexpr Index kPairs = 8;
constexpr Index kTokens = 12;

/// One scheme at every depth.
struct Series {
  std::map<Quantity, double> theory;
  std::vector<Transformer> models;                             // for each depth
  std::vector<std::vector<InitialMeasurements>> measurements;  // for each depth and seed
};

Series build_series(const LawStudy& study, const Scheme& scheme) {
  Series series;
  for (const auto& [name, slope] : scheme.predicted_slopes)
    series.theory[find_quantity(name, "the quantity that " + scheme.name + " predicts")] = slope;
  ModelConfig config = under_scheme(study.model, scheme);
  for (const Index depth : study.depths) {
    set_depth(config, study.architecture, depth);
    series.models.emplace_back(config, scheme);
    series.measurements.emplace_back(study.seeds);
  }
  return series;
}

void measure_all(const LawStudy& study, std::vector<Series>& all,
                 const std::function<void(double)>& on_progress) {
  // Weights, gradients, moved weights and Adam's two moments.
  const Workload workload{.batch = {kPairs, kPairs * kTokens, kPairs * kTokens},
                          .number_bytes = sizeof(double),
                          .parameter_copies = 5};
  const MemoryPlan memory = plan_memory(all.front().models.back(), workload, study.recompute);
  const Index workers =
      std::clamp<Index>(std::llround(available_memory() / 2 / memory.bytes), 1, thread_count());
  const Index at_each_depth = length(all) * study.seeds;
  double total = 0;
  for (const Index depth : study.depths) total += static_cast<double>(depth * at_each_depth);

  std::mutex reporting;
  double done = 0;
  work_queue(at_each_depth * length(study.depths), workers, [&](Index item, Index /*worker*/) {
    // The deepest go first, so that the threads end together.
    const Index d = length(study.depths) - 1 - item / at_each_depth;
    const Index seed = item % study.seeds;
    Series& series = all[item % at_each_depth / study.seeds];
    const Key key = study.key.fold(seed);
    const Batch batch = reversal_batch(study.model.vocab_size, kPairs, kTokens, key.fold("batch"));
    series.measurements[d][seed] = measure_at_initialisation(
        series.models[d], batch, key.fold(study.depths[d]), memory.recompute, study.products, study.measured);

    const std::lock_guard lock(reporting);
    done += static_cast<double>(study.depths[d]);
    if (on_progress) on_progress(done / total);
  });
}

double geometric_mean(const std::vector<double>& values) {
  double logs = 0;
  for (const double value : values) logs += std::log(value);
  return std::exp(logs / static_cast<double>(values.size()));
}

double arithmetic_mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// A scheme may have a last norm at some depths and not at others.
bool is_measured(const Series& series, Quantity quantity) {
  return std::ranges::all_of(series.measurements,
                             [&](const auto& seeds) { return seeds.front().values.contains(quantity); });
}

bool is_bounded(const Transformer& model) {
  return std::ranges::all_of(model.stacks(), [&](Stack stack) { return model.plan(stack).has_update_bound; });
}

Law law_of(const LawStudy& study, const Series& series, Quantity quantity) {
  Law law{.scheme = series.models.front().scheme().name, .quantity = quantity};
  std::vector<DepthSample> samples, bounds;
  for (std::size_t d = 0; d < study.depths.size(); ++d) {
    Law::Point& point = law.points.emplace_back();
    point.depth = study.depths[d];
    for (const InitialMeasurements& measurement : series.measurements[d]) {
      point.values.push_back(measurement.values.at(quantity));
      samples.push_back({static_cast<double>(point.depth), point.values.back()});
    }
    point.mean =
        quantity == Quantity::token_similarity ? arithmetic_mean(point.values) : geometric_mean(point.values);
    if (quantity == Quantity::update_sgd &&
        (series.theory.contains(quantity) || is_bounded(series.models[d])))
      point.bound = update_bound(series.models[d]);
    if (point.bound) bounds.push_back({static_cast<double>(point.depth), *point.bound});
  }
  if (bounds.size() == law.points.size()) law.bound_slope = fit_depth_law(bounds).slope;
  law.fit = fit_depth_law(samples);
  if (series.theory.contains(quantity)) law.expected = series.theory.at(quantity);
  if (study.expected.contains(quantity)) law.expected = study.expected.at(quantity);
  return law;
}

GradientProfile profile_of(const Transformer& model, Index depth,
                           const std::vector<InitialMeasurements>& seeds) {
  GradientProfile profile{model.scheme().name, depth, model.config().encoder_layers, {}};
  std::vector<double> norms(seeds.size());
  std::vector<double> similarities(seeds.size());
  for (std::size_t layer = 0; layer < seeds.front().fc2_gradients.size(); ++layer) {
    for (std::size_t seed = 0; seed < seeds.size(); ++seed) {
      norms[seed] = seeds[seed].fc2_gradients[layer];
      similarities[seed] = seeds[seed].token_similarities[layer];
    }
    profile.fc2_gradients.push_back(geometric_mean(norms));
    profile.token_similarities.push_back(arithmetic_mean(similarities));
  }
  return profile;
}

}  // namespace

void set_depth(ModelConfig& model, Architecture architecture, Index depth) {
  require_within("a depth", depth, 1, ModelConfig::kMaxLayers);
  model.encoder_layers = architecture == Architecture::decoder_only ? 0 : depth;
  model.decoder_layers = architecture == Architecture::encoder_only ? 0 : depth;
}

void LawStudy::validate() const {
  require<UsageError>(!schemes.empty(), "a study needs at least one scheme");
  validate_for(model, schemes);
  require<UsageError>(depths.size() >= 2, "a slope needs at least two depths");
  require_within("seeds", seeds, 1, 1000);
  require_within("recompute", recompute.value_or(0), 0);
}

DepthLaws measure_depth_laws(LawStudy study, const std::function<void(double)>& on_progress) {
  study.validate();
  std::sort(study.depths.begin(), study.depths.end());
  std::vector<Series> all;
  all.reserve(study.schemes.size());
  for (const Scheme& scheme : study.schemes) all.push_back(build_series(study, scheme));
  measure_all(study, all, on_progress);

  DepthLaws result{study};
  for (const Quantity quantity : quantities()) {
    if (std::ranges::count(study.measured, quantity) == 0) continue;
    for (const Series& series : all) {
      if (is_measured(series, quantity)) result.laws.push_back(law_of(study, series, quantity));
    }
  }
  for (const Series& series : all) {
    for (std::size_t d = 0; d < study.depths.size(); ++d)
      result.profiles.push_back(profile_of(series.models[d], study.depths[d], series.measurements[d]));
  }
  return result;
}

}  // namespace deepnet
