#include "models/measure/forecast.hpp"

namespace deepnet {
namespace {

/// A similarity s ends at 1. It is the odds s/(1 − s) that follow a law: the part that the tokens share, over
/// the part that tells them apart.
double odds_of(double similarity) {
  const double s = std::clamp(similarity, 0.02, 1 - 1e-7);  // past these it is noise, or rounding
  return s / (1 - s);
}

/// The odds at the end of each stack, from shallow to deep.
std::map<Stack, std::vector<DepthSample>> odds_by_stack(const std::vector<GradientProfile>& profiles) {
  std::map<Stack, std::vector<DepthSample>> odds;
  for (const GradientProfile& profile : profiles) {
    const auto add = [&](Stack stack, Index layer) {
      const double similarity = profile.token_similarities[layer];
      if (!std::isnan(similarity))
        odds[stack].push_back({static_cast<double>(profile.depth), odds_of(similarity)});
    };
    const Index layers = length(profile.token_similarities);
    if (profile.encoder_layers > 0) add(Stack::encoder, profile.encoder_layers - 1);
    if (layers > profile.encoder_layers) add(Stack::decoder, layers - 1);
  }
  return odds;
}

double power_law_at(const DepthFit& fit, double depth) {
  return std::exp(fit.intercept) * std::pow(depth, fit.slope);
}

/// Where layers add to a stream, as Pre-Norm's do, the odds grow at most like L. Where they grow clearly
/// faster, each layer multiplies them, as Post-Norm's do.
double odds_at(const std::vector<DepthSample>& odds, double depth) {
  constexpr double kFasterThanLinear = 1.3;
  const auto above = std::ranges::lower_bound(odds, depth, {}, &DepthSample::depth);
  if (above != odds.end()) {
    const auto high = std::max(above, odds.begin() + 1);
    return power_law_at(fit_depth_law({high - 1, high + 1}), depth);
  }
  const DepthSample& last = odds.back();
  const DepthFit deepest = fit_depth_law({odds.end() - 2, odds.end()});
  if (deepest.slope > kFasterThanLinear && last.value > 0.5)
    return last.value * std::pow(10, deepest.decades_a_layer * (depth - last.depth));
  return power_law_at(fit_depth_law(odds), depth);
}

}  // namespace

Forecast forecast(const DepthLaws& laws, Index depth, Quantity update) {
  Forecast result{.depth = depth, .update = update};
  for (const Law& law : laws.laws) {
    if (law.quantity == update) result.update_per_rate = power_law_at(law.fit, static_cast<double>(depth));
  }
  for (const auto& stack : odds_by_stack(laws.profiles)) {
    if (stack.second.size() < 2) continue;
    const auto similarity_at = [&](Index layers) {
      return 1 - 1 / (1 + odds_at(stack.second, static_cast<double>(layers)));
    };
    result.token_similarity = std::fmax(result.token_similarity, similarity_at(depth));
    if (similarity_at(depth) < kAlike) continue;
    Index least = 1;
    while (similarity_at(least) < kAlike) ++least;
    result.collapse_depth = std::min(least, result.collapse_depth.value_or(least));
  }
  return result;
}

}  // namespace deepnet
