#pragma once

#include "models/measure/depth_laws.hpp"

namespace deepnet {

/// The tokens of a sentence count as one vector from this token_similarity on.
inline constexpr double kAlike = 0.99;
/// The model update of one step at a good rate. It is much the same for every scheme, depth and optimizer.
inline constexpr double kGoodUpdate = 0.3;

/// What the laws of shallow models say of a deeper one, before its first update.
struct Forecast {
  Index depth = 0;
  Quantity update = Quantity::update_adam_all;
  /// That quantity at this depth, and so the model update for a rate of 1. NaN if it has no law.
  double update_per_rate = NAN;
  /// In the last layer of the stack whose tokens are most alike. NaN if it was not measured.
  double token_similarity = NAN;
  /// The least depth at which the tokens collapse, if they do by `depth`.
  std::optional<Index> collapse_depth{};
};

/// For a study of one scheme.
Forecast forecast(const DepthLaws& laws, Index depth, Quantity update);

}  // namespace deepnet
