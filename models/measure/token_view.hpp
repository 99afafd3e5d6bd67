#pragma once

// What each layer makes of the tokens of one sentence.

#include <array>

#include "models/transformer.hpp"

namespace deepnet {

struct TokenView {
  static constexpr Index kMostTokens = 64;
  using Rows = std::vector<std::vector<double>>;  ///< [tokens, tokens]

  Place place;
  Rows cosines;    ///< between the tokens, in the layer's output
  Rows attention;  ///< the first head of its self-attention, with a row for each query
  /// The tokens' directions, in the plane where they are furthest apart, so no two points are further apart
  /// than their unit vectors. Each layer's plane is turned to match the one before.
  std::vector<std::array<double, 2>> points;
};

/// A view for each layer, of the batch's first pair.
template <Real T>
std::vector<TokenView> view_tokens(const Transformer& model, const Weights<T>& weights, const Batch& batch);

}  // namespace deepnet
