#pragma once

#include "models/transformer.hpp"

namespace deepnet {

struct UntiedModel {
  Transformer model;
  Weights<float> weights;
};

/// A model with no loops that computes what `looped` does in so many: each loop becomes layers of their own,
/// which start as copies. It is a UsageError if the scheme gives no such model.
UntiedModel untie(const Transformer& looped, const Weights<float>& weights, Index loops);

}  // namespace deepnet
