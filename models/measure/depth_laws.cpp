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

/// A scheme's model at each depth.
std::vector<Transformer> build_models(const LawStudy& study, const Scheme& scheme) {
  std::vector<Transformer> models;
  ModelConfig config = under_scheme(study.model, scheme);
  for (const Index depth : study.depths) {
    set_depth(config, study.architecture, depth);
    models.emplace_back(config, scheme);
  }
  return models;
}

void measure_all(const LawStudy& study, const std::vector<std::vector<Transformer>>& models,
                 std::vector<SchemeMeasurements>& all, const std::function<void(double)>& on_progress) {
  // Weights, gradients, moved weights and Adam's two moments.
  const Workload workload{.batch = {kPairs, kPairs * kTokens, kPairs * kTokens},
                          .number_bytes = sizeof(double),
                          .parameter_copies = 5};
  const MemoryPlan memory = plan_memory(models.front().back(), workload, study.recompute);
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
    const Index scheme = item % at_each_depth / study.seeds;
    const Key key = study.key.fold(seed);
    const Batch batch = reversal_batch(study.model.vocab_size, kPairs, kTokens, key.fold("batch"));
    all[scheme].measurements[d][seed] =
        measure_at_initialisation(models[scheme][d], batch, key.fold(study.depths[d]), memory.recompute,
                                  study.products, study.measured);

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
bool is_measured(const SchemeMeasurements& series, Quantity quantity) {
  return std::ranges::all_of(series.measurements, [&](const std::vector<InitialMeasurements>& seeds) {
    return std::ranges::all_of(seeds, [&](const auto& one) { return one.values.contains(quantity); });
  });
}

bool is_bounded(const Transformer& model) {
  return std::ranges::all_of(model.stacks(), [&](Stack stack) { return model.plan(stack).has_update_bound; });
}

Law law_of(const LawStudy& study, const SchemeMeasurements& series, Quantity quantity) {
  Law law{.scheme = series.scheme, .quantity = quantity};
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
    if (quantity == Quantity::update_sgd && series.bounds.contains(point.depth))
      point.bound = series.bounds.at(point.depth);
    if (point.bound) bounds.push_back({static_cast<double>(point.depth), *point.bound});
  }
  if (bounds.size() == law.points.size()) law.bound_slope = fit_depth_law(bounds).slope;
  law.fit = fit_depth_law(samples);
  if (series.theory.contains(quantity)) law.expected = series.theory.at(quantity);
  if (study.expected.contains(quantity)) law.expected = study.expected.at(quantity);
  return law;
}

GradientProfile profile_of(const LawStudy& study, const SchemeMeasurements& series, std::size_t d) {
  const Index depth = study.depths[d];
  const std::vector<InitialMeasurements>& seeds = series.measurements[d];
  GradientProfile profile{
      series.scheme, depth, study.architecture == Architecture::decoder_only ? 0 : depth, {}};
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

std::map<Quantity, double> predicted_slopes(const Scheme& scheme) {
  std::map<Quantity, double> slopes;
  for (const auto& [name, slope] : scheme.predicted_slopes)
    slopes[find_quantity(name, "the quantity that " + scheme.name + " predicts")] = slope;
  return slopes;
}

DepthLaws fit_depth_laws(const LawStudy& study, const std::vector<SchemeMeasurements>& all) {
  DepthLaws result{study};
  for (const Quantity quantity : quantities()) {
    if (std::ranges::count(study.measured, quantity) == 0) continue;
    for (const SchemeMeasurements& series : all) {
      if (is_measured(series, quantity)) result.laws.push_back(law_of(study, series, quantity));
    }
  }
  for (const SchemeMeasurements& series : all) {
    for (std::size_t d = 0; d < study.depths.size(); ++d)
      result.profiles.push_back(profile_of(study, series, d));
  }
  return result;
}

DepthLaws measure_depth_laws(LawStudy study, const std::function<void(double)>& on_progress) {
  study.validate();
  std::sort(study.depths.begin(), study.depths.end());
  std::vector<std::vector<Transformer>> models;
  std::vector<SchemeMeasurements> all;
  for (const Scheme& scheme : study.schemes) {
    SchemeMeasurements& series = all.emplace_back(SchemeMeasurements{scheme.name, predicted_slopes(scheme)});
    series.measurements.assign(study.depths.size(), std::vector<InitialMeasurements>(study.seeds));
    models.push_back(build_models(study, scheme));
    for (std::size_t d = 0; d < study.depths.size(); ++d) {
      const Transformer& model = models.back()[d];
      if (series.theory.contains(Quantity::update_sgd) || is_bounded(model))
        series.bounds[study.depths[d]] = update_bound(model);
    }
  }
  measure_all(study, models, all, on_progress);
  return fit_depth_laws(study, all);
}

}  // namespace deepnet
