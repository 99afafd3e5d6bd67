#pragma once

#include "models/transformer.hpp"

namespace deepnet {

struct HeldOutOptions {
  std::span<const Range> skipped_layers{};  ///< as in Pass
  Products products = Products::automatic;
  ProductPrecision precision = ProductPrecision::f32;
};

/// The sums behind held_out_loss().
template <Real T>
LossTotals held_out_totals(const Transformer& model, const Weights<T>& weights, const Batch& pairs,
                           const HeldOutOptions& options = {});

/// The mean cross-entropy of the pairs' target tokens, in nats, with no dropout or smoothing. It runs on all
/// threads, a few hundred tokens at a time, so `pairs` may be a whole validation set.
template <Real T>
double held_out_loss(const Transformer& model, const Weights<T>& weights, const Batch& pairs,
                     const HeldOutOptions& options = {}) {
  return held_out_totals(model, weights, pairs, options).mean_nll();
}

/// One or more pairs, cut into parts that stay in the cache through all the layers, whatever the threads.
std::vector<Range> small_parts_of(const Batch& pairs);

}  // namespace deepnet
