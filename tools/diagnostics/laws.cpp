#include "tools/diagnostics/laws.hpp"

#include <mutex>

#include "tools/diagnostics/depth_quantities.hpp"
#include "tools/diagnostics/fit.hpp"
#include "tools/train/resources.hpp"

namespace deepnet::tools {
namespace {

constexpr Index kPairs = 8;
constexpr Index kTokens = 12;

struct Series {
  std::string scheme;
  std::vector<Transformer> models;                     // for each depth
  std::vector<std::vector<Measurement>> measurements;  // for each depth and seed
};

std::string describe_slope(double slope) {
  if (std::abs(slope) < 0.15) return "hardly depends on depth";
  if (std::abs(std::abs(slope) - 0.5) < 0.1) return slope < 0 ? "shrinks like 1/√L" : "grows like √L";
  if (std::abs(std::abs(slope) - 1) < 0.15)
    return slope < 0 ? "shrinks about like 1/L" : "grows about like L";
  return fmt::format("{} like L^{:.2f}", slope < 0 ? "shrinks" : "grows", slope);
}

std::string describe_fit(const DepthFit& fit) {
  if (fit.shape == "unmeasured") return "is zero or not finite, so it has no slope";
  if (fit.shape == "irregular")
    return fmt::format("{}, but by no power law", fit.slope < 0 ? "shrinks" : "grows");
  if (fit.shape == "power") return describe_slope(fit.slope);
  return fmt::format("{} exponentially, tenfold every {:.0f} layers", fit.slope < 0 ? "vanishes" : "explodes",
                     1 / std::abs(fit.decades_a_layer));
}

bool agrees(const DepthFit& fit, double expected) {
  constexpr double kFurthest = 0.5;  // or noise alone would make every prediction hold
  return fit.shape != "exponential" &&
         std::abs(fit.slope - expected) <= std::min(fit.margin + kSlopeTolerance, kFurthest);
}

Json judge(const LawStudy& study, const Series& series, const char* quantity) {
  std::vector<Sample> samples;
  Json points = Json::array();
  const std::map<std::string, double>& theory = find_scheme(series.scheme).predicted_slopes;
  for (std::size_t d = 0; d < study.depths.size(); ++d) {
    std::vector<double> values;
    double log_sum = 0;
    for (const Measurement& measurement : series.measurements[d]) {
      values.push_back(measurement.values.at(quantity));
      samples.push_back({static_cast<double>(study.depths[d]), values.back()});
      log_sum += std::log(values.back());
    }
    points.push_back({{"depth", study.depths[d]},
                      {"mean", std::exp(log_sum / static_cast<double>(values.size()))},
                      {"values", values}});
    if (quantity == std::string("update_sgd") && theory.contains(quantity))
      points.back()["bound"] = update_bound(series.models[d]);
  }

  const DepthFit fit = fit_depth_law(samples);
  Json law{{"scheme", series.scheme},    {"quantity", quantity},          {"slope", fit.slope},
           {"intercept", fit.intercept}, {"low", fit.slope - fit.margin}, {"high", fit.slope + fit.margin},
           {"shape", fit.shape},         {"expected", nullptr},           {"holds", nullptr},
           {"points", points},           {"reading", describe_fit(fit)}};
  for (const auto* predictions : {&theory, &study.expected}) {
    if (!predictions->contains(quantity)) continue;
    law["expected"] = predictions->at(quantity);
    law["holds"] = agrees(fit, predictions->at(quantity));
  }
  // The 1/√L law is often told of the first block, whatever the scheme. That is shown, but not judged.
  if (quantity == std::string("grad_first")) law["shrinks_as_inverse_root"] = agrees(fit, -0.5);
  return law;
}

Json gradient_profiles(const LawStudy& study, const Series& series) {
  Json profiles = Json::array();
  for (std::size_t d = 0; d < study.depths.size(); ++d) {
    std::vector<double> means(series.measurements[d].front().fc2_gradients.size());
    for (std::size_t layer = 0; layer < means.size(); ++layer) {
      for (const Measurement& measurement : series.measurements[d])
        means[layer] += std::log(measurement.fc2_gradients[layer]);
      means[layer] = std::exp(means[layer] / static_cast<double>(study.seeds));
    }
    profiles.push_back({{"scheme", series.scheme},
                        {"depth", study.depths[d]},
                        {"encoder_layers", series.models[d].config().encoder_layers},
                        {"fc2_gradients", means}});
  }
  return profiles;
}

void measure_all(const LawStudy& study, std::vector<Series>& all,
                 const std::function<void(double)>& on_progress) {
  const Workload workload{{kPairs, kPairs * kTokens, kPairs * kTokens}, 1, 1, sizeof(double), 5};
  const MemoryPlan memory = plan_memory(all.front().models.back(), workload, study.engine.recompute);
  const Index a_depth = length(all) * study.seeds;
  const Index cells = a_depth * length(study.depths);
  double total = 0;
  for (const Index depth : study.depths) total += static_cast<double>(depth * a_depth);

  std::mutex reporting;
  double done = 0;
  std::atomic<Index> next{0};
  parallel_for(
      std::clamp<Index>(std::llround(available_memory() / 2 / memory.bytes), 1, thread_count()),
      [&](Index /*worker*/) {
        for (Index cell = next++; cell < cells; cell = next++) {
          const Index d =
              length(study.depths) - 1 - cell / a_depth;  // the deepest first, so that threads end together
          const Index seed = cell % study.seeds;
          Series& series = all[cell % a_depth / study.seeds];
          const Key key = Key(study.engine.seed).fold(seed);
          const Batch batch = reversal_batch(study.model.vocab_size, kPairs, kTokens, key.fold("batch"));
          series.measurements[d][seed] = measure_at_initialisation(
              series.models[d], batch, key.fold(study.depths[d]), memory.recompute, study.engine.products);
          const std::lock_guard lock(reporting);
          done += static_cast<double>(study.depths[d]);
          if (on_progress) on_progress(done / total);
        }
      });
}

}  // namespace

void set_depth(ModelConfig& model, const std::string& architecture, Index depth) {
  require_one_of("architecture", architecture, {"encoder-decoder", "encoder-only", "decoder-only"});
  require_within("a depth", depth, 1, ModelConfig::kMaxLayers);
  model.encoder_layers = architecture == "decoder-only" ? 0 : depth;
  model.decoder_layers = architecture == "encoder-only" ? 0 : depth;
}

void LawStudy::validate() const {
  engine.validate();
  check_scheme_settings(model, schemes);
  require<UsageError>(depths.size() >= 2, "a slope needs at least two depths");
  require_within("seeds", seeds, 1, 1000);
  std::vector<std::string> names;
  names.reserve(kQuantities.size());
  for (const Quantity& quantity : kQuantities) names.emplace_back(quantity.name);
  for (const auto& [name, slope] : expected) require_one_of("the quantity to expect", name, names);
}

Json study_laws(const LawStudy& unsorted, const std::function<void(double)>& on_progress) {
  unsorted.validate();
  LawStudy study = unsorted;
  std::sort(study.depths.begin(), study.depths.end());
  std::vector<Series> all;
  for (const std::string& scheme : study.schemes) {
    Series& series =
        all.emplace_back(Series{scheme, {}, {study.depths.size(), std::vector<Measurement>(study.seeds)}});
    ModelConfig config = under_scheme(study.model, scheme);
    for (const Index depth : study.depths) {
      set_depth(config, study.architecture, depth);
      series.models.emplace_back(config);
    }
  }
  measure_all(study, all, on_progress);

  Json result{{"kind", "verify"},
              {"format_version", 1},
              {"architecture", study.architecture},
              {"depths", study.depths},
              {"seeds", study.seeds},
              {"tolerance", kSlopeTolerance},
              {"holds", true},
              {"size", fmt::format("{}-{}-{}", study.model.dim, study.model.ffn_dim, study.model.heads)}};
  for (const Quantity& quantity : kQuantities) {
    for (const Series& series : all) {
      if (!series.measurements[0][0].values.contains(quantity.name)) continue;
      result["quantities"][quantity.name] = quantity.meaning;
      result["laws"].push_back(judge(study, series, quantity.name));
      if (result["laws"].back()["holds"] == false) result["holds"] = false;
    }
  }
  for (const Series& series : all) {
    for (const Json& profile : gradient_profiles(study, series)) result["profiles"].push_back(profile);
  }
  return result;
}

}  // namespace deepnet::tools
